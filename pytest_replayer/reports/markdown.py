"""`summary.md`: a run for a pull request or a CI job's page."""

from dataclasses import dataclass, field

from pytest_replayer.base.markdown import code, inline
from pytest_replayer.base.text import count, shorten
from pytest_replayer.gate.outcomes import RED, is_unconfirmed
from pytest_replayer.gate.unrecorded import record_command
from pytest_replayer.reports.overview import Overview, ReportLine, overview, total_of
from pytest_replayer.reports.spending import against_usual
from pytest_replayer.reports.wording import NOT_CONFIRMED, SUITE_BROKE_OFF, reproduce_command, score
from pytest_replayer.results.records import CaseResult, Summary

MAX_TABLE_ROWS = 500
MAX_REQUESTS = 10  # of one case
QUOTE_CHARS, SENTENCE_CHARS = 400, 1_000  # the gate's sentences end in their counts
_FIRST_LINES = 3  # each heading gets this many before any gets more
_ICONS = {"failed": "❌", "error": "⚠️", "known": "🟡", "passed": "✅"}
_CUT = "_Cut to fit. The run's `report.html` and `summary.json` have more._"
_MORE_BYTES = 30  # room for a list's closing "and 1,234 more"


@dataclass
class _CuttableList:
    """A list that may lose its end. Without lines it is left out, unless it is `named`."""

    head: str
    total: int
    named: bool = False
    foot: str = ""
    lines: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.lines:
            return self.head if self.named else ""
        left = self.total - len(self.lines)
        more = f"\n\n…and {left:,} more." if left else ""
        return "\n".join([self.head, *self.lines]) + more + self.foot


def render_summary(summary: Summary, limit_bytes: int, *, quotes: bool = True) -> str:
    """The summary in at most `limit_bytes` of UTF-8. With `quotes=False` it quotes no conversation."""
    view = overview(summary)
    head = f"## {_ICONS[view.tone]} {inline(view.headline)}\n\n{view.totals}. Run {code(summary.run)}."
    sentences = [*view.problems, *(f"Notice: {notice}" for notice in view.notices)]
    if not quotes:
        sentences = [
            f"{SUITE_BROKE_OFF}." if each.startswith(SUITE_BROKE_OFF) else each for each in sentences
        ]
    problems = _CuttableList("", len(sentences))
    headings = [
        _CuttableList(f"### {t.title} ({total_of(t.lines):,})\n", len(t.lines), named=True)
        for t in view.headings
    ]
    facts = [f"- **{name}:** {_text(text)}" for name, text in view.facts]
    if red := next((case for case in view.cases if case.outcome in RED), None):
        facts.append(f"- **Reproduce:** {code(reproduce_command(summary, red.id, addresses=quotes))}")
    about = _CuttableList("### This run\n", len(facts))
    table = _CuttableList(_table_head(view), len(view.cases), foot="\n\n</details>")
    parts = [problems, *headings, about, table]

    bullets = [(_bullet(line, quotes) for line in heading.lines) for heading in view.headings]
    # Room goes to these in turn: a list, its lines, and how many it may have by then.
    wishes = [
        (problems, (f"- **{_text(each, SENTENCE_CHARS)}**" for each in sentences), problems.total),
        *((part, lines, _FIRST_LINES) for part, lines in zip(headings, bullets, strict=True)),
        (about, iter(facts), about.total),
        *((part, lines, part.total) for part, lines in zip(headings, bullets, strict=True)),
        (table, map(_row, view.cases), MAX_TABLE_ROWS),
    ]
    room = limit_bytes - _size(head, _CUT, *(part.head for part in headings))
    for part, lines, most in wishes:
        while room > 0 and len(part.lines) < most and (line := next(lines, None)):
            if not part.lines:  # a list's first line pays for what surrounds it
                room -= _MORE_BYTES if part.named else _MORE_BYTES + _size(part.head, part.foot)
            room -= len(line.encode()) + 1
            if room >= 0:
                part.lines.append(line)
    cut = _CUT if any(len(part.lines) < part.total for part in parts) else ""
    text = "\n\n".join(filter(None, [head, *(str(part).strip() for part in parts), cut])) + "\n"
    if len(text.encode()) > limit_bytes:  # not even the titles fit
        text = f"{inline(view.headline)}\n\n{_CUT}\n".encode()[: max(limit_bytes, 0)].decode(errors="ignore")
    return text


def _size(*paragraphs: str) -> int:
    return sum(len(paragraph.encode()) + 2 for paragraph in paragraphs)


def _text(text: str, limit: int = QUOTE_CHARS) -> str:
    return inline(shorten(text, limit))


def _bullet(line: ReportLine, quotes: bool) -> str:
    details = [_text(line.remark, SENTENCE_CHARS)] if line.remark.strip() else []
    if line.without_quotes:
        details.append(_text(line.why if quotes else line.without_quotes, SENTENCE_CHARS))
    elif quotes and line.why.strip():
        details.append(_detail(line.why, line.case))
    if not line.text.strip():
        requests = _requests(line) if quotes else []
        return "\n  - ".join([f"- {code(line.case)} {': '.join(details)}".rstrip(), *requests])
    return "\n  - ".join([f"- {code(line.case)} **{_text(line.text)}**", *details])


def _detail(text: str, case_id: str) -> str:
    """A command goes in a code span: outside one, an id such as GH-7 is defused, and cannot be pasted."""
    command = record_command(case_id)
    return f"{_text(text.removesuffix(command))} {code(command)}" if text.endswith(command) else _text(text)


def _requests(line: ReportLine) -> list[str]:
    listed = [code(shorten(request, 400)) for request in line.requests[:MAX_REQUESTS]]
    if (left := len(line.requests) - MAX_REQUESTS) > 0:
        listed.append(f"and {left:,} more")
    return listed


def _table_head(view: Overview) -> str:
    return (
        f"<details><summary>{count(len(view.cases), 'case')}, most urgent first</summary>\n\n"
        "| Case | Outcome | Checkboxes met | Follow-ups | Trials | One trial took |\n"
        "|---|---|--:|--:|--:|---|"
    )


def _row(case: CaseResult) -> str:
    outcome = NOT_CONFIRMED if is_unconfirmed(case) else case.outcome
    if case.on_snapshot:
        outcome += ", on a snapshot"
    spent = inline(against_usual(case.spending, case.usual_spending)) or "–"
    cells = code(case.id), outcome, score(case) or "–", case.follow_ups, case.trials, spent
    return f"| {' | '.join(map(str, cells))} |"
