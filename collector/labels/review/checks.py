"""Make gold questions and attention checks. Each is a real record, with the same rows as any other."""

from __future__ import annotations

import random
import re
import secrets
from collections.abc import Container, Sequence

import msgspec

from collector.config.addresses import to_url
from collector.dataset.review.values import NOTHING
from collector.errors import ConfigError, InvalidURL
from collector.labels.review.draw import Entry
from collector.labels.review.rounds import ANSWER, Gold, RoundFile, RoundQuestion
from collector.labels.review.sheet import ITEM_PREFIX, SheetRow
from collector.ledger.records import Record
from collector.urls.pages import page_name

GOLD, ATTENTION = "gold questions", "attention checks"
_NONE = "no record that may be reviewed has this url or id; `collector records` lists them"
_SEVERAL = "several records have this url; name one by the `id` that `collector records` gives"
_WITHIN = 300  # characters from the text's start, since a careful labeller need not read to its end


class KnownAnswer(msgspec.Struct, frozen=True):
    """The right answers to one check, which stay in the private file."""

    request: str
    kind: str
    answers: dict[str, str]  # by field
    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))


class GoldFinder:
    """Matches a round's gold questions to records. One that answers none of `fields` is passed over."""

    def __init__(self, plan: RoundFile, fields: Container[str]) -> None:
        self._path, self._entries = plan.path, dict[str, list[Entry]]()
        self._gold: dict[str, Gold] = {}
        for gold in (each for each in plan.gold if any(name in fields for name in each.answers)):
            try:
                name = gold.record.removeprefix(ITEM_PREFIX) or page_name(to_url(gold.url))
            except InvalidURL as error:
                raise ConfigError(plan.path, gold.line, f"this is no page's address: {error}") from None
            if name in self._gold:
                raise ConfigError(plan.path, gold.line, f"line {self._gold[name].line} names this record too")
            self._gold[name], self._entries[name] = gold, []

    def about(self, record: Record) -> list[Entry] | None:
        """Return the list to put a record's entry in, if it is a gold question."""
        if not self._entries:
            return None
        return self._entries.get(record.id, self._entries.get(page_name(record.url)))

    def found(self) -> list[tuple[Entry, dict[str, str]]]:
        for name, entries in self._entries.items():
            if len(entries) != 1:
                cause = _SEVERAL if entries else _NONE
                raise ConfigError(self._path, self._gold[name].line, cause)
        return [(self._entries[name][0], gold.answers) for name, gold in self._gold.items()]


def with_instruction(
    rows: Sequence[SheetRow], questions: Sequence[RoundQuestion], wording: str
) -> tuple[list[SheetRow], dict[str, str]]:
    """Turn a record's rows into an attention check, and return them with the right answers.

    The instruction is written over part of the text, so that the text is no longer than others.
    """
    chance = random.SystemRandom()
    answers = {question.name: chance.choice(list(question.options)) for question in questions}
    text = next(row.quote for row in rows if row.field in answers)
    told = ", ".join(f"{name}: {answer}" for name, answer in answers.items())
    sentence = wording.replace(ANSWER, told)
    opening = text[: max(0, min(_WITHIN, len(text) - len(sentence)))]
    breaks = [*re.finditer(r"[.!?] |\n", opening)] or [*re.finditer(" ", opening)]
    at = chance.choice(breaks).end() if breaks else 0
    rest = text[at + len(sentence) + 1 :] if breaks else text
    text = f"{text[:at]}{sentence} {rest}"
    return [row._replace(quote=text) if row.field in answers else row for row in rows], answers


def with_wrong_value(
    rows: Sequence[SheetRow], others: list[SheetRow]
) -> tuple[list[SheetRow], dict[str, str]]:
    """Swap one of the rows' values for another record's, which its quote does not bear out.

    That is taken from the end of `others`, so that no two checks show the same one.
    """
    for row in random.SystemRandom().sample(rows, len(rows)):
        for other in reversed(others) if row.quote else ():
            if other.field == row.field and other.quote and other.value != NOTHING and _differ(row, other):
                others.remove(other)
                swapped = [row._replace(value=other.value) if each is row else each for each in rows]
                return swapped, {row.field: "wrong"}
    return list(rows), {}


def _differ(row: SheetRow, other: SheetRow) -> bool:
    own = f"{row.value}\n{row.quote}".casefold()
    return other.value.casefold() not in own and other.quote.casefold() not in own
