"""The URLs behind each of a job's counts. They are picked by the tests that `job_status` counts by."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import unquote

import msgspec
import sqlalchemy as sa

from collector.ledger.events import Conclusion, LinksLeftOut, PageExtracted, Reply
from collector.privacy.urls import with_shown_urls
from collector.values import Outcome, Role, Signal
from collector.workspace import frontier, records
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.log import shown_signals
from collector.workspace.sql import tables
from collector.workspace.view import View
from collector.workspace.withdrawals import withdrawn

Counted = Literal["urls", "seeds", "pages", "left-out"]
NO_REASON = "none"  # asks for the rows that have no reason
_ALL = 2**31


@dataclass(frozen=True)
class CountedUrl:
    """One of the URLs behind a count, with how it ended."""

    url: str | None  # None if it was withdrawn
    outcome: str
    reason: str | None = None
    identity: str | None = None
    detail: str | None = None  # such as the rule that decided
    signals: tuple[Signal, ...] = ()
    count: int = 1  # of links that were left out, `url` is the first that this page gave
    found_on: str | None = None
    leads_to: str | None = None  # where a redirect points


@dataclass(frozen=True)
class CountedUrls:
    """One page of the URLs behind a count."""

    items: list[CountedUrl]
    total: int  # of rows
    count: int  # of what those rows stand for


@dataclass(frozen=True)
class _Wanted:
    outcome: str | None
    reason: str | None
    start: int
    limit: int
    search: str | None = None  # a quick test of the URL as it was sent

    def among(self, rows: Iterable[CountedUrl]) -> CountedUrls:
        found = [
            row
            for row in rows
            if self.outcome in (None, row.outcome) and self.reason in (None, row.reason or NO_REASON)
        ]
        return CountedUrls(found[self.start :][: self.limit], len(found), sum(row.count for row in found))

    def tests(
        self, outcome: sa.ColumnElement[str], reason: sa.Column[str]
    ) -> Iterator[sa.ColumnElement[bool]]:
        if self.outcome:
            yield outcome == self.outcome
        if self.reason:
            yield sa.func.coalesce(reason, NO_REASON) == self.reason


def url_holds(url: str | None, typed: str | None) -> bool:
    """Return whether a URL holds what was typed: a part of it, or all of it in any scheme."""
    if not typed:
        return True
    wanted = unquote(typed.strip().partition("#")[0].split("://", 1)[-1]).casefold()
    return url is not None and wanted in unquote(url).casefold()


def counted_urls(
    view: View,
    job: Job,
    of: Counted,
    *,
    outcome: str | None = None,
    reason: str | None = None,
    search: str | None = None,
    start: int = 0,
    limit: int = 100,
) -> CountedUrls:
    """Return one page of the URLs that a count stands for.

    A search looks at the URLs as they are shown, so that it confirms no guess at what is masked.
    """
    wanted = _Wanted(outcome, reason, start, limit)
    if not search:
        return _counted(view, job, of, wanted)
    found = _counted(view, job, of, _Wanted(outcome, reason, 0, _ALL, search))
    return wanted.among(row for row in view.show(found.items) if url_holds(row.url, search))


def _counted(view: View, job: Job, of: Counted, wanted: _Wanted) -> CountedUrls:
    ledger = view.ledger
    if of == "pages":
        found = _pages(view, job, wanted)
    elif of == "left-out":
        found = wanted.among(_left_out(ledger, job))
    else:
        found = _from_frontier(ledger, job, wanted, only_seeds=of == "seeds")
    hidden, show = withdrawn(ledger), records.url_mask(ledger, job.id)

    def shown(row: CountedUrl) -> CountedUrl:
        if any(hidden.covering(url) for url in (row.url, row.found_on) if url):
            return CountedUrl(None, row.outcome, row.reason, row.identity, count=row.count)
        return replace(
            row,
            url=row.url and show(row.url),
            detail=row.detail and with_shown_urls(row.detail),
            signals=shown_signals(row.signals),
            found_on=row.found_on and show(row.found_on),
            leads_to=row.leads_to and show(row.leads_to),
        )

    return replace(found, items=list(map(shown, found.items)))


def _from_frontier(ledger: Snapshot, job: Job, wanted: _Wanted, *, only_seeds: bool) -> CountedUrls:
    c, outcome = tables.frontier.c, frontier.OUTCOME
    query = sa.select(c.target, outcome, c.reason, c.request).order_by(c.id)
    query = query.where(c.job == job.id, *wanted.tests(outcome, c.reason))
    if only_seeds:
        rows = [row for row in ledger.sql.execute(query.where(c.depth == 0)) if _is_seed(row[0], job)]
        total, rows = len(rows), rows[wanted.start :][: wanted.limit]
    else:
        total = _count(ledger, query)
        rows = list(ledger.sql.execute(query.offset(wanted.start).limit(wanted.limit)))
    items = []
    for stored, ending, reason, request in rows:
        target = msgspec.json.decode(stored, type=frontier.Target)
        if not url_holds(target.url, wanted.search):
            continue
        row = CountedUrl(target.url, ending, reason, target.identity)
        if ending == Outcome.REDIRECTED and (reply := ledger.find(Reply, request)) and reply.location:
            row = replace(row, leads_to=reply.location)
        if request and reason and (event := ledger.find(Conclusion, request)) and event.reason == reason:
            row = replace(row, detail=event.detail)
        items.append(row)
    return CountedUrls(items, total, total)


def _is_seed(stored: bytes, job: Job) -> bool:
    target = msgspec.json.decode(stored, type=frontier.Target)
    is_given = target.parent is None and target.role in (Role.PAGE, Role.SITEMAP)
    return is_given and target.identity == job.identities[0]


def _pages(view: View, job: Job, wanted: _Wanted) -> CountedUrls:
    ledger = view.ledger
    if (made := records.current_extraction(ledger, job.id)) is None:
        return CountedUrls([], 0, 0)
    c = tables.extracted_pages.c
    query = sa.select(c.request).where(c.extraction == made.id, *wanted.tests(c.outcome, c.reason))
    items = []
    for request in ledger.sql.scalars(
        query.order_by(c.request).offset(wanted.start).limit(wanted.limit)
    ).all():
        event = next(each for each in ledger.about(PageExtracted, request) if each.extraction == made.id)
        failed = records.first_failure(ledger, made.id, request) if event.reason else None
        capture = ledger.find(Conclusion, request)
        detail = failed[1] if failed and not view.withholds(request) else None  # an error can quote
        identity = capture.identity if capture else None
        items.append(CountedUrl(event.url, event.outcome, event.reason, identity, detail, event.signals))
    return CountedUrls(items, total := _count(ledger, query), total)


def _left_out(ledger: Snapshot, job: Job) -> Iterator[CountedUrl]:
    for event in ledger.stream(LinksLeftOut, job.id):
        for links in event.links:
            yield CountedUrl(links.example, "left-out", links.reason, count=links.count, found_on=event.url)


def _count(ledger: Snapshot, query: sa.Select[*tuple[Any, ...]]) -> int:
    return ledger.sql.scalar(sa.select(sa.func.count()).select_from(query.order_by(None).subquery())) or 0
