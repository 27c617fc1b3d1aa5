"""What has happened since something was made, so that nothing stale passes for current."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from collector.ledger.events import (
    Corrected,
    Event,
    ExtractionStarted,
    JobResumed,
    JobStarted,
    Judged,
    Labelled,
)
from collector.ledger.records import Record
from collector.text import counted
from collector.workspace.last_good import PageHistory
from collector.workspace.ledger import Snapshot
from collector.workspace.records import current_extraction
from collector.workspace.refreshes import earlier_jobs
from collector.workspace.view import View

_MOST_COUNTED = 1000


@dataclass(frozen=True)
class RecordAge:
    """When a record was made, and whether a replay or a refresh has replaced it."""

    made_at: datetime
    is_replayed: bool  # its job's records are those of a later extraction
    refreshed_by: str | None  # the last job that collected its job's seeds again
    successor: str | None  # the record that stands in its place, if one was found
    is_same: bool  # whether that has the same values


def happened_since(ledger: Snapshot, job: str, events: int, *, verdicts: bool = False) -> Iterator[str]:
    """Yield, in words, what has changed a job's records since the ledger held so many events.

    With `verdicts`, those that changed no value count too, because rules are learned from them.
    """
    later = later_refreshes(ledger, job)
    line = {job, *later, *earlier_jobs(ledger, job)}  # a correction holds for each capture of the same bytes

    def ids(kind: type[Event], jobs: set[str]) -> set[str]:
        found = (ledger.page(kind, each, after=events, limit=_MOST_COUNTED) for each in jobs)
        return {event.id for page in found for _, event in page}

    if corrected := ids(Corrected, line):
        at_least = "at least " if len(corrected) >= _MOST_COUNTED else ""
        yield f"{at_least}{counted(len(corrected), 'correction')} made or taken back"
    if verdicts and (judged := ids(Judged, line) - corrected):
        yield f"{counted(len(judged), 'other value')} judged"
    if not verdicts and ids(Labelled, {job}):
        yield "records labelled"
    if ids(JobResumed, {job}):
        yield "the job run again (replayed, resumed or accepted)"
    if ids(JobStarted, set(later)):
        yield f"the job refreshed, as {later[-1]}"


def later_refreshes(ledger: Snapshot, job: str) -> list[str]:
    """Return the jobs that refresh this one, or a refresh of it, oldest first."""
    line = [job]
    for started in ledger.stream(JobStarted):
        if started.refreshes in line:
            line.append(started.job)
    return line[1:]


def record_age(view: View, name: str) -> RecordAge:
    """Return how a record stands today. The view must be the pipeline's, whose URLs are as sent."""
    ledger, record = view.ledger, view.record(name)
    made, current = ledger.find(ExtractionStarted, record.extraction), current_extraction(ledger, record.job)
    assert made is not None and current is not None
    later = [job for job in later_refreshes(ledger, record.job) if current_extraction(ledger, job)]
    now = PageHistory(view, later).of(record.url, record.identity).good if later else []
    if current.id != made.id and not now:
        now = view.records_of(current.id, record.request)
    successor = _most_alike(record, now)
    return RecordAge(
        made_at=datetime.fromtimestamp(made.at, UTC),
        is_replayed=current.id != made.id,
        refreshed_by=later[-1] if later else None,
        successor=successor.id if successor else None,
        is_same=successor is not None and successor.data == record.data,
    )


def _most_alike(record: Record, page: list[Record]) -> Record | None:
    """Return the one of a page's records that shares the most values, since a list's items can move."""

    def likeness(other: Record) -> tuple[int, bool]:
        shared = sum(value is not None and other.data.get(key) == value for key, value in record.data.items())
        return shared, other.position == record.position

    return max(page, key=likeness, default=None)
