"""`cases/baseline.yaml`: what each agent did on each checkbox when a person approved it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import digest, read_text, write_atomic
from pytest_replayer.base.validation import Stored, Validated, check_format
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, parse_yaml
from pytest_replayer.cases.model import Case

Rounds = tuple[int | None, ...]  # per trial: the round in which a checkbox was met, or None

_HEADER = """\
# Written by `replayer baseline approve`. Do not edit it: a run refuses a file that was changed by hand.
# A checkbox reads `met/trials (trials) text`. Each trial is the number of follow-ups that it needed,
# `-` for a miss, or `!` for a broken `never` check. `known`: an open issue explained its misses.
"""
_REMEDY = "Restore it from git, or delete it and run `replayer baseline approve`."
_CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})(?: |$)", re.MULTILINE)


@dataclass(frozen=True)
class Record:
    """One checkbox over its approved trials."""

    text: str
    rounds: Rounds
    forbidden: tuple[int, ...] = ()  # the indexes of the trials that broke a `never` check
    known: bool = False  # an open issue explained its misses

    @property
    def met(self) -> int:
        return len(self.rounds) - self.rounds.count(None)


class CaseBaseline(Validated):
    """One case of one agent."""

    prompt: str  # a hash
    judge: str = ""  # only where a checkbox is judged
    judge_hash: str = ""
    checkboxes: dict[str, Record]  # by key

    @property
    def most_help(self) -> int:
        return max((n for record in self.checkboxes.values() for n in record.rounds if n), default=0)


class Baseline(Stored):
    version: int
    supersedes: int | None = None
    approved_by: str
    approved_at: str
    reason: str
    runs: list[str]
    revision: str = ""
    evidence_hash: str  # of the trials that this version took
    agents: dict[str, dict[str, CaseBaseline]]  # by the agent's name, then by case id


def baseline_path(cases_dir: Path) -> Path:
    return cases_dir / "baseline.yaml"


def prompt_hash(case: Case) -> str:
    return digest("".join(case.prompt.split()))


def within(rounds: Rounds, follow_ups: int) -> int:
    """In how many trials a checkbox was met with this many follow-ups or fewer."""
    return sum(n is not None and n <= follow_ups for n in rounds)


def load_baseline(cases_dir: Path) -> Baseline | None:
    path = baseline_path(cases_dir)
    if not os.path.lexists(path):
        return None
    text = read_text(path, MAX_YAML_BYTES)
    if marker := _CONFLICT.search(text):
        problem = (
            "it holds a merge conflict. Two baselines cannot be merged by hand: take one side whole "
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
    if data.pop("content_hash", None) != digest(data):
        raise InputError(path, None, f"the baseline was edited or cut short after its approval. {_REMEDY}")
    try:
        for cases in data["agents"].values():
            for case in cases.values():
                case["checkboxes"] = {key: _read_record(line) for key, line in case["checkboxes"].items()}
        return Baseline.model_validate(data)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(path, None, f"the baseline is damaged. {_REMEDY}") from None


def save_baseline(cases_dir: Path, baseline: Baseline) -> None:
    import yaml

    from pytest_replayer.base.yaml_edit import editing  # a run only reads the baseline

    data: dict[str, Any] = {key: value for key, value in baseline if value}
    data["agents"] = {
        agent: {case_id: _case_data(case) for case_id, case in sorted(cases.items())}
        for agent, cases in sorted(baseline.agents.items())
    }
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = _HEADER + yaml.dump(data, Dumper=dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
    path = baseline_path(cases_dir)
    # The hash is of the values as they will be read, so that line ends, quotes and comments do not matter.
    content_hash = digest(parse_yaml(text, path))
    if path.exists():
        with editing(path, dict) as document:
            document.clear()
            document.update(data, content_hash=content_hash)
    else:
        write_atomic(path, f"{text}content_hash: '{content_hash}'\n")


def trial_marks(record: Record) -> str:
    """`0 0 1 - 0`, as the file's header explains."""
    marks = ["-" if n is None else str(n) for n in record.rounds]
    for index in record.forbidden:
        marks[index] = "!"
    return " ".join(marks) + (", known" if record.known else "")


def _case_data(case: CaseBaseline) -> dict[str, Any]:
    data = {key: value for key, value in case if value}
    data["checkboxes"] = {
        key: f"{record.met}/{len(record.rounds)} ({trial_marks(record)}) {record.text}"
        for key, record in case.checkboxes.items()
    }
    return data


def _read_record(line: str) -> Record:
    head, _, text = line.partition(") ")
    trials, _, known = head.split("(")[-1].partition(",")
    marks = trials.split()
    rounds = tuple(None if mark in ("-", "!") else int(mark) for mark in marks)
    return Record(text, rounds, tuple(i for i, mark in enumerate(marks) if mark == "!"), bool(known))
