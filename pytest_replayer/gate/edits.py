"""The baseline's checkboxes that the suite no longer holds as they were approved."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line, printable
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.baseline import CaseBaseline, Record, prompt_hash
from pytest_replayer.gate.outcomes import GREEN, WORSE
from pytest_replayer.gate.requirements import AgentBaseline, approved_key
from pytest_replayer.results.records import CaseResult, RubricEdit


def find_edits(
    approved: AgentBaseline, results: Sequence[CaseResult], suite: Suite, deleted: Mapping[str, CaseBaseline]
) -> list[RubricEdit]:
    """The edits to the whole baseline, also to the cases that this run did not select.

    `deleted` has the cases whose baseline went with their folder.
    """
    ids, ran = set(suite.ids()), {result.id: result for result in results}
    edits: list[RubricEdit] = []
    # One that lives on in another folder was renamed.
    gone = {i: case for i, case in deleted.items() if i not in ids and case not in approved.cases.values()}
    for case_id, before in {**approved.cases, **gone}.items():
        if case_id not in ids:
            texts = (record.text for record in before.checkboxes.values())
            edits += [RubricEdit(case_id, text, "removed", "with its case") for text in texts]
        elif case_id in ran and _is_untouched(before, ran[case_id]):
            continue
        elif not (case := suite.load(case_id)).problems:
            edits += _edits(approved, before, case)
    return edits


def successors(before: CaseBaseline, case: Case) -> dict[str, Checkbox | None]:
    """For each approved key, the checkbox that now stands for it: itself, a rewording, or none."""
    found: dict[str, Checkbox | None] = dict.fromkeys(before.checkboxes)
    fresh = []
    for box in case.checkboxes:
        if key := approved_key(before, case, box):
            found[key] = box
        else:
            fresh.append(box)
    for cutoff in (1.0, 0.6):  # the same text under other checks comes first
        for key in [key for key, box in found.items() if box is None]:
            texts = [shown_text(box) for box in fresh]
            if close := get_close_matches(before.checkboxes[key].text, texts, n=1, cutoff=cutoff):
                found[key] = fresh.pop(texts.index(close[0]))
    return found


def shown_text(box: Checkbox) -> str:
    return one_line(printable(mask(box.text)))


def _is_untouched(before: CaseBaseline, result: CaseResult) -> bool:
    """Whether the result shows that the case has no edit, so that its file need not be read again."""
    return (
        result.outcome in GREEN
        and not result.draft
        and before.checkboxes.keys() == {check.key for check in result.checks}
        # Another prompt shows as `new`, or as worse in a case that an xfail mark made green.
        and not any(check.issues or check.change in ("new", *WORSE) for check in result.checks)
    )


def _edits(approved: AgentBaseline, before: CaseBaseline, case: Case) -> Iterator[RubricEdit]:
    other_prompt = before.prompt != prompt_hash(case)
    for key, box in successors(before, case).items():
        record = before.checkboxes[key]
        if box is None:
            yield RubricEdit(case.id, record.text, "removed")
            continue
        keeps_record = approved.record_of(case, box) is record
        if box.key != key and keeps_record and not other_prompt:
            yield RubricEdit(
                case.id, record.text, "changed", f'it is now "{shown_text(box)}", with its record'
            )
        elif box.key != key or other_prompt:
            if box.key == key:
                detail = "its case has another prompt"
            elif shown_text(box) == record.text:
                detail = "its checks differ"
            else:
                detail = f'it is now "{shown_text(box)}"'
            yield RubricEdit(case.id, record.text, "changed", f"{detail}, so it is not comparable")
        if excuse := _excuse(approved, case, box, record if keeps_record else None):
            yield RubricEdit(case.id, record.text, "excused", excuse)


def _excuse(approved: AgentBaseline, case: Case, box: Checkbox, record: Record | None) -> str:
    """What has been put forward since the approval to let the checkbox off."""
    if case.expired:
        return f"its case expired on {case.expires}, and no longer runs"
    if case.is_stuck_draft(has_judge=bool(approved.info.judge)):
        return "its case is now a draft that cannot run"
    issues = [] if record and record.known else approved.open_issues(case, box)
    if not issues and not case.draft:
        return ""
    claim = f"it is now tied to {', '.join(issues)}" if issues else "its case is now a draft"
    return f"{claim}, but it is steady and still gates" if approved.steady(record) else claim
