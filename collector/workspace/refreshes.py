"""What a refresh takes over from the job before it.

That job's pages are parked in the new frontier: deferred, so that links to them are no news and no visit
takes them. Each is then woken or spared. Should the process die, they are what `resume` finds left.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from collector import clock, urls
from collector.errors import CollectorError
from collector.ledger.events import ExtractionSet, JobStarted, NotRefetched
from collector.ledger.records import Record
from collector.page.blocks import NO_CONTENT
from collector.values import Outcome
from collector.workspace import frontier, origins
from collector.workspace.alarms import alarms_of
from collector.workspace.core import Workspace
from collector.workspace.frontier import NewRow, Rank, State, Target
from collector.workspace.jobs import Job, find_job
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.locks import Taken
from collector.workspace.records import extractions
from collector.workspace.sql import tables

_c = tables.frontier.c
_ROW = (_c.job == sa.bindparam("of_job"), _c.key == sa.bindparam("with_key"))
_UNTOUCHED = (*_ROW, _c.request.is_(None))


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


def job_compared_with(ledger: Snapshot, job: str) -> str | None:
    """Return the job that a refresh's changes are counted from, or None if they are those of its replay.

    A replay shows its own only if it read the pages in another way, and the reading before had no alarm.
    """
    made = extractions(ledger, job)[-2:]
    is_read_anew = len(made) == 2 and made[0].made_by != made[1].made_by and not alarms_of(ledger, made[0].id)
    return next(earlier_jobs(ledger, job), None) if made and not is_read_anew else None


def job_to_refresh(workspace: Workspace, job: str) -> tuple[Job, JobStarted]:
    """Return the last job in the line of refreshes that this one is in, and its start.

    It comes with the extraction settings that any job of the line was given last, as by a replay.
    """
    line: dict[str, JobStarted] = {}
    with workspace.read() as ledger:
        for started in ledger.stream(JobStarted):
            if started.job == job or started.refreshes in line:
                line[started.job] = started
        set_last = max(line, key=lambda each: ledger.numbered_latest(ExtractionSet, each)[0])
    last = next(reversed(line.values()))
    return replace(find_job(workspace, last.job), extraction=find_job(workspace, set_last).extraction), last


@contextmanager
def next_in_line(workspace: Workspace, job: str) -> Iterator[tuple[Job, JobStarted]]:
    """Give what `job_to_refresh` does, and keep any other refresh of the line from starting meanwhile."""
    with workspace.read() as ledger:
        first = [job, *earlier_jobs(ledger, job)][-1]
    with ExitStack() as stack:
        try:
            stack.enter_context(workspace.lock(f"{first}-refresh"))
        except Taken:
            raise CollectorError(f"a refresh of job {job} is still running") from None
        last, started = job_to_refresh(workspace, job)
        if last.state == "running":
            raise CollectorError(f"job {last.id} is still running")
        yield last, started


def is_repeated_by(ledger: Snapshot, job: Job, later: Job) -> bool:
    """Return whether a later crawl had the same options, and came to every URL that this one wanted."""
    terms = attrgetter("source", "identities", "depth", "sitemaps", "follow", "skip", "paginate")
    if job.source != "web" or terms(job) != terms(later):
        return False
    theirs = sa.select(_c.key).where(_c.job == later.id)
    return not ledger.sql.scalar(sa.select(sa.exists().where(_c.job == job.id, _c.key.not_in(theirs))))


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


def wake(ledger: Snapshot, job: str, rows: Sequence[PastRow], *, afresh: bool = False) -> None:
    """Queue rows, so that their pages are asked for again. With `afresh`, the requests have no conditions."""
    waiting = {"state": State.WAITING.value, "rank": int(Rank.IN_TURN)}
    if afresh and rows:  # it may be one that a 304 has answered
        unasked = tables.frontier.update().where(*_ROW, _c.outcome == Outcome.UNCHANGED.value)
        keys = [{"of_job": job, "with_key": row.key} for row in rows]
        ledger.sql.execute(unasked.values(request=None, outcome=None), keys)
        targets = (msgspec.json.encode(msgspec.structs.replace(row.target, afresh=True)) for row in rows)
        _set(ledger, job, [(row, {"target": target}) for row, target in zip(rows, targets, strict=True)])
    _set(ledger, job, [(row, waiting) for row in rows])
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
