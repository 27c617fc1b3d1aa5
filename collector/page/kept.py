"""Turn a page's reading into bytes for the archive, and back, so that a page is read only once.

Elements are written as their numbers in the tree, which is quick to parse again. The whole is compressed
against the page's own HTML, as `zstd --patch-from` does, so it takes no room for the text that it repeats.
"""

from __future__ import annotations

import hashlib
import sys
from dataclasses import replace
from typing import Any

import msgspec

from collector.page.parse import Parsed
from collector.page.posts import Conversation
from collector.page.read import Reading
from collector.page.walk import prepare_tree
from collector.values import People

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SMALLEST_DICTIONARY = 8  # bytes


class _Kept(msgspec.Struct):
    reading: Reading
    conversation: Conversation
    people: People | None


def dump_reading(parsed: Parsed) -> bytes | None:
    """Return what has been read of a page as bytes, or None if it cannot be kept."""
    if parsed.reading is None or parsed.format == "pdf":  # a PDF's text depends on the programs installed
        return None
    numbers = {element: number for number, element in enumerate(parsed.root.iter())}

    def plain(value: Any) -> Any:
        return (value.start, value.stop) if isinstance(value, range) else numbers[value]

    reading = replace(parsed.reading, page=replace(parsed.reading.page, url=""))  # a URL may hold a key
    try:
        data = msgspec.msgpack.encode(_Kept(reading, parsed.conversation, parsed.people), enc_hook=plain)
    except (UnicodeError, OverflowError):  # half of a surrogate pair, or a number beyond 64 bits
        return None
    digest, prefix = _basis(parsed)
    return digest + zstd.compress(data, zstd_dict=prefix.as_prefix)


def restore_reading(parsed: Parsed, kept: bytes) -> bool:
    """Give a page the reading that `dump_reading` made, and return whether it could.

    It must be of the very same text, which it is not once a withdrawn name or passage is taken out.
    """
    digest, prefix = _basis(parsed)
    if not kept.startswith(digest):
        return False
    data = zstd.decompress(kept.removeprefix(digest), zstd_dict=prefix.as_prefix)
    if prepare_tree(parsed.root, rendered=parsed.document.rendered):
        parsed.attributes.read()
    elements = list(parsed.root.iter())

    def typed(kind: type, value: Any) -> Any:
        return range(*value) if kind is range else elements[value]

    found = msgspec.msgpack.decode(data, type=_Kept, dec_hook=typed)
    parsed.reading = replace(found.reading, page=replace(found.reading.page, url=parsed.document.url))
    parsed.layout, parsed.conversation, parsed.people = found.reading.layout, found.conversation, found.people
    return True


def _basis(parsed: Parsed) -> tuple[bytes, zstd.ZstdDict]:
    """Return the hash of a page's HTML, and the HTML as a dictionary for zstd."""
    html = parsed.utf8
    return hashlib.sha256(html).digest(), zstd.ZstdDict(html.ljust(_SMALLEST_DICTIONARY), is_raw=True)
