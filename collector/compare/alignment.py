"""Line one page up with another: first whole blocks, which is quick, and then the words of those left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from collector.compare.page_text import ComparedBlock, Token, tokens_in

_MOST_PAIRS = 1_000_000  # lining up two sequences can take a step for each pair of their items


class Region(NamedTuple):
    """A run of blocks in which two pages differ."""

    place: tuple[ComparedBlock | None, ...]  # our blocks, after the one in front of them
    ours: list[Token]
    theirs: list[Token]

    def stretches(self) -> Iterator[tuple[list[Token], list[Token]]]:
        """Yield our tokens beside theirs, in stretches that are either equal or changed."""
        for left, right, _ in _align(keys_of(self.ours), keys_of(self.theirs)):
            yield self.ours[left], self.theirs[right]


class Alignment(NamedTuple):
    """Two pages side by side: the blocks that are equal, and the regions that are not."""

    equal_blocks: list[tuple[ComparedBlock, ComparedBlock]]
    regions: list[Region]


def line_up(ours: list[ComparedBlock], theirs: list[ComparedBlock]) -> Alignment:
    """Pair the blocks that are equal, and find the regions between them."""
    keys = ([(block.passage.text, *block.signs) for block in blocks] for blocks in (ours, theirs))
    found = Alignment([], [])
    for left, right, is_equal in _align(*keys):
        if is_equal:
            found.equal_blocks.extend(zip(ours[left], theirs[right], strict=True))
        else:
            place = (ours[left.start - 1] if left.start else None, *ours[left])
            found.regions.append(Region(place, tokens_in(ours[left]), tokens_in(theirs[right])))
    if len(found.regions) > 1:
        whole = Region((None, *ours), tokens_in(ours), tokens_in(theirs))
        if keys_of(whole.ours) == keys_of(whole.theirs):
            return Alignment([], [whole])  # a block that occurs twice was lined up with the wrong one
    return found


def keys_of(tokens: list[Token]) -> list[str]:
    return [token.key for token in tokens]


def _align(left: Sequence[object], right: Sequence[object]) -> Iterator[tuple[slice, slice, bool]]:
    """Yield matching stretches of the two, each with whether they are equal."""
    most = min(len(left), len(right))
    head = next((n for n in range(most) if left[n] != right[n]), most)
    tail = next((n for n in range(most - head) if left[-1 - n] != right[-1 - n]), most - head)
    a, b = left[head : len(left) - tail], right[head : len(right) - tail]
    yield slice(head), slice(head), True
    if len(a) * len(b) <= _MOST_PAIRS:
        matches = [(i, j, n) for i, j, n in SequenceMatcher(None, a, b).get_matching_blocks()]
    else:
        matches = [*_rising_matches(a, b), (len(a), len(b), 0)]
    i = j = head
    for x, y, count in matches:
        if (i, j) != (head + x, head + y):
            yield slice(i, head + x), slice(j, head + y), False
        i, j = head + x + count, head + y + count
        yield slice(i - count, i), slice(j - count, j), True
    yield slice(i, None), slice(j, None), True


def _rising_matches(left: Sequence[object], right: Sequence[object]) -> Iterator[tuple[int, int, int]]:
    """Line two sequences up roughly, in linear time, by the items that each has exactly once."""
    counts = Counter(left), Counter(right)
    places = {item: j for j, item in enumerate(right) if counts[0][item] == counts[1][item] == 1}
    last = -1
    for i, item in enumerate(left):
        if places.get(item, -1) > last:
            yield i, (last := places[item]), 1
