"""Keeping records, and reading them back checked against the ledger."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple, TypeVar

import msgspec
import sqlalchemy as sa

from collector.errors import DamagedEvidence, NotFound
from collector.ledger import codec
from collector.ledger.codec import url_key
from collector.ledger.events import (
    Answer,
    ExtractionEnded,
    ExtractionStarted,
    PageExtracted,
    PageOutcome,
    PolicySet,
    RecordName,
    Withdrawn,
)
from collector.ledger.records import Content, Mention, Provenance, Record
from collector.privacy.urls import shown_url, with_shown_urls
from collector.workspace import scans
from collector.workspace.core import Workspace
from collector.workspace.jobs import stored_policy
from collector.workspace.labels import LabelBook
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.people import withdrawn_people
from collector.workspace.sql.database import upsert
from collector.workspace.sql.tables import extracted_pages as pages
from collector.workspace.sql.tables import records
from collector.workspace.withdrawals import withdrawn, withdrawn_records

T = TypeVar("T")

SAME_TEXT = "same-text-as-another-url"
_PAGES_CHECKED_AT_A_TIME = 64

# A page's records are those of its last attempt.
_CURRENT = pages.join(
    records,
    (records.c.extraction == pages.c.extraction)
    & (records.c.request == pages.c.request)
    & (records.c.attempt == pages.c.attempt),
)
_IN_EXTRACTION = pages.c.extraction == sa.bindparam("extraction")
_OF_REQUEST = pages.c.request == sa.bindparam("request")
_STATES = sa.select(pages.c.request, pages.c.attempt, pages.c.outcome, pages.c.try_again).where(
    _IN_EXTRACTION, pages.c.request.in_(sa.bindparam("requests"))
)
_WITH_TEXT = (
    sa.select(pages.c.url_key).where(_IN_EXTRACTION, pages.c.text_key == sa.bindparam("text")).limit(1)
)
_BODIES = sa.select(records.c.request, records.c.body).select_from(_CURRENT).where(_IN_EXTRACTION)
RECORD = msgspec.json.Decoder(Record)
_OF_PAGE = _BODIES.where(_OF_REQUEST)


class PageState(NamedTuple):
    attempt: int
    outcome: PageOutcome
    try_again: bool


class RecordCount(NamedTuple):
    status: str
    records: int
    rejected: int
    omissions: int


class RecordOutline(msgspec.Struct):
    id: str
    status: str
    evidence: dict[str, msgspec.Raw] = {}
    rejected: tuple[Mention, ...] = ()
    conflicts: tuple[Mention, ...] = ()


@dataclass(frozen=True, slots=True)
class PageResult:
    """All that one attempt on a capture leaves behind. `keep_pages` commits it as a whole."""

    event: PageExtracted  # as yet without the records' names
    capture: Answer
    made_by: Provenance
    attempt: int
    contents: tuple[Content, ...] = ()
    text_key: int | None = None  # stands for the page's main text
    try_again: bool = False


def keep_pages(transaction: Transaction, results: list[PageResult]) -> None:
    """A handler for the recorder."""
    page_rows, record_rows = [], []
    urls_by_text: dict[int, int] = {}
    for result in results:
        event, text, url = result.event, result.text_key, url_key(result.capture.url)
        repeats = False
        if text is not None:
            earlier = transaction.sql.scalar(_WITH_TEXT, {"extraction": event.extraction, "text": text})
            repeats = urls_by_text.setdefault(text, url if earlier is None else earlier) != url
        page = {"extraction": event.extraction, "request": event.id, "attempt": result.attempt}
        names = []
        for position, content in enumerate(result.contents):
            record = _record(result, content, position, repeats)
            body = msgspec.json.encode(record)
            names.append(RecordName(record.id, hashlib.sha256(body).hexdigest()))
            counts = {"rejected": len(record.rejected), "omissions": len(record.omissions)}
            record_rows.append(
                {
                    **page,
                    **counts,
                    "id": record.id,
                    "position": position,
                    "status": record.status,
                    "body": body,
                }
            )
        ending = {"outcome": event.outcome, "reason": event.reason, "try_again": result.try_again}
        page_rows.append({**page, **ending, "url_key": url, "text_key": text})
        transaction.log(msgspec.structs.replace(event, records=tuple(names)))
    upsert(transaction.sql, pages, page_rows)
    if record_rows:
        transaction.sql.execute(records.insert(), record_rows)


def page_state(ledger: Snapshot, extraction: str, request: str) -> PageState | None:
    return page_states(ledger, extraction, [request]).get(request)


def page_states(ledger: Snapshot, extraction: str, requests: list[str]) -> dict[str, PageState]:
    rows = ledger.sql.execute(_STATES, {"extraction": extraction, "requests": requests})
    return {request: PageState(*state) for request, *state in rows}


def extractions(ledger: Snapshot, job: str) -> list[ExtractionStarted]:
    """Oldest first. One that never ended counts only if the job has no other, so a cancel loses nothing."""
    started = list(ledger.stream(ExtractionStarted, job))
    ended = {event.id for event in ledger.stream(ExtractionEnded, job)}
    return [each for each in started if each.id in ended] or started[-1:]


def current_extraction(ledger: Snapshot, job: str) -> ExtractionStarted | None:
    """The one whose records are the job's."""
    return next(reversed(extractions(ledger, job)), None)


