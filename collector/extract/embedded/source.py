"""A page as the embedded rules may use it: only what can serve as evidence is within reach."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from itertools import chain, islice
from typing import TypeVar
from weakref import WeakKeyDictionary

from lxml.html import HtmlElement

from collector.extract.claims import Found
from collector.extract.grounding.context import Context
from collector.page.blocks import Block, Metadatum
from collector.page.characters import Cues
from collector.page.metadata import facts_under
from collector.page.read import Reading

T = TypeVar("T")

_LONGEST_NAMED = 1500  # characters
DIGIT = re.compile(r"\d")
_WORD = re.compile(r"\w+")
_LABELLED = re.compile(r"([^:|]{1,40}?) ?(?::? \||[:：]) ?(\S.*)")


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def found_in_markup(fact: Metadatum, value: object = None) -> Found:
    return Found(fact.text if value is None else value, fact.text, "markup", metadata_key=fact.key)


def found_in_text(number: int, quote: str, value: object = None) -> Found:
    return Found(quote if value is None else value, quote, "text", (number,))


class Source:
    """A page's layout and metadata, and those of its blocks that may serve as evidence."""

    def __init__(self, reading: Reading, *, with_sponsored: bool) -> None:
        self.page, self.layout, self.format = reading.page, reading.layout, reading.format
        self.confidence, self.content_confidence = reading.confidence, reading.content_confidence
        self.with_sponsored, self.context = with_sponsored, Context(self.page)
        self.conventions = self.context.conventions
        self.blocks: dict[int, Block] = {
            block.number: block
            for block in reading.page.blocks
            if not block.addresses_agents and (with_sponsored or block.sponsored is None)
        }
        self.barred = set(range(len(self.page.blocks))) - self.blocks.keys()
        self.cited: dict[Metadatum, None] = {}  # facts read while extracting, which the page must also list

    def facts(self, *keys: str) -> Iterator[Metadatum]:
        """Yield the metadata whose whole key matches a pattern, in the order of the patterns."""
        return facts_under(self.page.metadata, keys)

    def pieces(self, element: HtmlElement) -> list[tuple[int, str]]:
        return [(number, text) for number, text in self.layout.pieces(element) if number in self.blocks]

    def named(self, cues: Cues, pattern: re.Pattern[str], most_blocks: int) -> Iterator[HtmlElement]:
        """Yield small elements whose class, id or the like holds a cue and matches, inner ones first."""
        for element in self.layout.named(cues, pattern.search):
            is_small = self.layout.size(element) <= _LONGEST_NAMED
            if is_small and 0 < len(self.layout.numbers(element)) <= most_blocks:
                yield element

    def lies_in(self, element: HtmlElement, pattern: re.Pattern[str], levels: int = 30) -> bool:
        """Return whether the element, or one around it that does not hold the headline, is so named."""
        for around in islice(chain([element], element.iterancestors()), levels):
            numbers = self.layout.numbers(around)
            if around.tag == "body" or (self.anchor in numbers and len(numbers) > 1):
                break
            if pattern.search(f"{around.tag} {self.layout.names.get(around, '')}"):
                return True
        return False

    def labelled(self, label: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """Yield what follows a label: in `Label: value`, in a table's next cell, or in the next block."""
        for number, block in self.blocks.items():
            pair = _LABELLED.fullmatch(block.text) if len(block.text) < 300 else None
            if pair and label.fullmatch(pair[1]):
                yield number, pair[2].partition(" | ")[0]
            elif label.fullmatch(block.text.rstrip(": ")) and (after := self.blocks.get(number + 1)):
                element = self.layout.runs[number].element
                if block.text.endswith(":") or element.tag == "dt":
                    yield after.number, after.text

    @cached_property
    def anchor(self) -> int:
        """Return the block from which nearness is measured: the headline, or else the first main text."""
        if self.layout.headline is not None:
            return self.layout.headline
        return next((block.number for block in self.page.blocks if block.main), 0)

    @cached_property
    def story(self) -> range:
        """Return the range of blocks from the start of the main text to its end."""
        main = [block.number for block in self.page.blocks if block.main] or [self.anchor]
        return range(main[0], main[-1] + 1)


def once_per_page(find: Callable[[Source], T]) -> Callable[[Source], T]:
    """Cache a function's result for each page, since several fields may need it."""
    known: WeakKeyDictionary[Source, T] = WeakKeyDictionary()

    @wraps(find)
    def remembered(source: Source) -> T:
        if source not in known:
            known[source] = find(source)
        return known[source]

    return remembered
