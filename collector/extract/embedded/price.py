"""Finds what a buyer pays now for the product that a page offers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from lxml.html import HtmlElement

from collector.extract.claims import Found
from collector.extract.embedded.own_product import OFFER, own_text, with_own_markup
from collector.extract.embedded.source import DIGIT, Source, found_in_markup, found_in_text, once_per_page
from collector.extract.grounding.words import splits_token
from collector.page.locales.conventions import Conventions
from collector.page.locales.numbers import WrittenNumber, as_json, numbers_in, sums_in

_STATED = (
    r"(?:product|og):sale_price:amount",
    rf"{OFFER}(?:\.priceSpecification)?\.price",
    r"(?:product|og|og:product):price(?::amount)?",
    rf"{OFFER}\.lowPrice",
)
_PRICE_NAME = re.compile(r"price|preis|prix|precio|prezzo|prijs|pris|cena", re.I)
_CURRENT_NAME = re.compile(r"sale|special|current|final|now|actual|our|new|main|offer", re.I)
_FORMER_NAME = re.compile(
    r"(?<![a-z])(?:old|was|list|rrp|uvp|msrp|save|savings?|unit|before|prev\w*)(?![a-z])|strike|compare"
    r"|original|crossed|line-?through|shipping|delivery|(?:old|was|list)price",
    re.I,
)
_NOT_THE_PRICE = re.compile(
    r"(?:was|rrp|msrp|uvp|list price|retail(?: price)?|regular(?: price)?|original(?: price)?|statt|save"
    r"|saving|sparen|over|above|under|shipping|delivery|versand\w*|livraison|spend|orders?(?: of)?"
    r"|payments of|up to|[-+])\W{0,3}$",
    re.I,
)
_NOT_A_PRICE_AFTER = re.compile(
    r"\W{0,2}(?:off\b|/ ?mo|per month|a month|shipping|delivery|versand|rabatt|or more)", re.I
)
_LABEL = re.compile(r"(?:price|preis|prix|precio|prezzo|prijs|цена|now|价格|価格)\W{0,3}$", re.I)
_REACH = 60  # blocks from the product's name
_PLAINLY_THE_PRICE, _LIKELY_THE_PRICE, _MAY_BE_THE_PRICE = 3.95, 3, 1.5  # scores of a visible sum
_MOST_INNER = 200  # elements in one block
_GOES_ON = re.compile(r"(?<=\d)[.,]?\d")


class _Shown(NamedTuple):
    score: float
    found: Found
    currency: str | None


_own_text = once_per_page(own_text)


@once_per_page
def offered(page: Source) -> Source:
    """Return the page with only the text and the markup of the product and variant that it offers."""
    shown = _shown(page)
    return with_own_markup(_own_text(page), shown[0].found.value if shown else None)


@once_per_page
def find_price(page: Source) -> Found | None:
    """Return the price. If the markup and the visible text disagree, the other one is its rival."""
    source, shown = offered(page), _shown(page)
    stated = [
        found_in_markup(fact, as_json(number.value))
        for fact in source.facts(*_STATED)
        if (number := _stated_sum(source, fact.text)) and number.value and number.value > 0
    ]
    for score, visible, _ in shown:
        agreed = next((found for found in stated if found.value == visible.value), None)
        if agreed and score > 0:
            return agreed
    if shown and shown[0].score >= _score_to_beat(stated, shown[0].found):
        return replace(shown[0].found, rivals=tuple(stated[:1]) or shown[0].found.rivals)
    rivals = tuple(one.found for one in shown[:1] if one.score >= _MAY_BE_THE_PRICE)
    return replace(stated[0], rivals=rivals) if stated else None


def _score_to_beat(stated: list[Found], visible: Found) -> float:
    """Return how much a visible sum must look like the price to win over the markup's."""
    if not stated or stated[0].value == round(visible.value * 100):  # some shops state cents
        return _MAY_BE_THE_PRICE
    # The tags for link previews describe a page whichever variant it shows.
    is_an_offers = (stated[0].metadata_key or "").startswith(("json-ld", "itemprop"))
    return _PLAINLY_THE_PRICE if is_an_offers else _LIKELY_THE_PRICE


