"""The history page, used in a browser."""

from urllib.parse import unquote

import pytest

from pytest_replayer.results.records import AgentInfo, Spending
from tests.reports.records import HOSTILE, box, broken, case, run_id, store, summary_of
from tests.support.browser import DESKTOP, PHONE
from tests.support.example_history import assert_readable

# Each label's height on the screen, and whether it runs into another or out of its panel.
LABELS = """[...document.querySelectorAll(".plot text")]
    .map((each) => each.getBoundingClientRect()).filter((box) => box.width).map((one, _, all) => {
        const panel = document.querySelector(".plot").getBoundingClientRect();
        const meets = (b) => b !== one &&
            one.left < b.right && b.left < one.right && one.top < b.bottom && b.top < one.bottom;
        return [one.height, all.some(meets) || one.left < panel.left || one.right > panel.right];
    })"""


def assert_legible_plot(browser):
    labels = browser.run(LABELS)
    assert len(labels) > 5
    assert all(height >= 12 and not clashes for height, clashes in labels), labels


@pytest.fixture
def example(example_history, replayer, monkeypatch):
    monkeypatch.chdir(example_history)
    replayer("history", "--html", "some pages/history.html")
    return example_history / "some pages/history.html"


def test_the_example_is_readable_and_links_to_its_reports(example, browser):
    browser.open(example, PHONE)
    assert browser.on_screen("h1") == ["3 cases were red when they last ran"]
    assert "GH-229 red since #2" in browser.on_screen(".red-cases li")
    assert_legible_plot(browser)
    assert_readable(browser)
    links = browser.run("[...document.querySelectorAll('.runs a')].map((a) => a.getAttribute('href'))")
    reports = sorted(example.parent.parent.glob("results/*/report.html"))
    assert [(example.parent / unquote(link)).resolve() for link in links] == reports
    assert len(reports) == 3


@pytest.mark.parametrize("look", [(PHONE, "dark"), (DESKTOP, "light")])
def test_from_a_red_case_to_the_run_that_broke_it(example, browser, look):
    browser.open(example, *look)
    browser.press("/", *"panic")
    assert (browser.text(".found"), browser.texts(".cases .id")) == (
        "2 of 12 cases",
        ["O11Y-2298309", "O11Y-2429368"],
    )
    browser.click(".red-cases a", "GH-229")  # which the filter hides
    assert (browser.focused().split()[0], browser.text(".found")) == ("GH-229", "12 cases")
    assert browser.texts(":target .box") == ["✓", "✕", "·"]
    assert browser.texts("th.marks a") == [row.split()[0][1:] for row in browser.texts(".runs tbody tr")]

    browser.click(":target .box.missed")
    (row,) = browser.on_screen(":focus")
    assert (row.split()[0], "3 failed" in row, "Changed: the skill" in row) == ("#2", True, True)
    browser.press("Tab")
    assert browser.focused() == row.split()[1]
    browser.click(".plot g a", nth=2)
    assert "only 1 of 12 cases" in browser.focused()

    browser.type(".finder input", "failed hotspot")
    browser.press("Enter")
    assert (browser.focused().split()[0], browser.text(".found")) == ("O11Y-2328599", "2 of 12 cases")
    browser.type(".finder input", "zebra")
    assert "No case matches “zebra”" in browser.text(".nothing")
    browser.press("Escape")
    assert (len(browser.texts(".cases .id")), browser.texts(".nothing")) == (12, [])


def test_one_case_and_no_scripts(example, browser, replayer):
    replayer("history", "GH-229", "--html", "one.html")
    browser.open(example.parent.parent / "one.html", PHONE)
    assert browser.text("h1") == "GH-229 failed in its latest run, #2"
    assert browser.text(".checkboxes tr", "Name the cause").split()[-2:] == ["2", "✕"]
    assert_readable(browser, [(PHONE, "light"), (DESKTOP, "dark")])
    browser.open(example, scripts=False)
    assert (browser.texts("input"), len(browser.texts(".cases .id"))) == ([], 12)


def test_300_cases(pytester, replayer, browser):
    def one(number, run):
        name = f"INC-{number}" if number else "a-very-long-id-without-any-space-" * 3
        if number == 7:
            return broken(name, "503")
        missed = number % 50 == 1 and run % 2
        fields = {"tags": ["存储" if number % 3 else "oom"], "spending": Spending(9, 54_321, 0.25, 61)}
        return case(name, box("Name the cause", None if missed else 0), shown_trial=0, **fields)

    for run in range(32):  # more than have a mark; the earlier ones are small
        cases = (one(number, run) for number in range(300 if run > 28 else 3))
        store(pytester.path, summary_of(*cases, number=run + 1))
    others = case(HOSTILE[:40], box(HOSTILE, None), tags=[HOSTILE], shown_trial=0), case("B", box("X"))
    store(pytester.path, summary_of(*others, number=0, agent=AgentInfo(name="prod")))
    replayer("history", "--html", "history.html")
    browser.open(pytester.path / "history.html", PHONE)
    assert_legible_plot(browser)
    assert browser.texts(".agent-history:first-of-type th.marks a") == [str(n) for n in range(20, 33)]
    for typed, found in [("failed", 6), ("error", 1), ("oom", 100), ("inc-299", 1)]:
        browser.type(".finder input", typed)
        assert browser.texts(".found") == [f"{found} of 300 cases", "2 cases"]
    browser.press("Enter")
    assert browser.on_screen(":focus .id") == ["INC-299"]
    browser.click(":focus .box", nth=12)
    assert run_id(32) in browser.on_screen(":focus")[0]
    browser.click(".flakiest a", "INC-251")
    assert browser.on_screen(":focus .id") == ["INC-251"]
    assert_readable(browser, [(PHONE, "dark"), (DESKTOP, "light")])
    assert browser.run("document.images.length") == 0
