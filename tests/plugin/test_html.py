import json

import pytest

from pytest_replayer.plugin import html
from tests.reports.browser import Page
from tests.reports.records import HOSTILE
from tests.support.suites import run_folders, write_case


@pytest.fixture
def suite(pytester):
    pytester.makeconftest(
        f"""
        import pytest

        @pytest.fixture
        def replayer_agent():
            return lambda prompt: "The pool was scaled. " + {HOSTILE!r}
        """
    )
    write_case(pytester.path, "OK-1", "- [ ] Name the pool\n  - says: pool\n")
    write_case(pytester.path, "Z-BAD", "- [ ] Name the operator\n  - says: operator\n")
    return pytester


def report_of(pytester):
    return run_folders(pytester.path)[-1] / "report.html"


def rows_of(page):
    """pytest-html's table, by node id."""
    [blob] = (div["data-jsonblob"] for div in page.all("div") if "data-jsonblob" in div)
    return json.loads(blob)["tests"]


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_every_run_has_a_titled_page_in_one_file(suite, options):
    suite.runpytest("cases", *options).assert_outcomes(passed=1, failed=1)
    page = Page(report_of(suite).read_text("utf-8"))
    assert page.text.strip().startswith("Red · Replayer run")
    assert "Red: 1 of 2 cases failed" in page.text
    assert (page.all("link"), len(rows_of(page))) == ([], 2)


def test_in_a_browser_ours_comes_first_and_no_text_is_markup(suite, browser):
    suite.makepyfile(
        test_other="import pytest\n@pytest.mark.parametrize('x', ['<img src=x>'])\ndef test_it(x): assert 0"
    )
    suite.runpytest("cases", "test_other.py")
    source = browser.open(report_of(suite)).source()
    page = Page(source)
    ids = [attributes.get("id") for _, attributes in page.elements]
    assert ids.index("replayer") < ids.index("pytest-details") < ids.index("results-table")
    assert "Besides the cases, pytest reported 1 failure" in page.text
    assert "test_it[<img src=x>]" in page.text
    assert not any(image["src"] for image in page.all("img"))


def test_pytests_own_table_keeps_the_urgent_cases_and_its_counts(suite, monkeypatch):
    monkeypatch.setattr(html, "MAX_CASE_ROWS", 1)
    suite.runpytest("cases")
    page = Page(report_of(suite).read_text("utf-8"))
    assert list(rows_of(page)) == ["cases/Z-BAD/expected.md::Z-BAD"]
    assert "leaves out 1 less urgent case" in page.text
    assert "1 Passed" in page.text


def test_a_teams_path_and_title_are_honoured(suite):
    suite.makepyfile(titled="def pytest_html_report_title(report): report.title = 'Nightly'")
    suite.syspathinsert()
    suite.runpytest("cases", "--html=out/mine.html", "-p", "titled")
    mine = Page((suite.path / "out/mine.html").read_text("utf-8"))
    assert mine.text.strip().startswith("Nightly")
    for page in (mine, Page(report_of(suite).read_text("utf-8"))):
        assert "Red: 1 of 2 cases failed" in page.text


def test_without_pytest_html_the_page_stands_alone(suite):
    suite.runpytest("cases", "-p", "no:html", "-p", "no:html_fixtures")
    assert "Red: 1 of 2 cases failed" in report_of(suite).read_text("utf-8")
