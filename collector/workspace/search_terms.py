"""The words of a search, and how they are compared with a record: as a person would read both."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from collector.values import Json

_TERM = re.compile(r'["“„]([^"“”]+)["”“]|(\S+)')
_RUN = re.compile(r"\w+")
# The accents of Latin, Greek and Cyrillic, and the optional vowels of Hebrew and Arabic. Others make letters.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0652\u00ad]")
_PLAIN = dict(zip("øłđðıħ‘’‐‑–", "olddih''---", strict=True)) | {"æ": "ae", "œ": "oe"}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")
_AMOUNT = re.compile(r"[^\w\s]?(-?\d[\d.,']{0,30})[^\w\s]?")  # with a sign such as £ or % beside it


def folded(text: str) -> str:
    """Return a text in lower case, without accents, and with each kind of space as a plain one."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _NOT_PLAIN.sub(lambda found: _PLAIN[found[0]], unicodedata.normalize("NFC", bare))


@dataclass(frozen=True)
class Term:
    """One word or phrase of a search. An amount also matches a value that is the same number."""

    typed: str
    text: str  # folded
    amounts: frozenset[object] = frozenset()  # its digits, and each number that they may mean

    @classmethod
    def of(cls, typed: str) -> Self:
        text = " ".join(folded(typed).split())
        if not (amount := _AMOUNT.fullmatch(text)):
            return cls(typed, text)
        from collector.page.locales.conventions import Conventions  # slow to import
        from collector.page.locales.numbers import as_json, numbers_in

        readings = (each for number in numbers_in(text, Conventions()) for each in number.readings)
        return cls(typed, text, frozenset({amount[1], *map(as_json, readings)}))

    def may_be_in(self, source: str) -> bool:
        """Return False if the term is surely not in this folded JSON. It is quick."""
        return bool(self.amounts) or all(run in source for run in self._runs)

    @cached_property
    def _runs(self) -> list[str]:
        return _RUN.findall(self.text)


def terms_of(search: str | None) -> list[Term]:
    """Split a search into its terms. A currency's sign beside an amount is no term of its own."""
    terms = [Term.of(phrase or word) for phrase, word in _TERM.findall(search or "")]
    if any(term.amounts for term in terms):
        return [term for term in terms if len(term.text) != 1 or unicodedata.category(term.text) != "Sc"]
    return terms


def missing_terms(terms: Iterable[Term], values: Iterable[Json]) -> list[Term]:
    """Return the terms that none of these texts and numbers holds."""
    values = [value for value in values if value is not None and not isinstance(value, list | dict)]
    text = folded("\0".join(map(str, values)))
    amounts = [value for value in values if not isinstance(value, bool)]

    def is_held(term: Term) -> bool:
        if term.text in text or (" " in term.text and term.text in " ".join(text.split())):
            return True
        return bool(term.amounts) and not term.amounts.isdisjoint(amounts)

    return [term for term in terms if not is_held(term)]
