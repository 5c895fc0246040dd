"""Reviews: a model or a person proposes how packs of evidence divide. Nothing here touches a baseline."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.masking import mask
from pytest_replayer.patterns.approved import ApprovedPatterns
from pytest_replayer.patterns.asking import Asker, ShownPack
from pytest_replayer.patterns.draft import read_draft
from pytest_replayer.patterns.evidence import Evidence, Pack, hash_of_signatures
from pytest_replayer.patterns.grouping import Proposal, proposal_problems
from pytest_replayer.patterns.records import Attempt, Review, ReviewedPack
from pytest_replayer.patterns.store import Store
from pytest_replayer.results.store import new_run_id, now


class Reviewer:
    """Makes one review, and saves it after every attempt."""

    def __init__(
        self, store: Store, baseline: ApprovedPatterns | None, evidence: list[Evidence], assessment: str = ""
    ) -> None:
        self._store, self._baseline, self._evidence = store, baseline, evidence
        version = baseline.version if baseline else 0
        self._review = Review(id=new_run_id(), agent=store.agent, baseline=version, assessment=assessment)

    def by_model(self, packs: list[Pack], asker: Asker, progress: Callable[[str], None]) -> Review:
        for number, pack in enumerate(packs, 1):
            progress(f"Asking about {pack.id} ({number} of {len(packs)})")
            self._ask(pack, asker)
        return self._review

    def by_person(self, packs: list[Pack], path: Path, by: str) -> Review:
        """Takes those of the packs that the file names."""
        try:
            entries = read_draft(path, packs)
        except InputError as error:
            self._review.unreadable = Attempt(at=now(), by=by, status="invalid", problems=[mask(str(error))])
            self._store.save(self._review)
            raise
        for pack, proposal, line in entries:
            reviewed = self._open(pack)
            problems = [mask(str(InputError(path, line, p))) for p in proposal_problems(proposal, pack)]
            reviewed.attempts.append(
                Attempt(at=now(), by=by, status="invalid" if problems else "accepted", problems=problems)
            )
            reviewed.proposal = None if problems else proposal
        self._store.save(self._review)
        return self._review

    def _ask(self, pack: Pack, asker: Asker) -> None:
        reviewed, shown = self._open(pack), ShownPack(pack)

        def record(attempt: Attempt) -> None:
            reviewed.attempts.append(attempt)
            if attempt.status != "accepted":
                self._store.save(self._review)

        problems_of = partial(proposal_problems, pack=shown.pack)
        if reply := asker.ask("review", shown.material(self._baseline), Proposal, problems_of, record):
            reviewed.proposal = shown.unfolded(reply)
            self._store.save(self._review)

    def _open(self, pack: Pack) -> ReviewedPack:
        reviewed = ReviewedPack(
            id=pack.id,
            title=pack.title,
            hash=hash_of_signatures(pack.signature_ids, self._evidence),
            signatures=pack.signature_ids,
            runs=list(pack.by_run),
            attempts=[],
            proposal=None,
        )
        self._review.packs.append(reviewed)
        return reviewed
