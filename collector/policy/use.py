"""Which signal restricts which use, and so what a policy may do with a page.

Any restriction wins over any permission. A signal that `RESTRICTS` does not list is only recorded.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from collector.values import Purpose, Signal

if TYPE_CHECKING:  # a policy checks its waivers against this module
    from collector.policy.declared import Policy

KEEP_BODY, PASS_ON, FOLLOW_LINKS = "keep-body", "pass-on", "follow-links"
MODEL_CALL = "ai-input"  # a model call is that purpose, whatever the job's own
ON_PICTURE = "picture"  # the value of `noimageai` on a picture. On a page it leaves the text free.

_EVERY_PURPOSE: tuple[str, ...] = get_args(Purpose)
_AI = ("ai-train", "ai-input")
_ANY_VALUE = "*"


def _if_no(purpose: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(("no", "n", "false"), (purpose,))


# By a signal's name and then its value, the uses that it restricts.
RESTRICTS: dict[str, dict[str, tuple[str, ...]]] = {
    "ai-train": _if_no("ai-train"),
    "train-ai": _if_no("ai-train"),
    "ai.txt": {_ANY_VALUE: ("ai-train",)},
    "ai-input": _if_no("ai-input"),
    "ai-use": _if_no("ai-input"),
    "nosnippet": {_ANY_VALUE: ("ai-input",)},
    "noai": {_ANY_VALUE: _AI},
    "noimageai": {ON_PICTURE: _AI},
    "search": _if_no("search"),
    "noindex": {_ANY_VALUE: ("search",)},
    "tdm-reservation": {"1": _EVERY_PURPOSE},
    "data-mining": {
        "allowed": (),
        "unspecified": (),
        "prohibited-aimltraining": ("ai-train",),
        "prohibited-genaimltraining": ("ai-train",),
        "prohibited-exceptsearchengineindexing": ("research", *_AI),
        _ANY_VALUE: _EVERY_PURPOSE,  # an outright no, or one whose terms are for a person to read
    },
    "c2pa": {
        "no-ai-training": ("ai-train",),
        "no-ai-generative-training": ("ai-train",),
        "no-ai-inference": ("ai-input",),
        "no-data-mining": _EVERY_PURPOSE,
    },
    "no-copying": {_ANY_VALUE: _EVERY_PURPOSE},
    "paywall": {_ANY_VALUE: _EVERY_PURPOSE},
    "use": {"immediate": (*_EVERY_PURPOSE, KEEP_BODY, PASS_ON), "reference": (PASS_ON,)},
    "noarchive": {_ANY_VALUE: (PASS_ON,)},
    "nofollow": {_ANY_VALUE: (FOLLOW_LINKS,)},
}
WAIVABLE = (*RESTRICTS, "rsl")

# What a site writes, and where, for docs/reference/signals.md.
SOURCES = {
    "ai-train": "`ai-train=no`, in Content-Signal",
    "train-ai": "`train-ai=n`, in Content-Usage",
    "ai.txt": "Disallow, in `/ai.txt`, where a path with no extension also counts as `.html`",
    "ai-input": "`ai-input=no`, in Content-Signal",
    "ai-use": "`ai-use=n`, in Content-Usage",
    "nosnippet": "`nosnippet` or `max-snippet:0`, in a robots tag",
    "noai": "`noai`, in a robots tag",
    "noimageai": "`noimageai`, in a robots tag of a picture or of its page. The page's text stays free.",
    "search": "`search=no` in Content-Signal, or `search=n` in Content-Usage",
    "noindex": "`noindex` or `none`, in a robots tag",
    "tdm-reservation": "`1`, in tdmrep.json, a header, a meta tag or a file's XMP",
    "data-mining": "`plus:DataMining`, in the XMP of a PDF or of a picture",
    "c2pa": "A training and mining assertion, in a picture's C2PA manifest",
    "no-copying": "Copying is not permitted, in a PDF's permissions",
    "paywall": "`isAccessibleForFree: false`, in JSON-LD or microdata, unless it is of an event or a place",
    "use": (
        "`use=`, in Content-Signal. Cloudflare adds `use=reference` to the robots.txt files that it manages."
    ),
    "noarchive": "`noarchive` or `nocache`, in a robots tag",
    "nofollow": "`nofollow` or `none`, in a robots tag",
    "rsl": "Licence terms, by `License:` in robots.txt, a Link header or `<link>`, inline, or in a feed",
}


def signals_against(purpose: str) -> list[str]:
    """Return the names of the signals by which a site can forbid this purpose."""
    names = (name for name, uses in RESTRICTS.items() if any(purpose in each for each in uses.values()))
    return [*names, "rsl"]


def restricted_uses(signal: Signal) -> tuple[str, ...]:
    """Return the uses that a signal forbids: purposes, or KEEP_BODY, PASS_ON and FOLLOW_LINKS."""
    if signal.name == "rsl":
        purpose, _, terms = signal.value.partition("=")
        return () if terms == "permitted" else _EVERY_PURPOSE if purpose == "all" else (purpose,)
    by_value = RESTRICTS.get(signal.name, {})
    return by_value.get(signal.value, by_value.get(_ANY_VALUE, ()))


@dataclass(frozen=True, slots=True)
class Permission:
    """What a policy may do with one page, and the signals that stand against the rest."""

    restrictions: tuple[Signal, ...]  # against the policy's purpose: no request, or no record
    against_model: tuple[Signal, ...]
    waived: tuple[Signal, ...]  # these would have restricted something
    keep_body: bool
    pass_on: bool
    follow_links: bool
    licences: tuple[str, ...]


_UNRESTRICTED = Permission((), (), (), keep_body=True, pass_on=True, follow_links=True, licences=())


@dataclass(frozen=True, slots=True)
class DeclaredUse:
    """All that `judge_use` reads of a policy. A worker that is sent only this need not import pydantic."""

    purpose: str
    waive: frozenset[str]


def judge_use(policy: Policy | DeclaredUse, signals: Iterable[Signal]) -> Permission:
    """Return what a policy may do with a page that has these signals, allowing for its waivers."""
    distinct = dict.fromkeys(signals)
    if not distinct:
        return _UNRESTRICTED
    against: dict[str, list[Signal]] = {
        use: [] for use in (policy.purpose, MODEL_CALL, KEEP_BODY, PASS_ON, FOLLOW_LINKS)
    }
    waived = []
    for signal in distinct:
        uses = against.keys() & restricted_uses(signal)
        if uses and signal.name in policy.waive:
            waived.append(signal)
            continue
        for use in uses:
            against[use].append(signal)
    return Permission(
        restrictions=tuple(against[policy.purpose]),
        against_model=tuple(against[MODEL_CALL]),
        waived=tuple(waived),
        keep_body=not against[KEEP_BODY],
        pass_on=not against[PASS_ON],
        follow_links=not against[FOLLOW_LINKS],
        licences=tuple(dict.fromkeys(signal.value for signal in distinct if signal.name == "licence")),
    )
