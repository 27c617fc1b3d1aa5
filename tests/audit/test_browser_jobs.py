"""Jobs whose pages ran in a browser: a real one, and written histories with one fault each."""

import json
import time

import pytest

from collector.ledger.events import Rendering
from collector.values import Role
from tests.support.audits import PAYWALL, audit, everything_in, failing, only
from tests.support.chromium import chromium  # noqa: F401
from tests.support.visits import CLOSED, browse, javascript, page_of_type, retitle, scripted
from tests.support.web import page, redirect, reply, text

CDN = "https://cdn.example"
BROWSER = {"main": {"client": "browser", "user_agent": "CollectorBot", "accept_language": "en-US"}}
NO_AI = {"X-Robots-Tag": "noai"}


def test_a_real_browsers_job_passes_and_its_bundles_do_not_leak(chromium, web, collection, tmp_path):  # noqa: F811
    def showing(path, **parts):
        return scripted(f"fetch('{path}').then(r => r.json()).then(d => {{ {retitle('d')} }})", **parts)

    cdn = web.site(
        {"/robots.txt": CLOSED, "/old.js": redirect("/app.js"), "/app.js": javascript("1")}, name="cdn"
    )
    scripts = "".join(f'<script src="{cdn.url(path)}"></script>' for path in ("/old.js", "/closed.js"))
    routes = {
        "/": showing("/open", head=f"{scripts}<script>document.cookie = 'id=SECRET'.toLowerCase()</script>"),
        "/paid": showing("/story", head=PAYWALL),
        "/form": scripted("fetch('/fee'); fetch('/search', {method: 'POST', body: 'q'})"),
        "/open": page_of_type(json.dumps("Open story"), "application/json"),
        "/story": page_of_type(json.dumps("PAID story"), "application/json"),
        "/fee": reply(402),
    }
    site = web.site(routes, name="gazette")
    seeds = [site.url(path) for path in ("/", "/paid", "/form#/route")]
    browse(
        collection, seeds, browser={"methods": ["GET", "POST"]}, pace={"delay_seconds": 0.05}, extract=True
    )
    assert any(hit.headers.get("cookie") == "id=secret" for hit in site.hits)

    file = tmp_path / "evidence.wacz"
    report = audit(collection.path, bundle=file, bodies=True)
    assert (report.findings, report.traffic.requests) == ([], len(web.hits))
    assert report.traffic.counts["pages rendered"] == 3
    assert b"Open story" in everything_in(file) and audit(file).findings == []
    assert not any(words in everything_in(file) for words in (b"PAID", b"id=secret", b"PNG\r\n"))

    audit(collection.path, bundle=file, bodies=True, site=cdn.host)
    assert b"gazette" not in everything_in(file) and audit(file).findings == []
    audit(collection.path, bundle=file, site=site.host)
    assert cdn.host.encode() not in everything_in(file) and audit(file).findings == []

    now = time.strftime("%d/%b/%Y:%H:%M:%S %z")
    status = {row.url: row.status for row in collection.log()}
    (tmp_path / "access.log").write_text(
        "".join(
            f'::1 - - [{now}] "{hit.method} {hit.path} HTTP/1.1" {status[site.url(hit.path)]} 1 '
            f'"-" "{hit.headers["user-agent"]}"\n'
            for hit in site.hits
        )
    )
    assert audit(collection.path, site=site.host, server_log=tmp_path / "access.log").findings == []

    collection.withdraw(site.host, reason="the owner asked", erase=True)  # and what it loaded from the CDN
    assert audit(collection.path).findings == []


@pytest.fixture
def load(writer):
    """A sub-request, straight after the last request."""

    def load(parent, url="/data", response=None, **more):
        writer.fetch(
            url,
            response or text("{}", "application/json"),
            role=Role.RESOURCE,
            parent=parent,
            **{"after": 0.01} | more,
        )

    return load


def start(writer, robots="", **settings):
    writer.start(pace={"delay_seconds": 1}, **settings).declare(
        identities=BROWSER, pace={"delay_seconds": 1}, **settings
    )
    return writer.read_rules(robots).read_rules(origin=CDN)


def test_sub_requests_are_free_of_the_delay_and_the_scope_and_their_refusals_bind_nothing(writer, load):
    def loads(parent):
        load(parent, f"{CDN}/app.js", headers=[("Cookie", "a=1")])
        for number in range(6):
            load(parent, f"/{number}", reply(403))

    start(writer, scope={"allow": ["harbour.example"]}).visit("/", loads=loads)
    writer.visit("/1")
    assert audit(writer.save()).findings == []


