import asyncio
import socket

from collector import clock
from collector.crawl.wire.connection import DELIVER_SECONDS, WRITE_SECONDS, Connection
from collector.workspace import shared_locks

REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def written(seconds_left):
    """What the write said, and what the site had received by the time that the connection ended."""

    async def write(listener):
        connection = await Connection.open(["127.0.0.1"], listener.getsockname()[1])
        with listener.accept()[0] as site:
            sent_at = connection.write(REQUEST, clock.now() + seconds_left)
            connection.close()
            return sent_at, await asyncio.to_thread(site.recv, 1000)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        return asyncio.run(write(listener))


def test_a_request_leaves_before_its_deadline():
    sent_at, received = written(1000)
    assert sent_at is not None and received == REQUEST


def test_a_request_is_not_written_after_its_deadline():
    assert written(-1) == (None, b"")


def test_a_request_has_arrived_or_is_dropped_before_its_lease_lapses():
    latest = shared_locks.TRUST_SECONDS + WRITE_SECONDS + DELIVER_SECONDS
    assert latest < shared_locks.LAPSE_SECONDS
