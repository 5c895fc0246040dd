"""One trial: a conversation in which the agent is asked, checked and followed up."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Self

from pytest_replayer.agents.base import AgentAdapter, ConversationAdapter
from pytest_replayer.base import masking
from pytest_replayer.base.errors import LastingError, ReplayerError, ServiceError
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.gate.unrecorded import unrecorded_message
from pytest_replayer.results.masked import masked_requests
from pytest_replayer.results.records import Trial, TrialHead, Unrecorded
from pytest_replayer.run.follow_ups import write_follow_up
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.scorecard import Scorecard
from pytest_replayer.snapshots.current import own_trial
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import FirstTurn, Message, Transcript, Usage
from pytest_replayer.transcripts.prepare import prepared, with_label_gaps

_ASKED_NOTHING = (
    "The agent asked its snapshot nothing. If it read a source, it did not use the trial's address."
)
_BROKE_OFF = "The turn ended in an error, so its record may not be whole."
_PURPOSES = {"confirming": "confirming", "duel": "duel", "second_look": "second look", "suite_duel": "duel"}


class NoLongerWantedError(Exception):
    """Other trials decided the matter while this one waited. Nothing has been said to the agent."""


@dataclass(frozen=True)
class TrialTerms:
    wanted: WantedTrial
    excused: Collection[str] = ()  # the keys of the checkboxes that get no follow-up
    is_first: bool = False  # of its case. Only that one may take verdicts from the judge's cache
    before_follow_up: Callable[[TrialHead], None] | None = None  # is shown the trial as far as it has come
    is_wanted: Callable[[], bool] = lambda: True  # asked once it has a slot

    def mark(self, trial: Trial) -> Trial:
        """Gives a trial that has yet to begin its purpose."""
        wanted, trial.number = self.wanted, 0
        trial.purpose, trial.confirms = wanted.purpose, wanted.confirms
        trial.pair, trial.control = wanted.pair, wanted.control
        return trial


class LiveTrial:
    def __init__(
        self, project: Project, ledger: Ledger, case: Case, terms: TrialTerms, shares_slots: bool
    ) -> None:
        self._case, self._terms, self._shares_slots = case, terms, shares_slots
        self._settings, self._ledger = project.settings, ledger
        self._log = own_trial().log
        self._card = Scorecard(case, project.judge, fresh=not terms.is_first)
        self.trial = terms.mark(self._card.trial)
        self._real = Transcript()
        self._known = 0  # how many secrets the trial's messages are masked of
        self._conversation: ConversationAdapter | None = None

    def run(self, agent: AgentAdapter) -> Self:
        """Never raises for a fault of the agent or the judge: that is the trial's `error`."""
        trial, started, is_unchecked, closing_fault = self.trial, time.monotonic(), False, ""
        try:
            self._converse(agent)
            trial.passing_fault = not trial.error and self._card.fault_may_pass
        except ReplayerError as error:
            self._note_error(error)
            is_unchecked = isinstance(error, ServiceError)  # the agent's, or a lasting one of the judge
        finally:
            if self._conversation is not None:
                trial.conversation = self._conversation.id
                closing_fault = self._conversation.close()
                trial.error = trial.error or closing_fault
        self._note_snapshot()
        if is_unchecked or trial.broke_off:
            self._check_broken_turn()
        trial.broke_off |= bool(closing_fault)
        if trial.error and trial.unrecorded:  # an agent may break off at the reply that it then gets
            trial.error += f"\n{unrecorded_message(self._case, trial)}"
        self.mask_again()  # an error or a team's check may have shown a secret
        trial.seconds = round(time.monotonic() - started, 3)
        if trial.snapshot and not trial.error and self._log and not self._log.covered:
            trial.notes.append(_ASKED_NOTHING)
        trial.tool_calls = self._real.call_count
        self._card.close()
        return self

    def _note_error(self, error: ReplayerError) -> None:
        trial = self.trial
        trial.error, trial.passing_fault = masking.mask(str(error)), error.may_pass
        # After a lasting fault no other case can do better. An agent's 403 may be about one prompt.
        is_lasting = isinstance(error, LastingError) and (error.status != 403 or trial.transcript.answer)
        if is_lasting and not trial.control:
            self._ledger.stop(trial.error)

    def _check_broken_turn(self) -> None:
        if not any(message.is_agent or message.calls for message in next(self._real.turns_backwards())):
            return
        try:
            self._card.add_broken_turn(self._real, self.trial.transcript)
        except ReplayerError as error:
            self._note_error(error)

    def _converse(self, agent: AgentAdapter) -> None:
        if self._log and self._log.fault:  # a source failed as the trial began
            return
        text, terms = self._case.prompt, self._terms
        for number in range(self._settings.follow_ups + 1):
            if self._log:
                self._log.round = number
            with self._turn(number):
                if self._conversation is None:
                    self._conversation = agent.start("Replay")
                    self.trial.number = self._ledger.number_trial(self._case.id, self.trial.control)
                self._say(self._conversation, text, number)
            if self._log and self._log.mode != "live":
                from pytest_replayer.snapshots.bypass import note_bypasses

                note_bypasses(self._log, self._settings, self._real.calls)
            self._note_snapshot()
            if self.trial.error:
                return
            self._card.add_round(self._real, self.trial.transcript)
            open_boxes = self._card.mendable(terms.excused)
            if self._card.error:
                return
            if not open_boxes or number == self._settings.follow_ups:
                break
            if not terms.wanted.goes_on([score.box.key for score in open_boxes], number + 1):
                self.trial.cut_short = True
                break
            if terms.before_follow_up and not self.trial.unrecorded:
                terms.before_follow_up(self._so_far(number))
            text = write_follow_up(self._case, open_boxes, self._real, number + 1, self._settings)
        self._card.recheck()

    def _so_far(self, number: int) -> TrialHead:
        """The trial as if it were to stop after this round."""
        checks = [replace(result) for result in self._card.results]
        confirms = dict.fromkeys((check.key for check in checks), number)
        return self.trial.head.replace(checks=checks, confirms=confirms, cut_short=True)

    def _note_snapshot(self) -> None:
        trial, log = self.trial, self._log
        if log is None:
            return
        if log.fault:
            trial.error, trial.passing_fault, trial.broke_off = log.fault, log.fault_may_pass, True
        if log.mode == "replay" and log.snapshot:
            trial.snapshot = log.snapshot.id
            trial.unrecorded = masked_requests([Unrecorded(*each) for each in list(log.unrecorded.items())])

    @contextmanager
    def _turn(self, number: int) -> Iterator[None]:
        """Waits for a free slot, and holds it. Raises ReplayerError if the run allows no further turn."""
        ledger, case = self._ledger, self._case.id
        with ExitStack() as slot:
            if self._shares_slots:
                if number:
                    ledger.note(case, self._doing("waiting for a slot"))
                ledger.take_slot(case)
                slot.callback(ledger.release_slot, case)
                if not number and not self._terms.is_wanted():
                    raise NoLongerWantedError
            ledger.begin_turn(case, self._doing(f"follow-up {number}" if number else "diagnosing"))
            yield
        ledger.note(case, self._doing("checking"))

    def _doing(self, what: str) -> str:
        if self.trial.purpose != "planned":
            return f"{_PURPOSES[self.trial.purpose]}, {what}"
        return what if self._terms.is_first else f"another trial, {what}"

    def _say(self, conversation: ConversationAdapter, text: str, number: int) -> None:
        trial, started = self.trial, time.monotonic()
        self._add([Message("user", text, follow_up=number)])
        if number:
            trial.follow_ups.append(text)
        trial.agent_usage += Usage(requests=1)
        try:
            reply = conversation.send(text)
        except ServiceError as error:
            trial.broke_off = True
            if isinstance(error.turn, Transcript):
                self._keep_broken(error.turn)
            raise
        finally:
            milliseconds = math.ceil(1000 * (time.monotonic() - started))  # 0 would mean "not timed"
            trial.agent_seconds = round(trial.agent_seconds + milliseconds / 1000, 3)
        trial.agent_usage += replace(reply.usage, requests=0)
        if not number:
            first = FirstTurn(reply.usage.tokens or None, trial.agent_seconds, reply.shows_calls)
            self._real.first_turn = trial.transcript.first_turn = first
        shows_calls = reply.shows_calls or (number > 0 and self._real.shows_calls)
        self._real.shows_calls = trial.transcript.shows_calls = shows_calls
        self._add(with_label_gaps(prepared(reply, self._settings).messages, self._case.forbidden_tools))

    def _keep_broken(self, turn: Transcript) -> None:
        self.trial.agent_usage += replace(turn.usage, requests=0)
        if any(message.is_agent or message.calls for message in turn.messages):
            self._add([*prepared(turn, self._settings).messages, Message("system", _BROKE_OFF, gap="unread")])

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
        error, unrecorded = masking.mask(trial.error), masked_requests(trial.unrecorded)
        if (again, error, unrecorded) == (trial.transcript.messages, trial.error, trial.unrecorded):
            return False
        trial.transcript.messages[:], trial.error, trial.unrecorded = again, error, unrecorded
        trial.follow_ups = list(map(masking.mask, trial.follow_ups))
        self._card.forget_quotes()
        return True
