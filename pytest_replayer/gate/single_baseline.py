"""`cases/baseline.yaml`: all cases in a single file, as release 0.1 wrote it. It is read, never written."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_replayer.gate.baseline import Approved, CaseBaseline, TrialId, approval_of
from pytest_replayer.gate.baseline_yaml import read_record, refusing_damage

# The file does not say which trials a record holds, only that they had taken place by then.
_OR_BEFORE = " or before"


def read_single_file(data: Mapping[str, Any], path: Path) -> dict[str, dict[str, CaseBaseline]]:
    """Its cases by the agent's name, each with the file's version and approver."""
    with refusing_damage(path):
        approved = Approved.model_validate(data)
        as_run = re.sub("[-:]", "", approved.approved_at[:19]).replace("T", "-")
        run = max([as_run, *approved.runs]) + _OR_BEFORE
        return {
            agent: {case_id: _read_case(entry, approved, run) for case_id, entry in cases.items()}
            for agent, cases in data["agents"].items()
        }


def unnamed_until(trials: Sequence[TrialId]) -> str:
    """If a record holds trials of the single file: a text that sorts after each run that they may be of."""
    return next((run for run, _ in trials if run.endswith(_OR_BEFORE)), "")


def _read_case(entry: Mapping[str, Any], approved: Approved, run: str) -> CaseBaseline:
    checkboxes = {}
    for key, line in entry["checkboxes"].items():
        marks = line.partition(")")[0].partition("(")[2].partition(",")[0].split()
        checkboxes[key] = read_record(line, [(run, number + 1) for number in range(len(marks))])
    return CaseBaseline.model_validate({**entry, **approval_of(approved), "checkboxes": checkboxes})
