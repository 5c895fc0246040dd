"""Two stored runs, checkbox by checkbox. What counts as lower, and as confirmed, is the gate's to say."""

from dataclasses import dataclass, field

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import count, one_line
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.gate.baseline import MEASURES, Measure
from pytest_replayer.gate.comparing import (
    Direction,
    direction,
    is_confirmed,
    is_suspect,
    rounds_of,
    suite_fell,
    suite_is_suspect,
)
from pytest_replayer.gate.outcomes import WORSE
from pytest_replayer.gate.remarks import rounds_in_words
from pytest_replayer.history.why_lower import why_lower
from pytest_replayer.reports.overview import ReportLine
from pytest_replayer.reports.spending import changes_in_words
from pytest_replayer.reports.terminal import heading_lines, why_lines
from pytest_replayer.reports.wording import change_words, named
from pytest_replayer.results.records import CaseResult, Spending, Summary
from pytest_replayer.results.store import Run
from pytest_replayer.results.why import Why

MAX_LEFT_OUT = 10  # a run under `-k` leaves out nearly every case
_TITLES = {
    "regressed": "Regressed",
    "needs_more_help": "Needs more help",
    "unconfirmed": "Lower, not confirmed",
    "fixed": "Fixed",
    "needs_less_help": "Needs less help",
    "flaky": "Flaky",
}


@dataclass
class Difference:
    case: str
    text: str
    change: Direction
    a: list[int | None]  # per planned trial: the round in which it was met, or None
    b: list[int | None]
    confirmed: bool  # the gate failed it in B
    gate_a: str = ""  # what the gate made of it there: `flaky`, `not confirmed`, `below its record`
    gate_b: str = ""


@dataclass
class SpendingOfCase:
    """The mean of a case's planned trials in each run."""

    case: str
    a: Spending
    b: Spending


@dataclass
class SpendingTotal:
    """One trial of each compared case that has this figure in both runs."""

    measure: Measure
    a: float
    b: float
    cases: int


@dataclass
class LeftOut:
    """Something that was not compared. Without a case, it is the whole of both runs."""

    why: str
    case: str = ""
    text: str = ""


@dataclass(kw_only=True)
class Comparison:
    format: int = FORMAT
    a: str
    b: str
    worse: bool = False  # B is lower, confirmed or not
    confirmed: bool = False
    compared: int = 0  # checkboxes
    changes: list[Difference] = field(default_factory=list)
    not_comparable: list[LeftOut] = field(default_factory=list)
    errors: list[LeftOut] = field(default_factory=list)  # cases that B could not measure
    spending: list[SpendingTotal] = field(default_factory=list)
    spending_by_case: list[SpendingOfCase] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    why: dict[str, Why] = field(default_factory=dict)  # by the id of each case that is lower in B


def compare_runs(run_a: Run, run_b: Run) -> Comparison:
    a, b = run_a.summary(), run_b.summary()
    found = Comparison(a=run_a.id, b=run_b.id)
    if a.agent.name != b.agent.name:
        found.not_comparable.append(LeftOut(f"A ran the agent `{a.agent.name}` and B ran `{b.agent.name}`"))
        return found
    if (most_help := _common_limit(a, b)) is not None:
        found.notes.append(
            f"A allowed {a.max_follow_ups} follow-ups and B {b.max_follow_ups}, "
            f"so a checkbox that took more than {most_help} counts as missed in both."
        )
    before, after = ({case.id: case for case in run.cases} for run in (a, b))
    for name in sorted(before | after):
        old, new = before.get(name), after.get(name)
        if new and new.outcome == "error":
            found.errors.append(LeftOut(new.reason or "a checkbox is undecided", name))
        elif why := (
            _unmeasured(old, "A")
            or _unmeasured(new, "B")
            or _other_prompt(run_a, before[name], run_b, after[name])
        ):
            found.not_comparable.append(LeftOut(why, name))
        else:
            lower = _compare_case(found, before[name], after[name], a, b)
            if lower and (reason := why_lower(run_a, a, run_b, b, after[name], lower)):
                found.why[name] = reason
    found.notes += _snapshot_notes([(before[name], after[name]) for name in before if name in after])
    found.notes += _gate_notes(b)
    found.spending = _spending_totals(found.spending_by_case)
    found.confirmed = suite_fell(a, b) or any(each.confirmed for each in found.changes)
    is_lower = suite_is_suspect(a, b) or any(each.change in WORSE for each in found.changes)
    found.worse = found.confirmed or is_lower
    return found


def _gate_notes(b: Summary) -> list[str]:
    """What the gate held against B. It stands even where A did no better."""
    sentences = [*b.gate.alarms, b.gate.notice] if b.gate else []
    notes = [f"In B, {sentence[0].lower()}{sentence[1:]}" for sentence in sentences if sentence]
    if suspects := named(case.id for case in b.cases if any(map(is_suspect, case.checks))):
        notes.append(f"Short of the baseline in B, and neither confirmed nor cleared: {suspects}.")
    return notes


def _spending_totals(cases: list[SpendingOfCase]) -> list[SpendingTotal]:
    totals = []
    for measure in MEASURES:
        pairs = [(getattr(case.a, measure), getattr(case.b, measure)) for case in cases]
        if both := [pair for pair in pairs if None not in pair]:
            a, b = (round(sum(side), 6) for side in zip(*both, strict=True))
            totals.append(SpendingTotal(measure, a, b, len(both)))
    return totals


