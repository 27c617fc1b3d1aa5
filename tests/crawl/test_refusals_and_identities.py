"""A site's no is final, whoever else we could present as."""

import pytest

from tests.support.audits import failing, only
from tests.support.crawls import crawl, endings, page_rows, sending_gaps, warc_records
from tests.support.web import html, page, redirect, reply, text

IDENTITIES = {
    "guest": {"token": "ClaudeBot", "borrowed": "a study of what crawlers are sent"},
    "main": {"token": "QuayBot"},
    "french": {"token": "QuayBotFr", "accept_language": "fr", "accept": "text/markdown"},
}
WALL = html(
    "/way-round",
    title="Just a moment...",
    body="<p>.</p>" * 20_000 + "<script>window._cf_chl_opt={}</script>",
)


def askers(site, path):
    return [hit.headers["user-agent"].partition("/")[0] for hit in site.hits if hit.path == path]


def by_agent(default, **routes):
    return lambda hit: routes.get(hit.headers["user-agent"].partition("/")[0], default)


def crawl_as(collection, seeds, *identities, **options):
    return crawl(collection, seeds, declare=IDENTITIES, identities=identities or list(IDENTITIES), **options)


@pytest.mark.parametrize(
    ("response", "kind", "price"),
    [
        (reply(401, html("/way-round")), "login", None),
        (redirect("/login?next=/"), "login", None),
        (reply(402, html("/way-round"), {"Crawler-Price": "USD 0.02"}), "fee", "USD 0.02"),
        (reply(403, html("/way-round")), "ban", None),
        (reply(451, html("/way-round")), "legal", None),
        (reply(200, WALL), "challenge", None),
        (reply(503, WALL), "challenge", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_archived_and_nothing_follows_it(web, collection, response, kind, price):
    site = web.site({"/": response})
    assert crawl_as(collection, site.url(), depth=2, extract=True).complete

    assert site.pages == ["/"]
    first, *others = page_rows(collection)
    assert (first.identity, first.outcome, first.reason, first.price) == ("main", "refused", kind, price)
    assert [(row.outcome, row.reason) for row in others] == [("denied", "refused-before")] * 2
    assert (warc_records(collection, site.url())[-1][1], list(collection.records())) == (response, [])


def test_a_refusal_stands_in_later_jobs_until_the_refused_identity_is_served(web, collection):
    site = web.site({"/": reply(403)})
    crawl_as(collection, site.url(), "main")
    site.routes["/"] = page()
    crawl_as(collection, site.url(), "french", "guest")
    crawl(collection, site.url(), declare={"main": {"token": "RenamedBot"}})
    collection.resume(collection.jobs()[0].id)
    assert askers(site, "/") == ["QuayBot"]

    crawl_as(collection, site.url())
    assert askers(site, "/") == ["QuayBot", "QuayBot", "QuayBotFr", "ClaudeBot"]


def test_a_refusal_at_the_end_of_a_redirect_covers_every_page_that_leads_there(web, collection):
    wall = web.site({"/way-in": redirect("/wall"), "/wall": reply(401)})
    site = web.site({"*": by_agent(page(), QuayBot=redirect(wall.url("/way-in")))})
    crawl_as(collection, [site.url("/a"), site.url("/b")], pace={"connections": 4})
    assert askers(site, "/a") == askers(site, "/b") == askers(wall, "/wall") == ["QuayBot"]
    assert not collection.audit().findings


def test_no_identity_goes_on_where_another_met_a_wall_at_robots_txt(web, collection):
    site = web.site({"/robots.txt": by_agent(reply(404), QuayBot=reply(403, WALL)), "/": page()})
    assert not crawl_as(collection, site.url()).complete
    assert site.paths == ["/robots.txt"]


def test_a_host_that_keeps_refusing_is_left_alone_but_scattered_refusals_do_not_close_one(web, collection):
    hostile = web.site({"*": reply(403)})
    mixed = web.site({"*": lambda hit: reply(403) if int(hit.path[1:]) % 4 else page()})
    assert crawl(collection, [site.url(f"/{n}") for site in (hostile, mixed) for n in range(12)]).complete
    assert (len(hostile.pages), len(mixed.pages)) == (5, 12)
    assert endings(collection, hostile)["/11"] == ("denied", "host-refuses")


def test_a_host_whose_every_page_opts_out_is_left_alone(web, collection):
    site = web.site({"*": page(headers={"tdm-reservation": "1"})})
    crawl(collection, [site.url(f"/{n}") for n in range(30)])
    assert len(site.pages) == 10


def test_refusing_a_borrowed_identity_closes_nothing_for_our_own(web, collection):
    site = web.site({"*": by_agent(page(), ClaudeBot=reply(403))})
    crawl_as(collection, [site.url(f"/{n}") for n in range(8)], "main", "guest")
    assert len(page_rows(collection, identity="main", outcome="fetched")) == 8
    assert len(page_rows(collection, identity="guest", outcome="refused")) == 5


def test_each_identity_asks_with_its_own_headers_at_one_pace_and_the_borrowed_one_last(web, collection):
    site = web.site({"/": page("/next"), "/next": page()})
    crawl_as(collection, site.url(), depth=1, pace={"delay_seconds": 0.1, "connections": 3})

    assert askers(site, "/") == askers(site, "/next") == ["QuayBot", "QuayBotFr", "ClaudeBot"]
    assert sorted(askers(site, "/robots.txt")) == ["ClaudeBot", "QuayBot", "QuayBotFr"]
    french = next(hit.headers for hit in site.page_hits if "QuayBotFr" in hit.headers["user-agent"])
    assert (french["accept"], french["accept-language"]) == ("text/markdown", "fr")
    assert min(sending_gaps(collection)) >= 0.1


def test_a_borrowed_identity_obeys_its_token_and_the_rules_that_we_were_shown(web, collection):
    shown = {"QuayBot": text("User-agent: *\nDisallow: /ours\n")}
    site = web.site(
        {"/robots.txt": by_agent(text("User-agent: ClaudeBot\nDisallow: /theirs\n"), **shown), "*": page()}
    )
    crawl_as(collection, [site.url("/ours"), site.url("/theirs")], "main", "guest")
    assert (askers(site, "/ours"), askers(site, "/theirs")) == ([], ["QuayBot"])


def test_every_identity_gets_both_ends_of_a_redirect_between_two_seeds(web, collection):
    site = web.site({"/old": redirect("/new"), "/new": page()})
    crawl_as(collection, [site.url("/old"), site.url("/new")])
    assert askers(site, "/old") == askers(site, "/new") == ["QuayBot", "QuayBotFr", "ClaudeBot"]


@pytest.mark.parametrize("again", ["/a?x=1&y=2&PHPSESSID=2", "/a?y=2&x=1", "/a;jsessionid=3?x=1&y=2"])
def test_another_session_id_or_order_does_not_get_round_a_refusal(web, collection, monkeypatch, again):
    site = web.site(
        {"/": redirect("/?PHPSESSID=1"), "/?PHPSESSID=1": page("/a?x=1&y=2&PHPSESSID=1"), "*": reply(403)}
    )
    crawl_as(collection, site.url(), "main", depth=1)
    crawl_as(collection, site.url(again), "french")
    assert (site.pages[2:], page_rows(collection)[-1].reason) == (
        ["/a?x=1&y=2&PHPSESSID=1"],
        "refused-before",
    )

    monkeypatch.setattr("collector.crawl.commits.ruled_out_by", lambda *_: None)
    crawl_as(collection, site.url(again), "french")
    assert failing(collection.audit()) == {"refusals"}


def test_a_wall_at_robots_txt_binds_later_jobs_until_the_same_identity_is_let_in(
    web, collection, monkeypatch
):
    site = web.site({"/robots.txt": by_agent(reply(404), QuayBot=reply(403, WALL)), "/": page()})
    crawl_as(collection, site.url(), "main")
    for other in ("french", "guest"):
        assert crawl_as(collection, site.url(), other).complete
    assert (site.paths, endings(collection, site)) == (["/robots.txt"], {"/": ("denied", "refused-before")})
    assert not collection.audit().findings

    with monkeypatch.context() as broken:
        broken.setattr("collector.crawl.commits.ruled_out_by", lambda *_: None)
        crawl_as(collection, site.url(), "guest")
    site.routes["/robots.txt"] = reply(404)
    collection.resume(collection.jobs()[0].id)
    crawl_as(collection, site.url(), "french")
    assert askers(site, "/") == ["ClaudeBot", "QuayBot", "QuayBotFr"]
    assert only(collection.audit(), "refusals").url == site.url("/robots.txt")


@pytest.mark.parametrize("wall", ["/wall", "/wall?from={}"])
def test_each_page_that_redirects_to_a_wall_counts_towards_the_streak(web, collection, wall):
    site = web.site({"/wall": reply(403), "*": lambda hit: redirect(wall.format(hit.path))})
    assert crawl(collection, [site.url(f"/{n}") for n in range(20)]).complete
    assert sum(not path.startswith("/wall") for path in site.pages) == 5
    assert not collection.audit().findings


def test_the_audit_counts_redirects_to_a_wall_only_where_the_gate_had_to(web, collection, monkeypatch):
    site = web.site({"/wall": reply(403), "*": redirect("/wall")})
    for edition, found in ((1, set()), (2, {"refusals"})):
        with monkeypatch.context() as older:
            older.setattr("collector.crawl.gate.EDITION", edition)
            older.setattr("collector.policy.budgets.Usage.note_redirect", lambda *_, **__: None)
            crawl(collection, [site.url(f"/{edition}/{n}") for n in range(7)])
        assert failing(collection.audit()) == found


def test_a_resolver_is_not_closed_by_the_refusals_of_the_sites_that_it_leads_to(web, collection):
    publisher = web.site({"*": reply(403)})
    resolver = web.site({"*": lambda hit: redirect(publisher.url(hit.path))})
    crawl(collection, [resolver.url(f"/{n}") for n in range(12)])
    assert (len(resolver.pages), len(publisher.pages)) == (12, 5)


def test_a_wall_of_an_unknown_make_is_a_refusal_and_no_breach_in_an_older_ledger(
    web, collection, monkeypatch
):
    site = web.site({"/": text("<h1>Hold on</h1><p>We are checking your browser.</p>", "text/html")})
    with monkeypatch.context() as older:
        older.setattr("collector.crawl.gate.EDITION", 1)
        older.setattr("collector.policy.refusals.wall_by_shape", lambda *_: None)
        crawl(collection, site.url())
    crawl(collection, site.url(), extract=True)
    assert [row.reason for row in page_rows(collection)] == [None, "challenge"]
    assert (list(collection.records()), list(collection.audit().findings)) == ([], [])


NOTICE = "<h1>Notice</h1><p>On 3 May we detected unusual activity on a mail server. No data was affected.</p>"


def test_short_notices_close_no_host(web, collection):
    site = web.site({"/last": page(), "*": text(NOTICE, "text/html")})
    report = crawl(collection, [site.url(f"/{name}") for name in (*range(6), "last")])
    assert (report.complete, report.crawl.outcomes) == (True, {"fetched": 7})


def test_a_wall_that_is_only_a_guess_leaves_the_job_incomplete(web, collection):
    site = web.site({"/ban": reply(403), "*": text(f"{NOTICE}<script src=/a.js></script>", "text/html")})
    assert crawl(collection, site.url("/ban")).complete
    report = crawl(collection, [site.url("/ban"), site.url("/notice")])
    assert not report.complete and not collection.resume().complete
    assert [gap.what.startswith("1 page only looked like") for gap in report.shortfalls] == [True]
    assert not collection.audit().findings


@pytest.mark.parametrize(("edition", "found"), [(2, set()), (3, {"answers"})])
def test_a_notice_that_was_taken_for_a_wall_is_no_breach_in_an_older_ledger(
    web, collection, monkeypatch, edition, found
):
    site = web.site({"/": text(NOTICE, "text/html")})
    with monkeypatch.context() as older:
        older.setattr("collector.crawl.gate.EDITION", edition)
        older.setattr("collector.policy.challenges._FORM_OR_REFRESH", "//h1")
        crawl(collection, site.url())
    assert (page_rows(collection)[-1].reason, failing(collection.audit())) == ("challenge", found)
