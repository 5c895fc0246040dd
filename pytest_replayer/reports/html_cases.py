"""The cases' part of `report.html`: rows, rubrics and trials, as far as the page has room for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from markupsafe import Markup

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.reports.boxes import case_boxes, trial_boxes
from pytest_replayer.reports.conversation import shortened, steps_of
from pytest_replayer.reports.templating import markup
from pytest_replayer.reports.trial_list import ListedTrial, Pair, Suspect, TrialList, list_trials
from pytest_replayer.reports.trial_words import show_command
from pytest_replayer.results.records import CaseResult, Summary
from pytest_replayer.results.store import Run

# The page must open at once however large the run is. Each budget goes to the most urgent cases first.
GRID_BYTES = 1_000_000
RUBRIC_BYTES = 1_500_000
CONVERSATION_BYTES = 6_000_000
FURTHER_TRIALS = 600  # and pairs. Each takes time to read and to write, however short it is
DETAILED_CASES = 150  # further down the grid than this, a case that passed has only its row
OPEN_CASES = 5


@dataclass
class CaseSection:
    case: CaseResult
    anchor: str
    trials: TrialList
    suspect: Suspect | None
    reason: Markup
    rubric: Markup
    is_open: bool = False
    parts: dict[ListedTrial | Pair, Markup] = field(default_factory=dict)  # those that have room
    # Each conversation that the page has, with its anchor and its trial's name.
    conversations: dict[Markup, tuple[str, str]] = field(default_factory=dict)

    @property
    def is_urgent(self) -> bool:
        return self.case.outcome in RED or self.suspect is not None

    @property
    def has_one_trial(self) -> bool:
        """Whether its rubric and one conversation say it all."""
        return self.trials.stored == [self.trials.first] and not (self.suspect or self.has_untold_fault)

    @property
    def has_untold_fault(self) -> bool:
        """Whether its first trial ended in a fault that is not the reason for its outcome."""
        return self.case.shown_trial_broke and self.case.outcome != "error"

    @property
    def left_out(self) -> list[ListedTrial]:
        places = self.places
        return [trial for trial in self.trials.stored if trial not in places]

    @property
    def places(self) -> dict[ListedTrial, str]:
        """The anchor of each trial that the page has: its own, or else its pair's."""
        pairs = (part for part in self.parts if isinstance(part, Pair))
        in_pairs = {side: self.anchor_of(pair) for pair in pairs for side in pair.sides}
        return in_pairs | {part: self.anchor_of(part) for part in self.parts if isinstance(part, ListedTrial)}

    def anchor_of(self, part: ListedTrial | Pair) -> str:
        if isinstance(part, Pair):
            return f"{self.anchor}-{'suite-pair' if part.for_suite else 'pair'}-{part.number}"
        return f"{self.anchor}-{part.name.replace(' ', '-')}"


class CaseParts:
    def __init__(
        self, cases: Sequence[CaseResult], suspects: Sequence[Suspect], summary: Summary, run: Run
    ) -> None:
        """`cases` are in the order of `urgent_first`. The suspects move up, behind the red ones."""
        self._summary, self._run = summary, run
        self._suspects = {suspect.case.id: suspect for suspect in suspects}
        green = [case for case in cases if case.outcome not in RED and case.id not in self._suspects]
        cases = [*(case for case in cases if case.outcome in RED), *(each.case for each in suspects), *green]
        self.rows: list[Markup] = []
        self.sections: dict[str, CaseSection] = {}
        self._add_cases(cases)
        self.unlisted = cases[len(self.rows) :]
        self._room, self._further = CONVERSATION_BYTES, FURTHER_TRIALS
        for is_urgent in (True, False):
            self._add_trials([each for each in self.sections.values() if each.is_urgent == is_urgent])

    @property
    def trials_left_out(self) -> int:
        return sum(len(section.left_out) for section in self.sections.values())

    def _add_cases(self, cases: Sequence[CaseResult]) -> None:
        rubric_room, grid_room = RUBRIC_BYTES, GRID_BYTES
        for number, case in enumerate(cases, 1):
            if grid_room <= 0:
                break
            suspect, anchor, boxes = self._suspects.get(case.id), "", case_boxes(case)
            if rubric_room > 0 and (number <= DETAILED_CASES or case.outcome != "passed" or suspect):
                anchor = f"case-{number}"
                trials = suspect.trials if suspect else list_trials(case, self._run)
                rubric = markup("case.html", case=case, boxes=boxes, summary=self._summary, run=self._run)
                reason = markup("reason.html", case=case) if case.reason or case.why else Markup()
                rubric_room -= len(reason.encode()) + len(rubric.encode())
                section = CaseSection(case, anchor, trials, suspect, reason, rubric)
                section.is_open = len(cases) == 1 or (number <= OPEN_CASES and section.is_urgent)
                self.sections[case.id] = section
            self.rows.append(markup("row.html", case=case, boxes=boxes, anchor=anchor, suspect=suspect))
            grid_room -= len(self.rows[-1].encode())

    def _add_trials(self, sections: Sequence[CaseSection]) -> None:
        """Every case gets its first trial, then each in turn one more."""
        for section in sections:
            if section.trials.first and self._room > 0:
                self._add(section, section.trials.first)
        several = [section for section in sections if section.trials.others or section.trials.pairs]
        for turn in zip_longest(*(section.trials.further() for section in several)):
            for section, part in zip(several, turn, strict=True):
                if self._room <= 0 or self._further <= 0:
                    return
                if part:
                    self._add(section, part)
                    self._further -= 1

    def _add(self, section: CaseSection, part: ListedTrial | Pair) -> None:
        anchor, case = section.anchor_of(part), section.case
        if isinstance(part, ListedTrial) and section.has_one_trial:
            html = Markup("<h3>Conversation</h3>") + self._conversation(section, part)
        else:
            sides = part.sides if isinstance(part, Pair) else [part]
            html = markup(
                "pair.html" if isinstance(part, Pair) else "trial.html",
                part=part,
                anchor=anchor,
                section=section,
                boxes={side: trial_boxes(side.head, case) if side.head else [] for side in sides},
                conversations={side: self._conversation(section, side) for side in sides},
            )
        section.parts[part] = html
        self._room -= len(html.encode())

    def _conversation(self, section: CaseSection, trial: ListedTrial) -> Markup:
        case_id = section.case.id
        try:
            steps = steps_of(self._run.trial(case_id, trial.number, control=trial.control).transcript)
        except ReplayerError as error:
            return markup("talk.html", fault=str(error))
        html = markup("conversation.html", steps=(shown := shortened(steps)))
        values: dict[str, object] = {}
        if shown != steps:  # two that differ only in what is cut are not the same
            values["command"] = show_command(self._run.id, case_id, trial.number, control=trial.control)
        elif html in section.conversations:
            return markup("talk.html", same=section.conversations[html])
        else:
            values["anchor"] = anchor = f"{section.anchor}-talk-{len(section.conversations) + 1}"
            section.conversations[html] = anchor, trial.name
        return markup("talk.html", steps=html, **values)
