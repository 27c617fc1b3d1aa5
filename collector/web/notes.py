"""What one request leaves for the page that it redirects to, such as a new token's secret.

The page's address holds only a random key, so the page can be reloaded, and no history or log has the text.
"""

from __future__ import annotations

import secrets
import time
from typing import Any, NamedTuple

KEPT_MINUTES = 10


class _Note(NamedTuple):
    owner: str
    until: float
    content: Any


class Notes:
    """Keeps each note in memory for a few minutes, and shows it only to whoever left it."""

    def __init__(self) -> None:
        self._notes: dict[str, _Note] = {}

    def leave(self, owner: str, content: object) -> str:
        """Keep a note, and return its key."""
        key, now = secrets.token_urlsafe(12), time.monotonic()
        for name, note in self._notes.copy().items():
            if note.until <= now:
                self._notes.pop(name, None)
        self._notes[key] = _Note(owner, now + 60 * KEPT_MINUTES, content)
        return key

    def read(self, owner: str, key: str | None) -> Any:
        """Return a note, or None if there is no such one any more."""
        note = self._notes.get(key or "")
        return note.content if note and note.owner == owner and note.until > time.monotonic() else None
