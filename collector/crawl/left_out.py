"""The links that a job did not follow, each with the reason.

The ledger only counts them, so they are read again from the archived pages.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from collector.crawl.screening import JobScope
from collector.ledger.events import Answer, Conclusion, NotRefetched, Reply
from collector.policy.use import judge_use
from collector.privacy.urls import masked_link
from collector.urls.link_kinds import PageLinks
from collector.urls.pages import page_name
from collector.values import SERVED, Head, Role
from collector.workspace import frontier
from collector.workspace.captures import read_captures
from collector.workspace.counted import CountedUrl, url_holds
from collector.workspace.frontier import row_key
from collector.workspace.inspection import Inspection, InspectOptions, inspect
from collector.workspace.jobs import Job
from collector.workspace.sealed import SealedCapture
from collector.workspace.view import View

MOST_PAGES_READ = 1000  # for one answer, so that it comes soon
ENOUGH_LINKS = 200
_PAGES_AT_A_TIME = 50


@dataclass(frozen=True)
class LeftOutLinks:
    """The links of some of a job's pages. There are no more only when `next` is None."""

    items: list[CountedUrl]
    next: int | None  # the `after` with which to read the following pages


def links_left_out(view: View, job: Job, search: str | None, reason: str | None, after: int) -> LeftOutLinks:
    """Return the links that were not followed, from the pages that were logged after that event."""
    ledger, scope = view.ledger, JobScope(view.workspace, job)
    read, found = partial(_read_links, job.policy.limits.response_bytes), dict[str | None, CountedUrl]()
    for _ in range(MOST_PAGES_READ // _PAGES_AT_A_TIME):
        events = ledger.page(Conclusion, job.id, after=after, limit=_PAGES_AT_A_TIME)
        captures = [*_with_links(view, [event for _, event in events])]
        for capture, page in read_captures(view.workspace, ledger, captures, read, "", lambda _: None):
            for row in _left_out(view, job, scope, capture, page, search) if page else ():
                # It is matched as it is shown, so that a search confirms no guess at what is masked.
                if reason in (None, row.reason) and url_holds((row := view.show(row)).url, search):
                    found.setdefault(row.url, row)
        if len(events) < _PAGES_AT_A_TIME:
            return LeftOutLinks(list(found.values()), None)
        after = events[-1][0]
        if len(found) >= ENOUGH_LINKS:
            break
    return LeftOutLinks(list(found.values()), after)


def _with_links(view: View, events: list[Conclusion]) -> Iterator[Answer]:
    """Yield the captures of pages and sitemaps, with the earlier ones that a refresh kept."""
    for event in events:
        capture = view.ledger.find(Answer, event.capture) if isinstance(event, NotRefetched) else event
        is_served = isinstance(capture, Answer) and capture.outcome in SERVED
        if is_served and event.role in (Role.PAGE, Role.SITEMAP) and not view.is_withdrawn(event.url):
            assert isinstance(capture, Answer)
            yield capture


def _read_links(limit: int, sealed: SealedCapture, url: str) -> Inspection:
    """Read a capture's links. This runs in a worker process."""
    document = sealed.open().document(limit)
    options = InspectOptions(url, Role.PAGE, limit, links=True, may_be_sitemap=True)
    return inspect(options, Head(200, (("content-type", document.content_type),)), document.data)


def _left_out(
    view: View, job: Job, scope: JobScope, capture: Answer, page: Inspection, search: str | None
) -> Iterator[CountedUrl]:
    """Yield the links of one page that the job never queued, and that may hold the text."""
    links = page.sitemap.pages if page.sitemap else (*page.markup.links, *page.markup.nofollow)
    links = tuple(masked_link(link, capture.url) for link in links if url_holds(link, search))
    keys = {
        row_key(job.identities[0], page_name(link, job.policy.ignored_parameters)): link for link in links
    }
    queued = frontier.depths(view.ledger, job.id, list(keys))
    links = tuple(link for key, link in keys.items() if key not in queued and not view.is_withdrawn(link))
    within = set(scope.within(links))
    unwanted = scope.links.left_out(
        links, None if page.sitemap else PageLinks(capture.url, page.markup.links)
    )
    signals = capture.signals if isinstance(capture, Reply) else ()
    may_follow = page.sitemap or judge_use(job.policy, signals).follow_links
    for link in links:
        row = CountedUrl(view.url(link, job.id), "left-out", found_on=view.url(capture.url, job.id))
        if link not in within:
            entry = scope.deny.covering(link)
            yield replace(row, reason="scope", detail=f"the policy denies {entry}" if entry else None)
        elif not may_follow or (link in page.markup.nofollow and link not in page.markup.links):
            yield replace(row, reason="nofollow", detail="the page asks crawlers not to follow it")
        elif link in unwanted:
            patterns = scope.links.skipped_by(link) or (unwanted[link] == "--follow" and " ".join(job.follow))
            yield replace(row, reason=unwanted[link], detail=patterns or None)
        elif not page.sitemap and capture.depth >= job.depth:
            yield replace(row, reason="depth", detail=f"the job follows links to depth {job.depth}")
        else:
            yield replace(row, reason="not-queued")
