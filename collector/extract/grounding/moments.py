"""Checks whether a text states a month, a day or a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

from collector.extract.grounding.context import PassageContext
from collector.page.locales.dates import WrittenDate, dates_in, dates_in_year, months_in, relative_dates_in
from collector.page.locales.times import is_iso_moment, times_in

MOMENT = re.compile(
    r"(\d{4})-(\d\d)(?:-(\d\d)(?:[t ](\d\d):(\d\d)(?::\d\d)?(?:\.\d+)?(?:z|[+-][\d:]+)?)?)?", re.I
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:z|[+-]\d\d:?\d\d)")
_DAY_AND_TIME = re.compile(
    r"(?:(?P<day>\d{4}-\d\d-\d\d)[t ])?(?P<clock>\d\d:\d\d)(?::\d\d)?(?:\.\d+)?(?:z|[+-][\d:]+)?", re.I
)
_ISO_TIME = re.compile(r"(\d\d):(\d\d)(?::\d\d)?(?:z|[+-][\d:]+)?")


def days_in(text: str, setting: PassageContext) -> Iterator[WrittenDate]:
    """Yield the whole dates in a text, and then those that the page completes."""
    yield from dates_in(text, setting.conventions)
    if setting.year:
        yield from dates_in_year(text, setting.conventions, setting.year)
    if setting.today:
        yield from relative_dates_in(text, setting.conventions, setting.today)


def states_time(text: str, value: str) -> bool:
    clock = _ISO_TIME.fullmatch(value)
    return clock is not None and (int(clock[1]), int(clock[2])) in _times(text)


def stating_moment(
    text: str, start: int, end: int, value: str, setting: PassageContext
) -> WrittenDate | None:
    """Return the date in folded text[start:end] that states an ISO `value`, with any time that it has."""
    iso, quote = MOMENT.fullmatch(value), text[start:end]
    if not iso:
        return None
    year, month, day, hour, minute = (int(part or 0) for part in iso.groups())
    try:
        wanted = date(year, month, day or 1)
        if _STAMP.fullmatch(value) and (stamps := _STAMP.findall(quote)):
            same = _instant(value) in map(_instant, stamps)
            return WrittenDate(start, end, (wanted,), wanted) if same else None
    except ValueError:
        return None
    if (hour or minute) and (hour, minute) not in _times(quote):
        return None
    # Read with what surrounds it, so that a quote cannot cut off a digit, or a year that differs.
    for found in (*days_in(text, setting), *([] if day else months_in(text, setting.conventions))):
        readings = found.readings if day else [one.replace(day=1) for one in found.readings]
        if start <= found.start and found.end <= end + (text[found.end - 1] in "日일") and wanted in readings:
            return found
    return None


def _instant(stamp: str) -> datetime:
    return datetime.fromisoformat(stamp.upper()).replace(microsecond=0)


def _times(text: str) -> Iterator[tuple[int, int]]:
    return ((one.clock.hour, one.clock.minute) for one in times_in(text))


def as_stated(value: str, quote: str) -> str:
    """Return a model's ISO time with the seconds and the offset that its quote states, and no others."""
    if not (given := _DAY_AND_TIME.fullmatch(value)):
        return value
    day = f"{given['day']}T" if given["day"] else ""
    if _STAMP.fullmatch(value.lower()):
        with suppress(ValueError):
            for stamp in _STAMP.findall(quote.lower()):  # the model may have moved it to another zone
                if _instant(stamp) == _instant(value):
                    is_copy = stamp == value.lower() and is_iso_moment(value)
                    return value if is_copy else datetime.fromisoformat(stamp.upper()).isoformat()
    for one in times_in(quote):
        if f"{one.clock:%H:%M}" == given["clock"]:
            return day + one.clock.isoformat()
    return given["day"] if day and given["clock"] == "00:00" else day + given["clock"] + ":00"
