"""What has been withdrawn or erased, as the ledger tells it."""

from __future__ import annotations

from functools import lru_cache
from typing import cast

from collector.ledger import codec
from collector.ledger.events import Erased, PersonWithdrawn, RecordsWithdrawn, Withdrawn
from collector.policy.scope import SiteList
from collector.workspace.ledger import Snapshot


def withdrawn(ledger: Snapshot) -> SiteList:
    """Return the sites and pages that were withdrawn."""
    return _site_list(ledger.bodies(Withdrawn))


@lru_cache(maxsize=1)  # the gate asks at every commit
def _site_list(withdrawals: tuple[bytes, ...]) -> SiteList:
    return SiteList(cast(Withdrawn, codec.decode(body)).entry for body in withdrawals)


def erased_requests(ledger: Snapshot) -> set[str]:
    return {request for event in ledger.stream(Erased) for request in event.requests}


def withdrawn_records(ledger: Snapshot) -> frozenset[str]:
    """Return the ids of withdrawn people's own records."""
    return _record_ids(ledger.bodies(RecordsWithdrawn))


@lru_cache(maxsize=1)
def _record_ids(events: tuple[bytes, ...]) -> frozenset[str]:
    return frozenset(each for body in events for each in cast(RecordsWithdrawn, codec.decode(body)).records)


def every_withdrawal(ledger: Snapshot) -> tuple[bytes, ...]:
    """Return the events of all withdrawals, undecoded, to tell whether one has been added."""
    return (*ledger.bodies(Withdrawn), *ledger.bodies(PersonWithdrawn), *ledger.bodies(RecordsWithdrawn))
