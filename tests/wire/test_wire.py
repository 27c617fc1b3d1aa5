"""What crosses the wire is what is archived, and each way to fail has a name."""

import bz2
import gzip
import hashlib
import select
import socket
import subprocess
import sys
import time
import zlib
from contextlib import ExitStack

import pytest

from collector.http.codings import zstd
from tests.support.chromium import chromium  # noqa: F401
from tests.support.crawls import crawl, endings, page_rows, warc_records
from tests.support.policies import policy_file
from tests.support.web import html, in_turn, page, reply, text, then_hang_up

BODY = html().encode()
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n9;x=1\r\n%s\r\n%x\r\n%s\r\n0\r\nSum: 1\r\n\r\n" % (
    BODY[:9],
    len(BODY) - 9,
    BODY[9:],
)
ODD_RESPONSES = {
    "/chunks-and-trailer": OK + CHUNKED,
    "/spacing": OK + b"X-A:b\r\nX-Folded: one\r\n  two\r\n" + SIZED,
    "/latin-1": OK + b"X-Name: caf\xe9\r\n" + SIZED,
    "/lf-only": b"HTTP/1.1 200 OK\nContent-Type: text/html\nContent-Length: %d\n\n%s" % (len(BODY), BODY),
    "/until-close": b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + BODY,
    "/space-in-name": OK + b"X Name: 1\r\n" + SIZED,
    "/space-before-colon": OK + SIZED.replace(b":", b" :", 1),
    "/empty-name": OK + b": 1\r\n" + SIZED,
    "/no-colon": OK + b"nothing here\r\n" + SIZED,
    "/second-status": OK + OK + SIZED,
    "/blank-line-first": b"\r\n" + OK + SIZED,
    "/chunked-twice": OK + b"Transfer-Encoding: chunked\r\n" + CHUNKED,
    "/identity": OK + b"Transfer-Encoding: identity\r\n" + SIZED,
    "/long-head": OK + b"X-Long: %s\r\n" % (b"x" * 200_000) + SIZED,
    **{
        f"/{label}": OK + b"Content-Encoding: %s\r\n" % label.encode() + SIZED
        for label in ("aws-chunked", "binary", "utf8", "ISO-8859-1")
    },
}


def blocks(collection, url, kind):
    return [block for headers, block in warc_records(collection, url) if headers["WARC-Type"] == kind]


def test_requests_and_responses_are_archived_byte_for_byte(web, collection):
    site = web.site({path: then_hang_up(response) for path, response in ODD_RESPONSES.items()})
    crawl(collection, map(site.url, ODD_RESPONSES), extract=True, pace={"delay_seconds": 0.02})

    for hit in site.page_hits:
        assert blocks(collection, hit.url, "request") == [hit.raw]
        assert blocks(collection, hit.url, "response") == [ODD_RESPONSES[hit.path]]
    assert [row.sha256 for row in page_rows(collection, outcome="fetched")] == [
        hashlib.sha256(BODY).hexdigest()
    ] * len(ODD_RESPONSES)
    assert [record.data["title"] for record in collection.records()] == ["Lifeboat news"] * len(ODD_RESPONSES)
    archives = (collection.path / "warc").iterdir()
    subprocess.run([sys.executable, "-m", "warcio.cli", "check", *archives], check=True)
    assert collection.audit().findings == []


def test_a_bad_header_on_every_answer_hides_neither_the_site_nor_its_rules(web, collection):
    def odd(response):
        return response.replace(b"\r\n", b"\r\nBad Header\r\nContent-Encoding: utf8\r\n", 1)

    site = web.site(
        {
            "/robots.txt": odd(text("User-agent: *\nDisallow: /private\n")),
            "/reserved": odd(page(headers={"TDM-Reservation ": 1})),
            "*": odd(page()),
        }
    )
    crawl(collection, map(site.url, ("/", "/private", "/reserved")), extract=True)
    assert endings(collection, site)["/private"] == ("denied", "robots")
    assert [record.url for record in collection.records()] == [site.url()]


