"""Take pages through `replay FILE` and `export`, and print what each page costs.

Usage, from the checkout: python -m benchmarks.corpus [COUNT | FOLDER]...

A folder gives real pages, as `--pages` does. A generated page has 300 words in about 3 KB. There are 20 to a
site, and one in twenty is a near-duplicate. Each WARC file holds up to 30,000, as Common Crawl's do.

`against_datatrove` is the row `corpus` of `python -m benchmarks`.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.accuracy import POLICY, pack
from benchmarks.measure import COLLECTOR, Measured, measure
from benchmarks.ratios import Comparison
from benchmarks.replay import ENDED, MANUALS, chosen
from tests.support.datasets import altered, prose

PAGES_A_SITE, PAGES_A_FILE = 20, 30_000
FEWEST_REAL_PAGES = 100
REPLAY = ("replay", "archives", "--schema", "document", "--policy", "policy.yaml")


def against_datatrove(bench, folder):
    bodies = chosen(bench.pages or MANUALS, bench.seed)
    if len(bodies) < FEWEST_REAL_PAGES:
        raise SystemExit(f"{len(bodies)} pages were found, and {FEWEST_REAL_PAGES} are needed: give --pages")
    prepare(folder)
    pack_real(bodies, folder)
    peer = Path(__file__).with_name("peer_datatrove.py").absolute()
    export = ("--format", "parquet", "--min-words", 50, "--max-repetition", 0.3)
    ours, theirs = [], []
    for turn in range(bench.rounds):
        theirs.append(measure(bench.datatrove_python, peer, "archives", f"theirs{turn}", cwd=folder))
        steps = [
            measure(*COLLECTOR, *words, "-w", turn, cwd=folder, statuses=ENDED)
            for words in (REPLAY, ("export", f"ours{turn}", *export))
        ]
        seconds, cpu_seconds = sum(each.seconds for each in steps), sum(each.cpu_seconds for each in steps)
        ours.append(Measured(seconds, cpu_seconds, max(each.megabytes for each in steps), 0))
    rows = [
        sum(pq.read_metadata(file).num_rows for file in (folder / side).rglob("*.parquet"))
        for side in ("ours0", "theirs0")
    ]
    if not all(rows):
        raise SystemExit(f"a corpus is empty: we wrote {rows[0]} rows, and datatrove {rows[1]}")
    work = f"From a WARC of {len(bodies)} real pages to a corpus ({rows[0]} rows, theirs {rows[1]})"
    yield Comparison(work, "datatrove", ours, theirs)


def prepare(folder):
    (folder / "archives").mkdir()
    (folder / "policy.yaml").write_text(POLICY, encoding="utf-8")


def pack_real(bodies, folder):
    pages = ((f"https://site-{n}.example/", body) for n, body in enumerate(bodies))
    pack(pages, folder / "archives" / "pages.warc.gz", {"WARC-Identified-Payload-Type": "text/html"})
    return len(bodies)


def pack_generated(count, folder):
    for start in range(0, count, PAGES_A_FILE):
        numbers = range(start, min(count, start + PAGES_A_FILE))
        pack(map(page, numbers), folder / "archives" / f"{start:09}.warc.gz")
    return count


def page(number):
    words = (altered(prose(number - 1, 300), 2) if number % 20 == 19 else prose(number, 300)).split()
    text = "".join(f"<p>{' '.join(words[at : at + 50]).capitalize()}.</p>" for at in range(0, 300, 50))
    if number % 10 == 0:
        text += f"<p>For more about this story, write to desk{number}@example.org.</p>"
    menu = "".join(f'<li><a href="/section/{n}">Section {n}</a></li>' for n in range(20))
    title = prose(f"title {number}", 6)
    html = (
        f"<!doctype html><title>{title}</title><nav><ul>{menu}</ul></nav><main><h1>{title}</h1>{text}</main>"
    )
    return f"https://site{number // PAGES_A_SITE}.example/story-{number}", html.encode()


def bytes_in(folder, pattern="*"):
    return sum(file.stat().st_size for file in folder.rglob(pattern) if file.is_file())


def costs(pages):
    """Each is a figure and its name."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["XDG_CONFIG_HOME"] = f"{scratch}/config"
        prepare(folder)
        if pages.isdecimal():
            count = pack_generated(int(pages), folder)
        else:
            count = pack_real(chosen(Path(pages), seed=0), folder)
        export = ("export", "dataset", "--format", "parquet", "--shard-rows", 10_000)
        for words in (REPLAY, export):
            run = measure(*COLLECTOR, *words, cwd=folder, statuses=ENDED)
            yield f"`{words[0]}`: CPU ms a page", 1000 * run.cpu_seconds / count
            yield f"`{words[0]}`: wall ms a page", 1000 * run.seconds / count
            yield f"`{words[0]}`: peak MB, with workers", run.megabytes
        for name, place, pattern in (
            ("The WARC files given", "archives", "*"),
            ("The workspace's archive", "collection/warc", "*"),
            ("The workspace's database", "collection", "ledger.sqlite*"),
            ("The export", "dataset", "*"),
        ):
            yield f"{name}: KB a page", bytes_in(folder / place, pattern) / 1000 / count
        rows = json.loads((folder / "dataset" / "manifest.json").read_bytes())["rows"]
        yield "Rows for 100 pages", 100 * rows / count


def main(sizes):
    columns = [dict(costs(pages)) for pages in sizes]
    print(f"| Pages | {' | '.join(sizes)} |\n|---|{'---|' * len(sizes)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.1f}' for column in columns)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["3000", "30000"])
