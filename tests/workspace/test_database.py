import fcntl
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from collector.errors import StorageError, UsageError
from collector.workspace.core import Workspace
from collector.workspace.locks import FileLocks, Taken
from collector.workspace.sql.tables import metadata
from tests.support.crawls import crawl
from tests.support.web import page


def test_the_migrations_make_exactly_the_declared_tables(tmp_path):
    with Workspace(tmp_path, create=True).db.read() as ledger:
        assert compare_metadata(MigrationContext.configure(ledger.sql), metadata) == []


def test_a_workspace_from_a_newer_version_is_refused(tmp_path):
    Workspace(tmp_path, create=True).close()
    with sqlite3.connect(tmp_path / "ledger.sqlite") as ledger:
        ledger.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer collector"):
        Workspace(tmp_path)


def test_a_ledger_that_is_no_database_gets_a_clear_error(tmp_path):
    (tmp_path / "ledger.sqlite").write_text("not a database" * 100)
    with pytest.raises(StorageError, match="ledger cannot be used"):
        Workspace(tmp_path)


def test_reading_makes_no_workspace(collection):
    with pytest.raises(UsageError, match="no workspace"):
        collection.jobs()
    assert not collection.path.exists()


def test_only_the_owner_can_read_a_workspace(web, collection):
    crawl(collection, web.site({"/": page()}).url())
    paths = [collection.path, *collection.path.rglob("*")]
    assert [path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_the_loser_of_a_race_for_a_lock_is_told_so_and_does_not_wait(tmp_path):
    loser, has_looked, has_lost = FileLocks(tmp_path), Event(), Event()

    def look_then_stall(name):
        is_locked = FileLocks.is_locked(loser, name)
        has_looked.set()
        has_lost.wait()
        return is_locked

    def lose():
        with loser.lock("job"):
            pass

    loser.is_locked = look_then_stall
    with ThreadPoolExecutor(1) as thread, ExitStack() as winner:
        with (tmp_path / "job").open("w") as onlooker:
            fcntl.flock(onlooker, fcntl.LOCK_SH)  # as `is_locked` does, which must not count as a holder
            losing = thread.submit(lose)
            has_looked.wait()
        winner.enter_context(FileLocks(tmp_path).lock("job"))
        has_lost.set()
        assert isinstance(losing.exception(timeout=20), Taken)
