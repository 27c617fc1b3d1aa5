"""The HTTP client. It sends the headers it is given to the addresses it is given, and nothing else.

It has no redirects, retries, cookies or decompression, and uses no proxy but the one it is given.
"""

from __future__ import annotations

import asyncio
import base64
import os
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from urllib.parse import quote, unquote_to_bytes

import certifi

from collector import clock, urls
from collector.crawl.wire.connection import Connection, IdleConnections
from collector.crawl.wire.exchange import Exchange, Failure, Request, read_body, read_head
from collector.crawl.wire.resolver import SystemResolver
from collector.credentials import PROXY_LOGIN
from collector.errors import UnreadablePage, UsageError
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from collector.spool import Spool
from collector.values import Headers

# For TLS 1.2, best first. As in Chromium there is no DHE, which old servers prefer with too small a group.
_CIPHERS = "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:kRSA+AESGCM:kRSA+AES:!AESCCM:!aNULL:!PSK"
_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_START = re.compile(rf"{_TOKEN} [!-~]+ HTTP/1\.1\r\nHost: [!-~]+\r\n", re.ASCII)
_NAME = re.compile(rf"(?!(?:host|transfer-encoding)$){_TOKEN}", re.ASCII | re.IGNORECASE)
_VALUE = re.compile(r"(?![ \t])[\x01-\t\x0e-\xff]*(?<![ \t])")
_LEGACY_SERVER_CONNECT = 0x4  # `ssl` names this option from Python 3.12
# What OpenSSL makes of an answer in plain HTTP, by its version.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_UNKNOWN_ISSUER = 20  # X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
_LOGIN = re.compile(r"http://([^:]+):(.*)@([^@/]+:\d+)/?", re.IGNORECASE)
_MOST_DECODED_BYTES = 1024 * 1024


class Client:
    """Sends requests over HTTP/1.1, directly or through one proxy, and keeps idle connections."""

    def __init__(self, proxy: str | None = None) -> None:
        self._proxy = urls.split(urls.canonical(proxy)) if proxy else None
        self._login = ProxyLogin.for_proxy(self._proxy) if self._proxy else None
        self._resolve = SystemResolver()  # for the proxy's name alone
        self._idle = IdleConnections()

    def close(self) -> None:
        self._idle.close()

    async def send(
        self, request: Request, exchange: Exchange, turn: AbstractAsyncContextManager[float | None]
    ) -> None:
        """Fill in `exchange`. The request is written inside `turn`, which may wait, raise or limit it."""
        parts, deadline = urls.split(request.url), asyncio.get_running_loop().time() + request.seconds
        key, connection, reusable = (parts.origin, request.identity), None, False
        try:
            connection = self._idle.take(key, None if self._proxy else request.addresses)
            connection = connection or await self._connect(parts, request, deadline)
            async with _named_failures(request, exchange, deadline):
                reusable = await self._exchange(connection, parts, request, exchange, turn)
        except Failure as failure:
            exchange.failure = failure.with_traceback(None)
        finally:
            if connection and reusable:
                self._idle.keep(key, connection)
            elif connection:
                connection.close()
        if self._login and parts.scheme == "http":
            self._login.drop_if_quoted(exchange)

    async def _exchange(
        self,
        connection: Connection,
        parts: urls.UrlParts,
        request: Request,
        exchange: Exchange,
        turn: AbstractAsyncContextManager[float | None],
    ) -> bool:
        """Return whether the connection can be used again."""
        exchange.address = None if self._proxy else connection.address
        is_for_proxy = self._proxy is not None and parts.scheme == "http"  # it cannot read a tunnel
        target = parts.origin + parts.target if is_for_proxy else parts.target
        message = _message(
            request.method, target, parts.origin.partition("://")[2], request.headers, request.body
        )
        async with turn as write_by:
            if not connection.is_quiet:
                raise Failure("connect", "the server closed the connection before the request was sent")
            sent_at = connection.write(self._signed(message) if is_for_proxy else message, write_by)
            if sent_at is None:
                raise Failure("interrupted", "this process stalled just before the request was to be sent")
            exchange.request, exchange.sent_at = message, sent_at
        parser = await read_head(connection, request, exchange)
        exchange.head_at = clock.now()
        reusable = await read_body(connection, request, exchange, parser)
        # Tinyproxy reads one request, and would pass the next to the site as it is, password and all.
        return reusable and not (is_for_proxy and self._login)

    async def _connect(self, parts: urls.UrlParts, request: Request, deadline: float) -> Connection:
        with ExitStack() as on_failure:
            try:
                async with _named_failures(request, Exchange(), deadline):
                    addresses = await self._resolve(self._proxy.host) if self._proxy else request.addresses
                    connection = await Connection.open(addresses, (self._proxy or parts).port)
                    on_failure.callback(connection.close)
                    if self._proxy and parts.scheme == "https":
                        await self._tunnel(connection, f"{parts.host}:{parts.port}", request)
            except Failure as failure:
                if self._proxy is None or failure.reason == "proxy":
                    raise
                raise Failure("proxy", f"the proxy failed ({failure.reason}: {failure.detail})") from None
            if parts.scheme == "https":
                async with _named_failures(request, Exchange(), deadline):
                    try:
                        await connection.start_tls(self._tls, parts.host)
                    except UnicodeError:
                        raise Failure("tls", "the host's name cannot be used in a handshake") from None
            on_failure.pop_all()
        return connection

    async def _tunnel(self, connection: Connection, authority: str, request: Request) -> None:
        connection.write(self._signed(_message("CONNECT", authority, authority)))
        answer = Exchange()
        await read_head(connection, replace(request, wire_bytes=None), answer)
        assert answer.head is not None
        if (status := answer.head.status) >= 300:
            advice = f": set {PROXY_LOGIN} for this proxy" if status in (401, 407) else ""
            if advice and self._login:
                advice = f": it did not accept {PROXY_LOGIN}"
            raise Failure("proxy", f"the proxy answered {status} to CONNECT{advice}")

    def _signed(self, message: bytes) -> bytes:
        return self._login.signed(message) if self._login else message

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        # Not create_default_context, which would write session keys to SSLKEYLOGFILE.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(certifi.where())
        context.load_default_certs()  # the machine's own authorities, such as a university's
        context.set_alpn_protocols(["http/1.1"])
        context.set_ciphers(_CIPHERS)
        context.options |= _LEGACY_SERVER_CONNECT
        return context


