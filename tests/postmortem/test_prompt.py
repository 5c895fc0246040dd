"""A draft's prompt holds the person's words, and nothing that a harness added."""

import datetime

import pytest

from pytest_replayer.cases.model import today
from tests.postmortem.incident import CORRECTED, PROMPT, RIGHT, WRONG

DATED = "Why were writes slow on 2026-04-21 at 10:05?"
ASKED_AT = "\n\n(Asked at 2026-04-21 10:30:07+00:00.)"
HOLMES = (
    "\n\n<system-reminder>\nKeep a list of tasks.\n</system-reminder>\n\n# Runbook Selection\n\n"
    "Fetch a runbook if one fits.\n\n## Catalog\n* slow-writes\n\n"
    "When querying tools, always query for the relevant time period. The current UTC date and time are "
    "2026-04-21 10:30:07.123456+00:00. The current UTC timestamp in seconds is 1776767407.\n"
    "When users mention dates without years, assume the current year."
)


@pytest.mark.parametrize(
    ("sent", "prompt"),
    [
        (DATED + HOLMES, DATED),
        ("Slow for the last hour." + HOLMES, "Slow for the last hour." + ASKED_AT),
        (PROMPT + HOLMES[HOLMES.index("\n\nWhen querying") :].replace("\n", "\r\n"), PROMPT + ASKED_AT),
        ("写入很慢" + HOLMES, "写入很慢\n\n（提问时间：2026-04-21 10:30:07+00:00）"),
        (f"Current time: Tuesday, April 21, 2026 10:30 AM (UTC)\n{DATED}", DATED),
        (
            "【当前时间：2026年4月21日 10:30】刚才写入很慢",
            "刚才写入很慢\n\n（提问时间：2026年4月21日 10:30）",
        ),
        (
            f"<environment_context>\n<current_date>2026-04-21</current_date>\n</environment_context>\n{PROMPT}",
            f"{PROMPT}\n\n(Asked at 2026-04-21.)",
        ),
        (
            f"# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n{DATED}",
            DATED,
        ),
        (f"<user_info>\nOS: linux\n</user_info>\n<user_query>\n{DATED}\n</user_query>", DATED),
        *(
            (own, own)
            for own in (
                "<alert>\ndisk 99%\n</alert>\nWhy?",
                "The current time is 2026-04-21 10:30 and the node says 09:12. Why?",
                "今天 2026-04-21 写入很慢",
            )
        ),
    ],
)
def test_only_the_persons_words_and_the_time_that_they_need(replayer, suite, chat, sent, prompt):
    replayer("postmortem", chat(sent, *CORRECTED[1:]), "--case", "T-1")
    assert suite().suite.case("T-1").prompt == prompt
    if prompt != sent:
        assert replayer("lint", "--strict").status == 0


def test_the_time_outlasts_a_revision_and_a_correction_is_read_without_the_harness(replayer, suite, chat):
    sent = f"<system-reminder>\nToday's date is 2026-04-21.\n</system-reminder>\n{PROMPT}"
    source = chat(sent, WRONG, f"Root cause: a backup{HOLMES.replace('slow-writes', 'slow_queries')}", RIGHT)
    replayer("postmortem", source, "--case", "T-1")
    replayer("approve", "T-1", "--by", "on-call")
    case = suite().suite.case("T-1")
    assert [str(check) for check in case.checks] == ["calls: logs"]
    assert "(Asked at 2026-04-21.)" in (case.path.parent / "postmortem.md").read_text()


@pytest.mark.parametrize("days_ago", [0, 9])
def test_a_new_draft_passes_strict_lint_until_half_its_time_is_gone(
    replayer, suite, chat, pytester, days_ago
):
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write("\nretention_days = 14\n")
    prompt = f"Slow since {today() - datetime.timedelta(days_ago)} 10:05."
    replayer("postmortem", chat(prompt, *CORRECTED[1:]), "--case", "T-1")
    assert replayer("lint", "--strict").status == 0
    replayer("approve", "T-1", "--by", "on-call")
    assert replayer("lint", "--strict").status == 0
    path = pytester.path / "cases/cases.yaml"
    path.write_text(path.read_text().replace(f'"{today()}"', str(today() - datetime.timedelta(15))))
    assert "the case expires on" in replayer("lint", "--strict").out
