import itertools
import math
import subprocess
import sys

import pytest

from pytest_replayer.gate.statistics import Forecast, chance_of_sum, pass_hat_k, wilson
from tests.support.suites import CHECKOUT


def test_wilson():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(5, 5) == (pytest.approx(0.5655, abs=1e-4), 1)
    assert (wilson(0, 5)[0], wilson(0, 0)) == (0, (0, 1))


def test_pass_hat_k_is_the_share_of_subsets_that_all_pass():
    subsets = list(itertools.combinations([True] * 4 + [False] * 2, 3))
    assert pass_hat_k(4, 6, 3) == sum(map(all, subsets)) / len(subsets)


@pytest.mark.parametrize("least", range(8))
def test_chance_of_sum_agrees_with_counting(least):
    dice = [[0.5, 0.3, 0.2], [0.9, 0.1], [0.1, 0.2, 0.3, 0.4]]
    throws = itertools.product(*map(enumerate, dice))
    counted = sum(math.prod(p for _, p in throw) for throw in throws if sum(n for n, _ in throw) >= least)
    assert chance_of_sum(dice, least) == pytest.approx(counted, abs=1e-12)


def test_five_of_five_means_less_in_a_flaky_suite():
    calm, flaky = Forecast({(5, 5): 50}), Forecast({(met, 5): 100 for met in range(6)})
    assert 0 < calm.chance((5, 5), 0, 1) < 0.01
    # The rule of succession, to within the spacing of the candidate distributions.
    assert flaky.chance((5, 5), 0, 1) == pytest.approx(1 / 7, rel=0.2)
    assert sum(flaky.chance((4, 5), met, 9) for met in range(10)) == pytest.approx(1)


def test_a_short_simulation_stays_near_the_published_figures(corpus):
    script = CHECKOUT / "benchmarks" / "gate_simulation.py"
    command = [sys.executable, script, corpus, "--only", "50 cases", "--scale", "0.08"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    (row,) = (line for line in printed.splitlines() if line.startswith("| 50 cases"))
    red, cost, _, good, weak, ten, _ = (float(cell.split("%")[0]) for cell in row.split("|")[3:-1])
    assert red <= 2
    assert cost <= 1.1
    assert good >= 95
    assert weak >= 90
    assert ten >= 80  # only 80 runs here
