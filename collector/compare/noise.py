"""Decide whether a word that one identity got is only noise, such as a clock or a nonce.

The evidence is a control: the first identity's second capture of the page, made after the others had asked.
A word can be noise only where the first identity's own two captures differ. That is not enough, since a site
could put its message to bots just there. So the word must also look like one more reading of the same thing.
"""

from __future__ import annotations

import re
import unicodedata

_DIGITS = re.compile(r"\d+")
_DECIMAL = re.compile(r"\d+\.\d+")
_CODE = re.compile(r"[\w+/=%-]{6,}", re.ASCII)
_DURATION = re.compile(r"[\d.,]+ ?(?:m?s|secs?|(?:milli)?seconds)")
_URL_SEPARATOR = re.compile(r"([/?&=;#])")
_LONGER_THAN_A_WORD = 12


def is_noise(first: str, other: str, control: str, before: str = "", after: str = "") -> bool:
    """Return whether `other` is noise, given the first identity's two words in the same place.

    `before` and `after` are the words on either side of it.
    """
    if first == control or _is_currency_sign(before) or _is_currency_sign(after):
        return False
    words = (first, other, control)
    are_durations = all(_DURATION.fullmatch(word) or _DURATION.fullmatch(f"{word} {after}") for word in words)
    return _lies_between(*words) or _are_random_codes(*words) or are_durations


def is_noise_in_link(first: str, other: str, control: str) -> bool:
    """Return whether a link's target differs only in parts that are noise. Its host never is."""
    parts = [_URL_SEPARATOR.split(url) for url in (first, other, control)]
    origins = {tuple(each[:5]) for each in parts}  # "https:", "/", "", "/" and the host
    if len(origins) > 1 or len(set(map(len, parts))) > 1:
        return False
    return all(a == b or is_noise(a, b, c) for a, b, c in zip(*parts, strict=True))


def _is_currency_sign(word: str) -> bool:
    return len(word) == 1 and unicodedata.category(word) == "Sc"


def _lies_between(first: str, other: str, control: str) -> bool:
    """Return whether these read like a clock or a counter, with the other's reading in the middle."""
    if len({_DIGITS.sub("0", word) for word in (first, other, control)}) > 1:
        return False
    low, high = sorted([_numbers_in(first), _numbers_in(control)])
    return low <= _numbers_in(other) <= high


def _numbers_in(word: str) -> list[float]:
    return [float(word)] if _DECIMAL.fullmatch(word) else [float(part) for part in _DIGITS.findall(word)]


def _are_random_codes(first: str, other: str, control: str) -> bool:
    """Return whether all three are codes of about one length, rather than words or amounts."""
    words = (first, other, control)
    shortest, longest = min(map(len, words)), max(map(len, words))
    if not all(map(_CODE.fullmatch, words)) or longest - shortest > 2:
        return False
    if all(word.isdigit() for word in words):
        return first[:2] != control[:2]  # an amount that drifts keeps its first digits
    return all(map(_DIGITS.search, words)) or _LONGER_THAN_A_WORD <= shortest == longest
