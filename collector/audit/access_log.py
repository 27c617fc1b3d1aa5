"""Reading a web server's access log, in the common or the combined format."""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from collector.errors import ConfigError

_LINES_TRIED = 1000
_MOST_LINE_CHARACTERS = 65_536
_QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
# Servers may add fields at the end. With a quotation mark after the size, the line must hold a whole agent.
_LINE = re.compile(
    r"(?:(?P<host>\S+):\d+ )?(?P<address>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}) (?:\d+|-)'
    rf'(?: "{_QUOTED}" "(?P<agent>{_QUOTED})"|(?!.*"))(?!\S)'
)
_TIME_ENDS = re.compile(r' [+-]\d{4}\] "')
_ESCAPE = re.compile(r'\\x([0-9A-Fa-f]{2})|\\(["\\])')  # nginx's, and Apache's
_ORIGIN = re.compile(r"^https?://[^/]*")


class LogLine(NamedTuple):
    """One request, as a line of the server's log records it."""

    line: int
    address: str
    at: float
    method: str
    target: str
    status: int
    agent: str | None  # None in the common format
    host: str | None  # only in Apache's vhost formats


class AccessLog:
    """A log file that can be iterated more than once.

    After each pass, `unread` counts the lines that were in neither format.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.unread, self.first_unread = 0, 0
        if file.exists() and not file.is_file():
            raise ConfigError(file, None, "give the log as an ordinary file")
        if not any(_hit(number, line) for number, line in islice(self._lines(), _LINES_TRIED)):
            cause = "it does not begin with lines in the common or the combined log format (in UTF-8)"
            raise ConfigError(file, None, cause)

    def __iter__(self) -> Iterator[LogLine]:
        self.unread = 0
        for number, line in self._lines():
            if hit := _hit(number, line):
                yield hit
            elif line and (not line.startswith("#") or _TIME_ENDS.search(line)):
                self.first_unread, self.unread = self.first_unread or number, self.unread + 1

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            opener = gzip.open if self.file.suffix == ".gz" else open
            with opener(self.file, "rt", encoding="utf-8-sig", errors="replace") as lines:
                yield from enumerate(
                    map(str.strip, iter(lambda: lines.readline(_MOST_LINE_CHARACTERS), "")), 1
                )
        except (OSError, EOFError, zlib.error) as error:
            raise ConfigError(
                self.file, None, f"cannot be read: {getattr(error, 'strerror', None) or error}"
            ) from None


def _hit(number: int, line: str) -> LogLine | None:
    """Parse one line, or return None if it is in neither format."""
    found = _LINE.match(line)
    at = found and _moment(found["time"])
    if not found or not at or _TIME_ENDS.search(line, found.end("request")):  # two lines ran together
        return None
    method, target, *_ = (*_unescaped(found["request"]).split(" "), "")
    agent = None if found["agent"] is None else _unescaped(found["agent"])
    host = found["host"] and found["host"].lower()
    return LogLine(
        number, found["address"], at, method, _ORIGIN.sub("", target), int(found["status"]), agent, host
    )


@lru_cache(maxsize=64)
def _moment(text: str) -> float | None:
    try:
        return datetime.strptime(text, "%d/%b/%Y:%H:%M:%S %z").timestamp()
    except ValueError:
        return None


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)), text)
