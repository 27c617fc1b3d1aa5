"""The evidence as the audit reads it: a run of entries, from a workspace here or from a bundle."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from collector.audit.findings import AuditedSite, Finding
from collector.audit.opening import RecordsPlace
from collector.errors import DamagedEvidence, InvalidURL
from collector.ledger import codec
from collector.ledger.checkpoint import Checkpoint, PublicKey, leaf_hash
from collector.ledger.events import Answer, Event, JobStarted, ModelOutcome, StepTaken, WebEvent
from collector.values import Role, Span
from collector.workspace import checkpoints, scans, writers
from collector.workspace.core import LEDGER, Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.warc.base import Archive, writer_of

RESPONSES = frozenset({"response", "revisit", "resource"})  # types of WARC record
_EVENTS_AT_A_TIME = 500


@dataclass(slots=True)
class LedgerEntry:
    """One row of the ledger, with its event and the place of its WARC records."""

    seq: int
    leaf: bytes
    body: bytes = b""
    event: Event | None = None  # None if it is damaged or withheld
    damage: str | None = None
    columns: codec.Columns | None = None  # as stored beside it
    derived: codec.Columns | None = None  # as the event gives them
    place: RecordsPlace | None = None  # of its WARC records
    withheld: tuple[str, ...] = ()  # the ids of WARC records that a bundle leaves out
    is_redacted: bool = False  # then `event` is not what `leaf` is the hash of
    is_masked: bool = False  # something private was taken out of its URLs
    copies: tuple[str, ...] = ()  # the ids of WARC records that are redacted copies
    skipped: Event | None = None  # in place of `event`, if it has no bearing on the one site that is audited
    span: Span | None = None  # of its WARC records, even if they are not to be opened

    @property
    def is_response_withheld(self) -> bool:
        stored = self.event.stored if self.event else ()
        return any(each.type in RESPONSES and each.id in self.withheld for each in stored)

    @property
    def is_taken_on_trust(self) -> bool:
        """Whether the signed hash leaves open what was done.

        A redacted copy of a response does not, because the event stands for it.
        """
        if self.event is None:
            return not (self.damage or self.skipped)
        requests = (each.id for each in self.event.stored if each.type == "request")
        return self.is_redacted or any(request in self.copies for request in requests)

    def decode(self) -> None:
        try:
            event = codec.decode(self.body)
            self.derived, self.event = codec.columns(event), event
        except (DamagedEvidence, InvalidURL) as error:
            self.damage = str(error)


@dataclass
class EvidenceSource(ABC):
    """The evidence to audit, from a workspace or a bundle."""

    path: Path
    ledger_file: str
    numbered: int = 0  # how many events there should be
    notes: dict[str, Checkpoint] = field(default_factory=dict)  # by file name, oldest first
    faults: list[Finding] = field(default_factory=list)  # met on opening it
    sizes: dict[str, int] = field(default_factory=dict)  # of the WARC files
    growing: set[str] = field(default_factory=set)  # files of writers that are at work
    torn: set[str] = field(default_factory=set)  # files of writers that died
    ledger: Snapshot | None = None  # the tables beside the ledger; a bundle has none
    site: AuditedSite | None = None  # if it holds one site's events only
    part: SitePart | None = None  # if it holds all sites' events, but only one site's are read
    outside: tuple[str, Checkpoint] | None = None  # the auditor's own checkpoint, and its file's name
    key: PublicKey | None = None  # should have signed that one or, with none, the last of `notes`

    @abstractmethod
    def entries(self) -> Iterator[LedgerEntry]:
        """Yield the ledger's entries in order. Each call gives the same ones."""


