"""Every kind of check: ours, and those of `[tool.replayer.checks]`."""

from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from pytest_replayer.base.validation import validate
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.keys import KIND_NAME, OTHER_KEYS, Keys, plain_spelling
from pytest_replayer.checks.team import team_kind
from pytest_replayer.settings import Settings

BUILT_IN = [
    "pytest_replayer.checks.says:Says",
    "pytest_replayer.checks.says:Concludes",
    "pytest_replayer.checks.calls:Calls",
    "pytest_replayer.checks.at_most:AtMost",
    "pytest_replayer.checks.judged:Judged",
]


def load_keys(settings: Settings) -> Keys:
    """The keys of our checks and the team's. Raises, with the line in pyproject.toml, for an unusable one."""
    kinds: list[type[Check]] = [resolve_name(name) for name in BUILT_IN]
    # A team may have had a check under such everyday words before we did, and keeps it.
    theirs = set(map(plain_spelling, settings.checks))
    kinds = [ours for ours in kinds if not (ours.starts_prose and ours.kind in theirs)]
    for kind, name in settings.checks.items():
        taken = {*OTHER_KEYS, *(plain_spelling(other.kind) for other in kinds)}
        key = plain_spelling(kind)
        if key in taken:
            raise settings.error_at(name, f"`{kind}` is a key already. Give this check another name.", kind)
        if not KIND_NAME.fullmatch(kind) or key.split()[0] == "never":
            remedy = "Use up to four words of letters and digits, such as valid_sql, and not `never` first."
            raise settings.error_at(name, f"`{kind}` cannot be the key of a check. {remedy}", kind)
        function = settings.import_object(name)
        if not callable(function):
            raise settings.error_at(name, f"`{name}` cannot be called. Name a function (value, transcript).")
        kinds.append(team_kind(kind, name, function))
    return Keys(kinds, has_team_checks=bool(settings.checks))


@cache
def _stored_kind(kind: str) -> type[Check]:
    """The kind that a stored record names. A team's may be gone, so it is given only the defaults."""
    ours: dict[str, type[Check]] = {found.kind: found for found in map(resolve_name, BUILT_IN)}
    return ours.get(kind) or type(kind, (Check,), {"kind": kind, "repeatable": False})


def check_of_line(line: str) -> Check:
    """The check of a miss that was stored without its parts."""
    key, _, value = line.partition(": ")
    return _stored_kind(key.removeprefix("never ")).restore(value, key.startswith("never "))


def _of_its_kind(stored: Any) -> Check:
    fields = vars(validate(Check, stored))
    return _stored_kind(str(stored.get("kind")))(**fields) if isinstance(stored, dict) else stored


# A check within a stored record, which names its kind beside its fields.
StoredCheck = Annotated[
    Check, PlainValidator(_of_its_kind), PlainSerializer(lambda check: {"kind": check.kind, **vars(check)})
]
