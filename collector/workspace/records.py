"""Storing records, and telling how far each extraction got. To read records, use `workspace/view.py`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from collector.errors import DamagedEvidence
from collector.ledger.codec import url_key
from collector.ledger.events import (
    Answer,
    ExtractionEnded,
    ExtractionSet,
    ExtractionStarted,
    PageExtracted,
    PageOutcome,
    PolicySet,
    RecordName,
    RecordsKept,
    Withdrawn,
)
from collector.ledger.records import LISTING, PICTURE, Content, Provenance, Record
from collector.privacy.urls import shown_url
from collector.values import People, Schema
from collector.workspace import stored_records
from collector.workspace.alarms import held_pages
from collector.workspace.jobs import stored_policy
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.sql import plain
from collector.workspace.sql.database import upsert
from collector.workspace.sql.tables import extracted_pages as pages
from collector.workspace.sql.tables import records
from collector.workspace.stored_records import CURRENT, IN_EXTRACTION
from collector.workspace.withdrawals import withdrawn, withdrawn_records

SAME_TEXT = "same-text-as-another-url"

_STATES = sa.select(pages.c.request, pages.c.attempt, pages.c.outcome, pages.c.try_again).where(
    IN_EXTRACTION, pages.c.request.in_(sa.bindparam("requests"))
)
_WITH_TEXT = "SELECT url_key FROM extracted_pages WHERE extraction = ? AND text_key = ? LIMIT 1"


class PageState(NamedTuple):
    attempt: int
    outcome: PageOutcome
    try_again: bool


class RecordCount(NamedTuple):
    status: str
    records: int
    rejected: int
    omissions: int


@dataclass(frozen=True, slots=True)
class PageResult:
    """The result of one attempt to extract a capture. `keep_pages` commits it as a whole."""

    event: PageExtracted  # as yet without the records' names
    capture: Answer
    made_by: Provenance
    attempt: int
    contents: tuple[Content, ...] = ()
    text_key: int | None = None  # stands for the page's main text
    try_again: bool = False


def keep_pages(transaction: Transaction, results: list[PageResult]) -> None:
    """Store each page's records, and log their hashes. The recorder calls this in its transaction."""
    page_rows, record_rows = [], []
    urls_by_text: dict[int, int] = {}
    for result in results:
        event, text, url = result.event, result.text_key, url_key(result.capture.url)
        repeats = False
        if text is not None:
            earlier = plain.select(transaction.sql, _WITH_TEXT, event.extraction, text)
            repeats = urls_by_text.setdefault(text, next((key for (key,) in earlier), url)) != url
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


def extracted_pages(
    ledger: Snapshot, extraction: str, requests: list[str]
) -> Iterator[tuple[PageExtracted, tuple[Content, ...], int | None]]:
    """Yield what `keep_pages` needs to keep these captures' records again: event, contents and text key."""
    query = """
        SELECT request, text_key FROM extracted_pages WHERE extraction = ? AND outcome = ? AND request IN (?)
    """
    texts = dict(plain.select(ledger.sql, query, extraction, "extracted", requests)) if requests else {}
    with suppress(DamagedEvidence):  # the rest are then read from their captures
        for event, page in stored_records.with_events(ledger, extraction, texts):
            yield event, tuple(map(content_of, page)), texts[event.id]


def content_of(record: Record) -> Content:
    """Return a record as its extractor gave it, without what storing it added."""
    content = Content(**{name: getattr(record, name) for name in Content.__struct_fields__})
    return replace(content, flags=tuple(flag for flag in record.flags if flag != SAME_TEXT))


def unchanged_pages(ledger: Snapshot, extraction: str) -> set[str]:
    """Return the requests of the pages that kept the records of the job before."""
    return {request for event in ledger.about(RecordsKept, extraction) for request in event.requests}


def page_state(ledger: Snapshot, extraction: str, request: str) -> PageState | None:
    return page_states(ledger, extraction, [request]).get(request)


def page_states(ledger: Snapshot, extraction: str, requests: list[str]) -> dict[str, PageState]:
    rows = ledger.sql.execute(_STATES, {"extraction": extraction, "requests": requests})
    return {request: PageState(*state) for request, *state in rows}


def extractions(ledger: Snapshot, job: str) -> list[ExtractionStarted]:
    """Return a job's extractions, oldest first.

    One that never ended counts only if the job has no other, so that a cancel loses nothing.
    """
    started = list(ledger.stream(ExtractionStarted, job))
    ended = {event.id for event in ledger.stream(ExtractionEnded, job)}
    return [each for each in started if each.id in ended] or started[-1:]


def current_extraction(ledger: Snapshot, job: str) -> ExtractionStarted | None:
    """Return the extraction whose records are the job's."""
    return next(reversed(extractions(ledger, job)), None)


