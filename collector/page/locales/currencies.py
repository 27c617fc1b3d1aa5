"""Recognise the signs, codes and names of currencies."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global
from babel.numbers import get_currency_name

from collector.page.locales.conventions import (
    LETTER,
    Conventions,
    country_of,
    locale_named,
    locales_writing,
    plain,
)

# In daily use, but only variants in the locale data, which Babel leaves out.
_VARIANTS = {
    "руб": "RUB", "р": "RUB", "грн": "UAH", "тг": "KZT", "TL": "TRY", "Rs": "INR PKR LKR NPR",
    "Tk": "BDT", "Fr": "CHF", "đ": "VND", "円": "JPY", "원": "KRW", "元": "CNY TWD HKD", "RMB": "CNY",
    "C$": "CAD", "S$": "SGD",
}  # fmt: skip
_SYMBOL = "[$¢-¥֏؋৳฿៛₠-⃀﷼]"
_WORD = rf"{LETTER}{{1,12}}(?:\.{LETTER}{{1,2}}(?!{LETTER}))?"
_SIGN = rf"(?:(?<![A-Za-z])(?:[A-Z]{{2}} (?=\$)|[A-Za-z]{{1,3}}(?=[$¥])))?{_SYMBOL}|(?<![A-Za-z])S/"
_BEFORE = re.compile(rf"(?:(?P<mark>{_SIGN}|(?<!{LETTER}){_WORD})\.?) ?$")
_AFTER = re.compile(rf"(?:[.,]-+)? ?(?P<mark>{_SIGN}|[円元원]|{_WORD})")
_MARKS = rf"(?:(?<![a-z])[a-z]{{1,3}}(?=[$¥]))?{_SYMBOL}|(?<![a-z])s/|{_WORD}"
_WIDELY_NAMED = ("USD", "EUR", "GBP", "JPY", "CNY")
_SINCE = (2020,)  # a currency that has ended since then is still on archived pages


@dataclass(frozen=True, slots=True)
class CurrencyMark:
    """A sign, code or word beside a number that names its currency."""

    start: int
    end: int
    codes: frozenset[str]  # that it is known to stand for here
    sure: bool  # R, "pounds" and AMD may be something else

    @property
    def code(self) -> str | None:
        return next(iter(self.codes)) if len(self.codes) == 1 else None


def mark_beside(
    text: str, start: int, end: int, conventions: Conventions, *, widely: bool = False
) -> CurrencyMark | None:
    """Find the currency before or after the number at text[start:end]. The text must be `plain`."""
    marks = []
    if found := start and _BEFORE.search(text, max(0, start - 8), start):
        # In "5 € 10 €", the first sign is the first number's.
        taken = re.search(r"\d ?$", text[max(0, found.start() - 2) : found.start()]) and found[0][-1] == " "
        marks.append((bool(taken), found))
    found = _AFTER.match(text, end)
    # And in "2 $10", it is the second's.
    if found and not (found[0][0] == " " and text[found.end() : found.end() + 1].isdecimal()):
        marks.append((False, found))
    for _, found in sorted(marks, key=lambda mark: mark[0]):
        if meaning := _meaning(found["mark"], conventions, widely or not conventions.language):
            return CurrencyMark(min(found.start(), end), max(found.end("mark"), start), *meaning)
    return None


@lru_cache(maxsize=4096)
def _meaning(mark: str, conventions: Conventions, widely: bool) -> tuple[frozenset[str], bool] | None:
    """Return the currencies that a mark can stand for, and whether it surely is a currency."""
    mark = mark.replace(" ", "")
    if mark in _countries():
        return frozenset({mark}), mark in home_currencies(conventions) | _well_known()
    if mark in _VARIANTS:
        return frozenset(_VARIANTS[mark].split()), len(mark) > 1 or mark in "円元원đ"
    if mark[-1] == "$" and (codes := _used_in(mark[:-1])):
        return frozenset(codes[-1:]), True
    is_symbol = unicodedata.category(mark[-1]) == "Sc"
    widely = widely or (len(mark) <= 4 and not mark.isascii())
    if mark == "$" or (mark == "¥" and not conventions.speaks("ja", "zh")):
        return frozenset(), True  # many share them, and a template's language does not say which is meant
    if known := conventions.look_up(_signs, mark, widely=widely):
        at_home = bool(known & home_currencies(conventions))
        return frozenset(known), is_symbol or (len(mark) > 1 and (at_home or not mark.isascii()))
    if named := conventions.look_up(_names, mark.casefold(), widely=False):
        is_shared = mark.casefold().startswith(("doll", "peso"))
        return frozenset() if is_shared else named.pop(), False
    return (frozenset(), True) if is_symbol else None


def is_currency_word(word: str, conventions: Conventions) -> bool:
    """Return whether a word names a currency, whatever its case."""
    return any(_meaning(form, conventions, False) for form in (word, word.upper(), word.capitalize()))


def is_code(text: str) -> bool:
    return len(text) == 3 and text.isupper() and text in get_global("all_currencies")


def names_currency(text: str, start: int, end: int, code: str, conventions: Conventions) -> bool:
    """Return whether text[start:end] has a mark that can stand for this currency.

    A bare $ can stand for many.
    """
    quoted = (found for found in re.finditer(_MARKS, plain(text), re.I) if start <= found.start() < end)
    marks = {found[0].casefold() for found in quoted}
    homes = filter(None, (locale_named(f"und-{country}") for country in _countries().get(code, [])[:3]))
    scripts = (locale for mark in marks if not mark.isascii() for locale in locales_writing(mark))
    forms = {code, *(sign for sign, codes in _VARIANTS.items() if code in codes)}
    forms |= {f"{country}$" for country in _countries().get(code, [])}
    for locale in {*conventions.own, *homes, *scripts}:
        forms |= {sign for sign, meant in _signs(locale).items() if meant == code}
        forms |= {name for name, meant in _names(locale).items() if code in meant}
    if "Dollar" in get_currency_name(code, locale="en"):
        forms |= {"$", "dollar", "dollars"}
    forms = {form.casefold() for form in forms}
    # Where words are not spaced, a name may run on into the next word.
    unspaced = tuple(form for form in forms if form[0] >= "\u0e00")
    return any(mark in forms or mark.lstrip("百千万萬亿億만억").startswith(unspaced) for mark in marks)


@lru_cache(maxsize=512)
def home_currencies(conventions: Conventions) -> frozenset[str]:
    """Return the currencies of the page's own countries."""
    return frozenset(code for locale in conventions.local for code in _used_in(country_of(locale)))


