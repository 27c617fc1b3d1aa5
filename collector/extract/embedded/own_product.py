"""Narrows a shop's page to the one product, and the one variant of it, that the page offers.

The finders of prices, codes and stock read the narrowed page, so none can reach a neighbour's values.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from itertools import chain, islice
from typing import cast
from urllib.parse import parse_qsl, urlsplit

from lxml import etree
from lxml.html import HtmlElement

from collector import urls
from collector.extract.embedded.source import DIGIT, Source, words
from collector.page.characters import Cues
from collector.page.layout import Layout
from collector.page.locales.numbers import sums_in
from collector.page.metadata import ItemFact, MetadataReader, Owner, item_facts

PRODUCT = r"(?:json-ld|itemprop)\.(?:\w+\.mainEntity|\w*Product\w*(?:\.hasVariant)?|Book|Vehicle|Car)"
OFFER = rf"(?:{PRODUCT}(?:\.offers)*|(?:json-ld|itemprop)\.(?:Aggregate)?Offer(?:\.offers)*|itemprop)"
_IS_PRODUCT, _IS_OFFER = re.compile(PRODUCT, re.I).fullmatch, re.compile(OFFER, re.I).fullmatch
_WANTED = re.compile(r"\.(?:name|sku|productID|\w*price\w*|availability|brand|manufacturer)$", re.I)
_ELSEWHERE = Cues(
    "related|recommend|similar|upsell|up-sell|crosssell|cross-sell|carousel|also|recent|accessor|minicart"
    "|mini-cart|menu"
)
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")
_TYPE_OF_NAMED = etree.XPath(
    "descendant-or-self::*[@itemprop='name'][1]/ancestor::*[@itemscope][1]/@itemtype"
)
_MOST_IN_A_TILE = 12  # blocks
_MOST_LINKS = 2000
_LONGEST_PRICED = 300  # characters
_VARYING = ("sku", "price", "availability")

_Item = dict[str, list[str]]  # what an item and its offers state, by property: name, url, price


def own_text(source: Source) -> Source:
    """Return the page without the text of other products' tiles, or of the variants that are not chosen."""
    layout, narrowed = source.layout, copy(source)
    named = (*layout.named(_ELSEWHERE), *layout.root.iter("nav", "footer"))
    unchosen = (option for option in layout.root.iter("option") if option.get("selected") is None)
    boxes = [box for box in (*named, *_tiles(source), *unchosen) if not _holds_headline(source, box)]
    pieces = (piece for box in boxes for piece in layout.pieces(box))
    foreign = {number for number, text in pieces if text == layout.runs[number].text}
    narrowed.blocks = {number: block for number, block in source.blocks.items() if number not in foreign}
    narrowed.barred = source.barred | foreign
    return narrowed


def with_own_markup(source: Source, shown_price: object) -> Source:
    """Return the page with only the markup of its own product and variant.

    `source` is what `own_text` gave, and `shown_price` is the price that it shows best.
    """
    facts = _without(item_facts(source.layout, source.barred), partial(_other_products, source))
    facts = _without(facts, partial(_other_variants, source, _amount(str(shown_price))))
    own = MetadataReader()
    own.add((fact.key, fact.text) for fact in facts if _WANTED.search(fact.key) and _is_of_offer(fact))
    source.cited.update(dict.fromkeys(own.kept))  # a late variant may not fit into the page's metadata
    general = (fact for fact in source.page.metadata if not fact.key.startswith(("json-ld.", "itemprop.")))
    narrowed = copy(source)
    narrowed.page = replace(source.page, metadata=(*general, *own.kept))
    return narrowed


def _is_of_offer(fact: ItemFact) -> bool:
    return not fact.owners or any(_IS_OFFER(owner.key) or "Brand" in owner.key for owner in fact.owners)


def _holds_headline(source: Source, box: HtmlElement) -> bool:
    return box.tag in ("html", "body") or source.anchor in source.layout.numbers(box)


