"""Unpacking a reply's Content-Encoding within a limit. httpx unpacks a piece whole, be it gigabytes."""

import zlib

ACCEPTED = "gzip, deflate"
UNREAD = ("br", "zstd", "compress")  # any other word there, such as `none` or a charset, packs nothing

_WITH_HEADER, _BARE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS  # the header may be gzip's or zlib's
_PIECE = 65_536


def unpack(body: bytes, encodings: list[str], limit: int, *, is_whole: bool = True) -> bytes:
    """The plain body, or more than `limit` bytes if it is too long. Raises ValueError if it is damaged."""
    for name in reversed(encodings):
        if not body or len(body) > limit or name in UNREAD:
            break
        if name in ("gzip", "x-gzip", "deflate"):
            try:
                body = _inflate(body, _WITH_HEADER, limit, is_whole)
            except ValueError:
                if name != "deflate":
                    raise
                body = _inflate(body, _BARE, limit, is_whole)  # some servers leave out zlib's header
    return body


def _inflate(body: bytes, form: int, limit: int, is_whole: bool) -> bytes:
    """A further gzip stream may follow the first. Anything else after it, such as a line end, is ignored."""
    plain, stream, at = bytearray(), zlib.decompressobj(form), 0
    while at < len(body) and len(plain) <= limit:
        if stream.eof:
            if not body.startswith(b"\x1f\x8b", at):
                break
            stream = zlib.decompressobj(form)
        piece = body[at : at + _PIECE]
        try:
            plain += stream.decompress(piece, limit + 1 - len(plain))
        except zlib.error as error:
            raise ValueError(f"its packed data is damaged ({error})") from None
        at += len(piece) - len(stream.unused_data)
    if is_whole and len(plain) <= limit and not stream.eof:
        raise ValueError("its packed data is damaged (it ends too soon)")
    return bytes(plain)
