"""How long a list of pictures takes when most of its hosts are dead or slow, under the default policy.

The collector runs with a resolver that is made up, and every host that resolves lies on loopback.
"""

import argparse
import asyncio
import resource
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from benchmarks import sites
from benchmarks.measure import measure
from tests.support.pictures import saved, scene

# Of every ten hosts. A `late` one answers after SECONDS, and a `stalling` one stops that long in its body.
KINDS = ("live", "live", "live", "late", "stalling", "silent", "silent", "closed", "unknown", "unanswered")
SECONDS = 10  # also how long the resolver waits for an `unanswered` name
OPEN, CLOSED = "127.90.0.1", "127.90.0.2"
PICTURE = saved(scene(1, (64, 64)))


def look_up(host, *_, **__):
    if host.startswith(b"unanswered"):
        time.sleep(SECONDS)
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
    if host.startswith(b"unknown"):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (CLOSED if host.startswith(b"closed") else OPEN, 0))]


def collect(*arguments):
    from collector.cli import main

    socket.getaddrinfo, sys.argv[1:] = look_up, arguments
    sys.exit(main())


async def run(hosts, folder):
    served = Counter()

    async def answer(reader, writer):
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                if b"silent" in head:
                    continue
                body = PICTURE if b".jpg" in head else b""
                await asyncio.sleep(SECONDS * (b"late" in head))
                writer.write(
                    b"HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n" % (200 if body else 404, len(body))
                )
                await asyncio.sleep(SECONDS * bool(body and b"stalling" in head))
                writer.write(body)
                served[round(time.monotonic() - began)] += bool(body)

    async with await asyncio.start_server(answer, OPEN, 0, backlog=4096) as server:
        port, began = server.sockets[0].getsockname()[1], time.monotonic()
        rows = (f"http://{KINDS[n % 10]}.host{n}.test:{port}/a.jpg,A picture" for n in range(hosts))
        (folder / "list.csv").write_text("\n".join(["url,caption", *rows]))
        policy = sites.write_policy(folder, pace={})
        code = "import sys; from benchmarks.dead_hosts import collect; collect(*sys.argv[1:])"
        command = "run", folder / "list.csv", "--schema", "image", "--policy", policy, "-w", folder / "w"
        cost = await asyncio.to_thread(measure, sys.executable, "-c", code, *command, cwd=Path.cwd())
    print(f"{hosts:,} hosts gave {served.total():,} of {hosts // 2:,} pictures, the last at {max(+served)} s")
    print(f"{cost.seconds:.0f} s in all, {cost.cpu_seconds:.0f} CPU s, {cost.megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="?", default=20_000)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(parser.parse_args().hosts, Path(folder)))


if __name__ == "__main__":
    main()
