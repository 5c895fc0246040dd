"""Unpacking a reply's Content-Encoding within a limit. httpx unpacks a piece whole, be it gigabytes."""

import gzip
import io
import sys
import zlib

MAX_LAYERS = 4


def unpack(body: bytes, encodings: list[str], limit: int) -> bytes:
    """The plain body, or more than `limit` bytes if it is too long. Raises ValueError if it is damaged."""
    for name in reversed(encodings[-MAX_LAYERS:]):
        # Servers also write `identity`, `none` or a charset here.
        if body and len(body) <= limit and (unpacker := _UNPACKERS.get(name.lower())):
            try:
                body = unpacker(body, limit + 1)
            except ImportError:
                raise
            except Exception as error:  # each library has errors of its own
                raise ValueError(f"its {name} data is damaged ({error})") from None
    return body


def _gzip(body: bytes, size: int) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(size)


def _deflate(body: bytes, size: int) -> bytes:
    try:
        plain = (stream := zlib.decompressobj()).decompress(body, size)
    except zlib.error:  # some servers leave out zlib's header
        plain = (stream := zlib.decompressobj(-zlib.MAX_WBITS)).decompress(body, size)
    if len(plain) < size and not stream.eof:
        raise EOFError("it ends too soon")
    return plain


def _brotli(body: bytes, size: int) -> bytes:
    import brotli

    stream = brotli.Decompressor()
    plain: bytes = stream.process(body, output_buffer_limit=size)
    if len(plain) < size and not stream.is_finished():
        raise EOFError("it ends too soon")
    return plain


def _zstd(body: bytes, size: int) -> bytes:
    if sys.version_info >= (3, 14):
        from compression.zstd import ZstdFile
    else:
        from backports.zstd import ZstdFile

    plain: bytes = ZstdFile(io.BytesIO(body)).read(size)
    return plain


_UNPACKERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
