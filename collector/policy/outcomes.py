"""The outcome of a response, and the requests that an earlier refusal rules out."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from collector import urls
from collector.urls.pages import possible_names
from collector.values import Head, Outcome, Refusal, Role

if TYPE_CHECKING:  # every worker loads this module, and pydantic is slow to import
    from collector.policy.declared import Identity, Policy

# Each intent names the edition of these rules, since the audit must hold no request to a later one.
# 2: refusals bind by a page's name and at robots.txt; redirects to a wall count; walls are known by
# their shape; private links are not followed; a Refresh header redirects.
# 3: withdrawals and scope entries bind by a page's name; only a seed's own redirects widen the scope;
# a report of unusual activity is no wall by itself.
EDITION = 3
REDIRECTS = frozenset({301, 302, 303, 307, 308})
_ASCII = "".join(map(chr, range(32, 127)))
_PROXY_HEADERS = ("proxy-authenticate", "x-squid-error", "x-privoxy-error", "x-smokescreen-error")
_PROXY_SERVER = re.compile(r"squid|tinyproxy|privoxy|mitmproxy|polipo|3proxy|zscaler", re.IGNORECASE)
_PROXY_ERROR = re.compile(r";\s*error=")  # RFC 9209


class Judged(NamedTuple):
    """A response's outcome, with the reason for a failure or the target of a redirect."""

    outcome: Outcome
    reason: str | None = None
    location: str | None = None


class RefusalInForce(NamedTuple):
    """A refusal that still binds: the identity as the site saw it, the job, and the request."""

    presented: str
    job: str
    request: str


def judge_answer(
    url: str, head: Head, refusal: Refusal | None, moves_to: str | None = None, *, conditional: bool = False
) -> Judged:
    """Return a response's outcome. `moves_to` is the target of a stub page's meta refresh.

    A 2xx is `fetched` only if its body then proves whole, which the caller checks.
    """
    status = head.status
    if refusal is not None:
        return Judged(Outcome.REFUSED, refusal.kind)
    if status in (429, 503):
        return Judged(Outcome.THROTTLED, f"http-{status}")
    if status in REDIRECTS:
        # Header bytes outside ASCII are escaped as they stand, whatever their encoding.
        written = quote(head.get("location") or "", safe=_ASCII, encoding="latin-1")
        location = urls.resolve(url, written) if written else None
        return (
            Judged(Outcome.REDIRECTED, None, location) if location else Judged(Outcome.FAILED, "bad-redirect")
        )
    if status == 304 and conditional:
        return Judged(Outcome.UNCHANGED)
    if 200 <= status < 300 and status not in (202, 206):  # a promise of the page, or a part of it
        return Judged(Outcome.REDIRECTED, None, moves_to) if moves_to else Judged(Outcome.FETCHED)
    return Judged(Outcome.FAILED, f"http-{status}")


def is_from_proxy(url: str, head: Head, address: str | None) -> bool:
    """Tell whether a proxy answered in the site's place. A request through ours has no `address`.

    Ours cannot speak inside a tunnel, and one that stands before a site speaks for that site.
    """
    if head.status in (407, 511):
        return True
    if address is not None or head.status < 300 or not url.startswith("http://"):
        return False
    return (
        any(name in _PROXY_HEADERS for name, _ in head.headers)
        or any(map(_PROXY_SERVER.match, head.all("server")))
        or any(map(_PROXY_ERROR.search, head.all("proxy-status")))
    )


def refusal_names(policy: Policy, pages: Iterable[str]) -> set[str]:
    """Return every name under which a refusal of these pages is filed."""
    return {name for url in pages for name in possible_names(url, policy.ignored_parameters)}


def presented_as(identity: Identity) -> str:
    """Return an identity as a site knows it. Its name in the policy could change from job to job."""
    return f"{identity.client} {identity.token} {identity.user_agent or ''}".strip()


def ruled_out_by(
    refusals: Collection[RefusalInForce], job: str, identity: Identity, role: Role
) -> RefusalInForce | None:
    """Return the refusal that forbids this request, if one does.

    Only the refused identity may ask again: for a page in a later job, and for robots.txt at any time.
    """
    presented = presented_as(identity)
    if role.is_rule_file and (
        role is not Role.ROBOTS or any(each.presented == presented for each in refusals)
    ):
        return None
    return next((each for each in refusals if each.presented != presented or each.job == job), None)
