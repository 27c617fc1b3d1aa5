"""Find the reading that an earlier extraction kept of a capture. `page/kept.py` says what one holds."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from lxml import etree

from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import PageExtracted
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot

PACKAGE = Path(__file__).parent.parent
# What decides a reading: the reader with its model, the finder of people, and what they are built on.
_READER_FILES = ("page/**/*.py", "page/reader/*.gz", "privacy/**/*.py", "urls/*.py", "*.py")


@cache
def reader_version(package: Path = PACKAGE) -> str:
    """Return a hash of the reader's files and its parser's version, so that a changed reader reads afresh."""
    digest = hashlib.sha256(f"{version('collector')} {etree.LXML_VERSION} {etree.LIBXML_VERSION}".encode())
    for file in sorted(file for pattern in _READER_FILES for file in package.glob(pattern)):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


class Readings:
    """Finds the readings that this version of the reader has kept."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._found: dict[str, PageExtracted | None] = {}  # by request, for the latest batch

    def read_ahead(self, ledger: Snapshot, requests: list[str]) -> None:
        """Look up the readings of many captures at once, and start to fetch them."""
        found = _events_with_readings(ledger, requests)
        self._found = {request: found.get(request) for request in requests}
        self._workspace.read_ahead(ledger, found.values())

    def of(self, ledger: Snapshot, request: str) -> bytes | None:
        """Return a capture's reading, or None if it has none that matches its hash in the ledger."""
        found = self._found if request in self._found else _events_with_readings(ledger, [request])
        if event := found.get(request):
            with suppress(DamagedEvidence, UnreadablePage):  # it is read afresh, and the audit tells
                return self._workspace.records(ledger, event)[-1].block
        return None


def _events_with_readings(ledger: Snapshot, requests: list[str]) -> dict[str, PageExtracted]:
    """Return, by request, the latest extraction that kept a reading by this reader."""
    events = ledger.about_all(PageExtracted, requests)
    return {request: each for request, each in events if each.reader and each.reader == reader_version()}
