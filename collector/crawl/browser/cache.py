"""The scripts and styles that a job's visits share, so that each identity asks for them once."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from weakref import WeakValueDictionary

from collector import clock
from collector.crawl.attempt import Attempt
from collector.crawl.wire.connection import most_connections
from collector.policy.subrequests import fresh_until
from collector.spool import Spool
from collector.values import Headers

MOST_BYTES = 200_000_000


@dataclass(frozen=True, slots=True)
class CachedFile:
    """A response that later visits may be given again."""

    request: str  # whose capture it is
    response: Spool
    fresh_until: float
    asked_with: dict[str, list[str]]  # the request's headers on which it depends


class ScriptCache:
    """Keeps files by identity and URL. The file that has gone unused longest makes room."""

    def __init__(self) -> None:
        self._files: dict[tuple[str, str], CachedFile] = {}
        self._turns = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    def turn(self, identity: str, url: str) -> asyncio.Lock:
        """Return the lock to hold while a file is looked up and fetched, so that two tabs do not both ask."""
        return self._turns.setdefault((identity, url), asyncio.Lock())

    def find(self, identity: str, url: str, headers: Headers) -> CachedFile | None:
        file = self._files.get((identity, url))
        if file is None or file.fresh_until <= clock.now() or _values(headers, "cache-control"):
            return None
        if any(_values(headers, name) != values for name, values in file.asked_with.items()):
            return None
        self._files[identity, url] = self._files.pop((identity, url))
        return file

    def keep(self, attempt: Attempt, headers: Headers) -> None:
        reply, head = attempt.reply, attempt.exchange.head
        self._files.pop((reply.identity, reply.url), None)
        until = fresh_until(head, reply.sent_at) if head and reply.sent_at and reply.method == "GET" else 0
        if head is None or until <= clock.now():
            return
        # Browsers keep a cache for each site, so a server may echo the Origin and not say so.
        names = ("origin", "authorization", *head.items("vary"))
        asked_with = {name: _values(headers, name) for name in names}
        files = self._files
        files[reply.identity, reply.url] = CachedFile(reply.id, attempt.exchange.response, until, asked_with)
        most_files = most_connections()  # a large one is an open file
        while len(files) > most_files or sum(len(file.response) for file in files.values()) > MOST_BYTES:
            del files[next(iter(files))]


def _values(headers: Headers, name: str) -> list[str]:
    return [value for key, value in headers if key.lower() == name]
