"""The copy of a conversation that files, models and GitHub may see."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_replayer.base.masking import learn
from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.base.secrets.names import secret_name
from pytest_replayer.transcripts.model import Message, ToolCall

MAX_BARE_CHARS = 4_000


def masked(messages: list[Message]) -> list[Message]:
    """The messages without their secrets, which the conversation knows from now on."""
    masker = learn(part for message in messages for part in _parts(message))

    def masked_call(call: ToolCall) -> ToolCall:
        name, arguments, result = map(masker.data, (call.name, call.arguments, call.result))
        return replace(call, name=name, arguments=arguments, result=result)

    return [
        replace(
            message,
            text=masker.text(message.text),
            thinking=masker.text(message.thinking),
            calls=list(map(masked_call, message.calls)),
            labels={},
            spent_before=None,
        )
        for message in messages
    ]


def _parts(message: Message) -> Iterator[Any]:
    yield from (message.text, message.thinking)
    for call in message.calls:
        yield from (call.name, call.arguments, call.result)
        if bare := bare_secret(call):
            yield from ({"password": value} for value in (bare, from_base64(bare)))


def bare_secret(call: ToolCall) -> str:
    """The result of a call that asks for a secret by name and gets it alone: `printenv DB_PASSWORD`."""
    if call.failed or not isinstance(call.result, str) or len(call.result) > MAX_BARE_CHARS:
        return ""
    result = call.result.strip()
    if len(result.split(maxsplit=1)) != 1 or result.startswith(('{"', '["', "[{", "{'", "['")):
        return ""
    words = re.findall(r"[\w-]+", f"{call.name} {call.arguments_text[:MAX_BARE_CHARS]}")
    kinds = filter(None, map(secret_name, words))
    return result if any(kind.said(result) for kind in kinds) and not looks.is_resource(result) else ""
