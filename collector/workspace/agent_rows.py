"""Frontier rows for the requests of an agent or an MCP client.

A model picks these URLs one at a time, so the rows are no queue. They follow the ledger's events, so that
every job's URLs are counted and listed from the one table.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import msgspec

from collector import urls
from collector.ledger.events import Conclusion, JobStarted, Reply, WebEvent
from collector.policy import reasons
from collector.values import Outcome
from collector.workspace.frontier import Rank, State, Target
from collector.workspace.ledger import Snapshot
from collector.workspace.sql import plain

_STATUS = "state, outcome, reason, request, leads_to"
COLUMNS = f"job, key, origin, rank, depth, attempts, target, {_STATUS}"
# A refusal says more than the denials that it leads to, so it stays.
IF_KNOWN = (
    f"{plain.replacing('job, key', _STATUS)} WHERE coalesce(frontier.outcome, '') <> '{Outcome.REFUSED}'"
)

Row = tuple[object, ...]


def is_put_off(event: Conclusion) -> bool:
    """Return whether one of our own limits kept the URL from having its turn."""
    reason = reasons.of(event.outcome, event.reason)
    return reason.deferred and reason.by is reasons.By.POLICY


def update(ledger: Snapshot, events: Iterable[WebEvent]) -> None:
    """Bring the rows of these events' URLs up to date. Call it in the transaction that logs them."""
    plain.insert(ledger.sql, f"frontier ({COLUMNS})", rows_of(events), IF_KNOWN)


def earlier_events(ledger: Snapshot) -> Iterable[Conclusion]:
    """Yield the outcomes of all such jobs, for a workspace from before they had rows."""
    for started in ledger.stream(JobStarted):
        if started.source in ("agent", "mcp"):
            yield from ledger.stream(Conclusion, started.job)


def rows_of(events: Iterable[WebEvent]) -> list[Row]:
    """Return a row for each event but those about rule files, with its values in the order of `COLUMNS`."""
    return [_row(event) for event in events if not event.role.is_rule_file]


def _row(event: WebEvent) -> Row:
    target = msgspec.json.encode(Target(event.url, event.identity, event.role, event.parent))
    place = (event.job, _key(event.url), urls.origin_of(event.url), int(Rank.IN_TURN), event.depth, 0, target)
    if not isinstance(event, Conclusion):
        return (*place, State.WAITING.value, None, None, None, None)
    if is_put_off(event):
        return (*place, State.DEFERRED.value, None, event.reason, event.id, None)
    leads_to = _key(event.location) if isinstance(event, Reply) and event.location else None
    return (*place, State.DONE.value, event.outcome.value, event.reason, event.id, leads_to)


def _key(url: str) -> bytes:
    return hashlib.blake2b(url.encode(), digest_size=16).digest()
