"""Searching by halves for the edits that break a case. It knows nothing of files or agents."""

from dataclasses import dataclass, field
from itertools import accumulate
from math import log2
from typing import Literal, Protocol

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.blame.belief import Belief, Tally
from pytest_replayer.blame.edits import Choice, all_of, numbers_in

SURE = 0.99  # of anything that is said
SURE_OF_NONE = 0.9  # that the case does not fail. If it does after all, the next run shows that
PROMISING = 0.6  # an edit that is so likely is tried alone, and left out: that tells more than halving does
LIKELY = 0.8  # from here on, the trials that would confirm a version are asked for together
CONFIRMING = 3  # trials of a version that must agree, since one of many versions may be lucky
MOST_AT_ONCE = 4  # trials
LOPSIDED = 6  # trials that one of two compared versions may be ahead
CAP = 5  # times the expected runs, which leaves room for a flakier case or a second guilty edit
# Where to cut, after so many versions in a row could not be measured: their neighbours may be as broken.
_AIMS = (0.5, 0.25, 0.75)

Outcome = Literal["found", "passes_now", "old_fails_too", "out_of_runs", "contradictory", "error"]


class UnmeasuredError(ReplayerError):
    """A version gave neither a pass nor a miss."""


class OutOfRunsError(Exception):
    pass


class Trials(Protocol):
    @property
    def record(self) -> Tally:
        """How the case did when it was approved."""

    def can_try(self, version: Choice) -> bool: ...

    def play(self, version: Choice, times: int, expected: bool) -> list[bool]:
        """Whether each trial passed. It may stop at one that is not as `expected`, and gives one at least.

        Raises UnmeasuredError or OutOfRunsError.
        """


@dataclass
class Cause:
    """Edits that break the case by themselves."""

    steps: list[Choice]  # each is needed. One has several edits if no version between them could be measured

    @property
    def edits(self) -> Choice:
        return sum(self.steps)


@dataclass
class Finding:
    outcome: Outcome = "found"
    causes: list[Cause] = field(default_factory=list)
    suspects: Choice = 0  # where the search did not end
    error: str = ""


class _ContradictionError(Exception):
    pass


def expected_runs(edits: int, record: Tally) -> int:
    """For one guilty edit. The formula is fitted to benchmarks/blame_simulation.py."""
    passed, missed = record
    rate = (passed + 4.5) / (passed + missed + 5)
    return round((6 + 1.4 * log2(edits)) / rate**2)


