import datetime
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.cases.expected import parse_case
from pytest_replayer.cases.lint import lint_case
from pytest_replayer.cases.model import today
from pytest_replayer.postmortem.analysis import Drafter
from pytest_replayer.postmortem.draft import draft_text
from pytest_replayer.postmortem.facts import is_empty
from pytest_replayer.postmortem.root_cause import stated
from pytest_replayer.postmortem.stored import Postmortem, PostmortemInputs
from pytest_replayer.run.follow_ups import templates
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from tests.postmortem.incident import CORRECTED, CORRECTION, PROMPT, RIGHT, WRONG, finding, replies
from tests.support.servers import Reply
from tests.support.stand_ins import call
from tests.support.suites import KEYS

PIECES = [
    *(
        "\n",
        "\r\n",
        " ",
        "---",
        "- [ ] x",
        "  - says: y",
        "draft: false",
        "```",
        "<!--",
        "-->",
        "## Root cause",
    ),
    *(
        "MISSING",
        "{{ $labels.pod }}",
        "${HOME}",
        " #1",
        "☐",
        "备份",
        "backup",
        "\x1b[31m",
        "\u2028",
        "1. ",
        "/",
    ),
]
MARKUP = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


def rubric(case):
    return [([str(check) for check in box.checks], box.issues) for box in case.checkboxes]


@given(prompt=MARKUP, cause=MARKUP, output=MARKUP)
def test_text_from_a_conversation_stays_text(prompt, cause, output):
    later = Message(
        "assistant", "Right.", calls=[ToolCall("logs", {}, f"x {output}"), ToolCall(output + "\n", {}, "")]
    )
    said = [Message("user", prompt), Message("assistant", "Wrong."), Message("user", "Again."), later]
    transcript, settings = Transcript(said), Settings()
    analysis = Drafter(transcript, stated(cause, "a person"), [], settings).analyse(None, None)
    inputs = PostmortemInputs(conversation="", messages=4)
    record = Postmortem(case="A", date=today(), inputs=inputs, analysis=analysis, transcript=transcript)
    case = parse_case(draft_text(record), Path("A/expected.md"), KEYS)
    assert (case.prompt, case.draft, case.extra) == (prompt, True, {})
    assert [len(box.checks) for box in case.checkboxes] == [1] * len(analysis.boxes)
    assert [f.message for f in lint_case(case, ()) if f.level != "warning"] == []
    assert case.evidence_chain.startswith("1. ")


def test_with_no_model_the_draft_runs_by_code_and_catches_the_mistake(replayer, suite, chat, files):
    result = replayer("postmortem", chat(*CORRECTED), "--case", "T-1", "--json").json
    case = suite().suite.case("T-1")
    assert (case.draft, case.prompt, case.root_cause) == (True, PROMPT, CORRECTION.removeprefix("No. "))
    assert rubric(case) == [(["calls: logs"], ["ISS-0001"])]
    assert result["check"] == (
        "The draft catches the mistake: the first answer misses its one checkbox. "
        "What the agent called after help meets checkbox 1."
    )
    assert "> The root cause is not checked." in files()["cases/T-1/expected.md"]
    assert ([score["value"] for score in result["scores"]], result["score"]) == (
        [None, 1, None, None, 5],
        None,
    )
    assert "- [ ] logs: only after help" in files()["cases/T-1/postmortem.md"]
    plan = files()["issues/ISS-0001/plan.md"]
    assert all(part in plan for part in (PROMPT, WRONG[1], "full backup started", "SKILL.md"))


def test_without_a_persons_cause_the_draft_is_incomplete_until_one_is_given(replayer, suite, chat):
    source = chat(PROMPT, WRONG, "check the logs", [RIGHT[0], "The root cause is a backup."])
    assert "no root cause" in replayer("postmortem", source, "--case", "T-1").out
    assert rubric(suite().suite.case("T-1")) == [(["calls: logs"], ["ISS-0001"])]
    refused = replayer("approve", "T-1", "--by", "on-call")
    assert (refused.status, "root cause is missing" in refused.err) == (2, True)
    replayer("postmortem", source, "--case", "T-1", "--root-cause", "A backup.")
    assert replayer("approve", "T-1", "--by", "on-call").status == 0
    assert (suite().suite.ids(), len(suite().issues.issues())) == (["T-1"], 1)


def test_the_cause_can_come_from_a_report(replayer, suite, chat, pytester):
    report = pytester.makefile(
        ".txt", report="Useless.\nThe root cause was a backup, as the slow query log shows."
    )
    replayer("postmortem", chat(PROMPT, WRONG), "--case", "T-1", "--report", report)
    case = suite().suite.case("T-1")
    assert case.root_cause.startswith("The root cause was a backup")
    assert rubric(case) == [(["calls: slow_queries"], ["ISS-0001"])]


