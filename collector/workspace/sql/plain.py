"""Statements that go straight to the driver, for those that run at every commit of a crawl.

SQLAlchemy takes several times as long over one of them as SQLite does. Write them in SQL that both databases
read, with `?` for a value and `IN (?)` for a list. No types are converted, so pass no enum.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import sqlalchemy as sa

Rows = Sequence[Sequence[object]]

IF_NEW = "ON CONFLICT DO NOTHING"
_MOST_PADDED = 512
_ROWS_A_STATEMENT = (2048, 512, 128, 32, 16, 8, 4, 2, 1)


def select(sql: sa.Connection, text: str, *values: object) -> list[tuple[Any, ...]]:
    """Run a query, and return all its rows."""
    rows: list[tuple[Any, ...]] = _execute(sql, *_with_lists_spread(text, values), fetch=True)
    return rows


def change(sql: sa.Connection, text: str, *values: object) -> int:
    """Run an UPDATE or a DELETE, and return how many rows it met."""
    return int(_execute(sql, *_with_lists_spread(text, values)))


def change_each(sql: sa.Connection, text: str, rows: Rows) -> int:
    """Run a statement once for each row of values, and return how many rows it met in all."""
    return int(_execute(sql, text, rows, many=True)) if rows else 0


def insert(sql: sa.Connection, into: str, rows: Rows, conflict: str = "", *, mostly_new: bool = False) -> int:
    """Insert rows, and return how many were written.

    `into` is a table with its columns, and `conflict` an ON CONFLICT clause. With `mostly_new`, SQLite first
    tries without that clause's update, which is quicker.
    """
    if not rows:
        return 0
    if sql.dialect.name != "sqlite":  # psycopg sends them all in one round trip
        return change_each(sql, f"INSERT INTO {into} VALUES ({_marks(len(rows[0]))}) {conflict}", rows)
    if mostly_new and _insert_in_sqlite(sql, into, rows, IF_NEW) == len(rows):
        return len(rows)
    return _insert_in_sqlite(sql, into, rows, conflict)


def replacing(key: str, columns: str) -> str:
    """Return the ON CONFLICT clause by which a new row's values take the place of an old one's."""
    new = ", ".join(f"{column} = excluded.{column}" for column in columns.split(", "))
    return f"ON CONFLICT ({key}) DO UPDATE SET {new}"


def _insert_in_sqlite(sql: sa.Connection, into: str, rows: Rows, conflict: str) -> int:
    """Insert many rows with each statement, since every statement must wait for the interpreter's lock."""
    width, done, inserted = len(rows[0]), 0, 0
    for count in _ROWS_A_STATEMENT:
        while len(rows) - done >= count:
            values = list(chain.from_iterable(rows[done : done + count]))
            inserted += _execute(sql, _sqlite_insert(into, width, count, conflict), values)
            done += count
    return inserted


@lru_cache(maxsize=256)
def _sqlite_insert(into: str, width: int, count: int, conflict: str) -> str:
    # An error undoes the whole transaction. OR FAIL spares SQLite copying pages to undo one statement.
    return f"INSERT OR FAIL INTO {into} VALUES {','.join([f'({_marks(width)})'] * count)} {conflict}"


def _with_lists_spread(text: str, values: Sequence[object]) -> tuple[str, Sequence[object]]:
    """Return the statement with a mark for each item of its lists, and the values as one flat list."""
    flat: list[object] = []
    lengths = []
    for value in values:
        if isinstance(value, list):
            # Few lengths make few statements to prepare. No value is equal to NULL.
            length = len(value) if len(value) > _MOST_PADDED else 1 << (len(value) - 1).bit_length()
            flat += value + [None] * (length - len(value))
            lengths.append(length)
        else:
            flat.append(value)
    return _with_list_marks(text, *lengths), flat


@lru_cache(maxsize=256)
def _with_list_marks(text: str, *lengths: int) -> str:
    return text.replace("IN (?)", "IN ({})").format(*map(_marks, lengths))


def _marks(count: int) -> str:
    return ",".join("?" * count)


def _execute(sql: sa.Connection, text: str, values: Any, *, fetch: bool = False, many: bool = False) -> Any:
    if sql.dialect.name != "sqlite":
        text = text.replace("?", "%s")  # psycopg's mark for a value
    try:
        cursor = sql.connection.cursor()
        (cursor.executemany if many else cursor.execute)(text, values)
        return cursor.fetchall() if fetch else cursor.rowcount
    except sql.dialect.loaded_dbapi.Error as error:
        raise sa.exc.DBAPIError(text, None, error) from error
