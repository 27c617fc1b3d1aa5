"""The short statements in which sites say what their pages may be used for."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

import http_sf

from collector.values import Signal

_CONTENT_SIGNAL = re.compile(r"(?<![\w-])(search|ai-input|ai-train|use)\s*=\s*[\"']?([a-z]+)")
_USAGE_LABELS = ("train-ai", "ai-use", "search")
# Sites still send the labels of earlier drafts. A "no" under one stands for these of today.
_FORMER_LABELS = {
    **dict.fromkeys(("all", "bots", "tdm"), (("tdm-reservation", "1"),)),
    **dict.fromkeys(("ai", "genai"), (("train-ai", "n"), ("ai-use", "n"))),
    **dict.fromkeys(("inference", "ai-output"), (("ai-use", "n"),)),
    "train-genai": (("train-ai", "n"),),
}
_DIRECTIVES = {
    "noai": ("noai",),
    "noindex": ("noindex",),
    "nofollow": ("nofollow",),
    "none": ("noindex", "nofollow"),
    "noarchive": ("noarchive",),
    "nocache": ("noarchive",),
}
_DIRECTIVE_WITH_VALUE = re.compile(
    r"max-(?:snippet|image-preview|video-preview)\s*[:=]\s*[\w-]*|unavailable_after\s*:"
)
_WORD = re.compile(r"(?<![\w.-])([a-z][\w.-]*|\*)(?:/[\d.]+)?(\s*:)?")


def content_signal(statement: str, source: str) -> list[Signal]:
    return [Signal(name, value, source) for name, value in _CONTENT_SIGNAL.findall(statement.lower())]


def content_usage(statement: str, source: str) -> list[Signal]:
    """A structured-field dictionary, in which only the tokens y and n say anything."""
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
    values = (value.strip(" \t\r\n\"'") for value in statement.split(","))  # proxies join repeated headers
    return [Signal("tdm-reservation", value, source) for value in values if value in ("0", "1")]


def robots_directives(statement: str, source: str, ours: Collection[str] | None = None) -> list[Signal]:
    """With `ours` (lower-case tokens), `name:` addresses what follows to that crawler alone."""
    signals = []
    addressed = True
    for word, colon in _WORD.findall(_DIRECTIVE_WITH_VALUE.sub(" ", statement.lower())):
        if word in _DIRECTIVES:
            signals += [Signal(name, word, source) for name in _DIRECTIVES[word] if addressed]
        elif colon and ours is not None:
            addressed = word in ours or word in ("*", "all", "robots")
    return signals


PREFERENCE_READERS: dict[str, Callable[[str, str], list[Signal]]] = {
    "content-signal": content_signal,
    "content-usage": content_usage,
}
