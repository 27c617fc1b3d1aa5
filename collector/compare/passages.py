"""Which passages of a page another page lacks, and which of their words differ.

Pages are compared word by word and in order, so it does not matter how a format breaks them into blocks.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate, combinations

from collector.compare.page_text import LINK, ComparedBlock, DifferingPassage, PageText, Token, tokens_in
from collector.compare.volatile import (
    agree,
)
from collector.privacy.masking import PLACEHOLDERS, find_details, mask
from collector.privacy.redaction import link_replacements
from collector.privacy.urls import shown_url

_MOST_PAIRS = 1_000_000  # lining up two sequences can take a step for each pair of their items


def differences(pages: Sequence[PageText], *, personal: bool) -> list[tuple[DifferingPassage, ...]]:
    """For each page, what not every other has. Keys are masked, and with `personal`, personal details."""
    for one, other in combinations(pages, 2):
        _compare(one, one.visible, other, other.visible)
        # Text that one page hides and the other shows has just been found in the other.
        _compare(one, _not_shown_by(other, one.hidden), other, _not_shown_by(one, other.hidden))
    return [
        tuple(_passage(block, personal) for block in (*page.visible, *page.hidden) if block.is_shown)
        for page in pages
    ]


def _not_shown_by(page: PageText, hidden: list[ComparedBlock]) -> list[ComparedBlock]:
    also_hidden = {block.passage.text for block in page.hidden}
    shown = f" {' '.join(block.passage.text for block in page.visible)} " if hidden else ""
    return [
        each for each in hidden if each.passage.text in also_hidden or f" {each.passage.text} " not in shown
    ]


def _compare(one: PageText, ours: list[ComparedBlock], other: PageText, theirs: list[ComparedBlock]) -> None:
    """Whole blocks are lined up first, which is quick, and then the words of those that are left."""
    keys = ([(block.passage.text, *block.signs) for block in blocks] for blocks in (ours, theirs))
    apart = abs(one.served.end - other.served.end)
    regions = [(ours[left], theirs[right]) for left, right, is_equal in _align(*keys) if not is_equal]
    tokens = [(tokens_in(left, one.served), tokens_in(right, other.served)) for left, right in regions]
    if len(tokens) > 1 and _are_same(tokens_in(ours, one.served), tokens_in(theirs, other.served), apart):
        return  # a block that occurs twice was lined up with the wrong one
    for left, right in tokens:
        matched: list[tuple[Token, Token]] = []
        changed: list[Token] = []
        for a, b, is_equal in _align([token.key for token in left], [token.key for token in right]):
            if is_equal:
                matched += zip(left[a], right[b], strict=True)
            else:
                changed += (*left[a], *right[b])
        changed += (token for pair in matched if not _agree(*pair, apart) for token in pair)
        touched = {token.block for token in changed}
        for token in changed:
            token.block.changed.add(token)
            token.block.is_shown = True
        for first, second in matched:
            if first.block in touched or second.block in touched:
                first.block.is_shown = second.block.is_shown = True


def _are_same(left: list[Token], right: list[Token], apart: float) -> bool:
    return len(left) == len(right) and all(_agree(a, b, apart) for a, b in zip(left, right, strict=True))


def _agree(one: Token, other: Token, apart: float) -> bool:
    if one.key != other.key or not (one.volatile and other.volatile):
        return one.key == other.key
    return one.text == other.text or agree(one.volatile, other.volatile, apart)


def _align(left: Sequence[object], right: Sequence[object]) -> Iterator[tuple[slice, slice, bool]]:
    """Stretches of the two, each with whether they are equal."""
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
    """A rougher lining up, in linear time: by the items that each has once, as far as their order agrees."""
    counts = Counter(left), Counter(right)
    places = {item: j for j, item in enumerate(right) if counts[0][item] == counts[1][item] == 1}
    last = -1
    for i, item in enumerate(left):
        if places.get(item, -1) > last:
            yield i, (last := places[item]), 1


def _passage(block: ComparedBlock, personal: bool) -> DifferingPassage:
    tokens = sorted(block.changed, key=lambda token: (token.start, token.end, token.key))
    text, spans = (
        block.passage.text,
        [(token.start, token.end) for token in tokens if token.end > token.start],
    )
    text, spans = _replaced(text, spans, link_replacements(text))
    details = find_details(text, personal=personal, label=block.before[-40:].rstrip(": "))
    text, spans = _replaced(
        text, spans, [(each.start, each.end, PLACEHOLDERS[each.kind]) for each in details]
    )
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    signs = [token.sign for token in tokens if token.sign]
    return replace(
        block.passage,
        text=text,
        changed=tuple(joined),
        words=tuple(text[start:end] for start, end in joined),
        links=tuple(shown_url(sign.value, personal=personal) for sign in signs if sign.kind == LINK),
        signs=tuple(
            f"{sign.kind}: {mask(sign.value, personal=personal)}" if sign.value else sign.kind
            for sign in signs
            if sign.kind != LINK
        ),
    )


def _replaced(
    text: str, spans: list[tuple[int, int]], replacements: list[tuple[int, int, str]]
) -> tuple[str, list[tuple[int, int]]]:
    """A span that reaches into a replaced stretch takes in all that stands for it."""
    pieces, position, starts = [], 0, [start for start, _, _ in replacements]
    growth = [0, *accumulate(len(new) - (end - start) for start, end, new in replacements)]
    for start, end, new in replacements:
        pieces += [text[position:start], new]
        position = end

    def moved(place: int, *, is_end: bool) -> int:
        passed = bisect_left(starts, place)
        if passed and place < replacements[passed - 1][1]:
            return (
                replacements[passed - 1][1] + growth[passed]
                if is_end
                else starts[passed - 1] + growth[passed - 1]
            )
        return place + growth[passed]

    return "".join(pieces) + text[position:], [
        (moved(a, is_end=False), moved(b, is_end=True)) for a, b in spans
    ]
