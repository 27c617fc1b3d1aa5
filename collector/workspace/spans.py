"""The archive's index. Offsets live here and not in the ledger, because erasing moves them."""

from __future__ import annotations

from collections.abc import Mapping

import sqlalchemy as sa

from collector.values import Span
from collector.workspace.ledger import Snapshot
from collector.workspace.sql import plain
from collector.workspace.sql.tables import spans


def add(ledger: Snapshot, by_record: Mapping[str, Span]) -> None:
    """Index where each event's records lie, by the id of the first."""
    rows = [(record, *span) for record, span in by_record.items()]
    plain.insert(ledger.sql, "spans (record, file, start, length)", rows)


def find(ledger: Snapshot, record: str) -> Span | None:
    return find_all(ledger, [record]).get(record)


def find_all(ledger: Snapshot, records: list[str]) -> dict[str, Span]:
    query = "SELECT record, file, start, length FROM spans WHERE record IN (?)"
    return {record: Span(*span) for record, *span in plain.select(ledger.sql, query, records)}


def committed_length(ledger: Snapshot, file: str) -> int:
    """Return where the last indexed record of a file ends."""
    last = (
        sa.select(spans.c.start + spans.c.length).where(spans.c.file == file).order_by(spans.c.start.desc())
    )
    return ledger.sql.scalar(last.limit(1)) or 0


def in_file(ledger: Snapshot, file: str) -> dict[str, Span]:
    """Return a file's spans by record, in the file's order."""
    rows = ledger.sql.execute(spans.select().where(spans.c.file == file).order_by(spans.c.start))
    return {record: Span(*span) for record, *span in rows}


def forget_file(ledger: Snapshot, file: str) -> None:
    ledger.sql.execute(spans.delete().where(spans.c.file == file))
