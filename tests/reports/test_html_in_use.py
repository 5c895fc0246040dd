"""`report.html` in Chromium: clicked, typed into and walked by keyboard."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from pytest_replayer.reports import html, html_cases
from tests.reports.records import box, broken, case, eventful, store, summary_of
from tests.support.browser import DESKTOP, PHONE
from tests.support.repositories import commit_all
from tests.support.suites import copy_example, run_folders

RED, LONG = "O11Y-2328599", "payments-eu-west-1-checkout-latency-after-rolling-restart"
TAGS = (["oom"], ["内存", "慢查询"], ["Hot Region", "error"], [])
GRID_OVERFLOW = "((box) => box.scrollWidth - box.clientWidth)(document.querySelector('.grid').parentNode)"
OPEN_ALL = "document.querySelectorAll('#replayer details').forEach((each) => (each.open = true))"


def many():
    """300 cases: 6 failed, 4 errors and 290 that passed, each of which speaks of a failure."""
    failed = [
        case(
            f"{LONG}-{n}", *(box(f"Checkbox {k}", None if k % 3 else 0) for k in range(14)), tags=TAGS[n % 4]
        )
        for n in range(6)
    ]
    errors = [broken(f"DOWN-{n}", f"the agent failed with {500 + n}", box("Look")) for n in range(4)]
    cause = "A probe failed on an error, and no oom."
    passed = [case(f"C-{n:03}", box("Look"), tags=TAGS[n % 4], root_cause=cause) for n in range(290)]
    return summary_of(*failed, *errors, *passed)


def write_page(folder, summary):
    (path := folder / "report.html").write_text(html.render_page(summary, store(folder, summary)), "utf-8")
    return path


def build_reports(folder):
    copy_example(project := folder / "example")
    commit_all(project)
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plugins = [f"-p{name}" for name in ("replayer", "html", "html_fixtures", "metadata")]
    skill = project / "demo/SKILL.md"
    for name, status, options in (
        ("green", 0, []),
        ("red", 1, []),
        ("duel", 1, ["--replayer-control=git:HEAD"]),
    ):
        command = [sys.executable, "-m", "pytest", *plugins, *options]
        ran = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        shutil.copy(run_folders(project)[-1] / "report.html", folder / f"{name}.html")
        lines = skill.read_text("utf-8").splitlines(True)
        skill.write_text("".join(line for line in lines if "**Missing index**" not in line), "utf-8")
    write_page(folder, many()).rename(folder / "many.html")


@pytest.fixture(scope="session")
def reports(_chromium, tmp_path_factory, worker_id):
    """`reports(name)` is a page. The first worker that needs them builds them for all."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "reports"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "many.html").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build_reports(folder)
    return lambda name: folder / f"{name}.html"


