"""Which signal restricts which use. A signal that is not listed here is only recorded."""

from __future__ import annotations

from typing import get_args

from collector.values import Purpose, Signal

KEEP_BODY, PASS_ON, FOLLOW_LINKS = "keep-body", "pass-on", "follow-links"
MODEL_CALL = "ai-input"  # a model call is that purpose, whatever the job's own

_EVERY_PURPOSE: tuple[str, ...] = get_args(Purpose)
_NO = ("no", "n", "false")

# name: (the values that say no, or None if any does; the uses that it then restricts)
_RESTRICTS: dict[str, tuple[tuple[str, ...] | None, tuple[str, ...]]] = {
    "ai-train": (_NO, ("ai-train",)),
    "train-ai": (_NO, ("ai-train",)),
    "ai.txt": (None, ("ai-train",)),
    "ai-input": (_NO, ("ai-input",)),
    "ai-use": (_NO, ("ai-input",)),
    "noai": (None, ("ai-train", "ai-input")),
    "search": (_NO, ("search",)),
    "noindex": (None, ("search",)),
    "tdm-reservation": (("1",), _EVERY_PURPOSE),
    "paywall": (None, _EVERY_PURPOSE),
    "use": (("immediate",), (*_EVERY_PURPOSE, KEEP_BODY, PASS_ON)),
    "noarchive": (None, (PASS_ON,)),
    "nofollow": (None, (FOLLOW_LINKS,)),
}
WAIVABLE = (*_RESTRICTS, "rsl")


def restricted_uses(signal: Signal) -> tuple[str, ...]:
    if signal.name == "rsl":
        purpose, _, terms = signal.value.partition("=")
        return () if terms == "permitted" else _EVERY_PURPOSE if purpose == "all" else (purpose,)
    refusing_values, uses = _RESTRICTS.get(signal.name, (None, ()))
    return uses if refusing_values is None or signal.value in refusing_values else ()
