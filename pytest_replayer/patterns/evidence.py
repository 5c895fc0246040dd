"""Failed trials as evidence, and packs of evidence with their hashes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pytest_replayer.base.errors import ReplayerError, did_you_mean
from pytest_replayer.base.files import digest
from pytest_replayer.base.text import one_line, shorten
from pytest_replayer.checks.says import ANSWER
from pytest_replayer.patterns.signature import Failure, Signature

Scope = Literal["across cases", "within one case", "single point"]


@dataclass
class Occurrence:
    """One conversation that missed something in one case."""

    run: str  # RUN/CASE/TRIAL, where it was first stored
    case: str
    conversation: str  # stays the same however often it is graded, merged or checked

    @property
    def identity(self) -> tuple[str, str]:
        return self.conversation, self.case


@dataclass(kw_only=True)
class Evidence(Occurrence):
    graded_in: str  # the run whose grading this is
    rubric: str  # the rubric's hash
    replayable: bool  # the case can run today, and still has the checkbox that it is filed under
    verdict: Literal["missed", "mended"]
    signature: Signature
    failures: list[Failure]  # the one that it is filed under, then the others from the earliest on
    made_red: list[str] = field(default_factory=list)  # the keys of those for which its case failed
    issues: list[str] = field(default_factory=list)
    hash: str = ""
    # The agent's first answer, masked and shortened; and its last, if help changed it. They are in no hash or
    # comparison, since the conversation decides them, and what an earlier release stored has neither.
    concluded: str = field(default="", compare=False)
    concluded_after_help: str = field(default="", compare=False)

    @property
    def conclusions(self) -> dict[str, str]:
        """The conclusions that it has, by what people see in front of each."""
        labelled = {"concluded": self.concluded, "after help": self.concluded_after_help}
        return {label: text for label, text in labelled.items() if text}

    def sealed(self) -> "Evidence":
        """Itself, with its hash. Linking an issue, or a regrade that finds the same, changes none."""
        self.hash = digest(self.identity, self.rubric, self.replayable, self.signature, self.failures)
        return self


@dataclass
class Pack:
    """Evidence that is reviewed together."""

    id: str
    title: str
    evidence: list[Evidence]  # oldest first

    @cached_property
    def by_run(self) -> dict[str, Evidence]:
        return {each.run: each for each in self.evidence}

    @property
    def name(self) -> str:
        """The title with its scenario, which tells it from the same miss in other kinds of incident."""
        scenario, *others = {each.signature.scenario for each in self.evidence}
        ending = f" ({scenario})" if scenario and not others else ""
        return self.title.removesuffix(ending) + ending


def hash_of(evidence: Iterable[Evidence]) -> str:
    return digest(sorted((each.run, each.hash) for each in evidence))


def hash_of_signatures(signature_ids: Iterable[str], evidence: Iterable[Evidence]) -> str:
    """What an approval rests on: every run with one of these signatures."""
    wanted = set(signature_ids)
    return hash_of(each for each in evidence if each.signature.id in wanted)


def cases_of(evidence: Iterable[Occurrence]) -> list[str]:
    return sorted({each.case for each in evidence})


def checkboxes_of(evidence: Iterable[Evidence]) -> list[str]:
    """The checkboxes that the runs are filed under, that of the most cases first."""
    cases = Counter(text for text, _ in {(each.failures[0].checkbox, each.case) for each in evidence})
    return sorted(cases, key=lambda text: (-cases[text], text))


def in_brief(checkboxes: list[str]) -> str:
    more = [f"and {len(checkboxes) - 2:,} more"] if len(checkboxes) > 2 else []
    return "; ".join([*(shorten(one_line(text), 48) for text in checkboxes[:2]), *more])


def scope_of(evidence: Sequence[Occurrence]) -> Scope:
    """One conversation is a single point, even if it was checked against several cases."""
    if len({each.conversation for each in evidence}) < 2:
        return "single point"
    return "across cases" if len(cases_of(evidence)) > 1 else "within one case"


def may_be_new(evidence: list[Evidence]) -> bool:
    """Whether two cases replay the fault. Repeats of one prove that it recurs, not that it is general."""
    return scope_of([each for each in evidence if each.replayable]) == "across cases"


def samples_of(evidence: list[Evidence]) -> list[Evidence]:
    """The newest run of each case, for the first three cases."""
    newest = {each.case: each for each in sorted(evidence, key=lambda each: each.run)}
    return [newest[case] for case in sorted(newest)[:3]]


def group_by_signature(evidence: Iterable[Evidence]) -> list[Pack]:
    """A pack for each signature: those with the most cases first, then those with the most runs."""
    found: dict[Signature, list[Evidence]] = defaultdict(list)
    for each in sorted(evidence, key=lambda each: each.run):
        found[each.signature].append(each)
    packs = [Pack(signature.id, _title(signature, members), members) for signature, members in found.items()]
    return sorted(packs, key=lambda pack: (-len(cases_of(pack.evidence)), -len(pack.evidence), pack.id))


def _title(signature: Signature, evidence: list[Evidence]) -> str:
    """Every lacking fact has the same words in its signature, so there the checkboxes say which is meant."""
    if signature.deviation == ANSWER:
        return f"{in_brief(checkboxes_of(evidence))}: {signature.instead}"
    return signature.title


def find_pack(packs: list[Pack], start: str) -> Pack:
    """A pack by its id, or a start of it."""
    matches = [pack for pack in packs if pack.id.startswith(start.strip().lower())]
    if len(matches) > 1:
        raise ReplayerError(f"{len(matches)} groups start with `{start}`. Give more of the signature.")
    if not matches:
        near = did_you_mean(start, (pack.id for pack in packs))
        raise ReplayerError(f"there is no group `{start}`.{near or ' `replayer patterns list` shows them.'}")
    return matches[0]
