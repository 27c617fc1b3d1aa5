"""Values in a spreadsheet's cells: showing one, and reading a correction as its field's type."""

from __future__ import annotations

import json
import re
import unicodedata
from decimal import Decimal

import msgspec

from collector.dataset.columns import Column
from collector.page.locales.conventions import Conventions
from collector.page.locales.currencies import is_code, mark_beside
from collector.page.locales.dates import dates_in
from collector.page.locales.numbers import as_json, numbers_in
from collector.page.locales.times import is_iso_moment, moment_of, times_in
from collector.values import Json

NOTHING = "(none)"
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "1", "wahr", "vrai", "vero", "verdadero", "waar"), True),
    **dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso", "onwaar"), False),
}
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00)?|12:00(?::00)? AM)$")  # which a spreadsheet adds to a date
_ANYWHERE = Conventions()  # a labeller's locale is unknown, so what is ambiguous is refused
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def shown(value: Json) -> str:
    """Write a value as a labeller sees it in a cell."""
    if value in (None, []):
        return NOTHING
    if isinstance(value, list) and all(isinstance(each, str) and "\n" not in each for each in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def typed(text: str, column: Column) -> Json:
    """Read a cell as a value of its column's type.

    Raises a `ValueError` that says what to write instead.
    """
    if text.lower() == NOTHING:
        return [] if column.kind == "array" else None
    if column.kind == "array" and column.item.kind not in ("array", "object") and not text.startswith("["):
        if "\n" not in text and re.search("[,;] ?[^\\d ]", text):
            raise ValueError('is this one item or several? Write a list as ["one", "two"]')
        return [typed(line.strip(), column.item) for line in text.splitlines() if line.strip()]
    if column.kind in ("array", "object"):
        try:
            return msgspec.json.decode(text)  # which refuses 1e400, and half a surrogate pair
        except (ValueError, RecursionError):
            raise ValueError("write the whole value as JSON, like the one in the value column") from None
    if column.kind == "boolean":
        if text.lower() not in _TRUTHS:
            raise ValueError("write true or false")
        return _TRUTHS[text.lower()]
    if _ROUNDED.fullmatch(text):
        raise ValueError(
            "the spreadsheet has rounded this number; format the column as text and type it again"
        )
    if column.kind != "string":
        return _number(text, whole=column.kind == "integer")
    if column.choices:
        return _choice(text, column)
    read = {"date": _day, "date-time": _moment, "time": _time}.get(column.format or "")
    return read(text) if read else text


def currency_code(text: str) -> str:
    """Return the ISO 4217 code that a sign or a name stands for. Raises a `ValueError` if that is unsure."""
    if is_code(text.upper()):
        return text.upper()
    mark = mark_beside(f"1 {text}", 0, 1, _ANYWHERE)
    if mark is None or mark.code is None:
        raise ValueError("write the currency's code of three letters, such as USD")
    return mark.code


def _choice(text: str, column: Column) -> Json:
    if text in column.choices:
        return text
    alike = [choice for choice in column.choices if _letters(str(choice)) == _letters(text)]
    if len(alike) != 1:
        raise ValueError(f"write one of {', '.join(map(str, column.choices))}")
    return alike[0]


def _letters(text: str) -> str:
    """Reduce a choice to what tells it from others.

    A sign at the start stays, as -1 is not 1.
    """
    return re.sub(r"(?<=.)[\s_-]|\.$", "", unicodedata.normalize("NFKC", text).casefold())


def _number(text: str, *, whole: bool) -> float | int:
    found = list(numbers_in(text, _ANYWHERE))
    readings = set[Decimal]()
    if len(found) == 1:
        one, signs = found[0], found[0].currency
        start, end = (min(one.start, signs.start), max(one.end, signs.end)) if signs else (one.start, one.end)
        rest = text[:start].lstrip("+-−") + ("" if one.scaled else text[end:])
        readings = set() if rest.strip() else {each for each in one.readings if not (whole and each % 1)}
    if len(readings) > 1:
        low, *_, high = sorted(readings, key=abs)
        raise ValueError(
            f"this could be {as_json(low)} or {as_json(high)}; write {low:.4f} or {as_json(high)}"
        )
    if not readings:
        raise ValueError(f"write a {'whole number' if whole else 'number such as 1234.5'}")
    number = as_json(readings.pop())
    return number if whole or float(number) != number else float(number)


def _day(text: str) -> str:
    text = _MIDNIGHT.sub("", text)
    found = [
        one for one in dates_in(text, _ANYWHERE) if not (text[: one.start] + text[one.end :]).strip(". ")
    ]
    days = ({found[0].day} if found[0].day else set(found[0].readings)) if found else set()
    if len(days) != 1 or not re.search(r"\d{4}", text):
        could_be = f"this could be {' or '.join(map(str, sorted(days)))}; " if len(days) > 1 else ""
        raise ValueError(f"{could_be}write the date as YYYY-MM-DD, in a column formatted as text")
    return days.pop().isoformat()


def _moment(text: str) -> str:
    if is_iso_moment(text):
        return text
    for day in dates_in(text, _ANYWHERE):
        value, start, end = moment_of(text, day)
        if day.day and re.search(r"\d{4}", text) and not re.search(r"\d", text[:start] + text[end:]):
            return value
    raise ValueError("write it as YYYY-MM-DDThh:mm, with an offset only if the page states one")


def _time(text: str) -> str:
    found = list(times_in(text))
    if len(found) != 1:
        raise ValueError("write the time as hh:mm")
    return found[0].clock.isoformat()
