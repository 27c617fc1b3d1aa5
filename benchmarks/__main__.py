"""Whole commands against other tools, on freshly seeded inputs. It prints a table."""

import argparse
import importlib
import os
import random
import tempfile
from pathlib import Path

from benchmarks.ratios import CHECKOUT, HEADING, Bench, compile_all

# Each is a function that takes the `Bench` and an empty folder, and yields a `Comparison` for each row.
ROWS = {
    "crawl": "crawl:against_crawlers",
    "replay": "replay:against_trafilatura",
    "corpus": "corpus:against_datatrove",
    "refresh": "refresh:rows",
    "pictures": "pictures:against_img2dataset",
    "cluster": "cluster:rows",
    "lock": "cluster:lock",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; default: all")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--rounds", type=int, default=3, help="the longest rows run once")
    parser.add_argument("--pages", type=Path, help="a folder of real pages to replay; default: the manuals")
    parser.add_argument("--peer-python", type=Path, default=CHECKOUT / ".venv-peers/bin/python")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"there is no row {', '.join(unknown)}")
    compile_all(CHECKOUT / "collector")
    print(f"Seed {given.seed}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.\n\n{HEADING}")
    failed = False
    with tempfile.TemporaryDirectory() as shared:
        os.environ["XDG_CONFIG_HOME"] = f"{shared}/config"  # for the signing key
        bench = Bench(given.seed, given.rounds, given.peer_python.absolute(), given.pages)
        for name in given.rows or ROWS:
            module, function = ROWS[name].split(":")
            comparisons = getattr(importlib.import_module(f"benchmarks.{module}"), function)
            with tempfile.TemporaryDirectory() as folder:
                try:
                    for comparison in comparisons(bench, Path(folder)):
                        print(comparison, flush=True)
                except SystemExit as failure:  # the other rows are still worth having
                    print(f"{name} failed: {failure}", flush=True)
                    failed = True
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
