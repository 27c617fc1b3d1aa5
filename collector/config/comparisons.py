"""A comparison as a user types it, such as `kind=forum,news` or `quality>=3`."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from collector.errors import UsageError
from collector.values import Json

Kind = Literal["number", "time", "text"]

UNCONVERTED_DATES = "some records hold dates that are not ISO text: convert them with `collector replay`"

_FORM = re.compile(r"\s*([^<>=!]*[^<>=!\s])\s*(<=|>=|!=|==?|<|>)\s*([^<>=\s].*?)\s*", re.DOTALL)
_DATE = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d(:\d\d){0,2})?)?)?")
_INTEGER = re.compile(r"[+-]?\d+(?:\.0*)?")
_ORDERS: dict[str, Callable[[Json, Json], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def is_unconverted_date(text: str) -> bool:
    """Return whether a date is still in its page's words, as versions up to 0.2.0 stored a `date-time`."""
    return not re.match(r"\d{4}-\d\d-\d\d|\[|$", text)  # a bracket opens a mask


class Condition:
    """A parsed comparison. Look up its `name`, and call `expect` with that field's kind before `holds`."""

    def __init__(self, typed: str, option: str) -> None:
        if not (parts := _FORM.fullmatch(typed)):
            raise UsageError(
                f"{option} {typed!r} is no test: write it as kind=forum or 'quality>=3', in quotes if it "
                "holds < or >"
            )
        self.name, sign, self._right = parts.groups()
        self.sign, self._option, self._kind = sign.replace("==", "="), option, "text"
        self.wanted: list[Json] = []  # None stands for `null`

    def __str__(self) -> str:
        return f"{self.name}{self.sign}{self._right}"

    def expect(self, kind: Kind, choices: Iterable[object] = ()) -> None:
        """Read the right-hand side as values of this kind. Raises `UsageError` if they are not."""
        self._kind, known = kind, [str(each).casefold() for each in choices]
        is_one = self.sign in _ORDERS or self._right.casefold() in known or self._right[0] in "\"'"
        self.wanted = [
            self._read(each, known) for each in ([self._right] if is_one else self._right.split(","))
        ]

    def holds(self, values: Sequence[Json], *, is_label: bool) -> bool:
        """Return whether any of the values passes. A missing label is unknown, so it is not even unequal."""
        if order := _ORDERS.get(self.sign):
            return any(order(self._comparable(value, self.wanted[0]), self.wanted[0]) for value in values)
        if is_label and not values and self.sign == "!=":
            return False
        return bool(self.found_in(values)) == (self.sign == "=")

    def found_in(self, values: Sequence[Json]) -> list[Json]:
        """Return those of `wanted` that are among the values."""
        return [w for w in self.wanted if any(self._comparable(value, w) == w for value in values or [None])]

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self._option} {self}: {cause}")

    def _comparable(self, value: Json, wanted: Json) -> Json:
        """Return a value in the form in which it is compared.

        A time is cut to the length of the one asked for, so that `<=2026-03` takes in all of March.
        """
        if isinstance(value, bool | str):
            text = str(value).casefold()
            if self._kind == "time" and wanted and is_unconverted_date(text):
                raise self.error(UNCONVERTED_DATES)
            return text[: len(wanted)] if self._kind == "time" and wanted else text
        return value

    def _read(self, typed: str, choices: list[str]) -> Json:
        typed = typed.strip()
        text = typed.strip("\"'").casefold()
        if typed == "null" and self.sign not in _ORDERS:
            return None
        if self._kind == "number":
            try:
                if _INTEGER.fullmatch(text):  # a float would lose a long one's digits
                    return int(text.partition(".")[0])
                if math.isfinite(number := float(text)):
                    return number
            except ValueError:
                pass
            raise self.error(f"{typed!r} is not a number, such as 0.5")
        if self._kind == "time" and not _DATE.fullmatch(text.upper()):
            raise self.error("write a date as 2026-03-31")
        if self._kind == "text" and self.sign in _ORDERS:
            raise self.error("only numbers and dates have an order; test words with = or !=")
        if choices and text not in choices:
            raise self.error(f"no row has the value {typed!r}; there are {', '.join(choices)}")
        return text