def _used_in(country: str) -> list[str]:
    history = get_global("territory_currencies").get(country, ())
    return [code for code, _, end, tender in history if tender and (not end or end > _SINCE)]


@cache
def _countries() -> dict[str, list[str]]:
    """Map each currency in use to its countries. The one that its code is named for comes first."""
    countries: dict[str, list[str]] = {}
    for country in get_global("territory_currencies"):
        for code in _used_in(country):
            countries.setdefault(code, []).insert(0 if code.startswith(country) else 99, country)
    return countries


@cache
def _well_known() -> frozenset[str]:
    homes = (code for locale in locales_writing("¤") for code in _used_in(country_of(locale)))
    return frozenset({*homes, *_signs(Locale("en")).values()})


@cache
def _signs(locale: Locale) -> dict[str, str]:
    """Map a locale's currency signs to their codes.

    English has signs for the widely traded currencies. Other locales give their country's.
    """
    codes = _countries() if str(locale) == "en" else _used_in(country_of(locale))
    signs: dict[str, str] = {}
    for code in codes:
        sign = plain(locale.currency_symbols.get(code, code)).strip(".\u200e\u200f").replace(" ", "")
        if sign != code:
            signs |= dict.fromkeys((sign, sign.capitalize()) if sign.islower() else (sign,), code)
    return signs


@cache
def _names(locale: Locale) -> dict[str, frozenset[str]]:
    """Map the words in the names of the local currency and the largest ones to their codes."""
    names: dict[str, frozenset[str]] = {}
    for code in (*_used_in(country_of(locale)), *_WIDELY_NAMED):
        for count in (1, 2, 5, 100):
            for word in re.split(r"[\s-]", get_currency_name(code, count, locale).casefold()):
                if len(word) > 2 or word >= "\u0e00":
                    names[word] = names.get(word, frozenset()) | {code}
    return names
