"""Time each feature through the command line, Python, the service and MCP, on a small and a large input.

Usage, from the checkout: python -m benchmarks.wide [PAGES...]

Each figure is the CPU time of this process and all below it, the servers included. Python, the service
and MCP run in this process, so they pay for each import only once. A page is a thread of ten posts, and
there are as many pictures as pages.
"""

import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, chdir, closing
from pathlib import Path

from mcp import Client

from benchmarks import sites
from benchmarks.measure import COLLECTOR, cpu_seconds_with_children
from benchmarks.ratios import CHECKOUT, compile_all
from collector.collection import Collection
from collector.mcp.server import Tools, server_of
from collector.web.offer import Offer
from tests.support.archives import Capture, common_crawl
from tests.support.datasets import prose
from tests.support.pictures import saved
from tests.support.service import serving
from tests.support.web import Web, reply

HOSTS, POSTS = 10, 10
POLL_SECONDS = 0.5
EXTRACTOR = "def read(page):\n    return {'title': page.blocks[0].text, 'text': list(page.blocks[1:])}\n"


class Door:
    """A way in. It has a method for each feature that it offers."""

    def posts(self, urls):
        self.run(urls, "post")

    def pictures(self, urls):
        self.run(urls, "image")


class CommandLine(Door):
    name = "Command line"

    def __init__(self, workspace, _stack):
        self._workspace = workspace

    def _call(self, *words):
        command = [*COLLECTOR, *map(str, words), "-w", self._workspace]
        ended = subprocess.run(command, capture_output=True, text=True)
        if ended.returncode:
            raise SystemExit(f"{words[0]} ended with {ended.returncode}:\n{ended.stdout}{ended.stderr}")

    def run(self, urls, schema):
        self._call("run", *urls, "--schema", schema, "--policy", "policy.yaml")

    def archived(self, urls):
        self._call("run", *urls, "--from", "stand-in", "--policy", "policy.yaml")

    def refresh(self):
        self._call("refresh")

    def extractor(self):
        self._call("replay", "--schema", "article", "--extractor", "own_reader:read")

    def export(self, kind):
        self._call("export", f"{self._workspace}-{kind}", "--format", kind)


class Python(Door):
    name = "Python"

    def __init__(self, workspace, stack):
        self._workspace, self._collection = workspace, stack.enter_context(Collection(workspace))

    def run(self, urls, schema):
        require(self._collection.run(urls, schema=schema, policy="policy.yaml").complete)

    def archived(self, urls):
        require(self._collection.run(urls, archive="stand-in", policy="policy.yaml").complete)

    def refresh(self):
        require(self._collection.refresh().complete)

    def extractor(self):
        require(self._collection.replay(schema="article", extractor="own_reader:read").complete)

    def export(self, kind):
        self._collection.export(f"{self._workspace}-{kind}", formats=[kind])


class Service(Door):
    name = "Service"

    def __init__(self, workspace, stack):
        collection = stack.enter_context(Collection(workspace)).create()
        self._api = stack.enter_context(serving(collection, Offer.load(["policy.yaml"], (), (), {})))

    def _start(self, path, **body):
        self._job = f"/jobs/{self._api.order(path, **body)['id']}"
        self._wait(self._job)

    def _wait(self, path):
        while (state := self._api.read(path)["state"]) == "running":
            time.sleep(POLL_SECONDS)
        require(state == "done")

    def run(self, urls, schema):
        self._start("/jobs", seeds=urls, schema=schema)

    def archived(self, urls):
        self._start("/jobs", seeds=urls, archive="stand-in")

    def refresh(self):
        self._start(f"{self._job}/refresh")

    def export(self, kind):
        self._api.order(f"{self._job}/export", formats=[kind])
        self._wait(f"{self._job}/export")

    def search(self):
        require(self._api.read(f"{self._job}/records", q="Member1x3")["items"])


