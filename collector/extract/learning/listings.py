"""Finds how a listing divides into records, from a few of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple, TypeAlias

from lxml.html import HtmlElement

from collector.config.learned_rules import Rows
from collector.extract.learning.locating import Stretch
from collector.extract.learning.places import ExampleValue, ValueSearch, selectors, simple_selectors
from collector.extract.learning.templates import feature, likeness

_PLAINER = {"element": 1.0, "run": 0.9, "paragraph": 0.85, "line": 0.8}
_ALIKE = 0.4

Spot: TypeAlias = Stretch | HtmlElement  # of a value in the text, or in an attribute


class _RecordShape(NamedTuple):
    """The outward shape of a record, by which it is compared with the examples."""

    tags: frozenset[str]
    cells: int
    size: int
    box: str
    is_content: bool

    def resembles(self, example: _RecordShape) -> bool:
        """Return whether this record is shaped like an example's.

        A menu's items may look much like a list's, so more is asked of those in another kind of box.
        """
        alike = likeness(self.tags, example.tags)
        if self.cells != example.cells or not example.size / 12 <= self.size <= example.size * 30:
            return False
        if self.box == example.box:
            return alike >= _ALIKE
        return (
            alike >= 2 * _ALIKE and self.size > example.size / 2.5 and self.is_content >= example.is_content
        )


class Listing:
    """A page of many records, and the places on it where the examples' values stand."""

    def __init__(self, places: ValueSearch, examples: Sequence[dict[str, ExampleValue]]) -> None:
        self._places, self._finder = places, places.finder
        self._spots = [
            [spots for wanted in example.values() if (spots := self._spots_of(wanted))]
            for example in examples
        ]

    def scores(self) -> dict[Rows, tuple[float, float]]:
        """Score each way to divide the page: how well records hold the examples, and how many are alike."""
        candidates = dict.fromkeys(
            rows for spots in self._spots[:3] if spots for rows in self._divisions(spots)
        )
        return {rows: score for rows in candidates if (score := self._score(rows))}

    def records(self) -> list[int | None]:
        """Return the index of each example's record, as the page is now divided."""
        taken: list[int | None] = []
        for fields in self._spots:
            votes: Counter[int] = Counter()
            for spots in fields:
                holding = dict.fromkeys(index for index in map(self._record, spots) if index is not None)
                for index in holding:
                    votes[index] += 1000 + 100 // len(holding)  # a value that few records have says more
            best = [index for index, count in votes.most_common() if count == max(votes.values())]
            taken.append(next((index for index in best if index not in taken), None))
        return taken

    def _spots_of(self, wanted: ExampleValue) -> list[Spot]:
        return [*self._places.stretches(wanted), *(each for each, _ in self._places.in_attributes(wanted))]

    def _record(self, spot: Spot) -> int | None:
        if not isinstance(spot, Stretch):
            return self._finder.owner(spot)
        index = self._finder.record_at(spot.start)
        return index if index == self._finder.record_at(spot.end - 1) else None

    def _element(self, spot: Spot) -> HtmlElement:
        return self._finder.layout.holder(*spot) if isinstance(spot, Stretch) else spot

    def _start(self, spot: Spot) -> int:
        return (spot if isinstance(spot, Stretch) else self._finder.stretch(spot)).start

    def _divisions(self, fields: list[list[Spot]]) -> Iterator[Rows]:
        """Yield ways to divide the page, from the places where an example's values lie closest together."""
        groups = [
            [min(spots, key=lambda spot: abs(self._start(spot) - self._start(anchor))) for spots in fields]
            for anchor in min(fields, key=len)[:20]
        ]
        groups.sort(key=lambda group: max(map(self._start, group)) - min(map(self._start, group)))
        for group in groups[:2]:
            elements = [self._element(spot) for spot in sorted(group, key=self._start)]
            lineages = [list(islice([each, *each.iterancestors()], 8)) for each in elements]
            for element in dict.fromkeys(each for lineage in lineages for each in lineage):
                held = [lineage for lineage in lineages if element in lineage]
                if 2 * len(held) < len(lineages):
                    continue
                paths = _paths(element)
                yield from (Rows(css=css) for css in paths)
                if inner := [
                    lineage[lineage.index(element) - 1] for lineage in held if lineage[0] is not element
                ]:
                    yield from (Rows(css=f"{css}:has(> {_last(inner[-1])})") for css in paths)
            shared = next((each for each in lineages[0] if all(each in other for other in lineages)), None)
            if shared is not None:
                yield from (Rows(css=css, by=by) for css in _paths(shared) for by in ("paragraph", "line"))
                shown = [child for child in shared if child in self._finder.layout.spans]
                first = min(map(self._start, group))
                for opener in [child for child in shown if self._start(child) <= first][-3:]:
                    yield from (Rows(css=css, by="run") for css in _paths(opener))
            yield from _table_runs(lineages)

    def _score(self, rows: Rows) -> tuple[float, float] | None:
        finder = self._finder
        finder.divide(rows)
        known = [
            (fields, index)
            for fields, index in zip(self._spots, self.records(), strict=True)
            if index is not None
        ]
        if not known:
            return None
        held = sum(
            self._held(spots, index, fields) / len(fields) for fields, index in known for spots in fields
        )
        shapes = self._shapes()
        models = [shapes[index] for _, index in known[:5]]
        alike = sum(any(shape.resembles(model) for model in models) for shape in shapes if shape.size)
        unlike = sum(shape.size > 0 for shape in shapes) - alike
        return round(held, 3), (alike - unlike) * _PLAINER[rows.by] - len(rows.css) / 1000

    def _held(self, spots: list[Spot], index: int, fields: list[list[Spot]]) -> bool:
        """Return whether the value is in the record, or in a heading that several records share."""
        if index in map(self._record, spots):
            return True
        earlier = [spot for spot in spots if self._start(spot) < self._finder.records[index].start]
        if not earlier or self._record(heading := max(earlier, key=self._start)) is not None:
            return False
        inside = [spot for other in fields for spot in other if self._record(spot) == index]
        return self._count(heading) <= 0.7 * min(self._count(spot, closely=True) for spot in inside)

    def _count(self, spot: Spot, *, closely: bool = False) -> int:
        """Return how many of the page's elements have the same path as this one.

        Nested boxes share a path, and a record may have a badge for its number and another for its kind.
        So `closely` counts only those of the same class, and with figures if this one has any.
        """
        lineage = list(islice([element := self._element(spot), *element.iterancestors()], 4))
        path = " > ".join(
            _last(each) if each.tag == "td" else simple_selectors(each)[-1] for each in reversed(lineage)
        )
        found = [each for each, _ in self._finder.matches(path)]
        if not closely:
            return len(found)
        alike = (each for each in found if _class(each) == _class(element))
        return sum(_has_figures(each) >= _has_figures(element) for each in alike)

    def _shapes(self) -> list[_RecordShape]:
        finder = self._finder
        tags: list[Counter[str]] = [Counter() for _ in finder.records]
        for element, index in finder.owners.items():
            if element in finder.layout.spans:
                tags[index].update({str(element.tag), simple_selectors(element)[0].partition("#")[0]})
        shapes = []
        for record, held, top in zip_longest(finder.records, tags, finder.tops):
            block = finder.source.blocks.get(finder.layout.block_at(record.start))
            if top is None and block:
                top = finder.layout.runs[block.number].element
            box = None if top is None else top.getparent()
            cells = len(top.findall("td")) if top is not None and top.tag == "tr" else 0
            size = sum(len(part.strip()) for part in finder.layout.parts[slice(*record)])
            where = "" if box is None else feature(box)
            shapes.append(
                _RecordShape(frozenset({"", *held}), cells, size, where, bool(block and block.content))
            )
        return shapes


