"""Following a record back to its capture, the verdict on its request, and the policy then in force.

A workspace holds the record itself. A bundle holds no record, but its ledger names each one's capture.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Literal, TypeVar

from collector.audit import bundle
from collector.audit.sources import RESPONSES, EvidenceSource, LedgerEntry
from collector.errors import DamagedEvidence, NotFound, UsageError
from collector.ledger.checkpoint import Tree
from collector.ledger.events import (
    Answer,
    Event,
    Exported,
    ExportHolds,
    ExtractionStarted,
    GoalSet,
    Imported,
    Intent,
    ModelIntent,
    ModelOutcome,
    PageExtracted,
    PolicySet,
    RecordsWithdrawn,
    Reply,
    StepTaken,
    Withdrawn,
)
from collector.ledger.records import Provenance, Record
from collector.llm.calls import LoggedCall, logged_call
from collector.policy.scope import SiteList
from collector.privacy.redaction import shown
from collector.values import Json, OnProgress, Progress, Signal, Verdict
from collector.workspace import spans
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.records import url_mask
from collector.workspace.view import View
from collector.workspace.withdrawals import withdrawn

E = TypeVar("E", bound=Event)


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
    """One request on the way from a seed to a page."""

    request: str
    url: str
    outcome: str
    picked: Picked | None = None  # None for a seed, a redirect's target, and all of a crawl


@dataclass(frozen=True)
class DatasetFit:
    """How a dataset's folder compares with what the ledger says of that export."""

    state: Literal["holds", "changed", "other-pages", "not-logged"]
    changed: tuple[str, ...] = ()  # files that differ, or are missing


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Where one record came from. What a bundle withholds is None, or empty."""

    id: str
    url: str
    job: str
    identity: str
    fetched: str
    status: int | None
    sha256: str | None  # of the page's body
    imported_from: str | None  # the outside archive; we then made no request, and gave no verdict
    crawl: str | None = None  # of that archive
    verdict: Verdict | None
    signals: tuple[Signal, ...]
    waived: tuple[Signal, ...]
    fetched_under: str | None  # the hash of the policy
    extracted_under: str
    policies: dict[str, Json]  # by hash
    made_by: Provenance | None = None
    capture: CheckedRecords | None = None
    offset: int | None = None  # the capture's

    # Only a workspace holds these.
    record: Record | None = None  # as it was extracted
    corrections: dict[str, Json] = field(default_factory=dict)  # by field, what reviewers put in its place
    conversion: CheckedRecords | None = None
    route: tuple[RouteStep, ...] = ()  # from the seed to the page
    goal: str | None = None  # if an agent chose the route
    calls: tuple[LoggedCall, ...] = ()

    # These arise only in a bundle.
    withdrawn: bool = False  # a workspace refuses to trace such a record
    redacted: bool = False  # one of its events is a redacted copy, for which no checkpoint vouches
    dataset: DatasetFit | None = None

    @property
    def exit_status(self) -> int:
        return {"holds": 0, "not-logged": 3}.get(self.dataset.state, 1) if self.dataset else 0


def _from_events(
    record_id: str,
    extracted: PageExtracted,
    answer: Answer,
    intent: Intent | None,
    policies: Iterable[PolicySet],
    capture: CheckedRecords | None,
) -> Trace:
    """Return the part of a trace that a workspace and a bundle both hold."""
    if intent is None and not isinstance(answer, Imported):
        raise DamagedEvidence(f"the ledger does not hold request {answer.id}")
    fetched_under = intent.policy if intent else None
    return Trace(
        id=record_id,
        url=answer.page_url,
        job=extracted.job,
        identity=answer.identity,
        fetched=datetime.fromtimestamp(answer.sent_at or answer.at, UTC).isoformat(timespec="seconds"),
        status=answer.status,
        sha256=answer.sha256,
        imported_from=answer.archive if isinstance(answer, Imported) else None,
        crawl=answer.crawl if isinstance(answer, Imported) else None,
        verdict=intent.verdict if intent else None,
        signals=answer.signals if isinstance(answer, Reply) else (),
        waived=extracted.waived,
        fetched_under=fetched_under,
        extracted_under=extracted.policy,
        policies={
            each.sha256: each.policy for each in policies if each.sha256 in (fetched_under, extracted.policy)
        },
        capture=capture,
        offset=capture.offset if capture else None,
    )


def trace(workspace: Workspace, record_id: str) -> Trace:
    """Trace a record in a workspace. Raises `DamagedEvidence` if any link is missing or fails its hash."""
    with workspace.read() as ledger:
        view = View(workspace, ledger, as_extracted=True)
        record, extracted = view.record_and_event(record_id)
        answer, intent = ledger.find(Answer, record.request), ledger.find(Intent, record.request)
        if answer is None:
            raise DamagedEvidence(f"the ledger does not hold request {record.request}")
        gone, route = withdrawn(ledger), _route(ledger, answer, None)
        redirects = takewhile(lambda step: step.url != answer.asked, reversed(route)) if answer.asked else ()
        if any(map(gone.covering, (answer.url, answer.asked or answer.url, *(hop.url for hop in redirects)))):
            raise UsageError(f"record {record.id} is from a page that has been withdrawn")
        if hashlib.sha256(seal(workspace, ledger, answer).open().body).hexdigest() != record.sha256:
            raise DamagedEvidence(f"the archived body does not have the hash that record {record.id} names")
        calls = [_call(workspace, ledger, call) for call in record.calls]
        show, goal = url_mask(ledger, record.job), ledger.latest(GoalSet, record.job)
        now = View(workspace, ledger).record(record.id)
        picks = _picks(ledger, record.job, show, gone) if goal else None
        policies, capture = ledger.stream(PolicySet, record.job), _archived(workspace, ledger, answer)
        found = replace(
            _from_events(record.id, extracted, answer, intent, policies, capture),
            url=record.url,
            made_by=record.made_by,
            record=record,
            corrections={name: now.data[name] for name in now.corrected},
            conversion=_archived(workspace, ledger, extracted) if extracted.has_blocks else None,
            route=tuple(
                replace(step, url=show(step.url))
                for step in (_route(ledger, answer, picks) if goal else route)
            ),
            goal=goal.goal if goal else None,
            calls=tuple(replace(call, url=show(call.url)) for call in calls),
        )
    return shown(found)


def _archived(workspace: Workspace, ledger: Snapshot, event: Event) -> CheckedRecords:
    workspace.records(ledger, event)
    span = spans.find(ledger, event.stored[0].id)
    assert span is not None
    return CheckedRecords(span.file, span.start, tuple(stored.id for stored in event.stored))


def _picks(ledger: Snapshot, job: str, show: Callable[[str], str], gone: SiteList) -> _Picks:
    """Return an agent's choices of links.

    A model's reason may quote the page, so it goes when that is withdrawn.
    """
    picks = {}
    for number, step in enumerate(ledger.stream(StepTaken, job), 1):
        page = ledger.find(Answer, step.page) if gone else None
        for choice in step.choices:
            reason = "withdrawn" if page and gone.covering(page.url) else choice.reason
            picks[step.page, choice.link] = Picked(number, show(choice.link), reason, step.id)
    return picks


def _route(ledger: Snapshot, last: Answer, picks: _Picks | None) -> tuple[RouteStep, ...]:
    """Return the requests that led from a seed to this answer."""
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


def trace_in_bundle(
    file: Path, name: str, export: str | None, files: Mapping[str, str], report: OnProgress
) -> Trace:
    """Trace a record's id in a bundle.

    `export` is the id in a dataset's manifest, and `files` has the hashes of what its folder holds now.
    """
    if not bundle.is_bundle(file):
        cause = "is not a bundle" if file.exists() else "is not there"
        raise UsageError(f"{file} {cause}: `collector audit --bundle FILE.wacz` writes one")
    with bundle.open_bundle(file) as source:
        record, page, original = _find(source, name, report)
        about = {page.id, page.extraction, export, original}
        entries = [each for each in source.entries() if each.event and _bears_on(each.event, about)]
        held = next((e for e in entries if isinstance(e.event, Answer) and e.event.id == original), None)
        capture = _in_bundle(held) if held else None

    def every(kind: type[E], of: str | None = None) -> list[E]:
        return [e.event for e in entries if isinstance(e.event, kind) and of in (None, e.event.id)]

    answer, intent = next(iter(every(Answer, page.id)), None), next(iter(every(Intent, page.id)), None)
    if answer is None:
        raise DamagedEvidence(f"the bundle does not hold request {page.id}")
    gone = SiteList(each.entry for each in every(Withdrawn))
    found = _from_events(record, page, answer, intent, every(PolicySet), capture)
    copies = (each.event for each in entries if each.event and each.is_redacted)
    return replace(
        found,
        made_by=next((each.made_by for each in every(ExtractionStarted, page.extraction)), None),
        withdrawn=any(map(gone.covering, page.urls))
        or any(record in each.records for each in every(RecordsWithdrawn)),
        redacted=any(
            each.sha256 in found.policies if isinstance(each, PolicySet) else each.id in about
            for each in copies
        ),
        dataset=_fit(every(Exported, export), every(ExportHolds, export), page, files) if export else None,
    )


def _bears_on(event: Event, ids: set[str | None]) -> bool:
    return event.id in ids or isinstance(event, PolicySet | Withdrawn | RecordsWithdrawn)


def _find(source: EvidenceSource, name: str, report: OnProgress) -> tuple[str, PageExtracted, str]:
    """Return the whole id, the event that names it, and the request whose capture holds the body."""
    found: dict[str, PageExtracted] = {}
    originals, start = {}, name.lower()
    for event in _checked_events(source, report):
        if isinstance(event, Answer) and event.same_as:
            originals[event.id] = event.same_as
        elif isinstance(event, PageExtracted) and len(found) < 2:
            found |= {each.id: event for each in event.records if each.id.startswith(start)}
    if len(found) > 1:
        raise NotFound(f"several records match {name!r}", "give more of the id")
    if not found:
        lacks = f"of another site than {source.site}" if source.site else "of another collection"
        raise NotFound(
            f"no record in the bundle matches {name!r}", f"it is newer than the bundle, or {lacks}"
        )
    ((record, page),) = found.items()
    return record, page, originals.get(page.id, page.id)


def _checked_events(source: EvidenceSource, report: OnProgress) -> Iterator[Event]:
    """Yield a bundle's events, and raise at the end unless its files and events match their hashes."""
    tree, damage = Tree(), [f"{fault.file}: {fault.text}" for fault in source.faults]
    for entry in () if damage else source.entries():
        tree.add(entry.leaf)
        report(Progress("Reading the ledger", tree.size, source.numbered))
        damage += [f"event {entry.seq}: {entry.damage}"] if entry.damage else []
        if entry.event:
            yield entry.event
    if not damage and source.notes[bundle.CHECKPOINT].root != tree.root():
        damage.append("its events are not the ones that its checkpoint signed")
    if damage:
        raise DamagedEvidence(f"{damage[0]}. `collector audit {source.path}` lists all that is wrong")


def _in_bundle(entry: LedgerEntry) -> CheckedRecords | None:
    """Check a capture against its hashes and return its place, unless the bundle withholds it."""
    if entry.place is None or not any(each.type in RESPONSES for each in entry.place.stored):
        return None
    entry.place.records()
    span, stored = entry.place.span, entry.place.stored
    return CheckedRecords(span.file, span.start, tuple(each.id for each in stored))


def _fit(
    exports: list[Exported], holds: list[ExportHolds], page: PageExtracted, files: Mapping[str, str]
) -> DatasetFit:
    if not exports:
        return DatasetFit("not-logged")
    if changed := tuple(name for name, sha256 in exports[0].files.items() if files.get(name) != sha256):
        return DatasetFit("changed", changed)
    return DatasetFit("holds" if any(page.id in each.requests for each in holds) else "other-pages")
