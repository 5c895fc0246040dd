"""Every command that rewrites a file which a person may have edited."""

import errno
import json
import re
from pathlib import Path

import pytest

from pytest_replayer.base import rewrite
from tests.postmortem.incident import CORRECTED
from tests.support.stand_ins import chat_messages
from tests.support.suites import write_case

RUBRIC = "## Root cause\nMemory.\n\n- [ ] Name the cause\n  - says: OOM\n"
ODD = "  commit: 83e4521  # ours\n  phone: +8613800138000\n  reviewed: True\n"
BY = ("--by", "on-call")
POSTMORTEM = ("postmortem", "chat.json", "--case", "T-1", "--root-cause")
LINE_ENDS = {"crlf": [b"\r\n"], "mixed": [b"\n", b"\r\n", b"\r\n"], "cr": [b"\r"]}


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def all_files():
    paths = (path for path in Path().rglob("*") if ".replayer_cache" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def issue(number, rest=""):
    return f"- id: ISS-000{number}\n  title: Fault {number}\n{rest}"


@pytest.fixture(autouse=True)
def project(pytester):
    messages = []
    for number, turn in enumerate(CORRECTED):
        messages += chat_messages(turn) if number % 2 else [{"role": "user", "content": turn}]
    write("chat.json", json.dumps(messages))
    write("pyproject.toml", "[project]\nname = 'ours'\n")
    write(".gitignore", "*.log\n*.tmp\n")
    write_case(pytester.path, "A", RUBRIC, draft=True)
    write_case(
        pytester.path, "B", f"{RUBRIC}  - issue: ISS-0001\n- [ ] Say so\n  - says: OOM\n  - issue: ISS-0002\n"
    )
    write("cases/cases.yaml", f"- issue_id: A\n{ODD}")
    write("issues/issues.yaml", issue(1, ODD) + issue(2, "  affects: [{file: b.py}]\n") + issue(3, ODD))


@pytest.fixture
def prepare(pytester, replayer, agent):
    """`prepare(command)` makes the files that the command rewrites."""

    def run_first(command):
        if command[-1] == "A full disk":
            assert replayer(*POSTMORTEM, "A backup").status == 0
        if command[0] in ("label", "baseline") or command[1:] == ("verify",):
            agent(lambda said: "OOM")
            trials = 5 if command[0] == "baseline" else 1
            pytester.runpytest("-kB", "--assert=plain", "-pno:html", f"--replayer-trials={trials}")
        if command[0] == "label":
            assert replayer("label", "B", "2", "not_met", *BY).status == 0
        if command[0] == "baseline":
            assert replayer(*command[:-1], "first").status == 0

    return run_first


REWRITES = {
    ("init",): ["pyproject.toml", ".gitignore"],
    ("approve", "A", *BY): ["cases/A/expected.md", "cases/cases.yaml"],
    ("issues", "merge", "ISS-0001", "ISS-0002"): ["issues/issues.yaml"],
    ("issues", "verify"): ["issues/issues.yaml"],
    ("label", "B", "1", "met", *BY): ["cases/labels.yaml"],
    ("baseline", "approve", *BY, "--reason", "again"): ["cases/B/baseline.yaml"],
    (*POSTMORTEM, "A backup"): ["cases/cases.yaml", "issues/issues.yaml"],
    (*POSTMORTEM, "A full disk"): [
        "cases/T-1/expected.md",
        "cases/T-1/postmortem.md",
        "issues/ISS-0004/plan.md",
        "cases/cases.yaml",
    ],
}


@pytest.mark.parametrize("command", REWRITES, ids=" ".join)
def test_a_file_keeps_its_bom_line_ends_comments_mode_and_link(replayer, prepare, command):
    prepare(command)
    paths = list(map(Path, REWRITES[command]))
    texts = {path: path.read_bytes() + b"# last\n" * (path.suffix != ".md") for path in paths}
    start = all_files()
    for ends in LINE_ENDS.values():
        for path, content in start.items():
            if content:
                path.write_bytes(content)
        typed = {}
        for path, text in texts.items():
            lines = [line + ends[number % len(ends)] for number, line in enumerate(text.splitlines())]
            typed[path] = b"\xef\xbb\xbf" + b"".join(lines)
            if path.suffix != ".md":  # without its last line end, a postmortem's file would be a person's
                typed[path] = typed[path].rstrip()
            (real := path.with_name(f"real-{path.name}").absolute()).write_bytes(typed[path])
            real.chmod(0o750)
            path.unlink()
            path.symlink_to(real)
        ran = replayer(*command)
        assert (ran.status, ran.err) == (0, ""), ran.out
        for path, before in typed.items():
            after = path.read_bytes()
            assert (path.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o750)
            assert (after != before, after[:3], after[-1:].isspace()) == (
                True,
                before[:3],
                before[-1:].isspace(),
            )
            assert set(re.findall(rb"\r\n|\r|\n", after)) == set(ends)
            rows, new_rows = before[3:].splitlines(True), after[3:].splitlines(True)
            assert rows[-1].strip() in after
            same = [row for row in rows[:-1] if row.strip() and row.rstrip() in after[3:].splitlines()]
            assert [row for row in same if row not in new_rows] == []
        for path in all_files().keys() - start.keys():
            if path.is_file() and not path.name.startswith("real-"):
                path.unlink()


@pytest.mark.parametrize("command", REWRITES, ids=" ".join)
def test_a_write_that_fails_leaves_every_file_as_it_was(replayer, prepare, monkeypatch, command):
    prepare(command)
    before, real = all_files(), Path.replace

    def replace(draft, path):
        if path.name == refused:
            raise OSError(errno.EACCES, "Permission denied")
        return real(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    for refused in (Path(name).name for name in REWRITES[command]):
        assert f"{refused}: Permission denied" in replayer(*command).err
        assert all_files() == before


@pytest.mark.parametrize("command", REWRITES, ids=" ".join)
def test_what_a_person_saves_while_the_new_text_is_made_stays(replayer, prepare, monkeypatch, command):
    prepare(command)
    real = rewrite._saved_text

    def read_then_edit(path):
        text = real(path)
        if path.name == edited.name and "# mine" not in text:
            write(path, f"{text}# mine\n")
        return text

    monkeypatch.setattr(rewrite, "_saved_text", read_then_edit)
    edited = Path(REWRITES[command][0])
    before = all_files()
    assert f"{edited}: it was edited while this command ran" in replayer(*command).err
    assert all_files() == before | {edited: before[edited] + b"# mine\n"}


@pytest.mark.parametrize("name", ["cases/T-1/notes.md", "cases/T-1/expected.md", "issues/issues.yaml"])
def test_taking_writes_back_spares_what_a_person_saved_since(replayer, monkeypatch, name):
    real = Path.replace

    def replace(draft, path):
        if path.name == "cases.yaml":
            write(name, "# mine\n")
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    assert "cases.yaml: No space left" in replayer(*POSTMORTEM, "A backup").err
    assert Path(name).read_text() == "# mine\n"


@pytest.mark.parametrize(
    ("command", "name", "text", "message"),
    [
        (("init",), "pyproject.toml", "tool = {a = 1}\n", "pyproject.toml: nothing was written"),
        ((*POSTMORTEM, "A backup"), "cases/cases.yaml", "- id: A\n  id: B\n", "cases.yaml:2: "),
        ((*POSTMORTEM, "A backup"), "cases/cases.yaml", "cases: &all [{id: A}]\nnightly: *all\n", "`*all`"),
        (
            ("approve", "A", *BY),
            "cases/A/expected.md",
            f"---\nprompt: Why?\n<<: {{draft: on}}\n---\n{RUBRIC}",
            "read back",
        ),
        (
            ("issues", "verify"),
            "issues/issues.yaml",
            issue(1) + "- &a {id: ISS-0002, title: B}\n- {<<: *a, id: ISS-0003}",
            "issues.yaml:3: the file is left",
        ),
    ],
)
def test_a_refused_file_leaves_every_file_as_it_was(replayer, prepare, command, name, text, message):
    write(name, text)
    prepare(command)
    before, ran = all_files(), replayer(*command)
    assert (ran.status, message in ran.err, all_files()) == (2, True, before), ran.err


def test_a_postmortem_leaves_odd_values_in_both_registries(replayer):
    before = {path: path.read_text() for path in map(Path, ("cases/cases.yaml", "issues/issues.yaml"))}
    assert replayer(*POSTMORTEM, "A backup").status == 0
    assert [path for path, text in before.items() if not path.read_text().startswith(f"{text}\n- i")] == []


@pytest.mark.parametrize(
    ("typed", "merged"),
    [
        (
            "\n    # c\n    file: a.py  # d\n    # e\n",
            "\n    # c\n    - file: a.py  # d\n    # e\n    - file: b.py\n",
        ),
        (" [  # c\n    a.py,  # d\n    # e\n  ]\n", " [  # c\n    a.py, {file: b.py},  # d\n    # e\n  ]\n"),
        ("  # c\n    # d\n    a.py\n", "  # c\n    # d\n    - a.py\n    - file: b.py\n"),
    ],
    ids=["lone mapping", "brackets", "before the value"],
)
def test_a_merge_keeps_comments_and_odd_values(replayer, typed, merged):
    duplicate, rest = issue(2, "  affects: [{file: b.py}]\n"), issue(3, f"{ODD}...\n# after the end\n")
    path = write("issues/issues.yaml", issue(1, f"{ODD}  affects:{typed}") + duplicate + rest)
    assert replayer("issues", "merge", "ISS-0001", "ISS-0002").status == 0
    assert path.read_text() == issue(1, f"{ODD}  affects:{merged}{duplicate}  merged_into: ISS-0001\n{rest}")


@pytest.mark.parametrize(
    ("typed", "approved"),
    [
        ("draft: true  # c\nprompt: Why?\n", "{by}\n{on}\n# c\nprompt: Why?\n"),
        ("prompt: Why?\ndraft:\n  # c\n  true\n", "{by}\n{on}\nprompt: Why?\n# c\n"),
        ('draft: on\nprompt: "Why is\ndraft: set\n?"\n', '{by}\n{on}\nprompt: "Why is\ndraft: set\n?"\n'),
        ("# c\n  draft: on\n  prompt: Why?\n", "# c\n  {by}\n  {on}\n  prompt: Why?\n"),
        ("{draft: on, prompt: 'Why'}\n", "{{{by}, {on}, prompt: 'Why'}}\n"),
        ("**Draft**：是\n**prompt:** Why?\n", "{by}\n{on}\n**prompt:** Why?\n"),
        ("draft: on\nprompt: Why?\napproved_by: nobody  # c\n", "prompt: Why?\n{by}  # c\n{on}\n"),
    ],
)
def test_an_approval_touches_only_its_own_keys(replayer, typed, approved):
    path = write("cases/A/expected.md", f"---\n{typed}---\n{RUBRIC}")
    assert replayer("approve", "A", *BY).status == 0
    wanted = approved.format(by="approved_by: on-call", on="approved_on: DAY")
    assert re.sub(r"\d{4}-\d\d-\d\d", "DAY", path.read_text()) == f"---\n{wanted}---\n{RUBRIC}"
