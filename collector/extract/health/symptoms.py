"""Compares two captures of one page, to tell a value that really changed from one that is now misread.

It runs in a worker process, and knows no language: it goes by where words stand, not by what they mean.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, islice
from statistics import fmean
from typing import NamedTuple

from lxml.html import HtmlElement

from collector.extract.learning.templates import STEADY_NAME, Features, features_of, likeness
from collector.ledger.codec import digest
from collector.ledger.events import AlarmKind
from collector.ledger.records import Evidence, Record
from collector.page.parse import Parsed
from collector.page.read import read_document
from collector.values import Json, leaves
from collector.workspace.sealed import SealedCapture

_LONG_TEXT = 200  # characters, from which a value is compared line by line
_SHORT_PAGE = 1000
_LONGEST_PROBE = 80
_VALUES_TRIED = 12  # of a field that has many on one page
_STEPS = 3  # an element and its nearest ancestors make a place
_SHINGLE = 6
_INDEX = re.compile(r"\[\d+\]")
_NUMBER = re.compile(r"\d(?:[\d.,'\s]*\d)?")
_ONE_VISITS_OWN = re.compile(r"[!-~]*[\d/][!-~]*")  # such as a time, a request's id or the page's path
_STRUCK = frozenset({"s", "del", "strike"})


class Value(NamedTuple):
    value: Json
    evidence: Evidence


class FieldChange(NamedTuple):
    """The values that one field lost on one page, and those that it has now."""

    gone: list[Value]
    now: list[Value]


class Symptom(NamedTuple):
    """A sign that a field is misread on one page."""

    kind: AlarmKind
    is_still_there: bool = False  # the old value is on the page
    reduction: tuple[float, float] | None = (
        None  # the old and new number, if this page alone looks like a sale
    )


class Examined(NamedTuple):
    """What a comparison of two captures showed."""

    symptoms: dict[str, Symptom]  # by field
    notice: str | None  # stands for the page's text, if a short one has replaced the old
    is_rebuilt: bool  # its elements differ at all
    is_gutted: bool  # it has lost most of its text or of its design


def values_of(records: Sequence[Record]) -> dict[str, list[Value]]:
    """Return a page's values by field. A list's items and the page's several records come together."""
    found: dict[str, list[Value]] = {}
    for record in records:
        for path, value in leaves(record.data):
            if value is not None:
                evidence = record.evidence.get(path) or Evidence("", "")
                found.setdefault(_INDEX.sub("[]", path), []).append(Value(value, evidence))
    return found


def field_change(before: list[Value], after: list[Value]) -> FieldChange | None:
    """Return what a field lost, if that is at least half of its values. A text that grew has lost nothing."""
    kept, text = {each.value for each in after}, "\n".join(str(each.value) for each in after)
    gone = []
    for each in before:
        if each.value in kept:
            continue
        if not isinstance(each.value, str) or len(each.value) < _LONG_TEXT:
            gone.append(each)
            continue
        missing = [line for line in each.value.splitlines() if line not in text]
        if 2 * sum(map(len, missing)) > len(each.value):
            gone.append(Value(max(missing, key=len), each.evidence))
    if 2 * len(gone) < len(before):
        return None
    were = {each.value for each in before}
    now = sorted(after, key=lambda each: each.value in were)
    return FieldChange(gone[:_VALUES_TRIED], now[:_VALUES_TRIED])


def examine(
    before: SealedCapture, after: SealedCapture, limit: int, changes: dict[str, FieldChange]
) -> Examined:
    """Look for the signs of a misreading in each field that changed, and for a notice in the page's place."""
    old, new = _Page(before, limit), _Page(after, limit)
    symptoms = {name: found for name, change in changes.items() if (found := _symptom(old, new, change))}
    is_replaced = (
        _share_within(old.main_text, new.text) < 0.5 and _share_within(new.main_text, old.text) < 0.5
    )
    is_gutted = 2 * len(new.main_text) < len(old.main_text) or likeness(old.features, new.features) < 0.5
    return Examined(symptoms, new.notice if is_replaced else None, old.elements != new.elements, is_gutted)


