"""Finding out whether a site has changed its mind about the use of its pages.

An opt-out in a header or a meta tag moves no date and no ETag, and a 304 need not repeat it. So a few pages
are asked for without conditions, and their answers stand for the rest of their origin.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from collector.crawl.attempt import CrawlRequest
from collector.crawl.enquiry import SITES_AT_A_TIME
from collector.crawl.gate import Gate, open_gate
from collector.ledger.events import Conclusion, Reply
from collector.policy import reasons
from collector.policy.use import restricted_uses
from collector.tasks import for_each
from collector.values import SERVED, Outcome, Role
from collector.workspace.captures import last_served
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot

MOST_PROBES = 3
PAGES_FOR_A_PROBE = 4
_AT_A_TIME = 64


def probes_for(pages: int) -> int:
    """Return how many of an origin's pages are asked for, on behalf of so many."""
    return min(MOST_PROBES, -(-pages // PAGES_FOR_A_PROBE))


def has_changed_its_mind(ledger: Snapshot, events: Iterable[Conclusion]) -> bool:
    """Return whether any of one job's answers restricts other uses than the same URL's last capture did."""
    served = [each for each in events if isinstance(each, Reply) and each.outcome in SERVED]
    for start in range(0, len(served), _AT_A_TIME):
        some = served[start : start + _AT_A_TIME]
        earlier = last_served(ledger, some[0].job, [each.url for each in some])
        for reply in some:
            if _restrictions(earlier.get((reply.url, reply.identity), reply)) != _restrictions(reply):
                return True
    return False


def _restrictions(reply: Reply) -> set[tuple[str, str]]:
    return {(signal.name, signal.value) for signal in reply.signals if restricted_uses(signal)}


async def recheck_pages(workspace: Workspace, job: Job, origins: dict[str, Sequence[str]]) -> dict[str, str]:
    """Ask for a few of each origin's pages, or for all if it has changed its mind.

    Return why, for each origin of which that could not be found out.
    """
    async with open_gate(workspace, job) as gate:
        pages = list(origins.values())
        failures = await for_each(partial(_recheck, gate), pages, SITES_AT_A_TIME, "", lambda _: None)
    return {origin: why for origin, why in zip(origins, failures, strict=True) if why}


async def _recheck(gate: Gate, pages: Sequence[str]) -> str | None:
    async def ask(url: str) -> Conclusion:
        address, mark, route = url.partition("#")
        request = CrawlRequest(address, gate.job.identities[0], Role.PAGE, route=mark + route)
        return await gate.fetch_or_deny(request)

    wanted, left = probes_for(len(pages)), iter(pages)
    served, untold = list[Conclusion](), list[Conclusion]()
    # A page that is gone or forbidden says nothing of the others, so the next takes its place.
    while len(served) < wanted and len(untold) < 2 * MOST_PROBES and (url := next(left, None)):
        if (event := await ask(url)).outcome in SERVED:
            served.append(event)
        elif _has_failed(event) or event.outcome is Outcome.REDIRECTED:
            untold.append(event)
    with gate.workspace.read() as ledger:
        must_ask_all = has_changed_its_mind(ledger, served)
    if must_ask_all:
        untold = list(filter(_has_failed, [*untold, *[await ask(url) for url in left]]))
    elif served:
        return None
    return next((each.reason or each.outcome.value for each in untold), None)


def _has_failed(event: Conclusion) -> bool:
    return reasons.of(event.outcome, event.reason).incomplete
