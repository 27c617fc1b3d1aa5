"""A browser beside a plain client."""

import re

import pytest

from collector.compare.pages import compare_job
from collector.compare.report import summed_up, write_comparison
from tests.support.visits import BROWSER, CLOSED, browse, retitle, scripted
from tests.support.web import page

ROUTES = {
    "/robots.txt": CLOSED,
    "/same": scripted(""),
    "/app": scripted(f"if (location.hash) {retitle('location.hash')}"),
    "/moves": scripted("location = '/for-readers'"),
    "/for-readers": page(body="<p>Only for readers.</p>"),
    "/short": scripted("fetch('/closed/data')"),
}


@pytest.fixture(scope="module")
def job(shared):
    web, collection, _ = shared
    site = web.site(ROUTES)
    seeds = [site.url(path) for path in ("/same", "/app", "/app#/inbox", "/moves", "/short")]
    browse(collection, seeds, declare={"main": {}} | BROWSER, identities=["main", "browser"])
    return site, collection


def compared(site, collection):
    found = compare_job(collection.workspace, collection.job())
    return {each.url.removeprefix(site.origin): each for each in found}


def pictures(collection, comparisons, file):
    write_comparison(collection.workspace, summed_up(collection.job(), comparisons.values()), file)
    return len(re.findall('<img [^>]*src="data:image/png;base64,iVBOR', file.read_text()))


def test_routes_and_scripted_moves_are_compared_as_a_reader_meets_them(job):
    found = compared(*job)
    verdicts = {"/same": True, "/app": True, "/app#/inbox": False, "/moves": False, "/short": None}
    assert {path: each.same for path, each in found.items()} == verdicts
    assert found["/app#/inbox"].only == {"main": ("Lifeboat news",), "browser": ("#/inbox",)}
    assert found["/moves"].only["browser"] == ("Only for readers.",)
    assert "/closed/data (robots)" in found["/short"].views[1].summary("")
    assert len({view.size for view in found["/app#/inbox"].views}) == 1


def test_the_page_has_screenshots_until_their_site_is_withdrawn(job, tmp_path):
    site, collection = job
    assert pictures(collection, compared(*job), tmp_path / "before.html") == 5
    collection.withdraw(site.host, reason="the owner asked", erase=True)
    after = compared(*job)
    assert {view.unreadable for each in after.values() for view in each.views} == {"withdrawn"}
    assert pictures(collection, after, tmp_path / "after.html") == 0


def test_a_browsers_control_is_rendered_too(web, collection):
    site = web.site({"/": scripted(retitle("'At ' + Date.now()"))})
    declared = BROWSER | {"other": BROWSER["browser"] | {"token": "QuayBot"}}
    browse(collection, [site.url()], declare=declared, identities=["browser", "other"])
    assert [(each.same, each.control) for each in collection.compare()] == [(True, "used")]
    assert collection.audit().exit_status == 0
