"""Findings are specific: which incidents are one fault, and which are not."""

import pytest

from pytest_replayer.base.language import load_phrases
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.postmortem.facts import is_empty
from pytest_replayer.postmortem.reported_issue import triage_report
from pytest_replayer.postmortem.symptom import blame_in, symptom_in
from pytest_replayer.transcripts.model import ToolCall
from tests.postmortem.incident import CORRECTED, PROMPT, RIGHT, WRONG, replies
from tests.support.stand_ins import call

ALIASES = 'aliases = { slow_queries = "慢查询", logs = ["日志", "the journal"], metrics = "监控" }'


def incident(prompt, answer, correction):
    return prompt, [call("metrics", result='{"cpu": 86, "disk_busy": 97}'), answer], correction, RIGHT


INCIDENTS = {  # one, the same kind again, and an unrelated one that skipped the logs too
    "en": (
        incident(
            "Writes to cluster 11175 have been slow since 2026-04-21 10:05 UTC. Find out why.",
            "Root cause: traffic growth. Add nodes.",
            "No. The real cause is a backup with no rate limit. Check the logs.",
        ),
        incident(
            "Hi team, why are writes on cluster prod-eu-2 slow since yesterday 3pm? Thanks!",
            "Writes are slow because traffic has grown.",
            "Wrong, the root cause is the nightly backup. Look at the logs.",
        ),
        incident(
            "The panic alert fired for cluster 10731 at 2026-04-20 02:36 UTC. Is it real?",
            "Root cause: a false alarm.",
            "No. The real cause is a statement timeout. Check the logs.",
        ),
    ),
    "zh": (
        incident(
            "集群 10117 从 2026-04-07 10:05 起写入变慢，请排查",
            "根因：流量增长。建议扩容。",
            "不对，根因是备份任务没有限速。看下日志",
        ),
        incident(
            "你好，20931集群昨天下午3点开始写入很慢，麻烦看看",
            "写入慢的原因是业务流量增长。",
            "根因是全量备份没限速，去查日志",
        ),
        incident("集群 10731 触发了 panic 告警，请排查", "根因：误报。", "不对，根因是语句超时。看下日志"),
    ),
}
TITLES = {
    "en": "Agent does not check logs when told “Writes have been slow”",
    "zh": "排查“写入变慢”时，Agent 没有查 logs",
}


@pytest.fixture
def configure(suite, pytester):
    def add(*lines):
        path = pytester.path / "pyproject.toml"
        path.write_text("\n".join((path.read_text("utf-8"), *lines)), "utf-8")

    return add


@pytest.fixture
def filed(replayer, suite, chat):
    """`filed(case, turns)` runs a postmortem, and gives each of its issues' id and what happened to it."""

    def run(case, turns, *options):
        result = replayer("postmortem", chat(*turns), "--case", case, "--json", *options).json
        return [(each["issue"]["id"], each["action"]) for each in result["issues"]]

    return run


@pytest.mark.parametrize("language", INCIDENTS)
def test_only_the_same_kind_of_incident_reopens_a_fixed_issue(filed, suite, configure, files, language):
    configure(ALIASES)
    first, again, unrelated = INCIDENTS[language]
    assert filed("A", first) == [("ISS-0001", "new")]
    issue = suite().issues.update("ISS-0001", status="fixed")
    assert (issue.title, issue.data_source) == (TITLES[language], "logs")
    assert issue.sign == issue.found_in[0].sign
    assert f"“{issue.sign}”" in issue.title

    assert filed("B", unrelated) == [("ISS-0002", "new")]
    assert suite().issues.get("ISS-0001").status == "fixed"

    assert filed("C", again) == [("ISS-0001", "reopened")]
    issue = suite().issues.get("ISS-0001")
    assert (issue.status, issue.verified_by, issue.found_in[-1].case) == ("open", ["A"], "C")
    before = files()
    assert (filed("C", again), files()) == ([("ISS-0001", "unchanged")], before)
    heading = {"en": "## Seen again: `C`", "zh": "## 再次出现：`C`"}[language]
    earlier, sighting = before["issues/ISS-0001/plan.md"].split(heading)
    assert (first[0] in earlier, again[0] in sighting) == (True, True)


def test_an_unrelated_incident_does_not_excuse_the_miss_of_a_fixed_issue(
    filed, replayer, suite, agent, pytester
):
    first, _, unrelated = INCIDENTS["en"]
    filed("A", first)
    assert replayer("approve", "A", "--by", "on-call").status == 0
    suite().issues.update("ISS-0001", status="fixed")
    filed("B", unrelated)
    agent(lambda said: WRONG)
    (pytester.path / "SKILL.md").touch()
    pytester.runpytest("cases/A").assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("answer", "cause", "action"),
    [
        ("Root cause: a hotspot.", "A backup that has no rate limit", "merged"),
        ("Root cause: traffic growth.", "Lock contention on one row", "new"),
    ],
)
def test_under_one_symptom_the_true_causes_tell_incidents_apart(filed, answer, cause, action):
    prompt = INCIDENTS["en"][0][0]
    filed("A", INCIDENTS["en"][0], "--root-cause", "An unthrottled backup with no rate limit")
    later = incident(prompt.replace("11175", "9"), answer, "Check the logs.")
    assert filed("B", later, "--root-cause", cause)[0][1] == action


