"""The guard before every route: the Host, the token, the Origin and the size of a request.

Browsers send a host's cookies to all its ports. So a browser's session lives under a random path, its
`base`, and the cookie goes only with that path, which no other server knows. A cookie is signed with a key
that its token's sessions share. Signing out forgets the key, so it ends them all, and so does a restart.
"""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, quote, unquote

from anyio import to_thread
from fastapi import Depends
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.errors import CollectorError, UsageError
from collector.results import OPERATOR, NamedToken

MOST_BODY_BYTES = 1024 * 1024
MOST_FORM_BYTES = 16 * MOST_BODY_BYTES  # a form that is refused whole loses what was typed
_MOST_UNSENT_BYTES = MOST_BODY_BYTES // 2  # it must fit into the form that signs in
HEALTH, SIGN_IN, SIGN_OUT, UNSENT = "/healthz", "/sign-in", "/sign-out", "/unsent"
KEY_DIRECTORY = "/.well-known/http-message-signatures-directory"  # public, but only under our own names
EVERY_ADDRESS = ("0.0.0.0", "::")
_COOKIE = "collector"
_TOKEN = re.compile(r"[!-~]{16,512}")
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::\d{1,5})?")
_BASE = re.compile(r"/s/[\w-]{22}(?=/)", re.ASCII)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

Refuse = Callable[[Request, int, str], Response]


@dataclass(frozen=True)
class Visitor:
    name: str
    may: Literal["read", "run", "operate"]
    sha256: str = field(repr=False)  # of the token

    @property
    def may_run(self) -> bool:
        return self.may != "read"


def _visitor(request: Request) -> Visitor:
    visitor: Visitor = request.scope["visitor"]
    return visitor


TheVisitor = Annotated[Visitor, Depends(_visitor)]


@dataclass(frozen=True)
class Access:
    token: str = field(repr=False)  # the operator's
    is_made_here: bool
    hosts: frozenset[str]

    @classmethod
    def of(cls, token: str | None, names: Iterable[str] = ()) -> Self:
        token = (token or "").strip()  # a secret that was read from a file ends in a newline
        if token and not _TOKEN.fullmatch(token):
            raise UsageError("COLLECTOR_TOKEN must be 16 to 512 ASCII characters, with no spaces")
        hosts = set(_LOOPBACK)
        for name in (name for name in names if name not in EVERY_ADDRESS):
            if not (found := _HOST.fullmatch(in_url(name.lower()))):
                raise UsageError(f"{name!r} is not a host name or an address")
            hosts.add(found[1])
        return cls(token or secrets.token_urlsafe(32), not token, frozenset(hosts))


def _cookie(key: bytes, base: str) -> str:
    return hmac.new(key, base.encode(), hashlib.sha256).hexdigest()


