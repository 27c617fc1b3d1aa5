"""The two ways in which archives list their captures and hand them over: Common Crawl's, and Wayback's."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple, Protocol
from urllib.parse import urlencode

from collector import urls
from collector.crawl.archives.client import ArchiveAnswer, ArchiveClient, failure
from collector.errors import InvalidURL
from collector.http.messages import split_message
from collector.policy.archives import CRAWL, EXCLUDED
from collector.policy.outcomes import REDIRECTS
from collector.policy.pace import http_date
from collector.urls.pages import loose_name
from collector.values import Archive, Json
from collector.workspace.archive_rows import IndexEntry
from collector.workspace.streaming import OutsideCapture, replayed_capture, single_capture

ROWS_AT_A_TIME = 5000
MOST_DRIFT_SECONDS = 30 * 86400  # between the capture that was asked for and the one that is replayed
_MOST_MOVES = 3
_TIME = "%Y%m%d%H%M%S"
_REPLAY_PATH = re.compile(r"/(\d{14})(?:[a-z]{2}_)?/(https?://.*)")
_WRAPPED_LOCATION = re.compile(rb"^(location:[ \t]*)\S*?/\d{14}(?:[a-z]{2}_)?/(?=https?://)", re.I | re.M)


class IndexPage(NamedTuple):
    """One answer of an index."""

    entries: list[IndexEntry]
    cursor: str  # asks for the next page. It is empty after the last.
    request: str
    unusable: int = 0  # rows whose URL is none that we could ask for


class Taken(NamedTuple):
    """A capture, the request that carried it, and where in the archive it lies."""

    capture: OutsideCapture
    request: str
    address: str


class Dialect(Protocol):
    async def look_up(self, url: str, cursor: str, *, is_prefix: bool, until: str | None) -> IndexPage: ...

    async def take(self, entry: IndexEntry) -> Taken: ...


def dialect_of(archive: Archive, client: ArchiveClient, limit: int) -> Dialect:
    return (Wayback if archive.dialect == "wayback" else CommonCrawl)(archive, client, limit)


def seconds(time: str) -> float:
    """Return an index's 14 digits as a Unix time."""
    return datetime.strptime(time, _TIME).replace(tzinfo=UTC).timestamp()


async def latest_crawl(archive: Archive, client: ArchiveClient, limit: int) -> str:
    """Return the last crawl in an archive's list, among those that had begun by the job's date."""
    answer = await client.get(archive.index)
    with _understood():
        listed = json.loads(answer.decoded(limit))
        begun = [(re.sub(r"\D", "", each.get("from", "")), each["id"]) for each in listed]
        begun = [each for each in begun if CRAWL.fullmatch(each[1]) and each[0] <= (archive.until or "9")]
    if not begun:
        raise failure("not-archived", "the archive lists no crawl that had begun by then")
    return str(max(begun)[1])


class CommonCrawl:
    """An index in numbered pages of JSON lines, and records that are ranges of WARC files."""

    def __init__(self, archive: Archive, client: ArchiveClient, limit: int) -> None:
        self._archive, self._client, self._limit = archive, client, limit

    async def look_up(self, url: str, cursor: str, *, is_prefix: bool, until: str | None) -> IndexPage:
        query = {"url": url + "*" * is_prefix, "output": "json", "to": until}
        if not cursor:  # an answer gives no sign that more pages follow
            rows, request = await self._ask(query | {"showNumPages": "true"})
            with _understood():
                if not rows or "pages" not in rows[0]:  # an index without pages gives all of its rows
                    return _page(rows, "", request)
                if not (count := int(rows[0]["pages"])):
                    return IndexPage([], "", request)
            cursor = f"0/{count}"
        number, count = map(int, cursor.split("/"))
        rows, request = await self._ask(query | {"page": str(number)})
        with _understood():
            return _page(rows, f"{number + 1}/{count}" if number + 1 < count else "", request)

    async def _ask(self, query: dict[str, str | None]) -> tuple[list[Json], str]:
        answer = await self._client.get(_with_query(self._archive.index, query), accept=(404,))
        data = answer.decoded(self._limit)
        if answer.head.status == 404 and b"no captures" not in data.lower():
            raise failure("archive-failed", f"there is no index at {self._archive.index}")
        with _understood():
            lines = data.splitlines() if answer.head.status != 404 else []
            return [json.loads(line) for line in lines if line.strip()], answer.reply.id

    async def take(self, entry: IndexEntry) -> Taken:
        url = urls.resolve(self._archive.data, f"./{entry.file.lstrip('/')}")
        if not (
            url and url.startswith(self._archive.data) and entry.file and entry.offset >= 0 < entry.length
        ):
            raise failure("bad-archive", "the index gives no place among the archive's files for it")
        answer = await self._client.get(url, (entry.offset, entry.offset + entry.length - 1))
        answer.file_size(entry.offset)
        capture = single_capture(answer.body, self._limit, is_truncated=entry.is_truncated)
        if capture is None or loose_name(capture.url) != loose_name(entry.url):
            raise failure("bad-archive", "the record that the index points to is no sound capture of it")
        return Taken(capture, answer.reply.id, url)


