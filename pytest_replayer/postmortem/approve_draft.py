"""A named person ends a draft."""

from collections.abc import Collection
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import all_or_none, locked, read_text
from pytest_replayer.base.rewrite import rewrite_text
from pytest_replayer.base.text import one_line, printable
from pytest_replayer.base.yaml_edit import edited_yaml, editing
from pytest_replayer.base.yaml_read import key_in, parse_yaml, plain_key
from pytest_replayer.base.yaml_write import to_yaml
from pytest_replayer.cases.expected import MAX_CASE_BYTES, front_matter_span, with_plain_keys
from pytest_replayer.cases.lint import lint_case
from pytest_replayer.cases.model import Case, today
from pytest_replayer.cases.suite import Suite, case_entries, case_entry, check_id
from pytest_replayer.postmortem.confirm import Confirmation
from pytest_replayer.run.project import Project


def approve(
    project: Project, case_id: str, name: str, *, reserved_issue_ids: Collection[str] = ()
) -> tuple[Case, bool]:
    """End a draft in that person's name. Returns the case, and whether it was a draft until now.

    This confirms a suggested cause, so it may file issues. They take none of `reserved_issue_ids`.
    """
    check_id(case_id)
    if not (name := one_line(printable(name))):
        raise ReplayerError("an approval needs a person's name. Give it with `--by NAME`.")
    case_id = project.suite.case(case_id).id
    with locked(project.settings.cases_dir):
        suite = Suite(project.settings)
        case = suite.load(case_id)
        if not case.draft and not case.problems:
            return case, False
        _refuse_faults(case, project)
        text = wanted = read_text(case.path, MAX_CASE_BYTES)
        if confirmation := Confirmation.due_for(project, case):
            text, wanted = confirmation.text, confirmation.carry_out(reserved_issue_ids)
        _sign(case, suite, text, _signed(wanted, case.path, name), name)
    project.suite = Suite(project.settings)  # the old one has read the registry before this
    return project.suite.load(case_id), True


def _refuse_faults(case: Case, project: Project) -> None:
    if faults := [f.message for f in lint_case(case, project.issues.statuses()) if f.level != "warning"]:
        raise ReplayerError("\n  ".join([f"{case.id} cannot be approved yet.", *faults]))


def _sign(case: Case, suite: Suite, text: str, signed: str, name: str) -> None:
    with all_or_none():
        # The entry comes first: where the front matter says `draft`, a kill in between leaves a draft.
        if suite.registry_path.is_file():
            with editing(suite.registry_path) as data:
                if (entry := case_entry(case_entries(data, suite.registry_path), case.id)) is not None:
                    entry[key_in(entry, "reviewer")] = name
                    if (draft := key_in(entry, "draft")) in entry:
                        entry[draft] = False
        rewrite_text(case.path, text, signed)


def _signed(text: str, path: Path, name: str) -> str:
    """The case's text, with the approval in place of `draft:`."""
    signature = {"approved_by": name, "approved_on": today()}
    if not (span := front_matter_span(text, path)):
        return f"---\n{to_yaml(signature)}---\n{text}"
    start, end, _ = span
    front = with_plain_keys(text[start:end])
    old = parse_yaml(front, path) or {}
    new = {key_in(old, key): value for key, value in signature.items()}
    new |= {key: value for key, value in old.items() if key not in new and plain_key(key) != "draft"}
    edited = edited_yaml(front, old, new, path, first_line=text.count("\n", 0, start) + 1)
    as_typed = dict(zip(front.split("\n"), text[start:end].split("\n"), strict=True))
    return text[:start] + "\n".join(as_typed.get(line, line) for line in edited.split("\n")) + text[end:]
