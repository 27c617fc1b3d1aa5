"""Stand-ins for web archives on loopback, in Common Crawl's dialect and in the Wayback Machine's."""

import gzip
import json
import re
from datetime import UTC, datetime
from email.utils import format_datetime
from itertools import groupby
from typing import NamedTuple
from urllib.parse import parse_qsl

from tests.support.web import html, page, reply

CRAWL = "CC-MAIN-2024-22"
FILE = f"crawl-data/{CRAWL}/segments/1/warc/0.warc.gz"
ROWS_A_PAGE = 3


class Capture(NamedTuple):
    url: str
    response: bytes
    time: str = "20240520120000"
    warc_headers: str = ""
    kind: str = "response"

    @property
    def moment(self):
        return datetime.strptime(self.time, "%Y%m%d%H%M%S").replace(tzinfo=UTC)

    @property
    def status(self):
        return self.response[9:12].decode()

    @property
    def member(self):
        head = (
            f"WARC/1.0\r\nWARC-Type: {self.kind}\r\nWARC-Target-URI: {self.url}\r\n{self.warc_headers}"
            f"WARC-Date: {self.moment:%Y-%m-%dT%H:%M:%SZ}\r\n"
            f"Content-Type: application/http\r\nContent-Length: {len(self.response)}\r\n\r\n"
        )
        return gzip.compress(head.encode() + self.response + b"\r\n\r\n", mtime=0)


def story(url, title=None, *links, time="20240520120000", warc_headers="", **parts):
    """A capture of an article whose words differ from every other's."""
    title = title or url.rpartition("/")[2]
    words = " ".join(f"{title}{number}" for number in range(80))
    return Capture(url, page(*links, title=title, body=f"<p>{words}.</p>", **parts), time, warc_headers)


def warc(captures):
    return b"".join(capture.member for capture in captures)


def in_ranges(data):
    def answer(hit):
        start, end = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", hit.headers["range"]).groups())
        part = data[start : end + 1]
        stated = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return reply(206, part, {"Content-Type": "application/octet-stream", "Content-Range": stated})

    return answer


def _key(url):
    return re.sub(r"^https?://(www\.)?", "", url).lower()


def _matching(captures, query, is_prefix):
    wanted = _key(query["url"].removesuffix("*"))
    found = [c for c in captures if (_key(c.url).startswith(wanted) if is_prefix else _key(c.url) == wanted)]
    return sorted((c for c in found if c.time <= query.get("to", "9")), key=lambda c: (_key(c.url), c.time))


def _query(hit):
    return dict(parse_qsl(hit.path.partition("?")[2]))


def index_rows(captures):
    """Return Common Crawl's row for each capture, as they lie in `FILE`."""
    rows, offset = {}, 0
    for each in captures:
        place = {"filename": FILE, "offset": str(offset), "length": str(len(each.member))}
        rows[each] = {"url": each.url, "timestamp": each.time, "status": each.status, **place}
        offset += len(each.member)
    return rows


def common_crawl(web, captures):
    """Return the server, and its entry for a policy's `archives`."""
    rows = index_rows(captures)

    def index(hit):
        query = _query(hit)
        found = _matching(captures, query, query["url"].endswith("*"))
        if "showNumPages" in query:
            return reply(200, json.dumps({"pages": max(1, -(-len(found) // ROWS_A_PAGE))}))
        if not found:
            return reply(404, json.dumps({"message": f"No Captures found for: {query['url']}"}))
        some = found[int(query.get("page", 0)) * ROWS_A_PAGE :][:ROWS_A_PAGE]
        return reply(200, "\n".join(json.dumps(rows[each]) for each in some)) if some else reply(400)

    server = web.site({f"/{CRAWL}-index": index, f"/{FILE}": in_ranges(warc(captures))})
    return server, {"index": server.url(f"/{CRAWL}-index"), "data": server.url()}


def wayback(web, captures):
    """Return the server, and its entry for a policy's `archives`."""

    def index(hit):
        query = _query(hit)
        found, start = (
            _matching(captures, query, query["matchType"] == "prefix"),
            int(query.get("resumeKey", 0)),
        )
        if query.get("collapse") == "digest":
            found = [next(alike) for _, alike in groupby(found, lambda each: each.response)]
        rows = [[_key(c.url), c.time, c.url, "text/html", c.status] for c in found[start:][:ROWS_A_PAGE]]
        rows += [[], [str(start + ROWS_A_PAGE)]] if found[start + ROWS_A_PAGE :] else []
        header = [["urlkey", "timestamp", "original", "mimetype", "statuscode"]] if rows else []
        return reply(200, json.dumps(header + rows))

    def replay(hit):
        time, url = re.fullmatch(r"/web/(\d{14})id_/(.*)", hit.path).groups()
        capture = next((c for c in captures if (c.time, c.url) == (time, url)), None)
        if capture is None:
            return reply(404, html(title="Not archived"))
        head, _, body = capture.response.partition(b"\r\n\r\n")
        sent = dict(line.split(": ", 1) for line in head.decode().split("\r\n")[1:])
        headers = {f"X-Archive-Orig-{name}": value for name, value in sent.items()}
        if capture.warc_headers:  # the site had stated more than was kept
            headers["X-Archive-Orig-Content-Length"] = len(body) + 5000
        headers["Location"] = ("Location" in sent and f"/web/{time}id_/{sent['Location']}") or None
        headers |= {
            "Content-Type": sent["Content-Type"],
            "Memento-Datetime": format_datetime(capture.moment, True),
        }
        return reply(int(capture.status), body, headers)

    server = web.site({"/cdx": index, "*": replay})
    return server, {"index": server.url("/cdx"), "data": server.url("/web"), "dialect": "wayback"}
