"""Read an export back, as texts with one label each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec

from collector.dataset.rights import UNKNOWN
from collector.dataset.rows import SPLITS
from collector.errors import ConfigError, MissingExtra, UsageError
from collector.labels.texts import Reservoir, text_for
from collector.ledger.records import Label, LabelValue
from collector.options.labels import MOST_TAUGHT
from collector.privacy.passages import site_of
from collector.values import Json, OnProgress, Progress

_OF_ROW = ("site", "language", "licence", "identity", "status")


class _StoredRow(msgspec.Struct):
    id: str
    url: str
    data: dict[str, Json]
    labels: dict[str, Label | None] = {}
    site: str = ""
    language: str = UNKNOWN
    licence: str | None = None
    identity: str | None = None
    status: str | None = None


class LabelledRow(NamedTuple):
    """An exported row, reduced to its text and one label."""

    id: str
    url: str
    site: str
    language: str
    text: str
    value: LabelValue | None
    by: str | None = None  # None for a field that is no label


class LabelledRows(NamedTuple):
    """A sample of an export's rows, with counts of the whole."""

    rows: list[LabelledRow]  # those with a label that is no classifier's guess
    every: list[LabelledRow]
    of: int  # all the export's rows, with a text or without
    guesses: int
    fields: list[str]


def read_export(folder: Path, field: str, report: OnProgress) -> LabelledRows:
    """Read the rows of all splits.

    Rows that a classifier labelled are kept apart, since they would only show how easily it is imitated.
    """
    given, every = Reservoir[LabelledRow](MOST_TAUGHT), Reservoir[LabelledRow](MOST_TAUGHT)
    fields: dict[str, None] = {}
    total = guesses = 0
    for total, row in enumerate(_stored_rows(folder), 1):
        report(Progress("Reading rows", total))
        fields |= dict.fromkeys((*row.labels, *row.data))
        value, by = _value(row, field)
        if text := text_for(row.data, field.removeprefix("data.").removeprefix("labels.")):
            found = LabelledRow(row.id, row.url, row.site or site_of(row.url), row.language, text, value, by)
            every.add(found)
            guesses += by == "classifier"
            if value is not None and by != "classifier":
                given.add(found)
    return LabelledRows(given.items, every.items, total, guesses, list(fields))


def _value(row: _StoredRow, field: str) -> tuple[LabelValue | None, str | None]:
    """Return a row's label of this name, or else its field, or else its column, and who gave it."""
    value: Json = row.data
    by: str | None = None
    if (name := field.removeprefix("labels.")) in row.labels:
        label = row.labels[name]
        value, by = (label.value, label.by) if label else (None, None)
    elif field in row.data:
        value = row.data[field]
    elif field in _OF_ROW:
        value = getattr(row, field)
    else:
        for step in field.removeprefix("data.").split("."):
            value = value.get(step) if isinstance(value, dict) else None
    if isinstance(value, dict | list):
        raise UsageError(f"{field} holds several values, so it cannot be a row's label")
    if isinstance(value, bool):
        return str(value).lower(), by
    if isinstance(value, float) and not math.isfinite(value):
        return None, by
    if isinstance(value, float) and value.is_integer():
        return int(value), by
    return (None if value == "" else value), by


def _stored_rows(folder: Path) -> Iterator[_StoredRow]:
    for suffix in ("jsonl", "parquet"):
        patterns = (f"{split}{shard}.{suffix}" for split in SPLITS for shard in ("", "-[0-9]*"))
        if files := [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file()]:
            break
    else:
        raise UsageError(f"{folder} holds no export in JSON Lines or Parquet: `collector export` writes one")
    for file in files:
        line = 0
        try:
            for line, row in enumerate(_lines(file) if suffix == "jsonl" else _parquet_rows(file), 1):  # noqa: B007
                if row:
                    yield msgspec.json.decode(row, type=_StoredRow)
        except (ValueError, OSError, RecursionError) as error:
            raise ConfigError(file, line, f"this is no row of an export ({error})") from None


def _lines(file: Path) -> Iterator[bytes]:
    with file.open("rb") as lines:
        yield from map(bytes.strip, lines)


def _parquet_rows(file: Path) -> Iterator[bytes]:
    if not find_spec("pyarrow"):
        raise MissingExtra("export", "Parquet")
    import pyarrow.parquet as pq

    with pq.ParquetFile(file) as table:
        for batch in table.iter_batches(500):
            yield from map(msgspec.json.encode, batch.to_pylist())
