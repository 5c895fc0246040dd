"""Stored runs for the pages of history and patterns, and what holds for both pages."""

import subprocess
import sys

from tests.support.browser import DESKTOP, PHONE
from tests.support.repositories import commit_all
from tests.support.suites import copy_example

_DEAD_LINKS = """[...document.querySelectorAll("a[href^='#']")]
    .map((link) => link.getAttribute("href"))
    .filter((hash) => !document.getElementById(hash.slice(1))?.matches("[tabindex]"))"""
_OVERFLOWING = """[...document.querySelectorAll(".panel, .scroll")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.className)"""


def play_example(root, environment):
    """Three runs: green; red, since the skill lost two causes; and one case that passes all the same."""

    def run(*selection):
        command = [sys.executable, "-m", "pytest", "cases", *selection]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, check=False).returncode

    copy_example(root)
    commit_all(root, {".gitignore": "results\n__pycache__\n.*_cache\n"})
    assert run() == 0
    lines = (root / "demo/SKILL.md").read_text("utf-8").splitlines(keepends=True)
    kept = (line for line in lines if "**Missing index**" not in line and "**Node scale-in**" not in line)
    commit_all(root, {"demo/SKILL.md": "".join(kept)})
    assert (run(), run("-k", "TCOC-5140")) == (1, 0)


def assert_readable(
    browser, looks=((PHONE, "light"), (PHONE, "dark"), (DESKTOP, "light"), (DESKTOP, "dark"))
):
    """Each link within the page has a target that takes the focus. All text can be read, and fits."""
    assert browser.run(_DEAD_LINKS) == []
    for look in looks:
        browser.look(*look)
        assert (browser.sideways(), browser.run(_OVERFLOWING), browser.faint_text()) == (0, [], []), look
