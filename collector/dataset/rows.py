"""A row of the dataset, and the groups that rows fall into."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import msgspec

from collector.config.comparisons import UNCONVERTED_DATES, is_unconverted_date
from collector.dataset.columns import Column
from collector.dataset.language import check_languages
from collector.dataset.rights import UNKNOWN
from collector.errors import UsageError
from collector.ledger.codec import digest
from collector.ledger.records import LISTING, PICTURE, Label, Record
from collector.values import Json

SPLITS = ("train", "validation", "test")
NOT_FOUND, NEEDS_SCRIPTS = "not-found", "needs-scripts"
SHORT_FIELD = 300  # characters. Of a page that may not be passed on, no field or quote holds more.
OF_EVERY_ROW = ("site", "language", "licence", "identity", "url", "time")
_LONGEST_DAY = len("2026-01-31")


class Quote(msgspec.Struct, frozen=True):
    field: str
    quote: str
    method: str


class DatasetRow(msgspec.Struct, kw_only=True):
    id: str
    url: str
    site: str
    fetched: str
    first_fetched: str = ""
    superseded: str | None = None
    identity: str
    sha256: str
    licence: str
    language: str = UNKNOWN
    status: str
    confidence: float | None = None
    data: dict[str, Json]
    evidence: list[Quote]
    corrected: list[str]
    withheld: list[str]
    flags: list[str]
    labels: dict[str, Label | None] | msgspec.UnsetType = msgspec.UNSET  # unless any record has one

    @property
    def text(self) -> str:
        """Return all its values, or a picture's caption, for the filters and for telling near-copies."""
        return "\n".join(_written(self.data.get("caption") if PICTURE in self.flags else self.data))

    @property
    def content(self) -> str:
        """Return a hash that only its exact copies share: of its values, or of a picture's bytes."""
        return self.sha256 if PICTURE in self.flags else digest(self.data)


def read_rows(file: Path) -> Iterator[DatasetRow]:
    with file.open("rb") as lines:
        yield from map(msgspec.json.Decoder(DatasetRow).decode, lines)


def unfit_page(record: Record, data: Column, *, keep_listings: bool) -> str | None:
    """Return the flag for which a record makes no row, if it has one.

    The markup of a page that needs scripts can hold true fields, but never its text.
    """
    unfit = {NOT_FOUND: True, NEEDS_SCRIPTS: data.holds_text, LISTING: not keep_listings}
    return next((flag for flag, applies in unfit.items() if applies and flag in record.flags), None)


class Grouping:
    """Groups rows by `site`, `time` or another field. A schema's own field of that name is `data.site`."""

    def __init__(self, name: str, data: Column) -> None:
        if name == "language":
            check_languages()
        self.name = name
        self._date = next((part.name for part in data.parts if part.format in ("date", "date-time")), None)
        self._path = [] if name in OF_EVERY_ROW else name.removeprefix("data.").split(".")
        column: Column | None = data
        for step in self._path:
            column = column.part(step) if column and column.kind == "object" else None
        if column is None:
            known = ", ".join((*OF_EVERY_ROW, *(part.name for part in data.parts)))
            raise UsageError(f"there is no field {name!r} to group by; there are {known}")
        if self._path and column.kind in ("array", "object"):
            raise UsageError(f"{name} holds several values, so it cannot put a row in one group")
        self.names_hold_no_content = bool(column.choices) if self._path else name != "url"

    def of(self, row: DatasetRow) -> str | None:
        """Return a row's group. For `time` it is a day: the schema's first date, or the first capture's."""
        if self.name == "time":
            moment: str = row.data[self._date] or "" if self._date else row.first_fetched
            if is_unconverted_date(moment):
                raise UsageError(f"rows cannot be split by time, as {UNCONVERTED_DATES}")
            return moment[:_LONGEST_DAY] if moment[:1].isdigit() else None
        value: Json = row.data if self._path else getattr(row, self.name)
        for step in self._path:
            value = value and value[step]
        return None if value in (None, "") else " ".join(str(value).split())


def _written(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _written(part)
    elif value is not None:
        yield str(value)
