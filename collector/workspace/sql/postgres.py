"""The store of a cluster: PostgreSQL. As on SQLite, one writer at a time has the workspace to itself."""

from __future__ import annotations

import time

import sqlalchemy as sa
from psycopg import Connection
from psycopg.errors import LockNotAvailable

from collector.errors import UsageError
from collector.workspace.sql.database import WAIT_FOR_READERS_SECONDS, WAIT_FOR_WRITER_SECONDS, Database

OLDEST_VERSION = 13  # for pg_current_xact_id
STALLED_SECONDS = 10  # a writer that is silent for this long inside a transaction is cut off
_CONNECTING = {
    "autocommit": True,
    "application_name": "collector",
    "connect_timeout": 10,
    # Without these, a process that is cut off waits for hours on an answer that will never come.
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
WRITER_LOCK = 0x636F6C6D  # an advisory lock, which a write transaction holds until it ends
_BEGIN_WRITING = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '{STALLED_SECONDS}s';
    SET LOCAL lock_timeout = '2s';
    SELECT pg_advisory_xact_lock({WRITER_LOCK});
    SET LOCAL lock_timeout = 0
"""
# The timeout above misses a client that froze in the middle of a pipeline of statements.
_CUT_OFF_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {WRITER_LOCK} AND granted AND datname = current_database()
      AND wait_event_type = 'Client' AND state_change < now() - interval '{STALLED_SECONDS}s'
"""
_OLDER_READERS = sa.text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND age(backend_xmin) > age(CAST(CAST(:since AS xid8) AS xid))
""")


def _check_version(connection: Connection, _record: object) -> None:
    """Refuse an old server at once. Otherwise it would first fail in the middle of an erasure."""
    if (major := connection.info.server_version // 10_000) < OLDEST_VERSION:
        raise UsageError(f"the database is PostgreSQL {major}, and a cluster needs {OLDEST_VERSION} or later")


class Postgres(Database):
    """The `Database` of a cluster."""

    def __init__(self, url: str) -> None:
        try:
            address = sa.make_url(url).set(drivername="postgresql+psycopg")
        except (sa.exc.ArgumentError, ValueError):
            raise UsageError("COLLECTOR_DATABASE_URL cannot be read: check its host and port") from None
        self.engine = sa.create_engine(
            address,
            connect_args=_CONNECTING,
            max_overflow=-1,
            hide_parameters=True,
            pool_pre_ping=True,  # a restart or the server's idle limit may have ended a pooled connection
        )
        sa.event.listen(self.engine, "connect", _check_version)

    def rebuild(self, sql: sa.Connection) -> bool:
        """Rewrite the tables that held deleted rows, once no older snapshot can see those rows."""
        since = sql.scalar(sa.text("SELECT CAST(pg_current_xact_id() AS text)"))
        deadline = time.monotonic() + WAIT_FOR_READERS_SECONDS
        while sql.scalar(_OLDER_READERS, {"since": since}):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        sql.exec_driver_sql("VACUUM FULL records, labels, model_calls")
        return True

    def _begin_reading(self, sql: sa.Connection) -> None:
        sql.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _begin_writing(self, sql: sa.Connection) -> None:
        deadline = time.monotonic() + WAIT_FOR_WRITER_SECONDS
        while True:
            try:
                sql.exec_driver_sql(_BEGIN_WRITING)
                return
            except sa.exc.OperationalError as error:
                if not isinstance(error.orig, LockNotAvailable) or time.monotonic() > deadline:
                    raise
            sql.rollback()
            sql.exec_driver_sql(_CUT_OFF_STALLED)
