"""Read the facts that a page states in its markup: title, meta, time, microdata and JSON-LD."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from html import unescape
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from lxml.html import HtmlElement

from collector.html_tree import Attributes
from collector.page.agents import addresses_agents
from collector.page.blocks import HiddenText, Metadatum
from collector.page.characters import smuggled, tidy
from collector.page.layout import Layout
from collector.page.locales.conventions import Conventions
from collector.page.locales.dates import LAST_YEAR, WrittenDate, first_date
from collector.values import Json

PUBLISHED_KEYS = (
    r"(?:og:)?article:published(?:_time)?",
    r"json-ld\.\w*(?:Article|Posting|Report|Recipe)\.datePublished",
    r"json-ld\.(?!Comment|Review|WebSite)\w+(?:\.mainEntity)?\.datePublished",
    r"citation_(?:publication_|online_)?date|dc(?:terms)?\.(?:date\.)?(?:issued|created)",
    r"(?!json-ld|itemprop).*(?:pub(?:lish(?:ed)?|lication)?[-_.:]?(?:date|time|at)|date[-_.]?published"
    r"|published)",
    r"itemprop(?:\.(?!Comment|Review|UserComments)\w+)?(?:\.blogPost)?\.datePublished",
    r"(?:json-ld|itemprop)\.(?!Comment|Review|UserComments|WebSite)\w+\.dateCreated",
)
_LONGEST_VALUE = 4000  # a longer one is a copy of the page's text
_LONGEST_FACT = 1000
_MOST_OF_ONE_KEY = 30
_ROOM = 20_000  # characters, for the page's facts and again for those inline
_DEEPEST_KEY = 8
_MACHINERY = re.compile(
    r"viewport|theme-color|msapplication|apple-|format-detection|csrf|verif|referrer|^(?:fb|al):|twitter:app"
    r"|origin-trial|environment"
)
_NAME_PARTS = ("givenName", "familyName")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_WRAPPING = re.compile(r"^(?:(?://|/\*)?\s*<!\[CDATA\[\s*(?:\*/)?|<!--)")
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,\s*+(?=[}\]])', re.S)  # or a string, to keep
# Numbers keep their spelling, so that a price can be quoted.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)


class Owner(NamedTuple):
    """One item of JSON-LD or microdata, such as a product or one of its offers."""

    key: str
    identity: object


class ItemFact(NamedTuple):
    """A fact, with the items that it lies in, outermost first. Keys alone do not tell two offers apart."""

    key: str
    text: str
    owners: tuple[Owner, ...]


class MetadataReader:
    """Gathers metadata within bounds, and sets aside what is meant for agents."""

    def __init__(self) -> None:
        self.kept: list[Metadatum] = []
        self.unseen: list[HiddenText] = []
        self.cut = False  # the page had more than there is room for
        self._counts: Counter[str] = Counter()

    def add(self, facts: Iterable[tuple[str, str]]) -> None:
        room = _ROOM
        for key, raw in dict.fromkeys(facts):
            key, text = tidy(key)[:200], tidy(raw)
            if secret := smuggled(raw):
                self.unseen.append(HiddenText("invisible-unicode", secret, addresses_agents(secret)))
            if addresses_agents(text) or (" " in key and addresses_agents(key)):
                self.unseen.append(HiddenText("metadata", f"{key}: {text}", addresses_agents=True))
            elif text and len(text) <= _LONGEST_FACT and self._counts[key] < _MOST_OF_ONE_KEY:
                if len(key) + len(text) > room:
                    self.cut = True
                    continue
                room -= len(key) + len(text)
                self._counts[key] += 1
                self.kept.append(Metadatum(key, text))


def page_facts(root: HtmlElement) -> Iterator[tuple[str, str]]:
    """Yield the key and raw text of each fact about the whole page: title, meta tags and JSON-LD."""
    for title in root.iter("title"):
        if next(title.iterancestors("svg"), None) is None:
            yield "title", title.text or ""
            break
    for meta in root.iter("meta"):
        name = (meta.get("property") or meta.get("name") or "").strip().lower()
        if name and not _MACHINERY.search(name):
            yield name, unescape(meta.get("content", ""))
    yield from ((fact.key, fact.text) for fact in _linked_data(root))


def item_facts(layout: Layout, barred: set[int]) -> list[ItemFact]:
    """Return the facts of JSON-LD and microdata with their items, except those in the `barred` blocks."""
    microdata = _microdata(layout, layout.root.xpath("//*[@itemprop or @itemscope]"))
    inline = (fact for fact, element in microdata if not layout.lies_within(element, barred))
    return [*_linked_data(layout.root), *inline]


def _linked_data(root: HtmlElement) -> Iterator[ItemFact]:
    for script in root.iter("script"):
        if "ld+json" in script.get("type", "").lower():
            yield from _json_ld(script.text or "")


def inline_facts(layout: Layout, attributes: Attributes, barred: set[int]) -> Iterator[tuple[str, str]]:
    """Yield the key and raw text of microdata and <time>, except in the `barred` blocks."""
    times = (
        ("time", time.get("datetime", ""), time) for time in layout.root.iter("time") if time in layout.spans
    )
    microdata = _microdata(layout, attributes.having_any({"itemprop", "itemscope"}))
    for key, text, element in chain(((fact.key, fact.text, at) for fact, at in microdata), times):
        if not barred or not layout.lies_within(element, barred):
            yield key, text


def facts_under(metadata: Sequence[Metadatum], keys: Sequence[str]) -> Iterator[Metadatum]:
    """Yield the facts whose whole key matches a pattern, in the order of the patterns."""
    keys = tuple(keys)
    ranked = [(rank, fact) for fact in metadata for rank in _matching(keys, fact.key)]
    return (fact for _, fact in sorted(ranked, key=itemgetter(0)))


@lru_cache(maxsize=8192)  # pages share most of their keys
def _matching(patterns: tuple[str, ...], key: str) -> tuple[int, ...]:
    return tuple(rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, key, re.I))


def stated_dates(
    metadata: Sequence[Metadatum], keys: Sequence[str], conventions: Conventions
) -> Iterator[tuple[Metadatum, WrittenDate]]:
    """Yield the dates under the keys that match a pattern, in the order of the patterns."""
    for fact in facts_under(metadata, keys):
        written = first_date(fact.text, conventions)
        # The first day of 1970 is what an unset timestamp turns into.
        if written and "1970-01-01" < str(written.day) < str(LAST_YEAR + 1):
            yield fact, written


def _json_ld(source: str) -> Iterator[ItemFact]:
    items = [
        node
        for item in _listed(_decoded(_WRAPPING.sub("", source.strip()).strip()))
        if isinstance(item, dict)
        for node in [item, *_listed(item.pop("@graph", []))]
        if isinstance(node, dict)
    ]
    names = {str(item["@id"]): item["name"] for item in items if "@id" in item and "name" in item}
    for item in items:
        kind = next(iter(_listed(item.get("@type"))), None)
        yield from _flatten(f"json-ld.{_last_word(str(kind or 'Thing'))}", item, names, 0, ())


def _decoded(text: str) -> Json:
    """Decode JSON-LD, forgiving trailing commas.

    Returns None for anything more broken, which search engines ignore too.
    """
    with suppress(ValueError, RecursionError):
        return _DECODER.raw_decode(text)[0]
    with suppress(ValueError, RecursionError):
        return _DECODER.raw_decode(_TRAILING_COMMA.sub(r"\1", text))[0]
    return None


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _last_word(address: str) -> str:
    return address.strip().rstrip("/").rpartition("/")[2].rpartition(":")[2]


def _flatten(
    key: str, value: Json, names: dict[str, Json], depth: int, owners: tuple[Owner, ...]
) -> Iterator[ItemFact]:
    if depth > 2 * _DEEPEST_KEY:
        return
    if isinstance(value, dict):
        owners = (*owners, Owner(key, object()))
        if "name" not in value and isinstance(name := names.get(str(value.get("@id"))), str):
            yield ItemFact(f"{key}.name", unescape(name), owners)
        elif "name" not in value and all(isinstance(value.get(part), str) for part in _NAME_PARTS):
            yield ItemFact(f"{key}.name", unescape(" ".join(value[part] for part in _NAME_PARTS)), owners)
        for name, inner in value.items():
            if name == "@value" or not name.startswith("@"):
                path = key if name == "@value" else f"{key}.{name[:60]}"
                yield from _flatten(path, inner, names, depth + 1, owners)
    elif isinstance(value, list):
        for inner in value:
            yield from _flatten(key, inner, names, depth + 1, owners)
    elif isinstance(value, bool):
        yield ItemFact(key, json.dumps(value), owners)
    elif isinstance(value, str) and len(value) <= _LONGEST_VALUE:
        yield ItemFact(key, _TAG.sub(" ", unescape(value)), owners)


def _microdata(layout: Layout, elements: Iterable[HtmlElement]) -> Iterator[tuple[ItemFact, HtmlElement]]:
    paths: dict[HtmlElement, tuple[Owner, ...]] = {}
    for element in elements:
        stated = element.attrib
        owners = next((paths[above] for above in element.iterancestors() if above in paths), ())
        owner = owners[-1].key if owners else "itemprop"
        names = stated.get("itemprop", "").split()[:3]
        if "itemscope" in stated:
            if names and 0 < owner.count(".") < _DEEPEST_KEY:
                paths[element] = (*owners, Owner(f"{owner}.{names[0][:60]}", element))
            else:
                kind = _last_word(stated.get("itemtype", "")) or "Thing"
                paths[element] = (Owner(f"itemprop.{kind}" + (f".{names[0]}" if names else ""), element),)
            continue
        value = stated.get("content") or stated.get("datetime")
        if value is None and element.tag == "link":
            value = stated.get("href")
        if value is None and len(layout.numbers(element)) <= 3 and layout.size(element) <= _LONGEST_FACT:
            value = layout.text(element)
        for name in names:
            yield ItemFact(f"{owner}.{name}", value or "", owners), element
