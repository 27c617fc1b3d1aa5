"""From a finding to the next step: any URL can be looked up, and counts agree wherever they are shown."""

from contextvars import copy_context
from socketserver import BaseRequestHandler, TCPServer
from threading import Thread

import pytest

from collector.queries import Queries, guests, show_to
from tests.support.policies import policy
from tests.support.web import page, reply, text

FEED = "<rss version='2.0'><channel><title>News</title><item><link>{}</link></item></channel></rss>"


@pytest.fixture
def queries(collection):
    return Queries(collection)


def test_every_link_that_was_left_out_is_found_with_its_reason(collection, queries, web):
    front = page(
        "/a",
        "/old",
        "/tag/1",
        "/tag/2",
        "http://elsewhere.localhost/",
        body="<a rel=nofollow href=/ad>Ad</a>",
    )
    site = web.site({"/": front, "/a": page("/", "/deep"), "/old": reply(301, "", {"Location": "/a"})})
    collection.run(site.url(), depth=1, skip="/tag/*", policy=policy(), extract=False)

    def left_out(**wanted):
        found = queries.links_left_out(**wanted).items
        return {each.url.removeprefix(site.origin): each.reason for each in found}

    assert left_out() == {
        **dict.fromkeys(("/tag/1", "/tag/2"), "--skip"),
        "/ad": "nofollow",
        "/deep": "depth",
        "http://elsewhere.localhost/": "scope",
    }
    [skipped] = queries.links_left_out(search=site.url("/tag/2").replace("http:", "https:")).items
    assert (skipped.detail, skipped.found_on) == ("/tag/*", site.url())
    assert [each.leads_to for each in queries.urls(search="/OLD").items] == [site.url("/a")]
    collection.withdraw(site.url("/a"), reason="the owner asked")
    assert left_out(reason="depth") == {} and queries.urls(search=site.url("/a")).total == 0


def test_the_log_can_count_as_the_job_does(collection, web):
    site = web.site({"/": page("/gone", "/busy"), "/robots.txt": text(""), "/busy": reply(500)})
    collection.run(site.url(), depth=1, policy=policy(), extract=False)
    counted = {name: len([*collection.log(outcome=name, counted=True)]) for name in ("fetched", "failed")}
    assert counted == collection.standing().outcomes == {"fetched": 1, "failed": 2}
    assert {row.url for row in collection.log(outcome="failed")} == {site.url("/gone"), site.url("/busy")}


def test_a_survey_suggests_the_feed_and_its_findings_are_kept(collection, queries, web):
    home = "<link rel=alternate type=application/rss+xml href=/feed><a href=/terms>Terms of use</a>"
    terms = page(body="<p>You may not use robots or scrapers to collect from this site.</p>")
    site = web.site({"/": reply(200, home), "/terms": terms, "/unlinked": page()})
    site.routes["/feed"] = reply(
        200, FEED.format(site.url("/unlinked")), {"Content-Type": "application/rss+xml"}
    )
    [found] = collection.survey(site.url(), policy=policy())
    assert found.terms[0].clauses and queries.survey_findings(found.job) == [found]
    collection.run(found.seeds, depth=found.depth, policy=policy(), extract=False)
    assert "/unlinked" in site.pages and collection.audit().findings == []


def test_a_site_without_https_is_named_and_resuming_is_not_advised(collection):
    class PlainHttp(BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")

    with TCPServer(("127.0.0.1", 0), PlainHttp) as server:
        Thread(target=server.handle_request, daemon=True).start()
        collection.run(f"plain.localhost:{server.server_address[1]}", policy=policy(), extract=False)
    [gap] = collection.standing().shortfalls
    assert "http://" in gap.remedy and not gap.command and collection.audit().findings == []


def test_a_guest_can_confirm_no_guess_at_a_masked_url(collection, queries, web):
    fetched, skipped = "/people?tel=%2B12025550141", "/skip?tel=%2B12025550177"
    site = web.site({"/": page(fetched, skipped), "*": page(), "/robots.txt": text("")})
    collection.run(site.url(), depth=1, skip="/skip*", policy=policy(), extract=False)

    def confirmed():
        url = site.url(fetched)
        answers = queries.log_page(9, url=url), queries.log_page(9, host=url), queries.urls(search=url)
        return [bool(each.items) for each in (*answers, queries.links_left_out(search=site.url(skipped)))]

    guest = copy_context()
    guest.run(show_to, guests())
    assert confirmed() == [True] * 4 and guest.run(confirmed) == [False] * 4
    [shown] = guest.run(queries.urls, search="/people").items
    assert "2025550141" not in shown.url and guest.run(queries.log_page, 9, url=shown.url).items
