"""Copying the captures in other tools' archives into the workspace, as a job of their own."""

from __future__ import annotations

import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from collector.errors import ConfigError, UnreadablePage
from collector.http.codings import codings_of, decode_body
from collector.http.messages import split_message
from collector.ledger.events import ArchivesImported, Conclusion, Imported, new_id
from collector.policy.outcomes import EDITION, judge_answer
from collector.policy.reasons import TRUNCATED
from collector.policy.refusals import find_refusal
from collector.policy.use import judge_use
from collector.tasks import together
from collector.values import SERVED, Head, OnProgress, Outcome, Progress, Role
from collector.workspace.core import Workspace
from collector.workspace.inspection import Inspection, InspectOptions, inspect
from collector.workspace.jobs import Job
from collector.workspace.recorder import Recorder, recording
from collector.workspace.rules import RuleBook
from collector.workspace.warc.outside import ARCHIVE_SUFFIXES, OutsideRecord, read_archive
from collector.workspace.warc.outside_captures import CaptureReader, OutsideCapture, oldest_first
from collector.workspace.warc.records import NewRecord, Packed, pack, response_of
from collector.workspace.withdrawals import withdrawn

IDENTITY = "archive"  # stands for whoever made a capture
AT_A_TIME = 16
_BYTES_BETWEEN_FLUSHES = 2_000_000  # bounds what waits in the recorder's queue
_JOB_NAME = re.compile(r"[\w-]+")
_LENGTH = re.compile(r"[0-9]{1,18}")
_GZIP_OVERHEAD = 32  # a body may be this much shorter than its compressed form
_OLD_CRAWL_LIMIT = 1024**2  # until 2019, the bodies that were cut there often had no mark
_KEPT_HEADERS = ("WARC-Profile", "WARC-Payload-Digest", "WARC-IP-Address")


@dataclass
class ImportSummary:
    """What one archive held."""

    archive: str
    pages: int = 0
    others: Counter[str] = field(default_factory=Counter)  # why each other record is no page
    failed: int = 0  # of those, captures that should have been pages
    damage: str | None = None

    @property
    def losses(self) -> int:
        return self.failed + bool(self.damage)

    def count(self, event: Imported) -> None:
        """Count one capture by its outcome."""
        if event.role.is_rule_file:
            self.others["rule file"] += 1
        elif event.outcome in SERVED:
            self.pages += 1
        else:
            self.others[f"{event.outcome} ({event.reason})" if event.reason else event.outcome] += 1
            self.failed += is_loss(event)


def is_loss(event: Imported) -> bool:
    """Tell whether a capture should have been a page and cannot be read, although it was not truncated."""
    is_failure = event.outcome is Outcome.FAILED and event.reason not in (f"http-{event.status}", TRUNCATED)
    return is_failure and not event.role.is_rule_file


def summary_of(workspace: Workspace, job: Job) -> ImportSummary:
    """Count what a job has taken from the files on an archive's host, in all of its runs."""
    summary = ImportSummary("The files")
    with workspace.read() as ledger:
        for event in ledger.stream(Conclusion, job.id):
            if isinstance(event, Imported):
                summary.count(event)
            elif event.role is Role.PAGE:
                summary.others[f"{event.outcome} ({event.reason})"] += 1
    return summary


def archives_named(names: Sequence[str]) -> list[Path]:
    """Return the archives that these names mean, or none if they name a job. A folder means those in it."""
    if len(names) == 1 and _JOB_NAME.fullmatch(names[0]) and not Path(names[0]).exists():
        return []
    paths: list[Path] = []
    for path in map(Path, names):
        inside = sorted(file for suffix in ARCHIVE_SUFFIXES for file in path.rglob(f"*{suffix}"))
        paths += inside or [path]
    for path in paths:  # refuse what is no archive at all, before a job is made for it
        if next(read_archive(path, 0), None) is None:
            raise ConfigError(path, None, "it holds no WARC records")
    return list(dict.fromkeys(paths))


