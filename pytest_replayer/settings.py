"""`[tool.replayer]` of pyproject.toml. Environment variables override it, and options override both."""

import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, model_validator

from pytest_replayer.base import masking, proxies
from pytest_replayer.base.errors import InputError, ReplayerError, SettingsError, did_you_mean
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.regexes import BadPatternError, search
from pytest_replayer.base.team_code import import_object
from pytest_replayer.base.validation import Validated

Positive = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400)]

MAX_KEY_PARTS = 100  # tomllib's time and memory grow with their square
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""


class Table(Validated, extra="forbid", strict=True):
    """A misspelt key is an error, since ignoring it would change what a run means."""

    @model_validator(mode="before")
    @classmethod
    def _spelt_plainly(cls, table: Any) -> Any:
        """`Skill-Paths` is `skill_paths`. Names that a team chose, of profiles or headers, stay as typed."""
        if not isinstance(table, dict):
            return table
        return {key.lower().replace("-", "_"): value for key, value in table.items()}


class NamedTool(Table):
    """A real tool that hides behind a general one, such as a script that the shell tool runs."""

    tool: str = ""  # a glob on the name in the transcript; by default the table's own name
    argument: str = ""  # the argument that `pattern` is searched in; by default all of them
    pattern: str = ""
    failed_when: str = ""
    outage_when: str = ""  # where set, no other failure is an outage
    ok_when: str = ""  # a result that only looks like a failure


class Request(Table):
    """One request of a workspace API. `{id}`, `{title}`, `{content}` and `{history}` are filled in."""

    method: str = ""
    path: str | None = None
    body: dict[str, Any] | None = None


class WorkspaceApi(Table):
    """Where a team's own API differs from the default one. The fields are JMESPath expressions."""

    create: Request | Literal[False] = Field(default_factory=Request)
    send: Request = Field(default_factory=Request)
    read: Request | Literal[False] = Field(default_factory=Request)
    clear: Request = Field(default_factory=Request)
    id: str = "id"
    status: str = "status"
    messages: str = "messages"
    answer: str = ""  # for an API that gives only the answer's text
    idle: list[str] = ["idle"]
    failed: list[str] = ["error"]


HTTP_KINDS = ("workspace", "openai", "a2a")
# For each kind of agent, the key of its profile that the TARGET of `KIND:TARGET` stands for.
TARGET_KEYS = dict.fromkeys(HTTP_KINDS, "url")
TARGET_KEYS |= {"command": "command", "claude-code": "command", "python": "object"}


class Service(Table):
    """Where an agent or a source is, and how we authenticate there."""

    url: str = ""
    headers: dict[str, str] = {}
    token_env: str = ""
    token_file: str = ""
    token_command: str = ""
    token_header: str = "Authorization"

    def token(self, root: Path) -> str:
        from pytest_replayer.base.tokens import read_token

        return read_token(env=self.token_env, file=self.token_file, command=self.token_command, root=root)

    def headers_with_token(self, root: Path) -> dict[str, str]:
        """What goes with each request. Raises SettingsError if the token is missing."""
        headers = {header.lower(): value for header, value in self.headers.items()}
        if token := self.token(root):
            header = self.token_header.lower()
            headers[header] = f"Bearer {token}" if header == "authorization" and " " not in token else token
        return headers


class Profile(Service):
    kind: Literal["workspace", "openai", "a2a", "command", "claude-code", "python"] = "workspace"
    revision_command: str = ""
    timeout: Seconds = 1800
    shows_calls: bool | None = None
    # workspace
    api: WorkspaceApi = Field(default_factory=WorkspaceApi)
    # openai
    model: str = ""
    stream: bool = False
    body: dict[str, Any] = {}
    # command and claude-code
    command: str = ""
    copies: list[str] = Field(default=[], alias="copy")
    pass_env: list[str] = []
    # python
    object: str = ""  # module:attribute

    @property
    def named_sources(self) -> list[str]:
        """Those whose address it passes to the agent, as `{sources.NAME}`."""
        return re.findall(SOURCE_PLACEHOLDER, repr(self))


SOURCE_KINDS = ("http", "prometheus", "mcp", "command")
SOURCE_PLACEHOLDER = r"\{sources\.([\w-]+)\}"
# How the Evolver records a case of its clone under the settings of the working folder.
ROOT_VARIABLE = "_REPLAYER_ROOT"
LISTEN_TOKEN_VARIABLE = "REPLAYER_SOURCE_TOKEN"
_LISTEN = r"(?:http://)?(?:\[?([\w.:-]*?)\]?:)?(\d{1,5})/?"


