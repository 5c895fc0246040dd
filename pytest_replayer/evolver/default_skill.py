"""Whether the working folder's agent is the default branch's, which alone may be credited with a fix."""

from pathlib import Path

from pytest_replayer.agents.connect import resolve_profile
from pytest_replayer.agents.revision import BY_PRODUCTS, hash_of_matches, skill_hash, skill_pathspecs
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.paths import relative_path
from pytest_replayer.base.programs import run_program
from pytest_replayer.base.text import shorten
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.github.git import checkout_of
from pytest_replayer.reports.wording import named
from pytest_replayer.settings import HTTP_KINDS


def require_default_skill(branch: Branch) -> None:
    """Raises ReplayerError, with the reason, if a run here might show a fix that the team does not have."""
    home, default = branch.settings, branch.clone.default_branch
    if top := checkout_of(home.root):
        if differing := _differing_files(branch, top):
            raise ReplayerError(
                f"the working folder differs from {default} in {named(differing)}, and only {default} may be "
                "credited with a fix. Run this from a clean, current checkout of it."
            )
    elif home.skill_paths:
        is_default = not branch.clone.differing(home.skill_paths)  # the clone shows the Evolver's branch
        if not is_default or skill_hash(home) != hash_of_matches(home.skill_paths, branch.clone.folder):
            raise ReplayerError(f"the working folder's skill is not that of {default}. Bring it up to date.")
    elif not home.agent or resolve_profile(home)[1].kind not in HTTP_KINDS:  # else it is the deployed one
        raise ReplayerError(f"nothing shows that the agent here is that of {default}. Set `skill_paths`.")


def _differing_files(branch: Branch, top: Path) -> set[str]:
    """The agent's code counts as much as its skill. The settings are the working folder's by design."""
    home, tip = branch.settings, branch.clone.commit_of(branch.clone.default_branch)
    ours, theirs = _git(top, "ls-tree", "-rz", "HEAD"), _git(branch.clone.folder, "ls-tree", "-rz", tip)
    names = {line.partition("\t")[2] for line in ours ^ theirs}
    status = ("status", "--porcelain", "-z", "--no-renames")
    uncommitted = _git(top, *status, "--untracked-files=no")
    if home.skill_paths:
        uncommitted |= _git(home.root, *status, "--untracked-files=all", "--", *skill_pathspecs(home))
    names.update(line[3:] for line in uncommitted)
    suite = home.cases_dir, home.issues_dir, home.patterns_dir, home.results_dir
    folders = tuple(f"{relative_path(folder, top)}/" for folder in suite)
    files = {
        relative_path(file, top)
        for file in (home.root / "pyproject.toml", home.cases_dir.parent / "cases.yaml")
    }
    # The suite comes from the clone, but its conftest.py from here.
    of_the_agent = (name for name in names - files if name.endswith(".py") or not name.startswith(folders))
    return {name for name in of_the_agent if BY_PRODUCTS.isdisjoint(name.split("/"))}


def _git(folder: Path, *arguments: str) -> set[str]:
    command = ["git", "--no-optional-locks", *arguments]
    status, out, err = run_program("git", command, cwd=folder, isolated=False)
    if status:
        raise ReplayerError(
            f"git cannot compare the working folder with the default branch: {shorten(err, 300)}"
        )
    return set(filter(None, out.split("\0")))
