"""The workloads. Each races its contenders and yields figures, with their goals."""

import json
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from speed_parts import browser
from speed_parts.bench import AGENT_EVAL, OURS, PYDANTIC_EVALS, Bench, Figures, expect, output_of
from speed_parts.commands import contender, jobs, used_project
from speed_parts.incidents import CHECKS, JUDGE_SECONDS, ideal, latencies
from speed_parts.suites import SLOTS, Suite, forget, stored, trials

CROWD = 256
W4_CASES, W4_TURN_SECONDS = 24, 1


class Row(NamedTuple):
    figure: str
    value: float
    at_most: float | None = None


def w1(bench: Bench) -> Iterator[Row]:
    """Start-up: one case, judged, no latency."""
    suite = Suite(bench, "w1", [0], 0)
    contenders = {
        "ours": suite.ours(),
        PYDANTIC_EVALS: suite.pydantic_evals(1),
        AGENT_EVAL: suite.agent_eval(),
    }
    ours, pydantic, agent_eval = bench.race("w1", contenders)
    yield Row(f"wall / {PYDANTIC_EVALS}", ours["wall"] / pydantic["wall"], 0.4)
    yield Row(f"wall / {AGENT_EVAL}", ours["wall"] / agent_eval["wall"])
    yield Row("memory, MB", ours["mb"], 80)


def w2(bench: Bench) -> Iterator[Row]:
    """48 slow, judged cases, eight at once in one process; what the judge could not cache; a regrade."""
    suite = Suite(bench, "w2", latencies(), JUDGE_SECONDS)
    folder = suite.write_ours()
    contenders = {
        "ours": suite.ours(f"--replayer-concurrency={SLOTS}", folder=folder),
        PYDANTIC_EVALS: suite.pydantic_evals(suite.size),
        f"{PYDANTIC_EVALS}, longest listed first": suite.pydantic_evals(suite.size, longest_first=True),
    }
    ours, *peers = bench.race("w2", contenders)
    peer = {key: min(figures[key] for figures in peers) for key in peers[0]}  # its best, figure by figure
    expect("conversations at once", {figures["most_open"] for figures in (ours, *peers)}, {SLOTS})
    limit = ideal(suite.agent_seconds, SLOTS) + JUDGE_SECONDS
    yield Row(f"wall / the limit of {limit:.2f} s", ours["wall"] / limit, 1.15)
    yield Row(f"wall / {PYDANTIC_EVALS} at its best", ours["wall"] / peer["wall"], 1)
    yield Row(f"wall / {PYDANTIC_EVALS}, cases unsorted", ours["wall"] / peers[0]["wall"])
    yield Row(f"memory / {PYDANTIC_EVALS}", ours["mb"] / peer["mb"], 1)
    yield Row("uncached judge bytes", ours["uncached"])
    yield Row(f"uncached judge bytes / {PYDANTIC_EVALS}", ours["uncached"] / peer["uncached"], 0.25)

    suite.set_scene()
    bench.measure(folder, [bench.program(OURS, "replayer"), "regrade", "latest"])
    expect("stored trials after a regrade", len(trials(folder)), 2 * suite.size)
    seen = bench.ask("counts")
    yield Row("requests sent by regrade", seen["judge"] + seen["agent"], 0)


def w2_xdist(bench: Bench) -> Iterator[Row]:
    """The same cases under -n 8."""
    suite, option = Suite(bench, "w2-xdist", latencies(), JUDGE_SECONDS), f"-n{SLOTS}"
    ours, peer = bench.race("w2-xdist", {"ours": suite.ours(option), AGENT_EVAL: suite.agent_eval(option)})
    for name, key, goal in (("wall", "wall", 0.9), ("CPU", "cpu", 0.5), ("memory", "mb", 0.6)):
        yield Row(f"{name} / {AGENT_EVAL}", ours[key] / peer[key], goal)
    # A worker is held while its case is judged, so the ideal packs each case's time from prompt to verdict.
    yield Row("first request to last answer / ideal", ours["makespan"] / ours["ideal"], 1.05)
    yield Row(f"the same for {AGENT_EVAL}", peer["makespan"] / peer["ideal"])