def test_a_browser_identity_gets_odd_replies_too(web, collection, chromium):  # noqa: F811
    script = gzip.compress(b"document.title = document.querySelector('h1').textContent = 'Ran'")[:-8]
    coded_page = gzip.compress(html(body="<script src=/a.js></script>").encode())
    site = web.site(
        {
            "/": then_hang_up(b"\r\n" + OK + b"no colon\r\nContent-Encoding: utf8\r\n\r\n" + coded_page),
            "/a.js": reply(
                200, script, {"Content-Type": "text/javascript", "Content-Encoding": "gzip", "": 1}
            ),
        }
    )
    declare = {"reader": {"client": "browser", "token": "CollectorBot"}}
    crawl(
        collection,
        site.url(),
        declare=declare,
        identities=["reader"],
        extract=True,
        browser={"quiet_seconds": 0.1},
    )
    assert [record.data["title"] for record in collection.records()] == ["Ran"]


def test_interim_heads_and_surplus_bytes_stay_out_of_the_response(web, collection):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
    site = web.site({"/hinted": hints + page(), "/surplus": page() + reply(404), "/next": page()})
    crawl(collection, [site.url("/hinted"), site.url("/surplus"), site.url("/next")])

    assert set(endings(collection, site).values()) == {("fetched", None)}
    assert blocks(collection, site.url("/hinted"), "metadata") == [hints]
    assert blocks(collection, site.url("/hinted"), "response") == [page()]
    assert blocks(collection, site.url("/surplus"), "response") == [page()]


def trickle(hit):
    hit.connection.sendall(OK + b"\r\n")
    for _ in range(200):
        hit.connection.sendall(b"<p>more")
        time.sleep(0.05)


def coded(coding, data):
    return reply(200, data, {"Content-Encoding": coding})


@pytest.mark.parametrize(
    ("route", "reason", "truncated"),
    [
        (then_hang_up(b""), "reset", None),
        (then_hang_up(b"SSH-2.0-server\r\n\r\n"), "malformed-http", None),
        (then_hang_up(b"HTTP/1.1 Forbidden\r\n" + SIZED), "malformed-http", None),
        (then_hang_up(OK + b"X: " + b"x" * 300_000), "malformed-http", None),
        (then_hang_up(b"HTTP/1.1 102 Wait\r\n\r\n" * 200), "malformed-http", None),
        (then_hang_up(OK + b"Content-Length: 200\r\n" + SIZED), "malformed-http", "unspecified"),
        (then_hang_up(OK + CHUNKED.replace(b"9;", b"8;")), "malformed-http", "unspecified"),
        (then_hang_up(OK + SIZED[:-20]), "cut-short", "disconnect"),
        (then_hang_up(OK + CHUNKED[:-40]), "cut-short", "disconnect"),
        (trickle, "timeout", "time"),
        (reply(200, "x" * 5001), "too-large", "length"),
        (then_hang_up(OK + b"\r\n" + b"x" * 50_000), "too-large", "length"),
        (coded("gzip", gzip.compress(b" " * 1_000_000)), "too-large", None),
        (coded("gzip", gzip.compress(BODY)[:-30]), "bad-coding", None),
        (coded("deflate", zlib.compress(BODY)[:-30]), "bad-coding", None),
        (coded("compress", BODY), "unknown-coding", None),
        (coded("bzip2", bz2.compress(BODY)), "unknown-coding", None),
        (reply(200, BODY, {"Content-Length": 200}), "malformed-http", "unspecified"),
        (reply(404, BODY, {"Content-Length": 200}), "http-404", "unspecified"),
        (reply(202, BODY), "http-202", None),
        (reply(206, BODY), "http-206", None),
        (reply(302), "bad-redirect", None),
        (reply(302, "", {"Location": "file:///etc/passwd"}), "bad-redirect", None),
    ],
)
def test_a_failure_is_named_yields_no_record_and_spares_the_job(web, collection, route, reason, truncated):
    site = web.site({"/bad": route, "/good": page()})
    limits = {"response_seconds": 2, "response_bytes": 5000, "retries": 0}
    report = crawl(collection, [site.url("/bad"), site.url("/good")], extract=True, limits=limits)

    assert endings(collection, site) == {"/bad": ("failed", reason), "/good": ("fetched", None)}
    assert not report.complete
    assert [record.url for record in collection.records()] == [site.url("/good")]
    assert warc_records(collection, site.url("/bad"))[-1][0].get("WARC-Truncated") == truncated


