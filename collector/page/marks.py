"""Find where links, images, code and emphasis lie in each block's text."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

import ada_url
from lxml.html import HtmlElement

from collector.page.agents import addresses_agents
from collector.page.blocks import Mark
from collector.page.characters import tidy
from collector.page.layout import Layout, Run
from collector.urls import MAX_LENGTH, resolve

_LANGUAGE = re.compile(
    r"(?:^| )(?:language-|lang-|highlight-(?:source-)?|brush: ?|sourceCode )([\w+#-]{1,30})"
)
_NO_LANGUAGE = frozenset({"default", "none", "text", "plain", "plaintext", "undefined"})
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")  # a lazy image's `src` is a placeholder
_CANDIDATE = re.compile(
    r"[\s,]*+(\S*[^\s,])(?:,+(?!\S)|\s[^,]*+|$)"
)  # in a srcset, an address may hold commas
_FURNITURE = frozenset({"nav", "header", "footer", "aside", "button", "body"})
_MOST_NESTED = 8
_LONGEST_DESCRIPTION = 1000


def code_language(element: HtmlElement) -> str:
    """Return the language of a piece of code, or an empty string if it is plain text or does not say."""
    language = stated_language(element)
    return "" if language in _NO_LANGUAGE else language


def stated_language(element: HtmlElement) -> str:
    """Return the language that a piece of code is marked as, or an empty string."""
    for holder in chain(element.findall("code")[:1], [element], islice(element.iterancestors("div"), 2)):
        stated = holder.get("data-language") or holder.get("data-lang")
        if named := _LANGUAGE.search(f"lang-{stated}" if stated else holder.get("class", "")):
            return named[1].lower()
    return ""


def is_header(run: Run) -> bool:
    """Return whether a table's row names its columns."""
    if not run.columns:
        return False
    filled = (cell for cell, column in run.columns.items() if run.cells[column])
    return run.element.getparent().tag == "thead" or all(cell.tag == "th" for cell in filled)


def base_url(root: HtmlElement, url: str) -> str:
    """Return the URL against which the page's links are resolved."""
    declared = next((base.get("href") for base in root.iter("base") if "href" in base.attrib), None)
    return (declared and resolve(url, declared)) or url


def find_marks(
    layout: Layout, url: str, wanted: set[int], *, only_struck: bool = False
) -> dict[int, list[Mark]]:
    """Return the marks of each wanted block by its number, outer marks first."""
    base, places = base_url(layout.root, url), _Places(layout)
    found: dict[int, list[Mark]] = defaultdict(list)
    around: list[int] = []  # where the marks that are still open end
    for kind, element in layout.marked:
        if only_struck and kind != "struck":
            continue
        start, end = layout.spans[element]
        if kind == "image":
            if (image := _image(layout, places, element, base)) and image[0] in wanted:
                found[image[0]].append(image[1])
            continue
        if wanted.isdisjoint(numbers := layout.numbers(element)):
            continue
        address = _absolute(base, element.get("href")) if kind == "link" else ""
        while around and around[-1] <= start:
            around.pop()
        if start == end or (kind == "link" and not address) or len(around) >= _MOST_NESTED:
            continue
        around.append(end)
        for number in wanted.intersection(numbers):
            for cell, first, last in places.within(number, start, end):
                found[number].append(Mark(kind, first, last, address, cell=cell))
    return found


def _absolute(base: str, reference: str | None) -> str:
    """Return a link as an absolute web address, or else an empty string.

    A `javascript:` link is a script, and a `mailto:` link is a personal detail.
    """
    if reference is None or len(reference) > MAX_LENGTH:
        return ""
    try:
        address: str = ada_url.join_url(base, reference)
    except ValueError:
        return ""
    return address if address.startswith(("http://", "https://")) else ""


def _sources(image: HtmlElement) -> Iterator[str | None]:
    """Yield an image's addresses, the surest first. Of a set of sizes, the last is as a rule the largest."""
    yield from map(image.get, _SOURCES)
    picture = next(image.iterancestors("picture"), image)
    for holder in (image, *picture.iter("source")):
        yield from reversed(_CANDIDATE.findall(holder.get("data-srcset") or holder.get("srcset") or ""))


def _image(layout: Layout, places: _Places, element: HtmlElement, base: str) -> tuple[int, Mark] | None:
    """Return an image's mark and its block's number, or None if it is only decoration.

    One that stands alone goes with the next block, or the last, of the nearest element that has text.
    """
    address = next(filter(None, (_absolute(base, source or None) for source in _sources(element))), "")
    description = tidy(element.get("alt", ""))[:_LONGEST_DESCRIPTION]
    is_speck = element.get("width") in ("0", "1") or element.get("height") in ("0", "1")
    if not address or is_speck or element.get("role") == "presentation" or addresses_agents(description):
        return None
    at = layout.spans[element][0]
    for holder in element.iterancestors():
        if numbers := layout.numbers(holder):
            break
        if holder.tag in _FURNITURE:
            return None
    else:
        return None
    after = min(max(layout.block_at(at), numbers[0]), numbers[-1])
    run = layout.runs[after]
    if run.columns:
        cell = next((run.columns[c] for c in element.iterancestors("td", "th") if c in run.columns), None)
        if cell is not None:
            offset = places.offset(after, at, cell)
            return after, Mark("image", offset, offset, address, description, cell)
    elif run.kind != "code" and (run.start < at < run.end or (len(numbers) == 1 and holder is run.element)):
        offset = places.offset(after, at, 0)
        return after, Mark("image", offset, offset, address, description)
    offset = len(run.text) if at >= run.end else 0
    return after, Mark("figure", offset, offset, address, description)


class _Places:
    """Where in its block's text, or in its cell's, each of the layout's parts went."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._known: dict[int, list[tuple[int, int, int, int]]] = {}  # part, cell, start, end

    def within(self, number: int, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Yield the cell, start and end of each stretch that these parts cover."""
        placed = self._placed(number)
        stretches: dict[int, tuple[int, int]] = {}
        for _, cell, first, last in placed[bisect_left(placed, (start,)) : bisect_left(placed, (end,))]:
            stretches[cell] = (stretches.get(cell, (first, last))[0], last)
        return ((cell, first, last) for cell, (first, last) in stretches.items())

    def offset(self, number: int, part: int, cell: int) -> int:
        placed = self._placed(number)
        index = bisect_left(placed, (part,))
        if not index or placed[index - 1][1] != cell:
            return 0
        before, _, _, end = placed[index - 1]
        is_spaced = self._layout.parts[part - 1][-1].isspace() and before < part
        return placed[index][2] if is_spaced and index < len(placed) and placed[index][1] == cell else end

    def _placed(self, number: int) -> list[tuple[int, int, int, int]]:
        if number in self._known:
            return self._known[number]
        layout, run = self._layout, self._layout.runs[number]
        cells = [
            (column, run.cells[column], layout.spans[cell]) for cell, column in (run.columns or {}).items()
        ]
        placed = self._known[number] = []
        for cell, text, span in cells or [(0, run.text, (run.start, run.end))]:
            at, flat = 0, text.replace("\n", " ")
            for part in range(*span):
                words = tidy(layout.parts[part])
                if words and (start := flat.find(words, at, at + len(words) + 8)) >= 0:
                    at = start + len(words)
                    placed.append((part, cell, start, at))
        return placed
