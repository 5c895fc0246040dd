"""Series as requests of Prometheus's remote write.

`promtool` could load them too, but not their staleness marks, and not every package has that program.
"""

import struct
from collections.abc import Iterable, Iterator

from pytest_replayer.base.files import MB
from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Samples, SeriesId

HEADERS = {"content-type": "application/x-protobuf", "content-encoding": "snappy"}

_REQUEST_BYTES = MB
_STALE_NAN = struct.pack("<Q", 0x7FF0000000000002)
_double = struct.Struct("<d").pack
# The field `samples` of a TimeSeries: its tag and length, then `value` and `timestamp`, each after its tag.
_TIME_DIGITS = 7
_SAMPLE = b"\x12\x11" + b"\x09" + bytes(8) + b"\x10" + bytes(_TIME_DIGITS)
_VALUE, _TIME = 3, 12
_MORE, _LAST = bytes(byte | 128 for byte in range(256)), bytes(byte & 127 for byte in range(256))


def write_requests(series: Iterable[tuple[SeriesId, Samples]]) -> Iterator[bytes]:
    """Raises ValueError if a value is no number, or there are not as many values as times."""
    request = bytearray()
    for labels, (times, values) in series:
        parts = [_field(1, _field(1, name.encode()) + _field(2, value.encode())) for name, value in labels]
        parts.append(_samples(times, values))
        request += _field(1, b"".join(parts))
        if len(request) > _REQUEST_BYTES:
            yield _snappy(request)
            request.clear()
    if request:
        yield _snappy(request)


def _samples(times: list[int], values: list[str]) -> bytes:
    """Each sample has the same length, so they are written column by column, which is much quicker."""
    if len(times) != len(values) or not 0 <= min(times) <= max(times) < 128**_TIME_DIGITS:
        raise ValueError("the times of a series do not fit its values")
    numbers = b"".join([_STALE_NAN if each == STALE else _double(float(each)) for each in values])
    moments = struct.pack(f"<{len(times)}q", *times)
    as_one = int.from_bytes(moments, "little")
    samples = bytearray(_SAMPLE * len(times))
    for place in range(8):
        samples[_VALUE + place :: len(_SAMPLE)] = numbers[place::8]
    for place in range(_TIME_DIGITS):  # seven bits of each time, and an eighth that says whether more follow
        digits = (as_one >> 7 * place).to_bytes(len(moments), "little")[::8]
        samples[_TIME + place :: len(_SAMPLE)] = digits.translate(
            _LAST if place == _TIME_DIGITS - 1 else _MORE
        )
    return bytes(samples)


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
