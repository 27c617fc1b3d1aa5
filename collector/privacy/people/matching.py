"""Find known names in text, URLs, Markdown, HTML and JSON, and put something in their place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from collector.privacy.people.spelling import (
    BESIDE,
    ESCAPED_SIGN,
    MOST_WORDS,
    WORD,
    WORDS,
    Kind,
    folded,
    places_of,
)
from collector.privacy.people.vocabulary import (
    ADDRESSES,
    AFTER_A_NAME,
    BEFORE_A_NAME,
    BESIDE_A_NAME,
    CALENDAR,
    COMMON_FIRST_NAMES,
    DETERMINER,
    NOBODY,
    ORDINARY,
)
from collector.privacy.plain import Edited

LoneParts = Literal["all", "addressed", "addressed-and-rare", "none"]
_Sign = Literal["sure", "likely"]

_COMMON = COMMON_FIRST_NAMES | ORDINARY
_EITHER = "[NAME]"  # for a first or last name that two people share
_NEAR = 40  # characters of context
_TAG = re.compile(r"</?[a-zA-Z][^<>]{0,500}>")
_NEXT = re.compile(rf"((?:\s++|{_TAG.pattern}|(?!{WORD})(?:{ESCAPED_SIGN}|[^\w<>=;{{}}]|_)){{0,6}}+)({WORD})")
_ENDS_A_SENTENCE = re.compile(r"[.!?]\s|\n\n|\]\(| \| ")
_AFTER_DETERMINER = re.compile(DETERMINER + r"\Z")
_WITH_DETERMINER = re.compile(DETERMINER + r"(?=([^\W\d_]+)\b(?!['’]s))")
_OPENS = re.compile(r"(?:\A|[\n|>\":])[\s*_#>\[~–—-]*(?:[Bb]y:? |[Vv]on |\d+\. )?[*_\[]*\Z")
_CLOSES = re.compile(
    r"[*_]*(?:\]\([^)\s]*\))?[*_]*[ \t]*(?:\Z|[\n|<\"]|[,(·•]|on \w+ \d|"
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\w* \d)"
)
_IN_ADDRESS = re.compile(r"(?:://|[\s\"'(]/|\A/)\S*\Z")
_STEP_OF_ADDRESS = re.compile(r"[/?&#\s\"')]|\.\d|\Z")
_OF_MARKUP = re.compile(r"""=["']|"\s*:""")  # after an attribute's name or a key
_CAPITALISED_BEFORE = re.compile(r"(?<![^\W\d_])([A-Z][^\W\d_]+) \Z")
_CAPITALISED_AFTER = re.compile(r" ([A-Z][a-z]+)")
_SENTENCE_START = re.compile(r"(?:\A|[\n.!?:])\W*\Z")
_ALONE = re.compile(r"\s*(?:\Z|[<\"])")
_SMALL_BEFORE = re.compile(r"\b[a-z]+,? [*_(]*\Z")
_SMALL_AFTER = re.compile(r"[*_]*(?:[,.!?:;)\n]| [a-z(–—-]| I\b|['’]s|\Z)")
_IS_SUBJECT = re.compile(r"['’]s\b| (?:is|was|has|had|does|did|can|could|would|and I|thinks|knows|makes)\b")
_ASKS = re.compile(r" (?:I|you|he|she|it|we|they|the|this|that|there|an?|my|your|our)\b")  # as after `Will`
_SIGNS_OFF, _ENDS_A_LINE = re.compile(r"(?:[.!?,] |[-–—~] ?)[*_]*\Z"), re.compile(r"[*_]* *(?:\n|\Z)")
_SHORTEST_WORD = 3
_MOST_MIDDLE_NAMES = 2
_WITH_INITIAL = re.compile(
    r"(?:[^\Wa-z]\.|[^\WAIa-z]\s).*[^\Wa-z].*|[^\Wa-z].*(?:, ?\w\.|,? [^\WAIa-z]\W?)", re.S
)
# Markup that cuts a word in two, as a drop cap or a search's highlight does.
_INLINE = r"</?(?:span|b|i|u|em|strong|mark|font|big|small|wbr)\b[^<>]{0,300}>|<!--[^<>]{0,40}-->|\*"
_INSIDE_A_WORD = re.compile(rf"(?=[<*])(?<=[^\W\d_])(?:{_INLINE})++(?=[^\W\d_])")
_OPENS_A_VALUE = re.compile(r"(?:\A|[\n\"'>|:=,]|&quot;)[\s*]*\Z")
_ENDS_A_VALUE = re.compile(r"[ \t*]*(?:\Z|[\r\n\"<|&\\]|'(?!s)|,\S)")
_BETWEEN_VALUES = 200  # characters


class Spelling(NamedTuple):
    """How surely one spelling means a person, and what replaces it."""

    kind: Kind
    stand_in: str


class Match(NamedTuple):
    """Where a name occurs in a text, and what is to replace it."""

    start: int
    end: int
    stand_in: str


class NameIndex:
    """The known spellings of names, by their folded words or by whatever `mark` makes of those."""

    def __init__(self, mark: Callable[[str], str] = str) -> None:
        self.mark = mark
        self.spellings: dict[str, Spelling] = {}
        self.openings: set[str] = set()  # the first word of each, its first two, and so on
        self.places: set[int] = set()  # where the markup has set a name of one word apart

    def add(self, spellings: Mapping[str, Kind], stand_in: str) -> None:
        for words, kind in spellings.items():
            self.openings.update(map(self.mark, openings(words)))
            self.put(self.mark(words), Spelling(kind, stand_in))

    def put(self, mark: str, spelling: Spelling) -> None:
        """Add one spelling.

        Of two people with one spelling the first has it, unless it is only a part of their name.
        """
        earlier = self.spellings.get(mark)
        if earlier is None or (earlier.kind == "part" and spelling.kind != "part"):
            self.spellings[mark] = spelling
        elif earlier.kind == spelling.kind == "part" and earlier != spelling:
            self.spellings[mark] = Spelling("part", _EITHER)


def openings(words: str) -> Iterator[str]:
    """Yield a name's first word, its first two, and so on."""
    split = words.split()
    return (" ".join(split[:count]) for count in range(1, len(split) + 1))


class NameMatcher:
    """Finds people's names in a text.

    `near` has the people who are known to be in a text, and `far` those who may be.

    For one who is far, a single word counts only where someone is addressed by it. `is_cautious` is for a
    name that is looked for everywhere, and so among namesakes.
    """

    def __init__(self, near: NameIndex, far: NameIndex | None = None, *, is_cautious: bool = False) -> None:
        self._indexes = [index for index in (near, far) if index and index.spellings]
        self._near, self._is_cautious = near, is_cautious

    def __bool__(self) -> bool:
        return bool(self._indexes)

    def replaced(self, text: str, *, lone_parts: LoneParts = "all") -> str:
        return replace_matches(text, self.find(text, lone_parts=lone_parts))

    def find(self, text: str, *, lone_parts: LoneParts = "all") -> list[Match]:
        """Return where the names occur, in order.

        `lone_parts` says which first or last names count in a text that lacks the whole name.
        """
        found = self._find(text, lone_parts)
        if self and (markup := [(*each.span(), "") for each in _INSIDE_A_WORD.finditer(text)]):
            shown = Edited(text, markup)
            more = (Match(*shown.as_written(a, b), to) for a, b, to in self._find(shown.text, lone_parts))
            found = _longest([*found, *more])
        return found

    def in_two_values(self, text: str) -> list[Match]:
        """Return the first and last names that stand near each other, each alone, and make a whole name.

        That is how JSON, a form or a table gives one.
        """
        wanted = self._opening_words(text) if self else ()
        words = (word for word in WORDS.finditer(text) if word[1] in wanted) if len(wanted) > 1 else ()
        found = []
        for one, other in pairwise(word for word in words if _is_a_value(text, *word.span())):
            spelling = self._near.spellings.get(self._near.mark(f"{folded(one[1])} {folded(other[1])}"))
            if spelling and spelling.kind == "full" and other.start() - one.end() <= _BETWEEN_VALUES:
                found += [Match(*each.span(), spelling.stand_in) for each in (one, other)]
        return found

    def _find(self, text: str, lone_parts: LoneParts) -> list[Match]:
        if not (self and (wanted := self._opening_words(text))):
            return []
        found: list[tuple[Match, Kind, _Sign]] = []
        context = _Context(
            text, self._near.places, self._is_cautious, self._is_cautious and lone_parts == "all"
        )
        for word in WORDS.finditer(text):
            if word[1] in wanted and (not found or word.start() >= found[-1][0].end):
                for end, (kind, stand_in), index in self._spellings_at(text, word):
                    if sign := context.sign(word.start(), end, kind, is_near=index is self._near):
                        found.append((Match(word.start(), end, stand_in), kind, sign))
                        break
        if self._is_cautious and len(wanted) > 1 and (halves := self.in_two_values(text)):
            kept = _longest([*(match for match, _, _ in found), *halves])
            known = {each[0]: each for each in found}
            for half in halves:
                known[half] = half, "full", "sure"
            found = [known[match] for match in kept]
        appears = {match.stand_in: match.start for match, kind, _ in reversed(found) if kind != "part"}
        if lone_parts == "none" and not appears:
            return []
        if lone_parts == "addressed-and-rare" and not appears:
            found = [each for each in found if folded(text[each[0].start : each[0].end]) not in _COMMON]
        # Nobody speaks of a commenter before they have commented, so there the word is the page's subject.
        if_never = 0 if lone_parts == "all" else len(text)
        subjects = {
            text[match.start : match.end]
            for match, kind, sign in found
            if (kind, sign) == ("part", "likely") and match.start < appears.get(match.stand_in, if_never)
        }
        return [m for m, _, sign in found if sign == "sure" or text[m.start : m.end] not in subjects]

    def _opening_words(self, text: str) -> set[str]:
        pieces = set(text.split())
        words = {piece for piece in pieces if piece.isascii() and piece.isalpha()}
        words.update(WORDS.findall(" ".join(pieces - words)))
        return {
            word for index in self._indexes for word in words if index.mark(folded(word)) in index.openings
        }

    def _spellings_at(self, text: str, word: re.Match[str]) -> Iterable[tuple[int, Spelling, NameIndex]]:
        """Return the known names that start at this word, longest first.

        An initial between two words is passed over, and for a withdrawn person so are middle names.
        """
        found = []
        for index in self._indexes:
            words, last, end = folded(word[1]), word[1], word.end()
            middle_names = _MOST_MIDDLE_NAMES if self._is_cautious and last[0].isupper() and last[1:] else 0
            if spelling := index.spellings.get(index.mark(words)):
                found.append((end, spelling, index))
            for _ in range(MOST_WORDS):
                following = _NEXT.match(text, end)
                if not following or (len(last) > _SHORTEST_WORD and _ENDS_A_SENTENCE.search(following[1])):
                    break
                last, end = following[2], following.end()
                if (mark := index.mark(longer := f"{words} {folded(last)}")) in index.openings:
                    words = longer
                    if spelling := index.spellings.get(mark):
                        found.append((end, spelling, index))
                elif len(last) == 1 and last.isupper():
                    continue
                elif middle_names and " " not in words and _is_middle_name(following):
                    middle_names -= 1
                else:
                    break
        return sorted(found, key=lambda each: (-each[0], each[1].kind == "part"))


def _is_middle_name(following: re.Match[str]) -> bool:
    is_joined = following[1] in (" ", "\xa0", "-", "&nbsp;", ". ", ' "', " (", " “")
    return is_joined and following[2][0].isupper() and folded(following[2]) not in NOBODY


def _is_a_value(text: str, start: int, end: int) -> bool:
    return bool(_OPENS_A_VALUE.search(text, max(0, start - _NEAR), start) and _ENDS_A_VALUE.match(text, end))


def _longest(matches: Iterable[Match]) -> list[Match]:
    """Sort matches, and keep the longest of those that start together or overlap."""
    kept: list[Match] = []
    for match in sorted(matches, key=lambda each: (each.start, -each.end)):
        if not kept or match.start >= kept[-1].end:
            kept.append(match)
    return kept


def replace_matches(text: str, matches: Iterable[Match]) -> str:
    """Put each match's stand-in in its place.

    Tags inside a name stay, so that HTML keeps its shape.
    """
    pieces, position = [], 0
    for start, end, stand_in in matches:
        pieces += [text[position:start], stand_in, *_TAG.findall(text, start, end)]
        position = end
    return "".join(pieces) + text[position:]


@dataclass
class _Context:
    """Judges from the words around a spelling whether it means the person."""

    text: str
    places: set[int]
    is_cautious: bool
    is_known_here: bool  # a withdrawn person's name is on this page

    def sign(self, start: int, end: int, kind: Kind, *, is_near: bool) -> _Sign | None:
        """Return how surely this stretch means the person, or None if it does not."""
        text = self.text
        before, written = text[max(0, start - _NEAR) : start], text[start:end]
        if kind == "full":  # but `a happy camper` is not Happy Camper
            is_phrase = written.islower() and " " in written and self._is_phrase(before, written)
            return None if is_phrase else "sure"
        if kind == "initial":  # unlike the article in `A Smith was here`
            return "sure" if _WITH_INITIAL.fullmatch(written + text[end : end + 1]) else None
        if before.endswith(("<", "</")) or _OF_MARKUP.match(text, end) or text[end : end + 1].isdigit():
            return None
        if is_near and kind != "part" and self._is_author_line(start, end):
            return "sure"
        is_spelt_so = kind == "handle" or not written.islower()
        is_ordinary = self._is_ordinary(folded(written))
        is_due = ADDRESSES.search(before) or (is_near and BEFORE_A_NAME.search(before))
        if is_due and (before[-1] in "@/=" or is_spelt_so or not is_ordinary):
            return None if kind == "part" and self._is_in_another_name("", end) else "sure"
        if is_near and _IN_ADDRESS.search(before):
            is_step = before[-1] in "/=" and _STEP_OF_ADDRESS.match(text, end) is not None
            is_name = kind != "part" and len(written) >= _SHORTEST_WORD and (is_step or not is_ordinary)
            return "sure" if is_name else None
        is_likely = is_near and is_spelt_so and self._is_likely(before, start, end, kind, is_ordinary)
        return "likely" if is_likely else None

    def _is_likely(self, before: str, start: int, end: int, kind: Kind, is_ordinary: bool) -> bool:
        text = self.text
        if AFTER_A_NAME.match(text, end):
            return not self._is_in_another_name(before, len(text))
        opens = _OPENS.search(before) is not None and (start <= _NEAR or not before.isspace())
        if opens and _CLOSES.match(text, end):  # but a first name alone may be a namesake's
            return not (self.is_cautious and kind == "part" and _ALONE.match(text, end))
        if opens and self.is_known_here and kind != "part" and not _ASKS.match(text, end):
            return not self._is_in_another_name("", end)
        if end - start < _SHORTEST_WORD - (kind != "part"):
            return False
        if is_ordinary:
            may_have_capital = kind == "word" or (kind == "handle" and self.is_cautious)  # typed in any case
            return may_have_capital and text[start].isupper() and self._stands_as_a_name(before, start, end)
        is_shared = kind == "part" or self.is_cautious or folded(text[start:end]) in COMMON_FIRST_NAMES
        return not (is_shared and self._is_in_another_name(before, end, is_part=kind == "part"))

    def _is_author_line(self, start: int, end: int) -> bool:
        if not self.places:
            return False
        before, after = self.text[max(0, start - BESIDE) : start], self.text[end : end + BESIDE]
        return not self.places.isdisjoint(places_of(before, self.text[start:end], after))

    def _stands_as_a_name(self, before: str, start: int, end: int) -> bool:
        """Return whether an ordinary word is used as a name here.

        As in `I think Will is right`, `Will has it` and `So it is. - Will`, but not `Will it sail?`
        """
        text, written = self.text, self.text[start:end]
        if written in self._nouns or self._is_in_another_name(before, end):
            return False
        if _SIGNS_OFF.search(before) and _ENDS_A_LINE.match(text, end):
            return True
        is_amid = _SMALL_BEFORE.search(before) and _SMALL_AFTER.match(text, end)
        return bool(is_amid or _IS_SUBJECT.match(text, end)) and folded(written) not in CALENDAR

    def _is_phrase(self, before: str, written: str) -> bool:
        return _AFTER_DETERMINER.search(before) is not None or ORDINARY.issuperset(written.split())

    def _is_ordinary(self, word: str) -> bool:
        return word in ORDINARY or word in self._folded_nouns

    @cached_property
    def _nouns(self) -> set[str]:
        """The words that follow `the` or `my` in this text, which no name does."""
        return set(_WITH_DETERMINER.findall(self.text))

    @cached_property
    def _folded_nouns(self) -> set[str]:
        return set(map(folded, self._nouns))

    def _is_in_another_name(self, before: str, end: int, *, is_part: bool = False) -> bool:
        """Return whether a word is part of someone else's name, as John is in John Lennon."""
        earlier, later = _CAPITALISED_BEFORE.search(before), _CAPITALISED_AFTER.match(self.text, end)
        if earlier and not is_part and _SENTENCE_START.search(before[: earlier.start()]):
            earlier = None  # it only starts a sentence
        return any(each and each[1].lower() not in BESIDE_A_NAME for each in (earlier, later))
