"""Work out the ways in which a name is spelt: any case, without accents, reversed, or as a slug."""

from __future__ import annotations

import html
import re
import unicodedata
import zlib
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from collector.privacy.people.vocabulary import NOBODY, TITLES, word_set

# How surely a spelling means the person.
#   full    several words, or one that no language has: anywhere
#   handle  one word, in any case, unless the text uses it as an ordinary word
#   word    the same, but in small letters only where a name is due
#   part    a first or last name alone: the same, unless the text has it before that person appears
#   initial a last name with the first name's initial: where that is a capital
Kind = Literal["full", "handle", "word", "part", "initial"]

MOST_WORDS = 48  # in Thai or Chinese each character counts as one
_MOST_TURNED = 8  # words of a name that is also looked for in other orders
_MOST_WITH_PARTS = 4  # words. A longer name is a motto.
_SHORTEST_JOINED = 7  # letters. `Al Lan` is not `Allan`.
# These scripts put no space after a name, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_ENTITY = r"&(?:[a-zA-Z]{1,2}(?:acute|grave|circ|uml|tilde|cedil|ring|slash|caron|strok|lig|ogon)|shy);"
_NUMBERED = (
    r"&#(?:(?:19[2-9]|[2-9]\d\d|1\d\d\d|7[6-9]\d\d)|[xX](?:0*[c-fC-F]|0*[1-5][0-9a-fA-F])[0-9a-fA-F]);"
)
_ESCAPED = r"%(?i:c[3-9a-f]|d\w|e[01]%\w\w)%\w\w|\\u(?:00[c-fC-F]\w|0[1-9a-dA-D]\w\w|1[eE]\w\w)"
_ESCAPED_UNSPACED = r"%[Ee][3-9A-Da-d]%[89ABab]\w%[89ABab]\w|\\u(?!30[0-3])[3-9a-dA-D][0-9a-fA-F]{3}"
_LETTERS = rf"[^\W\d_{_UNSPACED}]++|[{_MARKS}\xad\u200b-\u200d]|{_ENTITY}|{_NUMBERED}|{_ESCAPED}"
_APOSTROPHE = r"(?:['’]|\\?&(?:#0?39|#8217|#x27|rsquo|apos);|%27|\\u2019)(?![sS]\b)"
# A word or a number. Its letters may be escaped as in a URL, HTML or JSON.
WORD = rf"(?:{_LETTERS})++(?:{_APOSTROPHE}(?:{_LETTERS})++)*+|\d++|[{_UNSPACED}]|{_ESCAPED_UNSPACED}"
ESCAPED_SIGN = r"%(?:25)?[0-9A-Fa-f]{2}|&#?\w{2,8};|\\u[0-9a-fA-F]{4}|(?<!\\)\\[nrt](?=[A-Z])"
WORDS = re.compile(rf"({WORD})|{ESCAPED_SIGN}")  # the group is empty for a sign

_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ı": "i"}
    | dict.fromkeys("'’\xad\u200b\u200c\u200d")
    | dict.fromkeys(map(chr, range(0x300, 0x370)))
)
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_TITLES = TITLES | word_set("jr sr phd md esq")
_INNER_CAPITAL = re.compile(r"[a-z][A-Z]")
_NO_PROSE = re.compile(r"!\[[^\]]*\]|\]\([^)]*\)?|<[^<>]*>|(?m:^[ \t>]*\d+\. )")  # in Markdown and HTML
BESIDE = 400  # characters, enough to pass over a link's address


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """Return a word in lower case, without accents or the escapes of URLs, HTML and JSON."""
    if not (word.isascii() and word.isalnum()):
        word = _JSON_ESCAPE.sub(
            lambda found: chr(int(found[1], 16)), html.unescape(unquote(word.replace("\\&", "&")))
        )
        return unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN)
    return word.lower()


def words_in(name: str) -> list[str]:
    """Return a name's folded words, with no title, and with `Last, First` turned round."""
    parts = [[folded(word) for word in WORDS.findall(part) if word] for part in name.split(",")]
    parts = [part for part in parts if not _TITLES.issuperset(part)] or parts
    words = [word for part in (parts[::-1] if len(parts) == 2 else parts) for word in part if word]
    untitled = [word for word in words if word not in _TITLES]
    return untitled if len(untitled) > 1 else words


def places_of(before: str, name: str, after: str) -> set[int]:
    """Return hashes of a name with the two words before it, and with the two after."""
    earlier, own, later = (
        [folded(word) for word in WORDS.findall(_NO_PROSE.sub(" ", text)) if word]
        for text in (before[-BESIDE:], name, after[:BESIDE])
    )
    sides = [*earlier[-2:], "<", *own] if earlier else [], [*own, ">", *later[:2]] if later else []
    return {zlib.crc32(" ".join(side).encode(errors="replace")) for side in sides if side}


@lru_cache(maxsize=1 << 12)
def spellings(name: str) -> dict[str, Kind]:
    """Return each spelling of a name, as folded words with spaces between, and its kind."""
    found: dict[str, Kind] = {}
    composed = unicodedata.normalize("NFC", name).lower()
    for words in map(
        words_in, dict.fromkeys((composed.translate(_SPELT_OUT), composed.replace("ß", "s"), name))
    ):
        if len(words) == 1:
            is_coined = _INNER_CAPITAL.search(name) and len(words[0]) >= _SHORTEST_JOINED
            found[words[0]] = "full" if is_coined else "handle" if name.islower() else "word"
        elif 1 < len(words) <= MOST_WORDS:
            found |= _of_several(words, name)
    return found


def with_initial(name: str) -> dict[str, Kind]:
    """Return the spellings `A. Ruiz` and `Ruiz, A.`. A withdrawal covers them, namesakes and all."""
    words = words_in(name)
    if len(words) < 2 or words[-1] not in spellings(name) or not words[0].isalpha():
        return {}
    return dict.fromkeys((f"{words[0][0]} {words[-1]}", f"{words[-1]} {words[0][0]}"), "initial")


def _of_several(words: list[str], name: str) -> dict[str, Kind]:
    first, last = words[0], words[-1]
    orders, found = [words], dict[str, Kind]()
    if all(word.isalpha() for word in words) and len(first) > 1:
        if len(words) <= _MOST_WITH_PARTS and NOBODY.isdisjoint(words):
            found = {word: "part" for word in (first, last) if len(word) > 2 and word not in _TITLES}
        if len(last) > 1 and len(words) <= _MOST_TURNED:
            orders += ([*words[cut:], *words[:cut]] for cut in range(1, len(words)))
        if len(last) > 1 and len(words) > 2 and name.istitle():
            orders += [first, last], [last, first]
    for order in orders:
        found[" ".join(order)] = "full"
        joined = "".join(order)
        if len(joined) >= _SHORTEST_JOINED and joined.isalpha() and order[0] == first:
            found[joined] = "full"
    return found
