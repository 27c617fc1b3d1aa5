"""Connections and transactions. Writers take turns; readers never wait for them."""

from __future__ import annotations

import importlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import Insert

from collector.credentials import without_credentials
from collector.errors import StorageError
from collector.workspace.ledger import Snapshot, Transaction

MIGRATIONS = Path(__file__).with_name("migrations")
WAIT_FOR_WRITER_SECONDS = 300  # another process may be loading a very long seed list
WAIT_FOR_READERS_SECONDS = 5
_MIGRATING = threading.Lock()  # Alembic keeps its connection in a global


class Database(ABC):
    """The workspace's SQL database, on SQLite or PostgreSQL."""

    engine: sa.Engine

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """Open a connection on which each statement commits by itself."""
        try:
            with self.engine.connect() as sql:
                yield sql
        except sa.exc.DBAPIError as error:
            raise StorageError(f"the ledger cannot be used: {without_credentials(error.orig)}") from error

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        """Open one unchanging view of the workspace."""
        with self.connect() as sql:
            self._begin_reading(sql)
            yield Snapshot(sql)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Open a transaction. It is the only writer until the block ends, so what it reads stays true."""
        with self.connect() as sql:
            self._begin_writing(sql)
            transaction = Transaction(sql)
            yield transaction
            transaction.finish()
            sql.commit()

    def migrate(self) -> None:
        """Bring the tables up to this version's. Alembic is slow to import, so look first."""
        known = sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("*.py"))
        with self.connect() as sql:
            versioned = sa.inspect(sql).has_table("alembic_version")
            current = sql.scalar(sa.text("SELECT version_num FROM alembic_version")) if versioned else None
        if current == known[-1] or self._read_as_it_is(current):
            return
        if current is not None and current not in known:
            raise StorageError("this workspace was written by a newer collector: upgrade to open it")

        from alembic import command, config

        with _MIGRATING, self.write() as transaction:
            settings = config.Config(attributes={"connection": transaction.sql})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")

    def close(self) -> None:
        self.engine.dispose()

    def _read_as_it_is(self, revision: str | None) -> bool:
        """Prepare to read an older database that cannot be written, and return whether this is one."""
        return False

    @abstractmethod
    def rebuild(self, sql: sa.Connection) -> bool:
        """Rewrite the files that held deleted rows. Return False if a reader stands in the way."""

    @abstractmethod
    def _begin_reading(self, sql: sa.Connection) -> None: ...

    @abstractmethod
    def _begin_writing(self, sql: sa.Connection) -> None: ...


def upsert(sql: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Write whole rows, replacing any with the same primary key."""
    if rows:
        sql.execute(_replacing(sql.dialect.name, table), rows)


@cache
def _replacing(dialect: str, table: sa.Table) -> sa.Executable:
    # SQLAlchemy has a class in each dialect for an INSERT that can take ON CONFLICT.
    statement: Insert = importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    values = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)
