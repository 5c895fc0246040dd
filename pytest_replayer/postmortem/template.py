"""`postmortem.md`, from the built-in template or a team's own."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Template, TemplateError

from pytest_replayer.base import markdown
from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.language import Phrases
from pytest_replayer.postmortem.draft import notes_on_draft
from pytest_replayer.postmortem.scores import mean, score_name
from pytest_replayer.postmortem.stored import REPORT_FILE, Postmortem
from pytest_replayer.settings import Settings


def report_text(postmortem: Postmortem, settings: Settings) -> str:
    own = settings.postmortem_template
    path = settings.root / own if own else Path(__file__).parent / "templates" / REPORT_FILE
    try:
        return _compiled(read_text(path, MB)).render(_variables(postmortem))
    except (TemplateError, TypeError, ValueError, ArithmeticError, KeyError) as error:
        problem = f"the template cannot be filled in: {error}. docs/postmortems.md lists its variables."
        raise InputError(path, getattr(error, "lineno", None), problem) from None


@lru_cache(maxsize=1)  # compiling takes longer than all the rest of a postmortem
def _compiled(text: str) -> Template:
    environment = markdown.template_environment(keep_trailing_newline=True)
    environment.filters["block"] = lambda text: markdown.SafeMarkdown(markdown.block(str(text)))
    return environment.from_string(text)


def _variables(postmortem: Postmortem) -> dict[str, Any]:
    analysis, cause, links = postmortem.analysis, postmortem.analysis.cause, postmortem.links
    say, suggested = Phrases("postmortem", analysis.language), bool(cause and cause.suggested)
    where = cause.where if cause else ""
    return vars(analysis.facts) | {
        "language": analysis.language,
        "say": say.markdown,
        "case": postmortem.case,
        "date": postmortem.date,
        "workspace": postmortem.inputs.workspace,
        "report": postmortem.inputs.report,
        "corrections": postmortem.inputs.corrections,
        "model": analysis.model,
        "root_cause": cause.text if cause else "",
        # A template that knows nothing of suggestions must not show one as established.
        "root_cause_from": say("report_unconfirmed", where=where) if suggested else where,
        "root_cause_suggested": suggested,
        "scores": [
            vars(score) | {"label": score_name(score, analysis.language)} for score in analysis.scores
        ],
        "mean": mean(analysis.scores),
        "findings": [vars(f) | {"issue": links.get(key, "")} for key, f in analysis.findings.items()],
        "check": markdown.SafeMarkdown(postmortem.check),
        "notes": [markdown.SafeMarkdown(note) for note in notes_on_draft(postmortem)],
    }