def test_the_agents_conclusion_pasted_into_a_report_is_no_cause(replayer, suite, chat, pytester):
    conclusion = "The root cause is a compaction storm."
    source = chat(PROMPT, WRONG, "Look again.", conclusion)
    report = pytester.makefile(".txt", report=f"Still useless. It ended with this:\n\n{conclusion}")
    assert "Root cause: missing" in replayer("postmortem", source, "--case", "T-1", "--report", report).out


def test_our_own_follow_up_is_not_a_person(replayer, suite, chat):
    ours = templates(suite().settings, "en")[0].replace("{hints}", "- The cause is a backup.")
    result = replayer("postmortem", chat(PROMPT, WRONG, ours, RIGHT), "--case", "T-1", "--json").json
    assert (result["root_cause"], result["scores"][4]["reason"]) == ("", "0 interventions and 1 follow-up.")


def test_new_work_after_thanks_is_no_fault(replayer, suite, chat):
    replayer("postmortem", chat(PROMPT, WRONG, "Thanks. Now list today's errors.", RIGHT), "--case", "T-1")
    assert (suite().suite.case("T-1").checkboxes, suite().issues.issues()) == ([], [])


@pytest.mark.parametrize(
    ("opening", "prompt"),
    [
        (("Writes are slow.", "Which cluster, and since when?", "7"), "Writes are slow.\n\n7"),
        (("写入很慢", "请提供集群 ID。", "7"), "写入很慢\n\n7"),
        (("Hi!", "Hello. How can I help?", PROMPT), PROMPT),
        (("Writes are slow.", [], "It is cluster 7."), "Writes are slow.\n\nIt is cluster 7."),
    ],
)
def test_a_request_made_over_several_messages_is_one_prompt(replayer, suite, chat, opening, prompt):
    result = replayer("postmortem", chat(*opening, *CORRECTED[1:]), "--case", "T-1", "--json").json
    assert suite().suite.case("T-1").prompt == prompt
    assert rubric(suite().suite.case("T-1")) == [(["calls: logs"], ["ISS-0001"])]
    assert re.findall(r"\d", result["scores"][4]["reason"]) == ["1", "0"]  # interventions and follow-ups


def test_a_guess_that_ends_in_a_question_is_the_first_answer(replayer, suite, chat):
    source = chat(PROMPT, "Probably traffic. What else do you need?", "Check the logs.", RIGHT)
    replayer("postmortem", source, "--case", "T-1")
    case = suite().suite.case("T-1")
    assert (case.prompt, rubric(case)) == (PROMPT, [(["calls: logs"], ["ISS-0001"])])


def test_thanks_cost_no_efficiency(replayer, suite, chat):
    source = chat(*CORRECTED, "OK, thanks a lot!", "Welcome.", "好的，谢谢")
    assert replayer("postmortem", source, "--case", "T-1", "--json").json["scores"][4]["value"] == 5


def test_a_model_that_finds_no_cause_is_not_overruled_by_a_phrase(replayer, suite, chat, judge):
    judge(replies(cause=""))
    source = chat(PROMPT, WRONG, "Wrong. Hurry, because finance is waiting.", RIGHT)
    ran = replayer("postmortem", source, "--case", "T-1")
    assert "Root cause: missing" in ran.out
    assert "--root-cause TEXT" in ran.out


def test_a_rubric_that_the_first_answer_passes_is_useless_and_files_nothing(replayer, suite, chat):
    ran = replayer(
        "postmortem", chat(PROMPT, RIGHT), "--case", "T-1", "--root-cause", "A backup saturated the disks"
    )
    assert (ran.status, "useless" in ran.out, suite().issues.issues()) == (1, True, [])


@pytest.mark.parametrize(
    ("outage", "titles"), [("never", ["Tool logs fails: 503 for cluster N"]), ("503", [])]
)
def test_a_failing_tool_is_an_issue_unless_it_is_an_outage(replayer, suite, chat, pytester, outage, titles):
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write(f'\n[tool.replayer.tools.logs]\nfailed_when = "503"\noutage_when = "{outage}"\n')
    replayer("postmortem", chat(PROMPT, [call("logs", result="503 for cluster 10842"), "?"]), "--case", "T-1")
    assert [issue.title for issue in suite().issues.issues()] == titles


@pytest.mark.parametrize(
    ("result", "empty"),
    [
        *(
            (text, True)
            for text in (" ", "[]", "No results found.", '{"status": "ok", "data": {"result": []}}')
        ),
        *(
            (text, False)
            for text in ("0", '{"rows": [1], "errors": []}', '{"cpu": 9, "errors": []}', "No index")
        ),
    ],
)
def test_an_empty_result(result, empty):
    assert is_empty(ToolCall("logs", result=result)) is empty


