"""A proposed grouping of runs, and the checks on it. They are the same for a model and a person."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal

from pytest_replayer.base.text import count, fold, shorten
from pytest_replayer.llm.shapes import Shaped
from pytest_replayer.patterns.evidence import Evidence, Pack

MAX_NAME_CHARS = 120
MIN_QUOTE_CHARS = 8

GroupingVerdict = Literal["match", "split", "abstain"]


class Cited(Shaped, extra="forbid"):
    run: str
    quote: str  # from the run's grounds or conclusion; one run of each case in a group needs one


class Group(Shaped, extra="forbid"):
    name: str
    reason: str
    runs: list[Cited]


class Proposal(Shaped, extra="forbid"):
    """How a pack divides into problems."""

    verdict: GroupingVerdict
    reason: str
    groups: list[Group]


def proposal_problems(proposal: Proposal, pack: Pack) -> list[str]:
    """The proposal's faults: none if it abstains, or divides the whole pack with a quote from each case."""
    groups = proposal.groups
    if proposal.verdict != (fitting := verdict_for(groups)):
        return [f"the verdict is `{proposal.verdict}`, but {count(len(groups), 'group')} means `{fitting}`"]
    if not groups:
        return []
    problems = coverage_problems((cited.run for group in groups for cited in group.runs), pack.by_run)
    if twice := _repeated(fold(group.name) for group in groups):
        problems.append(f"two groups have the same name: {some(twice)}")
    return problems + [problem for group in groups for problem in _group_problems(group, pack)]


def verdict_for(groups: list[Group]) -> GroupingVerdict:
    if not groups:
        return "abstain"
    return "match" if len(groups) == 1 else "split"


def some(names: Iterable[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    ordered = sorted(names)
    more = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(shorten(name, 160) for name in ordered[:most]) + more


def coverage_problems(cited: Iterable[str], runs: Collection[str]) -> list[str]:
    """What keeps `cited` from naming each of the runs exactly once."""
    times = Counter(cited)
    faults = {
        "it cites a run outside the pack": times.keys() - runs,
        "it leaves out a run": set(runs) - times.keys(),
        "it uses a run twice": _repeated(times.elements()),
    }
    return [f"{fault}: {some(found)}" for fault, found in faults.items() if found]


def _repeated(items: Iterable[str]) -> set[str]:
    return {item for item, times in Counter(items).items() if times > 1}


def _group_problems(group: Group, pack: Pack) -> Iterable[str]:
    name = f'"{shorten(group.name, 60)}"'
    if not 0 < len(fold(group.name)) <= MAX_NAME_CHARS:
        yield f"a group needs a name of 1 to {MAX_NAME_CHARS} characters"
    if not group.runs:
        yield f"{name} has no runs"
    known = [(pack.by_run[cited.run], cited.quote) for cited in group.runs if cited.run in pack.by_run]
    if unfound := [each.run for each, quote in known if quote.strip() and not _is_quoted(quote, each)]:
        yield f"{name} quotes what is not a passage of the run's grounds: {some(unfound)}"
    cases = {each.case for each, _ in known}
    # A group of one case needs its quote too, since groups of the same name become one pattern.
    if unproven := cases - {each.case for each, quote in known if quote.strip()}:
        fault = "merges across cases without evidence" if len(cases) > 1 else "has no evidence"
        yield f"{name} {fault}: no quote is from {some(unproven)}"
    if len(cases) > 1 and not group.reason.strip():
        yield f"{name} merges across cases without a `reason` that says what they share"


def _is_quoted(quote: str, evidence: Evidence) -> bool:
    words = fold(quote)
    grounds = (grounds_of(evidence, index) for index in range(len(evidence.failures)))
    texts = map(fold, (*grounds, *evidence.conclusions.values()))
    return any(words == text or (len(words) >= MIN_QUOTE_CHARS and words in text) for text in texts)


def grounds_of(evidence: Evidence, index: int = 0) -> str:
    """Why a failure is one. Where the judge gave no reason, the check that was missed stands for it."""
    return evidence.failures[index].grounds or evidence.failures[index].check
