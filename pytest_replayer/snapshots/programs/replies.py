"""What a program printed, as a snapshot keeps it."""

import base64
from itertools import groupby

from pytest_replayer.base.masking import MASK, learn
from pytest_replayer.snapshots import payloads
from pytest_replayer.snapshots.programs.arguments import Arguments, UnrecordableError
from pytest_replayer.snapshots.programs.asked_secrets import without_asked_secrets
from pytest_replayer.snapshots.records import Json
from pytest_replayer.transcripts.outages import says_source_is_down

Pieces = list[tuple[int, bytes]]  # each for stdout (1) or stderr (2)

# kubectl says so when the cluster did run a command. That this could not connect is then a finding.
_RAN_THERE = "command terminated with exit code"


def as_stored(arguments: Arguments, pieces: Pieces, status: int) -> Json:
    """Raises UnrecordableError for an outage, and for output that no mask can reach."""
    out, err = (b"".join(content for to, content in pieces if to == stream) for stream in (1, 2))
    if status:
        said = (err.strip() or out.strip()).decode(errors="replace")
        if _RAN_THERE not in said and says_source_is_down(said):
            raise UnrecordableError(learn([said]).text(said).splitlines()[-1][:300])
    if payloads.is_packed(out):
        raise UnrecordableError("its output is packed, and so cannot be masked")
    stdout, stderr = (payloads.from_bytes(arguments.aliased(content)) for content in (out, err))
    reply: Json = {"stdout": stdout, "stderr": stderr, "status": status}
    if out and err:  # for `2>&1`. In lines, since a mask changes the number of bytes
        runs = groupby(pieces, key=lambda piece: piece[0])
        reply["order"] = [[to, sum(content.count(b"\n") for _, content in run)] for to, run in runs]
    return reply | without_asked_secrets(arguments.words, out, err, has_failed=bool(status))


def as_printed(arguments: Arguments, reply: Json) -> Pieces:
    out, err = (arguments.unaliased(payloads.to_bytes(reply[name])) for name in ("stdout", "stderr"))
    if reply.get("base64"):  # so that `| base64 -d` gives the mask, and no error
        out = out.replace(MASK.encode(), base64.b64encode(MASK.encode()))
    contents, done, pieces = {1: out, 2: err}, {1: 0, 2: 0}, []
    for to, lines in reply.get("order", []):
        start = done[to]
        for _ in range(lines):
            done[to] = contents[to].find(b"\n", done[to]) + 1 or len(contents[to])
        pieces.append((to, contents[to][start : done[to]]))
    return pieces + [(to, content[done[to] :]) for to, content in contents.items()]
