"""The wheel, built from the sdist as an installer builds it. The other tests see only the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.suites import CHECKOUT, outcomes


def build(target, source, output):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", output]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (archive,) = output.iterdir()
    return archive


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder into which the wheel was unpacked."""
    scratch = tmp_path_factory.mktemp("packaging")
    subprocess.run(["tar", "-xzf", build("sdist", CHECKOUT, scratch / "sdist")], cwd=scratch, check=True)
    (source,) = scratch.glob("pytest_replayer-*")
    shutil.unpack_archive(build("wheel", source, scratch / "wheel"), scratch / "site", "zip")
    return scratch / "site"


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_the_wheel_has_every_prompt_and_template(installed):
    assert files_in(installed / "pytest_replayer") == files_in(CHECKOUT / "pytest_replayer")


def test_the_wheels_example_passes_in_an_empty_folder(installed, pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    started = pytester.runpython_c(
        "from pytest_replayer.cli import main; print(main.__file__); main.main(['init', '--example'])"
    )
    assert (started.ret, started.outlines[0].startswith(str(installed))) == (0, True)
    assert pytester.runpytest_subprocess("cases/", "-n2").ret == 0
    assert len(outcomes(pytester.path)) == 12


def test_the_wheels_skill_goes_where_a_coding_agent_looks(installed, pytester, replayer, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    assert replayer("init", "--example", "--skill").status == 0
    (copy,) = pytester.path.rglob("replayer/SKILL.md")
    assert copy == pytester.path / ".claude/skills/replayer/SKILL.md"
    assert copy.read_bytes() == (CHECKOUT / "skills/replayer/SKILL.md").read_bytes()
