"""Which records are the present of their page, and from when to when each of the others held."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from collector.dataset.rows import digest
from collector.dataset.source import JobRecords, JobSelection
from collector.ledger.events import Answer, PageExtracted
from collector.ledger.records import Record
from collector.workspace.captures import gone_pages, page_name, seen_at
from collector.workspace.ledger import Snapshot
from collector.workspace.records import records_of
from collector.workspace.refreshes import Legibility, legibility

SUPERSEDED, GONE = "superseded", "gone"


class Version(NamedTuple):
    first_fetched: str
    superseded: str | None = None  # when the page was first seen without these values
    is_gone: bool = False


class _Sighting(NamedTuple):
    at: float
    job: int  # its place among the jobs, since a refresh takes earlier captures as its own
    extraction: str = ""  # none if the page was gone
    request: str = ""
    sha256: str | None = None
    failed: bool = False


class Versions:
    """A version is a run of captures that gave the same values. Its last record stands for it."""

    def __init__(self, ledger: Snapshot, source: JobSelection) -> None:
        pages: dict[tuple[str, str], list[_Sighting]] = defaultdict(list)
        for number, part in enumerate(source.parts):
            for capture, failed in _captures(ledger, part):
                seen = _Sighting(
                    seen_at(capture), number, part.extraction.id, capture.id, capture.sha256, failed
                )
                pages[page_name(capture.page_url), capture.identity].append(seen)
        gone: dict[str, list[_Sighting]] = defaultdict(list)
        for job in source.jobs_meant:
            for page, at in gone_pages(ledger, job).items():
                gone[page].append(_Sighting(at, 0))
        self._with_history: set[str] = set()  # by request
        self._versions: dict[str, Version] = {}  # by record
        for (page, _), sightings in pages.items():
            if len(history := sorted(sightings + gone.get(page.partition("#")[0], []))) > 1:
                self._with_history.update(each.request for each in sightings)
                self._versions.update(_versions(ledger, history))

    def of(self, record: Record) -> Version | None:
        """None if another record stands for its version."""
        if record.request in self._with_history:
            return self._versions.get(record.id)
        return Version(record.fetched)

    def is_present(self, record: Record) -> bool:
        version = self.of(record)
        return version is not None and version.superseded is None


def _captures(ledger: Snapshot, part: JobRecords) -> Iterator[tuple[Answer, bool]]:
    """Those that the job's extraction reached, and whether it failed on each."""
    failed = {
        page.id: page.outcome == "failed"
        for page in ledger.stream(PageExtracted, part.job.id)
        if page.extraction == part.extraction.id
    }
    for answer in ledger.stream(Answer, part.job.id):
        if answer.id in failed:
            yield answer, failed.pop(answer.id)
    for request, has_failed in failed.items():
        if earlier := ledger.find(Answer, request):
            yield earlier, has_failed


def _versions(ledger: Snapshot, history: list[_Sighting]) -> Iterator[tuple[str, Version]]:
    standing: dict[str, tuple[list[str], str]] = {}  # by values: the last records, and the first date
    body, told = None, Legibility.NONE
    for seen in history:
        found = records_of(ledger, seen.extraction, seen.request)
        if seen.failed and (seen.sha256 == body or legibility(found) < told):
            continue  # like a request that failed, it tells nothing new of the page
        body, told, now = seen.sha256, legibility(found), dict[str, tuple[list[str], str]]()
        for record in found:
            values = digest(record.data)
            since = standing[values][1] if values in standing else record.fetched
            now.setdefault(values, ([], since))[0].append(record.id)
        ended = datetime.fromtimestamp(seen.at, UTC).isoformat(timespec="seconds")
        for values, (records, since) in standing.items():
            if values not in now:
                yield from ((record, Version(since, ended, not seen.extraction)) for record in records)
        standing = now
    for records, since in standing.values():
        yield from ((record, Version(since)) for record in records)