def _sha256(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def in_url(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


class Guard:
    """Checks every request before a route sees it.

    It wraps the whole application, so a new route cannot be left open by mistake.
    """

    def __init__(
        self, app: ASGIApp, access: Access, tokens: Callable[[], list[NamedToken]], refuse: Refuse
    ) -> None:
        self._app, self._access, self._tokens, self._refuse = app, access, tokens, refuse
        self._session_keys: dict[str, bytes] = {}  # by the hash of the token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == HEALTH:
            return await self._app(scope, receive, send)
        base = found[0] if (found := _BASE.match(scope["path"])) else ""
        scope = {**scope, "path": scope["path"].removeprefix(base), "base": base}
        request = Request(scope, receive)
        try:
            body = await self._refusal(request) or await self._body(request)
        except ClientDisconnect:
            return None
        except CollectorError as error:
            body = self._refuse(request, 503, str(error))
        if isinstance(body, Response):
            return await body(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)

    async def _refusal(self, request: Request) -> Response | None:
        headers, asked = request.headers, (request.method, request.scope["path"])
        host = headers.get("host", "").lower()
        if not (named := _HOST.fullmatch(host)) or named[1] not in self._access.hosts:
            return self._refuse(request, 400, "the service does not go by that name: see --allow-host")
        if asked in (("GET", KEY_DIRECTORY), ("HEAD", KEY_DIRECTORY)):
            return None
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return self._refuse(request, 403, "requests from another site's pages are refused")
        if asked == ("GET", "/") and "token" in request.query_params:
            return await self._sign_in(request, request.query_params["token"], "/")
        if asked == ("POST", SIGN_IN):
            if isinstance(body := await self._body(request), Response):
                return body
            form = parse_qs(body.decode(errors="replace"))
            request.scope["unsent"] = form.get("unsent", [None])[0]
            return await self._sign_in(request, form.get("token", [""])[0], form.get("next", ["/"])[0])
        is_change = request.method not in ("GET", "HEAD")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if not (visitor := await self._holder(bearer) if scheme.lower() == "bearer" else None):
            if not (visitor := await self._signed_in(request)):
                if is_change and origin and asked[1] != SIGN_OUT:
                    request.scope["unsent"] = await self._unsent(request)
                return self._refuse(request, 401, "this needs one of the service's tokens")
            if origin is None and is_change:
                return self._refuse(request, 403, "a change that comes with a cookie needs an Origin header")
        request.scope["visitor"] = visitor
        if asked == ("POST", SIGN_OUT):
            self._session_keys.pop(visitor.sha256, None)
            response = RedirectResponse("/#signed-out", 303)
            response.delete_cookie(_COOKIE, path=f"{request.scope['base']}/")
            return response
        if is_change and not visitor.may_run:
            return self._refuse(request, 403, "this token may only read")
        return None

    async def _holder(self, token: str) -> Visitor | None:
        sha256 = _sha256(token.strip())
        return await self._find(lambda visitor: hmac.compare_digest(sha256, visitor.sha256))

    async def _signed_in(self, request: Request) -> Visitor | None:
        base, given = request.scope["base"], request.cookies.get(_COOKIE, "").encode(errors="replace")
        if not (base and given):
            return None

        def fits(visitor: Visitor) -> bool:
            key = self._session_keys.get(visitor.sha256)
            return key is not None and hmac.compare_digest(given, _cookie(key, base).encode())

        return await self._find(fits)

    async def _unsent(self, request: Request) -> str:
        """Return a form whose session has ended, to be offered again, or nothing if it is too large."""
        body = await self._body(request)
        if isinstance(body, Response) or len(body) > _MOST_UNSENT_BYTES:
            return ""
        query = request.scope["query_string"].decode(errors="replace")
        return f"{quote(request.scope['path'])}?{query}#{body.decode(errors='replace')}"

    async def _find(self, fits: Callable[[Visitor], bool]) -> Visitor | None:
        """Return whose token this is.

        The named tokens are read anew each time, so that revoking one holds at once.
        """
        if fits(operator := Visitor(OPERATOR, "operate", _sha256(self._access.token))):
            return operator
        named = (Visitor(each.name, each.may, each.sha256) for each in await to_thread.run_sync(self._tokens))
        return next(filter(fits, named), None)

    async def _sign_in(self, request: Request, typed: str, onward: str) -> Response:
        """Trade the token, or a whole link that holds it, for a cookie."""
        request.scope["onward"] = onward = onward if onward.startswith("/") else "/"
        visitor = await self._holder(typed) or await self._holder(unquote(typed.rpartition("?token=")[2]))
        if visitor is None:
            return self._refuse(request, 401, "that token is wrong, revoked, or from before the last start")
        base = f"/s/{secrets.token_urlsafe(16)}"
        if request.scope.get("unsent"):  # after a 307 the browser posts the same form again
            response = RedirectResponse(base + UNSENT, 307)
        else:
            response = RedirectResponse(base + onward, 303)
        secure = request.scope["scheme"] == "https" or request.headers.get("x-forwarded-proto") == "https"
        cookie = _cookie(self._session_keys.setdefault(visitor.sha256, secrets.token_bytes(32)), base)
        response.set_cookie(_COOKIE, cookie, path=f"{base}/", httponly=True, samesite="lax", secure=secure)
        return response

    async def _body(self, request: Request) -> bytes | Response:
        is_form = "visitor" in request.scope and not request.scope["path"].startswith("/api/")
        body, most = bytearray(), MOST_FORM_BYTES if is_form else MOST_BODY_BYTES
        if int(request.headers.get("content-length", 0)) <= most:
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    break
            else:
                return bytes(body)
        return self._refuse(request, 413, f"a request may hold at most {most:,} bytes")
