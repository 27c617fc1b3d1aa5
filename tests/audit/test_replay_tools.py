"""A bundle opens in the real replay tools, and a page that a refresh found unchanged is not blank there."""

import json
import re
import subprocess
import time

import pytest
from playwright.sync_api import sync_playwright

from tests.support.audits import audit
from tests.support.chromium import chromium  # noqa: F401
from tests.support.crawls import crawl
from tests.support.readers import reader_file
from tests.support.web import html, page, reply, text

TITLES = {"/same": "Never changed", "/changed": "Second version", "/chunked": "Sent in chunks"}
LATEST = "29990101000000"

LOAD_IN_WABAC = """async source => {
    await navigator.serviceWorker.register("/sw.js");
    const worker = (await navigator.serviceWorker.ready).active;
    return new Promise(resolve => {
        navigator.serviceWorker.onmessage = ({data}) => {
            if (data.error || data.msg_type === "collAdded") resolve(data.error || "added");
        };
        setTimeout(resolve, 60000, "no answer");
        worker.postMessage({msg_type: "addColl", name: "study", file: {sourceUrl: source}});
    });
}"""
REPLAY_IN_PYWB = """
import json, sys
from pywb.apps.frontendapp import FrontEndApp
from werkzeug.test import Client
client = Client(FrontEndApp())
print(json.dumps([client.get(path, follow_redirects=True).get_data(as_text=True) for path in sys.argv[1:]]))
"""


@pytest.fixture
def refreshed(collection, web, tmp_path):
    """A site, and the bundle of a crawl and a refresh of it."""
    same, body = page(title=TITLES["/same"], headers={"ETag": '"1"'}), html(title=TITLES["/chunked"])
    chunks = {"Transfer-Encoding": "chunked", "Content-Length": None}
    site = web.site(
        {
            "/same": lambda hit: reply(304) if "if-none-match" in hit.headers else same,
            "/changed": page(title="First version"),
            "/chunked": reply(200, f"{len(body):x}\r\n{body}\r\n0\r\n\r\n", chunks),
        }
    )
    crawl(collection, list(map(site.url, TITLES)))
    time.sleep(1)  # an index tells captures apart by the second
    site.routes["/changed"] = page(title=TITLES["/changed"])
    collection.refresh()
    assert any(row.outcome == "unchanged" for row in collection.log())
    audit(collection.path, bundle=tmp_path / "study.wacz", bodies=True)
    site.close()
    web.sites.remove(site)
    return site, tmp_path / "study.wacz"


def in_ranges(data):
    def answer(hit):
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", hit.headers.get("range", ""))
        start, end = (int(asked[1]), int(asked[2] or len(data) - 1)) if asked else (0, len(data) - 1)
        part = data[start : end + 1]
        headers = {"Content-Type": "application/zip", "Content-Length": len(part), "Accept-Ranges": "bytes"}
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}" if asked else None
        return reply(206 if asked else 200, b"" if hit.method == "HEAD" else part, headers)

    return answer


def test_replaywebpage_shows_each_pages_latest_text(refreshed, web, chromium):  # noqa: F811
    site, bundle = refreshed
    worker = text(reader_file("wabac/dist/sw.js").read_bytes(), "text/javascript")
    viewer = web.site({"*": page(), "/sw.js": worker, "/study.wacz": in_ranges(bundle.read_bytes())})
    only_loopback = "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND"
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=[only_loopback]) as browser,
    ):
        tab = browser.new_page()
        tab.goto(viewer.url())
        assert tab.evaluate(LOAD_IN_WABAC, viewer.url("/study.wacz")) == "added"
        for path, title in TITLES.items():
            tab.goto(viewer.url())  # now under the service worker, which replays only in a frame
            tab.set_content(f'<iframe src="/w/study/{LATEST}mp_/{site.url(path)}"></iframe>')
            assert tab.frame_locator("iframe").locator("h1").all_inner_texts() == [title]


def test_pywb_imports_it_and_shows_each_pages_latest_text(refreshed, tmp_path):
    site, bundle = refreshed
    manager, python = reader_file("pywb/bin/wb-manager"), reader_file("pywb/bin/python")
    folder = tmp_path / "pywb"
    folder.mkdir()
    for words in (["init", "study"], ["add", "--unpack-wacz", "study", bundle]):
        subprocess.run([manager, *words], cwd=folder, check=True)
    paths = [f"/study/{LATEST}mp_/{site.url(path)}" for path in TITLES]
    printed = subprocess.check_output([python, "-c", REPLAY_IN_PYWB, *paths], cwd=folder)
    shown = json.loads(printed.splitlines()[-1])
    assert [re.findall("<h1>(.*?)</h1>", each) for each in shown] == [[title] for title in TITLES.values()]
