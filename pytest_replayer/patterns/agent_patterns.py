"""One agent's evidence and approved patterns, and the steps from the first to the second."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, SettingsError, did_you_mean, place
from pytest_replayer.base.locks import locked
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line
from pytest_replayer.patterns import approve_review, drift
from pytest_replayer.patterns.approved import ApprovedPatterns
from pytest_replayer.patterns.asking import Asker
from pytest_replayer.patterns.collect import CollectedEvidence, collect
from pytest_replayer.patterns.evidence import Evidence, Pack, find_pack, group_by_signature
from pytest_replayer.patterns.records import Assessment, Review
from pytest_replayer.patterns.review import Reviewer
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
        return collect([pair for pair in runs if pair[1].agent.name == self.agent], self.project.suite)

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

    def to_expand(self) -> tuple[str, list[Pack], list[Pack]]:
        """The latest assessment, its signals that could become patterns, and those that lack the evidence."""
        self._require_baseline()
        assessments = self.store.assessments()
        packs = drift.signal_packs(assessments, self.outside)
        weak = [pack for pack in packs if not approve_review.may_be_new(pack.evidence)]
        return assessments[-1].id, [pack for pack in packs if pack not in weak], weak

    def review(
        self, packs: list[Pack], path: Path | None, by: str, assessment: str, progress: Callable[[str], None]
    ) -> Review:
        """A review by the person who wrote the file, if there is one, and else by the model."""
        reviewer = Reviewer(self.store, self.baseline, self.collected.evidence, assessment)
        if path:
            return reviewer.by_person(packs, path, _required(by, "--by", "Name who wrote the grouping."))
        if (asker := self._asker()) is None:
            raise SettingsError(
                "no model is set. Name one with --judge, or write the grouping yourself: "
                "start with `--draft grouping.yaml`."
            )
        return reviewer.by_model(packs, asker, progress)

    def approvable(self, review: Review) -> dict[str, bool]:
        """For each name in a review, whether an approval will take it."""
        found = approve_review.candidates(review.packs, self.collected.evidence)
        return {each.name: not approve_review.is_unproven(each, self.baseline) for each in found}

    def approve(self, review_id: str, by: str, reason: str) -> approve_review.PatternApproval:
        by = _required(by, "--by", "Name the person who approves.")
        reason = _required(reason, "--reason", "Say why these are the patterns.")
        if (review := self.store.review(review_id)) is None:
            raise ReplayerError("there is no review to approve. Run `replayer patterns review` first.")
        return approve_review.approve(self.store, review, lambda: self.collected.evidence, by, reason)

    def drift(self, *, by_signature: bool) -> tuple[Assessment | None, bool]:
        """The latest assessment, and whether it is new."""
        self._require_baseline()
        with locked(self.store.folder):
            assessments = self.store.assessments()
            if self.baseline and drift.uncovered(self.outside, assessments):
                asker = None if by_signature else self._asker()
                return drift.assess(self.store, self.baseline, self.outside, asker), True
            return next(reversed(assessments), None), False

    def _require_baseline(self) -> None:
        if not self.store.latest_version():
            raise ReplayerError(
                f"the agent `{self.agent}` has no approved patterns to compare with. "
                "Run `replayer patterns review`, then `approve`."
            )

    def _asker(self) -> Asker | None:
        model = self.project.model
        return Asker(model, self.project.settings.judge_max_chars) if model else None


def _required(value: str, option: str, remedy: str) -> str:
    if not value.strip():
        raise SettingsError(f"`{option}` is missing or empty. {remedy}")
    return mask(one_line(value))
