"""Fills fields for which the schema says where to look, with `x-css`, `x-json`, `x-pattern` or `x-each`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import ada_url
from lxml.html import HtmlElement

from collector.config.schema_fields import compile_css, is_json_path
from collector.extract.claims import Finding, Found, Row, letters_in, unnested
from collector.extract.embedded.json_values import JsonNode, JsonReader
from collector.extract.embedded.source import Source
from collector.extract.embedded.values import as_field_type
from collector.extract.fields import Field
from collector.extract.markdown import as_text
from collector.page.agents import addresses_agents
from collector.page.blocks import Metadatum
from collector.page.characters import tidy
from collector.page.marks import base_url
from collector.privacy.urls import shown_url

_ONLY_MARKUP = frozenset({"meta", "link", "title"})
_HOLDS_ADDRESS = re.compile(r"@(?:(?:data-(?:lazy-)?)?(?:href|src)|data-url|action|poster|cite)$", re.I)
_MOST_RIVALS = 5
_LONGEST_COUNTED = 5000  # characters of a block in which a quote's place is counted out


@dataclass(frozen=True)
class SelectorScope:
    """Where a selector starts: the page, or one of the items that an `x-each` found."""

    at: HtmlElement | JsonNode
    peers: frozenset[HtmlElement] = frozenset()  # the other items: a reply's text is not its parent's

    def owns(self, element: HtmlElement) -> bool:
        return not self.peers or element not in self._inner_items

    @cached_property
    def _inner_items(self) -> set[HtmlElement]:
        """Return the peers inside this one, with all that they hold."""
        found = set()
        for element in () if isinstance(self.at, JsonNode) else self.at.iterdescendants():
            if element in self.peers or element.getparent() in found:
                found.add(element)
        return found


def select_visible(source: Source, scope: HtmlElement, css: str) -> list[tuple[HtmlElement, str | None]]:
    """Return a CSS selector's matches that are not hidden, in the page's order."""
    spans = source.layout.spans
    matches = [(element, attribute) for xpath, attribute in compile_css(css) for element in xpath(scope)]
    shown = [match for match in dict.fromkeys(matches) if match[0] in spans or match[0].tag in _ONLY_MARKUP]
    return sorted(shown, key=lambda match: spans.get(match[0], (0, 0))[0])


class Selection:
    """Runs a schema's selectors on one page."""

    def __init__(self, source: Source, json: JsonReader) -> None:
        self._source, self._json = source, json
        self.page = SelectorScope(source.layout.root)
        self._of_page: dict[int, Finding | None] = {}  # by the field's id, so that no row looks again

    def items(self, scope: SelectorScope, each: str) -> list[SelectorScope]:
        """Return a scope for each item that an `x-each` finds."""
        if is_json_path(each):
            return [
                SelectorScope(node) for node in self._json.select(scope.at, each) if node.value is not None
            ]
        source = self._source
        elements = [
            element
            for element, _ in select_visible(source, scope.at, each)
            if (scope is self.page or (element is not scope.at and scope.owns(element.getparent())))
            and (source.pieces(element) or not source.layout.numbers(element))
        ]
        peers = frozenset(elements)
        return [SelectorScope(element, peers) for element in elements]

    def row(self, scope: SelectorScope, fields: list[Field], of_page: Row | None = None) -> Row:
        """Return the findings for one item, or none if it has only what it takes from the page."""
        row = {field.name: found for field in fields if (found := self.finding(scope, field))}
        own = [field.name for field in fields if not field.from_page]
        return row | (of_page or {}) if scope is self.page or not own or row.keys() & own else {}

    def finding(self, scope: SelectorScope, field: Field) -> Finding | None:
        """Return what a field's selectors find in a scope, shaped as the field is."""
        if field.from_page and scope is not self.page:
            if id(field) not in self._of_page:
                self._of_page[id(field)] = self.finding(self.page, field)
            return self._of_page[id(field)]
        if field.kind == "object":
            return self.row(scope, list(field.children.values()))
        if each := field.definition.get("x-each"):
            return [found for item in self.items(scope, each) if (found := self.finding(item, field.item))]
        texts = list(self._texts(scope, field))
        if field.copied and len(texts) > 1 and not field.definition.get("x-first"):
            texts = self._joined(texts)
        values = (self._typed(text, field.single) for text in texts)
        if field.kind == "array":
            return list(values)
        first = next(values, None)
        if first is None or field.definition.get("x-first"):
            return first
        others = islice((other for other in values if other.value != first.value), _MOST_RIVALS)
        rivals = {repr(other.value): other for other in (*first.rivals, *others)}
        return replace(first, rivals=tuple(rivals.values()))

    def _texts(self, scope: SelectorScope, field: Field) -> Iterable[Found]:
        source, at, single = self._source, scope.at, field.single
        css, path, pattern = map(field.definition.get, ("x-css", "x-json", "x-pattern"))
        texts: Iterable[Found]
        if path or isinstance(at, JsonNode):
            as_written = replace(single, definition={}) if pattern else single
            texts = self._json.values(self._json.select(at, path or "$", css), as_written)
        elif css or not pattern:
            matches = select_visible(source, at, css) if css else [(at, None)]
            texts = filter(None, (_read(source, field, *match) for match in matches if scope.owns(match[0])))
        else:
            own = (piece for piece in source.pieces(at) if self._is_own(scope, piece[0]))
            texts = (Found(text, text, "pattern", (number,)) for number, text in own)
        if not pattern:
            return (_one_value(source, text, single) for text in texts)
        return (found for text in texts for part in _by_block(source, text) for found in _cut(part, pattern))

    def _is_own(self, scope: SelectorScope, block: int) -> bool:
        layout = self._source.layout
        return len(layout.numbers(scope.at)) == 1 or scope.owns(layout.runs[block].element)

    def _joined(self, texts: list[Found]) -> list[Found]:
        if all(text.method == "json" and isinstance(text.value, str) for text in texts):
            flags = tuple(flag for text in texts for flag in text.flags)
            whole = "\n\n".join(text.value for text in texts)
            blocks = tuple(n for text in texts for n in text.blocks)
            return [replace(texts[0], value=whole, quote="", blocks=blocks, flags=flags)]
        if all(text.method != "pattern" and text.blocks and not text.json_path for text in texts):
            numbers = sorted({number for text in texts for number in text.blocks})
            return [copy_blocks(self._source, numbers, min(text.nesting for text in texts))]
        return texts

    def _typed(self, found: Found, field: Field) -> Found:
        is_link = found.method == "selector" and _HOLDS_ADDRESS.search(found.metadata_key or "")
        is_address = is_link or field.definition.get("format") in ("uri", "iri", "url")
        is_text = field.kind == "string" and isinstance(found.value, str)
        if is_address and is_text and (found.metadata_key or found.json_path):
            with suppress(ValueError):  # what is no address stays as it is written
                address = shown_url(ada_url.join_url(self._base, found.value))
                return replace(found, value=address, quote=shown_url(found.quote))
        return as_field_type(found, field, self._source)

    @cached_property
    def _base(self) -> str:
        return base_url(self._source.layout.root, self._source.page.url)


