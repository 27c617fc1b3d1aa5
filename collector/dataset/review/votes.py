"""One labeller's answer, the checks on it, and what several answers settle."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from msgspec import Struct

from collector.config.schema_fields import field_validator
from collector.dataset.columns import Column
from collector.dataset.review.values import currency_code, typed
from collector.ledger.records import Record
from collector.values import Json, Schema

T = TypeVar("T")
F = TypeVar("F", bound="_Named")

DISPUTED = "disputed"
UNSURE = "?"  # in answer to a round's question
_SPELLINGS = {
    "correct": "correct right yes y true ok 1 1.0 1,0 1.00 1,00 ✓ ✔ wahr vrai richtig ja oui",
    "wrong": "wrong incorrect no n false 0 0.0 0,0 0.00 0,00 ✗ ✘ falsch faux nein non",
    "ambiguous": "ambiguous unclear unsure ?",
}
VERDICTS = tuple(_SPELLINGS)
_BY_SPELLING = {word: verdict for verdict, words in _SPELLINGS.items() for word in words.split()}


class _Named(Protocol):
    @property
    def name(self) -> str: ...


class Place(Struct, frozen=True, omit_defaults=True):
    """Characters of a page's blocks, counted from 0 in each block's text. `end` is past the last."""

    block: int
    start: int
    end: int
    end_block: int | None = None  # if it ends in a later block


class Correction(Struct, frozen=True, omit_defaults=True):
    """The value that a labeller gives in place of a wrong one."""

    value: Json
    place: Place | None = None
    quote: str = ""  # what stands there


class Vote(Struct, frozen=True, omit_defaults=True):
    """One labeller's answer on one field of one record."""

    by: str
    verdict: str  # one of `VERDICTS`, or the answer to a round's question
    correction: Correction | None = None
    final: bool = False  # the adjudicator's, which overrides the others
    sample: str = ""  # the id of the sample whose sheet it was on
    by_model: bool = False
    guidelines: str | None = None  # their version


@dataclass
class Item:
    """One field of one record, with the answers that it got."""

    record: Record
    field: str
    answers: list[Vote]

    @property
    def votes(self) -> list[Vote]:
        return [vote for vote in self.answers if not vote.final]

    @property
    def ruling(self) -> Vote | None:
        return next((vote for vote in self.answers if vote.final), None)

    @property
    def verdicts(self) -> list[str]:
        return [vote.verdict for vote in self.votes]

    @property
    def majority(self) -> str | None:
        return self.ruling.verdict if self.ruling else majority(self.verdicts)

    @property
    def outcome(self) -> str:
        return self.majority or DISPUTED

    @property
    def correction(self) -> Correction | None:
        """The settled correction: the value is wrong, and this one is unopposed or has a majority."""
        if self.ruling and self.ruling.correction:
            return self.ruling.correction
        offered = self._offered()
        if self.outcome != "wrong" or not offered:
            return None
        best = max(offered, key=len)
        is_settled = len(offered) == 1 or 2 * len(best) > len(self.votes)
        return max(best, key=lambda each: each.place is not None) if is_settled else None

    @property
    def is_contested(self) -> bool:
        return self.ruling is None and (len(set(self.verdicts)) > 1 or len(self._offered()) > 1)

    def _offered(self) -> list[list[Correction]]:
        """Return the corrections, grouped by value."""
        alike: dict[str, list[Correction]] = {}
        for correction in filter(None, (vote.correction for vote in self.votes)):
            alike.setdefault(json.dumps(correction.value, sort_keys=True), []).append(correction)
        return list(alike.values())


def majority(answers: Sequence[T]) -> T | None:
    """Return the answer that more than half gave, if there is one."""
    return next((answer for answer, count in Counter(answers).items() if 2 * count > len(answers)), None)


def field_named(name: str, columns: Sequence[F]) -> F:
    """Find a field by its name in any case. Raises a `ValueError` that says what is wrong."""
    alike = [column for column in columns if column.name.casefold() == name.casefold()]
    if not alike:
        raise ValueError(f"there is no field {name[:40]!r}, only {', '.join(c.name for c in columns)}")
    return next((column for column in alike if column.name == name), alike[0])


def is_unsure(text: str) -> bool:
    return _BY_SPELLING.get(text.lower()) == "ambiguous"


def read_verdict(text: str, *, corrected: bool) -> str:
    """Return the verdict that a labeller's text means. Raises a `ValueError` that says what to write."""
    verdict = _BY_SPELLING.get(text.strip("'.!\ufe0f ").lower() or ("wrong" if corrected else ""))
    if verdict is None:
        raise ValueError(f"{text[:40]!r} is no verdict; write correct, wrong or ambiguous")
    if corrected and verdict != "wrong":
        raise ValueError(f"a value with a correction is wrong, not {verdict}; put remarks under note")
    return verdict


def read_correction(text: str, column: Column, schema: Schema) -> Json:
    """Read a correction as its field's type, and check it against the schema."""
    top = schema.definition
    dialect = validator_for(top, Draft202012Validator)
    validator = field_validator(dialect, top["properties"][column.name])
    try:
        value = typed(text, column)
        if isinstance(value, str) and _holds_currency_codes(column, top["properties"][column.name]):
            value = currency_code(value)
        if value not in (None, []) and (error := next(validator.iter_errors(value), None)):
            raise ValueError(f"it breaks the schema: {error.message[-200:]}")
    except ValueError as problem:
        raise ValueError(f"the correction {text[:40]!r}: {problem}") from None
    return value


def _holds_currency_codes(column: Column, definition: Json) -> bool:
    """Return whether a field's values are ISO 4217 codes. A selector gives the page's own sign instead."""
    is_selected = any(key.startswith("x-") for key in definition)
    return "currency" in column.name.lower() and ("4217" in column.description or not is_selected)
