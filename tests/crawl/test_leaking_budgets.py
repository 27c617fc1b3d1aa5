"""Sitemaps are read no further than the budget could use them, and `resume` still gets the rest."""

import pytest

from tests.support.audits import tamper
from tests.support.crawls import crawl, endings
from tests.support.policies import policy
from tests.support.web import page, redirect, text


def listing(kind, urls):
    root = {"url": "urlset", "sitemap": "sitemapindex"}[kind]
    return text(
        f"<{root}>{''.join(f'<{kind}><loc>{url}</loc></{kind}>' for url in urls)}</{root}>", "text/xml"
    )


def with_index(maps, pages, indexes=1, lists=1, each=10):
    """Gives the URL of an index of indexes."""
    maps.routes["/sitemap.xml"] = listing("sitemap", (f"/index{n}.xml" for n in range(indexes)))
    for n in range(indexes):
        maps.routes[f"/index{n}.xml"] = listing("sitemap", (f"/list{n}-{m}.xml" for m in range(lists)))
        for m in range(lists):
            maps.routes[f"/list{n}-{m}.xml"] = listing(
                "url", (pages.url(f"/{n}/{m}/{k}") for k in range(each))
            )
    return maps.url("/sitemap.xml")


@pytest.mark.parametrize("limit", ["pages", "host_pages"])
def test_an_index_is_read_only_as_far_as_the_budget_reaches(web, collection, limit):
    site = web.site({"*": page()})
    report = crawl(collection, with_index(site, site, indexes=2, lists=3, each=12), limits={limit: 3})
    assert (report.complete, site.pages[:3], len(site.pages)) == (
        False,
        ["/sitemap.xml", "/index0.xml", "/list0-0.xml"],
        6,
    )

    assert not collection.resume().complete
    assert not collection.resume(policy=policy(limits={limit: 20})).complete
    assert sum(path.endswith(".xml") for path in site.pages) == 4
    assert collection.resume(policy=policy()).crawl.outcomes == {"fetched": 72 + 9}
    assert len(site.pages) == len(set(site.pages)) == 72 + 9
    assert not collection.audit().findings


def test_the_budget_stops_sitemaps_on_another_host_too(web, collection):
    maps, site = web.site(), web.site({"*": page()})
    seeds = [site.url(), with_index(maps, site, lists=60)]
    assert not crawl(collection, seeds, limits={"pages": 4}, pace={"delay_seconds": 0.05}).complete
    assert len(site.pages) == 4 and len(maps.pages) < 60


def test_denied_pages_leave_the_budget_to_those_behind_them(web, collection):
    site = web.site({"/robots.txt": text("User-agent: *\nDisallow: /0/0/\nDisallow: /0/1/\n"), "*": page()})
    crawl(collection, with_index(site, site, lists=4, each=30), limits={"pages": 3})
    assert [path for path in site.pages if not path.endswith(".xml")] == ["/0/2/0", "/0/2/1", "/0/2/2"]
    assert "/list0-3.xml" not in site.pages


def test_each_host_keeps_its_chance_of_the_budget(web, collection):
    sites = [web.site({"*": page()}) for _ in range(2)]
    seeds = [with_index(site, site, each=30) for site in sites]
    crawl(collection, seeds, limits={"pages": 8}, pace={"delay_seconds": 0.1})
    assert all(len(site.pages) > 3 for site in sites)


def test_links_beyond_the_budget_wait_for_resume(web, collection):
    site = web.site({"/": page(*(f"/{n}" for n in range(30))), "*": page("/", "/0", "/deeper")})
    assert not crawl(collection, site.url(), depth=2, limits={"pages": 3}).complete
    assert collection.resume(policy=policy(limits={"pages": 32})).complete
    assert len(site.pages) == len(set(site.pages)) == 32


@pytest.mark.parametrize("seed", ["/", "/sitemap.xml"])
def test_a_queue_that_an_earlier_release_left_is_resumed_whole(web, collection, seed):
    paths = ["/0", "/1", "/talk?session_id=keynote", "/3", "/4"]
    site = web.site({"/": page(*paths), "/sitemap.xml": listing("url", paths), "*": page()})
    crawl(collection, site.url(seed), depth=int(seed == "/"), limits={"pages": 2})
    # Then, a session id was left out, and one row stood for all the links that the budget had no room for.
    tamper(
        collection.path,
        """
        DELETE FROM frontier WHERE json_extract(CAST(target AS TEXT), '$.url') LIKE '%/4';
        UPDATE frontier SET key = x'00', target = CAST(json_set(CAST(target AS TEXT), '$.spare', 100) AS BLOB)
        WHERE json_extract(CAST(target AS TEXT), '$.url') LIKE '%/3';
        UPDATE frontier SET target = CAST(
            replace(CAST(target AS TEXT), '"url":', '"url":"TALK","with_session":') AS BLOB
        ) WHERE json_extract(CAST(target AS TEXT), '$.url') LIKE '%keynote';
        """.replace("TALK", site.url("/talk")),
    )
    assert collection.resume(policy=policy()).complete
    assert site.pages == [seed, *paths]
    assert not collection.audit().findings


@pytest.mark.parametrize("address", ["/events?m={}-{:02}&view={}", "/events/{}/{:02}/{}"])
def test_a_calendar_with_two_views_ends_as_one_with_one_does(web, collection, address):
    def link(month, view):
        return address.format(month // 12, month % 12 + 1, view)

    now = 2026 * 12
    site = web.site(
        {
            link(month, view): page(link(month - 1, view), link(month + 1, view), link(month, other))
            for month in range(now - 40, now + 40)
            for view, other in (("grid", "list"), ("list", "grid"))
        }
    )
    assert crawl(collection, site.url(link(now, "grid")), depth=100).complete
    assert len(site.pages) == 50


def test_dated_posts_that_link_to_the_next_are_no_calendar(web, collection):
    posts = [f"/2026/01/{day:02}/{'x' * day}" for day in range(1, 17)]
    site = web.site({post: page(after) for post, after in zip(posts, [*posts[1:], posts[0]], strict=True)})
    crawl(collection, site.url(posts[0]), depth=100)
    assert site.pages == posts


def test_filters_in_another_order_are_the_same_page(web, collection):
    def filters(hit):
        chosen = hit.path.partition("?")[2].split("&")
        return page(
            *(f"{hit.path}&{more}" for more in ("a=1", "b=1", "tag=x", "tag=y") if more not in chosen)
        )

    site = web.site({"*": filters})
    crawl(collection, site.url("/shop?q=rope"), depth=100)
    assert len(site.pages) == 2**4


@pytest.mark.parametrize("answer", [page(), redirect("/")], ids=["page", "redirect"])
def test_a_page_in_place_of_a_sitemap_is_no_record(web, collection, answer):
    site = web.site({"/sitemap.xml": answer, "/": page("/sitemap_2.xml"), "*": page()})
    report = crawl(collection, [site.url("/sitemap.xml"), site.url()], depth=1, extract=True)
    assert (report.complete, [record.url for record in collection.records()]) == (False, [site.url()])
    assert [row.reason for row in collection.log(outcome="failed") if row.status == 200] in (
        ["bad-sitemap", "unsupported-type"],
        ["unsupported-type", "bad-sitemap"],
    )
    assert not collection.audit().findings


def test_a_feed_can_be_the_seed(web, collection):
    feed = text("<rss><channel><item><link>/story</link></item></channel></rss>", "application/rss+xml")
    site = web.site({"/feed": feed, "/story": page()})
    assert crawl(collection, site.url("/feed")).complete
    assert endings(collection, site) == {"/story": ("fetched", None)}
