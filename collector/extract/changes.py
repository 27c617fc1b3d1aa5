"""Compares a job's latest extraction with the one before it, or with the job that it refreshes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import starmap, zip_longest
from typing import Literal

import msgspec

from collector.extract.pairing import differing_fields, pair_items
from collector.ledger.events import Conclusion, ExtractionSet, NotRefetched
from collector.ledger.records import ALARM, Record
from collector.values import SERVED, Json, Outcome, Role, Schema
from collector.workspace.alarms import held_pages
from collector.workspace.core import Workspace
from collector.workspace.last_good import PageHistory
from collector.workspace.ledger import Snapshot
from collector.workspace.records import (
    current_extraction,
    extractions,
    page_state,
    unchanged_pages,
)
from collector.workspace.refreshes import Legibility, earlier_jobs, job_compared_with, legibility, rows_of
from collector.workspace.view import Audience, View

_EXAMPLES = 10


@dataclass(frozen=True, slots=True)
class Change:
    """One record that was added, removed or changed."""

    kind: Literal["added", "removed", "changed"]
    url: str
    identity: str
    before: str | None  # the records' ids
    after: str | None
    fields: dict[str, tuple[Json, Json]]  # the old and new value of each that differs
    status: tuple[str | None, str | None]


@dataclass(frozen=True)
class ChangeSummary:
    """How many records differ from those of the job before."""

    since: str  # the job before
    added: int
    changed: int
    removed: int
    examples: tuple[tuple[str, str], ...]  # the kind and URL of the first few
    unread: int = 0  # pages that had records and could not be read now, so that nothing is known of them


def summarise_changes(workspace: Workspace, job: str, since: str) -> ChangeSummary:
    """Count a refresh's added, changed and removed records, and the pages that it could not read."""
    counts, examples = Counter[str](), dict[tuple[str, str], None]()
    for change in changes(workspace, job):
        counts[change.kind] += 1
        if len(examples) < _EXAMPLES:
            examples[change.kind, change.url] = None
    with workspace.read() as ledger:
        latest = current_extraction(ledger, job)
        unread = _Comparison(_view(workspace, ledger), job, latest.id).count_unread() if latest else 0
    return ChangeSummary(
        since, counts["added"], counts["changed"], counts["removed"], tuple(sorted(examples)), unread
    )


def changes(workspace: Workspace, job: str) -> Iterator[Change]:
    """Yield the changes that a job's latest extraction made.

    There are none for a first extraction. A page that the latest has not reached has not changed.
    """
    with workspace.read() as ledger:
        made, view = extractions(ledger, job), _view(workspace, ledger)
        if job_compared_with(ledger, job):
            found = _Comparison(view, job, made[-1].id).changes()
        else:
            pages = _pages(view, made[-2].id, made[-1].id) if len(made) > 1 else ()
            found = (change for before, after in pages for change in record_changes(before, after))
        for change in found:
            yield replace(change, url=view.url(change.url, job))


def _view(workspace: Workspace, ledger: Snapshot) -> View:
    """Return the view in which extractions are compared. A correction or a withdrawal is no change."""
    return View(workspace, ledger, Audience.PIPELINE, as_extracted=True)


def _pages(view: View, earlier: str, latest: str) -> Iterator[tuple[list[Record], list[Record]]]:
    for after in view.pages(latest):
        yield view.records_of(earlier, after[0].request), after
    for before in view.pages(earlier):
        state = page_state(view.ledger, latest, before[0].request)
        if state and state.outcome in ("skipped", "restricted"):
            yield before, []


