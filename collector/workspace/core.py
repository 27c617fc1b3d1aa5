"""A workspace, in a folder or in a cluster: the ledger, the archive, and who is at work in it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from collector.config.cluster import ARCHIVE, DATABASE, Cluster, cluster_settings
from collector.errors import DamagedEvidence, StorageError, UnreadablePage, UsageError
from collector.ledger.events import Event
from collector.workspace import scans, spans
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.locks import FileLocks, Locks, Taken
from collector.workspace.sql.database import Database
from collector.workspace.sql.sqlite import Sqlite
from collector.workspace.warc.base import Archive, SideFiles
from collector.workspace.warc.folder import Folder, FolderSideFiles
from collector.workspace.warc.records import WarcRecord, unpack
from collector.workspace.withdrawals import erased_requests
from collector.workspace.workers import Workers

LEDGER = "ledger.sqlite"
DEFAULT = Path("collection")  # the only path that a cluster stands in for
_MARK = "collection-id"
_TURN_SECONDS = 0.05


class Workspace:
    """An open workspace: its database, archive, side files, locks and worker processes."""

    db: Database
    archive: Archive
    side_files: SideFiles
    locks: Locks

    def __init__(self, path: Path, *, create: bool = False, workers: Workers | None = None) -> None:
        self.path, self.workers = path, workers or Workers()
        self.cluster_id: str | None = None
        if cluster := cluster_settings():
            self._open_cluster(cluster)
        else:
            self._open_folder(create=create)

    def close(self) -> None:
        self.workers.close()
        self.db.close()

    def read(self) -> AbstractContextManager[Snapshot]:
        """Open one unchanging view of the database."""
        return self.db.read()

    def write(self) -> AbstractContextManager[Transaction]:
        """Open a transaction, once other writers have finished theirs."""
        return self.db.write()

    def sealed(self, ledger: Snapshot, event: Event) -> bytes:
        """Return an event's WARC records, still compressed and not yet checked."""
        span = spans.find(ledger, event.stored[0].id) if event.stored else None
        if span is None and event.id in erased_requests(ledger):
            raise UnreadablePage("withdrawn", "its capture was erased")  # which is no damage
        if span is None:
            raise DamagedEvidence(f"the archive holds nothing for {event.kind()} {event.id}")
        return self.archive.read(span)

    def read_ahead(self, ledger: Snapshot, events: Iterable[Event]) -> None:
        """Start to fetch the records of up to a few hundred events that will soon be read."""
        if self.cluster_id and (records := [event.stored[0].id for event in events if event.stored]):
            found = spans.find_all(ledger, records)
            self.archive.read_ahead(found[record] for record in records if record in found)

    def records(self, ledger: Snapshot, event: Event) -> list[WarcRecord]:
        """Return an event's WARC records, checked against the hashes in the event."""
        return unpack(self.sealed(ledger, event), event.stored)

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Hold a name, such as a job's, until the block ends. Raise `Taken` if it is held."""
        return self.locks.lock(name)

    def is_locked(self, name: str) -> bool:
        return self.locks.is_locked(name)

    @contextmanager
    def wait_and_lock(self, name: str) -> Iterator[None]:
        """Hold a name as soon as it is free. This is for short work, at which processes take turns."""
        with ExitStack() as stack:
            while True:
                with suppress(Taken):
                    stack.enter_context(self.lock(name))
                    break
                time.sleep(_TURN_SECONDS)
            yield

    def _open_folder(self, *, create: bool) -> None:
        path = self.path
        if create:
            _lay_out(path)
        elif not (path / LEDGER).is_file():
            raise UsageError(f"there is no workspace at {path}: start a job there, or name another with -w")
        self.db, self.locks = Sqlite(path / LEDGER), FileLocks(path / "locks")
        self.archive, self.side_files = Folder(path / "warc"), FolderSideFiles(path)
        self.db.migrate()

    def _open_cluster(self, cluster: Cluster) -> None:
        from collector.workspace.shared_locks import SharedLocks
        from collector.workspace.sql.postgres import Postgres
        from collector.workspace.warc.bucket import Bucket, BucketSideFiles  # they need the extra

        _refuse_two_meanings(self.path)
        self.db = Postgres(cluster.database_url)
        self.locks = SharedLocks(self.db)
        self.archive, self.side_files = Bucket(cluster.archive_url), BucketSideFiles(cluster.archive_url)
        try:
            self.db.migrate()
            self.cluster_id = self._match_bucket()
        except BaseException:
            self.close()
            raise

    def _match_bucket(self) -> str:
        """Return the cluster's id, and raise if the bucket is another's: no one could find our captures."""
        with self.db.read() as ledger:
            ours, is_new = scans.collection_id(ledger), not ledger.size()
        marked = self.side_files.read(_MARK)
        if marked is None and is_new:
            self.side_files.write(_MARK, ours.encode())
        elif marked != ours.encode():
            raise UsageError(f"{ARCHIVE} and {DATABASE} name parts of different collections")
        return ours


def _refuse_two_meanings(path: Path) -> None:
    """Raise if both a folder and a cluster could be meant."""
    if path.resolve() != DEFAULT.resolve():
        raise UsageError(
            f"{path} is a folder, but {DATABASE} names a cluster: leave out -w to use the cluster, "
            f"or unset {DATABASE} and {ARCHIVE} to use the folder"
        )
    if (path / LEDGER).exists():
        raise UsageError(
            f"{path} holds a workspace, but {DATABASE} names a cluster: work in another folder to use the "
            f"cluster, or unset {DATABASE} and {ARCHIVE} to use the workspace"
        )


def _lay_out(path: Path) -> None:
    """Make the workspace's folders. Captures can hold anything, so only their owner may read them."""
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        (path / "warc").mkdir(0o700, exist_ok=True)
        if not (path / LEDGER).exists():  # closing any descriptor on it would drop SQLite's locks
            (path / LEDGER).touch(0o600)
    except OSError as error:
        raise StorageError(f"cannot make a workspace at {path}: {error.strerror}") from None