def test_a_page_cannot_pass_as_a_sub_request(writer, load):
    load(start(writer).visit("/").id, f"{CDN}/staff", page())
    assert only(audit(writer.save()), "visits").url == f"{CDN}/staff"


def test_an_http_identity_runs_no_page(writer):
    writer.start().read_rules().visit("/")
    assert failing(audit(writer.save())) == {"visits"}


def test_a_sub_requests_redirect_does_not_widen_the_scope(writer, load):
    start(writer).visit("/", loads=lambda parent: load(parent, "/old", redirect(f"{CDN}/new")))
    writer.visit(f"{CDN}/page")
    assert only(audit(writer.save()), "scope").url == f"{CDN}/page"


@pytest.mark.parametrize(
    ("check", "words", "browser", "second"),
    [
        ("visits", "browser.requests is 1", {"requests": 1}, {}),
        ("visits", "browser.bytes is 100", {"bytes": 100}, {}),
        ("visits", "POST is not in browser.methods", {}, {"method": "POST"}),
        ("visits", "browser.skip lists media", {}, {"url": "/film.mp4"}),
        ("robots", "Disallow: /closed", {}, {"url": "/closed"}),
        ("headers", "sec-ch-ua-model", {}, {"headers": [("Sec-CH-UA-Model", "Ada's laptop")]}),
    ],
)
def test_a_sub_request_too_far(writer, load, check, words, browser, second):
    start(writer, "User-agent: *\nDisallow: /closed", browser=browser)
    writer.visit("/", loads=lambda parent: (load(parent), load(parent, **second)))
    assert words in only(audit(writer.save()), check).text


@pytest.mark.parametrize(
    ("did", "words"),
    [
        (Rendering(screens=3), "browser.scroll is 2"),
        (Rendering(presses={".more": 2, "#accept": 1}), "#accept was pressed"),
        (Rendering(reused=("nothing",)), "no answer in the ledger"),
    ],
)
def test_a_visit_that_did_more_than_was_declared(writer, did, words):
    start(writer, browser={"scroll": 2, "click": [".more"]}).visit("/", lie={"rendering": did})
    assert words in only(audit(writer.save()), "visits").text


@pytest.mark.parametrize(("cache", "faults"), [("max-age=60", set()), ("max-age=1", {"visits"})])
def test_a_reused_script_must_have_been_fresh(writer, cache, faults):
    script, loaded = javascript("1", {"Cache-Control": cache}), []
    start(writer).visit(
        "/",
        loads=lambda page: loaded.append(writer.fetch("/a.js", script, role=Role.RESOURCE, parent=page).id),
    )
    writer.visit("/next", lie={"rendering": Rendering(reused=tuple(loaded))})
    assert failing(audit(writer.save())) == faults


def test_too_many_sub_requests_at_once(writer, load):
    slow = {"at": writer.now + 1000}
    start(writer, browser={"connections": 1})
    writer.visit("/", loads=lambda parent: (load(parent, lie=slow), load(parent, lie=slow)))
    assert "browser.connections is 1" in only(audit(writer.save()), "visits").text


def test_a_sub_request_during_a_pause(writer, load):
    busy = reply(429, "", {"Retry-After": 30})
    start(writer).visit("/", loads=lambda parent: (load(parent, "/busy", busy), load(parent)))
    assert "Retry-After" in only(audit(writer.save()), "pace").text


def test_a_visit_starts_with_no_cookie(writer):
    start(writer).visit("/", headers=[("Cookie", "a=1")])
    assert "cookie" in only(audit(writer.save()), "headers").text


def test_a_challenge_may_not_be_run(writer):
    start(writer).visit("/", page(headers={"cf-mitigated": "challenge"}))
    assert "ran a refusal" in only(audit(writer.save()), "visits").text


def test_a_signal_that_only_the_dom_shows(writer):
    writer.ask_model(start(writer).visit("/", dom=b'<meta name="robots" content="noai"><p>News'))
    assert failing(audit(writer.save())) == {"answers", "model-input"}


def test_a_signal_on_the_data_that_the_page_loaded(writer, load):
    data = page_of_type("{}", "application/json", NO_AI)
    writer.ask_model(start(writer).visit("/", loads=lambda parent: load(parent, response=data)))
    assert failing(audit(writer.save())) == {"answers", "model-input"}


def test_a_rendering_with_no_dom(writer):
    start(writer).visit("/", dom=None, lie={"rendering": Rendering()})
    assert "whether the page was rendered" in only(audit(writer.save()), "answers").text
