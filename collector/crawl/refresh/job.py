"""Crawl from the seeds to what is new, read the sites' dates, then ask only for what may have changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from collector import clock, urls
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied
from collector.crawl.checking import check_one
from collector.crawl.enquiry import SITES_AT_A_TIME, Enquiry
from collector.crawl.gate import Gate, open_gate
from collector.crawl.refresh.dates import SiteDates
from collector.crawl.refresh.known import KnownPage
from collector.crawl.refresh.probes import PAGES_FOR_A_PROBE, has_changed_its_mind, probes_for
from collector.ledger.events import Answer, NotRefetched, Reply, SeedHosts, new_id
from collector.tasks import for_each
from collector.urls.pages import page_name
from collector.values import SERVED, OnProgress, Outcome, Role
from collector.workspace import origins, refreshes
from collector.workspace.captures import seen_at
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.ledger import Transaction
from collector.workspace.refreshes import PastRow

_URLS_AT_A_TIME = 500

_ByOrigin = dict[str, list[KnownPage]]


@dataclass
class _SoFar:
    """What a refresh has queued at one origin, and been served by it."""

    rows: list[PastRow] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)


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

    def __init__(self, workspace: Workspace, job: Job, known: Sequence[KnownPage]) -> None:
        self._workspace, self._job, self._asks_for = workspace, job, job.asks_for
        self._known: _ByOrigin = defaultdict(list)
        for page in known:
            self._known[urls.split(page.name).origin].append(page)
        self._dates: dict[str, SiteDates] = {}

    async def run(self, crawl: Callable[[], Awaitable[None]], report: OnProgress) -> None:
        """Crawl from the seeds, then decide for each known page whether to ask for it again.

        An origin's probes go first. Listings are woken a depth at a time, and only until every new page
        has been found.
        """
        await crawl()
        with self._workspace.read() as ledger:
            asked = {row.key for row in refreshes.rows_of(ledger, self._job.id) if row.request}
        parked = {
            origin: [page for page in pages if page.rows[0].key not in asked]
            for origin, pages in self._known.items()
        }
        while parked := {origin: pages for origin, pages in parked.items() if pages}:
            parked = await self._take_turn(parked, report)
            await crawl()

    async def _take_turn(self, parked: _ByOrigin, report: OnProgress) -> _ByOrigin:
        """Decide on the parked pages of each origin, and return those that are left for the next turn."""
        so_far: dict[str, _SoFar] = defaultdict(_SoFar)
        with self._workspace.read() as ledger:
            for row in refreshes.rows_of(ledger, self._job.id):
                so_far[urls.split(row.target.url).origin].rows.append(row)
            for reply in ledger.stream(Reply, self._job.id):
                if reply.role in (Role.PAGE, Role.SITEMAP) and reply.outcome in SERVED:
                    so_far[urls.split(reply.url).origin].replies.append(reply)
        found = {page_name(row.target.url) for site in so_far.values() for row in site.rows}

        async def decide(origin: str) -> list[KnownPage]:
            return await self._decide(gate, parked[origin], so_far[origin], found)

        async with open_gate(self._workspace, self._job) as gate:
            left = await for_each(decide, list(parked), SITES_AT_A_TIME, "Reading dates", report)
        return dict(zip(parked, left, strict=True))

    async def _decide(
        self, gate: Gate, pages: list[KnownPage], so_far: _SoFar, found: set[str]
    ) -> list[KnownPage]:
        """Wake each of one origin's pages, or log it as not refetched. Return those left for a later turn."""
        origin = urls.split(pages[0].name).origin
        with self._workspace.read() as ledger:
            spares_nothing = self._asks_for == "all" or has_changed_its_mind(ledger, so_far.replies)
        if spares_nothing:
            unchanged = (row for row in so_far.rows if row.outcome == Outcome.UNCHANGED)
            stale = (row for row in unchanged if row.target.role is Role.PAGE)
            await self._commit(gate, afresh=[*(page.rows[0] for page in pages), *stale])
            return []
        if origin not in self._dates:
            sitemaps = [reply for reply in so_far.replies if reply.role is Role.SITEMAP]
            self._dates[origin] = await self._read_dates(gate, origin, pages, sitemaps)
            if probes := await self._probes(gate, pages, self._dates[origin]):
                await self._commit(gate, afresh=[page.rows[0] for page in probes])
                return [page for page in pages if all(page is not probe for probe in probes)]
        dates = self._dates[origin]
        unfound = gate.scope.within([page for page in dates.modified if page not in found])
        news = max((dates.modified[page] for page in unfound), default=0)
        lists_all, woken, needless, searching = dates.lists_all, [], [], []
        for page in pages:
            reason = self._why_not_ask(page, dates.modified.get(page.name), lists_all)
            if reason and page.leads_on and news >= min(map(seen_at, page.captures)):
                searching.append(page)
            elif reason:
                needless.append((page, reason))
            else:
                woken.append(page)
        kept = []
        allowed = await _are_still_allowed(gate, [page for page, _ in needless])
        for (page, reason), is_allowed in zip(needless, allowed, strict=True):
            if not is_allowed:  # it goes to the gate, which logs why
                woken.append(page)
                continue
            for row, capture in zip(page.rows, page.captures, strict=True):
                kept.append((row, self._not_refetched(row.depth, capture, reason)))
        nearest = min((page.rows[0].depth for page in searching), default=0)
        woken += (page for page in searching if page.rows[0].depth == nearest)
        await self._commit(
            gate,
            kept=kept,
            woken=[page.rows[0] for page in woken if not page.was_misread],
            afresh=[page.rows[0] for page in woken if page.was_misread],
        )
        return [page for page in searching if page.rows[0].depth > nearest]

    async def _probes(self, gate: Gate, pages: list[KnownPage], dates: SiteDates) -> list[KnownPage]:
        """Choose the few pages that stand for those which are spared, or else for those with validators.

        They are the ones captured longest ago, so that each page has its turn.
        """
        held, lists_all = [page for page in pages if page.captures], dates.lists_all
        spared = [page for page in held if self._why_not_ask(page, dates.modified.get(page.name), lists_all)]
        count = probes_for(len(unseen := [page for page in spared if not page.is_file]))
        if not unseen:
            unseen = [page for page in held if not page.is_file and _has_validator(page.captures[0])]
            count = probes_for(len(unseen)) if len(unseen) >= PAGES_FOR_A_PROBE else 0
        chosen: list[KnownPage] = []
        for page in sorted(unseen, key=lambda page: (page.is_listing, seen_at(page.captures[0]))):
            if len(chosen) == count:
                break
            chosen += [page] if all(await _are_still_allowed(gate, [page])) else []
        return chosen

    async def _commit(
        self,
        gate: Gate,
        kept: Sequence[tuple[PastRow, NotRefetched]] = (),
        woken: Sequence[PastRow] = (),
        afresh: Sequence[PastRow] = (),
    ) -> None:
        def commit(transaction: Transaction) -> None:
            refreshes.mark_not_refetched(transaction, self._job.id, kept)
            refreshes.wake(transaction, self._job.id, woken)
            refreshes.wake(transaction, self._job.id, afresh, afresh=True)

        await gate.recorder.run(commit)

    def _why_not_ask(self, page: KnownPage, modified: float | None, lists_all: bool) -> str | None:
        """Return the reason for which a page need not be asked for again, if there is one."""
        if not page.captures or (page.leads_on and not lists_all):
            return None
        if self._asks_for == "new" or page.is_file:
            return "already-held"
        if modified is None:
            return "nothing-new" if page.is_listing and lists_all else None
        # A capture from the future was made by a wrong clock, and cannot be held against a date.
        is_current = modified < min(map(seen_at, page.captures)) <= clock.now()
        return "not-modified" if is_current and not page.has_comments else None

    async def _read_dates(
        self, gate: Gate, origin: str, pages: list[KnownPage], sitemaps: list[Reply]
    ) -> SiteDates:
        known, enquiry = self._known[origin], Enquiry(gate)
        articles = {page.name for page in known if not (page.is_listing or page.is_file)}
        dates = SiteDates(enquiry, {page.name for page in known}, articles)
        held = (page for page in pages if page.captures and not page.is_file)
        undecided = [page for page in held if self._asks_for == "changed" or page.leads_on]
        if undecided:
            await dates.take(sitemaps)
            attempt = Attempt(CrawlRequest(undecided[0].captures[0].url, enquiry.identity))
            await check_one(gate, attempt)
            named = attempt.site.sitemaps if attempt.site else {}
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


def _has_validator(capture: Answer) -> bool:
    return isinstance(capture, Reply) and bool(capture.etag or capture.last_modified)


async def _are_still_allowed(gate: Gate, pages: list[KnownPage]) -> list[bool]:
    """Tell for each page whether today's rules, withdrawals and refusals all allow it."""
    owners = [number for number, page in enumerate(pages) for _ in page.rows]
    rows = (row for page in pages for row in page.rows)
    requests = [CrawlRequest(row.target.address, row.target.identity, depth=row.depth) for row in rows]
    allowed = [True] * len(pages)
    for start in range(0, len(requests), _URLS_AT_A_TIME):
        some = requests[start : start + _URLS_AT_A_TIME]
        with gate.workspace.read() as ledger:
            blocked = gate.control.blocked_reasons(ledger, some)
        for number, request, obstacle in zip(owners[start:], some, blocked, strict=False):
            try:
                await gate.screen.check(Attempt(request))
                allowed[number] &= obstacle is None
            except (Denied, Deferred):
                allowed[number] = False
    return allowed
