"""Really Simple Licensing: what a licence document means for each of our purposes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from typing import cast

from lxml import etree

from collector.policy.licences import creative_commons
from collector.policy.patterns import PatternTable, specificity
from collector.urls import resolve, split
from collector.values import Signal

MEDIA_TYPE = "application/rsl+xml"
MAX_BYTES = 2_000_000
MAX_DOCUMENTS = 4  # for one site's robots.txt, and for one response

# RSL has no word for research, which therefore falls under `all` alone.
_COVERED_BY = {
    "research": {"all"},
    "search": {"all", "search"},
    "ai-input": {"all", "ai-all", "ai-input"},
    "ai-train": {"all", "ai-all", "ai-train"},
}
_DUE_ONLY_FOR = {"training": "ai-train", "use": "ai-input", "inference": "ai-input"}
_EASIEST_FIRST = ("permitted", "conditional", "priced")
_ITEM_LINKS = "*[local-name() = 'link' or local-name() = 'guid']/text() | *[local-name() = 'link']/@href"
_ATTACHMENTS = "*[local-name() = 'enclosure']/@url | *[@rel = 'enclosure']/@href"

Terms = tuple[tuple[str, str], ...]  # signals' names and values, such as `rsl` and `ai-train=priced`


def unlicensed(source: str) -> Signal:
    """Return the signal for a page whose licence cannot be read, which permits no purpose."""
    return Signal("rsl", "all=unlicensed", source)


def document_signals(data: bytes, url: str, source: str) -> tuple[Signal, ...]:
    """Return the terms of a document's narrowest `<content>` that covers the URL."""
    table = _read(data, split(url).origin) if len(data) <= MAX_BYTES else None
    if table is None:
        return (unlicensed(f"{source} (not a valid RSL document)"),)
    return tuple(dict.fromkeys(Signal(*term, source) for terms in table.best(url) for term in terms))


def feed_signals(xml: str, url: str, pages: Collection[str]) -> dict[str, tuple[Signal, ...]]:
    """Return, by page, the terms that the feed at `url` states. `pages` are those that it lists.

    An item's terms bind its own page and whatever they name. Those outside any item bind the other pages
    that they cover. A feed can restrict another site's page, but cannot license it.
    """
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, recover=True)
    root = etree.fromstring(xml.encode(errors="replace"), parser)
    stated: dict[str, Terms] = {}
    general = []
    for content in root.iter("{*}content") if root is not None else ():
        if "rslstandard.org" not in (etree.QName(content).namespace or ""):  # Atom has a `content` too
            continue
        item = next(content.iterancestors("{*}item", "{*}entry"), None)
        if item is None:
            general.append(content)
            continue
        for page in _bound_by(content, item, url, pages):
            stated[page] = stated.get(page, ()) + _content_terms(content)
    tables = cache(lambda origin: PatternTable(_entries(general, origin)))
    for page in pages if general else ():
        if page not in stated and (found := list(tables(split(page).origin).best(page))):
            stated[page] = tuple(term for terms in found for term in terms)
    return {
        page: tuple(
            Signal(name, value, f"RSL in the feed {url}")
            for name, value in dict.fromkeys(terms)
            if not value.endswith("=permitted") and (name == "rsl" or _site(page) == _site(url))
        )
        for page, terms in stated.items()
    }


def _bound_by(content: etree._Element, item: etree._Element, feed: str, pages: Collection[str]) -> set[str]:
    """Return the URLs that an item's `<content>` is about: the one that it names, and the item's page."""
    written = content.get("url", "").strip()
    named = resolve(feed, written) if written else None
    attached = {resolve(feed, each) for each in cast(list[str], item.xpath(_ATTACHMENTS))}
    if named and named in attached:
        return {named}
    links = (resolve(feed, each.strip()) for each in cast(list[str], item.xpath(_ITEM_LINKS)))
    own = {link for link in links if link and link in pages}
    # A pattern, or the whole site, is not the address of a page.
    return own | {named} if named and "*" not in written and split(named).target != "/" else own


@lru_cache(maxsize=64)
def _read(data: bytes, origin: str) -> PatternTable[Terms] | None:
    """Return a document's terms by path, or None if it is not valid RSL."""
    try:
        root = etree.fromstring(data.strip(), etree.XMLParser(resolve_entities=False, remove_comments=True))
    except etree.XMLSyntaxError:
        return None
    # An entity that is left unexpanded could hide a prohibition.
    if etree.QName(root).localname != "rsl" or any(isinstance(node, etree._Entity) for node in root.iter()):
        return None
    return PatternTable(_entries(root.iterfind("{*}content"), origin))


def _entries(contents: Iterable[etree._Element], origin: str) -> Iterator[tuple[str, int, Terms]]:
    for content in contents:
        pattern = content.get("url", "").strip() or "/"
        if not pattern.startswith(("/", "*")):
            absolute = resolve(f"{origin}/", pattern)
            if absolute is None or _site(absolute) != _site(f"{origin}/"):
                continue
            pattern = split(absolute).target
        yield pattern, specificity(pattern), _content_terms(content)


def _content_terms(content: etree._Element) -> Terms:
    """Return the terms for each purpose, and any Creative Commons licence that they rest on."""
    standards = (creative_commons(each.text or "") for each in content.iterfind("{*}license//{*}standard"))
    return (
        *(("rsl", f"{purpose}={_terms(content, purpose)}") for purpose in _COVERED_BY),
        *(("licence", name) for name in standards if name),
    )


def _site(url: str) -> str:
    return split(url).host.removeprefix("www.")


def _terms(content: etree._Element, purpose: str) -> str:
    """Return the terms for one purpose. Licences are alternatives, but a prohibition in any one stands."""
    licences = content.findall("{*}license")
    words = _COVERED_BY[purpose]
    if any(words & _usages(licence, "prohibits") for licence in licences):
        return "prohibited"
    naming = [licence for licence in licences if words & _usages(licence, "permits")]
    offers = naming or [licence for licence in licences if not _usages(licence, "permits")]
    if not offers:
        return "not-offered"
    easiest = min((_cost(licence, purpose) for licence in offers), key=_EASIEST_FIRST.index)
    return "conditional" if easiest == "permitted" and content.get("server") else easiest


def _usages(licence: etree._Element, tag: str) -> set[str]:
    lists = (element.text or "" for element in licence.iterfind(f"{{*}}{tag}") if _is_about_usage(element))
    return set(re.findall(r"[\w-]+", " ".join(lists).lower().replace("train-ai", "ai-train")))


def _is_about_usage(element: etree._Element) -> bool:
    return element.get("type", "usage").strip().lower() == "usage"


def _cost(licence: etree._Element, purpose: str) -> str:
    """Return whether a licence offers a purpose freely, on conditions, or at a price."""
    for payment in licence.iterfind("{*}payment"):
        kind = payment.get("type", "").strip().lower()
        free = kind in ("free", "attribution") or (not kind and len(payment) == 0)
        if not free and (
            _DUE_ONLY_FOR.get(kind, purpose) == purpose or purpose in _usages(licence, "permits")
        ):
            return "priced"
    # Who the user is, where they are and whether they report back are for a person to vouch for.
    limits = [*licence.iterfind("{*}permits"), *licence.iterfind("{*}prohibits")]
    if licence.find("{*}reporting") is not None or not all(map(_is_about_usage, limits)):
        return "conditional"
    return "permitted"
