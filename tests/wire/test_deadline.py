import asyncio
import socket
import sys

import pytest

from collector import clock
from collector.crawl.wire import deadline
from collector.crawl.wire.connection import Connection
from collector.workspace import shared_locks

REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def written(seconds_left, meanwhile=lambda _site: None):
    """What the write said, and what the site had received by the time that the connection ended."""

    async def write(listener):
        connection = await Connection.open(["127.0.0.1"], listener.getsockname()[1])
        with listener.accept()[0] as site:
            transport_write = connection._transport.write
            connection._transport.write = lambda data: (transport_write(data), meanwhile(site))
            sent_at = connection.write(REQUEST, clock.now() + seconds_left)
            try:
                return sent_at, site.recv(1000)  # the event loop gets no turn before this
            except ConnectionResetError:
                return sent_at, b""
            finally:
                connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        return asyncio.run(write(listener))


def test_a_request_leaves_before_its_deadline():
    sent_at, received = written(1000)
    assert sent_at is not None and received == REQUEST


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a packet back")
def test_a_request_that_is_written_late_is_taken_back():
    """A try fails if this process is itself held up for 0.2 s at that very line."""
    assert (None, b"") in (written(-1) for _ in range(10))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a packet back")
def test_a_freeze_after_the_write_does_not_pass_for_unsent():
    sent_at, received = written(-1, lambda site: site.recv(1, socket.MSG_PEEK))
    assert sent_at is not None and received == REQUEST


def test_a_request_has_arrived_or_is_dropped_before_its_lease_lapses():
    latest = shared_locks.TRUST_SECONDS + deadline.WRITE_SECONDS + deadline.DELIVER_SECONDS
    assert latest < shared_locks.LAPSE_SECONDS
