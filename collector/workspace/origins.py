"""A job's origins: which have work due, and who holds the lease on each."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from collector.workspace.ledger import Snapshot
from collector.workspace.sql import plain

_THIS = "job = ? AND origin = ?"
_HAS_WORK = """EXISTS (
    SELECT 1 FROM frontier
    WHERE frontier.job = origins.job AND frontier.origin = origins.origin AND state IN ('waiting', 'relink')
)"""
_WHEN_DUE = f"due_at = CASE WHEN {_HAS_WORK} THEN ? END"
_HOSTS_PER_QUERY = 5000


class Lease(NamedTuple):
    """The right to work on an origin's rows. The epoch rises each time that it changes hands."""

    job: str
    origin: str
    epoch: int


def wake(ledger: Snapshot, job: str, with_work: Iterable[str], now: float) -> None:
    """Mark these origins as having work now, unless they have work due already."""
    plain.insert(
        ledger.sql,
        "origins (job, origin, due_at, epoch, failures, links_outside)",
        [(job, origin, now, 0, 0, 0) for origin in with_work],
        f"{plain.replacing('job, origin', 'due_at')} WHERE origins.due_at IS NULL",
    )


def due_and_holder(ledger: Snapshot, job: str, origin: str) -> tuple[float | None, str | None]:
    """Return when the origin's work is due, if it has any, and which writer holds its lease."""
    [row] = plain.select(ledger.sql, f"SELECT due_at, writer FROM origins WHERE {_THIS}", job, origin)
    return row


def upcoming(ledger: Snapshot, job: str, limit: int) -> list[tuple[str, float]]:
    """Return the origins with work that nobody holds, soonest first."""
    free = "job = ? AND due_at IS NOT NULL AND writer IS NULL"
    query = f"SELECT origin, due_at FROM origins WHERE {free} ORDER BY due_at LIMIT ?"
    return plain.select(ledger.sql, query, job, limit)


def take(ledger: Snapshot, job: str, wanted: list[str], writer: str) -> dict[str, tuple[Lease, int]]:
    """Take the leases of those origins that are free. Return each with the origin's failures in a row."""
    free = "job = ? AND origin IN (?) AND writer IS NULL"
    rows = plain.select(ledger.sql, f"SELECT origin, epoch, failures FROM origins WHERE {free}", job, wanted)
    plain.change(
        ledger.sql, f"UPDATE origins SET writer = ?, epoch = epoch + 1 WHERE {free}", writer, job, wanted
    )
    return {origin: (Lease(job, origin, epoch + 1), failures) for origin, epoch, failures in rows}


def release(ledger: Snapshot, lease: Lease, due_at: float, failures: int, links_outside: int) -> bool:
    """Let go, and return whether the lease was still ours."""
    values = f"writer = NULL, {_WHEN_DUE}, failures = ?, links_outside = links_outside + ?"
    releasing = f"UPDATE origins SET {values} WHERE {_THIS} AND epoch = ?"
    return plain.change(ledger.sql, releasing, due_at, failures, links_outside, *lease) > 0


def still_held(ledger: Snapshot, leases: Collection[Lease]) -> set[Lease]:
    """Return those of the leases that have not changed hands."""
    if not leases:
        return set()
    query = "SELECT job, origin, epoch FROM origins WHERE job IN (?) AND origin IN (?)"
    jobs, names = list({lease.job for lease in leases}), [lease.origin for lease in leases]
    current = set(plain.select(ledger.sql, query, jobs, names))
    return {lease for lease in leases if lease in current}


def wake_all(ledger: Snapshot, job: str, now: float) -> None:
    """Give a resumed job's origins a fresh start."""
    plain.change(ledger.sql, f"UPDATE origins SET failures = 0, {_WHEN_DUE} WHERE job = ?", now, job)


def rest_idle(ledger: Snapshot, job: str) -> None:
    """Mark the origins that have no rows waiting as having no work."""
    idle = f"job = ? AND due_at IS NOT NULL AND NOT {_HAS_WORK}"
    plain.change(ledger.sql, f"UPDATE origins SET due_at = NULL WHERE {idle}", job)


def links_outside(ledger: Snapshot, job: str) -> int:
    """Return how many of the links that the job found lay outside its scope."""
    [(count,)] = plain.select(ledger.sql, "SELECT sum(links_outside) FROM origins WHERE job = ?", job)
    return int(count or 0)


def add_to_scope(ledger: Snapshot, job: str, hosts: Iterable[str]) -> None:
    rows = [(job, host) for host in hosts]
    plain.insert(ledger.sql, "scope_hosts (job, host)", rows, plain.IF_NEW)


def in_scope(ledger: Snapshot, job: str, hosts: list[str]) -> set[str]:
    """Return those of the hosts that are in the job's scope."""
    query = "SELECT host FROM scope_hosts WHERE job = ? AND host IN (?)"
    parts = (hosts[start : start + _HOSTS_PER_QUERY] for start in range(0, len(hosts), _HOSTS_PER_QUERY))
    return {host for part in parts for (host,) in plain.select(ledger.sql, query, job, part)}
