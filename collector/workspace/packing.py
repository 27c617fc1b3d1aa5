"""The WARC records that an exchange or an extraction leaves in the archive."""

from __future__ import annotations

import time
from typing import Protocol

from collector.ledger.events import Answer, Reply
from collector.spool import Spool
from collector.values import DOM_TYPE, ROLE_HEADER, SCREENSHOT_TYPE, Head, Rendered, Role
from collector.workspace.warc.records import NewRecord, new_record_id, pack, record_uri, warc_date
from collector.workspace.warc.records import Packed as Packed

NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
RESPONSE = "application/http;msgtype=response"


class WireBytes(Protocol):
    """What crossed the wire for one request."""

    address: str | None
    request: bytes
    sent_at: float | None
    interim: bytes
    response: Spool
    head: Head | None
    head_bytes: int

    @property
    def has_plain_payload(self) -> bool: ...


def pack_exchange(
    exchange: WireBytes, reply: Reply, original: Reply | None = None, rendered: Rendered | None = None
) -> Packed | None:
    """Return the WARC records of a request and its answer, or None if nothing was sent.

    `original` holds the body when the reply is a revisit.
    """
    if exchange.sent_at is None:
        return None
    request_id, at, url = new_record_id(), exchange.sent_at, reply.url
    address = {"WARC-IP-Address": exchange.address} if exchange.address else {}
    if reply.role in (Role.CONTROL, Role.ARCHIVE):
        address[ROLE_HEADER] = reply.role.value
    tied = {"WARC-Concurrent-To": record_uri(request_id)}
    records = [
        NewRecord(
            "request", at, "application/http;msgtype=request", exchange.request, url, address, request_id
        )
    ]
    if exchange.interim:
        records.append(NewRecord("metadata", at, "application/octet-stream", exchange.interim, url, tied))
    if exchange.head is not None:
        block = exchange.response if reply.body_kept else Spool(exchange.response.read(exchange.head_bytes))
        kind, about = ("revisit", _revisit(original)) if original else ("response", _payload(exchange, reply))
        records.append(NewRecord(kind, at, RESPONSE, block, url, tied | address | about))
        records += _derived(rendered, records[-1]) if rendered else ()
    elif len(exchange.response):  # not HTTP, so not a response record that a reader would trip on
        records.append(NewRecord("metadata", at, "application/octet-stream", exchange.response, url, tied))
    return pack(records)


def pack_conversions(capture: Answer, blocks: bytes | None, reading: bytes | None = None) -> Packed | None:
    """Return the WARC records that keep a capture's text blocks and its reading, or None if it has neither.

    They get URNs, since under the page's own URL pywb would replay them in the page's place.
    """
    if not (blocks or reading):
        return None
    source = next((stored for stored in capture.stored if stored.type != "request"), capture.stored[0])
    headers = {"WARC-Refers-To": record_uri(source.id)}
    kinds = (("blocks", "application/json", blocks), ("reading", "application/octet-stream", reading))
    return pack(
        [
            NewRecord("conversion", time.time(), content_type, block, f"urn:{name}:{capture.url}", headers)
            for name, content_type, block in kinds
            if block
        ]
    )


def _derived(rendered: Rendered, response: NewRecord) -> list[NewRecord]:
    """Return the records of the DOM and the screenshot.

    They get URNs, since under the page's own URL pywb would replay them in the page's place.
    """
    source = {"WARC-Refers-To": record_uri(response.id)}
    blocks = (("dom", DOM_TYPE, rendered.dom), ("view", SCREENSHOT_TYPE, rendered.screenshot))
    return [
        NewRecord("conversion", rendered.at, content_type, block, f"urn:{name}:{response.url}", source)
        for name, content_type, block in blocks
        if block is not None
    ]


def _payload(exchange: WireBytes, reply: Reply) -> dict[str, str]:
    if reply.truncated or not reply.body_kept:
        return {"WARC-Truncated": reply.truncated or "unspecified"}
    # Tools disagree on whether chunk framing is hashed. The ledger has the hash in either case.
    return {"WARC-Payload-Digest": f"sha256:{reply.sha256}"} if exchange.has_plain_payload else {}


def _revisit(original: Reply) -> dict[str, str]:
    response = next(stored for stored in original.stored if stored.type == "response")
    return {
        "WARC-Profile": NOT_MODIFIED,
        "WARC-Refers-To": record_uri(response.id),
        "WARC-Refers-To-Target-URI": original.url,
        "WARC-Refers-To-Date": warc_date(original.sent_at or original.at),
        "WARC-Payload-Digest": f"sha256:{original.sha256}",
    }
