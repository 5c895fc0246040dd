"""The manual's commands run as written, and its links and lists are whole.

The pages that need more than the example suite are run beside their features: recipes, postmortems, patterns.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from pytest_replayer.cli.main import build_app
from pytest_replayer.settings import Service, Table
from tests.support.repositories import commit_all
from tests.support.stand_ins import verdict
from tests.support.suites import CHECKOUT, case_records, copy_example, outcomes, write_case

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("skills/*/*.md")])
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)


def commands(page):
    blocks = re.findall(r"(?ms)^```(?:sh|console)\n(.*?)^```", (CHECKOUT / page).read_text("utf-8"))
    lines = (line.removeprefix("$ ") for block in blocks for line in block.splitlines())
    return [line for line in lines if line.startswith(("pytest", "replayer", "sed", "mv", "rm"))]


def statuses(folder, lines):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    done = [
        subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        for line in lines
    ]
    print(*(f"$ {run.args}\n{run.stdout}{run.stderr}" for run in done), sep="\n")
    return [run.returncode for run in done]


def test_the_readme_goes_from_green_to_the_guilty_line(tmp_path, capsys):
    copy_example(tmp_path)
    commit_all(tmp_path)
    assert statuses(tmp_path, commands("README.md")) == [0, 0, 0, 1, 0, 0]
    assert [case for case, outcome in outcomes(tmp_path).items() if outcome == "failed"] == ["TCOC-5140"]
    (promised,) = re.findall(r"(?ms)^```text\n(.*?)^```", (CHECKOUT / "README.md").read_text("utf-8"))
    assert set(promised.splitlines()) <= set(capsys.readouterr().out.splitlines())


def test_the_example_outlives_its_telemetry(tmp_path):
    copy_example(tmp_path)
    record, *replays = commands("docs/snapshots.md")[:5]
    assert statuses(tmp_path, [record]) == [0]
    with (tmp_path / "demo/telemetry_api.py").open("a") as api:
        api.write('\ndef rows(*asked):\n    Path(__file__).with_name("asked").touch()\n')
    assert statuses(tmp_path, replays) == [0, 0, 0, 1]
    cases = case_records(tmp_path).values()
    red = {case["id"]: case["outcome"] for case in cases if case["outcome"] not in ("passed", "known")}
    assert red == {"O11Y-2328599": "failed", "O11Y-2328599-ws2": "failed"}
    assert [case["on_snapshot"] for case in cases] == [True] * 12
    assert not (tmp_path / "demo/asked").exists()
    assert statuses(tmp_path, ["pytest cases/ -k TCOC-5140 --replayer-live"]) == [1]
    assert (tmp_path / "demo/asked").exists()


@pytest.mark.parametrize("page", ["cases", "running", "gate", "reports", "issues"])
def test_a_pages_commands_succeed_on_the_example(tmp_path, page):
    copy_example(tmp_path)
    earlier_runs = ["pytest cases/"] * 2 if page == "reports" else []
    # The README's test starts eight workers. Here two do, since each takes a second.
    lines = earlier_runs + [line.replace("-n 8", "-n 2") for line in commands(f"docs/{page}.md")]
    assert set(statuses(tmp_path, lines)) == {0}


def test_the_judges_commands_succeed_on_the_readmes_case(tmp_path, agent, judge):
    (case,) = re.findall(r"(?ms)^```markdown\n(.*?)^```", (CHECKOUT / "README.md").read_text("utf-8"))
    judged = case.replace("  - concludes:", "  - judge:")
    write_case(tmp_path, "TCOC-5140", judged, prompt=None)
    agent(lambda said: "It was ScaleResourcePool.")
    judge(lambda text: verdict("met", "ScaleResourcePool"))
    assert statuses(tmp_path, ["pytest cases/", *commands("docs/judge.md")]) == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_every_option_setting_and_command_is_in_the_manual(pytester):
    options = set(re.findall(r"--replayer-[a-z-]+", pytester.runpytest("--help").stdout.str()))
    settings = {
        key.alias or name
        for table in [*Table.__subclasses__(), *Service.__subclasses__()]
        for name, key in table.model_fields.items()
    }
    names = {f"replayer {name}" for name in typer.main.get_command(build_app()).commands}
    assert [name for name in options | settings | names if name not in MANUAL] == []
