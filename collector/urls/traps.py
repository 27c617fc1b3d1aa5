"""Series of links: numbered pages, and traps that would lead on for ever."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from collector import urls

MOST_LINK_CHARACTERS = 2000
MOST_SEGMENTS = 20
MOST_REPEATS = 3
MOST_CALENDAR_STEPS = 12
MOST_REDIRECTS = 10
MOST_NESTED_SITEMAPS = 3

_DATE = re.compile(
    r"(?<!\d)(?:1[89]|2\d)\d\d(?:[-/._]\d\d?|(?:0[1-9]|1[0-2])(?:[0-3]\d)?)(?!\d)"
    r"|[?&](?:year|month|week|day|date)=\d|(?:calendar|kalender|agenda)\W\D*\d",
    re.IGNORECASE,
)
_PAGE_NUMBER = re.compile(
    r"(?:/(?:page|seite|pagina)[/-]?|[?&](?:paged?|seite|pagina)=)(\d{1,9})(?:\.html?|/)?(?=[?&]|$)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_NUMBERS = re.compile(r"\d+(?:[-/._]\d+)*/?")


def without_page_number(url: str) -> tuple[str, int]:
    """Return what the URLs of all pages of one list have in common, and this page's number."""
    found = _PAGE_NUMBER.search(url)
    rest = url[: found.start()] + url[found.end() :] if found else url
    path, *parameters = re.split("[?&]", rest)
    return "&".join([path.rstrip("/"), *sorted(filter(None, parameters))]), int(found[1]) if found else 1


def numbered_next(page: str, links: Sequence[str]) -> list[str]:
    """Return the links to the page whose number is one higher. Numbers work in any language."""
    common, number = without_page_number(page)
    digits = str(number + 1)
    return [link for link in links if digits in link and without_page_number(link) == (common, number + 1)]


def calendar_steps(page: str, steps_to_page: int, link: str) -> int:
    """Count the links in a row, up to this one, that moved a dated address to another date.

    Another view or page of the same date is no step.
    """
    if not _DATE.search(urls.split(link).target):
        return 0
    page, link = without_page_number(page)[0], without_page_number(link)[0]
    if sorted(_NUMBER.findall(link)) == sorted(_NUMBER.findall(page)):
        return steps_to_page
    (path, parameters), (page_path, page_parameters) = _shape(link), _shape(page)
    changed = {pair.partition("=")[0] for pair in parameters ^ page_parameters}
    return steps_to_page + 1 if path == page_path and len(changed) <= 1 else 0


def _shape(url: str) -> tuple[str, set[str]]:
    """Return the path without its numbers, and the parameters that hold more than numbers."""
    path, _, query = _NUMBERS.sub("0", url).partition("&")
    return path, {pair for pair in query.split("&") if pair and not pair.endswith("=0")}


def trap(link: str, steps: int) -> str | None:
    """Return why a link looks like part of an endless series, or None if it does not."""
    path, _, query = urls.split(link).target.partition("?")
    segments = [segment for segment in path.split("/") if segment]
    # Numbers repeat innocently, as in /2011/11/11/11.
    pieces = [piece for piece in (*segments, *query.split("&")) if piece and not piece.isdigit()]
    if len(link) > MOST_LINK_CHARACTERS:
        return f"the link is over {MOST_LINK_CHARACTERS} characters long"
    if len(segments) > MOST_SEGMENTS:
        return f"the path is over {MOST_SEGMENTS} segments deep"
    if len(pieces) > MOST_REPEATS and max(Counter(pieces).values()) > MOST_REPEATS:
        return "the address repeats itself"
    if steps > MOST_CALENDAR_STEPS:
        return f"a calendar that has gone on for {MOST_CALENDAR_STEPS} pages"
    return None
