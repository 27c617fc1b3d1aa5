"""Reading one event's WARC records afresh. This runs in worker processes, so its imports stay light."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from collector.errors import DamagedEvidence, UnreadablePage
from collector.http.codings import decode_body
from collector.http.messages import split_message
from collector.ledger.events import Stored
from collector.page.parse import is_html
from collector.policy.refusals import find_refusal
from collector.privacy.redaction import holds_secret
from collector.values import DOM_TYPE, Document, Head, Headers, Markup, Refusal, Role, Signal, Span
from collector.workspace.inspection import Inspection, InspectOptions, inspect, inspect_dom, with_rendered
from collector.workspace.warc.base import Archive
from collector.workspace.warc.records import WarcRecord, response_of, unpack

_MOST_OFFSET = 2**53


class RecordsPlace(NamedTuple):
    """Where one event's WARC records lie, and which records the ledger expects there."""

    archive: Archive
    span: Span
    stored: tuple[Stored, ...]  # what should be there

    @property
    def is_sound(self) -> bool:
        file, start, length = self.span
        is_number = isinstance(start, int) and isinstance(length, int)
        return isinstance(file, str) and is_number and 0 <= start < _MOST_OFFSET and length >= 0

    def read(self) -> bytes:
        if not self.is_sound:
            raise DamagedEvidence("the archive's index gives no place for its WARC records")
        return self.archive.read(self.span)

    def records(self) -> list[WarcRecord]:
        return unpack(self.read(), self.stored)


class SentRequest(NamedTuple):
    """An archived HTTP request."""

    line: str
    headers: Headers
    has_body: bool
    has_other_lines: bool  # in its head, which are no headers


class ParsedResponse(Struct):
    """An exchange as its archived bytes show it, whatever the ledger says of them."""

    damage: str | None = None
    crash: str | None = None  # how our reader failed, so that `damage` says nothing against the evidence
    url: str | None = None
    request: SentRequest | None = None
    sent_at: float | None = None
    address: str | None = None
    head: Head | None = None
    response_bytes: int = 0
    body_bytes: int = 0
    sha256: str | None = None
    is_whole: bool = True
    refusal: Refusal | None = None
    markup: Markup = Markup()
    unread: str | None = None  # why the body could not be searched for a wall or an opt-out
    links: tuple[str, ...] | None = None  # a page's or a sitemap's, if they were looked for
    feed_terms: dict[str, tuple[Signal, ...]] | None = None  # by page
    is_html: bool = False
    has_dom: bool = False
    is_refused_by_script: bool = False  # only the DOM shows the refusal
    has_secret: bool = False  # in the body; looked for only when a bundle is made

    @property
    def request_headers(self) -> Headers:
        return self.request.headers if self.request else ()


class ReadRequest(NamedTuple):
    """Which records a worker is to read, and what it is to look for."""

    place: RecordsPlace
    options: InspectOptions | None  # None to check the hashes alone
    find_secrets: bool = False


def open_all(openings: list[ReadRequest]) -> list[ParsedResponse]:
    """Read a batch of events' records."""
    if places := [each.place for each in openings if each.place.is_sound]:
        places[0].archive.read_ahead(place.span for place in places)
    return [open_records(each) for each in openings]


def open_records(opening: ReadRequest, unread: str | None = None) -> ParsedResponse:
    """Check the hashes, and read the exchange. With `unread`, the body is not parsed."""
    place, options, find_secrets = opening
    try:
        records = place.records()
    except DamagedEvidence as error:
        return ParsedResponse(damage=str(error))
    parsed = ParsedResponse(unread=unread)
    if options is None:
        return parsed
    for record in records:
        kind = record.headers["WARC-Type"]
        if kind != "conversion":  # which is filed under a name of its own
            parsed.url = record.headers.get("WARC-Target-URI")
        if kind == "request":
            parsed.request, parsed.address = _sent(record.block), record.headers.get("WARC-IP-Address")
            parsed.sent_at = datetime.fromisoformat(record.headers["WARC-Date"]).timestamp()
        elif kind in ("response", "revisit", "resource") and parsed.head is None:
            read_response(parsed, kind, record.headers["Content-Type"], record.block, options)
            if find_secrets and parsed.body_bytes:
                parsed.has_secret = bool(unread) or _has_secret(record, parsed, options)
        elif (kind, record.headers["Content-Type"]) == ("conversion", DOM_TYPE) and not parsed.has_dom:
            _read_dom(parsed, record.block, options)
    return parsed


def _sent(message: bytes) -> SentRequest:
    line, headers, body_start = split_message(message)
    lines = message.count(b"\n", 0, body_start)
    return SentRequest(line, headers, body_start < len(message), lines != len(headers) + 2)


def _has_secret(record: WarcRecord, parsed: ParsedResponse, options: InspectOptions) -> bool:
    """Return whether a response's body holds a secret.

    A body that cannot be searched counts as having one.
    """
    assert parsed.head is not None
    body = response_of(record.headers["WARC-Type"], "", record.block)[1]
    try:
        data = decode_body(parsed.head, body, options.limit, prefix=True)
    except UnreadablePage:
        return True
    return holds_secret(data, (*parsed.request_headers, *parsed.head.headers))


def _from_tree(options: InspectOptions, read: Callable[[InspectOptions], Inspection]) -> Inspection:
    """Inspect a page through its tree, so that the audit checks the crawl's quick scan with another parser.

    A page that is too deep for a tree still has signals, and gets the quick scan.
    """
    found = read(options._replace(from_tree=True))
    return read(options) if found.problem else found


def _read_dom(parsed: ParsedResponse, dom: bytes, options: InspectOptions) -> None:
    """Add what a rendered page's DOM says to what its response said."""
    parsed.has_dom = True
    if parsed.unread or parsed.refusal:
        return
    found = _from_tree(options, lambda options: inspect_dom(options, dom))
    parsed.refusal, parsed.is_refused_by_script = found.refusal, found.refusal is not None
    parsed.markup = replace(with_rendered(parsed.markup, found.markup), links=())
    parsed.links = found.markup.links if options.links else None
    parsed.unread = found.problem.reason if found.problem else None


def read_response(
    parsed: ParsedResponse, kind: str, content_type: str, block: bytes, options: InspectOptions
) -> ParsedResponse:
    """Fill in `parsed` from one response, revisit or resource record, and return it."""
    try:
        head, body, parsed.is_whole = response_of(kind, content_type, block)
    except UnreadablePage as problem:
        parsed.unread = problem.reason
        return parsed
    parsed.head, parsed.response_bytes, parsed.body_bytes = head, len(block), len(body)
    parsed.sha256 = hashlib.sha256(body).hexdigest()
    parsed.is_html = is_html(Document(options.url, head.get("content-type") or "", body))
    if body and not parsed.unread:
        # Some sites answer every path with a page, which may restrict its own use.
        # It is read as a resource, since the gate follows no meta refresh in a rule file.
        is_page = parsed.is_html and options.role.is_rule_file
        as_read = InspectOptions(options.url, Role.RESOURCE, options.limit) if is_page else options
        found = _from_tree(as_read, lambda options: inspect(options, head, body))
        parsed.refusal = found.refusal
        parsed.markup = replace(found.markup, links=()) if options.links else found.markup
        parsed.feed_terms = found.feed_terms
        if options.links and not found.problem:
            listed = found.sitemap
            parsed.links = (*listed.sitemaps, *listed.pages) if listed else found.markup.links
        parsed.unread = found.problem.reason if found.problem else None
    else:
        parsed.refusal = find_refusal(head, b"")
    return parsed
