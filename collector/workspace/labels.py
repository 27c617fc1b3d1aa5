"""Keeping labels, and reading them back checked against the ledger.

A label is about a capture, or about one item on it if the schema gives a page many records. So it outlives
a replay, unless that changes the item. A record has one label for each field.
"""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Callable, Collection, Iterable
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from collector.config.comparisons import Condition
from collector.errors import DamagedEvidence
from collector.ledger.events import ExtractionSet, Labelled, LabelName, new_id
from collector.ledger.records import Label, LabelledBy, LabelValue, Record
from collector.values import Schema
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.sql.database import upsert
from collector.workspace.sql.tables import extracted_pages, labels
from collector.workspace.stored_records import original_finder
from collector.workspace.withdrawals import erased_requests

LABELS_IN_AN_EVENT = 1000

_OF_SUBJECT = (labels.c.request == sa.bindparam("of_request")) & (labels.c.item == sa.bindparam("of_item"))
_READ = sa.select(labels.c.field, labels.c.event, labels.c.body).where(_OF_SUBJECT)
_DELETE = labels.delete().where(_OF_SUBJECT, labels.c.field == sa.bindparam("of_field"))


class Subject(NamedTuple):
    """What a label is about."""

    request: str
    item: str  # a hash of the record's data, or empty where the record is the whole page


class StoredLabel(msgspec.Struct, frozen=True, omit_defaults=True):
    value: LabelValue
    confidence: float
    by: LabelledBy
    source: str  # the round, the hash of a file or rubric, or the classifier's run
    labellers: tuple[str, ...] = ()  # those who gave this value: people's names, or the model's
    guidelines: str | None = None  # their version
    margin: float | None = None  # a classifier's lead over its second choice, from 0 to 1
    carried: bool = False  # a copy of the label on another capture of the page
    salt: str = ""  # or a short value could be guessed from its hash after it is erased


class LabelBook:
    """A reader of the labels as they stood at one moment. It is quickest when asked in the records' order."""

    def __init__(self, ledger: Snapshot) -> None:
        self._ledger = ledger
        self.fields = label_fields(ledger)
        self._has_items: dict[str, bool] = {}
        self._original = original_finder(ledger)
        self._logged = lru_cache(maxsize=256)(self._names_in)

    def subject(self, record: Record) -> Subject:
        """Return what a record's labels are about. A correction or a mask does not change that."""
        if record.made_by.schema_sha256 not in self._has_items:
            for stored in self._ledger.stream(ExtractionSet, record.job):
                schema = msgspec.convert(stored.settings["schema"], Schema)
                self._has_items[schema.sha256] = schema.many_a_page
        if not self._has_items.get(record.made_by.schema_sha256):
            return Subject(record.request, "")
        data = msgspec.json.encode(self._original(record).data, order="sorted")
        return Subject(record.request, _hash(data)[:32])

    def stored(self, record: Record) -> dict[str, StoredLabel]:
        """Return a record's labels by field, as they are stored."""
        return self.about(self.subject(record)) if self.fields else {}

    def about(self, subject: Subject) -> dict[str, StoredLabel]:
        found = {}
        for field, event, body in sorted(self._ledger.sql.execute(_READ, _keys(subject))):
            if hash((field, *subject, _hash(body))) not in self._logged(event):
                raise DamagedEvidence(
                    f"a label on capture {subject.request} does not match its hash in the ledger"
                )
            found[field] = msgspec.json.decode(body, type=StoredLabel)
        return found

    def of(self, record: Record) -> dict[str, Label]:
        """Return a record's labels by field, as they are shown and exported."""
        stored = self.stored(record).items()
        return {field: Label(each.value, each.confidence, each.by) for field, each in stored}

    def on(self, record: Record) -> Record:
        return msgspec.structs.replace(record, labels=self.of(record)) if self.fields else record

    def _names_in(self, event: str) -> frozenset[int]:
        """Return Python's own hash of each label that an event names, which takes little memory."""
        found = self._ledger.find(Labelled, event)
        if found is None:
            return frozenset()
        return frozenset(hash((found.field, each.request, each.item, each.sha256)) for each in found.labels)


