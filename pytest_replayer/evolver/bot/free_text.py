"""Free text, mapped onto a command by a model. It only picks: each id, level and word is the commenter's."""

from typing import Literal

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.text import plain
from pytest_replayer.evolver.bot.commands import (
    Command,
    cases_named,
    is_reserved,
    issues_kept,
    issues_named,
    severities_named,
)
from pytest_replayer.evolver.bot.forms import has_sign
from pytest_replayer.evolver.bot.own_words import lines_of
from pytest_replayer.evolver.bot.thread import Thread
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.no_cause import names_no_cause
from pytest_replayer.postmortem.root_cause import sentences

MAX_CHARS = 4_000  # anything longer is pasted data, and a part of it could read otherwise than the whole


class _Reading(Shaped):
    kind: Literal["request", "statement", "question", "doubt", "objection", "chat"]
    action: Literal["cause", "merge", "severity", "approve", "explain", "help", "none"]
    keep: str
    severity: Literal["", "P0", "P1", "P2", "P3"]
    sentences: list[int]


def map_free_text(model: ConfiguredModel, text: str, thread: Thread) -> tuple[Command | None, bool]:
    """The command that the text asks for, if any, and whether it may be carried out without being typed."""
    prose = "\n".join(line for line, is_code in lines_of(text) if not is_code)
    said = list(sentences(prose))
    if not said or len(prose) > MAX_CHARS:
        return None, False
    material = "\n".join(f"{number}. {sentence}" for number, sentence in enumerate(said, 1))
    where = f'The comment is on {thread.issue_id}, which is what "this" means. ' if thread.issue_id else ""
    instructions = packaged_text("evolver/bot/prompts/mention.md")
    reading = ask(model, _Reading, instructions, material, f"{where}What does the comment call for?")
    command = _command(reading, prose, said, thread)
    if command is None or command.action in ("explain", "help"):
        return command, True
    if command.action == "approve":  # a named person's own act
        return command, False
    if command.action == "cause":
        return command, reading.kind == "statement" and not has_sign("hearsay", plain(prose))
    # Small models get a merge's direction wrong, so the comment's own words must show the same one.
    if command.action == "merge" and not issues_kept(prose) == issues_named(reading.keep) == [command.keep]:
        return command, False
    return command, reading.kind in ("request", "statement") and not is_reserved(prose)


def _command(reading: _Reading, prose: str, said: list[str], thread: Thread) -> Command | None:
    issues, cases = issues_named(prose), cases_named(prose, thread.case_names)
    match reading.action:
        case "merge":
            pair = list(dict.fromkeys([*issues, thread.issue_id] if len(issues) == 1 else issues))
            keep = issues_kept(prose) or issues_named(reading.keep)
            if len(pair) == 2 and all(pair) and len(keep) == 1 and keep[0] in pair:
                pair.remove(keep[0])
                return Command("merge", issue=pair[0], keep=keep[0])
        case "severity":
            levels = [level for level in severities_named(prose) if level[:2] == reading.severity]
            if levels and len(issues) <= 1:
                return Command("severity", issue="".join(issues), severity=levels[0])
        case "cause":
            picked = [sentence for number, sentence in enumerate(said, 1) if number in reading.sentences]
            cause = " ".join(picked)
            if not names_no_cause(cause) and len(cases) <= 1:
                return Command("cause", case="".join(cases), cause=cause)
        case "approve" | "explain" | "help" if len(cases) <= 1:
            return Command(reading.action, case="".join(cases))
    return None
