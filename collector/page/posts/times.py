"""Tell a post's time from other text, and read it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale
from babel.localedata import get_locale_data

from collector.page.locales.conventions import Conventions
from collector.page.locales.dates import dates_in, dates_in_year, months_in, relative_dates_in
from collector.page.locales.times import moment_of
from collector.page.posts.model import Stamp

CLOCK = re.compile(r"(?<![\d:])[012]?\d:[0-5]\d(?!\d)")
RELATIVE = re.compile(
    r"(?i)\b(?:\d+|an?|one) ?[^\W\d]+\.? (?:ago|her|geleden|sedan|siden|temu|fa|önce|назад|lalu|trước)\b"
    r"|\b(?:vor|il y a|hace|há|před|acum|منذ) (?:\d+|eine[mr]|une?) ?\w|\d ?[^\W\d]{1,3} ?(?:前|전)"
    r"|\A\W*(?:yesterday|today|gestern|heute|hier|ayer|вчера|сегодня)\W*\Z|ที่แล้ว"
)
_DATE = re.compile(
    r"(?<![\d.])(?:\d\d?([./-])\d\d?\1(?:\d\d){1,2}|\d{4}[./-]\d\d?[./-]\d\d?)(?![.\d]\d)|\d ?[年년月월] ?\d"
    r"|[^\s\d]{3}[ ,.'-]{1,3}(?:\d\d?(?:st|nd|rd|th)?,? )?(?:19|20|25|1[34])\d\d(?!\d)|\d-\w{3}-\d\d"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? '?\d\d?\b"
)
_IN_DIGITS = re.compile(r"(?<![\d/-])(\d\d?)([/-])(\d\d?)\2(?:19|20)?\d\d(?!\d)")
ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7}
_DAYS |= {"month": 30.44, "year": 365.25}


class Moment(NamedTuple):
    """A post's time in ISO 8601, with the words that give it, and how it was worked out if it was."""

    value: str  # a day alone, unless the page gives the hour too
    quote: str
    conversion: str | None = None
    is_relative: bool = False


@lru_cache(maxsize=1 << 12)
def looks_like_time(text: str) -> bool:
    return bool(CLOCK.search(text) or _DATE.search(text) or RELATIVE.search(text))


def is_whole_time(text: str) -> bool:
    """Return whether a short text gives both a day and an hour."""
    return len(text) <= 50 and bool(CLOCK.search(text) and _DATE.search(text))


def order_of_digits(lines: Iterable[str]) -> Conventions | None:
    """Return how to read 03/04/2025, if other dates on the page, such as 25/04/2025, settle it."""
    pairs = [(int(a), int(b)) for line in lines if len(line) < 200 for a, _, b in _IN_DIGITS.findall(line)]
    day_first, month_first = any(a > 12 >= b for a, b in pairs), any(b > 12 >= a for a, b in pairs)
    return Conventions("en-gb" if day_first else "en-us") if day_first != month_first else None


def read_time(
    stamp: Stamp, conventions: Conventions, today: datetime | None = None, order: Conventions | None = None
) -> Moment | None:
    """Return the time that a stamp gives. One that is relative is counted back from `today`."""
    texts = (*stamp.stated, stamp.shown.text)
    for text in texts:
        with suppress(ValueError, OverflowError):
            if ISO.match(text):
                return Moment(datetime.fromisoformat(text).isoformat(timespec="seconds"), text)
            if (when := parsedate_to_datetime(text)).tzinfo:
                return Moment(when.isoformat(), text)
    for text in texts:
        for one in dates_in(text, order if order and _IN_DIGITS.search(text) else conventions):
            if one.day:
                value, start, end = moment_of(text, one)
                return Moment(value, text[start:end], one.conversion)
    moment = _relative(stamp.shown.text, conventions, today) if today else None
    return moment and moment._replace(is_relative=True)


def _relative(text: str, conventions: Conventions, today: datetime) -> Moment | None:
    since = f"counted back from the capture, {today:%Y-%m-%d}"
    for locale in conventions.own:
        for unit, pattern in _spans_ago(locale):
            if found := pattern.search(text):
                count = int(found[1]) if found[1].isdecimal() else 1
                day = (today - timedelta(days=count * _DAYS[unit])).date()
                return Moment(
                    str(day), found[0], since + (f", to within a {unit}" if _DAYS[unit] > 1 else "")
                )
    for one in relative_dates_in(text, conventions, today.date()):
        return Moment(str(one.day), text[one.start : one.end], since)
    if dates_in(text, conventions) or any(months_in(text, conventions)):
        return None  # it has a year, and its day is in doubt or not given
    for year in (today.year, today.year - 1):
        for one in dates_in_year(text, conventions, year):
            if one.day and one.day <= today.date() + timedelta(days=1):
                return Moment(str(one.day), text[one.start : one.end], f"its year is {since}")
    return None


@cache
def _spans_ago(locale: Locale) -> list[tuple[str, re.Pattern[str]]]:
    """Return the patterns by which a language says "3 hours ago", each with its unit."""
    fields, patterns = get_locale_data(str(locale))["date_fields"], []
    for unit in _DAYS:
        widths = (fields.get(unit + width, {}) for width in ("", "-short", "-narrow"))
        forms = {form for each in widths for form in each.get("past", {}).values() if "{0}" in form}
        for form in sorted(forms):
            shape = re.escape(form).replace(r"\{0\}", r"(?<!\d)(\d{1,3}|\ban?|\bone|\beine[mr]|\bune?)")
            patterns.append((unit, re.compile(shape.replace(r"\.", r"s?\.?"), re.I)))
    return patterns