def makespan(bench: Bench) -> Iterator[Row]:
    """Scheduling alone: W2's latencies under -n 8 with no judge, against the ideal for those latencies."""
    suite = Suite(bench, "makespan", latencies())
    (ours,) = bench.race("makespan", {"ours": suite.ours(f"-n{SLOTS}")})
    best = ideal(suite.agent_seconds, SLOTS)
    yield Row(f"first request to last answer / {best:.2f} s", ours["makespan"] / best, 1.05)


def w3(bench: Bench) -> Iterator[Row]:
    """Overhead: 1,000 cases with four literals and four patterns each, no latency."""
    suite = Suite(bench, "w3", [0] * 1_000)
    contenders = {
        "ours": suite.ours(),
        PYDANTIC_EVALS: suite.pydantic_evals(SLOTS),
        AGENT_EVAL: suite.agent_eval(),
    }
    ours, pydantic, agent_eval = bench.race("w3", contenders)
    yield Row(f"wall / {PYDANTIC_EVALS}", ours["wall"] / pydantic["wall"], 1)
    yield Row(f"wall / {AGENT_EVAL}", ours["wall"] / agent_eval["wall"])


def w3_workspace(bench: Bench) -> Iterator[Row]:
    """W3 through the workspace API, which takes three requests a case."""
    suite = Suite(bench, "w3-workspace", [0] * 1_000)
    contenders = {
        f"ours, {kind}": suite.ours(folder=suite.write_ours(kind)) for kind in ("workspace", "openai")
    }
    workspace, chat = bench.race("w3-workspace", contenders)
    yield Row("wall / our W3", workspace["wall"] / chat["wall"])


def w4(bench: Bench) -> Iterator[Row]:
    """Time to a verdict: 24 approved cases, eight turns of 1 s at once, and none, one or all broken."""
    return _time_to_a_verdict(bench, "w4", f"--replayer-concurrency={SLOTS}")


def w4_xdist(bench: Bench) -> Iterator[Row]:
    """The same under -n 8."""
    return _time_to_a_verdict(bench, "w4-xdist", f"-n{SLOTS}")


def _time_to_a_verdict(bench: Bench, name: str, option: str) -> Iterator[Row]:
    suite, pytest = Suite(bench, name, [0] * W4_CASES), [bench.program(OURS, "pytest"), "cases/"]
    folder = suite.write_ours()
    suite.set_scene()
    bench.measure(folder, [*pytest, "--replayer-trials=5"])
    bench.measure(folder, [bench.program(OURS, "replayer"), "baseline", "approve", "--by=W4", "--reason=W4"])

    def run(broken: list[int]) -> Figures:
        forget(folder)
        scene = {"agent_seconds": [W4_TURN_SECONDS] * W4_CASES, "judge_seconds": 0, "broken": broken}
        bench.ask("scene", scene)
        figures = bench.measure(folder, [*pytest, option], status=1 if broken else 0)
        outcomes = [
            case["outcome"] for case in json.loads(stored(folder, "summary.json").read_bytes())["cases"]
        ]
        expect("outcomes", sorted(outcomes), ["failed"] * len(broken) + ["passed"] * (W4_CASES - len(broken)))
        seen = bench.ask("counts")
        return figures | {key: seen[key] for key in ("agent", "most_open", "makespan")}

    # Which cases break, the most turns that this may cost, and the most turn-lengths that it may add.
    scenes = {
        "unchanged": ([], W4_CASES, None),
        "the first broken": ([0], 35, 4),
        "the last broken": ([W4_CASES - 1], 35, 4),
        "all broken": (list(range(W4_CASES)), 160, None),
    }
    medians = bench.race(name, {title: partial(run, broken) for title, (broken, _, _) in scenes.items()})
    for (title, (broken, most_turns, most_delay)), figures in zip(scenes.items(), medians, strict=True):
        runs = bench.samples[f"{name}: {title}"]
        yield Row(f"{title}: agent turns, at worst", max(each["agent"] for each in runs), most_turns)
        yield Row(f"{title}: turns at once, at worst", max(each["most_open"] for each in runs), SLOTS)
        yield Row(f"{title}: wall, s", figures["wall"])
        if broken:
            for key, end in (("wall", "exit"), ("makespan", "last answer")):
                delay = (figures[key] - medians[0][key]) / W4_TURN_SECONDS
                yield Row(f"{title}: {end}, turns later", delay, most_delay)