class Mcp:
    name = "MCP"

    def __init__(self, workspace, stack):
        self._collection = stack.enter_context(Collection(workspace))

    def posts(self, urls):
        asyncio.run(self._extract_each(urls))

    async def _extract_each(self, urls):
        tools = Tools(self._collection, "policy.yaml")
        async with Client(server_of(tools)) as client:
            for url in urls:
                require(not (await client.call_tool("extract", {"url": url, "schema": "post"})).is_error)
        await tools.session.close()


def require(succeeded):
    if not succeeded:
        raise SystemExit("a step did not finish its work")


def thread(number, chance):
    posts = "".join(
        f'<article class="post" id="post-{n}"><a class="username" href="/members/{n}">Member{number}x{n}</a>'
        f'<time datetime="2026-03-{n + 1:02}T10:00">March {n + 1}, 2026</time>'
        f'<div class="post-body"><p>{prose(chance.random(), 60).capitalize()}.</p></div></article>'
        for n in range(POSTS)
    )
    title = prose(chance.random(), 6)
    return f"<!doctype html><html lang=en><title>{title}</title><main><h1>{title}</h1>{posts}</main>"


def steps(pages, pictures, archived):
    """Each is a feature, the method of a door that has it, and that method's arguments."""
    yield "`run --schema post`", "posts", [pages]
    yield "Searching the records", "search", []
    for kind in ("jsonl", "parquet", "csv", "markdown", "text"):
        yield f"`export --format {kind}`", "export", [kind]
    yield "`refresh`", "refresh", []
    yield "`replay --extractor`", "extractor", []
    yield "`run --from`", "archived", [archived]
    yield "`run --schema image`", "pictures", [pictures]
    for kind in ("imagefolder", "webdataset"):
        yield f"`export --format {kind}`", "export", [kind]


def timings(count):
    """Yield each feature's name, a door's name and the CPU seconds."""
    chance = random.Random()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), closing(Web()) as web:
        os.environ["XDG_CONFIG_HOME"] = f"{scratch}/config"
        (served := Path(scratch, "www", "threads")).mkdir(parents=True)
        captures = []
        for number in range(count):
            (served / f"{number}.html").write_text(html := thread(number, chance))
            captures.append(
                Capture(f"https://site{number % HOSTS}.example/threads/{number}", reply(200, html))
            )
            (served / f"{number}.jpg").write_bytes(saved(chance.random()))
        Path("own_reader.py").write_text(EXTRACTOR)
        archives = {"stand-in": common_crawl(web, captures)[1]}
        sites.write_policy(Path(scratch), scope={"private_addresses": ["127.0.0.0/8"]}, archives=archives)
        with sites.nginx(Path(scratch), sites.addresses(HOSTS)) as origins:
            pages, pictures = (
                [f"{origins[n % HOSTS]}/threads/{n}.{ending}" for n in range(count)]
                for ending in ("html", "jpg")
            )
            for kind in DOORS:
                with ExitStack() as stack:
                    door = kind(kind.__name__, stack)
                    for feature, method, arguments in steps(pages, pictures, [each.url for each in captures]):
                        if hasattr(door, method):
                            before = cpu_seconds_with_children(os.getpid())
                            getattr(door, method)(*arguments)
                            yield feature, door.name, cpu_seconds_with_children(os.getpid()) - before


DOORS = (CommandLine, Python, Service, Mcp)


def main(sizes):
    compile_all(CHECKOUT / "collector")
    cells = {feature: defaultdict(list) for feature, *_ in steps([], [], [])}
    for count in sizes:
        for feature, door, seconds in timings(count):
            cells[feature][door].append(f"{seconds:.2f}")
    names = [door.name for door in DOORS]
    print(f"| CPU s for {' / '.join(map(str, sizes))} | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for feature, by_door in cells.items():
        print(f"| {feature} | {' | '.join(' / '.join(by_door[name]) for name in names)} |")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10, 200])