class Search:
    def __init__(self, edits: int, trials: Trials) -> None:
        self._all = all_of(edits)
        self._trials = trials
        self.tallies: dict[Choice, Tally] = {}
        self._unmeasured: dict[Choice, str] = {}  # with the reason
        self._forgiven: set[Choice] = set()  # they have had their second chance to be measured
        self._outage: list[Choice] = []  # the versions that could not be measured since the last that could
        self._chain = [0, self._all]  # the versions being searched, as `Belief` takes them

    def run(self) -> Finding:
        finding = Finding()
        try:
            self._find(finding)
        except OutOfRunsError:
            finding.outcome, finding.suspects = "out_of_runs", self._suspects()
        except _ContradictionError:
            finding.outcome, finding.suspects = "contradictory", self._chain[-1]
        except ReplayerError as error:
            finding.outcome, finding.suspects, finding.error = "error", self._suspects(), str(error)
        finding.suspects &= ~sum(cause.edits for cause in finding.causes)
        return finding

    def _suspects(self) -> Choice:
        """The fewest edits that surely hold the guilty one, if there is one."""
        belief, chain = self._belief(), self._chain
        places = sorted(range(1, len(chain)), key=lambda place: -belief.chances[place])
        suspects, left = chain[0], SURE * sum(belief.chances[1:-1])
        for place in places:
            if left > 0:
                suspects |= belief.step(place)
                left -= belief.chances[place]
        return suspects

    def _find(self, finding: Finding) -> None:
        rest = self._all
        while True:
            place = self._first_to_fail(0, rest)
            if place == 0 and finding.causes:
                raise _ContradictionError
            if place == 0:
                finding.outcome = "old_fails_too"
                return
            if place == len(self._chain):
                finding.outcome = "found" if finding.causes else "passes_now"
                return
            fails_without = self._is_sound(rest ^ self._belief().step(place)) is False
            cause = self._complete(place)
            finding.causes.append(cause)
            # Where edits depend on each other, as a renamed file and its mention do, a version between them
            # fails for that reason alone. Such a cause is none, if today's skill passes with it.
            if len(finding.causes) > 1 and self._passes_without(cause):
                finding.causes = [cause]
                return
            rest ^= cause.edits
            if not fails_without:
                return

    def _complete(self, place: int) -> Cause:
        """The step at which the chain begins to fail, with the earlier ones that it needs for that."""
        cause = Cause([])
        while place:
            if place == len(self._chain):
                raise _ContradictionError
            cause.steps.insert(0, self._belief().step(place))
            if not self._is_sound(cause.edits):
                break
            place = self._first_to_fail(cause.edits, self._chain[place])
        return cause

    def _passes_without(self, cause: Cause) -> bool:
        version = self._all ^ cause.edits
        self._chain = [0, version]
        while self._is_usable(version) and not self._is_confirmed(self._belief(), version):
            self._try(version)
        return bool(self._is_sound(version))

    def _is_sound(self, version: Choice) -> bool | None:
        """None if that could not be measured."""
        belief = self._belief()
        return belief.fails(version) < 0.5 if self._is_confirmed(belief, version) else None

    def _first_to_fail(self, base: Choice, top: Choice) -> int:
        """The place in a new chain from `base` to `top`, as `Belief` counts them."""
        between = list(accumulate((1 << number for number in numbers_in(top ^ base)), initial=base))[1:-1]
        while True:
            self._chain = [base, *(version for version in between if version not in self._unmeasured), top]
            belief = self._belief()
            version = self._next(belief)
            if version is None and not self._outage:
                return belief.likeliest
            if version is None:  # nothing is named until it shows that the agent is not simply down
                version = self._chain[max(belief.likeliest - 1, 0)]
            if self._is_usable(version):
                self._try(version)
            elif version in (base, top):
                raise UnmeasuredError(self._unmeasured[version])

    def _next(self, belief: Belief) -> Choice | None:
        """The version that tells most. None once the likeliest place is sure, and confirmed."""
        chain, place = self._chain, belief.likeliest
        no_edit = belief.first_fails + belief.none_fails
        if belief.none_fails >= SURE_OF_NONE or no_edit >= SURE:
            return None
        _, missed = self._tally(chain[-1])
        if not missed:
            return chain[-1]  # there is nothing to look for until it has missed
        if no_edit >= PROMISING:
            doubted = chain[-1] if belief.none_fails > belief.first_fails else chain[0]
            return self._evened(doubted, [chain[0], chain[-1]])
        if belief.chances[place] >= PROMISING:
            step = belief.step(place)
            pair = [each for each in (chain[0] | step, chain[-1] ^ step) if each not in self._unmeasured]
            if wanted := [version for version in pair if not self._is_confirmed(belief, version)]:
                return self._evened(wanted[0], pair)
        return None if belief.chances[place] >= SURE else self._halving(belief)

    def _evened(self, wanted: Choice, pair: list[Choice]) -> Choice:
        """A low rate shows only beside a high one, so neither of two versions may fall far behind."""
        least_tried = min(pair, key=lambda version: sum(self._tally(version)))
        return least_tried if sum(self._tally(wanted)) >= sum(self._tally(least_tried)) + LOPSIDED else wanted

    def _halving(self, belief: Belief) -> Choice:
        failing = list(accumulate(belief.chances[:-1]))
        # A version that is beyond doubt tells nothing, however near to the aim it is.
        doubtful = [n for n, share in enumerate(failing) if min(share, 1 - share) > (1 - SURE) / 4]
        aim = _AIMS[len(self._outage)]
        return self._chain[min(doubtful, key=lambda n: abs(failing[n] - aim))]

    def _is_usable(self, version: Choice) -> bool:
        if version not in self._unmeasured and not self._trials.can_try(version):
            self._unmeasured[version] = "a version of the skill has broken syntax."
        return version not in self._unmeasured

    def _try(self, version: Choice) -> None:
        fails = self._belief().fails(version)
        expected = fails < 0.5
        is_likely = bool(self.tallies) and max(fails, 1 - fails) >= LIKELY
        times = self._times_to_confirm(version, expected) if is_likely else 1
        try:
            results = self._trials.play(version, times, expected)
        except UnmeasuredError as error:
            self._unmeasured[version] = str(error)
            self._outage.append(version)
            if len(self._outage) == len(_AIMS):
                raise
            return
        self.tallies = self._with(version, results)
        # The fault may have had nothing to do with those versions. Each gets one more chance.
        for each in set(self._outage) - self._forgiven:
            del self._unmeasured[each]
        self._forgiven.update(self._outage)
        self._outage = []

    def _times_to_confirm(self, version: Choice, expected: bool) -> int:
        for times in range(1, MOST_AT_ONCE):
            belief = Belief(self._chain, self._with(version, [expected] * times), self._trials.record)
            if self._is_confirmed(belief, version) or belief.none_fails >= SURE_OF_NONE:
                return times
        return MOST_AT_ONCE

    def _with(self, version: Choice, results: list[bool]) -> dict[Choice, Tally]:
        passed, missed = self._tally(version)
        return self.tallies | {version: (passed + results.count(True), missed + results.count(False))}

    def _tally(self, version: Choice) -> Tally:
        return self.tallies.get(version, (0, 0))

    def _belief(self) -> Belief:
        return Belief(self._chain, self.tallies, self._trials.record)

    @staticmethod
    def _is_confirmed(belief: Belief, version: Choice) -> bool:
        passed, missed = belief.tally(version)
        fails = belief.fails(version)
        return (fails >= SURE and missed >= CONFIRMING) or (1 - fails >= SURE and passed >= CONFIRMING)
