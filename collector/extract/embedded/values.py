"""Converts what was found to the type that a schema asks for."""

from __future__ import annotations

from dataclasses import replace

from collector.extract.claims import Found
from collector.extract.embedded.source import Source
from collector.extract.fields import Field
from collector.extract.grounding.context import PassageContext
from collector.extract.grounding.moments import days_in
from collector.page.blocks import Block
from collector.page.locales.conventions import Conventions
from collector.page.locales.dates import WrittenDate
from collector.page.locales.numbers import as_json
from collector.page.locales.quantities import quantities_in
from collector.page.locales.times import is_iso_moment, moment_of, times_in
from collector.values import Json

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LONGEST = 2000  # characters in which a number or a date is looked for


def as_field_type(found: Found, field: Field, source: Source) -> Found:
    """Convert a value to its field's type.

    A value that does not convert is left as it is, so that validation rejects it by name.
    """
    if not isinstance(found.value, str):  # a price, which may be wanted as the page spells it
        is_price = field.kind == "string" and not found.json_path
        return replace(found, value=found.quote, conversion=None) if is_price else found
    block, text = source.blocks.get(found.blocks[0]) if found.blocks else None, found.value[:_LONGEST]
    if field.kind in ("number", "integer"):
        return _number(found, field, text, source.context.of_number(block, _column(block, found)))
    if field.definition.get("format") in ("date", "date-time"):
        return _moment(found, field, source.context.of_date(block, _column(block, found)))
    value = _converted(found, field)
    return found if value is None else replace(found, value=value)


def _moment(found: Found, field: Field, setting: PassageContext) -> Found:
    """Read the first certain day, and for a `date-time` the time beside it."""
    has_time, text = field.definition["format"] == "date-time", found.value[:_LONGEST]
    if has_time and found.method not in ("selector", "pattern", "json") and _states_day(found, setting):
        text = found.quote[:_LONGEST]  # the embedded reader took only the day from it
    if has_time and is_iso_moment(text):
        return replace(found, value=text)
    day = _first_day(text, setting)
    if day is None:
        return found
    value = moment_of(text, day)[0] if has_time else str(day.day)
    return replace(found, value=value, conversion=day.conversion or found.conversion)


def _first_day(text: str, setting: PassageContext) -> WrittenDate | None:
    return next((day for day in days_in(text, setting) if day.day), None)


def _states_day(found: Found, setting: PassageContext) -> bool:
    day = _first_day(found.quote[:_LONGEST], setting) if is_iso_moment(found.value) else None
    return day is not None and str(day.day) == found.value


def _number(found: Found, field: Field, text: str, setting: PassageContext) -> Found:
    """Read the first quantity in digits. One in words counts only if it opens the text: "No reviews"."""
    # Markup is written for programs, with a decimal point whatever the language.
    is_plain = (found.metadata_key or found.json_path) and text.lstrip("-").replace(".", "").isdecimal()
    conventions = Conventions() if is_plain else setting.conventions
    numbers = quantities_in(text, conventions, field.measure, setting.heading)
    in_words = (one for one in numbers if one.start == 0 and not text[one.end : one.end + 1].isalpha())
    number = next((one for one in numbers if not one.in_words), None) or next(in_words, None)
    if not number or number.value is None:
        return found
    if number.rival is not None:
        found = replace(found, rivals=(replace(found, value=as_json(number.rival)),))
    return replace(found, value=as_json(number.value), conversion=number.readings.get(number.value))


def _column(block: Block | None, found: Found) -> int | None:
    """Return the column of the one cell that holds the quote, or None if there are none or several."""
    cells = list(enumerate(block.cells, 1)) if block else []
    equal = [number for number, cell in cells if cell == found.quote]
    columns = equal or [number for number, cell in cells if found.quote in cell]
    return columns[0] if len(columns) == 1 else None


def _converted(found: Found, field: Field) -> Json:
    value = found.value
    if field.kind == "boolean":
        return _TRUTHS.get(value.lower())
    if field.choices:
        return next((choice for choice in field.choices if str(choice).lower() == value.lower()), None)
    if field.definition.get("format") == "time":
        return next((one.clock.isoformat() for one in times_in(value[:_LONGEST])), None)
    return None
