"""A run that takes snapshots: each case's trials are live, and what they ask is kept."""

import os
from dataclasses import replace
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import to_json, write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.cases.layout import SNAPSHOT
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.agents import Agents
from pytest_replayer.run.case_runner import CaseRunner
from pytest_replayer.run.live_trial import TrialTerms
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.recorder import Taken, add_recording

_NOTHING = (
    "the agent asked its sources nothing. It must use the addresses that each trial gives it, or tools that "
    "are `recorded`."
)


def why_unrecordable(case: Case) -> str:
    """An incomplete draft can be recorded: its telemetry will not wait for a person to finish it."""
    if problems := case.problems or case.pattern_problems:
        return "\n".join(problems)
    if case.telemetry_expired:
        return f"its telemetry expired on {case.expires}, so the sources would answer as if nothing happened."
    folder = next(filter(Path.is_dir, (case.path.parent / SNAPSHOT, case.path.parent)))
    if not os.access(folder, os.W_OK):  # before the agent's turns are spent
        return f"{place(folder)} is read-only. Record in a checkout that can be written to."
    return "" if case.prompt.strip() else "it has no prompt."


class RecordingRunner(CaseRunner):
    def without_running(self, case: Case) -> CaseResult | None:
        return self._report(case, Taken(case=case.id, error=why)) if (why := why_unrecordable(case)) else None

    def _result(self, case: Case, agents: Agents) -> CaseResult:
        taken = Taken(case=case.id)
        if self.project.judge is None:
            case = replace(case, checkboxes=[box for box in case.checkboxes if not box.judged])
        try:
            with CaseSources(self.project.settings, "record", case) as sources:
                self._record(case, agents, sources, taken)
        except ReplayerError as error:
            taken.error = mask(str(error))
        return self._report(case, taken)

    def _record(self, case: Case, agents: Agents, sources: CaseSources, taken: Taken) -> None:
        while taken.trials < self.setup.info.planned_trials and not taken.error:
            # No miss is excused from follow-ups: they lead to what the agent will ask once it is fixed.
            terms = TrialTerms(WantedTrial(case.id), is_first=not taken.trials)
            taken.error = self._stage.play(case, agents, sources.trial, terms).trial.error
            taken.trials += 0 if taken.error else 1
        if taken.trials:  # half a trial would end a case's live runs, and could not replace them
            add_recording(sources, taken)
            if not (taken.error or taken.size):
                taken.error = "none of the agent's requests could be kept." if taken.left_out else _NOTHING

    def _report(self, case: Case, taken: Taken) -> CaseResult:
        write_atomic(Path(self.setup.recording) / "taken" / f"{case.id}.json", to_json(taken))
        return self.gate.unmeasured(case, "error" if taken.error else "passed", taken.error)
