"""Read the times of day that a text states, and write them as ISO text with no more than the text says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone

from collector.page.locales.conventions import plain
from collector.page.locales.dates import WrittenDate

# Hours ahead of UTC. CST, BST and IST each name several zones, so they give no offset.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "jst": 9, "kst": 9}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_NAMED = {"noon": time(12), "midday": time(12), "midnight": time(0)}
_TIME = re.compile(
    rf"\b(?:12 )?(?P<named>{'|'.join(_NAMED)})\b|"
    r"(?:(?:(?P<afternoon>下午|晚上|午後|오후)|(?P<morning>上午|凌晨|午前|오전)) ?)?"
    r"(?<![\d:])(?<!\d\.)(?P<hour>\d\d?)"
    r"(?:(?:[:.h]|[时時点시] ?| h )(?P<minute>\d\d)(?!\d|\.\d)[分분]?"
    r"|(?P<sharp> ?uhr\b|h\b(?! ago)|[时時点시]))?"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?: uhr\b)?"
    r"(?:\s?(?P<half>[ap])\.? ?m\b\.?)?",
    re.I,
)
_UNTIL = re.compile(r" ?(?:-|to|until) ?(?P<hour>\d\d?)(?:[:.]\d\d)?\s?(?P<half>[ap])\.? ?m\b\.?", re.I)
_ZONE = re.compile(
    rf"(?:\s?\(?(?P<name>{'|'.join(_ZONES)})(?![^\W\d]))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?![\d:]|\s?[ap]\.?m\b))?",
    re.I,
)
_BETWEEN = re.compile(r"\W{0,4}(?:[^\W\d]{1,10}\W{0,4}){0,2}")  # ", at ", " a las ", " on Monday, "
_ISO_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?"
_ISO_MOMENT = re.compile(rf"\d{{4}}-\d\d-\d\d(?:T{_ISO_CLOCK})?")


@dataclass(frozen=True, slots=True)
class WrittenTime:
    """A time of day in a text. It has an offset only if the text states one."""

    start: int
    end: int
    clock: time


def is_iso_moment(text: str) -> bool:
    """Return whether the text is an ISO day, with or without a time and an offset."""
    with suppress(ValueError):
        return bool(_ISO_MOMENT.fullmatch(text) and datetime.fromisoformat(text))
    return False


def is_iso_time(text: str) -> bool:
    """Return whether the text is an ISO time of day, with or without an offset."""
    return is_iso_moment(f"2000-01-01T{text}")


def times_in(text: str) -> Iterator[WrittenTime]:
    """Yield the times of day in a text, in order."""
    text, at = plain(text), 0
    while found := _TIME.search(text, at):
        at, clock = found.end(), _clock(found)
        if clock is not None:
            until = _UNTIL.match(text, at)
            zone, end = _zone(found, until.end() if until else at)
            yield WrittenTime(found.start(), end, clock.replace(tzinfo=zone))
            at = at if until else end


def moment_of(text: str, day: WrittenDate) -> tuple[str, int, int]:
    """Return a date and the time beside it as ISO text, with their span. A day alone stays a day."""
    after = re.sub(r"\A[.:](?=\d)", " ", text[day.end :])  # or 2026-07-11.10:00 would be at 11.10
    masked = text[: day.start] + re.sub(r"[./-]", "/", text[day.start : day.end]) + after
    beside = [
        one
        for one in times_in(masked)  # masked, or 03.04 would pass for a time
        if _BETWEEN.fullmatch(text[day.end : one.start] + text[one.end : day.start])
    ]
    if not beside:
        return str(day.day), day.start, day.end
    one = next((each for each in beside if each.start >= day.start), beside[-1])
    if day.start < one.start and one.end < day.end:  # Mar 3 10:00:00 -0500 2026
        one = next(each for each in times_in(text) if each.start == one.start)
    return f"{day.day}T{one.clock.isoformat()}", min(day.start, one.start), max(day.end, one.end)


def _clock(found: re.Match[str]) -> time | None:
    if found["named"]:
        return _NAMED[found["named"].lower()]
    hour = int(found["hour"])
    half = (found["half"] or ("p" if found["afternoon"] else "a" if found["morning"] else "")).lower()
    if not half and hour <= 12 and (until := _UNTIL.match(found.string, found.end())):  # 7:30-9 pm
        is_same_half = hour % 12 <= int(until["hour"]) % 12
        half = "p" if is_same_half == (until["half"].lower() == "p") else "a"
    if not (half or found["minute"] or found["sharp"]):
        return None
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    microseconds = int((found["fraction"] or "").ljust(6, "0")[:6])
    try:
        return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microseconds)
    except ValueError:
        return None


def _zone(clock: re.Match[str], at: int) -> tuple[timezone | None, int]:
    """Return the zone that is stated at this place after a time, and where it ends."""
    found = _ZONE.match(clock.string, at)
    assert found is not None  # each part of it is optional
    named = _ZONES.get((found["name"] or "").lower())
    if found["sign"] and named in (0, None):
        # In "10:00-12:00", the second part is the end of a range.
        is_stamp = clock["second"] or re.search(r"\d[Tt]$", clock.string[: clock.start()])
        is_whole = found["minutes"] and (found["sign"] == "+" or ":" not in found[0])
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        if (named == 0 or is_stamp or is_whole) and offset <= timedelta(hours=14):
            return timezone(-offset if found["sign"] == "-" else offset), found.end()
    return (None, at) if named is None else (timezone(timedelta(hours=named)), found.end("name"))