def _compare_case(found: Comparison, old: CaseResult, new: CaseResult, a: Summary, b: Summary) -> list[str]:
    """Adds the case's changes, and gives the keys of its checkboxes that are lower in B."""
    lower = []
    before, after = ({check.key: check for check in case.checks} for case in (old, new))
    old_texts, new_texts = ({check.text for check in case.checks} for case in (old, new))
    most_help = _common_limit(a, b)
    found.spending_by_case.append(SpendingOfCase(new.id, old.spending, new.spending))
    for key, check in (before | after).items():
        why = ""
        if key not in after:
            why = "" if check.text in new_texts else "the rubric changed: only A has this checkbox"
        elif key not in before:
            edit = "its checks differ" if check.text in old_texts else "only B has this checkbox"
            why = f"the rubric changed: {edit}"
        elif check.judged and a.judge != b.judge:
            why = f"A was judged by {a.judge} and B by {b.judge}"
        elif check.judged and a.judge_hash != b.judge_hash:
            why = "the judge had other instructions or code"
        elif not rounds_of(before[key]) or not rounds_of(check):
            why = "undecided in B" if rounds_of(before[key]) else "undecided in A"
        else:
            found.compared += 1
            if change := direction(before[key], check, most_help):
                both = rounds_of(before[key], most_help), rounds_of(check, most_help)
                confirmed = is_confirmed(change, check)
                gate = change_words(before[key]), change_words(check)
                found.changes.append(Difference(new.id, check.text, change, *both, confirmed, *gate))
                if change in WORSE:
                    lower.append(key)
        if why:
            found.not_comparable.append(LeftOut(why, new.id, check.text))
    return lower


def _snapshot_notes(pairs: list[tuple[CaseResult, CaseResult]]) -> list[str]:
    """Where the agent had other data in the two runs, a change may not be its own."""
    ran = [(old, new) for old, new in pairs if old.trials and new.trials]
    groups = {
        "Live in A and on a snapshot in B": [b.id for a, b in ran if b.on_snapshot and not a.on_snapshot],
        "On a snapshot in A and live in B": [b.id for a, b in ran if a.on_snapshot and not b.on_snapshot],
        "Some requests were not recorded in A": [a.id for a, _ in ran if a.unrecorded],
        "Some requests were not recorded in B": [b.id for _, b in ran if b.unrecorded],
    }
    return [f"{title}: {named(ids)}." for title, ids in groups.items() if ids]


def _common_limit(a: Summary, b: Summary) -> int | None:
    """The follow-ups that both runs allowed, if they differ in that."""
    return None if a.max_follow_ups == b.max_follow_ups else min(a.max_follow_ups, b.max_follow_ups)


def _unmeasured(case: CaseResult | None, run: str) -> str:
    if case is None:
        return f"not in {run}"
    return {"error": f"an error in {run}", "skipped": f"skipped in {run}"}.get(case.outcome, "")


def _other_prompt(run_a: Run, old: CaseResult, run_b: Run, new: CaseResult) -> str:
    """Why the two results are not of the same question, if they are not."""
    if old.rubric_hash == new.rubric_hash:
        return ""
    if {check.key for check in old.checks} == {check.key for check in new.checks}:
        return "its prompt changed"
    # The hash covers the prompt and the checkboxes, so only the conversations tell if both changed.
    try:
        trials = run_a.trial(old.id, old.shown_trial), run_b.trial(new.id, new.shown_trial)
    except ReplayerError:
        return "its rubric changed"
    return "" if len({one_line(trial.transcript.prompt) for trial in trials}) == 1 else "its prompt changed"


def comparison_lines(found: Comparison) -> list[str]:
    changes: dict[str, list[ReportLine]] = {title: [] for title in _TITLES.values()}
    for each in found.changes:
        key = "unconfirmed" if each.change in WORSE and not each.confirmed else each.change
        both = f"A: {_side(each.a, each.gate_a)}; B: {_side(each.b, '' if each.confirmed else each.gate_b)}"
        changes[_TITLES[key]].append(ReportLine(each.case, each.text, both))
    lines = []
    for title, listed in changes.items():
        lines += heading_lines(title, listed, len(listed))
    if found.why:
        lines.append(f"What differs from good trials of A ({len(found.why):,})")
    for case_id, why in found.why.items():
        lines += [f"  {case_id}", *(f"    {line}" for line in why_lines(why, since="A"))]
    for title, left in ("Errors in B, not measured", found.errors), ("Not comparable", found.not_comparable):
        listed = [ReportLine(each.case, each.text, each.why) for each in left]
        lines += heading_lines(title, listed, MAX_LEFT_OUT)
    if spent := changes_in_words((each.measure, each.a, each.b) for each in found.spending):
        lines.append(f"From A to B: {spent}, for one trial of each case.")
    lines += found.notes
    if lines:
        lines.append("")
    return [f"A: {found.a}", f"B: {found.b}", "", *lines, _verdict(found)]


def _side(rounds: list[int | None], gate: str) -> str:
    return f"{rounds_in_words(rounds)} (the gate: {gate})" if gate else rounds_in_words(rounds)


def _verdict(found: Comparison) -> str:
    if not found.compared:
        return "The runs are not comparable: no checkbox was measured alike in both."
    scope = f"{count(found.compared, 'checkbox', 'checkboxes')} compared, {len(found.changes):,} changed"
    if found.confirmed:
        return f"B is worse than A ({scope})."
    if found.worse:
        return f"B is lower than A, not confirmed ({scope})."
    unmeasured = f", but {count(len(found.errors), 'case')} could not be measured" if found.errors else ""
    return f"B is no worse than A ({scope}){unmeasured}."
