"""A page's visible text nodes, each with the element that holds it and that element's kind."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import chain, groupby, islice

from lxml.html import HtmlElement

from collector.page.characters import tidy_lines
from collector.page.layout import Layout
from collector.page.posts.hints import hints
from collector.page.posts.model import Piece

_NUMBERS = re.compile(r"\d+")


class Tree:
    """Answers questions about a layout's elements. A *part* is an index into `layout.parts`."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.parts = layout, layout.parts
        # A thread is read once for each group of anchors, so these are asked of an element many times.
        self.span = cache(lambda element: range(*layout.spans.get(element, (0, 0))))
        self.hints = cache(lambda element: hints(layout.names.get(element, "")))
        self.slot = cache(_slot)

    @cached_property
    def owners(self) -> list[HtmlElement]:
        """The innermost element around each part."""
        owners = [self.layout.root] * len(self.parts)
        for element, (start, end) in reversed(self.layout.spans.items()):
            owners[start:end] = [element] * (end - start)
        return owners

    def pieces(self, parts: Iterable[int]) -> list[Piece]:
        """Return the text of some parts, as one piece for each unbroken stretch in a block."""
        found = []
        for (block, _), run in groupby(enumerate(parts), lambda p: (self.layout.block_at(p[1]), p[1] - p[0])):
            own = [part for _, part in run]
            if block < len(self.layout.runs) and own[-1] >= (whole := self.layout.runs[block]).start:
                is_whole = own[0] <= whole.start and own[-1] + 1 >= whole.end and not whole.cells
                text = whole.text if is_whole else tidy_lines("".join(self.parts[own[0] : own[-1] + 1]))
                found += [Piece(block, text)] if text else []
        return found


def _slot(element: HtmlElement) -> str:
    """Return a key that elements share if a template wrote them in the same place."""
    return " ".join(map(kind_of, upwards(element, 3)))


def upwards(element: HtmlElement, levels: int | None = None) -> Iterator[HtmlElement]:
    """Yield an element and then its ancestors."""
    return islice(chain([element], element.iterancestors()), levels)


def kind_of(element: HtmlElement) -> str:
    """Return an element's tag and first class. Later classes tend to give a state, such as `odd`."""
    return _kind(element.tag, element.get("class") or "")


@lru_cache(maxsize=1 << 14)
def _kind(tag: str, classes: str) -> str:
    first = next(iter(classes.split()), "")
    return f"{tag}.{_NUMBERS.sub('', first)}" if first not in ("", "odd", "even", "alt") else tag
