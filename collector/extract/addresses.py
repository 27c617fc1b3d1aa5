"""Recognises fields that ask for a link or an image, and checks their values against the page's own."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from collector import urls
from collector.extract.claims import Claim, Found, Node
from collector.extract.fields import Field
from collector.extract.grounding.quotes import QuotableText
from collector.privacy.urls import shown_url

LINK, IMAGE = "link", "image"
WEB_ADDRESS = re.compile(r"(?:https?:)?//[^\s<>\"]+")

_FORMATS = ("uri", "uri-reference", "iri", "iri-reference", "url")
_PICTURE = r"image|img|photo|picture|thumbnail|logo|avatar"
_NAMES_PICTURE = re.compile(rf"\b(?:{_PICTURE}|cover|poster|bild|foto)")
_ADDRESS_NAME = re.compile(rf"\b(?:url|uri|href|src|link|permalink|website|homepage|pdf|{_PICTURE})s?$")
_ADDRESS_WORDS = re.compile(
    r"\b(?:urls?|href|hyperlinks?|links? (?:to|of)|(?:the|its|a|each) link|web address"
    rf"|address of (?:\S+ ){{1,3}}(?:page|link|file|site|pdf|{_PICTURE})"
    rf"|(?:page|link|file|{_PICTURE})'s address)\b"
)


def field_words(field: Field) -> tuple[str, str]:
    """Return a field's name, as separate words, and its description, both in lower case."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", field.name)
    return name.casefold().strip(), f"{field.description} {field.within}".casefold()


def address_kind(field: Field) -> str | None:
    """Return LINK or IMAGE if a single value asks for one, and otherwise None."""
    if field.kind != "string" or field.copied or field.judged:
        return None
    name, description = field_words(field)
    is_stated = field.definition.get("format") in _FORMATS
    if not (is_stated or _ADDRESS_NAME.search(name) or _ADDRESS_WORDS.search(description)):
        return None
    return IMAGE if _NAMES_PICTURE.search(f"{name} {description}") else LINK


class Addresses:
    """The web addresses that a page links to, shows an image from, or spells out."""

    def __init__(self, quotable: QuotableText) -> None:
        self._quotable, self._base = quotable, shown_url(quotable.page.url)

    def check(self, field: Field, node: Node, near: int | None = None) -> None:
        """Judge the claims of address fields anew. `near` is a block of the item that they belong to."""
        if field.kind == "object":
            near = min(node.blocks, default=near)
            for name, child in node.fields.items():
                self.check(field.children[name], child, near)
        elif field.kind == "array":
            for item in node.items:
                self.check(field.item, item, near)
        elif address_kind(field):
            node.claims = [self._judged(claim, near or 0) for claim in node.claims]

    def _judged(self, claim: Claim, near: int) -> Claim:
        value = claim.found.value
        is_address = isinstance(value, str) and WEB_ADDRESS.match(value)
        if not isinstance(value, str) or not (is_address or claim.rejection):
            return claim  # words that the page shows, such as a bare domain
        if places := self._places.get(self._comparable(value)):
            found = min(places, key=lambda place: abs(place.blocks[0] - near) if place.blocks else 1e9)
            return replace(claim, found=found, rejection=None)
        return replace(claim, rejection="address-not-on-page") if is_address else claim

    def _comparable(self, address: str) -> str:
        fragment = address.partition("#")[2]
        return f"{urls.comparable(urls.resolve(self._base, address) or address)}#{fragment}"

    @cached_property
    def _places(self) -> dict[str, list[Found]]:
        places = defaultdict(list)
        for found in self._every_address():
            places[self._comparable(found.value)].append(found)
        return places

    def _every_address(self) -> Iterator[Found]:
        page = self._quotable.page
        for block in page.blocks:
            if self._quotable.usable(block.number):
                for address in (mark.address for mark in block.marks if mark.address):
                    yield Found(address, address, "markup", (block.number,))
                for spelled in WEB_ADDRESS.findall(block.text):
                    for address in dict.fromkeys((spelled, spelled.rstrip(".,;:!?)]'”’»"))):
                        yield Found(address, address, "quoted", (block.number,))
        for datum in page.metadata:
            if WEB_ADDRESS.fullmatch(datum.text):
                scheme = f"{self._base.partition(':')[0]}:" if datum.text.startswith("//") else ""
                yield Found(scheme + datum.text, datum.text, "markup", metadata_key=datum.key)
        yield Found(self._base, self._base, "markup", metadata_key="url")