def count_pages(ledger: Snapshot, extraction: str) -> Sequence[sa.Row[str, str | None, int, str]]:
    """(outcome, reason, pages, one of their requests)"""
    kinds = pages.c.outcome, pages.c.reason
    query = sa.select(*kinds, sa.func.count(), sa.func.min(pages.c.request)).where(_IN_EXTRACTION)
    return ledger.sql.execute(query.group_by(*kinds), {"extraction": extraction}).all()


def count_records(ledger: Snapshot, extraction: ExtractionStarted) -> list[RecordCount]:
    """By status, of those that `read_records` gives."""
    gone, theirs = withdrawn_pages(ledger, extraction), withdrawn_records(ledger)
    each = (records.c.request, records.c.id) if gone or theirs else ()
    totals = sa.func.count(), sa.func.sum(records.c.rejected), sa.func.sum(records.c.omissions)
    query = (
        sa.select(*(each or (sa.null(), sa.null())), records.c.status, *totals)
        .select_from(_CURRENT)
        .where(_IN_EXTRACTION)
    )
    groups = records.c.status, *each
    sums: dict[str, list[int]] = {}
    for page, record, status, *counts in ledger.sql.execute(
        query.group_by(*groups), {"extraction": extraction.id}
    ):
        if page not in gone and record not in theirs:
            sums[status] = [a + b for a, b in zip(sums.get(status, (0, 0, 0)), counts, strict=True)]
    return [RecordCount(status, *counts) for status, counts in sums.items()]


def outlines(ledger: Snapshot, extraction: ExtractionStarted) -> Iterator[RecordOutline]:
    """Enough of each record that `read_records` gives to count its fields. Hashes are not checked."""
    gone, query = withdrawn_pages(ledger, extraction), _BODIES.execution_options(yield_per=200)
    theirs = withdrawn_records(ledger)
    for request, body in ledger.sql.execute(query, {"extraction": extraction.id}):
        if request not in gone:
            with suppress(msgspec.DecodeError, UnicodeError):  # reading the record reports it
                if (outline := msgspec.json.decode(body, type=RecordOutline)).id not in theirs:
                    yield outline


def bodies(ledger: Snapshot, extraction: str, longer_than: int = 0) -> Iterable[sa.Row[str, bytes]]:
    """Each stored record with its request, in order. Hashes are not checked."""
    query = _BODIES.where(records.c.request >= "").order_by(records.c.request, records.c.position)
    if longer_than:
        query = query.where(sa.func.length(records.c.body) > longer_than)
    return ledger.sql.execute(query.execution_options(yield_per=200), {"extraction": extraction})


def withdrawn_pages(ledger: Snapshot, extraction: ExtractionStarted) -> set[str]:
    hidden = withdrawn(ledger)
    events = ledger.stream(PageExtracted, extraction.job) if ledger.bodies(Withdrawn) else ()
    return {e.id for e in events if e.extraction == extraction.id and any(map(hidden.covering, e.urls))}


def resources_of(ledger: Snapshot, page: Sequence[Record]) -> dict[str, str]:
    """`PageExtracted.resources` for some records of one page. Few have any, so most cost no query."""
    if not any(each.json_in for record in page for each in record.evidence.values()):
        return {}
    events = ledger.about(PageExtracted, page[0].request)
    return next((event.resources for event in events if event.extraction == page[0].extraction), {})


def read_records(
    workspace: Workspace, job: str, *, after: str | None = None, status: str | None = None
) -> Generator[Record, None, None]:
    """A job's records as they are shown, in the order in which their pages were asked for.

    `after` is a record's id. Paging stays in that record's extraction, so a replay cannot mix two.
    """
    with workspace.read() as ledger:
        if after is not None:
            last = record_of_job(ledger, job, after)
            extraction, start = last.extraction, (last.request, last.position)
        elif current := current_extraction(ledger, job):
            extraction, start = current.id, ("", 0)
        else:
            return
        with closing(pages_of(ledger, extraction, start[0], status)) as found:
            for record in chain.from_iterable(map(as_shown(workspace, ledger, job), found)):
                if (record.request, record.position) > start and status in (None, record.status):
                    yield record


def as_shown(workspace: Workspace, ledger: Snapshot, job: str) -> Callable[[list[Record]], list[Record]]:
    """Turns one page's stored records into those that are shown."""
    show, hidden, book = url_mask(ledger, job), withdrawn(ledger), LabelBook(ledger)
    people, theirs = withdrawn_people(workspace, ledger), withdrawn_records(ledger)

    def shown(page: list[Record]) -> list[Record]:
        if any(map(hidden.covering, resources_of(ledger, page).values())):
            return []
        return [
            people.hidden(
                msgspec.structs.replace(
                    book.on(record),
                    url=show(record.url),
                    errors=tuple(map(with_shown_urls, record.errors)),
                    people=None,
                )
            )
            for record in page
            if not (hidden.covering(record.url) or record.id in theirs)
        ]

    return shown


