"""A cause comes from a person: picked by a model, or suggested by its wording until somebody confirms it."""

import itertools
import json
import shutil

import pytest

from pytest_replayer.postmortem.approve_draft import approve
from pytest_replayer.postmortem.create_or_revise import revise_postmortem
from pytest_replayer.postmortem.find_cause import suggested_cause
from pytest_replayer.postmortem.root_cause import Remark
from tests.postmortem.incident import CORRECTED, PROMPT, WRONG, picks, replies
from tests.postmortem.test_saving import killed_at

FIRST_ANSWER = "**Root cause: Traffic growth.** The workload has outgrown the cluster."
NAMED = "The root cause is a ScaleResourcePool request."
NO_CAUSE = [
    "The root cause is hard to say",
    "Root cause: pending investigation",
    "客户说是网络抖动导致的，但我不信",
]


def suggestion(*texts):
    cause = suggested_cause([Remark(text, "a person", FIRST_ANSWER) for text in texts], FIRST_ANSWER)
    return cause and cause.core


@pytest.fixture
def postmortem(replayer, suite, chat):
    """`postmortem(what a person replied, *options)` gives the result for case T-1."""
    return lambda said, *options: (
        replayer("postmortem", chat(PROMPT, WRONG, said, "OK"), "--case", "T-1", "--json", *options).json
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("The root cause is a backup. Check the logs.", "a backup."),
        ("No, the REAL CAUSE was the weekly backup job.", "the weekly backup job."),
        ("You said traffic, but the actual cause is a backup.", "a backup."),
        ("**Root cause:** missing index on orders", "missing index on orders"),
        ("### Actual root cause\r\n\r\nA backup filled the disks.", "A backup filled the disks."),
        ("RCA: expired TLS cert on pd-1", "expired TLS cert on pd-1"),
        ("The real cause is a backup, can you check the logs?", "a backup"),
        ("The root cause is not enough connections.", "not enough connections."),
        ("The root cause is the wrong index being picked.", "the wrong index being picked."),
        ("Root cause: pending compactions piled up.", "pending compactions piled up."),
        ("Root cause was approx. 40k idle connections.", "approx. 40k idle connections."),
        ("The root cause is a backup. By the way, Monday's outage was caused by DNS.", "a backup."),
        ("Root cause:\n- a backup\n- a paused compaction. Nobody saw it.\n\nPlease redo it.",
         "a backup; a paused compaction. Nobody saw it."),
        ("The root causes are:\r\n1. A backup.\r\n2. A paused compaction.", "A backup. A paused compaction."),
        ("Root cause: 1. A backup. 2. A paused compaction. Thanks.", "A backup. A paused compaction."),
        ("不对，根因是备份占满了磁盘。顺便说一下，上周的告警是探针导致的。", "备份占满了磁盘。"),
        ("@evolver-bot 根本原因：缺少索引", "缺少索引"),
        ("根因是缓存失效，请求全打到了库上", "缓存失效，请求全打到了库上"),
        ("根因是没有索引", "没有索引"),
        ("根因是大概三百个连接泄漏，如果超时就不释放", "大概三百个连接泄漏，如果超时就不释放"),
        ("根因是备份任务，你再看看日志是不是这样？", "备份任务"),
        ("根因有两个：\n１、证书过期\n２、客户端无限重试", "证书过期；客户端无限重试"),
        ("根因有两点：一是证书过期。二是客户端无限重试。请更新。", "一是证书过期。二是客户端无限重试。"),
    ],
)  # fmt: skip
def test_an_explicit_form_suggests_a_cause(text, named):
    assert suggestion(text) == named


@pytest.mark.parametrize(
    "text",
    [
        "No, that's wrong. Look at Activity Hub.",
        "Is the root cause a backup?",
        "The root cause is a backup?",
        "It was caused by a backup.",
        "The root cause is not traffic.",
        "I don't think the root cause is traffic.",
        "The root cause is still unknown.",
        "Your root cause is wrong.",
        "The agent said the root cause is traffic.",
        "Yes, the root cause is traffic growth. Thanks!",
        "Root cause: Traffic growth.",
        "> The root cause is load.\n\nNo.",
        "```\nRoot cause: java.io.IOException\n```",
        "### Root cause\n\n_No response_",
        "### Root cause\n\n### Steps\n\nAsk again.",
        "Ping me when the root cause is clear.",
        "Root cause analysis is due tomorrow.",
        "I need the root cause: keep digging.",
        "你说根因是流量增长，不对",
        "客户说，根因是网络抖动",
        "根因是啥",
        "根因：待排查",
        "根因是备份吧",
        "请给出根因：要有证据",
    ],
)
def test_nothing_else_does(text):
    assert suggestion(text) is None


