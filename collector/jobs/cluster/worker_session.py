"""A worker's part in one run: it begins with the first activity, and ends when the run does."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from collector.crawl.gate import open_gate
from collector.crawl.visit import Crawl
from collector.errors import CollectorError
from collector.jobs.cluster.workflows import JobRun, at_work_on
from collector.tasks import stop
from collector.workspace.core import Workspace
from collector.workspace.jobs import find_job

T = TypeVar("T")

_LOOK_SECONDS = 0.25


class RunOver(CollectorError):
    """The command that a worker was acting for has ended."""

    def __init__(self) -> None:
        super().__init__("the command that ran this job has ended")


async def during(workspace: Workspace, run: JobRun, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Do the work for as long as the run lasts, and raise RunOver if the run ends first.

    We take our lock before we look at the run's, and the command lets go before it looks at ours.
    """
    with workspace.lock(at_work_on(run.job) + secrets.token_hex(6)):
        if not workspace.is_locked(run.name):
            raise RunOver
        task = asyncio.create_task(work())
        try:
            while workspace.is_locked(run.name):
                await asyncio.wait([task], timeout=_LOOK_SECONDS)
                if task.done():
                    return task.result()
            raise RunOver
        finally:
            await stop(task)


class CrawlSession:
    """One gate for all of a run's visits, so that they share connections, rules and commits.

    A visit belongs to the session, and runs to its end even if Temporal gives its activity up. If one fails
    the whole session ends, which frees every lease that it held.
    """

    def __init__(self, workspace: Workspace, run: JobRun) -> None:
        self._workspace, self._job = workspace, run.job
        self._wanted: asyncio.Queue[tuple[str, asyncio.Future[None]]] = asyncio.Queue()
        self.task = asyncio.create_task(during(workspace, run, self._serve))

    async def visit(self, origin: str) -> None:
        visited: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._wanted.put_nowait((origin, visited))
        await asyncio.wait([visited, self.task], return_when=asyncio.FIRST_COMPLETED)
        if not visited.done():
            self.task.result()

    async def _serve(self) -> None:
        async def visit(origin: str, visited: asyncio.Future[None]) -> None:
            await crawl.visit(origin)
            visited.set_result(None)

        async with open_gate(self._workspace, find_job(self._workspace, self._job)) as gate:
            crawl = Crawl(gate)
            try:
                async with asyncio.TaskGroup() as visits:
                    while True:
                        visits.create_task(visit(*await self._wanted.get()))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None
