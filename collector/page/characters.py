"""Tidy text as a reader sees it: single spaces, and none of the characters that draw nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, MatchKind

LINE_BREAK = "\u2028"  # for <br>, since a newline in HTML is only a space

_TAGS = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_ZERO_WIDTH = "\u00ad\u034f\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\u3164\ufeff"
_CONTROLS = "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f"
_JOINERS = "\u200c\u200d"
_UNSEEN = f"[{_TAGS}{_SELECTORS}{_ZERO_WIDTH}{_CONTROLS}{_JOINERS}]"
_INVISIBLE = re.compile(f"{_UNSEEN}{_UNSEEN}*")  # `re` skips ahead to a set, but not to a repeated one
# One selector and one joiner are part of ordinary spelling, in Persian, Hindi and emoji.
_SPELLING = re.compile(f"[{_SELECTORS}]?[{_JOINERS}]?")
_FLAG = re.compile("(?<=\U0001f3f4)[\U000e0030-\U000e007a]{3,7}\U000e007f")
_SHORTEST_CODE = 8


class Cues:
    """A test for whether a text holds one of `a|b|c`, in any case. On a paragraph, `re` is far slower."""

    def __init__(self, cues: str) -> None:
        automaton = BytesAhoCorasick(cues.encode().split(b"|"), MatchKind.LeftmostFirst)
        self._find = automaton.find_matches_as_indexes

    def __call__(self, text: str) -> bool:
        return bool(self._find(text.lower().encode("utf-8", "replace")))  # JSON can hold a lone surrogate

    def among(self, texts: Iterable[str]) -> set[str]:
        """Return the texts that hold a cue, in one search. They are a tree's, so none holds a NUL."""
        texts = list(texts)
        joined = "\0".join(texts).lower().encode("utf-8", "replace")
        found, number, last = set(), 0, 0
        for _, start, _ in self._find(joined):
            number, last = number + joined.count(0, last, start), start
            found.add(texts[number])
        return found


def _is_spelling(run: re.Match[str]) -> bool:
    return bool(_SPELLING.fullmatch(run[0]) or _FLAG.fullmatch(run.string, run.start(), run.end()))


def without_invisible(text: str) -> str:
    """Remove the characters that draw nothing, except those that are part of a word's spelling."""
    return _INVISIBLE.sub(lambda run: run[0] if _is_spelling(run) else "", text)


def well_formed(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON and PDF can spell but UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def tidy(text: str) -> str:
    """Collapse white space, and remove invisible characters."""
    text = " ".join(text.split())
    if (text.isascii() and text.isprintable()) or not _INVISIBLE.search(text):
        return text
    return " ".join(without_invisible(text).split())


def tidy_lines(text: str) -> str:
    """Tidy a text, turning each `LINE_BREAK` into the end of a line."""
    return "\n".join(filter(None, map(tidy, text.split(LINE_BREAK)))) if LINE_BREAK in text else tidy(text)


def smuggled(text: str) -> str:
    """Return the message that a text's invisible characters spell, if any.

    A stray soft hyphen or direction mark spells nothing.
    """
    if text.isascii() or not _INVISIBLE.search(text):
        return ""
    runs = [run[0] for run in _INVISIBLE.finditer(text) if not _is_spelling(run)]
    letters = [chr(ord(mark) - 0xE0000) for run in runs for mark in run if 0xE0020 <= ord(mark) < 0xE007F]
    if letters:
        return "".join(letters)
    codes = [run for run in runs if len(run) >= _SHORTEST_CODE and len(set(run)) > 1]
    return "".join(codes).encode("unicode_escape").decode()
