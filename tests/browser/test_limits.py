"""Pace, budgets and refusals during a visit, and pages or browsers that break."""

import asyncio
import os
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from collector.crawl.browser import rendering
from collector.crawl.browser.tab import Tab
from collector.errors import UsageError
from collector.values import Role
from tests.support.crawls import crawl, endings, page_rows
from tests.support.policies import policy_file
from tests.support.visits import BROWSER, browse, page_of_type, rendered, resources, retitle, scripted
from tests.support.web import in_turn, page, reply, text


def one_by_one(*paths):
    return scripted(f"(async () => {{ for (const to of {list(paths)}) await fetch(to).catch(() => 0) }})()")


class Crowd:
    """A slow route that notes how many requests it had at once."""

    def __init__(self):
        self.now, self.most, self._lock = 0, 0, threading.Lock()

    def __call__(self, _hit):
        with self._lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.2)
        with self._lock:
            self.now -= 1
        return text("")


@pytest.fixture(scope="module")
def job(shared):
    web, collection, _ = shared
    crowd, private = Crowd(), web.site({"/members": reply(403)})
    crawl(collection, private.url("/members"))
    private.routes["/"] = one_by_one("/members")
    sites = {
        "greedy": {"/": scripted("for (let n = 0; n < 20; n++) fetch('/' + n)"), "*": crowd},
        "heavy": {
            "/": one_by_one("/big", "/film"),
            "/big": text("x" * 90_000),
            "/film": page_of_type("x", "video/mp4"),
        },
        "busy": {"/": one_by_one("/first", "/second"), "/first": reply(429, "", {"Retry-After": "1"})},
        "strict": {
            "/": one_by_one("/0", "/0", "/1", "/2", "/3", "/4", "/next"),
            "/next": in_turn(reply(403), scripted("")),
            "*": reply(403),
        },
        "form": {"/": scripted("fetch('/search', {method: 'POST', body: 'q=tides'})"), "/search": text("")},
    }
    sites = {name: web.site(routes, name=name) for name, routes in sites.items()} | {"private": private}
    seeds = [*(site.url() for site in sites.values()), sites["strict"].url("/next")]
    limits = {"requests": 8, "bytes": 100_000, "connections": 2, "methods": ["GET", "POST"]}
    browse(collection, seeds, browser=limits, pace={"delay_seconds": 0.6})
    return SimpleNamespace(**sites, collection=collection, crowd=crowd)


def test_a_visit_has_a_budget_and_connections_of_its_own_and_no_delay(job):
    assert (len(job.greedy.pages), job.crowd.most) == (1 + 8, 2)
    assert list(resources(job.collection, job.greedy).values()).count(("denied", "visit-budget")) == 12
    assert resources(job.collection, job.heavy) == {
        "/big": ("failed", "budget"),
        "/film": ("failed", "skipped"),
    }


def test_retry_after_pauses_sub_requests(job):
    _, first, second = job.busy.page_hits
    assert second.at - first.at >= 1


def test_a_refused_resource_is_not_asked_for_again_and_says_nothing_of_pages(job):
    assert job.strict.pages == ["/", "/0", "/1", "/2", "/3", "/4", "/next", "/next"]
    assert endings(job.collection, job.strict)["/next"] == ("fetched", None)
    first, second = (row.at for row in page_rows(job.collection, host=job.strict.host))
    assert (second - first).total_seconds() >= 0.6


def test_a_script_cannot_fetch_a_page_that_another_identity_was_refused(job):
    assert job.private.pages == ["/members", "/"]
    assert resources(job.collection, job.private) == {"/members": ("denied", "refused-before")}


def test_a_method_that_the_policy_adds_is_sent_and_logged(job):
    assert job.form.hits[-1].raw.startswith(b"POST /search ") and job.form.hits[-1].raw.endswith(b"q=tides")
    assert [row.method for row in job.collection.log(host=job.form.host) if row.role is Role.RESOURCE] == [
        "POST"
    ]


