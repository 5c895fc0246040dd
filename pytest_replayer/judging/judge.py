"""Asking a model about prose: one checkbox per request, and no pass without a line of the agent's own."""

import threading
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial

from pytest_replayer.base.errors import LastingError, ReplayerError
from pytest_replayer.base.files import digest, packaged_text
from pytest_replayer.base.masking import excerpt, mask
from pytest_replayer.base.threads import together
from pytest_replayer.cases.model import Case
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.gaps import unless_gaps, word_gaps
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.judging import material
from pytest_replayer.judging.cache import VerdictCache
from pytest_replayer.judging.citing import NumberedTranscript, label
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.judging.reply import SCHEMA, JudgeReply, no_verdict
from pytest_replayer.judging.whole_reading import ReadingProof
from pytest_replayer.llm.base import Answer, ConfiguredModel, Question
from pytest_replayer.llm.shapes import Exchange, exchanges
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript, Usage

CACHEABLE_BYTES = 4_096  # about 1,024 tokens, below which providers cache nothing


class Judge:
    def __init__(self, model: ConfiguredModel, settings: Settings) -> None:
        self._model = model
        self._max_chars = settings.judge_max_chars
        self.cache = VerdictCache(settings.cache_dir)
        self._instructions = packaged_text("judging/prompts/judge.md")
        self._rejected: LastingError | None = None
        self.name = model.name
        self.hash = f"{digest(model.identity)}/{digest(self._instructions, _phrases(), SCHEMA)}"
        semaphore = threading.Semaphore(settings.judge_concurrency)
        self.slot: Callable[[], AbstractContextManager[object]] = lambda: semaphore

    def decide(
        self,
        case: Case,
        transcript: Transcript,
        checks: list[Check],
        *,
        fresh: bool = False,
        keys: list[str] | None = None,
    ) -> list[Verdict]:
        """A verdict per check. A fault is the verdict `error`; only a LastingError is raised.

        `keys` gets the verdicts' keys in the cache.
        """
        if not checks:
            return []
        hearing = _Hearing(transcript, self._send)
        try:
            conversation, note = material.render(hearing.numbered.shown, self._max_chars)
        except ReplayerError as error:
            return [Verdict("error", reason=str(error)) for _ in checks]
        parts = mask(material.reference(case)), *_remarks(transcript), conversation
        shared = "\n\n".join(filter(None, parts))
        seen = digest(self.hash, self._model.address, shared)

        in_order = [hearing.ask_about(check) for check in checks]
        asks = dict(zip(in_order, checks, strict=True))
        if keys is not None:
            keys += (digest(seen, ask) for ask in asks)
        cached = {ask: self.cache.get(digest(seen, ask)) for ask in asks}
        verdicts = {ask: verdict for ask, verdict in cached.items() if verdict and not fresh}

        def settle(ask: str) -> None:
            question = Question(self._instructions, shared, ask, SCHEMA)
            verdicts[ask] = replace(hearing.settle(question, asks[ask]), note=note)
            # A repeated trial takes nothing from the cache. It adds what is new, which spares a regrade.
            if cached[ask] is None:
                self.cache.put(digest(seen, ask), verdicts[ask])

        jobs: Sequence[Callable[[], None]] = [partial(settle, ask) for ask in asks if ask not in verdicts]
        if jobs and len(self._instructions) + len(shared.encode()) >= CACHEABLE_BYTES:
            jobs[0]()  # the provider has the transcript in its cache only once it has answered
            jobs = jobs[1:]
        together(jobs)

        found = []
        for ask, check in zip(in_order, checks, strict=True):
            found.append(_despite_gaps(verdicts[ask], check, transcript))
            verdicts[ask] = replace(verdicts[ask], usage=Usage())  # a check given twice was paid for once
        return found

    def _send(self, question: Question) -> Answer:
        """One request, in a slot of its own. After a lasting fault none is sent."""
        with self.slot():
            if self._rejected:
                raise self._rejected
            try:
                return self._model.ask(question)
            except LastingError as error:
                self._rejected = error
                raise


