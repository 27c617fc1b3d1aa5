"""Waits are never shortened and budgets never overshot. Only lower bounds on time are asserted."""

import asyncio
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest

from collector.crawl.gate import Sender
from collector.crawl.wire.connection import Connection
from collector.values import Role
from tests.support.crawls import crawl, endings, sending_gaps
from tests.support.policies import policy, policy_file
from tests.support.web import in_turn, page, reply, text


def urls(site, count):
    return [site.url(f"/{n}") for n in range(count)]


@pytest.mark.parametrize(
    ("rule", "delay"), [("Crawl-delay: 0.3", 0.1), ("Request-rate: 3/1s", 0), ("Crawl-delay: 0.1", 0.3)]
)
def test_the_longer_of_our_delay_and_the_sites_holds_from_the_first_page(web, collection, rule, delay):
    site = web.site({"/robots.txt": text(f"User-agent: *\n{rule}\n"), "*": page()})
    crawl(collection, urls(site, 3), pace={"delay_seconds": delay})
    assert min(sending_gaps(collection)) >= 0.3
    assert site.hits[-1].at - site.hits[0].at >= 0.3 * 3


def test_hosts_run_side_by_side_and_each_keeps_to_its_connections(web, collection):
    all_there, open_now, most_open = threading.Barrier(4, timeout=15), [], []

    def meet(hit):
        open_now.append(hit.origin)
        most_open.append(open_now.count(hit.origin))
        all_there.wait()
        open_now.remove(hit.origin)
        return page()

    sites = [web.site({"*": meet}) for _ in range(2)]
    assert crawl(
        collection, [url for site in sites for url in urls(site, 6)], pace={"connections": 2}
    ).complete
    assert max(most_open) == 2


def test_a_stall_just_before_a_write_does_not_shorten_the_next_gap(web, collection, monkeypatch):
    write = Connection.write

    def stalling(connection, message, deadline):
        time.sleep(0.15 * message.startswith((b"GET /1 ", b"GET /3 ")))
        return write(connection, message, deadline)

    monkeypatch.setattr(Connection, "write", stalling)
    crawl(collection, urls(web.site({"*": page()}), 6), pace={"delay_seconds": 0.1, "connections": 3})
    assert min(sending_gaps(collection)) >= 0.1


