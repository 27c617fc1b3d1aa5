"""The requests of one rendered page. Each goes through the gate, within the visit's own budget."""

from __future__ import annotations

import asyncio
import re
import time
from contextlib import nullcontext
from typing import TYPE_CHECKING

from collector import urls
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied, NotYet, Subrequest
from collector.crawl.browser.cache import ScriptCache
from collector.crawl.browser.proxy import MOST_REQUEST_BYTES, BrowserRequest
from collector.crawl.browser.tab import Tab
from collector.errors import InvalidURL
from collector.ledger.events import Missing, Reply
from collector.policy import browser_headers
from collector.policy.subrequests import SHELL_CHARACTERS, Kind, held_back, inherited, is_missed, kind_of
from collector.privacy.urls import masked_link
from collector.spool import Spool
from collector.values import Outcome, Role, Signal
from collector.workspace.withdrawals import withdrawn

if TYPE_CHECKING:
    from collector.crawl.gate import Gate

MOST_LISTED = 20
MOST_DENIALS = 500  # logged in one visit; a script can ask without end
REMEMBER_REFUSALS = 10_000
# The page stays as it is when a navigation gets this answer.
_STAY = b"HTTP/1.1 204 No Content\r\n\r\n"
# In place of a picture that nobody will see. On an error, a page may swap the picture's address for another.
_BLANK = b'HTTP/1.1 200 OK\r\nContent-Type: image/svg+xml\r\n\r\n<svg xmlns="http://www.w3.org/2000/svg"/>'
_TOO_LATE = "the host may not be asked before the visit ends"
_SCRIPT_FILE = re.compile(r"[^?]*\.m?js(?:\?|$)")

Refused = dict[tuple[str, str], str]  # by identity and URL, the sub-request that was refused


