"""The rows of `python -m benchmarks` for a refresh that finds nothing changed, against the first run."""

import shutil

from benchmarks import sites
from benchmarks.measure import COLLECTOR, measure
from benchmarks.ratios import Comparison

PAGES = 2000


def rows(bench, folder):
    """The pages are those of the crawl's rows. A sitemap lists them, with dates."""
    sites.write_pages(folder, PAGES, seed=bench.seed)
    policy = sites.write_policy(folder)
    first, fetching, sparing = [], [], []
    with sites.nginx(folder, sites.addresses(1)) as [origin]:
        entries = (
            f"<url><loc>{origin}/{n}.html</loc><lastmod>2020-01-01</lastmod></url>" for n in range(PAGES)
        )
        (folder / "www" / "sitemap.xml").write_text(f"<urlset>{''.join(entries)}</urlset>")
        for _ in range(bench.rounds):
            shutil.rmtree(folder / "collection", ignore_errors=True)
            first.append(measure(*COLLECTOR, "run", f"{origin}/sitemap.xml", "--policy", policy, cwd=folder))
            sites.require_served(folder, PAGES)
            sparing.append(measure(*COLLECTOR, "refresh", cwd=folder))
            sites.require_served(folder, 3)  # those that stand for the rest
            fetching.append(measure(*COLLECTOR, "refresh", "--full", cwd=folder))
            sites.require_served(folder, PAGES)
    yield Comparison(f"`refresh --full`, {PAGES:,} unchanged pages", "the first run", fetching, first)
    yield Comparison(f"`refresh`, {PAGES:,} pages spared", "the first run", sparing, first)