def schema_with_hash(ledger: Snapshot, job: str, sha256: str) -> Schema:
    """Return the schema with this hash, among those that the job was extracted with."""
    for stored in ledger.stream(ExtractionSet, job):
        if (schema := msgspec.convert(stored.settings["schema"], Schema)).sha256 == sha256:
            return schema
    raise DamagedEvidence(f"the ledger lacks the schema that job {job} was extracted with")


def count_pages(ledger: Snapshot, extraction: str) -> Sequence[sa.Row[str, str | None, int, str]]:
    """Count an extraction's pages. Each row is an outcome, a reason, a count and one such request."""
    kinds = pages.c.outcome, pages.c.reason
    query = sa.select(*kinds, sa.func.count(), sa.func.min(pages.c.request)).where(IN_EXTRACTION)
    return ledger.sql.execute(query.group_by(*kinds), {"extraction": extraction}).all()


def count_records(ledger: Snapshot, extraction: ExtractionStarted) -> list[RecordCount]:
    """Count an extraction's records by status, leaving out those that were withdrawn."""
    gone, theirs = withdrawn_pages(ledger, extraction), withdrawn_records(ledger)
    held = held_pages(ledger, extraction.id)
    each = (records.c.request, records.c.id) if gone or theirs or held else ()
    totals = sa.func.count(), sa.func.sum(records.c.rejected), sa.func.sum(records.c.omissions)
    query = (
        sa.select(*(each or (sa.null(), sa.null())), records.c.status, *totals)
        .select_from(CURRENT)
        .where(IN_EXTRACTION)
    )
    groups = records.c.status, *each
    sums: dict[str, list[int]] = {}
    for page, record, status, *counts in ledger.sql.execute(
        query.group_by(*groups), {"extraction": extraction.id}
    ):
        if page not in gone and record not in theirs:
            status = "partial" if page in held and status == "complete" else status
            sums[status] = [a + b for a, b in zip(sums.get(status, (0, 0, 0)), counts, strict=True)]
    return [RecordCount(status, *counts) for status, counts in sums.items()]


def withdrawn_pages(ledger: Snapshot, extraction: ExtractionStarted) -> set[str]:
    """Return the requests of the extraction's pages that were withdrawn."""
    hidden = withdrawn(ledger)
    events = ledger.stream(PageExtracted, extraction.job) if ledger.bodies(Withdrawn) else ()
    return {e.id for e in events if e.extraction == extraction.id and any(map(hidden.covering, e.urls))}


def resources_of(ledger: Snapshot, page: Sequence[Record]) -> dict[str, str]:
    """Return the URL, by request, of each other answer that gave one capture's records a value.

    That is an answer to a page's scripts, or the page that shows a picture.
    """
    is_shown = any(PICTURE in record.flags and "page" in record.evidence for record in page)
    if not (is_shown or any(each.json_in for record in page for each in record.evidence.values())):
        return {}
    events = ledger.about(PageExtracted, page[0].request)
    return next((event.resources for event in events if event.extraction == page[0].extraction), {})


def first_failure(ledger: Snapshot, extraction: str, request: str) -> tuple[str, str | None] | None:
    """Return the URL and the first error of a page's records, or None if it has no records."""
    page = stored_records.records_of(ledger, extraction, request)
    return (page[0].url, next((error for each in page for error in each.errors), None)) if page else None


def is_one_whole_item(ledger: Snapshot, extraction: str, request: str) -> bool:
    """Return whether a page gave one complete record, and is no listing."""
    page = stored_records.records_of(ledger, extraction, request)
    return len(page) == 1 and page[0].status == "complete" and LISTING not in page[0].flags


class _Kind(msgspec.Struct):
    flags: tuple[str, ...] = ()
    people: People | None = None


def kinds_of_pages(ledger: Snapshot, extraction: ExtractionStarted) -> tuple[set[str], set[str]]:
    """Return the requests of an extraction's listings, and of the pages whose records may hold comments."""
    listings, commented, decoder = set(), set(), msgspec.json.Decoder(_Kind)
    keeps_comments = extraction.made_by.schema not in ("article", "product")
    for request, body in stored_records.bodies(ledger, extraction.id):
        kind = stored_records.decoded(body, decoder)
        if LISTING in kind.flags:
            listings.add(request)
        if keeps_comments and kind.people and kind.people.posters:
            commented.add(request)
    return listings, commented


def url_mask(ledger: Snapshot, job: str) -> Callable[[str], str]:
    """Return the function that masks a job's URLs for showing. They are stored as sent, for the audit."""
    stored = ledger.latest(PolicySet, job)
    return partial(shown_url, personal=stored is not None and stored_policy(stored).masks_early)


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
