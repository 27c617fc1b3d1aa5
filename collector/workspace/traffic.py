"""Hosts' pace, jobs' usage, open requests and standing refusals, read and written a group at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.codec import url_key
from collector.ledger.events import Reply
from collector.policy.budgets import Usage
from collector.policy.cookies import Hop
from collector.policy.outcomes import RefusalInForce
from collector.policy.pace import HostPace
from collector.values import Head
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.sealed import response_in
from collector.workspace.sql import plain
from collector.workspace.sql.tables import flights, usage

WHOLE_JOB = ""

_PACE = "last_sent_at, next_at, errors, usual_seconds"
_COUNTS = "pages, requests, bytes, opt_outs"
_PACES = f"SELECT host, {_PACE} FROM hosts WHERE host IN (?)"
_USAGES = f"SELECT job, host, {_COUNTS}, CAST(refusals AS TEXT) FROM usage WHERE job = ? AND host IN (?)"
_NEW_PACE = plain.replacing("host", _PACE)
_NEW_USAGE = plain.replacing("job, host", f"{_COUNTS}, refusals")
_USAGE = f"usage (job, host, {_COUNTS}, refusals)"
_REFUSALS = "url_key, presented, job, request"
_NEW_REFUSAL = plain.replacing("url_key, presented", "job, request")
_FLIGHTS = "id, job, host, writer, reserved_bytes"


class Flight(NamedTuple):
    """A request that has an intent and no outcome yet."""

    id: str
    job: str
    host: str
    writer: str
    reserved_bytes: int


class Traffic:
    """One transaction's `pace` by host and `usage` by job and host, to be changed in place."""

    def __init__(self, ledger: Snapshot) -> None:
        self._sql = ledger.sql
        self.pace: dict[str, HostPace] = defaultdict(HostPace)
        self.usage: dict[tuple[str, str], Usage] = defaultdict(Usage)
        self._read: set[tuple[str, str]] = set()
        self._stored: set[tuple[object, ...]] = set()

    @classmethod
    def of(cls, transaction: Transaction, job: str, hosts: Iterable[str]) -> Traffic:
        """Return the transaction's traffic with these hosts read. Changes are saved at the commit."""
        traffic = transaction.draft(cls)
        if unread := [host for host in {WHOLE_JOB, *hosts} if (job, host) not in traffic._read]:
            traffic._load(job, unread)
        return traffic

    def _load(self, job: str, hosts: list[str]) -> None:
        """Read these hosts' rows. A pace that this transaction has changed for another job is kept."""
        paces, usages = plain.select(self._sql, _PACES, hosts), plain.select(self._sql, _USAGES, job, hosts)
        self._read.update((job, host) for host in hosts)
        self._stored.update(paces, usages)
        for host, *pace in paces:
            self.pace.setdefault(host, HostPace(*pace))
        for row in usages:
            self.usage.setdefault(row[:2], Usage(row[2], row[3], row[4], row[5], msgspec.json.decode(row[6])))

    def save(self) -> None:
        paces = (
            (host, pace.last_sent_at, pace.next_at, pace.errors, pace.usual_seconds)
            for host, pace in self.pace.items()
        )
        plain.insert(self._sql, f"hosts (host, {_PACE})", self._changed(paces), _NEW_PACE)
        usages = (
            (*key, used.pages, used.requests, used.bytes, used.opt_outs, _json(used.refusals))
            for key, used in self.usage.items()
        )
        plain.insert(self._sql, _USAGE, self._changed(usages), _NEW_USAGE)

    def _changed(self, rows: Iterable[tuple[object, ...]]) -> list[tuple[object, ...]]:
        return [row for row in rows if row not in self._stored]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def pages_asked(ledger: Snapshot, job: str) -> int:
    return (
        ledger.sql.scalar(sa.select(usage.c.pages).where(usage.c.job == job, usage.c.host == WHOLE_JOB)) or 0
    )


def open_flights(ledger: Snapshot, on_hosts: Collection[str]) -> list[Flight]:
    """Return the open requests to these hosts, and any that hold a share of a byte budget."""
    query = f"SELECT {_FLIGHTS} FROM flights WHERE host IN (?) OR reserved_bytes > 0"
    return [Flight(*row) for row in plain.select(ledger.sql, query, list(on_hosts))]


def open_requests(ledger: Snapshot, new: list[Flight]) -> None:
    plain.insert(ledger.sql, f"flights ({_FLIGHTS})", new)


def close_requests(ledger: Snapshot, requests: list[str]) -> None:
    plain.change(ledger.sql, "DELETE FROM flights WHERE id IN (?)", requests)


def refusals_in_force(
    ledger: Snapshot, pages: Mapping[str, Iterable[str]]
) -> dict[str, list[RefusalInForce]]:
    """Return, for each page, the refusals in force under any of its names."""
    keys = {url: [url_key(name) for name in names] for url, names in pages.items()}
    by_key = _refusals_by_key(ledger, list(chain(*keys.values())))
    return {url: [refusal for key in its for refusal in by_key.get(key, ())] for url, its in keys.items()}


def _refusals_by_key(ledger: Snapshot, keys: list[int]) -> dict[int, list[RefusalInForce]]:
    by_key = defaultdict(list)
    query = f"SELECT {_REFUSALS} FROM refusals WHERE url_key IN (?)"
    for key, *values in plain.select(ledger.sql, query, keys):
        by_key[key].append(RefusalInForce(*values))
    return by_key


def add_refusal(ledger: Snapshot, pages: Iterable[str], refusal: RefusalInForce) -> None:
    rows = [(key, *refusal) for key in set(map(url_key, pages))]
    plain.insert(ledger.sql, f"refusals ({_REFUSALS})", rows, _NEW_REFUSAL)


def lift_refusals(ledger: Snapshot, served: list[tuple[str, str, str]]) -> None:
    """Forget earlier jobs' refusals of each (page, presented identity, job) that has now been served."""
    rows = [(url_key(url), who, job) for url, who, job in served]
    refused = _refusals_by_key(ledger, [key for key, _, _ in rows]) if rows else {}
    lift = "DELETE FROM refusals WHERE url_key = ? AND presented = ? AND job <> ?"
    for row in rows:
        if row[0] in refused:
            plain.change(ledger.sql, lift, *row)


def hops_to(workspace: Workspace, request: str | None, count: int) -> tuple[Hop, ...]:
    """Return the last redirects up to this one, oldest first. Only the archive holds their cookies."""
    hops: list[Hop] = []
    with workspace.read() as ledger:
        while len(hops) < count and request and (reply := ledger.find(Reply, request)):
            try:
                head = response_in(workspace.records(ledger, reply))[0]
            except (DamagedEvidence, UnreadablePage):  # the second if it was erased since
                head = Head(reply.status or 0)
            hops.insert(0, Hop(reply.url, head, reply.sent_at or reply.at))
            request = reply.parent
    return tuple(hops)


def free_connection(ledger: Snapshot, request: str) -> None:
    """Free a request's connection to its host and its share of a byte budget. It stays open."""
    ledger.sql.execute(flights.update().where(flights.c.id == request).values(host="", reserved_bytes=0))


def is_open(ledger: Snapshot, request: str) -> bool:
    return ledger.sql.scalar(sa.select(flights.c.id).where(flights.c.id == request)) is not None
