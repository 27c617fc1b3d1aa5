"""When a host may next be asked. The delay runs from the sending of one request to the next."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

from collector.values import Head

MARGIN = 1.015  # the server times arrivals, which jitter
LEAST_BACKOFF_SECONDS = 0.25
MOST_BACKOFF_SECONDS = 30.0
SLOW_SECONDS = 0.5  # an answer faster than this is never a sign of strain
CLOCK_STEP_SECONDS = 5.0  # a time further ahead than this was read before the clock was set back
_UNIX_TIME = 1e9  # as a wait it is over 30 years, so a number this large is a time, sent by mistake
_A_CENTURY = 100 * 365 * 86400
_SECONDS = re.compile(r"(\d++(?:\.\d*+)?) *+(?:s(?:ec(?:ond)?s?)?)?", re.ASCII | re.IGNORECASE)


@dataclass(slots=True)
class HostPace:
    """One host's timing: when it was last asked, when it may next be, and how it has been coping."""

    last_sent_at: float = 0.0
    next_at: float = 0.0
    errors: int = 0  # in a row
    usual_seconds: float | None = None  # a moving average of the time to the head of an answer

    def earliest(self, delay: float) -> float:
        """Return the first time at which the host may be asked again."""
        return max(self.next_at, self.last_sent_at + delay * MARGIN)

    def correct_clock(self, now: float) -> bool:
        """Mend the times if the clock has been set back, and return whether it had.

        A last request that lies in the future is taken for just sent, with as long to wait after it.
        """
        ahead = self.last_sent_at - now
        if ahead > CLOCK_STEP_SECONDS:
            self.last_sent_at, self.next_at = now, self.next_at - ahead
        return ahead > CLOCK_STEP_SECONDS

    def note_sent(self, at: float, delay: float) -> None:
        self.last_sent_at = max(self.last_sent_at, at)
        self.pause_until(at + delay * MARGIN)

    def pause_until(self, at: float) -> None:
        self.next_at = max(self.next_at, at)

    def note_error(self, now: float, delay: float) -> None:
        """Back off after an error, twice as long with each one in a row."""
        doubled = max(delay, LEAST_BACKOFF_SECONDS) * 2 ** min(self.errors, 10)
        self.pause_until(now + min(doubled, MOST_BACKOFF_SECONDS))
        self.errors += 1

    def note_answer(self, now: float, seconds: float) -> None:
        """Note how long an answer took. A host at half its usual speed gets as long again to rest."""
        usual = seconds if self.usual_seconds is None else self.usual_seconds
        if seconds > max(SLOW_SECONDS, 2 * usual):
            self.pause_until(now + min(seconds, MOST_BACKOFF_SECONDS))
        self.errors, self.usual_seconds = 0, 0.9 * usual + 0.1 * seconds


def retry_after(head: Head, now: float) -> float | None:
    """Return the time until which a response asks us to stay away, if it does."""
    if head.status < 300:
        return None
    waits = [_seconds(value, head, now) for value in head.all("retry-after")]
    return now + min(max(waits), _A_CENTURY) if any(waits) else None


def _seconds(value: str, head: Head, now: float) -> float:
    """Return how long one Retry-After header asks us to wait."""
    # A proxy may join two such headers with a comma.
    numbers = [float(found[1]) for part in value.split(",") if (found := _SECONDS.fullmatch(part.strip()))]
    waits = [number for number in numbers if number < _UNIX_TIME]
    # Some servers count their Unix times in milliseconds.
    times = [each / 1000 if each >= 1000 * _UNIX_TIME else each for each in numbers if each >= _UNIX_TIME]
    if not numbers and (date := http_date(value)) is not None:
        times.append(date)
    # Our clock and the server's may differ, so take whichever makes the wait longer.
    start = min(now, http_date(head.get("date") or "") or now)
    return max([0, *waits, *(time - start for time in times)])


def http_date(value: str) -> float | None:
    """Return an HTTP date as a Unix time, or None if it is no date."""
    try:
        moment = parsedate_to_datetime(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
