"""Reads values from JSON: a JSON answer, what a page embeds, and what its scripts fetched."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from html import unescape

from lxml.html import HtmlElement

from collector.config.schema_fields import compile_css, compile_path
from collector.config.table_file import plain_name
from collector.errors import UnreadablePage
from collector.extract.claims import Found
from collector.extract.embedded.source import Source, found_in_text
from collector.extract.fields import Field
from collector.extract.markdown import as_markdown, as_text
from collector.extract.masking import masked_page
from collector.page.agents import addresses_agents
from collector.page.characters import smuggled, well_formed, without_invisible
from collector.page.locales.numbers import as_json
from collector.page.parse import Parsed
from collector.page.read import read_document
from collector.privacy.masking import find_details
from collector.privacy.urls import shown_url
from collector.privacy.values import Masker
from collector.values import Document, Json

UNREADABLE_JSON = "unreadable-json"

_LONGEST_QUOTE = 300  # a longer value is its own evidence
_MOST_ASSIGNMENTS = 200  # tried in one script, since each failure costs a pass over it
_ASSIGNMENT = re.compile(r"""[\w$\]]\s{0,9}=\s*(?=\{\s*"|\[\s*[\[{"])""")
_OPENING = re.compile(r"\ufeff?\s*(?:\)\]\}',?|while\(1\);|for ?\(;;\);|<!--)?\s*(?=[\[{])")
_TAG = re.compile(r"</[a-z][a-z0-9-]{0,30}>|<(?:br|hr|p)\s?/?>|<(?:img|p|div|span)\s+[\w-]+[=>]|<!--", re.I)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]{1,30});", re.I)
_NOT_DATA = re.compile(r"(?:image|font|audio|video)/|text/css")
_LAST_UNIX_SECOND = 10**11  # a larger time is in milliseconds
_ZERO = re.compile(r"-?[0.]+(?:[eE].*)?")  # and not a number that is too small for a float
_INDEX = re.compile(r"\[\d+\]")
_NO_VALUE = ("", "null", "[]", "{}")


class _Decimal(float):
    """A float that keeps its spelling, so that it can be quoted."""

    def __init__(self, written: str) -> None:
        self.written = written


_DECODER = json.JSONDecoder(parse_float=_Decimal, parse_constant=lambda _: None, strict=False)


@dataclass(frozen=True, slots=True)
class JsonNode:
    """A value in a JSON document, with the path that leads to it."""

    value: Json
    place: str | None  # the element or URL that holds its document; None if that is the page itself
    path: str = "$"
    steps: tuple[str | int, ...] = ()

    def query(self, path: str) -> Iterator[JsonNode]:
        from jsonpath import JSONPathError

        # The library takes a string for a document that it has yet to parse.
        data = json.dumps(self.value) if isinstance(self.value, str) else self.value
        try:
            for match in compile_path(path).finditer(data):
                yield JsonNode(match.obj, self.place, self.path + match.path[1:], self.steps + match.parts)
        except (JSONPathError, RecursionError) as error:
            raise UnreadablePage("too-complex", f"{path} cannot be followed: {error.args[0]}") from None


class JsonReader:
    """Follows JSONPaths in all the JSON of one page."""

    def __init__(self, source: Source, parsed: Parsed, masker: Masker) -> None:
        self._source, self._parsed, self._masker = source, parsed, masker
        self._embedded: dict[tuple[HtmlElement, str | None], list[JsonNode]] = {}
        self.flags: set[str] = set()

    def select(
        self, scope: HtmlElement | JsonNode, path: str, holder: str | None = None
    ) -> Iterator[JsonNode]:
        """Yield the nodes that a JSONPath finds.

        A page often has the same data twice, so what an earlier document gave is not given again.
        """
        documents = [scope] if isinstance(scope, JsonNode) else self._documents(scope, holder)
        if len(documents) == 1:
            yield from documents[0].query(path)
            return
        earlier: set[str] = set()
        for document in documents:
            nodes = [(node, json.dumps(node.value, sort_keys=True)) for node in document.query(path)]
            if (whole := repr([key for _, key in nodes])) not in earlier:
                yield from (node for node, key in nodes if key not in earlier)
            earlier.add(whole)
            earlier.update(key for _, key in nodes if key.startswith(("{", "[")))

    def values(self, nodes: Iterable[JsonNode], field: Field) -> Iterator[Found]:
        """Yield each node's value, or its items if it is a list. `field` describes one value."""
        for node in nodes:
            for one in node.query("$[*]") if isinstance(node.value, list) else [node]:
                if one.value not in (None, [], {}) and (found := self._value(one, field)):
                    yield replace(
                        found, blocks=self._block(one), json_path=well_formed(one.path), json_in=one.place
                    )

    def text(self, written: str, field: Field) -> Found | None:
        """Return what a reader would see of a string, which may be HTML."""
        written = well_formed(written)
        if _TAG.search(written):
            # Text with a tag here and there keeps its paragraphs, as it does where it is published.
            is_html = written.lstrip().startswith("<") or "\n" not in written
            return self._rendered(written, "text/html" if is_html else "text/markdown", field)
        text = _ENTITY.sub(lambda entity: unescape(entity[0]), written)
        if field.is_markdown:
            return self._rendered(text, "text/plain", field)
        flags = ("hidden-text",) if smuggled(text) else ()
        if addresses_agents(text := without_invisible(text).strip()):
            self.flags.add("addresses-agents")
            return None
        return Found(text, _quote(text), "json", flags=flags) if text else None

    def _rendered(self, written: str, media_type: str, field: Field) -> Found | None:
        document = Document(self._source.page.url, f"{media_type}; charset=utf-8", written.encode())
        try:
            reading = read_document(Parsed(document), marks="all" if field.is_markdown else "none")
        except UnreadablePage as problem:
            if problem.reason == "no-text":
                return None
            raise
        page, shown = reading.page, Source(reading, with_sponsored=self._source.with_sponsored).blocks
        holds = {
            "hidden-text": any(each.how != "comment" for each in page.hidden),
            "addresses-agents": page.addresses_agents,
            "sponsored-text": any(block.sponsored and block.number not in shown for block in page.blocks),
        }
        flags = tuple(flag for flag, is_so in holds.items() if is_so)
        if not shown:
            self.flags.update(flags)
            return None
        if not field.is_markdown:
            text = as_text(list(shown.values()))
            return Found(text, _quote(text) if len(shown) == 1 else "", "json", flags=flags)
        masked = masked_page(page, self._masker).blocks  # first, because Markdown's escapes could hide a key
        return Found(as_markdown([masked[number] for number in shown]), "", "json", flags=flags)

    def _value(self, node: JsonNode, field: Field) -> Found | None:
        value = node.value
        if isinstance(value, dict | list):  # left for validation to reject
            return Found(type(value)(), "{…}" if isinstance(value, dict) else "[…]", "json")
        found = self.text(value, field) if isinstance(value, str) else _scalar(value, field)
        key = next((step for step in reversed(node.steps) if isinstance(step, str)), None)
        # A phone number or a key may be known only by its label, which masking must then find in the quote.
        if key and found and found.quote and find_details(labelled := f"{key}: {found.quote}", personal=True):
            return replace(found, quote=well_formed(labelled))
        return found

    def _documents(self, scope: HtmlElement, holder: str | None) -> list[JsonNode]:
        if self._parsed.format == "json":
            return self._answer
        holders = [(each, name) for xpath, name in compile_css(holder or "script") for each in xpath(scope)]
        for each in holders:
            if each not in self._embedded:
                self._embedded[each] = list(self._held_by(*each))
        embedded = [document for each in holders for document in self._embedded[each]]
        return embedded + self._fetched if scope is self._source.layout.root and not holder else embedded

    @cached_property
    def _answer(self) -> list[JsonNode]:
        return list(self._decoded(self._parsed.text, None, is_declared=True))

    @cached_property
    def _fetched(self) -> list[JsonNode]:
        answers = (Parsed(each) for each in self._parsed.fetched if not _NOT_DATA.match(each.media_type))
        return [
            node
            for each in answers
            for node in self._decoded(
                each.text, shown_url(each.document.url), is_declared=each.format == "json"
            )
        ]

    def _held_by(self, element: HtmlElement, attribute: str | None) -> Iterator[JsonNode]:
        name = f"#{element.get('id')}"[:100] if element.get("id") else ""
        place = f"{element.tag}{name}" + (f"@{attribute}" if attribute else "")
        text = element.get(attribute.lower(), "") if attribute else element.text_content()
        is_declared = "json" in element.get("type", "").lower()
        if is_declared or attribute or element.tag != "script":
            yield from self._decoded(text, place, is_declared=is_declared)
            return
        end = 0
        for _ in range(_MOST_ASSIGNMENTS):  # such as `window.state = {...}`
            if not (assignment := _ASSIGNMENT.search(text, end)):
                return
            end = assignment.end()
            with suppress(ValueError, RecursionError):  # then it is JavaScript, and no JSON
                value, end = _DECODER.raw_decode(text, end)
                yield JsonNode(value, place)
        self.flags.add(UNREADABLE_JSON)

    def _decoded(self, text: str, place: str | None, *, is_declared: bool) -> Iterator[JsonNode]:
        opening = _OPENING.match(text[:200]) if text.strip() else None
        try:
            if opening or (is_declared and text.strip()):
                value, _ = _DECODER.raw_decode(text[opening.end() :] if opening else text.strip())
                yield JsonNode(value, place)
        except (ValueError, RecursionError):
            if is_declared:
                self.flags.add(UNREADABLE_JSON)

    def _block(self, node: JsonNode) -> tuple[int, ...]:
        """Return the block that shows a node. Only a JSON answer has one for each value."""
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in node.steps)
        return self._blocks.get(path.removeprefix("."), ()) if node.place is None else ()

    @cached_property
    def _blocks(self) -> dict[str, tuple[int, ...]]:
        return {block.text.partition(": ")[0]: (number,) for number, block in self._source.blocks.items()}


