"""Limit the processor time of a worker process. Elsewhere no limit is set, and `renew` does nothing."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

# In all, half an hour at the usual limit. A file of slow pages could otherwise hold a worker for days.
MOST_RENEWALS = 90
CLOCK_FACTOR = 1.5

_seconds = _ends_at = 0.0


@contextmanager
def limited_to(seconds: float) -> Iterator[None]:
    """Kill this process if the block uses more than so many seconds of processor time.

    The timer's signal has no handler, so it works even inside a C library.
    """
    global _seconds, _ends_at
    _seconds, _ends_at = seconds, time.process_time() + seconds * MOST_RENEWALS
    renew()
    try:
        yield
    finally:
        _seconds = 0.0
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextmanager
def by_the_clock() -> Iterator[None]:
    """Also kill this process if the block waits for too long. Code that sleeps uses no processor time."""
    if not _seconds:
        yield
        return
    signal.setitimer(signal.ITIMER_REAL, _seconds * CLOCK_FACTOR)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def renew(times: float = 1) -> None:
    """Start the limit afresh, for the next page of a long document."""
    if _seconds:
        left = max(_ends_at - time.process_time(), 0.001)  # zero would switch the timer off
        signal.setitimer(signal.ITIMER_PROF, min(_seconds * times, left))
