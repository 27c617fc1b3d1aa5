"""What may be asked for, judged by what the server saw."""

import gzip
import resource
import socket
import time
from pathlib import Path

import pytest

from collector.crawl import site_rules
from collector.policy.declared import Policy
from tests.support.crawls import crawl, endings, page_rows, warc_records
from tests.support.policies import policy
from tests.support.web import body_hash, in_turn, page, redirect, reply, text, then_hang_up

PRIVATE = text("User-agent: *\nDisallow: /private\n")


def test_the_intent_is_in_the_ledger_before_the_server_hears_of_it(web, collection):
    seen = []

    def look(hit):
        seen.extend((row.url, row.outcome) for row in page_rows(collection))
        return page()

    site = web.site({"/": look})
    crawl(collection, site.url())
    assert seen == [(site.url(), "unknown")]


def test_a_denial_records_its_rule_and_is_no_failure(web, collection):
    site = web.site({"/robots.txt": PRIVATE, "/": page("/private/a", "/open"), "*": page()})
    assert crawl(collection, site.url(), depth=1).complete

    assert site.pages == ["/", "/open"]
    (denial,) = collection.log(outcome="denied")
    verdict = denial.verdict
    assert (denial.sent, denial.status) == (False, None)
    assert (verdict.token, verdict.group, verdict.rule, verdict.line) == (
        "CollectorBot",
        "*",
        "Disallow: /private",
        2,
    )
    assert verdict.robots_sha256 == body_hash(PRIVATE)


def test_rules_belong_to_one_port(web, collection):
    closed, opened = web.site({"/robots.txt": PRIVATE}, name="same"), web.site({"*": page()}, name="same")
    crawl(collection, [closed.url("/private"), opened.url("/private")])
    assert (closed.pages, opened.pages) == ([], ["/private"])


@pytest.mark.parametrize("status", [401, 403, 404, 410])
def test_a_plain_4xx_means_that_there_is_no_robots_txt(web, collection, status):
    site = web.site({"/robots.txt": reply(status), "/": page()})
    assert crawl(collection, site.url()).complete
    assert site.pages == ["/"]


@pytest.mark.parametrize(
    "robots",
    [
        reply(402),
        reply(429),
        reply(451),
        reply(500),
        reply(200, "", {"cf-mitigated": "challenge"}),
        then_hang_up(b""),
        then_hang_up(PRIVATE[:-10]),
        reply(200, "User-agent: *", {"Content-Encoding": "gzip"}),
        redirect("http://127.0.0.2:9/robots.txt"),
        reply(202),
        pytest.param(
            reply(200, gzip.compress(b"User-agent: *", mtime=0)[:-9], {"Content-Encoding": "gzip"}), id="cut"
        ),
    ],
)
def test_an_unreadable_robots_txt_closes_the_site_until_resume(web, collection, robots):
    site = web.site({"/robots.txt": robots, "/": page()})
    assert not crawl(collection, site.url(), limits={"retries": 0}).complete
    assert (site.pages, endings(collection, site)) == ([], {"/": ("failed", "robots-unreachable")})

    site.routes["/robots.txt"] = PRIVATE
    assert collection.resume().complete
    assert site.pages == ["/"]


def test_robots_txt_is_followed_to_another_host_and_binds_the_first(web, collection):
    store = web.site({"/rules": PRIVATE})
    site = web.site({"/robots.txt": redirect(store.url("/rules")), "*": page()})
    crawl(collection, [site.url("/private"), site.url("/open")])
    assert (site.pages, store.paths) == (["/open"], ["/rules"])


def test_a_huge_robots_txt_is_obeyed_as_far_as_it_was_read(web, collection):
    site = web.site(
        {"/robots.txt": text("User-agent: *\nDisallow: /private\n" + "# .\n" * 600_000), "*": page()}
    )
    crawl(collection, [site.url("/private"), site.url("/open")], limits={"response_bytes": 2000})
    assert site.pages == ["/open"]


def test_robots_txt_is_read_again_when_it_is_a_day_old(web, collection, monkeypatch):
    monkeypatch.setattr(site_rules, "FRESH_SECONDS", 1.5)

    def slowly(hit):
        time.sleep(1.6)
        return page("/private")

    site = web.site({"/robots.txt": in_turn(text(""), PRIVATE), "/": slowly})
    crawl(collection, site.url(), depth=1)
    assert endings(collection, site)["/private"] == ("denied", "robots")


@pytest.mark.parametrize(
    ("sections", "asked"),
    [
        ({}, ["/robots.txt", "/.well-known/tdmrep.json"]),
        ({"purpose": "ai-train"}, ["/robots.txt", "/.well-known/tdmrep.json", "/ai.txt"]),
        ({"waive": {"tdm-reservation": "the research exception applies"}}, ["/robots.txt"]),
    ],
)
def test_only_the_rule_files_that_bear_on_the_purpose_are_asked_for_and_once(
    web, collection, sections, asked
):
    site = web.site({"*": page()})
    crawl(collection, [site.url("/a"), site.url("/b")], pace={"connections": 2}, **sections)
    assert site.paths[:-2] == asked


def test_a_restriction_known_beforehand_denies_the_request(web, collection):
    tdmrep = text('[{"location": "/kept", "tdm-reservation": 1}]', "application/json")
    site = web.site({"/.well-known/tdmrep.json": tdmrep, "*": page()})
    crawl(collection, [site.url("/kept"), site.url("/free")])
    assert (site.pages, endings(collection, site)["/kept"]) == (["/free"], ("denied", "signal"))

    crawl(collection, site.url("/kept"), waive={"tdm-reservation": "the owner agreed in writing"})
    assert site.pages == ["/free", "/kept"]


