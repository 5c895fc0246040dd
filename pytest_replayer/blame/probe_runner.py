"""Playing a probe's trials, inside pytest."""

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_replayer.base.threads import together
from pytest_replayer.blame.probe import Probe, Probed, answer_probe, note_begun, read_probe
from pytest_replayer.blame.watch import passed
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.judging.cache import VerdictCache
from pytest_replayer.results.records import CaseResult, Trial
from pytest_replayer.run.agents import Agents
from pytest_replayer.run.case_runner import CaseRunner
from pytest_replayer.run.case_trials import CaseTrials
from pytest_replayer.run.live_trial import NoLongerWantedError


class ProbeRunner(CaseRunner):
    def without_running(self, case: Case) -> CaseResult | None:
        if result := super().without_running(case):
            answer_probe(Path(self.setup.probe), Probed(error=f"{case.id} cannot run: {result.reason}"))
        return result

    def _result(self, case: Case, agents: Agents) -> CaseResult:
        folder = Path(self.setup.probe)
        probe, probed = read_probe(folder), Probed()
        if self.project.judge:
            self.project.judge.cache = VerdictCache(folder)  # the checkout is only read
        if not probe.waits_for_outages:
            self.project.settings.retry_pause = 0
        with CaseTrials(replace(self._stage, shares_slots=False), case, agents) as playing:
            try:
                self._play(case, probe, playing, side_by_side=self._is_safe_side_by_side(agents))
                probed.info, probed.is_lasting = self.setup.info, bool(self.ledger.stopped)
            finally:
                probed.trials = [trial.head for trial in playing.trials if isinstance(trial, Trial)]
                answer_probe(folder, probed)
        return self.gate.unmeasured(case, "passed", "")

    def _play(self, case: Case, probe: Probe, playing: CaseTrials, *, side_by_side: bool) -> None:
        wanted = WantedTrial(case.id, "confirming", probe.confirms, to_the_end=probe.to_the_end)
        runs_left = threading.Semaphore(probe.max_runs)

        def may_begin() -> bool:
            if not runs_left.acquire(blocking=False):
                return False
            note_begun(Path(self.setup.probe))
            return True

        def measure() -> None:
            with suppress(NoLongerWantedError):
                playing.measure(wanted, is_wanted=may_begin)

        if side_by_side and probe.times > 1:
            together([measure] * probe.times)
            return
        for _ in range(probe.times):
            measure()
            if passed(playing.trials[-1], probe.watches) != probe.expected:
                return
