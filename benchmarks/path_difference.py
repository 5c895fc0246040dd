"""What the difference from the reference path says about real failures, and how long it takes.

python benchmarks/path_difference.py CORPUS

CORPUS holds tau_airline_runs.jsonl: four conversations for each task, and the calls that the task expects.
A task's good trials are the reference, and each failed one is a run. Exits 1 if a comparison is too slow.
"""

import json
import random
import statistics
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from pytest_replayer.api import read_transcript
from pytest_replayer.reports.why import path_words
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from pytest_replayer.why.calls import calls_of
from pytest_replayer.why.difference import path_difference
from pytest_replayer.why.reference import typical_path
from pytest_replayer.why.reference_text import MAX_STEPS
from pytest_replayer.why.trials import MOST_STEPS

LIMIT_SECONDS = 1  # for two paths of 1,000 calls


def transcript_of(calls):
    return Transcript([Message("assistant", calls=[call]) for call in calls])


def difference(good, run):
    path = typical_path([each["calls"] for each in good], MAX_STEPS)
    return path, path_difference(path, [run["calls"]], 0, "run")


def lacking(run):
    """The calls that the task expects, and that the run did not make with those arguments."""
    actions = (ToolCall(action["name"], action["kwargs"]) for action in run["expected_actions"])
    made = [(call.tool, call.arguments) for call in run["calls"]]
    expected = ((call.tool, call.arguments) for call in calls_of(transcript_of(actions)))
    return [call for call in expected if call not in made]


def share(results):
    return f"{sum(results)} of {len(results)} ({sum(results) / len(results):.0%})"


def on_real_runs(file):
    tasks = defaultdict(list)
    for run in map(json.loads, file.read_bytes().splitlines()):
        tasks[run["task"]].append(run | {"calls": calls_of(read_transcript(run["messages"]))})
    found, held_out = [], []
    for runs in tasks.values():
        good = [run for run in runs if run["passed"]]
        found += [(run, *difference(good, run)) for run in runs if good and not run["passed"]]
        if len(good) > 1:
            held_out += [difference([each for each in good if each is not run], run)[1] for run in good]
    holds, is_in_path, is_first, is_wanted = [], [], [], []
    for run, path, each in found:
        if wanted := lacking(run):
            steps = [(step.tool, step.arguments) for step in path.steps]
            hits = [
                row.change in ("dropped", "arguments") and steps[row.step - 1] in wanted
                for row in each.rows
                if row.change
            ]
            holds.append(any(hits))
            is_first.append(any(hits[:1]))
            is_wanted += hits
            is_in_path.append(any(call in steps for call in wanted))
    changes, words = [each.changes for *_, each in found], [len(path_words(each)) for *_, each in found]
    print(f"{len(found)} failed runs have a good trial; {len(holds)} of them lack an expected call")
    print(f"  the typical good trial has such a call: {share(is_in_path)}")
    print(f"  the difference holds such a call: {share(holds)}")
    print(f"  its first change is such a call: {share(is_first)}")
    print(f"  of all their changes, such calls are: {share(is_wanted)}")
    for trials, number in sorted(Counter(each.good_trials for *_, each in found).items()):
        print(f"  failed runs with {trials} good trials: {number}")
    print(f"  some difference is found: {share([number > 0 for number in changes])}")
    print(f"  changes: median {statistics.median(changes):g}, most {max(changes)}")
    print(f"  characters of the sentence: median {statistics.median(words):g}, most {max(words)}")
    for trials in sorted({each.good_trials for each in held_out}):
        differs = [each.changes > 0 for each in held_out if each.good_trials == trials]
        print(f"a good trial differs from {trials} other good trials: {share(differs)}")


def long_paths(size):
    rng = random.Random(1)

    def path(tools, value):
        arguments = ({"cluster": "10842", "hours": 1, "query": value(n)} for n in range(size))
        return [ToolCall(f"tool_{rng.randrange(tools)}", each, "line\n" * 200) for each in arguments]

    same = path(20, str)
    yield "a tenth dropped", same, [call for call in same if rng.random() > 0.1]
    yield "in another order", same, rng.sample(same, size)
    yield "one call, repeated", path(1, lambda _: "a"), path(1, lambda _: "a")
    yield "one tool, no call the same", path(1, str), path(1, lambda n: f"other {n}")


def timed(size):
    """The slowest comparison, masking included."""
    slowest = 0.0
    for name, good, failing in long_paths(size):
        started = time.process_time()
        path = typical_path([calls_of(transcript_of(good))], MOST_STEPS)
        path_words(path_difference(path, [calls_of(transcript_of(failing))], 0, "run"))
        seconds = time.process_time() - started
        print(f"two paths of {size:,} calls, {name}: {seconds:.2f} s")
        slowest = max(slowest, seconds)
    return slowest


if __name__ == "__main__":
    on_real_runs(Path(sys.argv[1]) / "tau_airline_runs.jsonl")
    seconds = timed(1_000)
    timed(10_000)
    sys.exit(seconds > LIMIT_SECONDS)
