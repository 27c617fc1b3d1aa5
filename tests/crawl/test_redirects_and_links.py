"""Cookies last for one chain of redirects, and a link's keys stay out of requests and events."""

import sqlite3
from contextlib import closing

import pytest

from collector.policy.cookies import Hop, cookie_header
from collector.privacy.urls import masked_link
from collector.values import Head
from tests.support.audits import failing
from tests.support.crawls import crawl, endings
from tests.support.web import page, redirect, reply, text

KEY = "ghp_" + "aB3dE5gH7j" * 4
RANDOM = "Zk3v9Qx7Lm2Rt8Wp4Hs6"
SESSION = "0f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"


def events(collection):
    with closing(sqlite3.connect(collection.path / "ledger.sqlite")) as database:
        return b"".join(body for (body,) in database.execute("SELECT body FROM events")).decode()


def cookies(site):
    return [(hit.path, hit.headers.get("cookie")) for hit in site.page_hits]


def behind_cookie(route, location=None):
    def answer(hit):
        if hit.headers.get("cookie") == f"seen={RANDOM}":
            return route
        return reply(302, "", {"Location": location or hit.path, "Set-Cookie": f"seen={RANDOM}; Path=/"})

    return answer


def test_a_redirect_that_sets_a_cookie_may_come_back_and_the_cookie_goes_no_further(
    web, collection, tmp_path
):
    rules = text("User-agent: *\nDisallow: /closed\n")
    site = web.site(
        {"/robots.txt": behind_cookie(rules), "/": behind_cookie(page("/b", "/closed")), "/b": page()}
    )
    assert crawl(collection, site.url(), depth=1).complete
    assert cookies(site) == [("/", None), ("/", f"seen={RANDOM}"), ("/b", None)]
    assert RANDOM not in events(collection)
    assert not collection.audit().findings


def test_a_cookie_is_not_carried_to_another_host_and_does_not_excuse_a_loop(web, collection):
    other = web.site({"/": page()})
    stubborn = reply(302, "", {"Location": "/loop", "Set-Cookie": "a=1"})
    site = web.site({"/": behind_cookie(page(), other.url()), "/loop": stubborn})
    crawl(collection, [site.url(), site.url("/loop")])
    assert (cookies(other), site.pages.count("/loop")) == ([("/", None)], 2)
    assert endings(collection, site)["/loop"] == ("failed", "redirect-loop")


def test_a_stop_that_sends_each_visitor_back_is_asked_for_each_page(web, collection):
    def guarded(hit):
        if "ok=1" in hit.headers.get("cookie", ""):
            return page(title=hit.path)
        return reply(302, "", {"Location": "/check", "Set-Cookie": f"back={hit.path}"})

    def check(hit):
        return reply(302, "", {"Location": hit.headers["cookie"].partition("=")[2], "Set-Cookie": "ok=1"})

    site = web.site({"*": guarded, "/check": check})
    assert crawl(collection, [site.url(path) for path in ("/a", "/b", "/c")]).complete
    assert [endings(collection, site)[path] for path in ("/a", "/b", "/c")] == [("fetched", None)] * 3
    assert not collection.audit().findings


def test_the_audit_finds_a_cookie_that_the_chain_did_not_set(web, collection, monkeypatch):
    monkeypatch.setattr("collector.crawl.gate.cookie_header", lambda hops, url: "login=mine")
    crawl(collection, web.site({"/": behind_cookie(page(), "/b"), "/b": page()}).url())
    assert failing(collection.audit()) == {"headers"}


@pytest.mark.parametrize(
    ("lines", "url", "sent"),
    [
        (["a=1", "b=2; Path=/", "a=3"], "http://www.a.example/shop/x", "a=3; b=2"),
        (["a=1", "b=2; Path=/"], "http://www.a.example/shopping", "b=2"),
        (["a=1; Path=/", "b=2; Path=/; Domain=.A.example"], "http://id.a.example/", "b=2"),
        (["a=1; Path=/; Domain=b.example", "b=2; Path=/; Domain=example"], "http://b.example/", ""),
        (["a=1; Secure", "b=\x00", "c"], "http://www.a.example/shop/", ""),
        (
            ["a=1", "a=; Max-Age=0", "b=2; Expires=Thu, 01-Jan-1970 00:00:01 GMT"],
            "http://www.a.example/shop",
            "",
        ),
    ],
)
def test_a_cookie_goes_where_a_browser_would_send_it(lines, url, sent):
    head = Head(302, tuple(("set-cookie", line) for line in lines))
    assert cookie_header([Hop("https://www.a.example/shop/door", head, 1e9)], url) == sent