class _Comparison:
    """Pairs a refresh's pages with earlier ones. An unread page is later compared with its last reading."""

    def __init__(self, view: View, job: str, latest: str) -> None:
        ledger = view.ledger
        self._view, self._ledger, self._job, self._latest = view, ledger, job, latest
        self._history = PageHistory(view, earlier_jobs(ledger, job))
        self._unchanged = unchanged_pages(ledger, latest)
        settings = ledger.latest(ExtractionSet, job)
        self._many_a_page = settings and msgspec.convert(settings.settings["schema"], Schema).many_a_page
        # A listing changes with every page that it lists.
        self._unfit = {"not-found"} if self._many_a_page else {"not-found", "listing"}

    def changes(self) -> Iterator[Change]:
        if self._many_a_page:
            return filter(None, starmap(_change, pair_items(self._pages())))
        return (change for before, after in self._pages() for change in record_changes(before, after))

    def _pages(self) -> Iterator[tuple[list[Record], list[Record]]]:
        read = set()
        events = [
            event
            for event in self._ledger.stream(Conclusion, self._job)
            if event.role is Role.PAGE and _request(event) not in self._unchanged
        ]
        pages: Iterable[list[Record]] = self._view.pages(self._latest)
        if self._unchanged:  # those that kept their records need not even be loaded
            pages = (self._view.records_of(self._latest, each) for each in sorted(set(map(_request, events))))
        for after in filter(None, pages):
            read.add((after[0].url.partition("#")[0], after[0].identity))
            before = self._last_read(after[0].url, after[0].identity)
            if _replaces(after, before):
                yield self._compared(before), self._compared(after)
        for event in events:
            if (event.url, event.identity) not in read and self._has_left(event):
                read.add((event.url, event.identity))
                yield self._compared(self._last_read(event.url, event.identity)), []

    def count_unread(self) -> int:
        """Count the pages that had records before, and could not be read this time."""
        count, held = 0, held_pages(self._ledger, self._latest)
        for row in rows_of(self._ledger, self._job):
            if (
                row.target.role is not Role.PAGE
                or row.outcome == Outcome.SPARED
                or row.request in self._unchanged
                or self._view.people.are_in(row.target.url)  # it is never asked for again
            ):
                continue
            event = self._ledger.find(Conclusion, row.request) if row.request else None
            state = event and page_state(self._ledger, self._latest, event.id)
            is_read = state and state.outcome != "failed" and row.request not in held
            if is_read or (event and self._history.is_gone_or_forbidden(event)):
                continue
            before = self._last_read(row.target.url, row.target.identity)
            after = self._view.records_of(self._latest, event.id) if event else []
            if self._compared(before) and not _replaces(after, before):
                count += 1
        return count

    def _has_left(self, event: Conclusion) -> bool:
        state = page_state(self._ledger, self._latest, event.id) if event.outcome in SERVED else None
        return (
            state is not None and state.outcome in ("skipped", "restricted")
        ) or self._history.is_gone_or_forbidden(event)

    def _compared(self, records: list[Record]) -> list[Record]:
        """Return the records worth comparing.

        With many records a page, an empty one only says that the page has none.
        """
        fit = (record for record in records if self._unfit.isdisjoint(record.flags))
        return [record for record in fit if not (self._many_a_page and record.status == "empty")]

    def _last_read(self, url: str, identity: str) -> list[Record]:
        return self._history.of(url, identity).good


def _request(event: Conclusion) -> str:
    return event.capture if isinstance(event, NotRefetched) else event.id


def _replaces(after: list[Record], before: list[Record]) -> bool:
    return legibility(after) >= max(legibility(before), Legibility.MARKUP) and ALARM not in after[0].flags


def record_changes(before: list[Record], after: list[Record]) -> Iterator[Change]:
    """Pair a page's old and new records, and yield the changes.

    Equal records pair first, then those with the same first value, then the rest.
    """
    old, new = dict(enumerate(before)), dict(enumerate(after))
    pairs: list[tuple[Record | None, Record | None]] = []
    for width in (None, 1):
        waiting: dict[str, list[int]] = {}
        for number, record in old.items():
            waiting.setdefault(repr(list(record.data.items())[:width]), []).append(number)
        for number, record in list(new.items()):
            if same := waiting.get(repr(list(record.data.items())[:width])):
                pairs.append((old.pop(same.pop(0)), new.pop(number)))
    if len(old) == len(new):
        pairs += zip(old.values(), new.values(), strict=True)
    else:
        pairs += [*zip_longest(old.values(), ()), *zip_longest((), new.values())]
    return filter(None, (_change(*pair) for pair in pairs))


def _change(before: Record | None, after: Record | None) -> Change | None:
    fields = differing_fields(before, after)
    status = before.status if before else None, after.status if after else None
    record = after or before
    if record is None or (not fields and status[0] == status[1]):
        return None
    return Change(
        "changed" if before and after else "added" if after else "removed",
        record.url,
        record.identity,
        before.id if before else None,
        after.id if after else None,
        fields,
        status,
    )
