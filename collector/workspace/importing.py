"""Copying the captures in other tools' archives into the workspace, as a job of their own."""

from __future__ import annotations

import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from collector import urls
from collector.errors import ConfigError, InvalidURL, UnreadablePage
from collector.http.messages import parse_response, split_message
from collector.ledger.events import ArchivesImported, Imported, new_id
from collector.policy.outcomes import judge_answer
from collector.policy.refusals import find_refusal
from collector.policy.rule_files import is_rsl, role_at
from collector.policy.use import judge_use
from collector.tasks import together
from collector.values import SERVED, Head, OnProgress, Outcome, Progress, Role
from collector.workspace.core import Workspace
from collector.workspace.inspection import Inspection, InspectOptions, inspect
from collector.workspace.jobs import Job
from collector.workspace.recorder import Recorder, recording
from collector.workspace.rules import RuleBook
from collector.workspace.warc.outside import ARCHIVE_SUFFIXES, OutsideRecord, read_archive
from collector.workspace.warc.records import NewRecord, pack

AT_A_TIME = 16
_BYTES_BETWEEN_FLUSHES = 2_000_000  # bounds what waits in the recorder's queue
_JOB_NAME = re.compile(r"[\w-]+")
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


@dataclass(frozen=True)
class _OutsideCapture:
    record: OutsideRecord
    url: str
    role: Role
    asked: str | None
    summary: ImportSummary


def archives_named(names: Sequence[str]) -> list[Path]:
    """The archives that these names mean, or none if they name a job. A folder means those in it."""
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
    summaries = {path: ImportSummary(path.name) for path in paths}
    async with recording(workspace) as recorder:
        importer = _Importer(job, recorder)
        # Rule files first, since they say what may be kept. Revisits last, when their bodies are in.
        for done, (path, summary) in enumerate(summaries.items()):
            report(Progress("Reading archives", done, len(paths)))
            await importer.copy_all(importer.captures(path, summary, rule_files=True))
        await recorder.flush()
        for done, (path, summary) in enumerate(summaries.items()):
            report(Progress("Copying archives", done, len(paths)))
            captures = importer.captures(path, summary, rule_files=False)
            await together(importer.copy_all(captures) for _ in range(AT_A_TIME))
        await importer.copy_all(importer.revisits)
        pages = sum(summary.pages for summary in summaries.values())
        losses = sum(summary.losses for summary in summaries.values())
        await recorder.log(ArchivesImported(job=job.id, pages=pages, losses=losses))
    return list(summaries.values())