def design_of(capture: SealedCapture, limit: int) -> Features:
    """Return the features by which a page's template is told."""
    return features_of(Parsed(capture.open().document(limit)))


def notice_of(capture: SealedCapture, limit: int) -> str | None:
    """Return what stands for a page's text, if that is short."""
    return _Page(capture, limit).notice


def _symptom(old: _Page, new: _Page, change: FieldChange) -> Symptom | None:
    if _were_struck(change.gone, new, old) or _were_struck(change.now, old, new):
        return None if change.now else Symptom("field-lost")  # a sale has begun or ended
    were, are = old.spots_of(change.gone), new.spots_of(change.now)
    is_number = all(map(_is_number, (*change.gone, *change.now)))
    in_place = all(any(_is_alike(a.place, b.place, is_number) for b in were) for a in are)
    has_fallen = is_number and bool(change.now) and _mean(change.now) < _mean(change.gone)
    standing = sum(_stands(each, old, new, are, is_reduced=has_fallen and in_place) for each in change.gone)
    if not change.now:
        return Symptom("field-lost", 2 * standing >= len(change.gone))
    if 2 * standing >= len(change.gone):
        return Symptom("old-value-stands", True)
    if were and not in_place:
        return Symptom("markup-changed")
    # A class that tells a state, such as that of a sale, silences the rules that named the other state.
    is_restyled = not {each.place for each in are} <= {each.place for each in were}
    had, has = (max(each.evidence.rules for each in some) for some in change)
    if 0 < 2 * has <= had and not is_restyled:
        return Symptom("rules-silent")
    if has_fallen and all(_stands(each, old, new, are, is_reduced=False) for each in change.gone):
        return Symptom("old-value-stands", True, (_mean(change.gone), _mean(change.now)))
    return None


def _were_struck(values: list[Value], page: _Page, other: _Page) -> bool:
    """Return whether one page strikes out most of these values, which the other shows plainly."""
    return 2 * sum(page.strikes(each) and not other.strikes(each) for each in values) >= max(1, len(values))


def _stands(value: Value, old: _Page, new: _Page, read: list[_Spot], *, is_reduced: bool) -> bool:
    """Return whether a value is on the page as often as it was, in all or in its own place.

    A value that really changed is there once less, however many other items show the same. A reduced
    price may keep its former one beside it, so that counts only in its own place.
    """
    before, own = old.find(value), {each.place for each in old.spots_of([value])}
    taken = {each.element for each in read if each.element is not None}
    after = [each for each in new.find(value) if each.element not in taken]
    if not before:
        return False
    if len(after) >= len(before) and not is_reduced:
        return True
    return sum(each.place in own for each in after) >= max(1, sum(each.place in own for each in before))


def _is_number(value: Value) -> bool:
    return isinstance(value.value, int | float) and not isinstance(value.value, bool)


def _mean(values: list[Value]) -> float:
    return fmean(each.value for each in values)


_Place = tuple[tuple[str, frozenset[str]], ...]  # each step's tag and the words of its classes


def _is_alike(one: _Place, other: _Place, is_number: bool) -> bool:
    """Return whether two places differ only as states do: `price` and `price sale`, or a word's own class."""
    return len(one) == len(other) and all(
        tag == their_tag and (words == theirs or bool(words & theirs) or (step == 0 and not is_number))
        for step, ((tag, words), (their_tag, theirs)) in enumerate(zip(one, other, strict=True))
    )


def _share_within(part: str, whole: str) -> float:
    pieces = [part[at : at + _SHINGLE] for at in range(0, min(len(part), 10 * _SHORT_PAGE), _SHINGLE)]
    return sum(piece in whole for piece in pieces) / len(pieces) if pieces else 0


class _Spot(NamedTuple):
    """One place where a page shows a value, or states it in its markup."""

    place: _Place
    block: int | None = None
    element: HtmlElement | None = None