class SourceSettings(Service):
    """A system that the agent reads, and that a snapshot stands in for."""

    kind: str = ""
    command: str = ""  # an MCP server's command line, or the program of a `command` source
    env: str = ""  # the variable in which the agent looks for the address
    listen: str = ""
    ignore: list[str] = []
    match_headers: list[str] = ["X-Scope-OrgID"]  # it names the tenant of Loki, Mimir and Tempo
    timeout: Seconds = 120
    # prometheus
    before: str = "3h"
    after: str = "1h"

    @property
    def listen_address(self) -> tuple[str, int]:
        """The host and port. Port 0 is any free one."""
        found = re.fullmatch(_LISTEN, self.listen)
        return (found[1] or "127.0.0.1", int(found[2])) if found else ("127.0.0.1", 0)

    @property
    def listens_off_loopback(self) -> bool:
        return not re.fullmatch(r"localhost|::1|127(?:\.\d+){3}", self.listen_address[0])

    @property
    def url_parts(self) -> tuple[str, str]:
        """The scheme and host of `url`, without credentials, and its path, without a last slash."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", parts.path.rstrip("/")

    def problem(self) -> str:
        if self.kind not in SOURCE_KINDS:
            return f"needs a `kind`: {', '.join(SOURCE_KINDS)}."
        if self.kind in ("http", "prometheus") and not self.url:
            return "has no `url`."
        if self.kind == "mcp" and bool(self.url) == bool(self.command):
            return "needs either a `url` or a `command`."
        if self.kind == "mcp" and self.command and self.headers:
            return "is a program, and so has no `headers`. Name its token's variable in `token_env`."
        if (
            self.kind == "mcp"
            and self.command
            and (self.token_file or self.token_command)
            and not self.token_env
        ):
            return "needs `token_env` too: the variable in which its program looks for the token."
        if self.url and not re.match(r"(?i)https?://[^/\s]", self.url):
            return "has a `url` that is no address. Write it as http://host:port/path."
        if self.kind == "command" and (problem := self._program_problem()):
            return problem
        if self.listen and not 0 < self.listen_address[1] < 65_536:
            return "has a `listen` that is no address. Write it as 127.0.0.1:9100."
        return ""

    def _program_problem(self) -> str:
        fitting = {"kind", "command", "env", "ignore", "timeout", "token_env"}
        if others := sorted(self.model_dump(exclude_defaults=True).keys() - fitting):
            return f"is a program that the agent runs with its own credentials, and so has no `{others[0]}`."
        if re.search(r"^[^/]*\s|\s-|/$", self.command):
            return "has a `command` that is not one program's name or path. Put its arguments in a script."
        return ""


class GitHub(Table):
    repository: str = ""  # owner/name
    token_file: str = ""
    token_command: str = ""
    report_labels: list[str] = ["diagnosis", "auto-created"]
    triaged_label: str = "replayer-triaged"
    publish_conversations: bool = False  # allow text from a conversation in a public repository
    bot_name: str = "evolver-bot"


class Settings(Table):
    agent: str = ""
    judge: str = ""
    follow_ups: Annotated[int, Field(ge=0, le=3)] = 3
    trials: Positive = 1
    max_turns: Positive | None = None
    false_alarm: Annotated[float, Field(gt=0, le=0.5)] = 0.02
    judge_concurrency: Positive = 64
    judge_max_chars: Annotated[int, Field(ge=2_000)] = 300_000
    skill_paths: list[str] = []
    data_sources: list[str] = []
    redact: list[str] = []
    retention_days: Positive | None = None
    follow_up_templates: str = ""
    postmortem_template: str = ""
    cases: str = "cases"
    results: str = ""
    readers: list[str] = []
    harmless_names: list[str] = []
    checks: dict[str, str] = {}
    tools: dict[str, NamedTool] = {}
    answer_tools: list[str] = []
    profiles: dict[str, Profile] = {}
    sources: dict[str, SourceSettings] = {}
    github: GitHub = Field(default_factory=GitHub)

    _root: Path = Path()

    @property
    def root(self) -> Path:
        """What paths in the settings are relative to."""
        return self._root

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

    @property
    def has_fixed_addresses(self) -> bool:
        """Whether the agent is told a source's address once, so that cases must run one at a time."""
        return any(source.listen for source in self.sources.values())

    def import_object(self, name: str, check: Callable[[Any], None] | None = None) -> Any:
        """A team's own `module:attribute`, which `check` may refuse by raising SettingsError.

        An error names the line of pyproject.toml that has the name, if any.
        """
        try:
            found = import_object(name, self.root)
            if check:
                check(found)
            return found
        except SettingsError as error:
            raise self.error_at(name, str(error)) from None

    def error_at(self, value: str, problem: str, key: str = "") -> ReplayerError:
        """An error about a setting's value, at the line of pyproject.toml that has it, if any."""
        file = self.root / "pyproject.toml"
        start = rf"{re.escape(key)}[\"' ]*= *[\"']" if key else r"\b"  # several keys may have one value
        if file.is_file() and (line := _line_of(file, rf"{start}{re.escape(value)}[\"'\]]")):
            return InputError(file, line, problem)
        return SettingsError(problem)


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
    given = {name: os.environ.get(f"REPLAYER_{name.upper()}") or None for name in ("agent", "judge")}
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
        raise InputError(file, _line_of(file, rf"\b{spelling}\s*[=\].]"), problem) from None


def _check_patterns(settings: Settings, file: Path) -> None:
    tools = settings.tools.values()
    patterns = [p for t in tools for p in (t.pattern, t.failed_when, t.outage_when, t.ok_when) if p]
    for pattern in (*settings.redact, *patterns):
        try:
            if search(pattern, ""):
                raise BadPatternError(pattern, "it matches empty text, and so everything")
        except BadPatternError as error:
            line = _line_of(file, re.escape(pattern))
            raise InputError(file, line, str(error)) from None


def _check_sources(settings: Settings, file: Path) -> None:
    for name, source in settings.sources.items():
        is_a_word = re.fullmatch(r"[\w-]+", name)
        if problem := source.problem() if is_a_word else "needs a name of letters, digits, `_` and `-`.":
            line = _line_of(file, rf"sources\W+{re.escape(name)}\b") or _line_of(
                file, rf"{re.escape(name)} *="
            )
            raise InputError(file, line, f"the source `{name}` {problem}")
    for profile in settings.profiles.values():
        for name in profile.named_sources:
            if name not in settings.sources:
                problem = f"[tool.replayer.sources] has no `{name}`.{did_you_mean(name, settings.sources)}"
                raise InputError(file, _line_of(file, re.escape(f"{{sources.{name}}}")), problem)


def _line_of(file: Path, pattern: str) -> int | None:
    text = read_text(file, MB)
    found = re.compile(pattern, re.IGNORECASE).search(text, max(text.lower().find("[tool.replayer"), 0))
    return text.count("\n", 0, found.start()) + 1 if found else None