class _Importer:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        self._job, self._recorder, self._workers = job, recorder, recorder.workspace.workers
        self._rules = RuleBook(recorder.workspace)
        self._moved_rules: dict[str, tuple[Role, str]] = {}  # where a rule file redirected to
        self._bodies: dict[str, tuple[str, str | None]] = {}  # by each name that a revisit could use
        self.revisits: list[_OutsideCapture] = []
        self._unflushed = 0

    def captures(self, path: Path, summary: ImportSummary, *, rule_files: bool) -> Iterator[_OutsideCapture]:
        try:
            for record in read_archive(path, self._job.policy.limits.response_bytes):
                found = self._identify(record, summary)
                if found is not None and record.type != "revisit":
                    if found.role.is_rule_file == rule_files:
                        yield found
                elif rule_files:  # the rest is met in both passes, and counts in one
                    continue
                elif found is None:
                    summary.others[f"{record.type} record"] += 1
                else:
                    self.revisits.append(found)
        except ConfigError as error:
            summary.damage = error.cause

    async def copy_all(self, captures: Iterable[_OutsideCapture]) -> None:
        for found in captures:
            await self._copy(found)

    async def _copy(self, found: _OutsideCapture) -> None:
        record = found.record
        event = Imported(
            job=self._job.id,
            id=new_id(),
            url=found.url,
            identity="archive",
            role=found.role,
            asked=found.asked,
            outcome=Outcome.FAILED,
            sent_at=record.at,
            archive=found.summary.archive,
        )
        try:
            event = await (self._judge_revisit if record.type == "revisit" else self._judge)(event, record)
        except UnreadablePage as problem:
            event = replace(event, reason=problem.reason, detail=problem.detail or None)
        packed = pack([_copy_of(record, event)])
        self._recorder.post_events(replace(event, stored=packed.stored), packed=packed)
        self._count(found, event)
        self._unflushed += len(packed.data)
        if self._unflushed > _BYTES_BETWEEN_FLUSHES:
            self._unflushed = 0
            await self._recorder.flush()

    def _identify(self, record: OutsideRecord, summary: ImportSummary) -> _OutsideCapture | None:
        if record.type not in ("response", "revisit", "resource"):
            return None
        try:
            url = urls.canonical(record.url)
        except InvalidURL:  # such as dns: and urn:
            return None
        role, asked = self._moved_rules.get(url) or (role_at(url) or Role.PAGE, None)
        if role is Role.PAGE and is_rsl(record.block):
            role = Role.RSL
        return _OutsideCapture(record, url, role, asked, summary)

    async def _judge(self, event: Imported, record: OutsideRecord) -> Imported:
        policy = self._job.policy
        plain = Head(200, (("content-type", record.headers.get("content-type", "")),)), record.block, True
        head, body, whole = plain if record.type == "resource" else parse_response(record.block)
        try:
            look = InspectOptions(event.url, event.role, policy.limits.response_bytes)
            found = await self._workers.run(inspect, look, head, body)
        except UnreadablePage as problem:
            found = Inspection(problem=problem)
        outcome, reason, location = judge_answer(event.url, head, found.refusal, found.markup.moves_to)
        is_cut = not whole or record.is_too_large or "warc-truncated" in record.headers
        if outcome in SERVED and (is_cut or found.problem):
            cut = "too-large" if record.is_too_large else "cut-short"
            outcome, reason = Outcome.FAILED, found.problem.reason if found.problem and not is_cut else cut
        signals = () if event.role.is_rule_file else self._rules.signals(event, head, found.markup, policy)
        return replace(
            event,
            outcome=outcome,
            reason=reason,
            status=head.status,
            sha256=None if is_cut else hashlib.sha256(body).hexdigest(),
            truncated="unspecified" if is_cut else None,
            location=location,
            refusal=found.refusal,
            body_kept=judge_use(policy, signals).keep_body,
        )

    async def _judge_revisit(self, event: Imported, record: OutsideRecord) -> Imported:
        head = parse_response(record.block)[0] if record.block.strip() else Head(304)
        outcome, reason, location = judge_answer(event.url, head, find_refusal(head, b""), conditional=True)
        if outcome not in SERVED:
            return replace(event, outcome=outcome, reason=reason, status=head.status, location=location)
        names = [record.headers.get("warc-refers-to")]
        if "server-not-modified" in record.headers.get("warc-profile", ""):
            names += [record.headers.get("warc-refers-to-target-uri"), record.url]
        else:
            names.append(_payload_digest(record))
        original = next((self._bodies[name] for name in names if name in self._bodies and name), None)
        if original is None:
            raise UnreadablePage(
                "original-missing", "it revisits a capture that is in none of these archives"
            )
        return replace(
            event, outcome=Outcome.UNCHANGED, status=head.status, same_as=original[0], sha256=original[1]
        )

    def _count(self, found: _OutsideCapture, event: Imported) -> None:
        record, summary = found.record, found.summary
        if event.outcome is Outcome.FETCHED:
            names = (record.headers.get("warc-record-id"), _payload_digest(record), record.url)
            self._bodies.update({name: (event.id, event.sha256) for name in names if name})
        if event.role.is_rule_file:
            summary.others["rule file"] += 1
            if event.location is not None and role_at(event.location) is None:
                self._moved_rules[event.location] = (event.role, event.asked or event.url)
        elif event.outcome in SERVED:
            summary.pages += 1
        else:
            summary.others[f"{event.outcome} ({event.reason})" if event.reason else event.outcome] += 1
            summary.failed += event.outcome is Outcome.FAILED and event.reason != f"http-{event.status}"


def _payload_digest(record: OutsideRecord) -> str:
    """One archive may spell it both `sha-256:` and `sha256:`."""
    return record.headers.get("warc-payload-digest", "").lower().replace("-", "").rstrip("=")


def _copy_of(record: OutsideRecord, event: Imported) -> NewRecord:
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
