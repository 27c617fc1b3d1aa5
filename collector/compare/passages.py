"""Find the passages of a page that not every identity got, and the words in them that differ.

Pages are compared word by word and in order, so it does not matter how a format breaks them into blocks.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from typing import NamedTuple

from collector.compare.alignment import Alignment, Region, keys_of, line_up
from collector.compare.noise import is_noise, is_noise_in_link
from collector.compare.page_text import LINK, ComparedBlock, DifferingPassage, PageText, Token
from collector.privacy.masking import PLACEHOLDERS, find_details, mask
from collector.privacy.redaction import link_replacements
from collector.privacy.urls import shown_url

_Pair = tuple[Token, Token]  # the first page's token, and another page's


class Differences(NamedTuple):
    """What one page has that not every other has."""

    passages: tuple[DifferingPassage, ...]
    set_aside: tuple[DifferingPassage, ...]  # the control explains these


def differences(
    pages: Sequence[PageText], control: PageText | None = None, *, personal: bool
) -> list[Differences]:
    """Return each page's differences. `control` is a later capture of the first page by the same identity.

    Keys are masked in the passages, and with `personal`, so are personal details.
    """
    if not pages:
        return []
    first, *others = pages
    explained = _Control(_alignments(first, control) if control else [])
    alignments = [each for other in others for each in _alignments(first, other)]
    regions = [region for alignment in alignments for region in alignment.regions]
    matched = [pair for region in regions for pair in _mark_changes(region, explained)]
    _mark_counterparts(matched, [pair for alignment in alignments for pair in alignment.equal_blocks])
    return [_collect([*page.visible, *page.hidden], personal) for page in pages]


def _alignments(one: PageText, other: PageText) -> list[Alignment]:
    """Line up the visible text and the hidden. What one page hides and the other shows counts once."""
    hidden = line_up(_not_shown_by(other, one.hidden), _not_shown_by(one, other.hidden))
    return [line_up(one.visible, other.visible), hidden]


def _not_shown_by(page: PageText, hidden: list[ComparedBlock]) -> list[ComparedBlock]:
    also_hidden = {block.passage.text for block in page.hidden}
    shown = f" {' '.join(block.passage.text for block in page.visible)} " if hidden else ""
    return [
        each for each in hidden if each.passage.text in also_hidden or f" {each.passage.text} " not in shown
    ]


class _Control:
    """How the first identity's second capture differs from its first."""

    def __init__(self, alignments: list[Alignment]) -> None:
        self._rewritten: dict[tuple[ComparedBlock | None, ...], list[tuple[str, bool]]] = {}
        self._replaced: dict[Token, tuple[Token, str, str]] = {}  # by what, and the keys on either side
        for region in (region for alignment in alignments for region in alignment.regions):
            self._rewritten[region.place] = _as_sent(region.theirs)
            keys = ["", *keys_of(region.ours), ""]
            numbers = {token: number for number, token in enumerate(region.ours)}
            for ours, theirs in region.stretches():
                if keys_of(ours) == keys_of(theirs):
                    continue
                for token in ours:
                    token.block.varying.add(token)
                if len(ours) == len(theirs):
                    for token, later in zip(ours, theirs, strict=True):
                        self._replaced[token] = later, keys[numbers[token]], keys[numbers[token] + 2]

    def repeats(self, region: Region) -> bool:
        """Return whether the first identity was later sent just what the other got here."""
        return self._rewritten.get(region.place) == _as_sent(region.theirs)

    def explains(self, ours: Token, theirs: Token) -> bool:
        """Return whether the other identity's token is only noise in the place of ours."""
        if ours not in self._replaced:
            return False
        later, before, after = self._replaced[ours]
        signs = [token.sign for token in (ours, theirs, later) if token.sign]
        if signs:
            are_links = [sign.kind for sign in signs] == [LINK] * 3
            return are_links and is_noise_in_link(*(sign.value for sign in signs))
        return is_noise(ours.key, theirs.key, later.key, before, after)


def _as_sent(tokens: list[Token]) -> list[tuple[str, bool]]:
    return [(token.key, token.block.passage.hidden) for token in tokens]


def _mark_changes(region: Region, control: _Control) -> list[_Pair]:
    """Mark each token that differs as changed or as set aside, and return the pairs that count as equal."""
    matched: list[_Pair] = []
    is_repeated = control.repeats(region)
    for ours, theirs in region.stretches():
        pairs = _agreeing(ours, theirs, control)
        matched += pairs
        paired = {token for pair in pairs for token in pair}
        noisy = {token for one, other in pairs if one.key != other.key for token in (one, other)}
        for token in (*ours, *theirs):
            if token in noisy or (is_repeated and token not in paired):
                token.block.set_aside.add(token)
            elif token not in paired:
                token.block.changed.add(token)
    return matched


def _agreeing(ours: list[Token], theirs: list[Token], control: _Control) -> list[_Pair]:
    """Pair the tokens that are equal or only noise. If the lengths differ, work inwards from both ends."""

    def agree(pair: _Pair) -> bool:
        return pair[0].key == pair[1].key or control.explains(*pair)

    if len(ours) == len(theirs):
        return list(filter(agree, zip(ours, theirs, strict=True)))
    head = list(takewhile(agree, zip(ours, theirs, strict=False)))
    backwards = zip(reversed(ours[len(head) :]), reversed(theirs[len(head) :]), strict=False)
    return [*head, *takewhile(agree, backwards)]


def _mark_counterparts(matched: list[_Pair], equal_blocks: list[tuple[ComparedBlock, ComparedBlock]]) -> None:
    """Show both sides of each changed block. What a page shares with the first, a third page may lack."""
    for ours, theirs in matched:
        if ours in ours.block.changed:
            theirs.block.changed.add(theirs)
    for ours, theirs in matched:
        if ours.block.changed or theirs.block.changed:
            ours.block.is_shown = theirs.block.is_shown = True
    for block, twin in equal_blocks:
        twin.changed, twin.is_shown = block.changed, block.is_shown


def _collect(blocks: list[ComparedBlock], personal: bool) -> Differences:
    return Differences(
        tuple(_passage(each, each.changed, personal) for each in blocks if each.changed or each.is_shown),
        tuple(_passage(each, each.set_aside, personal) for each in blocks if each.set_aside),
    )


def _passage(block: ComparedBlock, marked: set[Token], personal: bool) -> DifferingPassage:
    """Return the block as it may be shown, with these tokens marked."""
    tokens = sorted(marked, key=lambda token: (token.start, token.end, token.key))
    text = block.passage.text
    spans = [(token.start, token.end) for token in tokens if token.end > token.start]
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
        varies=bool(marked & block.changed & block.varying),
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
    """Make the replacements in the text, and move the spans to match.

    A span that reaches into a replaced stretch takes in all that stands for it.
    """
    pieces, position, starts = [], 0, [start for start, _, _ in replacements]
    growth = [0, *accumulate(len(new) - (end - start) for start, end, new in replacements)]
    for start, end, new in replacements:
        pieces += [text[position:start], new]
        position = end

    def moved(place: int, *, is_end: bool) -> int:
        passed = bisect_left(starts, place)
        if not passed or place >= replacements[passed - 1][1]:
            return place + growth[passed]
        start, end, _ = replacements[passed - 1]
        return end + growth[passed] if is_end else start + growth[passed - 1]

    new_spans = [(moved(start, is_end=False), moved(end, is_end=True)) for start, end in spans]
    return "".join(pieces) + text[position:], new_spans
