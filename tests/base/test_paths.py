"""Windows is played by `ntpath`."""

import ntpath
import os
import shlex
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base import paths
from tests.support.suites import summary, write_case


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath, sep="\\"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"C:\tools\agent.exe --config=.\new\a.yaml", [r"C:\tools\agent.exe", r"--config=.\new\a.yaml"]),
        (r'"C:\Program Files\a.exe" "D:\logs\" #1', [r"C:\Program Files\a.exe", "D:\\logs\\", "#1"]),
        (r"""\\host\share\a --ask="it's so" ''""", [r"\\host\share\a", "--ask=it's so", ""]),
    ],
)
def test_windows_keeps_backslashes(windows, line, words):
    assert paths.split_command(line) == words
    assert paths.has_folder(words[0])


@given(st.lists(st.text("a #\\'\"", max_size=4)))
def test_elsewhere_a_line_is_split_as_a_shell_would(words):
    assert paths.split_command(shlex.join(words) + r" a\ b") == [*words, "a b"]


@pytest.mark.parametrize(
    ("path", "wanted"),
    [(r"C:\a\b\cases", "b/cases"), (r"D:\cases", "D:/cases"), (r"\\host\share\cases", "//host/share/cases")],
)
def test_a_path_on_another_drive_stays_whole(windows, path, wanted):
    assert paths.relative_path(PureWindowsPath(path), r"C:\a") == wanted


def test_a_suite_on_another_drive_runs(pytester, agent, monkeypatch):
    agent(lambda said: "OOM")
    write_case(pytester.path, "A", "- [ ] Name the cause\n  - says: OOM\n")
    real = os.path.relpath

    def relpath(*arguments):
        is_ours = sys._getframe(1).f_globals["__name__"].startswith("pytest_replayer")
        return ntpath.relpath("D:/cases", "C:/") if is_ours else real(*arguments)

    monkeypatch.setattr(os.path, "relpath", relpath)
    pytester.runpytest().assert_outcomes(passed=1)
    assert summary(pytester.path)["reproduce"].startswith(f"pytest {pytester.path}/cases/ --replayer-agent=")
