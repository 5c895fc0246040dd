import itertools
import os
import subprocess
import sys
from statistics import fmean

import pytest

from pytest_replayer.gate.statistics import Forecast, chance_of_as_many, pass_hat_k, wilson
from tests.support.suites import CHECKOUT


def test_wilson():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(5, 5) == (pytest.approx(0.5655, abs=1e-4), 1)
    assert (wilson(0, 5)[0], wilson(0, 0)) == (0, (0, 1))


def test_pass_hat_k_is_the_share_of_subsets_that_all_pass():
    subsets = list(itertools.combinations([True] * 4 + [False] * 2, 3))
    assert pass_hat_k(4, 6, 3) == sum(map(all, subsets)) / len(subsets)


def test_fishers_test_agrees_with_counting():
    orders = list(itertools.combinations(range(11), 6))  # which of 7 + 4 trials succeed
    assert chance_of_as_many(3, 7, 3, 4) == sum(sum(n >= 7 for n in each) >= 3 for each in orders) / len(
        orders
    )


@pytest.mark.parametrize("kept", [0.5, 0.7])
def test_odds_are_even_on_average_for_an_agent_as_recorded(kept):
    forecast, record = Forecast({(met, 5): 3 + met for met in range(6)}), (4, 5)
    chances = [0, *(forecast.chance(record, met, 6) for met in range(7))]
    weighed = ((chances[met + 1] - chances[met]) * forecast.odds(record, met, 6, kept) for met in range(7))
    assert sum(weighed) == pytest.approx(1)
    assert forecast.odds(record, 6, 6, kept) == pytest.approx(kept**6)


def test_five_of_five_means_less_in_a_flaky_suite():
    calm, flaky = Forecast({(5, 5): 50}), Forecast({(met, 5): 100 for met in range(6)})
    assert 0 < calm.chance((5, 5), 0, 1) < 0.01
    # The rule of succession, to within the spacing of the candidate distributions.
    assert flaky.chance((5, 5), 0, 1) == pytest.approx(1 / 7, rel=0.2)
    assert flaky.chance((4, 5), 9, 9) == pytest.approx(1)


def test_a_short_simulation_stays_near_the_published_figures(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "benchmarks")
    from gate_simulation import SETTINGS, simulate

    found = {key: fmean(each) for key, each in simulate(SETTINGS[0], (0.31, 0.09), "1", True).items()}
    for has_control in (False, True):  # 40 suites, so one run is 2.5%
        assert found[has_control, "unchanged"] <= 0.025
        assert found[has_control, "agent runs"] <= 1.25
        assert found[has_control, "5 of 5 to 0"] == 1
        assert found[has_control, "3 of 5 to 0"] >= 0.85
        assert found[has_control, "ten to 0.5"] >= 0.9
    assert max(found[True, "bad day"], found[True, "two broken on main too"]) <= 0.05
    assert max(found[False, "refused, 1 trial"], found[False, "refused, 5 trials"]) <= 0.05


def test_every_process_asks_for_the_same_trials():
    script = """if True:
        from gate_worlds import *
        world = World(Setting("", 1), ListedSuite(50, 1), (0.31, 0.09), random.Random(1))
        run = world.run(world.scaled(0.8), world.rates)
        print([(trial.case, trial.purpose) for each in run.trials.values() for trial in each])
    """
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=CHECKOUT / "benchmarks",
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert b"suite_duel" in first
    assert first == second
