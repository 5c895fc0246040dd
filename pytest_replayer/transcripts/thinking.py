"""Telling a model's thinking from its answer, where both come as one text."""

import re

# A tag right after a backtick is being talked about, not used.
_TAG = re.compile(r"<(?<!`<)(/?)think(?:ing)?>", re.IGNORECASE)


def split_thinking(text: str) -> tuple[str, str]:
    """The answer and the thinking.

    A block that is never closed runs to the end. A first tag that closes ends a block that the
    server's chat template opened.
    """
    answer: list[str] = []
    thinking: list[str] = []
    start, inside = 0, False
    for tag in _TAG.finditer(text):
        closes = bool(tag[1])
        was_thinking = inside or (closes and not start)
        (thinking if was_thinking else answer).append(text[start : tag.start()])
        start, inside = tag.end(), not closes
    if not start:
        return text, ""
    (thinking if inside else answer).append(text[start:])
    return "".join(answer).strip(), "\n\n".join(filter(None, map(str.strip, thinking)))
