"""Which pages a crawl reaches, each once, and how it takes less the second time."""

import gzip
import hashlib
import itertools
import shutil
import threading

from tests.support.crawls import capture_files, crawl, endings, page_rows, warc_records
from tests.support.policies import policy
from tests.support.web import body_hash, html, page, redirect, reply, text


def test_links_are_followed_to_the_depth_and_no_further(web, collection):
    site = web.site({"*": lambda hit: page(f"/{int(hit.path[1:]) + 1}", "/0")})
    crawl(collection, site.url("/0"), depth=2)
    assert site.pages == ["/0", "/1", "/2"]


def test_a_page_found_later_by_a_shorter_way_still_leads_on(web, collection):
    reached = threading.Event()
    fast = web.site(
        {"/": page("/a"), "/a": page("/b"), "/b": lambda _: reached.set() or page("/c"), "/c": page()}
    )
    slow = web.site({"/": lambda _: reached.wait(15) and page(fast.url("/b"))})
    assert crawl(collection, [fast.url(), slow.url()], depth=2).complete
    assert fast.pages == ["/", "/a", "/b", "/c"]


def test_spellings_of_one_seed_are_merged_and_reported(web, collection):
    site = web.site({"*": page()})
    report = crawl(collection, [site.url(path) for path in ("/a", "/a#top", "/%61", "/x/../a", "/a#/route")])
    assert (site.pages, report.merged_seeds) == (["/a"], 4)


def test_a_redirect_loop_is_a_failure_even_when_both_ends_are_seeds(web, collection):
    site = web.site({"/a": redirect("/b"), "/b": redirect("/a"), "/c": redirect("/d"), "/d": redirect("/c")})
    report = crawl(collection, [site.url("/a"), site.url("/c"), site.url("/d")])
    assert (report.complete, sorted(site.pages)) == (False, ["/a", "/b", "/c", "/d"])
    looping = {
        path for path, ending in endings(collection, site).items() if ending == ("failed", "redirect-loop")
    }
    assert looping == {"/a", "/c", "/d"}


def refresh(content, body="<p>Redirecting...</p>", tag="span"):
    meta = f'<meta http-equiv="refresh" content="{content}">'
    return text(f"<title>Moved</title><{tag}>{meta}</{tag}>{body}", "text/html")


def test_a_stub_that_refreshes_to_another_page_is_a_hop_and_no_record(web, collection, tmp_path):
    pages = {
        "/slow": refresh("300; url=/new"),
        "/itself": refresh("0; url=/itself"),
        "/whole": refresh("0; url=/new", "<p>A page with text of its own.</p>" * 30),
        "/scripted": refresh("0; url=/new", tag="noscript"),
    }
    stubs = {"/old": refresh("0; URL='/new'"), "/members": refresh("3;/login?next=/members")}
    site = web.site({**pages, **stubs, "/new": page(), "/robots.txt": stubs["/members"]})
    crawl(collection, [site.url(path) for path in (*pages, *stubs)], extract=True)
    assert endings(collection, site) == {
        **dict.fromkeys((*pages, "/new"), ("fetched", None)),
        "/old": ("redirected", None),
        "/members": ("refused", "login"),
    }
    recorded = {site.url(path) for path in (*pages, "/new")}
    assert {record.url for record in collection.records()} == recorded
    collection.replay(shutil.copy(capture_files(collection)[0], tmp_path), policy=policy())
    assert {record.url for record in collection.records()} == recorded
    assert not collection.audit().findings


def test_redirects_without_end_are_cut_off(web, collection):
    site = web.site({"*": lambda hit: redirect(f"/{int(hit.path[1:]) + 1}")})
    assert not crawl(collection, site.url("/0")).complete
    assert len(site.pages) == 11


def test_a_location_in_raw_bytes_is_escaped_as_it_stands(web, collection):
    site = web.site({"/": redirect("/café".encode().decode("latin-1")), "*": page()})
    crawl(collection, site.url())
    assert site.pages == ["/", "/caf%C3%A9"]


