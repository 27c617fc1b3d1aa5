"""Words on a page, and the lines that they form. Lengths are in points, and y grows downwards."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple
from unicodedata import normalize

# Control characters, which no word holds, stand round raised and lowered text until it is written as HTML.
RAISED, LOWERED = "\x01{}\x02", "\x03{}\x04"
CELL_GAP = 1.2  # in font sizes

_RTL = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # less the Arabic digits
_LTR_LETTER = rf"[^\W\d_{_RTL}]"
_POINTS = "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed]*"
RIGHT_TO_LEFT = re.compile(f"[{_RTL}]")
_RIGHT_TO_LEFT_RUN = re.compile(rf"[{_RTL}](?:[\W\d]*+[{_RTL}])*")
_KEEPS_ITS_ORDER = re.compile(
    rf"[\x01\x03][^\x02\x04]*.|\d*{_LTR_LETTER}(?:[^\w\x01-\x04{_RTL}]*+[^\W{_RTL}])*"
    rf"|\d+(?:[.,:/٫٬-]\d+)*%?|.{_POINTS}"
)
_OPENING, _CLOSING = re.compile(r"(?<!\S)[)\]}](?=\w)"), re.compile(r"(?<=\w)[(\[{](?!\w)")
_INITIAL = re.compile(r"""["'“‘«„]?[^\W\d_a-z]""")
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")  # ligatures, and letters' joined shapes


class Box(NamedTuple):
    """A rectangle on a page."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(slots=True)
class Word:
    """A word on a PDF page, with its place and style.

    It also stands for a part of a word, where the font changes, and for a whole ruled table.
    """

    text: str  # from left to right, whichever way it is read
    left: float
    right: float
    baseline: float
    size: float
    order: int = 0  # in which it was drawn
    spaced: bool = False  # a space comes before it, however narrow
    bold: bool = False
    monospace: bool = False
    rows: list[list[str]] | None = None
    depth: float = 0  # how far a table reaches below the baseline


@dataclass(slots=True)
class Sheet:
    """One page, turned so that most of its text is upright."""

    top: float = 0
    bottom: float = 0
    words: list[Word] = field(default_factory=list)
    turned: list[list[Word]] = field(default_factory=list)  # text in each other direction, set upright
    rules: list[Box] = field(default_factory=list)
    hidden: str = ""
    flags: tuple[str, ...] = ()


class PrintedLine:
    """The words that share a baseline, from left to right."""

    def __init__(self, words: Iterable[Word]) -> None:
        self.words = sorted(words, key=lambda word: word.left)
        # Neither footnotes' marks nor a large initial may set the size of the line.
        by_size = sorted(self.words, key=lambda word: word.size)
        counts = list(accumulate(len(word.text) or 1 for word in by_size))
        typical = by_size[bisect(counts, counts[-1] * 2 / 3)]
        self.size, self.baseline = typical.size, typical.baseline
        self.left, self.right = self.words[0].left, max(word.right for word in self.words)
        self.top, self.bottom = self.baseline - self.size, self.baseline + max(w.depth for w in self.words)

    def phrases(self, gap: float = CELL_GAP) -> list[list[Word]]:
        """Split the words wherever more than `gap` font sizes lie between them."""
        phrases, edge = [[self.words[0]]], self.words[0].right
        for word in self.words[1:]:
            if word.left - edge > gap * self.size:
                phrases.append([])
            phrases[-1].append(word)
            edge = max(edge, word.right)
        return phrases

    def text(self, right_to_left: bool = False) -> str:
        """Return the line in reading order. `right_to_left` is the direction of the text around it."""
        parts = [self._marked(self.words[0])]
        for last, word in pairwise(self.words):
            gap = word.left - last.right
            parts += [" " if word.spaced or gap > 0.15 * self.size else "", self._marked(word)]
        text = "".join(parts).replace("\x02\x01", "").replace("\x04\x03", "")
        return text if text.isascii() else _in_reading_order(text, right_to_left)

    def _marked(self, word: Word) -> str:
        rise = (self.baseline - word.baseline) / self.size
        if word.size > 0.9 * self.size or -0.1 < rise < 0.2:
            return word.text
        return (RAISED if rise > 0 else LOWERED).format(word.text)


def lines_of(words: Iterable[Word]) -> list[PrintedLine]:
    """Group words into lines, from top to bottom.

    Raised and lowered words go with the line that they are set against.
    """
    rows: list[list[Word]] = []
    baseline = size = 0.0
    for word in sorted(words, key=lambda word: word.baseline):
        reach = min(0.55 * max(size, word.size), 0.8 * min(size, word.size))
        if not rows or word.baseline - baseline > reach:
            rows.append([])
            size = 0
        if word.size > size:
            baseline, size = word.baseline, word.size
        rows[-1].append(word)
    return [PrintedLine(row) for row in rows]


def with_initials_joined(words: list[Word]) -> list[Word]:
    """Make each large initial, which reaches down beside several lines, a part of the word that it begins."""
    joined = list(words)
    usual = median(word.size for word in words) if words else 0
    for initial in words:
        if initial.size < 1.8 * usual or not _INITIAL.fullmatch(initial.text):
            continue
        beside = [
            word
            for word in joined
            if initial.baseline - 0.8 * initial.size < word.baseline < initial.baseline + 0.3 * word.size
            and -0.1 * initial.size < word.left - initial.right < 1.5 * word.size
            and word is not initial
        ]
        if len(lines := lines_of(beside)) < 2 or max(word.size for word in beside) > initial.size / 1.8:
            continue
        first = lines[0].words[0]
        # The rest of a word is set close to its initial. After "A" or "I", a space sets the first line back.
        is_word = initial.text in "AIO" and first.left - lines[1].left > 0.15 * first.size
        first.text = initial.text + (" " if is_word else "") + first.text
        for line in lines:
            line.words[0].left = initial.left  # so that no line seems to be indented
        joined.remove(initial)
    return joined


def runs_right_to_left(words: Iterable[Word]) -> bool:
    return _right_to_left_share("".join(word.text for word in words)) > 0.5


def _right_to_left_share(text: str) -> float:
    return 0 if text.isascii() else len(RIGHT_TO_LEFT.findall(text)) / (sum(map(str.isalpha, text)) or 1)


def mirrored(text: str) -> str:
    """Turn right-to-left text from reading order into the order on the page, or back."""
    return "".join(reversed(_KEEPS_ITS_ORDER.findall(text)))


def _in_reading_order(text: str, right_to_left: bool) -> str:
    share = _right_to_left_share(text)
    if share > (0.3 if right_to_left else 0.5):
        text = mirrored(text)
        # Producers disagree on whether a mirrored bracket is stored as it looks or as it is meant.
        text = _OPENING.sub(lambda found: found[0].translate(str.maketrans(")]}", "([{")), text)
        text = _CLOSING.sub(lambda found: found[0].translate(str.maketrans("([{", ")]}")), text)
    else:
        text = _RIGHT_TO_LEFT_RUN.sub(lambda found: mirrored(found[0]), text)
    return _PRESENTATION_FORMS.sub(lambda found: normalize("NFKC", found[0]), text)
