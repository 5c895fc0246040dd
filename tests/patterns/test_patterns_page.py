"""The patterns page, used in a browser."""

import pytest

from tests.patterns.world import World, restarts, skips_logs, talk
from tests.support.browser import DESKTOP, PHONE
from tests.support.example_history import assert_readable

RED = "Name the cause; 说明 root cause: not said (cpu-spike)"


@pytest.fixture
def example(example_history, patterns, monkeypatch):
    monkeypatch.chdir(example_history)
    patterns("list", "--html", "patterns.html")
    return example_history / "patterns.html"


def test_the_example_is_readable_and_each_link_leads_to_its_pattern(example, browser):
    browser.open(example, PHONE)
    names = browser.texts(".patterns a")
    assert (names[0], len(names), len(set(names))) == (RED, 5, 5)
    for index, name in enumerate(names):
        browser.click(".patterns a", nth=index)
        assert browser.on_screen(":focus h3") == [f"{name} candidate"]
    assert_readable(browser)


@pytest.mark.parametrize("look", [(PHONE, "light"), (DESKTOP, "dark")])
def test_from_a_red_case_to_the_miss_that_made_it_red(example, browser, look):
    browser.open(example, *look)
    browser.press("/", *"gh-229")
    assert browser.texts(".patterns a") == [RED, "calls activity_hub: not called (cpu-spike)"]
    assert (browser.text(".found"), len(browser.texts(".pattern"))) == ("2 of 5 patterns", 2)
    browser.press(*" failed", "Enter")
    assert (browser.text(".found"), browser.on_screen(":focus h3")) == (
        "1 of 5 patterns",
        [f"{RED} candidate"],
    )
    sample = browser.text(".sample", "GH-229")
    assert 'Name the cause missed; made the case red\n\nthe last answer does not have "scale-in"' in sample
    assert "Activity Hub" not in sample
    browser.press("Tab", "Tab", "Enter")
    assert "Activity Hub mended by a follow-up\n" in browser.text(".sample", "GH-229")
    browser.press("Shift+Tab", "Enter")
    assert browser.on_screen(":focus a") == [RED]

    for typed, found in [("tag:lock-contention", 1), ("iss-0043", 1), ("known", 2), ("candidate", 5)]:
        browser.type(".finder input", typed)
        assert browser.text(".found") == f"{found} of 5 patterns"
    browser.type(".finder input", "approved")
    assert ("No pattern matches" in browser.text(".nothing"), browser.texts("h2")) == (True, ["Patterns"])


def test_300_cases(pytester, patterns, browser):
    ids = [f"INC-{number}" for number in range(299)] + ["long-id-" * 10 + "end"]
    world = World(pytester.path, ids)
    for number, case in enumerate(ids[260:]):
        world.case(case, tags=[f"场景-{number}"])
    world.play(skips_logs, ids[:21])
    world.play(restarts, ids[21:260])
    world.play(lambda case: talk("Load.", "</script><img src=x>" * 9), ids[260:])
    patterns("list", "--html", "patterns.html")
    browser.open(pytester.path / "patterns.html", PHONE)
    browser.type(".finder input", "inc-259")
    assert browser.texts(".patterns a") == ["never calls restart: called restart (latency)"]
    browser.press("Escape")
    browser.click(".patterns a", "calls logs: not called (latency)")
    assert browser.text(":target h4").startswith("Samples from 3 of its 21 cases")
    browser.click(":target summary", "18 more cases")
    assert sorted(browser.texts(":target .id")) == sorted(ids[:21])
    assert_readable(browser, [(PHONE, "dark"), (DESKTOP, "light")])
    assert browser.run("document.images.length") == 0
