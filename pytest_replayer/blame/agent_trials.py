"""The search's trials, played by the real agent."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.blame.belief import Tally
from pytest_replayer.blame.edits import Choice, SkillChange, all_of
from pytest_replayer.blame.probe import Probe, Probed
from pytest_replayer.blame.search import Finding, OutOfRunsError, Search, UnmeasuredError
from pytest_replayer.blame.watch import Watch, crashed, deciding_rounds, passed, record_of, worst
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
        self._today = all_of(len(change.edits))
        self._trials_today: list[TrialHead] = []
        self._crash = ""  # the error with which the agent broke off on today's skill
        self.worse: list[Watch] = []
        self.runs = self.turns = 0

    def search(self) -> tuple[Finding, dict[Choice, Tally]]:
        """What was found, and how each version did. It begins anew if something else proves to be worse."""
        while True:
            search = Search(len(self._change.edits), self)
            finding = search.run()
            if finding.outcome == "passes_now" and self._look_elsewhere():
                continue
            if finding.outcome == "error" and self._look_at_the_crash():
                continue
            if finding.outcome == "old_fails_too" and self._is_about_a_crash:  # so the agent is down
                finding = Finding("error", error=self._crash)
            if finding.outcome == "passes_now":
                self.worse = []
            return finding, search.tallies

    @property
    def _is_about_a_crash(self) -> bool:
        return any(watch.kind == "answer" for watch in self.worse)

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

    def _look_elsewhere(self) -> bool:
        """What seemed worse was missed by chance. Says whether something else fell short in most trials."""
        self._watches = [watch for watch in self._watches if watch not in self.worse]
        trials, others = self._trials_today, worst(self._watches, self._trials_today)
        if not others or 2 * sum(passed(trial, others) is False for trial in trials) <= len(trials):
            return False
        self.worse = others
        return True

    def _look_at_the_crash(self) -> bool:
        """Says whether the agent broke off whenever it had today's skill, and answers with the old one."""
        if self._trials_today or self.worse or not self._crash:
            return False
        approved = max(len(watch.recorded) for watch in self._watches)
        self.worse = [Watch("", self._crash, kind="answer", recorded=(True,) * approved)]
        with suppress(ReplayerError, OutOfRunsError):
            if all(self.play(0, 1, expected=True)):
                return True
        self.worse = []
        return False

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
        probed = self._run_probe(self._probe(version, times, expected))
        self.runs += probed.cut_off + sum(trial.number > 0 for trial in probed.trials)
        self.turns += probed.cut_off + sum(trial.agent_usage.requests for trial in probed.trials)
        if trials := [trial for trial in probed.trials if passed(trial, watches) is not None]:
            if version == self._today:
                self._trials_today += trials
            self._tell(version, [bool(passed(trial, watches)) for trial in trials], "")
            return trials
        why = self._why_unmeasured(probed)
        self._tell(version, [], why)
        if probed.is_lasting:
            raise ReplayerError(why)
        if version == self._today and probed.trials and crashed(probed.trials[-1]):
            self._crash = probed.trials[-1].error
        raise UnmeasuredError(why)

    def _probe(self, version: Choice, times: int, expected: bool) -> Probe:
        watches, today = self.worse or self._watches, self._trials_today
        played_for = self._watches if version == self._today or self._is_about_a_crash else watches
        probe = Probe(
            skill=self._change.version(version),
            times=times,
            max_runs=self._max_runs - self.runs,
            watches=watches,
            expected=expected,
            confirms=deciding_rounds(played_for, today, [box.key for box in self._case.checkboxes]),
        )
        if self._is_about_a_crash:  # which is a result then, and nothing to retry or to wait out
            probe.max_runs, probe.waits_for_outages = min(times, probe.max_runs), False
        elif today and not worst(self._watches, today):  # the fault may lie in a later follow-up
            probe.to_the_end = True
        return probe

    def _why_unmeasured(self, probed: Probed) -> str:
        if probed.error or not probed.trials:
            return probed.error
        last = probed.trials[-1]
        if why := why_unmeasured(last):
            return why
        if last.unrecorded:
            return unrecorded_message(self._case, last)
        return "its rubric was edited during the search. Run blame again."