def test_session_ids_are_sent_but_make_no_new_pages(web, collection):
    ids = itertools.count()

    def with_fresh_ids(hit):
        if hit.path == "/":
            return redirect(f"/?PHPSESSID={next(ids)}")
        return page(f"/a;jsessionid={next(ids)}", f"/b?x=1&visit={next(ids)}")

    site = web.site({"*": with_fresh_ids})
    assert crawl(collection, site.url(), depth=5, scope={"ignore_parameters": ["visit"]}).complete
    assert site.pages == ["/", "/?PHPSESSID=0", "/a;jsessionid=1", "/b?x=1&visit=2"]


def test_a_path_that_extends_itself_is_reported_as_a_trap(web, collection):
    site = web.site({"*": page("example.org/about/")})
    assert crawl(collection, site.url(), depth=100).complete
    assert len(site.pages) == 4
    assert page_rows(collection)[-1].reason == "trap"


def test_a_calendar_is_cut_off_and_numbered_pages_are_not(web, collection):
    def next_month(hit):
        year, month = map(int, hit.path.partition("=")[2].split("-"))
        return page(f"/events?m={year + month // 12}-{month % 12 + 1:02}")

    calendar = web.site({"*": next_month})
    listing = web.site({"*": lambda hit: page(f"/list?page={min(30, int(hit.path.partition('=')[2]) + 1)}")})
    crawl(collection, [calendar.url("/events?m=2026-01"), listing.url("/list?page=1")], depth=100)
    assert (len(calendar.pages), len(listing.pages)) == (13, 30)


def test_a_calendar_is_seen_through_redirects_and_session_ids(web, collection):
    def next_week(hit):
        _, _, week, *slash = hit.path.partition("?")[0].split("/")
        link = f"/calendar/{int(week) + 1}?PHPSESSID={'x' * int(week)}"
        return page(link) if slash else redirect(f"/calendar/{week}/")

    site = web.site({"*": next_week})
    crawl(collection, site.url("/calendar/1"), depth=20)
    assert len(site.pages) == 2 * 13


def sitemap(kind, *locations):
    entry = "sitemap" if kind == "sitemapindex" else "url"
    entries = "".join(f"<{entry}><loc><![CDATA[{url}]]></loc></{entry}>" for url in locations)
    return (
        f'<?xml version="1.0"?><{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{kind}>'
    )


def test_a_sitemap_can_be_the_seed_and_a_bad_one_spares_the_rest(web, collection):
    site, outside = web.site({"*": page()}), web.site()
    maps = [site.url(path) for path in ("/broken.xml", "/packed", "/plain.xml.gz", "/list")]
    site.routes |= {
        "/map": text(sitemap("sitemapindex", *maps).replace("?>", f"?><!--{'<html> ' * 500}-->"), "text/xml"),
        "/broken.xml": text("<<<", "application/xml"),
        "/packed": text(gzip.compress(sitemap("urlset", site.url("/a")).encode()), "application/gzip"),
        "/plain.xml.gz": text(sitemap("urlset", site.url("/b"), outside.url()), "application/xml"),
        "/list": text(site.url("/c") + "\n"),
    }
    assert not crawl(collection, site.url("/map"), extract=True).complete
    assert sorted(record.url for record in collection.records()) == [
        site.url(path) for path in ("/a", "/b", "/c")
    ]
    assert outside.hits == []


def test_sitemaps_nested_too_deep_are_not_dropped_in_silence(web, collection):
    site = web.site()
    site.routes["*"] = lambda hit: text(
        sitemap("sitemapindex", site.url(f"/{int(hit.path[1:]) + 1}")), "text/xml"
    )
    crawl(collection, site.url("/0"))
    assert (len(site.pages), list(collection.log())[-1].reason) == (4, "trap")