def find_currency(page: Source) -> Found | None:
    """Return the ISO code of the price's currency."""
    source, price = offered(page), find_price(page)
    marked = [
        replace(one.found, value=one.currency, conversion=None, rivals=())
        for one in _shown(page)
        if price and one.found.value == price.value and one.currency
    ]
    if price and marked and marked[0].blocks == price.blocks:
        return marked[0]
    for fact in source.facts(rf"{OFFER}(?:\.priceSpecification)?\.priceCurrency", r".*price:currency"):
        if re.fullmatch("[A-Za-z]{3}", fact.text):
            code = fact.text.upper()
            rivals = () if any(one.value == code for one in marked) else tuple(marked[:1])
            return replace(found_in_markup(fact, code), rivals=rivals)
    stated = _stated_sum(source, price.quote) if price and price.metadata_key else None
    if price and stated and stated.currency and stated.currency.code:
        return replace(price, value=stated.currency.code, rivals=())
    return next(iter(marked), None)


def _stated_sum(source: Source, text: str) -> WrittenNumber | None:
    """Read a sum from markup. Bare digits have a decimal point, whatever the page's language."""
    conventions = Conventions() if re.fullmatch(r"[\d.]+", text) else source.conventions
    return next(numbers_in(text, conventions), None)


def _is_struck(source: Source, element: HtmlElement) -> bool:
    return (
        element.tag in ("del", "s", "strike")
        or "line-through" in element.get("style", "")
        or bool(_FORMER_NAME.search(source.layout.names.get(element, "")))
    )


@once_per_page
def _shown(page: Source) -> list[_Shown]:
    """Return each visible sum near the product's name, those first that look most like the price."""
    source = _own_text(page)
    nearby = (source.blocks.get(n) for n in range(source.anchor - _REACH // 4, source.anchor + _REACH * 2))
    short = (block for block in nearby if block and len(block.text) < 300 and DIGIT.search(block.text))
    return sorted((one for block in short for one in _sums(source, block.number)), key=lambda one: -one.score)


def _sums(source: Source, number: int) -> Iterator[_Shown]:
    layout, text, conventions = source.layout, source.blocks[number].text, source.conventions
    run = layout.runs[number]
    holders = (run.element, *run.element[:3]) if len(text) < 20 else ()
    widely = any(_PRICE_NAME.search(layout.names.get(holder, "")) for holder in holders)
    for money in sums_in(text, conventions, widely=widely):
        if not money.currency or not money.value or money.value < 0:
            continue
        start, end = min(money.start, money.currency.start), max(money.end, money.currency.end)
        if money.scaled and (scale := re.compile(r" ?\w+").match(text, money.end)):
            end = max(end, scale.end())
        quote, before = text[start:end], text[:start]
        if _NOT_THE_PRICE.search(before) or _NOT_A_PRICE_AFTER.match(text, end):
            continue
        around = _holders(source, number, quote)
        if any(times >= _times(text, quote) and _is_struck(source, element) for element, times in around[:3]):
            continue
        names = " ".join(layout.names.get(element, "") for element, _ in around[:4])
        called_price = _PRICE_NAME.search(names) or _LABEL.search(before)
        has_cents = re.search(r"[.,]\d\d$", text[money.start : money.end]) and len(text) <= len(quote) + 6
        # "R5" may be a model, "5 pounds" a weight and "£2m" a turnover.
        if not (called_price or has_cents) and (money.scaled or not money.currency.sure):
            continue
        away = number - source.anchor
        weights = (
            (2, called_price),
            (-1, not called_price and len(text) > 60),
            (0.5, _CURRENT_NAME.search(names)),
            (-1, run.linked > 0.5),
        )
        nearness = 2 - (away / _REACH * 2 if away >= 0 else 0.5 - away / 8)
        found = replace(
            found_in_text(number, quote, as_json(money.value)), conversion=money.readings[money.value]
        )
        if money.rival is not None:
            found = replace(found, rivals=(replace(found, value=as_json(money.rival)),))
        yield _Shown(nearness + sum(w for w, holds in weights if holds), found, money.currency.code)


def _times(text: str, money: str) -> int:
    """Count how often the text has this sum, and not a longer one that starts or ends with it."""
    times, at = 0, text.find(money)
    while at >= 0:
        end = at + len(money)
        if not (splits_token(text, at) and money[0].isdecimal()) and not _GOES_ON.match(text, end):
            times += 1
        at = text.find(money, end)
    return times


def _holders(source: Source, number: int, money: str) -> list[tuple[HtmlElement, int]]:
    """Return the small elements that show a sum, inner ones first, with how often each does."""
    layout, block = source.layout, source.layout.runs[number].element
    outer = takewhile(lambda box: len(layout.numbers(box)) <= 3, block.iterancestors())
    holders = []
    for element in (*reversed(list(islice(block.iter(), _MOST_INNER))), *outer):
        numbers = layout.numbers(element)
        is_small = number in numbers and len(numbers) <= 3 and layout.size(element) < 1000
        if is_small and (times := _times(dict(layout.pieces(element)).get(number, ""), money)):
            holders.append((element, times))
    return holders
