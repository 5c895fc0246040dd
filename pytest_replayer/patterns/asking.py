"""Putting evidence before a model, and keeping a record of each attempt."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from pytest_replayer.base.files import digest, packaged_text, to_json
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import shorten
from pytest_replayer.llm.base import ConfiguredModel, Question
from pytest_replayer.llm.shapes import Exchange, Shape, exchanges, schema_of
from pytest_replayer.patterns.conclusions import BRIEF_CHARS, KEPT_CHARS, abridged
from pytest_replayer.patterns.evidence import Evidence, Pack
from pytest_replayer.patterns.grouping import Cited, Proposal, grounds_of
from pytest_replayer.patterns.records import ApprovedPatterns, Attempt, Pattern
from pytest_replayer.results.store import now

REPLY_CHARS = 2_000


class ShownPack:
    """A pack as a model sees it. Runs of a case that failed and concluded word for word alike are one."""

    def __init__(self, pack: Pack, baseline: ApprovedPatterns | None, max_chars: int) -> None:
        """To fit `max_chars`, conclusions are shortened, then one stands for all runs that failed alike."""
        patterns = [_show_pattern(pattern) for pattern in baseline.patterns] if baseline else []
        for by_conclusion, chars in ((True, KEPT_CHARS), (True, BRIEF_CHARS), (False, BRIEF_CHARS)):
            self._fold(pack, by_conclusion=by_conclusion)
            runs = [_show_run(each, len(self.stands_for[each.run]), chars) for each in self.pack.evidence]
            self.material = to_json({"approved_patterns": patterns, "runs": runs}).decode()
            if len(self.material) <= max_chars:
                break

    def _fold(self, pack: Pack, *, by_conclusion: bool) -> None:
        alike: dict[str, list[Evidence]] = defaultdict(list)
        for each in pack.evidence:
            concluded = each.concluded if by_conclusion else ""
            alike[digest(each.case, each.signature, each.failures, concluded)].append(each)
        # Short names are easy to copy, and no team's pattern for long numbers masks them.
        named = {f"run-{number}": runs for number, runs in enumerate(alike.values(), 1)}
        self.pack = Pack(pack.id, pack.title, [replace(runs[0], run=name) for name, runs in named.items()])
        self.stands_for = {name: [each.run for each in runs] for name, runs in named.items()}

    def unfolded(self, proposal: Proposal) -> Proposal:
        """A proposal about this pack, with the real runs for each short name. The first keeps the quote."""
        groups = []
        for group in proposal.groups:
            runs = []
            for cited in group.runs:
                first, *repeats = self.stands_for[cited.run]
                runs += [Cited(run=first, quote=cited.quote), *(Cited(run=run, quote="") for run in repeats)]
            groups.append(group.replace(runs=runs))
        return proposal.replace(groups=groups)


def _show_pattern(pattern: Pattern) -> dict[str, object]:
    examples = [grounds_of(sample) for sample in pattern.samples]
    return {
        "name": pattern.name,
        "reason": pattern.reason,
        "signatures": pattern.signatures,
        "examples": examples,
    }


def _show_run(each: Evidence, times: int, chars: int) -> dict[str, object]:
    failures = [
        {"checkbox": f.checkbox, "check": f.check, "grounds": grounds_of(each, index), "mended": f.mended}
        for index, f in enumerate(each.failures)
    ]
    return {
        "run": each.run,
        "case": each.case,
        "times": times,
        "signature": each.signature,
        "failures": failures,
        "concluded": abridged(each.concluded, chars),
    }


@dataclass
class Asker:
    model: ConfiguredModel
    max_chars: int

    def ask(
        self,
        task: Literal["review", "drift"],
        material: str,
        shape: type[Shape],
        problems_of: Callable[[Shape], list[str]],
        record: Callable[[Attempt], None],
    ) -> Shape | None:
        """The accepted reply, or None. An invalid one is answered once with what is wrong with it."""
        if len(material) > self.max_chars:
            size = (
                f"the evidence has {len(material):,} characters and `judge_max_chars` is {self.max_chars:,}"
            )
            record(self._failure(f"{size}. Raise it, or move old runs out of the results folder"))
            return None
        question = Question(_prompt(task), material, _prompt("ask"), schema_of(shape))
        try:
            for exchange in exchanges(self.model.ask, question, shape, problems_of, _ask_again):
                record(self._attempt(exchange))
        except KeyboardInterrupt:
            record(self._failure("it was interrupted"))
            raise
        return None if exchange.problems else exchange.reply

    def _failure(self, problem: str) -> Attempt:
        return Attempt(at=now(), by=self.model.name, status="failed", problems=[problem])

    def _attempt(self, exchange: Exchange[Shape]) -> Attempt:
        if exchange.failed:
            return self._failure(exchange.problems[0])
        attempt = Attempt(at=now(), by=self.model.name, status="accepted", tokens=exchange.usage.tokens)
        if exchange.problems:
            attempt.status, attempt.problems = "invalid", [mask(problem) for problem in exchange.problems]
            if exchange.data is not None:
                attempt.reply = shorten(json.dumps(exchange.data, ensure_ascii=False), REPLY_CHARS)
        return attempt


def _ask_again(exchange: Exchange[Shape]) -> str:
    if exchange.data is None:  # the faults of an unreadable reply are not about its content
        return _prompt("ask")
    return f"{_prompt('again')} {'; '.join(exchange.problems)}"


def _prompt(name: str) -> str:
    return packaged_text(f"patterns/prompts/{name}.md")