def _tiles(source: Source) -> Iterator[HtmlElement]:
    """Yield the small boxes that show a price, and whose picture, title or first words lead to another page.

    The page's own box may hold such a link too, to a brand or a bank. So a tile must have a twin beside
    it, or a title that is the link.
    """
    alike: dict[tuple[HtmlElement, str], dict[HtmlElement, str]] = defaultdict(dict)  # each box's target
    layout, has_price = source.layout, cache(partial(_has_price, source))  # a text lies in many boxes
    with_digits = {
        number for number, run in enumerate(layout.runs) if DIGIT.search(run.text, 0, _LONGEST_PRICED)
    }
    links = islice(layout.root.iter("a"), _MOST_LINKS)
    for link in (each for each in links if each in layout.spans):
        around = list(_small_boxes(source, link))
        if not around or with_digits.isdisjoint(layout.numbers(around[-1])):
            continue
        is_title, target = _is_title(link), link.get("href", "").partition("#")[0]
        if not (is_title or next(link.iter("img"), None) is not None):
            around = [box for box in around if _opens(layout, link, box)]
        priced = [box for box in around if any(has_price(text) for _, text in layout.pieces(box))]
        if not (priced and _is_elsewhere(source, target)):
            continue
        if is_title:
            yield priced[0]
        for box in priced:
            alike[box.getparent(), f"{box.tag} {box.get('class', '').split()[:1]}"].setdefault(box, target)
    for boxes in alike.values():
        if len(set(boxes.values())) > 1:
            yield from boxes


def _is_title(link: HtmlElement) -> bool:
    if link.getparent().tag in _HEADINGS or next(link.iter(*_HEADINGS), None) is not None:
        return True
    item = cast(list[str], _TYPE_OF_NAMED(link))
    return bool(item) and item[0].endswith("Product")


def _small_boxes(source: Source, link: HtmlElement) -> Iterator[HtmlElement]:
    """Yield a link and the elements around it, as long as they may be a tile."""
    for box in chain([link], islice(link.iterancestors(), 8)):
        numbers = source.layout.numbers(box)
        if len(numbers) > _MOST_IN_A_TILE or source.anchor in numbers or box.tag == "body":
            return
        yield box


def _opens(layout: Layout, link: HtmlElement, box: HtmlElement) -> bool:
    """Return whether a link's words are the first in a box."""
    before = layout.parts[layout.spans.get(box, (0, 0))[0] : layout.spans[link][0]]
    return layout.size(link) > 0 and not "".join(before).strip()


def _has_price(source: Source, text: str) -> bool:
    may_be_priced = len(text) < _LONGEST_PRICED and DIGIT.search(text)
    return bool(may_be_priced and next(sums_in(text, source.conventions), None))


def _is_elsewhere(source: Source, address: str) -> bool:
    """Return whether an address names another page. One product is often filed under several folders."""
    if not (resolved := address and urls.resolve(source.page.url, address)):
        return False
    theirs, ours = (urlsplit(url).path.rstrip("/").rpartition("/")[2] for url in (resolved, source.page.url))
    if theirs != ours:
        return not theirs.lower().endswith((".jpg", ".jpeg", ".png", ".webp"))
    asked = dict(_parameters(source.page.url))
    return any(asked.get(key, value) != value for key, value in _parameters(resolved))


