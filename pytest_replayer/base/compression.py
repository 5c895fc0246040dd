"""Unpacking a reply's Content-Encoding within a limit. httpx unpacks a piece whole, be it gigabytes."""

import gzip
import io
import zlib

ACCEPTED = "gzip, deflate"
UNREAD = ("br", "zstd", "compress")  # any other word there, such as `none` or a charset, packs nothing


def unpack(body: bytes, encodings: list[str], limit: int) -> bytes:
    """The plain body, or more than `limit` bytes if it is too long. Raises ValueError if it is damaged."""
    for name in reversed(encodings):
        if not body or len(body) > limit or name in UNREAD:
            break
        try:
            if name in ("gzip", "x-gzip"):
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
            elif name == "deflate":
                body = _inflate(body, limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"its {name} data is damaged ({error})") from None
    return body


def _inflate(body: bytes, size: int) -> bytes:
    try:
        plain = (stream := zlib.decompressobj()).decompress(body, size)
    except zlib.error:  # some servers leave out zlib's header
        plain = (stream := zlib.decompressobj(-zlib.MAX_WBITS)).decompress(body, size)
    if len(plain) < size and not stream.eof:
        raise EOFError("it ends too soon")
    return plain
