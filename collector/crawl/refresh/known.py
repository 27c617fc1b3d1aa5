"""What the job before tells of each page: its captures, and whether it leads to others."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from collector.ledger.events import Answer, Conclusion, NotRefetched, PageExtracted, Reply
from collector.policy import reasons
from collector.urls.pages import page_name
from collector.values import SERVED, Outcome, PictureSeed, Role, Seed
from collector.workspace import spans
from collector.workspace.alarms import held_pages
from collector.workspace.captures import is_gone, last_served
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.records import current_extraction, kinds_of_pages
from collector.workspace.refreshes import PastRow, rows_of

_AT_A_TIME = 500


@dataclass
class KnownPage:
    """A page of the earlier job, with what a refresh needs in order to decide on it."""

    name: str
    rows: list[PastRow]  # one for each identity, in their order
    captures: list[Answer]  # the same. It is empty if the page must be asked for, whatever the site says.
    is_listing: bool = False
    leads_on: bool = False
    is_file: bool = False  # of a type that gives no record, such as an image
    was_misread: bool = False  # or not read at all, so that a 304 would bring back what is out of date
    has_comments: bool = False  # in its records. They come and go without moving the page's date.


def seeds_of(ledger: Snapshot, job: Job) -> list[Seed]:
    """Return a job's seeds, from its frontier."""
    targets = (row.target for row in rows_of(ledger, job.id) if _is_seed(row))
    seeds = (
        PictureSeed(each.url, each.sha256, each.cells)
        if each.picture
        else Seed(each.with_session or each.url, each.sha256)
        for each in targets
    )
    return list(dict.fromkeys(seeds))


def known_pages(ledger: Snapshot, job: Job, *, many_a_page: bool) -> list[KnownPage]:
    """Return the pages that a job got, or might yet have got, apart from seeds whose links are wanted."""
    rows, by_url = rows_of(ledger, job.id), defaultdict[str, list[PastRow]](list)
    is_start = job.depth > 0 or many_a_page
    sitemaps = {reply.id for reply in ledger.stream(Reply, job.id) if reply.role is Role.SITEMAP}
    for row in (row for row in rows if row.request not in sitemaps):  # a seed may have proved to be one
        is_page = row.target.role is Role.PAGE and not row.target.overflow and _may_be_there(ledger, job, row)
        if is_page and not (is_start and row.depth == 0 and (_is_seed(row) or row.target.chain)):
            by_url[row.target.url].append(row._replace(target=replace(row.target, chain=(), afresh=False)))
    made = current_extraction(ledger, job.id)
    listings, commented = kinds_of_pages(ledger, made) if made else (set[str](), set[str]())
    endings = {each.id: each for each in ledger.stream(PageExtracted, job.id)}
    files = {request for request, each in endings.items() if each.reason == "unsupported-type"}
    # To spare a page that was misread would keep the fault until the page's date moves.
    misread = {request for request, each in endings.items() if each.outcome == "failed"}
    misread.update(held_pages(ledger, made.id) if made else ())
    ended = ledger.find_all(Conclusion, (row.request for row in rows if row.request))
    whole = _whole_captures(ledger, ended)
    pages = {}
    for url, some in by_url.items():
        captures = [capture for row in some if (capture := whole.get(row.request or ""))]
        is_listing = any(capture.id in listings for capture in captures)
        is_locked = len(captures) == len(job.identities) and not (is_listing and many_a_page)
        was_misread = not captures or any(capture.id in misread for capture in captures)
        is_locked &= not was_misread
        leads_on = is_listing and some[0].depth < job.depth
        is_file = is_locked and all(capture.id in files for capture in captures)
        pages[url] = KnownPage(
            page_name(url),
            some,
            captures if is_locked else [],
            is_listing,
            leads_on,
            is_file,
            was_misread,
            has_comments=any(capture.id in commented for capture in captures),
        )

    @cache
    def parent_of(request: str) -> KnownPage | None:
        event = ended.get(request) or ledger.find(Conclusion, request)
        if event and event.outcome is Outcome.REDIRECTED:
            return parent_of(event.parent) if event.parent else None
        return pages.get(event.page_url) if isinstance(event, Answer) else None

    for row in rows:
        child = pages.get(row.target.url)
        if row.target.parent and (parent := parent_of(row.target.parent)):
            if row.target.overflow:  # the budget left some of its links unread
                parent.captures = []
            parent.leads_on |= child is not None and not (child.is_listing or child.is_file)
    return list(pages.values())


def _is_seed(row: PastRow) -> bool:
    return row.depth == 0 and row.target.parent is None and not row.target.role.is_rule_file


def _may_be_there(ledger: Snapshot, job: Job, row: PastRow) -> bool:
    """Tell whether a row's page may still exist, and so is worth remembering."""
    if row.outcome in (*SERVED, Outcome.SPARED, None):
        return True
    reason = reasons.of(row.outcome, row.reason)
    if reason.incomplete and row.outcome != Outcome.REDIRECTED:
        return True
    # A refusal or a detour may pass. Were the page forgotten, its edit or deletion would never be found.
    event = ledger.find(Conclusion, row.request) if row.request else None
    if event is None or reason.is_rule or is_gone(event):
        return False
    return bool(last_served(ledger, job.id, [event.url]))


def _whole_captures(ledger: Snapshot, ended: dict[str, Conclusion]) -> dict[str, Answer]:
    """Return, by request, the capture that it gave or kept, if that is whole and still archived."""
    kept = ledger.find_all(
        Answer, (each.capture for each in ended.values() if isinstance(each, NotRefetched))
    )
    served = {}
    for request, ending in ended.items():
        event = kept.get(ending.capture) if isinstance(ending, NotRefetched) else ending
        is_served = isinstance(event, Answer) and event.outcome in SERVED and event.body_kept
        # To spare a page that was cut short would pass a part for the whole.
        if isinstance(event, Answer) and is_served and not (event.rendering and event.rendering.is_cut_short):
            served[request] = event
    first_records, archived = [each.stored[0].id for each in served.values()], set[str]()
    for start in range(0, len(first_records), _AT_A_TIME):
        archived.update(spans.find_all(ledger, first_records[start : start + _AT_A_TIME]))
    return {request: each for request, each in served.items() if each.stored[0].id in archived}
