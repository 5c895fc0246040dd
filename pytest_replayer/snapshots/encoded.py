"""Text that a reply carries in base64, as a key-value store or a file API does. Masks must reach into it."""

import base64
import re
from collections.abc import Callable
from typing import Any

from pytest_replayer.base.secrets.encodings import from_base64

_LINE_END = r"\r?\n|(?:\\r)?\\n"  # as it is, or inside JSON
_RUN = re.compile(rf"[A-Za-z0-9+/]{{16,}}+(?>(?:(?<=[\w+/]{{60}})(?:{_LINE_END})[A-Za-z0-9+/]++)*)={{0,2}}")


def with_decoded(data: Any, change: Callable[[str], str]) -> Any:
    """JSON-like data in which each text that stands in base64 has gone through `change`."""

    def changed(run: re.Match[str]) -> str:
        if text := from_base64(re.sub(_LINE_END, "", run[0])):
            return run[0] if (new := change(text)) == text else base64.b64encode(new.encode()).decode()
        # Lines that only happen to follow each other.
        parts = re.split(f"({_LINE_END})", run[0])
        return "".join(_RUN.sub(changed, part) for part in parts) if len(parts) > 1 else run[0]

    if isinstance(data, dict):
        return {key: with_decoded(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [with_decoded(item, change) for item in data]
    return _RUN.sub(changed, data) if isinstance(data, str) else data
