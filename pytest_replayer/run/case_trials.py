"""Playing the trials that the gate wants of one case: retried after a passing fault, stored as they end."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import count

from pytest_replayer.base import http
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import mask
from pytest_replayer.base.threads import in_background, together, wait_for
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.decide import Gate
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.results.records import Trial, TrialHead
from pytest_replayer.run.agents import Agents
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.live_trial import LiveTrial, NoLongerWantedError, TrialTerms
from pytest_replayer.run.project import Project
from pytest_replayer.run.with_sources import OpenTrials, trials_with_sources
from pytest_replayer.snapshots import Mode

PAUSE_GROWTH = 4  # from one retry to the next

# Held around each trial, and told whether that is the control's, and its agent's URL.
# Entering or leaving it may raise a ReplayerError.
AroundTrial = Callable[[Case, bool, str], AbstractContextManager[object]]


@dataclass(frozen=True)
class Stage:
    """What all the trials of one process share."""

    project: Project
    ledger: Ledger
    gate: Gate
    around_trial: AroundTrial
    shares_slots: bool  # a turn must wait for one of the run's slots

    def play(self, case: Case, agents: Agents, opening: OpenTrials, terms: TrialTerms) -> LiveTrial:
        """One conversation. Raises ReplayerError if it could not begin."""
        control = terms.wanted.control
        agent = agents.control if control else agents.under_test
        profile = agents.control_profile if control else agents.profile
        assert agent is not None
        assert profile is not None

        def play() -> LiveTrial:
            live = None
            try:
                # In this order, since a hook may pass the sources' addresses on to the agent.
                with opening(), self.around_trial(case, control, profile.url):
                    live = LiveTrial(self.project, self.ledger, case, terms, self.shares_slots).run(agent)
            except ReplayerError as error:
                if live is None:
                    raise
                live.trial.error = f"{live.trial.error}\n{error}".strip()  # it took place, so it is kept
                live.trial.passing_fault, live.trial.broke_off = False, True
            return live

        # In a context of its own, so that a variable which a hook sets for one trial reaches no other.
        return copy_context().run(play)


class CaseTrials:
    """Use it as a context manager: it holds the case's sources."""

    def __init__(self, stage: Stage, case: Case, agents: Agents, earlier: Sequence[TrialHead] = ()) -> None:
        self._stage, self._gate, self._ledger = stage, stage.gate, stage.ledger
        self._case, self._agents = case, agents
        self.trials = list(earlier)
        self._unfinished: list[TrialHead] = []  # the planned trial under way, as far as it has come
        self._played: list[LiveTrial] = []
        self._confirming: Future[None] | None = None
        self._idle_sources: list[OpenTrials] = []
        self._until_the_end = ExitStack()
        self._has_ended = False
        self._lock = threading.Lock()

    def __enter__(self) -> "CaseTrials":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._has_ended = True  # after a timeout or Ctrl-C, no thread starts or stores another trial
        self._until_the_end.close()

    def run(self, *, side_by_side: bool) -> None:
        while wanted := self._wanted():
            if wanted[0].purpose != "planned":
                self._play_batch(wanted, side_by_side)
                continue
            self.measure(wanted[0], self._confirm_meanwhile if side_by_side else None)
            if self._confirming:
                wait_for(self._confirming)
                self._confirming.result()

    def _wanted(self) -> list[WantedTrial]:
        with self._lock:
            trials = [*self._unfinished, *self.trials]
        wanted = [] if self._has_ended else self._gate.wanted(self._case, trials)
        if wanted and wanted[0].purpose != "planned" and not self._ledger.may_confirm():
            return []
        return wanted

    def _wanted_to_confirm(self) -> list[WantedTrial]:
        return [wanted for wanted in self._wanted() if wanted.purpose != "planned"]

    def _confirm_meanwhile(self, so_far: TrialHead) -> None:
        """Follow-ups only tell how much help it takes, so confirming need not wait for them."""

        def confirm() -> None:
            while wanted := self._wanted_to_confirm():
                self._play_batch(wanted, side_by_side=True)

        self._unfinished = [so_far]
        if self._confirming and self._confirming.done():
            self._confirming.result()
            self._confirming = None
        if self._confirming is None and self._wanted_to_confirm():
            self._confirming = in_background(confirm)

    def _play_batch(self, batch: Sequence[WantedTrial], side_by_side: bool) -> None:
        def play(wanted: WantedTrial) -> None:
            try:
                self.measure(wanted, is_wanted=lambda: bool(self._wanted_to_confirm()))
            except NoLongerWantedError:
                return

        if side_by_side and len(batch) > 1:
            together([partial(play, wanted) for wanted in batch])
        else:
            for wanted in batch:
                play(wanted)

    def measure(
        self,
        wanted: WantedTrial,
        before_follow_up: Callable[[TrialHead], None] | None = None,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> Trial:
        """The trial that stands, after its retries."""
        for retries in count():
            if not is_wanted():
                raise NoLongerWantedError
            is_first = wanted.purpose == "planned" and not self.trials
            terms = TrialTerms(wanted, self._gate.excused(self._case), is_first, before_follow_up, is_wanted)
            trial, live = self._attempt(terms)
            trial.retries = retries
            trial.retried = self._gate.should_retry(self._case, trial)
            self._keep(trial, live)
            if not trial.retried:
                break
            self._wait_out(trial)
        return trial

    def _wait_out(self, trial: Trial) -> None:
        """Gives an outage time to end. The judge's was waited for already, and a snapshot has none."""
        is_outage = trial.error and not trial.unrecorded and all(c.status != "error" for c in trial.checks)
        seconds = self._stage.project.settings.retry_pause * PAUSE_GROWTH**trial.retries
        if is_outage and seconds and self._ledger.is_worth_waiting():
            self._ledger.note(self._case.id, "waiting to retry")
            http.pause(seconds)
        if self._has_ended:
            raise NoLongerWantedError

    def _attempt(self, terms: TrialTerms) -> tuple[Trial, LiveTrial | None]:
        try:
            with self._sources() as opening:
                live = self._stage.play(self._case, self._agents, opening, terms)
        except ReplayerError as error:
            return terms.mark(Trial(case=self._case.id, error=mask(str(error)))), None
        trial, info = live.trial, self._gate.info
        if not trial.error and (fault := self._gate.unrecorded_fault(self._case, trial)):
            trial.error, trial.passing_fault = fault, True
        trial.run, trial.agent = info.run, info.control if trial.control and info.control else info.agent
        return trial, live

    def _keep(self, trial: Trial, live: LiveTrial | None) -> None:
        with self._lock:
            if self._has_ended:  # its sources were closed under it, so it shows nothing about the agent
                raise NoLongerWantedError
            if live and trial.number:  # where nothing was said, nothing is stored
                live.mask_again()  # a trial beside it may have shown a secret
                self._ledger.save_trial(trial)
                for before in self._played:
                    if before.mask_again():
                        self._ledger.replace_trial(before.trial)
                self._played.append(live)
            self.trials.append(trial)
            if trial.purpose == "planned":
                self._unfinished = []

    @contextmanager
    def _sources(self) -> Iterator[OpenTrials]:
        """A set of sources serves one trial at a time, so each trial beside another has a set of its own."""
        try:
            opening = self._idle_sources.pop()
        except IndexError:
            mode: Mode = "replay" if self._case.has_snapshot and not self._gate.info.live else "live"
            with ExitStack() as new:
                opening = new.enter_context(
                    trials_with_sources(self._stage.project.settings, mode, self._case)
                )
                with self._lock:
                    if self._has_ended:  # while they opened, so nobody else would close them
                        raise NoLongerWantedError from None
                    self._until_the_end.push(new.pop_all())
        try:
            yield opening
        finally:
            self._idle_sources.append(opening)
