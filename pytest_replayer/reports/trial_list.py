"""A case's stored trials in the order of reading, and the green cases whose trials make a run red."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.validation import read_record
from pytest_replayer.gate.outcomes import GREEN, WORSE, at_fault
from pytest_replayer.gate.trials import has_met, is_for_suite
from pytest_replayer.results.records import CaseResult, CheckResult, CheckSummary, Outcome, Summary, TrialHead
from pytest_replayer.results.store import Run


@dataclass(eq=False)
class ListedTrial:
    number: int
    control: bool = False
    head: TrialHead | None = None  # None if its file is damaged, or is its case's only one and was not needed
    short_of: list[CheckResult] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"control {self.number}" if self.control else f"trial {self.number}"

    @property
    def verdict(self) -> tuple[Outcome, str]:
        """How it went, and the outcome whose colour that takes."""
        if (head := self.head) is None:
            return "error", "unreadable"
        if any(check.forbidden for check in self.short_of):
            return "failed", "forbidden"
        if not head.clean:
            return "error", "retried" if head.retried else "error"
        if self.short_of:
            return "failed", "fell short"
        if not head.confirms and any(check.status != "met" for check in head.checks):
            return "known", "known miss"
        return "passed", "met"


@dataclass(eq=False)
class Pair:
    """Both sides of a duel's pair. A duel that broke off may lack one."""

    number: int
    for_suite: bool
    change: ListedTrial | None = None
    control: ListedTrial | None = None

    @property
    def sides(self) -> list[ListedTrial]:
        return [side for side in (self.change, self.control) if side]


@dataclass
class TrialList:
    first: ListedTrial | None  # the one that explains the case's outcome, or the run's
    others: list[ListedTrial] = field(default_factory=list)  # those that went wrong come first
    pairs: list[Pair] = field(default_factory=list)
    stored: list[ListedTrial] = field(default_factory=list)  # all, by number

    def further(self) -> Iterator[ListedTrial | Pair]:
        """The rest, by their claim to room: a trial and a pair in turn, so that neither starves the other."""
        pairs = sorted(self.pairs, key=lambda pair: not (pair.change and pair.change.short_of))
        for index in range(max(len(self.others), len(pairs))):
            yield from self.others[index : index + 1]
            yield from pairs[index : index + 1]


@dataclass
class Suspect:
    """A case that is green by itself, with trials that count against the run."""

    case: CaseResult
    trials: TrialList
    against: list[ListedTrial]

    @property
    def checkboxes(self) -> str:
        return "; ".join(dict.fromkeys(check.text for trial in self.against for check in trial.short_of))

    @property
    def words(self) -> str:
        worst = self.against[0]
        if worst.verdict[1] == "forbidden":
            return f"broke a `never` check in {worst.name}"
        if not worst.short_of:
            return f"{worst.name} could not be measured"
        own = [trial for trial in self.trials.stored if not trial.control and trial.head and trial.head.clean]
        return f"fell short in {sum(bool(trial.short_of) for trial in own)} of {len(own)} trials"


def list_trials(case: CaseResult, run: Run) -> TrialList:
    stored = _stored(case, run)
    shown = next((each for each in stored if each.number == case.shown_trial and not each.control), None)
    if stored == [shown] and case.outcome in GREEN:  # as most are, so it is read only once, when it is shown
        return TrialList(shown, stored=stored)
    _read_heads(stored, case, run)
    return _arranged(stored, shown, case)


def find_suspects(summary: Summary, run: Run) -> list[Suspect]:
    """The cases behind the suite's alarm or behind a problem of its own trials, worst first."""
    suspects = filter(None, (as_suspect(case, summary, run) for case in summary.cases))
    return sorted(suspects, key=lambda each: (_gravity(each.against[0])[0], -len(each.against), each.case.id))


