"""Finds where an example's values stand on its page, and the selectors that lead there."""

from __future__ import annotations

import difflib
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, islice

from lxml.html import HtmlElement

from collector.extract.fields import Field
from collector.extract.grounding.moments import days_in
from collector.extract.learning.locating import ADDRESSES, Finder, Snippet, Stretch, key_of, letters
from collector.extract.learning.struck import asks_for_former
from collector.extract.learning.templates import STEADY_NAME
from collector.page.locales.conventions import Conventions
from collector.page.locales.dates import dates_in
from collector.page.locales.times import moment_of, times_in
from collector.values import Json

_ATTRIBUTES = (*ADDRESSES, "content", "datetime", "alt", "title", "value")
_NAMING = ("itemprop", "data-testid", "data-test", "role", "rel")
_NUMBER = re.compile(r"[-−]?\d(?:[\d.,'’]*\d)?")
_MOST_PLACES = 300
_LONGEST_TYPED = 400  # characters of a line in which a number or a date is looked for
_LONGEST_SHOWN = 120


@dataclass(frozen=True)
class ExampleValue:
    """An example's value for one field."""

    keys: frozenset[str]  # that a right answer may have
    spellings: tuple[str, ...]  # how the page may write it, or a list's first item
    items: tuple[ExampleValue, ...] = ()