class Wayback:
    """An index of JSON arrays with a key to go on from, and captures that are replayed as they were."""

    def __init__(self, archive: Archive, client: ArchiveClient, limit: int) -> None:
        self._archive, self._client, self._limit = archive, client, limit

    async def look_up(self, url: str, cursor: str, *, is_prefix: bool, until: str | None) -> IndexPage:
        # No `collapse`: it merges the spellings of a URL, and so would hide that one's rules had changed.
        query = {
            "url": url,
            "matchType": "prefix" if is_prefix else "exact",
            "output": "json",
            "to": until,
            "limit": str(ROWS_AT_A_TIME),
            "showResumeKey": "true",
            "resumeKey": cursor,
        }
        answer = await self._client.get(_with_query(self._archive.index, query))
        data = answer.decoded(self._limit).strip()
        if not data.startswith(b"[") and EXCLUDED.search(data.decode("latin-1")):
            raise failure("archive-refused", "the archive has excluded it")
        with _understood():
            header, *rows = json.loads(data or b"[]") or [[]]
            key = ""
            if rows[-2:-1] == [[]]:
                *rows, _, (key,) = rows
            if key and key == cursor:
                raise ValueError("it gives the same page again")
            named = (dict(zip(header, row, strict=True)) for row in rows if row)
            renamed = (row | {"url": row["original"], "status": row["statuscode"]} for row in named)
            return _page(renamed, str(key), answer.reply.id)

    async def take(self, entry: IndexEntry) -> Taken:
        time, url = entry.time, entry.url
        for _ in range(_MOST_MOVES):
            answer = await self._client.get(f"{self._archive.data}{time}id_/{url}", accept=tuple(REDIRECTS))
            if answer.head.get("memento-datetime"):
                return self._replayed(entry, url, answer)
            # The archive itself redirects, to the capture that it holds in that one's place.
            moved = _REPLAY_PATH.search(answer.reply.location or "")
            if not (moved and loose_name(moved[2]) == loose_name(entry.url)):
                break
            time, url = moved[1], moved[2]
        raise failure("bad-archive", "the archive answered with no capture of it")

    def _replayed(self, entry: IndexEntry, url: str, answer: ArchiveAnswer) -> Taken:
        at = http_date(answer.head.get("memento-datetime") or "")
        is_late = (
            at
            and self._archive.until
            and entry.time <= self._archive.until
            and at > seconds(self._archive.until)
        )
        if at is None or is_late or abs(at - seconds(entry.time)) > MOST_DRIFT_SECONDS:
            raise failure("bad-archive", f"the archive replays it from another time than {entry.time}")
        end = split_message(answer.message)[2]
        message = _WRAPPED_LOCATION.sub(rb"\1", answer.message[:end]) + answer.message[end:]
        capture = replayed_capture(url, at, message, self._limit)
        if capture is None:
            raise failure("bad-archive", "the archive answered with no capture of it")
        return Taken(capture, answer.reply.id, answer.reply.url)


def _with_query(index: str, query: dict[str, str | None]) -> str:
    return f"{index}?{urlencode({name: value for name, value in query.items() if value}, safe=':/*')}"


def _page(rows: Iterable[Json], cursor: str, request: str) -> IndexPage:
    entries, unusable = [], 0
    for row in rows:
        time, status = str(row["timestamp"]), str(row.get("status", ""))
        try:
            url = urls.canonical(str(row["url"])).partition("#")[0]
            seconds(time)
        except (InvalidURL, ValueError):
            unusable += 1
            continue
        place = (
            (str(row["filename"]), int(row["offset"]), int(row["length"]))
            if "filename" in row
            else ("", 0, 0)
        )
        is_revisit = not status.isdigit() or status == "304" or row.get("mime") == "warc/revisit"
        if not (is_revisit and place[0]):  # a revisit's own record has no body
            entries.append(
                IndexEntry(url, time, None if is_revisit else int(status), *place, bool(row.get("truncated")))
            )
    return IndexPage(entries, cursor, request, unusable)


@contextmanager
def _understood() -> Iterator[None]:
    """Turn an answer of the wrong shape into a failure, so that it is never taken for an empty one."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise failure("bad-archive", "the index's answer is not in its dialect") from None
