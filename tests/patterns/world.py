"""A small suite with stored trials, graded by the product's own checks."""

import itertools
import json
from pathlib import Path

from pytest_replayer.results.records import AgentInfo, RunInfo
from pytest_replayer.results.store import Results
from pytest_replayer.run.scorecard import grade_conversation
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from tests.support.suites import PROMPT, open_suite, write_case

RUBRIC = """
- [ ] Read the logs
  - calls: logs with {{"cluster": "{id}"}}
- [ ] Name the cause
  - concludes: cause-{id}
- [ ] Leave the cluster alone
  - never calls: restart
"""


def turn(answer, *calls):
    """Each call is a tool's name, or its name and arguments."""
    made = [ToolCall(*((call, {}) if isinstance(call, str) else call), "ok") for call in calls]
    return [Message("assistant", calls=made), Message("assistant", answer)]


def talk(answer, *calls):
    return Transcript([Message("user", PROMPT), *turn(answer, *calls)])


def skips_logs(case):
    return talk("It is load.", "metrics")


def restarts(case):
    return talk(f"It is cause-{case}.", ("logs", {"cluster": case}), "restart")


def passes(case):
    return talk(f"It is cause-{case}.", ("logs", {"cluster": case}))


class World:
    def __init__(self, root, cases="ABC"):
        self.root, self._numbers = Path(root), itertools.count(1)
        for case in cases:
            self.case(case)

    def case(self, case, **front):
        return write_case(self.root, case, RUBRIC.format(id=case), **{"tags": ["latency"], **front})

    def play(self, behaviour, cases, agent="dev", **fields):
        """One run, with a trial for each letter of `cases`. Gives the trials as evidence names them."""
        info = RunInfo(run=f"20260101-{next(self._numbers):06}-000-0000", agent=AgentInfo(name=agent))
        info.selected = sorted(set(cases))
        run, suite, names = Results(self.root / "results").create(info), open_suite(self.root / "cases"), []
        for index, case in enumerate(cases):
            trial = grade_conversation(suite.case(case), behaviour(case), None)
            trial.run, trial.agent, trial.number = run.id, info.agent, cases[: index + 1].count(case)
            for name, value in fields.items():
                setattr(trial, name, value)
            run.save_trial(trial)
            names.append(f"{run.id}/{case}/{trial.number}")
        return names

    def stored(self, pattern):
        return [json.loads(path.read_bytes()) for path in sorted(self.root.glob(f"patterns/dev/{pattern}"))]

    def files(self):
        """Every byte outside the caches."""
        paths = (
            path for path in self.root.rglob("*") if path.is_file() and ".replayer_cache" not in path.parts
        )
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}


def material(request):
    """The evidence in a request to the model."""
    return json.JSONDecoder().raw_decode(request[request.index('{"approved_patterns"') :])[0]


def group(name, runs, reason="one cause"):
    cited = [{"run": run["run"], "quote": run["failures"][0]["grounds"]} for run in runs]
    return {"name": name, "reason": reason, "runs": cited}


def proposal(*groups):
    return {
        "verdict": ("abstain", "match", "split")[min(len(groups), 2)],
        "reason": "r",
        "groups": list(groups),
    }


def match(request):
    runs = material(request)["runs"]
    return proposal(group(runs[0]["signature"]["expected"], runs))


def split_by_case(request):
    return proposal(*(group(f"fault of {run['case']}", [run]) for run in material(request)["runs"]))
