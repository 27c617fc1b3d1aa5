"""Choose the locales by which a page is read.

Each takes milliseconds to load, so none is loaded before it is needed.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TypeVar
from urllib.parse import urlsplit

from babel import Locale, UnknownLocaleError
from babel.core import get_global

T = TypeVar("T")

# Many pages declare no language, or their template's. A word that the page's own locales lack may be
# looked up in these, by the first word of its first letter's Unicode name.
_BY_SCRIPT = {
    "LATIN": "de_AT de fr es pt it nl sv da nb fi pl cs sk hu ro tr id ms vi ca en_NG en_PK",
    "CYRILLIC": "ru uk bg sr kk",
    "ARABIC": "ar_EG ar_SA ar_AE ar_SY ar_MA ar_DZ fa ur",
    "GREEK": "el",
    "HEBREW": "he",
    "THAI": "th",
    "DEVANAGARI": "hi",
    "BENGALI": "bn",
    "CJK": "zh zh_TW ja",
    "HANGUL": "ko",
}
_SAME_LENGTH = str.maketrans(
    {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("\u00a0\u2009\u202f", " ")
    | dict.fromkeys("‐‑‒–−", "-")
    | {"’": "'", "⁄": "/", "٫": ".", "٬": ",", "،": ",", "٪": "%", "￥": "¥"}
)
_IGNORED = re.compile(r"[\u0300-\u036f\u200e\u200f\s.׳॰]")
# Not \w, which leaves out the vowel signs of the scripts of South and South-East Asia.
LETTER = (
    r"(?:[^\W\d_]|(?!\d)[\u0900-\u0963\u0981-\u09e3\u0a01-\u0e3a\u0e47-\u0e4e\u102b-\u103e\u17b6-\u17d3])"
)


def plain(text: str) -> str:
    """Return the text with one form of each digit, space and separator. Offsets stay as they were."""
    return text if text.isascii() else text.translate(_SAME_LENGTH)


def word_key(word: str) -> str:
    """Return a word without its case, accents, spaces and full stops."""
    return _IGNORED.sub("", unicodedata.normalize("NFD", word.casefold().replace("ı", "i")))


@lru_cache(maxsize=512)
def locale_named(tag: str) -> Locale | None:
    """Return the nearest locale that Babel has: `de` for `de-US`."""
    parts = re.findall("[a-z0-9]+", tag.lower())[:3]
    for length in range(len(parts), 0, -1):
        try:
            return Locale.parse("_".join(parts[:length])) if parts[:length] != ["und"] else None
        except (ValueError, UnknownLocaleError):
            continue
    return None


def country_of(locale: Locale) -> str:
    """Return a locale's country, or else the one where its language is most spoken."""
    likely = get_global("likely_subtags")
    tag = likely.get(str(locale)) or likely.get(locale.language, "")
    return locale.territory or str(tag).rpartition("_")[2]


@cache
def _of_script(script: str) -> tuple[Locale, ...]:
    tags = _BY_SCRIPT.get(script, "") if script else " ".join(_BY_SCRIPT.values())
    return tuple(map(Locale.parse, tags.split()))


def locales_writing(word: str) -> tuple[Locale, ...]:
    """Return widely used locales of the word's script, or of every script for a sign."""
    return _of_script(unicodedata.name(word[0], "?").split()[0] if word[0].isalpha() else "")


@dataclass(frozen=True)
class Conventions:
    """What a page says of how it writes: its language tag, and the country in its host's name."""

    language: str = ""
    country: str = ""

    @staticmethod
    def of(language: str, url: str = "") -> Conventions:
        ending = (urlsplit(url).hostname or "").rpartition(".")[2]
        country = ending.replace("uk", "gb") if len(ending) == 2 and ending.isalpha() else ""
        return _shared(language.lower().replace("_", "-")[:20], country)

    @cached_property
    def declared(self) -> Locale | None:
        return locale_named(self.language)

    @cached_property
    def local(self) -> tuple[Locale, ...]:
        """The declared locale, then the country's."""
        of_country = locale_named(f"und-{self.country}") if self.country else None
        return tuple(dict.fromkeys(filter(None, (self.declared, of_country))))

    @cached_property
    def own(self) -> tuple[Locale, ...]:
        """The page's locales and then English, which turns up on pages in every language."""
        return tuple(dict.fromkeys((*self.local, Locale("en"))))

    def speaks(self, *languages: str) -> bool:
        return self.language.partition("-")[0] in languages

    def look_up(self, table: Callable[[Locale], Mapping[str, T]], key: str, *, widely: bool) -> set[T]:
        """Return what a word means in the page's locales, or else, if `widely`, in any of its script."""
        for locale in self.own:
            if key in table(locale):
                return {table(locale)[key]}
        others = locales_writing(key) if widely and key else ()
        return {table(locale)[key] for locale in others if key in table(locale)}


_shared = lru_cache(maxsize=512)(Conventions)