def scale(bench: Bench) -> Iterator[Row]:
    """W3 with 10,000 cases, and its report in Chromium."""
    small, large = Suite(bench, "scale/small", [0] * 1_000), Suite(bench, "scale/large", [0] * 10_000)
    folder = large.write_ours()
    few, many = bench.race("scale", {"1,000 cases": small.ours(), "10,000 cases": large.ours(folder=folder)})
    yield Row("wall / our W3", many["wall"] / few["wall"], 11)
    yield Row("memory, MB", many["mb"], 500)
    yield Row("report, MB", many["report_mb"])
    for name, seconds in browser.timings(bench, stored(folder, "report.html")).items():
        yield Row(f"Chromium: {name}, s", seconds)


def crowd(bench: Bench) -> Iterator[Row]:
    """256 judged conversations at once in one process; Ctrl-C with 256 open and 32 finished."""
    option, done = f"--replayer-concurrency={CROWD}", 32
    whole = Suite(bench, "crowd/whole", [5] * CROWD, JUDGE_SECONDS)
    cut = Suite(bench, "crowd/cut", [0] * done + [60] * CROWD, 0)
    folder = cut.write_ours()
    command = [bench.program(OURS, "pytest"), "cases/", option, "--replayer-order=collected"]

    def ready() -> bool:
        seen = bench.ask("counts")
        if settled := (seen["open"], seen["judge"]) == (CROWD, done * CHECKS):
            time.sleep(1)  # for the last verdicts to be read
        return settled

    def interrupted() -> Figures:
        forget(folder)
        cut.set_scene()
        return bench.measure(folder, command, status=2, ctrl_c_when=ready) | {"kept": len(trials(folder))}

    ours, stopped = bench.race("crowd", {"to the end": whole.ours(option), "interrupted": interrupted})
    expect("conversations at once", ours["most_open"], CROWD)
    yield Row("memory, MB", ours["mb"], 300)
    yield Row("Ctrl-C to exit, s", stopped["ctrl_c"], 1)
    lost = max(done - run["kept"] for run in bench.samples["crowd: interrupted"])
    yield Row("finished results lost, at worst", lost, 0)


def startup(bench: Bench) -> Iterator[Row]:
    """What the installed plugin costs a project that has no cases. Fifteen runs for each repeat."""
    folder = bench.folder("startup/project")
    (folder / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    (folder / "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")

    def pytest(*options: str) -> Figures:
        figures = bench.measure(folder, [bench.program(OURS, "pytest"), *options])
        expect("our plugin is loaded", "replayer-" in output_of(folder).read_text(), not options)
        return figures

    on, off = bench.race("startup", {"enabled": pytest, "disabled": lambda: pytest("-p", "no:replayer")}, 15)
    yield Row("wall, enabled less disabled, ms", 1_000 * (on["wall"] - off["wall"]), 20)
    yield Row("CPU, enabled less disabled, ms", 1_000 * (on["cpu"] - off["cpu"]))


def commands(bench: Bench) -> Iterator[Row]:
    """Nine `replayer` commands, on 100 and on 1,000 cases, issues and tool calls."""
    projects = {size: used_project(bench, size) for size in (100, 1_000)}
    for name in jobs(0):
        pair = {f"{name}, {size:,}": contender(bench, path, size, name) for size, path in projects.items()}
        small, large = bench.race("commands", pair)
        yield Row(f"{name}: ten times the input, s", large["wall"])
        yield Row(f"{name}: ten times / small", large["wall"] / small["wall"])
