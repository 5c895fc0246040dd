"""How often `replayer blame` is right, and what it spends: its own search, on simulated agents.

python benchmarks/blame_simulation.py [SEARCHES]
"""

import random
import statistics
import sys
from collections import Counter
from dataclasses import dataclass

from pytest_replayer.blame.search import CAP, OutOfRunsError, Search, expected_runs


@dataclass(frozen=True)
class Setting:
    name: str
    sound: float = 0.8  # how often the case passes without the guilty edits
    broken: float = 0.0  # and with them
    edits: int = 32
    causes: tuple[int, ...] = (1,)  # how many edits each takes. One of none is in the old skill too
    recorded: int = 5
    spotless: bool = False  # the record happens to have no miss


SETTINGS = [
    Setting("steady", sound=1),
    Setting("passes 80%"),
    Setting("passes 80%, with a record of 5 of 5", spotless=True),
    Setting("passes 80%, with a record of 25 trials", recorded=25),
    Setting("passes 80%, with no record", recorded=0),
    Setting("passes 60%", sound=0.6),
    Setting("the edit lowers 80% to 20%", broken=0.2),
    Setting("the edit lowers 80% to 40%", broken=0.4),
    Setting("no edit is guilty", causes=()),
    Setting("the old skill fails too", causes=(0,)),
    Setting("the old skill passes only 40% too", causes=(0,), broken=0.4),
    Setting("two edits fail only together", causes=(2,)),
    Setting("two edits each break it", causes=(1, 1)),
    Setting("1 edit", edits=1),
    Setting("4 edits", edits=4),
    Setting("300 edits", edits=300),
    Setting("300 edits, steady", edits=300, sound=1),
]


class SimulatedTrials:
    """An agent whose trials are independent, and run side by side: each that is asked for is paid for."""

    def __init__(self, setting, rng):
        self._setting, self._rng = setting, rng
        guilty = iter(rng.sample(range(setting.edits), sum(setting.causes)))
        self.causes = {sum(1 << next(guilty) for _ in range(size)) for size in setting.causes}
        self.record = self._approved_record()
        self.expected = expected_runs(setting.edits, self.record)
        self.runs = self.waits = 0

    def _approved_record(self):
        """As it comes, unless it is missed more often than met: such a checkbox cannot turn a run red."""
        setting = self._setting
        while True:
            passed = sum(
                setting.spotless or self._rng.random() < setting.sound for _ in range(setting.recorded)
            )
            if 2 * passed >= setting.recorded:
                return passed, setting.recorded - passed

    def can_try(self, version):
        return True

    def play(self, version, times, expected):
        if not (times := min(times, CAP * self.expected - self.runs)):
            raise OutOfRunsError
        self.runs, self.waits = self.runs + times, self.waits + 1
        is_broken = any(version & cause == cause for cause in self.causes)
        rate = self._setting.broken if is_broken else self._setting.sound
        return [self._rng.random() < rate for _ in range(times)]


def verdict(finding, causes):
    found = {cause.edits for cause in finding.causes}
    if sum(found) & ~sum(causes):
        return "wrong edit"
    if finding.outcome in ("out_of_runs", "contradictory"):
        return "no answer"
    due = "old_fails_too" if 0 in causes else "found" if causes else "passes_now"
    return "right" if finding.outcome == due and found == causes - {0} else "other"


def simulate(setting, searches):
    """The share of each verdict, and each search's trials."""
    rng, verdicts, all_trials = random.Random(setting.name), Counter(), []
    for _ in range(searches):
        all_trials.append(trials := SimulatedTrials(setting, rng))
        verdicts[verdict(Search(setting.edits, trials).run(), trials.causes)] += 1
    return Counter({name: times / searches for name, times in verdicts.items()}), all_trials


def main(searches):
    print("| Setting | Right | Wrong edit | No answer | Other | Runs announced | Mean runs | Most | Waits |")
    print("|---" * 9 + "|")
    for setting in SETTINGS:
        shares, trials = simulate(setting, searches)
        cells = [f"{shares[name]:.1%}" for name in ("right", "wrong edit", "no answer", "other")]
        cells += [f"{statistics.fmean(each.expected for each in trials):.0f}"]
        cells += [f"{statistics.fmean(each.runs for each in trials):.0f}", max(each.runs for each in trials)]
        cells += [f"{statistics.fmean(each.waits for each in trials):.0f}"]
        print(f"| {setting.name} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000)
