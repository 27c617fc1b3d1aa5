"""One HTTP/1.1 request and its response, kept exactly as they crossed the wire."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

from collector.crawl.wire.connection import MOST_HEAD_BYTES, Connection
from collector.http.codings import codings_of
from collector.http.messages import ResponseParser
from collector.ledger.events import Truncation
from collector.spool import Spool
from collector.values import Head, Headers

BROWSER_DIED = "browser-died"
MOST_INTERIM_HEADS = 100
_READ_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Request:
    """All that the client needs to send one request, with the limits on its answer."""

    url: str
    headers: Headers  # all that is sent, apart from Host
    identity: str  # identities never share a connection
    addresses: tuple[str, ...]
    seconds: float
    body_bytes: int
    wire_bytes: int | None = None  # a hard stop that counts the head too
    wants_prefix: bool = False  # read up to the limit even when the head says that the body is longer
    method: str = "GET"
    body: bytes = b""
    unwanted_types: tuple[str, ...] = ()  # starts of content types whose bodies are not read


class Failure(Exception):
    """A request went wrong. `reason` is the name that the ledger stores."""

    def __init__(self, reason: str, detail: str, truncated: Truncation = "unspecified") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail, self.truncated = reason, detail, truncated


@dataclass(slots=True)
class Exchange:
    """The bytes and times of one request. It is filled in as they come, so it is true however that ends."""

    address: str | None = None
    request: bytes = b""  # as sent, less the line that signs in to a proxy
    sent_at: float | None = None
    interim: bytes = b""  # 1xx heads, apart, because WARC readers take the first head for the answer
    response: Spool = field(default_factory=Spool)
    head: Head | None = None
    head_bytes: int = 0
    head_at: float | None = None
    wire_bytes: int = 0
    sha256: str | None = None  # set when the body has ended properly
    failure: Failure | None = None
    is_handed_over: bool = False  # to a browser, to be run

    @property
    def has_plain_payload(self) -> bool:
        """Whether other WARC tools would hash the same body: they differ on chunks, and on blank lines."""
        lines = self.response.read(self.head_bytes).split(b"\n")[:-2]
        is_framed = self.head is not None and self.head.get("transfer-encoding") is not None
        return not is_framed and all(map(bytes.strip, lines))


async def read_head(connection: Connection, request: Request, exchange: Exchange) -> ResponseParser:
    """Read up to the end of the final response's head, and return the parser for its body."""
    parser, data, interim_heads = ResponseParser(request.method), b"", 0
    while True:
        head = parser.read_head(data) if data else None
        if len(exchange.interim) + (parser.head_bytes or len(exchange.response)) > MOST_HEAD_BYTES:
            raise Failure("malformed-http", f"the head is over {MOST_HEAD_BYTES // 1024} KiB")
        if head is None:
            if not (data := await _receive(connection, request, exchange, _READ_BYTES)):
                raise Failure("reset", "the server hung up before it had answered", "disconnect")
        elif head.status < 200:
            interim_heads += 1
            if interim_heads > MOST_INTERIM_HEADS:
                raise Failure("malformed-http", "interim responses without end")
            exchange.interim += exchange.response.read(parser.head_bytes)
            parser, data = ResponseParser(request.method), parser.surplus
            exchange.response = Spool(data)
        else:
            exchange.head, exchange.head_bytes = head, parser.head_bytes
            return parser


async def read_body(
    connection: Connection, request: Request, exchange: Exchange, parser: ResponseParser
) -> bool:
    """Read to the end of the response, and return whether the connection can be used again."""
    head = exchange.head
    assert head is not None
    parser.start_body()
    if (parser.length or 0) > request.body_bytes and not request.wants_prefix:
        raise Failure("too-large", f"{parser.length} bytes, over the limit of {request.body_bytes}", "length")
    if (head.get("content-type") or "").startswith(request.unwanted_types):
        raise Failure("skipped", "the answer is of a type that the policy leaves out", "length")
    digest, data = hashlib.sha256(), parser.surplus
    while True:
        digest.update(parser.read_body(data))
        if parser.surplus and _goes_on(head, parser):
            raise Failure("malformed-http", "the body is longer than its Content-Length")
        exchange.response.end_early(len(parser.surplus))
        room = request.body_bytes - (len(exchange.response) - exchange.head_bytes)
        if room < 0:
            raise Failure("too-large", f"over the limit of {request.body_bytes} bytes", "length")
        if parser.is_done:
            break
        if not (data := await _receive(connection, request, exchange, min(room + 1, _READ_BYTES))):
            if not parser.may_end:
                raise Failure("cut-short", "the server hung up inside the body", "disconnect")
            break
    exchange.sha256 = digest.hexdigest()
    return parser.is_done and parser.keeps_alive and not parser.surplus


def _goes_on(head: Head, parser: ResponseParser) -> bool:
    """Return whether bytes past a page's stated end are more of it. Chunks and codings mark their own end."""
    has_own_end = parser.is_chunked or (parser.length and codings_of(head))
    is_stray = b"HTTP/".startswith(parser.surplus.strip(b"\0 \t\r\n")[:5])
    has_page = head.status not in (204, 205) and not 300 <= head.status < 400
    return has_page and not has_own_end and not is_stray


async def _receive(connection: Connection, request: Request, exchange: Exchange, most: int) -> bytes:
    if request.wire_bytes is not None:
        most = min(most, request.wire_bytes - exchange.wire_bytes)
        if most <= 0:
            raise Failure("budget", "the byte budget ran out inside this response", "length")
    data = await connection.read(most)
    exchange.wire_bytes += len(data)
    exchange.response.write(data)
    return data
