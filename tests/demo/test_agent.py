import re
from pathlib import Path

import pytest
import yaml

CASES = Path(__file__).parents[2] / "cases"
PROMPTS = {case["issue_id"]: case["prompt"] for case in yaml.safe_load((CASES / "cases.yaml").read_bytes())}
CAUSES = {
    "O11Y-2328599": "Missing index",
    "O11Y-2179140": "Lock contention",
    "TCOC-5011": "Worker failure cascade",
    "TCOC-5019": "Known bug #66096",
    "TCOC-4964": "Variable IN lists",
    "O11Y-2298309": "Panic on a killed query",
    "O11Y-2392287": "One-off heavy query",
    "O11Y-2429368": "Statement timeout",
    "TCOC-5140": "Rolling restart",
    "GH-229": "Node scale-in",
    "O11Y-2426677": "Unindexed join",
    "O11Y-2328599-ws2": "Missing index",
}
EVERYWHERE = "Check the metrics, TopSQL, slow queries, logs and Activity Hub."
BACKUP = "Writes to cluster 11175 have been slow since 2026-04-21 10:05 UTC. Find out why."


def headline(answer):
    return answer.split("**")[1] if answer.startswith("**") else answer.splitlines()[0]


def remove(skill, start):
    lines = skill.read_text("utf-8").splitlines(keepends=True)
    [line] = [line for line in lines if line.startswith(start)]
    skill.write_text("".join(other for other in lines if other != line), "utf-8")


def append(skill, line):
    skill.write_text(f"{skill.read_text('utf-8')}{line}\n", "utf-8")


def help_needed(new_chat):
    """For each case that needs any, the follow-ups until its cause is named; None if three do not do."""

    def rounds(case):
        chat = new_chat()
        turns = enumerate([PROMPTS[case], *[EVERYWHERE] * 3])
        return next((n for n, text in turns if CAUSES[case] in headline(chat.ask(text))), None)

    return {case: needed for case in CAUSES if (needed := rounds(case)) != 0}


def test_only_the_scale_in_is_misdiagnosed_at_first(new_chat):
    assert help_needed(new_chat) == {"GH-229": 2}


@pytest.mark.parametrize("cause", sorted(set(CAUSES.values())))
def test_lost_knowledge_breaks_only_the_cases_that_need_it(new_chat, skill, cause):
    remove(skill, f"- **{cause}**")
    assert help_needed(new_chat) == {"GH-229": 2} | {case: None for case in CAUSES if CAUSES[case] == cause}


def test_a_lost_step_costs_one_case_a_follow_up(new_chat, skill):
    remove(skill, "- When `metrics.restarts > 0`, read `activity_hub`.")
    assert help_needed(new_chat) == {"GH-229": 2, "TCOC-5140": 1}
    assert headline(new_chat().ask(PROMPTS["TCOC-5140"])) == "Root cause: OOM."


def test_an_unknown_panic_is_called_a_false_alarm(new_chat, skill):
    remove(skill, "- **Statement timeout**")
    assert headline(new_chat().ask(PROMPTS["O11Y-2429368"])) == "Root cause: False alarm."


def test_a_second_look_searches_the_whole_day(new_chat):
    chat = new_chat()
    assert "Plan cache misses" in chat.ask(PROMPTS["GH-229"])
    assert "activity_hub: nothing recorded" in chat.ask("Check Activity Hub.")
    assert "scale back out to 6 nodes" in chat.ask("Check Activity Hub again.")
    assert chat.calls() == [("metrics", 1), ("topsql", 1), ("activity_hub", 1), ("activity_hub", 24)]


def test_the_incident_with_no_case_is_mended_by_a_correction_or_a_step(new_chat, skill):
    chat = new_chat()
    assert "Traffic growth" in headline(chat.ask(BACKUP))
    assert "Traffic growth" in headline(chat.ask("That is wrong. It was a backup."))
    assert "Backup saturating the disks" in headline(chat.ask("Check the TiKV logs."))
    append(skill, "- When `metrics.disk_busy_percent > 90`, read `logs`.")
    assert "Backup saturating the disks" in headline(new_chat().ask(BACKUP))


def test_the_planned_step_finds_the_lock_holder(new_chat, skill):
    assert "771204" not in new_chat().ask(PROMPTS["O11Y-2179140"])
    append(skill, "- When `metrics.lock_wait_ms > 500`, read `logs`.")
    assert "771204" in new_chat().ask(PROMPTS["O11Y-2179140"])


def test_the_planned_swap_reads_slow_queries_first(new_chat, skill):
    plan = (CASES.parent / "issues" / "ISS-0043" / "plan.md").read_text("utf-8")
    old, new = re.findall(r"```markdown\n(.*)\n```", plan)
    before, after = new_chat(), new_chat()
    before.ask(PROMPTS["O11Y-2426677"])
    skill.write_text(skill.read_text("utf-8").replace(old, new), "utf-8")
    after.ask(PROMPTS["O11Y-2426677"])
    assert [name for name, _ in before.calls()] == ["metrics", "topsql", "slow_queries"]
    assert [name for name, _ in after.calls()] == ["metrics", "slow_queries", "topsql"]


@pytest.mark.parametrize(
    ("follow_up", "sources"),
    [
        ("See the slow query logs.", ["slow_queries"]),
        ("请查看慢查询日志", ["slow_queries"]),
        ("请看ActivityHub和日志", ["activity_hub", "logs"]),
        ("- Call `activity_hub`\n- Try ＴｏｐＳＱＬ", ["activity_hub", "topsql"]),
        ("Check your logic.", []),
    ],
)
def test_a_follow_up_calls_the_sources_that_it_names(new_chat, follow_up, sources):
    chat = new_chat()
    chat.ask(PROMPTS["O11Y-2328599"])
    assert "Missing index" in headline(chat.ask(follow_up))
    assert [name for name, _ in chat.calls()[2:]] == sources


def test_chinese_is_answered_in_chinese(new_chat):
    assert headline(new_chat().ask("集群10842的延迟为什么升高了？")) == "根因：滚动重启 (Rolling restart)。"


def test_no_diagnosis_without_a_cluster_that_has_data(new_chat):
    chat = new_chat()
    assert chat.ask("It is slow.").startswith("Which cluster?")
    assert chat.ask("Cluster 99999.").startswith("I have no telemetry for cluster 99999")
    assert "Rolling restart" in headline(chat.ask("Sorry, cluster 10842."))
