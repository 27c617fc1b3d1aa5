import json
from datetime import UTC, datetime

import pytest

from collector.crawl.refresh.dates import CHANGED, _moment
from collector.crawl.refresh.job import Refresh
from collector.errors import Interrupted, UsageError
from tests.support.audits import audit, failing
from tests.support.crawls import crawl
from tests.support.datasets import Output, prose
from tests.support.models import StandIn
from tests.support.policies import policy
from tests.support.web import page, redirect, reply, text

OLD = "2020-01-01T00:00:00"


@pytest.fixture(autouse=True)
def _no_probes(monkeypatch):
    """These tests count the requests that dates leave. `test_refresh_unattended.py` counts the few others."""
    monkeypatch.setattr("collector.crawl.refresh.probes.MOST_PROBES", 0)


class Blog:
    """Its home page lists five posts and leads to a listing of the rest. Every answer has a new stamp."""

    def __init__(self, web, dated_by=None, posts=20):
        self.posts = {n: (prose(n, 80), OLD) for n in range(1, posts + 1)}
        self.comments, self.dated_by = [], dated_by
        self.site = web.site({"*": self._answer})
        if dated_by == "sitemap":
            self.site.routes["/robots.txt"] = text(f"Sitemap: {self.site.url('/map.xml')}")

    def edit(self, number, date=None):
        self.posts[number] = prose(f"new {number}", 80), date or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"

    def url(self, number):
        return self.site.url(f"/post/{number}")

    def asked(self, work):
        """The report, and the paths that the server saw meanwhile."""
        self.site.hits.clear()
        return work(), sorted(path.partition("?")[0] for path in self.site.pages)

    def _answer(self, hit):
        path, newest = (
            hit.path.partition("?")[0],
            sorted(self.posts, key=lambda n: (self.posts[n][1], n))[::-1],
        )
        dated = [(self.url(n), f"{date}Z") for n, (_, date) in self.posts.items()]
        if path == "/map.xml":
            entries = (f"<url><lastmod>{date}</lastmod><loc>{url}</loc></url>" for url, date in dated)
            return text(f"<urlset>{''.join(entries)}</urlset>", "text/xml")
        if path == "/atom":
            entries = (f'<entry><link href="{url}"/><updated>{date}</updated></entry>' for url, date in dated)
            return text(f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>', "text/xml")
        if path.startswith("/api/"):
            posts = [{"id": n, "link": self.url(n), "date_gmt": date} for n, (_, date) in self.posts.items()]
            listed = {"posts": posts, "pages": [], "comments": self.comments}[path.rpartition("/")[2]]
            start, pages = 100 * (int(hit.path.rpartition("=")[2]) - 1), -(-len(listed) // 100)
            headers = {"Content-Type": "application/json", "X-WP-TotalPages": pages}
            return reply(200, json.dumps(listed[start:][:100]), headers)
        if path in ("/", "/older"):
            items = (
                f'<article><h2><a href="/post/{n}">The story with the number {n}</a></h2>'
                f"<p>{self.posts[n][0][:200]}…</p></article>"
                for n in (newest[:5] if path == "/" else newest[5:])
            )
            return self._page("Stories", "".join(items))
        if (number := int(path.rpartition("/")[2])) in self.posts:
            return self._page(f"Story {number}", f"<p>{self.posts[number][0]}</p>")
        return reply(404)

    def _page(self, title, body):
        head = {
            "wordpress": '<link rel="https://api.w.org/" href="/api/">',
            "feed": '<link rel="alternate" type="application/atom+xml" href="/atom">',
        }.get(self.dated_by, "")
        return reply(
            200,
            f"{head}<title>{title}</title><main><h1>{title}</h1>{body}</main>"
            f'<nav><a href="/older">Older</a></nav><!-- {len(self.site.hits)} {datetime.now(UTC)} -->',
        )


def changes(collection):
    return sorted((change.kind, change.url) for change in collection.changes())


def first_crawl(collection, blog, **options):
    return crawl(collection, blog.site.url(), depth=2, extract=True, **options)


@pytest.mark.parametrize(
    ("dated_by", "for_dates"),
    [
        ("wordpress", ["/api/wp/v2/comments", "/api/wp/v2/pages", "/api/wp/v2/posts"]),
        ("sitemap", ["/map.xml"]),
        ("feed", ["/atom", "/older"]),  # a feed does not list all, so the listing is needed too
    ],
)
def test_it_asks_only_for_what_the_sites_dates_leave_open(collection, web, dated_by, for_dates):
    blog = Blog(web, dated_by)
    first_crawl(collection, blog)
    blog.edit(2), blog.edit(21), blog.posts.pop(3)
    report, asked = blog.asked(collection.refresh)
    assert asked == sorted(["/", "/post/2", "/post/3", "/post/21", *for_dates])
    assert changes(collection) == [
        ("added", blog.url(21)),
        ("changed", blog.url(2)),
        ("removed", blog.url(3)),
    ]
    assert (report.complete, report.crawl.changed, report.changes.added, report.changes.removed) == (
        True,
        0,
        1,
        1,
    )

    folder = collection.path.parent / "out"
    out = Output(folder, collection.export(folder, formats="jsonl"))
    assert {row["url"]: row["data"]["text"] for row in out.rows} == {
        blog.url(n): words for n, (words, _) in blog.posts.items()
    }
    assert failing(audit(collection.path)) == set()


def test_a_site_without_dates_is_asked_for_every_page_and_stamps_are_no_change(collection, web, cli):
    blog = Blog(web, posts=7)
    first = first_crawl(collection, blog).job
    assert len(blog.asked(collection.refresh)[1]) == 9
    assert cli("records", "--diff").stdout == "No record changed, among the pages that were read.\n"
    blog.edit(1, OLD)
    assert f"0 added, 1 changed, 0 removed.\n  changed {blog.url(1)}" in cli("refresh", first).stdout
    assert [row["kind"] for row in cli.rows("records", "--diff")] == ["changed"]
    assert cli.rows("refresh", first)[0]["changes"]["changed"] == 0  # it goes on from the last refresh


def test_a_backdated_post_and_a_new_comment_are_found(collection, web):
    blog = Blog(web, "wordpress")
    first_crawl(collection, blog)
    blog.edit(21, "2010-01-01T00:00:00")
    comments = [(5, "2999-01-01T00:00:00")] * 150 + [(4, "2999-01-01T00:00:00")] + [(6, OLD)] * 2000
    blog.comments = [{"id": 1, "link": f"{blog.url(n)}#comment", "date_gmt": date} for n, date in comments]
    asked = blog.asked(collection.refresh)[1]
    assert [path for path in asked if "api" not in path] == ["/", "/older", "/post/21", "/post/4", "/post/5"]
    assert len(blog.asked(lambda: collection.refresh(full=True))[1]) == 23


def test_a_sitemaps_date_that_moved_counts_although_it_is_old(collection, web):
    blog = Blog(web, "sitemap", posts=4)
    crawl(collection, blog.site.url("/map.xml"), extract=True)
    blog.edit(2, "2020-06-01T00:00:00")
    assert blog.asked(collection.refresh)[1] == ["/map.xml", "/post/2"]
    assert blog.asked(collection.refresh)[1] == ["/map.xml"]
    assert len(list(collection.records())) == 4
    assert [row.sent for row in collection.log(job=collection.job().id, outcome="spared")] == [False] * 4


def test_only_new_asks_for_listings_and_new_pages_and_heeds_new_rules(collection, web):
    blog = Blog(web, posts=8)
    first_crawl(collection, blog)
    blog.edit(2, OLD), blog.edit(9, "2010-01-01T00:00:00")
    blog.site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /post/4")
    assert blog.asked(lambda: collection.refresh(only_new=True))[1] == ["/", "/older", "/post/9"]
    assert changes(collection) == [("added", blog.url(9)), ("removed", blog.url(4))]


def test_a_page_that_failed_or_is_no_longer_linked_is_not_removed(collection, web):
    site = web.site(
        {"/go": redirect("/"), "/": page("/a", "/b"), "/a": page(title="A"), "/b": page(title="B")}
    )
    crawl(collection, site.url("/go"), depth=1, extract=True, limits={"retries": 0})
    site.routes |= {"/": page(), "/a": reply(500)}
    assert (collection.refresh().complete, changes(collection)) == (False, [])
    site.routes["/a"] = page(title="A, corrected")
    assert (collection.refresh().complete, changes(collection)) == (True, [("changed", site.url("/a"))])


def test_every_identity_keeps_its_capture(collection, web):
    blog, both = Blog(web, "sitemap", posts=4), {"main": {}, "german": {"accept_language": "de"}}
    first_crawl(collection, blog, declare=both, identities=list(both))
    blog.edit(2)
    assert blog.asked(collection.refresh)[1].count("/post/2") == 2
    assert changes(collection) == [("changed", blog.url(2))] * 2
    assert len(list(collection.records())) == 12 and "/post/1" not in blog.site.pages
    assert failing(audit(collection.path)) == set()


def test_a_resumed_refresh_still_spares(collection, web, monkeypatch):
    async def stop(*_):
        raise KeyboardInterrupt

    blog = Blog(web, "sitemap")
    first_crawl(collection, blog)
    blog.edit(2)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Refresh, "_decide", stop)
        collection.refresh()
    assert changes(collection) == []
    report, asked = blog.asked(collection.resume)
    assert (report.complete, asked, report.changes.changed) == (True, ["/map.xml", "/post/2"], 1)


def test_no_model_is_paid_for_an_unchanged_page(collection, web, schema):
    blog, model = Blog(web, posts=4), StandIn()
    seeds = [blog.url(n) for n in blog.posts]
    collection.run(seeds, policy=policy(), schema=schema, model="stand-in", model_url=model.url)
    each = len(model.calls) // 4
    blog.edit(2)
    collection.refresh()
    model.close()
    assert each and len(model.calls) == 5 * each


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "object", "properties": {"mood": {"type": "string"}}}')
    return tmp_path / "schema.json"


