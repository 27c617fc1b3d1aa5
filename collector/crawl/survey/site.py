"""One site's survey: its rule files, the page that was named, a few sitemaps, and its terms."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from collector import urls
from collector.crawl.attempt import Attempt, CrawlRequest
from collector.crawl.checking import check_one
from collector.crawl.enquiry import SITES_AT_A_TIME, Enquiry
from collector.crawl.gate import Gate, open_gate
from collector.crawl.survey.findings import RobotsSummary, SitemapSize, Survey, TermsPage
from collector.errors import UnreadablePage
from collector.ledger.events import Conclusion, Reply, Surveyed
from collector.page.offers import Offers, read_offers
from collector.page.terms import read_clauses
from collector.policy import reasons
from collector.policy.crawlers import AI_CRAWLERS
from collector.policy.site import SiteRules
from collector.policy.use import judge_use
from collector.privacy.redaction import shown_text
from collector.privacy.urls import shown_url, with_shown_urls
from collector.tasks import for_each
from collector.values import OnProgress, Role, Tokens
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job

MOST_SITEMAPS = 6
MOST_TERMS = 3

T = TypeVar("T")


async def survey_sites(
    workspace: Workspace, job: Job, sites: Sequence[str], report: OnProgress
) -> list[Survey]:
    """Survey each site, several at a time."""
    async with open_gate(workspace, job) as gate:
        return await for_each(
            lambda url: _Surveyor(gate).survey(url), sites, SITES_AT_A_TIME, "Surveying", report
        )


class _Surveyor:
    """Surveys one site, and keeps count of what it could not read."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._enquiry = gate, Enquiry(gate)
        self._unread: list[str] = []
        self._has_failed = False
        self._sitemaps_left = MOST_SITEMAPS

    async def survey(self, url: str) -> Survey:
        gate = self._gate
        page = await self._enquiry.ask(url, None)
        offers = await self._noting(page, self._enquiry.read(page, read_offers), is_needed=True)
        was_read, offers = offers is not None, offers or Offers()
        attempt = Attempt(CrawlRequest(page.url, self._enquiry.identity, Role.SURVEY))  # where it led
        checked = await check_one(gate, attempt)
        signals = tuple(dict.fromkeys((*checked.signals, *(page.signals if isinstance(page, Reply) else ()))))
        permission, robots = judge_use(gate.policy, signals), _robots(attempt, checked.delay_seconds)

        named = dict.fromkeys(offers.sitemaps, page.id)
        if attempt.site and not permission.restrictions:
            named = attempt.site.sitemaps | named
        terms = [await self._terms(each, page.id) for each in offers.terms[:MOST_TERMS]]
        self._unread += (
            f"{shown_url(each)} (more terms than a survey reads)" for each in offers.terms[MOST_TERMS:]
        )
        sitemaps = [await self._size(*each, robots.delay_seconds) for each in named.items()]
        is_open = checked.allowed and isinstance(page, Reply) and not (permission.restrictions or page.reason)
        seeds, depth = _suggestion(page.url, sitemaps, offers.feeds) if is_open else ((), 0)
        found = Survey(
            site=shown_url(url),
            job=gate.job.id,
            robots=robots,
            signals=signals,
            restricted=tuple(dict.fromkeys(signal.name for signal in permission.restrictions)),
            licence=" AND ".join(sorted(permission.licences)) or None,
            sitemaps=tuple(sitemaps),
            feeds=tuple(map(shown_url, offers.feeds)),
            apis=tuple(replace(api, url=shown_url(api.url)) for api in offers.apis),
            terms=tuple(terms),
            page_read=was_read,
            unread=tuple(self._unread),
            complete=not self._has_failed,
            seeds=seeds,
            depth=depth,
            command=("run", *seeds, *(("--depth", str(depth)) if depth else ())) if seeds else (),
        )
        terms_named = len(offers.terms) if was_read else 1  # a page that was not read may have named some
        await self._log((url, page.url), found, terms_named)
        return found

    async def _noting(self, event: Conclusion, reading: Awaitable[T], *, is_needed: bool = False) -> T | None:
        """Return what `reading` gives, or note why the page could not be read and return None."""
        try:
            return await reading
        except UnreadablePage as problem:
            self._unread.append(f"{shown_url(event.url)} ({with_shown_urls(str(problem))})")
            is_missing = is_needed and problem.reason in reasons.GONE
            self._has_failed |= is_missing or reasons.of(event.outcome, problem.reason).incomplete
            return None

    async def _terms(self, url: str, named_by: str) -> TermsPage:
        event = await self._enquiry.ask(url, named_by)
        clauses = await self._noting(event, self._enquiry.read(event, read_clauses), is_needed=True)
        if clauses is None:
            return TermsPage(shown_url(url), unread=event.reason or "unreadable")
        read_at = datetime.fromtimestamp(event.at, UTC).isoformat(timespec="seconds")
        return TermsPage(shown_url(event.url), read_at, event.id, tuple(map(shown_text, clauses)))

    async def _size(self, url: str, named_by: str, delay: float) -> SitemapSize:
        """Count a sitemap's pages. An index that lists more than may be read is judged by an even sample."""
        if not self._sitemaps_left:
            return SitemapSize(shown_url(url))
        self._sitemaps_left -= 1
        event = await self._enquiry.ask(url, named_by, Role.SITEMAP)
        if (sitemap := await self._noting(event, self._enquiry.read_sitemap(event))) is None:
            return SitemapSize(shown_url(url))
        listed, taken = sitemap.sitemaps, min(self._sitemaps_left, len(sitemap.sitemaps))
        sample = [await self._size(listed[n * len(listed) // taken], event.id, delay) for n in range(taken)]
        sizes = [each.pages for each in sample if each.pages is not None]
        if listed and not sizes:
            return SitemapSize(shown_url(url))
        pages = len(sitemap.pages) + (round(sum(sizes) * len(listed) / len(sizes)) if listed else 0)
        is_estimate = len(sizes) < len(listed) or any(each.estimated for each in sample)
        return SitemapSize(shown_url(url), pages, is_estimate, pages * delay)

    async def _log(self, addresses: Iterable[str], found: Survey, named: int) -> None:
        terms = found.terms
        read = tuple(dict.fromkeys(page.request for page in terms if page.request))
        unread = named - sum(page.request is not None for page in terms)
        clauses = sum(len(page.clauses) for page in terms)
        kept = replace(found, terms=tuple(replace(page, clauses=()) for page in terms))
        job, findings = self._gate.job.id, msgspec.json.decode(msgspec.json.encode(kept))
        for url in dict.fromkeys(addresses):
            await self._gate.recorder.log(
                Surveyed(job=job, url=url, terms=read, unread=unread, clauses=clauses, findings=findings)
            )
            findings = None  # once is enough


def _robots(attempt: Attempt, delay: float) -> RobotsSummary:
    site, url = attempt.site, attempt.request.url
    if site is None or site.files[0].state == "unreachable":
        return RobotsSummary("unreachable" if site else "unread")
    verdict = site.rules.verdict(url)
    others = {
        token: SiteRules(site.files[:1], Tokens((token,))).verdict(url).allowed for token in AI_CRAWLERS
    }
    return RobotsSummary(site.files[0].state, verdict.allowed, verdict.rule, delay, others)


def _suggestion(url: str, sitemaps: list[SitemapSize], feeds: Sequence[str]) -> tuple[tuple[str, ...], int]:
    """Return the seeds and the depth that would collect the site.

    Sitemaps save requests, but list the whole site. A feed lists only its latest pages, so links add to it.
    """
    if urls.split(url).target == "/" and (listing := [each.url for each in sitemaps if each.pages]):
        return tuple(listing), 0
    own = [feed for feed in feeds if urls.split(url).target == "/" or feed.startswith(url)]
    return tuple(map(shown_url, (*own[:1], url))), 2
