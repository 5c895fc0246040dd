"""Which trials the page has, in which order, and what it says of those that it has no room for."""

import re
import shlex

from pytest_replayer.reports import html, html_cases
from pytest_replayer.results.records import CheckResult, GateResult, Trial, TrialTotals
from tests.reports.browser import Page
from tests.reports.records import HOSTILE, box, broken, case, store, summary_of, talk
from tests.support.approved import BAD, RUBRIC, halved
from tests.support.suites import run_folders, summary, write_case


def add_trial(run, name, number, answer=None, *, rounds=(None,), **fields):
    """A trial whose checkboxes `B0`, `B1`… were met in these rounds."""
    checks = [
        CheckResult(key=f"B{n}", text=f"B{n}", status="not_met" if met_in is None else "met", round=met_in)
        for n, met_in in enumerate(rounds)
    ]
    side = "control" if fields.get("control") else "trial"
    transcript = talk(answer or f"Answer of {name}, {side} {number}.")
    run.replace_trial(Trial(case=name, number=number, checks=checks, transcript=transcript, **fields))


def with_duels(folder, names, pairs, answer=None):
    """Red cases with two trials and then a duel, and a green one."""
    red = [case(name, box("B0", None), trials=2 + pairs, control_trials=pairs) for name in names]
    ran = summary_of(*red, case("OK", box("B0")))
    run = store(folder, ran)
    for name in names:
        add_trial(run, name, 1)
        add_trial(run, name, 2, answer, purpose="confirming", confirms={"B0": 0}, cut_short=True)
        for pair in range(1, pairs + 1):
            duel = {"purpose": "duel", "pair": pair, "confirms": {"B0": 0}}
            add_trial(run, name, 2 + pair, answer, **duel)
            add_trial(run, name, pair, rounds=[0], control=True, **duel)
    return ran, run


def folds(source):
    """The trials and pairs by their anchors, each with whether it is open."""
    found = Page(source).all("details")
    return {each["id"]: "open" in each for each in found if each.get("class", "").startswith("trial")}


def marks(source):
    return ["".join(re.findall(">(.)</i>", row)) for row in re.findall('<td class="boxes">.*', source)]


def test_the_explaining_trial_is_open_and_those_that_fell_short_follow_it(tmp_path):
    boxes = box("B0", None, rounds=[0, 0, None, None, 0]), box("B1", 0, rounds=[0, 0, 0, 0, None])
    ran = summary_of(case("A", *boxes, trials=6, shown_trial=3))
    run = store(tmp_path, ran)
    for number, rounds in enumerate([(0, 0), (0, 0), (None, 0), (None, 0), (0, None)], 1):
        add_trial(run, "A", number, rounds=rounds)
    add_trial(run, "A", 6, error=HOSTILE, retried=True)
    source = html.render_page(ran, run)
    # Trial 5 alone shows the second miss.
    assert list(folds(source).items()) == [(f"case-1-trial-{n}", n == 3) for n in (3, 5, 4, 1, 2, 6)]
    page = Page(source)
    assert all(f"Answer of A, trial {number}." in page.text for number in range(1, 7))
    assert ("another took its place" in page.text, page.all("img")) == (True, [])
    assert (marks(source), "missed in another trial" in page.text) == (["✕✕"], True)


def test_nothing_is_ticked_in_a_trial_that_broke_off(tmp_path):
    forbidden = box("B1", None, forbidden=True)
    undecided = box("B1", None, status="unknown")
    ran = summary_of(
        case("BAD", box("B0"), forbidden, box("B2", None, rounds=[]), shown_trial_broke=True),
        broken("DOWN", "the agent answered 503", box("Never restart"), box("B1", None)),
        broken("WHOLE", "the judge could not tell", box("B0"), undecided, shown_trial_broke=False),
    )
    run = store(tmp_path, ran)
    add_trial(run, "BAD", 1, error="the agent answered 503")
    add_trial(run, "WHOLE", 1)
    assert marks(source := html.render_page(ran, run)) == ["○✕?", "○?", "✓?"]
    assert "the agent answered 503" in re.search('id="case-1".*id="case-2"', source, re.S)[0]


def test_the_terminal_and_show_tick_nothing_either(pytester, replayer):
    write_case(pytester.path, "A", RUBRIC + "- [ ] Restarts nothing\n  - never says: restart\n")
    pytester.makepyfile(breaking="def answer(said):\n    return 1 / 0 if said[1:] else 'drop the table'")
    ran = pytester.runpytest("-v", "--replayer-agent=python:breaking:answer")
    for text in (ran.stdout.str(), replayer("show", "A").out):
        assert "[?] Names the cause - undecided" in text
        assert "[ ] Keeps the data - forbidden, and done" in text
        assert "[?] Restarts nothing - not settled" in text
    ran.stdout.fnmatch_lines(["Missed (1)", "  A  Keeps the data*"], consecutive=True)


def test_a_trial_that_stopped_early_misses_only_what_it_was_run_for(tmp_path):
    ran = summary_of(case("A", box("B0", None), box("B1", 2), trials=2))
    run = store(tmp_path, ran)
    add_trial(run, "A", 2, rounds=(None, None), purpose="confirming", confirms={"B0": 0}, cut_short=True)
    [row] = re.findall("<summary><b>Trial 2.*", html.render_page(ran, run))
    assert re.findall(">(.)</i>", row) == ["✕", "○"]
    assert Page(row).text.endswith('to confirm a miss: "B0"')


