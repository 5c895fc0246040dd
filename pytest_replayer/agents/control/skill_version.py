"""The files of `skill_paths` as they were at a commit. Nothing is written to the checkout or to `.git`."""

import base64
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from pytest_replayer.agents.control.skill_files import TOP, CheckoutTree, Kind, skill_entries
from pytest_replayer.agents.revision import hash_of_matches
from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.files import MB
from pytest_replayer.base.masking import excerpt
from pytest_replayer.base.programs import run_program
from pytest_replayer.base.validation import Validated
from pytest_replayer.settings import Settings

MAX_SKILL_BYTES = 50 * MB  # each worker is sent them
_KINDS: dict[str, Kind] = {"040000": "folder", "120000": "link", "160000": "submodule"}
# With any of these, filling an index of our own would write to `.git`, or run a program.
_TURNED_OFF = ("core.splitIndex", "core.fsmonitor", "core.sparseCheckout", "index.sparse")


class SkillFile(Validated):
    encoded: str = ""  # in base 64
    executable: bool = False
    link: str = ""  # where it leads, if it is a link

    @classmethod
    def read(cls, path: Path) -> "SkillFile":
        if path.is_symlink():
            return cls(link=str(path.readlink()))
        return cls.of(path.read_bytes(), executable=bool(path.stat().st_mode & 0o100))

    @classmethod
    def of(cls, content: bytes, *, executable: bool) -> "SkillFile":
        return cls(encoded=base64.b64encode(content).decode(), executable=executable)

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.encoded)


class SkillVersion(Validated):
    """Holds the files themselves, since a remote worker has neither our disk nor the repository."""

    commit: str
    hash: str  # as `skill_hash` gives it
    project: str  # the project's root. This and the files' names are from the repository's top
    files: dict[str, SkillFile]

    def top(self, settings: Settings) -> Path:
        root = settings.root.resolve()
        return [root, *root.parents][len(PurePosixPath(self.project).parts)]

    def replaced(self, settings: Settings) -> set[str]:
        """The checkout's own files and links of the skill."""
        tree = CheckoutTree(self.top(settings))
        return set(map(str, skill_entries(tree, self.project, settings.skill_paths)))

    def changed(self, settings: Settings) -> list[str]:
        """The files that the checkout has otherwise, has gained or has lost."""
        top, now = self.top(settings), self.replaced(settings)
        same = {name for name in now if SkillFile.read(top / name) == self.files.get(name)}
        return sorted((now | self.files.keys()) - same)


def skill_in_checkout(settings: Settings, earlier: Iterable[str] = ()) -> SkillVersion:
    """The skill as it is now. It has those of an `earlier` version's files too that still exist."""
    top, project = _top_and_project(settings)
    tree = CheckoutTree(top)
    paths = skill_entries(tree, project, settings.skill_paths)
    for path in map(PurePosixPath, earlier):  # a link may lead elsewhere now, and have left its file
        if tree.kind(path) in ("file", "link") and (top / path).parent.resolve() == (top / path).parent:
            paths.add(path)
    return _read_version(settings, top, project, paths, "", "in the checkout")


def skill_at(settings: Settings, ref: str) -> SkillVersion:
    """Raises SettingsError if git cannot give the whole skill."""
    top, project = _top_and_project(settings)
    commit = _commit(top, ref)
    tree = _CommitTree(top, commit)
    now = skill_entries(CheckoutTree(top), project, settings.skill_paths)
    then = skill_entries(tree, project, settings.skill_paths)
    if not then:
        raise SettingsError(
            f"`skill_paths` matches no file at `{ref}`. Name a commit that has the skill. If it was renamed "
            "since, give `skill_paths` a folder or a pattern that matches both names."
        )
    _refuse_ignored(top, now - then)
    # A link may lead elsewhere now, to a file that was there all along.
    then |= {path for path in now if tree.kind(path) in ("file", "link")}
    with TemporaryFolder("replayer-skill-") as folder:
        written = _export(top, commit, then, folder)
        (written / project).mkdir(parents=True, exist_ok=True)
        return _read_version(settings, written, project, then, commit, f"at `{ref}`")