def test_zstd_frames_in_separate_chunks_are_one_page(web, collection):
    frames = (zstd.compress(BODY[:30]), zstd.compress(BODY[30:]), b"")
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in frames)
    site = web.site({"/": OK + b"Content-Encoding: zstd\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks})
    crawl(collection, site.url(), extract=True)
    assert [record.data["title"] for record in collection.records()] == ["Lifeboat news"]


def test_hosts_that_strict_idna_rejects_are_fetched(web, collection):
    sites = [web.site({"/": page()}, name=name) for name in ("xn--ls8h", "a_b", "a..b")]
    assert crawl(collection, [site.url() for site in sites]).crawl.outcomes == {"fetched": 3}


def test_a_body_of_exactly_the_limit_is_whole(web, collection):
    site = web.site({"/sized": reply(200, "x" * 5000), "/closed": then_hang_up(OK + b"\r\n" + b"x" * 5000)})
    assert crawl(
        collection, [site.url("/sized"), site.url("/closed")], limits={"response_bytes": 5000}
    ).complete


def test_a_large_body_passes_through_its_spool_unchanged(web, collection):
    response = reply(200, bytes(range(256)) * 20_000, {"Content-Type": "application/octet-stream"})
    site = web.site({"/": response})
    crawl(collection, site.url())
    assert blocks(collection, site.url(), "response") == [response]


def test_passing_trouble_is_retried_and_each_attempt_is_logged(web, collection):
    site = web.site({"/": in_turn(then_hang_up(b""), reply(500), page())})
    assert crawl(collection, site.url()).complete
    assert [row.reason for row in page_rows(collection)] == ["reset", "http-500", None]


def test_a_job_whose_only_site_is_down_exits_3_and_says_why(cli, tmp_path):

    with socket.socket() as held:  # bound, so that the port is ours, but not listening
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/"
        done = cli("run", url, "--policy", policy_file(tmp_path / "p.yaml"), expect=3)
    assert "robots.txt could not be read (connect: Connection refused)" in done.stdout
    assert {(row["outcome"], row["sent"]) for row in cli.rows("log")} == {("failed", False)}


@pytest.mark.skipif(sys.platform != "linux", reason="needs all of 127.0.0.0/8")
def test_vetted_addresses_are_raced_and_the_evidence_names_the_winner(web, collection, monkeypatch):
    site = web.site({"/": page()})
    silent, barred = ["127.0.0.2", "127.0.0.3"], "127.0.0.4"

    async def look_up(_):
        return (barred, *silent, "127.0.0.1")

    monkeypatch.setattr("collector.crawl.wire.resolver._look_up", look_up)
    with ExitStack() as held:
        for address in silent:  # once its queue is full, a listener drops what comes
            held.enter_context(socket.create_server((address, site.port), backlog=0))
            held.enter_context(socket.create_connection((address, site.port)))
        unvetted = held.enter_context(socket.create_server((barred, site.port)))
        scope, limits = {"private_addresses": ["127.0.0.0/30"]}, {"response_seconds": 8, "retries": 0}
        assert crawl(collection, site.url(), scope=scope, limits=limits).complete
        assert select.select([unvetted], [], [], 0)[0] == []
    assert collection.audit().findings == []  # which holds the archive's address against the ledger's
    assert warc_records(collection, site.url())[-1][0]["WARC-IP-Address"] == "127.0.0.1"


def test_a_name_that_does_not_resolve_is_a_logged_failure(collection, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert not crawl(collection, "http://gone.invalid/").complete
    assert [(row.outcome, row.reason, row.sent) for row in collection.log()] == [("failed", "dns", False)]


def test_nothing_comes_from_the_environment_or_from_cookies(web, collection, monkeypatch):
    proxy, site = web.site(), web.site({"*": page("/next", headers={"Set-Cookie": "id=1"})})
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
    crawl(collection, site.url().replace("://", "://ada:secret@"), depth=1, contact="https://example.org/bot")

    assert (proxy.hits, site.pages) == ([], ["/", "/next"])
    for hit in site.hits:
        assert set(hit.headers) == {"host", "user-agent", "accept", "accept-encoding"}
        assert hit.headers["user-agent"] == "CollectorBot/1.0 (+https://example.org/bot)"
    assert not any(b"secret" in file.read_bytes() for file in collection.path.glob("ledger*"))