def test_a_hung_or_waiting_page_costs_only_itself(chromium, web, collection, monkeypatch):
    monkeypatch.setattr(rendering, "SNAPSHOT_SECONDS", 2)
    hung = web.site({"/": scripted("while (true);"), "/after": page()})
    cdn = web.site({"/never": lambda hit: hit.connection.recv(1)})
    waiting = web.site({"/": scripted(f"fetch('{cdn.url('/never')}')")})
    late = web.site({"/": scripted(f"setTimeout(() => {retitle('`Late`')}, 900)")})
    growing = web.site({"/": scripted("setInterval(() => document.body.append('More news. '), 100)")})
    bare = web.site({"/": scripted("document.querySelector('h1').remove()")})
    seeds = [hung.url(), hung.url("/after"), waiting.url(), late.url(), growing.url(), bare.url()]
    timing = {"seconds": 3, "quiet_seconds": 0.5, "wait_for": "h1"}
    report = browse(collection, seeds, browser=timing, limits={"pages": 6, "bytes": 10**9}, extract=True)

    assert not report.complete
    assert endings(collection, hung) == {"/": ("failed", "render-timeout"), "/after": ("fetched", None)}
    assert resources(collection, cdn) == {"/never": ("failed", "interrupted")}
    records = {record.url: record for record in collection.records()}
    assert set(records) == set(seeds[1:])
    assert "unfinished" in records[waiting.url()].errors[0]
    assert records[late.url()].data["title"] == "Late"
    assert "raise browser.seconds" in records[growing.url()].errors[0]
    assert "browser.wait_for matched nothing" in records[bare.url()].errors[0]


@pytest.mark.parametrize("slow_step", ["glance", "snapshot"])
def test_a_slow_machine_does_not_hide_that_a_page_was_still_growing(
    chromium, web, collection, monkeypatch, slow_step
):
    step = getattr(Tab, slow_step)

    async def slowly(*arguments):
        result = await step(*arguments)
        await asyncio.sleep(2 if result else 0)
        return result

    monkeypatch.setattr(Tab, slow_step, slowly)
    monkeypatch.setattr(rendering, "SNAPSHOT_SECONDS", 60)
    growing = web.site({"/": scripted("setInterval(() => document.body.append('More news. '), 50)")})
    report = browse(collection, [growing.url()], browser={"seconds": 1.5, "quiet_seconds": 0.3})
    assert not report.complete and "raise browser.seconds" in report.shortfalls[0].what


def test_a_dead_browser_is_replaced_and_a_killed_job_loses_and_doubles_nothing(
    chromium, web, collection, cli
):
    program, noted = cli.folder / "chromium", cli.folder / "pid"
    program.write_text(f'#!/bin/sh\necho $$ > {noted}\nexec {chromium} "$@"\n')
    program.chmod(0o700)
    environment = os.environ | {"COLLECTOR_BROWSER": str(program)}
    kill_browser = lambda _: os.kill(int(noted.read_text()), signal.SIGKILL)  # noqa: E731
    site = web.site(
        {
            "/": scripted(f"fetch('/data').then(() => {retitle('`Whole`')})"),
            "/data": in_turn(kill_browser, lambda _: running.kill(), text("")),
        }
    )
    policy = policy_file(cli.folder / "policy.json", identities=BROWSER)
    running = cli.start("run", site.url(), "--policy", policy, env=environment)
    running.communicate(timeout=120)
    cli("resume")

    assert [row.reason for row in page_rows(collection)] == ["browser-died", "died", None]
    assert [record.data["title"] for record in collection.records()] == ["Whole"]
    assert list(rendered(collection)) == [site.url()]
    cli("audit")


@pytest.mark.parametrize("program", ["/nowhere/chromium", "false"])
def test_with_no_chromium_one_line_says_how_to_get_it(web, collection, monkeypatch, program):
    monkeypatch.setenv("COLLECTOR_BROWSER", program)
    site = web.site({"/": page()})
    with pytest.raises(UsageError, match="playwright install") as error:
        browse(collection, site.url())
    assert "\n" not in str(error.value) and site.hits == []
    assert collection.jobs() == []
