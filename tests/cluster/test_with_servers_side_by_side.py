"""Several writers share the database, and still keep every limit."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from collector.collection import Collection
from collector.crawl.gate import open_gate
from collector.crawl.visit import Crawl
from collector.jobs.local import visit_until_done
from collector.ledger.events import JobResumed
from collector.workspace import scans, traffic
from collector.workspace.core import Workspace
from tests.support.crawls import crawl
from tests.support.policies import policy
from tests.support.waiting import until
from tests.support.web import page, redirect, reply


def take_a_page(transaction, host):
    usage = traffic.Traffic.of(transaction, "job", [host]).usage
    usage["job", host].pages += 1
    usage["job", traffic.WHOLE_JOB].pages += 1
    transaction.log(JobResumed(job=host))


def test_a_writer_waits_for_the_one_before_and_adds_to_its_counts(opened):
    def second():
        with opened.write() as transaction:
            take_a_page(transaction, "b")

    def is_waiting():
        with opened.db.connect() as sql:
            return sql.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar()

    with ThreadPoolExecutor(1) as thread, opened.write() as first:
        take_a_page(first, "a")
        other = thread.submit(second)
        until(is_waiting)
    other.result()
    with opened.read() as ledger:
        assert traffic.pages_asked(ledger, "job") == 2
        order = [(seq, row.job) for seq, _, row in scans.event_rows(ledger)]
    assert order == list(enumerate("ab", 1))


@pytest.fixture
def four_writers(environment, monkeypatch):
    """Crawl with four writers. Each has its own connections and locks, as a worker does."""

    async def crawl_share(path, job):
        with closing(Workspace(path)) as workspace:
            async with open_gate(workspace, job) as gate:
                await visit_until_done(workspace, job, Crawl(gate).visit, lambda: None, 3)

    async def crawl_job(workspace, job, _report):
        await asyncio.gather(
            *(asyncio.to_thread(asyncio.run, crawl_share(workspace.path, job)) for _ in "1234")
        )

    monkeypatch.setattr("collector.jobs.cluster.dispatch.crawl_job", crawl_job)


def test_sites_that_link_to_one_another_are_collected_once_and_within_the_budget(four_writers, web):
    sites = [web.site() for _ in range(12)]
    for number, site in enumerate(sites):
        near, far = sites[number - 1], sites[number - 5]
        site.routes |= {f"/{n}": page(near.url(f"/{n + 1}"), far.url(f"/{n + 1}")) for n in range(8)}
        site.routes |= {"/8": redirect(near.url("/wall")), "/wall": reply(403)}
    with Collection() as collection:
        assert not crawl(
            collection, [site.url("/0") for site in sites], depth=20, limits={"pages": 90}
        ).complete
        assert sum(len(site.pages) for site in sites) == 90
        collection.resume(policy=policy(limits={"pages": 1000}))
        assert [sorted(site.pages) for site in sites] == [sorted(site.routes) for site in sites]
        assert sorted(row.url for row in collection.log() if row.sent) == sorted(hit.url for hit in web.hits)
        assert [finding for check in collection.audit().checks for finding in check.findings] == []
