"""Find the pages that only repeat other rows, such as a manual's print page.

Such a page is no near-copy of any one of its parts, so MinHash does not see it.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from collector.dataset.candidates import Candidate, Candidates, sharing
from collector.dataset.measures import LINE_WORDS
from collector.ledger.records import LISTING
from collector.workspace.scratch import Groups

REPEATED = 0.9  # of a page's words must be in its parts
_OF_A_PART = 0.5  # of a row's words must be in the page, and in no other part, for it to count as a part
_LONG_LINE = 8  # words. Parts are looked for by such lines.
_MOST_HOLDERS = 20  # of a line. With more it is boilerplate, and leads to no part.


class Compilation(NamedTuple):
    page: Candidate
    parts: list[Candidate]
    share: float  # of its words that the parts hold


def compilations(rows: Candidates) -> Iterator[Compilation]:
    """Yield each row that two or more smaller rows make up. No row is both such a page and a part."""
    words = array("I", (row.words for row in rows))
    shared_lines = array("I", [0]) * len(rows)

    def by_size(number: int) -> tuple[int, int]:
        return words[number], number

    def smaller_sharers() -> Iterator[tuple[int, int]]:
        whole = (row for row in rows.kept() if not (row.superseded or LISTING in row.flags))
        for _, holders in sharing(whole, _long_lines):
            for number in holders:
                shared_lines[number] += 1
            if len(holders) <= _MOST_HOLDERS:
                yield from combinations(sorted(holders, key=by_size, reverse=True), 2)

    sharers, found = Groups(smaller_sharers()), set[int]()
    for _, pages in Groups((words[page], page) for page, smaller in sharers if len(smaller) > 1):
        for page in map(rows.__getitem__, pages):
            if 2 * shared_lines[page.number] > len(_long_lines(page)):
                smaller = sorted(set(sharers.of(page.number)) - found, key=by_size, reverse=True)
                if compilation := _made_of(page, map(rows.__getitem__, smaller)):
                    found.add(page.number)
                    yield compilation


def _made_of(page: Candidate, others: Iterable[Candidate]) -> Compilation | None:
    """Take each part's lines out of a page, and return the compilation if little is left.

    Pages from one template share the same lines again and again, so only the first counts as a part.
    """
    every = set(page.lines)
    left, parts = set(every), []
    for other in others:
        lines = other.lines
        if _words(every.intersection(lines)) >= _OF_A_PART * _words(lines):
            if _words(left.intersection(lines)) >= _OF_A_PART * _words(lines):
                parts.append(other)
            left.difference_update(lines)
    share = 1 - _words(left) / _words(every)
    return Compilation(page, parts, share) if len(parts) > 1 and share >= REPEATED else None


def _words(lines: Iterable[int]) -> int:
    return sum(line & LINE_WORDS for line in lines)


def _long_lines(row: Candidate) -> list[int]:
    return [line for line in row.lines if line & LINE_WORDS >= _LONG_LINE]
