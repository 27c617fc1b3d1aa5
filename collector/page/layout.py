"""A page's visible text in blocks, each tied to the elements that it came from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain

from lxml.html import HtmlElement
from msgspec import Struct

from collector.page.blocks import Container
from collector.page.characters import Cues, tidy_lines

_NO_BLOCKS = range(0)


class Run(Struct):
    """One block's text, which is `Layout.parts[start:end]` tidied."""

    text: str
    element: HtmlElement  # the nearest block-level element around it
    start: int
    end: int
    linked: float  # the share of its characters that lie in links or controls
    kind: str
    level: int = 0
    table: int | None = None
    row: int | None = None
    cells: tuple[str, ...] = ()
    within: tuple[Container, ...] = ()
    columns: dict[HtmlElement, int] | None = None  # for a row: where in `cells` each of its own cells went


@dataclass
class Layout:
    """A page's visible text, cut into blocks, with the way from any element to its text."""

    root: HtmlElement
    parts: list[str] = field(default_factory=list)  # the visible text nodes, in order
    # Each displayed element's slice of `parts`, children first.
    spans: dict[HtmlElement, tuple[int, int]] = field(default_factory=dict)
    # What the page's author called each element that shows text: class, id, role and the like.
    names: dict[HtmlElement, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    hidden: list[tuple[str, str]] = field(default_factory=list)  # (how, text)
    # Each subtree set aside: its place in `parts`, and its text.
    undisplayed: dict[HtmlElement, tuple[int, str]] = field(default_factory=dict)
    # Links, images, code and the like, with the kind of mark.
    marked: list[tuple[str, HtmlElement]] = field(default_factory=list)
    headline: int | None = None  # its block; settled once the metadata has been read

    @cached_property
    def _ends(self) -> list[int]:
        return [run.end for run in self.runs]

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(map(len, map(str.strip, self.parts)))]

    def size(self, element: HtmlElement) -> int:
        """Return about how many characters an element shows, without the cost of joining them."""
        start, end = self.spans.get(element, (0, 0))
        return self._offsets[end] - self._offsets[start]

    def numbers(self, element: HtmlElement) -> range:
        """Return the numbers of the blocks in which an element's visible text lies."""
        return self.boxes.get(element, _NO_BLOCKS)

    def block_at(self, part: int) -> int:
        """Return the number of the block that holds this place in `parts`, or else of the next."""
        return bisect_right(self._ends, part)

    def holder(self, start: int, end: int) -> HtmlElement:
        """Return the smallest element that holds this slice of `parts`."""
        element = self._innermost[start]
        while self.spans.get(element, (0, 0))[1] < end and (parent := element.getparent()) is not None:
            element = parent
        return element

    @cached_property
    def _innermost(self) -> list[HtmlElement]:
        holders = [self.root] * len(self.parts)
        for element, (start, end) in reversed(self.spans.items()):
            holders[start:end] = [element] * (end - start)
        return holders

    def pieces(self, element: HtmlElement) -> list[tuple[int, str]]:
        """Return an element's visible text, as a verbatim piece of each block in which it lies."""
        start, end = self.spans.get(element, (0, 0))
        found = []
        for number in self.numbers(element):
            run = self.runs[number]
            if start <= run.start and run.end <= end:
                found.append((number, run.text))
            elif text := tidy_lines("".join(self.parts[max(start, run.start) : min(end, run.end)])):
                found.append((number, text))
        return found

    def text(self, element: HtmlElement) -> str:
        return " ".join(text for _, text in self.pieces(element))

    def lies_within(self, element: HtmlElement, blocks: Collection[int]) -> bool:
        """Return whether all of an element's text is in these blocks.

        A picture or a <meta> goes with the text around it.
        """
        for holder in chain([element], element.iterancestors()):
            if holder.tag in ("head", "body"):
                break
            if numbers := self.numbers(holder):
                return all(number in blocks for number in numbers)
        return False

    @cached_property
    def boxes(self) -> dict[HtmlElement, range]:
        """Each element that shows text, with its blocks, children first."""
        starts, ends = [run.start for run in self.runs], self._ends
        return {
            element: range(first, stop)
            for element, (start, end) in self.spans.items()
            if start < end and (first := bisect_right(ends, start)) < (stop := bisect_left(starts, end))
        }

    def named(self, cues: Cues, test: Callable[[str], object] = bool) -> list[HtmlElement]:
        """Return the elements whose names hold one of the cues and pass a test, children first.

        A page has hundreds of names, and the cues spare most of them the test.
        """
        passed = set(filter(test, cues.among(set(self.names.values()))))
        return [element for element, names in self.names.items() if names in passed] if passed else []