def test_expiry_counts_from_the_incident_and_a_relative_time_is_flagged(replayer, suite, chat, pytester):
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write("\nretention_days = 30\n")
    assert (
        "relative time" in replayer("postmortem", chat("Slow for the last hour.", WRONG), "--case", "A").out
    )
    replayer("postmortem", chat("Slow since 2026-04-21 10:05.", WRONG), "--case", "B")
    expiries = [case.expires for case in suite().suite.cases()]
    assert expiries == [today() + datetime.timedelta(30), datetime.date(2026, 5, 21)]


def test_a_teams_template_replaces_ours_and_is_escaped(replayer, suite, chat, files, pytester):
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write('\npostmortem_template = "own.md"\n')
    pytester.makefile(".md", own="{{ case }} {{ nonsense }}")
    broken = replayer("postmortem", chat("<b>Why?</b>", WRONG), "--case", "T-1")
    assert (broken.status, "own.md: " in broken.err, files()) == (2, True, {})
    pytester.makefile(".md", own="{{ case }}: {{ prompt }}")
    replayer("postmortem", "chat.json", "--case", "T-1")
    assert files()["cases/T-1/postmortem.md"] == "T-1: &lt;b&gt;Why?&lt;/b&gt;"


def test_a_model_scores_and_finds_only_what_it_can_quote(replayer, suite, chat, judge):
    judge(replies(finding("Agent blames traffic unchecked"), finding("Invented", quote="never said at all")))
    result = replayer("postmortem", chat(*CORRECTED), "--case", "T-1", "--json").json
    assert ([score["value"] for score in result["scores"]], result["score"]) == ([2, 1, 2, 2, 5], 2.4)
    assert [issue.title for issue in suite().issues.issues()][1:] == ["Agent blames traffic unchecked"]
    assert "Left out 1 finding" in result["warnings"][0]
    _, cause, proposed = suite().suite.case("T-1").checkboxes
    assert cause.judged
    assert (proposed.issues, proposed.hints) == (["ISS-0002"], ["See the […] in the metrics."])


@pytest.mark.parametrize("picked", ["A backup saturates the disks", "check the logs"])
def test_a_model_cannot_supply_the_cause_or_a_score_without_evidence(replayer, suite, chat, judge, picked):
    judge(replies(finding("Agent guesses"), cause=picked, quote="A backup saturates", kind="no_cause"))
    source = chat(PROMPT, WRONG, "check the logs", RIGHT)
    result = replayer("postmortem", source, "--case", "T-1", "--json").json
    assert (result["root_cause"], [s["value"] for s in result["scores"]]) == ("", [None, 1, None, None, 5])
    assert rubric(suite().suite.case("T-1")) == [(["calls: logs"], ["ISS-0001"])]


def test_a_model_can_pick_a_statement_that_code_does_not_recognise(replayer, suite, chat, judge):
    judge(replies(cause="backup ate all the I/O"))
    source = chat(PROMPT, WRONG, "Sigh. Storage's backup ate all the I/O.", RIGHT)
    assert (
        replayer("postmortem", source, "--case", "T-1", "--json").json["root_cause"].startswith("Storage's")
    )


@pytest.mark.parametrize("reply", [{}, Reply({}, 401)])
def test_a_fault_of_the_model_is_an_error_and_writes_nothing(replayer, suite, chat, files, judge, reply):
    judge(lambda text: reply)
    assert (replayer("postmortem", chat(*CORRECTED), "--case", "T-1").status, files()) == (2, {})


def test_no_secret_is_written_sent_or_printed(replayer, suite, chat, files, judge, pytester):
    key = "sk-" + "a1" * 12
    asked = judge(replies(finding(f"Agent leaks {key}"))).asked
    source = chat(f"{PROMPT} {key}", WRONG, f"No. {key}", [call("logs", {"key": key}, key), key])
    report = pytester.makefile(".txt", report=key)
    ran = replayer(
        "postmortem", source, "--case", "T-1", "--root-cause", f"Key {key} expired", "--report", report
    )
    assert (ran.status, len(suite().issues.issues())) == (0, 2)
    assert key[:12] not in "".join([ran.out, *asked, *files().values()])


def test_every_public_transcript_gives_a_draft_that_is_sound_or_says_what_it_lacks(replayer, suite, corpus):
    sources = sorted(corpus.glob("transcripts/*/*"))
    for number, source in enumerate(sources):
        given = ["--root-cause", "A ScaleResourcePool request"] * (number % 2)
        ran = replayer("postmortem", source, "--case", f"T-{number}", *given)
        assert ran.status == 0, (source, ran)
    project = suite()
    assert len(project.suite.ids()) == len(sources) > 20
    for number in range(len(sources)):
        found = lint_case(project.suite.case(f"T-{number}"), project.issues.statuses())
        assert "error" not in [f.level for f in found], found
        assert any("root cause is missing" in f.message for f in found) is (number % 2 == 0)
    assert "root cause is missing" in replayer("lint").out
