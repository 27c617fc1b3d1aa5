"""Rendering a page as a browser identity.

Chromium writes the request, the gate sends and judges it, and only then may Chromium run the answer.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collector.crawl.attempt import Attempt, Leads
from collector.crawl.browser.browsing import POLL_SECONDS, Browsing, left_unpressed
from collector.crawl.browser.cache import ScriptCache
from collector.crawl.browser.chromium import Chromium, find_chromium, open_chromium
from collector.crawl.browser.proxy import BrowserRequest, Proxy, as_read
from collector.crawl.browser.subrequests import Refused, Subrequests
from collector.crawl.browser.tab import OPEN_SECONDS, Tab, open_tab
from collector.crawl.responses import bare_reply
from collector.crawl.wire.exchange import Failure
from collector.ledger.events import Rendering
from collector.policy import browser_headers
from collector.spool import Spool
from collector.values import Outcome, Rendered
from collector.workspace.workers import cores

if TYPE_CHECKING:
    from collector.crawl.gate import Gate

TABS_A_CORE = 2
SNAPSHOT_SECONDS = 5
_SCRIPT = re.compile(rb"<script|\son[a-z]{4,20}\s?=|\0", re.IGNORECASE)  # with a NUL, it may be UTF-16


@asynccontextmanager
async def open_renderer() -> AsyncIterator[Renderer]:
    async with open_chromium(await find_chromium()) as chromium:
        yield Renderer(chromium)


class Renderer:
    """One job's Chromium, with what its visits share."""

    def __init__(self, chromium: Chromium) -> None:
        self.chromium = chromium
        self.tabs = asyncio.Semaphore(TABS_A_CORE * cores())
        self.refused: Refused = {}
        self.cache = ScriptCache()

    async def visit(self, gate: Gate, attempt: Attempt) -> None:
        """Carry out a permitted request for a page."""
        await _PageVisit(self, gate, attempt).run()


class _PageVisit:
    def __init__(self, renderer: Renderer, gate: Gate, attempt: Attempt) -> None:
        self._renderer, self._gate, self._attempt, self._page = renderer, gate, attempt, attempt.request
        self._limits = gate.policy.browser
        self._first: BrowserRequest | None = None
        self._handed_over = asyncio.Event()
        self._subrequests: Subrequests | None = None

    async def run(self) -> None:
        chromium, policy, identity = self._renderer.chromium, self._gate.policy, self._page.identity
        agent, attempt = browser_headers.user_agent(policy, identity, chromium.user_agent), self._attempt
        attempt.reply = served = bare_reply(attempt)
        try:
            async with (
                aclosing(Proxy(chromium.certificate, self._answer)) as proxy,
                open_tab(chromium, proxy.url, agent, browser_headers.locale(policy, identity)) as tab,
            ):
                try:
                    offered = (await self._first_request(tab)).headers
                    headers = browser_headers.to_send(
                        policy, identity, chromium.user_agent, offered, is_page=True
                    )
                    await self._gate.exchange(attempt, headers)
                    served = attempt.reply
                    if _may_run(attempt):
                        await self._render(tab, proxy)
                finally:
                    await proxy.aclose()  # first, so that nothing leaves as the page unloads
                    proxy.check()
        except Failure as failure:
            attempt.leads, attempt.opted_out, attempt.rendered = Leads(), False, None
            attempt.reply = replace(
                served, outcome=Outcome.FAILED, reason=failure.reason, detail=failure.detail, changed=None
            )

    async def _answer(self, offered: BrowserRequest) -> Spool | None:
        if self._first is None and ("Upgrade-Insecure-Requests", "1") in offered.headers:  # a navigation
            self._first = offered
            await self._handed_over.wait()
            return self._attempt.exchange.response
        return await self._subrequests.answer(offered) if self._subrequests else None

    async def _first_request(self, tab: Tab) -> BrowserRequest:
        tab.load(self._page.url + self._page.route)
        deadline = time.time() + OPEN_SECONDS
        while self._first is None:
            tab.check()
            if time.time() > deadline:
                raise Failure("render-timeout", "Chromium did not ask for the page")
            await asyncio.sleep(POLL_SECONDS / 5)
        await tab.navigator_of(self._first.url)
        return self._first

    async def _render(self, tab: Tab, proxy: Proxy) -> None:
        gate, renderer, attempt = self._gate, self._renderer, self._attempt
        attempt.exchange.is_handed_over = True
        await gate.recorder.submit(gate.control.hand_over, attempt.reply)
        self._subrequests = requests = Subrequests(
            gate, tab, attempt, renderer.chromium.user_agent, renderer.refused, renderer.cache
        )
        has_scripts = await asyncio.to_thread(_has_scripts, attempt.exchange.response)
        browsing = Browsing(self._limits, tab, proxy, requests, has_scripts=has_scripts)
        self._handed_over.set()
        try:
            async with asyncio.timeout(self._limits.seconds + SNAPSHOT_SECONDS):
                await browsing.run()
                most_bytes, left = gate.policy.limits.response_bytes, requests.deadline - time.time()
                snapshot = await tab.snapshot(most_bytes, self._limits.click, left)
        except TimeoutError:
            raise Failure("render-timeout", f"the page hung for {self._limits.seconds:g} s") from None
        cut_short = browsing.cut_short(snapshot.remainder)
        rendering = Rendering(
            route=self._page.route,
            moved_to=requests.moved_to,
            missing=requests.missing(snapshot.text_characters),
            screens=browsing.screens,
            presses=dict(browsing.presses),
            reused=tuple(requests.reused),
            more_to_load=cut_short or left_unpressed(snapshot.remainder),
            is_cut_short=cut_short is not None,
        )
        await proxy.aclose()  # a font that never comes would hold up the screenshot
        rendered = Rendered(snapshot.dom, await tab.screenshot(), time.time())
        signals = (*attempt.reply.signals, *requests.signals)
        attempt.reply = replace(attempt.reply, rendering=rendering, signals=signals)
        await gate.reader.read_dom(attempt, rendered)


def _has_scripts(response: Spool) -> bool:
    """Return whether the page had scripts as it was served, since a script can remove itself."""
    return _SCRIPT.search(as_read(response)) is not None


def _may_run(attempt: Attempt) -> bool:
    """Return whether Chromium may run the answer: HTML only, and no refusal, so no challenge is solved."""
    reply, head = attempt.reply, attempt.exchange.head
    return (
        head is not None
        and attempt.may_relay
        and reply.outcome is Outcome.FETCHED
        and reply.role.loads_page
        and attempt.html is not None
        and reply.status not in (204, 205)
        and (head.get("content-disposition") or "inline").lower().startswith(("inline", "filename"))
    )
