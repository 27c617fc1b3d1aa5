"""Which model reads which line of a text, or which language keeps it from being read."""

from __future__ import annotations

import math
import re
from collections.abc import Collection

from collector.errors import UnreadablePage

UNREAD_LANGUAGE = "unread-language"
OTHER_SCRIPT = r"[^\W\d_A-Za-zª-ͯḀ-ỿ℀-⅏ﬀ-ﬆ]"  # a letter that is not Latin
_OTHER_SCRIPT = re.compile(OTHER_SCRIPT)
_NO_LANGUAGE = "zxx"
_OWN_PASSAGE = 45  # bytes of letters, from which a line is judged by itself
# By how much another language must be likelier. Posts and lists of names look a little like many.
_MARGIN, _MARGIN_OF_PASSAGE = 1.5, 3.5
_HEAD_START = 0.5


def line_languages(text: str, readable: Collection[str]) -> tuple[str, list[str]]:
    """Return the language of a whole text, and of each line.

    Raises `UnreadablePage`, with the language, if any of them is not `readable`.
    """
    whole = _language(text, readable, _MARGIN, "en")
    lines = [
        _language(line, readable, _MARGIN_OF_PASSAGE, whole)
        if len(_letters(line).encode()) >= _OWN_PASSAGE
        else whole
        for line in text.split("\n")
    ]
    if unread := next((code for code in (whole, *lines) if code not in readable), None):
        raise UnreadablePage(UNREAD_LANGUAGE, unread)
    return whole, lines


def _language(text: str, readable: Collection[str], margin: float, default: str) -> str:
    import py3langid  # slow to import

    text = " ".join(text.split())
    letters = _letters(text)
    scores: dict[str, float] = dict(py3langid.rank(text))
    del scores[_NO_LANGUAGE]
    best = next(iter(scores))
    if 2 * len(_OTHER_SCRIPT.findall(letters)) > len(letters):
        return "unknown" if best in readable else best
    if not letters:
        return min(readable, key=lambda code: code != default)
    unit = math.sqrt(len(text.encode()))
    ours = max(readable, key=lambda code: scores[code] + _HEAD_START * unit * (code == default))
    return best if scores[best] - scores[ours] > margin * unit else ours


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))
