"""Whole tables, streamed as they are stored. Whatever a cell has been changed to, it is read."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import sqlalchemy as sa

from collector.credentials import without_credentials
from collector.errors import DamagedEvidence, StorageError
from collector.ledger.codec import Columns
from collector.values import Span
from collector.workspace.ledger import Snapshot
from collector.workspace.sql.tables import (
    collection,
    events,
    extracted_pages,
    flights,
    labels,
    records,
    spans,
)

_ROWS_AT_A_TIME = 500
_BODY = sa.cast(events.c.body, sa.LargeBinary)


def event_rows(ledger: Snapshot) -> Generator[tuple[int, bytes, Columns], None, None]:
    """Yield every event's number, body and derived columns, in order."""
    copied = (events.c[name] for name in Columns._fields)
    for seq, body, *columns in _stream(
        ledger, sa.select(events.c.seq, _BODY, *copied).order_by(events.c.seq)
    ):
        yield seq, body or b"", Columns(*columns)


def bodies_newest_first(ledger: Snapshot) -> Iterator[bytes]:
    return (body or b"" for (body,) in _stream(ledger, sa.select(_BODY).order_by(events.c.seq.desc())))


def spans_of(ledger: Snapshot, first_records: list[str]) -> dict[str, Span]:
    rows = _stream(ledger, sa.select(spans).where(spans.c.record.in_(first_records)))
    return {row.record: Span(row.file, row.start, row.length) for row in rows}


def event_bodies(ledger: Snapshot, first: int) -> Iterator[Any]:
    """Yield each event's number and body, from this number on."""
    return _stream(ledger, sa.select(events.c.seq, _BODY).where(events.c.seq >= first).order_by(events.c.seq))


def collection_id(ledger: Snapshot) -> str:
    return str(ledger.sql.scalar(sa.select(collection.c.id)))


def record_rows(ledger: Snapshot) -> Iterator[Any]:
    return _with_raw_body(ledger, records)


def label_rows(ledger: Snapshot) -> Iterator[Any]:
    if not sa.inspect(ledger.sql).has_table(labels.name):  # a read-only workspace of an earlier version
        return iter(())
    return _with_raw_body(ledger, labels)


def _with_raw_body(ledger: Snapshot, table: sa.Table) -> Iterator[Any]:
    copied = (column for column in table.c if column is not table.c.body)
    return _stream(ledger, sa.select(*copied, sa.cast(table.c.body, sa.LargeBinary).label("body")))


def page_rows(ledger: Snapshot) -> Iterator[Any]:
    return _stream(ledger, sa.select(extracted_pages))


def requests_in_flight(ledger: Snapshot) -> set[str]:
    return {request for (request,) in _stream(ledger, sa.select(flights.c.id))}


def database_faults(ledger: Snapshot) -> list[str]:
    """Return what the database's own integrity check finds.

    That includes an index that disagrees with its table, which could hide rows from a filter.
    """
    if ledger.sql.dialect.name != "sqlite":  # PostgreSQL's own check, pg_amcheck, is for a superuser to run
        return []
    return [fault for (fault,) in _stream(ledger, sa.text("PRAGMA integrity_check(10)")) if fault != "ok"]


def is_damage(error: BaseException | None) -> bool:
    """Return whether a storage error lies in the database, and not in the machine or its permissions."""
    if not isinstance(error, sa.exc.DBAPIError):
        return error is not None and is_damage(error.__cause__)
    if name := getattr(error.orig, "sqlite_errorname", None):
        return str(name).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))
    # PostgreSQL lacks a table or a column, or a cell of SQLite's is not text.
    return str(getattr(error.orig, "sqlstate", "")) in ("42P01", "42703") or "UTF-8" in str(error.orig)


def _stream(ledger: Snapshot, query: sa.Executable) -> Iterator[Any]:
    try:
        with ledger.sql.execute(query, execution_options={"yield_per": _ROWS_AT_A_TIME}) as rows:
            yield from rows
    except sa.exc.DBAPIError as error:
        kind = DamagedEvidence if is_damage(error) else StorageError
        raise kind(f"the ledger cannot be read: {without_credentials(error.orig)}") from error
