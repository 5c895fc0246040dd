"""`summary.md`: a run for a pull request or a CI job's page."""

from dataclasses import dataclass, field

from pytest_replayer.base.markdown import code, inline
from pytest_replayer.base.text import count, shorten
from pytest_replayer.reports.overview import Item, Overview, overview, total_of
from pytest_replayer.reports.wording import reproduce_command, score
from pytest_replayer.results.records import CaseResult, Summary

MAX_TABLE_ROWS = 500
_FIRST_ITEMS = 3  # each topic gets this many before any gets more
_ICONS = {"failed": "❌", "error": "⚠️", "passed": "✅"}
_CUT = "_Cut to fit. The run's `report.html` and `summary.json` have more._"
_MORE_BYTES = 30  # room for a list's closing "and 1,234 more"


@dataclass
class _Part:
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
        more = f"\n\n…and {left:,} more." * (left > 0)
        return "\n".join([self.head, *self.lines]) + more + self.foot


def render_summary(summary: Summary, limit_bytes: int, *, quotes: bool = True) -> str:
    """At most `limit_bytes` of UTF-8. With `quotes=False` nothing in it comes from a conversation."""
    view = overview(summary)
    head = f"## {_ICONS[view.tone]} {view.headline}\n\n{view.totals}. Run {code(summary.run)}."
    problems = _Part("", len(view.problems))
    topics = [
        _Part(f"### {t.title} ({total_of(t.items):,})\n", len(t.items), named=True) for t in view.topics
    ]
    facts = [f"- **{name}:** {_text(text)}" for name, text in view.facts]
    if red := next((case for case in view.cases if case.outcome in ("failed", "error")), None):
        facts.append(f"- **Reproduce:** {code(reproduce_command(summary, red.id))}")
    about = _Part("### This run\n", len(facts))
    table = _Part(_table_head(view), len(view.cases), foot="\n\n</details>")
    parts = [problems, *topics, about, table]

    items = [(_item(item, quotes) for item in topic.items) for topic in view.topics]
    wishes = [
        (problems, (f"- **{_text(problem)}**" for problem in view.problems), problems.total),
        *((part, lines, _FIRST_ITEMS) for part, lines in zip(topics, items, strict=True)),
        (about, iter(facts), about.total),
        *((part, lines, part.total) for part, lines in zip(topics, items, strict=True)),
        (table, map(_row, view.cases), MAX_TABLE_ROWS),
    ]
    room = limit_bytes - _size(head, _CUT, *(part.head for part in topics))
    for part, lines, most in wishes:
        while room > 0 and len(part.lines) < most and (line := next(lines, None)):
            frame = 0 if part.lines else _MORE_BYTES + (0 if part.named else _size(part.head, part.foot))
            room -= frame + len(line.encode()) + 1
            if room >= 0:
                part.lines.append(line)
    cut = any(len(part.lines) < part.total for part in parts)
    text = "\n\n".join(filter(None, [head, *(str(part).strip() for part in parts), _CUT * cut])) + "\n"
    if len(text.encode()) > limit_bytes:  # not even the titles fit
        text = f"{view.headline}\n\n{_CUT}\n".encode()[: max(limit_bytes, 0)].decode(errors="ignore")
    return text


def _size(*paragraphs: str) -> int:
    return sum(len(paragraph.encode()) + 2 for paragraph in paragraphs)


def _text(text: str) -> str:
    return inline(shorten(text, 400))


def _item(item: Item, quotes: bool) -> str:
    details = [_text(text) for text in (item.remark, item.why * quotes) if text.strip()]
    if not item.text.strip():
        return f"- {code(item.case)} {': '.join(details)}".rstrip()
    return "\n  - ".join([f"- {code(item.case)} **{_text(item.text)}**", *details])


def _table_head(view: Overview) -> str:
    return (
        f"<details><summary>{count(len(view.cases), 'case')}, most urgent first</summary>\n\n"
        "| Case | Outcome | Checkboxes met | Follow-ups | Trials |\n|---|---|--:|--:|--:|"
    )


def _row(case: CaseResult) -> str:
    return f"| {code(case.id)} | {case.outcome} | {score(case) or '–'} | {case.follow_ups} | {case.trials} |"
