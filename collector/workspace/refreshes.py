"""What a refresh takes over from the job before it.

That job's pages are parked in the new frontier: deferred, so that links to them are no news and no visit
takes them. Each is then woken or spared. Should the process die, they are what `resume` finds left.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from collector import clock, urls
from collector.ledger.events import JobStarted, NotRefetched
from collector.ledger.records import Record
from collector.page.blocks import NO_CONTENT
from collector.workspace import frontier, origins
from collector.workspace.frontier import NewRow, Rank, State, Target
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.sql import tables

_c = tables.frontier.c
_UNTOUCHED = (_c.job == sa.bindparam("of_job"), _c.key == sa.bindparam("with_key"), _c.request.is_(None))


class PastRow(NamedTuple):
    """A frontier row of the job that is being refreshed."""

    key: bytes
    depth: int
    target: Target
    outcome: str | None
    reason: str | None
    request: str | None


class Legibility(IntEnum):
    """How much of a page its records tell. A capture that tells less than the last does not replace it."""

    NONE = 0
    MARKUP = 1  # of a shell or a cookie notice
    CONTENT = 2


def legibility(records: Sequence[Record]) -> Legibility:
    """Return how much of a page its records tell."""
    read = [record for record in records if record.status != "failed"]
    if any(record.status == "complete" or NO_CONTENT.isdisjoint(record.flags) for record in read):
        return Legibility.CONTENT
    return Legibility.MARKUP if read else Legibility.NONE


def earlier_jobs(ledger: Snapshot, job: str) -> Iterator[str]:
    """Yield the job that this one refreshes, then the one before that, and so on."""
    while (started := ledger.latest(JobStarted, job)) and started.refreshes:
        job = started.refreshes
        yield job


def latest_refresh(ledger: Snapshot, job: str) -> JobStarted:
    """Return the start of the last job in the line of refreshes that this one is in."""
    line: dict[str, JobStarted] = {}
    for started in ledger.stream(JobStarted):
        if started.job == job or started.refreshes in line:
            line[started.job] = started
    return next(reversed(line.values()))


def rows_of(ledger: Snapshot, job: str) -> list[PastRow]:
    query = sa.select(*(_c[name] for name in PastRow._fields)).where(_c.job == job).order_by(_c.id)
    return [
        PastRow(key, depth, msgspec.json.decode(target, type=Target), *rest)
        for key, depth, target, *rest in ledger.sql.execute(query)
    ]


def park(ledger: Snapshot, job: str, rows: Sequence[PastRow]) -> None:
    """Add the rows as deferred. Those that the job has asked for already stay as they are."""
    frontier.add(
        ledger, job, [NewRow(row.key, Rank.LAST, row.depth, row.target, State.DEFERRED) for row in rows]
    )
    _set(ledger, job, [(row, {"state": State.DEFERRED.value, "rank": int(Rank.LAST)}) for row in rows])


def wake(ledger: Snapshot, job: str, rows: Sequence[PastRow]) -> None:
    """Queue parked rows, so that their pages are asked for again."""
    _set(ledger, job, [(row, {"state": State.WAITING.value, "rank": int(Rank.IN_TURN)}) for row in rows])
    origins.wake(ledger, job, {urls.split(row.target.url).origin for row in rows}, clock.now())


def mark_not_refetched(
    transaction: Transaction, job: str, spared: Sequence[tuple[PastRow, NotRefetched]]
) -> None:
    """Finish rows without a request, and log that their earlier captures stand for them."""
    park(transaction, job, [row for row, _ in spared])  # a later identity has no row yet
    done = {"state": State.DONE.value}
    endings = [
        (row, done | {"outcome": e.outcome.value, "reason": e.reason, "request": e.id}) for row, e in spared
    ]
    _set(transaction, job, endings)
    transaction.log(*(event for _, event in spared))


def _set(ledger: Snapshot, job: str, changes: Sequence[tuple[PastRow, Mapping[str, object]]]) -> None:
    if rows := [{"of_job": job, "with_key": row.key, **values} for row, values in changes]:
        ledger.sql.execute(tables.frontier.update().where(*_UNTOUCHED), rows)
