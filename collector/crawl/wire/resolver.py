"""Host names to addresses."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
import time
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from functools import partial

REMEMBER_SECONDS = 300
REMEMBER_HOSTS = 4096

# A dead name server holds a thread for ten seconds or more, and an old list names thousands of them.
# Threads start only when all the others are waiting.
_THREADS = ThreadPoolExecutor(1024, "resolver")


class SystemResolver:
    """Looks up host names and remembers them. It raises OSError for one that does not resolve."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[float, tuple[str, ...]]] = {}
        self._waiting: list[float] = []  # when each open look-up began, the oldest first

    def count_waiting(self, seconds: float) -> int:
        """Return how many look-ups have had no answer for so long."""
        return bisect(self._waiting, time.monotonic() - seconds)

    async def __call__(self, host: str) -> tuple[str, ...]:
        expires, addresses = self._known.get(host, (0.0, ()))
        if (now := time.monotonic()) >= expires:
            self._waiting.append(now)
            try:
                addresses = await _look_up(host)
            finally:
                self._waiting.remove(now)
            if len(self._known) >= REMEMBER_HOSTS:
                del self._known[next(iter(self._known))]
            self._known[host] = (time.monotonic() + REMEMBER_SECONDS, addresses)
        return addresses


async def _look_up(host: str) -> tuple[str, ...]:
    if host == "localhost" or host.endswith(".localhost"):  # RFC 6761: never ask DNS
        return ("127.0.0.1", "::1")
    try:
        return (str(ipaddress.ip_address(host.strip("[]"))),)
    except ValueError:
        # As bytes, or Python would apply IDNA rules that are stricter than the web's.
        look_up = partial(socket.getaddrinfo, host.encode(), None, type=socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(_THREADS, look_up)
    return tuple(dict.fromkeys(str(address[0]) for *_, address in found))
