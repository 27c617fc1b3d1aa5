"""--follow, --skip and --paginate, judged by what the server was asked for."""

import json

import pytest

from collector.errors import UsageError
from collector.page.scan import scan
from collector.urls.patterns import LinkChoice, UrlPatterns
from collector.values import Document
from tests.support.audits import audit, everything_in, failing
from tests.support.policies import policy
from tests.support.web import page, redirect, reply, text


def run(collection, seed, rules=None, **options):
    return collection.run(seed, policy=policy(**rules or {}), extract=False, **options)


def counts(report):
    return {tally.reason: tally.count for tally in report.crawl.left_out}


def test_links_that_act_are_left_out_and_counted_once(web, collection):
    tools = ("/login", "/a?action=edit", "/b?action=edit&email=ann@example.org")
    site = web.site({"/": page("/wiki/Print", *tools), "/wiki/Print": page(*tools)})
    report = run(collection, site.url(), depth=2)
    assert (site.pages, report.complete) == (["/", "/wiki/Print"], True)
    assert [(each.reason, each.count, each.example) for each in report.crawl.left_out] == [
        ("edit", 2, site.url("/a?action=edit")),
        ("sign-in", 1, site.url("/login")),
    ]
    assert not collection.audit().findings


def test_links_that_nofollow_drops_are_counted(web, collection):
    marked = "".join(
        f'<a rel="nofollow" href="{link}">x</a>' for link in ("/ad", "/b", "http://x.localhost/")
    )
    closed = '<meta name="robots" content="nofollow"><a href="/c">c</a><a href="/ad">ad</a>'
    site = web.site({"/": text(f'{marked}<a href="/b">b</a>', "text/html"), "/b": text(closed, "text/html")})
    report = run(collection, site.url(), depth=3)
    assert site.pages == ["/", "/b"]
    assert [(each.reason, each.count, each.example) for each in report.crawl.left_out] == [
        ("nofollow", 2, site.url("/ad"))
    ]


def test_patterns_hold_for_links_sitemaps_and_redirects_and_after_a_resume(web, collection):
    listed = "".join(f"<url><loc>{path}</loc></url>" for path in ("/news/listed", "/shop/listed", "<"))
    site = web.site(
        {
            "/": page("/news/a", "/news/draft-1", "/shop"),
            "/sitemap.xml": text(f"<urlset>{listed}</urlset>", "application/xml"),
            "/news/a": page("/news/moved", "/news/out", "/about"),
            "/news/moved": redirect("/news/draft-2"),
            "/news/out": redirect("/elsewhere"),
            "/news/listed": page(),
            "/elsewhere": page(),
        }
    )
    seeds = [site.url(), site.url("/sitemap.xml")]
    first = run(collection, seeds, {"limits": {"pages": 1}}, depth=2, follow="/news/*", skip=["*draft*"])
    report = collection.resume(policy=policy())
    assert (first.complete, report.complete) == (False, True)
    wanted = {"/", "/sitemap.xml", "/news/a", "/news/listed", "/news/moved", "/news/out", "/elsewhere"}
    assert set(site.pages) == wanted
    assert counts(report) == {"--follow": 3, "--skip": 1, "bad-entry": 1}
    assert not collection.audit().findings


@pytest.mark.parametrize("choice", [{"skip": "/b"}, {"follow": "/a"}, {"follow": "/a", "paginate": True}])
def test_the_audit_finds_a_link_that_the_patterns_rule_out(web, collection, monkeypatch, choice):
    site = web.site({"/": page("/a", "/b"), "/a": page(), "/b": page()})
    with monkeypatch.context() as faulty:
        faulty.setattr(LinkChoice, "__init__", lambda self, *_: None)
        for name in ("_follow", "_skip"):
            faulty.setattr(LinkChoice, name, UrlPatterns(()), raising=False)
        run(collection, site.url(), depth=1, **choice)
    report = collection.audit()
    assert (failing(report), [finding.url for finding in report.findings]) == ({"scope"}, [site.url("/b")])


def test_a_pattern_that_could_match_nothing_is_refused(web, collection):
    with pytest.raises(UsageError, match="`skip` takes a pattern"):
        run(collection, web.site().url(), skip="news/*")


@pytest.mark.parametrize("depth", [0, 1])
def test_a_next_page_keeps_its_depth_and_is_no_calendar(web, collection, depth):
    routes = {}
    for day in range(1, 16):
        onward = f'<a href="/2025/03/{day + 1}">Weiter »</a>' if day < 15 else ""
        routes[f"/2025/03/{day}"] = page(f"/post/{day}", body=onward)
        routes[f"/post/{day}"] = page("/post/far")
    site = web.site(routes)
    assert run(collection, site.url("/2025/03/1"), depth=depth, paginate=True, follow="/post/*").complete
    assert sorted(site.pages) == sorted(path for path in routes if depth or "post" not in path)
    assert not collection.audit().findings


