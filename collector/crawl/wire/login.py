"""Signing in to the policy's proxy, without the credentials ever being stored."""

from __future__ import annotations

import base64
import os
import re
from contextlib import suppress
from urllib.parse import quote, unquote_to_bytes

from collector import urls
from collector.crawl.wire.exchange import Exchange, Failure
from collector.credentials import PROXY_LOGIN
from collector.errors import UnreadablePage, UsageError
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from collector.spool import Spool

_LOGIN = re.compile(r"http://([^:]+):(.*)@([^@/]+:\d+)/?", re.IGNORECASE)
_MOST_DECODED_BYTES = 1024 * 1024


class ProxyLogin:
    """Basic authentication. It is no dataclass, whose repr would show the secret."""

    def __init__(self, user: bytes, password: bytes) -> None:
        self._password, self._token = password, base64.b64encode(user + b":" + password)

    @classmethod
    def for_proxy(cls, proxy: urls.UrlParts) -> ProxyLogin | None:
        """The variable names its proxy, so that no policy can have the password sent to another."""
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
        """An error page may quote the request, and would take the credentials into the archive."""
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
