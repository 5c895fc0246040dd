"""Reviews: a model or a person proposes how packs of evidence divide. Nothing here touches a baseline."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pytest_replayer.base.errors import InputError, SettingsError
from pytest_replayer.base.masking import mask
from pytest_replayer.patterns.agent_patterns import AgentPatterns, required
from pytest_replayer.patterns.asking import Asker, ShownPack
from pytest_replayer.patterns.draft import read_draft
from pytest_replayer.patterns.evidence import Evidence, Pack, hash_of_signatures
from pytest_replayer.patterns.grouping import Proposal, proposal_problems
from pytest_replayer.patterns.records import Attempt, Review, ReviewedPack
from pytest_replayer.results.store import new_run_id, now


def review_packs(
    patterns: AgentPatterns,
    packs: list[Pack],
    path: Path | None,
    by: str,
    assessment: str,
    progress: Callable[[str], None],
) -> Review:
    """A review by the person who wrote the file, if there is one, and else by the model."""
    version = patterns.baseline.version if patterns.baseline else 0
    review = Review(id=new_run_id(), agent=patterns.agent, baseline=version, assessment=assessment)
    if path:
        _read_file(patterns, review, packs, path, required(by, "--by", "Name who wrote the grouping."))
        return review
    if (asker := patterns.asker()) is None:
        raise SettingsError(
            "no model is set. Name one with --judge, or write the grouping yourself: "
            "start with `--draft grouping.yaml`."
        )
    for number, pack in enumerate(packs, 1):
        progress(f"Asking about {pack.id} ({number} of {len(packs)})")
        _ask_model(patterns, review, pack, asker)
    return review


def _read_file(patterns: AgentPatterns, review: Review, packs: list[Pack], path: Path, by: str) -> None:
    """Add those of the packs that the file names, and save the review."""
    try:
        entries = read_draft(path, packs)
    except InputError as error:
        review.unreadable = Attempt(at=now(), by=by, status="invalid", problems=[mask(str(error))])
        patterns.store.save(review)
        raise
    for pack, proposal, line in entries:
        reviewed = _add_pack(review, pack, patterns.collected.evidence)
        problems = [mask(str(InputError(path, line, p))) for p in proposal_problems(proposal, pack)]
        attempt = Attempt(at=now(), by=by, status="invalid" if problems else "accepted", problems=problems)
        reviewed.attempts.append(attempt)
        reviewed.proposal = None if problems else proposal
    patterns.store.save(review)


def _ask_model(patterns: AgentPatterns, review: Review, pack: Pack, asker: Asker) -> None:
    """Add the pack, and save the review after every attempt."""
    reviewed = _add_pack(review, pack, patterns.collected.evidence)
    shown = ShownPack(pack, patterns.baseline, asker.max_chars)

    def record(attempt: Attempt) -> None:
        reviewed.attempts.append(attempt)
        if attempt.status != "accepted":
            patterns.store.save(review)

    problems_of = partial(proposal_problems, pack=shown.pack)
    if reply := asker.ask("review", shown.material, Proposal, problems_of, record):
        reviewed.proposal = shown.unfolded(reply)
        patterns.store.save(review)


def _add_pack(review: Review, pack: Pack, evidence: list[Evidence]) -> ReviewedPack:
    signatures = sorted({each.signature.id for each in pack.evidence})
    reviewed = ReviewedPack(
        id=pack.id,
        title=pack.title,
        hash=hash_of_signatures(signatures, evidence),
        signatures=signatures,
        runs=list(pack.by_run),
        attempts=[],
        proposal=None,
    )
    review.packs.append(reviewed)
    return reviewed