def _cut(text: Found, pattern: str) -> Iterator[Found]:
    for match in re.finditer(pattern, text.value) if isinstance(text.value, str) else ():
        value = next((group for group in match.groups() if group), "") if match.re.groups else match[0]
        if value.strip():
            quote = match[0] if value in match[0] else text.value  # a group in a look-ahead
            quote = text.quote if text.json_path and text.quote else quote  # it may have the key as a label
            before = text.letters_before
            if (
                quote is not text.value
                and text.blocks
                and not text.json_path
                and match.start() < _LONGEST_COUNTED
            ):
                before = (before or 0) + letters_in(text.value[: match.start()])
            yield replace(
                text, value=value.strip(), quote=quote.strip(), method="pattern", letters_before=before
            )


def _by_block(source: Source, found: Found) -> list[Found]:
    if len(found.blocks) < 2:
        return [found]
    texts = ((number, source.blocks[number].text) for number in found.blocks)
    return [Found(text, text, "selector", (number,)) for number, text in texts]


def _one_value(source: Source, found: Found, field: Field) -> Found:
    """Narrow several blocks to the first with a digit, since a number or a date needs its own quote."""
    if len(found.blocks) < 2 or (field.kind == "string" and "format" not in field.definition):
        return found
    return next((part for part in _by_block(source, found) if re.search(r"\d", part.value)), found)


def _read(source: Source, field: Field, element: HtmlElement, attribute: str | None) -> Found | None:
    if attribute or element.tag in _ONLY_MARKUP:
        return _read_markup(source, element, attribute)
    pieces = source.pieces(element)
    is_whole = bool(pieces) and pieces[0][1] == source.blocks[pieces[0][0]].text
    nesting = sum(1 for _ in element.iterancestors("li", "blockquote"))
    if len(pieces) > 1 or (is_whole and field.has_markdown):
        return copy_blocks(source, [number for number, _ in pieces], nesting)
    if not pieces:
        return None
    (number, text), layout, before = pieces[0], source.layout, None
    if not is_whole and len(layout.runs[number].text) < _LONGEST_COUNTED:
        before = letters_in("".join(layout.parts[layout.runs[number].start : layout.spans[element][0]]))
    return Found(text, text, "selector", (number,), nesting=nesting, letters_before=before)


def _read_markup(source: Source, element: HtmlElement, attribute: str | None) -> Found | None:
    text = tidy((element.get(attribute.lower()) if attribute else element.get("content", element.text)) or "")
    if not text or addresses_agents(text) or source.layout.lies_within(element, source.barred):
        return None
    fact = Metadatum(f"{element.tag}@{attribute}" if attribute else str(element.tag), text)
    source.cited[fact] = None
    return Found(text, text, "selector", metadata_key=fact.key)


def copy_blocks(source: Source, numbers: list[int], nesting: int = 0) -> Found:
    """Return whole blocks as one value."""
    blocks = unnested([source.blocks[number] for number in numbers], nesting)
    return Found(as_text(blocks), "", "copied", tuple(numbers), nesting=nesting)
