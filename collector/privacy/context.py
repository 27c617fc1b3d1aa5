"""Read the structure that a text keeps as Markdown or plain text: its tables, its links and its code.

A record holds its page's blocks as one string, so this is how masking learns what stands round a detail.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from collector.privacy.addresses import ADDRESS_LABEL, POSTAL_LABEL
from collector.privacy.identity import IDENTITY_CUE
from collector.privacy.numbers import CARD_CUE, PHONE_CUE

T = TypeVar("T")
Span = tuple[int, int]

_BETWEEN_CELLS = re.compile(r"(?<!\\)\||\t")
_DIGIT = re.compile(r"\d")
_LINE = re.compile(r"[^\n]+")
_ASIDE_IN_HEADING = re.compile(r"\([^()]*\)|[*`\[\]]|<br>|\d")
_LONGEST_HEADING = 60
_CUES = (PHONE_CUE, IDENTITY_CUE, CARD_CUE, POSTAL_LABEL, ADDRESS_LABEL)
_LINK = re.compile(r"\[([^\[\]]{1,300}+)\]\(((?:[^\s()\\]|\\.|\([^\s()]*+\))++)\)")
_CODE = re.compile(r"(?<![`\\])(?:(`{3,}+)[^`].*?\1|`[^`\n]++`)", re.DOTALL)


class Link(NamedTuple):
    """Where a Markdown link's words and its target lie."""

    words: Span
    target: Span


def labelled_cells(text: str) -> Iterator[tuple[str, Span]]:
    """Yield each table cell whose column is headed by a label such as "Phone", with that label."""
    if "|" not in text and "\t" not in text:
        return
    rows = (_cells(text, *line.span()) for line in _LINE.finditer(text))
    yield from under_labels([(text[start:end], (start, end)) for start, end in row] for row in rows)


def under_labels(rows: Iterable[Sequence[tuple[str, T]]]) -> Iterator[tuple[str, T]]:
    """Yield the label and the place of each cell under one. A row gives each cell's text and place.

    Plain text does not mark a table's head, so it is the first row, or else the latest without a number.
    """
    first: list[str] = []
    latest: list[str] = []
    for row in rows:
        texts = [text for text, _ in row]
        if len(row) != len(first) or not "".join(first).strip():
            first = latest = texts
            continue
        for column, (text, place) in enumerate(row):
            if _DIGIT.search(text) and (label := _label(first[column]) or _label(latest[column])):
                yield label, place
        if not _DIGIT.search("".join(texts)) and any(map(str.isalpha, "".join(texts))):
            latest = texts


def links_in(text: str) -> Iterator[Link]:
    return (Link(found.span(1), found.span(2)) for found in _LINK.finditer(text if "](" in text else ""))


def code_in(text: str) -> list[Span]:
    return [found.span() for found in _CODE.finditer(text)]


def _cells(text: str, start: int, end: int) -> list[Span]:
    if text.find("|", start, end) < 0 and text.find("\t", start, end) < 0:
        return []
    bars = [found.start() for found in _BETWEEN_CELLS.finditer(text, start, end)]
    return list(zip([start, *(bar + 1 for bar in bars)], [*bars, end], strict=True))


@lru_cache(maxsize=1024)
def _label(heading: str) -> str:
    """Return a heading as a label, if it is one that a detector knows."""
    if len(heading.strip()) > _LONGEST_HEADING:
        return ""
    words = _ASIDE_IN_HEADING.sub(" ", heading).strip()
    forms = (words, words.removesuffix("s"), *re.split(" ?/ ?", words))
    return next((form for form in forms if any(cue.search(f"{form}: ") for cue in _CUES)), "")
