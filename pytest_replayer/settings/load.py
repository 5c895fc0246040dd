"""Finding the settings, and saying where they are wrong."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pytest_replayer.base import masking, proxies
from pytest_replayer.base.errors import InputError, SettingsError, did_you_mean
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.regexes import BadPatternError, search
from pytest_replayer.settings.model import Settings
from pytest_replayer.settings.sources import LISTEN_TOKEN_VARIABLE
from pytest_replayer.settings.table import Service, Table, line_of

# How the Evolver records a case of its clone under the settings of the working folder.
ROOT_VARIABLE = "_REPLAYER_ROOT"
MAX_KEY_PARTS = 100  # tomllib's time and memory grow with their square
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""


def load_settings(cases: Path | None = None, **options: object) -> Settings:
    """The settings of the suite in `cases`, or else of the one around the working folder.

    `options` are named like the settings; None means not given.
    """
    start = cases.absolute().parent if cases else Path.cwd()
    start = Path(os.environ.get(ROOT_VARIABLE) or start)
    file, table = _find_table(start)
    root = file.parent if file else start if cases else _nearest_suite(start)
    if file:
        written = _validate(table, file)
        _check_patterns(written, file)
        _check_sources(written, file)
        _check_aliases(written, file)
    given = {name: os.environ.get(f"REPLAYER_{name.upper()}") for name in ("agent", "judge", "retry_pause")}
    given = {name: value for name, value in given.items() if value}
    overrides = given | {name: value for name, value in options.items() if value is not None}
    if cases:
        overrides["cases"] = str(cases.absolute())
    try:
        settings = Settings.model_validate(table | overrides)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(f"the option {str(first['loc'][0]).replace('_', '-')}: {first['msg']}.") from None
    settings._root = root
    proxies.remember_passwords()
    services = [*settings.profiles.values(), *settings.sources.values()]
    masking.configure(settings.redact, [LISTEN_TOKEN_VARIABLE, *(each.token_env for each in services)])
    return settings


def _nearest_suite(start: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / "cases").is_dir()), start)


def _find_table(start: Path) -> tuple[Path | None, dict[str, Any]]:
    for folder in (start, *start.parents):
        if (table := read_table(file := folder / "pyproject.toml")) is not None:
            return file, table
        if (folder / ".git").exists():
            break
    return None, {}


def read_table(file: Path) -> Any:
    """`[tool.replayer]` as written there, or None if there is no such file or table."""
    tools = _read_toml(file).get("tool") if file.is_file() else None
    for name, table in tools.items() if isinstance(tools, dict) else ():
        if name.lower() == "replayer":
            return table
    return None


def _read_toml(file: Path) -> dict[str, Any]:
    text = read_text(file, MB)
    for number, row in enumerate(text.split("\n"), 1):
        if row.count(".") >= MAX_KEY_PARTS and re.search(_LONG_KEY, row):
            raise InputError(file, number, f"a key has over {MAX_KEY_PARTS} parts. Flatten it.")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(file, None, "the TOML is nested hundreds deep. Flatten it.") from None
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(file, line and int(line[1]), f"this is not valid TOML: {error}.") from None


def _validate(table: dict[str, Any], file: Path) -> Settings:
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        tables, first = [*Table.__subclasses__(), *Service.__subclasses__()], error.errors()[0]
        known = {field.alias or name for kind in tables for name, field in kind.model_fields.items()}
        if first["type"] == "extra_forbidden":
            key = str(first["loc"][-1])
            problem = f"`{key}` is not a setting of this table.{did_you_mean(key, known - {key})}"
        else:
            key = next((str(part) for part in reversed(first["loc"]) if part in known), "replayer")
            wanted = "Input should be a table" if first["type"] == "model_type" else first["msg"]
            problem = f"`{key}` has a wrong value: {wanted}."
        spelling = re.escape(key).replace("_", "[-_]")
        raise InputError(file, line_of(file, rf"\b{spelling}\s*[=\].]"), problem) from None


def _check_patterns(settings: Settings, file: Path) -> None:
    tools = settings.tools.values()
    patterns = [p for t in tools for p in (t.pattern, t.failed_when, t.outage_when, t.ok_when) if p]
    for pattern in (*settings.redact, *patterns):
        try:
            if search(pattern, ""):
                raise BadPatternError(pattern, "it matches empty text, and so everything")
        except BadPatternError as error:
            line = line_of(file, re.escape(pattern))
            raise InputError(file, line, str(error)) from None


def _check_sources(settings: Settings, file: Path) -> None:
    for name, source in settings.sources.items():
        is_a_word = re.fullmatch(r"[\w-]+", name)
        if problem := source.problem() if is_a_word else "needs a name of letters, digits, `_` and `-`.":
            line = line_of(file, rf"sources\W+{re.escape(name)}\b") or line_of(file, rf"{re.escape(name)} *=")
            raise InputError(file, line, f"the source `{name}` {problem}")
    for profile in settings.profiles.values():
        for name in profile.named_sources:
            if name not in settings.sources:
                problem = f"[tool.replayer.sources] has no `{name}`.{did_you_mean(name, settings.sources)}"
                raise InputError(file, line_of(file, re.escape(f"{{sources.{name}}}")), problem)


def _check_aliases(settings: Settings, file: Path) -> None:
    sources = {name.lower() for name in settings.source_names}
    for source, aliases in settings.aliases.items():
        if source.lower() not in sources:
            near = did_you_mean(source, settings.source_names) or " Add it there."
            problem = f"`{source}` has aliases, and is not in `data_sources`.{near}"
        elif not all(map(str.strip, aliases)):
            problem = f"`{source}` has an empty alias. Remove it."
        else:
            continue
        raise InputError(file, line_of(file, rf"{re.escape(source)}[\"' ]*="), problem)
