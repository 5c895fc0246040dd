"""The agent with the skill of a commit: what its copy holds, and how it is kept from the changed skill."""

import contextvars
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import pytest_replayer
from pytest_replayer import Message, ToolCall
from pytest_replayer.agents.connect import connect
from pytest_replayer.agents.control import checkout_copy
from pytest_replayer.agents.control.agent import SkillSwap, require_handed_skill
from pytest_replayer.agents.control.skill_version import SkillVersion, skill_at
from pytest_replayer.agents.python import from_fixture
from pytest_replayer.agents.revision import skill_hash
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.run.project import Project
from pytest_replayer.settings import load_settings
from tests.support.repositories import commit_all, git, state_of, write_files


def project(root, skill_paths, more=""):
    write_files(root, {"pyproject.toml": f"[tool.replayer]\nskill_paths = {skill_paths}\n{more}"})
    return Project(load_settings(root / "cases")).settings


@pytest.fixture
def copy_of():
    folders = []

    def make(settings, ref="HEAD"):
        sent = skill_at(settings, ref).model_dump_json()
        copy, folder = checkout_copy.copy_checkout(settings, SkillVersion.model_validate_json(sent))
        folders.append(folder)
        return copy.root

    yield make
    for folder in folders:
        folder.remove()


def texts(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != "pyproject.toml")
    return {path.relative_to(root).as_posix(): path.read_bytes().decode() for path in files}


def test_the_copy_has_the_old_skill_and_all_else_as_it_is(tmp_path, copy_of):
    root = tmp_path / "team" / "agent"
    old = {"skills/a/SKILL.md": "a\n", "skills/gone/技能 [1].md": "gone", "rule.txt": "r", "run.sh": "#!"}
    write_files(root, old | {"code.py": "old", "../common/tone.md": "old", ".gitignore": ".env\n"})
    (root / "run.sh").chmod(0o755)
    commit_all(tmp_path, {".gitattributes": "SKILL.md eol=crlf\n"})
    (root / "run.sh").chmod(0o644)
    now = {"code.py": "new", ".env": "KEY=1", "data/new.json": "{}", ".hidden.txt": "no skill"}
    heavy = ("env/pyvenv.cfg", "env/x", "web/node_modules/x", "results/x", "__pycache__/x", "t/CACHEDIR.TAG")
    edits = {
        "skills/a/SKILL.md": "A",
        "skills/gone/技能 [1].md": None,
        "skills/new/SKILL.md": "n",
        "new.txt": "",
    }
    write_files(root, now | dict.fromkeys(heavy, "") | edits | {"../common/tone.md": "new"})
    settings = project(root, ["./skills/", "*.txt", "run.sh", "../common/**"])
    before = state_of(tmp_path)
    copy = copy_of(settings)
    assert texts(copy) == old | now | {"skills/a/SKILL.md": "a\r\n", ".gitignore": ".env\n"}
    assert not (copy / "skills/new").exists()
    assert os.access(copy / "run.sh", os.X_OK)
    assert (copy / "../common/tone.md").read_text() == "old"
    assert state_of(tmp_path) == before


def test_links_lead_to_the_old_skill_and_never_to_the_checkout(tmp_path, copy_of):
    root = tmp_path / "agent"
    links = {
        ".claude/skills/db": Path("../../../shared/db"),
        "SKILL.md": Path("v1.md"),
        ".claude/up": Path(),
    }
    write_files(root, links | {"v1.md": "one", "v2.md": "two", "../shared/db/SKILL.md": "old"})
    commit_all(tmp_path, {"data/rows": "rows"})
    others = {"absolute": root / "v1.md", "data": Path("../data"), "above": tmp_path.parent}
    write_files(root, others | {"SKILL.md": Path("v2.md"), "v1.md": "edited", "../shared/db/SKILL.md": "new"})
    settings = project(root, [".claude", "SKILL.md"])
    before = state_of(tmp_path / "data") | {name: (root / name).read_text() for name in ("v1.md", "v2.md")}
    copy = copy_of(settings)
    names = (".claude/skills/db/SKILL.md", "SKILL.md", "absolute", "v2.md", "data/rows")
    assert [(copy / name).read_text() for name in names] == ["old", "one", "one", "two", "rows"]
    for name in names:
        (copy / name).write_text("written by the control")
    assert not (copy / "above").exists()
    assert (tmp_path / "shared/db/SKILL.md").read_text() == "new"
    assert state_of(tmp_path / "data") | {n: (root / n).read_text() for n in ("v1.md", "v2.md")} == before


