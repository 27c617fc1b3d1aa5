"""A page's blocks and the elements around them, as arrays of figures."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
from lxml.html import HtmlElement

from collector.page.boilerplate import CHROME_HINTS, HINTS, hints_in
from collector.page.empty_pages import is_consent_notice
from collector.page.layout import Layout, Run
from collector.page.reader.model import Array

MOSTLY = 0.6  # of a block's characters, for it to count as a link
_SENTENCE_END = re.compile(r"[.!?。！？।؟][\"'”’»“)\]]*$")
_DENSE_SCRIPT = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_DIGITS = re.compile(r"\d+")
_LONGEST_BLOCK = 3000  # characters: a longer one weighs no more
_CHROME_TAGS = ("nav", "aside", "footer", "dialog", "select", "button")
_LANDMARKS = (
    *_CHROME_TAGS,
    *("main", "article", "header", "form", "figure", "figcaption"),
    *("ul", "ol", "dl", "table", "blockquote", "section", "details"),
)
_ROLES = {"main": "main", "navigation": "nav", "contentinfo": "footer", "complementary": "aside"}
_LINES = frozenset({"p", "dt", "dd", "tr", "td", "th", "pre", "code", "h1", "h2", "h3", "h4", "h5", "h6"})


class Totals:
    """Sums of one figure for each block, over any stretches of blocks."""

    def __init__(self, figures: Array) -> None:
        self.before = np.concatenate([[0], np.cumsum(figures, dtype=np.float64)])
        self.whole = float(self.before[-1])

    def __call__(self, start: Array | int, stop: Array | int) -> Array:
        return np.asarray(self.before[stop] - self.before[start])


@dataclass(frozen=True)
class Elements:
    """The elements that hold blocks, parents first. Each array has a figure for each element."""

    start: Array  # its first block
    stop: Array
    depth: Array  # wrappers that add no block are not counted
    larger: Array  # the nearest element around it that holds more blocks
    twins: Array  # how many of its siblings have its tag and names


@dataclass(frozen=True)
class Shape:
    """What both passes of the reader need to know of a page. Each array has a figure for each block."""

    size: Array  # characters, those of dense scripts counted twice
    prose: Array  # how many of them are running text
    linked: Array
    level: Array
    is_notice: Array  # about cookies
    in_card: Array
    elements: Elements
    holder: Array  # the block's own element
    boxes: tuple[Array, ...]  # the next three larger elements
    groups: dict[str, Array]  # equal numbers for blocks of the same make, and for those with the same path
    # For each landmark and hint: the share of the page's text in the smallest such element around the
    # block, or else 0. A name means little on an element that holds the whole page.
    inside: dict[str, Array]

    def __len__(self) -> int:
        return len(self.size)

    def lies_in(self, *parts: str) -> Array:
        """Return which blocks lie in one of these landmarks or hints, unless that is most of the page."""
        shares = np.array([self.inside[part] for part in parts])
        return np.asarray(((shares > 0) & (shares < 0.7)).any(axis=0))

    def best_element(self, worth: Array) -> int:
        """Return the element that is worth most, and of equals the innermost."""
        return int(np.argmax(worth + self.elements.depth / 1000))

    @cached_property
    def is_chrome(self) -> Array:
        """Return which blocks the page's own markup sets apart from its content."""
        marked = self.lies_in(*(f"<{tag}>" for tag in _CHROME_TAGS), *CHROME_HINTS)
        return np.asarray((marked & ~self.lies_in("note")) | self.is_notice)


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-5:]))


def shape_of(layout: Layout) -> Shape:
    """Measure a page that has at least one block."""
    runs = layout.runs
    size = np.array([_size(run.text) for run in runs], np.float64)
    linked = np.array([run.linked for run in runs])
    is_running = np.array([_is_running(run, length) for run, length in zip(runs, size.tolist(), strict=True)])
    prose = size * (1 - linked) * is_running
    order, parents = _holders(layout)
    stems = {names: _DIGITS.sub("", names[:40]) for names in {"", *layout.names.values()}}
    makes = _numbered((each.tag, stems[layout.names.get(each, "")]) for each in order)
    elements, paths = _elements(layout, order, parents, makes)
    holder = np.array([order[run.element] for run in runs])
    box = np.where((elements.stop - elements.start)[holder] > 1, holder, elements.larger[holder])
    in_card = np.zeros(len(runs), bool)
    for card in find_cards(layout, prose):
        in_card[card.start : card.stop] = True
    return Shape(
        size=size,
        prose=prose,
        linked=linked,
        level=np.array([run.level for run in runs]),
        is_notice=np.array([40 < len(run.text) < 1000 and is_consent_notice(run.text) for run in runs]),
        in_card=in_card,
        elements=elements,
        holder=holder,
        boxes=(box, elements.larger[box], elements.larger[elements.larger[box]]),
        groups={
            "make": np.array(_numbered((makes[each], makes[parents[each]]) for each in holder.tolist())),
            "path": np.array(_numbered(paths[each] for each in holder.tolist())),
        },
        inside=_inside(layout, Totals(size + 2 * prose)),
    )


