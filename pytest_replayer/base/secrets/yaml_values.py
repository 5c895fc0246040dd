"""Values that stand below their key: YAML's blocks, and the `data` of a Kubernetes Secret."""

import re
from collections.abc import Callable, Iterator

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.base.secrets.names import secret_name
from pytest_replayer.base.secrets.values import Secret, Value, line_before, quoted_value

_BLOCK = lazy_pattern(r"[|>][+-]?\d?[ \t]*(?=\r?\n)")
_ALONE = lazy_pattern(r"(?:\r?\n){1,2}(?:```\w*\r?\n)?[ \t]*(?!```)(\S*[^\s:])[ \t]*(?=\r?\n|$)")
_ITEM = lazy_pattern(r"\r?\n *- +(\S*[^\s:])(?= *(?:\r?\n|$| #))")
_DATA = lazy_pattern(r"""data["']?:[ \t]*(?:(?P<flow>\{|map\[)|(?=\r?\n))""", re.IGNORECASE)
_ENTRY = lazy_pattern(r"\r?\n( +)([\w.-]+|\"[\w.-]+\"): +")
_FLOW_ENTRY = lazy_pattern(r"""[\s,]*["']?([\w.-]+)["']?: ?""")
_FLOW_BARE = lazy_pattern(r"[\w+/=]+|\[REDACTED\]")
_LINE = lazy_pattern(r"[^\r\n]*[^\s]")
_KIND = lazy_pattern(r"""kind["']?: ?["']?(Secret|ConfigMap)|type["']?: ?["']?(?:Opaque|kubernetes\.io/)""")
_KIND_CHARS = 4_000  # how far from `data` an object's `kind` is looked for

Entries = list[tuple[str, Value]]


def below_key(text: str, at: int, indent: int) -> Value | None:
    """The block that starts there, which counts as quoted; or else a word that is alone on the next line."""
    if block := _BLOCK.match(text, at):
        lines = re.compile(rf"\s*?\n {{{indent + 1},}}+(.*\S(?:[ \t\r\n]*\n {{{indent + 1}}}.*\S)*)")
        found = lines.match(text, block.end())
        return Value(*found.span(1), found[1], quoted=True) if found else None
    if alone := _ALONE.match(text, at):
        return quoted_value(text, alone.start(1)) or Value(*alone.span(1), alone[1])
    return None


def items_below(text: str, at: int) -> list[Value]:
    """The words of the list that starts on the next line."""
    items = []
    while item := _ITEM.match(text, at):
        items.append(quoted_value(text, item.start(1)) or Value(*item.span(1), item[1]))
        at = item.end()
    return items


def in_secret_data(text: str, at: int, find: Callable[[str], list[Secret]]) -> Iterator[Secret]:
    """Each value of a Secret's `data` or `stringData`, and what `find` finds in it once it is decoded.

    Output that is cut short, or selected by a path, has no `kind`. Values that are all base64 then tell.
    """
    if not (data := _DATA.match(text, at)):
        return
    lead = line_before(text, at)
    is_plain = lead.endswith("string")
    entries = (
        _flow_entries(text, data.end())
        if data["flow"]
        else _entries(text, data.end(), len(lead) - 6 * is_plain)
    )
    entries = [(key, value) for key, value in entries if value.text and not looks.is_placeholder(value.text)]
    if not entries or not (is_plain or _are_a_secrets(text, at, entries)):
        return
    for key, value in entries:
        decoded = value.text if is_plain else from_base64(value.text)
        values = [one for secret in find(decoded) for one in secret.values]
        # A Secret also holds users' and hosts' names, which must stay readable elsewhere.
        candidates = value.secret().values if is_plain else (value.text, decoded)
        values += candidates if secret_name(key) else filter(_is_no_name, candidates)
        yield Secret(value.start, value.end, tuple(values))


def _is_no_name(value: str) -> bool:
    return len(value) >= 8 and looks.is_scrambled(value) and not looks.is_word(value) and "://" not in value


def _are_a_secrets(text: str, at: int, entries: Entries) -> bool:
    start, end = max(0, at - _KIND_CHARS), entries[-1][1].end
    kinds = {
        found[1] or "Secret"
        for span in ((start, at), (end, end + _KIND_CHARS))
        for found in _KIND.finditer(text, *span)
    }
    if kinds == {"Secret"}:
        return True
    are_base64 = all(
        re.fullmatch(r"[\w+/]*={0,2}", value.text) and len(value.text) % 4 == 0 for _, value in entries
    )
    return (
        are_base64
        and ("Secret" in kinds or not kinds)
        and any(len(from_base64(v.text)) > 3 for _, v in entries)
    )


def _entries(text: str, at: int, indent: int) -> Entries:
    entries = []
    while (entry := _ENTRY.match(text, at)) and len(entry[1]) > indent:
        line = _LINE.match(text, entry.end())
        if line is None:
            break
        value = (
            below_key(text, entry.end(), len(entry[1]))
            or quoted_value(text, entry.end())
            or Value(*line.span(), line[0])
        )
        entries.append((entry[2].strip('"'), value))
        at = max(value.end, line.end())
    return entries


def _flow_entries(text: str, at: int) -> Entries:
    """Nothing, unless the mapping is one of texts alone."""
    entries = []
    while entry := _FLOW_ENTRY.match(text, at):
        if value := quoted_value(text, entry.end(), in_json=True):
            at = value.end + 1
        elif (bare := _FLOW_BARE.match(text, entry.end())) and not entry[0].rstrip(": ").endswith(('"', "'")):
            value, at = Value(*bare.span(), bare[0]), bare.end()
        else:
            return []
        entries.append((entry[1], value))
    return entries
