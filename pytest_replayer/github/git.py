"""A throwaway clone. The user's checkout is only asked for its remote, and nothing fetched is ever run."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import ReplayerError, ServiceError
from pytest_replayer.base.masking import mask
from pytest_replayer.base.programs import ProgramStartError, run_program
from pytest_replayer.base.proxies import proxy_for
from pytest_replayer.base.text import shorten

PREFIX = "evolver/"
GIT_SECONDS = 600
DEEPENINGS = (8, 64, 512, 4_096, 32_768)  # commits more, in the search for where two branches parted
PATHS_AT_ONCE = 200  # a command line has a limit

_HOSTED = re.compile(r"(?:(?:https?|ssh|git)://[^/]+/|[\w.-]+@[\w.-]+:)([^/]+/[^/]+?)(?:\.git)?/?")
# git runs this when its one host asks, so the token is in no address, argument or file.
_HELPER = (
    '!f() { test "$1" = get && echo username=x-access-token && echo "password=$REPLAYER_GIT_TOKEN"; }; f'
)
_OTHER_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def hosted_name(url: str) -> str:
    """`owner/name` of a remote's address; nothing for a folder."""
    found = _HOSTED.fullmatch(url)
    return found[1] if found else ""


def origin_of(folder: Path) -> str:
    """The address of the remote `origin` of the checkout around a folder, if it has one."""
    if (top := checkout_of(folder)) is None:
        return ""
    url = _output(top, ["remote", "get-url", "origin"], check=False).rstrip("\n")
    is_path = url and ":" not in url
    return str(top / url) if is_path else url


def checkout_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def choose_remote(checkout_remote: str, name: str, clone_url: str) -> str:
    """GitHub's own address of the repository, unless `origin` is that repository over SSH or is on disk.

    `origin` may be a fork, and a fork's visibility is not the one that was checked.
    """
    if checkout_remote.startswith(("/", "file://")):
        return checkout_remote
    ssh_host = re.match(r"(?:ssh://)?[\w.-]+@([\w.-]+)[:/]", checkout_remote)
    is_same_name = hosted_name(checkout_remote).casefold() == name.casefold()
    if ssh_host and f"://{ssh_host[1]}/" in clone_url and is_same_name:
        return checkout_remote
    return clone_url


@dataclass(frozen=True)
class Conflict:
    """A file that git cannot merge. A side that lacks it has no text."""

    path: str
    base: str
    ours: str
    theirs: str  # the default branch's