class ProxyLogin:
    """Basic authentication at a proxy. It is no dataclass, whose repr would show the secret."""

    def __init__(self, user: bytes, password: bytes) -> None:
        self._password, self._token = password, base64.b64encode(user + b":" + password)

    @classmethod
    def for_proxy(cls, proxy: urls.UrlParts) -> ProxyLogin | None:
        """Return the environment's login if it names this proxy, so no policy can send it elsewhere."""
        if not os.environ.get(PROXY_LOGIN):
            return None
        found = _LOGIN.fullmatch(os.environ[PROXY_LOGIN].strip())
        meant = found and urls.resolve(proxy.origin, f"http://{found[3]}/")
        if not (found and meant):
            raise UsageError(f"write {PROXY_LOGIN} as http://USER:PASSWORD@HOST:PORT")
        if urls.split(meant).origin != proxy.origin:
            return None
        return cls(unquote_to_bytes(os.fsencode(found[1])), unquote_to_bytes(os.fsencode(found[2])))

    def signed(self, message: bytes) -> bytes:
        return message.replace(b"\r\n\r\n", b"\r\nProxy-Authorization: Basic %s\r\n\r\n" % self._token, 1)

    def drop_if_quoted(self, exchange: Exchange) -> None:
        """Discard an answer that quotes the credentials, which would take them into the archive."""
        received = exchange.interim + exchange.response.read()
        with suppress(UnreadablePage):
            head, body, _ = parse_response(received)
            received += body
            received += decode_body(head, body, _MOST_DECODED_BYTES, prefix=True)
        token = self._token.rstrip(b"=")
        secrets = [token, quote(token).encode(), quote(token, safe="").encode()]
        # The site never had the password, so in its pages that is a word like any other.
        if self._password and exchange.head and exchange.head.status == 407:
            secrets.append(self._password)
        if any(secret in received for secret in secrets):
            exchange.interim, exchange.response, exchange.head_bytes = b"", Spool(), 0
            exchange.head = exchange.head_at = exchange.sha256 = None
            exchange.failure = Failure("proxy", f"the answer quotes {PROXY_LOGIN}, so it was not kept")


def _message(method: str, target: str, host: str, headers: Headers = (), body: bytes = b"") -> bytes:
    start = f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n"
    lines, length = _header_lines(headers)
    if lines is None or length != str(len(body)) or not _START.fullmatch(start):
        raise Failure("bad-request", "the request cannot be written as HTTP/1.1")  # a header may be a cookie
    return f"{start}{lines}\r\n".encode("latin-1") + body


@lru_cache(maxsize=64)  # most of an identity's requests have the same
def _header_lines(headers: Headers) -> tuple[str | None, str]:
    """Return the header lines and the body length that they state.

    The lines are None unless each header is one line, and they frame the body in only one way.
    """
    lines = [f"{name}: {value}\r\n" for name, value in headers]
    lengths = [value for name, value in headers if name.lower() == "content-length"] or ["0"]
    is_sound = len(lengths) == 1 and all(
        _NAME.fullmatch(name) and _VALUE.fullmatch(value) for name, value in headers
    )
    return "".join(lines) if is_sound else None, lengths[0]


@asynccontextmanager
async def _named_failures(request: Request, exchange: Exchange, deadline: float) -> AsyncIterator[None]:
    """Raise as a Failure whatever the network or the other end does wrong inside the block."""
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            yield
    except UnreadablePage as problem:
        raise Failure(problem.reason, problem.detail) from None
    except OSError as error:
        if timeout.expired():
            raise Failure("timeout", f"not finished after {request.seconds:g} s", "time") from None
        raise _named(error, sent=exchange.sent_at is not None) from None


def _named(error: OSError, *, sent: bool) -> Failure:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code == _UNKNOWN_ISSUER:
            return Failure(
                "tls",
                "the certificate's issuer is unknown: the server leaves out an intermediate certificate, "
                "or its authority is private; add that certificate to the file that SSL_CERT_FILE names",
            )
        return Failure("tls", f"the certificate was not accepted: {error.verify_message}")
    if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
        return Failure("no-tls", "the server does not speak HTTPS on this port", "disconnect")
    if isinstance(error, ssl.SSLError):
        return Failure("tls", error.reason or "the handshake failed", "disconnect")
    detail = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return Failure("reset" if sent else "connect", detail or "the connection was closed", "disconnect")
