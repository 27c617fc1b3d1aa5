"""Text as words, in any script, and its language."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from collector.dataset.rights import UNKNOWN
from collector.errors import MissingExtra, UsageError

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out vowel signs
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]+|[{_MARKS}]+)+")
_ASCII_WORDS = bytes(
    ord(c.lower()) if c.isalnum() or c == "_" else ord(" ") for c in map(chr, range(128))
) + bytes(range(128, 256))
SENTENCE_END = re.compile(r"[.!?…։۔।。！？](?![\da-z])")
_CHARACTERS_READ = 400
_FEWEST_BYTES = 40  # of letters; a shorter text gives little more than a guess
_NO_LANGUAGE = "zxx"


def words_of(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    words = []
    for piece in (
        unicodedata.normalize("NFKC", text)
        .casefold()
        .encode(errors="replace")
        .translate(_ASCII_WORDS)
        .decode()
        .split()
    ):
        if piece.isascii():  # as most are, in a Latin script
            words.append(piece)
        else:
            words += _WORD.findall(piece)
    return words


def runs_of(words: list[str], length: int) -> Iterator[str]:
    return map(" ".join, zip(*(words[start:] for start in range(length)), strict=False))


@cache
def identifier() -> str | None:
    """Its name and version, or None if the `export` extra is not installed."""
    return f"py3langid {version('py3langid')}" if find_spec("py3langid") else None


def language_of(text: str) -> str:
    """Return the code of the text's language, or `unknown` if it is too short or cannot be identified."""
    start = text[:_CHARACTERS_READ]
    if not (identifier() and _has_enough_letters(start)):
        return UNKNOWN
    code: str = _language_model().classify(start)[0]
    return UNKNOWN if code == _NO_LANGUAGE else code


@cache
def _language_model() -> Any:
    """Load a model of our own, since the user's program may narrow py3langid's shared one."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to import

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _has_enough_letters(text: str) -> bool:
    openings = (text[: 2 * _FEWEST_BYTES], text)  # the first nearly always settles it
    return any(len("".join(filter(str.isalpha, each)).encode()) >= _FEWEST_BYTES for each in openings)


def check_languages(codes: tuple[str, ...] = ()) -> None:
    """Raise unless each code can be identified, since a mistyped one would quietly exclude every row."""
    if identifier() is None:
        raise MissingExtra("export", "Identifying languages")
    known = {*_language_model().labels, UNKNOWN}
    for code in codes:
        if code not in known:
            raise UsageError(
                f"{code!r} is not a language that can be identified: use codes such as en, de, zh"
            )
