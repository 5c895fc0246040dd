import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_replayer.reports.markdown import render_summary
from pytest_replayer.results.records import Miss
from tests.reports.records import box, broken, case, eventful, hostile, summary_of

LARGE = summary_of(
    *(case(f"BAD-{n}", box("找出重启的原因", None, change="regressed")) for n in range(60)),
    *(case(f"OK-{n}", box("Fine")) for n in range(60)),
    broken("DOWN-1", "the agent answered 503"),
    problems=["interrupted"],
)


def test_it_leads_with_the_verdict_and_what_changed():
    text = render_summary(eventful(), 60_000)
    assert text.startswith("## ❌ Red: 2 of 9 cases failed, and 1 could not be measured")
    assert (
        text.index("**Look in Activity Hub**") < text.index("8 agent runs") < text.index("| `OK-1` | passed")
    )
    assert "Cut to fit" not in text


@given(st.integers(0, 14_000))
def test_it_fits_any_limit_and_says_when_it_was_cut(limit):
    text = render_summary(LARGE, limit)
    assert len(text.encode()) <= limit
    assert text.count("<details>") == text.count("</details>")
    if limit > 200:
        assert "60 of 121 cases failed" in text
        assert ("Cut to fit" in text) != (text == render_summary(LARGE, 10**6))


def test_the_least_important_goes_first():
    text = render_summary(LARGE, 1_500)
    for kept in ("interrupted", "Regressed (60)", "`BAD-0`", "answered 503", "agent runs", "more."):
        assert kept in text
    assert "OK-1" not in text


def test_without_quotes_nothing_comes_from_a_conversation():
    said = {
        "reason": "PRIVATE",
        "evidence": "PRIVATE",
        "pattern": "PRIVATE",
        "first_miss": Miss("x", "PRIVATE"),
    }
    checks = box("Missed it", None, **said), box("Slow", 1, change="needs_more_help", **said)
    summary = summary_of(case("A", *checks, notes=["PRIVATE"]), broken("B", "PRIVATE"))
    assert render_summary(summary, 9_000).count("PRIVATE") == 3
    assert "PRIVATE" not in (text := render_summary(summary, 9_000, quotes=False))
    assert "Missed it" in text


def test_hostile_text_stays_text():
    text = render_summary(hostile(), 60_000)
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert not re.search(r"<(img|a |/script)|@someone|\x1b", page)
    assert "&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt;" in page
    assert page.count("<td") == 2 * 6
