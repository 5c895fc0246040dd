"""The finish reasons, stop reasons and statuses with which a reply is whole. Any other is no answer."""

from typing import Any

ENDING_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")

# In lower case and without separators, since `end_turn`, `endTurn` and `END_TURN` are all in use.
_ANSWERED = frozenset(
    {"", "stop", "endturn", "stopsequence", "eos", "eostoken", "endoftext", "complete", "completed", "normal"}
)
_WAITS_FOR_TOOLS = frozenset({"toolcalls", "toolcall", "tooluse", "functioncall", "pauseturn"})
_WENT_WELL = frozenset(
    {"ok", "success", "successful", "succeeded", "done", "finished", "final", "idle", "sent", "delivered"}
    | {"received", "resolved", "0", "200", "201", "true", "成功"}
)


def is_good_ending(reason: Any) -> bool:
    """Whether the model finished its answer. Many servers give no reason at all for that."""
    return _plain(reason) in _ANSWERED


def waits_for_tools(reason: Any) -> bool:
    """Whether the model stopped so that its calls can run. Nothing is cut off, but this is no answer yet."""
    return _plain(reason) in _WAITS_FOR_TOOLS


def is_good_status(status: Any) -> bool:
    """Whether the status of a reply or of a result says that all went well."""
    return is_good_ending(status) or _plain(status) in _WENT_WELL


def _plain(reason: Any) -> str:
    return "" if reason is None else str(reason).lower().replace("_", "").replace("-", "")
