"""What the service tells a caller when it cannot do as asked."""

from __future__ import annotations

from collector.errors import CollectorError, DamagedEvidence, NotFound, UnreadablePage, UsageError


class Conflict(CollectorError):
    """The request is sound, but does not fit the state that things are in."""


class Busy(CollectorError):
    pass


class NotAllowed(CollectorError):
    pass


_STATUSES = (
    (NotAllowed, 403),
    (NotFound, 404),
    (UsageError, 422),
    (Conflict, 409),
    (UnreadablePage, 409),
    (Busy, 429),
    (DamagedEvidence, 500),
)


def status_of(error: CollectorError) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def cause_of(error: CollectorError) -> str:
    """Return an error's message, without the advice that is meant for the command line."""
    if isinstance(error, UnreadablePage):
        return f"the page cannot be shown ({error})"
    return error.cause if isinstance(error, NotFound) else str(error)
