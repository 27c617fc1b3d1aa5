"""The collector against Scrapy and wget, in turn, on 3,000 link-heavy pages across 50 hosts."""

import tempfile
from pathlib import Path

from benchmarks import sites
from benchmarks.measure import COLLECTOR, measure
from benchmarks.ratios import Comparison

HOSTS, PAGES_PER_HOST = 50, 60
SCRAPY = Path(__file__).with_name("peer_scrapy.py").absolute()
WGET = ("wget", "-q", "-r", "-l5", "--compression=gzip", "--delete-after", "--warc-file=crawl", "-i")


def against_crawlers(bench, folder):
    sites.write_pages(folder, PAGES_PER_HOST, seed=bench.seed)
    seeds, policy = folder / "seeds.txt", sites.write_policy(folder)
    commands = {
        "collector": (*COLLECTOR, "run", seeds, "--policy", policy, "--depth", 5, "--no-extract"),
        "Scrapy, tuned": (bench.peer_python, SCRAPY, seeds),
        "wget": (*WGET, seeds),
    }
    runs = {crawler: [] for crawler in commands}
    with sites.nginx(folder, sites.addresses(HOSTS)) as origins:
        seeds.write_text("".join(f"{origin}/0.html\n" for origin in origins))
        for _ in range(bench.rounds):
            for crawler, command in commands.items():
                with tempfile.TemporaryDirectory() as scratch:
                    runs[crawler].append(measure(*command, cwd=Path(scratch)))
                sites.require_served(folder, HOSTS * PAGES_PER_HOST, crawler)
    for peer in ("Scrapy, tuned", "wget"):
        yield Comparison("Collecting 3,000 pages", peer, runs["collector"], runs[peer])
