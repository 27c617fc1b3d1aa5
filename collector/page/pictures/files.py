"""Read a picture's file without decoding it: its format, whether it is whole, and what it says of its use."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import brotli

_SIGNATURES = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)"
    rb"|(?P<avif>....ftyp(?:....){0,8}avi[fs])|(?P<bmp>BM....\0\0\0\0)|(?P<tiff>II\*\0|MM\0\*)",
    re.DOTALL,
)
_MOST_METADATA_BYTES = 20_000_000  # once unpacked
_MOST_STATEMENTS = 20

_JPEG_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")  # the others start no segment
_APP0, _APP1, _APP11, _PIXELS, _END = 0xE0, 0xE1, 0xEB, 0xDA, 0xD9
_METADATA = frozenset({*range(0xE0, 0xF0), 0xFE})
_FOR_DECODING: dict[int | bytes, bytes] = {0xE0: b"JFIF\0", 0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_GIF_MANIFEST = b"\x21\xff\x0bC2PA_GIF"

# A property is an element or an attribute, under any prefix.
_DATA_MINING = re.compile(rb"[:<]DataMining\b.{0,400}?\bDMI-([A-Z-]{1,60})", re.DOTALL)
_RESERVATION = re.compile(rb"""tdm\w*:reservation(?:\s*=\s*["']|[^<>]{0,300}>)\s*1""")
# C2PA writes an assertion in CBOR or in JSON. Both spell out their keys and values.
_C2PA_ENTRY = re.compile(rb"(?:cawg|c2pa)\.(data_mining|ai_inference|ai_generative_training|ai_training)")
_C2PA_USE = re.compile(rb'(?:cuse|"use"\s*:\s*).{1,2}?(allowed|notAllowed|constrained)', re.DOTALL)


class _Part(NamedTuple):
    """A JPEG's segment or a PNG's chunk, by its place in the file."""

    kind: int | bytes
    start: int
    end: int


def picture_format(data: bytes) -> str | None:
    """Return the format that a file's first bytes show, such as `jpeg`, or None if it is no picture."""
    found = _SIGNATURES.match(data)
    return found.lastgroup if found else None


def is_cut(data: bytes) -> bool:
    """Return whether a file's structure shows that its end is missing. Only decoding finds all damage."""
    match picture_format(data):
        case "jpeg":
            return not (data.endswith(b"\xff\xd9") or any(part.kind == _END for part in _segments(data)))
        case "png":
            return not any(part.kind == b"IEND" for part in _chunks(data))
        case "webp":
            return int.from_bytes(data[4:8], "little") + 8 > len(data)
    return False


def bare_jpeg(data: bytes) -> bytes:
    """Return a JPEG with the very same pixels, but without its metadata or anything behind its end."""
    kept, copied_to = [], 0
    for kind, start, end in _segments(data):
        if kind == _END:
            kept.append(data[copied_to:end])
        elif kind in _METADATA and not data.startswith(_FOR_DECODING.get(kind, ()), start + 4):
            kept.append(data[copied_to:start])
            copied_to = end
        elif kind == _APP0:  # its thumbnail may show what was cropped from the picture
            kept += data[copied_to:start], b"\xff\xe0\0\x10", data[start + 4 : end][:12].ljust(14, b"\0")
            copied_to = end
    return b"".join(kept)


def stated_rights(data: bytes) -> tuple[tuple[str, str], ...]:
    """Return the name and value of each signal in a picture's XMP and C2PA manifests."""
    metadata = _metadata(data)
    found = []
    if b"DataMining" in metadata:
        found += [("data-mining", value.decode().lower()) for value in _DATA_MINING.findall(metadata)]
    if b":reservation" in metadata and _RESERVATION.search(metadata):
        found.append(("tdm-reservation", "1"))
    if b"jumb" in metadata:
        for manifest in (metadata, *_packed_manifests(metadata)):
            found += (("c2pa", f"no-{use}") for use in _forbidden_uses(manifest))
    return tuple(dict.fromkeys(found))[:_MOST_STATEMENTS]


def _forbidden_uses(manifest: bytes) -> Iterator[str]:
    """Yield the entries of a training assertion that are not plainly allowed."""
    parts = _C2PA_ENTRY.split(manifest)
    for name, entry in zip(parts[1::2], parts[2::2], strict=True):
        if (use := _C2PA_USE.search(entry)) and use[1] != b"allowed":
            yield name.decode().replace("_", "-")


def _packed_manifests(metadata: bytes) -> Iterator[bytes]:
    """Yield the manifests that are compressed, each in a `brob` box."""
    for _, box in zip(range(_MOST_STATEMENTS), re.finditer(b"brob", metadata), strict=False):
        end = box.start() - 4 + int.from_bytes(metadata[box.start() - 4 : box.start()])
        for start in (box.end(), box.end() + 4):  # some writers name the packed box's type first
            with suppress(brotli.error):
                unpack = brotli.Decompressor().process
                yield unpack(metadata[start:end], output_buffer_limit=_MOST_METADATA_BYTES)


def _metadata(data: bytes) -> bytes:
    """Return the bytes in which statements may stand, joined and unpacked."""
    match picture_format(data):
        case "jpeg":
            return b"".join(_jpeg_metadata(data))
        case "png":
            return b"".join(_png_metadata(data))
        case "gif":
            return b"".join(_gif_metadata(data))
    return data


def _gif_metadata(data: bytes) -> Iterator[bytes]:
    """Yield a GIF without the lengths that cut its manifest into blocks of 255 bytes."""
    before, _, blocks = data.partition(_GIF_MANIFEST)
    yield before
    at = 3  # past its version
    while at < len(blocks) and (length := blocks[at]):
        yield blocks[at + 1 : at + 1 + length]
        at += 1 + length
    yield blocks[at:]


def _jpeg_metadata(data: bytes) -> Iterator[bytes]:
    """Yield the XMP and C2PA segments without the headers that would break a word in two."""
    for kind, start, end in takewhile(lambda part: part.kind != _PIXELS, _segments(data)):
        if kind == _APP1:
            is_extended = data.startswith(_EXTENDED_XMP, start + 4)
            yield data[start + 4 + (len(_EXTENDED_XMP) + 40 if is_extended else 0) : end]
        elif kind == _APP11:
            is_first = int.from_bytes(data[start + 8 : start + 12]) <= 1
            yield data[start + (12 if is_first else 20) : end]


def _png_metadata(data: bytes) -> Iterator[bytes]:
    room = _MOST_METADATA_BYTES
    for kind, start, end in _chunks(data):
        if kind not in (b"iTXt", b"zTXt", b"tEXt", b"caBX"):
            continue
        chunk = data[start + 8 : end - 4]
        name, _, text = chunk.partition(b"\0")
        if room > 0 and (kind == b"zTXt" or (kind == b"iTXt" and text.startswith(b"\1"))):
            with suppress(zlib.error):
                packed = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
                chunk = text = zlib.decompressobj().decompress(packed, room)
                room -= len(text)
        if name == b"Raw profile type xmp":  # ImageMagick writes a name, a length and then hexadecimal
            with suppress(ValueError):
                chunk = bytes.fromhex(b"".join(text.split()[2:]).decode())
        yield chunk


def _segments(data: bytes) -> Iterator[_Part]:
    """Yield a JPEG's segments up to its end marker. The coded pixels lie between them."""
    at = 2
    while marker := _JPEG_MARKER.search(data, at):
        kind, at = marker[1][0], marker.end()
        if kind != _END:
            at += int.from_bytes(data[at : at + 2])
        yield _Part(kind, marker.start(), at)
        if kind == _END:
            return


def _chunks(data: bytes) -> Iterator[_Part]:
    start = 8
    while (end := start + 12 + int.from_bytes(data[start : start + 4])) <= len(data):
        yield _Part(data[start + 4 : start + 8], start, end)
        start = end