def keep_labels(
    transaction: Transaction, job: str, field: str, given: Iterable[tuple[Subject, StoredLabel | None]]
) -> int:
    """Store labels, and return how many were kept. Each replaces its subject's, and None takes that back.

    People's labels give way only to people's. Pages that have been erased meanwhile are passed over.
    A choice keeps the letter case that it has in the field already, or it would make a second class.
    """
    spellings = cache(lambda: {each.casefold(): each for each in choices(transaction, field)})
    erased, remaining, kept = erased_requests(transaction), iter(given), 0
    while batch := dict(islice(remaining, LABELS_IN_AN_EVENT)):
        settled, event = _by_people(transaction, field, batch), new_id()
        rows, taken_back, names = [], [], []
        for subject, label in batch.items():
            if subject.request in erased or (label and label.by != "people" and subject in settled):
                continue
            if label is None:
                taken_back.append({**_keys(subject), "of_field": field})
                names.append(LabelName(*subject, None))
                continue
            if isinstance(label.value, str) and label.by != "classifier":
                label = msgspec.structs.replace(
                    label, value=spellings().get(label.value.casefold(), label.value)
                )
            body = msgspec.json.encode(msgspec.structs.replace(label, salt=secrets.token_hex(16)))
            rows.append({**subject._asdict(), "field": field, "event": event, "body": body, **copied(label)})
            names.append(LabelName(*subject, _hash(body)))
        upsert(transaction.sql, labels, rows)
        if taken_back:
            transaction.sql.execute(_DELETE, taken_back)
        if names:
            transaction.log(Labelled(job=job, id=event, field=field, labels=tuple(names)))
            transaction.write_events()
        kept += len(rows)
    return kept


def copied(label: StoredLabel) -> dict[str, Any]:
    """Return the columns that are derived from a label, for queries."""
    choice, score = (label.value, None) if isinstance(label.value, str) else (None, label.value)
    return {"by": label.by, "choice": choice, "score": score}


def label_fields(ledger: Snapshot) -> tuple[str, ...]:
    if not _any_logged(ledger):
        return ()
    return tuple(sorted(ledger.sql.scalars(sa.select(labels.c.field).distinct())))


def choices(ledger: Snapshot, field: str) -> list[str]:
    """Return the values that a field's labels have, in any job. A score has none."""
    query = sa.select(labels.c.choice).where(labels.c.field == field, labels.c.choice.is_not(None))
    return sorted(ledger.sql.scalars(query.distinct())) if _any_logged(ledger) else []


def labels_in(ledger: Snapshot, extractions: Collection[str]) -> dict[str, list[str]]:
    """Return the fields in which these extractions are labelled, with their values. A score has none."""
    found: dict[str, list[str]] = {}
    pages = extracted_pages.c
    is_theirs = sa.exists().where(pages.extraction.in_(extractions), pages.request == labels.c.request)
    query = sa.select(labels.c.field, labels.c.choice).where(is_theirs).distinct()
    for field, choice in ledger.sql.execute(query) if _any_logged(ledger) else ():
        found.setdefault(field, []).extend([] if choice is None else [choice])
    return {field: sorted(found[field]) for field in sorted(found)}


def answered(ledger: Snapshot, field: str) -> list[Subject]:
    """Return what people or a model have labelled, in any job."""
    c = labels.c
    query = sa.select(c.request, c.item).where(c.field == field, c.by.in_(("people", "model")))
    return [Subject(*row) for row in ledger.sql.execute(query.order_by(c.request))]


def label_test(ledger: Snapshot, typed: str) -> Callable[[str, Callable[[], Record]], bool]:
    """Return a test like that of `export --where`, which takes a request and a way to get its record."""
    book, test, c = LabelBook(ledger), Condition(typed, "the label test"), labels.c
    if test.name not in book.fields:
        raise test.error(
            f"there are {', '.join(book.fields)}" if book.fields else "no record has a label yet"
        )
    known = choices(ledger, test.name)
    test.expect("text" if known else "number", known)
    query = sa.select(c.request, c.item, c.choice if known else c.score).where(c.field == test.name)
    values = {Subject(request, item): value for request, item, value in ledger.sql.execute(query)}
    with_items = {subject.request for subject in values if subject.item}

    def passes(request: str, record: Callable[[], Record]) -> bool:
        value = values.get(book.subject(record()) if request in with_items else Subject(request, ""))
        return test.holds([] if value is None else [value], is_label=True)

    return passes


def erase_labels(ledger: Snapshot, requests: Iterable[str]) -> None:
    if rows := [{"of_request": request} for request in requests]:
        ledger.sql.execute(labels.delete().where(labels.c.request == sa.bindparam("of_request")), rows)


def _any_logged(ledger: Snapshot) -> bool:
    """Return whether any label was logged. A read-only workspace of an earlier version has no table."""
    return bool(ledger.page(Labelled, limit=1))


def _by_people(ledger: Snapshot, field: str, subjects: Iterable[Subject]) -> set[Subject]:
    wanted = labels.c.request.in_({subject.request for subject in subjects})
    query = sa.select(labels.c.request, labels.c.item)
    rows = ledger.sql.execute(query.where(wanted, labels.c.field == field, labels.c.by == "people"))
    return {Subject(*row) for row in rows}


def _keys(subject: Subject) -> dict[str, str]:
    return {"of_request": subject.request, "of_item": subject.item}


def _hash(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
