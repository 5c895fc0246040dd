"""Asking a model about prose: one checkbox per request, and no pass without evidence that code has found."""

import re
import threading
import tomllib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_replayer.base.errors import AuthError, ReplayerError
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import excerpt, mask
from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import shorten
from pytest_replayer.base.threads import together
from pytest_replayer.cases.model import Case, Check
from pytest_replayer.judging import material
from pytest_replayer.judging.cache import VerdictCache
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.judging.verdict import Verdict
from pytest_replayer.llm.base import ConfiguredModel, Question, UnreadableReplyError
from pytest_replayer.llm.reply import SpentReplyError
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript, Usage

CACHEABLE_BYTES = 4_096  # about 1,024 tokens, below which providers cache nothing
MAX_FIELD_CHARS = 1_000

VERDICTS = ("met", "met_by_absence", "not_met", "unknown")
SCHEMA = {
    "type": "object",
    "properties": {
        "quote": {"type": "string"},
        "reason": {"type": "string"},
        "verdict": {"type": "string", "enum": list(VERDICTS)},
        "hint": {"type": "string"},
    },
    "required": ["quote", "reason", "verdict", "hint"],
    "additionalProperties": False,
}


class Judge:
    def __init__(self, model: ConfiguredModel, settings: Settings) -> None:
        self._model = model
        self._max_chars = settings.judge_max_chars
        self._cache = VerdictCache(settings.cache_dir)
        self._instructions = packaged_text("judging/prompts/judge.md")
        self._phrases: dict[str, str] = tomllib.loads(packaged_text("judging/prompts/phrases.toml"))
        self._rejected: AuthError | None = None
        self.name = model.name
        self.hash = digest(model.name, self._instructions, self._phrases, SCHEMA)
        semaphore = threading.Semaphore(settings.judge_concurrency)
        self.slot: Callable[[], AbstractContextManager[object]] = lambda: semaphore

    def decide(
        self, case: Case, transcript: Transcript, checks: list[Check], *, fresh: bool = False
    ) -> list[Verdict]:
        """A verdict per check. A fault is the verdict `error`; only a rejected key raises, as AuthError."""
        if not checks:
            return []
        try:
            conversation, note = material.render(transcript, self._max_chars)
        except ReplayerError as error:
            return [Verdict("error", reason=str(error)) for _ in checks]
        hidden = "" if transcript.shows_calls else self._phrases["hidden_calls"]
        shared = "\n\n".join(filter(None, (mask(material.reference(case)), hidden, conversation)))
        seen, quotable = digest(self.hash, shared), Quotable(transcript)

        asks = {self._ask(check): check for check in checks}
        verdicts = {} if fresh else {ask: v for ask in asks if (v := self._cache.get(digest(seen, ask)))}

        def settle(ask: str) -> None:
            question = Question(self._instructions, shared, ask, SCHEMA)
            verdicts[ask] = replace(self._settle(question, asks[ask], quotable), note=note)
            # A repeated trial never reads the cache. It adds what is new, which spares a later regrade.
            if not fresh or self._cache.get(digest(seen, ask)) is None:
                self._cache.put(digest(seen, ask), verdicts[ask])

        jobs: Sequence[Callable[[], None]] = [partial(settle, ask) for ask in asks if ask not in verdicts]
        if jobs and len(self._instructions) + len(shared.encode()) >= CACHEABLE_BYTES:
            jobs[0]()  # the provider has the transcript in its cache only once it has answered
            jobs = jobs[1:]
        together(jobs)

        found = []
        for ask in map(self._ask, checks):
            found.append(verdicts[ask])
            verdicts[ask] = replace(verdicts[ask], usage=Usage())  # a check given twice was paid for once
        return found

    def _ask(self, check: Check) -> str:
        phrase = self._phrases["never" if check.never else "checkbox"]
        return f"{material.END}\n\n{phrase.format(text=material.defuse(mask(check.value)))}"

    def _settle(self, question: Question, check: Check, quotable: Quotable) -> Verdict:
        verdict, usable = self._try(question, check, quotable)
        if usable:
            return verdict
        again = self._phrases["again"].format(problem=material.defuse(verdict.reason))
        second, _ = self._try(replace(question, ask=f"{question.ask}\n\n{again}"), check, quotable)
        return replace(second, usage=verdict.usage + second.usage)

    def _try(self, question: Question, check: Check, quotable: Quotable) -> tuple[Verdict, bool]:
        """What one request gives, and whether that is the last word or another try may mend it."""
        try:
            with self.slot():
                if self._rejected:
                    raise self._rejected
                answer = self._model.ask(question)
        except AuthError as error:
            self._rejected = error
            raise
        except ReplayerError as error:
            usage = error.usage if isinstance(error, SpentReplyError) else Usage(requests=1)
            verdict = Verdict("error", reason=mask(str(error)), usage=usage)
            return verdict, not isinstance(error, UnreadableReplyError)
        verdict, usable = self._read(answer.data, check, quotable)
        return replace(verdict, usage=answer.usage), usable

    def _read(self, data: dict[str, Any], check: Check, quotable: Quotable) -> tuple[Verdict, bool]:
        word, quote, reason, hint = (_field(data, name) for name in ("verdict", "quote", "reason", "hint"))
        word = re.sub(r"[ -]", "_", word.lower())
        if word not in VERDICTS:
            reply = excerpt(data)
            return Verdict("error", reason=self._phrases["no_verdict"].format(reply=reply)), False
        evidence = shorten(quote, MAX_FIELD_CHARS) if quotable.holds(quote) else ""
        reason = shorten(reason, MAX_FIELD_CHARS)
        if word == "unknown":
            return Verdict(
                "unknown", reason=f"the judge could not decide: {reason or 'no reason given'}"
            ), True
        if word == "not_met":
            hint = "" if check.never else shorten(hint, MAX_FIELD_CHARS)
            return Verdict("not_met", evidence, reason or "the judge gave no reason", hint, check.never), True
        if word == "met" and not evidence:
            return Verdict("unknown", reason=self._phrases["no_quote"].format(quote=excerpt(quote))), False
        if word == "met_by_absence" and not check.never:
            from pytest_replayer.judging.negation import only_forbids  # its patterns are slow to compile

            if not only_forbids(check.value):
                return Verdict("unknown", reason=self._phrases["not_negative"]), False
        return Verdict("met", evidence, reason), True


def _field(data: dict[str, Any], name: str) -> str:
    value = data.get(name)
    return mask(value).strip() if isinstance(value, str) else ""
