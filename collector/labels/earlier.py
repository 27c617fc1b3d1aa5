"""Find the labels that files and rounds gave to other captures of a page, such as before a refresh."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

from collector.labels.teacher import is_given
from collector.ledger.codec import digest
from collector.ledger.events import Answer
from collector.ledger.records import Record
from collector.urls.pages import page_name
from collector.workspace.captures import in_order
from collector.workspace.labels import LabelBook, StoredLabel, Subject, answered
from collector.workspace.records import current_extraction
from collector.workspace.view import View


class Earlier(NamedTuple):
    """A label on another capture of a page."""

    subject: Subject
    label: StoredLabel
    capture: Answer


class EarlierLabels:
    """The labels of one field on earlier captures.

    A label fits a record that has the same values, or comes from the same body.
    """

    def __init__(self, view: View, book: LabelBook, field: str) -> None:
        ledger = view.ledger
        self._view, self._ledger, self._book, self._field = view, ledger, book, field
        self._extraction = cache(partial(current_extraction, ledger))
        self._on = lru_cache(maxsize=8)(self._read_page)  # a page's records come together
        self._by_page: dict[str, list[Subject]] = defaultdict(list)
        for subject in answered(ledger, field):
            if capture := ledger.find(Answer, subject.request):
                self._by_page[page_name(capture.page_url)].append(subject)
        self._met: set[Subject] = set()
        self._fitting: set[Subject] = set()

    @property
    def outdated(self) -> int:
        """How many were on the pages of records without a label, and fit none of them."""
        return len(self._met - self._fitting)

    def fitting(self, record: Record, subject: Subject, *, is_labelled: bool) -> list[Earlier]:
        """Return the earlier labels that fit a record: people's first, and then the latest."""
        if is_labelled:
            self._fitting.add(subject)
        if is_labelled or (page := page_name(record.url)) not in self._by_page:
            return []
        by_key = self._on(page)
        found = [*by_key.get(digest(record.data), ()), *by_key.get(digest(record.sha256, subject.item), ())]
        self._fitting.update(each.subject for each in found)
        captures = [each.id for each in in_order(self._ledger, (each.capture for each in found))]
        return sorted(found, key=lambda each: (each.label.by != "people", -captures.index(each.capture.id)))

    def _read_page(self, page: str) -> dict[str, list[Earlier]]:
        by_key, values = defaultdict(list), cache(self._values)
        for each in self._given(page):
            self._met.add(each.subject)
            by_key[digest(each.capture.sha256, each.subject.item)].append(each)
            if key := values(each.capture.job, each.capture.id).get(each.subject):
                by_key[key].append(each)
        return by_key

    def _given(self, page: str) -> Iterator[Earlier]:
        for subject in self._by_page[page]:
            label, capture = (
                self._book.about(subject)[self._field],
                self._ledger.find(Answer, subject.request),
            )
            if capture and is_given(label) and not label.carried:
                yield Earlier(subject, label, capture)

    def _values(self, job: str, request: str) -> dict[Subject, str]:
        extraction = self._extraction(job)
        records = self._view.records_of(extraction.id, request) if extraction else []
        return {self._book.subject(record): digest(record.data) for record in records if record.evidence}
