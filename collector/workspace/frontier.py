"""A job's URLs, one row for each page and identity.

A row stays `waiting` while it is being fetched, and changes in the commit that logs its outcome.
So whenever a process dies, the rows still waiting are exactly the work that is left.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from collector import urls
from collector.ledger.events import LinksLeftOut
from collector.values import Outcome, Role
from collector.workspace.archive_rows import ArchiveWork
from collector.workspace.ledger import Snapshot
from collector.workspace.origins import Lease
from collector.workspace.sql import plain
from collector.workspace.sql.tables import frontier, origins


class State(StrEnum):
    """How far a row has got."""

    WAITING = "waiting"
    BEHIND = "behind"  # until all else is done: the identity before may yet be refused
    DONE = "done"
    RELINK = "relink"  # done, but since found nearer to a seed, so its links reach further
    DEFERRED = "deferred"  # left for `resume`
    FAILED = "failed"  # for a reason that may pass; `resume` tries again once the job has ended


class Rank(IntEnum):
    """The order in which an origin's waiting rows are taken, lowest first."""

    NEXT = 0  # a redirect hop, or the next identity's turn
    IN_TURN = 1  # a seed, a sitemap's entry, or a list's next page
    SITEMAP = 6  # less one for each level of nesting
    LINKED = 7
    LAST = 8  # a retry


