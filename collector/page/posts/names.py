"""Take a person's name out of a byline, or out of the line that introduces a quotation."""

from __future__ import annotations

import re

LONGEST_NAME = 80
_MOST_WORDS = 12

LEAD = re.compile(
    r"(?i)\A\W*(?:(?:(?:posted|submitted|written|geschrieben|reviewed|review|comment|started|reported)\s+)?"
    r"(?:by|von|par|por|from)\b:?|(?:author|autor|auteur|reporter|poster|user(?:name)?|name) ?:)\s*"
)
_SAYS = (
    r"(?i:says|said|wrote|writes|replied|commented|sagte?|schrieb|schreef|skrev|dit|a écrit|dice|disse"
    r"|escribió|escreveu|ha scritto|napisał\S*|писал\S*|написал\S*|пишет)(?!\w)"
)
_TAIL = re.compile(
    rf"(?:\A|\s+)(?:{_SAYS}|(?:on|am|aus|zu|bei)(?:\s|\Z)"
    r"|[|·•–—(»<]|- |\d{1,4}[./:-]\d|[A-Z][a-z]{2,8}\.? \d{1,2},|\d\d? \w{3,9},? \d{4}|\d+ \w+ ago).*",
    re.DOTALL,
)
_NO_PART_OF_TITLE = re.compile(
    r"(?i)\A(?:\s*(?:(?:re|aw|sv|fwd?|wg)(?:\[\d+\])? ?:|\[[^\]]{1,30}\]))+|\W*\b(?:page|seite) \d+.*|\W+\Z"
)
_ADDRESS = re.compile(r"\s*[<(\[][^<>()]*(?:@| at )[^<>()]*[>)\]]")
# Whatever states the time before the name ends in a digit, a comma or the half of the day.
_WHEN = r"(?:(?:On|Am|Le|El|Il|Op|Em|\d).*(?:\d|ago|[AP]M|[ap]\.?m\.?|Uhr)(?:,|(?= ))\s*)?"
_INTRODUCES = tuple(
    re.compile(shape)
    for shape in (
        rf"{_WHEN}{_SAYS} (?P<name>[^:]+):",
        rf"{_WHEN}(?P<name>[^:]+?),? {_SAYS}(?: on [^\n]*\d[^\n]*)?\s*:",
        r"(?i:quote:?\s*)?(?i:originally posted by|quote from|zitat von|(?:in )?reply(?:ing)? to|quoting):? "
        r"(?P<name>[^:\n]+?)(?: on .*|:|\Z)",
    )
)


def name_in(text: str) -> str:
    """Return the name in a byline such as "by Ada Ruiz on 3 May", or "" if it can hold none."""
    bare = LEAD.sub("", " ".join(text[: 5 * LONGEST_NAME].split()))
    name = _TAIL.sub("", bare).strip(' ,:@"')
    fits = 1 < len(name) <= LONGEST_NAME and name.count(" ") < _MOST_WORDS
    return name if fits and any(map(str.isalpha, name)) else ""


def thread_key(title: str) -> str:
    """Return what the titles of all a thread's pages and replies have in common."""
    return " ".join(_NO_PART_OF_TITLE.sub("", title).casefold().split())


def introduction(text: str) -> tuple[str, int]:
    """Return the name in an opening such as "On Monday, Ada wrote:", and where that opening ends."""
    line = text[:250]
    for shape in _INTRODUCES:
        if (found := shape.match(line)) and (name := name_in(_ADDRESS.sub("", found["name"]))):
            return name, found.end()
    return "", 0
