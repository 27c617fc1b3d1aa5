"""What becomes of a page that runs. One job visits all these sites."""

import json
from types import SimpleNamespace

import pytest

from collector.workspace.captures import page_captures, screenshot
from tests.support.crawls import endings, warc_records
from tests.support.visits import CLOSED, browse, page_of_type, rendered, resources, retitle, scripted
from tests.support.web import html, redirect, reply, text

NOAI = '<meta name="robots" content="noai">'
RAN = "<script>fetch('/ran')</script>"
SHOW = f"fetch('/data').then(answer => answer.json()).then(data => {{ {retitle('data.title')} }})"
COMPONENT = (
    "card.attachShadow({mode: 'open'}).innerHTML = "
    "'<style>p { display: none }</style><div>The new coxswain is <slot name=who></slot>, from today.</div>'"
)
KEY = "ghp_" + "aB3dE5gH7j" * 4
DOOR = reply(302, "", {"Location": "/", "Set-Cookie": "seen=1"})
INSIDE = scripted(
    f"fetch('/data?token={KEY}'); history.replaceState(null, '', '/quay/')",
    "berths",
    body='<img src="/a.png;jsessionid=77">',
)


def data(title, headers=None):
    return page_of_type(json.dumps({"title": title}), "application/json", headers)


ROUTES = {
    "app": {
        "/": redirect("/home"),
        "/home": scripted(
            f"document.cookie = 'seen=1'; {SHOW}; onload = () => document.links[0].href = '/added'",
            "/removed",
            head='<meta charset="windows-1252">',
            headers={"Content-Type": "text/html"},
        ),
        "/data": data("Grüße 港"),
        "/added": text("# Plain words", "text/markdown"),
    },
    "routes": {"/": scripted(retitle("location.hash + document.cookie") + "; document.cookie = 'seen=1'")},
    "moved": {
        "/": scripted("location = '/new'"),
        "/new": scripted("", head='<meta http-equiv="refresh" content="0;/closed">'),
    },
    "shell": {"/": scripted("", head='<script src="/closed/app.js"></script><img src="/closed/logo.png">')},
    "sundry": {
        "/": scripted(
            f"{COMPONENT}; navigator.sendBeacon('/count', 'x')",
            body='<div id="card"><b slot="who">Ines</b></div>',
            headers=dict.fromkeys(("Accept-CH", "Critical-CH"), "Sec-CH-UA-Arch"),
        )
    },
    "door": {"/": lambda hit: INSIDE if hit.headers.get("cookie") == "seen=1" else DOOR},
    "removes": {"/": scripted("document.querySelector('meta').remove()", head=NOAI)},
    "adds": {"/": scripted(f"document.head.innerHTML += '{NOAI}'")},
    "optedout": {"/": scripted(SHOW), "/data": data("Not for us", {"X-Robots-Tag": "noai"})},
    "walls": {
        "/": reply(200, html(body=RAN), {"cf-mitigated": "challenge"}),
        "/fee": reply(402, html(body=RAN)),
        "/fleeting": reply(200, html(body=RAN), {"Content-Signal": "use=immediate"}),
    },
    "framed": {"/": scripted("", body='<iframe src="/wall"></iframe>'), "/wall": reply(403, html(body=RAN))},
}


@pytest.fixture(scope="module")
def job(shared):
    web, collection, _ = shared
    sites = {name: web.site({"/robots.txt": CLOSED, **routes}, name=name) for name, routes in ROUTES.items()}
    seeds = [site.url() for name, site in sites.items() if name != "routes"]
    seeds += [
        *map(sites["routes"].url, ("/#/one", "/#/two")),
        *map(sites["walls"].url, ("/fee", "/fleeting")),
    ]
    report = browse(collection, seeds, depth=1, purpose="ai-train", extract=True)
    records = {record.url: record for record in collection.records()}
    return SimpleNamespace(**sites, web=web, collection=collection, report=report, records=records)


def test_records_and_links_come_from_the_rendered_page(job):
    record = job.records[job.app.url("/home")]
    assert (record.data["title"], record.errors) == ("Grüße 港", ())
    assert job.app.pages == ["/", "/home", "/data", "/added"]
    assert endings(job.collection, job.app)["/"] == ("redirected", None)
    assert job.records[job.app.url("/added")].data["title"] == "Plain words"