@pytest.mark.parametrize("name", ["green", "red", "duel", "many"])
def test_it_fits_the_window_and_is_legible_with_everything_open(reports, browser, name):
    browser.open(reports(name))
    assert browser.on_screen("h1")[0].startswith("Green" if name == "green" else "Red")
    if name == "many":
        browser.type("#find", "failed error")
    browser.run(OPEN_ALL)
    browser.settle()
    grounds = set()
    for width, scheme in [
        *itertools.product((PHONE, DESKTOP), ("light", "dark")),
        (740, "light"),
        (920, "dark"),
    ]:
        browser.look(width, scheme)
        assert (browser.sideways(), browser.faint_text()) == (0, []), (width, scheme)
        assert browser.run(GRID_OVERFLOW) <= 0, width
        grounds.add(browser.run("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_every_outcome_and_heading_is_legible(tmp_path, browser):
    browser.open(write_page(tmp_path, eventful())).run(OPEN_ALL)
    for scheme in ("light", "dark"):
        browser.look(PHONE, scheme)
        assert (browser.sideways(), browser.faint_text()) == (0, [])


def test_a_reviewer_clicks_from_the_verdict_to_both_sides_of_the_duel(reports, browser, width, scheme):
    browser.open(reports("duel"), width, scheme).click(".red-cases a", RED)
    assert browser.focused().startswith(f"{RED} failed")
    assert browser.on_screen(".case > summary")[0].startswith(f"{RED} failed")
    browser.click("#case-1 .chip", "the duel: 8 pairs")
    assert browser.focused().startswith("Pair 1")
    change, control = browser.texts("#case-1 .pair[open] .side")
    assert ("Traffic growth" in change, "Root cause: Missing index" in control) == (True, True)
    assert "in its case's duel, pair 1" in change
    assert len(browser.on_screen(".pair[open] .side")) == (2 if width == DESKTOP else 1)
    browser.click("#case-1 .pair[open] .call > summary", "topsql")
    assert "TableFullScan" in browser.text("#case-1 .pair[open] .call[open] pre")
    assert browser.sideways() == 0


def test_the_keyboard_alone_finds_a_case_copies_its_command_and_goes_back(reports, browser, width, scheme):
    browser.open(reports("red"), width, scheme).press("/", *"ws2", "Tab")
    assert browser.focused() == f"{RED}-ws2"
    browser.press("Enter")
    assert browser.focused().startswith(f"{RED}-ws2 failed")
    browser.press("Tab", "Enter")
    browser.settle()
    assert browser.focused() == "Copied"
    browser.wait(browser.page.go_back())
    browser.settle()
    assert browser.focused() == browser.on_screen(".grid .id")[0] == f"{RED}-ws2"
    browser.press("/", "Control+v")
    assert browser.run("document.activeElement.value") == f"pytest cases/ -k {RED}-ws2"
    browser.press("Escape")
    assert len(browser.texts(".grid tbody tr")) == 12


def test_a_command_is_copied_where_the_page_has_no_clipboard(reports, browser):
    browser.open(reports("red")).run("delete Navigator.prototype.clipboard")
    browser.click("#case-1 .commands dd:has-text('replayer show') .copy")
    browser.press("/", "Control+v")
    assert browser.run("document.activeElement.value").startswith(f"replayer show {RED} --run 2")


def test_a_box_leads_to_its_checkbox_and_an_address_to_its_trial(reports, browser, width):
    browser.open(reports("green"), width).click(".grid tr:has-text('GH-229') .box", nth=2)
    assert browser.focused() == browser.texts(".case[open] .rubric > li")[2]
    assert browser.focused() in browser.on_screen(".rubric > li")
    browser.open(reports("red"), width, fragment="#case-2-trial-3")
    assert browser.focused() == browser.on_screen(".trial[open] > summary", "Trial 3")[0]
    assert "to confirm a miss" in browser.focused()


def test_the_first_screen_names_every_red_case_and_long_ids_are_whole(reports, browser, width):
    browser.open(reports("many"), width)
    assert browser.on_screen(".red-cases a")[:6] == [f"{LONG}-{n}" for n in range(6)]
    assert len(browser.on_screen(".red-cases a")) == 10
    assert browser.texts(".topic.is-failed .id") == [f"{LONG}-{n}" for n in range(6)]
    cut = "[...document.querySelectorAll('.grid th')].filter((each) => each.scrollWidth > each.clientWidth)"
    assert browser.run(f"{cut}.length") == 0


def test_the_filter_knows_ids_tags_and_outcomes(reports, browser):
    browser.open(reports("many"))
    for typed, matching in [
        ("failed", 6),
        ("FAILED errors", 10),
        ("error", 4),
        ("tag:error", 73),
        ("oom", 75),
        ("oom failed", 2),
        ("内存", 75),
        ("查询，ｆａｉｌｅｄ", 2),
        ("hot region", 73),
        ("c-28", 10),
        ("C-007, down-1", 2),
        ("probe c-00", 10),
        ("(.*", 0),
    ]:
        browser.wait(browser.page.fill("#find", typed))
        assert (browser.text("#found"), len(browser.texts(".grid tbody tr"))) == (
            f"{matching} of 300 cases",
            matching,
        ), typed
        assert bool(browser.texts("#nothing", f"No case matches “{typed}”")) == (not matching)
    browser.type("#find", "")
    assert browser.text("#found") == "300 cases"


def test_the_filter_takes_the_sections_along_and_a_jump_lifts_it(reports, browser, width, scheme):
    browser.open(reports("many"), width, scheme).type("#find", "down")
    assert browser.texts(".case .id") == [f"DOWN-{n}" for n in range(4)]
    browser.press("Enter")
    assert browser.focused().startswith("DOWN-0 error")
    browser.click(".red-cases a", f"{LONG}-5")
    assert (browser.focused().startswith(f"{LONG}-5"), browser.text("#found")) == (True, "300 cases")
    browser.click(".grid .tags span", "Hot Region")
    assert (browser.text("#found"), browser.sideways()) == ("73 of 300 cases", 0)


def test_the_filter_finds_cases_that_have_no_row(tmp_path, browser, monkeypatch):
    monkeypatch.setattr(html_cases, "GRID_BYTES", 1)
    browser.open(write_page(tmp_path, many())).type("#find", "内存 c-28")
    assert (browser.text("#found"), browser.text(".unlisted .ids")) == (
        "3 of 300 cases",
        "C-281, C-285, C-289",
    )
    assert browser.texts("#nothing") == []


def test_it_can_be_read_without_scripts(reports, browser, width):
    browser.open(reports("duel"), width, "dark", scripts=False)
    assert (browser.on_screen("h1"), browser.texts("input, button")) == (["Red: 2 of 12 cases failed"], [])
    browser.click("#case-1 .pair > summary", "Pair 2")
    browser.click("#case-1 .pair[open] .same a", nth=1)
    assert "Root cause: Missing index" in browser.on_screen(".talk:target")[0]
    assert (browser.sideways(), browser.faint_text()) == (0, [])


def test_pytests_own_table_still_works_below(reports, browser):
    browser.open(reports("red"), PHONE, "dark").click("#pytest-details > summary")
    assert len(browser.texts("#results-table .collapsible")) == 12
    browser.click("input[data-test-result=passed]")
    assert (len(browser.texts("#results-table .collapsible")), browser.sideways()) == (4, 0)
