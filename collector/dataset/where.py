"""The tests of `export --where`, such as `kind=forum` or `quality>=3`."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from typing import get_args

import msgspec

from collector.config.comparisons import Condition, Kind
from collector.dataset.columns import CAPTURE_TIME, Column, row_columns
from collector.dataset.rows import DatasetRow
from collector.ledger.records import LabelledBy, Record, Status
from collector.privacy.masking import mask
from collector.privacy.people.ownership import PSEUDONYM
from collector.values import Json


class RowTest:
    """One `--where` test.

    A list passes if any of its items does. A row with no such label passes only `=null`.
    """

    def __init__(
        self,
        typed: str,
        data: Column,
        labels: Column | None,
        *,
        option: str = "--where",
        of_row: Container[str] | None = None,
    ) -> None:
        """Parse the test. To test records and not rows, name their columns in `of_row`."""
        self._test = test = Condition(typed, option)
        self.text = mask(str(test))  # the datasheet shows it
        columns = (each for each in row_columns(data, labels) if of_row is None or each.name in of_row)
        self._path, column = self._find(test.name, Column("row", "object", parts=tuple(columns)))
        kind, choices = _kind(column), _choices(self._path, column)
        test.expect(kind, choices)
        names = (each for each in test.wanted if each and not re.fullmatch(PSEUDONYM, str(each)))
        if column.personal and of_row is None and any(names):
            raise test.error(
                "it names a person, so give their pseudonym, or use `collector withdraw --person`"
            )
        self._unseen = set(test.wanted) - {None} if kind == "text" and not choices else set()
        self._rows = self._passed = self._unlabelled = 0

    def passes(self, row: DatasetRow | Record) -> bool:
        values, is_label = list(_at(getattr(row, self._path[0]), self._path[1:])), self._path[0] == "labels"
        passes = self._test.holds(values, is_label=is_label)
        if self._unseen:
            self._unseen.difference_update(self._test.found_in(values))
        self._rows, self._passed = self._rows + 1, self._passed + passes
        self._unlabelled += is_label and not (values or passes)
        return passes

    def check(self) -> None:
        """Raise if a value was never seen or no row passed. Call it after the last row.

        A mistyped value would quietly keep all rows, or none.
        """
        if self._rows and self._unseen:
            raise self._test.error(f"no row has the value {min(self._unseen)!r}, so nothing was written")
        if self._rows and not self._passed:
            raise self._test.error(f"none of the {self._rows:,} rows passes, so nothing was written")

    @property
    def notes(self) -> list[str]:
        if not self._unlabelled:
            return []
        return [
            f"Rows that fail {self.text} only because they have no such label: {self._unlabelled:,}. "
            f"`collector classify {self._path[1]} JOB` labels them."
        ]

    def _find(self, name: str, row: Column) -> tuple[list[str], Column]:
        steps = name.split(".")
        places = (steps, ["labels", *steps], ["data", *steps])
        found = [(path, column) for path in places if (column := _column_at(row, path))]
        if not found:
            fields = (
                part for each in row.parts for part in (each.parts if each.kind == "object" else [each])
            )
            names = dict.fromkeys(part.name for part in fields)
            raise self._test.error(f"there is no label or field {name!r}; there are {', '.join(names)}")
        if len(found) > 1 and "labels" in (found[0][0][0], found[1][0][0]):
            raise self._test.error(f"a label and a field have this name; write labels.{name} or data.{name}")
        path, column = found[0]
        if path[0] == "labels" and len(path) == 2:
            path, column = [*path, "value"], column.parts[0]
        if column.kind == "object":
            raise self._test.error(f"name one of its parts, such as {name}.{column.parts[0].name}")
        return path, column


def _kind(column: Column) -> Kind:
    if column.kind in ("number", "integer"):
        return "number"
    return "time" if column.format in ("date", "date-time", CAPTURE_TIME) else "text"


def _choices(path: list[str], column: Column) -> tuple[object, ...]:
    if path == ["status"]:
        return get_args(Status)
    if path[0] == "labels" and path[2] == "by":
        return get_args(LabelledBy)
    return (True, False) if column.kind == "boolean" else tuple(column.choices)


def _column_at(column: Column, path: list[str]) -> Column | None:
    while column.kind == "array":
        column = column.item
    if not path:
        return column
    part = column.part(path[0])
    return part and _column_at(part, path[1:])


def _at(value: Json, path: list[str]) -> Iterator[Json]:
    if isinstance(value, list):
        for each in value:
            yield from _at(each, path)
    elif value is not None and not path:
        yield value
    elif value is not None:
        parts = msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else value
        yield from _at(parts.get(path[0]), path[1:])
