"""Which records are the present of their page, and from when to when each of the others held."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from collector.dataset.source import JobRecords, JobSelection
from collector.ledger.codec import digest
from collector.ledger.events import Answer, PageExtracted
from collector.ledger.records import Record
from collector.urls.pages import page_name
from collector.workspace.alarms import held_pages
from collector.workspace.captures import gone_pages, in_order, seen_at
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.refreshes import Legibility, legibility
from collector.workspace.scratch import Shelf
from collector.workspace.view import Audience, View

SUPERSEDED, GONE = "superseded", "gone"
_BATCH = 500


class Version(NamedTuple):
    first_fetched: str
    superseded: str | None = None  # when the page was first seen without these values
    is_gone: bool = False


class _Visit(NamedTuple):
    at: float
    job: int  # its place among the jobs, since a refresh takes earlier captures as its own
    extraction: str = ""  # none if the page was gone
    request: str = ""
    sha256: str | None = None
    failed: bool = False


class Versions:
    """Finds the versions of pages: runs of captures with the same values, each known by its last record."""

    def __init__(self, workspace: Workspace, ledger: Snapshot, source: JobSelection) -> None:
        view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        ignored = frozenset[str]().union(*(part.job.policy.ignored_parameters for part in source.parts))
        pages = Shelf[tuple[str, list[_Visit]]]()
        for number, part in enumerate(source.parts):
            for capture, failed in _captures(ledger, part):
                seen = _Visit(
                    seen_at(capture), number, part.extraction.id, capture.id, capture.sha256, failed
                )
                page = page_name(capture.page_url, ignored)
                key = f"{page}\n{capture.identity}"
                _, visits = pages.get(key) or (page, [])
                # Of several attempts to extract a capture, the last counts.
                others = (each for each in visits if (each.job, each.request) != (number, capture.id))
                pages[key] = page, [*others, seen]
        gone: dict[str, list[_Visit]] = defaultdict(list)
        for job in source.jobs_meant:
            for page, answer in gone_pages(ledger, job).items():
                gone[page_name(page, ignored)].append(_Visit(seen_at(answer), 0, request=answer.id))
        self._has_history = Shelf[bool]()  # by request
        self._versions = Shelf[Version]()  # by record
        for page, visits in pages.values():
            if len(history := visits + gone.get(page.partition("#")[0], [])) > 1:
                for each in visits:
                    self._has_history[each.request] = True
                for record, version in _versions(view, _oldest_first(ledger, history)):
                    self._versions[record] = version

    def of(self, record: Record) -> Version | None:
        """Return a record's version, or None if another record stands for that."""
        if self._has_history.get(record.request):
            return self._versions.get(record.id)
        return Version(record.fetched)

    def is_present(self, record: Record) -> bool:
        version = self.of(record)
        return version is not None and version.superseded is None


def _captures(ledger: Snapshot, part: JobRecords) -> Iterator[tuple[Answer, bool]]:
    """Yield each capture that the job's extraction reached, and whether it failed on it.

    A capture under an alarm is left out, so that the page's last good version stays the present one.
    """
    held = held_pages(ledger, part.extraction.id)
    pages = (
        page for page in ledger.stream(PageExtracted, part.job.id) if page.extraction == part.extraction.id
    )
    while batch := {page.id: page for page in islice(pages, _BATCH)}:
        captures = ledger.find_all(Answer, batch.keys() - held)
        yield from ((capture, batch[request].outcome == "failed") for request, capture in captures.items())


def _oldest_first(ledger: Snapshot, visits: list[_Visit]) -> list[_Visit]:
    captures = (ledger.find(Answer, request) for request in {each.request for each in visits})
    places = {capture.id: place for place, capture in enumerate(in_order(ledger, filter(None, captures)))}
    return sorted(visits, key=lambda each: (places[each.request], each.job))


def _versions(view: View, history: list[_Visit]) -> Iterator[tuple[str, Version]]:
    current: dict[str, tuple[list[str], str]] = {}  # by values: the last records, and the first date
    body, told = None, Legibility.NONE
    for seen in history:
        found = view.records_of(seen.extraction, seen.request)
        if seen.failed and (seen.sha256 == body or legibility(found) < told):
            continue  # like a request that failed, it tells nothing new of the page
        body, told, now = seen.sha256, legibility(found), dict[str, tuple[list[str], str]]()
        for record in found:
            values = digest(record.data)
            since = current[values][1] if values in current else record.fetched
            now.setdefault(values, ([], since))[0].append(record.id)
        ended = datetime.fromtimestamp(seen.at, UTC).isoformat(timespec="seconds")
        for values, (records, since) in current.items():
            if values not in now:
                yield from ((record, Version(since, ended, not seen.extraction)) for record in records)
        current = now
    for records, since in current.values():
        yield from ((record, Version(since)) for record in records)
