"""The properties that a run adds to JUnit's file."""

import pytest

from pytest_replayer.gate.outcomes import is_unconfirmed
from pytest_replayer.reports.overview import overview
from pytest_replayer.reports.wording import NOT_CONFIRMED, change_words
from pytest_replayer.results.records import CaseResult, Summary


def case_properties(result: CaseResult) -> list[tuple[str, object]]:
    found: list[tuple[str, object]] = [
        ("outcome", result.outcome),
        ("trials", result.trials),
        ("follow_ups", result.follow_ups),
    ]
    found += [
        (name, getattr(result, name)) for name in ("control_trials", "retries") if getattr(result, name)
    ]
    found += [(name, "true") for name in ("on_snapshot", "expired") if getattr(result, name)]
    if is_unconfirmed(result):
        found.append((NOT_CONFIRMED, "true"))
    for prefix, spending in ("", result.spending), ("usual_", result.usual_spending):
        found += [(prefix + name, round(n, 6)) for name, n in vars(spending).items() if n is not None]
    for number, check in enumerate(result.checks, 1):
        when = "" if check.round is None else f" in round {check.round}"
        found.append((f"checkbox {number}", f"{check.status}{when}: {check.text}"))
        if check.change:
            found.append((f"gate {number}", f"{change_words(check)}: {check.remark}"))
    found += [(f"not recorded {number}", request) for number, request in enumerate(result.unrecorded, 1)]
    return found


def add_run_properties(config: pytest.Config, summary: Summary) -> None:
    """A run can be red, or have a notice, though each of its tests passed."""
    # pytest offers this only as a fixture, which xdist's controller cannot ask for.
    for writer in config.pluginmanager.get_plugins():
        if type(writer).__name__ != "LogXML":
            continue
        view = overview(summary)
        rows = [
            ("verdict", view.headline),
            *((f"problem {number}", text) for number, text in enumerate(view.problems, 1)),
            *(("notice", text) for text in view.notices),
            *((name.lower(), text) for name, text in view.facts),
        ]
        for name, text in rows:
            writer.add_global_property(f"replayer {name}", text)
