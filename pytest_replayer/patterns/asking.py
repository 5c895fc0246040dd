"""Putting evidence before a model, and keeping a record of each attempt."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from pytest_replayer.base.errors import AuthError, ServiceError
from pytest_replayer.base.files import digest, to_json
from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import first_problem, validate
from pytest_replayer.llm.base import ConfiguredModel, Question, UnreadableReplyError
from pytest_replayer.llm.shapes import Shaped, schema_of
from pytest_replayer.patterns.evidence import Evidence, Pack
from pytest_replayer.patterns.grouping import grounds_of
from pytest_replayer.patterns.records import Attempt, Baseline
from pytest_replayer.results.store import now

T = TypeVar("T", bound=Shaped)

ATTEMPTS = 2
REPLY_CHARS = 2_000


class Shown:
    """A pack as a model sees it. Runs of a case that failed word for word alike are shown as one."""

    def __init__(self, pack: Pack) -> None:
        alike: dict[str, list[Evidence]] = defaultdict(list)
        for each in pack.evidence:
            alike[digest(each.case, each.signature, each.failures)].append(each)
        # Short names are easy to copy, and no team's pattern for long numbers masks them.
        named = {f"run-{number}": runs for number, runs in enumerate(alike.values(), 1)}
        self.pack = Pack(pack.id, pack.title, [replace(runs[0], run=name) for name, runs in named.items()])
        self.stands_for = {name: [each.run for each in runs] for name, runs in named.items()}

    def material(self, baseline: Baseline | None) -> str:
        patterns = [
            {
                "name": pattern.name,
                "reason": pattern.reason,
                "signatures": pattern.signatures,
                "examples": [grounds_of(sample) for sample in pattern.samples],
            }
            for pattern in (baseline.patterns if baseline else [])
        ]
        runs = [
            {
                "run": each.run,
                "case": each.case,
                "times": len(self.stands_for[each.run]),
                "signature": each.signature,
                "failures": [
                    {
                        "checkbox": f.checkbox,
                        "check": f.check,
                        "grounds": grounds_of(each, i),
                        "mended": f.mended,
                    }
                    for i, f in enumerate(each.failures)
                ],
            }
            for each in self.pack.evidence
        ]
        return to_json({"approved_patterns": patterns, "runs": runs}).decode()


class Asker:
    def __init__(self, model: ConfiguredModel, max_chars: int) -> None:
        self._model, self._max_chars = model, max_chars

    def ask(
        self,
        task: str,
        material: str,
        kind: type[T],
        problems_of: Callable[[T], list[str]],
        record: Callable[[Attempt], None],
    ) -> T | None:
        """The accepted reply, or None. An invalid one is answered once with what is wrong with it."""

        def note(status: Any, problems: list[str], **more: Any) -> None:
            masked = [mask(problem) for problem in problems]
            record(Attempt(at=now(), by=self._model.name, status=status, problems=masked, **more))

        if len(material) > self._max_chars:
            size = (
                f"the evidence has {len(material):,} characters and `judge_max_chars` is {self._max_chars:,}"
            )
            note("failed", [f"{size}. Raise it, or move old runs out of the results folder"])
            return None
        ask = _prompt("ask")
        for _ in range(ATTEMPTS):
            try:
                answer = self._model.ask(Question(_prompt(task), material, ask, schema_of(kind)))
            except UnreadableReplyError as error:
                note("invalid", [str(error)])
                continue
            except ServiceError as error:
                note("failed", [str(error)])
                if isinstance(error, AuthError):
                    raise
                return None
            except KeyboardInterrupt:
                note("failed", ["it was interrupted"])
                raise
            data = mask_data(answer.data)
            try:
                reply = validate(kind, data)
            except ValidationError as error:
                problems = [f"it has the wrong shape: {shorten(first_problem(error), 200)}"]
            else:
                if not (problems := problems_of(reply)):
                    note("accepted", [], tokens=answer.usage.tokens)
                    return reply
            text = shorten(json.dumps(data, ensure_ascii=False), REPLY_CHARS)
            note("invalid", problems, reply=text, tokens=answer.usage.tokens)
            ask = f"{_prompt('again')} {'; '.join(problems)}"
        return None


def _prompt(name: str) -> str:
    return packaged_text(f"patterns/prompts/{name}.md")
