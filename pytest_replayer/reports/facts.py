"""The facts under a run's verdict: its rates, what it spent, and what it was run with."""

from collections.abc import Iterator

from pytest_replayer.base.text import count, duration
from pytest_replayer.gate.statistics import pass_hat_k, wilson
from pytest_replayer.reports.spending import changes_in_words, figure
from pytest_replayer.reports.wording import named, short_revision
from pytest_replayer.results.records import Summary, TrialTotals
from pytest_replayer.transcripts.model import Usage


def facts(summary: Summary) -> list[tuple[str, str]]:
    """Each fact with its label. None quotes a conversation."""
    return [
        *_rates(summary),
        *_snapshots(summary),
        ("Spent", _spent(summary)),
        *_further_trials(summary),
        *_growth(summary),
        *_setting(summary),
    ]


def _rates(summary: Summary) -> Iterator[tuple[str, str]]:
    """The pass rates of planned trials. Those that confirm a miss are no fair sample."""
    measured = [case for case in summary.cases if case.clean_trials]
    if summary.planned_trials < 2 or not measured:
        return
    rate = sum(case.passed_trials / case.clean_trials for case in measured) / len(measured)
    k = min(summary.planned_trials, max(case.clean_trials for case in measured))
    trials = sum(min(case.clean_trials, k) for case in measured)
    low, high = wilson(round(rate * trials), trials)
    yield "Pass rate", f"{rate:.0%} of trials meet every checkbox (95% interval {low:.0%} to {high:.0%})"
    chances = [pass_hat_k(c.passed_trials, c.clean_trials, k) for c in measured if c.clean_trials >= k]
    low, high = wilson(round(sum(chances)), len(chances))
    share = f"{sum(chances) / len(chances):.0%} of {count(len(chances), 'case')}"
    yield f"pass^{k}", f"{share} pass {k} trials in a row (95% interval {low:.0%} to {high:.0%})"


def _snapshots(summary: Summary) -> Iterator[tuple[str, str]]:
    """Which cases ran on a snapshot. The smaller group is named."""
    on = [case.id for case in summary.cases if case.on_snapshot]
    live = [case.id for case in summary.cases if case.trials and not case.on_snapshot]
    if summary.live:
        yield "Snapshots", "ignored (--replayer-live), so every case ran live"
    elif on and not live:
        yield "Snapshots", "every case that ran used its own"
    elif len(on) > len(live):
        yield "Snapshots", f"{count(len(on), 'case')} ran on one; {named(live)} ran live"
    elif on:
        yield "Snapshots", f"{named(on)} ran on one; {count(len(live), 'case')} ran live"


def _totals(summary: Summary) -> list[TrialTotals]:
    return [*summary.cases, summary.gate.suite_trials] if summary.gate else [*summary.cases]


def _spent(summary: Summary) -> str:
    totals = _totals(summary)
    trials, control_trials = sum(t.trials for t in totals), sum(t.control_trials for t in totals)
    if summary.kind in ("regrade", "check"):
        parts = [count(trials + control_trials, "stored conversation")]
    else:
        usage, calls = sum((t.agent_usage for t in totals), Usage()), sum(t.tool_calls for t in totals)
        parts = [count(trials, "agent run") + _in_brackets(usage, usage.requests, calls)]
        if control_trials:
            usage = sum((t.control_usage for t in totals), Usage())
            calls = sum(t.control_tool_calls for t in totals)
            parts.append(count(control_trials, "control run") + _in_brackets(usage, usage.requests, calls))
    judge = sum((t.judge_usage for t in totals), Usage())
    parts.append(count(judge.requests, "judge request") + _in_brackets(judge))
    return ", ".join([*parts, duration(summary.seconds)])


def _in_brackets(usage: Usage, turns: int = 0, calls: int = 0) -> str:
    counts = (turns, "turn"), (calls, "tool call"), (usage.tokens, "token")
    parts = [count(number, noun) for number, noun in counts if number]
    if usage.cached_tokens:
        parts.append(f"{usage.cached_tokens:,} of them cached")
    if usage.cost:
        parts.append(figure("cost", usage.cost))
    return f" ({', '.join(parts)})" if parts else ""


def _further_trials(summary: Summary) -> Iterator[tuple[str, str]]:
    """The part of what was spent that no checkbox explains."""
    if retries := sum(each.retries for each in _totals(summary)):
        cases = named(case.id for case in summary.cases if case.retries) or "the second look"
        yield "Retries", f"{count(retries, 'trial was', 'trials were')} run again after a fault ({cases})"
    if summary.gate and (suite := summary.gate.suite_trials).trials:
        control = f" and {suite.control_trials:,} of the control runs" if suite.control_trials else ""
        yield "Second look", f"{suite.trials:,} of the agent runs{control} weighed the suite as a whole"


def _growth(summary: Summary) -> Iterator[tuple[str, str]]:
    growth = summary.gate.growth if summary.gate else []
    if changes := changes_in_words((each.measure, each.usual, each.now) for each in growth):
        yield "Against the record", f"{changes}, for one trial of each case"


def _setting(summary: Summary) -> Iterator[tuple[str, str]]:
    agent = summary.agent
    revision = short_revision(agent.revision)
    if agent.verified:
        where = f"at revision {revision}" if revision else "from this folder"
    else:
        where = f"revision unverified (the checkout is at {revision})" if revision else "revision unverified"
    yield "Agent", f"{agent.name or 'unnamed'}, {where}"
    if control := summary.control:
        revision = f", at revision {short_revision(control.revision)}" if control.revision else ""
        yield "Control", f"{control.name}{revision}"
    if summary.judge:
        yield "Judge", summary.judge
    if (gate := summary.gate) and gate.baseline_version:
        unsteady = f", {gate.cannot_gate:,} too unsteady to gate alone" if gate.cannot_gate else ""
        boxes = count(gate.checkboxes, "checkbox", "checkboxes")
        yield "Baseline", f"version {gate.baseline_version}, {boxes}{unsteady}"
    if summary.shard:
        yield "Shard", summary.shard
    if summary.sources:
        yield f"{summary.kind.capitalize()} of", ", ".join(summary.sources)
    if gate:
        yield from (("Note", note) for note in gate.notes)
