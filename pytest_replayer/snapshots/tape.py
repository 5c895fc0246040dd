"""One trial's requests: which of them the snapshot answers, and what the trial adds to it or misses."""

import json
import re
import threading
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import unquote

from pytest_replayer.base.files import MB, to_json
from pytest_replayer.base.masking import MASK, mask, mask_data
from pytest_replayer.snapshots import NO_TOKEN, Mode
from pytest_replayer.snapshots.records import Exchange, Json
from pytest_replayer.snapshots.requests import describe, request_key, with_prompt_values
from pytest_replayer.snapshots.store import MAX_UNPACKED_BYTES, Snapshot

# All that the agent is told. A hint at what was recorded would lead it to the answer.
NOT_RECORDED = "This request was not recorded."
MAX_LISTED = 200  # requests of one trial that were not recorded, or met an outage


def tells_of_outage(status: int) -> bool:
    """Whether an HTTP status is about our credentials or the moment, and not about what was asked."""
    return status >= 500 or status in (401, 403, 407, 408, 429)


@dataclass
class TrialLog:
    """What one trial asked of all its sources."""

    mode: Mode
    snapshot: Snapshot | None  # None in a live trial
    prompt_values: list[str] = field(default_factory=list)  # what masking hides of the case's prompt
    round: int = 0  # of the conversation, as its runner says
    covered: dict[tuple[str, str], bool] = field(default_factory=dict)  # whether each request was known
    unrecorded: dict[str, int] = field(default_factory=dict)  # each in one line, with its first round
    left_out: dict[str, str] = field(default_factory=dict)  # of the recording: each in one line, with why
    new: dict[tuple[str, str], Exchange] = field(default_factory=dict)
    new_bytes: int = 0
    fault: str = ""  # our own part broke, so the trial measures nothing
    fault_may_pass: bool = False  # it was an outage
    has_ended: bool = False  # a reply that the agent did not wait for may come later still
    functions: dict[tuple[str, int], object] = field(default_factory=dict)  # those called, by name and round
    times_played: Counter[tuple[str, str]] = field(default_factory=Counter)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Tape:
    """One source's part of a trial. Safe to call from many threads.

    A source asks `play` first. If that gives nothing, it answers NOT_RECORDED in a replay. Otherwise it asks
    the real system, and tells `keep` or `leave_out`.
    """

    def __init__(self, log: TrialLog, source: str, ignore: Collection[str] = ()) -> None:
        self.mode = log.mode
        self._log, self._source, self._ignore = log, source, ignore
        self._replies = log.snapshot.replies(source, ignore) if log.snapshot else {}

    def play(self, request: Json) -> Json | None:
        """The next recorded reply. A recording is served too, so that it goes where a replay would."""
        if self.mode == "live":
            return None
        key = self._recorded_key(request)
        self.count(request, covered=key is not None)
        if key is None:
            if self.mode == "replay":
                self.refuse(request)
            return None
        replies = self._replies[key]
        with self._log.lock:
            reply = replies[min(self._log.times_played[self._source, key], len(replies) - 1)]
            self._log.times_played[self._source, key] += 1
        if self.mode == "record" and MASK.encode() in to_json(reply):
            return None  # the agent may need the secret, such as a session's token, for its next request
        return reply

    def has(self, request: Json) -> bool:
        return bool(self.recorded(request))

    def recorded(self, request: Json) -> list[Json]:
        """All its replies, for a source that must choose among forms of a request. This counts as no call."""
        key = self._recorded_key(request)
        return [] if key is None else self._replies[key]

    def keep(self, request: Json, reply: Json) -> None:
        """Record the real system's reply, unless the request has one from earlier."""
        if self.mode != "record" or self.has(request):
            return
        log, size = self._log, len(to_json([request, reply]))
        with log.lock:
            if log.has_ended:
                return
            log.new_bytes += size
            if log.new_bytes > MAX_UNPACKED_BYTES:
                self.fail(f"its replies have over {MAX_UNPACKED_BYTES / MB:g} MB, a snapshot's limit.")
                return
            key = request_key(request, self._ignore)
            first = Exchange(self._source, request, [], self._from_prompt(key))
            log.new.setdefault((self._source, key), first).replies.append(reply)
        if log.left_out:  # the outage has passed
            log.left_out.pop(self._line(request), None)

    def leave_out(self, request: Json, why: str) -> None:
        """The real system gave nothing that may be recorded, as in an outage."""
        is_known = (self._source, request_key(request, self._ignore)) in self._log.new
        if self.mode == "record" and not is_known and len(self._log.left_out) < MAX_LISTED:
            self._log.left_out[self._line(request)] = mask(why)

    def count(self, request: Json, *, covered: bool) -> None:
        """For a source that keeps data and not replies, and so does not call `play`."""
        self._log.covered.setdefault((self._source, request_key(request, self._ignore)), covered)

    def refuse(self, request: Json, why: str = "") -> None:
        """The snapshot cannot answer this. `why` is for the report, and never for the agent."""
        if len(self._log.unrecorded) < MAX_LISTED:
            line = f"{self._line(request)} ({mask(why)})" if why else self._line(request)
            self._log.unrecorded.setdefault(line, self._log.round)

    def fail(self, problem: str, *, may_pass: bool = False) -> None:
        """Make the trial an error, whatever the agent goes on to say."""
        if not self._log.fault:
            self._log.fault = mask(f"the source `{self._source}` failed: {problem}")
            self._log.fault_may_pass = may_pass

    def _recorded_key(self, request: Json) -> str | None:
        if not self._replies:
            return None
        exact = request_key(request, self._ignore)
        named = self._from_prompt(exact)
        if (key := with_prompt_values(exact, named)) in self._replies:
            return key
        masked = request_key(mask_data(request), self._ignore)
        # In a replay the agent has a word in the place of a source's token, where the recording has a mask.
        for form in (masked, re.sub(rf"\b{NO_TOKEN}\b", MASK, masked)):
            if (key := with_prompt_values(form, named)) in self._replies:
                return key
        if (
            self._log.prompt_values and MASK in exact
        ):  # it took the value from a reply, and not from the prompt
            alike = [key for key in self._replies if key.startswith(exact)]
            return alike[0] if len(alike) == 1 else None
        return None

    def _from_prompt(self, key: str) -> list[int]:
        """Without this, a request about another customer would get the reply about the prompt's."""
        written = (re.escape(json.dumps(value)[1:-1]) for value in self._log.prompt_values)
        return [n for n, value in enumerate(written) if re.search(rf"(?<!\w){value}(?!\w)", unquote(key))]

    def _line(self, request: Json) -> str:
        return f"{self._source}: {describe(mask_data(request))}"