def find_by_key(source: Source, names: Sequence[str]) -> list[Found]:
    """Return the values under the shallowest key that bears one of the names, the earlier names first.

    What one of several items in a list says of itself is not said of the whole answer.
    """
    paths = (block.text.partition(": ")[0] for block in source.blocks.values())
    lists = {path[: second.start()] for path in paths for second in re.finditer(r"\[1\]", path)}
    found: dict[tuple[int, int, str], list[Found]] = {}
    for number, block in source.blocks.items():
        path, _, value = block.text.partition(": ")
        keys = [plain_name(key) for key in _INDEX.sub("", path).split(".")]
        if len(keys) > 1 and keys[-1] in ("name", "rendered") and keys[-2] in names:
            keys.pop()  # author: {name: ...}
        if keys[-1] in names and value not in _NO_VALUE:
            above = ".".join(path.split(".")[: len(keys) - 1])
            if any(above[: index.start()] in lists for index in _INDEX.finditer(above)):
                continue
            rank = (len(keys), names.index(keys[-1]), ".".join(keys))
            found.setdefault(rank, []).append(found_in_text(number, value))
    return found[min(found)] if found else []


def _scalar(value: bool | float, field: Field) -> Found:
    """Read a number or a truth value. Where another type is wanted it goes on as text, to be converted."""
    written = value.written if isinstance(value, _Decimal) else json.dumps(value)
    if isinstance(value, bool):
        return Found(written, written, "json")
    if field.kind in ("number", "integer") and isinstance(value, int):
        return Found(value, written, "json")
    if field.kind in ("number", "integer") and math.isfinite(value) and (value or _ZERO.fullmatch(written)):
        exact = as_json(Decimal(written)) if value else 0  # the float has lost a long integer's digits
        return Found(exact if field.kind == "integer" else float(value), written, "json")
    format_ = field.definition.get("format")
    if format_ in ("date", "date-time") and 10**8 < value < 1000 * _LAST_UNIX_SECOND:
        moment = datetime.fromtimestamp(value if value < _LAST_UNIX_SECOND else value / 1000, UTC)
        stated = moment.date().isoformat() if format_ == "date" else moment.isoformat(timespec="seconds")
        return Found(stated, written, "json", conversion="Unix time")
    return Found(written, written, "json")


def _quote(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else ""
