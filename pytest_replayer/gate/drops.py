"""Whether trials that are to be approved lie below, or above, their records by more than chance."""

from collections.abc import Iterator, Mapping, Sequence

from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.gate.baseline import CLEAN_TRIALS, Record, within
from pytest_replayer.gate.edits import successors
from pytest_replayer.gate.levels import SHORTEST_STREAK, RecordedLevel
from pytest_replayer.gate.remarks import level_in_words
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.statistics import chance_of_as_many
from pytest_replayer.gate.suite_level import SuiteEvidence
from pytest_replayer.gate.trials import has_met
from pytest_replayer.results.records import TrialHead

RISE_CHANCE = 0.025  # lets five of five replace one of five
DECLINE_SHARE = 0.2  # of a level's allowed chance, since a decline is looked for from every trial on


def lowered(
    approved: AgentBaseline, cases: Sequence[Case], trials: Mapping[str, Sequence[TrialHead]]
) -> dict[str, list[str]]:
    """By case id, a line for each drop. `trials` has those of every purpose that are new to the records."""
    own = {
        case.id: [t for t in trials.get(case.id, ()) if not (t.control or t.retried)]
        for case in cases
        if case.id in approved.cases
    }
    recorded = [case for case in cases if own.get(case.id)]
    found: dict[str, list[str]] = {}
    for case in recorded:
        before = approved.cases[case.id]
        for key, box in successors(before, case).items():
            if box and (drop := next(_drops(approved, before.checkboxes[key], box, own[case.id]), "")):
                found.setdefault(case.id, []).append(f'"{before.checkboxes[key].text}" {drop}')
    others = {case.id: approved.requirements(case) for case in recorded if case.id not in found}
    suite = SuiteEvidence(others, approved.false_alarm, has_control=False)
    suite.add(trial for case_id in others for trial in own[case_id] if not trial.pair)
    if suite.alarm:
        found |= {case_id: ["is among the cases with which the suite slipped"] for case_id in suite.suspects}
    return found


def _drops(
    approved: AgentBaseline, record: Record, box: Checkbox, trials: Sequence[TrialHead]
) -> Iterator[str]:
    seen = [(trial, check) for trial in trials for check in trial.checks if check.key == box.key]
    if not record.forbidden and any(check.forbidden for _, check in seen):
        yield "broke a `never` check"
    for level in reversed(approved.levels.of(record.rounds)):
        results = [
            met for trial, check in seen if (met := has_met(trial, check, level.follow_ups)) is not None
        ]
        if level.follow_ups <= approved.info.max_follow_ups and _fell(level, sum(results), len(results)):
            now = level_in_words(level.follow_ups, sum(results), len(results))
            doubt = ", and was neither confirmed nor cleared" if len(results) < SHORTEST_STREAK else ""
            yield f"was {now}, against {level.record[0]} of {level.record[1]} in the baseline{doubt}"


def _fell(level: RecordedLevel, met: int, trials: int) -> bool:
    # A streak that is neither cleared nor long enough was left unconfirmed, and is not to slip in unseen.
    if level.streak and trials and not met:
        return True
    return trials >= SHORTEST_STREAK and level.chance(met, trials) <= level.allowed


def slow_decline(approved: AgentBaseline, old: Record, now: Record) -> str:
    """A drop that no one approval shows: the end of the extended record against its beginning.

    Each miss that is approved makes the next one look likelier, so a record could sink to nothing unasked.
    """
    added = [met_in for trial, met_in in zip(now.trials, now.rounds, strict=True) if trial not in old.trials]
    for level in reversed(approved.levels.of(old.rounds)):
        if within(tuple(added), level.follow_ups) == len(added):
            continue
        for latest in range(max(len(added) + 1, SHORTEST_STREAK), len(now.rounds) - CLEAN_TRIALS + 1):
            before = within(now.rounds[:-latest], level.follow_ups), len(now.rounds) - latest
            met = within(now.rounds[-latest:], level.follow_ups)
            # Not the forecast: that is fitted to the record, and so has sunk with it.
            if chance_of_as_many(met, latest, *before) <= level.allowed * DECLINE_SHARE:
                lately = level_in_words(level.follow_ups, met, latest)
                return f"was {lately}, over several approvals, against {before[0]} of {before[1]} before them"
    return ""


def has_risen(record: Record, rounds: Sequence[int | None]) -> bool:
    """Whether new trials are so much better than a record that it would only hold them back."""
    for follow_ups in {n for n in rounds if n is not None}:
        before, met = within(record.rounds, follow_ups), within(tuple(rounds), follow_ups)
        if chance_of_as_many(before, len(record.rounds), met, len(rounds)) <= RISE_CHANCE:
            return True
    return False