def _top_and_project(settings: Settings) -> tuple[Path, str]:
    if not settings.skill_paths:
        raise SettingsError("`skill_paths` is not set, so no file would be taken from a commit. Set it.")
    root = settings.root.resolve()
    try:
        top = Path(git(root, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
    except SettingsError as error:
        raise SettingsError(f"{error}. An earlier skill comes from git, so work in a clone.") from None
    return top, root.relative_to(top).as_posix()


def _read_version(
    settings: Settings, top: Path, project: str, paths: set[PurePosixPath], commit: str, where: str
) -> SkillVersion:
    if sum((top / path).lstat().st_size for path in paths) > MAX_SKILL_BYTES:
        raise SettingsError(f"`skill_paths` holds over {MAX_SKILL_BYTES / MB:g} MB {where}. Narrow it.")
    return SkillVersion(
        commit=commit,
        hash=hash_of_matches(settings.skill_paths, top / project),
        project=project,
        files={str(path): SkillFile.read(top / path) for path in sorted(paths)},
    )


def _commit(top: Path, ref: str) -> str:
    if not ref or ref.startswith(("-", "^")) or not ref.isprintable():
        raise SettingsError("write a branch, a tag or a commit, as in git:main or --since main.")
    # In two steps, since `^{commit}` would be taken for a part of `:/words of a message`.
    found = git(top, "rev-parse", "--quiet", "--verify", ref, may_find_nothing=True).strip()
    peeled = f"{found}^{{commit}}"
    if found and (commit := git(top, "rev-parse", "--quiet", "--verify", peeled, may_find_nothing=True)):
        return commit.strip()
    if git(top, "rev-parse", "--is-shallow-repository").strip() == "true":
        raise SettingsError(
            f"this clone is shallow, and has no commit `{ref}`. Fetch it with `git fetch --unshallow`, "
            "or give actions/checkout `fetch-depth: 0`."
        )
    raise SettingsError(f"git knows no commit `{ref}` in {top}. Correct the name, or fetch it.")


def _refuse_ignored(top: Path, paths: set[PurePosixPath]) -> None:
    """Without such a file the control may be crippled, and with it the control may be the change."""
    listed = "".join(f"./{path}\0" for path in sorted(paths))
    if paths and (found := git(top, "check-ignore", "-z", "--stdin", text=listed, may_find_nothing=True)):
        name = found.partition("\0")[0].removeprefix("./")
        raise SettingsError(
            f"git ignores {name}, so no commit tells what it was. Commit it, or narrow `skill_paths`."
        )


def _export(top: Path, commit: str, paths: set[PurePosixPath], folder: Path) -> Path:
    """Writes the files as a checkout would, with modes, line ends and filters, and gives their top."""
    index, written = folder / "index", folder / "files"
    git(top, "read-tree", commit, index=index)
    listed = "".join(f"{path}\0" for path in paths)
    git(top, "checkout-index", f"--prefix={written.as_posix()}/", "-z", "--stdin", text=listed, index=index)
    return written


class _CommitTree:
    def __init__(self, top: Path, commit: str) -> None:
        self.top, self._commit = top, commit
        self._modes: dict[str, str] = {str(TOP): "040000"}
        self._names: dict[str, list[str]] = defaultdict(list)
        for entry in filter(None, git(top, "ls-tree", "-r", "-t", "-z", commit).split("\0")):
            about, _, path = entry.partition("\t")
            folder, _, name = path.rpartition("/")
            self._modes[path] = about.partition(" ")[0]
            self._names[folder or str(TOP)].append(name)

    def kind(self, path: PurePosixPath) -> Kind | None:
        mode = self._modes.get(str(path))
        return _KINDS.get(mode, "file") if mode else None

    def names(self, folder: PurePosixPath) -> list[str]:
        return self._names[str(folder)]

    def target(self, link: PurePosixPath) -> str:
        return git(self.top, "cat-file", "blob", f"{self._commit}:{link}")


def git(
    folder: Path, *arguments: str, text: str = "", index: Path | None = None, may_find_nothing: bool = False
) -> str:
    env = os.environ | {"GIT_NO_LAZY_FETCH": "1"}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    options = [f"core.hooksPath={os.devnull}", *(f"{name}=false" for name in _TURNED_OFF)]
    command = ["git", *(word for option in options for word in ("-c", option)), *arguments]
    status, out, err = run_program("git", command, text, cwd=folder, env=env, isolated=False)
    if may_find_nothing and status:
        return ""
    if status:
        raise SettingsError(f"`git {arguments[0]}` failed in {folder}: {excerpt(err)}")
    return out
