"""Read numbers as a field wants them: in its unit and scale, with what their column's heading adds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale
from babel.units import format_unit

from collector.page.locales.conventions import LETTER, Conventions, plain, word_key
from collector.page.locales.numbers import WrittenNumber, multiplied, numbers_in, scale_at

_ENGLISH = Conventions("en")
# By Babel's name for each unit, whose first word says what it measures.
_SIZES = {
    "duration-second": "1", "duration-minute": "60", "duration-hour": "3600", "duration-day": "86400",
    "duration-week": "604800",
    "length-millimeter": "1", "length-centimeter": "10", "length-meter": "1000",
    "length-kilometer": "1000000", "length-inch": "25.4", "length-foot": "304.8", "length-mile": "1609344",
    "mass-gram": "1", "mass-kilogram": "1000", "mass-ounce": "28.349523125", "mass-pound": "453.59237",
}  # fmt: skip
_UNIT = re.compile(rf"[ -]?({LETTER}{{1,20}}|['\"′″])\.?")
_JOINED = re.compile(r",? ?(?:(?:and|und|et|y|e|и|&) )?", re.I)
_ISO_DURATION = re.compile(
    r"\bP(?=T?\d)(?:0Y)?(?:0M)?(?:(\d{1,6})D)?"
    r"(?:T(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,9}(?:\.\d{1,9})?)S)?)?\b",
    re.I,
)
_CLOCK = re.compile(r"(?<![\d:])(\d{1,3}):([0-5]\d)(?::([0-5]\d))?(?![\d:])")
_THOUSANDS = re.compile(r"(?:(?<![\d,. ])|(?<=\D ))(?:000(?:[,']000)*)s?(?![\d,.])")
_SCALE_LETTER = re.compile(r"(?:[$€£¥]|\b(?:usd|eur|gbp)) ?([km])\b")
_NOTHING = re.compile(
    r"(?<![\w-])(?:free(?: of charge)?|no|none|nil|gratis|gratuit[eoa]?|grátis|kostenlos|keine?"
    r"|бесплатно)(?![\w-]|\.? ?\d)(?: (?P<noun>[^\W\d]+))?|無料|免费|免費|무료",
    re.I,
)
_OF_MONEY = frozenset({"price", "cost", "fee", "charge", "fare"})
_PAID_FOR = frozenset({"entry", "admission", "to", "for"})


@dataclass(frozen=True, slots=True)
class Measure:
    """What a field counts, as far as its name and description say."""

    power: int = 0  # 6 for "Revenue in millions" or `revenue_m`
    unit: str | None = None
    words: frozenset[str] = frozenset()


@lru_cache(maxsize=1024)
def measure_of(name: str, description: str = "") -> Measure:
    """Work out a field's unit and scale from its name and description."""
    named = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    description = description.casefold()
    # A description may speak of any unit. It sets one only with "in minutes" or "(kg)".
    setting = re.findall(r"(?:\bin (?:whole )?|\()([^\W\d]+)", description)
    own = named[: named.index("per")] if "per" in named else named
    words = [*setting, *own[-1:], *(word for word in own if len(word) > 4 and word.endswith("s"))]
    # `price_min` is a minimum, `revenue_m` is in millions, and `opening_hour` is no duration.
    known = {word: _units(Locale("en")).get(word) for word in words if len(word) > 1}
    units = (
        unit for word, unit in known.items() if unit and word not in ("min", "in", unit.partition("-")[2])
    )
    meaning = f"{' '.join(named)} {description}"
    letter = {"k": 3, "m": 6}.get(next(iter(re.findall(r"\b[km]\b", meaning)), ""), 0)
    stems = frozenset(word.removesuffix("s") for word in re.findall(r"\w+", meaning))
    return Measure(scale_in(meaning, _ENGLISH) or letter, next(units, None), stems)


def scale_in(heading: str, conventions: Conventions) -> int:
    """Return the power of ten in which a heading gives its figures: `£000`, `$m`, "in millions"."""
    heading = plain(heading).casefold()
    if zeros := _THOUSANDS.search(heading):
        return zeros[0].count("0")
    if letter := _SCALE_LETTER.search(heading):
        return 3 if letter[1] == "k" else 6
    for word in re.finditer(r"\b[^\W\d]|(?<![十百千万萬亿億])[百千万萬亿億]", heading):
        power, sure, _ = scale_at(heading, word.start(), conventions)
        # "Cases per million" and "Over 5 million" are not counted in millions.
        if sure and not re.search(r"(?:\b(?:per|pro|je|par|por|на)|[/\d每]) ?$", heading[: word.start()]):
            return power
    return 0