def find_cards(layout: Layout, prose: Array) -> list[range]:
    """Return the blocks of each card: one of several like elements with a linked title and a blurb."""
    runs, is_prose = layout.runs, (prose > 0).tolist()
    cards: dict[tuple[str, str], list[range]] = {}
    for element, numbers in layout.boxes.items():
        if not 2 <= len(numbers) <= 8 or element.tag in ("blockquote", "p", "ul", "ol"):
            continue
        if sum(is_prose[numbers.start : numbers.stop]) == 1 and layout.headline not in numbers:
            above = (runs[number] for number in takewhile(lambda number: not is_prose[number], numbers))
            is_titled = any(run.linked > 0.8 and (run.level or len(run.text) > 20) for run in above)
            if is_titled or element.tag == "article":
                cards.setdefault((element.tag, element.get("class", "")[:4]), []).append(numbers)
    return [card for alike in cards.values() if len(alike) >= 3 for card in alike]


def _size(text: str) -> int:
    is_dense = not text.isascii() and _DENSE_SCRIPT.search(text, 0, 20)
    return min(len(text) * (2 if is_dense else 1), _LONGEST_BLOCK)


def _is_running(run: Run, size: float) -> bool:
    if run.linked > MOSTLY or (run.level and size < 140):
        return False
    return size >= 80 or run.kind in ("row", "code") or (size >= 30 and ends_sentence(run.text))


def _numbered(keys: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _holders(layout: Layout) -> tuple[dict[HtmlElement, int], list[int]]:
    """Number the elements that hold blocks, and return the number of each one's parent too."""
    order, parents = {layout.root: 0}, [0]
    for run in layout.runs:
        unseen, element = [], run.element
        while element not in order:
            unseen.append(element)
            element = element.getparent()
        parent = order[element]
        for element in reversed(unseen):
            parents.append(parent)
            parent = order[element] = len(order)
    return order, parents


def _elements(
    layout: Layout, order: dict[HtmlElement, int], parents: list[int], makes: list[int]
) -> tuple[Elements, list[int]]:
    """Return the elements' figures, and a number for each one's path of tags from the root."""
    everything = range(len(layout.runs))
    held = [layout.boxes.get(element, everything) for element in order]
    siblings = Counter(zip(parents, makes, strict=True))
    depth, larger, twins, paths = [0], [0], [1], [0]
    known_paths: dict[tuple[int, str], int] = {}
    for element, number in list(order.items())[1:]:
        parent = parents[number]
        is_wrapped = held[number] == held[parent]
        depth.append(depth[parent] + (not is_wrapped))
        larger.append(larger[parent] if is_wrapped else parent)
        twins.append(max(siblings[parent, makes[number]], twins[parent] if is_wrapped else 1))
        paths.append(known_paths.setdefault((paths[parent], element.tag), len(known_paths) + 1))
    starts, stops = [numbers.start for numbers in held], [numbers.stop for numbers in held]
    return Elements(*map(np.array, (starts, stops, depth, larger, twins))), paths


def _inside(layout: Layout, weights: Totals) -> dict[str, Array]:
    tags = {tag: f"<{tag}>" for tag in _LANDMARKS}
    inside = {part: np.zeros(len(layout.runs)) for part in (*tags.values(), *HINTS)}
    before = (weights.before / weights.whole).tolist()
    telling = {names for names in set(layout.names.values()) if hints_in(names)}  # each role is a hint too
    for element, numbers in reversed(layout.boxes.items()):  # so that inner elements overwrite outer ones
        tag, names = element.tag, layout.names.get(element, "")
        parts = [tags[tag]] if tag in tags else []
        if names in telling and tag not in ("html", "body"):
            parts += _hints_of(layout, element, names)
            if role := _ROLES.get(element.get("role")):
                parts.append(tags[role])
        if parts and _fills_blocks(layout, element, numbers):
            for part in parts:
                inside[part][numbers.start : numbers.stop] = before[numbers.stop] - before[numbers.start]
    return inside


def _hints_of(layout: Layout, element: HtmlElement, names: str) -> frozenset[str]:
    """Return an element's hints, less those of an id that is only an anchor, as in `related-work`."""
    hints = hints_in(names)
    if anchor := element.get("id"):
        opening = layout.runs[layout.boxes[element].start]
        is_titled = opening.kind in ("heading", "term") and hints_in(anchor) == hints_in(opening.text[:100])
        is_anchor = element.tag in _LINES or (is_titled and element.find(".//form") is None)
        if is_anchor and opening.linked < 0.5:
            return hints_in(" ".join(name for name in names.split() if name != anchor))
    return hints


def _fills_blocks(layout: Layout, element: HtmlElement, numbers: range) -> bool:
    """Return whether an element is more than a few words in a sentence, or a span that colours code."""
    run = layout.runs[numbers.start]
    if len(numbers) > 1 or element is run.element:
        return True
    return run.kind != "code" and not run.level and layout.size(element) > 0.7 * len(run.text)
