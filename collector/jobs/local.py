"""One process, one event loop: origins are visited side by side until none has work left."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine

from collector import clock
from collector.crawl.gate import open_gate
from collector.crawl.jobs import next_round
from collector.crawl.visit import Crawl
from collector.tasks import stop
from collector.values import OnProgress, Progress
from collector.workspace import origins
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job

MOST_VISITS = 256


async def crawl_job(workspace: Workspace, job: Job, report: OnProgress) -> None:
    """Crawl in this process until no origin has work left."""
    async with open_gate(workspace, job) as gate:
        crawl = Crawl(gate)
        await visit_until_done(
            workspace,
            job,
            crawl.visit,
            lambda: report(Progress("Collecting", crawl.concluded)),
            MOST_VISITS,
            gate.silent_requests,
        )


LOOK_FOR_WORK_SECONDS = 0.1


async def visit_until_done(
    workspace: Workspace,
    job: Job,
    visit: Callable[[str], Coroutine[None, None, None]],
    on_turn: Callable[[], None],
    most_visits: int,
    silent: Callable[[], int] = lambda: 0,
) -> None:
    """Start a visit to each origin as its work falls due, until none has any.

    `on_turn` is called between looks for work. Visits that wait for `silent` hosts do not count as visits.
    """
    visits: dict[str, asyncio.Task[None]] = {}

    def start_due_visits() -> bool:
        """Return whether any origin has work, due or not."""
        with workspace.read() as ledger:
            upcoming = origins.upcoming(ledger, job.id, most_visits)
        room = most_visits + (silent() if upcoming else 0)
        for origin, due_at in upcoming:
            if due_at <= clock.now() and origin not in visits and len(visits) < room:
                visits[origin] = asyncio.create_task(visit(origin))
        return bool(upcoming)

    try:
        while start_due_visits() or visits or next_round(workspace, job):
            if 0 < len(visits) <= most_visits:  # to watch thousands would cost more than it saves
                await asyncio.wait(visits.values(), timeout=LOOK_FOR_WORK_SECONDS)
            else:
                await asyncio.sleep(LOOK_FOR_WORK_SECONDS)
            for origin in [origin for origin, task in visits.items() if task.done()]:
                visits.pop(origin).result()
            on_turn()
    finally:
        await stop(*visits.values())
