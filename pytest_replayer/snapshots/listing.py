"""A snapshot for a reviewer. It shows what the files hold, and masks nothing more: that is what git gets."""

from collections import Counter
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.text import count, one_line, printable, size_in_words
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.snapshots import payloads
from pytest_replayer.snapshots.records import Exchange, Json, Recording
from pytest_replayer.snapshots.requests import describe
from pytest_replayer.snapshots.store import MAX_UNPACKED_BYTES, REMEDY, Snapshot

_FUNCTIONS = "functions"  # the kind of a source that is in no table of the settings
_PAYLOADS = ("body", "stdout", "stderr")


@dataclass
class ListedReply:
    status: str
    size: int
    content: Json | None  # only in a full listing


@dataclass
class ListedRequest:
    request: str
    replies: list[ListedReply]


@dataclass
class ListedSelector:
    selector: str
    start: str
    end: str


@dataclass
class ListedMetrics:
    """What is kept of a Prometheus."""

    at: str  # when a query with no time is asked
    selectors: list[ListedSelector]
    series: int
    samples: int
    samples_by_series: dict[str, int] | None  # only in a full listing


@dataclass
class ListedSource:
    name: str
    kind: str
    requests: list[ListedRequest] = field(default_factory=list)
    metrics: ListedMetrics | None = None
    tools: list[str] = field(default_factory=list)  # that an MCP server offers
    catalog: Json | None = None  # all that it says of itself; only in a full listing


@dataclass
class ListedRecording:
    file: str
    recorded: str
    sources: list[ListedSource]


@dataclass(kw_only=True)
class Listing:
    format: int = FORMAT
    case: str  # empty for one recording's file
    size: int
    recordings: list[ListedRecording] = field(default_factory=list)


def list_snapshot(snapshot: Snapshot, case_id: str = "", *, full: bool = False) -> Listing:
    """Raises InputError if a recording holds what no source writes."""
    listing = Listing(case=case_id, size=snapshot.size)
    for name, recording in snapshot.recordings.items():
        try:
            listing.recordings.append(ListedRecording(name, recording.recorded, _sources(recording, full)))
        except (AttributeError, LookupError, TypeError, ValueError):
            problem = f"the file is damaged (a request or its data has an unknown form). {REMEDY}"
            raise InputError(snapshot.folder / name, None, problem) from None
    return listing


def _sources(recording: Recording, full: bool) -> list[ListedSource]:
    sources = {name: ListedSource(name, kind) for name, kind in recording.kinds.items()}
    for exchange in recording.exchanges:
        source = sources.setdefault(exchange.source, ListedSource(exchange.source, _FUNCTIONS))
        source.requests.append(_request(exchange, full))
    for name, data in recording.data.items():
        if sources[name].kind == "prometheus":
            sources[name].metrics = _metrics(data, full)
        else:
            sources[name].tools = [tool["name"] for tool in data["tools"]]
            sources[name].catalog = data if full else None
    return list(sources.values())


def _metrics(data: Json, full: bool) -> ListedMetrics:
    from pytest_replayer.snapshots.sources.prometheus.kept import Kept
    from pytest_replayer.snapshots.sources.prometheus.selectors import Matcher, written
    from pytest_replayer.snapshots.sources.prometheus.times import shown

    kept, samples = Kept.model_validate(data), Counter[str]()
    for series in kept.series:
        name = written(Matcher(label, "=", value) for label, value in series.labels.items())
        samples[name] += sum(1 for _ in zip(*series.samples(), strict=True))
    selectors = [
        ListedSelector(written(read.selector), shown(read.start), shown(read.end)) for read in kept.selections
    ]
    return ListedMetrics(
        shown(kept.at), selectors, len(samples), samples.total(), dict(samples) if full else None
    )


def _request(exchange: Exchange, full: bool) -> ListedRequest:
    line = describe(exchange.request, MAX_UNPACKED_BYTES) if full else describe(exchange.request)
    replies = [
        ListedReply(_status(exchange.request, reply), _size(reply), reply if full else None)
        for reply in exchange.replies
    ]
    return ListedRequest(line, replies)


def _status(request: Json, reply: Json) -> str:
    if "status" in reply:
        return f"exit {reply['status']}" if "command" in request else str(reply["status"])
    result = reply.get("result")
    failed = "raised" in reply or "error" in reply or (isinstance(result, dict) and result.get("isError"))
    return "error" if failed else "ok"


def _size(reply: Json) -> int:
    parts = [payloads.to_bytes(reply[name]) for name in _PAYLOADS if name in reply]
    return sum(map(len, parts)) if parts else len(to_json(reply.get("result", reply)))


def listing_text(listing: Listing, *, full: bool) -> str:
    lines = []
    if listing.case:
        recordings = count(len(listing.recordings), "recording")
        lines += [f"Snapshot of {listing.case}: {recordings}, {size_in_words(listing.size)} packed", ""]
    for recording in listing.recordings:
        name = recording.file if listing.case else "Recording"  # git gives a file's versions other names
        lines.append(one_line(f"{name}, taken {recording.recorded}"))
        for source in recording.sources:
            lines += _source_lines(source)
        lines.append("")
    if not full:
        lines.append("Add --full for what they hold.")
    return printable("\n".join(lines)).rstrip()


def _source_lines(source: ListedSource) -> list[str]:
    lines = ["  " + one_line(f"{source.name} ({source.kind}): {count(len(source.requests), 'request')}")]
    if source.metrics:
        lines += _metrics_lines(source.metrics)
    if source.tools:
        lines.append("    " + one_line(f"It offers {', '.join(source.tools)}."))
    lines += [_part(name, part) for name, part in (source.catalog or {}).items()]
    for asked in source.requests:
        for number, reply in enumerate(asked.replies, 1):
            what = asked.request if number == 1 else f"(the same request, reply {number})"
            lines.append(f"    {one_line(reply.status):<7}{size_in_words(reply.size):>9}  {what}")
            lines += [_part(name, part) for name, part in (reply.content or {}).items() if name != "status"]
    return lines


def _metrics_lines(metrics: ListedMetrics) -> list[str]:
    amount = f"{count(metrics.series, 'series', 'series')} with {count(metrics.samples, 'sample')}"
    lines = [f"    {amount}. A query with no time is asked at {metrics.at}."]
    lines += [f"    {each.start} to {each.end}  {one_line(each.selector)}" for each in metrics.selectors]
    by_series = metrics.samples_by_series or {}
    return lines + [f"        {one_line(name)}: {count(n, 'sample')}" for name, n in by_series.items()]


def _part(name: str, part: Any) -> str:
    """Indented, so that no line of a source's can pass for one of ours."""
    if name in _PAYLOADS:
        text = payloads.to_bytes(part).decode(errors="backslashreplace")
    else:
        spacing = 2 if name in ("result", "tools") else None
        text = part if isinstance(part, str) else to_json(part, spacing).decode()
    text = indent(printable(text).rstrip(), " " * 10)
    return f"        {one_line(name)}:" + (f"\n{text}" if "\n" in text else f" {text.strip()}".rstrip())
