"""Checks whether a passage states a value, and how."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

from collector.extract.grounding.context import Context, PassageContext
from collector.extract.grounding.moments import MOMENT, states_time, stating_moment
from collector.extract.grounding.words import fold, has_inflected, has_whole, is_part_of_name
from collector.page.blocks import Block
from collector.page.locales.currencies import is_code, names_currency
from collector.page.locales.quantities import Measure, quantities_in
from collector.values import Json

_ADDRESS = re.compile(r"[a-z0-9_.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+")
_AROUND = 40  # characters read on each side, so that a quote cannot cut a value in two
_MOST_ROUNDING = Decimal("0.011")  # 0.33 for a third


@dataclass(frozen=True, slots=True)
class QuotedText:
    """A quote, text[start:end], with what surrounds it, so that "24" is not found in "24.99" cut short."""

    text: str  # folded
    start: int
    end: int
    block: Block | None = None
    column: int | None = None  # if the text is one cell of the block


@dataclass(frozen=True, slots=True)
class Support:
    """How a passage states a value: as it is, inflected, or after a conversion."""

    inflected: bool = False
    conversion: str | None = None


def support(passage: QuotedText, value: Json, measure: Measure, context: Context) -> Support | None:
    """Return how a passage states a value, or None if it does not."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    edge = max(0, passage.start - _AROUND)
    text, start, end = passage.text[edge : passage.end + _AROUND], passage.start - edge, passage.end - edge
    if not isinstance(value, str):
        setting = context.of_number(passage.block, passage.column)
        return _of_number(text, start, end, Decimal(str(value)), measure, setting)
    text, words, conventions = text.replace("\n", " "), fold(value).strip(), context.conventions
    if _ADDRESS.fullmatch(words):
        quoted = (one[0] for one in _ADDRESS.finditer(text) if start <= one.start() and one.end() <= end)
        return Support() if words in quoted else None
    if not words or (passage.block and is_part_of_name(passage.block.text, value.strip())):
        return None
    if has_whole(text, words, start, end) or states_time(text[start:end], words):
        return Support()
    if is_code(value):
        return Support() if names_currency(text, start, end, value, conventions) else None
    if MOMENT.fullmatch(words):
        found = stating_moment(text, start, end, words, context.of_date(passage.block, passage.column))
        return Support(conversion=found.conversion) if found else None
    is_name = value.strip()[0].isupper() and not (passage.block and words in passage.block.text)
    is_inflected = has_inflected(text, words, start, end, conventions, is_name=is_name)
    return Support(inflected=True) if is_inflected else None


def _of_number(
    text: str, start: int, end: int, value: Decimal, measure: Measure, setting: PassageContext
) -> Support | None:
    ways = []
    for number in quantities_in(text, setting.conventions, measure, setting.heading):
        if number.start < start or number.end > end:
            continue
        for reading, conversion in number.readings.items():
            if reading == value:
                ways.append(Support(conversion=conversion))
            elif number.may_be_rounded and _is_rounded(reading, value):
                ways.append(Support(conversion=f"{conversion}, and rounded"))
    return min(ways, key=lambda way: way.conversion is not None, default=None)


def _is_rounded(exact: Decimal, value: Decimal) -> bool:
    if not value.is_finite():
        return False
    last_place = Decimal(1).scaleb(min(0, int(value.normalize().as_tuple().exponent)))
    return abs(exact - value) <= min(last_place / 2, abs(exact) * _MOST_ROUNDING)
