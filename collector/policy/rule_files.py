"""The files in which a site states its rules: where they lie, and what an answer says of them."""

from __future__ import annotations

import re
from typing import Literal

from collector import urls
from collector.values import Refusal, Role

# An RSL document has no fixed place. robots.txt or a page names it.
PATHS = {Role.ROBOTS: "/robots.txt", Role.TDMREP: "/.well-known/tdmrep.json", Role.AI_TXT: "/ai.txt"}

_ROLES = {path: role for role, path in PATHS.items()}
_SNIFF_BYTES = 4096
_RSL = re.compile(
    rb"(?i:\ncontent-type: *application/rsl\+xml)"
    rb"|\A(?>.*?\n\r?\n)(?:[0-9A-Fa-f]+\r\n)?(?:[\s\xef\xbb\xbf]|<!--.*?-->|<\?[^>]*>)*+<(?:\w+:)?rsl[\s>]",
    re.DOTALL,
)


def url_of(role: Role, origin: str) -> str:
    """Return where an origin keeps one of its rule files."""
    return origin + PATHS[role]


def role_at(url: str) -> Role | None:
    """Return the kind of rule file that belongs at this URL, if one does."""
    return _ROLES.get(urls.split(url).target)


def is_rsl(message: bytes) -> bool:
    """Tell whether an archived response, head and body, is an RSL document and not a page that has one."""
    return _RSL.search(message[:_SNIFF_BYTES]) is not None


def rule_file_state(
    role: Role, status: int, refusal: Refusal | None, reason: str | None = None
) -> Literal["found", "absent", "unreachable"]:
    """Return what a whole response, other than a redirect, says of a rule file. A proxy's says nothing."""
    kind = refusal.kind if refusal else None
    if reason == "proxy" or status == 407:
        return "unreachable"
    if role is Role.ROBOTS and (kind in ("challenge", "fee") or status in (402, 451)):
        return "unreachable"
    if kind in ("challenge", "login") or (400 <= status < 500 and status not in (408, 429)):
        return "absent"  # 403 included: object stores answer so for a missing file
    return "found" if 200 <= status < 300 else "unreachable"


def closes_site(status: int | None, refusal: Refusal | None, reason: str | None) -> bool | None:
    """Tell whether a response for robots.txt refuses the whole site. None means that it does not say."""
    if status is not None and rule_file_state(Role.ROBOTS, status, refusal, reason) != "unreachable":
        return False
    return True if refusal else None
