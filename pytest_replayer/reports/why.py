"""Why a case got worse, in a sentence for its path and one for the skill."""

from pytest_replayer.base.text import count, shorten
from pytest_replayer.results.why import PathChange, PathDifference, PathRow, SkillDifference, Why

MAX_TOOLS, MAX_FILES = 3, 3  # in one clause
DETAIL_CHARS, CLAUSES_CHARS = 80, 140

_OPENINGS: dict[PathChange, str] = {
    "dropped": "dropped",
    "result": "the same call gave another result:",
    "added": "added",
    "arguments": "other arguments to",
}


def why_rows(why: Why | None, *, quotes: bool = True, since: str = "approval") -> list[tuple[str, str]]:
    """Each sentence with its label. With `quotes=False` they name tools, and no argument."""
    rows = []
    if why and why.path:
        rows.append(("path", path_words(why.path, quotes=quotes)))
    if why and why.skill:
        rows.append(("skill", skill_words(why.skill, since)))
    return rows


def path_words(path: PathDifference, *, quotes: bool = True) -> str:
    if not path.changes:
        words = f"no call or result sets it apart from {good_trials(path)}"
        if path.varying_tools:
            words += (
                f" (but trials vary in {_listed(path.varying_tools, MAX_TOOLS)}, which may hide a change)"
            )
        return words
    by_change: dict[PathChange, list[PathRow]] = {}
    for row in path.rows:
        if row.change:
            by_change.setdefault(row.change, []).append(row)
    # As many clauses have arguments as there is room for, the most telling kinds first.
    kinds = [kind for kind in _OPENINGS if kind in by_change] if quotes else []
    for quoted in range(len(kinds), -1, -1):
        clauses = "; ".join(_clause(rows, kind in kinds[:quoted]) for kind, rows in by_change.items())
        if len(clauses) <= CLAUSES_CHARS:
            break
    how_many = f"{path.changes:,} changes " if path.changes > len(by_change) else ""
    return f"{clauses} ({how_many}from call {path.parts_at:,}, against {good_trials(path)})"


def good_trials(path: PathDifference) -> str:
    whose = {"baseline": "the baseline's ", "control": "the control's ", "run": ""}[path.against]
    return whose + count(path.good_trials, "good trial")


def _clause(rows: list[PathRow], quotes: bool) -> str:
    """The first call, and the tools of the others."""
    first = rows[0]
    opening = _OPENINGS[first.change]
    if any(row.similar for row in rows):
        opening = "a similar call gave another result:"
    words = f"{opening} {first.tool}"
    if quotes and first.detail:
        detail = shorten(first.detail, DETAIL_CHARS)
        words += f" ({detail})" if first.change == "arguments" else f" {detail}"
    _, *others = dict.fromkeys(row.tool for row in rows)
    return _listed([words + _ending(first), *others], MAX_TOOLS)


def row_words(row: PathRow) -> str:
    """What changed in a row that shows the call itself."""
    if row.change == "arguments":
        return f"other arguments: {row.detail}".removesuffix(": ")
    return ("another result" if row.change == "result" else row.change) + _ending(row)


def _ending(row: PathRow) -> str:
    if row.after_follow_up:
        return f" {'until' if row.change == 'dropped' else 'after'} follow-up {row.after_follow_up}"
    return " (the call failed)" if row.failed and row.change == "result" else ""


def skill_words(skill: SkillDifference, since: str = "approval") -> str:
    if not skill.changed:
        return f"the skill has not changed since {since}"
    names = [name if change == "changed" else f"{name} ({change})" for name, change in skill.files.items()]
    listed = _listed(names, MAX_FILES, skill.more_files)
    return f"{listed or 'the skill'} changed since {since}"


def _listed(parts: list[str], most: int, more: int = 0) -> str:
    more += len(parts[most:])
    *firsts, last = [*parts[:most], f"{more:,} more"] if more else parts or [""]
    return f"{', '.join(firsts)} and {last}" if firsts else last
