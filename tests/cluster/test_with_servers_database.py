"""Connections to PostgreSQL that have died, and servers that are too old."""

from contextlib import closing

import psycopg
import pytest

from collector.errors import UsageError
from collector.workspace.core import Workspace
from collector.workspace.sql import postgres


def test_a_connection_that_died_while_idle_is_replaced(opened, environment):
    with opened.read() as ledger:
        size = ledger.size()
    with psycopg.connect(environment["COLLECTOR_DATABASE_URL"]) as other:
        ended = other.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
            "WHERE application_name = 'collector' AND datname = current_database()"
        ).fetchall()
    assert ended
    with opened.read() as ledger:
        assert ledger.size() == size


def test_a_server_that_is_too_old_is_refused_at_once(environment, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres, "OLDEST_VERSION", 99)
    with pytest.raises(UsageError, match="needs 99 or later"), closing(Workspace(tmp_path / "collection")):
        pass
