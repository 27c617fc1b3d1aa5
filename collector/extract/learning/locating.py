"""Follows a learned rule on a page. What it finds is the page's own text, with the place where it stands."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

from lxml.html import HtmlElement
from msgspec import structs

from collector import urls
from collector.config.learned_rules import Locator, Rows
from collector.extract.claims import Found
from collector.extract.embedded.selectors import select_visible
from collector.extract.embedded.source import Source
from collector.extract.embedded.values import as_field_type
from collector.extract.fields import Field, Rule
from collector.extract.learning.facts import Fact, facts_of, outline
from collector.extract.learning.struck import is_figure, signs_of, struck_figures
from collector.page.agents import addresses_agents
from collector.page.characters import LINE_BREAK, tidy, tidy_lines
from collector.page.marks import base_url
from collector.page.parse import Parsed
from collector.page.read import read_document
from collector.privacy.urls import shown_url
from collector.values import Json, Schema

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
LABEL_TAGS = (*HEADINGS[1:], "th", "dt", "b", "strong", "label")
LONGEST_LABEL = 60
ADDRESSES = ("href", "src", "data-src")

_BETWEEN_BLOCKS = "\n\n"
_NO_LETTER = re.compile(r"[\W_]+")
_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W_]")
# The opening of a pattern that passes so many separators.
PASSES = re.compile(r"\^(?:\(\?:)?\.\*\??((?:\\.|[^\\()\[|*+?])+)")

T = TypeVar("T")
Match = tuple[HtmlElement, str | None]  # with the attribute that is asked for


@lru_cache(maxsize=2048)
def letters(text: str) -> str:
    """Return a text's letters and digits in lower case, since people and markup differ in all the rest."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFKD", text).casefold())


def label_key(text: str) -> str:
    """Return the form in which labels are compared, so that "Author" equals "Authors"."""
    return letters(text).removesuffix("s")