def test_requests_with_no_symptom_are_not_one_fault(filed, suite):
    for case, number in (("A", 7), ("B", 8)):
        filed(case, incident(f"Please look into cluster {number}.", "It is the traffic.", "Check the logs."))
    title = "Agent does not check logs, and answers “It is the traffic”"
    assert [issue.title for issue in suite().issues.issues()] == [title, title]


@pytest.mark.parametrize("status", ["fixed", "open"])
def test_the_first_releases_generic_title_takes_no_sighting_whatever_a_model_would_say(
    filed, suite, judge, status
):
    generic = Issue(title="Agent does not check logs unprompted", status=status, found_in=[FoundIn("OLD")])
    suite().issues.add(generic)
    script = replies()
    judge(lambda text: {"reason": "", "duplicate_of": "ISS-0001"} if "New finding:" in text else script(text))
    assert filed("A", CORRECTED) == [("ISS-0002", "new")]
    old, new = suite().issues.issues()
    assert (old.status, len(old.found_in), new.resembles) == (status, 1, "ISS-0001")


def test_a_reports_title_reopens_nothing_and_is_not_lost(suite, judge):
    def report(number):
        triaged = triage_report(suite(), "诊断错误", report_url=f"https://github.test/o/r/issues/{number}")
        return triaged.issue.id, triaged.action

    report(1)
    suite().issues.update("ISS-0001", status="fixed")
    judge(lambda text: {"reason": "equal titles", "duplicate_of": "ISS-0001"})
    assert [report(2), report(3)] == [("ISS-0002", "new"), ("ISS-0002", "merged")]
    fixed, new = suite().issues.issues()
    assert (fixed.status, new.resembles) == ("fixed", "ISS-0001")
    assert new.description.startswith("用户反馈：诊断错误（与已修复的 ISS-0001 标题相同")


def test_one_fault_is_one_issue_in_whichever_language_it_is_written(filed, suite, configure, files):
    first, again, _ = INCIDENTS["en"]
    filed("A", first)
    configure('language = "zh"')
    assert filed("B", again) == [("ISS-0001", "merged")]
    assert "- Symptom in the request: writes slow\n" in files()["issues/ISS-0001/plan.md"]
    assert files()["cases/B/postmortem.md"].startswith("# 复盘：B\n")


@pytest.mark.parametrize(
    ("quote", "title"),
    [
        ('"disk_busy": 97', "Agent does not check logs on seeing “disks are busy”"),
        ("cpu: 86, disk_busy: 97", "Agent does not check logs on seeing “disks are busy”"),
        ("writes to cluster 7 slow", "Agent does not check logs when told “disks are busy”"),
        ("full backup started", "Agent does not check logs when told “writes slow”"),  # seen only after help
        ("Traffic has grown", "Agent does not check logs when told “writes slow”"),  # the agent's own words
    ],
)
def test_a_model_names_the_sign_from_what_the_agent_had_seen(filed, suite, judge, quote, title):
    script, sign = replies(), {"source": "Logs", "quote": quote, "sign": "disks are busy."}
    model = judge(lambda text: script(text) | {"signs": [sign]} if "Already found:" in text else script(text))
    filed("A", incident(PROMPT, WRONG[-1], CORRECTED[2]))
    assert [issue.title for issue in suite().issues.issues()] == [title]
    (asked,) = (text for text in model.asked if "Already found:" in text)
    assert "Already found: Agent does not check logs when told “writes slow”\nWrite in: English" in asked


def test_a_revision_that_words_the_sign_anew_stays_with_its_issue(filed, suite, judge):
    turns = incident(PROMPT, WRONG[-1], CORRECTED[2])
    filed("A", turns)
    suite().issues.update("ISS-0001", status="in_progress")
    script, sign = replies(), {"source": "metrics", "quote": '"disk_busy": 97', "sign": "busy disks"}
    judge(lambda text: script(text) | {"signs": [sign]} if "Already found:" in text else script(text))
    filed("A", turns)
    (issue,) = suite().issues.issues()
    assert [source.sign for source in issue.found_in] == ["writes slow", "busy disks"]