class _Page:
    """One capture, in which values can be looked for."""

    def __init__(self, capture: SealedCapture, limit: int) -> None:
        self._parsed = Parsed(capture.open().document(limit))
        reading = read_document(self._parsed, marks="none")
        self._page, self._layout = reading.page, reading.layout
        self._shown = " ".join(self._layout.parts)
        self._starts = [0, *accumulate(len(part) + 1 for part in self._layout.parts)]
        blocks = self._page.blocks
        self.text = _steady(" ".join(block.text for block in blocks))
        self.main_text = _steady(" ".join(block.text for block in blocks if block.content)) or self.text

    @property
    def notice(self) -> str | None:
        return digest(self.main_text) if len(self.main_text) <= _SHORT_PAGE else None

    @cached_property
    def features(self) -> Features:
        return features_of(self._parsed)

    @cached_property
    def elements(self) -> Counter[tuple[str, str | None]]:
        return Counter((str(element.tag), element.get("class")) for element in self._layout.spans)

    def find(self, value: Value) -> list[_Spot]:
        """Return each spot that has a value's words. The markup counts only if the value came from there."""
        if (pattern := _pattern(value)) is None:
            return []
        spots = []
        for match in pattern.finditer(self._shown):
            first, last = (bisect_right(self._starts, at) - 1 for at in (match.start(), match.end() - 1))
            element = self._layout.holder(first, last + 1)
            spots.append(_Spot(_place(element), self._layout.block_at(first), element))
        if value.evidence.metadata_key:
            spots += (_stated(fact.key) for fact in self._page.metadata if pattern.search(fact.text))
        return spots

    def spots_of(self, values: list[Value]) -> list[_Spot]:
        """Return the spots that these values were read from."""
        spots = []
        for value in values:
            if key := value.evidence.metadata_key or value.evidence.json_path:
                spots.append(_stated(key))
            else:
                spots += [each for each in self.find(value) if each.block in value.evidence.blocks][:1]
        return spots

    def strikes(self, value: Value) -> bool:
        """Return whether the page shows the value struck out."""
        holders = (spot.element for spot in self.find(value) if spot.element is not None)
        return any(
            each.tag in _STRUCK or "line-through" in each.get("style", "")
            for holder in holders
            for each in (holder, *holder.iterancestors())
        )


def _steady(text: str) -> str:
    return " ".join(_ONE_VISITS_OWN.sub("", text).split())


def _pattern(value: Value) -> re.Pattern[str] | None:
    """Return a pattern for a value's words, however they are spaced. A number may lose its sign or unit."""
    words = value.evidence.quote or str(value.value)
    if isinstance(value.value, str) and value.value in words:
        words = value.value
    elif _is_number(value) and len(numbers := _NUMBER.findall(words)) == 1:
        words = numbers[0]
    letters = "".join(words.split())
    if not letters:
        return None
    end = r"(?![0-9A-Za-z]|[.,]\d)" if len(letters) <= _LONGEST_PROBE else ""
    spaced = r"\s*".join(map(re.escape, letters[:_LONGEST_PROBE]))
    if _is_number(value):
        spaced = f"(?:{spaced}|{_any_notation(value.value)})"
    return re.compile(rf"(?<![0-9A-Za-z])(?<!\d[.,]){spaced}{end}")


def _any_notation(number: float) -> str:
    """Return a pattern for a number with any separators and trailing zeros, which a redesign may change."""
    whole, _, fraction = f"{abs(Decimal(str(number))):,f}".partition(".")
    decimals = rf"[.,]{fraction.rstrip('0')}0*" if fraction.strip("0") else "(?:[.,]00?)?"
    return whole.replace(",", r"[.,'\s]?") + decimals


def _place(element: HtmlElement) -> _Place:
    def words(each: HtmlElement) -> frozenset[str]:
        names = filter(STEADY_NAME.fullmatch, each.get("class", "").split())
        return frozenset(word for name in names for word in re.split("[-_]+", name.lower()))

    steps = (element, *islice(element.iterancestors(), _STEPS - 1))
    return tuple((str(each.tag), words(each)) for each in steps)


def _stated(key: str) -> _Spot:
    return _Spot(((_INDEX.sub("[]", key), frozenset()),))
