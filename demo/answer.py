"""Put a diagnosis into words."""

import re
import tomllib
from pathlib import Path

from demo.rules import Cause, Readings, support
from demo.tools import Row

PHRASES: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8")
)


def phrase(language: str, key: str, **values: str) -> str:
    return PHRASES[language][key].format(**values)


def conclusion(cause: Cause | None, readings: Readings, cluster: str, language: str) -> str:
    """Give the cause with the rows that support it, and all rows of the other sources read."""
    if cause is None:
        evidence = _evidence(readings, language)
        return phrase(language, "undecided", cluster=cluster, evidence=evidence)
    supporting = support(cause.conditions, readings)
    fields = {key: value for rows in supporting.values() for key, value in rows[0].items()}
    translated = language == "zh" and cause.chinese_name
    return phrase(
        language,
        "diagnosis",
        cluster=cluster,
        name=f"{cause.chinese_name} ({cause.name})" if translated else cause.name,
        explanation=_fill(cause.explanation[0].upper() + cause.explanation[1:], fields),
        evidence=_evidence(readings | supporting, language),
        remedy=_fill(cause.remedy, fields),
    )


def _fill(text: str, fields: Row) -> str:
    return re.sub(r"\{(\w+)\}", lambda name: str(fields.get(name[1], name[0])), text)


def _evidence(readings: Readings, language: str) -> str:
    lines = []
    for source, rows in readings.items():
        described = [", ".join(f"{key} {value}" for key, value in row.items()) for row in rows]
        lines += [f"- {source}: {text}" for text in described or [phrase(language, "no_rows")]]
    return "\n".join(lines)
