"""Each page's last good records: those of the latest earlier job that read it, and raised no alarm on it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

from collector.ledger.events import Conclusion, JobStarted, NotRefetched
from collector.ledger.records import ALARM, Record
from collector.policy import reasons
from collector.values import SERVED, Outcome, Role
from collector.workspace.captures import is_gone
from collector.workspace.detours import dead_ends
from collector.workspace.ledger import Snapshot
from collector.workspace.records import current_extraction, page_state
from collector.workspace.refreshes import Legibility, legibility
from collector.workspace.view import View


class Earlier(NamedTuple):
    """What earlier jobs made of one page."""

    good: list[Record]  # none if the page is new
    held: list[Record]  # the latest reading since then that is under an alarm, if there is one


class PageHistory:
    """Looks pages up in some earlier jobs. The view must be the pipeline's, whose URLs are as sent."""

    def __init__(self, view: View, jobs: Iterable[str]) -> None:
        self._view, self.jobs = view, frozenset(jobs)
        self._extraction_of = cache(partial(current_extraction, view.ledger))
        self._dead_ends = cache(partial(dead_ends, view.ledger))

    def knows(self, pages: Collection[str]) -> set[str]:
        """Return those of a few hundred URLs that any of the jobs asked for, with one query."""
        events = self._view.ledger.about_urls(Conclusion, pages)
        return {event.url for event in events if event.job in self.jobs}

    def of(self, url: str, identity: str) -> Earlier:
        """Return a page's last good records. Nothing counts from before it was last gone or forbidden."""
        good: list[Record] = []
        held: list[Record] = []
        for event in reversed(self._view.ledger.about_urls(Conclusion, [url.partition("#")[0]])):
            if event.job not in self.jobs or event.identity != identity or event.role is not Role.PAGE:
                continue
            if (made := self._extraction_of(event.job)) is None:
                continue
            if self.is_gone_or_forbidden(event):
                break
            if not (event.outcome in SERVED or isinstance(event, NotRefetched)):
                continue
            request = event.capture if isinstance(event, NotRefetched) else event.id
            found = self._view.records_of(made.id, request)
            state = None if found else page_state(self._view.ledger, made.id, request)
            if state and state.outcome in ("skipped", "restricted"):
                break
            if not found or found[0].url != url:
                continue
            if ALARM in found[0].flags:
                held = held or found
            elif legibility(found) > legibility(good):
                good = found
            if legibility(good) is Legibility.CONTENT:
                break
        return Earlier(good, held)

    def is_gone_or_forbidden(self, event: Conclusion) -> bool:
        """Return whether the page is gone, or a rule or an opt-out now keeps us from it."""
        if (
            is_gone(event)
            or reasons.of(event.outcome, event.reason).is_rule
            or event.reason == "host-opts-out"
        ):
            return True
        return event.outcome is Outcome.REDIRECTED and event.id in self._dead_ends(event.job)


def jobs_before(ledger: Snapshot, job: str) -> list[str]:
    """Return the crawls that started before this job."""
    earlier = takewhile(lambda started: started.job != job, ledger.stream(JobStarted))
    return [started.job for started in earlier if started.source == "web"]


def last_good_records(view: View, job: str) -> Iterator[tuple[list[Record], list[Record]]]:
    """Yield, for each of a job's pages that has any, its last good records and then its own.

    The view must be the pipeline's. The page's own records have the flag `alarm` if it is held back.
    """
    history, made = PageHistory(view, jobs_before(view.ledger, job)), current_extraction(view.ledger, job)
    for now in view.pages(made.id) if made and history.jobs else ():
        if good := history.of(now[0].url, now[0].identity).good:
            yield good, now
