"""Time per page, memory and open files as a job grows, and how soon `log` and `--help` answer."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import sites
from benchmarks.measure import COLLECTOR, measure
from collector.ledger.events import Intent, Reply, new_id, request_fields
from collector.values import Outcome, Role
from collector.workspace.core import Workspace

# hosts, and pages on each
CRAWLS = {
    "10k-pages": (50, 200),
    "100k-pages": (50, 2000),
    "10k-hosts": (10_000, 10),
}


def crawl(name):
    hosts, per_host = CRAWLS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sites.write_pages(folder, per_host, words=1000)
        with sites.nginx(folder, sites.addresses(hosts)) as origins:
            (folder / "seeds.txt").write_text("".join(f"{origin}/0.html\n" for origin in origins))
            words = ("run", "seeds.txt", "--policy", sites.write_policy(folder), "--depth", 9, "--no-extract")
            run = measure(*COLLECTOR, *words, cwd=folder)
            fetching, pages = sites.seconds_busy(folder), hosts * per_host
            sites.require_served(folder, pages)
    print(
        f"{name:<11}{run.seconds:7.1f} s{1000 * run.seconds / pages:7.2f} ms a page"
        f"{1000 * fetching / pages:7.2f} while fetching"
        f"{1000 * run.cpu_seconds / pages:7.2f} CPU ms a page"
        f"{run.megabytes:6.0f} MB{run.open_files:5} open files"
    )


def first_line_seconds(*words, cwd=None):
    def once():
        started = time.perf_counter()
        with subprocess.Popen([*COLLECTOR, *words], cwd=cwd, stdout=subprocess.PIPE) as process:
            if not process.stdout.readline():
                raise SystemExit(f"{words} printed nothing")
            seconds = time.perf_counter() - started
            process.kill()
        return seconds

    return median(once() for _ in range(7))


def answers():
    """The ledger is written directly, and the host that is asked for appears only at its end."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch) / "collection", create=True)
        for host in range(500):
            with workspace.write() as transaction:
                for number in range(1000):
                    url = f"http://host{host}.localhost/{number}"
                    intent = Intent(
                        job="j",
                        id=new_id(),
                        url=url,
                        identity="main",
                        role=Role.PAGE,
                        policy="0" * 64,
                        addresses=(),
                    )
                    transaction.log(
                        intent, Reply(**request_fields(intent), outcome=Outcome.FETCHED, sent=True)
                    )
        workspace.close()
        seconds = first_line_seconds("log", "--host", "host499.localhost", cwd=scratch)
    print(f"log --host on 1,000,000 events: first row after {seconds:.2f} s")
    print(f"--help: {first_line_seconds('--help'):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(CRAWLS)} or answers; default: all"
    )
    for part in parser.parse_args().parts or [*CRAWLS, "answers"]:
        answers() if part == "answers" else crawl(part)