class Sequel(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a list's next page is told of the pages before it."""

    job: str  # a refresh copies the rows of the job before, whose pages it must not be compared with
    items: int = 0  # on all of them
    digest: str = ""  # of the last one's items
    is_guess: bool = False  # nothing said that this page exists


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a row asks for."""

    url: str
    identity: str
    role: Role = Role.PAGE
    parent: str | None = None
    chain: tuple[str, ...] = ()  # the URLs that redirected here
    steps: int = 0  # along a calendar, or down nested sitemaps
    sha256: str | None = None  # from the seed list
    redirected_seed: bool = False  # a seed's redirects, and nothing else, led here
    sequel: Sequel | None = None  # if it is a list's next page
    afresh: bool = False  # a refresh asks for it without conditions
    picture: bool = False  # a list named it as one, or its parent shows it
    cells: str | None = None  # what else that list said of it, as a JSON object
    work: ArchiveWork | None = None  # if an archive is asked in its site's place
    # Only jobs of 0.2.0 and before have these. See `upgrade_rows`.
    with_session: str | None = None  # the link as it was found, if `url` leaves a session id out
    overflow: int = msgspec.field(default=0, name="spare")  # the row stands for its parent's unqueued leads

    @property
    def address(self) -> str:
        """The URL without its route."""
        return self.url.partition("#")[0]


class NewRow(NamedTuple):
    """A row that is yet to be added. Rows with the same key are one page."""

    key: bytes
    rank: int
    depth: int
    target: Target
    state: State = State.WAITING


class QueueRow(NamedTuple):
    """A row as it was read from the frontier."""

    id: int
    state: State
    rank: int
    depth: int
    attempts: int
    target: Target
    request: str | None


@dataclass(slots=True)
class Update:
    """How one row moves on, and the rows that it adds."""

    lease: Lease
    row: QueueRow
    state: State
    rank: int = Rank.LAST
    attempts: int = 0
    outcome: Outcome | None = None
    reason: str | None = None
    request: str | None = None
    leads_to: bytes | None = None
    rows: list[NewRow] = field(default_factory=list)
    outside: int = 0  # links beyond the scope
    left_out: list[LinksLeftOut] = field(default_factory=list)
    scope_host: str | None = None  # a seed redirected there


Encoded = tuple[str, bytes, str, str, int, int, int, bytes]  # a new row as it is stored

_KEYS_PER_QUERY = 5000
_TARGET = msgspec.json.Decoder(Target)
_c = frontier.c
# A row with no final outcome yet, or with links still to follow, counts as `deferred`.
_HAS_WORK = _c.state.in_([State.WAITING.value, State.RELINK.value])
OUTCOME = sa.case((_c.outcome.is_(None) | _HAS_WORK, "deferred"), else_=_c.outcome)
_ROW = (_c.id, _c.state, _c.rank, _c.depth, _c.attempts, _c.target, _c.request)
_AT_ORIGIN = f"SELECT {', '.join(column.name for column in _ROW)} FROM frontier WHERE job = ? AND origin = ?"
_NEXT = f"{_AT_ORIGIN} AND state = ? ORDER BY rank, depth, id LIMIT ?"
_NEW = "frontier (job, key, origin, state, rank, depth, attempts, target)"
_IF_NEARER = f"""
    {plain.replacing("job, key", "depth, target")},
        state = CASE frontier.state WHEN '{State.DONE}' THEN '{State.RELINK}' ELSE frontier.state END
    WHERE excluded.depth < frontier.depth
"""
# A row that was found nearer to a seed while it was being fetched is not done.
_CHANGE = f"""
    UPDATE frontier SET state = CASE WHEN depth < ? THEN '{State.RELINK}' ELSE ? END,
        rank = ?, attempts = ?, outcome = ?, reason = ?, request = ?, leads_to = ?
    WHERE id = ?
"""


def row_key(owner: str, name: str) -> bytes:
    """Return the frontier's key for a page's name and the identity, if any, that asks for it."""
    return hashlib.blake2b(f"{owner}\n{name}".encode(), digest_size=16).digest()


def add(ledger: Snapshot, job: str, entries: Sequence[NewRow]) -> set[str]:
    """Add the entries that are new or nearer to a seed, and return the origins of all."""
    rows = encoded(job, _each_once(entries))
    plain.insert(ledger.sql, _NEW, rows, _IF_NEARER, mostly_new=True)
    return origins_of(rows)


def mark_sequels(ledger: Snapshot, job: str, entries: Iterable[NewRow]) -> None:
    """Tell the rows of next pages what came before, since a link or a refresh may have queued them first."""
    for entry in (each for each in entries if each.target.sequel and not each.target.chain):
        row = (_c.job == job) & (_c.key == entry.key)
        target = _TARGET.decode(ledger.sql.execute(sa.select(_c.target).where(row)).scalar_one())
        if target.sequel is None or target.sequel.job != job:
            marked = msgspec.structs.replace(target, sequel=entry.target.sequel)
            ledger.sql.execute(frontier.update().where(row).values(target=msgspec.json.encode(marked)))


def encoded(job: str, entries: Iterable[NewRow]) -> list[Encoded]:
    """Return the entries as they are stored."""
    encode, origin_of = msgspec.json.encode, urls.origin_of
    return [
        (job, key, origin, str(state), int(rank), depth, 0, encode(target))
        for key, rank, depth, target, state in entries
        for origin in [target.work.lane if target.work else origin_of(target.url)]
    ]


def add_new(ledger: Snapshot, rows: Sequence[Encoded]) -> int:
    """Add the rows whose keys are new, and return how many those were."""
    return plain.insert(ledger.sql, _NEW, rows, plain.IF_NEW)


def origins_of(rows: Iterable[Encoded]) -> set[str]:
    return {row[2] for row in rows}


def _each_once(entries: Sequence[NewRow]) -> Iterable[NewRow]:
    """Merge the entries that have the same key, as if they were added in turn."""
    by_key: dict[bytes, NewRow] = {}
    for entry in entries:
        if entry.depth < (first := by_key.setdefault(entry.key, entry)).depth:
            by_key[entry.key] = first._replace(depth=entry.depth, target=entry.target)
    return by_key.values()


def next_rows(ledger: Snapshot, job: str, origin: str, limit: int) -> list[QueueRow]:
    """Return the rows that an origin is to work on next."""
    for state in (State.WAITING, State.RELINK):
        if found := plain.select(ledger.sql, _NEXT, job, origin, state.value, limit):
            return [_queue_row(row) for row in found]
    return []


def _queue_row(columns: Sequence[Any]) -> QueueRow:
    number, state, rank, depth, attempts, target, request = columns[: len(_ROW)]
    return QueueRow(number, State(state), rank, depth, attempts, _TARGET.decode(target), request)


def depths(ledger: Snapshot, job: str, keys: list[bytes]) -> dict[bytes, int]:
    """Return the depth of each of these keys that is in the frontier."""
    query = "SELECT key, depth FROM frontier WHERE job = ? AND key IN (?)"
    parts = (keys[start : start + _KEYS_PER_QUERY] for start in range(0, len(keys), _KEYS_PER_QUERY))
    return {key: depth for part in parts for key, depth in plain.select(ledger.sql, query, job, part)}


def change(ledger: Snapshot, updates: Sequence[Update]) -> None:
    """Move each row on as its update says."""
    rows = [
        (
            each.row.depth if each.state is State.DONE else 0,
            str(each.state),
            int(each.rank),
            each.attempts,
            each.outcome and str(each.outcome),
            each.reason,
            each.request,
            each.leads_to,
            each.row.id,
        )
        for each in updates
    ]
    plain.change_each(ledger.sql, _CHANGE, rows)


def retarget(ledger: Snapshot, row: int, target: Target) -> None:
    """Replace what a row asks for, to keep how far it has got."""
    ledger.sql.execute(frontier.update().where(_c.id == row).values(target=msgspec.json.encode(target)))


def defer(ledger: Snapshot, job: str, origin: str | None, reason: str) -> None:
    """Leave all that waits at an origin, or in the whole job, for `resume`."""
    # Every visit meets a spent budget. Through the origins, those after the first need not read all rows.
    with_work = sa.select(origins.c.origin).where(origins.c.job == job, origins.c.due_at.is_not(None))
    at = _c.origin.in_(with_work) if origin is None else _c.origin == origin
    statement = frontier.update().where(_c.job == job, at, _c.state == State.WAITING.value)
    ledger.sql.execute(statement.values(state=State.DEFERRED.value, outcome=None, reason=reason))


def reopen(ledger: Snapshot, job: str, states: Sequence[State]) -> bool:
    """Make the rows in these states wait again, and return whether there were any."""
    which = (_c.job == job) & _c.state.in_([state.value for state in states])
    fresh = {"state": State.WAITING.value, "attempts": 0, "outcome": None, "reason": None}
    return ledger.sql.execute(frontier.update().where(which).values(fresh)).rowcount > 0


def upgrade_rows(ledger: Snapshot, job: str) -> None:
    """Rewrite the waiting rows that an earlier release left in forms which the crawl no longer makes.

    A link gets its session id back. A row that stands for a page's unqueued leads gives way to that page,
    whose leads are then read again.
    """
    of_job = _c.job == job
    waiting = sa.select(_c.id, _c.target).where(of_job, _c.state == State.WAITING.value)
    targets = ((number, _TARGET.decode(stored)) for number, stored in ledger.sql.execute(waiting))
    for number, target in [each for each in targets if each[1].overflow or each[1].with_session]:
        if target.with_session:
            as_linked = msgspec.structs.replace(target, url=target.with_session, with_session=None)
            retarget(ledger, number, as_linked)
        else:
            source = frontier.update().where(of_job, _c.request == target.parent)
            ledger.sql.execute(source.values(state=State.RELINK.value))
            ledger.sql.execute(frontier.delete().where(_c.id == number))


def shared_redirects(ledger: Snapshot, job: str) -> list[tuple[QueueRow, QueueRow, bytes]]:
    """Return the rows that redirect to a stop which another had reached first, and which sent it on.

    Each comes with the stop, and the key of where that led.
    """
    stop = frontier.alias()
    query = (
        sa.select(*_ROW, *(stop.c[column.name] for column in _ROW), stop.c.leads_to)
        .join(stop, (stop.c.job == _c.job) & (stop.c.key == _c.leads_to))
        .where(_c.job == job, stop.c.leads_to.is_not(None))
    )
    found = [(_queue_row(row), _queue_row(row[len(_ROW) :]), row[-1]) for row in ledger.sql.execute(query)]
    return [each for each in found if each[1].target.chain and each[1].target.parent != each[0].request]


def chain_end(ledger: Snapshot, job: str, key: bytes, most_hops: int) -> QueueRow | None:
    """Return the row at which the redirects from this one end."""
    for _ in range(most_hops):
        row = ledger.sql.execute(sa.select(*_ROW, _c.leads_to).where(_c.job == job, _c.key == key)).one()
        if row.leads_to is None:
            return _queue_row(row)
        key = row.leads_to
    return None


def redirect_cycles(ledger: Snapshot, job: str) -> list[QueueRow]:
    """Return the rows that redirect to one another. Each was queued alone, so no chain met itself."""
    onward = frontier.alias()
    query = (
        sa.select(*_ROW, _c.key, _c.leads_to)
        .join(onward, (onward.c.job == _c.job) & (onward.c.key == _c.leads_to))
        .where(_c.job == job, onward.c.leads_to.is_not(None))
    )
    unwalked, cyclic = {row.key: row for row in ledger.sql.execute(query)}, []
    while unwalked:
        path = [unwalked.popitem()[1]]
        while path[-1].leads_to in unwalked:
            path.append(unwalked.pop(path[-1].leads_to))
        keys = [row.key for row in path]
        if path[-1].leads_to in keys:
            cyclic += path[keys.index(path[-1].leads_to) :]
    return [_queue_row(row) for row in cyclic]


def tally(ledger: Snapshot, job: str) -> list[tuple[str, str | None, int, str | None]]:
    """Count a job's rows, and return (outcome, reason, count, one of their requests) for each group."""
    outcome = OUTCOME.label("outcome_now")
    query = sa.select(outcome, _c.reason, sa.func.count(), sa.func.max(_c.request)).where(_c.job == job)
    return [
        (name, reason, rows, request)
        for name, reason, rows, request in ledger.sql.execute(query.group_by(outcome, _c.reason))
    ]


def outcomes(ledger: Snapshot, job: str) -> Counter[str]:
    """Count a job's rows by outcome alone."""
    counts: Counter[str] = Counter()
    for outcome, _, count, _ in tally(ledger, job):
        counts[outcome] += count
    return counts


def has_refusals(ledger: Snapshot, job: str) -> bool:
    refused = sa.exists().where(_c.job == job, _c.outcome == Outcome.REFUSED.value)
    return bool(ledger.sql.scalar(sa.select(refused)))


def has_role(ledger: Snapshot, job: str, role: Role) -> bool:
    """Return whether any of a job's rows asks for a file of this role."""
    mark = msgspec.json.encode({"role": role})[1:-1]
    targets = plain.select(ledger.sql, "SELECT target FROM frontier WHERE job = ?", job)
    return any(mark in bytes(target) for (target,) in targets)
