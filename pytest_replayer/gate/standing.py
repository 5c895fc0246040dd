"""How one checkbox stands after some trials, and that in plain words."""

from dataclasses import dataclass

from pytest_replayer.base.text import count
from pytest_replayer.gate.bars import Bars
from pytest_replayer.gate.baseline import Rounds, within
from pytest_replayer.gate.terms import Terms
from pytest_replayer.results.records import Change, CheckResult
from pytest_replayer.results.rounds import rounds_in_words


@dataclass
class Standing:
    terms: Terms
    results: list[CheckResult]  # one per trial
    rounds: Rounds  # of the trials that decided it
    failed: bool = False
    pending: bool = False  # it disagrees with the baseline, and needs another trial
    level: int | None = None  # the help that it should have done with, if it did not
    forbidden: bool = False  # it failed by a `never` check that the baseline always kept

    @property
    def excused(self) -> bool:
        return bool(self.terms.excuse) and not self.failed and None in self.rounds

    def fell_short(self, trial: int) -> bool:
        result = self.results[trial]
        if self.forbidden:
            return result.forbidden
        if result.status != "met":
            return result.status == "not_met"
        return self.level is not None and (result.round or 0) > self.level


def stand(terms: Terms, results: list[CheckResult], bars: Bars, planned: int) -> Standing:
    rounds = tuple([(r.round or 0) if r.status == "met" else None for r in results if r.status != "unknown"])
    standing = Standing(terms, results, rounds)
    if rounds.count(0) == len(rounds):
        return standing
    missed = None in rounds
    if terms.record and not terms.record.forbidden and any(result.forbidden for result in results):
        standing.failed = standing.forbidden = True
    elif terms.bars:
        for bar in terms.bars:
            finding = bars.weigh(bar, rounds, planned)
            if finding == "confirmed":
                standing.failed, standing.level = True, bar.level
            elif finding != "held" and standing.level is None:
                standing.level = bar.level
            # An undecided trial has made the case an error, and more of them cannot mend that.
            standing.pending |= finding == "pending" and len(rounds) == len(results)
    elif not terms.excuse:
        standing.level = terms.most_help
        too_much = terms.most_help is not None and within(rounds, terms.most_help) < len(rounds)
        standing.failed = missed or too_much
    return standing


def explain(standing: Standing) -> tuple[Change, str]:
    """What changed, and one sentence on it."""
    terms, rounds = standing.terms, standing.rounds
    if not rounds:
        return "", ""
    unaided = rounds.count(0) == len(rounds)
    if unaided and terms.open_issues:
        issues, verb = ", ".join(terms.open_issues), "is" if len(terms.open_issues) == 1 else "are"
        return "fixed", f"now {rounds_in_words(rounds)}, so {issues} {verb} ready to close"
    if standing.forbidden:
        return "regressed", "it broke a `never` check that the baseline never broke, which fails at once"
    if terms.record is None or not terms.comparable:
        return _without_record(standing)
    before = terms.record.rounds
    if unaided and 0 in before:
        return "", ""
    both = f"in the baseline {rounds_in_words(before)}; now {rounds_in_words(rounds)}"
    if terms.why_strict and standing.failed:
        change: Change = "" if None in rounds else "needs_more_help"
        return change, f"{terms.why_strict}, so {_strict_rule(standing)} ({both})"
    if terms.bars and standing.level is not None:
        return _against_bars(standing, both)
    if None in rounds:
        if terms.excuse != "unsteady":
            return "", ""
        why = "too unsteady to fail a run alone" if terms.record.met else "no issue explains that"
        return "cannot_gate", f"{both}; {why}"
    if not terms.record.met:
        return "fixed", f"{both}; approve a new baseline to hold it to that"
    return "", both if unaided else ""


def _against_bars(standing: Standing, both: str) -> tuple[Change, str]:
    terms, rounds, level = standing.terms, standing.rounds, standing.level or 0
    if not standing.failed:
        if within(rounds, level):
            return "flaky", both
        return "", f"{both}; too few trials to confirm that"
    would_excuse = ", ".join(terms.open_issues)
    both += f"; {would_excuse} cannot excuse a steady checkbox" * bool(would_excuse)
    if 2 * rounds.count(None) >= len(rounds) - within(rounds, level):
        return "regressed", both
    least = min(n for n in rounds if n is not None and n > level)
    now = "a follow-up" if least == 1 else count(least, "follow-up")
    often = "often " * bool(within(rounds, level))
    return (
        "needs_more_help",
        f"{often}passes only after {now}, where the baseline needed {level or 'none'} ({both})",
    )


def _without_record(standing: Standing) -> tuple[Change, str]:
    terms = standing.terms
    fixed = terms.box.issues and not terms.excuse and None in standing.rounds
    if not terms.why_strict:
        return "", f"missed again, though {terms.box.issues[0]} is closed" if fixed else ""
    if not standing.failed:
        return "new", terms.why_strict
    change: Change = "new" if None in standing.rounds else "needs_more_help"
    return change, f"{terms.why_strict}, so {_strict_rule(standing)}"


def _strict_rule(standing: Standing) -> str:
    if None in standing.rounds:
        return "any miss fails"
    most = max(n or 0 for n in standing.rounds)
    needed = standing.terms.most_help or "none"
    return f"it fails for needing {count(most, 'follow-up')} where its case needed {needed} in the baseline"