class Clone:
    """The tips of the default branch and of the `evolver/` branches, fetched into an empty folder."""

    def __init__(self, folder: Path, url: str, default_branch: str, *, token: str, author: str) -> None:
        self.folder, self.default_branch, self.branch = folder, default_branch, ""
        self._url = url
        self._variables = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_LFS_SKIP_SMUDGE": "1",
        }
        config = {
            "user.name": author,
            "user.email": f"{author}@invalid",
            "commit.gpgsign": "false",
            "core.hooksPath": os.devnull,
            "core.excludesFile": os.devnull,
            "core.symlinks": "false",  # a link under cases/ must not lead a write out of it
            "core.autocrlf": "false",
            "gc.auto": "0",
        }
        if url.startswith(("http://", "https://")):
            config |= {"credential.helper": "", f"credential.{origin(url)}.helper": _HELPER}
            self._variables["REPLAYER_GIT_TOKEN"] = token
            # Left to itself, git reads the variables by other rules, and prints one that it cannot parse.
            self._variables[f"{url.partition(':')[0]}_proxy"] = proxy_for(origin(url))
        self._options = [part for name, value in config.items() for part in ("-c", f"{name}={value}")]
        self._run("init", "--quiet")
        self._fetch("--depth=1", default_branch, f"{PREFIX}*")
        self.branches = self._run("for-each-ref", "--format=%(refname:lstrip=3)", _tip(PREFIX)).split()

    def start(self, branch: str, base: str) -> None:
        """Work on `branch`, from the tip of `base`."""
        if not branch.startswith(PREFIX) or branch == self.default_branch:
            raise ReplayerError(f"the Evolver never writes to the branch {branch}.")
        self._run("checkout", "--quiet", "--force", "--detach", _tip(base))
        self.branch = branch

    def commit_of(self, branch: str | None = None) -> str:
        """The commit at a branch's tip, as it was fetched. None is our last commit."""
        return self._run("rev-parse", _tip(branch) if branch else "HEAD")

    def fetch_default(self) -> None:
        self._fetch("--depth=1", self.default_branch)

    def merge_base(self, commit: str = "") -> str:
        """Where our branch parted from that commit, or else from the default branch; nothing if nowhere."""
        theirs = commit or _tip(self.default_branch)
        for depth in DEEPENINGS:
            if base := self._run("merge-base", "HEAD", theirs, check=False):
                return base
            self._fetch(f"--deepen={depth}", self.default_branch, f"{PREFIX}*")
        return self._run("merge-base", "HEAD", theirs, check=False)

    def merge_default(self, base: str, resolve: Callable[[Conflict], str | None]) -> list[str]:
        """Commit a merge of the default branch. If `resolve` has no text for some files, only name those."""
        theirs, paths = _tip(self.default_branch), []
        try:
            self._run("merge-recursive", base, "--", "HEAD", theirs)  # `git merge` cannot be told a base
        except ServiceError:
            if not (paths := self._run("diff", "-z", "--name-only", "--diff-filter=U").split("\0")[:-1]):
                raise
        texts = {path: resolve(self._conflict(path, base)) for path in paths}
        if unresolved := [path for path, text in texts.items() if text is None]:
            self.discard()
            return unresolved
        for path, text in texts.items():
            (self.folder / path).write_bytes((text or "").encode())
            self._run("add", "--", path)
        self._commit_index(f"Merge {self.default_branch} into {self.branch}", "HEAD", theirs)
        return []

    def move_to(self, branch: str, message: str) -> None:
        """Go on in a new branch, which has our files as one commit after the default branch's."""
        self._commit_index(message, _tip(self.default_branch))
        self.branch = branch

    def _commit_index(self, message: str, *parents: str) -> None:
        options = [part for parent in parents for part in ("-p", parent)]
        commit = self._run("commit-tree", self._run("write-tree"), *options, "-m", message)
        self._run("reset", "--quiet", "--hard", commit)

    def _conflict(self, path: str, base: str) -> Conflict:
        sides = (base, "HEAD", _tip(self.default_branch))
        return Conflict(path, *(self._text(f"{side}:{path}") for side in sides))

    def read(self, branch: str, path: str) -> str:
        """A file's text on a branch; nothing if it is not there."""
        return self._text(f"{_tip(branch)}:{path}")

    def _text(self, name: str) -> str:
        arguments = "cat-file", "blob", name
        return _output(self.folder, arguments, self._options, self._variables, check=False)

    def names(self, branch: str, folder: str) -> list[str]:
        """What a folder holds on a branch."""
        listed = self._run("ls-tree", "-z", "--name-only", f"{_tip(branch)}:{folder}", check=False)
        return [name for name in listed.split("\0") if name]

    def differing(self, folders: Sequence[str], base: str = "") -> list[str]:
        """The files in which the default branch differs from that commit, or else from our last one."""
        ends = _tip(self.default_branch), base or "HEAD"
        return self._run("diff", "-z", "--name-only", "--no-renames", *ends, "--", *folders).split("\0")[:-1]

    def commit(self, folders: Sequence[str], message: str) -> bool:
        """Commit what changed in these folders and nothing else. False if nothing did."""
        changed = self._run("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", *folders)
        # Hidden files are locks and half-written drafts.
        paths = [path for path in changed.split("\0") if path and not Path(path).name.startswith(".")]
        for start in range(0, len(paths), PATHS_AT_ONCE):
            self._run("update-index", "--add", "--remove", "--", *paths[start : start + PATHS_AT_ONCE])
        if paths:
            self._run("commit", "--quiet", "--message", message)
        return bool(paths)

    def ignores(self, path: Path) -> bool:
        """Whether .gitignore keeps a new file out of every commit."""
        return bool(self._run("ls-files", "--others", "--ignored", "--exclude-standard", "--", str(path)))

    def discard(self) -> None:
        """Back to the last commit."""
        self._run("reset", "--quiet", "--hard")
        self._run("clean", "--quiet", "--force", "-d")

    def push(self) -> None:
        """Never forced, so what a person pushed meanwhile is not lost."""
        self._run("push", "--quiet", "--", self._url, f"HEAD:refs/heads/{self.branch}")

    def _fetch(self, depth: str, *branches: str) -> None:
        wanted = (f"+refs/heads/{name}:{_tip(name)}" for name in branches)
        self._run("fetch", "--quiet", depth, "--no-tags", "--", self._url, *wanted)

    def _run(self, *arguments: str, check: bool = True) -> str:
        return _output(self.folder, arguments, self._options, self._variables, check=check).rstrip("\n")


def _tip(branch: str) -> str:
    return f"refs/remotes/origin/{branch}"


def _output(
    folder: Path,
    arguments: Sequence[str],
    options: Sequence[str] = (),
    variables: Mapping[str, str] = {},
    *,
    check: bool,
) -> str:
    """What a git command prints. One that fails raises if `check`, and otherwise gives nothing."""
    name, command = f"`git {arguments[0]}`", ["git", *options, *arguments]
    env = {key: value for key, value in os.environ.items() if key not in _OTHER_CHECKOUT} | dict(variables)
    try:
        # Not isolated: ssh may ask for a passphrase.
        status, out, err = run_program(
            name, command, cwd=folder, env=env, timeout=GIT_SECONDS, isolated=False
        )
    except ProgramStartError as error:
        raise ReplayerError(f"{error} Install git, and see that it is on PATH.") from None
    if status and check:
        raise ServiceError(f"{name} failed: {shorten(mask(err), 600)}")
    return "" if status else out
