"""The checks on a proposed grouping or a drift finding. They are the same for a model and a person."""

from collections import Counter
from collections.abc import Collection, Iterable

from pytest_replayer.base.text import count, fold, shorten
from pytest_replayer.patterns.evidence import Evidence, Pack
from pytest_replayer.patterns.records import Baseline, Finding, Group, Proposal, Signal, Status, Verdict

MAX_NAME_CHARS = 120
MIN_QUOTE_CHARS = 8


def proposal_problems(proposal: Proposal, pack: Pack) -> list[str]:
    """Empty only if the proposal abstains, or divides the whole pack with evidence from every case."""
    groups = proposal.groups
    if proposal.verdict != (fitting := verdict_for(groups)):
        return [f"the verdict is `{proposal.verdict}`, but {count(len(groups), 'group')} means `{fitting}`"]
    if not groups:
        return []
    problems = _coverage_problems((cited.run for group in groups for cited in group.runs), pack.by_run)
    if twice := _repeated(fold(group.name) for group in groups):
        problems.append(f"two groups have the same name: {some(twice)}")
    return problems + [problem for group in groups for problem in _group_problems(group, pack)]


def finding_problems(finding: Finding, snapshot: Pack, baseline: Baseline) -> list[str]:
    """Empty only if every run stands in one place, every pattern exists, and the status follows from that."""
    lists = [each.runs for each in finding.assigned] + [each.runs for each in finding.signals]
    cited = (run for runs in (*lists, finding.undecided) for run in runs)
    problems = _coverage_problems(cited, snapshot.by_run)
    if unknown := {each.pattern for each in finding.assigned} - {each.name for each in baseline.patterns}:
        problems.append(f"it assigns runs to a pattern that v{baseline.version} lacks: {some(unknown)}")
    if not all(signal.runs and signal.hypothesis.strip() for signal in finding.signals):
        problems.append("a signal lacks its runs or its hypothesis")
    if finding.status != (fitting := status_for(finding.signals, finding.undecided)):
        problems.append(f"the status is `{finding.status}`, but its lists mean `{fitting}`")
    return problems


def verdict_for(groups: list[Group]) -> Verdict:
    return "split" if len(groups) > 1 else "match" if groups else "abstain"


def status_for(signals: list[Signal], undecided: list[str]) -> Status:
    return "drift" if signals else "abstain" if undecided else "stable"


def some(names: Iterable[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    ordered = sorted(names)
    more = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(shorten(name, 160) for name in ordered[:most]) + more


def _coverage_problems(cited: Iterable[str], runs: Collection[str]) -> list[str]:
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
    grounds = (fold(grounds_of(evidence, index)) for index in range(len(evidence.failures)))
    return any(words == text or (len(words) >= MIN_QUOTE_CHARS and words in text) for text in grounds)


def grounds_of(evidence: Evidence, index: int = 0) -> str:
    """A judge may have given no reason; the check that it found missed then stands for one."""
    return evidence.failures[index].grounds or evidence.failures[index].check
