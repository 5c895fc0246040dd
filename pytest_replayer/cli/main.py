"""The entry point: gathers the commands and turns our errors into exit status 2."""

import importlib
import sys

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import conversation, mask
from pytest_replayer.base.text import printable

# Each module with its commands, in the order of `--help`, which is the order in which a team meets them.
_MODULES = {
    "suite": ["init", "lint", "doctor"],
    "snapshot": ["snapshot"],
    "mcp": ["mcp"],
    "history": ["show", "compare", "history"],
    "score": ["score"],
    "blame": ["blame"],
    "grade": ["check", "follow-up", "regrade", "merge"],
    "baseline": ["baseline"],
    "calibration": ["label", "calibrate"],
    "postmortem": ["postmortem", "approve"],
    "issues": ["issues"],
    "patterns": ["patterns"],
    "github": ["comment", "discover", "evolve", "serve"],
}


def build_app(command: str = "") -> typer.Typer:
    """The app with just the module that has `command`, which is quicker to load, or else with all of them."""
    app = typer.Typer(
        name="replayer",
        help="Turn an agent's past mistakes into regression tests. `pytest cases/` runs them.",
        epilog="Exit status: 0 success, 1 a missed rubric or a finding, 2 an error.",
        no_args_is_help=True,
        context_settings={"terminal_width": 100},
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    needed = [module for module, commands in _MODULES.items() if command in commands]
    for module in needed or _MODULES:
        app.add_typer(importlib.import_module(f"pytest_replayer.cli.{module}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
    app = build_app(arguments[0] if arguments else "")
    with conversation():  # a report, its conversation and its correction show each other's secrets
        try:
            app(arguments, prog_name="replayer")
        except ReplayerError as error:
            _fail(str(error))
        except UnicodeEncodeError as error:
            _fail(f"a file name or argument does not fit this locale ({error.reason}). Set PYTHONUTF8=1.")


def _fail(message: str) -> None:
    print(f"error: {printable(mask(message))}", file=sys.stderr)
    sys.exit(2)
