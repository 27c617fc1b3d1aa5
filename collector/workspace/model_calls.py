"""The index of model calls: what a job has spent, which replies are stored, which batches are out."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from collector.ledger.events import BatchSubmitted, ModelIntent, ModelOutcome
from collector.workspace.ledger import Snapshot, Transaction
from collector.workspace.sql.tables import model_calls as calls
from collector.workspace.warc.records import NewRecord, Packed, pack


class ModelCall(NamedTuple):
    """One row of the index. Until the call has its `ending`, `dollars` is the most that it can cost."""

    id: str
    job: str
    scope: str
    request: str
    key: str
    batch: str | None
    ending: str | None
    dollars: float


def archived(call: str, side: str, body: bytes) -> Packed:
    """Return a call's request or reply as a record for the archive."""
    address = f"urn:collector:model-call:{call}:{side}"
    return pack([NewRecord("metadata", time.time(), "application/json", body, address)])


def keep_intents(transaction: Transaction, intents: Sequence[tuple[ModelCall, ModelIntent]]) -> None:
    """Index and log calls that are about to be sent."""
    transaction.sql.execute(calls.insert(), [call._asdict() for call, _ in intents])
    transaction.log(*(intent for _, intent in intents))


def keep_outcomes(transaction: Transaction, outcomes: Sequence[ModelOutcome]) -> None:
    """Index and log how calls ended, with their cost."""
    for outcome in outcomes:
        row = calls.update().where(calls.c.id == outcome.id)
        transaction.sql.execute(row.values(ending=outcome.ending, dollars=outcome.dollars))
    transaction.log(*outcomes)


def keep_batch(transaction: Transaction, batch: BatchSubmitted) -> None:
    """Index and log the batch in which calls were submitted."""
    transaction.sql.execute(calls.update().where(calls.c.id.in_(batch.calls)).values(batch=batch.id))
    transaction.log(batch)


def with_key(ledger: Snapshot, key: str) -> list[ModelCall]:
    """Return the calls of any job that sent the same request, newest first."""
    return [
        ModelCall(*row)
        for row in ledger.sql.execute(calls.select().where(calls.c.key == key).order_by(calls.c.id.desc()))
    ]


def spent(ledger: Snapshot, job: str | None) -> float:
    """Return the dollars that one job has spent or reserved, or with None all jobs."""
    query = sa.select(sa.func.sum(calls.c.dollars))
    return ledger.sql.scalar(query if job is None else query.where(calls.c.job == job)) or 0.0


def ended(ledger: Snapshot, job: str) -> tuple[int, float]:
    """Return how many of the job's calls have an outcome, and what those cost."""
    query = sa.select(sa.func.count(), sa.func.sum(calls.c.dollars))
    count, dollars = ledger.sql.execute(query.where(calls.c.job == job, calls.c.ending.is_not(None))).one()
    return count, dollars or 0.0


def open_batches(ledger: Snapshot, job: str) -> list[str]:
    waiting = calls.c.job == job, calls.c.batch.is_not(None), calls.c.ending.is_(None)
    return list(ledger.sql.scalars(sa.select(calls.c.batch).where(*waiting).distinct()))


def waiting_in(ledger: Snapshot, job: str, batch: str | None) -> list[ModelCall]:
    """Return the calls without an outcome that are in this batch, or in none."""
    waiting = calls.c.job == job, calls.c.batch == batch, calls.c.ending.is_(None)
    return [ModelCall(*row) for row in ledger.sql.execute(calls.select().where(*waiting))]