def test_the_dom_and_the_screenshot_are_derived_records_of_the_exact_response(job):
    url, workspace = job.app.url("/home"), job.collection.workspace
    _, (response, served) = warc_records(job.collection, url)  # and no more, or pywb would replay those
    ((about_dom, dom),) = warc_records(job.collection, f"urn:dom:{url}")
    ((about_picture, picture),) = warc_records(job.collection, f"urn:view:{url}")
    assert served == ROUTES["app"]["/home"]
    assert "<h1>Grüße 港</h1>" in dom.decode()
    for headers in (about_dom, about_picture):
        assert (headers["WARC-Type"], headers["WARC-Refers-To"]) == ("conversion", response["WARC-Record-ID"])
    answers = {answer.url: answer for answer in page_captures(workspace, job.report.job)}
    with workspace.read() as ledger:
        assert screenshot(workspace, ledger, answers[url]) == picture
        assert screenshot(workspace, ledger, answers[job.app.url("/added")]) is None
    assert picture.startswith(b"\x89PNG")


def test_each_route_is_a_page_of_its_own_and_cookies_last_one_visit(job):
    titles = [job.records[job.routes.url(f"/{route}")].data["title"] for route in ("#/one", "#/two")]
    assert titles == ["#/one", "#/two"]
    assert [hit.headers.get("cookie") for hit in job.routes.page_hits] == [None, None]
    assert [hit.headers.get("cookie") for hit in job.app.page_hits] == [None, None, "seen=1", None]


def test_a_script_or_a_refresh_moves_on_through_the_frontier(job):
    assert job.moved.pages == ["/", "/new"]
    assert endings(job.collection, job.moved) == {
        "/": ("fetched", None),
        "/new": ("redirected", None),
        "/closed": ("denied", "robots"),
    }
    assert job.records[job.moved.url()].status == "partial"


def test_a_page_that_was_denied_its_script_gives_a_partial_record_that_names_it(job):
    record = job.records[job.shell.url()]
    assert record.status == "partial"
    (error,) = record.errors
    assert job.shell.url("/closed/app.js") in error and "robots" in error


def test_a_denied_beacon_leaves_the_record_whole(job):
    assert resources(job.collection, job.sundry) == {"/count": ("denied", "method")}
    assert job.records[job.sundry.url()].errors == ()


def test_what_a_web_component_shows_is_in_the_record(job):
    shown = job.records[job.sundry.url()].data["text"]
    assert "The new coxswain is Ines, from today." in shown and "lifeboat crew" in shown


def test_a_page_that_insists_on_hints_is_asked_for_once_and_rendered(job):
    assert job.sundry.pages == ["/"] and job.sundry.url() in rendered(job.collection)


def test_an_opt_out_counts_whether_a_script_removes_or_adds_it(job):
    doms = rendered(job.collection)
    assert 'content="noai"' not in doms[job.removes.url()]
    assert not {job.removes.url(), job.adds.url()} & set(job.records)


def test_data_that_opts_out_stays_out_of_the_page(job):
    assert "Not for us" not in rendered(job.collection)[job.optedout.url()]
    assert job.records[job.optedout.url()].status == "partial"


def test_refusals_and_pages_that_may_not_be_kept_are_never_run(job):
    assert job.walls.pages == ["/", "/fee", "/fleeting"]
    assert not [url for url in rendered(job.collection) if url.startswith(job.walls.origin)]
    assert "/ran" not in job.framed.paths
    assert resources(job.collection, job.framed) == {"/wall": ("refused", "ban")}


def test_a_replay_gives_the_same_records_with_no_browser(job, monkeypatch):
    monkeypatch.setenv("COLLECTOR_BROWSER", "/nowhere")
    requests = len(job.web.hits)
    job.collection.replay()
    again = {record.url: (record.data, record.status) for record in job.collection.records()}
    assert again == {url: (record.data, record.status) for url, record in job.records.items()}
    assert len(job.web.hits) == requests


def test_a_page_gets_its_redirects_cookie_and_loads_no_link_with_a_key(job):
    assert job.door.pages[:3] == ["/", "/", "/a.png;jsessionid=77"]
    assert job.door.url() in rendered(job.collection)
    assert resources(job.collection, job.door)["/data?token=[API_KEY]"] == ("denied", "private-detail")
    assert not job.collection.audit().findings


def test_links_are_relative_to_the_address_that_the_page_gave_itself(job):
    assert job.door.pages[3:] == ["/quay/berths"]
