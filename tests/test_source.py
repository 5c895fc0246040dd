"""Rules for the package's source that no linter holds."""

import re

from tests.support.suites import CHECKOUT

PACKAGE = CHECKOUT / "pytest_replayer"


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, as on Debian 12, `(…)++` can match wrongly. `(?>(…)+)` means the same."""
    possessive = re.compile(r"\)(?:[*+?]|\{+[\d,]+\}+)\+")
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.toml")]
    assert [path.name for path in files if possessive.search(path.read_text("utf-8"))] == []