class Subrequests:
    """Answers a rendered page's requests, and notes what the page did not get."""

    def __init__(
        self, gate: Gate, tab: Tab, page: Attempt, chromium: str, refused: Refused, cache: ScriptCache
    ) -> None:
        self._gate, self._tab, self._page, self._parent = gate, tab, page.request, page.intent.id
        self._chromium, self._refused, self._cache = chromium, refused, cache
        self._limits = limits = gate.policy.browser
        self._connections, self._free_connections = asyncio.Semaphore(limits.connections), limits.connections
        self._requests_left, self._bytes_left = limits.requests, limits.bytes
        self._denials = 0
        self._open: list[tuple[str, Kind]] = []
        self._lacking: dict[str, str] = {}
        self._navigation: Missing | None = None
        self.deadline = time.time() + limits.seconds
        self.last_active = time.time()
        self.moved_to: str | None = None
        self.signals: dict[Signal, None] = {}
        self.reused: dict[str, None] = {}  # the requests whose captures it was given
        self.may_move_on = True  # not to where a press of ours leads
        self.wants_pictures = True  # only those of the first screen are ever seen

    @property
    def spent_budget(self) -> str | None:
        """The key of the limit that has kept the page from its own site's scripts or data."""
        lacking = (url for url, why in self._lacking.items() if why == "visit-budget")
        if not any(is_missed(self._page.url, url, SHELL_CHARACTERS) for url in lacking):
            return None
        return "requests" if self._requests_left <= 0 else "bytes"

    @property
    def is_busy(self) -> bool:
        return bool(self._open)

    def missing(self, text_characters: int) -> tuple[Missing, ...]:
        """Return the scripts, data and other page that the page has asked for in vain so far."""
        unfinished = {url: "unfinished" for url, kind in self._open if kind == "content"}
        lacking = (self._lacking | unfinished).items()
        found = [Missing(url, why) for url, why in lacking if is_missed(self._page.url, url, text_characters)]
        return (*filter(None, [self._navigation]), *found[:MOST_LISTED])

    async def answer(self, offered: BrowserRequest) -> Spool | None:
        """Return the response for one of the page's requests, or None for a network error."""
        try:
            url = urls.canonical(offered.url)
        except InvalidURL:  # it cannot be logged, so the page stands for it
            self._lack(self._page.url, "content", "invalid-url")
            return None
        kind, url = kind_of(url, offered.headers), masked_link(url, self._page.url)
        self._open.append((url, kind))
        try:
            return await self._answer(offered, url, kind)
        finally:
            self._open.remove((url, kind))
            self.last_active = time.time()

    async def _answer(self, offered: BrowserRequest, url: str, kind: Kind) -> Spool | None:
        if kind == "document" and (navigator := await self._tab.navigator_of(offered.url)) != "frame":
            if navigator == "page":
                self._navigation = self._navigation or Missing(url, "navigation")
                if offered.method == "GET" and url != self._page.url and self.may_move_on:
                    self.moved_to = self.moved_to or url
            self._deny(offered, url, kind, "navigation", f"the {navigator} may not load another page")
            return Spool(_STAY)
        if objection := held_back(self._limits, offered.method, kind):
            self._deny(offered, url, kind, *objection)
            return None
        if kind == "image" and not self.wants_pictures:
            self._deny(offered, url, kind, "skipped", "the page was scrolled past its first screen")
            return Spool(_BLANK)
        is_file = (
            kind == "style" or ("Sec-Fetch-Dest", "script") in offered.headers or _SCRIPT_FILE.match(url)
        )
        async with self._cache.turn(self._page.identity, url) if is_file else nullcontext():
            return self._cached(offered, url) or await self._fetched(offered, url, kind)

    def _cached(self, offered: BrowserRequest, url: str) -> Spool | None:
        file = self._cache.find(self._page.identity, url, offered.headers)
        if file is None or offered.method != "GET":
            return None
        with self._gate.workspace.read() as ledger:
            if withdrawn(ledger).covering(url):
                return None
        self.reused[file.request] = None
        return file.response

    async def _fetched(self, offered: BrowserRequest, url: str, kind: Kind) -> Spool | None:
        async with self._connections:
            if objection := self._objection(offered, url):
                self._deny(offered, url, kind, *objection)
                return None
            try:
                attempt = await self._attempt(offered, url)
            except Deferred as deferred:
                detail = _TOO_LATE if isinstance(deferred, NotYet) else deferred.detail
                self._deny(offered, url, kind, deferred.reason, detail)
                return None
            if attempt.may_relay:
                self._cache.keep(attempt, offered.headers)
            return self._received(attempt, url, kind)

    def _objection(self, offered: BrowserRequest, url: str) -> tuple[str, str] | None:
        if refused := self._refused.get((self._page.identity, url)):
            return "refused-before", f"request {refused} was refused it"
        if offered.body is None:
            return "too-large", f"its body is over {MOST_REQUEST_BYTES} bytes"
        if self._requests_left <= 0:
            return "visit-budget", f"browser.requests is {self._limits.requests}"
        if self._bytes_left < self._free_connections:
            return "visit-budget", f"browser.bytes is {self._limits.bytes}"
        return None

    async def _attempt(self, offered: BrowserRequest, url: str) -> Attempt:
        """Send a request with an equal share of the bytes that are left, so they cannot be overshot."""
        taken = share = self._bytes_left // self._free_connections
        self._bytes_left -= share
        self._free_connections -= 1
        self._requests_left -= 1
        try:
            attempt = await self._gate.attempt(self._request(offered, url, share))
            taken = attempt.event.wire_bytes if isinstance(attempt.event, Reply) else 0
        except Deferred:
            taken = 0
            raise
        finally:
            self._bytes_left += share - taken
            self._free_connections += 1
        return attempt

    def _received(self, attempt: Attempt, url: str, kind: Kind) -> Spool | None:
        event, head = attempt.event, attempt.exchange.head if attempt.may_relay else None
        if event.outcome is Outcome.REFUSED:
            if len(self._refused) >= REMEMBER_REFUSALS:
                del self._refused[next(iter(self._refused))]
            self._refused[event.identity, url] = event.id
        if kind == "content" and isinstance(event, Reply) and head and head.status < 400:
            self._lacking.pop(url, None)
            self.signals |= dict.fromkeys(inherited(head.get("content-type") or "", event.signals))
        elif event.reason != "skipped":
            self._lack(url, kind, event.reason or "signal")
        return attempt.exchange.response if head else None

    def _request(self, offered: BrowserRequest, url: str, most_bytes: int = 0) -> CrawlRequest:
        page = self._page
        headers = browser_headers.to_send(
            self._gate.policy, page.identity, self._chromium, offered.headers, is_page=False
        )
        return CrawlRequest(
            url=url,
            identity=page.identity,
            role=Role.RESOURCE,
            parent=self._parent,
            depth=page.depth,
            lease=page.lease,
            patience=self.deadline - time.time(),
            subrequest=Subrequest(offered.method, headers, offered.body or b"", most_bytes),
            for_visit=True,
        )

    def _deny(self, offered: BrowserRequest, url: str, kind: Kind, reason: str, detail: str) -> None:
        self._lack(url, kind, reason)
        self._denials += 1
        if self._denials <= MOST_DENIALS:
            self._gate.deny(Attempt(self._request(offered, url)), Denied(reason, detail))

    def _lack(self, url: str, kind: Kind, reason: str) -> None:
        if kind in ("content", "stream") and len(self._lacking) < MOST_DENIALS:
            self._lacking[url] = reason