class ValueSearch:
    """Searches one page's text, attributes and metadata for the values of examples."""

    def __init__(self, finder: Finder) -> None:
        self.finder, self.layout = finder, finder.layout
        parts = [letters(part) for part in self.layout.parts]
        self._letters = "".join(parts)
        self._offsets = [0, *accumulate(map(len, parts))]

    def wanted(self, value: Json, field: Field) -> ExampleValue:
        """Return an example's value with the ways in which this page may write it."""
        if field.kind == "array":
            items = [self.wanted(item, field.item) for item in value]
            return ExampleValue(
                frozenset({"\n".join(min(item.keys) for item in items)}), items[0].spellings, tuple(items)
            )
        form = field.definition.get("format")
        if field.kind == "string" and form not in ("date", "date-time", "time"):
            text = str(value)
            if re.match(r"https?://|\.{0,2}/\w", text) and " " not in text:
                keys = frozenset({key_of(text), key_of(self.finder.address(text))})
                links = (link for _, name, link in self.attributes if name in ADDRESSES)
                same = dict.fromkeys(link for link in links if key_of(self.finder.address(link)) in keys)
                return ExampleValue(keys, (text, *same))
            return ExampleValue(frozenset({key_of(text)}), (text,))
        readings = self._readings(value, field) if isinstance(value, str) else {key_of(value)}
        typed = ((each, key_of(self._typed(each, field))) for each in self._figures(form))
        shown = dict(islice(((each, key) for each, key in typed if key in readings), 4))
        if form == "date-time" and not shown:  # an example may leave out the offset, or the whole time
            typed = ((each, key_of(self._typed(each, field))) for each in self._figures(form))
            shown = dict(islice(((each, key) for each, key in typed if key.startswith(tuple(readings))), 4))
        return ExampleValue(frozenset(shown.values() or readings), tuple(shown) or (str(value),))

    def _readings(self, cell: str, field: Field) -> set[str]:
        """Return the keys of all the numbers or dates that a cell could mean.

        A spreadsheet writes by its own locale, so the page settles what `1.200` or `02/11/2023` means.
        """
        values = [self._typed(cell, field)]
        if field.kind == "string":
            for written in dates_in(cell, Conventions()):
                days = (replace(written, day=day) for day in written.readings)
                has_time = field.definition["format"] == "date-time"
                values += [moment_of(cell, day)[0] if has_time else str(day.day) for day in days]
        for plain in (cell.replace(",", ""), cell.replace(".", "").replace(",", ".")):
            with suppress(ValueError):
                digits = "".join(plain.split())
                values.append(int(digits) if digits.lstrip("-").isdecimal() else float(digits))
        return set(map(key_of, values))

    def stretches(self, wanted: ExampleValue) -> list[Stretch]:
        """Return where the visible text has the value, starting with the places that hold least else."""
        found: dict[Stretch, int] = {}
        for spelling in filter(None, map(letters, wanted.spellings)):
            at = -1
            while (at := self._letters.find(spelling, at + 1)) >= 0 and len(found) < _MOST_PLACES:
                end = at + len(spelling)
                stretch = Stretch(bisect_right(self._offsets, at) - 1, bisect_right(self._offsets, end - 1))
                spare = at - self._offsets[stretch.start] + self._offsets[stretch.end] - end
                if stretch not in found and any(
                    span_of(self.finder.snippet(stretch).text, each) for each in wanted.spellings
                ):
                    found[stretch] = spare
        return sorted(found, key=lambda stretch: found[stretch])

    def in_attributes(self, wanted: ExampleValue) -> list[tuple[HtmlElement, str]]:
        spellings = set(map(letters, wanted.spellings))
        return [(element, name) for element, name, text in self.attributes if letters(text) in spellings]

    def in_facts(self, wanted: ExampleValue) -> list[str]:
        """Return the metadata keys that hold the value, starting with the one that holds least else."""
        texts = {
            key: ", ".join(fact.text for fact in facts[:100]) for key, facts in self.finder.facts.items()
        }
        keys = (key for key, text in texts.items() if any(span_of(text, each) for each in wanted.spellings))
        return sorted(keys, key=lambda key: len(texts[key]))

    def has(self, wanted: ExampleValue) -> bool:
        return bool(self.stretches(wanted) or self.in_attributes(wanted) or self.in_facts(wanted))

    def no_longer_holds(self, wanted: ExampleValue, field: Field) -> bool:
        """Return whether the page shows a value only struck out, and its field asks for no former one."""
        stretches = self.stretches(wanted) if self.finder.struck and not asks_for_former(field) else []
        # A whole line that opens with the value is one of its places too.
        least = min((end - start for start, end in stretches), default=0)
        return least > 0 and all(
            self.finder.is_struck(each) for each in stretches if each.end - each.start == least
        )

    def nearest(self, text: str) -> str:
        """Return the line of the page that is most like a text which it does not have."""
        lines = {each[:_LONGEST_SHOWN] for each in self._lines}
        return next(iter(difflib.get_close_matches(text[:_LONGEST_SHOWN], sorted(lines), 1, 0.3)), "")

    @cached_property
    def attributes(self) -> list[tuple[HtmlElement, str, str]]:
        return [
            (element, name, text)
            for element in self.layout.spans
            for name, text in element.items()
            if name in _ATTRIBUTES and not text.startswith("data:")
        ]

    @cached_property
    def _lines(self) -> list[str]:
        texts = (text for block in self.finder.source.blocks.values() for text in block.cells or [block.text])
        return [line for text in texts for line in text.split("\n")]

    def _figures(self, form: str | None) -> Iterator[str]:
        """Yield whatever on the page may be of this format, or else a number or a yes or no."""
        setting = self.finder.source.context.of_date(None)
        stated = [text for texts in self.finder.facts.values() for _, _, text in texts[:30]]
        marked = [text for _, name, text in self.attributes if name not in ADDRESSES]
        for line in dict.fromkeys([*self._lines, *stated, *marked]):
            if len(line) > _LONGEST_TYPED:
                continue
            if form == "time":
                yield from (line[one.start : one.end] for one in times_in(line))
            elif form in ("date", "date-time"):
                for day in days_in(line, setting) if re.search(r"\d", line) else ():
                    start, end = moment_of(line, day)[1:] if form == "date-time" else (day.start, day.end)
                    yield line[start:end]
            else:
                yield from dict.fromkeys([*_NUMBER.findall(line), *([line] if len(line) < 40 else [])])

    def _typed(self, text: str, field: Field) -> Json:
        return self.finder.found(Snippet(((0, text),)), field).value


