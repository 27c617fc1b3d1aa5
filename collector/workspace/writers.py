"""Who is writing, and tidying up behind a writer, whether it finished, was killed or fell silent."""

from __future__ import annotations

import sqlalchemy as sa

from collector import clock
from collector.ledger.events import ArchiveRepaired, Intent, Reply, request_fields
from collector.values import Outcome
from collector.workspace import spans
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.sql import plain
from collector.workspace.sql.tables import flights, hosts, origins, writers


def add(ledger: Snapshot, writer: str) -> None:
    ledger.sql.execute(writers.insert().values(id=writer))


def listed(ledger: Snapshot) -> list[str]:
    return list(ledger.sql.scalars(sa.select(writers.c.id)))


def note_whole(ledger: Snapshot, writer: str, file: str) -> None:
    """Note that the writer's files up to this one are committed, so that recovery can skip them."""
    plain.change(ledger.sql, "UPDATE writers SET whole_through = ? WHERE id = ?", file, writer)


def whole_through(ledger: Snapshot, writer: str) -> str | None:
    file: str | None = ledger.sql.scalar(sa.select(writers.c.whole_through).where(writers.c.id == writer))
    return file


def remove(ledger: Snapshot, writer: str, now: float) -> list[str]:
    """Free all that a writer held, and return the ids of the requests that it left open."""
    theirs = flights.c.writer == writer
    # An open request may have left at any moment until now, so its host's delay starts again.
    open_hosts = hosts.c.host.in_(sa.select(flights.c.host).where(theirs))
    ledger.sql.execute(hosts.update().where(open_hosts, hosts.c.last_sent_at < now).values(last_sent_at=now))
    requests = sorted(ledger.sql.scalars(sa.select(flights.c.id).where(theirs)))
    ledger.sql.execute(flights.delete().where(theirs))
    ledger.sql.execute(
        origins.update().where(origins.c.writer == writer).values(writer=None, epoch=origins.c.epoch + 1)
    )
    ledger.sql.execute(writers.delete().where(writers.c.id == writer))
    return requests


def any_dead(workspace: Workspace, but: str) -> bool:
    """Return whether any other writer has died. This look keeps no writer waiting."""
    with workspace.read() as ledger:
        return not all(workspace.is_locked(writer) for writer in listed(ledger) if writer != but)


def recover_dead_writers(workspace: Workspace, transaction: Transaction) -> None:
    """Retire every listed writer that no longer holds its lock."""
    for writer in listed(transaction):
        if not workspace.is_locked(writer):
            retire(workspace, transaction, writer)


def retire(workspace: Workspace, transaction: Transaction, writer: str) -> None:
    """Close a writer's open requests as unknown, cut its torn WARC tails, and free its leases."""
    last_whole = whole_through(transaction, writer)
    for request in remove(transaction, writer, clock.now()):
        if intent := transaction.find(Intent, request):
            transaction.log(
                Reply(**request_fields(intent), outcome=Outcome.UNKNOWN, reason="died", sent=True)
            )
    for file, size in workspace.archive.files_of(writer, last_whole):
        committed = spans.committed_length(transaction, file)
        if size > committed or not committed:
            workspace.archive.cut(file, committed)
            transaction.log(ArchiveRepaired(file=file, bytes_cut=size - committed))
    workspace.locks.forget(writer)