async def import_archives(
    workspace: Workspace, job: Job, paths: Sequence[Path], report: OnProgress
) -> list[ImportSummary]:
    """Copy the archives' captures into a job, and return what each archive held."""
    summaries = {path: ImportSummary(path.name) for path in paths}
    ordered, limit = oldest_first(paths), job.policy.limits.response_bytes
    async with recording(workspace) as recorder:
        needed = set[str]()
        importer = Importer(workspace, job, needed)
        copier = _FileCopier(importer, recorder)
        # Rule files first, since they say what may be kept. Revisits last, when their bodies are in.
        reader = CaptureReader(limit)
        for done, path in enumerate(ordered):
            report(Progress("Reading archives", done, len(paths)))
            await copier.copy_all(_rule_files(reader, path, needed), summaries[path])
        await recorder.flush()
        reader = CaptureReader(limit)
        revisits: dict[Path, list[OutsideCapture]] = {path: [] for path in ordered}
        doubtful: dict[Path, list[OutsideCapture]] = {path: [] for path in ordered}
        for done, path in enumerate(ordered):
            report(Progress("Copying archives", done, len(paths)))
            captures = _pages(reader, path, summaries[path], revisits[path], doubtful[path])
            await together(copier.copy_all(captures, summaries[path]) for _ in range(AT_A_TIME))
        for path in ordered:
            await copier.copy_all(importer.only_captures(doubtful[path]), summaries[path])
        for path in ordered:
            await copier.copy_all(revisits[path], summaries[path])
        pages = sum(summary.pages for summary in summaries.values())
        losses = sum(summary.losses for summary in summaries.values())
        await recorder.log(ArchivesImported(job=job.id, pages=pages, losses=losses))
    return list(summaries.values())


def _rule_files(reader: CaptureReader, path: Path, needed: set[str]) -> Iterator[OutsideCapture]:
    """Yield the rule files in an archive, apart from revisits.

    `needed` gets the names that revisits and doubtful rule files will ask for, so only those are remembered.
    """
    with suppress(ConfigError):  # the pass over its pages notes the damage
        for found in reader.read(path):
            if isinstance(found, OutsideRecord) or found.record.type == "request":
                continue
            if found.record.type == "revisit":
                needed.update(found.original_names)
            elif found.role.is_rule_file:
                needed.add(found.url)
                yield found


def _pages(
    reader: CaptureReader,
    path: Path,
    summary: ImportSummary,
    revisits: list[OutsideCapture],
    doubtful: list[OutsideCapture],
) -> Iterator[OutsideCapture]:
    """Yield the pages in an archive.

    Its revisits go to `revisits`, the rule files that may be pages to `doubtful`, and the rest is counted.
    """
    try:
        for found in reader.read(path):
            if isinstance(found, OutsideRecord):
                summary.others[f"{found.type} record"] += 1
            elif found.record.type == "request":
                summary.others["request record"] += 1
            elif found.record.type == "revisit":
                revisits.append(found)
            elif not found.role.is_rule_file:
                yield found
            elif found.may_be_page:
                doubtful.append(found)
    except ConfigError as error:
        summary.damage = error.cause


class _FileCopier:
    """Logs the captures of files on disk as they are judged."""

    def __init__(self, importer: Importer, recorder: Recorder) -> None:
        self._importer, self._recorder, self._unflushed = importer, recorder, 0

    async def copy_all(self, captures: Iterable[OutsideCapture], summary: ImportSummary) -> None:
        for found in captures:
            event, packed, _ = await self._importer.copy(found, archive=summary.archive)
            self._recorder.post_events(event, packed=packed)
            summary.count(event)
            self._unflushed += len(packed.data)
            if self._unflushed > _BYTES_BETWEEN_FLUSHES:
                self._unflushed = 0
                await self._recorder.flush()


class Copy(NamedTuple):
    """A capture that has been judged: its event, its record for our archive, and the links to follow."""

    event: Imported
    packed: Packed
    links: tuple[str, ...]


