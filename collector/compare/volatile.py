"""What changes with every serving of a page, and so is no difference: nonces, and the moment of serving.

Anything that could be the page's own content counts. A time is set aside only if its words say that it is
when the page was made, or if it keeps step with the clock.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from time import gmtime
from typing import NamedTuple
from urllib.parse import unquote_plus

from lxml import etree
from lxml.html import HtmlElement

from collector.errors import UnreadablePage
from collector.page.agents import addresses_agents
from collector.page.parse import Parsed
from collector.urls import without_session

_DAY = 86_400
_ZONE_STEP = 1800  # time zones lie whole half hours apart
_CLOCKS_DIFFER = 3  # seconds
_CACHED_FOR = 120  # seconds by which a stamp may lag

_MONTH = r"[^\W\d]{3,9}\.?"
_DATE = (
    rf"(?:[^\W\d]{{3,9}},? )?(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{{4}}"
    rf"|\d\d?\.? {_MONTH},? \d{{4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?, \d{{4}})"
)
_STAMP = re.compile(
    rf"(?<![\w:])(?:(?P<date>{_DATE})(?:t|,? (?:at )?))?(?P<h>[012]?\d):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d)(?:[.,]\d+)?)?(?: ?(?P<half>[ap])m\b)?(?![\d:])"
    rf"(?:,? (?P<date_after>{_DATE}))?",
    re.I,
)
_LINKING = r"(?:\W+(?:at|on|is|in|by \S+|from cache))*\W*$"
_SAYS_MADE = re.compile(rf"\b(?:generated|rendered|served|cached|(?:server|current) time){_LINKING}", re.I)
_SAYS_RECENT = re.compile(
    rf"\b(?:updated|refreshed|loaded|retrieved|fetched|as of|now|local time|timestamp){_LINKING}", re.I
)
_CUE_CHARACTERS = 60
_AGO = re.compile(
    r"\b(?=\d)(?:(\d{1,4}) min(?:ute)?s?(?:,| and)? )?(?:(\d{1,4}) sec(?:ond)?s? )?(?:ago|old)\b", re.I
)
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)Z?$")
_EPOCH = re.compile(r"(?<![\w.])(\d{10})(?:\d{3}|\d{6}|\d{9}|\.\d+)?\b")
_DURATION = re.compile(
    r"(?<![\w.,])(?:\d+(?:[.,]\d+)? ?(?:ms|milliseconds)|\d+[.,]\d+ ?s(?:ecs?|econds)?)\b", re.I
)
_SAYS_TIMED = re.compile(
    r"\b(?:generated|rendered|served|(?:page|request|query|search) (?:\w+ )?(?:in|took)|queries"
    r"|(?:generation|render|execution|load) time)\b",
    re.I,
)
_NONCE = re.compile(
    r"\b(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b"
    r"|(?:(?:nonce|[cx]srf|authenticity|verification)(?:[ _-]?(?:middleware)?token)?"
    r"|(?<![a-z])(?:request|ray|trace|correlation|session|visitor)[ _-]?id)"
    r"\W{1,4}(?:is )?(?P<named>(?=[\w+/=-]{0,64}\d)[\w+/=-]{4,}|[\w+/=-]{20,})"
    r"|token\W{1,4}(?P<token>[\w+/=-]{16,})",
    re.I,
)
_NONCE_PARAMETER = re.compile(
    r".*(?:nonce|[cx]srf).*|_|_?cb|_token|(?:authenticity_|__requestverification)token|sectok|sesskey|form_key"
    r"|_?(?:no_?cache|cache[_-]?bust(?:er)?|bust|rand|rnd)|(?:request|trace|correlation)[_-]?id",
    re.I,
)
# These are also the names of topics, versions and videos, so the value has to look the part.
_NONCE_BY_VALUE = re.compile(
    r"\w*token=[\w%+/=.-]{16,}|(?:v|ver|cache|hash)=[0-9a-f]{8,}|\w+=0\.\d{10,}", re.I
)
_SCRAMBLED_EMAIL = "/cdn-cgi/l/email-protection"  # Cloudflare scrambles its fragment anew each time


class Moment(NamedTuple):
    """When a page was served: between the sending of its request and the end of its answer."""

    start: float
    end: float


class Volatile(NamedTuple):
    """A stretch of text that may change from one serving to the next. `agree` decides for two of a kind."""

    start: int
    end: int
    kind: str
    seconds: float | None = None  # what it tells, if it must be near the other's
    date: str = ""
    is_content: bool = False  # a time that has nothing to do with the serving


def find_volatile(text: str, served: Moment, before: str = "") -> list[Volatile]:
    """In order, with no overlaps. `before` is the text in front, which may be its label."""
    lead = f"{before[-_CUE_CHARACTERS:]} " if before else ""
    kept: list[Volatile] = []
    for each in sorted(_find(lead + text, served), key=lambda each: each.start):
        start, end = each.start - len(lead), each.end - len(lead)
        if start >= (kept[-1].end if kept else 0):
            kept.append(each._replace(start=start, end=end))
    return kept


def agree(one: Volatile, other: Volatile, apart: float) -> bool:
    """For two that read differently, in pages that were served this many seconds apart."""
    if one.is_content or other.is_content:
        return False
    if one.seconds is None or other.seconds is None:
        return True
    gap = abs(one.seconds - other.seconds)
    if one.date != other.date:  # then midnight must lie between them
        gap = abs(_DAY - gap)
    return gap <= apart + _CACHED_FOR


def _reads_alike(one: str, ours: Moment, other: str, theirs: Moment) -> bool:
    """Whether two texts are the same to the letter, but for what is set aside."""
    i = j = 0
    for a, b in zip(find_volatile(one, ours), find_volatile(other, theirs), strict=False):
        if a.kind != b.kind or one[i : a.start] != other[j : b.start]:
            return False
        if one[a.start : a.end] != other[b.start : b.end] and not agree(a, b, abs(ours.end - theirs.end)):
            return False
        i, j = a.end, b.end
    return one[i:] == other[j:]


def lasting_url(url: str, served: Moment) -> str:
    """A link's target without its session, nonces and cache-busters."""
    address, mark, fragment = without_session(url).partition("#")
    path, _, query = address.partition("?")
    kept = "&".join(pair for pair in query.split("&") if pair and not _is_volatile(pair, served))
    return path + (f"?{kept}" if kept else "") + ("" if path.endswith(_SCRAMBLED_EMAIL) else mark + fragment)


