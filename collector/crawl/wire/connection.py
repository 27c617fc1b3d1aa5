"""One TCP or TLS connection to a given address, and a pool of idle ones."""

from __future__ import annotations

import asyncio
import resource
import socket
import ssl
import sys
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import cast

from aiohappyeyeballs import AddrInfoType, start_connection

from collector import clock

HEAD_START_SECONDS = 0.25  # that each address has over the next, as RFC 8305 advises
MOST_RACED = 16  # of each family, or one host's name could use up our sockets
IDLE_SECONDS = 20
MOST_CONNECTIONS = 256  # in use, and as many again that are idle
MOST_HEAD_BYTES = 256 * 1024  # as in Chromium
_MOST_BUFFERED_BYTES = 256 * 1024
MOST_SILENT = 8192  # further requests, which only wait for their host's first word
_OTHER_FILES = 128  # left for the database, the archive and the worker processes

# In a cluster, these two and the time for which a worker trusts its lease add up to less than the lease.
WRITE_SECONDS = 2.0
DELIVER_SECONDS = 7


def most_connections() -> int:
    """Return how many requests may be open at once, within the process's limit on open files.

    Each takes up to three files: its socket, the spool for a large answer, and a place in the idle pool.
    """
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return MOST_CONNECTIONS
    return max(8, min(MOST_CONNECTIONS, (limit - _OTHER_FILES) // 3))


def room_for_silent() -> int:
    """Raise the limit on open files as far as is useful, and return how many more sockets then fit."""
    (limit, most), taken = resource.getrlimit(resource.RLIMIT_NOFILE), _OTHER_FILES + 3 * MOST_CONNECTIONS
    wanted = taken + 2 * MOST_SILENT  # a host may be tried at two addresses at once
    if limit == resource.RLIM_INFINITY or limit >= wanted:
        return MOST_SILENT
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, most) if most > 0 else wanted, most))
    return max(0, (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - taken) // 2)


class Connection(asyncio.Protocol):
    """One connection, with the bytes that have arrived and are not read yet."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._buffer = bytearray()
        self._arrived = asyncio.Event()
        self._ended = False
        self._error: Exception | None = None
        self._transport: asyncio.Transport

    @classmethod
    async def open(cls, addresses: Sequence[str], port: int) -> Connection:
        """Race the addresses, and keep the first that answers. No name is looked up."""
        dialled: dict[socket.socket, str] = {}

        def new_socket(entrant: AddrInfoType) -> socket.socket:
            made = socket.socket(*entrant[:3])
            dialled[made] = entrant[4][0]
            return made

        won = await start_connection(
            _entrants(addresses, port), happy_eyeballs_delay=HEAD_START_SECONDS, socket_factory=new_socket
        )
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: cls(dialled[won]), sock=won
        )
        return connection

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        loop = asyncio.get_running_loop()
        secured = await loop.start_tls(self._transport, self, context, server_hostname=host.strip("[]"))
        if secured is None:
            raise ConnectionResetError("the connection closed after the handshake")
        self._transport = secured

    @property
    def is_quiet(self) -> bool:
        """Whether it is open, with no stray bytes that the next answer would be mistaken for."""
        return not self._ended and not self._buffer

    def write(self, data: bytes, deadline: float | None = None) -> float | None:
        """Write the data, and return the time. After the deadline, write nothing and return None."""
        if deadline is not None:
            if sys.platform == "linux":  # or the kernel would try to deliver for a quarter of an hour
                ours = self._transport.get_extra_info("socket")
                ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, DELIVER_SECONDS * 1000)
            if clock.now() > deadline:
                return None
        self._transport.write(data)
        return clock.now()

    async def read(self, most: int) -> bytes:
        """Return b"" at an orderly end, and raise OSError at any other."""
        while self.is_quiet:
            self._arrived.clear()
            self._transport.resume_reading()
            await self._arrived.wait()
        if not self._buffer and self._error is not None:
            raise self._error
        data = bytes(self._buffer[:most])
        del self._buffer[:most]
        return data

    def close(self) -> None:
        self._ended = True
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > _MOST_BUFFERED_BYTES:
            self._transport.pause_reading()
        self._arrived.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._ended, self._error = True, error
        self._arrived.set()


def _entrants(addresses: Sequence[str], port: int) -> list[AddrInfoType]:
    entrants: list[AddrInfoType] = []
    entered = Counter[int]()
    for address in addresses:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        entered[family] += 1
        if entered[family] <= MOST_RACED:
            entrants.append((family, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port)))
    return entrants


class IdleConnections:
    """The connections that are kept open to be used again."""

    def __init__(self) -> None:
        self._by_key: dict[Hashable, list[Connection]] = {}
        self._since: dict[Connection, tuple[Hashable, float]] = {}  # oldest first

    def take(self, key: Hashable, addresses: Sequence[str] | None) -> Connection | None:
        """Return a usable idle connection. With `addresses`, it must go to one of them."""
        while key in self._by_key:
            connection = self._by_key[key][-1]
            idle_seconds = time.monotonic() - self._forget(connection)
            is_vetted = addresses is None or connection.address in addresses
            if connection.is_quiet and is_vetted and idle_seconds < IDLE_SECONDS:
                return connection
            connection.close()
        return None

    def keep(self, key: Hashable, connection: Connection) -> None:
        self._by_key.setdefault(key, []).append(connection)
        self._since[connection] = (key, time.monotonic())
        if len(self._since) > most_connections():
            self._close_oldest()

    def close(self) -> None:
        while self._since:
            self._close_oldest()

    def _close_oldest(self) -> None:
        oldest = next(iter(self._since))
        self._forget(oldest)
        oldest.close()

    def _forget(self, connection: Connection) -> float:
        key, since = self._since.pop(connection)
        self._by_key[key].remove(connection)
        if not self._by_key[key]:
            del self._by_key[key]
        return since
