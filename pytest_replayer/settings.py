"""`[tool.replayer]` of pyproject.toml. Environment variables override it, and options override both."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from pytest_replayer.base import masking
from pytest_replayer.base.errors import InputError, SettingsError, did_you_mean
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.regexes import BadPatternError, search

Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=7 * 86_400)]

MAX_KEY_PARTS = 100  # tomllib's time and memory grow with their square
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""


class Table(Struct, forbid_unknown_fields=True, kw_only=True):
    """A misspelt key is an error, since ignoring it would change what a run means."""


class NamedTool(Table):
    """A real tool that hides behind a general one, such as a script that the shell tool runs."""

    tool: str = ""  # a glob on the name in the transcript; by default the table's own name
    argument: str = ""  # the argument that `pattern` is searched in; by default all of them
    pattern: str = ""
    failed_when: str = ""
    outage_when: str = ""


class Request(Table):
    """One request of a workspace API. `{id}`, `{title}` and `{content}` are filled in."""

    method: str = ""
    path: str | None = None
    body: dict[str, Any] | None = None


class WorkspaceApi(Table):
    """Where a team's own API differs from the default one. The fields are JMESPath expressions."""

    create: Request | Literal[False] = field(default_factory=Request)
    send: Request = field(default_factory=Request)
    read: Request | Literal[False] = field(default_factory=Request)
    clear: Request = field(default_factory=Request)
    id: str = "id"
    status: str = "status"
    messages: str = "messages"
    answer: str = ""  # for an API that gives only the answer's text
    idle: list[str] = field(default_factory=lambda: ["idle"])
    failed: list[str] = field(default_factory=lambda: ["error"])


class Profile(Table):
    kind: Literal["workspace", "openai", "command", "claude-code", "a2a"] = "workspace"
    url: str = ""
    headers: dict[str, str] = {}
    token_env: str = ""
    token_file: str = ""
    token_command: str = ""
    token_header: str = "Authorization"
    revision_command: str = ""
    timeout: Seconds = 1800
    shows_calls: bool | None = None
    # workspace
    api: WorkspaceApi = field(default_factory=WorkspaceApi)
    # openai
    model: str = ""
    stream: bool = False
    body: dict[str, Any] = {}
    # command and claude-code
    command: str = ""
    copy: list[str] = []
    pass_env: list[str] = []


class GitHub(Table):
    repository: str = ""  # owner/name
    token_file: str = ""
    token_command: str = ""
    report_labels: list[str] = field(default_factory=lambda: ["diagnosis", "auto-created"])
    triaged_label: str = "replayer-triaged"
    publish_conversations: bool = False  # allow text from a conversation in a public repository
    bot_name: str = "evolver-bot"


class Settings(Table, dict=True):
    agent: str = ""
    judge: str = ""
    follow_ups: Annotated[int, Meta(ge=0, le=3)] = 3
    trials: Positive = 1
    max_turns: Positive | None = None
    false_alarm: Annotated[float, Meta(gt=0, le=0.5)] = 0.02
    judge_concurrency: Positive = 64
    judge_max_chars: Annotated[int, Meta(ge=2_000)] = 300_000
    skill_paths: list[str] = []
    data_sources: list[str] = []
    redact: list[str] = []
    retention_days: Positive | None = None
    follow_up_templates: str = ""
    postmortem_template: str = ""
    cases: str = "cases"
    results: str = ""
    tools: dict[str, NamedTool] = {}
    profiles: dict[str, Profile] = {}
    github: GitHub = field(default_factory=GitHub)

    @property
    def root(self) -> Path:
        """What paths in the settings are relative to."""
        root: Path = self.__dict__["root"]
        return root

    @property
    def cases_dir(self) -> Path:
        return self.root / self.cases

    @property
    def issues_dir(self) -> Path:
        return self.cases_dir.parent / "issues"

    @property
    def patterns_dir(self) -> Path:
        return self.cases_dir.parent / "patterns"

    @property
    def results_dir(self) -> Path:
        return self.root / self.results if self.results else self.cases_dir.parent / "results"

    @property
    def cache_dir(self) -> Path:
        return self.cases_dir.parent / ".replayer_cache"


def load_settings(cases: Path | None = None, **options: object) -> Settings:
    """The settings of the suite in `cases`, or else of the one around the working folder.

    `options` are named like the settings; None means not given.
    """
    start = cases.absolute().parent if cases else Path.cwd()
    file, table = _find_table(start)
    root = file.parent if file else start if cases else _nearest_suite(start)
    if file:
        _check_patterns(_convert(table, file), file)
    given = {name: os.environ.get(f"REPLAYER_{name.upper()}") or None for name in ("agent", "judge")}
    given = {name: value for name, value in given.items() if value}
    overrides = given | {name: value for name, value in options.items() if value is not None}
    if cases:
        overrides["cases"] = str(cases.absolute())
    try:
        settings = msgspec.convert(table | overrides, Settings)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise SettingsError(f"the option {name.strip('`').replace('_', '-')}: {problem}.") from None
    settings.__dict__["root"] = root
    masking.configure(settings.redact, [profile.token_env for profile in settings.profiles.values()])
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
            return _spelt_plainly(table, Settings)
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


def _spelt_plainly(table: Any, kind: type[Table]) -> Any:
    """`Skill-Paths` is `skill_paths`. Names that a team chose, of profiles or headers, stay as they are."""
    if not isinstance(table, dict):
        return table
    found = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key in found.keys() & kind.__struct_fields__:
        if key in _NAMED_TABLES and isinstance(found[key], dict):
            found[key] = {name: _spelt_plainly(item, _NAMED_TABLES[key]) for name, item in found[key].items()}
        elif key in _TABLES:
            found[key] = _spelt_plainly(found[key], _TABLES[key])
    return found


_NAMED_TABLES: Mapping[str, type[Table]] = {"tools": NamedTool, "profiles": Profile}
_TABLES: Mapping[str, type[Table]] = {"github": GitHub, "api": WorkspaceApi}


def _convert(table: dict[str, Any], file: Path) -> Settings:
    try:
        return msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        if unknown := re.search(r"unknown field `(.*?)`", str(error)):
            key = unknown[1]
            known = {name for kind in Table.__subclasses__() for name in kind.__struct_fields__} - {key}
            problem = f"`{key}` is not a setting of this table.{did_you_mean(key, known)}"
        else:
            problem, _, where = str(error).partition(" - at ")
            key = ["replayer", *re.findall(r"\.(\w+)", where)][-1]
            problem = f"`{key}` has a wrong value: {problem}."
        spelling = re.escape(key).replace("_", "[-_]")
        raise InputError(file, _line_of(file, rf"\b{spelling}\s*[=\].]"), problem) from None


def _check_patterns(settings: Settings, file: Path) -> None:
    patterns = [p for t in settings.tools.values() for p in (t.pattern, t.failed_when, t.outage_when) if p]
    for pattern in (*settings.redact, *patterns):
        try:
            if search(pattern, ""):
                raise BadPatternError(pattern, "it matches empty text, and so everything")
        except BadPatternError as error:
            line = _line_of(file, re.escape(pattern))
            raise InputError(file, line, str(error)) from None


def _line_of(file: Path, pattern: str) -> int | None:
    text = read_text(file, MB)
    found = re.compile(pattern, re.IGNORECASE).search(text, max(text.lower().find("[tool.replayer"), 0))
    return text.count("\n", 0, found.start()) + 1 if found else None
