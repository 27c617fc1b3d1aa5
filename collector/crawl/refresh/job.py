"""Crawl from the seeds to what is new, read the sites' dates, then ask only for what may have changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from collector import urls
from collector.crawl.attempt import Attempt, CrawlRequest
from collector.crawl.checking import check_one
from collector.crawl.enquiry import Enquiry
from collector.crawl.gate import Gate, open_gate
from collector.crawl.refresh.dates import SiteDates
from collector.crawl.refresh.known import KnownPage
from collector.ledger.events import Answer, NotRefetched, Reply, Revisit, SeedHosts, new_id
from collector.tasks import together
from collector.urls.pages import page_name
from collector.values import SERVED, OnProgress, Outcome, Progress, Role
from collector.workspace import origins, refreshes
from collector.workspace.captures import seen_at
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.ledger import Transaction

_SITES_AT_A_TIME = 64


def take_over(transaction: Transaction, job: Job, earlier: str, known: Sequence[KnownPage]) -> None:
    """Park the known pages, and keep in scope the hosts to which the seeds then led."""
    refreshes.park(transaction, job.id, [page.rows[0] for page in known])
    hosts = list({urls.split(page.name).host for page in known})
    if more := sorted(
        origins.in_scope(transaction, earlier, hosts) - origins.in_scope(transaction, job.id, hosts)
    ):
        origins.add_to_scope(transaction, job.id, more)
        transaction.log(SeedHosts(job=job.id, hosts=tuple(more)))


class Refresh:
    """Runs a job that comes back for an earlier job's pages."""

    def __init__(self, workspace: Workspace, job: Job, asks_for: Revisit, known: Sequence[KnownPage]) -> None:
        self._workspace, self._job, self._asks_for = workspace, job, asks_for
        self._known: dict[str, list[KnownPage]] = defaultdict(list)
        for page in known:
            self._known[urls.split(page.name).origin].append(page)
        self._dates: dict[str, SiteDates] = {}

    async def run(self, crawl: Callable[[], Awaitable[None]], report: OnProgress) -> None:
        """Crawl from the seeds, then decide for each known page whether to ask for it again.

        Listings are woken a depth at a time, and only until every new page has been found.
        """
        await crawl()
        with self._workspace.read() as ledger:
            asked = {row.key for row in refreshes.rows_of(ledger, self._job.id) if row.request}
        parked = {
            origin: [page for page in pages if page.rows[0].key not in asked]
            for origin, pages in self._known.items()
        }
        while parked := {origin: pages for origin, pages in parked.items() if pages}:
            with self._workspace.read() as ledger:
                found = {page_name(row.target.url) for row in refreshes.rows_of(ledger, self._job.id)}
                sitemaps = defaultdict(list)
                for reply in ledger.stream(Reply, self._job.id):
                    if reply.role is Role.SITEMAP and reply.outcome in SERVED:
                        sitemaps[urls.split(reply.url).origin].append(reply)
            async with open_gate(self._workspace, self._job) as gate:
                sites = list(parked)
                for start in range(0, len(sites), _SITES_AT_A_TIME):
                    report(Progress("Reading dates", start, len(sites)))
                    some = sites[start:][:_SITES_AT_A_TIME]
                    left = await together(
                        self._decide(gate, parked[each], sitemaps[each], found) for each in some
                    )
                    parked.update(zip(some, left, strict=True))
            await crawl()

    async def _decide(
        self, gate: Gate, pages: list[KnownPage], sitemaps: list[Reply], found: set[str]
    ) -> list[KnownPage]:
        """Wake each of one origin's pages, or log it as not refetched. Return those left for a later turn."""
        origin = urls.split(pages[0].name).origin
        if origin not in self._dates:
            self._dates[origin] = await self._read_dates(gate, origin, pages, sitemaps)
        dates = self._dates[origin]
        unfound = gate.scope.within([page for page in dates.modified if page not in found])
        news = max((dates.modified[page] for page in unfound), default=0)
        lists_all, woken, kept, searching = dates.lists_all, [], [], []
        for page in pages:
            reason = self._why_not_ask(page, dates.modified.get(page.name), lists_all)
            if reason and page.leads_on and news >= min(map(seen_at, page.captures)):
                searching.append(page)
            elif reason and await _is_still_allowed(gate, page):
                kept += [
                    (row, self._not_refetched(row.depth, each, reason))
                    for row, each in zip(page.rows, page.captures, strict=True)
                ]
            else:
                woken.append(page)
        nearest = min((page.rows[0].depth for page in searching), default=0)
        woken += (page for page in searching if page.rows[0].depth == nearest)

        def commit(transaction: Transaction) -> None:
            refreshes.mark_not_refetched(transaction, self._job.id, kept)
            refreshes.wake(transaction, self._job.id, [page.rows[0] for page in woken])

        await gate.recorder.run(commit)
        return [page for page in searching if page.rows[0].depth > nearest]

    def _why_not_ask(self, page: KnownPage, modified: float | None, lists_all: bool) -> str | None:
        """Return the reason for which a page need not be asked for again, if there is one."""
        if self._asks_for == "all" or not page.captures or (page.leads_on and not lists_all):
            return None
        if self._asks_for == "new" or page.is_file:
            return "already-held"
        if modified is None:
            return "nothing-new" if page.is_listing and lists_all else None
        return "not-modified" if modified < min(map(seen_at, page.captures)) else None

    async def _read_dates(
        self, gate: Gate, origin: str, pages: list[KnownPage], sitemaps: list[Reply]
    ) -> SiteDates:
        known, enquiry = self._known[origin], Enquiry(gate)
        articles = {page.name for page in known if not (page.is_listing or page.is_file)}
        dates = SiteDates(enquiry, {page.name for page in known}, articles)
        held = (page for page in pages if page.captures and not page.is_file)
        undecided = [page for page in held if self._asks_for == "changed" or page.leads_on]
        if undecided and self._asks_for != "all":
            await dates.take(sitemaps)
            attempt = Attempt(CrawlRequest(undecided[0].captures[0].url, enquiry.identity))
            await check_one(gate, attempt)
            named = (
                dict.fromkeys(attempt.site.rules.sitemaps, attempt.site.requests[0]) if attempt.site else {}
            )
            await dates.ask([page.captures[0] for page in undecided], named)
        return dates

    def _not_refetched(self, depth: int, capture: Answer, reason: str) -> NotRefetched:
        return NotRefetched(
            job=self._job.id,
            id=new_id(),
            url=capture.url,
            identity=capture.identity,
            role=Role.PAGE,
            depth=depth,
            outcome=Outcome.SPARED,
            reason=reason,
            capture=capture.id,
        )


async def _is_still_allowed(gate: Gate, page: KnownPage) -> bool:
    """Tell whether today's rules allow a page. One that they forbid goes to the gate, which logs why."""
    for row in page.rows:
        request = CrawlRequest(row.target.address, row.target.identity, depth=row.depth)
        if not (await check_one(gate, Attempt(request))).allowed:
            return False
    return True
