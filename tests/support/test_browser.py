"""The browser's checks can fail."""

import asyncio

from tests.support.browser import PHONE


def test_a_bad_page_is_found_out(tmp_path, browser):
    (tmp_path / "page.html").write_text(
        '<body style="margin:0"><p style="width:500px;color:#999">faint</p>plain'
        '<img src="missing.png"><script>broken()</script>'
    )
    browser.open(tmp_path / "page.html", PHONE)
    assert (browser.sideways(), browser.faint_text()) == (110, ["2.85: faint"])
    complaints = "\n".join(browser.complaints())
    assert "broken is not defined" in complaints
    assert f"a request for {(tmp_path / 'missing.png').as_uri()}" in complaints


def test_other_tests_can_run_an_event_loop(browser):
    assert asyncio.run(asyncio.sleep(0, "ran")) == "ran"
    assert browser.run("1 + 1") == 2
