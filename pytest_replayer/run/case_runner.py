"""Running one case: as many trials as the gate asks for, each stored as it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from typing import Self

from pytest_replayer.agents.base import AgentAdapter, ConversationAdapter
from pytest_replayer.base import masking
from pytest_replayer.base.errors import LastingError, ReplayerError
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import CaseResult, TrialHead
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
        played: list[_LiveTrial] = []
        while gate.wants_trial(case, trials):
            number += 1
            # In a context of its own, so that a variable which a hook sets for one trial reaches no other.
            live = copy_context().run(self._play, case, agent, slot, len(trials) + 1)
            trial = live.trial
            if not trial.transcript.messages and not trials:  # nothing was said, so there is nothing to keep
                raise ReplayerError(trial.error)
            trial.run, trial.number, trial.agent = info.run, number, info.agent
            self.ledger.save_trial(trial)
            trials.append(trial)
            for before in played:
                if before.mask_again():
                    self.ledger.replace_trial(before.trial)
            played.append(live)
        return trials

    def _play(self, case: Case, agent: AgentAdapter, slot: Slot, nth: int) -> "_LiveTrial":
        live = None
        try:
            with self._around_trial(case):
                live = _LiveTrial(self, case, slot, nth).run(agent)
        except ReplayerError as error:
            if live is None:
                raise
            live.trial.error = f"{live.trial.error}\n{error}".strip()  # it took place, so it is kept
        return live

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
        self.trial = self._card.trial
        self._real = Transcript()
        self._known = 0  # how many secrets the trial's messages are masked of
        self._conversation: ConversationAdapter | None = None

    def run(self, agent: AgentAdapter) -> Self:
        """Never raises for a fault of the agent or the judge: that is the trial's `error`."""
        trial, started = self.trial, time.monotonic()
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
        self.mask_again()  # an error or a team's check may have shown a secret
        trial.seconds = round(time.monotonic() - started, 3)
        self._card.close()
        return self

    def _converse(self, agent: AgentAdapter) -> None:
        text = self._case.prompt
        for number in range(self._settings.follow_ups + 1):
            with self._turn(number):
                self._conversation = self._conversation or agent.start("Replay")
                self._say(self._conversation, text, number)
            self._card.add_round(self._real, self.trial.transcript)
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
        trial, started = self.trial, time.monotonic()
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
        new = masked(messages)
        self.mask_again()
        self._real.messages += messages
        self.trial.transcript.messages += new

    def mask_again(self) -> bool:
        """Hides in what was said before the secrets that have since become known. Says if there were any."""
        if self._known == masking.known_count():
            return False
        trial, again = self.trial, masked(self._real.messages)
        self._known = masking.known_count()
        error = masking.mask(trial.error)
        if (again, error) == (trial.transcript.messages, trial.error):
            return False
        trial.transcript.messages[:], trial.error = again, error
        trial.follow_ups = list(map(masking.mask, trial.follow_ups))
        self._card.forget_quotes()
        return True
