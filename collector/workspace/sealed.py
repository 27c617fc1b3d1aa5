"""A capture's bytes, opened and checked. Every worker loads this module, so it imports no SQL."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from collector.errors import UnreadablePage
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from collector.ledger.events import Stored
from collector.page.parse import Parsed
from collector.page.scan import scan
from collector.values import DOM_TYPE, Document, Head, Markup
from collector.workspace.inspection import with_rendered
from collector.workspace.warc.records import WarcRecord, unpack

_DESCRIBE_THE_BODY = frozenset({"content-type", "content-encoding", "content-length", "transfer-encoding"})

T = TypeVar("T")


@dataclass(frozen=True)
class Capture:
    """A page's response, read back from the archive."""

    url: str
    head: Head
    body: bytes  # without chunk framing, content coding still applied
    dom: bytes | None = None  # the page as a browser rendered it
    masked: Callable[[Document], Document] | None = None  # if someone has withdrawn

    def document(self, limit: int, *, prefix: bool = False) -> Document:
        """Return the page as it is to be read: as rendered, if it was."""
        if self.dom is None:
            return self.as_served(limit, prefix=prefix)
        return self._as_read(Document(self.url, DOM_TYPE, self.dom, rendered=True))

    def as_served(self, limit: int, *, prefix: bool = False) -> Document:
        """Return the body that the server sent, decoded up to `limit` bytes."""
        data = decode_body(self.head, self.body, limit, prefix=prefix)
        return self._as_read(Document(self.url, self.head.get("content-type") or "", data))

    def _as_read(self, document: Document) -> Document:
        return self.masked(document) if self.masked else document

    def markup(self, limit: int, parsed: Parsed | None = None) -> Markup:
        """Return what the page says of its use, as served and as rendered. `parsed` is its `document`."""
        read = scan(parsed or self.document(limit), links=False)
        return read if self.dom is None else with_rendered(scan(self.as_served(limit), links=False), read)


@dataclass(frozen=True)
class SealedCapture:
    """A capture as it lies in the archive: small, and cheap to hand to a worker process."""

    url: str
    data: bytes
    stored: tuple[Stored, ...]
    original: SealedCapture | None = None  # for a revisit
    masked: Callable[[Document], Document] | None = None

    def open(self) -> Capture:
        """Check the records against the ledger's hashes, and parse the response."""
        records = unpack(self.data, self.stored)
        head, body = response_in(records)
        if self.original is None:
            return Capture(self.url, head, body, derived(records, DOM_TYPE), self.masked)
        return replace(revisited(self.url, self.original.open(), head), masked=self.masked)


def derived(records: list[WarcRecord], content_type: str) -> bytes | None:
    """Return the DOM or the screenshot among one capture's records."""
    for record in records:
        if (record.headers["WARC-Type"], record.headers["Content-Type"]) == ("conversion", content_type):
            return record.block
    return None


def response_in(records: list[WarcRecord]) -> tuple[Head, bytes]:
    """Return the head and body of the response among one capture's records."""
    for record in records:
        kind = record.headers["WARC-Type"]
        if kind == "resource":
            return Head(200, (("content-type", record.headers["Content-Type"]),)), record.block
        if kind in ("response", "revisit"):
            return parse_response(record.block)[:2] if record.block else (Head(304), b"")
    raise UnreadablePage("no-response", "nothing that is an HTTP response was received")


def revisited(url: str, original: Capture, update: Head) -> Capture:
    """Return the stored page with the headers of a later 304, which may add an opt-out."""
    fresh = [(name, value) for name, value in update.headers if name not in _DESCRIBE_THE_BODY]
    replaced = {name for name, _ in fresh}
    kept = [(name, value) for name, value in original.head.headers if name not in replaced]
    return Capture(url, Head(original.head.status, (*kept, *fresh)), original.body)


def read_capture(sealed: SealedCapture, limit: int, reader: Callable[[Document, Head], T]) -> T:
    """Open a capture and run `reader` on it. This runs in a worker process."""
    capture = sealed.open()
    return reader(capture.document(limit), capture.head)
