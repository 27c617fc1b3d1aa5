"""Group a PDF's letters, in the order in which they were drawn, into words."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median
from unicodedata import category, normalize

from collector.page.characters import well_formed
from collector.page.pdf.words import RIGHT_TO_LEFT, Word, mirrored

# Typesetters make a letter that their font lacks by drawing an accent over another.
_ACCENTS = {accent: normalize("NFKD", accent)[1] for accent in "´˜¯˘˙¨˚˝¸˛"} | {
    "`": "\u0300",
    "ˆ": "\u0302",
    "ˇ": "\u030c",
}
_TURNED_LIGATURE = re.compile("[\u0622\u0623\u0625\u0627]\u0644")  # lam-alef, if PDFium has turned it round
_SPACE = 0.15  # font sizes: the narrowest gap between words
_PLAIN_SPACE, _WIDEST_TRACKING = 0.24, 0.55  # font sizes
_FEWEST_SPREAD = 3  # gaps in a row
_ACCENT_REACH = 150  # letters: PDFium may move an accent to the end of its line


@dataclass(frozen=True, slots=True)
class Font:
    """What matters of a font for telling headings and code from other text."""

    bold: bool
    monospace: bool
    embedded: bool
    bitmap: bool  # Type 3, which has no name and no true size


@dataclass(slots=True)
class TextStyle:
    """What the letters of one drawing command share."""

    font: Font
    size: float
    angle: int
    baseline: float
    white: bool
    invisible: bool

    def continues(self, other: TextStyle) -> bool:
        return self is other or (
            abs(self.baseline - other.baseline) < 0.1 * self.size
            and (self.font.bitmap or abs(self.size - other.size) < 0.1 * self.size)
            and (self.angle, self.white, self.invisible) == (other.angle, other.white, other.invisible)
        )


@dataclass(slots=True)
class Letter:
    """One character as it is drawn, with its left and right edges."""

    text: str
    left: float
    right: float
    style: TextStyle
    number: int  # in PDFium's text of the page

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


@dataclass(slots=True)
class DrawnWord:
    """A word, with the style and the letters from which it was made."""

    word: Word
    style: TextStyle
    letters: list[int]  # their numbers


def group_into_words(letters: list[Letter]) -> list[DrawnWord]:
    """Group letters into words, by the gaps between them and their styles."""
    text = "".join(letter.text for letter in letters)
    if not text.isascii() or "`" in text:
        letters = _with_accents(letters)
    within_command = 0.5  # such a gap may be wide spacing, and PDFium has judged whether it is a space
    if RIGHT_TO_LEFT.search(text):
        letters, within_command = _from_left_to_right(letters), _SPACE
    else:
        letters = _without_tracking(letters)
    words: list[DrawnWord] = []
    spaced = False
    for letter in letters:
        style = letter.style
        if letter.text == " ":
            spaced = True
            continue
        last = words[-1] if words and not spaced and style.continues(words[-1].style) else None
        reach = style.size * (within_command if last and style is last.style else _SPACE)
        if last and letter.left - last.word.right < reach and last.word.left - letter.right < reach:
            word = last.word
            word.text += letter.text
            word.right = max(word.right, letter.right)
            word.monospace &= style.font.monospace
            last.letters.append(letter.number)
        else:
            word = Word(
                letter.text, letter.left, letter.right, style.baseline, style.size, letter.number, spaced
            )
            word.bold, word.monospace = style.font.bold, style.font.monospace
            words.append(DrawnWord(word, style, [letter.number]))
        spaced = False
    for word in (drawn.word for drawn in words if not drawn.word.text.isascii()):
        word.text = normalize("NFC", well_formed(word.text))
    return words


def _without_tracking(letters: list[Letter]) -> list[Letter]:
    """Close up words whose letters are set wide apart, between which PDFium has guessed spaces.

    A run of lone letters at an even, narrow distance is a word. A wider gap or a drawn space ends it.
    """
    placed = [at for at, letter in enumerate(letters) if not math.isnan(letter.left)]
    dropped: set[int] = set()
    for is_spread, group in groupby(
        pairwise(placed), lambda pair: _are_spread(letters[pair[0]], letters[pair[1]])
    ):
        if not is_spread or len(pairs := list(group)) < _FEWEST_SPREAD:
            continue
        gaps = [letters[after].left - letters[before].right for before, after in pairs]
        usual, size = median(gaps), letters[pairs[0][0]].style.size
        between_words = any(gap > usual + _SPACE * size for gap in gaps)
        # With no wider gap to compare, only a gap that is narrower than a space tells a word from "A B C D".
        if usual > (_WIDEST_TRACKING if between_words else _PLAIN_SPACE) * size:
            continue
        if sum(letters[before].text.isalpha() for before, _ in pairs) < 0.7 * len(pairs):
            continue
        for (before, after), gap in zip(pairs, gaps, strict=True):
            if gap < usual + _SPACE * size:
                letters[before].right = letters[after].left
                dropped.update(range(before + 1, after))
    return [letter for at, letter in enumerate(letters) if at not in dropped] if dropped else letters


def _are_spread(before: Letter, after: Letter) -> bool:
    """Return whether two letters of one line have room between them, though no space is drawn."""
    gap = (after.left - before.right) / before.style.size if before.style.size else 0
    return 0.08 < gap < 1.2 and " " not in (before.text, after.text) and after.style.continues(before.style)


def _with_accents(letters: list[Letter]) -> list[Letter]:
    """Join each accent or vowel point to the letter that it is drawn over or under."""
    joined = set()
    for at, mark in enumerate(letters):
        is_point = mark.text >= "\u0590" and RIGHT_TO_LEFT.match(mark.text) and category(mark.text[0]) == "Mn"
        if not is_point and mark.text not in _ACCENTS:
            continue
        bases = [
            letter
            for letter in letters[max(0, at - _ACCENT_REACH) : at + _ACCENT_REACH]
            if letter.left < mark.middle < letter.right
            and abs(letter.style.baseline - mark.style.baseline) < 0.6 * letter.style.size
            and category(letter.text[0]) in ("Ll", "Lu", "Lo")
        ]
        if is_point and not bases:  # a cluster's letters may share out its width
            bases = [letter for letter in letters[max(0, at - 4) : at] if letter.text[0].isalpha()][-1:]
        if bases:
            base = min(bases, key=lambda letter: abs(letter.middle - mark.middle))
            if is_point and max(mark.left - base.right, base.left - mark.right) < base.style.size / 4:
                base.left, base.right = min(base.left, mark.left), max(base.right, mark.right)
            base.text = base.text.replace("ı", "i") + _ACCENTS.get(mark.text, mark.text)
            # The spaces that PDFium guessed round it go too. True ones still show as gaps.
            beside = (near for near in (at - 1, at + 1) if 0 <= near < len(letters))
            joined |= {at, *(near for near in beside if math.isnan(letters[near].left))}
    return [letter for at, letter in enumerate(letters) if at not in joined]


def _from_left_to_right(letters: list[Letter]) -> list[Letter]:
    """Sort letters as they stand on the page.

    PDFium turns some right-to-left runs round and not others, depending on the producer.
    """
    placed = [letter for letter in letters if not math.isnan(letter.left)]
    for last, space in pairwise(placed):  # Persian's non-joiner comes out as a space inside a letter
        is_inside = space.text == " " and space.left < space.right and last.left < space.middle < last.right
        if is_inside and RIGHT_TO_LEFT.match(last.text):
            space.text, space.left, space.right = "\u200c", last.left, last.right
    glyphs = []
    for _, group in groupby(placed, key=lambda letter: (letter.left, letter.right, letter.style.baseline)):
        first, *rest = group
        first.text += "".join(letter.text for letter in rest)  # a ligature
        if rest and RIGHT_TO_LEFT.match(first.text) and not _TURNED_LIGATURE.fullmatch(first.text):
            first.text = mirrored(first.text)
        glyphs.append(first)
    glyphs.sort(key=lambda glyph: (glyph.style.angle, round(glyph.style.baseline), glyph.middle))
    beside_space = {letter.number + step for letter in letters if letter.text == " " for step in (-1, 1)}
    for last, glyph in pairwise(glyphs):
        # Arabic letters may have narrow boxes, so a small gap counts only where PDFium saw a word end.
        ends = beside_space & {last.number, glyph.number} or not RIGHT_TO_LEFT.match(last.text)
        if 0 < glyph.left - last.right < (_SPACE if ends else 0.22) * glyph.style.size:
            last.right = glyph.left
    return glyphs
