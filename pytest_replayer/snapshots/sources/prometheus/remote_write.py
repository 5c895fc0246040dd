"""Series as requests of Prometheus's remote write.

`promtool` could load them too, but not their staleness marks, and not every package has that program.
"""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pytest_replayer.base.files import MB
from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Samples, SeriesId

HEADERS = {"content-type": "application/x-protobuf", "content-encoding": "snappy"}

_REQUEST_BYTES = MB
_STALE_NAN = struct.pack("<Q", 0x7FF0000000000002)
_double = struct.Struct("<d").pack


def write_requests(series: Iterable[tuple[SeriesId, Samples]]) -> Iterator[bytes]:
    """Raises ValueError if a value is no number, or there are not as many values as times."""
    request = bytearray()
    for labels, (times, values) in series:
        parts = [_field(1, _field(1, name.encode()) + _field(2, value.encode())) for name, value in labels]
        parts += [
            _before_value(time) + (_STALE_NAN if value == STALE else _double(float(value)))
            for time, value in zip(times, values, strict=True)
        ]
        request += _field(1, b"".join(parts))
        if len(request) > _REQUEST_BYTES:
            yield _snappy(request)
            request.clear()
    if request:
        yield _snappy(request)


@lru_cache(maxsize=65_536)  # the series of one target share their times
def _before_value(time: int) -> bytes:
    """A Sample up to its last eight bytes: the field `timestamp`, and the tag of the field `value`."""
    return _field(2, b"\x10" + _varint(time % 2**64) + b"\x09" + bytes(8))[:-8]


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    digits.append(number)
    return bytes(digits)


def _snappy(content: bytearray) -> bytes:
    """One literal. Over loopback, packing would only cost time."""
    return _varint(len(content)) + b"\xfc" + struct.pack("<I", len(content) - 1) + content
