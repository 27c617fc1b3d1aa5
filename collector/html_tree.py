"""Parse a stranger's HTML in bounded time, never returning half of it as the whole, and index its tree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sized

from lxml import etree
from lxml.html import HtmlElement

from collector.errors import UnreadablePage

MAX_ATTRIBUTES = 5000
_HARMLESS_BYTES = 200_000
_ATTRIBUTE = rb"""[^\s>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+')?+)?+\s*+"""
# Far quicker than counting with the parser, which is left the few pages that do not match.
_NO_CROWDED_TAG = re.compile(rb"(?:[^<]++|<(?![a-zA-Z])|<(?:%b){1,%d}+>)*+" % (_ATTRIBUTE, MAX_ATTRIBUTES))
# A browser reads on after these; libxml2 starts another tree.
_EARLY_END = re.compile(rb"</(?:body|html)\s*>", re.I)
_AS_HTML_ELEMENTS = etree.ElementDefaultClassLookup(element=HtmlElement)


def html_root(utf8: bytes) -> HtmlElement:
    """Parse HTML, and return its root. An empty page gives an empty root."""
    utf8 = _EARLY_END.sub(b"", utf8)
    if len(utf8) > _HARMLESS_BYTES and not _NO_CROWDED_TAG.fullmatch(utf8):
        counter = _AttributeCounter()
        etree.fromstring(utf8, etree.HTMLParser(target=counter, encoding="utf-8", huge_tree=True))  # type: ignore
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)
    parser.set_element_class_lookup(_AS_HTML_ELEMENTS)
    root = etree.fromstring(utf8, parser) if utf8 else None
    # At its depth limit libxml2 returns the page so far, which may lack an opt-out.
    if parser.error_log.filter_from_fatals():
        raise UnreadablePage("too-deep", "elements are nested more than 2,048 levels")
    return parser.makeelement("html") if root is None else root


class _AttributeCounter:
    """A parser target that rejects crowded tags.

    Building a tree takes time by the square of one element's attributes.
    """

    def start(self, tag: str, attributes: Sized) -> None:
        if len(attributes) > MAX_ATTRIBUTES:
            raise UnreadablePage("too-many-attributes", f"an element has more than {MAX_ATTRIBUTES:,}")

    def close(self) -> None:
        """lxml requires this of every target."""


class Attributes:
    """An index of every element's attributes, in the page's order and with hidden elements included.

    It is built once, because a single XPath search costs half as much as reading them all.
    """

    def __init__(self, root: HtmlElement) -> None:
        self.root = root
        self.read()

    def read(self) -> None:
        """Build the index. Call it again if elements have been added."""
        self._elements = list(self.root.iter("*"))
        self.of: dict[HtmlElement, dict[str, str]] = {}
        self.by_class: dict[str, list[HtmlElement]] = defaultdict(list)  # under the whole attribute
        self._places: dict[str, list[int]] = defaultdict(list)  # of the elements that have an attribute
        for place, element in enumerate(self._elements):
            self.of[element] = stated = dict(element.items())
            for name in stated:
                self._places[name].append(place)
            if "class" in stated:
                self.by_class[stated["class"]].append(element)

    def having(self, name: str, part: str = "") -> list[HtmlElement]:
        """Return the elements with this attribute, and with `part` in its value."""
        elements = [self._elements[place] for place in self._places[name]]
        return [each for each in elements if part in self.of[each].get(name, "")] if part else elements

    def having_any(self, names: Iterable[str]) -> list[HtmlElement]:
        places = {place for name in names for place in self._places[name]}
        return [self._elements[place] for place in sorted(places)]