def key_of(value: Json) -> str:
    """Return a key that is equal for values which count as the same."""
    if isinstance(value, list):
        return "\n".join(map(key_of, value))
    if isinstance(value, str):
        return letters(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"={value}" if isinstance(value, int) else f"={value:.15g}"


class Stretch(NamedTuple):
    """A range of indexes into `Layout.parts`."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Snippet:
    """Verbatim pieces of consecutive blocks, or else of one fact in the markup."""

    pieces: tuple[tuple[int, str], ...]
    metadata_key: str | None = None
    node: int | None = None  # the place of its first text node, until it is cut

    @property
    def text(self) -> str:
        return _BETWEEN_BLOCKS.join(text for _, text in self.pieces)

    def cut(self, start: int, end: int) -> Snippet:
        kept, at = [], 0
        for number, text in self.pieces:
            if piece := text[max(0, start - at) : max(0, end - at)].strip():
                kept.append((number, piece))
            at += len(text) + len(_BETWEEN_BLOCKS)
        return Snippet(tuple(kept), self.metadata_key)

    def without_colon(self) -> Snippet:
        """Return the snippet without a leading colon, which a label may leave outside its element."""
        return self.cut(1, len(self.text)) if self.text.startswith((":", "：")) else self

    def split(self, separator: str) -> list[Snippet]:
        parts = ((number, part.strip()) for number, text in self.pieces for part in text.split(separator))
        return [Snippet((part,), self.metadata_key) for part in parts if _LETTER.search(part[1])]


class Finder:
    """One page, divided into records. A rule is followed within one of them, which is named by its index."""

    def __init__(self, parsed: Parsed, schema: Schema) -> None:
        reading = read_document(parsed, marks="all" if Field.root(schema).has_markdown else "none")
        self.source = Source(reading, with_sponsored=Rule.of(schema).sponsored == "include")
        self.layout = reading.layout
        self._selected: dict[str, list[Match]] = {}
        self._snippets: dict[tuple[Stretch, bool], Snippet] = {}
        self.divide(None)

    def divide(self, rows: Rows | None) -> None:
        """Divide the page into records by `rows`. With None, the whole page is one record."""
        self.rows = rows
        self.owners: dict[HtmlElement, int] = {}
        self._grouped: dict[str, dict[int, list[Match]]] = {}
        self.tops: list[HtmlElement] = []  # the element that opens each record, where one does
        if rows is None:
            self.records = [Stretch(0, len(self.layout.parts))]
            return
        tops = [element for element, _ in self.matches(rows.css) if element in self.layout.spans]
        if rows.by in ("paragraph", "line"):
            self.records = sorted({each for top in tops for each in self._paragraphs(top, rows.by)})
            for element, (start, end) in self.layout.spans.items():
                if (index := self.record_at(start)) is not None and end <= self.records[index].end:
                    self.owners[element] = index
            return
        self.records, self.tops, firsts = [], tops, set(tops)
        for top in tops:
            members = [top]
            for sibling in top.itersiblings() if rows.by == "run" else ():
                if sibling in firsts:
                    break
                members.append(sibling)
            start, end = self.layout.spans[top]
            if rows.by == "run":
                end = self.layout.spans.get(top.getparent(), (start, end))[1]
            self.owners |= {inner: len(self.records) for member in members for inner in member.iter()}
            self.records.append(Stretch(start, end))
        # A record ends where the next begins, even if an unclosed tag has put that one inside it.
        self.records[:-1] = [Stretch(a.start, min(a.end, b.start)) for a, b in pairwise(self.records)]

    def record_at(self, part: int) -> int | None:
        """Return the index of the record that holds a part of the layout, if any does."""
        index = bisect_right(self.records, part, key=lambda record: record.start) - 1
        return index if index >= 0 and part < self.records[index].end else None

    def owner(self, element: HtmlElement) -> int | None:
        """Return the index of the record that holds an element, if any does."""
        return self.owners.get(element) if self.rows else 0

    def matches(self, css: str) -> list[Match]:
        if css not in self._selected:
            self._selected[css] = select_visible(self.source, self.layout.root, css)
        return self._selected[css]

    def find(self, locator: Locator, field: Field, record: int) -> list[Found]:
        """Return the typed values that a rule finds: a list's items, or else rivals for a single field."""
        field = field.single
        snippets = self._cut(locator, record)
        if field.kind in ("number", "integer") and self.struck and not locator.struck:
            # The first number after a struck-out one may be the saving, and not the price.
            whole = self._cut(structs.replace(locator, struck=True), record)
            snippets = [each for each in snippets if each in whole or is_figure(each.text)]
        is_cut = bool(locator.pattern)
        return [self.found(each, field, is_cut=is_cut) for each in snippets if _LETTER.search(each.text)]

    def _cut(self, locator: Locator, record: int) -> list[Snippet]:
        snippets = self.snippets(locator, record)
        if locator.line:
            snippets = [line for each in snippets for line in _nth(each.split("\n"), locator.line)]
        if locator.pattern:
            snippets = [
                each.cut(*match.span(match.lastindex or 0))
                for each in snippets
                for match in re.finditer(locator.pattern, each.text, re.M)
            ]
        if locator.split:
            snippets = [part for each in snippets for part in each.split(locator.split)]
        return snippets

    def found(self, snippet: Snippet, field: Field, *, is_cut: bool = False) -> Found:
        """Turn a snippet into a value of the field's type, with its evidence."""
        text, blocks = snippet.text, tuple(number for number, _ in snippet.pieces)
        if key := snippet.metadata_key:
            found = Found(text, text, "markup", metadata_key=key)
            if key.partition("@")[2] in ADDRESSES:
                found = replace(found, value=self.address(text), quote=shown_url(text))
        elif (
            field.kind == "string"
            and (len(blocks) > 1 or field.is_markdown)
            and all(piece == self.source.blocks[number].text for number, piece in snippet.pieces)
        ):
            found = Found(text, "", "copied", blocks)
        else:
            found = Found(text, text, "pattern" if is_cut else "selector", blocks)
        found = as_field_type(found, field, self.source)
        if self.struck and len(blocks) == 1 and not key and found.quote == text:
            block = self.source.blocks.get(blocks[0])
            if block and any(mark.kind == "struck" for mark in block.marks) and text not in block.text:
                return replace(found, quote=block.text)  # a quote has no gap where a figure was left out
        return found

    def address(self, written: str) -> str:
        return shown_url(urls.resolve(self._base, written, keep_route=True) or written)

    def snippets(self, locator: Locator, record: int) -> list[Snippet]:
        """Return the texts that a rule finds, before its `line`, `pattern` and `split` cut them."""
        found = [each for each in _nth(self._all(locator, record), locator.nth) if each.pieces]
        if locator.join and found and (key := found[0].metadata_key):
            return [Snippet(((0, ", ".join(dict.fromkeys(each.text for each in found))),), key)]
        if locator.join and found:
            return [Snippet(tuple(dict.fromkeys(piece for each in found for piece in each.pieces)))]
        return found

    def among(self, locator: Locator, record: int) -> int:
        """Return how many things there are where a rule counts places.

        If that number changes, the rule's place may hold another field's value.
        """
        count = len(self._all(locator, record)) if locator.nth else 0
        if locator.line:
            count += sum(len(each.split("\n")) for each in self.snippets(locator, record))
        if sign := PASSES.match(locator.pattern or ""):
            count += sum(len(re.findall(sign[1], each.text)) for each in self.snippets(locator, record)[:1])
        matches = self.within(locator.css, record) if locator.css else []
        for element, _ in matches[:1]:
            steps = zip(
                reversed((locator.css or "").split(" > ")), [element, *element.iterancestors()], strict=False
            )
            counted = [each for step, each in steps if ":nth" in step][:2]
            count += sum(map(_of_its_kind, counted))
            count += len(self.text_nodes(self.stretch(element))) if locator.node else 0
        return count

    def _all(self, locator: Locator, record: int) -> list[Snippet]:
        if locator.metadata:
            key = locator.metadata
            stated = outline(self.facts, key) if locator.outline else self.facts.get(key, [])
            return [Snippet(((0, text),), key) for _, key, text in stated if not addresses_agents(text)]
        whole = self.records[record]
        stretches = [whole]
        if locator.label:
            after = self._after_element if locator.label_css else self._after_text
            stretches = list(after(locator, record))
        if not locator.css:
            found = [self._text(stretch, locator) for stretch in stretches]
        elif locator.above:
            everywhere = self.matches(locator.css)
            place = bisect_left(everywhere, whole.start, key=lambda match: self.stretch(match[0]).start)
            found = [
                self._read(match, len(self.layout.parts), locator)
                for match in everywhere[:place][-1:]
                if not (self.within(locator.css, record) or self._has_twin(match[0], record))
            ]
        else:
            found = [
                self._read(match, whole.end, locator)
                for match in self.within(locator.css, record)
                if not locator.label or any(_holds(each, self.stretch(match[0])) for each in stretches)
                if not locator.column or label_key(self.column(match[0])) == label_key(locator.column)
            ]
        return [each.without_colon() for each in found] if locator.label else found

    def _has_twin(self, element: HtmlElement, record: int) -> bool:
        """Return whether the record has an element of this class itself.

        If so, the one before the record is its neighbour's, and no heading.
        """
        name = self.owner(element) is not None and element.get("class")
        return bool(name) and any(each.get("class") == name for each, _ in self.within("[class]", record))

    def text_nodes(self, stretch: Stretch) -> list[int]:
        """Return the indexes of a stretch's text nodes that have a letter or digit."""
        return self._worded[bisect_left(self._worded, stretch.start) : bisect_left(self._worded, stretch.end)]

    def stretch(self, element: HtmlElement) -> Stretch:
        return Stretch(*self.layout.spans.get(element, (0, 0)))

    def snippet(self, stretch: Stretch, *, as_it_holds: bool = False) -> Snippet:
        """Return the text of a stretch, from those of its blocks that may serve as evidence.

        With `as_it_holds`, struck-out figures are left out.
        """
        if (stretch, as_it_holds) not in self._snippets:
            layout, pieces = self.layout, []
            for number in range(layout.block_at(stretch.start), len(layout.runs)):
                run = layout.runs[number]
                if run.start >= stretch.end:
                    break
                within = range(max(stretch.start, run.start), min(stretch.end, run.end))
                parts = [layout.parts[at] for at in within if not (as_it_holds and at in self.struck)]
                is_whole = len(parts) == run.end - run.start and not run.cells
                text = run.text if is_whole else tidy_lines("".join(parts))
                if text and number in self.source.blocks:
                    pieces.append((number, text))
            node = next(iter(self.text_nodes(stretch)), None)
            self._snippets[stretch, as_it_holds] = Snippet(tuple(pieces), node=node)
        return self._snippets[stretch, as_it_holds]

    def column(self, element: HtmlElement) -> str:
        """Return the heading of the table column in which an element lies."""
        run = self.layout.runs[numbers[0]] if (numbers := self.layout.numbers(element)) else None
        if not (run and run.columns):
            return ""
        cell = next((each for each in (element, *element.iterancestors()) if each in run.columns), None)
        headings = self._headings.get(run.table, ())
        if cell is None or headings is run.cells or run.columns[cell] >= len(headings):
            return ""
        return headings[run.columns[cell]]

    @cached_property
    def _worded(self) -> list[int]:
        return [at for at, part in enumerate(self.layout.parts) if _LETTER.search(part)]

    @cached_property
    def _labels(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for at in self._worded:
            if len(text := self.layout.parts[at].strip()) <= LONGEST_LABEL:
                places[label_key(text)].append(at)
        return places

    @cached_property
    def _headings(self) -> dict[int | None, tuple[str, ...]]:
        """Return each table's headings. With no header cells, a row of words above figures serves."""
        blocks = self.source.page.blocks
        plain = {
            first.table: first.cells
            for before, first, second in zip((None, *blocks), blocks, blocks[1:], strict=False)
            if first.table == second.table and (before is None or before.table != first.table)
            if 1 < len(first.cells) == len(second.cells) and not _DIGIT.search(first.text)
            if 2 * sum(bool(_DIGIT.search(cell)) for cell in second.cells) > len(second.cells)
        }
        return plain | {block.table: block.cells for block in reversed(blocks) if block.is_header}

    @cached_property
    def facts(self) -> dict[str, list[Fact]]:
        return facts_of(self.layout.root)

    @cached_property
    def _base(self) -> str:
        return base_url(self.layout.root, self.source.page.url)

    def within(self, css: str, record: int) -> list[Match]:
        """Return a selector's matches in one record."""
        if css not in self._grouped:
            self._grouped[css] = defaultdict(list)
            for match in self.matches(css):
                if (owner := self.owner(match[0])) is not None:
                    self._grouped[css][owner].append(match)
        return self._grouped[css][record]

    def _read(self, match: Match, limit: int, locator: Locator) -> Snippet:
        element, attribute = match
        if attribute is None:
            start, end = self.stretch(element)
            return self._text(Stretch(start, min(end, limit)), locator)
        text = tidy(element.get(attribute.lower(), ""))
        if not text or addresses_agents(text) or self.layout.lies_within(element, self.source.barred):
            return Snippet(())
        return Snippet(((0, text),), f"{element.tag}@{attribute}")

    def _text(self, stretch: Stretch, locator: Locator) -> Snippet:
        """Return what a rule reads in a stretch. A struck-out figure gives way to the one beside it."""
        if locator.node:
            at = next(iter(_nth(self.text_nodes(stretch), locator.node)), None)
            stretch = Stretch(0, 0) if at is None else Stretch(at, at + 1)
        if locator.struck or not self.struck:
            return self.snippet(stretch)
        if self.is_struck(stretch):
            stretch = self._successor(self.struck[self.text_nodes(stretch)[0]])
        return self.snippet(stretch, as_it_holds=True)

    @cached_property
    def struck(self) -> dict[int, HtmlElement]:
        return struck_figures(self.layout)

    def is_struck(self, stretch: Stretch) -> bool:
        """Return whether all the words of a stretch lie in struck-out figures."""
        return bool(nodes := self.text_nodes(stretch)) and all(at in self.struck for at in nodes)

    def _successor(self, former: HtmlElement) -> Stretch:
        """Return the one like figure that stands right beside a struck-out one, or an empty stretch."""
        own = self.stretch(former)
        box = next((each for each in former.iterancestors() if self._has_more_than(each, own)), former)
        if box.tag in ("tr", "ul", "ol", "body"):  # whose children are values of their own
            return Stretch(0, 0)
        start, end = self.stretch(box)
        beside = self.text_nodes(Stretch(start, own.start))[-1:] + self.text_nodes(Stretch(own.end, end))[:1]
        found = []
        for at in beside:
            holders = (each for each in map(self.stretch, box) if each.start <= at < each.end)
            stretch = next(holders, Stretch(at, at + 1))
            is_like = signs_of(self.snippet(stretch).text) == signs_of(self.layout.text(former))
            if is_like and at not in self.struck and self.record_at(at) == self.record_at(own.start):
                found.append(stretch)
        return found[0] if len(found) == 1 else Stretch(0, 0)

    def _has_more_than(self, element: HtmlElement, inner: Stretch) -> bool:
        return len(self.text_nodes(self.stretch(element))) > len(self.text_nodes(inner))

    def _after_text(self, locator: Locator, record: int) -> Iterator[Stretch]:
        """Yield the text node after each occurrence of the label.

        It is passed over if it is another label, as it is where a value was left blank.
        """
        whole, labels = self.records[record], self._labels.get(label_key(locator.label or ""), [])
        for at in labels[bisect_left(labels, whole.start) : bisect_left(labels, whole.end)]:
            for after in self._worded[(index := bisect_right(self._worded, at)) : index + 1]:
                if after < whole.end and not self._is_label(after, like=at):
                    yield Stretch(after, after + 1)

    def _is_label(self, part: int, like: int) -> bool:
        one, other = (self.layout.holder(at, at + 1) for at in (part, like))
        is_alike = one.tag in LABEL_TAGS and _is_next_label(other, one)
        row = next(other.iterancestors("tr", "li"), None)
        is_beyond = row is not None and part >= self.stretch(row).end
        return is_alike or is_beyond or self.layout.parts[part].rstrip().endswith((":", "："))

    def _after_element(self, locator: Locator, record: int) -> Iterator[Stretch]:
        """Yield the stretch from each label to the next of its kind, or else to the end of its parent."""
        wanted = label_key(locator.label or "")
        for label, _ in self.within(locator.label_css or "", record):
            if self.layout.size(label) > LONGEST_LABEL or label_key(self.layout.text(label)) != wanted:
                continue
            start, end = self.stretch(label).end, self.stretch(label.getparent()).end
            shown = (sibling for sibling in label.itersiblings() if sibling in self.layout.spans)
            for count, sibling in enumerate(shown):
                # A label and its value may be cells that look alike.
                is_value = (
                    count == 0 and label.tag in ("td", "div", "span", "p") and not letters(label.tail or "")
                )
                if _is_next_label(label, sibling) and not is_value:
                    end = self.stretch(sibling).start
                    break
            yield Stretch(start, min(end, self.records[record].end))

    def _paragraphs(self, element: HtmlElement, by: str) -> Iterator[Stretch]:
        start, end = self.stretch(element)
        for number in self.layout.numbers(element):
            run = self.layout.runs[number]
            first, last = max(start, run.start), min(end, run.end)
            breaks = [
                at + 1 for at in range(first, last) if by == "line" and self.layout.parts[at] == LINE_BREAK
            ]
            yield from (Stretch(a, b) for a, b in pairwise([first, *breaks, last]) if a < b)


def _nth(snippets: list[T], place: int) -> list[T]:
    """Return the item at a place that counts from 1 or back from -1, as a list. Place 0 keeps them all."""
    if not place:
        return snippets
    return [snippets[place - 1 if place > 0 else place]] if abs(place) <= len(snippets) else []


def _of_its_kind(element: HtmlElement) -> int:
    siblings = chain(element.itersiblings(), element.itersiblings(preceding=True))
    return 1 + sum(each.tag == element.tag for each in siblings)


def _holds(outer: Stretch, inner: Stretch) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _is_next_label(label: HtmlElement, sibling: HtmlElement) -> bool:
    if label.tag in HEADINGS:
        return sibling.tag in HEADINGS[: HEADINGS.index(label.tag) + 1]
    return bool(sibling.tag == label.tag and sibling.get("class") == label.get("class"))
