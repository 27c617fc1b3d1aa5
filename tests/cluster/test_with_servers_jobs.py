"""Real workers, killed, frozen and interrupted, judged by what the sites saw. All share one collection."""

import gzip
import json
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

import pytest

from collector.collection import Collection
from collector.dataset.withdraw import withdraw
from collector.ledger.events import LateOutcome
from collector.values import Span
from tests.support.crawls import crawl
from tests.support.models import CLAUDE, StandIn, said
from tests.support.policies import policy, policy_file
from tests.support.servers import Crew, program
from tests.support.waiting import until
from tests.support.web import page, reply


@pytest.fixture(scope="module")
def model():
    with closing(StandIn()) as model:
        yield model


@pytest.fixture(scope="module")
def crew(servers, model, tmp_path_factory):
    with Crew(servers.new_collection() | model.environment, tmp_path_factory.mktemp("crew")) as crew:
        yield crew


@pytest.fixture
def collection(crew, join):
    join(crew.environment)
    crew.bring_to(2)
    with Collection() as collection:
        yield collection
    assert "Traceback" not in crew.output, crew.output


def chain(pages, on_hit=lambda hit: None):
    def answer(hit):
        on_hit(hit)
        number = int(hit.path[1:])
        return page(*(f"/{n}" for n in range(number + 1, min(number + 4, pages))), title=hit.url)

    return {"*": answer}


def sender(hit, workers):
    """The worker whose socket this request came from."""
    ends = f":{hit.connection.getpeername()[1]:04X}", f":{hit.connection.getsockname()[1]:04X}"
    with Path("/proc/net/tcp").open() as table:
        sockets = {
            f"socket:[{row[9]}]" for row in map(str.split, table) if (row[1][-5:], row[2][-5:]) == ends
        }
    for worker in workers:
        listing = subprocess.run(
            ["ls", "-l", f"/proc/{worker.pid}/fd"], capture_output=True, text=True
        ).stdout
        if sockets & set(listing.split()):
            return worker
    return None


def assert_pace_held(site, delay, connections=1):
    """A busy site notes a request late, but before it answers it. The audit checks the times of sending."""
    times = sorted(hit.at for hit in site.hits)
    assert all(at - times[0] > (number - 1) * delay for number, at in enumerate(times))
    assert median(later - earlier for earlier, later in pairwise(times)) > delay * 0.9
    if connections == 1:
        assert all(later - earlier > delay for earlier, later in zip(times, times[2:], strict=False))


def passed_audit(collection):
    report = collection.audit()
    assert [finding for check in report.checks for finding in check.findings] == []
    return report


def test_a_killed_and_a_frozen_worker_cost_nothing(web, collection, crew):
    workers, struck, lock = crew.alive, {}, threading.Lock()

    def strike(hit):
        """Each of the two is struck while it waits for an answer."""
        with lock:
            if int(hit.path[1:]) >= 2 and (worker := sender(hit, workers)) and worker not in struck:
                time.sleep(1.5)  # no site answers meanwhile, so it is not in the middle of a write
                worker.send_signal(signal.SIGSTOP if struck else signal.SIGKILL)
                struck[worker] = hit.url
                if len(struck) == 2:
                    crew.hire()

    def wake(hit):
        """The frozen one comes back in mid-job, once its request has been repeated."""
        if len(struck) == 2 and [each.url for each in web.hits].count(hit.url) > 1:
            frozen, url = list(struck.items())[1]
            if hit.url == url:
                frozen.send_signal(signal.SIGCONT)

    sites = [web.site(chain(12, lambda hit: wake(hit) or strike(hit)), name=f"struck{n}") for n in range(8)]
    report = crawl(
        collection, [site.url("/0") for site in sites], depth=20, pace={"delay_seconds": 0.3}, extract=True
    )

    assert report.complete and len(struck) == 2
    rows = [row for row in collection.log(job=report.job) if row.sent]
    logged, received = Counter(row.url for row in rows), Counter(hit.url for hit in web.hits)
    unknown = Counter(row.url for row in rows if row.outcome == "unknown")
    assert not received - logged, "a site received a request that the ledger lacks"
    assert set((logged - unknown).values()) == {1}, "only requests in flight may be repeated"
    assert set(struck.values()) <= set(unknown)
    for site in sites:
        assert_pace_held(site, 0.3)
    pages = sorted(site.url(f"/{n}") for site in sites for n in range(12))
    assert sorted(record.data["title"] for record in collection.records()) == pages

    def late_urls():
        with collection.workspace.read() as ledger:
            return [late.url for late in ledger.stream(LateOutcome)]

    until(lambda: list(struck.values())[1] in late_urls(), "the frozen worker has logged its outcome")
    traffic = passed_audit(collection).traffic
    assert (traffic.outcomes["unknown"], traffic.counts["late outcomes"]) == (
        unknown.total(),
        len(late_urls()),
    )


