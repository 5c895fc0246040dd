"""The only writer of the baseline: a person approves a review, and it becomes the next version."""

from dataclasses import dataclass
from typing import NoReturn

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import locked
from pytest_replayer.base.text import fold, one_line
from pytest_replayer.patterns.agent_patterns import AgentPatterns, required
from pytest_replayer.patterns.evidence import Evidence, Pack, hash_of_signatures, may_be_new, samples_of
from pytest_replayer.patterns.grouping import proposal_problems, some
from pytest_replayer.patterns.records import ApprovedPatterns, Member, Pattern, Review, ReviewedPack
from pytest_replayer.results.store import now

TWO_CASES = "a new pattern needs replayable evidence from at least two cases"


@dataclass
class PatternApproval:
    baseline: ApprovedPatterns
    written: bool  # False: this was approved before
    left_out: list[str]  # parts of the review that it did not take, each with why


@dataclass
class Candidate:
    """The groups of a review that have one name."""

    name: str
    reason: str
    evidence: list[Evidence]


def approve_review(patterns: AgentPatterns, review_id: str, by: str, reason: str) -> PatternApproval:
    by = required(by, "--by", "Name the person who approves.")
    reason = required(reason, "--reason", "Say why these are the patterns.")
    store = patterns.store
    if (review := store.review(review_id)) is None:
        raise ReplayerError("there is no review to approve. Run `replayer patterns review` first.")
    with locked(store.folder):
        later = [store.version(n) for n in range(review.baseline + 1, store.latest_version() + 1)]
        if earlier := next((version for version in later if version.review == review.id), None):
            return PatternApproval(earlier, written=False, left_out=[])
        current = later[-1] if later else store.baseline()
        packs = [pack for pack in review.packs if pack.proposal and pack.proposal.groups]
        left_out = [f"{pack.id}: {_why_none(pack)}" for pack in review.packs if pack not in packs]
        _refuse_overtaken(review, packs, later)
        evidence = patterns.collected.evidence
        _refuse_stale(review, packs, evidence)
        _refuse_edited(review, packs, evidence)
        taken = []
        for candidate in _candidates(packs, evidence):
            if review.baseline and _is_unproven(candidate, current):
                left_out.append(f'"{candidate.name}": {TWO_CASES}')
            else:
                taken.append(candidate)
        if not taken:
            _refuse(review, f"it proposes no pattern that can be approved. {'; '.join(left_out)}".strip())
        version = current.version + 1 if current else 1
        merged = _merged(current.patterns if current else [], taken, version)
        if current and merged == current.patterns:
            return PatternApproval(current, written=False, left_out=left_out)
        runs = {each.run for candidate in taken for each in candidate.evidence}
        baseline = ApprovedPatterns(
            agent=store.agent,
            version=version,
            supersedes=current.version if current else None,
            approved_by=by,
            approved_at=now(),
            reason=reason,
            review=review.id,
            packs={pack.id: pack.hash for pack in packs if runs.intersection(pack.runs)},
            runs=sorted(runs),
            patterns=merged,
        )
        store.save(baseline)
        return PatternApproval(baseline, written=True, left_out=left_out)


def approvable(patterns: AgentPatterns, review: Review) -> dict[str, bool]:
    """For each name in a review, whether an approval will take it."""
    found = _candidates(review.packs, patterns.collected.evidence)
    return {each.name: not _is_unproven(each, patterns.baseline) for each in found}


def _candidates(packs: list[ReviewedPack], evidence: list[Evidence]) -> list[Candidate]:
    by_run = {each.run: each for each in evidence}
    found: dict[str, Candidate] = {}
    for group in (group for pack in packs if pack.proposal for group in pack.proposal.groups):
        candidate = found.setdefault(fold(group.name), Candidate(one_line(group.name), "", []))
        candidate.reason = candidate.reason or group.reason
        candidate.evidence += [by_run[cited.run] for cited in group.runs if cited.run in by_run]
    return list(found.values())


def _why_none(pack: ReviewedPack) -> str:
    return "the review abstained" if pack.proposal else "no attempt gave a valid grouping"


def _refuse(review: Review, why: str) -> NoReturn:
    raise ReplayerError(f"review {review.id} was not approved: {why}")


def _refuse_overtaken(review: Review, packs: list[ReviewedPack], later: list[ApprovedPatterns]) -> None:
    """Whoever reviewed these runs had not seen that decision on them, and must not undo it unawares."""
    runs = {run for pack in packs for run in pack.runs}
    for version in later:
        if runs.intersection(version.runs):
            why = f"since it was made, {version.approved_by} approved v{version.version} on the same runs."
            _refuse(review, f"{why} Review them again.")


def _refuse_stale(review: Review, packs: list[ReviewedPack], evidence: list[Evidence]) -> None:
    if stale := [pack.id for pack in packs if hash_of_signatures(pack.signatures, evidence) != pack.hash]:
        again = (
            "`replayer patterns drift`, then `expand`" if review.assessment else "`replayer patterns review`"
        )
        _refuse(review, f"the evidence of {some(stale)} has changed since. Run {again} again.")


def _refuse_edited(review: Review, packs: list[ReviewedPack], evidence: list[Evidence]) -> None:
    """A review's file is open to any editor, so its proposals are checked again."""
    unclaimed = {each.run: each for each in evidence}
    for pack in packs:
        if review.assessment:
            members = [unclaimed.pop(run) for run in pack.runs if run in unclaimed]
        else:
            members = [each for each in evidence if each.signature.id in pack.signatures]
        if pack.proposal and (problems := proposal_problems(pack.proposal, Pack(pack.id, "", members))):
            _refuse(review, f"its file was edited, and {problems[0]}. Review again.")


def _is_unproven(candidate: Candidate, current: ApprovedPatterns | None) -> bool:
    """Whether it is a new pattern without enough evidence. Adding to or regrouping old ones is not new."""
    if current is None:
        return False
    known = any(fold(pattern.name) == fold(candidate.name) for pattern in current.patterns)
    regrouped = any(current.holder(each) for each in candidate.evidence)
    return not (known or regrouped or may_be_new(candidate.evidence))


def _merged(old: list[Pattern], taken: list[Candidate], version: int) -> list[Pattern]:
    """The taken runs leave the patterns that held them. All else is carried over, in its order."""
    moved = {each.identity for candidate in taken for each in candidate.evidence}
    patterns = {
        fold(pattern.name): pattern.replace(
            members=[member for member in pattern.members if member.identity not in moved],
            samples=[sample for sample in pattern.samples if sample.identity not in moved],
        )
        for pattern in old
    }
    for candidate in taken:
        pattern = patterns.setdefault(fold(candidate.name), Pattern.empty(candidate.name, version))
        new = candidate.evidence
        pattern.reason = candidate.reason or pattern.reason
        pattern.signatures = [*pattern.signatures, *(each.signature for each in new)]
        pattern.issues = sorted({*pattern.issues, *(issue for each in new for issue in each.issues)})
        pattern.samples = samples_of([*pattern.samples, *new])
        pattern.members += [
            Member(each.run, each.case, each.conversation, each.signature.id, each.failures[0].key)
            for each in new
        ]
    for pattern in patterns.values():
        pattern.members.sort(key=lambda member: member.run)
        used = {member.signature for member in pattern.members}
        pattern.signatures = sorted({s for s in pattern.signatures if s.id in used}, key=lambda s: s.id)
    return [pattern for pattern in patterns.values() if pattern.members]
