"""Finding the root cause among what people wrote. A model points at sentences, and never words one."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Literal

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.text import fold, is_chinese, is_unspaced, one_line
from pytest_replayer.checks.denials import conclusion
from pytest_replayer.checks.values import as_pattern
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.facts import without_middle
from pytest_replayer.postmortem.no_cause import names_no_cause
from pytest_replayer.postmortem.phrasings import pattern, phrased
from pytest_replayer.postmortem.root_cause import Cause, Remark, sentences, sentences_by_line

SHOWN_ANSWER_CHARS = 1_200  # an answer's conclusion is at its start or its end
MAX_ITEMS = 20  # of a list of causes

_FULL_STOPS = ".。!！;；:：,，"


class _Picks(Shaped):
    reason: str
    numbers: list[int]


class _Kind(Shaped):
    fault: str
    kind: Literal["no_cause", "agreement", "doubted", "cause"]


def picked_cause(
    remarks: Sequence[Remark], first_answer: str, model: ConfiguredModel, limit: int
) -> Cause | None:
    """The sentences that the model takes for a statement of the cause. `remarks` is oldest first."""
    offered = _latest(
        [(s, each) for each in remarks for s in sentences(each.text) if _is_own(s, each)], limit
    )
    if not offered:
        return None
    instructions = packaged_text("postmortem/prompts/root_cause.md")
    reply = ask(model, _Picks, instructions, _numbered(offered), "Which sentences state the true root cause?")
    picked = [each for number, each in enumerate(offered, 1) if number in reply.numbers]
    if not picked:
        return None
    # Whole sentences are kept, since a part of one could say the opposite.
    remark = picked[-1][1]
    cause = _cause([sentence for sentence, _ in picked], remark.where)
    return _on_second_look(cause, remark, first_answer, model)


def _on_second_look(cause: Cause, remark: Remark, first_answer: str, model: ConfiguredModel) -> Cause | None:
    """Asked to pick, a small model takes "That's wrong" sooner than nothing. Asked what that is, it knows.

    Where the model and the wording disagree, the cause is only suggested.
    """
    instructions = packaged_text("postmortem/prompts/kind_of_statement.md")
    # The first answer, since to agree with a corrected one is to give the cause.
    shown = f"{_agent_line(first_answer)}\nPerson: {_quoted(cause.text)}"
    reply = ask(model, _Kind, instructions, shown, "Which kind is the person's text?")
    reads_as_none = _reads_as_none(cause, remark, first_answer)
    if reply.kind == "cause":
        return replace(cause, suggested=reads_as_none or _concludes(first_answer, reply.fault))
    is_explicit = cause.core != cause.text
    if not reads_as_none and (is_explicit or reply.kind == "doubted"):
        return replace(cause, suggested=True)
    return None


def suggested_cause(remarks: Sequence[Remark], first_answer: str) -> Cause | None:
    """The cause in the latest remark that gives one in an explicit form, such as "The root cause is …"."""
    for remark in reversed(remarks):
        for statement in _explicit_statements(remark.text):
            cause = _cause(statement, remark.where)
            is_own = any(_is_own(sentence, remark) for sentence in statement)
            if is_own and not _reads_as_none(cause, remark, first_answer):
                return replace(cause, suggested=True)
    return None


def _explicit_statements(text: str) -> Iterator[list[str]]:
    """The sentences of each one that the next sentence does not take back."""
    lines = sentences_by_line(text)
    for row, line in enumerate(lines):
        for place, sentence in enumerate(line):
            if pattern("states").search(sentence):
                rest, below = line[place + 1 :], lines[row + 1 : row + 1 + MAX_ITEMS]
                following = rest or (below[0] if below else [""])
                if not phrased("takes_back", following[0]):
                    yield _statement(sentence, rest, below)


def _reads_as_none(cause: Cause, remark: Remark, first_answer: str) -> bool:
    """Whether its wording names no cause, passes on another's, or agrees with the first answer."""
    if names_no_cause(cause.core) or phrased("passes_on", cause.text) or _concludes(first_answer, cause.core):
        return True
    lead_in = cause.text.removesuffix(cause.core)
    is_assent = phrased("assents", cause.text) and not phrased("differs", lead_in or cause.text)
    return is_assent and remark.answer == first_answer


def _is_own(sentence: str, remark: Remark) -> bool:
    return fold(sentence) not in fold(remark.answer)


def _concludes(answer: str, words: str) -> bool:
    words = words.strip().rstrip(_FULL_STOPS)
    found = conclusion(words, answer) if words and as_pattern(words) is None else None
    return bool(found and found[1])


def _latest(offered: list[tuple[str, Remark]], limit: int) -> list[tuple[str, Remark]]:
    """As many of the last sentences as fit into `limit` characters."""
    for start in range(len(offered) - 1, -1, -1):
        if (limit := limit - len(offered[start][0])) < 0:
            return offered[start + 1 :]
    return offered


def _numbered(offered: list[tuple[str, Remark]]) -> str:
    """The exchange as the model reads it."""
    lines, shown = [], ""
    for number, (sentence, remark) in enumerate(offered, 1):
        if remark.answer != shown:
            shown = remark.answer
            lines.append(_agent_line(shown))
        lines.append(f"Person [{number}]: {_quoted(sentence)}")
    return "\n".join(lines)


def _agent_line(answer: str) -> str:
    return f"Agent: {_quoted(one_line(without_middle(answer, SHOWN_ANSWER_CHARS)))}"


def _quoted(text: str) -> str:
    """The quotes keep any text from passing for another line."""
    return json.dumps(text, ensure_ascii=False)


def _statement(opening: str, rest_of_line: list[str], below: list[list[str]]) -> list[str]:
    """A sentence in an explicit form, with the list that it opens or the paragraph that it heads."""
    named = _after_form(opening)
    if not named and rest_of_line:
        return [opening, rest_of_line[0], *takewhile(_is_item, rest_of_line[1:])]
    if pattern("denies").match(named) and rest_of_line and pattern("contrasts").match(rest_of_line[0]):
        return [opening, rest_of_line[0]]  # "The root cause is not X. It's Y."
    statement = [opening, *takewhile(_is_item, rest_of_line)]
    opens_list = not named or named.endswith((":", "：")) or _is_item(named)
    if opens_list and below and not below[0][0].startswith("#"):
        items = list(takewhile(lambda line: _is_item(line[0]), below))
        if not items and not named:
            items = [below[0][:1]]
        statement += [sentence for line in items for sentence in line]
    return statement


def _is_item(sentence: str) -> bool:
    return (
        bool(pattern("item_mark").match(sentence)) or phrased("next_item", sentence) or sentence[:2] == "一是"
    )


def _after_form(text: str) -> str:
    found = pattern("states").search(text)
    return text[found.end() :].strip() if found else text


def _cause(statement: list[str], where: str) -> Cause:
    """The sentences on one line, without a list's marks or the "No," that led up to them."""
    parts = [pattern("item_mark").sub("", sentence) or sentence for sentence in statement]
    parts[0] = pattern("rejection").sub("", parts[0]) or parts[0]
    if len(parts) > 1 and not _after_form(parts[0]):  # a heading or a label
        parts = parts[1:]
    text = parts[0]
    for part in parts[1:]:
        if text[-1:] not in _FULL_STOPS:
            text += "；" if is_chinese(text) else ";"
        text += part if is_unspaced(text[-1]) or text[-1] in "；：，！" else f" {part}"
    text = re.sub(r"^#+\s*|\*\*", "", text)
    return Cause(text, where, pattern("item_mark").sub("", _after_form(text)))
