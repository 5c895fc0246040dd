"""Deciding whether samples, a recorded reply or the real system answers a request."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from pydantic import ValidationError

from pytest_replayer.base.connections import public_address
from pytest_replayer.base.errors import InputError, ServiceError, SettingsError
from pytest_replayer.base.masking import learn, mask_data
from pytest_replayer.base.validation import first_problem
from pytest_replayer.cases.model import Case
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots import Mode
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.sources.base import Reach
from pytest_replayer.snapshots.sources.http import HttpSource
from pytest_replayer.snapshots.sources.listener import HttpReply, HttpRequest, json_reply
from pytest_replayer.snapshots.sources.prometheus import server
from pytest_replayer.snapshots.sources.prometheus.coverage import coverages, why_unanswerable
from pytest_replayer.snapshots.sources.prometheus.kept import Kept
from pytest_replayer.snapshots.sources.prometheus.masks import as_labels
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.questions import Question
from pytest_replayer.snapshots.sources.prometheus.reader import Reader
from pytest_replayer.snapshots.sources.prometheus.recording import SeriesRecording
from pytest_replayer.snapshots.sources.prometheus.selectors import Selector, written
from pytest_replayer.snapshots.sources.prometheus.wanted import has_parser, read_wanted, read_window
from pytest_replayer.snapshots.store import MAX_BYTES, REMEDY, Snapshot
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape

_SHARE_FOR_SERIES = 0.9  # of a snapshot's size. The rest is for replies
_OF_THE_BODY = ("content-type", "content-encoding", "accept", "accept-encoding")


@dataclass
class _Asked:
    """What the agent has asked in the trial that is being recorded."""

    headers: dict[str, str] = field(default_factory=dict)
    selectors: set[Selector] = field(default_factory=set)
    # Requests with their replies, which are stored only if samples turn out not to answer them.
    held: list[tuple[HttpRequest, Question, Json]] = field(default_factory=list)


class PrometheusSource(HttpSource):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self._kept: list[Kept] = []
        self._recording: SeriesRecording | None = None
        self._asked = _Asked()
        self._until_closed = ExitStack()

    def require_programs(self, mode: Mode) -> None:
        read_window(self.name, self.settings)
        if mode != "live" and not has_parser():
            raise SettingsError(
                f"{self.service} needs promql-parser. Run `pip install 'pytest-replayer[prometheus]'`."
            )
        if mode == "replay" and not shutil.which(server.PROGRAM):
            raise SettingsError(
                f"{self.service} is replayed by the program `prometheus`, which is not on PATH. Install it "
                "with `apt-get install prometheus`, `brew install prometheus` or from conda-forge."
            )

    def probe(self) -> str:
        self.open("live", None, None)
        Reader(self.endpoint, {}, self.source.timeout).get("query", query="vector(1)")
        return f"{public_address(self.source.url)} answered a query"

    def open(self, mode: Mode, case: Case | None, snapshot: Snapshot | None) -> None:
        super().open(mode, case, snapshot)
        if case is None or snapshot is None:
            return
        self.require_programs(mode)
        try:
            self._kept = [Kept.model_validate(data) for data in snapshot.data(self.name)]
            if mode == "replay" and self._kept:
                self._start_server(case)
        except ValueError as error:
            problem = first_problem(error) if isinstance(error, ValidationError) else error
            raise InputError(snapshot.folder, None, f"its series are damaged ({problem}). {REMEDY}") from None
        if mode == "record":
            free_bytes = int(MAX_BYTES * _SHARE_FOR_SERIES) - snapshot.size
            window = read_window(self.name, self.settings)
            self._recording = SeriesRecording(case, self._kept, window, free_bytes)

    def close(self) -> None:
        self._until_closed.close()

    @contextmanager
    def serve(self, tape: Tape) -> Iterator[Reach]:
        self._asked = _Asked()
        with super().serve(tape) as reach:
            yield reach
        if self._recording:
            self._keep_series(tape, self._recording)

    def answer(self, tape: Tape, asked: HttpRequest) -> HttpReply:
        question = Question.of(asked)
        if question and self._recording:
            return self._record(tape, asked, question, self._recording)
        if question and self._kept:
            return self._replay(tape, asked, question)
        return super().answer(tape, asked)

    def as_stored(self, asked: HttpRequest) -> Json:
        question = Question.of(asked)
        return super().as_stored(question.without(["timeout"]).sent_as(asked, "GET") if question else asked)

    def keep(self, tape: Tape, asked: HttpRequest, reply: Json) -> None:
        question = Question.of(asked)
        if question and question.label:  # the reply lists values without the name that makes them secret
            with suppress(ValueError, LookupError, TypeError):
                learn([{question.label: value} for value in json.loads(reply["body"])["data"]])
        if self._recording and question:
            self._asked.held.append((asked, question, reply))
        else:
            super().keep(tape, asked, reply)

    def new_data(self) -> Json | None:
        kept = self._recording.result() if self._recording else None
        return kept.model_dump(mode="json") if kept else None

    def _start_server(self, case: Case) -> None:
        self._at = read_wanted(case).at or self._kept[-1].at
        self._coverages, engine = coverages(self._kept), self._kept[0].engine
        series = (series for kept in self._kept for series in kept.series)
        self._server = self._until_closed.enter_context(server.serving(series, engine))

    def _replay(self, tape: Tape, asked: HttpRequest, question: Question) -> HttpReply:
        question = question.asked_at(self._at, self._kept[0].before)
        asked = question.sent_as(asked, asked.method)
        request = self.as_stored(asked)
        reads = None
        try:
            reads = self._reads(asked, self._kept[0].tenant, self._kept[0].engine.lookback)
            why = why_unanswerable(reads, question.query, self._coverages)
        except ValueError as error:
            why = str(error)
        # Samples come first: a reply may be from before all of them were there.
        if why and tape.has(request):
            return super().answer(tape, asked)
        is_outside = why and reads is not None
        reply = None if is_outside else self._server.ask(question, asked.method, self.source.timeout)
        if reply and reply.status == 400:
            if tape.has(request):
                return super().answer(tape, asked)
            # A malformed query is the agent's own mistake, and the reply to it does not depend on the data.
            may_be_newer = reads is not None and b"parse error" in reply.body  # the parser has read it
            is_malformed = self._server.has_same_grammar and not may_be_newer
            why = "" if is_malformed else why or "the installed `prometheus` cannot read it"
        tape.count(request, covered=not why)
        if reply and not why:
            return reply
        tape.refuse(request, why)
        return json_reply(404, {"status": "error", "errorType": "not_found", "error": NOT_RECORDED})

    def _reads(self, asked: HttpRequest, tenant: dict[str, str] | None, lookback: int) -> list[Read]:
        """Raises ValueError, with the reason, if no samples could answer the request."""
        question = Question.of(asked)
        assert question
        if mask_data(self.as_stored(asked).get("headers", {})) != mask_data(tenant):
            raise ValueError("the series were kept for other `match_headers`")
        return question.reads(lookback, self.source.ignore)

    def _record(
        self, tape: Tape, asked: HttpRequest, question: Question, recording: SeriesRecording
    ) -> HttpReply:
        if time := question.last_time:
            recording.asked_times.append(time)
        asked = question.asked_at(recording.at, recording.first_before).sent_as(asked, asked.method)
        request, reads = self.as_stored(asked), []
        tenant = request.get("headers", {}) if recording.tenant is None else recording.tenant
        with suppress(ValueError):
            reads = self._reads(asked, tenant, recording.engine.lookback)
            learn([labels for read in reads for labels in as_labels(read.selector)])
            if not why_unanswerable(reads, question.query, recording.coverages):
                tape.count(request, covered=True)
        reply = super().answer(tape, asked)
        if reply.status == 200 and mask_data(request.get("headers", {})) == mask_data(tenant):
            recording.tenant = tenant
            self._asked.selectors.update(read.selector for read in reads)
            self._asked.headers = {k: v for k, v in asked.headers.items() if k not in _OF_THE_BODY}
        return reply

    def _keep_series(self, tape: Tape, recording: SeriesRecording) -> None:
        recording.has_replies |= bool(self._asked.held)
        if not (recording.has_replies or recording.wants_series or self._asked.selectors):
            return
        recording.tenant = recording.tenant or {}
        reader = Reader(self.endpoint, recording.tenant | self._asked.headers, self.source.timeout)
        kinds = [source.kind for source in self.settings.sources.values()]
        recording.keep_wanted(reader, may_be_empty=kinds.count("prometheus") > 1)  # they may be another's
        for selector in sorted(self._asked.selectors, key=lambda each: (len(each), each)):  # wide ones first
            try:
                recording.keep(reader, selector)
            except ServiceError as error:
                tape.leave_out({"tool": "the series", "arguments": written(selector)}, str(error))
        for asked, question, reply in self._asked.held:
            with suppress(ValueError):
                reads = self._reads(asked, recording.tenant, recording.engine.lookback)
                if (
                    reads
                    and reply["status"] == 200
                    and not why_unanswerable(reads, question.query, recording.coverages)
                ):
                    continue
            super().keep(tape, asked, reply)
