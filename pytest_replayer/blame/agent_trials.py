"""The search's trials, played by the real agent."""

from collections.abc import Callable, Sequence

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.blame.belief import Tally
from pytest_replayer.blame.edits import Choice, SkillChange
from pytest_replayer.blame.probe import Probe, Probed
from pytest_replayer.blame.search import OutOfRunsError, UnmeasuredError
from pytest_replayer.blame.watch import Watch, deciding_rounds, passed, record_of, worst
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.one_case import why_unmeasured
from pytest_replayer.gate.unrecorded import unrecorded_message
from pytest_replayer.results.records import TrialHead

MOST_TO_NARROW = 4  # trials of today's skill, to tell what got worse from what was missed by chance

Tell = Callable[[Choice, Sequence[bool], str], None]  # a version, its trials, and why it has none


class AgentTrials:
    """Today's skill is held to every watch. The other versions are held to those that got `worse`."""

    def __init__(
        self,
        case: Case,
        change: SkillChange,
        watches: list[Watch],
        max_runs: int,
        run_probe: Callable[[Probe], Probed],
        tell: Tell,
    ) -> None:
        self._case, self._change, self._watches = case, change, watches
        self._max_runs, self._run_probe, self._tell = max_runs, run_probe, tell
        self._today: Choice = (1 << len(change.edits)) - 1
        self._trials_today: list[TrialHead] = []
        self.worse: list[Watch] = []
        self.runs = self.turns = 0

    @property
    def record(self) -> Tally:
        return record_of(self.worse or self._watches)

    def can_try(self, version: Choice) -> bool:
        return self._change.is_well_formed(version)

    def play(self, version: Choice, times: int, expected: bool) -> list[bool]:
        trials = self._measure(version, times, expected)
        if not self.worse:
            trials += self._narrow()
        results = (passed(trial, self.worse or self._watches) for trial in trials)
        return [result for result in results if result is not None]

    def look_elsewhere(self) -> bool:
        """What seemed worse was missed by chance. Says whether something else fell short in most trials."""
        self._watches = [watch for watch in self._watches if watch not in self.worse]
        trials, others = self._trials_today, worst(self._watches, self._trials_today)
        if not others or 2 * sum(passed(trial, others) is False for trial in trials) <= len(trials):
            return False
        self.worse = others
        return True

    def _narrow(self) -> list[TrialHead]:
        """Sets `worse` once today's skill has fallen short, and gives the further trials that this took."""
        more: list[TrialHead] = []
        found, before = worst(self._watches, self._trials_today), None
        while len(found) > 1 and found != before and len(self._trials_today) < MOST_TO_NARROW:
            more += self._measure(self._today, 1, expected=False)
            found, before = worst(self._watches, self._trials_today), found
        self.worse = found
        return more

    def _measure(self, version: Choice, times: int, expected: bool) -> list[TrialHead]:
        """The trials that tell something: one at least."""
        if self.runs >= self._max_runs:
            raise OutOfRunsError
        watches = self.worse or self._watches
        keys = [box.key for box in self._case.checkboxes]
        played_for = self._watches if version == self._today else watches
        probed = self._run_probe(
            Probe(
                skill=self._change.version(version),
                times=times,
                max_runs=self._max_runs - self.runs,
                watches=watches,
                expected=expected,
                confirms=deciding_rounds(played_for, self._trials_today, keys),
                # If a short trial showed nothing, the fault may lie in a later follow-up.
                to_the_end=bool(self._trials_today) and not worst(self._watches, self._trials_today),
            )
        )
        self.runs += sum(trial.number > 0 for trial in probed.trials)
        self.turns += sum(trial.agent_usage.requests for trial in probed.trials)
        if trials := [trial for trial in probed.trials if passed(trial, watches) is not None]:
            if version == self._today:
                self._trials_today += trials
            self._tell(version, [bool(passed(trial, watches)) for trial in trials], "")
            return trials
        why = self._why_unmeasured(probed)
        self._tell(version, [], why)
        if probed.is_lasting:
            raise ReplayerError(why)
        raise UnmeasuredError(why)

    def _why_unmeasured(self, probed: Probed) -> str:
        if probed.error or not probed.trials:
            return probed.error
        last = probed.trials[-1]
        if why := why_unmeasured(last):
            return why
        if last.unrecorded:
            return unrecorded_message(self._case, last)
        return "its rubric was edited during the search. Run blame again."
