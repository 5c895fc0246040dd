"""`report.html`: a run as one self-contained page."""

from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from markupsafe import Markup

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import count, printable, shorten
from pytest_replayer.gate.outcomes import RED, WORSE
from pytest_replayer.reports import why, wording
from pytest_replayer.reports.conversation import Step, clip, shortened, steps_of
from pytest_replayer.reports.overview import count_outcomes, outcome_list, overview, total_of
from pytest_replayer.results.records import CaseResult, CheckSummary, Summary
from pytest_replayer.results.store import Run

# The page must open at once however large the run is. Each budget goes to the most urgent cases first.
GRID_BYTES = 1_000_000
RUBRIC_BYTES = 1_500_000
CONVERSATION_BYTES = 6_000_000
DETAILED_CASES = 150  # further down the grid than this, a case that passed has only its row
LINES_PER_HEADING = 50
OPEN_CASES = 5

_TEMPLATES = Path(__file__).with_name("templates")
_MARKS = {"met": "✓", "missed": "✕", "excused": "–", "undecided": "?"}
_NO_ROOM = "This page has no room for the conversation. Use the “read” command."
_VIEWPORT = '<meta name="viewport" content="width=device-width, initial-scale=1">'


@dataclass
class _CaseParts:
    """The parts of the page that belong to cases."""

    rows: list[str] = field(default_factory=list)
    sections: list[str] = field(default_factory=list)
    anchors: dict[str, str] = field(default_factory=dict)
    conversations: int = 0


def render_fragment(summary: Summary, run: Run) -> str:
    """The report with its style and script, to be placed in another page's body."""
    return _dressed(_report(summary, run))


def render_page(summary: Summary, run: Run) -> str:
    return page(page_title(summary), _report(summary, run))


def page_title(summary: Summary) -> str:
    return f"{'Green' if summary.ok else 'Red'} · Replayer run {summary.run}"


def page(title: str, body: str) -> str:
    """A page in the report's style. `title` is text; `body` is HTML that the caller has escaped."""
    return render("page.html", title=title, body=Markup(_dressed(body)))


def render(template: str, **values: object) -> str:
    """One of our templates, filled in. Every value is escaped."""
    return _ENVIRONMENT.get_template(template).render(values)


def _dressed(body: str) -> str:
    style, script = _text_of("style.css") + _text_of("paths.css"), _text_of("script.js")
    return f'{_VIEWPORT}<style>{style}</style>\n<main id="replayer">{body}</main>\n<script>{script}</script>'


def _text_of(template: str) -> str:
    return (_TEMPLATES / template).read_text(encoding="utf-8")


def _harmless(value: object) -> object:
    return printable(value) if type(value) is str and not value.isprintable() else value


def _report(summary: Summary, run: Run) -> str:
    view = overview(summary)
    shown = _cases(view.cases, summary, run)
    conversations = sum(case.shown_trial > 0 for case in view.cases)
    unlisted = view.cases[len(shown.rows) :]
    return render(
        "report.html",
        summary=summary,
        view=view,
        shown=shown,
        complete=len(shown.sections) == len(view.cases) and shown.conversations == conversations,
        unlisted=unlisted,
        unlisted_counts=outcome_list(count_outcomes(unlisted)),
        most=LINES_PER_HEADING,
    )


def _cases(cases: list[CaseResult], summary: Summary, run: Run) -> _CaseParts:
    shown = _CaseParts()
    rubric_room, conversation_room, grid_room = RUBRIC_BYTES, CONVERSATION_BYTES, GRID_BYTES
    for number, case in enumerate(cases, 1):
        if grid_room <= 0:
            break
        if rubric_room > 0 and (number <= DETAILED_CASES or case.outcome != "passed"):
            shown.anchors[case.id] = anchor = f"case-{number}"
            conversation = ""
            if case.shown_trial and conversation_room > 0:
                conversation = _conversation(case, run)
                shown.conversations += 1
            elif case.shown_trial:
                conversation = _left_out(_NO_ROOM)
            opened = len(cases) == 1 or (number <= OPEN_CASES and case.outcome in RED)
            values = {"anchor": anchor, "opened": opened, "conversation": Markup(conversation)}
            shown.sections.append(render("case.html", case=case, summary=summary, run=run, **values))
            size = len(conversation.encode())
            conversation_room -= size
            rubric_room -= len(shown.sections[-1].encode()) - size
        shown.rows.append(render("row.html", case=case, anchor=shown.anchors.get(case.id)))
        grid_room -= len(shown.rows[-1].encode())
    return shown


def _box(case: CaseResult, check: CheckSummary) -> tuple[str, str]:
    """A checkbox's style and its mark. The mark alone tells the state, for readers who see no colour."""
    state = wording.state(case, check)
    return f"{state} worse" if check.change in WORSE else state, _MARKS.get(state) or str(check.round)


def _conversation(case: CaseResult, run: Run) -> str:
    try:
        transcript = run.trial(case.id, case.shown_trial).transcript
    except ReplayerError as error:
        return _left_out(f"The conversation cannot be shown. {error}")
    steps = steps_of(transcript)
    if (shown := shortened(steps)) != steps:
        shown.append(Step("gap", "Shortened where marked. The “read” command with --full prints all of it."))
    return render("conversation.html", steps=shown)


def _left_out(why: str) -> str:
    return render("conversation.html", steps=[Step("gap", why)])


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_harmless,
    auto_reload=False,
)
_ENVIRONMENT.filters.update(count=count, shorten=shorten, clip=clip)
_ENVIRONMENT.globals.update(wording=wording, why=why, box=_box, total_of=total_of)
