"""Who was asked, and who is missing because they said no or failed. It is read from the ledger."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from collector.dataset.rights import WITHDRAWN
from collector.dataset.source import JobRecords, JobSelection
from collector.ledger.events import Answer, Conclusion, NotRefetched, PageExtracted
from collector.policy import reasons
from collector.privacy.passages import site_of
from collector.values import SERVED, Outcome, Role
from collector.workspace import frontier
from collector.workspace.ledger import Snapshot
from collector.workspace.scratch import Shelf
from collector.workspace.view import View
from collector.workspace.withdrawals import erased_requests

_FIELDS = {reasons.By.SITE: "said_no", reasons.By.POLICY: "left_out", reasons.By.NOBODY: "failed"}
_OF_EXTRACTED = {"extracted": "extracted", "restricted": "said_no", "failed": "failed", "skipped": "left_out"}
_NOT_EXTRACTED = "left_out", "not-extracted"


@dataclass(slots=True)
class SiteCoverage:
    """Pages, once for each job and identity, by how their last attempt ended. Redirects do not count."""

    wanted: int = 0
    extracted: int = 0
    said_no: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)  # by the policy or the schema


@dataclass
class Coverage:
    sites: dict[str, SiteCoverage]
    withdrawn_pages: int  # their sites are not named
    never_reached: int  # beyond a budget, or left when the job stopped


def coverage(view: View, source: JobSelection) -> Coverage:
    """Count, by site, the pages that the jobs wanted and what became of them."""
    sites: dict[str, SiteCoverage] = defaultdict(SiteCoverage)
    ledger, withdrawn_pages, never_reached = view.ledger, 0, 0
    for part in source.parts:
        for url, ending, reason in _endings(ledger, part):
            if view.is_withdrawn(url) or reason == WITHDRAWN:
                withdrawn_pages += 1
                continue
            site = sites[view.people.text(site_of(url))]
            site.wanted += 1
            if ending == "extracted":
                site.extracted += 1
            else:
                getattr(site, ending)[reason] += 1
        if not part.job.is_steered:  # each URL that a model picked has an event, and was counted above
            tallies = frontier.tally(ledger, part.job.id)
            never_reached += sum(n for outcome, _, n, _ in tallies if outcome == "deferred")
    return Coverage(dict(sorted(sites.items())), withdrawn_pages, never_reached)


def _endings(ledger: Snapshot, part: JobRecords) -> Iterator[tuple[str, str, str]]:
    """Yield each page's URL, the field of `SiteCoverage` that counts it, and the reason."""
    read, erased = Shelf[tuple[str, str]](), set(erased_requests(ledger))
    for page in ledger.stream(PageExtracted, part.job.id):
        if page.extraction == part.extraction.id:
            read[page.id] = _OF_EXTRACTED[page.outcome], page.reason or page.outcome
        if page.of_erased is not None:  # its records were reissued
            erased.discard(page.id)

    def as_read(request: str) -> tuple[str, str]:
        return ("left_out", WITHDRAWN) if request in erased else read.get(request) or _NOT_EXTRACTED

    endings = Shelf[tuple[str, str, str]]()
    for event in ledger.stream(Conclusion, part.job.id):
        key = f"{event.url} {event.identity}"
        if event.role in (Role.RESOURCE, Role.SURVEY, Role.CONTROL, Role.ARCHIVE) or event.role.is_rule_file:
            continue
        if event.role is Role.SITEMAP or event.outcome is Outcome.REDIRECTED:
            endings.pop(key)
        elif isinstance(event, Answer) and event.outcome in SERVED:
            if event.attempt:  # the attempts that failed were logged without the page's route
                endings.pop(key)
            endings[f"{event.page_url} {event.identity}"] = event.page_url, *as_read(event.id)
        elif isinstance(event, NotRefetched):
            endings[key] = event.url, *as_read(event.capture)
        else:
            endings[key] = event.url, *_unserved(event)
    return endings.values()


def _unserved(event: Conclusion) -> tuple[str, str]:
    reason = event.reason or event.outcome.value
    return _FIELDS[reasons.of(event.outcome, reason).by], reason