def test_what_cannot_be_refreshed(collection, web):
    collection.check(web.site().url(), policy=policy())
    with pytest.raises(UsageError, match="no crawl"):
        collection.refresh(collection.jobs()[0].id)
    with pytest.raises(UsageError, match="cannot go with"):
        collection.refresh(only_new=True, full=True)


@pytest.mark.parametrize(
    ("written", "hours"),
    [("1970-01-01", 36), ("1970-01-01T02:00:00+01:00", 1), ("1970-01-01T02:00:00", 14), ("soon", CHANGED)],
)
def test_a_date_means_the_latest_that_it_could(written, hours):
    assert _moment(written) == hours * 3600 + 1


def test_a_page_that_cannot_be_read_is_not_known_and_stays_in_the_dataset(collection, web):
    blog = Blog(web, posts=7)
    first_crawl(collection, blog)
    shell = reply(200, "<title>App</title><div id=root></div><script src=/app.js></script>")
    blog.site.routes |= {"/post/1": reply(200, ""), "/post/2": shell, "/post/3": reply(403)}
    assert (collection.refresh().changes.unread, changes(collection)) == (3, [])
    folder = collection.path.parent / "out"
    rows = Output(folder, collection.export(folder, "all", formats="jsonl")).rows
    assert {row["data"]["text"] for row in rows} == {words for words, _ in blog.posts.values()}


