"""The trial's side of a stand-in's call: which request it is, and whether the real program must answer it.

Stdin is part of a request as far as the real program read it. So a replay reads it only where a recording of
the same arguments did, and otherwise does not take it from a loop. A call that had no input shows nothing
about that, so it answers only calls that have none.
"""

import re
from collections.abc import Iterable

from pytest_replayer.base.masking import MASK, mask_data
from pytest_replayer.base.programs import MAX_OUTPUT_BYTES
from pytest_replayer.settings import SourceSettings
from pytest_replayer.snapshots import NO_TOKEN, payloads
from pytest_replayer.snapshots.programs import replies
from pytest_replayer.snapshots.programs.arguments import Arguments, UnrecordableError, require_small
from pytest_replayer.snapshots.programs.asked_secrets import learn_from_arguments, learn_from_stdin
from pytest_replayer.snapshots.programs.stand_in import MAX_INPUT_BYTES
from pytest_replayer.snapshots.programs.streams import Connection
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.requests import request_key, request_of
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape

DOUBT_SECONDS = 2.0  # how long input, or its end, may take to come where no recording shows that it is read
UNNAMED_STDIN = "<stdin>"  # in `ignore`: the program reads its stdin only if an argument names it

_READ = "stdin_bytes"  # in a request: the program read this much, and ended before its input did
_UNREAD = "stdin_unread"  # the program ended though it had input, or an open pipe, and had read nothing
_TO_THE_END = MAX_INPUT_BYTES + 1
_NOT_RECORDED = [(2, f"{NOT_RECORDED}\n".encode())], 1


def sizes_read(recorded_keys: Iterable[str]) -> dict[str, set[int]]:
    """How much stdin the recorded calls read, by the key of each without it."""
    sizes: dict[str, set[int]] = {}
    for request in map(request_of, recorded_keys):
        if request.pop("stdin", None) is not None:
            size = request.pop(_READ, _TO_THE_END)
            sizes.setdefault(request_key(request), set()).add(size)
    return sizes


class Call:
    def __init__(
        self,
        arguments: Arguments,
        source: SourceSettings,
        tape: Tape,
        sizes: dict[str, set[int]],
        stand_in: Connection,
    ) -> None:
        self._source, self._tape, self._sizes, self._stand_in = source, tape, sizes, stand_in
        self._arguments = arguments

    def answer(self) -> None:
        self._stand_in.send(("end", *self._ending()))

    def _ending(self) -> tuple[replies.Pieces, int]:
        """What is still to be printed, and the exit status."""
        tape = self._tape
        learn_from_arguments(self._arguments.words)
        try:
            request = self._arguments.request()
            asked, obstacle = self._with_stdin(request), ""
        except UnrecordableError as error:
            asked = request = {"command": self._arguments.words}
            obstacle = str(error)
        if not obstacle and tape.has(asked):
            if reply := tape.play(asked):
                return replies.as_printed(self._arguments, reply), reply["status"]
        else:
            tape.count(asked, covered=False)
        if tape.mode == "record":
            return [], self._record(request, obstacle)
        if _UNREAD in asked and not obstacle:
            obstacle = f'with a stdin that was empty when recorded. See "{UNNAMED_STDIN}" in `ignore`'
        tape.refuse(asked, obstacle)
        return _NOT_RECORDED

    def _sizes_of(self, request: Json) -> set[int]:
        if not self._sizes:
            return set()
        exact, masked = (request_key(form, self._source.ignore) for form in (request, mask_data(request)))
        # In a replay `--token $TOKEN` has a word in the place where the recording has a mask.
        keys = exact, masked, re.sub(rf"\b{NO_TOKEN}\b", MASK, masked)
        return {size for key in keys for size in self._sizes.get(key, ())}

    def _with_stdin(self, request: Json) -> Json:
        without = self._tape.recorded(request)
        leaves_it = any(reply.get(_UNREAD) for reply in without)
        if sizes := self._sizes_of(request):
            if leaves_it and self._stand_in.ask("state", DOUBT_SECONDS) == "idle":
                return request
            return self._with_as_much_as_was_read(request, sizes)
        if not without or leaves_it:
            return request
        if UNNAMED_STDIN in self._source.ignore and not self._arguments.names_stdin:
            return request
        with_input = request | {_UNREAD: True}
        need_not_wait = self._tape.mode == "record" or self._tape.has(with_input)
        is_empty = self._stand_in.ask("state", 0 if need_not_wait else DOUBT_SECONDS) == "empty"
        return request if is_empty else with_input

    def _with_as_much_as_was_read(self, request: Json, sizes: set[int]) -> Json:
        for size in sorted(sizes):
            content = self._stand_in.ask("take", size, self._source.timeout)
            has_ended = len(content) < size
            if has_ended and self._stand_in.ask("state", 0) != "empty":
                raise UnrecordableError(f"its stdin did not end within {self._source.timeout:g} s")
            asked = request | self._stdin(content, has_ended=has_ended)
            if has_ended or self._tape.has(asked):
                break
        return asked

    def _stdin(self, content: bytes, *, has_ended: bool) -> Json:
        require_small(len(content), "its stdin")
        if payloads.is_packed(content):
            raise UnrecordableError("its stdin is packed, and so cannot be masked")
        if not content:
            return {}
        learn_from_stdin(self._arguments.words, content)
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
                if self._tape.has(request):  # with no input, and a recording is never replaced
                    request[_UNREAD] = True
            self._tape.keep(request, reply)
        return int(outcome["status"])
