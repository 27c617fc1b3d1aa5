"""Readers for the short statements in which sites say what their pages may be used for."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection

import http_sf

from collector.policy.patterns import PatternTable
from collector.values import Json, Signal

_CONTENT_SIGNAL = re.compile(r"(?<![\w-])(search|ai-input|ai-train|use)\s*=\s*[\"']?([a-z]+)")
_USAGE_LABELS = ("train-ai", "ai-use", "search")
# Sites still send the labels of earlier drafts. An opt-out under one stands for these of today.
_FORMER_LABELS = {
    **dict.fromkeys(("all", "bots", "tdm"), (("tdm-reservation", "1"),)),
    **dict.fromkeys(("ai", "genai"), (("train-ai", "n"), ("ai-use", "n"))),
    **dict.fromkeys(("inference", "ai-output"), (("ai-use", "n"),)),
    "train-genai": (("train-ai", "n"),),
}
_DIRECTIVES = {
    "noai": ("noai",),
    "noimageai": ("noimageai",),
    "nosnippet": ("nosnippet",),
    "noindex": ("noindex",),
    "nofollow": ("nofollow",),
    "none": ("noindex", "nofollow"),
    "noarchive": ("noarchive",),
    "nocache": ("noarchive",),
}
_NO_SNIPPET = re.compile(r"max-snippet\s*[:=]\s*0+(?!\w)")
_DIRECTIVE_WITH_VALUE = re.compile(
    r"max-(?:snippet|image-preview|video-preview)\s*[:=]\s*[\w-]*|unavailable_after\s*:"
)
_WORD = re.compile(r"(?<![\w.-])([a-z][\w.-]*|\*)(?:/[\d.]+)?(\s*:)?")


def content_signal(statement: str, source: str) -> list[Signal]:
    """Read a Content-Signal statement, such as `search=yes, ai-train=no`."""
    return [Signal(name, value, source) for name, value in _CONTENT_SIGNAL.findall(statement.lower())]


def content_usage(statement: str, source: str) -> list[Signal]:
    """Read a Content-Usage statement: a structured-field dictionary, in which only y and n count."""
    try:
        members = http_sf.parse(statement.strip().encode(), tltype="dictionary")
    except ValueError:
        return []
    signals = []
    for label, member in members.items() if isinstance(members, dict) else ():
        value = str(member[0]) if isinstance(member, tuple) and isinstance(member[0], http_sf.Token) else ""
        if label in _USAGE_LABELS and value in ("y", "n"):
            signals.append(Signal(label, value, source))
        elif value == "n":
            signals += [Signal(*now, f"{source} ({label}=n)") for now in _FORMER_LABELS.get(label, ())]
    return signals


def tdm_reservation(statement: str, source: str) -> list[Signal]:
    """Read the value of a `tdm-reservation` header or meta tag."""
    values = (value.strip(" \t\r\n\"'") for value in statement.split(","))  # proxies join repeated headers
    return [Signal("tdm-reservation", value, source) for value in values if value in ("0", "1")]


def robots_directives(statement: str, source: str, ours: Collection[str] | None = None) -> list[Signal]:
    """Read a robots meta tag or an X-Robots-Tag header.

    With `ours`, our tokens in lower case, `name:` addresses what follows to that crawler alone.
    """
    signals = []
    addressed = True
    words = _DIRECTIVE_WITH_VALUE.sub(" ", _NO_SNIPPET.sub(" nosnippet ", statement.lower()))
    for word, colon in _WORD.findall(words):
        if word in _DIRECTIVES:
            signals += [Signal(name, word, source) for name in _DIRECTIVES[word] if addressed]
        elif colon and ours is not None:
            addressed = word in ours or word in ("*", "all", "robots")
    return signals


PREFERENCE_READERS: dict[str, Callable[[str, str], list[Signal]]] = {
    "content-signal": content_signal,
    "content-usage": content_usage,
}


def read_tdmrep(data: bytes) -> PatternTable[tuple[Signal, ...]]:
    """Read a site's tdmrep.json, in which the first entry that matches a URL decides.

    Anything but JSON, such as a catch-all page, has no entries.
    """
    try:
        found = json.loads(data.decode(json.detect_encoding(data), "replace"), strict=False)
    except (ValueError, RecursionError):
        found = []
    return PatternTable(
        (pattern, -number, _tdmrep_signals(entry, f"tdmrep.json entry {number}"))
        for number, entry in enumerate(found if isinstance(found, list) else [found], 1)
        if isinstance(entry, dict) and (pattern := _tdmrep_pattern(entry.get("location")))
    )


def _tdmrep_pattern(location: Json) -> str | None:
    if not isinstance(location, str):
        return None
    path = _text(location)
    if path.startswith(("http://", "https://")):
        path = path.partition("//")[2].partition("/")[2]
    return path if path.startswith(("/", "*")) else f"/{path}"


def _tdmrep_signals(entry: dict[str, Json], source: str) -> tuple[Signal, ...]:
    reservation, policy = entry.get("tdm-reservation"), entry.get("tdm-policy")
    if reservation in (1, "1"):
        terms = (Signal("tdm-policy", _text(policy), source),) if isinstance(policy, str) else ()
        return (Signal("tdm-reservation", "1", source), *terms)
    return (Signal("tdm-reservation", "0", source),) if reservation in (0, "0") else ()


def _text(value: str) -> str:
    """Return a JSON string without half surrogate pairs, which no encoder downstream would accept."""
    return value.strip().encode(errors="replace").decode()