def test_two_jobs_share_a_hosts_pace(web, collection, cli, tmp_path):
    site = web.site(chain(10), name="shared")
    paced = policy_file(tmp_path / "policy.yaml", pace={"delay_seconds": 0.25, "connections": 3})
    other = cli.start("run", site.url("/0"), "--depth", 20, "--policy", paced, "--no-extract")
    until(lambda: site.hits or other.poll() is not None, "the first job has begun")
    assert collection.run(site.url("/0"), depth=20, policy=paced, extract=False).complete
    assert (other.communicate() and other.returncode, len(site.pages)) == (0, 20)
    assert_pace_held(site, 0.25, connections=3)
    passed_audit(collection)


def test_ctrl_c_stops_the_workers_and_resume_finishes(web, collection, cli, tmp_path):
    hold_back = threading.Event()
    sites = [
        web.site(chain(6, lambda hit: hit.path == "/3" and hold_back.wait(100)), name=f"stop{n}")
        for n in range(3)
    ]
    patient = policy_file(tmp_path / "policy.yaml", limits={"response_seconds": 100})
    process = cli.start("run", *(site.url("/0") for site in sites), "--depth", 9, "--policy", patient)
    until(lambda: all("/3" in site.paths for site in sites), "every site is being asked")
    assert collection.job().state == "running"
    process.send_signal(signal.SIGINT)
    assert "collector resume" in process.communicate(timeout=90)[1] and process.returncode == 130
    assert [row.reason for row in collection.log(job=collection.job().id)].count("interrupted") == 3
    asked = len(web.hits)
    hold_back.set()
    time.sleep(2)
    assert (len(web.hits), collection.job().state) == (asked, "interrupted")
    assert collection.resume().complete and len(list(collection.records())) == 18


def test_the_cap_on_spending_holds_when_another_worker_takes_over(web, collection, crew, model):
    once = threading.Lock()

    def answer(_call):
        if len(model.calls) >= 3 and once.acquire(blocking=False):
            sender(model.hits[-1], crew.alive).terminate()
            until(lambda: len(crew.alive) == 1, "the worker has left")
        return {"title": said("Lifeboat")}

    model.script, model.tokens = answer, (4000, 1000)
    site = web.site(chain(60), name="priced")
    options = {"model": CLAUDE, "completeness": False, "price": (10.0, 10.0)}
    report = collection.run(site.url("/0"), depth=60, policy=policy(limits={"model_dollars": 2}), **options)
    use, calls = report.extraction.model_use, list(collection.model_log(report.job))
    assert not report.complete and "limits.model_dollars" in report.extraction.stopped
    assert report.shortfalls[-1].command == ("resume", report.job, "--policy", "FILE")
    assert len(crew.alive) == 1 and 3 < len(model.calls) <= len(calls)
    assert len(model.calls) * 0.05 <= use.job_dollars == pytest.approx(sum(call.dollars for call in calls))
    assert use.job_dollars <= 2
    assert use.calls == sum(call.outcome != "unknown" for call in calls)


def test_a_job_is_extracted_in_chunks_exported_bundled_and_erased(web, collection, tmp_path, monkeypatch):
    monkeypatch.setattr("collector.extract.chunks.ANSWERS_IN_A_CHUNK", 3)
    kept, gone = web.site(chain(8), name="kept"), web.site(chain(3) | {"/2": reply(403)}, name="gone")
    assert crawl(collection, [kept.url("/0"), gone.url("/0")], depth=9, extract=True).complete
    assert collection.replay().complete and len(records := list(collection.records())) == 10
    assert collection.trace(records[0].id).record.url == records[0].url
    assert collection.export(tmp_path / "dataset", keep_near_duplicates=True).rows
    (tmp_path / "note.txt").write_text(collection.checkpoint())

    def archived():
        archive = collection.workspace.archive
        return b"".join(
            gzip.decompress(archive.read(Span(name, 0, size))) for name, size in archive.sizes().items()
        )

    assert f"<h1>{gone.origin}".encode() in archived()
    withdraw(collection.workspace, gone.host, "The owner asked.", erase=True)
    assert f"<h1>{gone.origin}".encode() not in (left := archived()) and f"<h1>{kept.origin}".encode() in left
    assert len(list(collection.records())) == 8
    report = collection.audit(checkpoint=tmp_path / "note.txt", bundle=tmp_path / "all.wacz")
    assert report.verified and not any(check.findings for check in report.checks)
    assert not any(check.findings for check in collection.audit(tmp_path / "all.wacz").checks)


def test_no_credential_is_stored_or_logged(web, collection, crew, servers):
    assert crawl(collection, web.site({"/": page()}, name="last").url(), extract=True).complete
    dump = [program("pg_dump"), crew.environment["COLLECTOR_DATABASE_URL"]]
    listing = [program("temporal"), "workflow", "list", "-o", "json"]
    stored = [
        subprocess.run(each, check=True, capture_output=True, text=True).stdout for each in (dump, listing)
    ]
    assert b"last.localhost".hex() in stored[0] and json.loads(stored[1])
    for secret in (servers.password, servers.access_key, servers.secret_key):
        for text in (*stored, crew.output):
            assert secret not in text and secret.encode().hex() not in text
