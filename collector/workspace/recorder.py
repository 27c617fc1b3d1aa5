"""Keeping evidence durably and fast: one thread commits whatever has gathered, as a group.

WARC records are synced before the events that name them. After any failure the recorder accepts
nothing more, so no request can get the committed intent that it needs. In a cluster, one such
failure is to have been given up for dead.
"""

from __future__ import annotations

import asyncio
import queue
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

from collector.errors import StorageError
from collector.ledger.events import ArchiveStarted, Event
from collector.values import Span
from collector.workspace import spans, writers
from collector.workspace.core import Workspace
from collector.workspace.ledger import Transaction
from collector.workspace.warc.records import NewRecord, Packed, pack

T = TypeVar("T")
R = TypeVar("R")

LOOK_FOR_DEAD_WRITERS_SECONDS = 1.0
_QUIET_GROUP, _LARGE_GROUP = 6, 32
_LULL_SECONDS, _MOST_LULLS = 0.005, 6


@dataclass(slots=True)
class _Work:
    handler: Callable[[Transaction, list[Any]], Any]
    item: Any
    packed: Sequence[Packed] = ()
    result: asyncio.Future[Any] | None = None
    if_late: Callable[[Transaction, list[Any]], None] | None = None


@asynccontextmanager
async def recording(workspace: Workspace) -> AsyncIterator[Recorder]:
    """Become a writer, after tidying up behind any that died."""
    writer = secrets.token_hex(6)
    with workspace.lock(writer):
        with workspace.write() as transaction:
            writers.recover_dead_writers(workspace, transaction)
            writers.add(transaction, writer)
        recorder = Recorder(workspace, writer)
        try:
            yield recorder
        finally:
            recorder.close()
        recorder.check()


