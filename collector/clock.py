"""The time for pace and requests: this machine's, or in a cluster the database's, which all workers share."""

from __future__ import annotations

import time

_ahead = 0.0  # of this machine's clock


def now() -> float:
    """Return the time in seconds since 1970."""
    return time.time() + _ahead


def follow(asked_at: float, told: float, answered_at: float) -> None:
    """Move our time by the least that makes it agree with another clock.

    That clock `told` the time between two readings of ours.
    """
    global _ahead
    _ahead = min(max(_ahead, told - answered_at), told - asked_at)
