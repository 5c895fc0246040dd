"""`postmortem.md`, from the built-in template or a team's own."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from pytest_replayer.base import markdown
from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.masking import MASK
from pytest_replayer.cases.lint import relative_time
from pytest_replayer.postmortem.critique import mean
from pytest_replayer.postmortem.stored import Postmortem
from pytest_replayer.settings import Settings

FILE = "postmortem.md"


class _SafeMarkdown(str):
    """Ready to print. Every other text is escaped, so a team's template is safe without taking care."""


def report_text(record: Postmortem, settings: Settings) -> str:
    own = settings.postmortem_template
    path = settings.root / own if own else Path(__file__).parent / "templates" / FILE
    try:
        return _template(read_text(path, MB)).render(_variables(record))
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


def notes(record: Postmortem) -> list[str]:
    """What the reviewer of the draft should know. None of it quotes the conversation."""
    found, prompt = list(record.analysis.notes), record.analysis.facts.prompt
    if relative_time(prompt):
        found.append("The prompt has a relative time, which moves with each replay. Give the date and time.")
    if MASK in prompt:
        found.append("A secret was masked in the prompt. See that the prompt still makes sense.")
    if record.expires and record.expires < record.date:
        found.append(f"By `retention_days` the telemetry expired on {record.expires}, so runs skip the case.")
    return found


def _escaped(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, _SafeMarkdown):
        return markdown.inline(value) if value.strip() else value
    return "" if value is None else markdown.inline(str(value)) if isinstance(value, list | dict) else value


def _variables(record: Postmortem) -> dict[str, Any]:
    analysis, cause = record.analysis, record.analysis.cause
    return vars(analysis.facts) | {
        "case": record.case,
        "date": record.date,
        "workspace": record.inputs.workspace,
        "report": record.inputs.report,
        "corrections": record.inputs.corrections,
        "model": analysis.model,
        "root_cause": cause.text if cause else "",
        "root_cause_from": cause.where if cause else "",
        "scores": analysis.scores,
        "mean": mean(analysis.scores),
        "findings": [vars(f) | {"issue": record.links.get(key, "")} for key, f in analysis.findings.items()],
        "check": _SafeMarkdown(record.check),
        "notes": [_SafeMarkdown(note) for note in notes(record)],
    }