def test_a_commit_is_matched_as_the_checkout_is(tmp_path):
    names = [
        f"{a}{b}{c}"
        for a in ("", "s/", ".h/")
        for b in ("", "t/", "[id]/")
        for c in ("a.md", ".b.md", "c.py")
    ]
    commit_all(tmp_path, {name: name for name in names})
    patterns = [
        "s",
        "s/",
        "*.md",
        "**/*.md",
        "s/**",
        "*/t",
        "[id]",
        "s/[st]/?.py",
        ".*/**/c.py",
        "**/t/**",
        "s/*",
    ]
    chance = random.Random(1)
    for _ in range(12):
        settings = project(tmp_path, chance.sample(patterns, 2))
        skill = skill_at(settings, "HEAD")
        assert (skill.hash, skill.changed(settings)) == (skill_hash(settings), [])


def test_what_git_cannot_give_is_refused(tmp_path, monkeypatch):
    root = tmp_path / "repository"
    commit_all(root / "module", {"SKILL.md": "x"})
    commit_all(root, {"SKILL.md": "1", ".gitignore": "built.md\n", "out": tmp_path / "outside.md"})
    commit_all(root, {"SKILL.md": "2"})
    write_files(root, {"built.md": "", "new.md": "", "../outside.md": ""})
    git(tmp_path, "clone", "-q", "--depth=1", root.as_uri(), "shallow")
    (tmp_path / "plain").mkdir()
    for folder, skill_paths, ref, problem in [
        (root, [], "HEAD", "`skill_paths` is not set"),
        (root, ["SKILL.md"], "mian", "no commit `mian`"),
        (root, ["SKILL.md"], "HEAD:SKILL.md", "no commit"),
        (root, ["SKILL.md"], "HEAD~1..HEAD", "no commit"),
        (root, ["SKILL.md"], "--all", "write a branch"),
        (root, ["SKILL.md"], "", "write a branch"),
        (root, ["new.md"], "HEAD", "matches no file at `HEAD`"),
        (root, ["*.md"], "HEAD", "git ignores built.md"),
        (root, ["module/SKILL.md"], "HEAD", "the submodule module"),
        (root, ["../outside.md"], "HEAD", "out of the repository"),
        (root, ["out"], "HEAD", "out of the repository"),
        (root, [str(root / "SKILL.md")], "HEAD", "from the project's root"),
        (tmp_path / "shallow", ["SKILL.md"], "HEAD~1", "shallow.*fetch-depth"),
        (tmp_path / "plain", ["SKILL.md"], "HEAD", "not a git repository"),
    ]:
        with pytest.raises(SettingsError, match=problem):
            skill_at(project(folder, skill_paths), ref)
    monkeypatch.setattr(checkout_copy, "MAX_FILES", 3)
    settings = project(root, ["SKILL.md"])
    with pytest.raises(SettingsError, match="too much to copy"):
        checkout_copy.copy_checkout(settings, skill_at(settings, "HEAD"))


def answer_of(agent):
    with closing(agent.start("Replay")) as conversation:
        return conversation.send("Why?").answer


def test_a_program_gets_the_old_skill_by_every_way(tmp_path, monkeypatch):
    script = (
        '#!/bin/sh\ncat *.md "${0%/*}/SKILL.md" "$1" "$SKILL"; ls "${0%/*}/.." "${0%/*}" | grep -cx cases; :'
    )
    write_files(tmp_path, {"agent.sh": script, "cases/A/expected.md": "- [ ] x"})
    (tmp_path / "agent.sh").chmod(0o755)
    commit_all(tmp_path, {"SKILL.md": "old "})
    write_files(tmp_path, {"SKILL.md": "new ", "added.md": "added "})
    monkeypatch.setenv("SKILL", str(tmp_path / "SKILL.md"))

    def configured(command, copies):
        profile = f'agent = "a"\nprofiles.a = {{kind = "command", command = "{command}", copy = {copies}}}'
        settings = project(tmp_path, ["*.md"], profile)
        agent, skill = connect(settings).adapter, skill_at(settings, "HEAD")
        require_handed_skill(agent, settings, skill)
        return agent, SkillSwap(settings, skill).of(agent)

    agent, control = configured(f"./agent.sh {tmp_path}/SKILL.md", ["SKILL.md", "added.md"])
    assert answer_of(control) == "old old old old 0"
    assert sorted(answer_of(agent).split()) == ["1", "added", *["new"] * 4]
    with pytest.raises(SettingsError, match=r"not handed .*added\.md"):
        configured("./agent.sh SKILL.md", [])
    with pytest.raises(SettingsError, match="the checkout's version"):
        configured(f"sh -c 'cat {tmp_path}/SKILL.md'", ["SKILL.md", "added.md"])
    for reading in ("cat SKILL.md", "sh -c 'cat $SKILL'"):
        assert answer_of(configured(reading, ["SKILL.md", "added.md"])[1]) == "old"
    if checkout_copy._notes_reading(tmp_path):
        write_files(tmp_path, {"installed.sh": f"cat {tmp_path}/SKILL.md"})
        with pytest.raises(SettingsError, match="read no file of `skill_paths`"):
            answer_of(configured("sh installed.sh", ["SKILL.md", "added.md"])[1])


