"""The worker's side: the two activities, and the process that offers them to Temporal."""

from __future__ import annotations

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from collector import clock
from collector.credentials import without_credentials
from collector.errors import CollectorError, LeaseLost, StorageError
from collector.extract.chunks import ChunkResult
from collector.extract.run import check_ready, extract_chunk
from collector.jobs.cluster.worker_session import CrawlSession, RunOver, during
from collector.jobs.cluster.workflows import (
    EXTRACT,
    JOINED,
    VISIT,
    ChunkOrder,
    CollectOrigin,
    ExtractChunk,
    JobRun,
    OriginOrder,
    connect,
    queue_name,
    unusable,
)
from collector.jobs.local import MOST_VISITS
from collector.jobs.settings import stored_settings
from collector.ledger.events import ExtractionStarted
from collector.tasks import stop, together
from collector.workspace import origins
from collector.workspace.core import Workspace
from collector.workspace.jobs import find_job
from collector.workspace.locks import Taken
from collector.workspace.shared_locks import count_locked

MOST_CHUNKS = 2
_ATTEMPTS_AT_A_FAULT = 6
_HEARTBEAT_SECONDS = 1.0
_LEASED_SECONDS = 2.0  # before another look at an origin that a silent worker still holds

Note = Callable[[str], None]


async def work(workspace: Workspace, note: Note) -> None:
    """Take work until cancelled."""
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # it warns, with a traceback, of every retry
    workspace.workers.warm("collector.workspace.inspection", "collector.extract.page_work")
    client = await connect()
    offered = _Activities(workspace, note)
    polling = [
        _poll(client, queue_name(workspace, VISIT), CollectOrigin, offered.visit, MOST_VISITS),
        _poll(client, queue_name(workspace, EXTRACT), ExtractChunk, offered.extract, MOST_CHUNKS),
    ]
    try:
        await together([*polling, _stay_joined(workspace, note)])
    finally:
        await offered.end_sessions()


def has_joined_here(workspace: Workspace) -> bool:
    """Return whether a worker on this machine has joined the cluster."""
    return count_locked(workspace.db, _joined_here()) > 0


def _joined_here() -> str:
    return f"{JOINED}{socket.gethostname()}/"


async def _poll(client: Client, queue: str, workflow: type, work: Callable[..., Any], places: int) -> None:
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[workflow],
        activities=[work],
        max_concurrent_activities=places,
        # A frozen worker swallows a task for each poll that it has open.
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=timedelta(seconds=2),
        disable_eager_activity_execution=True,
    )
    try:
        await worker.run()
    except RuntimeError as error:
        raise unusable(error) from None


async def _stay_joined(workspace: Workspace, note: Note) -> None:
    name = _joined_here() + secrets.token_hex(6)
    while True:
        with suppress(LeaseLost, StorageError, Taken), workspace.lock(name):
            note("Joined the cluster. Waiting for work until Ctrl-C.")
            while True:
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                workspace.locks.check(name)
        await asyncio.sleep(_HEARTBEAT_SECONDS)


class _Activities:
    def __init__(self, workspace: Workspace, note: Note) -> None:
        self._workspace, self._note = workspace, note
        self._sessions: dict[JobRun, CrawlSession] = {}

    @activity.defn(name=VISIT)
    async def visit(self, order: OriginOrder) -> float | None:
        """Visit an origin. Return the seconds until its next visit, or None if it has no work left."""
        async with _attempt():
            await self._session(order.run).visit(order.origin)
            with self._workspace.read() as ledger:
                due_at, holder = origins.due_and_holder(ledger, order.run.job, order.origin)
        if holder is not None:
            return _LEASED_SECONDS
        return None if due_at is None else max(0.0, due_at - clock.now())

    @activity.defn(name=EXTRACT)
    async def extract(self, order: ChunkOrder) -> ChunkResult:
        async with _attempt():
            return await during(self._workspace, order.run, partial(self._extract, order))

    async def end_sessions(self) -> None:
        await stop(*(session.task for session in self._sessions.values()))

    def _session(self, run: JobRun) -> CrawlSession:
        if run not in self._sessions or self._sessions[run].task.done():
            self._sessions[run] = session = CrawlSession(self._workspace, run)
            session.task.add_done_callback(partial(self._session_ended, run))
        return self._sessions[run]

    def _session_ended(self, run: JobRun, task: asyncio.Task[None]) -> None:
        if run in self._sessions and self._sessions[run].task is task:
            del self._sessions[run]
        if not task.cancelled() and not isinstance(error := task.exception(), RunOver):
            self._note(f"Job {run.job}: {without_credentials(error)}")

    async def _extract(self, order: ChunkOrder) -> ChunkResult:
        workspace, job = self._workspace, find_job(self._workspace, order.run.job)
        with workspace.read() as ledger:
            extraction, settings = ledger.latest(ExtractionStarted, job.id), stored_settings(job)
        assert extraction is not None and settings is not None
        check_ready(settings)
        while True:
            # Temporal may give up on an earlier attempt before the database does.
            with suppress(Taken), workspace.lock(f"{extraction.id}/{order.chunk.after}"):
                return await extract_chunk(workspace, extraction, job.policy, settings, order.chunk)
            await asyncio.sleep(_HEARTBEAT_SECONDS)


@asynccontextmanager
async def _attempt() -> AsyncIterator[None]:
    """Show Temporal that we live, and tell it whether a failure is worth another attempt."""

    async def beat() -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    beating = asyncio.create_task(beat())
    try:
        yield
    except Exception as error:
        may_pass = isinstance(error, StorageError) and activity.info().attempt < _ATTEMPTS_AT_A_FAULT
        if not isinstance(error, CollectorError):
            activity.logger.exception("unexpected error")
        raise ApplicationError(
            without_credentials(error if isinstance(error, CollectorError) else repr(error)),
            non_retryable=not (may_pass or isinstance(error, LeaseLost)),
        ) from None
    finally:
        beating.cancel()
