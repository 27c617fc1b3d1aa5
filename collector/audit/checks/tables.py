"""All that `log` and `records` read from beside the events agrees with them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, Step
from collector.ledger.events import Erased, Labelled, PageExtracted
from collector.workspace import scans
from collector.workspace.labels import StoredLabel, copied
from collector.workspace.ledger import Snapshot
from collector.workspace.scratch import Shelf


class _Extracted(NamedTuple):
    seq: int
    url: str
    request: str
    row: tuple[int, str, str | None]  # attempt, outcome, reason


class _NamedRecord(NamedTuple):
    page: _Extracted
    id: str
    extraction: str
    position: int
    sha256: str


class _Label(NamedTuple):
    seq: int
    event: str
    request: str
    field: str
    sha256: str | None


class _Filed(msgspec.Struct):
    """The parts of a `Record` that the tables copy or the ledger repeats."""

    status: str
    request: str
    url: str
    identity: str
    sha256: str
    rejected: tuple[msgspec.Raw, ...] = ()
    omissions: tuple[msgspec.Raw, ...] = ()


class Tables(Check):
    """Compares the tables of records, labels and extracted pages with the events that name their rows."""

    name = "tables"
    title = "What the log and the records show is what the ledger holds"
    kind = "damage"
    needs_captures = False

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._pages = Shelf[_Extracted]()
        self._records = Shelf[_NamedRecord]()
        self._labels = Shelf[_Label]()
        self._erased_at = Shelf[int]()
        self._skipped = Shelf[bool]()  # other sites' pages, when one site is audited

    @property
    def not_run(self) -> str | None:
        return "a bundle has no tables" if self.history.source.ledger is None else None

    def see(self, step: Step) -> Iterator[Finding]:
        event, stored, derived = step.event, step.entry.columns, step.entry.derived
        if isinstance(step.entry.skipped, PageExtracted):
            self._skipped[step.entry.skipped.id] = True
        if isinstance(given := event or step.entry.skipped, Labelled):
            for each in given.labels:
                label = _Label(step.entry.seq, given.id, each.request, given.field, each.sha256)
                self._labels[f"{each.request} {each.item} {given.field}"] = label
        if event is None or stored is None or derived is None:
            return
        if derived != stored:
            wrong = [name for name, a, b in zip(stored._fields, stored, derived, strict=True) if a != b]
            yield self._in_ledger(f"the copy of it that the log is searched by differs in {', '.join(wrong)}")
        if isinstance(event, PageExtracted):
            key = f"{event.extraction} {event.id}"
            attempt = earlier.row[0] + 1 if (earlier := self._pages.get(key)) else 0
            page = _Extracted(step.entry.seq, event.url, event.id, (attempt, event.outcome, event.reason))
            self._pages[key] = page
            for position, named in enumerate(event.records):
                self._records[named.id] = _NamedRecord(
                    page, named.id, event.extraction, position, named.sha256
                )
        elif isinstance(event, Erased):
            for request in event.requests:
                self._erased_at[request] = step.entry.seq

    def finish(self) -> Iterator[Finding]:
        ledger = self.history.source.ledger
        assert ledger is not None
        for fault in () if self.history.source.part else scans.database_faults(ledger):
            yield self._in_ledger(f"the database is damaged: {fault}")
        yield from self._stored_records(ledger)
        yield from self._stored_labels(ledger)
        for row in self._audited(scans.page_rows(ledger)):
            page = self._pages.pop(f"{row.extraction} {row.request}")
            if page is None or (
                page.row != (row.attempt, row.outcome, row.reason) and not self._is_erased(page)
            ):
                yield self._in_ledger(f"the extraction row of capture {row.request} is not as logged", page)
        for page in self._pages.values():
            if not self._is_erased(page):
                yield self._in_ledger("its extraction row is missing, which hides its records", page)

    def _audited(self, rows: Iterator[Any]) -> Iterator[Any]:
        return (row for row in rows if not self._skipped.get(row.request))

    def _stored_records(self, ledger: Snapshot) -> Iterator[Finding]:
        for row in self._audited(scans.record_rows(ledger)):
            named = self._records.pop(str(row.id))
            if named is None:
                yield self._in_ledger(f"no event names record {row.id}")
            elif fault := self._fault(row, named):
                yield self._in_ledger(f"record {row.id} {fault}", named.page)
        for named in self._records.values():
            if not self._is_erased(named.page):
                yield self._in_ledger(f"record {named.id} is missing", named.page)

    def _stored_labels(self, ledger: Snapshot) -> Iterator[Finding]:
        for row in self._audited(scans.label_rows(ledger)):
            label = self._labels.pop(f"{row.request} {row.item} {row.field}")
            if fault := self._label_fault(row, label):
                yield self._in_ledger(f"the label {row.field} of capture {row.request} {fault}")
        for label in self._audited(self._labels.values()):
            if label.sha256 and not self._is_erased(label):
                yield self._in_ledger(f"the label {label.field} of capture {label.request} is missing")

    def _label_fault(self, row: Any, label: _Label | None) -> str | None:
        if label is None:
            return "is named by no event"
        if self._is_erased(label):
            return "is logged as erased, but is still stored"
        if (hashlib.sha256(row.body or b"").hexdigest(), row.event) != (label.sha256, label.event):
            return "does not match its hash in the ledger"
        own = copied(msgspec.json.decode(row.body, type=StoredLabel))
        is_as_filed = all(getattr(row, column) == value for column, value in own.items())
        return None if is_as_filed else "is indexed with another value than its own"

    def _fault(self, row: Any, named: _NamedRecord) -> str | None:
        page = named.page
        if self._is_erased(page):
            return "is logged as erased, but is still stored"
        if hashlib.sha256(row.body or b"").hexdigest() != named.sha256:
            return "does not match its hash in the ledger"
        record = msgspec.json.decode(row.body, type=_Filed)
        filed = (row.extraction, row.request, row.attempt, row.position)
        counts = (record.status, len(record.rejected), len(record.omissions))
        is_in_place = filed == (named.extraction, page.request, page.row[0], named.position)
        if not is_in_place or counts != (row.status, row.rejected, row.omissions):
            return "is indexed with another place, status or count than its own"
        if answered := self.history.answers.get(page.request):
            capture = answered.event
            origin = (capture.id, capture.page_url, capture.identity, capture.sha256 or "")
            if origin != (record.request, record.url, record.identity, record.sha256):
                return "names another URL, identity or body than its capture has"
        return None

    def _is_erased(self, page: _Extracted | _Label) -> bool:
        return (self._erased_at.get(page.request) or 0) > page.seq

    def _in_ledger(self, text: str, page: _Extracted | None = None) -> Finding:
        seq, url = (page.seq, page.url) if page else (None, None)
        return Finding(text, event=seq, url=url, file=self.history.source.ledger_file)