class Importer:
    """Judges each capture as the crawl would have, and makes a copy of its record."""

    def __init__(self, workspace: Workspace, job: Job, needed: set[str] | None = None) -> None:
        """`needed` holds the names of the pages that are worth remembering, if those are known."""
        self._workspace, self._job, self._workers = workspace, job, workspace.workers
        self._rules = RuleBook(workspace)
        self._bodies: dict[str, tuple[str, str | None]] = {}  # by each name that a revisit could use
        self._pages: set[str] = set()  # the URLs that have been copied as pages
        self._needed = needed
        with workspace.read() as ledger:
            self._withdrawn = withdrawn(ledger)

    def only_captures(self, doubtful: Iterable[OutsideCapture]) -> Iterator[OutsideCapture]:
        """Yield as pages those rule files whose URL has no other capture, or the page would be lost."""
        for found in doubtful:
            if found.url not in self._pages:
                yield OutsideCapture(found.record, found.url, Role.PAGE)

    async def copy_batch(self, captures: Sequence[OutsideCapture], **fields: Any) -> list[Copy]:
        """Copy some captures from the middle of a file. Revisits come last, when their bodies are in."""
        whole, copies = [each for each in captures if each.record.type != "revisit"], []
        for start in range(0, len(whole), AT_A_TIME):
            copies += await together(self.copy(each, **fields) for each in whole[start : start + AT_A_TIME])
        doubtful = self.only_captures(each for each in whole if each.may_be_page)
        for found in (*doubtful, *(each for each in captures if each.record.type == "revisit")):
            copies.append(await self.copy(found, **fields))
        return copies

    async def copy(self, found: OutsideCapture, *, links: bool = False, **fields: Any) -> Copy:
        """Judge one capture. `fields` are those of its event that say where it came from."""
        record, leads = found.record, tuple[str, ...]()
        event = Imported(
            job=self._job.id,
            id=new_id(),
            url=found.url,
            identity=IDENTITY,
            role=found.role,
            asked=found.asked,
            outcome=Outcome.FAILED,
            sent_at=record.at,
            edition=EDITION,
            digest=(found.digest or None) if self._job.archive else None,
            **fields,
        )
        try:
            if record.type == "revisit":
                event = self._judge_revisit(event, found)
            else:
                event, leads = await self._judge(event, record, links)
        except UnreadablePage as problem:
            event = replace(event, reason=problem.reason, detail=problem.detail or None)
        packed = pack([_copy_of(record, event)])
        if self._needed is None or event.role.is_rule_file or not self._needed.isdisjoint(found.names):
            if _may_be_revisited(event):
                self._bodies.update(dict.fromkeys(found.names, (event.id, event.sha256)))
            if event.role is Role.PAGE and event.outcome in SERVED:
                self._pages.add(event.url)
        return Copy(replace(event, stored=packed.stored), packed, leads)

    def _logged_original(self, found: OutsideCapture) -> tuple[str, str | None] | None:
        """Return the capture that a revisit repeats, among those that earlier batches have logged."""
        names = found.original_names
        pages = {found.url, found.record.headers.get("warc-refers-to-target-uri", found.url).strip("<>")}
        with self._workspace.read() as ledger:
            for each in reversed(ledger.about_urls(Imported, pages)):
                is_body = each.job == self._job.id and _may_be_revisited(each)
                is_earlier = (each.sent_at or 0) <= (found.record.at or 0)
                if is_body and (each.digest in names or (each.url in names and is_earlier)):
                    return each.id, each.sha256
        return None

    async def _judge(
        self, event: Imported, record: OutsideRecord, links: bool
    ) -> tuple[Imported, tuple[str, ...]]:
        policy = self._job.policy
        head, body, whole = response_of(record.type, record.headers.get("content-type", ""), record.block)
        try:
            options = InspectOptions(event.url, event.role, policy.limits.response_bytes, links)
            found = await self._workers.run(inspect, options, head, body)
        except UnreadablePage as problem:
            found = Inspection(problem=problem)
        outcome, reason, location = judge_answer(event.url, head, found.refusal, found.markup.moves_to)
        cut = _why_cut(record, head, body, policy.limits.response_bytes, is_whole=whole)
        if outcome in SERVED and (fault := cut or (found.problem and found.problem.reason)):
            outcome, reason = Outcome.FAILED, fault
        signals = () if event.role.is_rule_file else self._rules.signals(event, head, found.markup, policy)
        permission = judge_use(policy, signals)
        is_withdrawn = event.role is Role.PAGE and self._withdrawn.covering(event.url)
        judged = replace(
            event,
            outcome=outcome,
            reason=reason,
            status=head.status,
            sha256=None if cut else hashlib.sha256(body).hexdigest(),
            truncated="unspecified" if cut else None,
            location=location,
            refusal=found.refusal,
            signals=signals,
            body_kept=permission.keep_body and not is_withdrawn,  # or a file would undo an erasure
        )
        return judged, found.markup.links if permission.follow_links else ()

    def _judge_revisit(self, event: Imported, found: OutsideCapture) -> Imported:
        head = response_of("revisit", "", found.record.block)[0]
        outcome, reason, location = judge_answer(event.url, head, find_refusal(head, b""), conditional=True)
        if outcome not in SERVED:
            return replace(event, outcome=outcome, reason=reason, status=head.status, location=location)
        original = next((self._bodies[name] for name in found.original_names if name in self._bodies), None)
        if original is None and self._job.archive:
            original = self._logged_original(found)
        if original is None:
            raise UnreadablePage(
                "original-missing", "it revisits a capture that is in none of these archives"
            )
        if original[1] is None:
            return replace(event, reason=TRUNCATED, status=head.status, truncated="unspecified")
        return replace(
            event, outcome=Outcome.UNCHANGED, status=head.status, same_as=original[0], sha256=original[1]
        )