def test_a_link_with_a_key_or_an_address_is_neither_requested_nor_logged(web, collection):
    site = web.site({"*": page()})
    signed = f"/report.pdf?Expires=1900000000&Signature={RANDOM}"
    site.routes |= {
        "/robots.txt": text(f"Sitemap: /map\nSitemap: /private-map?token={KEY}"),
        "/map": text(site.url(f"/listed?api_key={KEY}")),
        "/": page(f"/a?token={KEY}", "/leave?who=ann%40example.org", "/moved", signed),
        "/moved": redirect(f"/b?access_token={KEY}"),
    }
    assert crawl(collection, site.url(), depth=1, sitemaps=True).complete
    assert sorted(site.pages) == ["/", "/map", "/moved", signed]
    assert [row.reason for row in collection.log(outcome="denied")] == ["private-detail"] * 5
    assert not any(secret in events(collection) for secret in (KEY, "example.org"))
    assert not collection.audit().findings


def test_the_audit_finds_a_private_link_that_was_followed(web, collection, monkeypatch):
    monkeypatch.setattr("collector.crawl.planning.masked_link", lambda link, found_on: link)
    monkeypatch.setattr("collector.crawl.screening.masked_link", lambda link, found_on=None: link)
    crawl(collection, web.site({"*": page(f"/a?token={KEY}")}).url(), depth=1)
    assert failing(collection.audit()) == {"scope"}


def test_a_seeds_own_key_goes_along_its_redirect(web, collection):
    site = web.site({"/v1": redirect(f"/v2?api_key={RANDOM}"), "/v2": page()})
    crawl(collection, site.url(f"/v1?api_key={RANDOM}"))
    assert site.pages[-1] == f"/v2?api_key={RANDOM}"
    assert not collection.audit().findings


@pytest.mark.parametrize(
    ("target", "is_private"),
    [
        (f"/reset?token={RANDOM}", True),
        (f"/a.pdf?api_key={RANDOM}", True),
        (f"/list?page_token={KEY}", True),
        ("/people/ann@example.org", True),
        (f"/list?pageToken={RANDOM}", False),
        (f"/oai?resumptionToken={RANDOM}", False),
        (f"/o/a.jpg?alt=media&token={RANDOM}", False),
        (f"/file?X-Amz-Credential=AKIA{'A2B3' * 4}%2F2026&X-Amz-Signature={SESSION}", False),
        (f"/file?X-Goog-Credential=app%40p.iam.gserviceaccount.com&X-Goog-Signature={SESSION}", False),
        ("/logo@2x.png?key=ferries", False),
    ],
)
def test_signed_files_and_further_pages_are_not_private(target, is_private):
    link = f"https://a.example{target}"
    assert (masked_link(link) != link) == is_private


def test_links_and_redirects_are_sent_with_their_session_ids(web, collection):
    links = (f"/a;jsessionid={SESSION}", f"/b?x=1&PHPSESSID={SESSION}", "/old")
    moved = f"/new?PHPSESSID={SESSION}"
    site = web.site({"/old": redirect(moved), "*": page(*links)})
    assert crawl(collection, site.url(f"/?sid={SESSION}"), depth=1).complete
    assert site.pages == [f"/?sid={SESSION}", *links, moved]
    assert not collection.audit().findings


def test_a_refresh_header_a_next_link_and_a_query_in_the_pages_charset_lead_on(web, collection):
    start = '<link rel="stylesheet" href="/a.css"><link rel="next" href="/2"><a href="/я?q=я">'.encode(
        "cp1251"
    )
    site = web.site(
        {
            "/": reply(200, "", {"Refresh": "0; url=/home"}),
            "/home": text(start, "text/html; charset=windows-1251"),
            "*": page(),
        }
    )
    crawl(collection, site.url(), depth=1)
    assert site.pages == ["/", "/home", "/2", "/%D1%8F?q=%FF"]
    assert not collection.audit().findings
