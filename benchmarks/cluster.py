"""A cluster against one machine, and the time for which each page holds the writer's lock.

These are the `cluster` and `lock` rows of `python -m benchmarks`. Everything runs on this machine, so
they need nginx and the servers of `make test-cluster`.
"""

import os
import shutil
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import sites
from benchmarks.measure import COLLECTOR, measure
from benchmarks.ratios import Comparison
from tests.support.network import Relay
from tests.support.servers import Crew, Servers

HOSTS, PAGES_PER_HOST = 50, 60
MANY_HOSTS, PAGES_AT_EACH = 256, 30  # as many origins as one worker visits at once
OTHERS_SECONDS = 0.25  # for which the other workers of a cluster at its ceiling keep the lock between turns


def rows(bench, folder):
    with _servers() as servers:
        yield from against_one_machine(bench, servers, folder / "few")


def lock(bench, folder):
    with _servers() as servers:
        yield the_lock(bench, servers, folder / "many")


@contextmanager
def _servers():
    if missing := [program for program in ("temporal", "weed") if not shutil.which(program)]:
        raise SystemExit(f"{' and '.join(missing)} not found: `make bench` installs them")
    with Servers(durable=True) as servers:
        servers.start()
        yield servers


def against_one_machine(bench, servers, folder):
    """The servers and the worker are no children of the command, so CPU time is the whole machine's."""
    pages = HOSTS * PAGES_PER_HOST
    with _sites(folder, HOSTS, PAGES_PER_HOST, seed=bench.seed) as run:
        works = {"Collecting": run, "`replay` of": ["replay"], "`audit` of": ["audit"]}
        works["`export` of"] = ["export", "dataset"]
        runs = {work: ([], []) for work in works}
        for turn in range(2 * bench.rounds):
            (place := folder / str(turn)).mkdir()
            settings = {} if turn % 2 else servers.new_collection()
            with Crew(settings, place) as crew:
                crew.bring_to(1 if settings else 0)
                for work in works if turn < 2 else ["Collecting"]:
                    runs[work][turn % 2].append(_measure(settings, works[work], place))
            sites.require_served(folder, pages)
    for work, sides in runs.items():
        yield Comparison(f"{work} {pages:,} pages on a cluster, one worker", "No cluster", *sides)


def the_lock(bench, servers, folder):
    """One worker is 2 ms from the database. We stand in for all others, and time our waits for the lock."""
    pages, held = MANY_HOSTS * PAGES_AT_EACH, []
    with _sites(folder, MANY_HOSTS, PAGES_AT_EACH, words=600, seed=bench.seed) as run:
        settings = servers.new_collection()
        url = settings["COLLECTOR_DATABASE_URL"]
        with Relay(servers.postgres_port) as relay:
            far = url.replace(f":{servers.postgres_port}/", f":{relay.port}/")
            with Crew(settings | {"COLLECTOR_DATABASE_URL": far}, folder) as crew:
                crew.bring_to(1)
                with _other_workers(url, held):
                    _measure(settings, run, folder)
            round_trip = _round_trip(far)
        sites.require_served(folder, pages)
    each = sum(held) / pages
    print(f"{len(held)} turns at the lock, of {1000 * median(held):.0f} ms in the median", file=sys.stderr)
    return (
        f"| The writer's lock, {1000 * round_trip:.1f} ms from the database: {1e6 * each:.0f} µs a page, "
        f"so at most {1 / each:,.0f} pages/s {'| ' * 8}|"
    )


@contextmanager
def _sites(folder, hosts, pages, **shape):
    """Gives the words that collect them."""
    sites.write_pages(folder, pages, **shape)
    folder.parent.chmod(0o755)  # for nginx
    with sites.nginx(folder, sites.addresses(hosts)) as origins:
        (seeds := folder / "seeds.txt").write_text("".join(f"{origin}/0.html\n" for origin in origins))
        yield ["run", seeds, "--policy", sites.write_policy(folder), "--depth", 5, "--no-extract"]


@contextmanager
def _other_workers(url, held):
    """The lock is fair, so whoever waited has one turn before we get it back."""
    import psycopg

    from collector.workspace.sql.postgres import WRITER_LOCK

    done = threading.Event()
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    def take_turns():
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(f"SELECT pg_advisory_lock({WRITER_LOCK})")
            while not done.wait(OTHERS_SECONDS):
                if database.execute(waiting).fetchone()[0]:
                    began = time.perf_counter()
                    database.execute(
                        f"SELECT pg_advisory_unlock({WRITER_LOCK}); SELECT pg_advisory_lock({WRITER_LOCK})"
                    )
                    held.append(time.perf_counter() - began)

    thread = threading.Thread(target=take_turns)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _round_trip(url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as database:
        times = []
        for _ in range(50):
            began = time.perf_counter()
            database.execute("SELECT 1")
            times.append(time.perf_counter() - began)
    return median(times)


def _measure(settings, words, place):
    before = _machine_cpu_seconds()
    run = measure("env", *map("=".join, settings.items()), *COLLECTOR, *words, cwd=place)
    return replace(run, cpu_seconds=_machine_cpu_seconds() - before, megabytes=0)


def _machine_cpu_seconds():
    user, nice, system, _idle, _waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")
