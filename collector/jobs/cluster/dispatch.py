"""The command's side: start a workflow for each origin or chunk, and wait for them all."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from collector.credentials import without_credentials
from collector.errors import StorageError
from collector.extract.chunks import Chunk, ChunkResult, chunks_of
from collector.jobs.cluster.workflows import (
    EXTRACT,
    JOINED,
    VISIT,
    ChunkOrder,
    CollectOrigin,
    ExtractChunk,
    JobRun,
    OriginOrder,
    at_work_on,
    connect,
    queue_name,
    unusable,
)
from collector.jobs.local import visit_until_done
from collector.ledger.events import ExtractionStarted
from collector.tasks import stop, together
from collector.values import OnProgress, Progress
from collector.workspace import model_calls, records, traffic, writers
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.shared_locks import count_locked

MOST_ORIGINS = 512  # each is a long poll, and Temporal allows a namespace about 1,200
MOST_CHUNKS = 64
NO_WORKER_SECONDS = 60.0
_LOOK_SECONDS = 0.5


async def crawl_job(workspace: Workspace, job: Job, report: OnProgress) -> None:
    """Have the cluster's workers crawl until no origin has work left."""

    def progress() -> Progress:
        with workspace.read() as ledger:
            return Progress("Collecting", traffic.pages_asked(ledger, job.id))

    async with _dispatching(workspace, job.id, report, progress) as dispatch:

        async def visit(origin: str) -> None:
            await dispatch.execute(CollectOrigin.run, OriginOrder(dispatch.run, origin), VISIT, origin)

        await visit_until_done(workspace, job, visit, dispatch.look, MOST_ORIGINS)


async def extract_pages(
    workspace: Workspace, extraction: ExtractionStarted, report: OnProgress
) -> ChunkResult:
    """Have the cluster's workers extract a job's pages, a chunk at a time.

    A sample, or work with a model, is one chunk: one process at a time keeps a job's budget.
    """
    job, is_one = extraction.job, bool(extraction.made_by.model or extraction.sample)
    chunks = iter([Chunk()]) if is_one else chunks_of(workspace, job)
    results: list[ChunkResult] = []

    def progress() -> Progress:
        if not is_one:
            return Progress("Extracting", sum(result.done for result in results))
        with workspace.read() as ledger:
            return Progress(
                "Extracting", sum(pages for _, _, pages, _ in records.count_pages(ledger, extraction.id))
            )

    with workspace.read() as ledger:
        calls_before, dollars_before = model_calls.ended(ledger, job)
    async with _dispatching(workspace, job, report, progress) as dispatch:

        async def lane() -> None:
            for chunk in chunks:
                order = ChunkOrder(dispatch.run, chunk)
                results.append(await dispatch.execute(ExtractChunk.run, order, EXTRACT, str(chunk.after)))

        await dispatch.watch(asyncio.create_task(together(lane() for _ in range(MOST_CHUNKS))))
    if not (results and (use := results[0].model_use)):
        return ChunkResult(sum(each.done for each in results), sum(each.deferred for each in results))
    with workspace.read() as ledger:  # a worker that took over knows only of its own calls
        calls, dollars = model_calls.ended(ledger, job)
    return replace(
        results[0], model_use=replace(use, calls=calls - calls_before, dollars=dollars - dollars_before)
    )


async def workers_gone(workspace: Workspace, job: str) -> None:
    """Return once no worker can send or write anything more for the job, and tidy up behind dead ones."""
    while count_locked(workspace.db, at_work_on(job)):
        await asyncio.sleep(0.1)
    with workspace.write() as transaction:
        writers.recover_dead_writers(workspace, transaction)


@asynccontextmanager
async def _dispatching(
    workspace: Workspace, job: str, report: OnProgress, progress: Callable[[], Progress]
) -> AsyncIterator[_Dispatch]:
    """Hold the run's lock. Workers act only while it is held, so however this ends, they stop."""
    run = JobRun(job, f"{job}/run/{secrets.token_hex(4)}")
    client = await connect()
    try:
        with workspace.lock(run.name):
            yield _Dispatch(workspace, client, run, report, progress)
    finally:
        await workers_gone(workspace, job)


class _Dispatch:
    def __init__(
        self,
        workspace: Workspace,
        client: Client,
        run: JobRun,
        report: OnProgress,
        progress: Callable[[], Progress],
    ) -> None:
        self._workspace, self._client, self.run = workspace, client, run
        self._report, self._progress = report, progress
        self._next_look = self._worker_seen = time.monotonic()

    async def execute(self, workflow: Any, order: OriginOrder | ChunkOrder, activity: str, name: str) -> Any:
        queue = queue_name(self._workspace, activity)
        try:
            return await self._client.execute_workflow(
                workflow, order, id=f"{self.run.name}/{name}", task_queue=queue
            )
        except RPCError as error:
            raise unusable(error) from None
        except WorkflowFailureError as error:
            cause: BaseException = error
            while cause.__cause__ and not isinstance(cause, ApplicationError):
                cause = cause.__cause__
            told = cause.message if isinstance(cause, ApplicationError) else cause
            raise StorageError(f"a worker failed: {without_credentials(told)}") from None

    def look(self) -> None:
        """Report progress, and raise if the run's lock is lost or no worker has joined."""
        now = time.monotonic()
        self._workspace.locks.check(self.run.name)
        if now < self._next_look:
            return
        self._next_look = now + _LOOK_SECONDS
        if count_locked(self._workspace.db, JOINED):
            self._worker_seen = now
            self._report(self._progress())
        elif now - self._worker_seen < NO_WORKER_SECONDS:
            self._report(Progress("Waiting for `collector worker`", 0))
        else:
            raise StorageError(f"no worker has joined for {NO_WORKER_SECONDS:g} s: start `collector worker`")

    async def watch(self, work: asyncio.Task[Any]) -> None:
        try:
            while not work.done():
                self.look()
                await asyncio.wait([work], timeout=_LOOK_SECONDS)
            work.result()
        finally:
            await stop(work)
