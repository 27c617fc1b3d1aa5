"""The listener that is a tab's only way out. It ends TLS, reads one request a connection, and asks."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import h11
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from collector.errors import UnreadablePage
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from collector.spool import Spool
from collector.values import Headers

MOST_REQUEST_BYTES = 1_000_000
_READ_BYTES = 64 * 1024
_TLS_HANDSHAKE = b"\x16"
_MOST_ERROR_PAGE_BYTES = 1_000_000
_SINGLE_HEADERS = {"content-disposition", "location"}  # the gate goes by the first
# Critical-CH would have Chromium ask for the page again, with hints that we do not send.
_DROPPED_HEADERS = {"connection", "content-encoding", "content-length", "transfer-encoding", "critical-ch"}
# Chromium takes this for a network error. After a plain hang-up it may send the request again.
_NO_ANSWER = b"HTTP/1.1 502 No answer\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n"


@dataclass(frozen=True, slots=True)
class BrowserRequest:
    """A request as the browser wrote it."""

    url: str
    method: str
    headers: Headers
    body: bytes | None  # None if it is too large to pass on


Answerer = Callable[[BrowserRequest], Awaitable[Spool | None]]


class Certificate:
    """A throw-away key that one Chromium is told to accept for every host. It is in no trust store."""

    def __init__(self, folder: Path) -> None:
        key, now, pem = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), serialization.Encoding.PEM
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "collector")])
        builder = x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(90)
        )
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        file = folder / "proxy.pem"
        file.write_bytes(secret + builder.sign(key, hashes.SHA256()).public_bytes(pem))
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(file)
        file.unlink()
        public = key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.pin = base64.b64encode(hashlib.sha256(public).digest()).decode()


class Proxy:
    """A loopback proxy for one tab, which hands each request to `answer`.

    That gives a whole response as it came from the wire, or None for a network error.
    """

    def __init__(self, certificate: Certificate, answer: Answerer) -> None:
        self._tls, self._answer = certificate.context, answer
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._listener, self._accept)
        self._clients: set[asyncio.Task[None]] = set()
        self._error: BaseException | None = None

    def check(self) -> None:
        """Raise whatever `answer` has raised."""
        if self._error is not None:
            raise self._error

    async def aclose(self) -> None:
        """Cancel the requests that are under way, and wait until they have ended."""
        if self._listener.fileno() >= 0:
            self._loop.remove_reader(self._listener)
            self._listener.close()
            for task in self._clients:
                task.cancel()
        if self._clients:
            await asyncio.wait(self._clients)

    def _accept(self) -> None:
        with suppress(OSError):
            client, _ = self._listener.accept()
            client.setblocking(False)
            task = asyncio.create_task(self._serve(client))
            self._clients.add(task)
            task.add_done_callback(lambda _: self._ended(task, client))

    def _ended(self, task: asyncio.Task[None], client: socket.socket) -> None:
        self._clients.discard(task)
        client.close()
        error = None if task.cancelled() else task.exception()
        # Whatever is not HTTP, such as WebRTC over TCP, ends here.
        if not isinstance(error, OSError | h11.RemoteProtocolError):
            self._error = self._error or error

    async def _serve(self, client: socket.socket) -> None:
        origin, tls = "", None
        if (await self._peek(client)).startswith(b"CONNECT "):
            authority = await self._open_tunnel(client)
            tls = self._tls if (await self._peek(client)).startswith(_TLS_HANDSHAKE) else None
            origin = f"{'https' if tls else 'http'}://{authority}"
        reader = asyncio.StreamReader()
        transport, protocol = await self._loop.connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(reader), client.dup(), ssl=tls
        )
        try:
            if request := await _read_request(reader, origin):
                writer = asyncio.StreamWriter(transport, protocol, reader, self._loop)
                response = await self._answer(request)
                writer.write(await asyncio.to_thread(as_read, response) if response else _NO_ANSWER)
                writer.close()
                await writer.wait_closed()
        finally:
            transport.abort()

    async def _peek(self, client: socket.socket) -> bytes:
        readable = asyncio.Event()
        self._loop.add_reader(client, readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(client)
        return client.recv(16, socket.MSG_PEEK)

    async def _open_tunnel(self, client: socket.socket) -> str:
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            more = await self._loop.sock_recv(client, _READ_BYTES)
            if not more or len(head) > _READ_BYTES:
                raise ConnectionResetError
            head += more
        await self._loop.sock_sendall(client, b"HTTP/1.1 200 OK\r\n\r\n")
        return head.split(b" ")[1].decode("latin-1")


async def _read_request(reader: asyncio.StreamReader, origin: str) -> BrowserRequest | None:
    http, request, body = h11.Connection(h11.SERVER, MOST_REQUEST_BYTES), None, b""
    while len(body) <= MOST_REQUEST_BYTES:
        event = http.next_event()
        if event is h11.NEED_DATA:
            http.receive_data(await reader.read(_READ_BYTES))
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            break
    if request is None:
        return None
    headers = tuple((name.decode(), value.decode("latin-1")) for name, value in request.headers.raw_items())
    whole = body if len(body) <= MOST_REQUEST_BYTES else None
    return BrowserRequest(origin + request.target.decode("latin-1"), request.method.decode(), headers, whole)


def as_read(response: Spool) -> bytes:
    """Return the response in plain form, so that Chromium cannot read odd bytes otherwise than we did."""
    head, body, _ = parse_response(response.read())
    # The gate passes on a 2xx only once it has decoded it within the policy's limit.
    limit = sys.maxsize - 1 if head.status < 300 else _MOST_ERROR_PAGE_BYTES
    try:
        body = decode_body(head, body, limit, prefix=True)
    except UnreadablePage:
        return _NO_ANSWER
    once = {name: value for name, value in reversed(head.headers) if name in _SINGLE_HEADERS}
    others = [(name, value) for name, value in head.headers if name not in _SINGLE_HEADERS | _DROPPED_HEADERS]
    fields = [*once.items(), *others, ("content-length", len(body)), ("connection", "close")]
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields).replace("\0", " ")
    return f"HTTP/1.1 {head.status} \r\n{lines}\r\n".encode("latin-1") + body
