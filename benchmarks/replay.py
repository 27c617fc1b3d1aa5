"""A first `replay FILE`, import included, and a second with another schema, against a trafilatura loop.

The pages are the `*.html` or `*.html.gz` files under `--pages`. The default is the manuals that are
installed on this machine, such as those of Debian's python3-doc and postgresql-doc.
"""

import gzip
import random
from pathlib import Path

from benchmarks.accuracy import POLICY, pack
from benchmarks.measure import COLLECTOR, measure
from benchmarks.ratios import Comparison

MANUALS = Path("/usr/share/doc")
FEWEST_PAGES, MOST_PAGES = 300, 500
SMALLEST_PAGE = 10_000  # bytes of a manual's page: the rest are mostly stubs
ENDED = (0, 3)  # among real pages there may be a shell, which leaves the job incomplete


def chosen(folder, seed):
    """The pages' bodies."""
    plain = (
        file for file in folder.rglob("*.html") if file.is_file() and file.stat().st_size > SMALLEST_PAGE
    )
    files = sorted([*plain, *folder.rglob("*.html.gz")])
    sample = random.Random(seed).sample(files, min(len(files), MOST_PAGES))
    return [
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in sample
    ]


def against_trafilatura(bench, folder):
    bodies = chosen(bench.pages or MANUALS, bench.seed)
    if len(bodies) < FEWEST_PAGES:
        raise SystemExit(f"{len(bodies)} pages were found, and {FEWEST_PAGES} are needed: give --pages")
    (folder / "pages").mkdir()
    for number, body in enumerate(bodies):
        (folder / "pages" / f"{number}.html.gz").write_bytes(gzip.compress(body))
    pack(((f"https://site-{n}.example/", body) for n, body in enumerate(bodies)), folder / "pages.warc.gz")
    (folder / "policy.yaml").write_text(POLICY, encoding="utf-8")
    replays = {
        "The first `replay FILE`, as `article`": ("pages.warc.gz", "--schema", "article"),
        "A second `replay`, as `product`": ("--schema", "product"),
        "A later `replay`, as `article`": ("--schema", "article"),
    }
    loop = (bench.peer_python, Path(__file__).with_name("peer_trafilatura.py").absolute(), "pages")
    ours, theirs = {work: [] for work in replays}, []
    for turn in range(bench.rounds):
        theirs.append(measure(*loop, cwd=folder))
        for work, words in replays.items():
            command = (*COLLECTOR, "replay", *words, "--policy", "policy.yaml", "-w", turn)
            ours[work].append(measure(*command, cwd=folder, statuses=ENDED))
    measure(*COLLECTOR, "audit", "-w", 0, cwd=folder)
    for work, runs in ours.items():
        yield Comparison(f"{work}, {len(bodies)} real pages", "trafilatura", runs, theirs)
