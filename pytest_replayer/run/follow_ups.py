"""Writing the follow-up for a round's open checkboxes: where to look, never what is there."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.language import language_of
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line
from pytest_replayer.cases.model import Case
from pytest_replayer.run.scorecard import CheckboxScore
from pytest_replayer.run.withhold import Withholder
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript

MAX_FOLLOW_UPS = 3


def write_follow_up(
    case: Case, open_boxes: list[CheckboxScore], transcript: Transcript, number: int, settings: Settings
) -> str:
    """The text of follow-up `number`, from 1 to 3."""
    *rounds, tool_line = templates(settings, language_of(case.prompt))
    withholder = Withholder(case, transcript, chain(*settings.source_names.values()))
    lines = (line for box in open_boxes for line in _pointers(box, number, tool_line, withholder))
    hints = "".join(f"- {line}\n" for line in dict.fromkeys(map(one_line, lines)) if re.search(r"\w", line))
    text = re.sub(r"\{hints\}\n?", lambda _: hints, rounds[number - 1])
    return mask(withholder.without_values(text)).strip()


def _pointers(score: CheckboxScore, number: int, tool_line: str, withholder: Withholder) -> Iterator[str]:
    box, check = score.box, score.check
    assert check is not None
    if box.hints:
        yield from box.hints[:number]
    elif not check.by_judge:  # the text of a judged checkbox is the answer itself
        yield withholder.without_cause(box.text)
    if score.hint and number > len(box.hints):
        yield withholder.without_cause(score.hint)
    if check.tool and number > 1:
        yield tool_line.replace("{tool}", check.tool)


def templates(settings: Settings, language: str) -> list[str]:
    """A text for each round, then the line that names a tool."""
    built_in = _read(Path(__file__).with_name("templates") / f"{language}.txt")
    if not settings.follow_up_templates:
        return built_in
    folder = settings.root / settings.follow_up_templates
    if not any((folder / name).is_file() for name in ("en.txt", "zh.txt")):
        raise InputError(folder, None, "`follow_up_templates` must be a folder that has en.txt or zh.txt.")
    own = _read(path) if (path := folder / f"{language}.txt").is_file() else []
    return [*own, *built_in[len(own) :]]


@cache
def _read(path: Path) -> list[str]:
    parts = [part.strip() for part in re.split(r"(?m)^---\s*$", read_text(path, MB))]
    if len(parts) - MAX_FOLLOW_UPS not in (0, 1) or not all("{hints}" in p for p in parts[:MAX_FOLLOW_UPS]):
        raise InputError(
            path, 1, "write three follow-ups, each with `{hints}`, and a line `---` between them."
        )
    return parts