@pytest.fixture
def sides(tmp_path):
    """`sides(agent)` gives a Python agent with the new skill, and with the old."""
    commit_all(tmp_path, {"SKILL.md": "old", "prompts_of_team.py": ""})
    write_files(tmp_path, {"SKILL.md": "new", "prompts_of_team.py": "# edited"})
    settings = project(tmp_path, ["SKILL.md", "*.py"])
    swap = SkillSwap(settings, skill_at(settings, "HEAD"))
    return lambda agent: (adapter := from_fixture(agent, settings), swap.of(adapter))


def read_skill(*_):
    return (pytest_replayer.root() / "SKILL.md").read_text()


def test_a_python_agent_reads_the_skill_of_its_own_side(sides, tmp_path):
    async def answer(messages):
        return read_skill()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer_of, [*sides(read_skill), *sides(answer)] * 5)) == ["new", "old"] * 10
        assert pytest_replayer.root() == tmp_path
        change, control = sides(lambda messages: pool.submit(read_skill).result())
        assert (answer_of(change), answer_of(control)) == ("new", "old")
        with closing(control.start("Replay")):
            assert read_skill() == "new"  # as a fixture does while another case duels
        _, careful = sides(lambda messages: pool.submit(contextvars.copy_context().run, read_skill).result())
        with closing(change.start("Replay")) as beside:
            assert answer_of(careful) == "old"
            with pytest.raises(SettingsError, match="belongs to no conversation"):
                answer_of(control)
            assert beside.send("Why?").answer == "new"


def test_a_call_may_name_the_copys_skill_and_not_the_checkouts(sides, tmp_path):
    def reading(path):
        call = ToolCall("Read", {"file": path}, "text")
        return sides(
            lambda messages: [Message("assistant", calls=[call]), Message("assistant", read_skill())]
        )[1]

    skill = f"{tmp_path}/SKILL.md"
    # The first is how the copy of a checkout in `/app` is named.
    for other in (f"/tmp/replayer-control-x_1{skill}", f"{skill}.bak", f"{skill}x"):
        assert answer_of(reading(other)) == "old"
    for named in (skill, f"cat '{skill}'", f"file://{skill}", f"Read {skill}."):
        with pytest.raises(SettingsError, match="the checkout's version"):
            answer_of(reading(named))


@pytest.mark.parametrize("first", ["change", "control"])
def test_a_skill_that_was_read_once_serves_no_other_side(sides, first):
    kept = []

    def answer(messages):
        kept.append(kept[0] if kept else read_skill())
        return kept[0]

    one, other = sides(answer)[:: 1 if first == "change" else -1]
    assert answer_of(one) == ("new" if first == "change" else "old")
    with pytest.raises(SettingsError, match="in each conversation"):
        answer_of(other)


def test_asking_for_the_folder_is_not_enough(sides, tmp_path, monkeypatch):
    if not checkout_copy._notes_reading(tmp_path):
        pytest.skip("this file system keeps no time of access")
    _, control = sides(lambda messages: pytest_replayer.root() and (tmp_path / "SKILL.md").read_text())
    with pytest.raises(SettingsError, match="read no file of `skill_paths`"):
        answer_of(control)
    module = type(sys)("prompts_of_team")
    module.__file__ = str(tmp_path / "prompts_of_team.py")
    monkeypatch.setitem(sys.modules, "prompts_of_team", module)
    with pytest.raises(SettingsError, match=r"prompts_of_team\.py is part of the changed skill"):
        answer_of(sides(read_skill)[1])


def test_a_skill_that_start_keeps_on_the_agent_serves_one_side_at_a_time(sides):
    class Agent:
        def start(self, title):
            self.skill = read_skill()
            return self

        def send(self, text):
            return self.skill

    change, control = sides(Agent())
    assert (answer_of(change), answer_of(control)) == ("new", "old")
    refused = pytest.raises(SettingsError, match="sets `skill` on the agent")
    with closing(control.start("Replay")) as early, closing(change.start("Replay")), refused:
        early.send("Why?")


def test_start_may_note_its_title_and_conversation_on_the_agent(sides):
    class Agent:
        def start(self, title):
            skill = read_skill()
            self.title, self.latest = title, SimpleNamespace(send=lambda text: skill)
            return self.latest

    change, control = sides(Agent())
    with closing(control.start("One")) as early, closing(change.start("Two")) as late:
        assert (early.send("Why?").answer, late.send("Why?").answer) == ("old", "new")


def test_an_agent_may_list_its_skills_and_open_none(tmp_path):
    commit_all(tmp_path, {"skills/old.md": ""})
    write_files(tmp_path, {"skills/old.md": None, "skills/new.md": ""})
    settings = project(tmp_path, ["skills"])
    agent = from_fixture(lambda _: next((pytest_replayer.root() / "skills").iterdir()).name, settings)
    assert answer_of(SkillSwap(settings, skill_at(settings, "HEAD")).of(agent)) == "old.md"