def test_two_processes_share_a_hosts_pace(web, collection, cli, tmp_path):
    site = web.site({"*": page()})
    slow = policy_file(tmp_path / "slow.yaml", pace={"delay_seconds": 0.2})
    runs = [cli.start("run", *urls(site, 8), "--policy", slow, "--no-extract") for _ in range(2)]
    assert [(run.communicate()[1], run.returncode)[1] for run in runs] == [0, 0]
    assert len(site.pages) == 16
    assert min(sending_gaps(collection)) >= 0.2
    cli("audit")


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("when", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_pauses_the_whole_host(web, collection, status, when):
    site = web.site(
        {"/0": in_turn(lambda _: reply(status, "", {"Retry-After": when()}), page()), "*": page()}
    )
    assert crawl(collection, urls(site, 2)).complete
    throttled, following, _ = site.page_hits
    assert following.at - throttled.at >= 1


def test_retry_after_stops_a_request_that_already_has_its_permit(web, collection, monkeypatch):
    both_permitted, heard, send = asyncio.Barrier(2), asyncio.Event(), Sender.send
    site = web.site({"*": in_turn(reply(429, "", {"Retry-After": "0.5"}), page())})

    async def one_after_the_other(sender, attempt, *rest):
        if attempt.request.role is Role.PAGE and not heard.is_set():
            if await both_permitted.wait():
                await heard.wait()
            await send(sender, attempt, *rest)
            heard.set()
        else:
            await send(sender, attempt, *rest)

    monkeypatch.setattr(Sender, "send", one_after_the_other)
    assert crawl(collection, urls(site, 2), pace={"connections": 2}).crawl.outcomes == {"fetched": 2}
    throttled, following, _ = site.page_hits
    assert following.at - throttled.at >= 0.5
    assert not collection.audit().findings


def test_a_long_wait_defers_the_host_and_resume_does_not_shorten_it(web, collection):
    site, other = web.site({"*": reply(429, "", {"Retry-After": "86400"})}), web.site({"*": page()})
    report = crawl(collection, [*urls(site, 3), other.url()])
    assert (report.complete, report.crawl.outcomes) == (False, {"deferred": 3, "fetched": 1})
    assert not collection.resume().complete
    assert not crawl(collection, site.url("/later")).complete
    assert site.paths[-1:] == site.pages == ["/0"]


def test_errors_lengthen_the_wait(web, collection):
    site = web.site({"/": reply(502)})
    crawl(collection, site.url(), limits={"retries": 3})
    assert all(gap >= least for gap, least in zip(sending_gaps(collection)[-3:], (0.25, 0.5, 1), strict=True))


def test_a_host_that_slows_down_gets_a_rest(web, collection):
    site = web.site({"/0": lambda _: time.sleep(0.8) or page(), "*": page()})
    crawl(collection, urls(site, 2))
    assert sending_gaps(collection)[-1] >= 1.6


def test_a_host_that_keeps_failing_is_left_for_resume(web, collection, monkeypatch):
    monkeypatch.setattr("collector.policy.pace.MOST_BACKOFF_SECONDS", 0.01)
    site = web.site({"*": reply(503)})
    assert not crawl(collection, urls(site, 20)).complete
    assert len(site.pages) == 8

    site.routes["*"] = page()
    assert collection.resume().crawl.outcomes == {"fetched": 20}


@pytest.mark.parametrize(
    ("limits", "counted"),
    [
        ({"pages": 7}, lambda sites: sum(len(site.pages) for site in sites)),
        ({"requests": 7}, lambda sites: sum(len(site.hits) for site in sites)),
        ({"host_pages": 7}, lambda sites: max(len(site.pages) for site in sites)),
        ({"host_requests": 7}, lambda sites: max(len(site.hits) for site in sites)),
    ],
)
def test_a_budget_is_met_exactly_and_a_higher_one_finishes_the_job(web, collection, limits, counted):
    sites = [web.site({"*": page()}) for _ in range(3)]
    report = crawl(
        collection, [url for site in sites for url in urls(site, 10)], limits=limits, pace={"connections": 4}
    )
    assert (report.complete, counted(sites)) == (False, 7)

    assert collection.resume(policy=policy()).complete
    assert [sorted(site.pages) for site in sites] == [[f"/{n}" for n in range(10)]] * 3


@pytest.mark.parametrize("key", ["bytes", "host_bytes"])
def test_a_byte_budget_is_never_overshot(web, collection, key):
    site = web.site({"*": page(body="x" * 10_000)})
    assert not crawl(collection, urls(site, 10), limits={key: 35_000}, pace={"connections": 4}).complete
    assert sum(row.bytes for row in collection.log()) == 35_000
    assert list(endings(collection, site).values()).count(("fetched", None)) == 3
    assert collection.resume(policy=policy()).crawl.outcomes == {"fetched": 10}


def test_a_budget_that_just_suffices_leaves_the_job_complete(web, collection):
    assert crawl(collection, urls(web.site({"*": page()}), 3), limits={"pages": 3}).complete


def test_a_pause_that_is_given_as_a_unix_time_ends_then_and_is_shown_as_a_date(web, collection):
    until = datetime.now(UTC).replace(microsecond=0) + timedelta(days=2)
    site = web.site({"*": reply(429, "", {"Retry-After": str(int(until.timestamp()))})})
    crawl(collection, site.url())
    (gap,) = crawl(collection, site.url("/later")).shortfalls
    assert f"until {until:%Y-%m-%d}" in str(gap)
    assert not collection.audit().findings
