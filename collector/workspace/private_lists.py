"""Content that belongs neither in the ledger nor in an export: corrections, and where keys were found.

Each is JSON Lines. A line with content names its capture under `request`, so that it is erased with it.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

import msgspec

from collector.errors import DamagedEvidence
from collector.workspace.core import Workspace

CORRECTIONS, FOUND_KEYS = "corrections.jsonl", "found-keys.jsonl"
REVIEWS = "reviews.jsonl"  # labellers' verdicts, and rounds with their known answers
WITHDRAWN_PASSAGES = "withdrawn-passages.jsonl"  # hashes, which are to outlast an erasure
PEOPLE_KEY = "people-key"  # one line, in hex
_FOLDER = "private"


class _Line(msgspec.Struct):
    request: str


def path_of(workspace: Workspace, name: str) -> str:
    return workspace.side_files.where(f"{_FOLDER}/{name}")


def read_lines(workspace: Workspace, name: str) -> list[bytes]:
    return (workspace.side_files.read(f"{_FOLDER}/{name}") or b"").splitlines()


def add_lines(workspace: Workspace, name: str, lines: Iterable[bytes]) -> None:
    """Append the lines that the list does not have yet."""
    if new := list(lines):
        _replace(workspace, name, dict.fromkeys([*read_lines(workspace, name), *new]))


def erase_lines(workspace: Workspace, requests: Container[str]) -> None:
    """Remove the lines about these captures from every list that holds content."""
    for name in (CORRECTIONS, REVIEWS, FOUND_KEYS):
        path = path_of(workspace, name)
        workspace.side_files.drop_draft(f"{_FOLDER}/{name}")
        try:
            lines = {
                line: msgspec.json.decode(line, type=_Line) for line in read_lines(workspace, name) if line
            }
        except (msgspec.DecodeError, UnicodeError) as error:
            raise DamagedEvidence(f"a line of {path} cannot be read: {error}") from None
        if lines:
            _replace(
                workspace, name, (line for line, about in lines.items() if about.request not in requests)
            )


def _replace(workspace: Workspace, name: str, lines: Iterable[bytes]) -> None:
    workspace.side_files.write(f"{_FOLDER}/{name}", b"".join(line + b"\n" for line in lines))