def url_mask(ledger: Snapshot, job: str) -> Callable[[str], str]:
    """A stored record has its URL as it was sent, for the audit, so that one value is masked when shown."""
    stored = ledger.latest(PolicySet, job)
    return partial(shown_url, personal=stored is not None and stored_policy(stored).masks_early)


def pages_of(
    ledger: Snapshot, extraction: str, start: str = "", status: str | None = None
) -> Generator[list[Record], None, None]:
    """Each page's records as they are stored, from this request on. `status` passes over pages with none."""
    # Asked of `pages`, the range would make SQLite scan all later records for each page.
    query = _BODIES.where(records.c.request >= start).order_by(records.c.request)
    if status is not None:
        its = records.alias()
        same_page = (its.c.extraction == pages.c.extraction) & (its.c.request == pages.c.request)
        query = query.where(sa.exists().where(same_page, its.c.status == status))
    with ledger.sql.execute(query.execution_options(yield_per=200), {"extraction": extraction}) as rows:
        yield from _checked(ledger, extraction, rows)


def records_of(ledger: Snapshot, extraction: str, request: str) -> list[Record]:
    rows = ledger.sql.execute(_OF_PAGE, {"extraction": extraction, "request": request}).all()
    return next(_checked(ledger, extraction, rows), [])


def pages_named(ledger: Snapshot, extraction: str, requests: Iterable[str]) -> Iterator[list[Record]]:
    """`records_of` for a few hundred requests at once."""
    query = _BODIES.where(records.c.request.in_(set(requests))).order_by(records.c.request)
    return _checked(ledger, extraction, ledger.sql.execute(query, {"extraction": extraction}).all())


def find_record(ledger: Snapshot, name: str) -> tuple[Record, PageExtracted]:
    """The record with this id, or a unique start of one, in any extraction, and the event that names it."""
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


def record_of_job(ledger: Snapshot, job: str, name: str) -> Record:
    record, _ = find_record(ledger, name)
    if record.job != job:
        raise NotFound(f"record {record.id} is not of job {job}", "`collector records` lists them")
    return record


def shown_record(ledger: Snapshot, name: str) -> tuple[Record, PageExtracted]:
    """As `find_record`, but only one that may be shown."""
    record, extracted = find_record(ledger, name)
    if any(map(withdrawn(ledger).covering, (record.url, *extracted.urls))):
        raise NotFound(f"the page of record {record.id} was withdrawn", "`collector records` lists the rest")
    if record.id in withdrawn_records(ledger):
        raise NotFound(f"record {record.id} was withdrawn", "`collector records` lists the rest")
    return record, extracted


def shown_id(workspace: Workspace, name: str) -> str:
    with workspace.read() as ledger:
        return shown_record(ledger, name)[0].id


def decoded(body: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedEvidence(f"a stored record cannot be read: {error}") from None


def _checked(ledger: Snapshot, extraction: str, rows: Iterable[tuple[str, bytes]]) -> Iterator[list[Record]]:
    """One query serves more and more pages, so that the first comes soon and a long read is quick."""
    found = (
        (request, {hashlib.sha256(body).hexdigest(): body for _, body in group})
        for request, group in groupby(rows, lambda row: row[0])
    )
    size = 1
    while some := dict(islice(found, size)):
        events = map(codec.decode, scans.bodies_with_ids(ledger, list(some)))
        latest = {e.id: e for e in events if isinstance(e, PageExtracted) and e.extraction == extraction}
        for request, stored in some.items():
            event = latest.get(request)
            if event is None or stored.keys() != {name.sha256 for name in event.records}:
                raise DamagedEvidence(
                    f"the records of capture {request} do not match their hashes in the ledger"
                )
            yield [decoded(stored[name.sha256], RECORD) for name in event.records]
        size = min(2 * size, _PAGES_CHECKED_AT_A_TIME)


def _record(result: PageResult, content: Content, position: int, repeats: bool) -> Record:
    event, capture = result.event, result.capture
    name = f"{event.extraction} {event.id} {result.attempt} {position}"
    fields = msgspec.structs.asdict(content)
    if repeats:
        fields["flags"] += (SAME_TEXT,)
    return Record(
        **fields,
        id=hashlib.sha256(name.encode()).hexdigest()[:16],
        job=event.job,
        extraction=event.extraction,
        request=capture.id,
        url=capture.url,
        identity=capture.identity,
        sha256=capture.sha256 or "",
        fetched=datetime.fromtimestamp(capture.sent_at or capture.at, UTC).isoformat(timespec="seconds"),
        position=position,
        made_by=result.made_by,
        calls=event.calls,
    )
