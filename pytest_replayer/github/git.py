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
DEEPENINGS = (8, 64, 512, 4_096, 32_768)  # depths to fetch, in the search for where two branches parted
PATHS_AT_ONCE = 200  # a command line has a limit
BASED_ON = "Based-on: "  # in a message: the default branch's commit that a branch starts from or takes in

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
    theirs: str  # what people have pushed meanwhile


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
            "remote.origin.url": url,  # for Git LFS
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

    def fetch(self, branch: str) -> None:
        self._fetch("--depth=1", branch)

    def _fetch_commit(self, commit: str, depth: int) -> None:
        """If the server gives it. A reviewer's last commit is on no branch once that is deleted."""
        self._run("fetch", "--quiet", f"--depth={depth}", "--no-tags", "--", self._url, commit, check=False)

    def merge_base(self, commit: str = "") -> str:
        """Where our branch parted from that commit, or else from the default branch; nothing if nowhere."""
        theirs = commit or _tip(self.default_branch)
        for depth in DEEPENINGS:
            if self._is_whole(theirs):
                break
            self._fetch(f"--depth={depth}", self.default_branch, f"{PREFIX}*")
            if commit and not self._is_whole(commit):
                self._fetch_commit(commit, depth)
        return self._run("merge-base", "HEAD", theirs, check=False)

    def _is_whole(self, theirs: str) -> bool:
        """Whether both histories are here back to where they part.

        A cut one may hide a later base, and to merge from an earlier one undoes reverts.
        """
        apart = self._run("rev-list", f"HEAD...{theirs}", check=False).split()
        if not apart:  # they are one commit, or theirs is not here
            return bool(self._run("merge-base", "HEAD", theirs, check=False))
        return self._cut_commits().isdisjoint(apart)

    def _cut_commits(self) -> set[str]:
        """Those whose parents were not fetched."""
        shallow = self.folder / ".git/shallow"
        return set(shallow.read_text().split()) if shallow.is_file() else set()

    def dropped_commit(self) -> str:
        """The default branch's commit that we are based on, if a force-push has since taken it away."""
        ours = f"{_tip(self.default_branch)}..HEAD"
        messages = self._run("log", "--topo-order", "--format=%B", ours)
        found = re.search(rf"(?m)^{BASED_ON}(\w+)$", messages)
        if not (found and found[1] in self._run("rev-list", ours).split()):
            return ""
        if self._cut_commits():  # it may only lie beyond what was fetched of the default branch
            self._fetch("--unshallow", self.default_branch, f"{PREFIX}*")
        return found[1] if found[1] in self._run("rev-list", ours).split() else ""

    def merge(
        self, base: str, ours: str, theirs: str, resolve: Callable[[Conflict], str | None]
    ) -> list[str]:
        """Stage both sides' changes. If `resolve` has no text for some files, only name those."""
        before, paths = self.commit_of(), []
        self.reset(ours)
        try:
            self._run("merge-recursive", base, "--", "HEAD", theirs)  # `git merge` cannot be told a base
        except ServiceError:
            if not (paths := self._run("diff", "-z", "--name-only", "--diff-filter=U").split("\0")[:-1]):
                raise
        sides = base, ours, theirs
        texts = {
            path: resolve(Conflict(path, *(self.read_at(side, path) for side in sides))) for path in paths
        }
        if unresolved := [path for path, text in texts.items() if text is None]:
            self.reset(before)
            return unresolved
        for path, text in texts.items():
            (self.folder / path).write_bytes((text or "").encode())
            self._run("add", "--", path)
        return []

    def commit_staged(self, message: str, *parents: str) -> None:
        if (default := self.commit_of(self.default_branch)) in parents:
            message += f"\n\n{BASED_ON}{default}"
        options = [part for parent in parents for part in ("-p", parent)]
        self._run(
            "reset", "--soft", self._run("commit-tree", self._run("write-tree"), *options, "-m", message)
        )

    def read(self, branch: str, path: str) -> str:
        return self.read_at(_tip(branch), path)

    def read_at(self, commit: str, path: str) -> str:
        """A file's text; nothing if it is not there."""
        arguments = "cat-file", "blob", f"{commit}:{path}"
        return _output(self.folder, arguments, self._options, self._variables, check=False)

    def names(self, branch: str, folder: str) -> list[str]:
        """What a folder holds on a branch."""
        listed = self._run("ls-tree", "-z", "--name-only", f"{_tip(branch)}:{folder}", check=False)
        return [name for name in listed.split("\0") if name]

    def differing(self, folders: Sequence[str], one: str = "", other: str = "HEAD") -> list[str]:
        """The files in which two commits differ: unless they are given, the default branch's and our last."""
        ends = one or _tip(self.default_branch), other
        return self._run("diff", "-z", "--name-only", "--no-renames", *ends, "--", *folders).split("\0")[:-1]

    def commit(self, folders: Sequence[str], message: str) -> bool:
        """Commit what changed in these folders and nothing else. False if nothing did."""
        changed = self._run("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", *folders)
        # Hidden files are locks and half-written drafts.
        paths = [path for path in changed.split("\0") if path and not Path(path).name.startswith(".")]
        for start in range(0, len(paths), PATHS_AT_ONCE):
            self._run("update-index", "--add", "--remove", "--", *paths[start : start + PATHS_AT_ONCE])
        if paths:
            self.commit_staged(message.strip(), self.commit_of())
        return bool(paths)

    def ignores(self, path: Path) -> bool:
        """Whether .gitignore keeps a new file out of every commit."""
        return bool(self._run("ls-files", "--others", "--ignored", "--exclude-standard", "--", str(path)))

    def discard(self) -> None:
        """Back to the last commit."""
        self.reset("HEAD")
        self._run("clean", "--quiet", "--force", "-d")

    def reset(self, commit: str) -> None:
        self._run("reset", "--quiet", "--hard", commit)

    def fetch_large_files(self, paths: Sequence[Path]) -> None:
        """Put the content in place of those that are only pointers of Git LFS."""
        if any(map(_is_lfs_pointer, paths)):
            arguments = "lfs", "pull", "--include", ",".join({path.name for path in paths}), "origin"
            variables = self._variables | {"GIT_LITERAL_PATHSPECS": "0"}  # it finds its files by a pattern
            _output(self.folder, arguments, self._options, variables, check=True)

    def push(self) -> None:
        """Never forced, so what a person pushed meanwhile is not lost."""
        if any((self.folder / ".git/lfs/objects").glob("*")):  # no hook runs here that would send them
            self._run("lfs", "push", "origin", "HEAD")
        self._run("push", "--quiet", "--", self._url, f"HEAD:refs/heads/{self.branch}")

    def _fetch(self, depth: str, *branches: str) -> None:
        wanted = [f"+refs/heads/{name}:{_tip(name)}" for name in branches]
        self._run("fetch", "--quiet", depth, "--no-tags", "--", self._url, *wanted)

    def _run(self, *arguments: str, check: bool = True) -> str:
        return _output(self.folder, arguments, self._options, self._variables, check=check).rstrip("\n")


def _tip(branch: str) -> str:
    return f"refs/remotes/origin/{branch}"


def _is_lfs_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).startswith(b"version https://git-lfs")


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
