"""One record, followed back to its capture, the verdict on its request, and the policy then in force."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile

from msgspec import structs

from collector.errors import DamagedEvidence, UsageError
from collector.ledger.events import (
    Answer,
    Event,
    GoalSet,
    Imported,
    Intent,
    ModelIntent,
    ModelOutcome,
    PolicySet,
    Reply,
    StepTaken,
)
from collector.ledger.records import Record
from collector.llm.calls import LoggedCall, logged_call
from collector.policy.scope import SiteList
from collector.privacy.redaction import shown
from collector.values import Json, Signal, Verdict
from collector.workspace import spans
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.labels import LabelBook
from collector.workspace.ledger import Snapshot
from collector.workspace.records import shown_record, url_mask
from collector.workspace.withdrawals import withdrawn


@dataclass(frozen=True, slots=True)
class CheckedRecords:
    """WARC records that have just been checked against their hashes in the ledger."""

    file: str
    offset: int
    records: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Picked:
    """An agent's choice of a link on the page before."""

    step: int  # of the job, counted from 1
    link: str
    reason: str  # the model's own words, which nothing has checked
    call: str


_Picks = dict[tuple[str, str], Picked]  # by the request that gave the page, and the link


@dataclass(frozen=True, slots=True)
class RouteStep:
    request: str
    url: str
    outcome: str
    picked: Picked | None = None  # None for a seed, a redirect's target, and all of a crawl


@dataclass(frozen=True, kw_only=True)
class Trace:
    record: Record
    status: int | None
    capture: CheckedRecords
    conversion: CheckedRecords | None
    imported_from: str | None  # the outside archive; we then made no request, and gave no verdict
    route: tuple[RouteStep, ...]  # from the seed to the page
    goal: str | None = None  # if an agent chose the route
    verdict: Verdict | None
    signals: tuple[Signal, ...]
    waived: tuple[Signal, ...]
    fetched_under: str | None  # the hash of the policy
    extracted_under: str
    policies: dict[str, Json]  # by hash
    calls: tuple[LoggedCall, ...]


def trace(workspace: Workspace, record_id: str) -> Trace:
    """Raises `DamagedEvidence` if any link of the chain is missing or fails its hash."""
    with workspace.read() as ledger:
        record, extracted = shown_record(ledger, record_id)
        answer, intent = ledger.find(Answer, record.request), ledger.find(Intent, record.request)
        if answer is None or (intent is None and not isinstance(answer, Imported)):
            raise DamagedEvidence(f"the ledger does not hold request {record.request}")
        gone, route = withdrawn(ledger), _route(ledger, answer, None)
        redirects = takewhile(lambda step: step.url != answer.asked, reversed(route)) if answer.asked else ()
        if any(map(gone.covering, (answer.url, answer.asked or answer.url, *(hop.url for hop in redirects)))):
            raise UsageError(f"record {record.id} is from a page that has been withdrawn")
        if hashlib.sha256(seal(workspace, ledger, answer).open().body).hexdigest() != record.sha256:
            raise DamagedEvidence(f"the archived body does not have the hash that record {record.id} names")
        calls = [_call(workspace, ledger, call) for call in record.calls]
        hashes = (intent.policy if intent else None, extracted.policy)
        show, goal = url_mask(ledger, record.job), ledger.latest(GoalSet, record.job)
        picks = _picks(ledger, record.job, show, gone) if goal else None
        found = Trace(
            record=structs.replace(LabelBook(ledger).on(record), url=show(record.url), people=None),
            status=answer.status,
            capture=_archived(workspace, ledger, answer),
            conversion=_archived(workspace, ledger, extracted) if extracted.stored else None,
            imported_from=answer.archive if isinstance(answer, Imported) else None,
            route=tuple(
                replace(step, url=show(step.url))
                for step in (_route(ledger, answer, picks) if goal else route)
            ),
            goal=goal.goal if goal else None,
            verdict=intent.verdict if intent else None,
            signals=answer.signals if isinstance(answer, Reply) else (),
            waived=extracted.waived,
            fetched_under=hashes[0],
            extracted_under=extracted.policy,
            policies={e.sha256: e.policy for e in ledger.stream(PolicySet, record.job) if e.sha256 in hashes},
            calls=tuple(replace(call, url=show(call.url)) for call in calls),
        )
    return shown(found)


def _archived(workspace: Workspace, ledger: Snapshot, event: Event) -> CheckedRecords:
    workspace.records(ledger, event)
    span = spans.find(ledger, event.stored[0].id)
    assert span is not None
    return CheckedRecords(span.file, span.start, tuple(stored.id for stored in event.stored))


def _picks(ledger: Snapshot, job: str, show: Callable[[str], str], gone: SiteList) -> _Picks:
    """A model's reason may quote the page, so it goes when that is withdrawn."""
    picks = {}
    for number, step in enumerate(ledger.stream(StepTaken, job), 1):
        page = ledger.find(Answer, step.page) if gone else None
        for choice in step.choices:
            reason = "withdrawn" if page and gone.covering(page.url) else choice.reason
            picks[step.page, choice.link] = Picked(number, show(choice.link), reason, step.id)
    return picks


def _route(ledger: Snapshot, last: Answer, picks: _Picks | None) -> tuple[RouteStep, ...]:
    steps: dict[str, RouteStep] = {}
    answer: Answer | None = last
    while answer is not None and answer.id not in steps:
        picked = None
        if picks is not None and answer.parent and not answer.asked:
            picked = picks.get((answer.parent, answer.url))
            if picked is None:
                raise DamagedEvidence(
                    f"the ledger holds no step of the agent that led to request {answer.id}"
                )
        steps[answer.id] = RouteStep(answer.id, answer.url, answer.outcome, picked)
        answer = ledger.find(Answer, answer.parent) if answer.parent else None
    return tuple(reversed(steps.values()))


def _call(workspace: Workspace, ledger: Snapshot, call: str) -> LoggedCall:
    intent, outcome = ledger.find(ModelIntent, call), ledger.find(ModelOutcome, call)
    if intent is None or outcome is None:
        raise DamagedEvidence(f"the ledger does not hold model call {call}")
    workspace.records(ledger, intent)
    workspace.records(ledger, outcome)
    return logged_call(intent, outcome)
