import os
import subprocess

import pytest

from pytest_replayer.agents.revision import checkout_revision, skill_hash, verify_revision
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.settings import Profile


@pytest.fixture
def settings(tmp_path, settings_from, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (tmp_path / "skill/deep").mkdir(parents=True)
    for name in ("skill/SKILL.md", "skill/deep/notes.md", "prompt.txt", "README.md"):
        (tmp_path / name).write_bytes(b"one\ntwo\n")
    return settings_from('skill_paths = ["./skill/", "*.txt"]')


@pytest.fixture
def commit(settings):
    def git(*arguments):
        identity = ["-c", "user.name=on-call", "-c", "user.email=on-call@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=settings.root, text=True).strip()

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    return git("rev-parse", "HEAD")


def deployed(printed):
    return Profile(revision_command=f"echo '{printed}'")


def test_the_revision_marks_changes_to_tracked_files(tmp_path, commit):
    (tmp_path / "untracked").write_text("")
    assert checkout_revision(tmp_path / "skill") == commit
    (tmp_path / "README.md").write_text("edited")
    assert checkout_revision(tmp_path) == f"{commit}+changes"


def test_there_is_no_revision_outside_git_or_without_it(settings, monkeypatch):
    assert checkout_revision(settings.root) == ""
    with pytest.raises(SettingsError, match="git finds none"):
        verify_revision(deployed("abcdef0"), settings)
    monkeypatch.setenv("PATH", str(settings.root))
    assert checkout_revision(settings.root) == ""


def test_the_hash_ignores_line_ends_by_products_and_other_files(settings, tmp_path):
    before = skill_hash(settings)
    (tmp_path / "skill/SKILL.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    (tmp_path / "skill/__pycache__").mkdir()
    (tmp_path / "skill/__pycache__/tool.pyc").write_text("")
    (tmp_path / "README.md").write_text("edited")
    assert skill_hash(settings) == before


def test_the_hash_sees_edits_additions_and_renames(settings, tmp_path):
    hashes = {skill_hash(settings)}
    for name in ("skill/deep/notes.md", "prompt.txt", "new.txt"):
        (tmp_path / name).write_text("edited")
        hashes.add(skill_hash(settings))
    (tmp_path / "new.txt").rename(tmp_path / "renamed.txt")
    assert len({*hashes, skill_hash(settings)}) == 5


def test_a_path_that_matches_nothing_is_an_error(settings_from):
    assert skill_hash(settings_from()) == ""
    with pytest.raises(SettingsError, match=r"`skils/\*\*`, which matches no file"):
        skill_hash(settings_from('skill_paths = ["skils/**"]'))


def test_a_short_or_long_hash_verifies(settings, commit):
    (settings.root / "README.md").write_text("not the skill")
    assert all(
        verify_revision(deployed(said), settings) for said in (commit, commit[:7].upper(), f'"{commit}"')
    )
    assert not verify_revision(Profile(), settings)


@pytest.mark.parametrize(
    ("printed", "problem"),
    [("0000000", "runs commit 0000000, but"), ("", "printed nothing"), ("v1.2", "printed `v1.2`")],
)
def test_anything_else_stops_the_run(settings, commit, printed, problem):
    with pytest.raises(SettingsError, match=problem):
        verify_revision(deployed(printed), settings)


@pytest.mark.parametrize("name", ["skill/deep/notes.md", "skill/new.md", "prompt.txt"])
def test_the_agent_cannot_run_an_uncommitted_skill(settings, commit, name):
    path = settings.root / name
    path.unlink() if name == "prompt.txt" else path.write_text("edited")
    with pytest.raises(SettingsError, match=f"without your uncommitted changes to {name}"):
        verify_revision(deployed(commit), settings)