def test_a_page_is_still_looked_after_once_a_detour_has_passed(collection, web):
    blog = Blog(web, posts=3)
    first_crawl(collection, blog)
    blog.site.routes["/post/1"] = reply(302, headers={"Location": "/older"})
    blog.posts.pop(1)
    assert (collection.refresh().changes.unread, changes(collection)) == (1, [])
    del blog.site.routes["/post/1"]
    assert (collection.refresh().changes.unread, changes(collection)) == (0, [("removed", blog.url(1))])


def test_the_summary_says_what_was_not_seen(collection, web, cli):
    blog = Blog(web, "sitemap", posts=7)
    first_crawl(collection, blog)
    blog.edit(2)
    blog.site.routes["/post/2"] = reply(403)
    said = cli("refresh").stdout
    assert "Not known: 1 page with" in said and "Not asked for: " in said


def test_a_shells_markup_is_compared_with_a_shells(collection, web):
    shell = "<title>{}</title><div id=root></div><script src=/app.js></script>".format
    site = web.site({"/": reply(200, shell("Tides"))})
    crawl(collection, site.url(), extract=True)
    site.routes["/"] = reply(200, shell("Tides and winds"))
    assert (collection.refresh().changes.unread, changes(collection)) == (0, [("changed", site.url())])


def test_a_refresh_that_is_refused_everywhere_is_incomplete(collection, web):
    site = web.site({"/": page()})
    crawl(collection, site.url(), extract=True)
    site.routes["/"] = reply(403)
    (shortfall,) = collection.refresh().shortfalls
    assert ("nothing is known" in shortfall.what, shortfall.command) == (True, ())


def test_a_file_that_gives_no_record_is_asked_for_only_by_a_full_refresh(web, collection):
    site = web.site({"/": page("/chart"), "/chart": reply(200, b"\x89PNG", {"Content-Type": "image/png"})})
    collection.run(site.url(), depth=1, policy=policy())
    collection.refresh()
    collection.refresh()
    assert site.pages.count("/chart") == 1
    collection.refresh(full=True)
    assert site.pages.count("/chart") == 2


def test_a_spared_page_that_is_found_nearer_to_the_seed_leads_further(collection, web):
    def article(name, *links):
        return page(*links, title=f"Story {name}", body=f"<p>{prose(name, 200)}</p>")

    def dated(changed):
        dates = ((path, "2999-01-01" if path == changed else "2020-01-01") for path in ("/a", "/b", "/c"))
        listed = (f"<url><loc>{site.url(path)}</loc><lastmod>{at}</lastmod></url>" for path, at in dates)
        return text(f"<urlset>{''.join(listed)}</urlset>", "text/xml")

    chain = {"/": "/a", "/a": "/b", "/b": "/c", "/c": "/d", "/d": "/"}
    site = web.site({path: article(path, link) for path, link in chain.items()})
    site.routes |= {"/robots.txt": text(f"Sitemap: {site.url('/map.xml')}"), "/map.xml": dated(None)}
    crawl(collection, site.url(), depth=3, extract=True)
    site.routes |= {"/a": article("new", "/b", "/c"), "/map.xml": dated("/a")}
    site.hits.clear()
    assert collection.refresh().complete
    assert "/c" not in site.pages and "/d" in site.pages
    assert changes(collection) == [("added", site.url("/d")), ("changed", site.url("/a"))]
    assert failing(audit(collection.path)) == set()
