"""Finds a quote in the text of a page that may serve as evidence."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from collector.extract.grounding.context import Context
from collector.extract.grounding.values import QuotedText
from collector.extract.grounding.words import fold, occurrences
from collector.page.blocks import Block, Metadatum, Page

_MOST_OCCURRENCES = 2000
_LINE_LABEL = re.compile(r"(?:^|(?<=\s))\[(?:\d+|meta)(?: [a-z0-9 ]+)?\] ")
_APART = "\x00"  # folding removes it from quotes, so none can reach across it


@dataclass(frozen=True, slots=True)
class QuotePlace:
    """One place where a page has a quote."""

    start: int  # in `QuotableText.text`
    end: int
    pieces: range  # of `QuotableText.pieces`


class QuotableText:
    """A page's blocks and metadata as one folded text. A quote may run from a block into the next."""

    def __init__(self, page: Page, *, sponsored: bool) -> None:
        self.page = page
        self.context = Context(page)
        self.pieces: list[Block | Metadatum] = [*page.blocks, *page.metadata]
        self._withheld = [b for b in page.blocks if b.addresses_agents or (b.sponsored and not sponsored)]
        withheld = {block.number for block in self._withheld}
        self._folded = [_APART if n in withheld else fold(p.text).rstrip() for n, p in enumerate(self.pieces)]
        self._starts = [0, *accumulate(len(text) + 1 for text in self._folded)]
        self._keys = {fold(datum.key) for datum in page.metadata}
        blocks = len(page.blocks)
        visible = ["\n".join(self._folded[:blocks])] if blocks else []
        self.text = _APART.join([*visible, *self._folded[blocks:]])
        self._flat = self.text.replace("\n", " ")

    def usable(self, number: int) -> bool:
        return 0 <= number < len(self.page.blocks) and self._folded[number] != _APART

    def places(self, quote: str, pieces: range | None = None) -> list[QuotePlace]:
        """Return where the quote is, on the whole page or in some of its pieces."""
        span = (0, None) if pieces is None else (self._starts[pieces.start], self._starts[pieces.stop])
        for words in self._spellings(quote):
            if starts := list(islice(occurrences(self._flat, words, *span), _MOST_OCCURRENCES)):
                return [self._place(start, start + len(words)) for start in starts]
        return []

    def why_missing(self, quote: str) -> str:
        """Return the reason for rejecting a quote that has no place."""
        words = fold(quote).strip()
        if not words:
            return "no-quote"
        return next((why for why, text in self._set_aside.items() if words in text), "quote-not-on-page")

    def is_whole(self, place: QuotePlace) -> bool:
        """Return whether the place is a whole block, table cell or metadatum."""
        piece, words = self.pieces[place.pieces[0]], self.text[place.start : place.end]
        cells = piece.cells if isinstance(piece, Block) else ()
        return words == self._folded[place.pieces[0]] or any(words == fold(cell).strip() for cell in cells)

    def passages(self, place: QuotePlace, *, by_cell: bool) -> Iterator[QuotedText]:
        """Yield the place as one passage, or as one for each block and cell in it."""
        first = self.pieces[place.pieces[0]]
        if not by_cell or not isinstance(first, Block):
            yield QuotedText(self.text, place.start, place.end, first if isinstance(first, Block) else None)
            return
        for block in self.page.blocks[place.pieces.start : place.pieces.stop]:
            text, at = self._folded[block.number], 0
            start, end = (edge - self._starts[block.number] for edge in (place.start, place.end))
            for column, cell in enumerate(block.cells, 1) if block.cells else [(None, block.text)]:
                words = fold(cell).strip()
                at = max(at, text.find(words, at))
                if words and start < at + len(words) and at < end:
                    yield QuotedText(words, max(0, start - at), min(len(words), end - at), block, column)
                at += len(words)

    def verbatim(self, place: QuotePlace) -> str:
        """Return the page's own characters at a place, and not the model's retyping of them."""
        return "\n".join(
            _unfolded(self.pieces[n].text, place.start - self._starts[n], place.end - self._starts[n])
            for n in place.pieces
        )

    def _place(self, start: int, end: int) -> QuotePlace:
        return QuotePlace(
            start, end, range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, end))
        )

    def _spellings(self, quote: str) -> Iterator[str]:
        """Yield the quote as given, then without what a model may have copied from the prompt's layout."""
        words = fold(quote).strip()
        unlabelled = _LINE_LABEL.sub("", words)
        key, _, rest = unlabelled.partition(": ")
        bare = rest if key in self._keys else unlabelled.removeprefix("...").removesuffix("...").strip('" ')
        return filter(None, dict.fromkeys((words, unlabelled, bare)))

    @cached_property
    def _set_aside(self) -> dict[str, str]:
        texts = {
            "quote-is-hidden-text": [hidden.text for hidden in self.page.hidden],
            "quote-addresses-agents": [block.text for block in self._withheld if block.addresses_agents],
            "quote-is-sponsored": [block.text for block in self._withheld if block.sponsored],
        }
        return {why: fold(" ".join(parts)) for why, parts in texts.items()}


def _unfolded(text: str, start: int, end: int) -> str:
    """Return the part of `text` that folds to fold(text)[start:end]."""

    def last_offset_within(length: int) -> int:
        return bisect_right(range(len(text) + 1), length, key=lambda n: len(fold(text[:n]))) - 1

    return text[last_offset_within(max(0, start)) : last_offset_within(end)].strip()
