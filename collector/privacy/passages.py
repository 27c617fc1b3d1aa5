"""Recognising the passages of a withdrawn page in other text, by hashes that outlast an erasure.

A passage is a fixed number of bytes of a text's letters and digits. A withdrawn page gives those that start
a sentence or follow on from the last, and another text is searched from every word. Hashes from every word
of the withdrawn page would give its text away, one guessed word after another.
"""

from __future__ import annotations

import hashlib
import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from collector import urls
from collector.page.words import SENTENCE_END, words_of
from collector.privacy.masking import mask
from collector.values import Json

PASSAGE_BYTES = 56  # about twelve words
_SHORTEST_LINE = 12  # bytes of a headline, or of a whole text that is shorter than a passage
_NO_WORDS = re.compile(r"\]\([^)\s]{0,2000}+\)|https?://\S+|\\")  # Markdown's addresses and escapes
TAG = re.compile(r"<[^<>]*>")
_LINE_BREAKING_TAG = re.compile(
    r"(</?(?:p|div|li|h[1-6]|t[rdh]|d[dt]|br|blockquote|pre|article|section|header|footer|figcaption"
    r"|nav|aside|main|body|title|script|style)\b[^<>]*>)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class KnownPassages:
    """The hashes that are looked for in one site's pages. It is false if there are none."""

    passages: Set[int] = frozenset()  # of every site, since a copy can stand anywhere
    headlines: Set[int] = frozenset()  # among this site's own, since other sites use the same by chance

    def __bool__(self) -> bool:
        return bool(self.passages)


def site_of(url: str) -> str:
    """Return the name of a URL's site: its host and port, without `www.`."""
    return _site(urls.split(url).origin)


@lru_cache(maxsize=1024)
def _site(origin: str) -> str:
    return mask(origin.partition("://")[2].removeprefix("www.").removesuffix("."))


def passage_hashes(lines: Sequence[str], headline: str) -> Iterator[int]:
    """Yield the hashes by which a page's text is recognised elsewhere."""
    sentences = [_words(each) for line in lines for each in SENTENCE_END.split(_bare(line))]
    letters, at = b"".join(map(b"".join, sentences)), 0
    for sentence in sentences:
        due = at
        for word in sentence:
            if due <= at <= len(letters) - PASSAGE_BYTES:
                due = at + PASSAGE_BYTES
                yield _hash(letters[at:due])
            at += len(word)
    for short in (b"".join(_words(headline)), letters if len(letters) < PASSAGE_BYTES else b""):
        if len(short) >= _SHORTEST_LINE:
            yield _hash(short)


def find_passages(lines: Sequence[str], hashes: KnownPassages, *, in_list: bool) -> Iterator[tuple[int, int]]:
    """Yield the number of each line that a known passage touches, with that passage's hash.

    A headline alone counts only `in_list`, since another page can have the same one.
    """
    words = [_words(_bare(line)) for line in lines]
    joined = list(map(b"".join, words))
    letters, ends = b"".join(joined), list(accumulate(map(len, joined)))
    for at in accumulate((len(word) for line in words for word in line), initial=0):
        if (
            at + PASSAGE_BYTES <= len(letters)
            and (passage := _hash(letters[at : at + PASSAGE_BYTES])) in hashes.passages
        ):
            touched = range(bisect_right(ends, at), bisect_left(ends, at + PASSAGE_BYTES) + 1)
            yield from ((number, passage) for number in touched)
    for number, line in enumerate(joined if in_list else ()):
        if (passage := _hash(line)) in hashes.headlines:
            yield number, passage


def without_passages(value: Json, hashes: KnownPassages, *, in_list: bool) -> Json:
    """Return the value without each line or item that holds a known passage."""

    def holding(lines: list[str]) -> set[int]:
        return {number for number, _ in find_passages(lines, hashes, in_list=in_list)}

    if isinstance(value, dict):
        return {name: without_passages(part, hashes, in_list=in_list) for name, part in value.items()}
    if isinstance(value, list):  # a passage may run on from one item to the next
        held = holding([part if isinstance(part, str) else "" for part in value])
        return [
            without_passages(part, hashes, in_list=in_list) for n, part in enumerate(value) if n not in held
        ]
    if not isinstance(value, str) or not (held := holding(lines := value.split("\n"))):
        return value
    kept = "\n".join(line for number, line in enumerate(lines) if number not in held)
    return re.sub(r"\n{3,}", "\n\n", kept).strip("\n") or None


def source_without_passages(source: str, hashes: KnownPassages) -> str:
    """Return a page's source without the text of each line that holds a known passage.

    The tags of HTML stay, so that selectors and the page's opt-outs are found as before.
    """
    pieces = _LINE_BREAKING_TAG.split(source)
    if len(pieces) == 1:  # plain text, Markdown or JSON
        return without_passages(source, hashes, in_list=True) or ""
    lines = [html.unescape(TAG.sub("", piece)) for piece in pieces]
    for number, _ in find_passages(lines, hashes, in_list=True):
        pieces[number] = "".join(TAG.findall(pieces[number]))
    return "".join(pieces)


def _bare(line: str) -> str:
    return _NO_WORDS.sub("", line)


def _words(text: str) -> list[bytes]:
    return [word.encode() for word in words_of(text.replace("_", ""))]


def _hash(passage: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(passage, digest_size=8).digest(), signed=True)
