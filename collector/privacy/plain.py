"""Give text the one plain form that the detectors read, and lead their finds back to what was written."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from urllib.parse import unquote

Edit = tuple[int, int, str]  # a stretch of the text, and what is read in its place

# A URL's escapes (twice over in a URL within a URL), Markdown's escapes, a form's spaces in a number, and
# characters that show nothing. Each branch starts with its own character, which lets `re` skip ahead.
_DISGUISE = re.compile(
    r"%(?:25)?[2-7][0-9A-Fa-f]|%[CDcd][0-9A-Fa-f]%[89ABab][0-9A-Fa-f]|\\(?=[-_.+()\[\]~@&#])"
    r"|\+(?<=[\d)]\+)(?=\d)"
)
_TYPESET = re.compile(
    "[\xad\u200b-\u200d\u2060\ufeff\u0300-\u036f\ufb00-\ufb06\u2010\u2011]"
    r"|[’–−](?<=[^\W\d].)(?=[^\W\d])"
)
_AS_TYPED = {"’": "'", "\u2010": "-", "\u2011": "-", "–": "-", "−": "-"}
_LINK = re.compile(r"/[^\s\"<>]++")
_SPACE_IN_LINK = re.compile(r"\+(?<=[\w,.]\+)(?=[\w%])(?![\w.+-]{0,64}+(?:@|%(?:25)?40))")
# Where a line may have been broken in an email address. A PDF's lines are joined by a space.
_ENDING = r"(?:com|org|net|edu|gov)\b"
_DOMAIN = r"[a-z0-9-]{1,63}+\.[a-z]{2}"
_BROKEN_AFTER = re.compile(
    rf"@(?<=\w@)(?:(\s)(?={_DOMAIN})|[\w.-]{{1,63}}(?<=\w-)(\s)(?={_DOMAIN})"
    rf"|[\w-]{{1,63}}+\.(\s)(?={_DOMAIN}|{_ENDING}|[a-z]{{2}}\b(?! [a-z]))"
    rf"|[\w.-]{{1,63}}(\s)(?=\.{_ENDING}))"
)
_BROKEN_BEFORE = re.compile(
    rf"(?:[a-z]{{2}}[._][a-z]{{2,40}}\d{{0,4}}(\s)(?=@[a-z0-9.-]{{1,99}}\.{_ENDING})"
    r"|[a-z][_-](\s)[a-z.]{1,40}+)(?=@)"
)
_REACH = 64  # characters on either side of an `@`

_WIDE = re.compile("[\uff01-\uff5e\u3000]+")
_NARROW = {0x3000: " "} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_TO_NARROW = re.compile("[\uff01-\uff5e\u3000ーｰ−―]|\\d")
_ASCII = bytes(range(128))
_WIDE_DASH = re.compile(r"[ーｰ−―](?<=\d.)(?=\d)")  # what East Asian keyboards give for a hyphen


class Edited:
    """A text with some stretches replaced, which knows where each of its characters came from."""

    def __init__(self, written: str, edits: Iterable[Edit]) -> None:
        pieces, position = [], 0
        self._starts: list[int] = []  # of each replacement, in `text`
        self._ends: list[int] = []
        self._lost = [0]  # how many characters `text` lacks, after each
        for start, end, replacement in sorted(edits):
            if start >= position:
                pieces += [written[position:start], replacement]
                self._starts.append(start - self._lost[-1])
                self._ends.append(self._starts[-1] + len(replacement))
                self._lost.append(end - self._ends[-1])
                position = end
        self.text = "".join(pieces) + written[position:]

    def as_written(self, start: int, end: int) -> tuple[int, int]:
        """Return where a stretch of `text` stood. What was left out at its edges is not part of it."""
        before, through = bisect_right(self._ends, start), bisect_left(self._starts, end)
        return start + self._lost[before], end + self._lost[through]


def plain(text: str) -> Edited:
    """Undo escapes, typesetting and line breaks in email addresses. The text must be `narrowed`."""
    escapes = ((*found.span(), _unescaped(found[0])) for found in _DISGUISE.finditer(text))
    typeset = () if text.isascii() else _TYPESET.finditer(text)
    typed = ((*found.span(), _typed(found[0])) for found in typeset)
    return Edited(text, chain(escapes, typed, _spaces_in_links(text), _breaks_in_emails(text)))


def narrowed(text: str) -> str:
    """Turn full-width characters and every script's digits into ASCII, keeping all offsets."""
    if text.isascii():
        return text
    others = text.encode(errors="ignore").translate(None, _ASCII).decode()  # mostly few, so quick to search
    if not _TO_NARROW.search(others):
        return text
    text = _WIDE.sub(lambda found: found[0].translate(_NARROW), text)
    return _WIDE_DASH.sub("-", _OTHER_DIGIT.sub(lambda found: str(int(found[0])), text))


def _unescaped(escape: str) -> str:
    if escape[0] != "%":
        return " " if escape == "+" else ""
    return chr(int(escape[-2:], 16)) if escape.count("%") == 1 else unquote(escape)


def _typed(character: str) -> str:
    is_ligature = "\ufb00" <= character <= "\ufb06"
    return unicodedata.normalize("NFKC", character) if is_ligature else _AS_TYPED.get(character, "")


def _spaces_in_links(text: str) -> Iterator[Edit]:
    for link in _LINK.finditer(text) if "+" in text else ():
        yield from ((*found.span(), " ") for found in _SPACE_IN_LINK.finditer(text, *link.span()))


def _breaks_in_emails(text: str) -> Iterator[Edit]:
    at = -1
    while (at := text.find("@", at + 1)) >= 0:
        before = _BROKEN_BEFORE.search(text, max(0, at - _REACH), at + _REACH)
        for found in (_BROKEN_AFTER.match(text, at), before):
            if found and found.lastindex:
                yield *found.span(found.lastindex), ""