class Recorder:
    """Commits work in groups, on a thread of its own.

    Work is a handler and an item. The handler gets a transaction and all of its items in the group.
    """

    def __init__(self, workspace: Workspace, writer: str) -> None:
        self.workspace, self.writer = workspace, writer
        self._archive = workspace.archive.writer(writer)
        self._loop = asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._has_large_group = threading.Event()
        self._failure: Exception | None = None
        self._late: defaultdict[Callable[[Transaction, list[Any]], None], list[Any]] = defaultdict(list)
        self._next_recovery = time.monotonic() + LOOK_FOR_DEAD_WRITERS_SECONDS
        self._thread = threading.Thread(target=self._commit_groups, name="recorder", daemon=True)
        self._thread.start()

    def post(
        self,
        handler: Callable[[Transaction, list[T]], None],
        item: T,
        packed: Packed | None = None,
        if_late: Callable[[Transaction, list[T]], None] | None = None,
    ) -> None:
        """Hand over work without waiting. It is done before any work that is awaited later.

        If the recorder fails first, `if_late` gets the item once our open requests are logged as unknown.
        """
        self._put(_Work(handler, item, [packed] if packed else (), if_late=if_late))

    async def submit(
        self, handler: Callable[[Transaction, list[T]], Sequence[R]], item: T, packed: Sequence[Packed] = ()
    ) -> R:
        """Return the handler's result for this item, once it is committed with all of these records."""
        self.check()
        result: asyncio.Future[R] = self._loop.create_future()
        self._put(_Work(handler, item, packed, result))
        return await result

    async def run(self, work: Callable[[Transaction], R]) -> R:
        """Do one piece of work in the next commit. It must not raise: that would stop the recorder."""
        return await self.submit(_run_each, work)

    async def log(self, *events: Event, packed: Packed | None = None) -> None:
        """Commit events. One of them carries `packed.stored`, if there are records to archive."""
        self.post_events(*events, packed=packed)
        await self.flush()

    def post_events(self, *events: Event, packed: Packed | None = None) -> None:
        """Hand over events to be committed, without waiting."""
        self.post(_log_each, events, packed)

    async def flush(self) -> None:
        """Wait until all the work that was handed over is committed."""
        await self.run(lambda _: None)

    def check(self) -> None:
        """Raise if a commit has failed, or this writer has lost its lock."""
        if self._failure is not None:
            raise self._failure
        self.workspace.locks.check(self.writer)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self._archive.close()
        # After a failure this may fail too, and then the next writer tidies up.
        with suppress(*((StorageError, OSError) if self._failure else ())):
            self._retire()

    def _put(self, work: _Work) -> None:
        self._queue.put(work)
        if self._queue.qsize() == _LARGE_GROUP:
            self._has_large_group.set()

    def _retire(self) -> None:
        with self.workspace.write() as transaction:
            writers.retire(self.workspace, transaction, self.writer)
            transaction.write_events()
            for handler, items in self._late.items():
                handler(transaction, items)

    def _commit_groups(self) -> None:
        gathered: list[_Work | None] = []
        closing = False
        while not closing:
            gathered = self._gather(busy=len(gathered) > _QUIET_GROUP)
            group = [work for work in gathered if work is not None]
            closing = len(group) < len(gathered)
            results: list[tuple[_Work, Any]] = []
            try:
                self.check()
                results = self._commit(group)
            except OSError as error:
                self._failure = StorageError(f"cannot write to {self.workspace.path}: {error.strerror}")
            except Exception as error:
                self._failure = error
            if self._failure is not None:
                results = [(work, None) for work in group]
                for work in group:
                    if work.if_late:
                        self._late[work.if_late].append(work.item)
            self._loop.call_soon_threadsafe(self._deliver, results, self._failure)

    def _gather(self, *, busy: bool) -> list[_Work | None]:
        """Return the next group. It grows while work keeps coming, since a commit's cost is mostly fixed.

        But not without end: with every host in one group, fetching and parsing would idle during its commit.
        """
        first = self._queue.get()
        self._has_large_group.clear()
        waiting = -1
        for _ in range(_MOST_LULLS if busy else 0):
            if waiting == (waiting := self._queue.qsize()) or waiting >= _LARGE_GROUP:
                break
            self._has_large_group.wait(_LULL_SECONDS)
        return [first, *(self._queue.get() for _ in range(self._queue.qsize()))]

    def _commit(self, group: list[_Work]) -> list[tuple[_Work, Any]]:
        started, located = self._write_records([packed for work in group for packed in work.packed])
        by_handler: dict[Callable[[Transaction, list[Any]], Any], list[_Work]] = {}
        for work in sorted(group, key=lambda work: work.result is not None):
            by_handler.setdefault(work.handler, []).append(work)
        results: list[tuple[_Work, Any]] = []
        has_dead = False
        if time.monotonic() > self._next_recovery:
            has_dead = writers.any_dead(self.workspace, but=self.writer)
            self._next_recovery = time.monotonic() + LOOK_FOR_DEAD_WRITERS_SECONDS
        with self.workspace.write() as transaction:
            self.workspace.locks.check(self.writer, transaction)
            if started and self._archive.whole_through:
                writers.note_whole(transaction, self.writer, self._archive.whole_through)
            if has_dead:
                writers.recover_dead_writers(self.workspace, transaction)
            transaction.log(*started)
            spans.add(transaction, located)
            for handler, works in by_handler.items():
                returned = handler(transaction, [work.item for work in works])
                results += zip(works, returned, strict=True) if works[0].result is not None else ()
        return results

    def _write_records(self, batches: list[Packed]) -> tuple[list[ArchiveStarted], dict[str, Span]]:
        started, located = [], {}
        for packed in batches:
            if self._archive.needs_file:
                info = _warcinfo(self._archive.start_file())
                located[info.stored[0].id] = self._archive.append(info.data)
                started.append(ArchiveStarted(stored=info.stored))
            located[packed.stored[0].id] = self._archive.append(packed.data)
        self._archive.sync()
        return started, located

    @staticmethod
    def _deliver(results: list[tuple[_Work, Any]], failure: Exception | None) -> None:
        for work, value in results:
            if work.result is None or work.result.cancelled():
                continue
            if failure is None:
                work.result.set_result(value)
            else:
                work.result.set_exception(failure)


def _run_each(transaction: Transaction, works: list[Callable[[Transaction], R]]) -> list[R]:
    return [work(transaction) for work in works]


def _log_each(transaction: Transaction, batches: list[tuple[Event, ...]]) -> None:
    for events in batches:
        transaction.log(*events)


def _warcinfo(file: str) -> Packed:
    fields = f"software: collector/{version('collector')}\r\nformat: WARC File Format 1.1\r\nrobots: obey\r\n"
    headers = {"WARC-Filename": file}
    return pack(
        [NewRecord("warcinfo", time.time(), "application/warc-fields", fields.encode(), None, headers)]
    )
