"""Loopback sites for tests. They remember every request, so tests can judge from the server's side.

Each site has a name under `.localhost`, which the collector resolves to loopback without DNS.
"""

import hashlib
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

RULE_FILES = ("/robots.txt", "/.well-known/", "/ai.txt")
STORY = (
    "<p>The lifeboat crew trained in the outer bay on Saturday, "
    "towing a disabled trawler back to its berth.</p>"
    "<p>Two new volunteers passed their night navigation test, and the station now has a full rota.</p>"
)


@dataclass
class Hit:
    at: float
    method: str
    origin: str
    path: str
    headers: dict
    raw: bytes
    connection: socket.socket = field(repr=False)

    @property
    def url(self):
        return self.origin + self.path


def html(*links, title="Lifeboat news", head="", body=""):
    anchors = "".join(f'<a href="{link}">on</a> ' for link in links)
    return (
        f"<!doctype html><html><head>{head}<title>{title}</title></head>"
        f"<body><article><h1>{title}</h1>{STORY}{body}</article><nav>{anchors}</nav></body></html>"
    )


def reply(status=200, body="", headers=None):
    """A whole response. A route is such bytes, or a function from a Hit to bytes (None hangs up)."""
    data = body.encode() if isinstance(body, str) else body
    fields = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(data), **(headers or {})}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode("latin-1") + data


def page(*links, headers=None, **parts):
    return reply(200, html(*links, **parts), headers)


def text(body, content_type="text/plain"):
    return reply(200, body, {"Content-Type": content_type})


def redirect(location, status=302):
    return reply(status, "", {"Location": location})


def then_hang_up(data):
    return lambda hit: hit.connection.sendall(data)


def in_turn(*routes):
    """Answer with each route once, and with the last from then on."""
    left = list(routes)

    def answer(hit):
        route = left.pop(0) if len(left) > 1 else left[0]
        return route(hit) if callable(route) else route

    return answer


def body_hash(response):
    return hashlib.sha256(response.partition(b"\r\n\r\n")[2]).hexdigest()


class Site:
    """`routes` maps a path to a route, and "*" catches other pages. Anything else is a 404."""

    def __init__(self, name, routes, tls=None):
        self.routes, self.hits = routes, []
        self._tls, self._connections = tls, set()
        self._server = _Server(("127.0.0.1", 0), self._talk)
        self.host, self.port = f"{name}.localhost", self._server.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://{self.host}:{self.port}"
        self._server.thread.start()

    def url(self, path="/"):
        return self.origin + path

    @property
    def paths(self):
        return [hit.path for hit in self.hits]

    @property
    def page_hits(self):
        return [hit for hit in self.hits if not hit.path.startswith(RULE_FILES)]

    @property
    def pages(self):
        return [hit.path for hit in self.page_hits]

    def close(self):
        self._server.stop()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _talk(self, connection, _address, _server):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self._connections.add(connection)
            with connection, connection.makefile("rb") as incoming:
                while (hit := self._read(incoming, connection)) and (answer := self._answer(hit)):
                    connection.sendall(answer)
        self._connections.discard(connection)

    def _read(self, incoming, connection):
        lines = []
        while (line := incoming.readline()).strip():
            lines.append(line)
        if not lines or lines[0].count(b" ") != 2:
            return None
        method, path, _ = lines[0].decode("latin-1").split(" ")
        pairs = (each.decode("latin-1").split(":", 1) for each in lines[1:])
        headers = {name.lower(): value.strip() for name, value in pairs}
        hit = Hit(time.time(), method, self.origin, path, headers, b"".join(lines) + line, connection)
        self.hits.append(hit)
        hit.raw += incoming.read(int(headers.get("content-length", 0)))
        return hit

    def _answer(self, hit):
        fallback = None if hit.path.startswith(RULE_FILES) else self.routes.get("*")
        route = (
            self.routes.get(hit.path) or self.routes.get(hit.path.partition("?")[0]) or fallback or reply(404)
        )
        return route(hit) if callable(route) else route


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address, talk):
        super().__init__(address, talk)
        self.thread, self._is_stopped = threading.Thread(target=self._serve, daemon=True), False

    def _serve(self):
        while not self._is_stopped:
            self.handle_request()

    def stop(self):
        """A connection wakes the thread. `serve_forever` would have it poll."""
        if not self._is_stopped:
            self._is_stopped = True
            with socket.socket() as caller:  # with no look-up, which a test may have replaced
                caller.connect(self.server_address)
            self.thread.join()
            self.server_close()

    def verify_request(self, _connection, _address):
        return not self._is_stopped


class Web:
    def __init__(self):
        self.sites = []

    def site(self, routes=None, *, name=None, tls=None):
        self.sites.append(Site(name or f"site{len(self.sites) + 1}", routes or {}, tls))
        return self.sites[-1]

    @property
    def hits(self):
        return sorted((hit for site in self.sites for hit in site.hits), key=lambda hit: hit.at)

    def close(self):
        for site in self.sites:
            site.close()
