"""With no `scope.allow`, a job keeps to its seeds' hosts and to those that its seeds redirect to."""

import pytest

from tests.support.audits import failing
from tests.support.crawls import crawl, endings
from tests.support.policies import policy
from tests.support.web import page, redirect, text


def sitemap(*urls):
    return text(f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>", "text/xml")


@pytest.fixture
def other(web):
    return web.site({"/": page("/1"), "/1": page()})


@pytest.fixture(params=["next page", "sitemap entry", "entry of a seed"])
def run(request, web, collection, other):
    """Runs a job in which something that is no seed, but has a seed's depth, redirects to the other host."""
    site = web.site({"/": page(head='<link rel="next" href="/go">'), "/go": redirect(other.url())})
    site.routes["/robots.txt"] = text(f"Sitemap: {site.url('/map.xml')}")
    site.routes["/map.xml"] = sitemap(site.url("/go"))
    seed = site.url("/map.xml" if request.param == "entry of a seed" else "/")
    options = {"paginate": request.param == "next page", "sitemaps": request.param == "sitemap entry"}
    return lambda: collection.run(seed, policy=policy(), depth=1, extract=False, **options)


def test_only_a_seed_brings_another_host_into_scope(run, collection, other):
    run()
    assert (other.hits, endings(collection, other)) == ([], {"/": ("denied", "scope")})
    assert not collection.audit().findings


@pytest.mark.parametrize(("edition", "found"), [(2, set()), (3, {"scope"})])
def test_the_audit_finds_a_scope_that_spread_since_that_was_forbidden(
    run, collection, other, monkeypatch, edition, found
):
    monkeypatch.setattr("collector.crawl.gate.EDITION", edition)
    monkeypatch.setattr("collector.crawl.attempt.CrawlRequest.is_seed", True)
    run()
    assert (other.pages, failing(collection.audit())) == (["/", "/1"], found)


def test_a_seed_may_take_several_redirects_to_its_site_and_a_refresh_follows_it(web, collection, other):
    middle = web.site({"/": redirect("/on"), "/on": redirect(other.url())})
    first = web.site({"/": redirect(middle.url())})
    assert crawl(collection, first.url(), depth=1, extract=True).complete
    assert other.pages == ["/", "/1"]
    assert collection.refresh().complete
    assert not collection.audit().findings


def test_a_sitemap_that_moved_to_another_host_is_read_but_brings_no_pages_of_that_host(
    web, collection, other
):
    site = web.site({"/map.xml": redirect(other.url("/map.xml")), "*": page()})
    site.routes["/robots.txt"] = text(f"Sitemap: {site.url('/map.xml')}")
    other.routes["/map.xml"] = sitemap(site.url("/listed"), other.url("/1"))
    crawl(collection, site.url(), sitemaps=True)
    assert (site.pages, other.pages) == (["/", "/map.xml", "/listed"], ["/map.xml"])
    assert not collection.audit().findings