def test_a_conversation_that_repeats_is_written_once_and_can_be_read_in_each_place(tmp_path, browser):
    ran, run = with_duels(tmp_path, ["A"], pairs=3, answer="**Always** the same.")
    (path := tmp_path / "page.html").write_text(source := html.render_page(ran, run), "utf-8")
    assert source.count("the same.") == 1
    browser.open(path).click(".pair > summary", "Pair 3")
    browser.settle()
    change, control = browser.texts(".pair[open] .side")
    assert ("same as in trial 2" in change, "Always the same." in change) == (True, True)
    assert "Answer of A, control 3." in control


def test_every_red_case_has_its_explaining_trial_before_any_has_a_second(tmp_path, monkeypatch):
    ran, run = with_duels(tmp_path, "ABCD", pairs=2)
    seen = []
    for room in range(500, 40_000, 1_500):
        monkeypatch.setattr(html_cases, "CONVERSATION_BYTES", room)
        source = html.render_page(ran, run)
        seen += [anchor for anchor in folds(source) if anchor not in seen]
        page = Page(source)
        anchors = {f"#{attributes.get('id')}" for _, attributes in page.elements}
        assert {link["href"] for link in page.all("a") if "href" in link} <= anchors
        assert ("To stay quick" in page.text) == ("This page has no room" in page.text)
    turns = ("trial-1", "trial-2", "pair-1", "pair-2")
    assert [{anchor.split("-", 2)[2] for anchor in seen[: 4 * n]} for n in (1, 2, 3, 4)] == [
        set(turns[:n]) for n in (1, 2, 3, 4)
    ]


def test_what_has_no_room_is_named_with_a_command_that_prints_it(pytester, replayer, monkeypatch):
    monkeypatch.setattr(html_cases, "FURTHER_TRIALS", 2)
    pytester.mkdir("cases")
    ran, run = with_duels(pytester.path, ["A"], pairs=3)
    text = Page(html.render_page(ran, run)).text
    for part in (
        "no room for 4 trials",
        "no room for trials 4, 5.",
        "no room for the control's trials 2, 3.",
    ):
        assert part in text
    own, control = (shlex.split(command)[1:] for command in re.findall("Read one with (.*)", text))
    assert "Answer of A, trial 4." in replayer(*own).out
    assert "Answer of A, control 2." in replayer(*control).out


def test_a_damaged_trial_and_half_a_pair_are_shown_as_such(tmp_path):
    ran, run = with_duels(tmp_path, ["A"], pairs=2)
    run.trial_path("A", 2, control=True).write_text("{")
    text = Page(html.render_page(ran, run)).text
    for part in ("control 2: unreadable", "cannot be shown", "The control has no trial in this pair"):
        assert part in text
    assert "Answer of A, trial 4." in text


def test_a_never_check_that_broke_in_a_second_look_leads_a_page_of_green_cases(tmp_path):
    gate = GateResult(suite_trials=TrialTotals(trials=2))
    cases = [case(f"C-{n:03}", box("B0")) for n in range(200)]
    ran = summary_of(*cases, ok=False, gate=gate, problems=["C-199 broke a `never` check in trial 2"])
    run = store(tmp_path, ran)
    for name in ("C-100", "C-199"):
        add_trial(run, name, 2, purpose="second_look", confirms={"B0": 0})
    trial = run.trial("C-199", 2)
    trial.checks[0].forbidden = True
    run.replace_trial(trial)
    source = html.render_page(ran, run)
    assert next(anchor for anchor, is_open in folds(source).items() if is_open) == "case-1-trial-2"
    top, _, rest = Page(source).text.partition("Cases by checkboxes")
    assert ("trial 2: forbidden" in top, "C-100" in top) == (True, False)
    assert rest.index("Answer of C-199, trial 2.") < rest.index("The pool was scaled")


def test_after_a_slip_one_click_reaches_a_failing_trial(pytester, approved_suite, browser, replayer):
    suite = approved_suite(10)
    suite.agent.becomes(halved(suite.cases[3:], 2))
    assert pytester.runpytest("--replayer-control=old").ret == 1
    assert summary(pytester.path)["gate"]["slipped"]
    own = suite.trials("planned", "confirming", "second_look", "suite_duel")
    failing = [each for each in own if each["checks"][0]["status"] == "not_met"]
    assert {"second_look", "suite_duel"} <= {each.get("purpose") for each in failing}

    browser.open(run_folders(pytester.path)[-1] / "report.html")
    suspects = sorted({each["case"] for each in failing})
    assert sorted(browser.texts(".grid .id")[: len(suspects)]) == suspects
    read = browser.text(".case[open] .commands code", "replayer show")
    shown = replayer(*shlex.split(read)[1:]).out
    assert (BAD in shown, "counts against the run: fell short in" in shown) == (True, True)
    assert "fell short" in browser.on_screen(".topic .chip")[0]
    browser.click(".topic .chip")
    assert "fell short" in browser.focused()
    assert browser.on_screen(".trial[open] .agent .text")[0] == BAD
    browser.click(".topic .chip[href*=suite-pair]")
    assert re.match(r"Pair \d+ the change fell short .* the control met", browser.focused())
    # Nothing that was stored is missing.
    browser.run("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    browser.settle()
    shown = browser.run(
        """[...document.querySelectorAll(".case")].flatMap((section) =>
            [...section.querySelectorAll(".trial:not(.pair) > summary > b, .sides h4")].map((name) =>
                `${section.querySelector(".id").textContent} ${name.textContent.toLowerCase()}`))"""
    )
    for each in (each for each in own if each["case"] in suspects):
        side = "the control's " if each.get("control") else "(the change's )?"
        assert any(re.match(rf"{each['case']} {side}trial {each['number']}\b", name) for name in shown)