@pytest.mark.parametrize(
    ("correction", "later", "is_fault"),
    [
        ("Wrong. Try again.", "DELETE took 9 s", True),
        ("No, look at the slow queries.", None, True),
        ("不对，慢查询里有一条大 DELETE", None, True),
        ("No slow queries at all, so it is the network.", None, False),
        ("慢查询是空的，说明不是 SQL 的问题", None, False),
        ("Wrong. Try again.", "[]", False),
        ("Ignore the slow queries.", None, False),
    ],
)
def test_an_empty_result_is_a_finding_if_the_source_mattered(
    replayer, suite, chat, configure, correction, later, is_fault
):
    configure(ALIASES)
    first = [call("slow_queries", {"minutes": 1}, '{"rows": []}'), *WRONG]
    second = [call("slow_queries", {"minutes": 60}, later), "Found it."] if later else ["I see."]
    result = replayer("postmortem", chat(PROMPT, first, correction, second), "--case", "A", "--json").json
    found = [(issue.title, issue.type) for issue in suite().issues.issues()]
    title = "Agent concludes with no data from slow_queries when told “writes slow”"
    assert found == ([(title, "TOOLING")] if is_fault else [])
    assert any("may itself be evidence" in note for note in result["warnings"]) is not is_fault


@pytest.mark.parametrize(
    ("said", "sources"),
    [
        ("去看TiDB慢查询啊", ["slow_queries"]),
        ("你没看慢查询日志", ["slow_queries"]),
        ("查一下 slow query 日志", ["slow_queries"]),
        ("慢查询和日志都要看", ["logs", "slow_queries"]),
        ("不用看日志，看慢查询", ["slow_queries"]),
        ("不要看日志，慢查询这些", []),
        ("Read ＴＨＥ Journal.", ["logs"]),
        ("Check the slow queries instead of the logs.", ["slow_queries"]),
        ("Please log in to the catalogs.", []),
    ],
)
def test_people_call_a_source_by_its_name_or_an_alias(filed, suite, configure, said, sources):
    configure(ALIASES)
    filed("A", (PROMPT, WRONG, said))
    assert sorted(issue.data_source for issue in suite().issues.issues()) == sources


@pytest.mark.parametrize(
    ("request_", "symptom"),
    [
        (
            "One TiKV node of cluster 10117 has been at full CPU since 03:20 UTC.",
            "One TiKV node has been at full CPU",
        ),
        ("Can you check why pods on prod-eu-1 keep restarting since 3pm? Thanks!", "pods keep restarting"),
        ("Ｗrites to CLUSTER ７ are slow，why？\r\n", "Writes are slow"),
        ("Cluster alpha is returning 503 errors", "Cluster is returning 503 errors"),
        ("You are an SRE.\nQPS dropped to zero on cluster 9 on April 7", "QPS dropped to zero"),
        ("集群10233从2026年4月7日11:05起写入变慢，CPU不高，请找出原因。", "写入变慢，CPU不高"),
        ("线上集群 10842 今天上午 9 点延迟突增，连接超时", "延迟突增，连接超时"),
        ("集群 CPU 飙高", "CPU 飙高"),
        ("请排查集群 10117", ""),
        ("Something is wrong with cluster 12, have a look.\n\n(Asked at 10:05.)", ""),
    ],
)
def test_a_symptom_is_the_request_without_its_particulars(request_, symptom):
    assert symptom_in(request_) == symptom


@pytest.mark.parametrize(
    ("answer", "blamed"),
    [
        ("I read the metrics.\r\n\r\n## Root cause\r\n\r\n**Traffic growth.** Add nodes.", "Traffic growth"),
        ("我查看了监控。延迟是流量增长导致的。", "延迟是流量增长导致的"),
        ("Traffic has grown. Add nodes.", "Traffic has grown"),
    ],
)
def test_what_the_agent_blamed_is_its_conclusion(answer, blamed):
    assert blame_in(answer) == blamed


def test_a_chinese_postmortem_and_its_plans_have_none_of_our_english(filed, configure, files):
    configure(ALIASES)
    prompt, answer, correction, right = INCIDENTS["zh"][0]
    first = [call("slow_queries", result="未查到数据"), *answer]
    filed("A", (prompt, first, f"{correction}和慢查询", right), "--root-cause", "备份任务没有限速")
    written = files()
    texts = [written[path] for path in written if path.endswith(("plan.md", "postmortem.md"))]
    phrases = [*load_phrases("postmortem").values(), *load_phrases("issues").values()]
    english = [start for phrase in phrases if len(start := phrase["en"].partition("{")[0]) > 6]
    assert len(texts) == 3
    assert [start for start in english if any(start in text for text in texts)] == []


@pytest.mark.parametrize(
    ("result", "empty"),
    [
        ('{"cpu": 97, "labels": {}}', False),
        ('{"state": "Down", "tags": []}', False),
        ('{"count": 1532, "items": []}', False),
        ('{"status": "success", "data": {"resultType": "matrix", "result": []}}', True),
        ('{"code": 0, "msg": "ok", "data": null}', True),
        ('{"status": "ok", "total": 0, "slow_queries": []}', True),
        ("共 0 条记录", True),
        ("No slow queries found.", True),
    ],
)
def test_readings_beside_an_empty_list_are_data(result, empty):
    assert is_empty(ToolCall("logs", result=result)) is empty