def quantities_in(
    text: str, conventions: Conventions, measure: Measure, heading: str | None = None
) -> list[WrittenNumber]:
    """Return each quantity in a text, in order. For a table's cell, `heading` is its column's."""
    numbers = list(numbers_in(text, conventions))
    text = plain(text)
    times = list(_times(text, measure))
    taken = {at for time in times for at in range(time.start, time.end)}
    numbers = [number for number in numbers if number.start not in taken]
    power = scale_in(heading, conventions) if heading else 0
    found = [*times, *_zeros(text, measure)]
    for parts in _compounds(text, numbers, conventions):
        first, unit, _ = parts[0]
        needs_converting = unit and measure.unit != unit and _alike(unit, measure.unit)
        if len(parts) > 1 or (needs_converting and len(parts[0].name) > 1):
            found.append(_in_unit(parts, measure))
            continue
        number = _bracketed(text, first, in_cell=heading is not None)
        if power and not number.scaled and "%" not in text:
            number = _under_heading(number, power)
        found.append(_in_scale(number, measure.power, power) if measure.power else number)
    return sorted(found, key=lambda number: number.start)


def _changed(number: WrittenNumber, change: Callable[[Decimal], Decimal], how: str | None) -> WrittenNumber:
    readings = {change(n): "; ".join(filter(None, (was, how))) or None for n, was in number.readings.items()}
    value, rival = (None if each is None else change(each) for each in (number.value, number.rival))
    return replace(number, readings=readings, value=value, rival=rival)


def _under_heading(number: WrittenNumber, power: int) -> WrittenNumber:
    """Scale a number as its column's heading says.

    1,250 in thousands is not 1250, although it would be if its comma were a decimal one.
    """
    scaled = _changed(number, lambda n: n.scaleb(power), f"{multiplied(power)}, as its heading says")
    readings = {n: how for n, how in scaled.readings.items() if n == scaled.value or n not in number.readings}
    return replace(scaled, readings=readings, scaled=True)


def _in_scale(number: WrittenNumber, power: int, of_heading: int) -> WrittenNumber:
    """Convert a number to the field's scale.

    A field in millions takes 2.5 from "2.5 million", and from a bare 2.5, which is taken to be in them.
    """
    divided = _changed(number, lambda n: n.scaleb(-power), None)
    how = None if of_heading == power else f"in units of {10**power:,}"
    readings = {**number.readings, **dict.fromkeys(divided.readings, how)}
    return replace(divided if number.scaled else number, readings=readings)


def _bracketed(text: str, number: WrittenNumber, *, in_cell: bool) -> WrittenNumber:
    """Read a number in brackets as negative, where it may be.

    Accounts put a loss in brackets. Outside a table, and round a bare count, they may be only brackets.
    """
    opening = re.search(r"\([$€£¥]?$", text[max(0, number.start - 2) : number.start])
    closing = re.match(r" ?(?:[%$€£]|[kmb]n?)?\)", text[number.end : number.end + 5])
    if not (opening and closing):
        return number
    loss = _changed(number, Decimal.copy_negate, "negative, as it is in brackets")
    whole = re.fullmatch(r"[$€£¥]? ?\([^()]*\) ?%?", text) and not text[1:-1].isdecimal()
    return loss if in_cell and whole else replace(number, readings=loss.readings | number.readings)


def _zeros(text: str, measure: Measure) -> Iterator[WrittenNumber]:
    """Yield the words that mean 0 for this field.

    "No reviews yet" is 0 only of reviews, and "Free delivery" only of delivery.
    """
    for found in _NOTHING.finditer(text):
        noun = (found["noun"] or "").casefold().removesuffix("s")
        is_free = found[0][:4].casefold() == "free" and measure.words & _OF_MONEY and noun in _PAID_FOR
        if (noun in measure.words and len(noun) > 3) or is_free or (not noun and found[0].casefold() != "no"):
            end = found.start("noun") - 1 if noun else found.end()
            yield WrittenNumber(
                found.start(), end, {Decimal(0): "a word for none"}, Decimal(0), in_words=True
            )


