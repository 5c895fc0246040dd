"""The search, on simulated agents."""

import random
import runpy
from types import SimpleNamespace

import pytest

from pytest_replayer.blame.edits import numbers_in
from pytest_replayer.blame.search import OutOfRunsError, Search, UnmeasuredError
from tests.support.suites import CHECKOUT


class Scripted:
    """`passes` gets the numbers of a version's edits, and gives None where the agent cannot be measured."""

    record = (5, 0)

    def __init__(self, passes, max_runs=150, can_try=lambda edits: True):
        self._passes, self._max_runs, self._can_try, self.runs = passes, max_runs, can_try, 0

    def can_try(self, version):
        return self._can_try(set(numbers_in(version)))

    def play(self, version, times, expected):
        assert self.can_try(version)
        if not (times := min(times, self._max_runs - self.runs)):
            raise OutOfRunsError
        self.runs += times
        results = [self._passes(set(numbers_in(version))) for _ in range(times)]
        if None in results:
            raise UnmeasuredError("down")
        return results


def found(passes, edits=32, **options):
    finding = Search(edits, Scripted(passes, **options)).run()
    return finding.outcome, sorted(numbers_in(cause.edits) for cause in finding.causes)


def test_a_steady_case_takes_at_most_14_runs_wherever_its_edit_is():
    for guilty in range(32):
        assert found(lambda edits, guilty=guilty: guilty not in edits, max_runs=14) == ("found", [[guilty]])


@pytest.mark.parametrize(
    ("passes", "due"),
    [
        (lambda edits: True, ("passes_now", [])),
        (lambda edits: False, ("old_fails_too", [])),
        (lambda edits: not {3, 20} <= edits, ("found", [[3, 20]])),
        (lambda edits: not {0, 1, 31} <= edits, ("found", [[0, 1, 31]])),
        (lambda edits: not {3, 20, 21} & edits, ("found", [[3], [20], [21]])),
        (lambda edits: not ({3, 20} <= edits or 25 in edits), ("found", [[3, 20], [25]])),
        # 2 and 20 are a renamed file and its mention: either is harmful without the other.
        (lambda edits: (2 in edits) == (20 in edits) and 25 not in edits, ("found", [[25]])),
    ],
)
def test_each_way_of_failing_is_told_apart(passes, due):
    assert found(passes) == due


def test_versions_that_cannot_be_measured_are_passed_over():
    def broken_in_the_middle(edits):
        return None if 12 in edits and 19 not in edits else 25 not in edits

    assert found(broken_in_the_middle) == ("found", [[25]])
    whole = {"can_try": lambda edits: len(edits & {7, 8, 9}) in (0, 3)}
    assert found(lambda edits: 8 not in edits, **whole) == ("found", [[7, 8, 9]])


def test_an_outage_is_neither_a_pass_nor_a_miss():
    for start in range(12):
        asked = iter(range(1_000))

        def brief(edits, asked=asked, start=start):
            return None if next(asked) == start + 1 else 9 not in edits

        assert found(brief) == ("found", [[9]])
        asked = iter(range(1_000))

        def lasting(edits, asked=asked, start=start):
            return None if next(asked) >= start else 9 not in edits

        assert found(lasting) == ("error", [])


def test_the_guilty_edit_is_among_the_suspects_whenever_the_runs_end():
    sizes = []
    for max_runs in range(1, 12):
        finding = Search(32, Scripted(lambda edits: 9 not in edits, max_runs)).run()
        assert (finding.outcome, finding.causes) == ("out_of_runs", [])
        assert 9 in numbers_in(finding.suspects)
        sizes.append(finding.suspects.bit_count())
    assert (sizes[0], sizes[-1]) == (32, 1)


def test_it_ends_whatever_the_agent_does():
    rng = random.Random(1)
    for _ in range(150):
        kinds = {}

        def arbitrary(edits, kinds=kinds):
            rate = kinds.setdefault(frozenset(edits), rng.choice([0, 0, 0, 0.5, 1, 1, 1, None]))
            return None if rate is None else rng.random() < rate

        assert Search(rng.randint(1, 6), Scripted(arbitrary, 40)).run().outcome


@pytest.mark.parametrize("spotless", [False, True])
def test_a_case_that_passes_four_times_in_five(spotless):
    simulation = SimpleNamespace(**runpy.run_path(str(CHECKOUT / "benchmarks/blame_simulation.py")))
    shares, _ = simulation.simulate(simulation.Setting("seed", spotless=spotless), 100)
    assert shares["right"] >= 0.9
    assert shares["wrong edit"] <= 0.02
