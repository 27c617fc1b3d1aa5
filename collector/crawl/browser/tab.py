"""One page in a browser context of its own, so its cookies, storage and workers end with it."""

from __future__ import annotations

import asyncio
import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Page, Request

from collector.crawl.browser.chromium import CLOSE_SECONDS, Chromium, through
from collector.crawl.wire.exchange import BROWSER_DIED, Failure
from collector.page.scan import ROUTES_HAVE_ANCHORS
from collector.page.visibility import COMPUTED

SCREEN_HEIGHT = 1024
OPEN_SECONDS = 60
SCREENSHOT_SECONDS = 10
_NAMING_SECONDS = 5  # for Playwright to say which frame a request is for
_FRAMES_SECONDS = 2  # at least, or what is left of the page's time
_LINE = re.compile(r"\w.*")
_LINES_OF_A_LIST = 5

_TIMER_EVENT = "collector-timer"
# The one thing that runs among the page's own scripts: no other world can see their timers.
_TELL_OF_TIMERS = f"""void (setTimeout = new Proxy(setTimeout, {{apply(set, self, given) {{
    dispatchEvent(new CustomEvent("{_TIMER_EVENT}", {{detail: Number(given[1])}}));
    return Reflect.apply(set, self, given);
}}}}))"""
_ACTIONS = (files(__package__) / "actions.js").read_text("utf-8")
_SNAPSHOT = (files(__package__) / "snapshot.js").read_text("utf-8")


class Glance(NamedTuple):
    """A few measures of a page, which change when the page does."""

    is_loaded: bool
    elements: int
    text_characters: int
    height: int
    says_loading: bool
    has_timer: bool  # which it set when it was scrolled or pressed
    lacks_wanted: bool


class Remainder(NamedTuple):
    """Signs that a page has more than it shows."""

    goes_on: bool  # below where it was scrolled to
    has_dropped_text: bool
    has_undrawn_rows: bool  # in a pane that draws only what is in view
    has_declared_control: bool  # that is still to be pressed
    control: Literal["undeclared", "in-form"] | None  # that offers more
    selector: str | None  # of that control
    has_framed_text: bool = False  # in a frame of another origin, which is not read into the page


class DomSnapshot(NamedTuple):
    """A rendered page's final DOM, and the signs that it has more."""

    dom: bytes  # UTF-8
    text_characters: int
    remainder: Remainder


@asynccontextmanager
async def open_tab(chromium: Chromium, proxy: str, user_agent: str, locale: str) -> AsyncIterator[Tab]:
    """Open a tab in a new context. This and the tab's methods raise `Failure`."""
    browser, context, tab = await chromium.running(), None, None
    try:
        with _named(browser, None):
            async with asyncio.timeout(OPEN_SECONDS):
                context = await browser.new_context(
                    proxy=through(proxy),
                    user_agent=user_agent,
                    locale=locale,
                    timezone_id="UTC",
                    viewport={"width": 1280, "height": SCREEN_HEIGHT},
                    accept_downloads=False,
                )
                page = await context.new_page()
                session = await context.new_cdp_session(page)
                await session.send("Page.enable")
        tab = Tab(browser, context, page, session)
        yield tab
    finally:
        if tab is not None:
            tab.stop_loading()
        try:
            if context is not None:
                await asyncio.wait_for(context.close(), CLOSE_SECONDS)
        except TimeoutError:
            await chromium.close()  # it is wedged, and the next tab gets a new one
        except Error:
            pass  # it has died


@contextmanager
def _named(browser: Browser, tab: Tab | None) -> Iterator[None]:
    """Raise Playwright's errors as a Failure, since their messages can quote the page."""
    try:
        yield
    except (Error, TimeoutError):
        if tab is None or not browser.is_connected():
            raise Failure(BROWSER_DIED, "Chromium stopped working") from None
        raise tab.failure or Failure("render-failed", "the page could not be read from Chromium") from None


def _call(function: str, *arguments: object) -> str:
    return f"{function}(...{json.dumps(arguments)})"


