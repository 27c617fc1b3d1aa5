"""Splitting text into words, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out vowel signs
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]+|[{_MARKS}]+)+")
_ASCII_WORDS = bytes(
    ord(c.lower()) if c.isalnum() or c == "_" else ord(" ") for c in map(chr, range(128))
) + bytes(range(128, 256))
ADDRESS = re.compile(r"https?://[^\s)]+")
SENTENCE_END = re.compile(r"[.!?…։۔।。！？](?![\da-z])")


def words_of(text: str) -> list[str]:
    """Return the words of a text, in lower case and without punctuation."""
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
    """Yield every run of `length` words in a row."""
    return map(" ".join, zip(*(words[start:] for start in range(length)), strict=False))
