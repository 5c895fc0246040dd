"""The baseline's checkboxes that the suite no longer holds as they were approved."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line, printable
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.baseline import Entry, Record, prompt_hash
from pytest_replayer.gate.terms import Standard
from pytest_replayer.results.records import CaseResult, RubricEdit


def find_edits(standard: Standard, results: Sequence[CaseResult], suite: Suite) -> list[RubricEdit]:
    """Over the whole baseline, also the cases that this run did not select."""
    ran, ids = {result.id: result for result in results}, set(suite.ids())
    edits: list[RubricEdit] = []
    for case_id, entry in standard.entries.items():
        if case_id not in ids:
            edits += [
                RubricEdit(case_id, r.text, "removed", "with its case") for r in entry.checkboxes.values()
            ]
        elif not (case_id in ran and _untouched(entry, ran[case_id])):
            case = suite.load(case_id)
            edits += () if case.problems else _edits(standard, entry, case)
    return edits


def successors(entry: Entry, case: Case) -> dict[str, Checkbox | None]:
    """For each key of the entry, the checkbox that now stands for it: itself, a rewording, or none."""
    found: dict[str, Checkbox | None] = dict.fromkeys(entry.checkboxes)
    found |= {box.key: box for box in case.checkboxes if box.key in found}
    fresh = [box for box in case.checkboxes if box.key not in found]
    for cutoff in (1.0, 0.6):  # the same text under other checks comes first
        for key in [key for key, box in found.items() if box is None]:
            texts = [shown_text(box) for box in fresh]
            if close := get_close_matches(entry.checkboxes[key].text, texts, n=1, cutoff=cutoff):
                found[key] = fresh.pop(texts.index(close[0]))
    return found


def shown_text(box: Checkbox) -> str:
    return one_line(printable(mask(box.text)))


def _untouched(entry: Entry, result: CaseResult) -> bool:
    """Whether the result shows that the case's file need not be read again."""
    return (
        result.outcome in ("passed", "known")
        and not result.draft
        and entry.checkboxes.keys() == {check.key for check in result.checks}
        and not any(check.issues or check.change == "new" for check in result.checks)
    )


def _edits(standard: Standard, entry: Entry, case: Case) -> Iterator[RubricEdit]:
    other_prompt = entry.prompt != prompt_hash(case)
    for key, box in successors(entry, case).items():
        record = entry.checkboxes[key]
        if box is None:
            yield RubricEdit(case.id, record.text, "removed")
            continue
        if box.key != key:
            detail = (
                "its checks differ" if (text := shown_text(box)) == record.text else f'it is now "{text}"'
            )
            yield RubricEdit(case.id, record.text, "changed", f"{detail}, so it is not comparable")
        elif other_prompt:
            yield RubricEdit(
                case.id, record.text, "changed", "its case has another prompt, so it is not comparable"
            )
        if excuse := _excuse(standard, case, box, record if box.key == key else None):
            yield RubricEdit(case.id, record.text, "excused", excuse)


def _excuse(standard: Standard, case: Case, box: Checkbox, record: Record | None) -> str:
    """What has been put forward since the approval to let the checkbox off."""
    if case.expired:
        return f"its case expired on {case.expires}, and no longer runs"
    if case.is_stuck_draft(has_judge=bool(standard.info.judge)):
        return "its case is now a draft that cannot run"
    issues = [] if record and record.known else standard.open_issues(box)
    claim = f"it is now tied to {', '.join(issues)}" if issues else "its case is now a draft" * case.draft
    return f"{claim}, but it is steady and still gates" if claim and standard.steady(record) else claim