def _times(text: str, measure: Measure) -> Iterator[WrittenNumber]:
    """Yield the durations that name no units, such as PT8H20M and 1:15:00, if the field asks for one."""
    if not measure.unit or not _alike("duration-second", measure.unit):
        return
    size, how = Decimal(_SIZES[measure.unit]), _into(measure.unit)
    for found in _ISO_DURATION.finditer(text):
        parts = zip(found.groups(), (86400, 3600, 60, 1), strict=True)
        value = sum(Decimal(part or 0) * seconds for part, seconds in parts) / size
        yield WrittenNumber(*found.span(), {value: how}, value, may_be_rounded=True)
    for found in _CLOCK.finditer(text):
        sixtieths = int(found[1]) * 60 + int(found[2])
        seconds = [sixtieths * 60 + int(found[3])] if found[3] else [sixtieths, sixtieths * 60]
        readings = [count / size for count in seconds]
        yield WrittenNumber(*found.span(), dict.fromkeys(readings, how), readings[0] if found[3] else None)


class _WithUnit(NamedTuple):
    number: WrittenNumber
    unit: str | None
    name: str  # of the unit, as it is written


def _compounds(text: str, numbers: list[WrittenNumber], conventions: Conventions) -> list[list[_WithUnit]]:
    """Group the numbers that together make one quantity: 1 hr 15 min, 5 ft 10 in, 1h30."""
    groups: list[list[_WithUnit]] = []
    starts = {number.start for number in numbers}
    for number in numbers:
        part = _part(text, number, conventions)
        last = groups[-1][-1] if groups else None
        if last and last.unit and (name := _UNIT.match(text, last.number.end)):
            if last.unit == "duration-hour" and part.name == "m":
                part = part._replace(unit="duration-minute")
            if _JOINED.fullmatch(text, name.end(), number.start) and _is_remainder(part, last.unit):
                groups[-1].append(part)
                continue
        groups.append([part])
        # The digits after a letter are no number by themselves, so they are not among `numbers`.
        if part.unit and (tail := re.compile(rf" ?{LETTER}{{1,20}}(\d\d?)(?!\d)").match(text, number.end)):
            rest = WrittenNumber(*tail.span(1), {Decimal(tail[1]): None}, Decimal(tail[1]))
            smaller = _part(text, rest, conventions)
            if part.unit == "duration-hour" and smaller.name in ("", "m"):
                smaller = smaller._replace(unit="duration-minute")
            if _is_remainder(smaller, part.unit) and rest.start not in starts:
                groups[-1].append(smaller)
    return groups


def _part(text: str, number: WrittenNumber, conventions: Conventions) -> _WithUnit:
    found = None if number.currency and number.currency.sure else _UNIT.match(text, number.end)
    name = word_key(found[1]).replace("′", "'").replace("″", '"') if found and not number.scaled else ""
    units = conventions.look_up(_units, name, widely=False)
    return _WithUnit(number, units.pop() if units else None, name)


def _is_remainder(part: _WithUnit, larger: str) -> bool:
    if not part.unit or not _alike(part.unit, larger) or part.number.value is None:
        return False
    size, whole = Decimal(_SIZES[part.unit]), Decimal(_SIZES[larger])
    return size < whole and part.number.value * size < whole


def _alike(unit: str, other: str | None) -> bool:
    return other is not None and unit.partition("-")[0] == other.partition("-")[0]


def _into(unit: str) -> str:
    return f"converted to {format_unit(2, unit, locale='en').removeprefix('2 ')}"


def _in_unit(parts: list[_WithUnit], measure: Measure) -> WrittenNumber:
    """Add up a quantity's parts in the field's unit.

    With no unit to convert it to, a quantity in parts states no number.
    """
    whole = WrittenNumber(parts[0].number.start, parts[-1].number.end, {}, None)
    total = Decimal(0)
    for number, unit, _ in parts:
        if not (unit and measure.unit and _alike(unit, measure.unit)) or number.value is None:
            return whole
        total += number.value * Decimal(_SIZES[unit])
    assert measure.unit
    value = total / Decimal(_SIZES[measure.unit])
    return replace(whole, readings={value: _into(measure.unit)}, value=value, may_be_rounded=True)


@cache
def _units(locale: Locale) -> dict[str, str]:
    """Map a locale's names of units to Babel's.

    Where two units share a letter, the later has it: m is a metre.
    """
    spellings = [locale, Locale("en", "GB")] if locale.language == "en" else [locale]
    names: dict[str, str] = {}
    for width in ("narrow", "short", "long"):
        for unit in _SIZES:
            for spelling in spellings:
                for count in (1, 2, 5):
                    name = word_key(re.sub(r"\d", "", format_unit(count, unit, width, locale=spelling)))
                    name = name.replace("′", "'").replace("″", '"')
                    names |= dict.fromkeys((name, f"{name}s") if len(name) > 1 else (name,), unit)
    names.pop("", None)
    return names
