import re

import pytest

from pytest_replayer.reports import html, html_cases
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from tests.reports.browser import Page
from tests.reports.records import HOSTILE, box, case, eventful, hostile, store, summary_of, talk


def rendered(folder, summary, transcript=None):
    return html.render_page(summary, store(folder, summary, transcript))


def test_the_page_reads_from_the_verdict_down_to_the_conversation(tmp_path):
    text = Page(rendered(tmp_path, eventful())).text
    order = [
        "Red: 2 of 9",
        "Regressed",
        "8 agent runs",
        "Cases by checkboxes",
        "cases/BAD-1/expected.md",
        "Follow-up 1",
    ]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)
    for detail in (
        "said Name the hot Region",
        "it never called logs",
        "ISS-0007",
        "4 restarts",
        "Perhaps memory",
    ):
        assert detail in text
    assert "To stay quick" not in text


def test_the_grid_tells_each_round_without_colour_and_urgent_cases_come_first(tmp_path):
    source = rendered(tmp_path, eventful())
    rows = re.findall(r'<tr><th><a class="id" href="#(.*?)">(.*?)</a>(.*?)</tr>', source, re.DOTALL)
    marks = [(name, "".join(re.findall(">(.)</i>", cells))) for _, name, cells in rows]
    assert marks[:3] == [("BAD-1", "✓✕"), ("HELP-1", "2"), ("DOWN-1", "?")]
    assert marks[-1] == ("OK-1", "✓1")
    for anchor, name, _ in rows:
        assert re.search(f'id="{anchor}"[^>]*>\n<summary><span class="id">{name}<', source)


def test_calls_and_thinking_are_folded(tmp_path):
    folds = Page(rendered(tmp_path, summary_of(case("A", box("B"))))).all("details")
    assert [(fold["class"], "open" in fold) for fold in folds] == [
        ("case panel", True),
        ("aside", False),
        ("call", False),
    ]


def test_hostile_text_stays_text_and_nothing_is_fetched(tmp_path):
    transcript = Transcript([Message("assistant", HOSTILE, HOSTILE, [ToolCall(HOSTILE, HOSTILE, HOSTILE)])])
    source = rendered(tmp_path, hostile(), transcript)
    page = Page(source)
    assert (len(page.all("script")), page.all("img"), page.all("link")) == (1, [], [])
    assert all(link.get("href", "#").startswith("#") for link in page.all("a"))
    assert "\x1b" not in source
    assert "</script><img src=x onerror=alert(1)> @someone a|b red" in page.text


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_text('{"format": 1, "')]
)
def test_a_lost_trial_costs_only_its_conversation(tmp_path, damage):
    summary = summary_of(case("A", box("Rubric of A")), case("B", box("Rubric of B")))
    run = store(tmp_path, summary)
    damage(run.trial_path("A", 1))
    text = Page(html.render_page(summary, run)).text
    assert text.count("The conversation cannot be shown") == text.count("The pool was scaled") == 1
    assert "said Rubric of A" in text


def test_budgets_go_to_urgent_cases_and_the_rest_is_accounted_for(tmp_path, monkeypatch):
    for name, size in [("CONVERSATION_BYTES", 1), ("RUBRIC_BYTES", 3_000), ("GRID_BYTES", 4_000)]:
        monkeypatch.setattr(html_cases, name, size)
    cases = [*(case(f"OK-{n:02}", box("Fine")) for n in range(50)), case("Z-BAD", box("Missed", None))]
    source = rendered(tmp_path, summary_of(*cases))
    page = Page(source)
    assert page.text.count("The pool was scaled") == 1
    assert page.text.index("The pool was scaled") < page.text.index("cases/OK-00")
    assert f"Not in the grid: {51 - source.count('<tr><th><a')} passed" in page.text
    assert "replayer show ID" in page.text
    assert all(each.id in page.text for each in cases)
    anchors = {f"#{fold.get('id')}" for fold in page.all("details")}
    assert {link["href"] for link in page.all("a") if "href" in link} <= anchors


def test_a_huge_conversation_keeps_its_words_and_marks_its_cuts(tmp_path):
    transcript = talk(result="first " + "x" * 2_000_000 + " last")
    transcript.messages[1].calls += [ToolCall("metrics", result="ok")] * 5_000
    source = rendered(tmp_path, summary_of(case("A", box("B"))), transcript)
    assert len(source) < 250_000
    assert re.search(r"first x+\n\[… 1,997,011 characters left out …\]\nx+ last", source)
    for part in ("steps left out", "It may be OOM.", "The pool was scaled.", "--full"):
        assert part in source


def test_an_answer_is_laid_out_in_the_browser_and_never_becomes_markup(tmp_path, browser):
    answer = f"## Cause\n**Pool** `tikv-3`\n\n| a | b |\n|--|--|\n| 1 | {HOSTILE} |\n\n"
    answer += "```\n# <b>\n```\n![x](x.png)"
    (tmp_path / "page.html").write_text(rendered(tmp_path, summary_of(case("A", box("B"))), talk(answer)))
    source = browser.open(tmp_path / "page.html").source()
    for part in ("<h4>Cause</h4>", "<strong>Pool</strong>", "<code>tikv-3</code>", "<pre># &lt;b&gt;</pre>"):
        assert part in source
    page = Page(source)
    assert "<td>1</td>" in source
    assert "![x](x.png)" in page.text
    assert (page.all("img"), [link["href"] for link in page.all("a")]) == ([], ["#case-1"])


@pytest.mark.parametrize("long", ["answers", "results", "thoughts"])
def test_long_texts_are_cut_before_any_step_is_dropped(tmp_path, long):
    def text(kind, name):
        return f"{name} " + "word " * (12_000 if kind == long else 1)

    messages = []
    for n in range(60):
        call = ToolCall("logs", {"n": n}, text("results", f"result-{n}"))
        messages.append(Message("assistant", text("answers", f"answer-{n}"), text("thoughts", "so"), [call]))
    source = rendered(tmp_path, summary_of(case("A", box("B"))), Transcript(messages))
    assert len(source) < 250_000
    assert all(f"answer-{n} " in source and f"result-{n} " in source for n in range(60))
    assert "steps left out" not in source
    assert "--trial 1 --full" in source


def test_a_bar_that_is_escaped_or_in_code_stays_in_its_cell(tmp_path, browser):
    answer = "| query | note |\n|--|--|\n| a \\| b | `x | y` |\n| `p \\| q` | |\nlast | end\\|"
    (tmp_path / "page.html").write_text(rendered(tmp_path, summary_of(case("A", box("B"))), talk(answer)))
    cells = browser.open(tmp_path / "page.html").texts(".text td")
    assert cells == ["a | b", "x | y", "p | q", "", "last", "end|"]