def test_the_latest_statement_stands_and_agreeing_is_none():
    said = (
        "The root cause is a backup.",
        "The root cause is a compaction.",
        "OK, the root cause is traffic growth.",
    )
    assert suggestion(*said) == "a compaction."


@pytest.mark.parametrize("said", NO_CAUSE)
def test_no_cause_is_invented(postmortem, said):
    result = postmortem(said)
    assert (result["root_cause"], result["issues"]) == ("", [])


def test_a_model_sees_every_sentence_and_may_pick_several(postmortem, judge):
    script = replies()
    asked = judge(
        lambda text: picks(text, "大概", "如果") if "Which sentences" in text else script(text)
    ).asked
    result = postmortem(
        "不对。\n1. 大概六小时前缩了容\n2. 如果赶上早高峰，CPU 可能就不够。\n周五的例会改期了。"
    )
    assert (result["root_cause"], result["is_suggested"]) == (
        "大概六小时前缩了容；如果赶上早高峰，CPU 可能就不够。",
        False,
    )
    assert all(part in asked[0] for part in (WRONG[1], '[1]: "不对。"', '[4]: "周五的例会改期了。"'))


@pytest.mark.parametrize(
    ("said", "kind", "taken"),
    [
        ("A backup ate the I/O.", "cause", "confirmed"),
        ("A backup ate the I/O.", "doubted", "suggested"),
        ("The root cause is a backup.", "no_cause", "suggested"),
        ("That's wrong.", "no_cause", None),
        ("So it is traffic.", "agreement", None),
        *((said, "doubted", None) for said in NO_CAUSE),
        (NO_CAUSE[2], "cause", "suggested"),
    ],
)
def test_a_pick_counts_only_if_a_second_look_bears_it_out(postmortem, judge, said, kind, taken):
    judge(replies(cause=said, kind=kind))
    result = postmortem(said)
    assert (result["root_cause"], result["is_suggested"]) == (said if taken else "", taken == "suggested")
    assert (bool(result["issues"]), bool(result["scores"][0]["value"])) == (taken == "confirmed",) * 2


def test_approving_a_models_doubtful_pick_scores_it_and_files_its_issue(postmortem, judge, suite):
    judge(replies(cause="backup", kind="doubted"))
    postmortem("A backup ate the I/O.")
    case, _ = approve(suite(), "T-1", "on-call")
    assert ([box.issues for box in case.checkboxes], case.judged) == ([["ISS-0001"]], True)
    assert "| Root cause | 2 |" in (case.path.parent / "postmortem.md").read_text()


def test_a_number_that_no_sentence_has_gives_no_cause(postmortem, judge):
    script = replies()
    judge(
        lambda text: {"reason": "A backup", "numbers": [0, 9]} if "Which sentences" in text else script(text)
    )
    assert postmortem("Wrong.")["root_cause"] == ""


def test_a_suggestion_is_shown_as_one_and_files_nothing(replayer, suite, chat, files):
    ran = replayer("postmortem", chat(PROMPT, WRONG, NAMED, "OK"), "--case", "T-1")
    assert f"Suggested root cause, not confirmed: {NAMED}" in ran.out
    assert all("only suggested" in files()[f"cases/T-1/{name}"] for name in ("expected.md", "postmortem.md"))
    assert (suite().issues.issues(), "ScaleResourcePool" in files()["cases/cases.yaml"]) == ([], False)


