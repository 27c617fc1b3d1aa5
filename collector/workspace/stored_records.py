"""Reading records exactly as they are stored, checked against the ledger.

What comes from here still holds what was withdrawn, and lacks what was corrected. So only the modules that
`pyproject.toml` names may import this one, and all others read through `workspace/view.py`.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache, partial
from itertools import groupby, islice
from typing import TypeVar

import msgspec
import sqlalchemy as sa

from collector.errors import DamagedEvidence, NotFound
from collector.ledger.events import PageExtracted, RecordName
from collector.ledger.records import Record
from collector.workspace.ledger import Snapshot
from collector.workspace.sql.tables import extracted_pages as pages
from collector.workspace.sql.tables import records

T = TypeVar("T")

RECORD = msgspec.json.Decoder(Record)
# A page's records are those of its last attempt.
CURRENT = pages.join(
    records,
    (records.c.extraction == pages.c.extraction)
    & (records.c.request == pages.c.request)
    & (records.c.attempt == pages.c.attempt),
)
IN_EXTRACTION = pages.c.extraction == sa.bindparam("extraction")

_BODIES = sa.select(records.c.request, records.c.body).select_from(CURRENT).where(IN_EXTRACTION)
_OF_PAGE = _BODIES.where(pages.c.request == sa.bindparam("request"))
_PAGES_CHECKED_AT_A_TIME = 64


def pages_of(
    ledger: Snapshot, extraction: str, start: str = "", status: str | None = None
) -> Generator[list[Record], None, None]:
    """Yield each page's records, from the request `start` on. `status` passes over pages that lack it."""
    # Asked of `pages`, the range would make SQLite scan all later records for each page.
    query = _BODIES.where(records.c.request >= start).order_by(records.c.request)
    if status is not None:
        its = records.alias()
        same_page = (its.c.extraction == pages.c.extraction) & (its.c.request == pages.c.request)
        query = query.where(sa.exists().where(same_page, its.c.status == status))
    with ledger.sql.execute(query.execution_options(yield_per=200), {"extraction": extraction}) as rows:
        yield from (page for _, page in _checked(ledger, extraction, rows))


def records_of(ledger: Snapshot, extraction: str, request: str) -> list[Record]:
    """Return the records that one extraction made of one capture."""
    rows = ledger.sql.execute(_OF_PAGE, {"extraction": extraction, "request": request}).all()
    return next((page for _, page in _checked(ledger, extraction, rows)), [])


def records_of_each(ledger: Snapshot, extraction: str, requests: Iterable[str]) -> Iterator[list[Record]]:
    """Yield the records of each of a few hundred captures, with one query."""
    return (page for _, page in with_events(ledger, extraction, requests))


def with_events(
    ledger: Snapshot, extraction: str, requests: Iterable[str]
) -> Iterator[tuple[PageExtracted, list[Record]]]:
    """Yield what `records_of_each` does, each page with the event that logged it."""
    query = _BODIES.where(records.c.request.in_(set(requests))).order_by(records.c.request)
    rows = ledger.sql.execute(query, {"extraction": extraction}).all()
    return _checked(ledger, extraction, rows, _PAGES_CHECKED_AT_A_TIME)


def find_record(ledger: Snapshot, name: str) -> tuple[Record, PageExtracted]:
    """Return the record with this id, or with a unique start of one, and the event that names it."""
    start = name.lower() if name.isascii() and name.isalnum() else "z"
    query = sa.select(records.c.body).where(records.c.id >= start, records.c.id < f"{start}z").limit(2)
    found, listed = list(ledger.sql.scalars(query)), "`collector records` lists them"
    if len(found) != 1:
        raise NotFound(f"{'several records match' if found else 'no record matches'} {name!r}", listed)
    record = decoded(found[0], RECORD)
    named = RecordName(record.id, hashlib.sha256(found[0]).hexdigest())
    for event in ledger.about(PageExtracted, record.request):
        if named in event.records:
            return record, event
    raise DamagedEvidence(f"record {record.id} does not match its hash in the ledger")


def every_record_of(ledger: Snapshot, request: str) -> list[Record]:
    """Return a capture's records from all extractions."""
    made = {page.extraction for page in ledger.about(PageExtracted, request)}
    return [record for extraction in made for record in records_of(ledger, extraction, request)]


def original_finder(ledger: Snapshot) -> Callable[[Record], Record]:
    """Return a function that finds the stored form of a record which the view may have changed."""
    page = lru_cache(maxsize=2)(partial(records_of, ledger))  # a page's records come together

    def original(record: Record) -> Record:
        return next(
            (each for each in page(record.extraction, record.request) if each.id == record.id), record
        )

    return original


def bodies(ledger: Snapshot, extraction: str, longer_than: int = 0) -> Iterable[sa.Row[str, bytes]]:
    """Yield each record's request and bytes, in order. Hashes are not checked."""
    query = _BODIES.where(records.c.request >= "").order_by(records.c.request, records.c.position)
    if longer_than:
        query = query.where(sa.func.length(records.c.body) > longer_than)
    return ledger.sql.execute(query.execution_options(yield_per=200), {"extraction": extraction})


def decoded(body: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedEvidence(f"a stored record cannot be read: {error}") from None


def _checked(
    ledger: Snapshot, extraction: str, rows: Iterable[tuple[str, bytes]], size: int = 1
) -> Iterator[tuple[PageExtracted, list[Record]]]:
    """Decode each page's rows, after checking their hashes against the ledger.

    Each query serves more pages than the last, so that the first comes soon and a long read is quick.
    """
    found = (
        (request, {hashlib.sha256(body).hexdigest(): body for _, body in group})
        for request, group in groupby(rows, lambda row: row[0])
    )
    while some := dict(islice(found, size)):
        latest = {name: e for name, e in ledger.about_all(PageExtracted, some) if e.extraction == extraction}
        for request, stored in some.items():
            event = latest.get(request)
            if event is None or stored.keys() != {name.sha256 for name in event.records}:
                raise DamagedEvidence(
                    f"the records of capture {request} do not match their hashes in the ledger"
                )
            yield event, [decoded(stored[name.sha256], RECORD) for name in event.records]
        size = min(2 * size, _PAGES_CHECKED_AT_A_TIME)
