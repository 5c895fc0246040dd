"""One agent's evidence and approved patterns, on which each `replayer patterns` command works."""

import shlex
from functools import cached_property

from pytest_replayer.base.errors import ReplayerError, SettingsError, did_you_mean, place
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line
from pytest_replayer.patterns.asking import Asker
from pytest_replayer.patterns.collect import CollectedEvidence, collect
from pytest_replayer.patterns.evidence import Evidence, Pack, find_pack, group_by_signature
from pytest_replayer.patterns.records import ApprovedPatterns
from pytest_replayer.patterns.store import Store, stored_agents
from pytest_replayer.run.project import Project
from pytest_replayer.run.start import agent_name


class AgentPatterns:
    def __init__(self, project: Project, agent: str | None) -> None:
        self.project = project
        stored = [run.info().agent.name for run in reversed(project.results.runs())]
        self.agent = self._choose(agent, stored)
        self.other_agents = sorted(set(stored) - {self.agent})
        self.store = Store(project.settings, self.agent)

    def _choose(self, asked: str | None, newest_first: list[str]) -> str:
        """The agent asked for; else the configured one, if anything of it is stored; else the latest."""
        settings = self.project.settings
        known = [*newest_first, *stored_agents(settings)]
        name = agent_name(asked or settings.agent, [*known, *settings.profiles])
        if name in known or (name in settings.profiles and asked) or not known:
            return name
        if asked:
            there = did_you_mean(name, known) or f" There is: {', '.join(sorted(set(known)))}."
            raise ReplayerError(f"{place(settings.results_dir)} has no run of the agent `{name}`.{there}")
        return known[0]

    @cached_property
    def collected(self) -> CollectedEvidence:
        runs = ((run, run.info()) for run in self.project.results.runs())
        own = [(run, info) for run, info in runs if info.agent.name == self.agent]
        return collect(own, self.project.suite, self.baseline)

    @cached_property
    def groups(self) -> list[Pack]:
        return group_by_signature(self.collected.evidence)

    @cached_property
    def baseline(self) -> ApprovedPatterns | None:
        return self.store.baseline()

    @cached_property
    def outside(self) -> list[Evidence]:
        """The runs that no approved pattern holds."""
        return self.baseline.outside(self.collected.evidence) if self.baseline else self.collected.evidence

    def named(self, signatures: list[str]) -> list[Pack]:
        """The groups whose signatures start so, each once."""
        packs = [find_pack(self.groups, start) for start in signatures]
        return list({pack.id: pack for pack in packs}.values())

    def unapproved(self) -> list[Pack]:
        """The groups that have evidence outside the baseline."""
        open_ids = {each.signature.id for each in self.outside}
        return [pack for pack in self.groups if pack.id in open_ids]

    def command(self, words: str) -> str:
        """The `replayer patterns` command that does this for the same agent."""
        whose = f" --agent {shlex.quote(self.agent)}" if self.other_agents else ""
        return f"replayer patterns {words}{whose}"

    def require_baseline(self) -> None:
        if not self.store.latest_version():
            raise ReplayerError(
                f"the agent `{self.agent}` has no approved patterns to compare with. "
                "Run `replayer patterns review`, then `approve`."
            )

    def asker(self) -> Asker | None:
        model = self.project.model
        return Asker(model, self.project.settings.judge_max_chars) if model else None


def required(value: str, option: str, remedy: str) -> str:
    """An option's text, fit to be stored."""
    if not value.strip():
        raise SettingsError(f"`{option}` is missing or empty. {remedy}")
    return mask(one_line(value))