def _may_be_revisited(event: Imported) -> bool:
    """Tell whether a revisit may mean this capture. If a truncated one did not count, an older would."""
    return event.outcome is Outcome.FETCHED or event.reason == TRUNCATED


def _why_cut(record: OutsideRecord, head: Head, body: bytes, limit: int, *, is_whole: bool) -> str | None:
    """Return why we lack the end of a record's body, if we do."""
    if "warc-truncated" in record.headers or any("truncated" in each.lower() for each in head.all("warning")):
        return TRUNCATED
    if record.is_too_large:
        return "too-large"
    if not is_whole or "warc-segment-number" in record.headers:  # segments are not joined
        return "cut-short"
    return TRUNCATED if _is_cut_unmarked(head, body, limit) else None


def _is_cut_unmarked(head: Head, body: bytes, limit: int) -> bool:
    """Tell whether a body is shorter than its site had stated, or ends just at Common Crawl's old limit."""
    stated = (head.get("x-archive-orig-content-length") or head.get("x-crawler-content-length") or "").strip()
    if not _LENGTH.fullmatch(stated):
        return len(body) == _OLD_CRAWL_LIMIT
    try:
        size = len(decode_body(head, body, limit)) if codings_of(head) else len(body)
    except UnreadablePage:  # the inspection reports that
        return False
    return size + _GZIP_OVERHEAD < int(stated) or size == _OLD_CRAWL_LIMIT != int(stated)


def _copy_of(record: OutsideRecord, event: Imported) -> NewRecord:
    """Return the record for our own archive, without its body if the site asked that it not be kept."""
    kind, block = record.type, record.block
    content_type = record.headers.get("content-type") or "application/octet-stream"
    headers = {name: record.headers[name.lower()] for name in _KEPT_HEADERS if name.lower() in record.headers}
    if kind != "revisit":
        headers.pop("WARC-Payload-Digest", None)  # tools disagree on what it covers; the ledger has ours
    if not event.body_kept:
        block = b"" if kind == "resource" else block[: split_message(block)[2]]
    if event.truncated or not event.body_kept:
        headers["WARC-Truncated"] = "unspecified"
    if event.reason == "malformed-http":
        kind, content_type = "metadata", "application/octet-stream"
    return NewRecord(kind, record.at or time.time(), content_type, block, event.url, headers)
