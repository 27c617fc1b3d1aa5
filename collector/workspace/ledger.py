"""Appending to the ledger, and reading it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any, Protocol, TypeVar, cast

import sqlalchemy as sa

from collector.ledger import codec
from collector.ledger.events import Conclusion, Event, PageExtracted
from collector.workspace.sql import plain
from collector.workspace.sql.tables import events

E = TypeVar("E", bound=Event)
C = TypeVar("C", bound=Conclusion)

_IDS_A_QUERY = 500
_EVENTS = f"events (seq, body, {', '.join(codec.Columns._fields)})"


class Snapshot:
    """The workspace as it stood at one moment. Only this package uses `sql`."""

    def __init__(self, sql: sa.Connection) -> None:
        self.sql = sql

    def page(
        self, family: type[E], job: str | None = None, *, after: int = 0, limit: int = 500
    ) -> list[tuple[int, E]]:
        """Return the next events of a family, with their numbers, in ledger order."""
        of_job, jobs = ("", []) if job is None else ("AND job = ?", [job])
        query = f"SELECT seq, body FROM events WHERE kind = ? {of_job} AND seq > ? ORDER BY seq LIMIT ?"
        rows = []
        for kind in codec.kinds_of(family):  # one query a kind, so that each reads its index in order
            rows += plain.select(self.sql, query, kind.kind(), *jobs, after, limit)
        return [(seq, cast(E, codec.decode(body))) for seq, body in sorted(rows)[:limit]]

    def stream(self, family: type[E], job: str | None = None) -> Iterator[E]:
        """Yield all events of a family in ledger order, a page at a time."""
        return (event for _, event in self.numbered(family, job))

    def numbered(self, family: type[E], job: str | None = None) -> Iterator[tuple[int, E]]:
        """Yield what `stream` does, with each event's number."""
        after = 0
        while found := self.page(family, job, after=after):
            yield from found
            after = found[-1][0]

    def latest(self, kind: type[E], job: str) -> E | None:
        """Return the job's last event of this kind."""
        return self.numbered_latest(kind, job)[1]

    def numbered_latest(self, kind: type[E], job: str) -> tuple[int, E | None]:
        """Return the job's last event of this kind with its number, or 0 and None.

        Numbers tell which event came first, and times do not, because clocks get reset.
        """
        query = "SELECT seq, body FROM events WHERE kind = ? AND job = ? ORDER BY seq DESC LIMIT 1"
        for seq, body in plain.select(self.sql, query, kind.kind(), job):
            return seq, cast(E, codec.decode(body))
        return 0, None

    def number_of(self, event: Event) -> int:
        """Return the place in the ledger of an event that has an id."""
        query = "SELECT max(seq) FROM events WHERE ref = ? AND kind = ?"
        return next(number or 0 for (number,) in plain.select(self.sql, query, event.id, event.kind()))

    def size(self) -> int:
        """Return the number of events."""
        return next((count for (count,) in plain.select(self.sql, "SELECT events FROM counter")), 0)

    def bodies(self, kind: type[Event]) -> tuple[bytes, ...]:
        """Return every event of a rare kind, undecoded."""
        rows = plain.select(self.sql, "SELECT body FROM events WHERE kind = ?", kind.kind())
        return tuple(body for (body,) in rows)

    def about(self, family: type[E], ref: str) -> Iterator[E]:
        """Yield the events of a family with this id, newest first."""
        rows = plain.select(self.sql, "SELECT body FROM events WHERE ref = ? ORDER BY seq DESC", ref)
        found = (codec.decode(body) for (body,) in rows)
        return (event for event in found if isinstance(event, family))

    def find(self, family: type[E], ref: str) -> E | None:
        """Return the newest event of a family with this id."""
        return next(self.about(family, ref), None)

    def find_all(self, family: type[E], refs: Iterable[str]) -> dict[str, E]:
        """Return, by id, the newest event of a family for each of many ids."""
        return dict(self.about_all(family, refs))

    def about_all(self, family: type[E], refs: Iterable[str]) -> list[tuple[str, E]]:
        """Return every event of a family that has one of many ids, with that id, oldest first."""
        kinds, wanted, rows = {kind.kind() for kind in codec.kinds_of(family)}, list(refs), list[Any]()
        for start in range(0, len(wanted), _IDS_A_QUERY):
            query = "SELECT seq, kind, ref, body FROM events WHERE ref IN (?)"
            rows += (
                row
                for row in plain.select(self.sql, query, wanted[start : start + _IDS_A_QUERY])
                if row[1] in kinds
            )
        return [(ref, cast(E, codec.decode(body))) for _, _, ref, body in sorted(rows)]

    def during(self, family: type[E], job: str, ref: str) -> Iterator[E]:
        """Yield the events of a family that were logged while the request with this id was open."""
        numbers = sa.select(sa.func.min(events.c.seq), sa.func.max(events.c.seq)).where(events.c.ref == ref)
        first, last = self.sql.execute(numbers.where(events.c.kind != PageExtracted.kind())).one()
        kinds = [kind.kind() for kind in codec.kinds_of(family)]
        query = sa.select(events.c.body).where(
            events.c.kind.in_(kinds), events.c.job == job, events.c.seq.between(first, last)
        )
        return (cast(E, codec.decode(body)) for body in self.sql.scalars(query.order_by(events.c.seq)).all())

    def about_urls(self, family: type[C], wanted: Collection[str]) -> list[C]:
        """Return every conclusion filed under these URLs' keys, in any job, oldest first."""
        keys = [codec.url_key(url) for url in wanted]
        rows = plain.select(self.sql, "SELECT seq, body FROM events WHERE url_key IN (?)", keys)
        about = (codec.decode(body) for _, body in sorted(rows))
        return [event for event in about if isinstance(event, family)]


class Draft(Protocol):
    """Rows that are changed in memory, and written once."""

    def __init__(self, ledger: Snapshot) -> None: ...

    def save(self) -> None: ...


D = TypeVar("D", bound=Draft)


class Transaction(Snapshot):
    """A snapshot that may also write. What it logs is numbered and committed together."""

    def __init__(self, sql: sa.Connection) -> None:
        super().__init__(sql)
        self.pending: list[Event] = []
        self._drafts: dict[type[Any], Any] = {}

    def draft(self, kind: type[D]) -> D:
        """Return this transaction's one draft of a kind, however many steps work on it."""
        if kind not in self._drafts:
            self._drafts[kind] = kind(self)
        return cast(D, self._drafts[kind])

    def finish(self) -> None:
        """Write the drafts and the logged events, just before the commit."""
        for draft in self._drafts.values():
            draft.save()
        self.write_events()

    def log(self, *new: Event) -> None:
        """Append events to the ledger when the transaction commits."""
        self.pending.extend(new)

    def write_events(self) -> None:
        """Make the events logged so far readable inside the transaction."""
        if not self.pending:
            return
        numbered = enumerate(self.pending, self.size() + 1)
        rows = [(number, codec.encode(event), *codec.columns(event)) for number, event in numbered]
        plain.insert(self.sql, _EVENTS, rows)
        plain.change(self.sql, "UPDATE counter SET events = events + ?", len(rows))
        self.pending.clear()
