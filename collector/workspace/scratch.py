"""Collections that lie in nameless temporary files, for what a scan must remember of every event or row.

Each file is gone once its collection is.
"""

from __future__ import annotations

import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import msgspec

from collector.errors import CollectorError

T = TypeVar("T")
K = TypeVar("K", bound=int | str)

MOST_IN_MEMORY = 16_384  # values of one shelf


class ScratchFailed(CollectorError):
    """A fault of this machine, such as a full disk, and not of the evidence."""


class Shelf(Generic[T]):
    """A mapping that moves its values to disk when they are many.

    `get` may give the value itself or a copy, so store a value again after changing it.
    """

    def __init__(self) -> None:
        self._recent: dict[str, T] = {}
        self._db: sqlite3.Connection | None = None

    def __setitem__(self, key: str, value: T) -> None:
        self._recent[key] = value
        if len(self._recent) >= MOST_IN_MEMORY:
            self._spill()

    def get(self, key: str) -> T | None:
        if key in self._recent or self._db is None:
            return self._recent.get(key)
        rows = _run(self._db, "SELECT value FROM shelf WHERE key = ?", key)
        value: T | None = pickle.loads(rows[0][0]) if rows else None
        return value

    def setdefault(self, key: str, value: T) -> T:
        """Return a key's value, after giving it this one if it had none."""
        if (earlier := self.get(key)) is not None:
            return earlier
        self[key] = value
        return value

    def pop(self, key: str) -> T | None:
        value = self.get(key)
        self._recent.pop(key, None)
        if value is not None and self._db:
            _run(self._db, "DELETE FROM shelf WHERE key = ?", key)
        return value

    def values(self) -> Iterator[T]:
        """Yield the values in the order of their keys."""
        if self._db is None:
            yield from [self._recent[key] for key in sorted(self._recent)]
            return
        self._spill()
        with _on_disk():
            for (value,) in self._db.execute("SELECT value FROM shelf ORDER BY key"):
                yield pickle.loads(value)

    def _spill(self) -> None:
        rows = ((key, pickle.dumps(value)) for key, value in self._recent.items())
        with _on_disk():
            self._db = self._db or _database(self, "shelf (key TEXT PRIMARY KEY, value BLOB)")
            self._db.executemany("REPLACE INTO shelf VALUES (?, ?)", rows)
        self._recent = {}


class Groups(Generic[K]):
    """Gathers the numbers that were paired with each key, by sorting the pairs on disk.

    A number, like a key that is one, must fit in a signed 64-bit integer.
    """

    def __init__(self, pairs: Iterable[tuple[K, int]], *, fewest: int = 1) -> None:
        """Only the keys that are in at least `fewest` pairs are kept."""
        with _on_disk():
            self._db = _database(self, "pairs (key, number)", "groups (key PRIMARY KEY, numbers)")
            self._db.executemany("INSERT INTO pairs VALUES (?, ?)", pairs)
            gathered = "SELECT key, '[' || group_concat(number) || ']' FROM pairs GROUP BY key"
            self._db.execute(f"INSERT INTO groups {gathered} HAVING count(*) >= ?", (fewest,))
            self._db.execute("DROP TABLE pairs")
            self._db.commit()

    def of(self, key: K) -> list[int]:
        """Return a key's distinct numbers, the least first."""
        rows = _run(self._db, "SELECT numbers FROM groups WHERE key = ?", key)
        return _distinct(rows[0][0]) if rows else []

    def __iter__(self) -> Iterator[tuple[K, list[int]]]:
        """Yield each key, in order, with its numbers as `of` gives them."""
        with _on_disk():
            for key, numbers in self._db.execute("SELECT key, numbers FROM groups ORDER BY key"):
                yield key, _distinct(numbers)


def _distinct(numbers: str) -> list[int]:
    return sorted(set(msgspec.json.decode(numbers)))


def _database(owner: object, *tables: str) -> sqlite3.Connection:
    db = sqlite3.connect("", check_same_thread=False)
    weakref.finalize(owner, db.close)
    db.execute("PRAGMA journal_mode=OFF")
    db.execute("PRAGMA auto_vacuum=FULL")  # a table that is dropped gives its room back
    for table in tables:
        db.execute(f"CREATE TABLE {table}")
    return db


def _run(db: sqlite3.Connection, statement: str, key: int | str) -> list[Any]:
    with _on_disk():
        return db.execute(statement, (key,)).fetchall()


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise ScratchFailed(f"cannot use a temporary file (set TMPDIR to move it): {error}") from None
