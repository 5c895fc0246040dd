"""Adding what a case's live trials asked to its snapshot."""

import datetime
from dataclasses import replace

from pytest_replayer.base.validation import Validated
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.masked import masked_exchanges
from pytest_replayer.snapshots.records import Exchange, Recording
from pytest_replayer.snapshots.requests import describe

_AMBIGUOUS = "only a secret tells it apart from another request. If that is a credential, `ignore` it"


class Taken(Validated):
    """How taking one case's snapshot went."""

    case: str
    error: str = ""  # why there were fewer trials than asked for, or nothing was written
    trials: int = 0
    added: int = 0  # requests
    added_data: list[str] = []  # the sources of which data was added
    file: str = ""  # the new recording's name
    size: int = 0  # of the whole snapshot, in bytes
    last_asked: int = 0  # the requests of the last trial
    last_covered: int = 0  # those of them that earlier trials or recordings had
    unasked: list[str] = []  # the sources that no trial asked anything
    left_out: dict[str, str] = {}  # requests that could not be recorded, each with why


def add_recording(sources: CaseSources, taken: Taken) -> None:
    """Write what is new, if anything, and note it in `taken`."""
    snapshot, logs = sources.snapshot, sources.logs
    assert snapshot is not None
    exchanges, ambiguous = masked_exchanges([_shortened(each) for log in logs for each in log.new.values()])
    data = {adapter.name: new for adapter in sources.adapters if (new := adapter.new_data())}
    has_evidence = exchanges or any(each.data_is_evidence for each in sources.adapters if each.name in data)
    if not (has_evidence or snapshot.recordings):
        data = {}  # a snapshot that can answer nothing would only end the case's live runs
    if exchanges or data:
        recording = Recording(
            recorded=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            kinds={adapter.name: adapter.source.kind for adapter in sources.adapters},
            exchanges=exchanges,
            data=data,
        )
        taken.file = snapshot.add(recording).name
    kept = {_line(exchange) for exchange in exchanges}
    taken.left_out = {line: why for log in logs for line, why in log.left_out.items() if line not in kept}
    taken.left_out |= {_line(exchange): _AMBIGUOUS for exchange in ambiguous}
    taken.added, taken.added_data, taken.size = len(exchanges), list(data), snapshot.size
    asked = {source for log in logs for source, _ in log.covered}
    taken.unasked = [adapter.name for adapter in sources.adapters if adapter.name not in asked]
    taken.last_asked, taken.last_covered = len(logs[-1].covered), sum(logs[-1].covered.values())


def _shortened(exchange: Exchange) -> Exchange:
    """The last reply repeats anyway."""
    replies = list(exchange.replies)
    while len(replies) > 1 and replies[-1] == replies[-2]:
        replies.pop()
    return replace(exchange, replies=replies)


def _line(exchange: Exchange) -> str:
    return f"{exchange.source}: {describe(exchange.request)}"
