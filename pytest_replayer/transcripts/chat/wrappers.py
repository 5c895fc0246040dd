"""Finding the conversation inside an object of no known format, such as an API's reply or a graph's state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.envelopes import account_for_rest
from pytest_replayer.transcripts.chat.messages import add_stray
from pytest_replayer.transcripts.usage import fullest, usage_in
from pytest_replayer.transcripts.values import JsonObject, as_object, parsed

_MAX_WRAPPERS = 6  # one inside the other
_MAX_REPEATS = 10
_BODIES = ("content", "parts", "tool_calls")

Read = Callable[[list[Any]], Builder | None]


@dataclass
class _Conversation:
    path: list[tuple[JsonObject, str]]  # each wrapper with the key that leads on, the outermost first
    items: list[Any]
    builder: Builder

    @property
    def name(self) -> str:
        return ".".join(key[:100] for _, key in self.path)


def unwrap(values: list[Any], read: Read) -> Builder | None:
    """The one conversation that `read` finds inside the values. Raises ValueError if there are several."""
    wrappers = [value for value in values if isinstance(value, dict)]
    found = [conversation for wrapper in wrappers for conversation in _conversations(wrapper, [], read)]
    if not found:
        return None
    whole = max(found, key=lambda conversation: len(conversation.items))
    for count, other in enumerate(other for other in found if other is not whole):
        # A reply often gives its newest messages a second time.
        if other.items != whole.items[-len(other.items) :] or count == _MAX_REPEATS:
            raise ValueError(
                f"both `{whole.name}` and `{other.name}` hold messages, so it is not clear which is the "
                "conversation. Give one list of messages alone"
            )
    if len(whole.items) == 1 and "role" in whole.items[0]:
        whole.builder.unrecorded_calls = True  # a reply's one message does not say what led to it
    taken: dict[int, set[str]] = {}
    on_the_way: dict[int, JsonObject] = {}
    for conversation in found:
        for wrapper, key in reversed(conversation.path):
            taken.setdefault(id(wrapper), set()).add(key)
            on_the_way[id(wrapper)] = wrapper
    for wrapper in on_the_way.values():
        account_for_rest(whole.builder, wrapper, taken[id(wrapper)])
        whole.builder.usage = fullest(whole.builder.usage, usage_in(wrapper))
    for wrapper in wrappers:
        if id(wrapper) not in taken:
            add_stray(whole.builder, wrapper)
    return whole.builder


def _conversations(
    wrapper: JsonObject, path: list[tuple[JsonObject, str]], read: Read
) -> Iterator[_Conversation]:
    if len(path) == _MAX_WRAPPERS:
        return
    for key, raw in wrapper.items():
        value = parsed(raw) if isinstance(raw, str) else raw
        if not isinstance(value, dict | list):
            continue
        here, items = [*path, (wrapper, str(key))], value if isinstance(value, list) else [value]
        builder = None if _are_people(items) else read(items)
        if builder and any(message.is_agent for message in builder.messages) and _has_words(builder):
            yield _Conversation(here, items, builder)
        elif isinstance(value, dict):
            yield from _conversations(value, here, read)


def _are_people(items: list[Any]) -> bool:
    """An account has a `role` too, and may stand in any answer that is given as JSON."""
    with_role = [item for item in map(as_object, items) if "role" in item]
    return bool(with_role) and not any(key in item for item in with_role for key in _BODIES)


def _has_words(builder: Builder) -> bool:
    """Calls alone are no conversation, but a list of them beside one."""
    return any(message.text for message in builder.messages if message.role != "system")
