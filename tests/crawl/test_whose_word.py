"""Whether an answer is the site's, and what its failure to give a rule file means."""

import time

import pytest

from collector.values import Role
from tests.support.audits import failing
from tests.support.crawls import crawl, endings
from tests.support.policies import policy
from tests.support.web import in_turn, page, redirect, reply, text, then_hang_up

TDMREP = "/.well-known/tdmrep.json"
CLOSED = text("User-agent: *\nDisallow: /\n")
PROXY_ERRORS = [
    reply(407, "", {"Proxy-Authenticate": "Basic"}),
    reply(403, "", {"X-Squid-Error": "ERR_ACCESS_DENIED 0"}),
    reply(404, "", {"Proxy-Status": "gateway; error=destination_not_found"}),
]
SITE = "http://behind.localhost"


def proxy_for(web, routes):
    """A proxy is asked for whole URLs. It answers from `routes` itself."""
    proxy = web.site({"*": lambda hit: routes.get(hit.path.removeprefix(SITE), reply(404))})
    return proxy, f"http://127.0.0.1:{proxy.port}"


@pytest.mark.parametrize("error", PROXY_ERRORS, ids=range(3))
@pytest.mark.parametrize("path", ["/robots.txt", TDMREP, "/"])
def test_a_proxys_error_is_a_failure_that_resume_tries_again(web, collection, error, path):
    routes = {"/": page(), path: error}
    proxy, address = proxy_for(web, routes)
    assert not crawl(collection, f"{SITE}/", proxy=address).complete
    assert (proxy.paths[-1], [row.reason for row in collection.log() if row.sent][-1]) == (
        SITE + path,
        "proxy",
    )

    routes |= {path: reply(404), "/": page()}
    assert collection.resume().crawl.outcomes == {"fetched": 1}
    assert not collection.audit().findings


def test_a_sites_own_front_speaks_for_it(web, collection):
    site = web.site({"/": PROXY_ERRORS[1]})
    crawl(collection, site.url())
    assert endings(collection, site) == {"/": ("refused", "ban")}


@pytest.mark.parametrize("error", PROXY_ERRORS[:2], ids=range(2))
def test_a_proxys_error_that_the_first_release_took_for_no_robots_txt(web, collection, monkeypatch, error):
    routes = {"/robots.txt": error, "/a": page(), "/b": page()}
    proxy, address = proxy_for(web, routes)
    with monkeypatch.context() as released:
        released.setattr("collector.crawl.responses.is_from_proxy", lambda *_: False)
        released.setattr("collector.workspace.rules.is_from_proxy", lambda *_: False)
        released.setattr("collector.workspace.rules.rule_file_state", lambda *_: "absent")
        crawl(collection, [f"{SITE}/a", f"{SITE}/b"], proxy=address, limits={"pages": 1})
    assert "robots" in failing(collection.audit())

    routes["/robots.txt"] = CLOSED
    collection.resume(policy=policy(proxy=address))
    assert proxy.paths[-2:] == [f"{SITE}/a", f"{SITE}/robots.txt"]


@pytest.mark.parametrize("failure", [reply(500), then_hang_up(b"")], ids=["500", "dropped"])
def test_after_its_retries_a_failing_optional_file_is_no_file(web, collection, failure):
    site = web.site({TDMREP: in_turn(page(), failure), "/ai.txt": failure, "/": page()})
    crawl(collection, site.url())
    assert crawl(collection, site.url(), purpose="ai-train", limits={"retries": 1}).complete
    assert site.paths[3:] == ["/robots.txt", TDMREP, TDMREP, "/ai.txt", "/ai.txt", "/"]
    assert not collection.audit().findings


def test_a_file_that_we_have_seen_is_not_taken_for_silence_when_it_fails(web, collection, monkeypatch):
    reserved = text('[{"location": "/", "tdm-reservation": 1}]', "application/json")
    site = web.site({TDMREP: in_turn(reserved, reply(500)), "/": page()})
    for _ in range(3):
        crawl(collection, site.url(), limits={"retries": 0})
    assert (site.pages, endings(collection, site)) == ([], {"/": ("failed", "rules-unreachable")})

    monkeypatch.setattr("collector.workspace.rules.states_rules", lambda file: False)
    crawl(collection, site.url(), limits={"retries": 0})
    assert failing(collection.audit()) == {"signals"}


def test_a_robots_txt_that_redirects_for_ever_is_no_file(web, collection):
    looping = web.site({"/robots.txt": redirect("/robots.txt"), "/": page()})
    endless = web.site(
        {"/": page(), "/robots.txt": redirect("/x"), "*": lambda hit: redirect(f"{hit.path}x")}
    )
    assert crawl(collection, [looping.url(), endless.url()]).crawl.outcomes == {"fetched": 2}
    assert not collection.audit().findings


def test_a_job_that_ran_with_the_clock_a_day_fast_holds_up_no_other(web, collection, monkeypatch):
    site = web.site({"*": page()})
    with monkeypatch.context() as fast:
        fast.setattr("collector.clock._ahead", 86_400)
        crawl(collection, [site.url("/a"), site.url("/b")], limits={"pages": 1})
    began = time.time()
    assert crawl(collection, site.url("/c"), pace={"delay_seconds": 0.1}).complete
    assert site.hits[3].at - began >= 0.1

    assert collection.resume(collection.jobs()[0].id, policy=policy()).complete
    assert [row.role for row in collection.log()][-3:] == [Role.ROBOTS, Role.TDMREP, Role.PAGE]
    assert not collection.audit().findings