@pytest.mark.parametrize("how", ["option", "correction", "approval"])
def test_confirming_it_files_the_issue_that_waited(postmortem, replayer, suite, files, how):
    postmortem(NAMED)
    if how == "option":
        postmortem(NAMED, "--root-cause", NAMED)
    elif how == "correction":
        revise_postmortem(suite(), "T-1", NAMED)
    else:
        assert "ISS-0001 (new)" in replayer("approve", "T-1", "--by", "on-call").out
    case, [issue] = suite().suite.case("T-1"), suite().issues.issues()
    assert (issue.severity, case.checkboxes[0].issues) == ("P1-high", [issue.id])
    assert (case.draft, case.extra["expected_root_cause"]) == (how != "approval", NAMED)
    assert not any("suggested" in text for name, text in files().items() if name.endswith(".md"))
    assert replayer("lint", "--strict").status == 0


def test_a_skipped_source_is_filed_at_once_and_weighs_more_once_the_cause_is_confirmed(replayer, suite, chat):
    replayer("postmortem", chat(*CORRECTED), "--case", "T-1")
    assert [issue.severity for issue in suite().issues.issues()] == ["P2-medium"]
    assert "no rate limit" not in suite().issues.plan(suite().issues.get("ISS-0001"))
    replayer("approve", "T-1", "--by", "on-call")
    assert [issue.severity for issue in suite().issues.issues()] == ["P1-high"]
    assert suite().suite.case("T-1").checkboxes[0].issues == ["ISS-0001"]


def test_the_cause_that_the_reviewer_wrote_wins_and_their_checkbox_stays(postmortem, suite, pytester):
    postmortem(NAMED)
    path, own = pytester.path / "cases/T-1/expected.md", "- [ ] Stay brief\n  - at most: 9 calls\n"
    edited = path.read_text().replace(NAMED, "max_connections was set to 10.") + own
    path.write_bytes(edited.replace("\n", "\r\n").encode())
    case, _ = approve(suite(), "T-1", "on-call", reserved_issue_ids=["ISS-0041"])
    assert [([*map(str, box.checks)], box.issues) for box in case.checkboxes] == [
        (["at most: 9 calls"], []),
        (["concludes: max_connections"], ["ISS-0042"]),
    ]
    assert "max_connections" in suite().issues.get("ISS-0042").title
    assert case.evidence_chain.startswith("1. The root cause above comes from the person who approved")


def test_a_checkbox_of_the_replaced_cause_cannot_be_approved(postmortem, replayer, pytester, files):
    postmortem(NAMED)
    path = pytester.path / "cases/T-1/expected.md"
    path.write_text(path.read_text().replace(NAMED, "A backup."))
    before, ran = files(), replayer("approve", "T-1", "--by", "on-call")
    assert (ran.status, "drafted for the replaced cause" in ran.err, files()) == (2, True, before)


@pytest.mark.parametrize("corrected", [False, True])
def test_a_checkbox_that_the_reviewer_wrote_for_the_cause_gets_its_issue(
    postmortem, suite, pytester, corrected
):
    postmortem("The root cause is a backup.")
    with (pytester.path / "cases/T-1/expected.md").open("a") as file:
        file.write("* [ ] Blame the backup\n    * concludes: backup")
    if corrected:
        revise_postmortem(suite(), "T-1", "The root cause is a backup.")
    case, _ = approve(suite(), "T-1", "on-call")
    assert (case.problems, [box.issues for box in case.checkboxes]) == ([], [["ISS-0001"]])
    assert "suggested" not in case.path.read_text()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_approval_that_is_killed_at_any_write_is_finished_by_the_next(postmortem, suite, files, pytester):
    postmortem(NAMED)
    path = pytester.path / "cases/T-1/expected.md"
    path.write_text(path.read_text().replace(NAMED, "max_connections was set to 10."))
    shutil.copytree(pytester.path / "cases", pytester.path / "drafted")

    def job():
        approve(suite(), "T-1", "on-call")

    def visible():
        return {name: text for name, text in files().items() if not name.endswith(".json")}

    job()
    whole = visible()
    for step in itertools.count():
        for name in ("cases", "issues"):
            shutil.rmtree(pytester.path / name, ignore_errors=True)
        shutil.copytree(pytester.path / "drafted", pytester.path / "cases")
        if not killed_at(step, job):
            break
        job()
        assert visible() == whole, step
    assert step > 6
    assert json.loads(files()["cases/T-1/postmortem.json"])["finished"]
