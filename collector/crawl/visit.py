"""The unit of work: a bounded visit to one origin. Every engine calls this, and nothing else."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from functools import partial

from msgspec.structs import replace

from collector import clock
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, NotYet, was_interrupted, worth_retrying
from collector.crawl.gate import Gate
from collector.crawl.site_rules import SiteFiles
from collector.errors import LeaseLost, UnreadablePage
from collector.ledger.events import Conclusion, Denial, NotRefetched, Reply
from collector.tasks import together
from collector.values import SERVED, Outcome, Role
from collector.workspace import frontier, origins
from collector.workspace.captures import last_served
from collector.workspace.frontier import QueueRow, Rank, State, Update
from collector.workspace.ledger import Transaction
from collector.workspace.origins import Lease

VISIT_SECONDS = 30.0
PATIENCE_SECONDS = 2.0  # a longer wait ends the visit, and frees its place for another origin
ROWS_AT_A_TIME = 32
FAILURES_IN_A_ROW = 8


class Crawl:
    """One process's part in one job."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.concluded = 0
        self._archive = None
        if gate.job.archive:
            from collector.crawl.archives.visit import ArchiveVisits  # warcio is slow to import

            self._archive = ArchiveVisits(gate)

    async def visit(self, origin: str) -> None:
        """Work through an origin's queue until it is empty, must wait, or the time is up."""
        taken = await self.gate.recorder.submit(self._take, origin)
        if taken is not None and self._archive:
            await self._archive.visit(taken[0], self._count)
        elif taken is not None:
            await _OriginVisit(self, *taken).run()

    def _take(self, transaction: Transaction, wanted: list[str]) -> list[tuple[Lease, int] | None]:
        taken = origins.take(transaction, self.gate.job.id, wanted, self.gate.recorder.writer)
        return [taken.pop(origin, None) for origin in wanted]

    def _count(self) -> None:
        self.concluded += 1


