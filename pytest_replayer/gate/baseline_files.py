"""The baseline on disk: a file in each case's folder, and perhaps still release 0.1's single file."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_replayer.base.errors import InputError, WriteError, place
from pytest_replayer.base.files import (
    all_or_none,
    digest,
    read_if_present,
    read_text,
    remove_leftovers,
    write_atomic,
)
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, parse_yaml
from pytest_replayer.cases.layout import BASELINE, visible_folders
from pytest_replayer.gate.baseline import Baseline, CaseBaseline
from pytest_replayer.gate.baseline_yaml import CONFLICT, HEADER, read_agents, sealed, unsealed
from pytest_replayer.gate.single_baseline import read_single_file

_HUNK = re.compile(r"(?ms)^<{7}[^\n]*\n(.*?)^(?:\|{7}.*?^)?={7}\n(.*?)^>{7}[^\n]*\n")


def load_baseline(cases_dir: Path) -> Baseline | None:
    """Where both forms hold a case of an agent, the case's own file counts."""
    agents: dict[str, dict[str, CaseBaseline]] = {}
    hashes = {}
    if has_single_file(cases_dir):
        path = cases_dir / BASELINE
        data = unsealed(read_text(path, MAX_YAML_BYTES), path)
        agents, hashes[""] = read_single_file(data, path), data["content_hash"]
    for case_id, path in _case_files(cases_dir).items():
        data = unsealed(read_text(path, MAX_YAML_BYTES), path)
        hashes[case_id] = data["content_hash"]
        for agent, case in read_agents(data, path).items():
            agents.setdefault(agent, {})[case_id] = case
    return Baseline.of(agents, digest(hashes)) if hashes else None


def has_single_file(cases_dir: Path) -> bool:
    return os.path.lexists(cases_dir / BASELINE)


def save_baseline(cases_dir: Path, baseline: Baseline, changed: Collection[str] | None = None) -> None:
    """Writes the `changed` cases (by default all) and those of the single file. The caller holds the lock.

    Nothing is deleted before all is written, so a kill leaves each case with its old records or its new ones.
    """
    by_case: dict[str, dict[str, CaseBaseline]] = {}
    for agent, cases in baseline.agents.items():
        for case_id, case in cases.items():
            by_case.setdefault(case_id, {})[agent] = case
    if changed is None or has_single_file(cases_dir):
        changed = by_case
    with all_or_none():
        for case_id in changed:
            _save_case(cases_dir / case_id / BASELINE, by_case[case_id])
    _delete(cases_dir / BASELINE)
    for case_id, path in _case_files(cases_dir).items():
        if case_id not in by_case:
            _delete(path)
            with suppress(OSError):  # the team may keep other files there
                path.parent.rmdir()


def settle_migrations(cases_dir: Path) -> list[str]:
    """Ends each merge conflict in which one side only migrated what the other approved. Returns the ids.

    Git has no common version of a file that two branches added, so it cannot see which of them changed it.
    """
    settled = []
    for case_id, path in _case_files(cases_dir).items():
        text = read_text(path, MAX_YAML_BYTES)
        if not CONFLICT.search(text):
            continue
        with suppress(InputError):  # reading the baseline then refuses the conflict
            ours, theirs = (read_agents(unsealed(_HUNK.sub(n, text), path), path) for n in (r"\1", r"\2"))
            if merged := _merged(ours, theirs):
                write_atomic(path, _new_text(merged))
                settled.append(case_id)
    return settled


def _merged(ours: dict[str, CaseBaseline], theirs: dict[str, CaseBaseline]) -> dict[str, CaseBaseline] | None:
    merged = ours | theirs
    for agent in ours.keys() & theirs.keys():
        older, newer = sorted((ours[agent], theirs[agent]), key=lambda case: case.version)
        only_migrated = older.max_follow_ups is None and older.version < newer.version
        if older != newer and not only_migrated:
            return None
        merged[agent] = newer
    return merged


def _case_files(cases_dir: Path) -> dict[str, Path]:
    paths = {name: cases_dir.joinpath(name, BASELINE) for name in visible_folders(cases_dir)}
    return {name: path for name, path in paths.items() if os.path.lexists(path)}


def _save_case(path: Path, agents: Mapping[str, CaseBaseline]) -> None:
    from pytest_replayer.base.rewrite import rewrite, rewrite_text  # a run only reads the baseline
    from pytest_replayer.base.yaml_edit import edited_yaml
    from pytest_replayer.base.yaml_layout import comments_of

    remove_leftovers(path.parent, path.name)
    if not (text := read_if_present(path, MAX_YAML_BYTES)):
        write_atomic(path, _new_text(agents))
        return
    before, data = parse_yaml(text, path), sealed(agents)
    if before["content_hash"] == data["content_hash"]:
        return
    if all(comment[0] in HEADER for comment in comments_of(text)):
        rewrite_text(path, text, _new_text(agents))
    else:  # a team's comments stay where they are, though our layout may not
        rewrite(path, text, lambda typed: edited_yaml(typed, before, data, path))


def _new_text(agents: Mapping[str, CaseBaseline]) -> str:
    from pytest_replayer.base.yaml_write import to_yaml

    return HEADER + to_yaml(sealed(agents))


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"cannot delete {place(path)}: {error.strerror}.") from None
