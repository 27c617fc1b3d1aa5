"""The TDM Reservation Protocol's well-known file."""

from __future__ import annotations

import json

from collector.policy.patterns import PatternTable
from collector.values import Json, Signal


def read_tdmrep(data: bytes) -> PatternTable[tuple[Signal, ...]]:
    """The first entry that matches decides. Anything but JSON, such as a catch-all page, is no file."""
    try:
        found = json.loads(data.decode(json.detect_encoding(data), "replace"), strict=False)
    except (ValueError, RecursionError):
        found = []
    return PatternTable(
        (pattern, -number, _signals(entry, f"tdmrep.json entry {number}"))
        for number, entry in enumerate(found if isinstance(found, list) else [found], 1)
        if isinstance(entry, dict) and (pattern := _pattern(entry.get("location")))
    )


def _pattern(location: Json) -> str | None:
    if not isinstance(location, str):
        return None
    path = _text(location)
    if path.startswith(("http://", "https://")):
        path = path.partition("//")[2].partition("/")[2]
    return path if path.startswith(("/", "*")) else f"/{path}"


def _signals(entry: dict[str, Json], source: str) -> tuple[Signal, ...]:
    reservation, policy = entry.get("tdm-reservation"), entry.get("tdm-policy")
    if reservation in (1, "1"):
        terms = (Signal("tdm-policy", _text(policy), source),) if isinstance(policy, str) else ()
        return (Signal("tdm-reservation", "1", source), *terms)
    return (Signal("tdm-reservation", "0", source),) if reservation in (0, "0") else ()


def _text(value: str) -> str:
    """JSON can spell half of a surrogate pair, which no encoder downstream would accept."""
    return value.strip().encode(errors="replace").decode()