class _OriginVisit:
    """One visit to an origin whose lease is held. It runs a lane for each connection."""

    def __init__(self, crawl: Crawl, lease: Lease, failures: int) -> None:
        self._crawl, self._gate, self._planner, self._lease = crawl, crawl.gate, crawl.gate.planner, lease
        self._deadline = time.monotonic() + VISIT_SECONDS
        self._failures = failures
        self._links_outside = 0
        self._queue: deque[tuple[QueueRow, Reply | None]] = deque()
        self._sitemaps_from: SiteFiles | None = None
        self._stop: Deferred | None = None

    async def run(self) -> None:
        recorder, connections = self._gate.recorder, self._gate.policy.pace.connections
        while self._may_go_on():
            await recorder.flush()
            self._queue.extend(await asyncio.to_thread(self._next_rows))
            if not self._queue:
                break
            await together(self._lane() for _ in range(min(connections, len(self._queue))))
        if not await recorder.run(self._release):
            raise LeaseLost(f"another worker has taken over {self._lease.origin}")

    def _may_go_on(self) -> bool:
        return self._stop is None and time.monotonic() < self._deadline

    def _next_rows(self) -> list[tuple[QueueRow, Reply | None]]:
        """Return the next rows, each with its identity's last capture of the URL.

        The lease keeps others off them, so they are read without the writer's lock, which a cluster shares.
        """
        job = self._gate.job
        # With several identities, the next one's turn should come while the page is still the same.
        limit = ROWS_AT_A_TIME if len(job.identities) == 1 else job.policy.pace.connections
        with self._gate.workspace.read() as ledger:
            rows = frontier.next_rows(ledger, job.id, self._lease.origin, limit)
            # A sitemap's pages go before the next sitemap, which the budget may leave no use for.
            sitemaps = (number + 1 for number, row in enumerate(rows) if row.target.role is Role.SITEMAP)
            rows = rows[: next(sitemaps, None)]
            pages = [row.target.address for row in rows]
            if len(set(pages)) < len(rows):
                rows = rows[:1]  # two identities must not ask for one page at once
            earlier = last_served(ledger, job.id, pages) if rows else {}
        return [(row, earlier.get((row.target.address, row.target.identity))) for row in rows]

    def _release(self, transaction: Transaction) -> bool:
        """Give the origin back, deferring its rows if the visit was stopped. Return whether we held it."""
        lease, stop, due_at = self._lease, self._stop, clock.now()
        if isinstance(stop, NotYet):
            due_at = stop.until
        elif stop and origins.still_held(transaction, [lease]):
            frontier.defer(transaction, lease.job, None if stop.whole_job else lease.origin, stop.reason)
            if stop.whole_job:
                origins.rest_idle(transaction, lease.job)
        return origins.release(transaction, lease, due_at, self._failures, self._links_outside)

    async def _lane(self) -> None:
        """Work through the queue one row at a time, beside the visit's other lanes."""
        while self._queue and self._may_go_on():
            row, earlier = self._queue.popleft()
            request = self._request(row, earlier)
            try:
                await self._work_on(row, request)
            except NotYet as wait:
                self._stop = self._stop or wait
            except Deferred as deferred:
                self._stop = deferred
                self._gate.deny(Attempt(request), deferred)

    def _request(self, row: QueueRow, earlier: Reply | None) -> CrawlRequest:
        target = row.target
        return CrawlRequest(
            url=target.address,
            identity=target.identity,
            role=target.role,
            parent=target.parent,
            chain=target.chain,
            depth=row.depth,
            retries=row.attempts,
            steps=target.steps,
            wants_links=row.depth < self._gate.job.depth and not target.picture,
            listed_sha256=target.sha256,
            earlier=earlier,
            afresh=target.afresh or self._gate.job.asks_for == "all",
            lease=self._lease,
            patience=PATIENCE_SECONDS,
            route=target.url.removeprefix(target.address),
            redirected_seed=target.redirected_seed,
            picture=target.picture,
        )

    async def _work_on(self, row: QueueRow, request: CrawlRequest) -> None:
        if row.state is State.RELINK:
            update = await self._relink(row, request)
        elif request.role is Role.RSL:
            file, source = await self._gate.rules.read(Role.RSL, request.url, request)
            state = State.FAILED if file.state == "unreachable" else State.DONE
            update = Update(self._lease, row, state, Rank.NEXT, 0, source.outcome, source.reason, source.id)
        elif self._failures >= FAILURES_IN_A_ROW:
            raise Deferred("host-failing", f"{FAILURES_IN_A_ROW} requests in a row failed or were throttled")
        else:
            await self._gate.attempt(request, partial(self._plan, row))
            return
        self._gate.recorder.post(self._planner.commit, update)

    def _plan(self, row: QueueRow, attempt: Attempt) -> Update:
        """Return the frontier's update for a finished attempt, and count it towards the visit's failures."""
        event = attempt.event
        if isinstance(event, Reply) and not was_interrupted(event):
            self._failures = self._failures + 1 if worth_retrying(event) else 0
        if event.outcome is Outcome.REDIRECTED:
            self._queue.clear()  # its hop goes next: should that be a wall, the others may lead there too
        update = self._planner.update(self._lease, row, attempt)
        self._links_outside += update.outside
        self._crawl.concluded += update.state is not State.WAITING
        site = self._gate.rules.remembered(attempt.request) if self._gate.job.sitemaps else None
        if row.depth == 0 and site is not None and site is not self._sitemaps_from:
            self._sitemaps_from = site
            update.rows += self._planner.sitemap_rows(
                site.rules.sitemaps, site.requests[0], site.files[0].url
            )
        return update

    async def _relink(self, row: QueueRow, request: CrawlRequest) -> Update:
        """Give a finished page's links, or its redirect, the smaller depth at which it was found since."""
        attempt = Attempt(request)
        with self._gate.workspace.read() as ledger:
            event = ledger.find(Conclusion, row.request or "")
            kept = ledger.find(Reply, event.capture) if isinstance(event, NotRefetched) else None
        if kept:  # a refresh has spared the page, so its links are those of its earlier capture
            attempt.reply = replace(kept, job=self._lease.job)
        elif isinstance(event, Reply):
            attempt.reply = event
        elif isinstance(event, Denial):
            attempt.denial = event
        page, plan = attempt.event, self._planner.update
        has_leads = request.wants_links or page.role is Role.SITEMAP
        if has_leads and isinstance(page, Reply) and page.outcome in SERVED and page.body_kept:
            try:
                attempt.leads = await self._gate.reader.leads_of(page, wants_links=True)
            except UnreadablePage:  # it was erased since, or has too many links
                plan = self._planner.without_links
        update = plan(self._lease, row, attempt)
        if kept and event:
            update.outcome, update.reason, update.request = event.outcome, event.reason, event.id
        return update
