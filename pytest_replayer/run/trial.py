"""One trial: ask, check, follow up. Or grade a conversation that has already taken place."""

import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_replayer.agents.adapter import AgentAdapter, ConversationAdapter
from pytest_replayer.agents.turns import require_answer
from pytest_replayer.base.errors import AuthError, ReplayerError
from pytest_replayer.base.masking import mask
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import Trial
from pytest_replayer.results.store import now
from pytest_replayer.run.follow_ups import write_follow_up
from pytest_replayer.run.scorecard import Scorecard
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Message, Transcript, Usage
from pytest_replayer.transcripts.prepare import masked, name_tools

if TYPE_CHECKING:
    from pytest_replayer.judging.judge import Judge

# Entered around each turn, with its round. It may wait for a free slot, or refuse with a ReplayerError.
Turn = Callable[[int], AbstractContextManager[object]]


class LiveTrial:
    def __init__(self, case: Case, settings: Settings, judge: "Judge | None", *, fresh: bool) -> None:
        self._case, self._settings = case, settings
        self._card = Scorecard(case, judge, fresh=fresh)
        self._trial = _new_trial(case, judge)
        self._real = Transcript()
        self._conversation: ConversationAdapter | None = None
        self.rejected = ""  # set when a key was refused: no other case can do better

    def run(self, agent: AgentAdapter, turn: Turn, excused: Collection[str]) -> Trial:
        """Never raises for a fault of the agent or the judge: that is the trial's `error`."""
        trial, started = self._trial, time.monotonic()
        try:
            self._converse(agent, turn, excused)
        except ReplayerError as error:
            trial.error = mask(str(error))
            # An agent's 403 may be about this one prompt.
            if isinstance(error, AuthError) and (error.status != 403 or trial.transcript.answer):
                self.rejected = trial.error
        finally:
            if self._conversation is not None:
                trial.conversation = self._conversation.id
                self._end(self._conversation)
        trial.seconds = round(time.monotonic() - started, 3)
        return _close(trial, self._card)

    def _end(self, conversation: ConversationAdapter) -> None:
        try:
            conversation.close()
        except ReplayerError as error:  # the conversation was paid for, so it is kept
            self._trial.error = self._trial.error or mask(f"closing the conversation failed: {error}")

    def _converse(self, agent: AgentAdapter, turn: Turn, excused: Collection[str]) -> None:
        text = self._case.prompt
        for number in range(self._settings.follow_ups + 1):
            with turn(number):
                self._conversation = self._conversation or agent.start("Replay")
                self._say(self._conversation, text, number)
            self._card.add_round(self._real, self._trial.transcript)
            open_boxes = self._card.mendable(excused)
            if self._card.error:
                return
            if not open_boxes or number == self._settings.follow_ups:
                break
            text = write_follow_up(self._case, open_boxes, self._real, number + 1, self._settings)
        self._card.recheck()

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
        self._add(name_tools(reply.messages, self._settings.tools))
        require_answer(reply.messages)

    def _add(self, messages: list[Message]) -> None:
        self._real.messages += messages
        self._trial.transcript.messages += masked(messages)


def score_conversation(case: Case, transcript: Transcript, judge: "Judge | None") -> tuple[Trial, Scorecard]:
    """Each thing that the user said after the first answer starts a round, as a follow-up would."""
    trial, card = _new_trial(case, judge), Scorecard(case, judge)
    trial.transcript = seen = replace(transcript, messages=masked(transcript.messages))
    trial.agent_usage = transcript.usage
    rounds = transcript.rounds()
    trial.follow_ups = [m.text for m in seen.messages[len(rounds[0].messages) :] if m.is_user]
    if not transcript.answer:
        trial.error = "the conversation has no answer from the agent."
        return trial, card
    for real in rounds:
        card.add_round(real, replace(seen, messages=seen.messages[: len(real.messages)]))
        if any(result.status == "error" for result in card.results):
            break
    else:
        card.recheck()
    return _close(trial, card), card


def grade_conversation(case: Case, transcript: Transcript, judge: "Judge | None") -> Trial:
    """The trial that a finished conversation makes. A fault is its `error`; only a rejected key raises."""
    return score_conversation(case, transcript, judge)[0]


def _new_trial(case: Case, judge: "Judge | None") -> Trial:
    trial = Trial(case=case.id, started=now(), tags=case.tags, rubric_hash=case.rubric_hash)
    if judge is not None:
        trial.judge, trial.judge_hash = judge.name, judge.hash
    return trial


def _close(trial: Trial, card: Scorecard) -> Trial:
    trial.checks, trial.judge_usage, trial.notes = card.results, card.usage, card.notes
    trial.error = trial.error or card.error
    return trial