def test_the_sitemaps_in_robots_txt_are_read_only_when_asked(web, collection):
    site = web.site({"*": page()})
    site.routes["/robots.txt"] = text(f"Sitemap: {site.url('/map.xml')}\n")
    site.routes["/map.xml"] = text(sitemap("urlset", site.url("/listed")), "application/xml")
    crawl(collection, site.url())
    crawl(collection, site.url(), sitemaps=True)
    assert site.pages == ["/", "/", "/map.xml", "/listed"]


def versioned(version, *links, **when_unchanged):
    def answer(hit):
        if hit.headers.get("if-none-match") == version:
            return reply(304, "", {"Content-Length": None, **when_unchanged})
        return page(*links, title=f"Version {version}", headers={"ETag": version})

    return answer


def test_a_second_job_asks_only_what_changed_and_still_has_every_record(web, collection):
    site = web.site({"/": versioned("one", "/news"), "/news": versioned("one")})
    crawl(collection, site.url(), depth=1)
    site.routes["/news"] = versioned("two")
    for expected in ((site.url("/news"),), ()):
        assert crawl(collection, site.url(), depth=1, extract=True).crawl.changed_examples == expected
        assert [record.data["title"] for record in collection.records()] == ["Version one", "Version two"]

    (first, *revisits) = [
        headers for headers, _ in warc_records(collection, site.url()) if headers["WARC-Type"] != "request"
    ]
    assert [(each["WARC-Type"], each["WARC-Refers-To"]) for each in revisits] == [
        ("revisit", first["WARC-Record-ID"])
    ] * 2
    assert len({row.sha256 for row in page_rows(collection) if row.url == site.url()}) == 1


def test_an_opt_out_that_arrives_with_a_304_counts(web, collection):
    site = web.site({"/": versioned("one", **{"tdm-reservation": "1"})})
    crawl(collection, site.url())
    crawl(collection, site.url(), extract=True)
    assert (page_rows(collection)[-1].outcome, list(collection.records())) == ("unchanged", [])


def test_a_304_for_a_capture_that_is_gone_fails_that_page_alone(web, collection):
    site = web.site({"/": versioned("one"), "/other": page()})
    crawl(collection, site.url())
    for file in (collection.path / "warc").iterdir():
        file.unlink()
    crawl(collection, [site.url(), site.url("/other")])
    assert endings(collection, site) == {"/": ("failed", "original-damaged"), "/other": ("fetched", None)}
    assert collection.resume().complete


def test_a_body_that_no_longer_has_its_listed_hash_yields_no_record(web, collection, tmp_path):
    zipped = reply(200, gzip.compress(html().encode()), {"Content-Encoding": "gzip"})
    site = web.site(
        {"/same": page(), "/zipped": zipped, "/sold": redirect("/casino"), "/casino": page(title="Casino")}
    )
    assert body_hash(page()) == hashlib.sha256(html().encode()).hexdigest()
    lines = "".join(f"{site.url(path)},{body_hash(page())}\n" for path in ("/same", "/zipped", "/sold"))
    (tmp_path / "seeds.csv").write_text(f"url,sha256\n{lines}")
    crawl(collection, tmp_path / "seeds.csv", extract=True)
    assert [record.url for record in collection.records()] == [site.url("/same"), site.url("/zipped")]
    assert endings(collection, site)["/casino"] == ("failed", "changed")


def test_links_that_were_forgotten_are_neither_lost_nor_fetched_again(web, collection, monkeypatch):
    monkeypatch.setattr("collector.crawl.planning.REMEMBER_LINKS", 2)
    pages = {f"/{n}": page(*(f"/{link}" for link in (0, n // 2, 2 * n + 1, 2 * n + 2))) for n in range(15)}
    site = web.site(pages)
    assert crawl(collection, site.url("/0"), depth=3).complete
    assert sorted(site.pages) == sorted(pages)
