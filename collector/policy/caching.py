"""Which scripts and styles one visit may take from another's capture, and for how long (RFC 9111)."""

from __future__ import annotations

import re

from collector.policy.pace import http_date
from collector.values import Head

# Where a file has a date but no expiry, HTTP leaves the guess to us, and suggests a tenth of its age.
LEAST_GUESS_SECONDS, MOST_GUESS_SECONDS = 600, 86_400
_SCRIPT_OR_STYLE = re.compile(r"(?:text|application)/(?:x-)?(?:java|ecma)script|text/css", re.IGNORECASE)


def listed(head: Head, name: str) -> list[str]:
    """The items of a header such as Vary, in lower case."""
    return [item.strip() for line in head.all(name) for item in line.lower().split(",") if item.strip()]


def fresh_until(head: Head, asked_at: float) -> float:
    """A time in the past if it may not be reused. Nor is one that sets a cookie, which lasts one visit."""
    directives = {
        name.strip(): value
        for name, _, value in (item.partition("=") for item in reversed(listed(head, "cache-control")))
    }
    is_barred = (
        {"no-store", "no-cache"} & {*directives, *listed(head, "pragma")}
        or "*" in listed(head, "vary")
        or head.get("set-cookie")
    )
    if is_barred or head.status != 200 or not _SCRIPT_OR_STYLE.match(head.get("content-type") or ""):
        return 0
    sent = http_date(head.get("date") or "") or asked_at
    if "max-age" in directives:
        lifetime = _seconds(directives["max-age"])
    elif (expires := head.get("expires")) is not None:
        lifetime = (http_date(expires) or 0) - sent
    elif modified := http_date(head.get("last-modified") or ""):
        lifetime = min(max((sent - modified) / 10, LEAST_GUESS_SECONDS), MOST_GUESS_SECONDS)
    else:
        return 0
    return asked_at + lifetime - max(_seconds(head.get("age") or ""), asked_at - sent)


def _seconds(value: str) -> float:
    digits = value.strip(' "')
    return float(digits) if digits.isascii() and digits.isdigit() else 0
