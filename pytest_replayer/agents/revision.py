"""Which version of the agent a run describes."""

import codecs
import glob
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from pytest_replayer.base import masking
from pytest_replayer.base.errors import InputError, SettingsError
from pytest_replayer.base.files import digest
from pytest_replayer.base.programs import ProgramStartError, run_program, shell_output
from pytest_replayer.base.secrets.names import may_name_a_secret
from pytest_replayer.base.text import printable, shorten
from pytest_replayer.settings import Profile, Settings

CHANGED = "+changes"
# These come and go without anybody editing the skill.
BY_PRODUCTS = {".git", "__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_ACCESS = {"url", "timeout", "side_by_side", "revision_command"}
_ACCESS |= {"token_env", "token_file", "token_command", "token_header"}


def checkout_revision(root: Path) -> str:
    """The commit, with `+changes` when tracked files differ from it; "" outside git."""
    status = git_status(root, "--porcelain=v2", "--branch", "--untracked-files=no") or ""
    if not (commit := re.search(r"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)):
        return ""
    has_changes = any(not line.startswith("#") for line in status.splitlines())
    return commit[1] + CHANGED if has_changes else commit[1]


def skill_hash(settings: Settings) -> str:
    """A hash of the names and contents of the `skill_paths` files; "" when the setting is empty."""
    return hash_of_files(skill_hashes(settings))


def skill_hashes(settings: Settings) -> dict[str, str]:
    """A hash of each file of `skill_paths`, by its name."""
    for pattern in settings.skill_paths:
        if not any(_files_matching(pattern, settings.root)):
            raise SettingsError(f"`skill_paths` names `{pattern}`, which matches no file in {settings.root}.")
    return _hashes_of_matches(settings.skill_paths, settings.root)


def hash_of_matches(patterns: list[str], root: Path) -> str:
    return hash_of_files(_hashes_of_matches(patterns, root))


def hash_of_files(hashes: dict[str, str]) -> str:
    return digest(hashes) if hashes else ""


def _hashes_of_matches(patterns: list[str], root: Path) -> dict[str, str]:
    files = {name for pattern in patterns for name in _files_matching(pattern, root)}
    return {name: content_hash(root / name) for name in files}


def profile_hash(profile: Profile) -> str:
    """A hash of the profile, less what tells only how to reach the agent and how long to wait for it."""
    fields = profile.model_dump(exclude_defaults=True, exclude=_ACCESS | {"headers"})
    headers = {name: "" if may_name_a_secret(name) else value for name, value in profile.headers.items()}
    return digest(masking.mask_data(fields), headers)


def verify_revision(profile: Profile, settings: Settings) -> bool:
    """True when the agent is shown to run this checkout, False when the profile has no way to ask."""
    if not profile.revision_command:
        return False
    commit = checkout_revision(settings.root).removesuffix(CHANGED)
    if not commit:
        raise SettingsError(
            f"`revision_command` needs a commit to compare with, and git finds none in {settings.root}."
        )
    printed = shell_output("revision_command", profile.revision_command, settings.root)
    deployed = printed.strip('"').lower()
    if not re.fullmatch(r"[0-9a-f]{7,64}", deployed):
        shown = shorten(printable(masking.mask(printed)), 100)
        raise SettingsError(
            f"`revision_command` printed {f'`{shown}`' if shown else 'nothing'}. "
            "It must print only the agent's commit hash, of 7 characters or more."
        )
    if not commit.startswith(deployed):
        raise SettingsError(
            f"the agent runs commit {deployed[:12]}, but this checkout is at {commit[:12]}. "
            "Deploy this commit, or check out that one."
        )
    if changed := _uncommitted_files(settings):
        raise SettingsError(
            f"the agent runs commit {commit[:12]}, without your uncommitted changes to "
            f"{shorten(', '.join(changed), 200)}. Commit and deploy them."
        )
    return True


def _files_matching(pattern: str, root: Path) -> Iterator[str]:
    # Path.glob takes no absolute pattern, and would read a name such as `[id]` as one.
    matches = (
        [pattern] if (root / pattern).exists() else glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    )
    for match in matches:
        path = root / match
        for file in path.rglob("*") if path.is_dir() else [path]:
            name = PurePath(match, file.relative_to(path))
            if file.is_file() and BY_PRODUCTS.isdisjoint(name.parts):
                yield name.as_posix()


def content_hash(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(path, None, f"cannot read this file of `skill_paths`: {error.strerror}.") from None
    return hashlib.sha256(plain_content(content)).hexdigest()


def plain_content(content: bytes) -> bytes:
    """A file without what an editor or a checkout may change by itself: a BOM, and the kind of line ends."""
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def skill_pathspecs(settings: Settings) -> list[str]:
    """`skill_paths` as git reads them in the project's root."""
    return [f":(glob){path.rstrip('/')}{below}" for path in settings.skill_paths for below in ("", "/**")]


def _uncommitted_files(settings: Settings) -> list[str]:
    """The skill's files that were edited, added or deleted since the commit."""
    if not settings.skill_paths:
        return []
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    if (status := git_status(settings.root, *options, "--", *skill_pathspecs(settings))) is None:
        raise SettingsError("`revision_command` cannot vouch for `skill_paths` outside this git checkout.")
    names = (entry[3:] for entry in status.split("\0") if entry)
    return [name for name in names if BY_PRODUCTS.isdisjoint(PurePath(name).parts)]


def git_status(root: Path, *arguments: str) -> str | None:
    """What `git status` prints; None where there is no git, or no repository."""
    command = ["git", "--no-optional-locks", "status", "--no-ahead-behind", *arguments]
    try:
        status, out, _ = run_program("git", command, cwd=root, isolated=False)
    except ProgramStartError:
        return None
    return out if status == 0 else None
