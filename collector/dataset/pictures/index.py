"""Find the pairs of pictures that are copies, without comparing all pairs.

Each whole picture's hash is filed under 32 of its 16-bit parts, its bands, and every view of every picture
is looked up there. Sketches stay on disk, so memory grows by a few hundred bytes for each.
"""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from collector.page.pictures.likeness import HASH_WORDS, SKETCH, VIEWS, is_copy
from collector.values import OnProgress, Progress

# Sketches are compared if their hashes differ in no more of all 256 bits, or of the first 128.
MOST_BITS, MOST_COARSE_BITS = 76, 30
_BAND_BYTES = np.array([(first, (first + step) % 16) for step in (3, 7) for first in range(16)])
_BANDS = len(_BAND_BYTES)
_MOST_IN_A_BUCKET = 32  # so that many pictures with one layout cannot make the search quadratic
_MOST_COMPARED, _MOST_IN_VAIN = 24, 5  # for each sketch, the nearest first
_AT_A_TIME = 16

Numbers = NDArray[np.int64]


class CopyIndex:
    """Takes the sketches of numbered pictures, and then gives the pairs that are copies."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._owners = array("i")  # of each sketch
        self._wholes = bytearray()

    def add(self, picture: int, sketches: bytes) -> None:
        self._file.write(sketches)
        for sketch in np.frombuffer(sketches, SKETCH):
            self._owners.append(picture)
            self._wholes += sketch["hashes"][0].tobytes()

    def pairs(self, report: OnProgress = lambda _: None) -> set[tuple[int, int]]:
        """Return the numbers of each two pictures that are copies, the lower first."""
        self._file.flush()
        table, owners = _Table(np.frombuffer(self._wholes, np.uint64).reshape(-1, HASH_WORDS)), self._owners
        found: set[tuple[int, int]] = set()
        for start in range(0, len(owners), _AT_A_TIME):
            report(Progress("Finding copies", start, len(owners)))
            block = self._read(start, _AT_A_TIME)
            in_vain = [0] * len(block)
            for ours, view, theirs in table.nearest(block["hashes"], start, np.asarray(owners)):
                one, other = sorted((owners[start + ours], owners[theirs]))
                if (one, other) in found or in_vain[ours] == _MOST_IN_VAIN:
                    continue
                if is_copy(self._read(theirs, 1)[0], block[ours], view):
                    found.add((one, other))
                else:
                    in_vain[ours] += 1
        return found

    def _read(self, start: int, count: int) -> NDArray[np.void]:
        data = os.pread(self._file.fileno(), count * SKETCH.itemsize, start * SKETCH.itemsize)
        return np.frombuffer(data, SKETCH)


class _Table:
    """The whole pictures' hashes, sorted into a bucket for each value of each band."""

    def __init__(self, hashes: NDArray[np.uint64]) -> None:
        self._words = np.ascontiguousarray(hashes.T)
        self._members = np.empty(_BANDS * len(hashes), np.int32)
        self._starts, self._sizes = np.empty(_BANDS << 16, np.int32), np.empty(_BANDS << 16, np.uint8)
        for band in range(_BANDS):  # one at a time, since sorting takes several times the table's memory
            values = _values(hashes, _BAND_BYTES[band])
            sizes, first = np.bincount(values, minlength=1 << 16), band * len(hashes)
            self._members[first : first + len(hashes)] = np.argsort(values, kind="stable")
            self._starts.reshape(_BANDS, -1)[band] = first + np.cumsum(sizes) - sizes
            self._sizes.reshape(_BANDS, -1)[band] = sizes.clip(0, _MOST_IN_A_BUCKET)

    def nearest(
        self, views: NDArray[np.uint64], first: int, owners: NDArray[np.int32]
    ) -> Iterator[tuple[int, int, int]]:
        """Yield, for a block of sketches, each one's place in it, a view, and another picture's sketch."""
        hashes = views.reshape(-1, HASH_WORDS)
        asked, theirs = self._sharing_a_band(hashes)

        def differing(*words: int) -> NDArray[np.uint8]:
            first, second = (np.bitwise_count(hashes[:, n][asked] ^ self._words[n][theirs]) for n in words)
            return np.asarray(first + second)

        coarse = differing(0, 1)
        hopeful = coarse <= MOST_BITS // 2
        asked, theirs, coarse = asked[hopeful], theirs[hopeful], coarse[hopeful]
        bits = coarse.astype(np.uint16) + differing(2, 3)
        near = np.flatnonzero((bits <= MOST_BITS) | (coarse <= MOST_COARSE_BITS))
        near = near[owners[first + asked[near] // VIEWS] != owners[theirs[near]]]
        near = near[np.argsort(bits[near], kind="stable")]
        compared: dict[int, set[int]] = {}
        for query, other in zip(asked[near].tolist(), theirs[near].tolist(), strict=True):
            ours, view = divmod(query, VIEWS)
            others = compared.setdefault(ours, set())
            if other not in others and len(others) < _MOST_COMPARED:
                others.add(other)
                yield ours, view, other

    def _sharing_a_band(self, hashes: NDArray[np.uint64]) -> tuple[Numbers, NDArray[np.int32]]:
        buckets = (_values(hashes, _BAND_BYTES) + (np.arange(_BANDS) << 16)).ravel()
        sizes = self._sizes.take(buckets)
        filled = np.flatnonzero(sizes)
        sizes = sizes[filled].astype(np.int64)
        ends = np.cumsum(sizes)
        places = np.repeat(self._starts.take(buckets[filled]) - ends + sizes, sizes) + np.arange(sizes.sum())
        return np.repeat(filled // _BANDS, sizes), self._members.take(places)


def _values(hashes: NDArray[np.uint64], bands: Numbers) -> NDArray[np.uint16]:
    """Return each hash's value in one band or several. A band is two of its first and steadiest bytes."""
    return np.ascontiguousarray(hashes).view(np.uint8).take(bands, axis=1).view(np.uint16)[..., 0]
