"""What a case says of its series, and which queries a kept selector covers."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.snapshots.sources.prometheus.kept import Series, joined
from pytest_replayer.snapshots.sources.prometheus.promql import read_selector, reads, with_longer_subqueries
from pytest_replayer.snapshots.sources.prometheus.selectors import Matcher, covers, written
from pytest_replayer.snapshots.sources.prometheus.times import duration, typed_time
from tests.support.prometheus import AT

SOURCE = '[tool.replayer.sources.metrics]\nkind = "prometheus"\nurl = "http://metrics.invalid"\n'


@pytest.mark.parametrize(
    "typed",
    [
        "2026-04-19T09:12:00Z",
        "2026-04-19t09:12:00.000z",
        "2026-04-19 09:12",
        "2026/4/19 9:12 UTC",
        "2026-04-19 17:12:00+08:00",
        "2026-04-19 14:42 +0530",
        "2026-04-19 09:12:00 +0000 UTC",
        "2026-04-19 5:12 PM (UTC+8)",
        "2026-04-19 12:12 a.m. GMT-9",
        "Sun, 19 Apr 2026 09:12:00 GMT",
        "April 19th, 2026 at 11:12 Europe/Berlin",
        "2026年4月19日 17：12 Asia/Shanghai",
        str(AT),
        f"{AT}000",
    ],
)
def test_a_time_is_read_as_people_type_it(typed):
    assert typed_time(typed) == AT * 1000


def test_a_duration_is_read_as_people_type_it():
    assert {duration(text) for text in ("90m", "1h30m", "1.5 Hours", "1 hr 30 min", "5400s")} == {5_400_000}


def test_lint_reads_the_key_only_beside_a_prometheus_source(pytester, replayer):
    faults = {
        "s3://bucket/one": "Rename a key of your own",
        "{at: 2026-04-19}": "needs a date and a time of day",
        "{at: 04/05/2026 09:12}": "not one clear date",
        "{at: 2026-04-19 25:12}": "not one clear date",
        "{at: 2026-04-19 09:12 CST}": "no clear time zone",
        "{serie: [up]}": "Did you mean `series`?",
        '{series: [{job="a"}]}': "single quotes",
        "{series: ['rate(up[5m])']}": "more than a selector",
        "{series: ['{job=}']}": "cannot be kept",
    }
    for number, value in enumerate([*faults, "{At: 2026-04-19 09:12, Series: up}", None]):
        key = f"snapshot: {value}\n" if value else ""
        text = f"---\nprompt: Why?\n{key}---\n- [ ] Name it\n  - says: disk\n"
        pytester.makefile(".md", **{f"cases/C{number}/expected": text})
    (pytester.path / "cases/cases.yaml").write_text(f"- issue_id: C{number}\n  snapshot:\n    at: noon\n")
    pytester.makepyprojecttoml("[tool.replayer]\n")
    assert "snapshot" not in replayer("lint").out

    pytester.makepyprojecttoml(f'{SOURCE}before = "3"\n')
    linted = replayer("lint")
    lines = linted.out.splitlines()
    for number, words in enumerate(faults.values()):
        assert any(f"C{number}/expected.md:3: `snapshot`" in line and words in line for line in lines), words
    assert "cases.yaml:3: `snapshot`" in linted.out
    assert "pyproject.toml:4: `before` of the source `metrics`: `3` is no duration" in linted.out
    assert (linted.status, linted.out.count("`snapshot`")) == (1, len(faults) + 1)
    pytester.makepyprojecttoml(f'{SOURCE}after = "1y"\n')
    assert "`after` of the source `metrics`: `1y` is over 90 days" in replayer("lint").out


@pytest.mark.parametrize(
    ("kept", "asked", "is_covered"),
    [
        ('{a="1"}', 'up{b="2",a="1"}', True),
        ('{__name__=~"node_.*"}', "node_load1", True),
        ('{a=~"1|2|x.y"}', '{a=~"(2|x\\\\.y)"}', True),
        ('up{a!="1"}', 'up{a=~"2.*"}', True),
        ('up{a!="1"}', 'up{a!~"1|2"}', True),
        ('up{a!~"1|2"}', 'up{a!="1"}', False),
        ('{a="x.y"}', '{a=~"x.y"}', False),
        ('{a=~"1"}', '{a="12"}', False),
        ('{a=~"[[:alpha:]]"}', '{a="a]"}', False),
        ('{a=~".+x"}', '{a="\\nx"}', False),
        ('up{a=""}', "up", False),
    ],
)
def test_which_selectors_are_covered(kept, asked, is_covered):
    assert covers(read_selector(kept), read_selector(asked)) == is_covered


def test_a_selector_is_never_covered_by_one_that_lacks_any_of_its_series():
    def accepts(matcher, value):
        found = re.fullmatch(matcher.value, value) if "~" in matcher.operator else matcher.value == value
        return bool(found) != matcher.operator.startswith("!")

    values = ["", "a", "b", "ab", "a.b", "axb", "a|b", "a\nb"]
    patterns = [*values, ".*", ".+", "a.*", "(a|b)", "(a)|(b)", "a|", r"a\.b", "[^a]", "(?i)A"]
    matchers = [Matcher("x", sign, value) for sign in ("=", "!=", "=~", "!~") for value in patterns]
    pairs = [
        (kept, asked) for kept, asked in itertools.permutations(matchers, 2) if covers((kept,), (asked,))
    ]
    assert len(pairs) > 500
    for (kept, asked), value in itertools.product(pairs, values):
        assert accepts(kept, value) or not accepts(asked, value), (kept, asked, value)


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_a_written_selector_is_read_as_it_was(value):
    selector = (Matcher("a", "=", value), Matcher("b.c", "!=", value))
    assert read_selector(written(selector)) == selector


@given(st.lists(st.sampled_from([*'a(){}[]"`\\#\n@-+:=, 5', "5m", "9e99", "1e17", "9999999999y", "offset"])))
def test_any_query_is_read_or_refused(words):
    for query in ("".join(words), f"a @ {''.join(words)}", f"a offset {''.join(words)}"):
        try:
            found = reads(query, 0, 0, 1)
        except ValueError:
            continue
        assert all(read.start <= read.end for read in found)


def test_a_query_that_would_overflow_the_parser_is_refused():
    for query in ("(" * 9000 + "a" + ")" * 9000, " or ".join("a" * 9000), "-" * 9000 + "a"):
        with pytest.raises(ValueError, match="over 300 operators"):
            reads(query, 0, 0, 1)


def test_only_subqueries_are_adjusted_to_another_version():
    query = 'f(a{b="[5m:1m]"}[5m])[ 1h30m :1m] + g(a[60:])'
    assert with_longer_subqueries(query, -1) == 'f(a{b="[5m:1m]"}[5m])[5399999ms:1m] + g(a[59999ms:])'


@given(st.lists(st.sets(st.integers(0, 2**42), min_size=1), min_size=1))
def test_of_two_samples_with_one_time_the_earlier_recording_stands(recordings):
    pieces = [Series.of({}, sorted(times), [str(n)] * len(times)) for n, times in enumerate(recordings)]
    times, values = joined(pieces)
    assert times == sorted(set().union(*recordings))
    assert values == [str(min(n for n, each in enumerate(recordings) if time in each)) for time in times]
