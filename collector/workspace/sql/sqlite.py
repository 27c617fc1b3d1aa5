"""The store of one machine: a SQLite file."""

from __future__ import annotations

import os
import sqlite3
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakSet

import sqlalchemy as sa

from collector.errors import StorageError
from collector.workspace import agent_rows
from collector.workspace.sql.database import WAIT_FOR_READERS_SECONDS, WAIT_FOR_WRITER_SECONDS, Database

_DURABLE = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",  # on macOS, fsync alone leaves the data in the drive's cache
    "wal_autocheckpoint=4000",  # pages; the same few are written again and again
    "secure_delete=ON",  # an erased record must not linger in free pages
    "cache_size=-32000",  # KB at most. With the usual 2,000, a large job's indexes are read again and again.
)
# 0003 lacks the table `labels`, which no reader asks for until a label is logged. Both lack the agents' rows.
_READABLE_AS_IT_IS = ("0003", "0004")
_WITH_AGENT_ROWS = """
    CREATE TEMP VIEW frontier AS SELECT * FROM main.frontier
    UNION ALL SELECT * FROM agent_rows WHERE job NOT IN (SELECT job FROM main.frontier)
"""


class _Connection(sqlite3.Connection):
    """Closes its cursors at a rollback, with which every use of a connection ends.

    A scan that was cut short would keep its snapshot: the next user would read the past, and could not write.
    """

    @cached_property
    def _cursors(self) -> WeakSet[sqlite3.Cursor]:
        return WeakSet()

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]  # it takes no factory
        self._cursors.add(cursor := super().cursor())
        return cursor

    def rollback(self) -> None:
        for cursor in list(self._cursors):
            cursor.close()
        super().rollback()


class Sqlite(Database):
    """The `Database` of one machine."""

    def __init__(self, file: Path) -> None:
        self._file = file.absolute()
        self._is_read_only = not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK))
        self._missing_rows: list[agent_rows.Row] = []
        # A reader that holds no lock must look afresh each time whether someone is writing.
        pool: dict[str, Any] = (
            {"poolclass": sa.NullPool}
            if self._is_read_only
            else {"max_overflow": -1, "pool_use_lifo": True}  # the last to write has the only valid cache
        )
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(file)), creator=self._connect, hide_parameters=True, **pool
        )

    def rebuild(self, sql: sa.Connection) -> bool:
        """Rewrite the file and empty the write-ahead log, which can hold copies of deleted rows too."""
        sql.exec_driver_sql("VACUUM")
        sql.exec_driver_sql(f"PRAGMA busy_timeout={WAIT_FOR_READERS_SECONDS * 1000:.0f}")
        is_busy = sql.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        sql.exec_driver_sql(f"PRAGMA busy_timeout={WAIT_FOR_WRITER_SECONDS * 1000}")
        return not is_busy

    def _read_as_it_is(self, revision: str | None) -> bool:
        if not (self._is_read_only and revision in _READABLE_AS_IT_IS):
            return False
        with self.read() as ledger:
            self._missing_rows = agent_rows.rows_of(agent_rows.earlier_events(ledger))
        return True

    def _begin_reading(self, sql: sa.Connection) -> None:
        sql.exec_driver_sql("BEGIN")

    def _begin_writing(self, sql: sa.Connection) -> None:
        if self._is_read_only:
            raise StorageError(f"cannot write to {self._file.parent}: it is read-only")
        sql.exec_driver_sql("BEGIN IMMEDIATE")

    def _connect(self) -> sqlite3.Connection:
        options, pragmas = self._without_writing() if self._is_read_only else ("", _DURABLE)
        connection = sqlite3.connect(
            f"{self._file.as_uri()}?{options}",
            uri=True,
            timeout=WAIT_FOR_WRITER_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
            factory=_Connection,
        )
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        if self._missing_rows:
            _show_in_frontier(connection, self._missing_rows)
        return connection

    def _without_writing(self) -> tuple[str, tuple[str, ...]]:
        """Return the options and pragmas that open a read-only file.

        SQLite reads a write-ahead log through an index file beside it, which cannot be made here.
        """
        if not Path(f"{self._file}-wal").exists():
            return "immutable=1", ()
        if Path(f"{self._file}-shm").exists():
            return "mode=ro", ()
        return "mode=ro&vfs=unix-none", ("locking_mode=EXCLUSIVE",)  # the index is then kept in memory


def _show_in_frontier(connection: sqlite3.Connection, rows: list[agent_rows.Row]) -> None:
    """Let this connection see the rows that the migration would add, without writing to the file."""
    connection.execute("PRAGMA temp_store=MEMORY")
    connection.execute("CREATE TEMP TABLE agent_rows AS SELECT * FROM main.frontier WHERE 0")
    connection.execute("CREATE UNIQUE INDEX temp.agent_rows_by_key ON agent_rows (job, key)")
    into, marks = f"agent_rows AS frontier ({agent_rows.COLUMNS})", ",".join("?" * len(rows[0]))
    connection.executemany(f"INSERT INTO {into} VALUES ({marks}) {agent_rows.IF_KNOWN}", rows)
    connection.execute("UPDATE agent_rows SET id = rowid")
    connection.execute(_WITH_AGENT_ROWS)
