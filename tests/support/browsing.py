"""A real browser on the service's pages."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from collector.crawl.browser.chromium import LEAN
from tests.support.service import TOKEN

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[LEAN, "--disable-gpu"])


@pytest.fixture
def tab(browser):
    """Any script error, dialog or breach of the pages' security policy fails the test."""
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.set_default_timeout(120_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert faults == []


def enter(tab, service, path, width=1280):
    """Sign in, and open a page."""
    tab.set_viewport_size({"width": width, "height": 700})
    tab.goto(f"{service.url}/?token={TOKEN}")
    tab.base = tab.url.removesuffix("/")
    tab.goto(tab.base + path)


def press(tab, role, name):
    """By keyboard, and wait for the page that it leads to."""
    with tab.expect_navigation():
        tab.get_by_role(role, name=name, exact=True).press("Enter")
    assert tab.evaluate("document.documentElement.scrollWidth") == tab.viewport_size["width"], tab.url


def downloaded(tab, name):
    with tab.expect_download() as download:
        tab.get_by_role("link", name=name, exact=True).press("Enter")
    return download.value.path().read_bytes()


def look(tab, name):
    """Check that it fits a desktop and a phone. `COLLECTOR_TEST_SCREENSHOTS` names a folder for pictures."""
    size = tab.viewport_size
    for width in (390, 1280):
        tab.set_viewport_size({"width": width, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") == width, name
        for scheme in ("dark", "light") if (folder := os.environ.get("COLLECTOR_TEST_SCREENSHOTS")) else ():
            tab.emulate_media(color_scheme=scheme)
            tab.screenshot(path=Path(folder, f"{name}-{width}-{scheme}.png"), full_page=True)
    tab.set_viewport_size(size)
