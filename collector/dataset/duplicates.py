"""Gate 4 of an export: drop exact and near duplicates.

The copy that was collected first stays, unless it names another as its canonical page. Near-copies are
found with MinHash, in a time that grows in line with the number of rows.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from collector.dataset.candidates import Candidate, Candidates, Dropped, sharing
from collector.dataset.compilations import compilations
from collector.dataset.conversations import repeated_posts
from collector.dataset.measures import HASHES
from collector.dataset.rows import SPLITS
from collector.workspace.scratch import Groups, Shelf

GATE = "duplicates"
ANOTHER_VIEW = "near-other-identity"  # the same page, sent a little differently to another identity
COMPILATION = "repeats-other-rows"
# Estimated Jaccard similarity of two rows' shingles.
DUPLICATE = 0.8
NEAR_COPY = 0.6  # such rows are both kept, but never in different splits

FindAliases = Callable[[Candidates], Iterable[tuple[int, int]]]


class NearCopies:
    """Finds the texts that are alike, among those whose MinHash signatures share a band.

    Of the texts that share one, each is compared with the first and with the one before it. Comparing all
    pairs would take quadratic time on a site whose every page holds the same paragraph.
    """

    def __init__(self, signatures: Sequence[bytes]) -> None:
        self._signatures = signatures
        bands = ((band, number) for number, each in enumerate(signatures) for band in _bands(each))
        self._bands = Groups(bands, fewest=2)

    def similarity(self, one: int, other: int) -> float:
        ours, theirs = (np.frombuffer(self._signatures[number], np.uint32) for number in (one, other))
        return int(np.count_nonzero(ours == theirs)) / HASHES

    def pairs(self, is_wanted: Callable[[int], bool] = lambda _: True) -> Iterator[tuple[int, int, float]]:
        """Yield the numbers of each text and of an earlier near-copy, and their similarity."""
        return self._alike(
            pair for _, numbers in self._bands for pair in _neighbours(list(filter(is_wanted, numbers)))
        )

    def straddlers(self, splits: Sequence[str | None]) -> list[int]:
        """Return the texts that have a near-copy in an earlier split. Those with no split do not count."""
        ranks = {split: rank for rank, split in enumerate(SPLITS)}

        def in_order(numbers: list[int]) -> list[int]:
            return sorted((n for n in numbers if splits[n]), key=lambda n: ranks[str(splits[n])])

        pairs = (pair for _, numbers in self._bands for pair in _neighbours(in_order(numbers)))
        apart = ((one, other) for one, other in pairs if splits[one] != splits[other])
        return list(dict.fromkeys(number for number, _, _ in self._alike(apart)))

    def _alike(self, pairs: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int, float]]:
        for number, others in Groups(pairs):  # a pair comes once for each band that it shares
            for other in others:
                if (similarity := self.similarity(number, other)) >= NEAR_COPY:
                    yield number, other, similarity


def _bands(signature: bytes) -> list[int]:
    """Return one number for each band, which is four hashes."""
    halves = np.frombuffer(signature, np.int64)
    bands: list[int] = (halves[::2] + halves[1::2]).tolist()
    return bands


def _neighbours(numbers: list[int]) -> Iterator[tuple[int, int]]:
    for before, number in pairwise(numbers):
        yield from {(number, numbers[0]), (number, before)}


def drop_compilations(rows: Candidates) -> None:
    """Mark as dropped the pages that only repeat other rows. It comes first, so that their parts stay."""
    for page, parts, share in compilations(rows):
        detail = f"{share:.0%} of it is in {len(parts):,} other rows, such as record {parts[0].id}"
        page.dropped = GATE, COMPILATION, detail


def drop_duplicates(
    rows: Candidates, near: NearCopies, find_aliases: FindAliases, *, keep_near: bool
) -> None:
    """Mark the duplicates as dropped, and give each row its family of near-copies.

    Versions of one page count as near-copies.
    """
    exact, families = Families(len(rows)), Families(len(rows))
    same_content = sharing(rows, lambda row: [row.content])
    exact.join_all(same_content)
    families.join_all(same_content)
    families.join_all(sharing(rows, lambda row: [row.key_in_any_group or row.key]))

    def duplicates() -> Iterator[tuple[int, int]]:
        for later, earlier, similarity in near.pairs(lambda number: exact.of(number) == number):
            families.join(later, earlier)
            if similarity >= DUPLICATE and not keep_near:
                yield from ((later, earlier), (earlier, later))

    alike = Groups(duplicates())  # by the first row with each content
    rows.families = families.firsts()
    for alias, original in find_aliases(rows):
        rows.drop(alias, (GATE, "canonical", f"the same page as record {rows[original].id}"))
        families.join(alias, original)
    for copy, original in repeated_posts(rows):
        rows.drop(copy, (GATE, "same-post", f"the same post as record {rows[original].id}"))
        families.join(copy, original)
    rows.families = families.firsts()
    firsts = Shelf[int]()  # by content and end, since versions that ended apart are no duplicates

    def repeats(row: Candidate) -> Dropped | None:
        content = exact.of(row.number)
        if (first := firsts.setdefault(f"{content} {row.superseded}", row.number)) != row.number:
            return GATE, "exact", f"the same as record {rows[first].id}"
        for its_content in alike.of(content):
            number = firsts.get(f"{its_content} {row.superseded}")
            if number is not None and not (other := rows[number]).dropped:
                reason = ANOTHER_VIEW if row.key == other.key and row.identity != other.identity else "near"
                return GATE, reason, f"{near.similarity(content, its_content):.0%} like record {other.id}"
        return None

    for row in rows.kept():
        if why := repeats(row):
            row.dropped = why


class Families:
    """Rows that chains of near-copies join. A family goes by its first row."""

    def __init__(self, rows: int) -> None:
        self._parents = array("i", range(rows))

    def of(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.of(one), self.of(other)))
        self._parents[second] = first

    def join_all(self, groups: Groups[Any]) -> None:
        for _, (first, *others) in groups:
            for other in others:
                self.join(first, other)

    def firsts(self) -> array[int]:
        """Return each row's family."""
        return array("i", map(self.of, range(len(self._parents))))