def _without(
    facts: list[ItemFact], others: Callable[[str, dict[Owner, _Item]], set[Owner]]
) -> list[ItemFact]:
    """Drop the items that `others` picks from each set of products or offers that stand side by side."""
    peers: dict[tuple[tuple[Owner, ...], str], dict[Owner, _Item]] = defaultdict(dict)
    for fact in facts:
        for depth, owner in enumerate(fact.owners):
            if _IS_OFFER(owner.key):
                item = peers[fact.owners[:depth], owner.key].setdefault(owner, defaultdict(list))
                name = fact.key.removeprefix(f"{owner.key}.").removeprefix("offers.")
                item[name].append(fact.text.strip())
    dropped: set[Owner] = set()
    repeated: set[tuple[tuple[Owner, ...], str, str]] = set()  # a product may repeat its first variant's code
    for (parents, key), items in peers.items():
        unwanted = others(key, items)
        dropped |= unwanted
        for name in _VARYING if unwanted else ():
            kept = {text for owner in items.keys() - unwanted for text in items[owner][name]}
            theirs = {text for owner in unwanted for text in items[owner][name]}
            repeated.update((parents, name, text) for text in theirs - kept if kept)
    return [
        fact
        for fact in facts
        if dropped.isdisjoint(fact.owners)
        and (fact.owners, fact.key.rpartition(".")[2], fact.text.strip()) not in repeated
    ]


def _other_products(source: Source, key: str, items: dict[Owner, _Item]) -> set[Owner]:
    """Return the products whose names fit the headline less well than another's, or that live elsewhere."""
    if not _IS_PRODUCT(key) or key.endswith("hasVariant"):
        return set()
    headline = source.blocks.get(source.anchor) if source.layout.headline is not None else None
    titles = [headline.text] if headline else [fact.text for fact in source.facts("title")]
    title = {word for text in titles for word in words(text)}
    names = {owner: set(words(item["name"][0])) for owner, item in items.items() if item["name"]}
    fits = {owner: len(name & title) / (len(name | title) or 1) for owner, name in names.items()}
    best = max(fits.values(), default=0)

    def lives_elsewhere(owner: Owner) -> bool:
        name, addresses = names[owner], items[owner]["url"]
        is_unlike = fits[owner] < 0.4 and not (name <= title or title <= name)
        return is_unlike and bool(addresses) and all(_is_elsewhere(source, url) for url in addresses)

    def is_asked_for(owner: Owner) -> bool:  # variants may be listed as products, each with a longer name
        return _is_addressed(source, items[owner])

    return {
        each for each, fit in fits.items() if not is_asked_for(each) and (fit < best or lives_elsewhere(each))
    }


def _other_variants(
    source: Source, price: Decimal | None, _key: str, items: dict[Owner, _Item]
) -> set[Owner]:
    """Return all variants but the one that the address names, that the page shows, or that is in stock."""
    variants = left = [owner for owner, item in items.items() if item["price"] or item["sku"]]
    if len(variants) < 2:
        return set()
    shown = {word for block in source.blocks.values() if len(block.text) < 200 for word in block.text.split()}
    tests: tuple[Callable[[_Item], object], ...] = (
        partial(_is_addressed, source),
        lambda item: price and price in map(_amount, item["price"]),
        lambda item: shown.intersection(item["sku"]),
        lambda item: any(state.endswith("InStock") for state in item["availability"]),
    )
    for test in tests:
        left = [owner for owner in left if test(items[owner])] or left
    # Markup may describe one variant twice, with some of its facts in each place.
    chosen = items[left[0]]
    return {
        owner
        for owner in variants
        if any(chosen[name] and items[owner][name] not in ([], chosen[name]) for name in _VARYING)
        or (owner not in left and chosen["price"] and items[owner]["price"])
    }


def _is_addressed(source: Source, item: _Item) -> bool:
    """Return whether the page's address names this variant, by its own address or by its code."""
    asked = _parameters(source.page.url)
    own = (_parameters(url) for url in item["url"] if not _is_elsewhere(source, url))
    return any(each and each <= asked for each in own) or any(value in item["sku"] for _, value in asked)


def _parameters(address: str) -> set[tuple[str, str]]:
    """Return the parameters of an address's query and fragment, by which shops name a variant."""
    return {pair for part in re.split("[?#]", address)[1:] for pair in parse_qsl(part)}


def _amount(text: str) -> Decimal | None:
    return Decimal(text) if re.fullmatch(r"[0-9]{1,15}(?:\.[0-9]{1,9})?", text) else None
