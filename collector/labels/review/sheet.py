"""The sheet that labellers fill in: writing it, and reading it back however a spreadsheet saved it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from collector.config.table_file import LABELLER, Row, headed_table, plain_name
from collector.dataset.columns import Column
from collector.dataset.language import language_of
from collector.dataset.review.values import shown
from collector.dataset.rights import Granted
from collector.dataset.row_maker import RowMaker
from collector.dataset.rows import DatasetRow, Grouping
from collector.errors import ConfigError
from collector.labels.review.rounds import RoundQuestion
from collector.ledger.records import Record, top_field
from collector.text import printable, spreadsheet_cell

ITEM_PREFIX = "r-"  # or a spreadsheet would read an id such as 1234e56 as a number
LARGEST_SHEET = 200_000_000
_NO_GROUP = "(none)"
_WITHHELD = "(withheld: the page may not be passed on, so see it at its address)"
_LONGEST_CELL = 30_000  # Excel's limit is 32,767
_LONGEST_TEXT = 5000  # of a record that is to get a new label
_NEEDED = ("item", "field", "verdict")
_TO_FILL = ("verdict", "correction", "note")


class SheetRow(NamedTuple):
    """What a labeller is shown. For a new label there is no value, and the quote is the record's text."""

    item: str
    url: str
    group: str
    field: str
    rule: str
    value: str
    quote: str


class SheetAnswer(NamedTuple):
    """A row as it was filled in."""

    file: Path
    line: int | None
    labeller: str
    item: str
    field: str
    verdict: str
    correction: str
    note: str

    @property
    def id(self) -> str:
        return self.item.lower().removeprefix(ITEM_PREFIX)

    def error(self, cause: str) -> ConfigError:
        return ConfigError(self.file, self.line, cause if self.line else f"item {self.item[:40]}: {cause}")


def row_of(record: Record, granted: Granted, maker: RowMaker, grouping: Grouping) -> tuple[DatasetRow, str]:
    """Return a record as labellers see it, and its group: like an exported row, but not corrected."""
    row = maker.row(record, granted)
    if grouping.name == "language":
        row.language = language_of(row.text)
    return row, grouping.of(row) or _NO_GROUP


def sheet_row(item: str, row: DatasetRow, group: str, field: RoundQuestion | Column) -> SheetRow:
    """Return what a labeller is shown of one field."""
    if isinstance(field, RoundQuestion):
        rule, value, text = field.rule, "", row.text
        quote = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} […]"
        quote += f"\n{_WITHHELD}" if row.withheld else ""
    else:
        quotes = dict.fromkeys(each.quote for each in row.evidence if top_field(each.field) == field.name)
        choices = f" One of: {', '.join(map(str, field.choices))}." if field.choices else ""
        value = _WITHHELD if field.name in row.withheld else shown(row.data[field.name])
        rule, quote = (field.description + choices).strip(), "\n".join(filter(None, quotes))
    return SheetRow(ITEM_PREFIX + item, row.url, group, field.name, rule, value, quote)


def sheet_bytes(rows: Iterable[SheetRow], more: Mapping[str, Sequence[str]] = {}) -> bytes:
    """Write the sheet as CSV. `more` has further columns.

    The byte order mark tells Excel that this is UTF-8.
    """
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow((*SheetRow._fields, *_TO_FILL, *more))
    for number, row in enumerate(rows):
        writer.writerow(map(_cell, (*row, *[""] * len(_TO_FILL), *(each[number] for each in more.values()))))
    return text.getvalue().encode("utf-8-sig")


def sheet_answers(path: Path, text: str) -> Iterator[SheetAnswer]:
    """Yield the rows of a filled CSV sheet."""
    needs = "no header row names the columns item, field and verdict"
    header, rows = headed_table(path, text, lambda row: set(_NEEDED) <= set(_names(row)), needs)
    names, labeller = _names(header), ""
    item, field = names.index("item"), names.index("field")
    verdict, correction = (_only_column(path, header, name) for name in ("verdict", "correction"))
    note = next((column for column, name in enumerate(names) if name.startswith("note")), None)
    who = next((column for column, name in enumerate(names) if name in LABELLER), None)
    for row in rows:
        if _names(row) == names:
            continue  # where two sheets were pasted together
        labeller = row.cell(who).casefold() or labeller  # a name is often typed once
        named = row.cell(item).lstrip("'"), row.cell(field).removeprefix("'")
        # An apostrophe is typed to keep a cell as text.
        given = (re.sub(r"^'(?=[-+=@\d])", "", row.cell(column)) for column in (verdict, correction))
        yield SheetAnswer(path, row.line, labeller, *named, next(given), next(given), row.cell(note))


def _cell(text: str) -> str:
    text = printable(text)
    if len(text) > _LONGEST_CELL:
        text = f"{text[: _LONGEST_CELL // 2]} […] {text[-_LONGEST_CELL // 2 :]}"
    return spreadsheet_cell(text)


def _names(row: Row) -> list[str]:
    return list(map(plain_name, row.cells))


def _only_column(path: Path, header: Row, name: str) -> int | None:
    found = [column for column, each in enumerate(_names(header)) if each.startswith(name)]
    if len(found) > 1:
        raise ConfigError(path, header.line, f"there are several {name} columns; give each labeller a file")
    return next(iter(found), None)
