from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replayer.base import regexes
from pytest_replayer.base.regexes import BadPatternError


def here(function, *arguments):
    return function(*arguments)


def in_a_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


@pytest.mark.parametrize("run", [here, in_a_thread])
def test_a_slow_pattern_is_an_error(monkeypatch, run):
    monkeypatch.setattr(regexes, "SECONDS", 0.02)
    with pytest.raises(BadPatternError, match="nested repetition"):
        run(regexes.search, r"^(a|aa)+$", "a" * 200 + "b")
    with pytest.raises(BadPatternError, match="nested repetition"):
        run(regexes.replace, r"^(a|aa)+$", str, "a" * 200 + "b")


@pytest.mark.parametrize(
    "pattern", ["(((a{999}){999}){999})", "a{99999999}", "(" * 900 + ")" * 900, "a" * 3000], ids=len
)
def test_a_pattern_that_would_fill_memory_is_refused(pattern):
    with pytest.raises(BadPatternError, match=r"repeats|longer|recursion"):
        regexes.search(pattern, "")


def test_a_large_suites_patterns_are_compiled_once(monkeypatch):
    compiled, one = [], regexes._compile("a")
    monkeypatch.setattr(regexes, "_compile", lambda pattern: compiled.append(pattern) or one)
    for number in [*range(4_000)] * 2:
        regexes.search(f"compiled once {number}", "")
    assert len(compiled) == 4_000


def span(pattern, text):
    try:
        return regexes.search(pattern, text)
    except BadPatternError:
        return "refused"


PIECES = [
    *"aB节.*+?|()^$ -",
    r"\b",
    r"\d",
    r"\w",
    r"\S",
    "[a-c]",
    "[^A]",
    "[A-z]",
    "[ -Z]",
    r"\x41",
    "(?-i:B)",
    "[[:alpha:]]",
    r"\p{Han}",
    "{1,2}",
    "{e}",
    "(?<!a)",
    "(?:",
]


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join), st.text("aAbB节1_ \n", max_size=8)
)
def test_a_pattern_means_the_same_in_every_thread(pattern, text):
    assert span(pattern, text) == in_a_thread(span, pattern, text)
