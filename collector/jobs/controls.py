"""Make the control requests of a job with several identities.

Where the identities were sent different text, the first asks for the page once more. `compare` then sets
aside what changes by itself, such as a clock. A control passes the gate like any request, but it has no row
in the frontier and gives no record. The ledger shows which are still to be made, so a resume needs no state.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from dataclasses import replace

from collector import urls
from collector.compare.pages import compare_job
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, was_interrupted, worth_retrying
from collector.crawl.gate import Gate, open_gate
from collector.ledger.events import Reply
from collector.tasks import together, wait
from collector.values import SERVED, OnProgress, Progress, Role
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job

HOSTS_AT_A_TIME = 64


def request_controls(workspace: Workspace, job: Job, report: OnProgress) -> None:
    """Ask again, as the first identity, for each page that differs and has had no control."""
    if workspace.cluster_id and job.policy.identities[job.identities[0]].client == "browser":
        return  # a cluster's browsers run on its workers, and this does not
    if requests := _controls_to_make(workspace, job, report):
        wait(_send(workspace, replace(job, identities=job.identities[:1]), requests, report))


def _controls_to_make(workspace: Workspace, job: Job, report: OnProgress) -> list[CrawlRequest]:
    firsts = (each.views[0] for each in compare_job(workspace, job, report) if each.control == "missing")
    wanted = {view.request for view in firsts if view.outcome in SERVED and not view.unreadable}
    pages: dict[str | None, Reply] = {}
    with workspace.read() as ledger:
        for reply in ledger.stream(Reply, job.id) if wanted else ():
            if reply.id in wanted:
                pages[reply.id] = reply
            elif reply.role is Role.CONTROL and not (was_interrupted(reply) or worth_retrying(reply)):
                pages.pop(reply.parent, None)
    return [_control_for(page) for page in pages.values()]


def _control_for(page: Reply) -> CrawlRequest:
    route = page.rendering.route if page.rendering else ""
    return CrawlRequest(page.url, page.identity, Role.CONTROL, parent=page.id, depth=page.depth, route=route)


async def _send(workspace: Workspace, job: Job, requests: list[CrawlRequest], report: OnProgress) -> None:
    by_host = defaultdict(list)
    for request in requests:
        by_host[urls.split(request.url).host].append(request)
    places, done = asyncio.Semaphore(HOSTS_AT_A_TIME), 0

    async def ask_host(gate: Gate, its_requests: list[CrawlRequest]) -> None:
        nonlocal done
        async with places:
            for request in its_requests:
                try:
                    await gate.fetch(request)
                except Deferred as deferred:  # such as by a spent budget, which stops the host's others too
                    gate.deny(Attempt(request), deferred)
                    return
                done += 1
                report(Progress("Asking again", done, len(requests)))

    async with open_gate(workspace, job) as gate:
        await together(ask_host(gate, each) for each in by_host.values())
