"""`replayer snapshot`: recording what the agent asks its sources, in a pytest of its own."""

import math
from collections.abc import Callable, Mapping, Sequence

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import count, size_in_words
from pytest_replayer.run.inner_pytest import refusal_in, run_pytest
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots.recorder import Taken

TRIALS = 3
_USE_THE_ADDRESS = "If the agent reads it, it must use the trial's address, or a replay reads it too."


def take_snapshots(
    project: Project,
    ids: Sequence[str],
    *,
    trials: int = TRIALS,
    workers: int = 0,
    options: Mapping[str, str | None] | None = None,
    tell: Callable[[Taken], None] = lambda _: None,
    home: Settings | None = None,
    seconds: float = math.inf,
) -> list[Taken]:
    """Each case's outcome, which `tell` gets as it comes. `options` has `agent` and `judge`, where given.

    With `home`, the cases lie in a fetched clone: settings and conftests come from `home` alone.
    Raises ReplayerError if the run was refused, or took more than `seconds`.
    """
    settings, taken = project.settings, dict[str, Taken]()
    with TemporaryFolder("snapshot-") as folder:

        def collect() -> None:
            for path in (folder / "taken").glob("[!.]*.json"):
                if path.stem not in taken:
                    taken[path.stem] = Taken.model_validate_json(path.read_bytes())
                    tell(taken[path.stem])

        arguments = [f"--replayer-record={folder}", f"--replayer-trials={trials}"]
        arguments += [f"--replayer-{name}={value}" for name, value in (options or {}).items() if value]
        arguments += [f"-n{workers}"] if workers else []
        said = run_pytest(settings, ids, folder, arguments, home, watch=collect, timeout=seconds)
        collect()
    if not taken:
        raise ReplayerError(f"no snapshot was taken: {refusal_in(said)}")
    for case_id in ids:
        if case_id not in taken:
            taken[case_id] = Taken(case=case_id, error=f"pytest did not record it. It said:\n{said}")
            tell(taken[case_id])
    return [taken[case_id] for case_id in ids]


def taken_lines(taken: Taken) -> list[str]:
    """The outcome, for people."""
    lines = []
    if taken.trials and taken.size:
        added = [count(taken.added, "request")] if taken.added else []
        added += [f"data of {name}" for name in taken.added_data]
        line = f"{taken.case}: {count(taken.trials, 'trial')} added {' and '.join(added) or 'nothing new'}; "
        line += f"{size_in_words(taken.size)} in all."
        if taken.last_asked and (taken.trials > 1 or taken.last_covered):
            share = f"{taken.last_covered:,} of the last trial's {count(taken.last_asked, 'request')}"
            line += f" Earlier ones covered {share} ({100 * taken.last_covered // taken.last_asked}%)."
        lines.append(line)
        lines += [f"  `{name}` was asked nothing. {_USE_THE_ADDRESS}" for name in taken.unasked]
    if taken.error:
        opening = "  the next trial broke" if lines else f"{taken.case}: nothing was recorded"
        lines.append(f"{opening}: {taken.error}".replace("\n", "\n  "))
    return lines + [f"  not recorded: {request} - {why}" for request, why in taken.left_out.items()]
