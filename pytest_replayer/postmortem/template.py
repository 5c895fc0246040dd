"""`postmortem.md`, from the built-in template or a team's own."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from pytest_replayer.base import markdown
from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.postmortem.draft import notes_on_draft
from pytest_replayer.postmortem.scores import mean
from pytest_replayer.postmortem.stored import REPORT_FILE, Postmortem
from pytest_replayer.settings import Settings


class _SafeMarkdown(str):
    """Ready to print. Every other text is escaped, so a team's template is safe without taking care."""


def report_text(postmortem: Postmortem, settings: Settings) -> str:
    own = settings.postmortem_template
    path = settings.root / own if own else Path(__file__).parent / "templates" / REPORT_FILE
    try:
        return _template(read_text(path, MB)).render(_variables(postmortem))
    except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
        problem = f"the template cannot be filled in: {error}. docs/postmortems.md lists its variables."
        raise InputError(path, getattr(error, "lineno", None), problem) from None


@lru_cache(maxsize=1)
def _template(source: str) -> Template:
    environment = SandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True, finalize=_escaped
    )
    environment.filters["block"] = lambda text: _SafeMarkdown(markdown.block(str(text)))
    return environment.from_string(source)


def _escaped(value: object) -> object:
    if isinstance(value, str | list | dict) and not isinstance(value, _SafeMarkdown) and str(value).strip():
        return markdown.inline(str(value))
    return "" if value is None else value


def _variables(postmortem: Postmortem) -> dict[str, Any]:
    analysis, cause, links = postmortem.analysis, postmortem.analysis.cause, postmortem.links
    return vars(analysis.facts) | {
        "case": postmortem.case,
        "date": postmortem.date,
        "workspace": postmortem.inputs.workspace,
        "report": postmortem.inputs.report,
        "corrections": postmortem.inputs.corrections,
        "model": analysis.model,
        "root_cause": cause.text if cause else "",
        "root_cause_from": cause.where if cause else "",
        "scores": analysis.scores,
        "mean": mean(analysis.scores),
        "findings": [vars(f) | {"issue": links.get(key, "")} for key, f in analysis.findings.items()],
        "check": _SafeMarkdown(postmortem.check),
        "notes": [_SafeMarkdown(note) for note in notes_on_draft(postmortem)],
    }