def as_suspect(case: CaseResult, summary: Summary, run: Run) -> Suspect | None:
    if (gate := summary.gate) is None:
        return None
    has_alarm = bool(gate.slipped or gate.notice)
    has_own_trials = bool(gate.suite_trials.trials or gate.suite_trials.control_trials)
    if not (has_alarm or (has_own_trials and summary.problems)):
        return None
    if case.outcome not in GREEN or case.control_trials:  # its own duel has answered for its misses
        return None
    stored = _stored(case, run)
    if len(stored) == 1 and not any(check.change for check in case.checks):
        return None
    _read_heads(stored, case, run)
    against = sorted((each for each in stored if _counts_against(each, has_alarm)), key=_gravity)
    return Suspect(case, _arranged(stored, against[0], case), against) if against else None


def _counts_against(trial: ListedTrial, has_alarm: bool) -> bool:
    if (head := trial.head) is None or head.retried:
        return False
    if not head.clean and is_for_suite(head):
        return True
    if trial.control:
        return False
    return any(has_alarm or (check.forbidden and is_for_suite(head)) for check in trial.short_of)


def _gravity(trial: ListedTrial) -> tuple[int, bool, int]:
    """Least for the worst. Among equals, a whole conversation says more than one that was cut short."""
    order = {"forbidden": 0, "fell short": 1, "error": 2}
    return order.get(trial.verdict[1], 3), bool(trial.head and trial.head.cut_short), trial.number


def _stored(case: CaseResult, run: Run) -> list[ListedTrial]:
    own = {*run.trial_numbers(case.id), case.shown_trial} - {0}  # a lost file is reported when it is read
    has_control = len(own) > 1  # a pair never comes first
    controls = run.trial_numbers(case.id, control=True) if has_control or case.control_trials else []
    return [*map(ListedTrial, sorted(own)), *(ListedTrial(number, control=True) for number in controls)]


def _read_heads(stored: list[ListedTrial], case: CaseResult, run: Run) -> None:
    best: dict[str, int] = {}  # the least help with which each checkbox was met
    for trial in stored:
        try:
            trial.head = read_record(run.trial_path(case.id, trial.number, control=trial.control), TrialHead)
        except ReplayerError:
            continue  # the page says why, in place of its conversation
        for check in trial.head.checks:
            if check.round is not None:
                best[check.key] = min(check.round, best.get(check.key, check.round))
    overall = {check.key: check for check in case.checks}
    for trial in stored:
        if head := trial.head:
            trial.short_of = [
                check
                for check in head.checks
                if _fell_short(head, check, overall.get(check.key), best.get(check.key, 0))
            ]


def _fell_short(trial: TrialHead, check: CheckResult, overall: CheckSummary | None, best: int) -> bool:
    if check.key in trial.confirms and not check.forbidden:
        return has_met(trial, check, trial.confirms[check.key]) is False
    if overall and overall.excuse in overall.issues:
        return False
    if check.forbidden or trial.error:
        return check.forbidden
    if check.status != "met":
        return check.status == "not_met" and not trial.cut_short
    # The baseline is not at hand here. That the gate remarked on the checkbox shows that help counted.
    if overall is None or not check.round:
        return False
    return overall.change in WORSE or (overall.change in ("flaky", "below_record") and check.round > best)


def _arranged(stored: list[ListedTrial], first: ListedTrial | None, case: CaseResult) -> TrialList:
    pairs: dict[tuple[bool, int], Pair] = {}
    for trial in stored:
        if (head := trial.head) and head.pair and not head.retried:
            for_suite = is_for_suite(head)
            pair = pairs.setdefault((for_suite, head.pair), Pair(head.pair, for_suite))
            if trial.control:  # a later one has taken the place of a fault, in a resumed run
                pair.control = trial
            else:
                pair.change = trial
    placed = {first, *(side for pair in pairs.values() for side in pair.sides)}
    unseen = {check.key for check in case.checks if at_fault(case, check)}
    unseen -= {check.key for check in first.short_of} if first else set()

    def order(trial: ListedTrial) -> tuple[bool, bool, int, int]:
        shows_another_fault = any(check.key in unseen for check in trial.short_of)
        return trial.control, not shows_another_fault, _gravity(trial)[0], trial.number

    others = sorted((trial for trial in stored if trial not in placed), key=order)
    return TrialList(first, others, [pairs[key] for key in sorted(pairs)], stored)
