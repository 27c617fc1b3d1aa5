"""A record's id, followed through a bundle by someone who has no workspace.

A bundle holds no record, but its ledger names each one, with the capture that it came from.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

from collector.audit import bundle
from collector.audit.sources import RESPONSES, EvidenceSource, LedgerEntry
from collector.errors import DamagedEvidence, NotFound, UsageError
from collector.ledger.events import (
    Answer,
    Event,
    Exported,
    ExportHolds,
    ExtractionStarted,
    Imported,
    Intent,
    PageExtracted,
    PolicySet,
    RecordsWithdrawn,
    Reply,
    Withdrawn,
)
from collector.ledger.merkle import Tree
from collector.ledger.records import Provenance
from collector.policy.scope import SiteList
from collector.values import Json, OnProgress, Progress, Signal, Verdict

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class DatasetFit:
    """How a dataset's folder compares with what the ledger says of that export."""

    state: Literal["holds", "changed", "other-pages", "not-logged"]
    changed: tuple[str, ...] = ()  # files that differ, or are missing


@dataclass(frozen=True, kw_only=True)
class BundleTrace:
    id: str
    url: str
    job: str
    identity: str
    fetched: str
    status: int | None
    sha256: str | None  # of the page's body
    offset: int | None  # of the page's WARC records in the bundle's archive; None if they are withheld
    made_by: Provenance | None
    imported_from: str | None
    verdict: Verdict | None
    signals: tuple[Signal, ...]
    waived: tuple[Signal, ...]
    fetched_under: str | None
    extracted_under: str
    policies: dict[str, Json]
    withdrawn: bool
    redacted: bool  # one of its events is a redacted copy, for which no checkpoint vouches
    dataset: DatasetFit | None

    @property
    def exit_status(self) -> int:
        return {"holds": 0, "not-logged": 3}.get(self.dataset.state, 1) if self.dataset else 0


def trace_in_bundle(
    file: Path, name: str, export: str | None, files: Mapping[str, str], report: OnProgress
) -> BundleTrace:
    """`export` is the id in a dataset's manifest, and `files` has the hashes of what its folder holds now."""
    if not bundle.is_bundle(file):
        cause = "is not a bundle" if file.exists() else "is not there"
        raise UsageError(f"{file} {cause}: `collector audit --bundle FILE.wacz` writes one")
    with bundle.open_bundle(file) as source:
        record, page, original = _find(source, name, report)
        about = {page.id, page.extraction, export, original}
        entries = [each for each in source.entries() if each.event and _bears_on(each.event, about)]
        held = next((e for e in entries if isinstance(e.event, Answer) and e.event.id == original), None)
        offset = _checked_offset(held) if held else None

    def every(kind: type[E], of: str | None = None) -> list[E]:
        return [e.event for e in entries if isinstance(e.event, kind) and of in (None, e.event.id)]

    answer, intent = next(iter(every(Answer, page.id)), None), next(iter(every(Intent, page.id)), None)
    if answer is None or (intent is None and not isinstance(answer, Imported)):
        raise DamagedEvidence(f"the bundle does not hold request {page.id}")
    hashes = (intent.policy if intent else None, page.policy)
    gone = SiteList(each.entry for each in every(Withdrawn))
    fit = _fit(every(Exported, export), every(ExportHolds, export), page, files) if export else None
    return BundleTrace(
        id=record,
        url=answer.page_url,
        job=page.job,
        identity=answer.identity,
        fetched=datetime.fromtimestamp(answer.sent_at or answer.at, UTC).isoformat(timespec="seconds"),
        status=answer.status,
        sha256=answer.sha256,
        offset=offset,
        made_by=next((each.made_by for each in every(ExtractionStarted, page.extraction)), None),
        imported_from=answer.archive if isinstance(answer, Imported) else None,
        verdict=intent.verdict if intent else None,
        signals=answer.signals if isinstance(answer, Reply) else (),
        waived=page.waived,
        fetched_under=hashes[0],
        extracted_under=page.policy,
        policies={each.sha256: each.policy for each in every(PolicySet) if each.sha256 in hashes},
        withdrawn=any(map(gone.covering, page.urls))
        or any(record in each.records for each in every(RecordsWithdrawn)),
        redacted=any(each.is_redacted for each in entries if each.event and each.event.id in about),
        dataset=fit,
    )


def _bears_on(event: Event, ids: set[str | None]) -> bool:
    return event.id in ids or isinstance(event, PolicySet | Withdrawn | RecordsWithdrawn)


def _find(source: EvidenceSource, name: str, report: OnProgress) -> tuple[str, PageExtracted, str]:
    """The whole id, the event that names it, and the request whose capture holds the page's body."""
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
    """Raises at the end, unless the bundle's files and events have the hashes that it gives for them."""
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


def _checked_offset(entry: LedgerEntry) -> int | None:
    if entry.place is None or not any(each.type in RESPONSES for each in entry.place.stored):
        return None
    entry.place.records()
    return entry.place.span.start


def _fit(
    exports: list[Exported], holds: list[ExportHolds], page: PageExtracted, files: Mapping[str, str]
) -> DatasetFit:
    if not exports:
        return DatasetFit("not-logged")
    if changed := tuple(name for name, sha256 in exports[0].files.items() if files.get(name) != sha256):
        return DatasetFit("changed", changed)
    return DatasetFit("holds" if any(page.id in each.requests for each in holds) else "other-pages")