class Tab:
    """Loads, watches and acts on one page."""

    def __init__(self, browser: Browser, context: BrowserContext, page: Page, session: CDPSession) -> None:
        self._browser, self._page, self._session = browser, page, session
        self._loading: asyncio.Task[None] | None = None
        self._frame: str | None = None
        self._world: int | None = None
        self._is_watching = False
        self._navigations: dict[str, Counter[str]] = {}  # by URL, how many of each kind wait to be claimed
        self._news = asyncio.Event()
        self.failure: Failure | None = None
        self.fetches: set[str] = set()  # unanswered: on a busy machine they are slow to reach the proxy
        context.on("request", self._on_request)
        session.on("Network.requestWillBeSent", self._on_fetch)
        for ending in ("Network.responseReceived", "Network.loadingFailed"):
            session.on(ending, lambda event: self.fetches.discard(event["requestId"]))
        session.on("Page.frameNavigated", self._on_document)
        page.on("crash", lambda _: self._fail("render-crashed", "the page crashed Chromium's renderer"))
        page.on("close", lambda _: self._fail("render-failed", "the page was closed"))

    def load(self, url: str) -> None:
        """Start to load the page. Its request then reaches the proxy."""
        self._loading = asyncio.create_task(self._go_to(url))

    def stop_loading(self) -> None:
        if self._loading is not None:
            self._loading.cancel()

    def check(self) -> None:
        if not self._browser.is_connected():
            raise Failure(BROWSER_DIED, "Chromium stopped working")
        if self.failure is not None:
            raise self.failure

    async def navigator_of(self, url: str) -> str:
        """Return who is going to this URL: the `page`, a `frame` or a `pop-up`. A proxy cannot tell."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_NAMING_SECONDS):
                while not (waiting := +self._navigations.get(url, Counter())):
                    self._news.clear()
                    await self._news.wait()
                navigator = min(waiting)
                self._navigations[url][navigator] -= 1
                return navigator
        return "pop-up"

    async def glance(self, wanted: str | None) -> Glance | None:
        """Measure the page, or return None until it shows. `wanted` is a selector to look for."""
        if self._frame is None:
            return None
        return Glance(*await self._evaluate(_call("actions.glance", wanted)))

    async def scroll(self, most_screens: int, seconds: float) -> int:
        """Scroll down to the page's present end, and return how many screens that took."""
        await self._watch_reactions()
        return int(await self._evaluate(_call("actions.scroll", most_screens, seconds * 1000)))

    async def press(self, selectors: Sequence[str]) -> str | None:
        """Press one control that may bring more. Return its selector, or None if there is none."""
        await self._watch_reactions()
        selector: str | None = await self._evaluate(_call("actions.press", selectors))
        return selector

    async def snapshot(self, most_bytes: int, selectors: Sequence[str], seconds: float) -> DomSnapshot:
        """Scroll back and copy the DOM in one go, so that the page cannot undo what scrolling showed."""
        if self._frame is None:
            raise Failure("render-failed", "Chromium did not show the page")
        framed = await self._framed_texts(seconds)
        copy = _call(f"({_SNAPSHOT})", COMPUTED, ROUTES_HAVE_ANCHORS, most_bytes)
        left, (html, text_characters) = await self._evaluate(
            f"[{_call('actions.finish', selectors)}, {copy}]"
        )
        if html is None or len(dom := html.encode()) > most_bytes:
            raise Failure("too-large", f"the rendered page is over the limit of {most_bytes} bytes")
        # A player or an advert has a few words. A list has many lines, or is much of the page.
        is_framed = framed is None or any(
            len(text) > max(100, text_characters / 5) or len(_LINE.findall(text)) >= _LINES_OF_A_LIST
            for text in framed
        )
        return DomSnapshot(dom, text_characters, Remainder(*left)._replace(has_framed_text=is_framed))

    async def screenshot(self) -> bytes | None:
        """Return a PNG of the first screen, or None if the page has stopped drawing."""
        with suppress(Error):
            return await self._page.screenshot(caret="initial", timeout=SCREENSHOT_SECONDS * 1000)
        return None

    async def _framed_texts(self, seconds: float) -> list[str] | None:
        """Return what the content's frames of other origins show, or None if one does not answer in time.

        The texts are only measured, and are never kept.
        """
        frames, texts = self._page.main_frame.child_frames, list[str]()
        foreign = await self._evaluate("actions.foreignFrames()") if frames else ()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, _FRAMES_SECONDS)):
                for frame in frames if foreign else ():
                    with suppress(Error):  # it has gone meanwhile
                        if await (await frame.frame_element()).get_attribute("src") in foreign:
                            texts += await frame.locator("body").all_inner_texts()
            return texts
        return None

    async def _go_to(self, url: str) -> None:
        try:
            await self._page.goto(url, wait_until="commit", timeout=0)
        except Error as error:
            if self._frame is None:
                code = next((word for word in error.message.split() if word.startswith("net::")), "no reason")
                self._fail("render-failed", f"Chromium would not load the page ({code[:60]})")

    async def _watch_reactions(self) -> None:
        if not self._is_watching:
            self._is_watching = True
            with _named(self._browser, self):
                await self._send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
                await self._send("Runtime.evaluate", {"expression": _TELL_OF_TIMERS})

    async def _evaluate(self, script: str) -> Any:
        """Run a script in a world of our own, where the page cannot have redefined anything."""
        with _named(self._browser, self):
            if self._world is None:
                world = await self._send("Page.createIsolatedWorld", {"frameId": self._frame})
                self._world = world["executionContextId"]
                script = f"globalThis.actions = {_call(f'({_ACTIONS})', _TIMER_EVENT)}; {script}"
            call = {
                "expression": script,
                "contextId": self._world,
                "returnByValue": True,
                "awaitPromise": True,
            }
            answer = await self._send("Runtime.evaluate", call)
        self.check()
        if "exceptionDetails" in answer:
            raise Failure("render-failed", "the page could not be read from Chromium")
        return answer["result"]["value"]

    async def _send(self, method: str, parameters: dict[str, Any]) -> Any:
        """Send a DevTools command, and watch for a crash, after which no answer would come."""
        sending = asyncio.ensure_future(self._session.send(method, parameters))
        try:
            while not (await asyncio.wait([sending], timeout=0.2))[0]:
                self.check()
            return sending.result()
        finally:
            sending.cancel()

    def _on_request(self, request: Request) -> None:
        if not request.is_navigation_request():
            return
        try:
            frame = request.frame
        except Error:  # a new window has no frame yet
            navigator = "pop-up"
        else:
            navigator = (
                "pop-up" if frame.page is not self._page else "frame" if frame.parent_frame else "page"
            )
        self._navigations.setdefault(request.url.partition("#")[0], Counter())[navigator] += 1
        self._news.set()

    def _on_fetch(self, event: dict[str, Any]) -> None:
        if event.get("type") in ("Fetch", "XHR") and event.get("frameId") == self._frame:
            self.fetches.add(event["requestId"])

    def _on_document(self, event: dict[str, Any]) -> None:
        frame = event["frame"]
        if "parentId" in frame:
            return
        if "unreachableUrl" in frame:
            self._fail("render-failed", "Chromium would not load the page")
        elif self._frame is not None:  # a blob, say, or a service worker's own answer
            self._fail("render-failed", "the page replaced itself with a document that no server sent")
        self._frame = frame["id"]

    def _fail(self, reason: str, detail: str) -> None:
        self.failure = self.failure or Failure(reason, detail)
