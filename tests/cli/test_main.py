"""The `replayer` command as a whole."""

import subprocess
import sys

import typer

from pytest_replayer.cli.main import build_app


def commands_of(app):
    return set(typer.main.get_command(app).commands)


def test_each_command_is_found_without_loading_all_others():
    every = commands_of(build_app())
    for name in every:
        assert {name} <= commands_of(build_app(name)) < every


def test_without_its_extra_serve_says_how_to_install_it(pytester):
    hide = "import sys; sys.modules['starlette'] = sys.modules['uvicorn'] = None"
    command = [sys.executable, "-c", f"{hide}; from pytest_replayer.cli.main import main; main()"]
    assert subprocess.run([*command, "--help"], capture_output=True).returncode == 0
    ran = subprocess.run([*command, "serve", "--port", "0"], capture_output=True, text=True, timeout=60)
    assert (ran.returncode, "needs the `evolver` extra" in ran.stderr) == (2, True)
