"""Merging the few files that the loop and people both add to, where git cannot."""

from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.yaml_edit import edited_yaml
from pytest_replayer.base.yaml_layout import comments_of
from pytest_replayer.base.yaml_read import entries_under, key_in, parse_yaml, plain_key
from pytest_replayer.base.yaml_splices import as_read
from pytest_replayer.github.git import Conflict
from pytest_replayer.issues.model import id_for, number_of

_ID_KEYS = ("id", "issue_id")
_SAYS_WHICH = ("title", "prompt")  # two new entries with one id are the same thing only if these agree
_STATES = ("status", "severity", "verified_in", "reopened_in", "github_seen", "github_issue")


class _ForAPersonError(Exception):
    """No rule says which side is right."""


def resolved(conflict: Conflict) -> str | None:
    """The file's text with the changes of both sides, or None if a person must decide."""
    path = Path(conflict.path)
    if not (conflict.ours and conflict.theirs) or "\ufffd" in conflict.ours + conflict.theirs:  # not UTF-8
        return None
    if path.name == "last-id.txt":
        names = f"{conflict.ours} {conflict.theirs}".split()
        return f"{id_for(max((number_of(name) or 0 for name in names), default=0))}\n"
    if path.name == "plan.md":
        return _both_additions(conflict.base, conflict.ours, conflict.theirs)
    if path.stem.lower() in ("issues", "cases") and path.suffix.lower() in (".yaml", ".yml"):
        try:
            return _merged_registry(conflict, path)
        except (_ForAPersonError, InputError):
            return None
    return None


def _both_additions(base: str, ours: str, theirs: str) -> str | None:
    """Sightings are added at a plan's end."""
    if not (base and ours.startswith(base)):
        return None
    added = ours.removeprefix(base)
    return theirs if added in theirs else theirs + added


def _merged_registry(conflict: Conflict, path: Path) -> str:
    """Their text, with our changes made to it entry by entry."""
    bom = "\ufeff" if conflict.theirs.startswith("\ufeff") else ""
    texts = [text.removeprefix("\ufeff") for text in (conflict.base, conflict.ours, conflict.theirs)]
    old_comments, our_comments, their_comments = ({found[0] for found in comments_of(t)} for t in texts)
    if our_comments - old_comments - their_comments:  # a reviewer's, which would be lost
        raise _ForAPersonError
    base, ours, theirs = (parse_yaml(text, path) for text in texts)
    if _beside_entries(ours, path) not in (_beside_entries(base, path), _beside_entries(theirs, path)):
        raise _ForAPersonError
    wanted = as_read(theirs) or []
    entries = _entries(wanted, path)
    old, their_entries = _by_id(_entries(base, path)), _by_id(entries)
    our_entries = _by_id(_entries(as_read(ours), path))
    if (old.keys() - our_entries.keys()) & their_entries.keys():
        raise _ForAPersonError
    for entry_id, entry in our_entries.items():
        if entry_id in their_entries:
            _merge_entry(old.get(entry_id), entry, their_entries[entry_id])
        elif entry_id not in old:
            entries.append(entry)
        elif entry != old[entry_id]:
            raise _ForAPersonError
    return bom + edited_yaml(texts[2], theirs, wanted, path)


def _merge_entry(old: dict[str, Any] | None, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    """Changes `theirs`. Where both sides changed a state, theirs stands: it is a person's."""
    if old is None and any(ours.get(name) != theirs.get(name) for name in _SAYS_WHICH):
        raise _ForAPersonError
    old = old or {}
    for key in dict.fromkeys([*ours, *old]):
        before, our_value, their_value = old.get(key), ours.get(key), theirs.get(key)
        if our_value in (before, their_value):
            continue
        if their_value == before and key not in ours:
            del theirs[key]
        elif their_value == before:
            theirs[key] = our_value
        elif isinstance(our_value, list) and isinstance(their_value, list):
            earlier = before if isinstance(before, list) else [before]
            kept = [row for row in their_value if row in our_value or row not in earlier]
            theirs[key] = kept + [row for row in our_value if row not in (*their_value, *earlier)]
        elif plain_key(key) == "fix_plan" and all(
            isinstance(v, str) for v in (before, our_value, their_value)
        ):
            if (plan := _both_additions(str(before), str(our_value), str(their_value))) is None:
                raise _ForAPersonError
            theirs[key] = plan
        elif plain_key(key) not in _STATES:  # words that a reviewer may have written
            raise _ForAPersonError


def _beside_entries(document: Any, path: Path) -> dict[str, Any]:
    """A team's own keys at the top of the file."""
    keys = document if isinstance(document, dict) else {}
    return {key: value for key, value in keys.items() if plain_key(key) != path.stem.lower()}


def _entries(document: Any, path: Path) -> list[Any]:
    return [] if document is None else entries_under(document, path.stem.lower(), path, "id: ID")


def _by_id(entries: list[Any]) -> dict[str, dict[str, Any]]:
    found = {}
    for entry in filter(None, entries):
        ids = [entry.get(key_in(entry, name)) for name in _ID_KEYS] if isinstance(entry, dict) else []
        if not any(ids):
            raise _ForAPersonError
        found[str(next(filter(None, ids)))] = entry
    return found
