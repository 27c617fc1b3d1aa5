"""Compares text by characters, in any script, without matching part of a word."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

from babel import Locale

from collector.page.locales.conventions import LETTER, Conventions, locales_writing

# Typography that a model retypes. NFKC would go too far: it turns "1,200³" into "1,2003".
_RETYPED = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′", "'")
    | dict.fromkeys("“”„‟«»″", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\x00", "")
    | {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
    | {"…": "...", "￥": "¥", "٫": ".", "٬": ",", "٪": "%"}
    | dict.fromkeys("İı", "i")  # casefold() alone would part Turkish capitals from their small letters
    | {"ـ": ""}
)
_SPACE = re.compile(r"\s+")
# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul (whose particles attach) mark no word ends.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff]"
)
_ATTACHED_PREFIXES = "وفبلكוהבלמשכ"  # "and", "in", "to" and the like, in Arabic and Hebrew
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")
_TOKEN = re.compile(rf"{LETTER}+|\d+")
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"([^\W\d]+)[-‐‑]$"), re.compile(r"[-‐‑]([^\W\d]+)")
_LONGEST_ENDING = 4  # letters
_MOST_INFLECTED = 8  # words


def fold(text: str) -> str:
    """Drop differences of case, spacing and typography."""
    return _SPACE.sub(" ", unicodedata.normalize("NFC", text).translate(_RETYPED).casefold()).lstrip()


def weight(text: str) -> int:
    """Return roughly how many letters' worth of meaning a text has."""
    return sum(character.isalnum() for character in text) + 2 * len(_UNSPACED.findall(text))


def in_spaced_word(character: str) -> bool:
    category = unicodedata.category(character)
    return (category[0] in "LM" or category == "Nd") and not _UNSPACED.match(character)


def splits_token(text: str, at: int) -> bool:
    """Return whether an offset lies inside a word or a number."""
    if not 0 < at < len(text):
        return False
    return (in_spaced_word(text[at - 1]) and in_spaced_word(text[at])) or bool(_INSIDE_NUMBER.match(text, at))


def occurrences(text: str, words: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    at = text.find(words, start, end)
    while at >= 0:
        yield at
        at = text.find(words, at + 1, end)


def has_whole(text: str, words: str, start: int, end: int) -> bool:
    """Return whether `words` lie in text[start:end] as whole tokens of the text around them."""
    return any(
        _starts_token(text, at) and not splits_token(text, at + len(words))
        for at in occurrences(text, words, start, end)
    )


def _starts_token(text: str, at: int) -> bool:
    return not splits_token(text, at) or (
        text[at - 1] in _ATTACHED_PREFIXES and not splits_token(text, at - 1)
    )


def is_part_of_name(text: str, name: str) -> bool:
    """Return whether unfolded text has a name only as part of a longer one.

    Jean is part of "Jean-Luc", but London is whole in "London-based".
    """
    if name.isupper() or len(name) > 60:  # an acronym keeps its meaning in a compound
        return False
    joined = []
    for found in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.I):
        before = _JOINED_BEFORE.search(text, max(0, found.start() - 30), found.start())
        others = [other[1] for other in (before, _JOINED_AFTER.match(text, found.end())) if other]
        joined.append(found[0][0].isupper() and any(other.istitle() for other in others))
    return bool(joined) and all(joined)


def has_inflected(
    text: str, words: str, start: int, end: int, conventions: Conventions, *, is_name: bool
) -> bool:
    """Return whether text[start:end] has the same words in order, but for their grammatical endings."""
    wanted = _TOKEN.findall(words)
    if not 0 < len(wanted) <= _MOST_INFLECTED or _TOKEN.sub("", words).strip(" -'."):
        return False
    quoted = [token[0] for token in _TOKEN.finditer(text) if start <= token.start() and token.end() <= end]
    for at in range(len(quoted) - len(wanted) + 1):
        differing = [pair for pair in zip(wanted, quoted[at:], strict=False) if pair[0] != pair[1]]
        if differing and all(_is_form_of(word, form, conventions, is_name) for word, form in differing):
            return True
    return False


def _is_form_of(word: str, form: str, conventions: Conventions, is_name: bool) -> bool:
    # An ending is added or exchanged, never dropped: "Roberts" is not a form of "Robert" to be restored.
    shared = next((n for n, (a, b) in enumerate(zip(word, form, strict=False)) if a != b), len(word))
    if word.isdecimal() or shared < 3 or not len(word) <= len(form) <= shared + _LONGEST_ENDING:
        return False
    # Another script than English's is a better guide than a template's language.
    locales = conventions.own[:1] if word[0] < "\u0370" else (*conventions.local, *locales_writing(word)[:1])
    # English gives a name no ending: Williams is someone else than William.
    stemmers = filter(None, (_stemmer(each) for each in locales if not (is_name and each.language == "en")))
    return any(stemmer.stemWord(form) in (word, stemmer.stemWord(word)) for stemmer in stemmers)


@cache
def _stemmer(locale: Locale) -> Any:
    import snowballstemmer  # slow to import, and seldom needed

    language = (locale.get_language_name("en") or "").lower().partition(" ")[0]
    return snowballstemmer.stemmer(language) if language in snowballstemmer.algorithms() else None
