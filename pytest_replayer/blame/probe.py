"""Some trials of one version of the skill, in a pytest of their own.

A new process for each version is what keeps blame truthful: no server, module, cache or fixture is left that
has read another version, and a hook may bind the same port each time.
"""

from collections.abc import Sequence
from pathlib import Path

from pytest_replayer.agents.control.skill_version import SkillVersion
from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.files import to_json, write_atomic
from pytest_replayer.base.validation import Validated
from pytest_replayer.blame.watch import Watch
from pytest_replayer.results.records import RunInfo, TrialHead
from pytest_replayer.run.inner_pytest import refusal_in, run_pytest
from pytest_replayer.settings import Settings

TIDY_SECONDS = 30  # after Ctrl-C, for the team's hooks and fixtures to undo what they did
_ASKED, _BEGUN, _ANSWERED = "probe.json", "begun", "outcome.json"


class Probe(Validated):
    skill: SkillVersion
    times: int = 0  # with none, the agent is started and not asked
    max_runs: int = 0  # with retries
    watches: list[Watch] = []
    expected: bool = True  # trials in series stop at the first that ends otherwise
    confirms: dict[str, int] = {}  # as for `WantedTrial`, and so is the next
    to_the_end: bool = False
    waits_for_outages: bool = True


class Probed(Validated):
    info: RunInfo | None = None  # None if the case was never set up
    trials: list[TrialHead] = []  # retried ones too
    cut_off: int = 0  # further trials, which had begun when pytest died or timed out
    error: str = ""
    is_lasting: bool = False  # no other version would do better


def run_probe(settings: Settings, case_id: str, options: Sequence[str], probe: Probe) -> Probed:
    """`options` are pytest's."""
    with TemporaryFolder("replayer-blame-") as folder:
        write_atomic(folder / _ASKED, to_json(probe))
        (folder / _BEGUN).touch()
        arguments = [f"--replayer-probe={folder}", *options]
        said = run_pytest(
            settings, [case_id], folder, arguments, watch=lambda: None, tidy_seconds=TIDY_SECONDS
        )
        answer, begun = folder / _ANSWERED, (folder / _BEGUN).stat().st_size
        probed = Probed.model_validate_json(answer.read_bytes()) if answer.exists() else Probed()
    if probed.info is None and begun:
        probed.cut_off = begun - len(probed.trials)
        probed.error = f"pytest ended in the middle of a trial. It printed:\n{said}"
    elif probed.info is None:
        probed.error = probed.error or refusal_in(said)
    return probed


def read_probe(folder: Path) -> Probe:
    return Probe.model_validate_json((folder / _ASKED).read_bytes())


def note_begun(folder: Path) -> None:
    """A byte for each trial, so that it counts towards the cap even if it takes pytest down."""
    with (folder / _BEGUN).open("ab") as begun:
        begun.write(b".")


def answer_probe(folder: Path, probed: Probed) -> None:
    write_atomic(folder / _ANSWERED, to_json(probed))