def _class(element: HtmlElement) -> list[str]:
    return str(element.get("class", "")).split()[:1]


def _has_figures(element: HtmlElement) -> bool:
    return any(map(str.isdecimal, element.text_content()))


def _table_runs(lineages: list[list[HtmlElement]]) -> Iterator[Rows]:
    """Yield divisions for records that take two rows of a table.

    Such a record opens with the row that has cells which the other lacks.
    """
    rows = [row for lineage in lineages for row in [each for each in lineage if each.tag == "tr"][:1]]
    for row in dict.fromkeys(rows):
        if (following := row.getnext()) in rows:
            theirs = set(map(_last, following.iterchildren("*")))
            own = [cell for cell in map(_last, row.iterchildren("*")) if cell not in theirs][:1]
            yield from (Rows(css=f"{css}:has(> {cell})", by="run") for css in _paths(row) for cell in own)


def _paths(element: HtmlElement) -> list[str]:
    """Return selectors for a record's element, without those that go by its own position."""
    return [css for css in selectors(element) if ":nth" not in css.rpartition(" ")[2]]


def _last(child: HtmlElement) -> str:
    """Return a selector for a child that a record has, and a heading among the records lacks."""
    before = sum(1 for _ in child.itersiblings("td", preceding=True))
    return f"td:nth-of-type({before + 1})" if child.tag == "td" else simple_selectors(child)[0]
