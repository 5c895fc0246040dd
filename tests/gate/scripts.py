"""Cases, baselines and runs from short scripts.

A script has a word for each checkbox and, in it, a mark for each trial: the round in which it is met, `-` for
a miss, `!` for a broken `never` check, `?` for unknown, `E` for an error. The last mark repeats.
"""

from pathlib import Path

from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.gate.approve_baseline import ApprovalRequest, RunTrials, approve
from pytest_replayer.gate.decide import Gate
from pytest_replayer.issues.standing import IssueStanding
from pytest_replayer.results.records import AgentInfo, CheckResult, RunInfo, TrialHead
from pytest_replayer.run.live_trial import TrialTerms
from tests.support.suites import KEYS

ISSUES = IssueStanding({"ISS-1": "open", "ISS-2": "in_progress", "ISS-3": "wontfix", "ISS-4": "fixed"})
CONTROL = AgentInfo(name="git:main")
_STATUS = {"-": "not_met", "!": "not_met", "?": "unknown", "E": "error"}


def make_case(boxes=1, name="A", issue="", kind="says", prompt="Why?", **fields):
    """`issue` goes to the first checkbox."""
    checkboxes = [
        Checkbox(f"box {n}", 10 + n, [KEYS.read_check(kind, f"word{n}")], issues=[]) for n in range(boxes)
    ]
    if issue:
        checkboxes[0].issues.append(issue)
    return Case(name, Path(f"cases/{name}/expected.md"), prompt, checkboxes, **fields)


def make_info(agent="dev", run="run", **fields):
    return RunInfo(run=run, agent=AgentInfo(name=agent), **fields)


def make_trial(case, script, number):
    marks = (word[min(number, len(word)) - 1] for word in script.split())
    checks = [
        CheckResult(
            key=box.key,
            text=box.text,
            status=_STATUS.get(mark, "met"),
            round=int(mark) if mark.isdigit() else None,
            forbidden=mark == "!",
        )
        for box, mark in zip(case.checkboxes, marks, strict=True)
    ]
    return TrialHead(case=case.id, number=number, rubric_hash=case.rubric_hash, checks=checks)


def approved(*scripted, previous=None, accepted=(), trials=5, **info):
    """The approval of `(case, script)` pairs."""
    heads = {case.id: [make_trial(case, script, n + 1) for n in range(trials)] for case, script in scripted}
    cases, request = [case for case, _ in scripted], ApprovalRequest("on-call", "measured", accepted)
    return approve(previous, [RunTrials(make_info(**info), heads)], cases, ISSUES, request, 0.02)


def make_gate(*scripted, false_alarm=0.02, **info):
    baseline = approved(*scripted).baseline if scripted else None
    return Gate(baseline, ISSUES, make_info(**info), false_alarm)


def play_trials(gate, case, script, control=""):
    """Each side follows its own script, one mark for each trial."""
    trials = []
    while batch := gate.wanted(case, trials):
        for wanted in batch:
            _play(case, wanted, control if wanted.control else script, trials)
    return trials


def play(gate, case, script, control=""):
    return gate.result(case, play_trials(gate, case, script, control))


def conclude(gate, results, cases, trials=()):
    return gate.whole_run.summary(results, Listed(cases), lambda id: [t for t in trials if t.case == id], 0)


def play_suite(gate, scripted, control=None, second_look=True):
    """The summary and the trials of a run of `(case, script)` pairs. `control` has a script for each case."""
    scripts = {False: {case.id: script for case, script in scripted}}
    scripts[True] = dict(zip(scripts[False], control or [""] * len(scripted), strict=True))
    suite = Listed([case for case, _ in scripted])
    trials = {case.id: play_trials(gate, case, script, scripts[True][case.id]) for case, script in scripted}
    results = [gate.result(case, trials[case.id]) for case, _ in scripted]
    evidence = gate.whole_run.suite_evidence(results, suite, trials.get)
    while second_look and evidence and (batch := evidence.wanted()):
        evidence.add(
            [_play(suite.load(w.case), w, scripts[w.control][w.case], trials[w.case]) for w in batch]
        )
    return gate.whole_run.summary(results, suite, trials.get, 0), [
        trial for each in trials.values() for trial in each
    ]


def _play(case, wanted, script, trials):
    number = sum(trial.control == wanted.control for trial in trials) + 1
    trials.append(TrialTerms(wanted).mark(make_trial(case, script, number)).replace(number=number))
    return trials[-1]


class Listed:
    """A suite in memory."""

    def __init__(self, cases):
        self._cases = {case.id: case for case in cases}
        self.ids, self.load = self._cases.keys, self._cases.get
