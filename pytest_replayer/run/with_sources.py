"""Sources in a run: what is refused before it starts, and what stands around a case's trials."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from pytest_replayer.agents.connect import resolve_profile
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.cases.model import Case
from pytest_replayer.run.project import Project
from pytest_replayer.settings import HTTP_KINDS, Profile, Settings
from pytest_replayer.snapshots import Mode
from pytest_replayer.snapshots.current import OpenTrial, opened

OpenTrials = Callable[[], AbstractContextManager[OpenTrial]]  # each call opens one trial


@contextmanager
def trials_with_sources(settings: Settings, mode: Mode, case: Case | None = None) -> Iterator[OpenTrials]:
    """A suite with no source and no snapshot loads none of their code."""
    if mode == "live" and not settings.sources:
        yield lambda: opened(OpenTrial())
        return
    from pytest_replayer.snapshots.case_sources import CaseSources

    with CaseSources(settings, mode, case) as sources:
        yield sources.trial


def modes_of(project: Project, ids: list[str], *, live: bool) -> set[Mode]:
    """How the cases that can run will meet their sources."""
    modes: set[Mode] = set()
    for case in (project.suite.load(case_id, patterns=False) for case_id in ids):
        if case.has_snapshot and not live:
            modes.add("replay")
        elif not (case.telemetry_expired or case.problems or case.gaps):
            modes.add("live")
        if len(modes) == (1 if live else 2):
            break
    return modes


def require_programs(settings: Settings, modes: set[Mode]) -> None:
    from pytest_replayer.snapshots.sources.kinds import adapters
    from pytest_replayer.snapshots.sources.listener import listen_token

    for adapter in adapters(settings):
        listen_token(adapter.source)
        for mode in sorted(modes):
            adapter.require_programs(mode)


def require_reach(settings: Settings, name: str, profile: Profile) -> None:
    """An agent that cannot learn the addresses would read production, in the name of a replay."""
    if profile.kind == "python" or profile.named_sources or settings.has_fixed_addresses:
        return
    placeholder = f"`{{sources.{next(iter(settings.sources))}}}`"
    if profile.kind in HTTP_KINDS:
        remedy = f"Put {placeholder} in its profile's body or headers, or give the source a `listen` address."
    elif any(source.env or source.kind == "command" for source in settings.sources.values()):
        return
    else:
        remedy = (
            f"Name the variable that it reads in the source's `env`, or put {placeholder} in its command."
        )
    raise SettingsError(
        f"nothing tells the agent `{name}` where its sources are, so it cannot use a snapshot. {remedy} "
        "--replayer-live runs without snapshots."
    )


def moved_sources(settings: Settings, started: str | None) -> dict[str, str]:
    """The new `url` of each source that the agent's own server offers, once a hook has started that."""
    if not (started and settings.agent and settings.sources):
        return {}
    before, now = (resolve_profile(settings, url)[1].url.rstrip("/") for url in (None, started))
    return {
        name: now + source.url.removeprefix(before)
        for name, source in settings.sources.items()
        if before and now and source.url.startswith(f"{before}/")
    }
