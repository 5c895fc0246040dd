"""Filling in the templates of the pages."""

from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from pytest_replayer.base.text import count, printable, shorten
from pytest_replayer.reports import trial_words, why, wording
from pytest_replayer.reports.conversation import clip
from pytest_replayer.reports.overview import total_of

TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **values: object) -> str:
    """One of our templates, filled in. Every value is escaped."""
    return _template(template).render(values)


def markup(template: str, **values: object) -> Markup:
    """The same, as a value for another template."""
    return Markup(render(template, **values))


@cache
def _template(name: str) -> jinja2.Template:
    template = _ENVIRONMENT.get_template(name)
    template.globals = dict(template.globals)  # Jinja would merge two mappings anew for each row
    return template


def _harmless(value: object) -> object:
    return printable(value) if type(value) is str and not value.isprintable() else value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_harmless,
    auto_reload=False,
)
_ENVIRONMENT.filters.update(count=count, shorten=shorten, clip=clip)
_ENVIRONMENT.globals.update(wording=wording, why=why, trial_words=trial_words, total_of=total_of)
