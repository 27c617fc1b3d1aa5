"""Finds a product's name, brand and availability."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from collector.extract.claims import Found
from collector.extract.embedded.own_product import OFFER, PRODUCT
from collector.extract.embedded.price import find_price, offered
from collector.extract.embedded.sku import find_sku
from collector.extract.embedded.source import Source, found_in_markup, found_in_text, words
from collector.extract.embedded.title import find_title
from collector.page.characters import Cues

_BRAND_LABEL = re.compile(
    r"brand(?: name)?|manufacturer|marke|hersteller|marque|marca|merk|бренд|производитель", re.I
)
_BRAND_CUES = Cues("brand|vendor|manufacturer")
_BRAND_NAME = re.compile(r"(?:product|item)[-_]*(?:brand|vendor|manufacturer)|brand[-_]?(?:name|link)", re.I)
_STATES = (
    "InStock OutOfStock SoldOut PreOrder PreSale BackOrder Discontinued LimitedAvailability InStoreOnly "
    "OnlineOnly MadeToOrder Reserved"
)
_STATED_AS = {state.lower(): state for state in _STATES.split()} | {"oos": "OutOfStock"}
_PHRASES = {
    "OutOfStock": r"out of stock|sold out|(?:currently|temporarily) (?:unavailable|not available)"
    r"|not in stock|no longer available|ausverkauft|vergriffen|nicht (?:mehr )?(?:verfügbar|lieferbar"
    r"|auf lager|vorrätig)|rupture de stock|épuisé|indisponible|agotado|sin stock|esaurito|non disponibile"
    r"|esgotado|indisponível|uitverkocht|niet op voorraad|niedostępny|нет в наличии|在庫切れ|売り切れ|缺货",
    "PreOrder": r"pre-?order(?: now)?|vorbestell\w+|précommande",
    "BackOrder": r"(?:on )?back-?order(?:ed)?",
    "InStock": r"in stock|auf lager|vorrätig|(?:sofort )?lieferbar|sofort verfügbar|en stock|disponibile"
    r"|em estoque|op voorraad|в наличии|在庫あり|有货",
}
# The phrase must be the statement itself, not part of "tell me when it is back in stock".
_STATEMENT = re.compile(
    r"(?:[\w ]{1,20}(?::| \|) ?|(?:sorry,? )?(?:this|the) (?:item|product) is |(?:only )?\d+\+? (?:left )?"
    r"|currently |temporarily |derzeit |leider |actuellement |actualmente |attualmente |\W+){0,3}"
    rf"(?:{'|'.join(f'(?P<{state}>{phrase})' for state, phrase in _PHRASES.items())})(?![\w?])",
    re.I,
)
_UNAVAILABLE = re.compile(r"(?P<label>(?:availability|stock)\W+)?(?:unavailable|not available)", re.I)
_STOCK_NAME = re.compile("stock|availability", re.I)
_GONE = ("OutOfStock", "SoldOut", "Discontinued")
_BUY = re.compile(
    r"add to (?:your |my )?(?:cart|basket|bag|trolley)|buy now|in den warenkorb|ajouter au panier|añadir al? "
    r"|aggiungi al carrello|в корзину",
    re.I,
)
_REACH = 40  # blocks from the product's name


def find_name(source: Source) -> Found | None:
    """Return the product's name, or None if the page offers no product."""
    stated, title = list(offered(source).facts(rf"{PRODUCT}\.name")), find_title(source)
    if not stated:
        # Every page has a title. It names a product only on a page that offers one.
        offers = find_price(source) or find_sku(source) or find_availability(source)
        return title if offers or any("product" in fact.text for fact in source.facts("og:type")) else None
    if title and title.blocks and any(set(words(fact.text)) & set(words(title.value)) for fact in stated):
        return title
    return found_in_markup(stated[0])


def _nearest(source: Source, found: Iterator[Found]) -> Found | None:
    return min(found, key=lambda one: abs(one.blocks[0] - source.anchor), default=None)


def find_brand(page: Source) -> Found | None:
    """Return the brand from the markup, or else from a label or a named element near the headline."""
    source = offered(page)
    keys = (rf"{PRODUCT}\.brand(?:\.name)?", r"(?:product|og):brand", rf"{PRODUCT}\.manufacturer(?:\.name)?")
    for fact in source.facts(*keys, r"itemprop\.(?:brand|Brand\.name)"):
        if len(fact.text) <= 60 and "://" not in fact.text:
            return found_in_markup(fact)
    named = (
        piece for element in source.named(_BRAND_CUES, _BRAND_NAME, 1) for piece in source.pieces(element)
    )
    for pieces in (source.labelled(_BRAND_LABEL), named):
        if found := _nearest(source, (found_in_text(n, text) for n, text in pieces if len(text) <= 40)):
            return found
    return None


def find_availability(page: Source) -> Found | None:
    """Return the availability that the page states. A price or a button to buy is no such statement."""
    source = offered(page)
    stated = [
        found_in_markup(fact, state)
        for fact in source.facts(rf"{OFFER}\.availability", r"(?:product|og):availability")
        if (state := _STATED_AS.get("".join(words(fact.text.rpartition("/")[2])).replace("_", "")))
    ]
    shown = _nearest(source, _statements(source))
    if not stated:
        return shown
    if shown and (shown.value in _GONE) != (stated[0].value in _GONE):
        return replace(shown, rivals=(stated[0],))  # markup is often a template's default
    if stated[0].value in _GONE and not shown and _can_be_bought(source):
        return None
    return stated[0]


def _can_be_bought(source: Source) -> bool:
    return any(
        number - source.anchor in range(_REACH) and _BUY.match(text)
        for control in source.layout.root.iter("button", "a")
        if control.get("disabled") is None
        for number, text in source.pieces(control)
    )


def _statements(source: Source) -> Iterator[Found]:
    for number in range(source.anchor - 3, source.anchor + _REACH):
        block = source.blocks.get(number)
        statement = _STATEMENT.match(block.text) if block and len(block.text) <= 120 else None
        if statement:
            yield found_in_text(number, statement[0], statement.lastgroup)
        bare = _UNAVAILABLE.fullmatch(block.text) if block else None
        # By itself, that word may as well be said of a size or a way of delivery.
        if bare and (bare["label"] or source.lies_in(source.layout.runs[number].element, _STOCK_NAME, 2)):
            yield found_in_text(number, bare[0], "OutOfStock")
