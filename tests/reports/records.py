"""Stored runs to render."""

from pytest_replayer.results.records import (
    AgentInfo,
    CaseResult,
    CheckResult,
    CheckSummary,
    GateResult,
    Miss,
    RubricEdit,
    RunInfo,
    Summary,
    Trial,
)
from pytest_replayer.results.store import Results
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript, Usage

HOSTILE = "</script><img src=x onerror=alert(1)> @someone a|b \x1b[31mred\x1b[0m [x](http://e.test) 重启"


def box(text, met_in=0, **fields):
    """A checkbox met in that round, or missed if it is None."""
    found = {"evidence": f"said {text}"} if met_in is not None else {"reason": f"no word of {text}"}
    status = "not_met" if met_in is None else "met"
    defaults = {"key": text, "line": 7, "status": status, "round": met_in, "rounds": [met_in], **found}
    return CheckSummary(text=text, **defaults | fields)


def case(name, *checks, **fields):
    passed = all(check.status == "met" for check in checks)
    defaults = {
        "outcome": "passed" if passed else "failed",
        "trials": 1,
        "clean_trials": 1,
        "passed_trials": int(passed),
        "shown_trial": 1,
        "follow_ups": max((check.round or 0 for check in checks), default=0),
        "path": f"cases/{name}/expected.md",
        "rubric_hash": "-".join(check.key for check in checks)[:16],
        "agent_usage": Usage(1, 100, 20),
    }
    return CaseResult(id=name, checks=list(checks), **defaults | fields)


def broken(name, reason, *checks, **fields):
    fields = {"clean_trials": 0, "passed_trials": 0, "shown_trial_broke": True} | fields
    return case(name, *checks, outcome="error", reason=reason, **fields)


def run_id(number):
    return f"20260301-{number:06d}-000-abcd"


def summary_of(*cases, number=1, **fields):
    defaults = {
        "run": run_id(number),
        "started": f"2026-03-{1 + number // 24 % 28:02d}T{number % 24:02d}:00:00+00:00",
        "agent": AgentInfo(name="dev", revision="0123456789abcdef", verified=True),
        "ok": not any(each.outcome in ("failed", "error") for each in cases),
        "reproduce": "pytest cases/",
    }
    return Summary(cases=list(cases), **defaults | fields)


def talk(answer="The pool was scaled.", result="4 restarts"):
    return Transcript(
        [
            Message("user", "Why is it slow?"),
            Message("assistant", thinking="Perhaps memory.", calls=[ToolCall("logs", {"node": 1}, result)]),
            Message("assistant", "It may be OOM."),
            Message("user", "Check Activity Hub.", follow_up=1),
            Message("assistant", answer),
        ]
    )


def store(folder, summary, transcript=None, *, finished=True):
    """The run under `folder/results`, with a trial file for each case."""
    run = Results(folder / "results").create(RunInfo(**_fields(summary, RunInfo)))
    for each in summary.cases:
        checks = [CheckResult(**_fields(check, CheckResult)) for check in each.checks]
        if each.shown_trial:
            head = {"run": run.id, "case": each.id, "number": each.shown_trial, "checks": checks}
            error = each.reason if each.outcome == "error" else ""
            run.save_trial(Trial(**head, error=error, transcript=transcript or talk()))
    if finished:
        run.save_summary(summary)
    return run


def _fields(record, kind):
    return {
        name: getattr(record, name)
        for name in getattr(kind, "model_fields", None) or kind.__dataclass_fields__
    }


def eventful():
    """A red run with one of everything."""
    slower = Miss("calls: logs", "it never called logs")
    return summary_of(
        case("OK-1", box("Name the hot Region"), box("Check TopSQL", 1), root_cause="A hot Region."),
        case("FLAKY-1", box("Rule out the network", change="flaky", remark="met in 1 of 2 trials")),
        case("FIXED-1", box("Read the slow log", change="fixed", issues=["ISS-0007"])),
        case(
            "KNOWN-1", box("Find the quota"), box("Name the plan", None, excuse="ISS-0039"), outcome="known"
        ),
        case(
            "SHAKY-1", box("Date the spike", None, change="cannot_gate", excuse="unsteady"), outcome="known"
        ),
        broken("DOWN-1", "the agent answered 503", box("Look at metrics", None)),
        case("OLD-1", outcome="skipped", reason="expired", trials=0, shown_trial=0, clean_trials=0),
        case(
            "HELP-1", box("Read the logs", 2, change="needs_more_help", first_miss=slower), outcome="failed"
        ),
        case(
            "BAD-1",
            box("Establish how the nodes stopped"),
            box("Look in Activity Hub", None, line=12, change="regressed", remark="5 of 5 then, 0 of 4 now"),
            follow_ups=3,
        ),
        judge="openai:small",
        gate=GateResult(baseline_version=3, checkboxes=11, edits=[RubricEdit("OK-1", "Cite GC", "removed")]),
    )


def hostile():
    """Hostile text in every field that a person or an agent writes."""
    text = {"remark": HOSTILE, "pattern": HOSTILE, "first_miss": Miss(HOSTILE, f"first {HOSTILE}")}
    return summary_of(
        case(
            "<img src=x onerror=alert(1)>",
            box(HOSTILE, None, **text),
            box(f"{HOSTILE}!", 1, **text),
            root_cause=HOSTILE,
            notes=[HOSTILE],
            tags=[HOSTILE],
        ),
        broken("DOWN-1", HOSTILE),
        problems=[HOSTILE],
        judge=HOSTILE,
        gate=GateResult(edits=[RubricEdit("A", HOSTILE, "changed", HOSTILE)], notes=[HOSTILE]),
    )
