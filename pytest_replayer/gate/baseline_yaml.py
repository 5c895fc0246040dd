"""The text of `cases/ID/baseline.yaml`, and the seal that shows whether a baseline was edited by hand."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import digest
from pytest_replayer.base.validation import FORMAT, check_format
from pytest_replayer.base.yaml_read import parse_yaml
from pytest_replayer.gate.baseline import MEASURES, CaseBaseline, Record, SpendingRecord, TrialId, marks_of

HEADER = """\
# Written by `replayer baseline approve`. Do not edit it: a run refuses a file that was changed by hand.
# A checkbox reads `met/trials (trials) text`. Each trial is the number of follow-ups that it needed,
# `-` for a miss, or `!` for a broken `never` check. `known`: an open issue explained its misses.
"""
CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})(?: |$)", re.MULTILINE)

_REMEDY = "Restore it from git, or delete it and run `replayer baseline approve`."
_ABSENT = "."  # a trial of the case that this line does not hold


def unsealed(text: str, path: Path) -> dict[str, Any]:
    """A baseline file's values, if they are those that were approved."""
    if ("<<<<<<<" in text or "=======" in text) and (marker := CONFLICT.search(text)):
        problem = (
            "it holds a merge conflict. If both branches moved cases/baseline.yaml into the cases' folders, "
            "run `replayer baseline migrate`. Two approvals cannot be merged by hand: take one side whole "
            "(`git checkout --ours` or `--theirs`), then run the suite and approve again."
        )
        raise InputError(path, text.count("\n", 0, marker.start()) + 1, problem)
    try:
        data = parse_yaml(text, path)
    except InputError as error:
        raise InputError(path, error.line, f"the baseline is no longer valid YAML. {_REMEDY}") from None
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(path, 1, f"the baseline is empty, or this is not one. {_REMEDY}")
    check_format(path, data["format"])
    if data.get("content_hash") != digest({key: data[key] for key in data if key != "content_hash"}):
        raise InputError(path, None, f"the baseline was edited or cut short after its approval. {_REMEDY}")
    return data


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """For reading values whose seal holds, and which may have any shape all the same."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(path, None, f"the baseline is damaged. {_REMEDY}") from None


def read_agents(data: Mapping[str, Any], path: Path) -> dict[str, CaseBaseline]:
    """What a case's file holds, by the agent's name."""
    with refusing_damage(path):
        return {agent: _read_case(entry) for agent, entry in data["agents"].items()}


def sealed(agents: Mapping[str, CaseBaseline]) -> dict[str, Any]:
    """The values of a case's file. They do not name the case, so they hold for a folder that is renamed."""
    from pytest_replayer.base.yaml_splices import as_read  # a run only reads the baseline

    data = {"format": FORMAT, "agents": {agent: _case_data(agents[agent]) for agent in sorted(agents)}}
    # The hash is of the values as they will be read, so that line ends, quotes and comments do not matter.
    return data | {"content_hash": digest(as_read(data))}


def read_record(line: str, trials: Sequence[TrialId]) -> Record:
    """A checkbox's line, whose marks are for the last of `trials`."""
    head, _, text = line.partition(") ")
    words, _, known = head.split("(")[-1].partition(",")
    held, marks = _aligned(words, trials)
    rounds = tuple([None if mark in "-!" else int(mark) for mark in marks])
    broken = tuple(index for index, mark in enumerate(marks) if mark == "!") if "!" in words else ()
    return Record(text, rounds, broken, bool(known), held)


def _read_case(entry: Mapping[str, Any]) -> CaseBaseline:
    lines = (line.rpartition(": ") for line in entry["trials"].splitlines())
    trials = [(run, int(number)) for run, _, numbers in lines for number in numbers.split()]
    spent_in: tuple[TrialId, ...] = ()
    figures = {}
    for measure in MEASURES:
        if measure in entry:
            spent_in, words = _aligned(entry[measure], trials)
            figures[measure] = tuple([None if word == "-" else float(word) for word in words])
    checkboxes = {key: read_record(line, trials) for key, line in entry["checkboxes"].items()}
    spending = SpendingRecord(spent_in, figures)
    return CaseBaseline.model_validate({**entry, "checkboxes": checkboxes, "spending": spending})


def _aligned(line: str, trials: Sequence[TrialId]) -> tuple[tuple[TrialId, ...], list[str]]:
    """The trials that a line holds, and its word for each."""
    words = line.split()
    if not 0 < len(words) <= len(trials):
        raise ValueError("the line does not fit the trials")
    last = trials[-len(words) :]
    if _ABSENT not in words:
        return tuple(last), words
    held = tuple(trial for trial, word in zip(last, words, strict=True) if word != _ABSENT)
    return held, [word for word in words if word != _ABSENT]


def _case_data(case: CaseBaseline) -> dict[str, Any]:
    data = {key: value for key, value in case if value not in ("", None, [])}
    del data["checkboxes"], data["spending"]
    last = {key: data.pop(key) for key in ("skill_files", "reference_path") if key in data}
    records = case.checkboxes
    trials = sorted({*case.spending.trials, *(trial for each in records.values() for trial in each.trials)})
    data["checkboxes"] = {}
    for key, record in records.items():
        marks = _line(record.trials, marks_of(record), trials) + (", known" if record.known else "")
        data["checkboxes"][key] = f"{record.met}/{len(record.rounds)} ({marks}) {record.text}"
    for measure, figures in case.spending.figures.items():
        words = ("-" if figure is None else f"{figure:.12g}" for figure in figures)
        data[measure] = _line(case.spending.trials, words, trials)
    # Texts, not lists: every worker reads every file, and pays for each value.
    data["trials"] = "".join(
        f"{run}: {' '.join(str(number) for _, number in of_run)}\n"
        for run, of_run in groupby(trials, key=lambda trial: trial[0])
    )
    return data | last


def _line(held: Sequence[TrialId], words: Iterable[str], trials: Sequence[TrialId]) -> str:
    """A word for each of the case's trials, from the first that the line holds."""
    by_trial = dict(zip(held, words, strict=True))
    return " ".join(by_trial.get(trial, _ABSENT) for trial in trials[trials.index(held[0]) :])
