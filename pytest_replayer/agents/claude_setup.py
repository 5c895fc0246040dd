"""Running Claude Code as the checkout has it: with its skills and permissions, and a person's guards."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from pytest_replayer.base import files
from pytest_replayer.base.errors import InputError
from pytest_replayer.base.masking import remember_setting
from pytest_replayer.base.validation import Validated, first_problem, validate_json

_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"
_SOURCES = "--setting-sources"
# A person's own settings that give the model words or skills. Any other may be their login or a guard.
_INSTRUCTING = ("enabledPlugins", "outputStyle", "language", "agent", "skillOverrides", "autoMemoryDirectory")
_GUARD_HOOKS = ("PreToolUse", "PermissionRequest")  # these can stop a call


class _Permissions(Validated):
    allow: list[str] = []
    folders: list[str] = Field(default=[], alias="additionalDirectories")


class _ClaudeSettings(Validated):
    permissions: _Permissions = Field(default_factory=_Permissions)
    env: dict[str, Any] = {}
    hooks: dict[str, Any] = {}


class ClaudeSetup:
    """Read once, so that a broken settings file stops the run early."""

    def __init__(
        self, command: Sequence[str], root: Path, copies: Sequence[Path], moved: Callable[[Path], Path] = Path
    ) -> None:
        def copied(name: str) -> dict[str, Any]:
            return _read(moved(root / name)) if any(map((root / name).is_relative_to, copies)) else {}

        sources = _option(command, _SOURCES)
        shared = copied(_SHARED) if sources is None or "project" in sources else {}
        self.options = _granting(_ClaudeSettings.model_validate(shared).permissions, root, moved)
        # An older version passes over the variable, where it would refuse `--forward-subagent-text`.
        self.environment = {"CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1"}
        self._local: dict[str, Any] = {}
        if sources is None:
            self.options += [_SOURCES, "project,local"]
            personal = _less(_personal(), shared)
            self.environment |= {name: str(value) for name, value in personal.pop("env", {}).items()}
            if personal:
                self._local = _under(personal, copied(_LOCAL))

    def fill(self, folder: Path) -> None:
        """Hand on the personal settings in a file, since `--settings` would replace the profile's own."""
        if self._local:
            (folder / _LOCAL).parent.mkdir(exist_ok=True)
            (folder / _LOCAL).unlink(missing_ok=True)  # a copy may be read-only
            (folder / _LOCAL).write_text(json.dumps(self._local), "utf-8")


def _granting(permissions: _Permissions, root: Path, moved: Callable[[Path], Path]) -> list[str]:
    """The checkout's permissions as options: in a folder that is new to it, `claude` drops the file's."""
    paths = [moved(root / os.path.expanduser(name)) for name in permissions.folders]  # noqa: PTH111
    folders = [str(path) for path in paths if path.is_dir()]
    options = ["--allowedTools", *permissions.allow] if permissions.allow else []
    return [*options, "--add-dir", *folders] if folders else options


def _personal() -> dict[str, Any]:
    home = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    own = _read(Path(home) / "settings.json")
    kept = {key: value for key, value in own.items() if key not in _INSTRUCTING}
    if "hooks" in kept:
        kept["hooks"] = {event: hooks for event, hooks in own["hooks"].items() if event in _GUARD_HOOKS}
    for name, value in kept.get("env", {}).items():
        remember_setting(name, str(value))
    return kept


def _less(personal: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """The personal settings that the checkout's do not override. Lists add up."""
    kept = {}
    for key, value in personal.items():
        if isinstance(value, dict) and isinstance(shared.get(key), dict):
            kept[key] = _less(value, shared[key])
        elif key not in shared or isinstance(value, list):
            kept[key] = value
    return kept


def _under(lower: Any, upper: Any) -> Any:
    """Two settings merged as Claude Code merges them."""
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _under(lower.get(key), value) for key, value in upper.items()}
    return lower + upper if isinstance(lower, list) and isinstance(upper, list) else upper


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file() or not (text := files.read_text(path, files.MB).strip()):
        return {}
    try:
        validate_json(_ClaudeSettings, text)
    except ValidationError as error:
        problem = f"Claude Code would pass over these settings ({first_problem(error)}). Correct them."
        raise InputError(path, None, problem) from None
    return dict(json.loads(text))


def _option(command: Sequence[str], name: str) -> str | None:
    """The value of an option on the command line."""
    for word, following in zip(command, [*command[1:], ""], strict=True):
        if word == name or word.startswith(f"{name}="):
            return word.partition("=")[2] or following
    return None
