"""The command-line options."""

import argparse
import os

import pytest

from pytest_replayer.llm import JUDGE_KINDS

MAX_CONCURRENCY = 1_024


def add_options(parser: pytest.Parser) -> None:
    add = parser.getgroup("replayer", "replaying an agent's past mistakes").addoption
    add("--replayer-agent", metavar="AGENT", help="a profile's name, or KIND:TARGET")
    add("--replayer-judge", metavar="JUDGE", help=JUDGE_KINDS)
    add("--replayer-follow-ups", type=int, metavar="N", help="follow-ups a case may get, 0 to 3 (default: 3)")
    add("--replayer-trials", type=int, metavar="N", help="run each case N times, to measure it (default: 1)")
    add("--replayer-control", metavar="AGENT", help="put each alarm to this agent, or to git:REF, in a duel")
    add("--replayer-confirm-all", action="store_true", help="go on confirming after three cases are red")
    add("--replayer-max-turns", type=int, metavar="N", help="stop after N messages to the agent")
    add("--replayer-resume", action="store_true", help="repeat a run's errors and unfinished cases")
    add("--replayer-live", action="store_true", help="ignore snapshots, and read the sources themselves")
    add("--replayer-record", default="", help=argparse.SUPPRESS)  # how `replayer snapshot` runs its trials
    add("--replayer-probe", default="", help=argparse.SUPPRESS)  # and how `replayer blame` does
    add("--replayer-workspace", metavar="WS", help="save and clear this workspace, and run one case in it")
    add(
        "--replayer-concurrency",
        type=_concurrency,
        metavar="N",
        help="N conversations at once, in one process",
    )
    add("--replayer-judge-concurrency", type=int, metavar="N", help="judge requests in flight (default: 64)")
    add("--replayer-shard", type=_shard, metavar="I/N", help="run the I-th of N parts; see `replayer merge`")
    add(
        "--replayer-order",
        choices=("longest", "collected"),
        default="longest",
        help="in parallel, start the longest cases first (default), or leave order and scheduling to pytest",
    )


def apply_to_inner_run(config: pytest.Config) -> None:
    """Overrules `addopts` for `snapshot` and `blame`. An argument would fail without its plugin."""
    option = config.option
    if option.replayer_record or option.replayer_probe:
        for report in ("htmlpath", "xmlpath"):  # those of the team's last real run stay
            if hasattr(option, report):
                setattr(option, report, None)
        option.log_file = os.devnull
    if option.replayer_probe:
        option.dist, option.tx, option.numprocesses, option.replayer_concurrency = "no", [], 0, None


def longest_first(config: pytest.Config) -> bool:
    return bool(config.getoption("replayer_order") == "longest")


def _shard(text: str) -> tuple[int, int]:
    index, _, total = text.partition("/")
    if not (index.isdecimal() and total.isdecimal() and 1 <= int(index) <= int(total)):
        raise argparse.ArgumentTypeError("write it as I/N, from 1/4 to 4/4")
    return int(index), int(total)


def _concurrency(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_CONCURRENCY):
        raise argparse.ArgumentTypeError(f"give a number from 1 to {MAX_CONCURRENCY}")
    return int(text)


def refuse_clashes_with_concurrency(config: pytest.Config) -> None:
    """Cases that run ahead cannot wait for anything that pytest does one test at a time."""
    clashes = {
        "-n and --tx": config.getoption("numprocesses", None) or config.getoption("tx", None),
        "--pdb and --trace": config.getoption("usepdb", False) or config.getoption("trace", False),
        "--stepwise": config.getoption("stepwise", False) or config.getoption("stepwise_skip", False),
    }
    for name, given in clashes.items():
        if given:
            raise pytest.UsageError(
                f"--replayer-concurrency cannot be combined with {name}. Drop one of them."
            )
    if config.pluginmanager.has_plugin("timeout"):
        limits = (config.getoption("timeout"), os.environ.get("PYTEST_TIMEOUT"), config.getini("timeout"))
        if float(next((limit for limit in limits if limit not in (None, "")), 0)):
            raise pytest.UsageError(
                "--replayer-concurrency cannot honour pytest-timeout, which times one test at a time. "
                "Pass --timeout=0, and set `timeout` in the agent's profile."
            )
