"""Finding and running Chromium, so that it can reach nothing but the proxy of each of its tabs."""

from __future__ import annotations

import asyncio
import os
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

from playwright.async_api import Browser, Error, Playwright, ProxySettings, async_playwright

from collector.crawl.browser.proxy import Certificate
from collector.errors import UsageError
from collector.tasks import wait

CLOSE_SECONDS = 10
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_DISABLED_FEATURES = (
    # For every tab, Chromium would load two pages for its address bar and start a spare renderer.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "SpareRendererForSitePerProcess",
    # Chromium takes only the last such list, so this one repeats what Playwright needs switched off.
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)
LEAN = f"--disable-features={','.join(_DISABLED_FEATURES)}"
_FLAGS = (
    LEAN,
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # STUN passes any proxy, and the `--force-webrtc-...` spelling of this flag does not stop it.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",  # or scripts could read the graphics card's name
)


class BrowserUnavailable(UsageError):
    """There is no Chromium, or it does not start."""


def through(proxy: str) -> ProxySettings:
    """Return proxy settings that cover loopback addresses too, to which Chromium would go directly."""
    return {"server": proxy, "bypass": "<-loopback>"}


async def find_chromium() -> str:
    """Return the path of Chromium: the one that is named, the system's, or Playwright's."""
    if named := os.environ.get("COLLECTOR_BROWSER"):
        if found := shutil.which(Path(named).expanduser()):
            return found
        raise BrowserUnavailable(
            f"COLLECTOR_BROWSER is {named}, which is no program: point it to Chromium, "
            "or unset it and run `playwright install chromium`"
        )
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    async with async_playwright() as playwright:
        if found := shutil.which(playwright.chromium.executable_path):
            return found
    raise BrowserUnavailable(
        "a browser identity needs Chromium: run `playwright install chromium` or `apt install chromium`, "
        "or set COLLECTOR_BROWSER to its path"
    )


@cache
def try_chromium(program: str) -> None:
    """Start and stop Chromium, since only that shows whether it has its libraries and a sandbox."""

    async def start_and_stop() -> None:
        async with open_chromium(program):
            pass

    wait(start_and_stop())


@asynccontextmanager
async def open_chromium(program: str) -> AsyncIterator[Chromium]:
    """Run Chromium with a temporary home until the block ends."""
    with (
        tempfile.TemporaryDirectory(prefix="collector-", ignore_cleanup_errors=True) as home,
        socket.socket() as dead_end,
    ):
        dead_end.bind(("127.0.0.1", 0))  # ours, and never listening
        async with async_playwright() as playwright:
            chromium = Chromium(playwright, program, Path(home), dead_end.getsockname()[1])
            try:
                await chromium.running()
                yield chromium
            finally:
                await chromium.close()


class Chromium:
    """One Chromium process, which is replaced if it dies."""

    def __init__(self, playwright: Playwright, program: str, home: Path, dead_port: int) -> None:
        self._playwright, self._program, self._home, self._dead_port = playwright, program, home, dead_port
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()
        self.certificate = Certificate(home)
        self.user_agent = ""

    async def running(self) -> Browser:
        """Start it, or start it again if it has died."""
        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                self._browser = await self._launch()
            return self._browser

    async def close(self) -> None:
        browser, self._browser = self._browser, None
        if browser is not None:
            # Playwright raises a bare Exception once its driver has gone, and kills what is left on exit.
            with suppress(Exception):
                await asyncio.wait_for(browser.close(), CLOSE_SECONDS)

    async def _launch(self) -> Browser:
        try:
            browser = await self._playwright.chromium.launch(
                executable_path=self._program,
                args=[*_FLAGS, f"--ignore-certificate-errors-spki-list={self.certificate.pin}"],
                proxy=through(f"http://127.0.0.1:{self._dead_port}"),  # for its own calls home
                env={"HOME": str(self._home), "PATH": os.defpath, "TZ": "UTC", "LANG": "C.UTF-8"},
                chromium_sandbox=os.geteuid() != 0,  # it refuses to run as root with one
                handle_sigint=False,
            )
            session = await browser.new_browser_cdp_session()
            self.user_agent = (await session.send("Browser.getVersion"))["userAgent"]
        except Error as error:
            raise BrowserUnavailable(f"{self._program} did not start: {_cause(error.message)}") from None
        return browser


def _cause(log: str) -> str:
    if any(sign in log for sign in ("sandboxing failed", "No usable sandbox", "move to new namespace")):
        return (
            "this system allows it no sandbox; allow it user namespaces, which takes an AppArmor profile on "
            "Ubuntu 24.04 and a seccomp profile in Docker: docs/browser.md has both"
        )
    return f"{log.splitlines()[0]}; `playwright install --with-deps chromium` gives one that works"