class _Hearing:
    """The questions about one conversation, each asked until its reply can be believed."""

    def __init__(self, transcript: Transcript, send: Callable[[Question], Answer]) -> None:
        self.numbered, self._shows_calls = NumberedTranscript(transcript), transcript.shows_all_calls
        self._quotable, self._send, self._proof = Quotable(transcript), send, ReadingProof(send)

    def ask_about(self, check: Check) -> str:
        """What follows the conversation in a request."""
        phrase, text = "checkbox", mask(check.value)
        if check.forbids:
            phrase = "never" if check.never else "prohibition"
        nearest = " and ".join(map(label, self.numbered.words.nearest(text)))
        look = _phrases()["look"].format(lines=nearest) if nearest else ""
        return f"{material.END}\n\n{_phrases()[phrase].format(text=material.defuse(text), look=look)}"

    def settle(self, question: Question, check: Check) -> Verdict:
        def ask_again(exchange: Exchange[JudgeReply]) -> str:
            problem = material.defuse(_problem(exchange))
            return f"{question.ask}\n\n{_phrases()['again'].format(problem=problem)}"

        tries = list(exchanges(self._send, question, JudgeReply, partial(self._unproven, check), ask_again))
        last, usage = tries[-1], sum((each.usage for each in tries), Usage())
        if last.reply is None:
            return no_verdict(last.error, _problem(last), usage)
        if last.problems and last.reply.verdict != "unknown":
            verdict = Verdict("unknown", reason=_problem(last), usage=usage, uncited=True)
        else:
            verdict = replace(last.reply.as_verdict(check, self._evidence(last.reply)), usage=usage)
        if verdict.status == "unknown":
            # No other conversation would show the calls that a prohibition may be about.
            turns_on_hidden_calls = check.forbids and not self._shows_calls
            return replace(verdict, worth_asking_again=True, may_pass=not turns_on_hidden_calls)
        if _is_pass_by_absence(verdict, check) and not last.read_whole:
            return self._proof.back(verdict, question)
        return verdict

    def _evidence(self, reply: JudgeReply) -> str:
        """The agent's own words or calls to which the reply points. Empty if it points to none."""
        if lines := self.numbered.cited(reply.lines):
            return " … ".join(lines)
        return reply.quote if reply.quote and self._quotable.holds(reply.quote) else ""

    def _unproven(self, check: Check, reply: JudgeReply) -> list[str]:
        """Why the reply cannot be believed; nothing for one that can."""
        # Small models say this for "partly". On a prohibition, pressing them could turn doubt into a pass.
        if reply.verdict == "unknown" and not check.forbids:
            return [_phrases()["undecided"]]
        if reply.verdict == "met_by_absence" and not check.forbids:
            return [_phrases()["not_negative"]]
        if reply.verdict in ("yes", "met") and not self._evidence(reply):
            return [_phrases()["no_evidence"].format(given=excerpt(reply.quote or reply.lines))]
        return []


@cache
def _phrases() -> dict[str, str]:
    return tomllib.loads(packaged_text("judging/prompts/phrases.toml"))


def _remarks(transcript: Transcript) -> Iterator[str]:
    """What only some conversations need said. The instructions stay short for small models."""
    if not transcript.shows_all_calls:
        yield _phrases()["hidden_calls"]
    if not "".join(filter(str.isalpha, transcript.prompt)).isascii():
        yield _phrases()["language"]


def _problem(exchange: Exchange[JudgeReply]) -> str:
    if exchange.data is not None and exchange.reply is None:
        return _phrases()["no_verdict"].format(reply=excerpt(exchange.data))
    return exchange.problems[0]


def _is_pass_by_absence(verdict: Verdict, check: Check) -> bool:
    return verdict.status == "met" and check.forbids


def _despite_gaps(verdict: Verdict, check: Check, transcript: Transcript) -> Verdict:
    """The verdict, or `unknown` if what the record lacks could overturn it.

    Any gap may hold a forbidden deed. Unread words may also hold what was wanted, or take it back.
    """
    if verdict.final or verdict.status not in ("met", "not_met"):
        return verdict
    gaps = transcript.gaps if _is_pass_by_absence(verdict, check) else word_gaps(transcript.messages)
    return replace(unless_gaps(verdict, gaps), usage=verdict.usage)
