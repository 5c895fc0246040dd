"""Running one case: as many trials as the gate asks for, each stored as it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace

from pytest_replayer.agents.base import AgentAdapter, ConversationAdapter
from pytest_replayer.base import masking
from pytest_replayer.base.errors import LastingError, ReplayerError
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import CaseResult, Trial, TrialHead
from pytest_replayer.run.follow_ups import write_follow_up
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.scorecard import Scorecard
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Message, Transcript, Usage
from pytest_replayer.transcripts.prepare import prepared, with_label_gaps

Slot = Callable[[], AbstractContextManager[object]]
# Held around each trial. Entering or leaving it may raise a ReplayerError.
AroundTrial = Callable[[Case], AbstractContextManager[object]]


class CaseRunner:
    """Safe to call from many threads."""

    def __init__(
        self, project: Project, ledger: Ledger, around_trial: AroundTrial, secrets: dict[str, KnownValues]
    ) -> None:
        """`secrets` gets, for each case, what its conversations show to be secret."""
        self.project, self.ledger, self.setup = project, ledger, ledger.setup()
        self.gate = project.gate(self.setup.info)
        self._around_trial = around_trial
        self._ended: dict[str, CaseResult] = {}
        self._secrets = secrets
        if project.judge is not None:
            project.judge.slot = self._judge_slot

    def run(self, case: Case, agent: AgentAdapter, slot: Slot = nullcontext) -> CaseResult:
        """Run a case that `gate.without_running` lets through. `slot` is held during each turn."""
        if case.id not in self._ended:  # only the gate repeats a case, not a plugin that reruns failures
            with masking.conversation(self._secrets.setdefault(case.id, KnownValues())):
                self._ended[case.id] = self._result(case, agent, slot)
        self.ledger.finish_case(self._ended[case.id])
        return self._ended[case.id]

    def _result(self, case: Case, agent: AgentAdapter, slot: Slot) -> CaseResult:
        try:
            return self.gate.result(case, self._trials(case, agent, slot))
        except ReplayerError as error:
            return self.gate.unmeasured(case, "error", str(error))

    def _trials(self, case: Case, agent: AgentAdapter, slot: Slot) -> list[TrialHead]:
        gate, info = self.gate, self.setup.info
        earlier = self.ledger.earlier_trials(case.id) if self.setup.resumed else []
        trials = gate.worth_keeping(case, earlier)
        number = max((trial.number for trial in earlier), default=0)
        while gate.wants_trial(case, trials):
            number += 1
            # In a context of its own, so that a variable which a hook sets for one trial reaches no other.
            trial = copy_context().run(self._trial, case, agent, slot, len(trials) + 1)
            if not trial.transcript.messages and not trials:  # nothing was said, so there is nothing to keep
                raise ReplayerError(trial.error)
            trial.run, trial.number, trial.agent = info.run, number, info.agent
            self.ledger.save_trial(trial)
            trials.append(trial)
        return trials

    def _trial(self, case: Case, agent: AgentAdapter, slot: Slot, nth: int) -> Trial:
        trial = None
        try:
            with self._around_trial(case):
                trial = _LiveTrial(self, case, slot, nth).run(agent)
        except ReplayerError as error:
            if trial is None:
                raise
            trial.error = f"{trial.error}\n{error}".strip()  # it took place, so it is kept
        return trial

    @contextmanager
    def _judge_slot(self) -> Iterator[None]:
        self.ledger.acquire_judge()
        try:
            yield
        finally:
            self.ledger.release_judge()


class _LiveTrial:
    """One conversation: ask, check, follow up."""

    def __init__(self, runner: CaseRunner, case: Case, slot: Slot, nth: int) -> None:
        self._case, self._slot, self._nth = case, slot, nth
        self._settings, self._ledger = runner.project.settings, runner.ledger
        self._excused = runner.gate.excused(case)
        self._card = Scorecard(case, runner.project.judge, fresh=nth > 1)
        self._trial = self._card.trial
        self._real = Transcript()
        self._conversation: ConversationAdapter | None = None

    def run(self, agent: AgentAdapter) -> Trial:
        """Never raises for a fault of the agent or the judge: that is the trial's `error`."""
        trial, started = self._trial, time.monotonic()
        try:
            self._converse(agent)
        except ReplayerError as error:
            trial.error = masking.mask(str(error))
            # After a lasting fault no other case can do better. An agent's 403 may be about one prompt.
            if isinstance(error, LastingError) and (error.status != 403 or trial.transcript.answer):
                self._ledger.stop(trial.error)
        finally:
            if self._conversation is not None:
                trial.conversation = self._conversation.id
                closing_fault = self._conversation.close()
                trial.error = trial.error or closing_fault
        trial.seconds = round(time.monotonic() - started, 3)
        return self._card.close()

    def _converse(self, agent: AgentAdapter) -> None:
        text = self._case.prompt
        for number in range(self._settings.follow_ups + 1):
            with self._turn(number):
                self._conversation = self._conversation or agent.start("Replay")
                self._say(self._conversation, text, number)
            self._card.add_round(self._real, self._trial.transcript)
            open_boxes = self._card.mendable(self._excused)
            if self._card.error:
                return
            if not open_boxes or number == self._settings.follow_ups:
                break
            text = write_follow_up(self._case, open_boxes, self._real, number + 1, self._settings)
        self._card.recheck()

    @contextmanager
    def _turn(self, number: int) -> Iterator[None]:
        """Waits for a free slot, and holds it. Raises ReplayerError if the run allows no further turn."""
        prefix = f"trial {self._nth}, " if self._nth > 1 else ""
        if self._slot is not nullcontext and (number or self._nth > 1):
            self._ledger.note(self._case.id, f"{prefix}waiting for a slot")
        with self._slot():
            self._ledger.begin_turn(
                self._case.id, prefix + (f"follow-up {number}" if number else "diagnosing")
            )
            yield
        self._ledger.note(self._case.id, f"{prefix}checking")

    def _say(self, conversation: ConversationAdapter, text: str, number: int) -> None:
        trial, started = self._trial, time.monotonic()
        self._add([Message("user", text, follow_up=number)])
        if number:
            trial.follow_ups.append(text)
        trial.agent_usage += Usage(requests=1)
        try:
            reply = conversation.send(text)
        finally:
            trial.agent_seconds = round(trial.agent_seconds + time.monotonic() - started, 3)
        trial.agent_usage += replace(reply.usage, requests=0)
        shows_calls = reply.shows_calls or (number > 0 and self._real.shows_calls)
        self._real.shows_calls = trial.transcript.shows_calls = shows_calls
        self._add(with_label_gaps(prepared(reply, self._settings).messages, self._case.forbidden_tools))

    def _add(self, messages: list[Message]) -> None:
        known = masking.known_count()
        self._real.messages += messages
        self._trial.transcript.messages += masked(messages)
        if masking.known_count() > known:
            self._mask_again(len(self._real.messages) - len(messages))

    def _mask_again(self, count: int) -> None:
        """What is now known as a secret may stand in the first `count` messages too."""
        trial, again = self._trial, masked(self._real.messages[:count])
        if again != trial.transcript.messages[:count]:
            trial.transcript.messages[:count] = again
            trial.follow_ups = list(map(masking.mask, trial.follow_ups))
            self._card.forget_quotes()
