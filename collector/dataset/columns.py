"""The shape of a row. The data files, the dataset card, Parquet and Croissant all take it from here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from collector.config.schema_fields import choices_of, field_kind
from collector.privacy.masking import PLACEHOLDER
from collector.values import Json, Schema

CAPTURE_TIME = "utc-seconds"
_PLACEHOLDER_AS_LINK = re.compile(rf"(?:{PLACEHOLDER})(?=\()")  # Markdown would take it for one
_LAST_EXACT_FLOAT = 2**53  # a longer integer stays one, to keep its digits
_DAYS = ("date", "date-time")


@dataclass(frozen=True)
class Column:
    """The type of one value in a row, with its parts if it is an object or a list."""

    name: str
    kind: str = "string"
    description: str = ""
    parts: tuple[Column, ...] = ()  # an object's fields, or an array's one kind of item
    choices: tuple[Json, ...] = ()
    format: str | None = None
    text: Literal["plain", "markdown"] | None = None  # if it is a copy of the page's text
    personal: bool = False  # it names a person, so it holds a pseudonym

    @property
    def item(self) -> Column:
        return self.parts[0]

    @property
    def holds_text(self) -> bool:
        return bool(self.text) or any(part.holds_text for part in self.parts)

    @property
    def holds_people(self) -> bool:
        return self.personal or any(part.holds_people for part in self.parts)

    def part(self, name: str) -> Column | None:
        return next((part for part in self.parts if part.name == name), None)

    def filled(self, value: Json) -> Json:
        """Return the value with every key present and numbers of one type, as columnar readers need it."""
        if value is None:
            return None
        if self.kind == "object":
            return {part.name: part.filled(value.get(part.name)) for part in self.parts}
        if self.kind == "array":
            return [self.item.filled(each) for each in value]
        if self.kind == "string":
            return value if isinstance(value, str) else str(value).lower()  # from an enum of mixed types
        if isinstance(value, int) and abs(value) > _LAST_EXACT_FLOAT:
            return value
        return {"number": float, "integer": int, "boolean": bool}[self.kind](value)

    def mapped(self, value: Json, change: Callable[[Column, str, str], str], path: str = "") -> Json:
        """Return a filled value with each text changed. `change` also gets its column and its path."""
        if isinstance(value, dict):
            below = f"{path}." if path else ""
            return {
                part.name: part.mapped(value[part.name], change, below + part.name) for part in self.parts
            }
        if isinstance(value, list):
            return [self.item.mapped(each, change, f"{path}[{number}]") for number, each in enumerate(value)]
        if not isinstance(value, str) or self.choices:
            return value
        text = change(self, path, value)
        return _PLACEHOLDER_AS_LINK.sub(r"\g<0>\\", text) if self.text == "markdown" else text

    def leaves(self, value: Json, path: str = "") -> Iterator[tuple[str, Column, Json]]:
        """Yield each single value that is not null, under a path such as `address.city`, without indexes."""
        if value is None:
            return
        if self.kind == "object":
            for part in self.parts:
                yield from part.leaves(value.get(part.name), f"{path}.{part.name}" if path else part.name)
        elif self.kind == "array":
            for each in value:
                yield from self.item.leaves(each, path)
        else:
            yield path, self, value


def data_column(schema: Schema) -> Column:
    """Return the column that holds a schema's fields."""
    return _column("data", schema.definition)


def row_columns(data: Column, labels: Column | None = None) -> tuple[Column, ...]:
    """Return all the columns of an exported row."""
    evidence = (
        Column("field", description="A path into `data`."),
        Column("quote", description="The page's words. Empty for a value copied from whole blocks."),
        Column("method", description="How the value was found. `corrected` marks a labeller's correction."),
    )
    return (
        Column("id", description="The record's id, for `collector trace`."),
        Column("url", description="The page's address."),
        Column("site", description="Its host, without `www.`."),
        Column("fetched", description="When the page was captured, in UTC.", format=CAPTURE_TIME),
        Column(
            "first_fetched", description="When it was first captured with these values.", format=CAPTURE_TIME
        ),
        Column(
            "superseded",
            description="When it was first found changed or gone. Null for the present version.",
            format=CAPTURE_TIME,
        ),
        Column("identity", description="Which of the policy's identities asked for it."),
        Column("sha256", description="The hash of the captured body."),
        Column("licence", description="The licence that the page claims, or `unknown`."),
        Column("language", description="An ISO 639 code, identified from the text, or `unknown`."),
        Column(
            "status",
            description="`complete`, or `partial` if a value is doubtful, rejected, untried or withheld.",
        ),
        Column("confidence", "number", "The chance that the embedded reader picked the right text."),
        Column("data", "object", "The extracted fields.", data.parts),
        Column("evidence", "array", "Each value's quote.", (Column("evidence", "object", parts=evidence),)),
        Column("corrected", "array", "The fields that labellers corrected.", (Column("corrected"),)),
        Column(
            "withheld",
            "array",
            "The fields left out for `noarchive` or `use=reference`.",
            (Column("withheld"),),
        ),
        Column("flags", "array", "What is known of the page, such as `listing`.", (Column("flags"),)),
        *([labels] if labels else []),
    )


def _column(name: str, definition: dict[str, Json], in_person: str = "") -> Column:
    """Turn part of a schema into a column.

    `x-personal` on a list holds for its items, and on an object for the free text in it.
    """
    choices, kind = tuple(choices_of(definition)), field_kind(definition)
    is_free_text = kind == "string" and not choices and definition.get("format") not in _DAYS
    is_marked = definition.get("x-personal", in_person == "array" or (in_person == "object" and is_free_text))
    within = "" if "x-personal" in definition else in_person
    if is_marked:
        within = kind
    parts = [_column(key, part, within) for key, part in definition.get("properties", {}).items()]
    if kind == "array":
        parts = [_column(name, definition.get("items", {}), within)]
    description = definition.get("description") or definition.get("title") or ""
    column = Column(name, kind, description, tuple(parts), choices, definition.get("format"))
    if definition.get("x-format") == "markdown":
        return replace(column, text="markdown")
    if definition.get("x-blocks"):
        return replace(column, text="plain")
    return Column(name, "string", description, personal=True) if is_marked and not parts else column
