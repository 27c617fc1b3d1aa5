"""Locks in a cluster: leases by the database's clock, which a thread renews.

A process that is killed, frozen or cut off loses all its locks together, when another finds them lapsed.
It stops trusting them sooner, by its own clocks. So by the time that anyone takes over, the old
holder can no longer send. The table of locks is called `holds`.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from collector import clock
from collector.errors import LeaseLost, StorageError
from collector.workspace.ledger import Snapshot
from collector.workspace.locks import Taken
from collector.workspace.sql import plain
from collector.workspace.sql.database import Database
from collector.workspace.sql.tables import holders, holds

LAPSE_SECONDS = 15.0
TRUST_SECONDS = 5.0  # the rest is for a request to leave and to arrive: see crawl/wire/connection.py
_RENEW_SECONDS = 1.0

_NOW = sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
_LAPSE = holders.delete().where(holders.c.until < _NOW)  # its locks go with it
_HOLDER = "SELECT holder FROM holds WHERE name = ?"
_RENEW = (
    holders.update()
    .where(holders.c.id == sa.bindparam("holder"))
    .values(until=_NOW + LAPSE_SECONDS)
    .returning(_NOW)
)


@dataclass
class _Holder:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    renewed: tuple[float, float] = (0.0, 0.0)
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def is_trusted(self) -> bool:
        """Whether it was renewed lately, by both clocks: one can be set back, and one stops in sleep."""
        silent = max(time.time() - self.renewed[0], time.monotonic() - self.renewed[1])
        return silent < TRUST_SECONDS and not self.ended.is_set()


class SharedLocks:
    """The `Locks` of a cluster."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._holder: _Holder | None = None
        self._ours: dict[str, _Holder] = {}
        self._changing = threading.RLock()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self._changing:
            holder = self._take(name)
        try:
            yield
            self.check(name)  # work that was done without the lock must not pass for finished
        finally:
            with self._changing:
                self._let_go(name, holder)

    def is_locked(self, name: str) -> bool:
        with self._db.connect() as sql:
            sql.execute(_LAPSE)
            return bool(plain.select(sql, _HOLDER, name))

    def check(self, name: str, ledger: Snapshot | None = None) -> None:
        holder = self._ours.get(name)
        if holder and ledger is not None and plain.select(ledger.sql, _HOLDER, name) != [(holder.id,)]:
            holder.ended.set()
        if not (holder and (holder.is_trusted or self._renew(holder))):
            raise LeaseLost(
                f"this process was out of touch with the database for {LAPSE_SECONDS:g} s, "
                "so others may have taken over its work"
            )

    def forget(self, name: str) -> None:
        pass

    def _take(self, name: str) -> _Holder:
        if name in self._ours:
            raise Taken(name)
        holder = self._holder if self._holder and self._renew(self._holder) else self._enrol()
        with self._db.connect() as sql:
            sql.execute(_LAPSE)
            taking = insert(holds).values(name=name, holder=holder.id).on_conflict_do_nothing()
            is_ours = sql.scalar(taking.returning(holds.c.name)) is not None
        if not is_ours:
            self._let_go(name, holder)
            raise Taken(name)
        self._ours[name] = holder
        return holder

    def _let_go(self, name: str, holder: _Holder) -> None:
        self._ours.pop(name, None)
        try:
            with self._db.connect() as sql:
                sql.execute(holds.delete().where(holds.c.name == name, holds.c.holder == holder.id))
        except StorageError:
            holder.ended.set()  # or the name would be renewed for ever
        if holder not in self._ours.values():
            holder.ended.set()

    def _enrol(self) -> _Holder:
        self._holder = holder = _Holder()
        with self._db.connect() as sql:
            sql.execute(holders.insert().values(id=holder.id, until=_NOW + LAPSE_SECONDS))
        self._renew(holder)
        threading.Thread(target=self._keep_renewing, args=(holder,), name="locks", daemon=True).start()
        return holder

    def _keep_renewing(self, holder: _Holder) -> None:
        while not holder.ended.wait(_RENEW_SECONDS):
            with suppress(StorageError):
                self._renew(holder)

    def _renew(self, holder: _Holder) -> bool:
        if holder.ended.is_set():
            return False
        with self._db.connect() as sql:
            asked = time.time(), time.monotonic()
            told = sql.scalar(_RENEW, {"holder": holder.id})
            if told is None:
                holder.ended.set()
                return False
            clock.follow(asked[0], told, time.time())
        holder.renewed = asked
        return True


def count_locked(db: Database, prefix: str) -> int:
    """Return how many names that start with this prefix are locked."""
    with db.connect() as sql:
        sql.execute(_LAPSE)
        query = sa.select(sa.func.count()).where(holds.c.name.startswith(prefix, autoescape=True))
        return sql.scalar(query) or 0