def test_a_body_is_not_kept_when_the_site_says_use_immediate(web, collection):
    site = web.site({"/": page(headers={"Content-Signal": "use=immediate"})})
    crawl(collection, site.url(), extract=True)
    assert list(collection.records()) == []
    assert not any(b"lifeboat crew" in block for _, block in warc_records(collection))


@pytest.mark.parametrize(("terms", "records"), [("permits", 2), ("prohibits", 0)])
def test_a_licence_that_pages_link_to_is_read_once_and_obeyed(web, collection, terms, records):
    licence = f'<license><{terms} type="usage">all</{terms}></license>'
    rsl = f'<rsl xmlns="https://rslstandard.org/rsl"><content url="/">{licence}</content></rsl>'
    link = {"Link": '</terms.xml>; rel="license"; type="application/rsl+xml"'}
    site = web.site({"/terms.xml": text(rsl, "application/rsl+xml"), "*": page(headers=link)})
    crawl(collection, [site.url("/a"), site.url("/b")], extract=True)
    assert (site.paths.count("/terms.xml"), len(list(collection.records()))) == (1, records)


def test_by_default_no_private_address_is_reached(web, collection):
    site = web.site({"/": page()})
    spellings = (site.host, "127.0.0.1", "0x7f.1", "2130706433", "[::ffff:127.0.0.1]", "localhost.")
    collection.run([f"http://{host}:{site.port}/" for host in spellings], policy=Policy(), extract=False)
    assert site.hits == []
    assert {(row.outcome, row.reason) for row in collection.log()} == {("denied", "private-address")}


def test_the_connection_goes_to_the_vetted_address_whatever_the_name_says_later(web, collection, monkeypatch):
    site = web.site({"*": reply(200, "hello", {"Connection": "close"})})
    answers = iter(["127.0.0.1"])
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *_, **__: [(2, 1, 6, "", (next(answers, "127.0.0.2"), 0))]
    )
    crawl(collection, [f"http://rebinding.invalid:{site.port}/{n}" for n in range(3)])
    assert len(site.pages) == 3
    assert {headers.get("WARC-IP-Address") for headers, _ in warc_records(collection)} == {"127.0.0.1", None}


def test_links_outside_the_scope_are_counted_and_a_redirect_out_of_it_is_denied(web, collection):
    outside = web.site({"*": page()})
    site = web.site({"/": page(outside.url("/a"), "/away"), "/away": redirect(outside.url("/b"))})
    report = crawl(collection, site.url(), depth=1)
    assert (outside.hits, report.crawl.links_outside) == ([], 1)
    assert endings(collection, outside) == {"/b": ("denied", "scope")}


def test_allow_and_deny_lists_bind_seeds_and_links(web, collection):
    listed, unlisted = web.site({"*": page()}), web.site({"*": page()})
    site = web.site({"/": page(listed.url("/ok"), listed.url("/terms/x"), listed.url("/%74erms/y"))})
    scope = {"allow": [site.host, listed.host], "deny": [f"{listed.host}/terms"]}
    crawl(collection, [site.url(), unlisted.url(), listed.url("/terms/z")], depth=1, scope=scope)
    assert (listed.pages, unlisted.hits) == (["/ok"], [])


def test_check_requests_only_rule_files_and_never_as_another_crawler(web, collection):
    site = web.site(
        {"/robots.txt": text("User-agent: GPTBot\nDisallow: /\n\nUser-agent: *\nDisallow: /private\n")}
    )
    rows = collection.check([site.url("/a"), site.url("/private")], policy=policy(), tokens=["GPTBot"])
    assert [(row.token, row.allowed, row.line) for row in rows] == [
        ("CollectorBot", True, None),
        ("GPTBot", False, 2),
        ("CollectorBot", False, 5),
        ("GPTBot", False, 2),
    ]
    assert (site.pages, {hit.headers["user-agent"] for hit in site.hits}) == ([], {"CollectorBot/1.0"})
    assert [row.url for row in collection.log()] == [hit.url for hit in site.hits]


def test_a_dry_run_forecasts_denials_and_time(web, collection):
    site = web.site({"/robots.txt": text("User-agent: *\nCrawl-delay: 0.5\nDisallow: /private\n")})
    seeds = [site.url(path) for path in ("/a", "/b", "/c", "/private")]
    forecast = collection.dry_run(seeds, policy=policy(limits={"pages": 2}))
    assert ([row.url for row in forecast.stopped], forecast.pages, forecast.beyond_budget) == (
        seeds[3:],
        2,
        1,
    )
    assert (forecast.seconds, site.pages) == (1.0, [])


def test_a_redirect_to_a_name_that_dns_cannot_carry_fails_alone(web, collection):
    site = web.site({"/": redirect(f"http://{'a' * 3000}.example/")})
    assert not crawl(collection, site.url()).complete
    assert [row.reason for row in collection.log() if row.url == site.url()] == ["bad-redirect"]


def test_a_wide_crawl_keeps_within_its_callers_limit_on_open_files(web, collection):
    def slow_page(_hit):
        time.sleep(0.3)
        return page()

    site = web.site({"*": slow_page, "/robots.txt": text("")})
    seeds = [f"http://host{number}.localhost:{site.port}/" for number in range(150)]
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    low = (len(list(Path("/dev/fd").iterdir())) + 200, usual[1])  # the site's own sockets count too
    resource.setrlimit(resource.RLIMIT_NOFILE, low)
    try:
        report = crawl(collection, seeds, limits={"retries": 0})
        assert resource.getrlimit(resource.RLIMIT_NOFILE) == low
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    assert report.complete and report.crawl.outcomes == {"fetched": 150}
