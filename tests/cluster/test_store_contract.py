"""What the package relies on, of SQLite and of PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from collector.errors import StorageError
from collector.ledger.events import JobResumed
from collector.policy.outcomes import RefusalInForce
from collector.values import Outcome
from collector.workspace import erasure, frontier, origins, scans, traffic, writers
from collector.workspace.core import Workspace
from collector.workspace.frontier import NewRow, Rank, State, Target, Update
from collector.workspace.locks import Taken
from collector.workspace.sql.tables import metadata

ORIGIN = "http://a.localhost"


def test_the_migrations_make_exactly_the_declared_tables(workspace):
    workspace.db.migrate()  # a second time
    with workspace.read() as ledger:
        assert compare_metadata(MigrationContext.configure(ledger.sql), metadata) == []


def test_workspaces_can_be_made_in_several_threads_at_once(tmp_path):
    def made(name):
        with closing(Workspace(tmp_path / name, create=True)) as workspace, workspace.read() as ledger:
            assert compare_metadata(MigrationContext.configure(ledger.sql), metadata) == []
            return scans.collection_id(ledger)

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(made, "abcd"))) == 4


def test_tables_from_a_newer_version_are_refused(workspace):
    with workspace.write() as transaction:
        transaction.sql.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StorageError, match="newer collector"):
        Workspace(workspace.path)


def test_writers_take_turns_and_events_have_no_gaps(workspace):
    def append(_):
        with workspace.write() as transaction:
            transaction.log(JobResumed(job=str(transaction.size() + 1)))

    with pytest.raises(ZeroDivisionError), workspace.write() as transaction:
        transaction.log(JobResumed(job="undone"))
        transaction.write_events()
        raise ZeroDivisionError
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(append, range(40)))
    with workspace.read() as ledger:
        assert [(seq, row.job) for seq, _, row in scans.event_rows(ledger)] == [
            (n, str(n)) for n in range(1, 41)
        ]


def test_a_reader_sees_one_state_and_holds_up_no_writer(workspace):
    with workspace.read() as ledger:
        assert ledger.size() == 0
        with workspace.write() as transaction:
            transaction.log(JobResumed(job="job"))
        assert ledger.latest(JobResumed, "job") is None
    with workspace.read() as ledger:
        assert ledger.latest(JobResumed, "job")


def test_a_page_is_queued_once_at_its_least_depth(workspace):
    def found(depth):
        return NewRow(b"\0key", Rank.IN_TURN, depth, Target(f"{ORIGIN}/", "main"))

    with workspace.write() as transaction:
        ledger = transaction
        frontier.add(ledger, "job", [found(3), found(2), found(4)])
        (row,) = frontier.next_rows(ledger, "job", ORIGIN, 10)
        frontier.change(
            ledger,
            [
                Update(
                    origins.Lease("job", ORIGIN, 0),
                    row,
                    State.DONE,
                    Rank.LAST,
                    1,
                    Outcome.FETCHED,
                    None,
                    "request",
                )
            ],
        )
        assert (row.depth, frontier.tally(ledger, "job")) == (2, [("fetched", None, 1, "request")])
        frontier.add(ledger, "job", [found(1)])
        assert [(row.state, row.depth) for row in frontier.next_rows(ledger, "job", ORIGIN, 10)] == [
            ("relink", 1)
        ]


def test_a_lease_is_one_writers_until_that_writer_is_removed(workspace):
    with workspace.write() as transaction:
        ledger = transaction
        origins.wake(ledger, "job", [ORIGIN], 5.25)
        origins.wake(ledger, "job", [ORIGIN], 9.0)
        assert origins.upcoming(ledger, "job", 10) == [(ORIGIN, 5.25)]
        stale, _ = origins.take(ledger, "job", [ORIGIN, "https://unknown.example"], "first")[ORIGIN]
        traffic.open_requests(ledger, [traffic.Flight("request", "job", "a.localhost", "first", 0)])
        assert origins.take(ledger, "job", [ORIGIN], "second") == {}
        assert writers.remove(ledger, "first", 6.0) == ["request"]
        lease, _ = origins.take(ledger, "job", [ORIGIN], "second")[ORIGIN]
        assert origins.still_held(ledger, [stale, lease]) == {lease}
        assert [origins.release(ledger, each, 7.0, 0, 0) for each in (stale, lease)] == [False, True]
        assert origins.due_and_holder(ledger, "job", ORIGIN) == (None, None)


def test_pace_usage_and_refusals_come_back_as_saved(workspace):
    refusal = RefusalInForce("Bot", "job", "request")
    for _ in range(2):
        with workspace.write() as transaction:
            state = traffic.Traffic.of(transaction, "job", ["host"])
            state.pace["host"].pause_until(1798759510.123456)
            state.usage["job", "host"].bytes += 2**40
            state.usage["job", "host"].note_refused("main")
            traffic.add_refusal(transaction, [f"{ORIGIN}/"], refusal)
    with workspace.write() as ledger:
        again = traffic.Traffic.of(ledger, "job", ["host"])
        assert (again.pace, again.usage) == (state.pace, state.usage)
        assert again.usage["job", "host"].bytes == 2**41
        assert traffic.refusals_in_force(ledger, {url: [url] for url in [f"{ORIGIN}/"]}) == {
            f"{ORIGIN}/": [refusal]
        }


def test_a_name_is_held_once(workspace):
    other = Workspace(workspace.path)
    with workspace.lock("job"):
        assert (other.is_locked("job"), other.is_locked("another")) == (True, False)
        for each in (workspace, other):
            with pytest.raises(Taken), each.lock("job"):
                pass
    with other.lock("job"):
        assert workspace.is_locked("job")
    assert not workspace.is_locked("job")
    other.close()


def test_an_erasure_is_not_finished_while_a_reader_can_see_the_rows(workspace, monkeypatch):
    monkeypatch.setattr(f"{type(workspace.db).__module__}.WAIT_FOR_READERS_SECONDS", 0.01)
    with workspace.read() as ledger:
        ledger.size()
        with workspace.write() as transaction:
            transaction.log(JobResumed(job="job"))
        with pytest.raises(StorageError, match="another process is reading"):
            erasure.scrub(workspace.db)
    erasure.scrub(workspace.db)
