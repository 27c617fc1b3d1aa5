"""Generated odd replies go to our client and to Chromium. COLLECTOR_TEST_REPLIES sets how many."""

import asyncio
import hashlib
import os
import re
from collections import Counter
from contextlib import closing, nullcontext

from playwright.async_api import async_playwright

from collector.crawl.browser.proxy import as_read
from collector.crawl.wire.client import Client
from collector.crawl.wire.exchange import Exchange, Request
from collector.errors import UnreadablePage
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from tests.support.chromium import chromium  # noqa: F401
from tests.support.odd_replies import odd_reply
from tests.support.web import page

COUNT = int(os.environ.get("COLLECTOR_TEST_REPLIES", 200))
LIMIT = 100_000
# The only causes for which we may fail a reply. Chromium shows something for most of them.
LISTED = [
    re.compile(f"{reason}: {detail}")
    for reason, detail in (
        ("malformed-http", "the response has no status line"),  # it may not be HTTP
        ("malformed-http", "the status line has no code"),  # Chromium takes `HTTP/1.1 Forbidden` for a 200
        ("malformed-http", "the head is over 256 KiB"),
        ("malformed-http", "interim responses without end"),
        ("malformed-http", "the response states two lengths"),
        ("malformed-http", "the body is longer than its Content-Length"),  # Chromium cuts the page there
        ("malformed-http", "the chunk framing is broken"),
        ("reset", "the server hung up before it had answered"),
        ("cut-short", "the server hung up inside the body"),
        ("bad-coding", "the .+ stream is cut short"),
        ("bad-coding", "the body is not valid .+"),
        ("unknown-coding", ".+"),
    )
]
FETCH = """paths => Promise.all(paths.map(async path => {
    try {
        const response = await fetch(path, {cache: "no-store"});
        return [response.status, String.fromCharCode(...new Uint8Array(await response.arrayBuffer()))];
    } catch { return null; }
}))"""


async def our_reading(client, origin, seed):
    """(status, page) or the failure in words, and the exchange."""
    exchange = Exchange()
    request = Request(f"{origin}/{seed}", (), f"identity {seed}", ("127.0.0.1",), 30, LIMIT)
    await client.send(request, exchange, nullcontext())
    if exchange.failure:
        return f"{exchange.failure.reason}: {exchange.failure.detail}", exchange
    head, body, is_whole = parse_response(exchange.response.read())
    assert (head, hashlib.sha256(body).hexdigest(), is_whole) == (exchange.head, exchange.sha256, True), seed
    try:
        return (head.status, decode_body(head, body, LIMIT)), exchange
    except UnreadablePage as problem:
        return str(problem), exchange


async def readings(program, replies):
    """For each reply: ours, Chromium's, and Chromium's of what a browser identity hands it."""
    served = {"/": page(head='<link rel=icon href="data:,">')}
    served |= {f"/{seed}": reply.data for seed, reply in enumerate(replies)}

    async def serve(reader, writer):
        with closing(writer):
            if line := await reader.readline():
                await reader.readuntil(b"\r\n\r\n")
                writer.write(served[line.split()[1].decode()])

    async with await asyncio.start_server(serve, "127.0.0.1") as server, async_playwright() as playwright:
        origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        browser = await playwright.chromium.launch(
            executable_path=program,
            args=["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        tab = await browser.new_page()
        await tab.goto(origin)

        async def fetch(paths):
            found = []
            for at in range(0, len(paths), 200):
                found += await tab.evaluate(FETCH, paths[at : at + 200])
            return {
                path: each and (each[0], each[1].encode("latin-1"))
                for path, each in zip(paths, found, strict=True)
            }

        ours = []
        with closing(Client()) as client:
            for seed, reply in enumerate(replies):
                reading, exchange = await our_reading(client, origin, seed)
                assert reply.data.startswith(exchange.interim + exchange.response.read()), seed
                ours.append(reading)
                if not isinstance(reading, str):
                    served[f"/relayed/{seed}"] = as_read(exchange.response)
        theirs = await fetch(list(served)[1:])
        await browser.close()
    return [(each, theirs[f"/{seed}"], theirs.get(f"/relayed/{seed}")) for seed, each in enumerate(ours)]


def test_we_read_what_chromium_reads_or_give_a_listed_reason(chromium):  # noqa: F811
    replies, tally, wrong = [odd_reply(seed) for seed in range(COUNT)], Counter(), []
    for seed, (ours, theirs, relayed) in enumerate(asyncio.run(readings(chromium, replies))):
        reply = replies[seed]
        meant = (reply.status, reply.page)
        if isinstance(ours, str):
            is_right = reply.faults and any(listed.fullmatch(ours) for listed in LISTED)
        else:
            is_right = ours == relayed == meant
        if not is_right:
            wrong.append((seed, reply.faults, str(ours)[:80], str(theirs)[:40]))
        in_chromium = "fails" if theirs is None else "reads the page" if theirs == meant else "misreads"
        tally[in_chromium, ours if isinstance(ours, str) else "read"] += 1
    print(*(f"{count:6} Chromium {key[0]}; we: {key[1]}" for key, count in sorted(tally.items())), sep="\n")
    assert wrong == []
    assert tally["reads the page", "read"] > COUNT / 2