@dataclass(kw_only=True)
class _WorkspaceSource(EvidenceSource):
    archive: Archive
    readings: ExitStack = field(default_factory=ExitStack)  # one that an error cut short has a cursor open

    def entries(self) -> Iterator[LedgerEntry]:
        assert self.ledger is not None
        rows = self.readings.enter_context(closing(scans.event_rows(self.ledger)))
        while entries := [self._entry(*row) for row in islice(rows, _EVENTS_AT_A_TIME)]:
            stored = [(each, e.stored) for each in entries if (e := each.event or each.skipped) and e.stored]
            spans = scans.spans_of(self.ledger, [records[0].id for _, records in stored]) if stored else {}
            for entry, records in stored:
                entry.span = spans.get(records[0].id)
                if entry.span and entry.event:
                    entry.place = RecordsPlace(self.archive, entry.span, records)
            yield from entries

    def _entry(self, seq: int, body: bytes, columns: codec.Columns) -> LedgerEntry:
        entry = LedgerEntry(seq, leaf_hash(body), body, columns=columns)
        entry.decode()
        if self.part and entry.event and not self.part.has(entry.event):
            entry.event, entry.skipped = None, entry.event
        return entry


class SitePart:
    """The events about one site, and all that they are judged by: what led there, and under which rules.

    It goes by the events themselves, since the query columns could have been changed to hide some.
    """

    def __init__(self, site: AuditedSite, ledger: Snapshot) -> None:
        self._site = site
        self._requests: set[str] = set()  # and model calls
        self._whole_jobs: set[str] = set()
        visiting: set[str] = set()
        for body in scans.bodies_newest_first(ledger):  # an event refers only to earlier ones
            with suppress(DamagedEvidence, InvalidURL):  # the audit reports those
                event = codec.decode(body)
                if self._names_site(event):
                    visiting.add(event.job)
                    self._take(event)
                    if isinstance(event, WebEvent) and event.role is Role.RSL:
                        self._whole_jobs.add(event.job)  # any site's page could have named it
                elif event.id in self._requests or self._may_govern(event):
                    self._take(event)
                elif isinstance(event, JobStarted) and (event.source in ("agent", "mcp") or event.archive):
                    self._whole_jobs |= {event.job} & visiting  # its route goes across sites

    def has(self, event: Event) -> bool:
        if hasattr(event, "url") or isinstance(event, ModelOutcome | StepTaken):
            return event.id in self._requests or event.job in self._whole_jobs or self._names_site(event)
        return True

    def _names_site(self, event: Event) -> bool:
        for name in ("url", "asked", "location"):
            if (url := getattr(event, name, None)) and self._site.host in url and self._site.has(url):
                return True
        return False

    def _may_govern(self, event: Event) -> bool:
        """Return whether an event is a licence, or what one of the site's pages loaded in a browser."""
        if not isinstance(event, WebEvent):
            return False
        return event.role is Role.RSL or (event.role is Role.RESOURCE and event.parent in self._requests)

    def _take(self, event: Event) -> None:
        related = [event.id, event.same_as if isinstance(event, Answer) else None]
        if isinstance(event, WebEvent):
            related += [event.parent, *event.rules]
        if isinstance(event, Answer) and event.rendering:
            related += event.rendering.reused
        self._requests.update(filter(None, related))


@contextmanager
def snapshot(workspace: Workspace, site: AuditedSite | None = None) -> Iterator[EvidenceSource]:
    """Open one consistent state of a workspace, in which jobs may be running.

    Files are looked at before the ledger is, so all that they then held is either in it or still a live
    writer's.
    """
    source = _WorkspaceSource(
        workspace.path, "PostgreSQL" if workspace.cluster_id else LEDGER, archive=workspace.archive
    )
    for name in checkpoints.kept_notes(workspace):
        try:
            source.notes[name] = checkpoints.read_note(workspace, name)
        except DamagedEvidence as error:
            source.faults.append(Finding(str(error), check="checkpoints"))
    before = workspace.archive.sizes()
    at_work = {writer for writer in set(map(writer_of, before)) if writer and workspace.is_locked(writer)}
    source.growing = {name for name in before if writer_of(name) in at_work}
    with workspace.read() as ledger, source.readings:
        source.ledger, source.numbered, listed = ledger, ledger.size(), writers.listed(ledger)
        # A dead writer's tail may have been cut off meanwhile.
        now = workspace.archive.sizes()
        source.sizes = {name: min(size, now[name]) for name, size in before.items() if name in now}
        source.torn = {name for name in before if writer_of(name) in listed} - source.growing
        source.part = SitePart(site, ledger) if site else None
        yield source
