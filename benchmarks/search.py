"""How searching, sorting and paging in the service grow from 10,000 to 100,000 records.

Usage, from the checkout: python -m benchmarks.search [SIZE...]

Each figure is the CPU time of one request to the real service over loopback, client included. The records
are those of `benchmarks.export`, each with one request in the log.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.export import entries
from collector.collection import Collection
from collector.ledger.events import Intent, Reply, request_fields
from collector.web.offer import Offer
from tests.support.datasets import Stocked
from tests.support.service import serving


def stock(folder, count):
    stocked = Stocked(folder)
    job = stocked.job(entries(count))
    with stocked.workspace.read() as ledger:
        stocked.log(
            *(Intent(**request_fields(e), policy="", addresses=()) for e in ledger.stream(Reply, job))
        )
    stocked.workspace.close()
    return job


def measure(count):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = f"{scratch}/config"
        job = f"/jobs/{stock(Path(scratch), count)}"
        with (
            Collection(f"{scratch}/collection") as collection,
            serving(collection, Offer.load((), (), (), {})) as api,
        ):

            def seconds(path, **query):
                began = time.process_time()
                with api.stream("GET", path, params=query) as answer:
                    answer.raise_for_status()
                    sum(map(len, answer.iter_bytes()))
                return time.process_time() - began

            seconds("/new")
            yield "The first page of records", seconds(f"{job}/records")
            yield "A search that one record matches", seconds(f"{job}/records", q="desk1230@")
            yield "A search that nearly all match", seconds(f"{job}/records", q="ound")
            yield "A search for part of every URL", seconds(f"{job}/records", q="story")
            yield "Sorting by a field", seconds(f"{job}/records", sort="-title")
            [last] = api.read(f"{job}/records", sort="title", limit=1)["items"]
            yield "The last page of that order", seconds(f"{job}/records", sort="-title", before=last["id"])
            yield "A search of the log that one row matches", seconds("/log", q="story-1230")
            yield "The job's page, with fill rates", seconds(job)
            yield "The same page again", seconds(job)
            for kind in ("csv", "jsonl"):
                began = time.process_time()
                with api.stream("GET", f"/api{job}/records.{kind}") as answer:
                    answer.raise_for_status()
                    yield f"A download of all as {kind}, until it starts", time.process_time() - began
                    next(answer.iter_lines())
                    yield f"A download as {kind}, until its first line", time.process_time() - began


def main(sizes):
    columns = [dict(measure(count)) for count in sizes]
    print(f"{'CPU s':45}" + "".join(f"{count:9,}" for count in sizes))
    for name in columns[0]:
        print(f"{name:45}" + "".join(f"{column[name]:9.2f}" for column in columns))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
