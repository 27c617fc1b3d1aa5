"""Gate 4 of an export: drop exact and near duplicates.

The copy that was collected first stays, unless it names another as its canonical page. Near-copies are
found with MinHash, in time and memory that grow in line with the number of rows.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import eq
from typing import TypeVar

import numpy as np

from collector.dataset.compilations import compilations
from collector.dataset.conversations import repeated_posts
from collector.dataset.measures import HASHES
from collector.dataset.rows import Candidate
from collector.ledger.records import PICTURE

T = TypeVar("T")

GATE = "duplicates"
ANOTHER_VIEW = "near-other-identity"  # the same page, sent a little differently to another identity
COMPILATION = "repeats-other-rows"
HASHES_IN_A_BAND = 4
# Estimated Jaccard similarity of two rows' shingles.
DUPLICATE = 0.8
NEAR_COPY = 0.6  # such rows are both kept, but never in different splits

FindAliases = Callable[[Sequence[Candidate]], Iterable[tuple[int, int]]]


def drop_compilations(rows: Sequence[Candidate]) -> None:
    """Mark as dropped the pages that only repeat other rows. It comes first, so that their parts stay."""
    for page, parts, share in compilations(rows):
        detail = f"{share:.0%} of it is in {len(parts):,} other rows, such as record {parts[0].id}"
        page.dropped = GATE, COMPILATION, detail


def drop_duplicates(rows: Sequence[Candidate], find_aliases: FindAliases, *, keep_near: bool) -> None:
    """Mark the duplicates as dropped, and give each row its family of near-copies.

    Versions of one page count as near-copies.
    """
    families = Families(len(rows))
    by_content: dict[str, int] = {}
    by_key: dict[str, int] = {}
    for number, row in enumerate(rows):
        families.join(number, by_key.setdefault(row.key_in_any_group or row.key, number))
        families.join(number, by_content.setdefault(row.content, number))
    distinct = list(by_content.values())
    alike: dict[str, list[tuple[str, float]]] = defaultdict(list)  # by content
    for later, earlier_ones in near_copies([rows[number] for number in distinct], _signature):
        for earlier, similarity in earlier_ones:
            families.join(distinct[later], distinct[earlier])
            if similarity >= DUPLICATE and not keep_near:
                one, other = rows[distinct[later]].content, rows[distinct[earlier]].content
                alike[one].append((other, similarity))
                alike[other].append((one, similarity))
    for number, row in enumerate(rows):
        row.family = families.of(number)
    for alias, original in find_aliases(rows):
        rows[alias].dropped = GATE, "canonical", f"the same page as record {rows[original].id}"
        families.join(alias, original)
    for copy, original in list(repeated_posts(rows)):
        rows[copy].dropped = GATE, "same-post", f"the same post as record {rows[original].id}"
        families.join(copy, original)
    firsts: dict[tuple[str, str | None], Candidate] = {}  # versions that ended apart are no duplicates
    for number, row in enumerate(rows):
        row.family = families.of(number)
        if not row.dropped:
            row.dropped = _repeats(row, firsts, alike.get(row.content, ()))


def _repeats(
    row: Candidate, firsts: dict[tuple[str, str | None], Candidate], alike: Sequence[tuple[str, float]]
) -> tuple[str, str, str] | None:
    if (first := firsts.setdefault((row.content, row.superseded), row)) is not row:
        return GATE, "exact", f"the same as record {first.id}"
    for content, similarity in alike:
        if (other := firsts.get((content, row.superseded))) and not other.dropped:
            reason = ANOTHER_VIEW if row.key == other.key and row.identity != other.identity else "near"
            return GATE, reason, f"{similarity:.0%} like record {other.id}"
    return None


def near_copies(
    rows: Sequence[T], signature_of: Callable[[T], bytes], apart: Sequence[object] = ()
) -> Iterator[tuple[int, list[tuple[int, float]]]]:
    """Yield, in order, each row that is like earlier ones, with those and their similarity.

    Of the rows that share a band, each is compared with the first and with the one before it. Comparing all
    pairs would take quadratic time on a site whose every page holds the same paragraph. With `apart`, only
    rows that differ in that are compared.
    """
    candidates: dict[int, array[int]] = defaultdict(partial(array, "i"))
    bands = np.empty((HASHES // HASHES_IN_A_BAND, len(rows)), np.uint64)
    for number, each in enumerate(rows):
        halves = np.frombuffer(signature_of(each), np.uint64)  # two to a band
        bands[:, number] = halves[::2] + halves[1::2]
    for band in bands:
        _, first_rows, kinds = np.unique(band, return_index=True, return_inverse=True)
        firsts = first_rows[kinds]
        later = np.flatnonzero(firsts != np.arange(len(rows)))
        last_after: dict[int, int] = {}
        for row, first in zip(later.tolist(), firsts[later].tolist(), strict=True):
            candidates[row].extend((first, last_after.get(first, first)))
            last_after[first] = row
    for row, others in sorted(candidates.items()):
        wanted = sorted(n for n in set(others) if not apart or apart[n] != apart[row])
        ours = memoryview(signature_of(rows[row])).cast("I").tolist() if wanted else []
        shared = ((n, sum(map(eq, ours, memoryview(signature_of(rows[n])).cast("I")))) for n in wanted)
        if alike := [(n, same / HASHES) for n, same in shared if same >= NEAR_COPY * HASHES]:
            yield row, alike


def _signature(row: Candidate) -> bytes:
    return row.prints.signature


def straddlers(rows: Sequence[Candidate], splits: Sequence[str | None]) -> Iterator[int]:
    """Yield the rows that have an earlier near-copy in another split, going by their text."""
    if rows and PICTURE in rows[0].flags:
        return iter(())
    return (row for row, _ in near_copies(rows, _signature, splits))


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
