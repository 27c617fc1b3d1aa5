"""Scripts and styles that visits share, and routes that are one page. The servers' logs are the judge."""

from collections import Counter
from types import SimpleNamespace

import pytest

from collector.policy.subrequests import fresh_until
from collector.values import Head
from collector.workspace.captures import page_captures
from tests.support.audits import PAYWALL, audit, everything_in
from tests.support.crawls import warc_records
from tests.support.visits import BROWSER, browse, javascript, page_of_type, rendered, retitle, scripted

HOUR = {"Cache-Control": "max-age=3600"}
FILES = {
    "/app.js": javascript(f"onload = () => {retitle('`From the app`')}", HOUR),
    "/fresh.js": javascript("1", {"Cache-Control": "no-store"}),
    "/each.js": javascript("1", HOUR | {"Vary": "Referer"}),
    "/look.css": page_of_type("p { margin: 0 }", "text/css", HOUR),
}
# Each route has a heading, to which it links as the other route does.
MANUAL = """const route = location.hash.split('?')[0] || '#/';
document.body.insertAdjacentHTML('beforeend', `<h2 id=setup><a href="${route}?id=setup">Setup</a></h2>`)"""
NOON = "Fri, 01 Jan 2021 12:00:00 GMT"


@pytest.fixture(scope="module")
def job(shared):
    web, collection, _ = shared
    cdn = web.site(FILES, name="cdn")
    head = "".join(f'<script src="{cdn.url(path)}"></script>' for path in FILES if path.endswith(".js"))
    head += f'<link rel="stylesheet" href="{cdn.url("/look.css")}">'
    free, paid = (web.site({"/": scripted("", head=head + more)}) for more in ("", PAYWALL))
    declare = BROWSER | {"second": BROWSER["browser"]}
    browse(collection, [free.url(), paid.url()], declare=declare, identities=list(declare))
    return SimpleNamespace(cdn=cdn, free=free, paid=paid, collection=collection)


def test_what_may_be_cached_is_asked_for_once_by_each_identity(job):
    assert Counter(job.cdn.pages) == {"/app.js": 2, "/look.css": 2, "/fresh.js": 4, "/each.js": 4}
    assert ["<h1>From the app" in dom for dom in rendered(job.collection).values()] == [True, True]


def test_each_visit_names_its_own_identitys_captures(job):
    log = [row for row in job.collection.log() if row.url.endswith(("app.js", "look.css"))]
    for visit in page_captures(job.collection.workspace, job.collection.job().id):
        had = {row.id for row in log if row.parent == visit.id} | set(visit.rendering.reused)
        assert had == {row.id for row in log if row.identity == visit.identity}


def test_bundles_pass_and_hold_no_script_of_a_restricted_page(job, tmp_path):
    file = tmp_path / "evidence.wacz"
    for site in (None, job.free.host, job.paid.host, job.cdn.host):
        assert audit(job.collection.path, bundle=file, bodies=True, site=site).findings == []
        assert audit(file).findings == [] and b"From the app" not in everything_in(file)


def test_a_script_is_erased_with_the_last_page_that_used_it(job):
    for site, captures in ((job.free, 2), (job.paid, 0)):
        job.collection.withdraw(site.host, reason="the owner asked", erase=True)
        kept = warc_records(job.collection, job.cdn.url("/app.js"))
        assert sum(headers["WARC-Type"] == "response" for headers, _ in kept) == captures
        assert audit(job.collection.path).findings == []


def test_routes_that_differ_in_an_anchor_are_one_page_and_others_are_not(chromium, web, collection):
    manual = web.site({"/": scripted(MANUAL, "#/", "#/guide?id=setup", "#/guide?id=use", "#/guide#end")})
    shop = web.site({"/": scripted("", "#/item?id=rope", "#/item?id=pump")})
    browse(collection, [manual.url(), shop.url()], depth=1)
    assert set(rendered(collection)) == {
        *map(manual.url, ("/", "/#/guide")),
        *map(shop.url, ("/", "/#/item?id=rope", "/#/item?id=pump")),
    }


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"cache-control": 'private, Max-Age="60"', "expires": "0"}, 60),
        ({"cache-control": "max-age=60", "age": "50"}, 10),
        ({"expires": "Fri, 01 Jan 2021 12:02:00 GMT"}, 120),
        ({"last-modified": "Fri, 01 Jan 2021 02:00:00 GMT"}, 3600),
        ({"last-modified": NOON}, 600),
        ({"last-modified": NOON, "expires": "0"}, 0),
        ({"last-modified": NOON, "cache-control": "max-age=soon"}, 0),
        ({"cache-control": "max-age=60, no-cache"}, 0),
        ({"cache-control": "max-age=60", "vary": "Accept, *"}, 0),
        ({"cache-control": "max-age=60", "set-cookie": "a=1"}, 0),
        ({"cache-control": "max-age=60", "content-type": "application/json"}, 0),
        ({}, 0),
    ],
)
def test_how_long_a_file_stays_fresh(headers, seconds):
    now, head = 1609502400, Head(200, tuple(({"content-type": "text/css", "date": NOON} | headers).items()))
    assert max(0, fresh_until(head, now) - now) == seconds