def span_of(text: str, value: str) -> tuple[int, int] | None:
    """Return where the text has the value's letters and digits as whole words, with its outer signs."""
    wanted = letters(value)
    if not wanted or wanted not in (folded := letters(text)):
        return None
    places = _places_of_letters(text)
    at = -1
    while (at := folded.find(wanted, at + 1)) >= 0:
        start, end = places[at], places[at + len(wanted) - 1] + 1
        if not (_joined(text[start - 1 : start + 1]) or _joined(text[end - 1 : end + 1])):
            before, after = re.split(r"[^\W_].*[^\W_]|[^\W_]", value.strip(), maxsplit=1, flags=re.S)
            start -= len(before) if text[:start].endswith(before) else 0
            return start, end + (len(after) if text.startswith(after, end) else 0)
    return None


@lru_cache(maxsize=64)
def _places_of_letters(text: str) -> list[int]:
    return [at for at, character in enumerate(text) for _ in letters(character)]


def _joined(pair: str) -> bool:
    """Return whether two characters are in one word or number. Some scripts do not part their words."""
    return len(pair) == 2 and (pair.isdecimal() or (pair.isalpha() and (pair[1].islower() or pair.isupper())))


def simple_selectors(element: HtmlElement) -> list[str]:
    """Return simple selectors for an element, the most telling first and its bare tag last."""
    tag = str(element.tag) if STEADY_NAME.fullmatch(str(element.tag)) else "*"
    named = [
        f'[{name}="{value}"]' for name in _NAMING if STEADY_NAME.fullmatch(value := element.get(name, ""))
    ]
    classes = [f".{name}" for name in element.get("class", "").split() if STEADY_NAME.fullmatch(name)]
    named += classes if len(classes) <= 3 else [classes[0], *sorted(classes[1:], key=len)[-2:]]
    named += [f"#{name}"] if STEADY_NAME.fullmatch(name := element.get("id", "")) else []
    return [*(tag + each for each in named), tag]


def selectors(element: HtmlElement, top: HtmlElement | None = None) -> list[str]:
    """Return selectors for an element, by its own names, those around it, and its position.

    No selector reaches above `top`, or depends on its position.
    """
    own, around = simple_selectors(element), list(element.iterancestors())
    if element is top or not around:
        return own
    if top in around:
        around = around[: around.index(top) + 1]
    ends = dict.fromkeys([own[0], own[-1]])
    found = [*own, *(f"{above} > {end}" for above in simple_selectors(around[0]) for end in ends)]
    named = [each for each in around[1:] if len(simple_selectors(each)) > 1][:3]
    found += [f"{above} {own[0]}" for each in named for above in simple_selectors(each)[:-1][:2]]
    plain, placed, anchors = own[0], _placed(element), 0
    for ancestor in around[:8]:
        names = simple_selectors(ancestor)
        if len(names) > 1 or ancestor is around[-1] or ancestor is around[:8][-1]:
            found += [f"{names[0]} > {plain}", f"{names[0]} > {placed}"]
            if (anchors := anchors + 1) == 2:
                break
        plain, placed = f"{names[-1]} > {plain}", f"{_placed(ancestor)} > {placed}"
        if ancestor.tag == "table" and not anchors:  # the tables around it may come and go
            found.append(placed)
    return list(dict.fromkeys(found))


def _placed(element: HtmlElement) -> str:
    """Return a selector for an element's position among its siblings."""
    if simple_selectors(element)[-1] == "*":  # such as <o:p>, for which a selector has no name
        return f"*:nth-child({1 + sum(1 for _ in element.itersiblings('*', preceding=True))})"
    before = sum(1 for _ in element.itersiblings(element.tag, preceding=True))
    is_alone = not before and next(element.itersiblings(element.tag), None) is None
    return simple_selectors(element)[-1] + ("" if is_alone else f":nth-of-type({before + 1})")
