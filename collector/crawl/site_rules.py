"""Getting a site's rule files, through the gate, before anything else is asked of it.

Progress is read back from the ledger, so the work can stop anywhere and repeat nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from collector import clock, urls
from collector.crawl.attempt import CrawlRequest
from collector.ledger.events import Conclusion, Denial
from collector.policy import rule_files
from collector.policy.pace import CLOCK_STEP_SECONDS
from collector.policy.site import SiteRules
from collector.values import Role, RuleFile
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.rules import last_attempt, load_rule_file

FRESH_SECONDS = 24 * 3600 - 900  # RFC 9309 allows 24 hours; the rest is for the wait before sending
REMEMBER_SITES = 1024


@dataclass(frozen=True)
class SiteFiles:
    """One origin's rules, with the files that state them and the requests that fetched those."""

    rules: SiteRules
    files: tuple[RuleFile, ...]
    sources: tuple[Conclusion, ...]  # one for each file
    read_at: float
    is_complete: bool  # else it holds robots.txt alone

    @property
    def requests(self) -> tuple[str, ...]:
        return tuple(source.id for source in self.sources)

    @property
    def sitemaps(self) -> dict[str, str]:
        """The sitemaps that robots.txt names, each with the request for that file."""
        return dict.fromkeys(self.rules.sitemaps, self.sources[0].id)


class RuleReader:
    """Fetches each origin's rule files once for a job, and again when they are a day old."""

    def __init__(
        self, workspace: Workspace, job: Job, fetch_to_end: Callable[[CrawlRequest], Awaitable[Conclusion]]
    ) -> None:
        self._workspace, self._job, self._fetch_to_end = workspace, job, fetch_to_end
        self._sites: dict[tuple[str, str], SiteFiles] = {}
        self._reading: WeakValueDictionary[tuple[Role, str], asyncio.Lock] = WeakValueDictionary()

    async def robots(self, request: CrawlRequest) -> SiteFiles:
        """Return the rules for the request's origin and identity, with at least robots.txt among them."""
        site = self.remembered(request)
        if site is None or not _is_fresh(site.read_at):
            url = rule_files.url_of(Role.ROBOTS, urls.split(request.url).origin)
            site = self._remember(request, [await self.read(Role.ROBOTS, url, request)], False)
        return site

    def remembered(self, request: CrawlRequest) -> SiteFiles | None:
        """Return the rules that are in memory for the request's origin and identity, however old."""
        return self._sites.get((urls.split(request.url).origin, request.identity))

    async def all_rules(self, request: CrawlRequest) -> SiteFiles:
        """Return the rules from robots.txt and from every further file that bears on the job's purpose."""
        site = await self.robots(request)
        if site.is_complete:
            return site
        wanted = site.rules.wanted_files(self._job.policy, urls.split(request.url).origin)
        further = [await self.read(role, url, request) for role, url in wanted]
        return self._remember(request, [(site.files[0], site.sources[0]), *further], True)

    async def read(self, role: Role, url: str, cause: CrawlRequest) -> tuple[RuleFile, Conclusion]:
        """Fetch one rule file, through redirects and retries. Only robots.txt is read by each identity."""
        first = CrawlRequest(
            url, cause.identity, role, lease=cause.lease, patience=cause.patience, for_visit=cause.for_visit
        )
        reader = first.identity if role is Role.ROBOTS else None
        async with self._reading.setdefault((role, url), asyncio.Lock()):
            request: CrawlRequest | None = first
            with self._workspace.read() as ledger:
                last = last_attempt(ledger, self._job.id, url, role, reader)
                if last is not None and _is_fresh(last.at):
                    chain = _chain(ledger, last)
                    made = replace(first, url=last.url, parent=last.parent, chain=chain, retries=last.attempt)
                    if (request := made.after(last, self._job.policy.limits.retries)) is None:
                        file = load_rule_file(self._workspace, ledger, last)
                        is_settled = file.state != "unreachable" and not isinstance(last, Denial)
                        if is_settled or last.at >= self._job.resumed_at:
                            return file, last
            last = await self._fetch_to_end(request or first)
            with self._workspace.read() as ledger:
                return load_rule_file(self._workspace, ledger, last), last

    def _remember(
        self, request: CrawlRequest, read: list[tuple[RuleFile, Conclusion]], is_complete: bool
    ) -> SiteFiles:
        files, sources = zip(*read, strict=True)
        rules = SiteRules(files, self._job.policy.tokens(request.identity))
        site = SiteFiles(rules, files, sources, min(source.at for source in sources), is_complete)
        if len(self._sites) >= REMEMBER_SITES:
            del self._sites[next(iter(self._sites))]
        self._sites[urls.split(request.url).origin, request.identity] = site
        return site


def _is_fresh(read_at: float) -> bool:
    """Tell whether a rule file is young enough to use. A time in the future came from a wrong clock."""
    return -CLOCK_STEP_SECONDS <= clock.now() - read_at <= FRESH_SECONDS


def _chain(ledger: Snapshot, hop: Conclusion) -> tuple[str, ...]:
    before = ledger.find(Conclusion, hop.parent) if hop.parent else None
    return () if before is None else (*_chain(ledger, before), before.url)