def _names_nonce(name: str) -> bool:
    return _NONCE_PARAMETER.fullmatch(name) is not None


def _is_volatile(pair: str, served: Moment) -> bool:
    name, _, value = pair.partition("=")
    if (epoch := _EPOCH.fullmatch(value or name)) and abs(int(epoch[1]) - served.end) <= _CACHED_FOR:
        return True
    written = _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", unquote_plus(value))
    if (stamp := _STAMP.match(written)) and (now := _stamp(stamp, "", served)).date and not now.is_content:
        return True
    return _names_nonce(name) or bool(_NONCE_BY_VALUE.fullmatch(pair))


def _find(text: str, served: Moment) -> Iterator[Volatile]:
    for found in _NONCE.finditer(text):
        yield Volatile(*found.span(found.lastgroup or 0), "nonce")
    for found in _STAMP.finditer(text):
        yield _stamp(found, text[max(0, found.start() - _CUE_CHARACTERS) : found.start()], served)
    for found in _AGO.finditer(text):
        yield Volatile(*found.span(), "age", int(found[1] or 0) * 60 + int(found[2] or 0))
    for found in _EPOCH.finditer(text):
        yield Volatile(
            *found.span(), "epoch", int(found[1]), is_content=abs(int(found[1]) - served.end) > _DAY
        )
    for found in _DURATION.finditer(text):
        if _SAYS_TIMED.search(text, max(0, found.start() - _CUE_CHARACTERS), found.start()):
            yield Volatile(*found.span(), "duration")


def _stamp(found: re.Match[str], lead: str, served: Moment) -> Volatile:
    hour, date = int(found["h"]), found["date"] or found["date_after"] or ""
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    seconds = hour * 3600 + int(found["m"]) * 60 + int(found["s"] or 0)
    if _SAYS_MADE.search(lead) and found["s"]:  # with no seconds, it may be dinner that is served
        return Volatile(*found.span(), "stamp")
    if _SAYS_MADE.search(lead) or _SAYS_RECENT.search(lead):
        return Volatile(*found.span(), "stamp", seconds, date)
    early = _CLOCKS_DIFFER + (1 if found["s"] else 60)  # clocks round down
    is_now = (
        seconds - served.start + early
    ) % _ZONE_STEP <= served.end - served.start + early + _CLOCKS_DIFFER
    is_now = is_now and (_is_today(date, served) if date else bool(found["s"]))
    return Volatile(*found.span(), "stamp", seconds, date, is_content=not is_now)


def _is_today(date: str, served: Moment) -> bool:
    """In some time zone. A month's name may be in any language, so only the numbers are looked at."""
    numbers = sorted(map(int, re.findall(r"\d+", date)))
    days = (gmtime(served.end + hours * 3600) for hours in (-12, 0, 14))
    return any(numbers in (sorted(day[:3]), [day.tm_mday, day.tm_year]) for day in days)


def are_built_alike(one: Parsed, ours: Moment, other: Parsed, theirs: Moment) -> bool:
    """Whether they differ at most in stamps, nonces and unseen parts. It is quicker than reading them."""
    if one.document == other.document:
        return True
    if (one.format, other.format, one.document.url) != ("html", "html", other.document.url):
        return False
    with suppress(UnreadablePage):
        for left, right in zip(one.root.iter(), other.root.iter(), strict=False):
            if left.tag != right.tag or len(left) != len(right):
                return False
            if left.items() != right.items() and _attributes(left, ours) != _attributes(right, theirs):
                return False
            if left.tail != right.tail and not _reads_alike(left.tail or "", ours, right.tail or "", theirs):
                return False
            if left.text != right.text and not _reads_alike(_text(left), ours, _text(right), theirs):
                return False
        return True
    return False


def _is_code(node: HtmlElement) -> bool:
    return node.tag == "script" and "json" not in node.get("type", "").lower()


def _text(node: HtmlElement) -> str:
    is_unseen = _is_code(node) or (node.tag is etree.Comment and not addresses_agents(node.text or ""))
    return "" if is_unseen else node.text or ""


def _attributes(node: HtmlElement, served: Moment) -> dict[str, str]:
    """Those that could change what the page says."""
    if _is_code(node):
        return {}
    kept = {name: value for name, value in node.items() if not _names_nonce(name.removeprefix("data-"))}
    if node.tag == "img":
        kept.pop("src", None)
    elif node.tag == "input" and kept.get("type") == "hidden":
        kept.pop("value", None)
    elif node.tag == "meta" and _names_nonce(kept.get("name", "")) and " " not in kept.get("content", ""):
        kept.pop("content", None)
    return kept | {name: lasting_url(kept[name], served) for name in ("href", "action") if name in kept}
