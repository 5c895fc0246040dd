"""`expected.md`, with its entry in the registry, as a `Case`."""

import re
from pathlib import Path

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB
from pytest_replayer.base.yaml_read import YamlMap, parse_yaml
from pytest_replayer.cases.fields import KEYS, CaseFields, read_fields
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.rubric import read_rubric
from pytest_replayer.checks.keys import Keys

MAX_CASE_BYTES = MB
MISSING = "MISSING"  # starts the root cause of a draft for which nobody has given one

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_LOOSE_KEY = re.compile(rf"^(?:\*\*)?({'|'.join(KEYS)})(?:\*\*)?(?:：|:\*\*|(?<=\*):) *", re.I | re.M)


def parse_case(
    text: str, path: Path, keys: Keys, entry: CaseFields | None = None, *, patterns: bool = True
) -> Case:
    """The case in `text`, with the suite's `keys`. What is wrong with it is in its `problems`.

    Compiling its patterns costs more than all the rest. With `patterns=False` that is left to the caller.
    """
    case = Case(path.parent.name, path)
    try:
        if not text.strip():
            raise InputError(path, 1, "the file is empty. Write a prompt and a rubric of `- [ ]` checkboxes.")
        front, body_start = _front_matter(text, path)
    except InputError as error:
        case.problems.append(str(error))
        return case
    rubric = read_rubric(text[body_start:], text.count("\n", 0, body_start) + 1, keys)
    case.problems += [*(entry.problems if entry else ()), *front.problems]
    case.problems += [str(InputError(path, line, problem)) for line, problem in sorted(rubric.problems)]

    case.extra = (entry.values if entry else {}) | front.values
    case.prompt = case.extra.pop("prompt", "")
    case.tags = case.extra.pop("tags", [])
    case.draft = case.extra.pop("draft", False)
    case.expires = case.extra.pop("expires", None)
    case.checkboxes = rubric.checkboxes
    if patterns:
        case.problems += case.pattern_problems
    sections = {name: "\n".join(lines).strip() for name, lines in rubric.sections.items()}
    case.evidence_chain = sections.get("evidence_chain", "")
    causes = (sections.get("root_cause", ""), case.extra.get("expected_root_cause", ""))
    case.root_cause = next((cause for cause in causes if cause and not cause.startswith(MISSING)), "")
    _note_what_lacks(case, last_line=text.rstrip().count("\n") + 1)
    return case


def _front_matter(text: str, path: Path) -> tuple[CaseFields, int]:
    """Its fields, and where the body starts."""
    if not (opening := _OPENING.match(text)):
        return CaseFields({}, []), 0
    line = text.count("\n", 0, opening.end())
    if not (closing := _CLOSING.search(text, opening.end())):
        raise InputError(path, line, "the front matter is never closed. End it with a line `---`.")
    mapping = parse_yaml(_LOOSE_KEY.sub(r"\1: ", text[opening.end() : closing.start()]), path, line + 1)
    if mapping is None:
        return CaseFields({}, []), closing.end()
    if not isinstance(mapping, YamlMap):
        problem = "front matter holds `key: value` lines, with a space after the colon."
        raise InputError(path, line + 1, problem)
    return read_fields(mapping, path), closing.end()


def _note_what_lacks(case: Case, last_line: int) -> None:
    lacks = []
    if not case.prompt.strip() and not case.problems:
        lacks.append((1, "there is no prompt. Add `prompt:` to the front matter, or to cases.yaml."))
    if not case.checkboxes and not case.problems:
        lacks.append((last_line, "there is no checkbox. Add a line `- [ ] what the agent should do`."))
    if case.draft and not case.root_cause:
        lacks.append((1, "the root cause is missing. A person must write it under `## Root cause`."))
    messages = [str(InputError(case.path, *lack)) for lack in lacks]
    if case.draft:
        case.gaps += messages
    else:
        case.problems += messages
