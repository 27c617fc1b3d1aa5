"""Seeing a running page to its end: waiting, scrolling and pressing until nothing more comes."""

from __future__ import annotations

import asyncio
import time
from collections import Counter

from collector.crawl.browser.proxy import Proxy
from collector.crawl.browser.subrequests import Subrequests
from collector.crawl.browser.tab import SCREEN_HEIGHT, Glance, Remainder, Tab
from collector.policy.declared import Browser
from collector.policy.subrequests import SHELL_CHARACTERS

POLL_SECONDS = 0.05
# Waits are counted in spells of `browser.quiet_seconds`.
MOST_CHANGES = 10  # for a page that keeps changing without growing, as a clock does
SHELL_SPELLS = 4  # for a page with next to no text or that has grown as we acted, and for a press to work
LOADING_SPELLS = 8  # for a page that says that it is loading, or a request that stays open


def left_unpressed(left: Remainder) -> str | None:
    """Return advice on how to get the part of a page that lies behind a control, or in a frame."""
    if left.control == "in-form":
        return "the rest is behind a form, which is never submitted; collect its data directly"
    if left.has_framed_text and not left.control:
        return "a frame of another origin holds some of its text; give the frame's address as a seed"
    selector = f'"{left.selector}"' if left.selector else "the selector of its control"
    return f"add {selector} to browser.click" if left.control else None


class Browsing:
    """Waits for, scrolls and presses one page. One without scripts can bring no more, so is not scrolled."""

    def __init__(
        self, limits: Browser, tab: Tab, proxy: Proxy, requests: Subrequests, *, has_scripts: bool
    ) -> None:
        self._limits, self._tab, self._proxy, self._requests = limits, tab, proxy, requests
        self._has_scripts = has_scripts
        self._glance: Glance | None = None
        self._largest, self._changes = [0, 0, 0], 0
        self._looked_at = self._changed_at = time.time()
        self._seen_at = 0.0  # when the last glance began. Time since then tells nothing about the page.
        self._advanced_at: float | None = None  # when it last grew, or was acted on
        self._loaded_at: float | None = None
        self._wants_scrolling = True
        self._awaits_press = self._has_responded = self._is_finished = False
        self.screens = 0
        self.presses: Counter[str] = Counter()

    async def run(self) -> None:
        """Return once the page has stayed quiet with nothing left to do, or once its time is up."""
        requests, started = self._requests, time.time()
        while not self._is_finished and time.time() < requests.deadline:
            if (glance := await self._next_glance()) is None:
                continue
            is_idle = glance.is_loaded and not (requests.is_busy or self._tab.fetches or glance.has_timer)
            is_still = self._seen_for(self._changed_at, SHELL_SPELLS if self._awaits_press else 1)
            # The first scrolling shares the spell that any page gets. Later ones are paced by it.
            is_due = is_still or not (self.screens or self.presses)
            may_scroll = is_due and (is_idle or self._has_lasted(started, LOADING_SPELLS))
            if may_scroll and await self._scroll(has_first_screen=is_idle and glance.height > SCREEN_HEIGHT):
                continue
            if is_idle and is_still and not await self._press():
                quiet_since = max(self._changed_at, requests.last_active)
                self._is_finished = not glance.lacks_wanted and self._seen_for(
                    quiet_since, self._spells(glance)
                )

    def cut_short(self, left: Remainder) -> str | None:
        """Return the limit or fault that kept the page from showing all, with what would get the rest."""
        limits, glance = self._limits, self._glance
        goes_on = left.goes_on and self._has_scripts
        if left.has_dropped_text and (self.screens or self.presses):
            return "it drops text as it shows more; collect its data directly"
        if left.has_undrawn_rows and self._has_scripts:
            return "a pane draws only the rows in view; collect its data directly"
        if key := self._requests.spent_budget:
            return f"raise browser.{key}, which is {getattr(limits, key):,}"
        if goes_on and self.screens >= limits.scroll:
            return f"raise browser.scroll, which is {limits.scroll:,}"
        if glance and glance.lacks_wanted:
            return "browser.wait_for matched nothing; check it, or raise browser.seconds"
        if not self._is_finished and (goes_on or left.has_declared_control or not self._had_stopped()):
            return f"raise browser.seconds, which is {limits.seconds:g}"
        if glance and self._says_loading(glance) and glance.text_characters < SHELL_CHARACTERS:
            return "it still says that it is loading; set browser.wait_for to a selector of its content"
        return None

    async def _next_glance(self) -> Glance | None:
        """Look at the page once its requests have ended, or after a spell. While it loads, look sooner."""
        requests, before = self._requests, self._glance
        while not self._has_lasted(self._looked_at, 1) and time.time() < requests.deadline:
            await asyncio.sleep(POLL_SECONDS)
            self._tab.check()
            self._proxy.check()
            has_news = requests.last_active > self._looked_at or before is None or not before.is_loaded
            if has_news and not requests.is_busy:
                break
        self._seen_at = time.time()
        self._glance = glance = await self._tab.glance(self._limits.wait_for)
        self._looked_at = time.time()
        if glance is not None and glance != before:
            largest = [*map(max, self._largest, (glance.elements, glance.text_characters, glance.height))]
            if largest != self._largest:
                self._largest = largest
                self._has_responded = bool(self.screens or self.presses)
                self._wants_scrolling, self._awaits_press, self._changes = True, False, 0
                if before and before.is_loaded:
                    self._advanced_at = self._looked_at
                else:
                    self._advanced_at, self._loaded_at = None, self._looked_at
            self._changes += 1
            if self._changes <= MOST_CHANGES:
                self._changed_at = self._looked_at
        return glance

    async def _scroll(self, *, has_first_screen: bool) -> bool:
        left = self._limits.scroll - self.screens
        if not (self._has_scripts and self._wants_scrolling and left):
            return False
        if has_first_screen:
            self._requests.wants_pictures = False
        screens = await self._tab.scroll(left, self._requests.deadline - time.time())
        self.screens += screens
        self._wants_scrolling = False
        # Its timers and requests are watched, so the scrolling may take up half of the spell.
        since = max(self._looked_at, time.time() - self._limits.quiet_seconds / 2)
        self._looked_at = self._changed_at = since
        if screens:
            self._advanced_at = time.time()
        return True

    async def _press(self) -> bool:
        if not self._limits.click or self._requests.spent_budget:
            return False
        selector = await self._tab.press(self._limits.click)
        self._awaits_press = selector is not None
        if selector is not None:
            self.presses[selector] += 1
            self._requests.may_move_on = False
            self._looked_at = self._changed_at = self._advanced_at = time.time()
        return self._awaits_press

    def _spells(self, glance: Glance) -> int:
        if self._says_loading(glance):
            return LOADING_SPELLS
        return SHELL_SPELLS if glance.text_characters < SHELL_CHARACTERS or self._has_responded else 1

    def _says_loading(self, glance: Glance) -> bool:
        return glance.says_loading and self._has_scripts

    def _had_stopped(self) -> bool:
        """Return whether the page was watched for long enough to tell that it had stopped growing."""
        if self._advanced_at is not None:
            return self._seen_for(self._advanced_at, SHELL_SPELLS)
        return self._loaded_at is not None and self._seen_for(self._loaded_at, 1)

    def _seen_for(self, since: float, spells: int) -> bool:
        """Return whether the last glance began at least this many spells after `since`."""
        return self._seen_at - since >= spells * self._limits.quiet_seconds

    def _has_lasted(self, since: float, spells: int) -> bool:
        return time.time() - since >= spells * self._limits.quiet_seconds
