"""Find the pages that only repeat other rows, such as a manual's print page.

Such a page is no near-copy of any one of its parts, so MinHash does not see it.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from collector.dataset.measures import LINE_WORDS
from collector.dataset.rows import Candidate
from collector.ledger.records import LISTING

REPEATED = 0.9  # of a page's words must be in its parts
_OF_A_PART = 0.5  # of a row's words must be in the page, and in no other part, for it to count as a part
_LONG_LINE = 8  # words. Parts are looked for by such lines.
_MOST_HOLDERS = 20  # of a line. With more it is boilerplate, and leads to no part.


class Compilation(NamedTuple):
    page: Candidate
    parts: list[Candidate]
    share: float  # of its words that the parts hold


def compilations(every: Sequence[Candidate]) -> Iterator[Compilation]:
    """Yield each row that two or more smaller rows make up. No row is both such a page and a part."""
    rows = [row for row in every if not (row.dropped or row.superseded or LISTING in row.flags)]
    rows.sort(key=lambda row: row.words)
    index, found = _LongLines(rows), set[int]()
    for number, row in enumerate(rows):
        smaller = [rows[n] for n in index.sharing_with(row) if n < number and n not in found]
        if len(smaller) > 1 and (compilation := _made_of(row, reversed(smaller))):
            found.add(number)
            yield compilation


def _made_of(page: Candidate, others: Iterable[Candidate]) -> Compilation | None:
    """Take each part's lines out of a page, and return the compilation if little is left.

    Pages from one template share the same lines again and again, so only the first counts as a part.
    """
    every = set(page.prints.lines)
    left, parts = set(every), []
    for other in others:
        lines = other.prints.lines
        if _words(every.intersection(lines)) >= _OF_A_PART * _words(lines):
            if _words(left.intersection(lines)) >= _OF_A_PART * _words(lines):
                parts.append(other)
            left.difference_update(lines)
    share = 1 - _words(left) / _words(every)
    return Compilation(page, parts, share) if len(parts) > 1 and share >= REPEATED else None


def _words(lines: Iterable[int]) -> int:
    return sum(line & LINE_WORDS for line in lines)


class _LongLines:
    """Which rows hold each long line, in sorted arrays: a dict would take ten times the memory."""

    def __init__(self, rows: Sequence[Candidate]) -> None:
        lines, holders = array("Q"), array("I")
        for number, row in enumerate(rows):
            lines.extend(long := _long_lines(row))
            holders.extend([number] * len(long))
        self._lines = np.asarray(lines)
        self._holders = np.asarray(holders)[self._lines.argsort()]
        self._lines.sort()

    def sharing_with(self, row: Candidate) -> list[int]:
        """Return, in order, the rows that share a long line with one whose long lines are mostly shared."""
        lines = np.array(_long_lines(row), np.uint64)
        starts, ends = self._lines.searchsorted(lines), self._lines.searchsorted(lines, "right")
        shared = ends - starts > 1
        if 2 * shared.sum() <= len(lines):
            return []
        spans = zip(starts[shared].tolist(), ends[shared].tolist(), strict=True)
        rare = (self._holders[start:end].tolist() for start, end in spans if end - start <= _MOST_HOLDERS)
        return sorted(set[int]().union(*rare))


def _long_lines(row: Candidate) -> list[int]:
    return [line for line in row.prints.lines if line & LINE_WORDS >= _LONG_LINE]
