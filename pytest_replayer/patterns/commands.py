"""`replayer patterns`: one agent's evidence with its reviews, assessments and baseline."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, SettingsError, did_you_mean, place
from pytest_replayer.base.files import write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line
from pytest_replayer.patterns import approve_review, drift, report
from pytest_replayer.patterns.asking import Asker
from pytest_replayer.patterns.collect import Findings, collect
from pytest_replayer.patterns.draft import write_draft
from pytest_replayer.patterns.evidence import Evidence, Pack, find_pack, group_by_signature
from pytest_replayer.patterns.overview import entries
from pytest_replayer.patterns.records import Assessment, Baseline, Review
from pytest_replayer.patterns.review import Reviewer
from pytest_replayer.patterns.store import Store, stored_agents
from pytest_replayer.run.project import Project
from pytest_replayer.run.start import agent_name


class Patterns:
    def __init__(self, project: Project, agent: str | None) -> None:
        self._project = project
        stored = [run.info().agent.name for run in reversed(project.results.runs())]
        self.agent = self._choose(agent, stored)
        self.other_agents = sorted(set(stored) - {self.agent})
        self.store = Store(project.settings, self.agent)

    def _choose(self, asked: str | None, newest_first: list[str]) -> str:
        """The one asked for; else the configured one, if anything of it is stored; else the latest."""
        settings = self._project.settings
        known = [*newest_first, *stored_agents(settings)]
        name = agent_name(asked or settings.agent, [*known, *settings.profiles])
        if name in known or (name in settings.profiles and asked) or not known:
            return name
        if asked:
            there = did_you_mean(name, known) or f" There is: {', '.join(sorted(set(known)))}."
            raise ReplayerError(f"{place(settings.results_dir)} has no run of the agent `{name}`.{there}")
        return known[0]

    @cached_property
    def findings(self) -> Findings:
        runs = ((run, run.info()) for run in self._project.results.runs())
        return collect([pair for pair in runs if pair[1].agent.name == self.agent], self._project.suite)

    @cached_property
    def groups(self) -> list[Pack]:
        return group_by_signature(self.findings.evidence)

    @cached_property
    def baseline(self) -> Baseline | None:
        return self.store.baseline()

    @cached_property
    def outside(self) -> list[Evidence]:
        return self.baseline.outside(self.findings.evidence) if self.baseline else self.findings.evidence

    def heading(self) -> list[str]:
        return report.heading(self.agent, self.findings, self.groups, self.other_agents)

    def write_page(self, path: Path) -> None:
        latest = next(reversed(self.store.assessments()), None)
        found = entries(self.findings.evidence, self.findings.measured, self.baseline, latest)
        issues = self._project.issues
        named = {id for entry in found for id in entry.issues}
        linked = {id: issues.get(id) for id in named & issues.entries().keys()}
        page = report.render_patterns(self.heading(), found, self.baseline, latest, linked)
        write_atomic(path.absolute(), page)

    def named(self, signatures: list[str]) -> list[Pack]:
        return list({(pack := find_pack(self.groups, start)).id: pack for start in signatures}.values())

    def unapproved(self) -> list[Pack]:
        """The groups that have evidence outside the baseline."""
        open_ids = {each.signature.id for each in self.outside}
        return [pack for pack in self.groups if pack.id in open_ids]

    def to_expand(self) -> tuple[str, list[Pack], list[Pack]]:
        """The latest assessment, its signals that could become patterns, and those that lack the evidence."""
        self._approved()
        assessments = self.store.assessments()
        packs = drift.signal_packs(assessments, self.outside)
        weak = [pack for pack in packs if not approve_review.may_be_new(pack.evidence)]
        return assessments[-1].id, [pack for pack in packs if pack not in weak], weak

    def draft(self, packs: list[Pack], path: Path) -> None:
        write_draft(path.absolute(), packs, self.baseline)

    def review(
        self, packs: list[Pack], path: Path | None, by: str, assessment: str, progress: Callable[[str], None]
    ) -> Review:
        """By the person who wrote the file, if there is one, and else by the model."""
        reviewer = Reviewer(self.store, self.baseline, self.findings.evidence, assessment)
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
        found, baseline = approve_review.candidates(review.packs, self.findings.evidence), self.baseline
        return {each.name: not (baseline and approve_review.is_unproven(each, baseline)) for each in found}

    def approve(self, review_id: str, by: str, reason: str) -> approve_review.Approval:
        by = _required(by, "--by", "Name the person who approves.")
        reason = _required(reason, "--reason", "Say why these are the patterns.")
        if (review := self.store.review(review_id)) is None:
            raise ReplayerError("there is no review to approve. Run `replayer patterns review` first.")
        return approve_review.approve(self.store, review, lambda: self.findings.evidence, by, reason)

    def drift(self, *, by_signature: bool) -> tuple[Assessment | None, bool]:
        """The latest assessment, and whether it is new."""
        if not self.store.latest_version():
            self._approved()
        with self.store.locked():
            assessments = self.store.assessments()
            if not drift.uncovered(self.outside, assessments):
                return assessments[-1] if assessments else None, False
            asker = None if by_signature else self._asker()
            return drift.assess(self.store, self._approved(), self.outside, asker), True

    def _approved(self) -> Baseline:
        if self.baseline is None:
            raise ReplayerError(
                f"the agent `{self.agent}` has no approved patterns to compare with. "
                "Run `replayer patterns review`, then `approve`."
            )
        return self.baseline

    def _asker(self) -> Asker | None:
        model = self._project.model
        return Asker(model, self._project.settings.judge_max_chars) if model else None


def _required(value: str, option: str, remedy: str) -> str:
    if not value.strip():
        raise SettingsError(f"`{option}` is missing or empty. {remedy}")
    return mask(one_line(value))
