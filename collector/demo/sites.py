"""The sites in `fixtures/`, on one loopback port. Each has a name under `.localhost`."""

from __future__ import annotations

import json
import mimetypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from collector.bundled import bundled
from collector.errors import CollectorError

FEE_SITE, CLOAKING_SITE = "almanac", "review"
STAND_IN_MODEL = "scripted-stand-in"

# The script in a model's place makes two mistakes that models make, for the collector to catch.
_FIRST_READING = {
    "Brinewater Energy": "Brinewater Energy will own the machine",
    "Kelpstone Marine": "built by Kelpstone Marine",
    "Estuary Power": "sell its power to the island grid",  # invented, with a real quote
}
_SECOND_READING = {"Northlight Cables": "by Northlight Cables, at a cost"}  # left out at first


class Sites(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        root = bundled("fixtures")
        self.files = {file.relative_to(root).as_posix(): file for file in root.glob("*/**/*.*")}
        self.requests: list[tuple[str, str]] = []  # (host, path)

    def url(self, site: str, path: str = "/") -> str:
        return f"http://{site}.localhost:{self.server_port}{path}"

    @property
    def names(self) -> list[str]:
        return sorted({name.partition("/")[0] for name in self.files})

    @property
    def model_url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/v1"

    def policy_file(self, folder: Path) -> Path:
        return copy_of("policy.yaml", folder)


def copy_of(fixture: str, folder: Path) -> Path:
    """Copy a fixture to where the user can see it. The prefix keeps it off a file of their own."""
    copy = folder / f"demo-{fixture}"
    copy.write_bytes((bundled("fixtures") / fixture).read_bytes())
    return copy


@contextmanager
def serving(port: int = 0) -> Iterator[Sites]:
    try:
        sites = Sites(port)
    except OSError as error:
        raise CollectorError(f"cannot serve the demo's sites on port {port}: {error.strerror}") from None
    with sites:
        threading.Thread(target=sites.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield sites
        finally:
            sites.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Sites

    def do_GET(self) -> None:
        host = self.headers.get("Host", "").partition(":")[0]
        self.server.requests.append((host, self.path))
        site = host.removesuffix(".localhost")
        name = site + (f"{self.path}index.html" if self.path.endswith("/") else self.path)
        file = self.server.files.get(name)
        if site == CLOAKING_SITE and "ClaudeBot" in self.headers.get("User-Agent", ""):
            file = self.server.files.get(name.replace(".html", ".md"), file)
        if file is None:
            self._answer(404, "text/plain", "Not found")
            return
        text = file.read_text(encoding="utf-8").replace("ORIGIN", self.server.url(site, ""))
        text = text.replace("CLOCK", datetime.now(UTC).isoformat())
        media_type = "text/markdown" if file.suffix == ".md" else mimetypes.types_map[file.suffix]
        self._answer(402 if site == FEE_SITE else 200, media_type, text)

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._answer(200, "application/json", _scripted_reply(request))

    def log_message(self, *_: object) -> None:
        """Log nothing. The ledger is the log that the demo shows."""

    def _answer(self, status: int, media_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if status == 402:
            self.send_header("Crawler-Price", "USD 0.01")
        self.end_headers()
        self.wfile.write(body)


def _scripted_reply(request: bytes) -> str:
    """Return the stand-in model's answer, in the form of an OpenAI-compatible chat completion."""
    script = _SECOND_READING if b"<first_answer>" in request else _FIRST_READING
    content = json.dumps({"companies": [{"value": value, "quote": quote} for value, quote in script.items()]})
    usage = {"prompt_tokens": len(request) // 4, "completion_tokens": len(content) // 4}
    return json.dumps(
        {"choices": [{"message": {"content": content}, "finish_reason": "stop"}], "usage": usage}
    )
