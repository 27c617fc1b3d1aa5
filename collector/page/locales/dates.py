"""Read the dates that a text states, in any language and in the eras that pages count by."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

from babel import Locale
from babel.localedata import get_locale_data

from collector.page.locales.conventions import LETTER, Conventions, country_of, plain, word_key

# Babel has only the Gregorian calendar. These are the years before each era's first.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}
_BUDDHIST_ERA = 543
_SOLAR_NAMES = "فروردین اردیبهشت خرداد تیر مرداد شهریور مهر آبان آذر دی بهمن اسفند"
_SOLAR_MONTHS = {word_key(name): month for month, name in enumerate(_SOLAR_NAMES.split(), 1)}
LAST_YEAR = 2068  # that two digits can stand for

_NAME = rf"(?P<name>{LETTER}{{2,20}}(?:(?<=[ก-๎])\.[ก-๎]{{1,2}}| ال\w+)?|[ก-๎]\.[ก-๎]{{1,2}})"
_GAP = r"(?:[ .,/׳॰-]|\b(?:of|de|del|di)\b|\bd'|[พค]\.ศ|\bماه\b){0,5}"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.?[º°])?(?!\d)"
_YEAR = r"(?P<year>\d{4}|(?:(?<![ ,])|(?<=[ก-๎]\. )|')\d\d)(?![\d:])"
_UNTIL = r" ?(?:-|to|and|bis|au|al) ?(?:[^\W\d]{2,20}\.? )?\d\d?(?:st|nd|rd|th)?"  # March 3-5, 2026
_CLOCK = r",? \d\d?:[\d:]{2,5}(?: [a-z+\d-]+){0,2}?(?! -\d)"  # Mar 3 10:00:00 UTC 2026
_APART = r"(?<!\d)(?<!\d[.,/:])"
_IN_DIGITS = (
    rf"(?:(?P<era>{'|'.join(_ERAS)}) ?|{_APART})(?P<year>\d{{3,4}}|(?:\d\d?|元)(?= ?[年년]))"
    r"(?:[-/]| ?[.年년] ?)(?P<month>\d\d?)(?:[-/]| ?[.月월] ?)(?P<day>\d\d?)(?!\d)[日일]?",
    rf"{_APART}(?<!\d{{4}}-)(?P<first>\d\d?)(?P<mark>[./-]) ?(?P<second>\d\d?)(?P=mark) ?"
    r"(?P<year>\d{4}|\d\d(?![./-]\d))(?!\d)",
    rf"{_APART}(?P<year>\d{{4}})(?P<month>[01]\d)(?P<day>[0-3]\d)(?P<packed>)(?!\d)",
)
_WITH_NAMES = (
    rf"{_APART}{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
    rf"\b{_NAME}(?P<leads>){_GAP}{_DAY}(?:{_UNTIL}|{_CLOCK})??(?=\W){_GAP}{_YEAR}",
    rf"{_APART}(?P<year>\d{{4}})[ .,/-]+(?:[^\W\d]{{1,4}}\.? )?{_NAME}{_GAP}{_DAY}(?![:,.]\d)",
    rf"{_APART}(?P<year>\d{{4}})\.? [^\W\d]{{1,4}}\.? {_DAY}\.? {_NAME}",
    rf"{_APART}{_DAY} (?P<name>[^\W\d]{{3,5}} \d\d?)(?:, ?|/|,? [^\W\d]{{3}} | )(?P<year>\d{{4}})(?!\d)",
    rf"{_APART}{_DAY}{_GAP}{_NAME}{_UNTIL}{_GAP}{LETTER}{{2,20}}{_GAP}(?P<year>\d{{4}})(?!\d)",
    rf"{_APART}{_DAY}\.?{_UNTIL}{_GAP}{_NAME}{_GAP}(?P<year>\d{{4}})(?!\d)",
)
_WITHOUT_YEAR = (
    rf"{_APART}{_DAY}{_GAP}{_NAME}",
    rf"\b{_NAME}(?P<leads>){_GAP}{_DAY}",
    r"(?<!\d)(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?)[日일]",
)
_WITHOUT_DAY = (
    rf"\b{_NAME}{_GAP}(?P<year>\d{{4}})(?!\d)",
    r"(?<!\d)(?P<month>\d\d?)[ ./-](?P<year>\d{4})(?!\d)",
    r"(?<!\d)(?P<year>\d{4}) ?[-/.年년] ?(?P<month>\d\d?)(?!\d)",
)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ][\d:.+Z -]*)?")
_MAY_HOLD_YEAR = re.compile(r"\d{4}|[\w.][-/.']\d\d|[\dก-๎]\. \d\d|[年년]")


@dataclass(frozen=True, slots=True)
class WrittenDate:
    """A date in a text, with each day that it could mean."""

    start: int
    end: int
    readings: tuple[date, ...]  # 03/04/2026 has two, unless the page's language and country agree on one
    day: date | None  # the one that is meant, if the text or the page's language settles it
    conversion: str | None = None


def dates_in(text: str, conventions: Conventions, *, widely: bool = True) -> list[WrittenDate]:
    """Return the whole dates in a text, in order.

    Unless `widely`, the names of months are known only in the page's languages.
    """
    if (
        (iso := _ISO.fullmatch(text))
        and "1900" < text < "2100"
        and (day := _day(*map(int, iso[1].split("-"))))
    ):
        return [WrittenDate(0, iso.end(1), (day,), day)]  # most markup, for which nothing need be loaded
    text = plain(text)
    if not _MAY_HOLD_YEAR.search(text):
        return []
    found = sorted(_read(text, _IN_DIGITS + _WITH_NAMES, conventions, widely), key=lambda one: one.start)
    # In "May 2021, June 3" or "3 May 2021 June 4", a year belongs to the date that has it first.
    return [one for n, one in enumerate(found) if not (n and one.start < found[n - 1].end < one.end)]


def first_date(text: str, conventions: Conventions) -> WrittenDate | None:
    """Return the first date whose day is certain."""
    return next((one for one in dates_in(text, conventions) if one.day), None)


def dates_in_year(text: str, conventions: Conventions, year: int) -> Iterator[WrittenDate]:
    """Yield the dates that give no year of their own, as days of `year`."""
    whole = dates_in(text, conventions)
    for one in _read(plain(text), _WITHOUT_YEAR, conventions, True, year):
        if not any(other.start < one.end and one.start < other.end for other in whole):
            yield one


def months_in(text: str, conventions: Conventions) -> Iterator[WrittenDate]:
    """Yield each month that is named with its year, as its first day."""
    return _read(plain(text), _WITHOUT_DAY, conventions, True)


def relative_dates_in(text: str, conventions: Conventions, today: date) -> Iterator[WrittenDate]:
    """Yield dates such as "yesterday" and "3 days ago".

    Weeks and months ago name no one day, and are left out.
    """
    for locale in conventions.own:
        pattern, days = _relative_days(locale)
        for found in pattern.finditer(text):
            away = days[re.sub(r"\d+", "{0}", found[0].casefold())]
            day = today + timedelta(away * int(next(iter(re.findall(r"\d+", found[0])), 1)))
            yield WrittenDate(*found.span(), (day,), day, f"counted from the page's date, {today}")


@cache
def _relative_days(locale: Locale) -> tuple[re.Pattern[str], dict[str, int]]:
    names = get_locale_data(str(locale))["date_fields"]["day"]
    days = {name.casefold(): int(away) for away, name in names.get("relative", {}).items()}
    for tense, away in (("past", -1), ("future", 1)):
        days |= {form.casefold(): away for form in names[tense].values() if "{0}" in form}
    forms = (re.escape(form).replace(r"\{0\}", r"\d{1,3}") for form in sorted(days, key=len, reverse=True))
    return re.compile(rf"(?<![\da-zа-я])(?:{'|'.join(forms)})(?![a-zа-я])", re.I), days


@cache
def _compiled(shape: str) -> re.Pattern[str]:
    return re.compile(shape, re.I)


def _read(
    text: str, shapes: tuple[str, ...], conventions: Conventions, widely: bool, year: int | None = None
) -> Iterator[WrittenDate]:
    for shape in map(_compiled, shapes):
        at = 0
        while found := shape.search(text, at):
            one = _date_of(found, conventions, widely, year)
            at = found.end() if one else found.start() + 1  # what only looks like a date may overlap one
            if one:
                yield one


def _date_of(
    found: re.Match[str], conventions: Conventions, widely: bool, given_year: int | None
) -> WrittenDate | None:
    parts = found.groupdict()
    if "first" in parts:
        return _in_either_order(found, conventions)
    name, day = word_key(parts.get("name", "")), int(parts.get("day", 1))
    conversion: str | None
    if given_year:
        year, conversion = given_year, f"the year is stated above: {given_year}"
    else:
        year, conversion = _year(parts["year"], parts.get("era"), conventions, name)
    if not 1000 <= year <= 2999 or not 1 <= day <= 31:
        return None
    if _is_solar(year) and (name in _SOLAR_MONTHS if name else conventions.speaks("fa", "ps")):
        solar = _from_solar(year, _SOLAR_MONTHS.get(name) or int(parts["month"]), day)
        return WrittenDate(*found.span(), (solar,), solar, "from the Solar Hijri calendar") if solar else None
    # Only English and a few others put the month first, and "set 3, 2020" is not Portuguese.
    widely = widely and "leads" not in parts and len(name) > 1
    months = conventions.look_up(_months, name, widely=widely) if name else {int(parts["month"])}
    readings = tuple(filter(None, (_day(year, month, day) for month in sorted(months))))
    # Eight digits may be any number, and 1445/08/24 is of the lunar calendar.
    doubtful = ("packed" in parts and found.start() > 0) or (not name and not 1600 < year <= 2200)
    meant = readings[0] if len(readings) == 1 and not doubtful else None
    return WrittenDate(*found.span(), readings, meant, conversion) if readings else None


def _in_either_order(found: re.Match[str], conventions: Conventions) -> WrittenDate | None:
    """Read a date such as 03/04/2026, whose day or month may come first."""
    first, second, written = int(found["first"]), int(found["second"]), found["year"]
    year, conversion = _year(written, None, conventions)
    if _is_solar(year) and conventions.speaks("fa", "ps") and (solar := _from_solar(year, second, first)):
        return WrittenDate(*found.span(), (solar,), solar, "from the Solar Hijri calendar")
    readings = {"d": _day(year, second, first)}
    if found["mark"] != "." or second > 12:
        readings["M"] = _day(year, first, second)
    usual = _leading_part(conventions.declared) if conventions.declared else ""
    if usual == "y" and len(written) == len(found["first"]) == 2:
        readings["y"] = _day(_year(found["first"], None, conventions)[0], second, int(written))
    days = tuple(dict.fromkeys(filter(None, readings.values())))
    meant = days[0] if len(days) == 1 else readings.get(usual)
    if usual == "y" and conventions.speaks("en", "fr") and len(days) > 1:
        meant = None  # Canada and South Africa use every order
    is_version = len(written) == 2 and found["mark"] != "/" and len(found[0]) < len("01.02.03")
    if is_version or not 1600 < year <= 2200:
        meant = None
    if meant and usual and all(_leading_part(locale) == usual for locale in conventions.local):
        days = (meant,)
    return WrittenDate(*found.span(), days, meant, conversion) if days else None


@cache
def _leading_part(locale: Locale) -> str:
    """Return which of d, M and y comes first in a date in digits. Plain English has no one order."""
    return "" if str(locale) == "en" else re.findall("[dMy]", locale.date_formats["short"].pattern)[0]


def _year(written: str, era: str | None, conventions: Conventions, month: str = "") -> tuple[int, str | None]:
    """Return the Gregorian year, and in words how it was converted, if it was."""
    digits = written.lstrip("'")
    year = 1 if digits == "元" else int(digits)
    if not era and len(digits) < 4 and 80 <= year < 200 and "TW" in map(country_of, conventions.local):
        era = "民國"
    if era:
        return year + _ERAS[era], f"from the era {era}"
    in_thai = conventions.speaks("th") or "ก" <= month[:1] <= "๎"
    if len(digits) == 2 and in_thai and year >= 40:
        year += 2500
    if 2400 <= year < 2700:
        return year - _BUDDHIST_ERA, "from the Buddhist era"
    if len(digits) == 2:
        return year + (2000 if 2000 + year <= LAST_YEAR else 1900), None
    return year, None


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _is_solar(year: int) -> bool:
    return 1300 <= year < 1500


def _from_solar(year: int, month: int, day: int) -> date | None:
    """Convert a date from the Solar Hijri calendar.

    Iran's calendar has six months of 31 days, five of 30, and eight leap years in 33.
    """

    def new_year(year: int) -> date:
        return date.fromordinal(226_895 + 365 * (year - 1) + (8 * year + 21) // 33)

    if not 1 <= month <= 12 or not 1 <= day <= (31 if month <= 6 else 30):
        return None
    found = new_year(year) + timedelta(30 * (month - 1) + min(month - 1, 6) + day - 1)
    return found if found < new_year(year + 1) else None


@cache
def _months(locale: Locale) -> dict[str, int]:
    """Map each month's names, and every start of one that no other month shares, to its number."""
    names: dict[str, int] = {}
    for widths in locale.months.values():
        for month, name in (*widths["abbreviated"].items(), *widths["wide"].items()):
            names[word_key(re.sub("^d(?:e |’)", "", name))] = month
    if joined := re.search(r"([^\W\da-zA-Z]+)MMMM", locale.date_formats["long"].pattern):  # Hebrew's "in"
        names |= {word_key(joined[1]) + name: month for name, month in names.items()}
    starts = defaultdict(set)
    for name, month in names.items():
        for length in range(3, len(name)):
            starts[name[:length]].add(month)
    return {start: months.pop() for start, months in starts.items() if len(months) == 1} | names
