"""Mappings that spill into a nameless temporary database, for what a scan must remember of every event."""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from collector.errors import CollectorError

T = TypeVar("T")

MOST_IN_MEMORY = 16_384  # values of one shelf


class ScratchFailed(CollectorError):
    """A fault of this machine, such as a full disk, and not of the evidence."""


class Scratch:
    """A temporary database, which is gone once it is closed."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("PRAGMA journal_mode=OFF")
        self._shelves = 0

    def close(self) -> None:
        self._db.close()

    def shelf(self) -> Shelf[Any]:
        """Return a new, empty mapping."""
        self._shelves += 1
        return Shelf(self._db, f"shelf{self._shelves}")


class Shelf(Generic[T]):
    """A mapping that moves its values to disk when they are many.

    `get` may give the value itself or a copy, so store a value again after changing it.
    """

    def __init__(self, db: sqlite3.Connection, table: str) -> None:
        self._db, self._table = db, table
        self._recent: dict[str, T] = {}
        self._has_spilled = False

    def __setitem__(self, key: str, value: T) -> None:
        self._recent[key] = value
        if len(self._recent) >= MOST_IN_MEMORY:
            self._spill()

    def get(self, key: str) -> T | None:
        if key in self._recent or not self._has_spilled:
            return self._recent.get(key)
        with _on_disk():
            row = self._db.execute(f"SELECT value FROM {self._table} WHERE key = ?", (key,)).fetchone()
        value: T | None = pickle.loads(row[0]) if row else None
        return value

    def pop(self, key: str) -> T | None:
        value = self.get(key)
        self._recent.pop(key, None)
        if value is not None and self._has_spilled:
            with _on_disk():
                self._db.execute(f"DELETE FROM {self._table} WHERE key = ?", (key,))
        return value

    def values(self) -> Iterator[T]:
        """Yield the values in the order of their keys."""
        if not self._has_spilled:
            yield from [self._recent[key] for key in sorted(self._recent)]
            return
        self._spill()
        with _on_disk():
            for (value,) in self._db.execute(f"SELECT value FROM {self._table} ORDER BY key"):
                yield pickle.loads(value)

    def _spill(self) -> None:
        rows = ((key, pickle.dumps(value)) for key, value in self._recent.items())
        with _on_disk():
            self._db.execute(f"CREATE TABLE IF NOT EXISTS {self._table} (key TEXT PRIMARY KEY, value BLOB)")
            self._db.executemany(f"REPLACE INTO {self._table} VALUES (?, ?)", rows)
        self._recent, self._has_spilled = {}, True


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise ScratchFailed(f"cannot use a temporary file (set TMPDIR to move it): {error}") from None
