"""The headers of a browser identity: Chromium's own, under our name, with nothing about the machine."""

from __future__ import annotations

import re

from collector.policy.declared import Policy
from collector.values import Headers

DEFAULT_LANGUAGE = "en-US"

_CHROMIUM = re.compile(
    r"Mozilla/5\.0 \([^()]*\) AppleWebKit/[\d.]+ \(KHTML, like Gecko\) \w*Chrome/[\d.]+ Safari/[\d.]+"
    r"(?: Edg/[\d.]+)?"
)
_BRANDS = frozenset({"sec-ch-ua", "sec-ch-ua-mobile", "sec-ch-ua-platform"})
_OLDER_HINTS = frozenset({"device-memory", "downlink", "dpr", "ect", "rtt", "save-data", "viewport-width"})
_FOR_THE_PROXY = frozenset({"host", "connection", "keep-alive", "te", "transfer-encoding", "upgrade"})
# A visit starts with no cookies and no referrer, and no script has run yet.
_OF_A_FIRST_REQUEST = _BRANDS | {
    "accept",
    "accept-encoding",
    "accept-language",
    "priority",
    "sec-fetch-dest",
    "sec-fetch-mode",
    "sec-fetch-site",
    "sec-fetch-user",
    "upgrade-insecure-requests",
    "user-agent",
}


def user_agent(policy: Policy, identity: str, chromium: str) -> str:
    """Return the user agent that an identity sends. `chromium` is the browser's own."""
    ours = dict(policy.headers(identity))["User-Agent"]
    return ours if policy.identities[identity].user_agent else f"{chromium} {ours}"


def chromium_in(sent_agent: str) -> str:
    """Return the browser's own part of a user agent, or an empty string."""
    found = _CHROMIUM.match(sent_agent)
    return found[0] if found else ""


def locale(policy: Policy, identity: str) -> str:
    """Return the language that a page's scripts are told of."""
    first = re.match(r"[a-zA-Z]{2,3}(-[a-zA-Z]{2})?\b", policy.identities[identity].accept_language or "")
    return first[0] if first else DEFAULT_LANGUAGE


def to_send(policy: Policy, identity: str, chromium: str, offered: Headers, *, is_page: bool) -> Headers:
    """Return the headers to send, given those that Chromium offers.

    Applied to its own result it changes nothing, which is how the audit checks a request.
    """
    declared = policy.identities[identity]
    ours = {
        "User-Agent": user_agent(policy, identity, chromium),
        "Accept-Encoding": "gzip",
        "Accept-Language": declared.accept_language or DEFAULT_LANGUAGE,
    }
    if is_page and declared.accept:
        ours["Accept"] = declared.accept
    unused = {name.lower(): (name, value) for name, value in ours.items()}
    replaced, sent = set(unused), []
    for name, value in offered:
        key = name.lower()
        if key in unused:
            sent.append(unused.pop(key))
        elif key not in replaced and (key in _OF_A_FIRST_REQUEST if is_page else _may_leave(key)):
            sent.append((name, value))
    return (*sent, *unused.values())


def _may_leave(name: str) -> bool:
    """Tell whether a sub-request may carry a header.

    A site's scripts and cookies add headers of their own. Hints that describe the machine are not sent.
    """
    is_hint = name in _OLDER_HINTS or (name.startswith("sec-ch-") and name not in _BRANDS)
    return not (is_hint or name in _FOR_THE_PROXY or name == "from" or name.startswith("proxy-"))