def test_an_api_and_a_feed_go_on_too(web, collection):
    feed = {"version": "https://jsonfeed.org/version/1.1", "items": [{"url": "/a"}], "next_url": "/older"}
    site = web.site(
        {
            "/api": reply(200, "[]", {"Content-Type": "application/json", "Link": '</api2>; rel="next"'}),
            "/api2": text('{"next": "/api3"}', "application/json"),
            "/api3": text('{"next": "cursor"}', "application/json"),
            "/feed": text(json.dumps(feed), "application/feed+json"),
            "/older": text("<feed><entry><link href='/b'/></entry></feed>", "application/atom+xml"),
            "/a": page(),
            "/b": page(),
        }
    )
    seeds = [site.url("/api"), site.url("/feed")]
    run(collection, seeds)
    assert sorted(site.pages) == ["/a", "/api", "/feed"]
    assert run(collection, seeds, paginate=True).complete
    assert sorted(site.pages[3:]) == ["/a", "/api", "/api2", "/api3", "/b", "/feed", "/older"]
    assert not collection.audit().findings


def test_next_pages_obey_skip_nofollow_and_the_traps(web, collection):
    onward = '<a href="x/">Next</a>'
    routes = {f"/{name}/{'x/' * n}": page(body=onward) for name in ("loop", "skip") for n in range(6)}
    site = web.site(routes | {"/closed/": page(body=onward, headers={"X-Robots-Tag": "nofollow"})})
    run(
        collection,
        [site.url(f"/{name}/") for name in ("loop", "skip", "closed")],
        paginate=True,
        skip="/skip/*",
    )
    assert sorted(site.pages) == ["/closed/", *(f"/loop/{'x/' * n}" for n in range(4)), "/skip/"]


@pytest.mark.parametrize(
    ("markup", "is_next"),
    [
        ("<link rel=next href=/2>", True),
        ("<a href=/2 rel=next>›</a>", True),
        ("<a href=/2><span>Older <b>posts</b></span> →</a>", True),
        ("<a href=/2 aria-label='Page suivante'><svg></svg></a>", True),
        ("<a href=/2>Next page (Quay)</a>", True),
        ("<a href=/2>下一页</a>", True),
        ("<a href=/2>Next steps for the harbour</a>", False),
        ("<a href=/2 rel=next><p>Next post</p><p>Dredging</p></a>", False),
        ("<a href=/2 rel=next>Next month</a>", False),
        ("<a href=/a>weiter</a><a href=/b>weiter</a><a href=/c>weiter</a><a href=/2>Nächste</a>", True),
        ("<a href=/2 rel=nofollow>Next</a>", False),
    ],
)
def test_what_says_next(markup, is_next):
    document = Document("https://example.org/", "text/html; charset=utf-8", markup.encode())
    assert scan(document, links=False, paginate=True).next_pages == (
        ("https://example.org/2",) if is_next else ()
    )


@pytest.mark.parametrize(("link", "is_next"), [("quay/3/", True), ("dredging/", False)])
def test_a_post_goes_on_only_under_its_own_address(link, is_next):
    markup = f"<link rel=next href=/2025/03/{link}>".encode()
    document = Document("https://example.org/2025/03/quay/2/", "text/html", markup)
    assert bool(scan(document, links=False, paginate=True).next_pages) is is_next


def test_scope_deny_takes_wildcards(web, collection):
    paths = ("/a/private/1", "/a/public", "/a.pdf", "/a.pdf.html", "/b?lang=fr")
    site = web.site({"/": page(*paths), **{path: page() for path in paths}})
    deny = [f"{site.host}/*/private/", "*/*.pdf$", "*lang=fr*", "other.example/*/public"]
    run(collection, site.url(), {"scope": {"deny": deny}}, depth=1)
    assert sorted(site.pages) == ["/", "/a.pdf.html", "/a/public"]
    assert not collection.audit().findings
    assert failing(collection.audit(policy=policy(scope={"deny": ["*/*/public"]}))) == {"scope"}


def test_a_refresh_keeps_the_choice(web, collection):
    routes = {"/": page("/a", "/b", "/page/2/"), "/page/2/": page("/a2")}
    site = web.site(routes | {"*": page()})
    run(collection, site.url(), depth=1, follow="/a*", skip="*-draft", paginate=True)
    site.routes["/page/2/"] = page("/a2", "/a-draft", "/b2", "/page/3/")
    site.routes["/page/3/"] = page("/a3", "/a3?action=edit")
    assert collection.refresh().complete
    assert set(site.pages) == {"/", "/page/2/", "/page/3/", "/a", "/a2", "/a3"}
    assert not collection.audit().findings


def test_one_sites_bundle_names_no_other_site_that_was_left_out(web, collection, tmp_path):
    other = web.site({"/": page()})
    site = web.site({"/": page(other.url("/login"))})
    run(collection, [site.url(), other.url()], depth=1, skip=other.url("/drafts/*"))
    collection.audit(site=site.host, bundle=tmp_path / "site.wacz")
    assert other.host.encode() not in everything_in(tmp_path / "site.wacz")
    assert not audit(tmp_path / "site.wacz").findings
