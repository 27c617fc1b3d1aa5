"""Tell whether a page or a record is a withdrawn person's own, once their name has been masked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from collector.values import Json, leaves

PSEUDONYM = r"person-[0-9a-f]{12}"
# It has the looks of a name, so a byline is still found, and it needs no escape in a URL or Markdown.
WITHDRAWN_PERSON = "Withdrawn-Person"

_IS_THEM = re.compile(rf"(?i:by )?\W*(?:\w{{1,4}}\.? )?{WITHDRAWN_PERSON}\W*")
_THEIR_PAGE = re.compile(
    rf"(?i)(?:/(?:users?|u|members?|authors?|profiles?|people)/(?:\d+[-/])?|/[@~]|[?&](?:user|username|author|member)=)"
    rf"{WITHDRAWN_PERSON}(?:\.\d+)?(?:[/?&#]|\Z)"
)
URL = re.compile(r"https?://[^\s<>\"()\[\]]+")
_STEP = re.compile(r"[/?&;]")
_OF_ITS_WRITER = re.compile(
    r"(?i)author|byline|writer|creator|commenter|reviewer|poster|user|nick|speaker|^by$|_by$"
)
_OF_ANOTHER = re.compile(r"(?i)repl(?:y|ie)|parent|mention|quot|(?:^|_)to$")


def is_them(masked_name: str) -> bool:
    """Return whether a byline is a withdrawn person's name and nothing else."""
    return _IS_THEM.fullmatch(masked_name) is not None


def is_their_page(masked_url: str) -> bool:
    """Return whether a URL is their profile, or a list of what they wrote."""
    return _THEIR_PAGE.search(masked_url) is not None


def addresses_above(url: str) -> Iterator[str]:
    """Yield a URL and each that it lies under, as a member's posts lie under their profile."""
    url = url.partition("#")[0]
    yield url.rstrip("/")
    yield from (url[: step.start()] for step in reversed(list(_STEP.finditer(url, url.find("://") + 3))))


def is_theirs(masked_data: Mapping[str, Json]) -> bool:
    """Return whether they wrote a record, or it names no writer and one of its fields is their name.

    A list of several, such as a page's comments or a paper's authors, is not one person's.
    """
    values = [
        (path, value)
        for name, part in masked_data.items()
        if not (isinstance(part, list) and (len(part) > 1 or any(isinstance(each, dict) for each in part)))
        for path, value in leaves(part, name)
        if isinstance(value, str) and "]." not in path and not _OF_ANOTHER.search(path)
    ]
    writers = [value for path, value in values if _OF_ITS_WRITER.search(path)]
    return any(map(is_them, writers or (value for _, value in values)))
