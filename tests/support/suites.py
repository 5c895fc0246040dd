"""Suites on disk, and what a run of one left behind."""

import json
import shutil
import textwrap
from pathlib import Path

from pytest_replayer.cases.suite import Suite
from pytest_replayer.checks.registry import load_keys
from pytest_replayer.settings import Settings, load_settings

CHECKOUT = Path(__file__).parents[2]
KEYS = load_keys(Settings())  # of the built-in checks
PROMPT = "Latency rose on cluster 7 at 09:12 UTC. Find out why."


def write_case(root, case_id, body, prompt=PROMPT, **front):
    """`cases/<id>/expected.md`. The body is dedented; `prompt=None` leaves the prompt out."""
    fields = {key: value for key, value in {"prompt": prompt, **front}.items() if value is not None}
    head = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    path = Path(root) / "cases" / case_id / "expected.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((f"---\n{head}---\n" if head else "") + textwrap.dedent(body).lstrip("\n"), "utf-8")
    return path


def open_suite(folder):
    return Suite(load_settings(folder))


def copy_example(root):
    """The example suite with its agent and settings, as in a fresh clone."""
    for name in ("demo", "cases", "issues"):
        shutil.copytree(CHECKOUT / name, Path(root) / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(CHECKOUT / name, root)


def run_folders(root):
    return sorted(path for path in (Path(root) / "results").glob("*") if path.is_dir())


def summary(root):
    """The latest run's summary.json."""
    return json.loads((run_folders(root)[-1] / "summary.json").read_text("utf-8"))


def case_records(root):
    """The latest run's cases, by id."""
    return {case["id"]: case for case in summary(root)["cases"]}


def outcomes(root):
    return {case_id: case["outcome"] for case_id, case in case_records(root).items()}


def everything_in(folder):
    """The text of all its files, less `turns.json`, which is a test's input."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "turns.json")
    return "\n".join(path.read_text(errors="replace") for path in files if path.suffix != ".pyc")
