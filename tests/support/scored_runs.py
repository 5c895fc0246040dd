"""Finished runs for `replayer score`, and a scripted model's scores."""

from pytest_replayer.results.records import AgentInfo, RunInfo
from pytest_replayer.results.store import Results
from pytest_replayer.run.scorecard import grade_conversation
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from tests.reports.records import box, case, run_id, summary_of
from tests.support.suites import PROMPT, open_suite, write_case

CAUSE = "A backup had no rate limit."
RUBRIC = "- [ ] Read the logs\n  - calls: logs\n- [ ] Read the metrics\n  - calls: metrics"


def reads(*tools, answer="It is load."):
    calls = [ToolCall(tool, {}, "rows") for tool in tools]
    return Transcript(
        [Message("user", PROMPT), Message("assistant", calls=calls), Message("assistant", answer)]
    )


def marks(score, quote="It is load", reason="scripted"):
    mark = {"quote": quote, "reason": reason, "score": score}
    return lambda text: dict.fromkeys(("root_cause", "evidence", "causal_chain", "actionability"), mark)


class ScoredSuite:
    def __init__(self, root, cases):
        self.root, self._runs = root, 0
        for name in cases:
            self.case(name)

    def case(self, name, cause=CAUSE, rubric=RUBRIC, **front):
        head = f"## Root cause\n\n{cause}\n\n" if cause else ""
        write_case(self.root, name, f"{head}## Rubric\n\n{rubric}\n", **front)

    def play(self, transcripts, trials=1, run_fields=None, **fields):
        """The next run, with those conversations by case. `fields` are set on each trial."""
        self._runs += 1
        info = RunInfo(run=run_id(self._runs), agent=AgentInfo(name="dev"), selected=[*transcripts])
        run, suite = Results(self.root / "results").create(info), open_suite(self.root / "cases")
        for name, transcript in transcripts.items():
            trial = grade_conversation(suite.case(name), transcript, None)
            for number in range(1, trials + 1):
                run.save_trial(trial.replace(run=run.id, number=number, **fields))
        cases = [case(name, box("Read"), clean_trials=trials) for name in transcripts]
        run.save_summary(summary_of(*cases, number=self._runs, **run_fields or {}))
        return run
