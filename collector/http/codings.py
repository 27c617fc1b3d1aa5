"""Removing content codings, within a limit.

Each library is called directly: HTTP clients pass a cut stream without complaint, and half a page
must not count as a page.
"""

from __future__ import annotations

import re
import struct
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress

import brotli
from isal import isal_zlib

from collector.errors import UnreadablePage
from collector.values import Head

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_CODINGS = 5
MOST_FRAMES = 1000
_NO_CODING = frozenset({"", "identity", "none", "utf-8"})  # the last two are mistakes that browsers forgive
# Any other label is a server's slip, such as `binary` or a charset, unless the body shows otherwise.
_UNSUPPORTED = frozenset(
    {"aes128gcm", "base64", "compress", "dcb", "dcz", "exi", "pack200-gzip", "sdch", "x-compress"}
)
_BINARY_TYPES = ("image/", "font/", "audio/", "video/", "application/pdf", "application/wasm")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_IN_CHUNKS = re.compile(rb"[0-9A-Fa-f]+(;[^\n]*)?\r\n")
_SNIFF_BYTES = 1024
_TEXT_TYPES = ("text/html", "text/plain")
_GZIP, _ZLIB, _BARE = 31, 15, -15
_GZIP_START, _UTF_16_MARKS = b"\x1f\x8b", (b"\xff\xfe", b"\xfe\xff")

Decoded = tuple[bytes, bool]  # with whether the stream reached its end
Frame = tuple[bytes, bool, bytes]  # and with what follows that end


def codings_of(head: Head) -> list[str]:
    """Return the content codings that can be removed, in the order in which they were applied."""
    return [label for label in head.items("content-encoding") if label in _DECODERS]


def decode_body(head: Head, body: bytes, limit: int, *, prefix: bool = False) -> bytes:
    """Return a body with its content codings removed, or raise `UnreadablePage`.

    With `prefix`, a body past the limit is cut there, and an error page need not be whole.
    """
    codings, unknown = codings_of(head), _unknown_labels(head)
    if len(codings) > MOST_CODINGS or not _UNSUPPORTED.isdisjoint(unknown):
        raise UnreadablePage("unknown-coding", ", ".join(codings + unknown)[:80])
    may_be_cut = prefix and head.status >= 300
    for coding in reversed(codings if body else []):
        body = _decode(coding, body, limit, may_be_cut)
        if len(body) > limit:
            break
    # Text that was stored gzipped is often served with no word of it, or gzipped once more.
    content_type = (head.get("content-type") or "").lower()
    if content_type.startswith(_TEXT_TYPES) and len(body) <= limit and body.startswith(_GZIP_START):
        body = _decode("gzip", body, limit, may_be_cut)
    if len(body) > limit and not prefix:
        raise UnreadablePage("too-large", f"over {limit} bytes when decoded")
    if unknown and _looks_coded(content_type, body):
        raise UnreadablePage("unknown-coding", ", ".join(unknown)[:80])
    return body[:limit]


def is_stored_decoded(head: Head, body: bytes) -> bool:
    """Return whether an archived body is plain text or a PDF, though its head names a content coding."""
    return bool(body and codings_of(head)) and (
        body.startswith(b"%PDF-") or not (_NOT_TEXT.search(body, 0, _SNIFF_BYTES) or _decodes(head, body))
    )


def _decodes(head: Head, body: bytes) -> bool:
    """Return whether a body starts as a valid stream. A short one may have no byte that text lacks."""
    try:
        decode_body(head, body, _SNIFF_BYTES, prefix=True)
    except UnreadablePage:
        return False
    return True


def _unknown_labels(head: Head) -> list[str]:
    """Return the content and transfer codings that we cannot remove.

    Browsers remove no transfer coding but `chunked`, and that once.
    """
    transfer = head.items("transfer-encoding")
    if "chunked" in transfer:
        transfer.remove("chunked")
    content = [label for label in head.items("content-encoding") if label not in _DECODERS]
    return [label for label in content + transfer if label not in _NO_CODING]


def _looks_coded(content_type: str, body: bytes) -> bool:
    """Return whether a body still looks encoded."""
    if _IN_CHUNKS.match(body) and body.endswith(b"\r\n\r\n"):
        return True
    is_gzip_file = body.startswith(_GZIP_START) and "gzip" in content_type
    if is_gzip_file or content_type.startswith(_BINARY_TYPES) or body.startswith((b"%PDF-", *_UTF_16_MARKS)):
        return False
    return _NOT_TEXT.search(body, 0, _SNIFF_BYTES) is not None


def _decode(coding: str, coded: bytes, limit: int, may_be_cut: bool) -> bytes:
    try:
        body, ended = _DECODERS[coding](coded, limit + 1)
    except (isal_zlib.error, brotli.error, zstd.ZstdError):  # type: ignore[misc]  # isal's stub is wrong
        raise UnreadablePage("bad-coding", f"the body is not valid {coding}") from None
    if not (ended or may_be_cut or len(body) > limit):
        raise UnreadablePage("bad-coding", f"the {coding} stream is cut short")
    return body


def _gzip(coded: bytes, most: int) -> Decoded:
    return _frames(_gzip_member, _GZIP_START, coded, most)


def _zstd(coded: bytes, most: int) -> Decoded:
    return _frames(_zstd_frame, b"", coded, most)


def _frames(read: Callable[[bytes, int], Frame], start: bytes, coded: bytes, most: int) -> Decoded:
    """Decode a stream that may be several frames, end to end.

    Bytes after the last frame that lack its `start` are ignored.
    """
    parts = []
    for _ in range(MOST_FRAMES):
        part, ended, coded = read(coded, most)
        parts.append(part)
        most -= len(part)
        if most <= 0 or not ended or not (coded and coded.startswith(start)):
            return b"".join(parts), ended
    return b"".join(parts), False


def _zstd_frame(coded: bytes, most: int) -> Frame:
    reader = zstd.ZstdDecompressor()
    return reader.decompress(coded, most), reader.eof, reader.unused_data


def _gzip_member(coded: bytes, most: int) -> Frame:
    return _inflate(_GZIP, coded, most, lambda body: struct.pack("<II", isal_zlib.crc32(body), len(body)))


def _deflate(coded: bytes, most: int) -> Decoded:
    """Decode `deflate`, with or without the zlib header, which some servers leave out."""
    if len(coded) > 1 and coded[0] & 0x0F == 8 and int.from_bytes(coded[:2]) % 31 == 0:
        return _inflate(_ZLIB, coded, most, lambda body: isal_zlib.adler32(body).to_bytes(4))[:2]
    return _inflate(_BARE, coded, most, lambda _: b"")[:2]


def _inflate(wrapper: int, coded: bytes, most: int, trailer_of: Callable[[bytes], bytes]) -> Frame:
    """Inflate one stream, counting it as whole if only its trailer is missing."""
    reader = isal_zlib.decompressobj(wrapper)
    body = reader.decompress(coded, most)
    if reader.eof or len(body) >= most:
        return body, reader.eof, reader.unused_data
    # The last block marks the body's end. It has come if only the trailer is needed to end the stream.
    trailer = trailer_of(body)
    for sent in range(len(trailer)):
        if coded.endswith(trailer[:sent]):
            with suppress(zlib.error):
                retry = zlib.decompressobj(wrapper)
                if retry.decompress(coded + trailer[sent:], most) == body and retry.eof:
                    return body, True, b""
    return body, False, b""


def _brotli(coded: bytes, most: int) -> Decoded:
    reader = brotli.Decompressor()
    return reader.process(coded, output_buffer_limit=most), reader.is_finished()


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
