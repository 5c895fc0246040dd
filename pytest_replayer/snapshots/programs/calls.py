"""The trial's side of a stand-in's call: which request it is, and whether the real program must answer it.

Stdin is part of a request as far as the real program read it. So a replay reads it only where a recording of
the same arguments did, and otherwise neither waits for it nor takes it from a loop.
"""

import json
import re
from collections.abc import Iterable

from pytest_replayer.base.masking import MASK, mask_data
from pytest_replayer.base.programs import MAX_OUTPUT_BYTES
from pytest_replayer.settings import SourceSettings
from pytest_replayer.snapshots import payloads
from pytest_replayer.snapshots.current import NO_TOKEN
from pytest_replayer.snapshots.programs import replies
from pytest_replayer.snapshots.programs.arguments import Arguments, UnrecordableError, require_small
from pytest_replayer.snapshots.programs.stand_in import MAX_INPUT_BYTES
from pytest_replayer.snapshots.programs.streams import Connection
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.requests import request_key
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape

DOUBT_SECONDS = 1.0  # how long input may take to come, where no recording shows whether it is read

_READ = "stdin_bytes"  # in a request: the program read this much, and ended before its input did
_UNREAD = "stdin_unread"  # the program ended though it had input, or an open pipe, and had read nothing
_TO_THE_END = MAX_INPUT_BYTES + 1
_NOT_RECORDED = [(2, f"{NOT_RECORDED}\n".encode())], 1


def sizes_read(recorded_keys: Iterable[str]) -> dict[str, set[int]]:
    """How much stdin the recorded calls read, by the key of each without it."""
    sizes: dict[str, set[int]] = {}
    for request in map(json.loads, recorded_keys):
        if request.pop("stdin", None) is not None:
            size = request.pop(_READ, _TO_THE_END)
            sizes.setdefault(request_key(request), set()).add(size)
    return sizes


class Call:
    def __init__(
        self, name: str, source: SourceSettings, tape: Tape, sizes: dict[str, set[int]], stand_in: Connection
    ) -> None:
        self._source, self._tape, self._sizes, self._stand_in = source, tape, sizes, stand_in
        given, folder, outputs, substituted = stand_in.receive()
        self._arguments = Arguments(name, given, folder, outputs, substituted, source.ignore)

    def answer(self) -> None:
        self._stand_in.send(("end", *self._ending()))

    def _ending(self) -> tuple[replies.Pieces, int]:
        """What is still to be printed, and the exit status."""
        tape, obstacle = self._tape, ""
        try:
            request = self._with_masked_token(self._arguments.request())
            if reply := tape.play(self._with_stdin(request)):
                return replies.as_printed(self._arguments, reply), reply["status"]
        except UnrecordableError as error:
            request, obstacle = {"command": self._arguments.words}, str(error)
            if tape.mode == "replay":
                tape.refuse(request, obstacle)
        return _NOT_RECORDED if tape.mode == "replay" else ([], self._record(request, obstacle))

    def _with_masked_token(self, request: Json) -> Json:
        """In a replay `--token $TOKEN` has a word in the place where the recording has a mask."""
        if self._tape.mode != "replay" or not self._source.token_env:
            return request
        words = [re.sub(rf"\b{NO_TOKEN}\b", MASK, word) for word in request["command"]]
        masked = request | {"command": words}
        return masked if self._tape.recorded(masked) or self._sizes_of(masked) else request

    def _sizes_of(self, request: Json) -> set[int]:
        forms = (request, mask_data(request)) if self._sizes else ()
        keys = [request_key(form, self._source.ignore) for form in forms]
        return {size for key in keys for size in self._sizes.get(key, ())}

    def _with_stdin(self, request: Json) -> Json:
        without = self._tape.recorded(request)
        leaves_it = any(reply.get(_UNREAD) for reply in without)
        if sizes := self._sizes_of(request):
            if leaves_it and self._stand_in.ask("state", DOUBT_SECONDS) == "idle":
                return request
            for size in sorted(sizes):
                content = self._stand_in.ask("take", size, self._source.timeout)
                asked = request | self._stdin(content, has_ended=len(content) < size)
                if len(content) < size or self._tape.recorded(asked):
                    break
            return asked
        if not without or leaves_it:
            return request
        # It was recorded with no input, so whether it reads any is unknown. A recording can find that out.
        if self._tape.mode == "record":
            return request if self._stand_in.ask("state", 0) == "empty" else request | {_UNREAD: True}
        # A program that does read will name its stdin, or have failed or printed nothing for the lack of it.
        lacked_something = any(reply["status"] or not reply["stdout"] for reply in without)
        may_read = self._arguments.names_stdin or lacked_something
        if may_read and self._stand_in.ask("state", DOUBT_SECONDS) == "data":
            return request | {_UNREAD: True}
        return request

    def _stdin(self, content: bytes, *, has_ended: bool) -> Json:
        require_small(len(content), "its stdin")
        if payloads.is_packed(content):
            raise UnrecordableError("its stdin is packed, and so cannot be masked")
        if not content:
            return {}
        stdin = {"stdin": payloads.from_bytes(self._arguments.aliased(content))}
        return stdin if has_ended else stdin | {_READ: len(content)}

    def _record(self, request: Json, obstacle: str) -> int:
        limits = {"seconds": self._source.timeout, "max_input": MAX_INPUT_BYTES}
        limits |= {"max_output": MAX_OUTPUT_BYTES, "names_stdin": self._arguments.names_stdin}
        try:
            outcome = self._stand_in.ask("run", limits)
        except (OSError, EOFError):
            self._tape.leave_out(request, "it was killed, or was still running when the trial ended")
            raise
        try:
            if problem := obstacle or outcome["problem"]:
                raise UnrecordableError(problem)
            if self._arguments.digests() != request.get("files", []):
                raise UnrecordableError("it wrote to a file that it names, and a replay would not")
            request = request | self._stdin(outcome["stdin"], has_ended=outcome["stdin_ended"])
            reply = replies.as_stored(self._arguments, outcome["pieces"], outcome["status"])
        except UnrecordableError as error:
            self._tape.leave_out(request, str(error))
        else:
            if not (outcome["stdin"] or outcome["stdin_ended"]):
                reply[_UNREAD] = True
                if self._tape.recorded(request):  # with no input, and a recording is never replaced
                    request[_UNREAD] = True
            self._tape.keep(request, reply)
        return int(outcome["status"])
