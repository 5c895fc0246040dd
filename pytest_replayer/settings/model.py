"""All the settings, and the paths that follow from them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from pytest_replayer.base.errors import InputError, ReplayerError, SettingsError
from pytest_replayer.base.language import Language, language_of
from pytest_replayer.base.team_code import import_object
from pytest_replayer.settings.profiles import Profile
from pytest_replayer.settings.sources import SourceSettings
from pytest_replayer.settings.table import Positive, Table, line_of

_LANGUAGES = {"english": "en", "英文": "en", "英语": "en", "chinese": "zh", "中文": "zh", "简体中文": "zh"}


def _plain_language(name: Any) -> Any:
    """`zh-CN`, `Chinese` and `中文` are `zh`."""
    if not isinstance(name, str):
        return name
    code = re.split(r"[-_]", name.strip().lower())[0]
    return _LANGUAGES.get(code, code)


def _as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


class NamedTool(Table):
    """A real tool that hides behind a general one, such as a script that the shell tool runs."""

    tool: str = ""  # a glob on the name in the transcript; by default the table's own name
    argument: str = ""  # the argument that `pattern` is searched in; by default all of them
    pattern: str = ""
    failed_when: str = ""
    outage_when: str = ""  # where set, no other failure is an outage
    ok_when: str = ""  # a result that only looks like a failure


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
    retry_pause: Annotated[float, Field(ge=0, le=600, strict=False)] = 5  # also read from a variable's text
    false_alarm: Annotated[float, Field(gt=0, le=0.5)] = 0.02
    max_growth: Annotated[float, Field(gt=1)] = 2
    judge_concurrency: Positive = 64
    judge_max_chars: Annotated[int, Field(ge=2_000)] = 300_000
    skill_paths: list[str] = []
    data_sources: list[str] = []
    aliases: dict[str, Annotated[list[str], BeforeValidator(_as_list)]] = {}  # by data source
    language: Annotated[Literal["auto", "en", "zh"], BeforeValidator(_plain_language)] = "auto"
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

    @property
    def source_names(self) -> dict[str, list[str]]:
        """Each data source and named tool, with all that people call it: its own name, then its aliases."""
        aliases = {source.lower(): names for source, names in self.aliases.items()}
        return {name: [name, *aliases.get(name.lower(), [])] for name in (*self.data_sources, *self.tools)}

    def language_for(self, text: str) -> Language:
        """The language in which to write about that conversation, report or issue."""
        return language_of(text) if self.language == "auto" else self.language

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
        if file.is_file() and (line := line_of(file, rf"{start}{re.escape(value)}[\"'\]]")):
            return InputError(file, line, problem)
        return SettingsError(problem)
