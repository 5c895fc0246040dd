"""The commit that has the skill as it was approved."""

from collections.abc import Iterator

from pytest_replayer.agents.control.skill_version import SkillVersion, git, skill_at
from pytest_replayer.agents.revision import CHANGED, skill_pathspecs
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.gate.baseline import CaseBaseline
from pytest_replayer.settings import Settings

MAX_COMMITS = 200  # of the skill's history
_MAX_NAMES = 200  # on git's command line
_NAME_ONE = "Name a commit at which the case passed, with --since REF."


def approved_skill(settings: Settings, approved: CaseBaseline | None, now: SkillVersion) -> SkillVersion:
    """The baseline's own revision may lack what was approved, or be gone. So the skill's hash decides."""
    if approved is None:
        raise SettingsError(f"this agent has no baseline of the case. {_NAME_ONE}")
    if not approved.skill_hash:
        if not approved.revision or approved.revision.endswith(CHANGED):
            raise SettingsError(f"the baseline does not tell which skill was approved. {_NAME_ONE}")
        refs: Iterator[str] = iter([approved.revision])
    else:
        refs = _candidates(settings, approved.revision.removesuffix(CHANGED), now)
    remedy = _NAME_ONE
    for ref in refs:
        try:
            skill = skill_at(settings, ref)
        except SettingsError as error:
            if ref == "HEAD":  # what is wrong there, such as an ignored file, is wrong at every commit
                remedy = f"At HEAD, {error}"
            continue
        if approved.skill_hash in ("", skill.hash):
            return skill
    if approved.skill_hash == now.hash:
        return now
    if git(settings.root, "rev-parse", "--is-shallow-repository").strip() == "true":
        remedy = f"This clone is shallow, and `git fetch --unshallow` may bring that commit. {remedy}"
    raise SettingsError(f"found no commit that has the skill as it was approved. {remedy}")


def _candidates(settings: Settings, revision: str, now: SkillVersion) -> Iterator[str]:
    yield from filter(None, (revision, "HEAD"))
    # The names too, since git does not follow a link to the files behind it.
    paths = skill_pathspecs(settings) + [f":(top,literal){name}" for name in list(now.files)[:_MAX_NAMES]]
    history = ("rev-list", "--full-history", f"--max-count={MAX_COMMITS}", "HEAD", "--", *paths)
    yield from git(settings.root, *history, may_find_nothing=True).split()
