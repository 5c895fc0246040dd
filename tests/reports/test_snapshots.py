"""What every report says of snapshots, of requests that were not recorded, and of expired cases."""

from xml.etree import ElementTree

from pytest_replayer.reports.html import render_page
from pytest_replayer.reports.markdown import render_summary
from pytest_replayer.reports.terminal import failure_text, summary_lines
from pytest_replayer.snapshots.records import Exchange
from tests.history.test_show_snapshot import add
from tests.reports.browser import Page
from tests.reports.records import HOSTILE, box, broken, case, store, summary_of
from tests.support.sources import SourcedSuite
from tests.support.suites import everything_in

ASKED = {"on_snapshot": True, "unrecorded": [f"logs: GET /zebra?{HOSTILE}", "logs: GET /zebra/2"]}


def skipped(name, reason, **fields):
    return case(name, outcome="skipped", reason=reason, trials=0, shown_trial=0, clean_trials=0, **fields)


def mixed():
    return summary_of(
        case("PASS-1", box("Cause"), **ASKED),
        case("KNOWN-1", box("Plan", None, excuse="ISS-0039"), outcome="known", **ASKED),
        case("BAD-1", box("Never restart", None, forbidden=True), **ASKED),
        broken("GAP-1", "not recorded:\n" + "\n".join([*ASKED["unrecorded"], "Record it."])).replace(**ASKED),
        case("LIVE-1", box("Cause")),
        skipped("OLD-1", "it has expired", expired=True),
        skipped(
            "_OLD_2", "not replayable: its telemetry expired on 2026-01-01"
        ),  # as the last release stored it
        skipped("DRAFT-1", "an incomplete draft"),
    )


def test_each_report_says_the_same(tmp_path):
    summary = mixed()
    page = Page(render_page(summary, run := store(tmp_path, summary)))
    markdown = render_summary(summary, 60_000)
    for text in ("\n".join(summary_lines(summary)), markdown.replace("\\", ""), page.text):
        for part in (
            "could not be measured. Expired: OLD-1, _OLD_2",
            "4 cases ran on one; LIVE-1 ran live",
            "2 requests were not recorded; it passed all the same",
            "ISS-0039 (note: 2 requests were not recorded)",
            "logs: GET /zebra/2",
            "not recorded: Record it.",
        ):
            assert part in text
        assert "\x1b" not in text
    assert (page.all("img"), "<img" in markdown, "@someone" in markdown) == ([], False, False)
    for each in summary.cases[2:4]:
        assert failure_text(each, summary, run.folder).count("GET /zebra/2") == 1


def test_a_public_repository_gets_the_count_and_no_request():
    text = render_summary(mixed(), 60_000, quotes=False)
    assert "zebra" not in text
    assert "`GAP-1` 2 requests were not recorded; it was not measured" in text


def test_the_command_in_an_error_can_be_pasted():
    error = broken(
        "GH-229", "1 request was not recorded.\nRecord what is missing with: replayer snapshot GH-229"
    )
    assert "missing with: `replayer snapshot GH-229`" in render_summary(summary_of(error), 60_000)


def test_long_lists_end_in_a_count():
    many = case("A", box("Cause"), on_snapshot=True, unrecorded=[f"logs: GET /{n}" for n in range(200)])
    summary = summary_of(many, *(skipped(f"OLD-{n:02}", "expired", expired=True) for n in range(40)))
    lines = summary_lines(summary)
    assert "    and 197 more" in lines
    assert any(line.endswith("OLD-03, OLD-04 and 35 more") for line in lines)
    assert "  - and 190 more" in render_summary(summary, 60_000)


def test_a_suite_without_snapshots_hears_nothing_of_them():
    assert "napshot" not in render_summary(summary_of(case("A", box("Cause"))), 60_000)


def test_a_real_run_reaches_junit_show_compare_and_history(pytester, serve, monkeypatch, replayer, mode):
    sourced = SourcedSuite(pytester.path, serve, monkeypatch)
    reply = {"status": 200, "headers": {}, "body": "disk full"}
    add(sourced.case().parent, [Exchange("logs", {"method": "GET", "path": "/known"}, [reply])])
    sourced.ask = lambda client, said: ". ".join(client.get(path).text for path in ("/new", "/known"))
    pytester.runpytest("cases", "--replayer-live").stdout.fnmatch_lines(
        ["Snapshots: ignored (--replayer-live)*"]
    )
    ran = pytester.runpytest("cases", "--junitxml=junit.xml", *mode)
    ran.stdout.fnmatch_lines(["Not recorded (1)", "*passed all the same", "    logs: GET /new", "Green*"])
    found = {each.get("name"): each.get("value") for each in ElementTree.parse("junit.xml").iter("property")}
    assert (found["on_snapshot"], found["not recorded 1"]) == ("true", "logs: GET /new")
    shown = replayer("show", "A").out
    assert "ran on: its snapshot" in shown
    assert "1 request was not recorded:\n    logs: GET /new" in shown
    assert replayer("compare", "previous", "latest", "--json").json["notes"] == [
        "Live in A and on a snapshot in B: A.",
        "Some requests were not recorded in B: A.",
    ]
    history = replayer("history").out
    assert ("1 passed; snapshots ignored" in history, "1 passed; 1 on a snapshot" in history) == (True, True)


def test_a_request_is_masked_of_a_secret_that_only_a_later_turn_shows(pytester, serve, monkeypatch):
    sourced, secret = SourcedSuite(pytester.path, serve, monkeypatch), "Vq83kdLw02xZ"
    add(sourced.case().parent)
    sourced.ask = lambda client, said: (
        f"It is disk full. password={secret}" if len(said) > 1 else client.get(f"/users/{secret}").text
    )
    ran = pytester.runpytest("cases")
    assert sourced.record()["unrecorded"] == ["logs: GET /users/[REDACTED]"]
    assert secret not in ran.stdout.str() + everything_in(pytester.path / "results")


def test_a_checkbox_that_differs_only_between_live_and_snapshot_is_not_flaky(pytester, replayer):
    for number, on_snapshot in enumerate([True, False] * 2):
        result = case("A", box("Cause", 0 if on_snapshot else None), on_snapshot=on_snapshot)
        store(pytester.path, summary_of(result, number=number))
    assert replayer("history", "--json").json["agents"][0]["flakiest"] == []
