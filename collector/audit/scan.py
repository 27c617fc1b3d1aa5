"""One pass over the evidence: workers open the captures ahead, and the checks see each entry in order."""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from collector.audit.checks import INTEGRITY
from collector.audit.checks.answers import Answers
from collector.audit.checks.archive import ArchiveFiles
from collector.audit.checks.base import Check
from collector.audit.checks.ledger import Checkpoints, EventOrder
from collector.audit.findings import Finding, Findings, cannot_tell
from collector.audit.history import History, Step
from collector.audit.opening import ParsedResponse, ReadRequest, open_all, open_records
from collector.audit.sources import LedgerEntry
from collector.errors import ConfigError, DamagedEvidence, StorageError, UnreadablePage, short_traceback
from collector.ledger.events import (
    Answer,
    Erased,
    ExtractionSet,
    Intent,
    JobStarted,
    PageExtracted,
    PolicySet,
)
from collector.policy.declared import Limits
from collector.values import OnProgress, Progress
from collector.workspace.inspection import InspectOptions
from collector.workspace.jobs import stored_policy
from collector.workspace.picture_links import is_for_pictures
from collector.workspace.rules import RULE_FILE_BYTES
from collector.workspace.scratch import ScratchFailed
from collector.workspace.workers import Workers

_BATCH = 128  # entries, whose captures a worker opens in one call
_BATCHES_AHEAD = 8
_Work = Callable[..., Iterator[Finding] | None]


class LedgerPass:
    """Shows each entry of the ledger to the history, the checks and the watchers."""

    def __init__(
        self,
        history: History,
        checks: Sequence[Check],
        findings: Findings,
        watchers: Sequence[Callable[[Step], None]],
        finds_secrets: Callable[[Answer], bool],
    ) -> None:
        self._history, self._findings, self._watchers = history, findings, watchers
        self._finds_secrets = finds_secrets
        self._checks = [check for check in checks if not check.not_run]
        self._by_kind: dict[type, list[Check]] = {}
        self._body_limits: dict[str, int] = {}
        self._picture_jobs: set[str] = set()
        self._agent_jobs: set[str] = set()
        self._failed: set[str] = set()  # checks whose tallies a bug of ours may have left wrong
        self._unindexed: dict[str, type] = {}  # the kind of each capture with no place, until it is erased
        self.events = 0
        self.unchecked = Counter[str]()  # for each check, the events whose bytes it needed and are lost

    async def run(self, workers: Workers, report: OnProgress) -> None:
        source, entries = self._history.source, self._entries()
        ahead: deque[tuple[list[LedgerEntry], asyncio.Task[list[ParsedResponse]]]] = deque()
        try:
            while True:
                while len(ahead) < _BATCHES_AHEAD and (batch := list(islice(entries, _BATCH))):
                    openings = [opening for entry in batch if (opening := self._opening(entry))]
                    ahead.append((batch, asyncio.create_task(_open_all(workers, openings))))
                if not ahead:
                    break
                await asyncio.sleep(0)  # so that the workers have them all
                batch, opened = ahead.popleft()
                parsed = iter(await opened)
                for entry in batch:
                    self._judge(Step(entry, next(parsed) if entry.place else None))
                report(Progress("Auditing", self.events, source.numbered))
        finally:
            for _, task in ahead:
                task.cancel()
        for fault in source.faults:
            self._findings.add(fault)
        for kind in self._unindexed.values():
            self.unchecked.update(c.name for c in self._checks_of(kind) if c.needs_captures)
        for check in self._checks:
            for finding in self._attempt(check.name, check.finish):
                self._add(check.name, finding, None)

    def _entries(self) -> Iterator[LedgerEntry]:
        source = self._history.source
        try:
            yield from source.entries()
        except DamagedEvidence as error:
            self._findings.add(Finding(str(error), check=EventOrder.name, file=source.ledger_file))

    def _opening(self, entry: LedgerEntry) -> ReadRequest | None:
        """Return what a worker is to read of this entry's records.

        Bodies are decoded up to the limit that their job then had.
        """
        event = entry.event
        if isinstance(event, PolicySet):
            with suppress(DamagedEvidence):  # it is reported in its turn
                self._body_limits[event.job] = stored_policy(event).limits.response_bytes
        elif isinstance(event, JobStarted) and event.source == "agent":
            self._agent_jobs.add(event.job)
        elif isinstance(event, ExtractionSet) and is_for_pictures(event.settings):
            self._picture_jobs.add(event.job)
        if entry.place is None or not isinstance(event, Answer):
            return ReadRequest(entry.place, None) if entry.place else None
        if event.role.is_rule_file:
            options = InspectOptions(event.url, event.role, RULE_FILE_BYTES)
        else:
            limit = self._body_limits.get(event.job) or Limits().response_bytes
            options = InspectOptions(
                event.url,
                event.role,
                limit,
                links=event.job in self._agent_jobs,
                pictures=event.job in self._picture_jobs and not event.picture,
            )
        return ReadRequest(entry.place, options, self._finds_secrets(event))

    def _judge(self, step: Step) -> None:
        self.events += 1
        entry, event = step.entry, step.event
        if step.parsed and entry.copies and isinstance(event, Answer):
            _stand_in_for_body(step.parsed, event)
        if event:
            self._keep_history(self._history.enter, step)
            self._note_absence(entry)
        lacks_bytes = self._history.has_losses and self._lacks_bytes(step)
        for check in self._checks_of(type(event)):
            found = self._attempt(check.name, check.see, step)
            if lacks_bytes and _needs_bytes(check, step):
                self.unchecked[check.name] += 1  # the archive's one finding stands for all these doubts
                found = [each for each in found if each.is_breach or check.name in self._failed]
            for finding in found:
                self._add(check.name, finding, step)
        parsed = step.parsed
        if parsed and parsed.crash and (parsed.damage or parsed.unread != getattr(event, "reason", None)):
            # A page that the ledger also logs as unreadable was never used, and leaves nothing in doubt.
            text = f"the audit could not read this capture: {parsed.crash}"
            self._add(ArchiveFiles.name if parsed.damage else Answers.name, cannot_tell(text), step)
        if entry.skipped is None:
            for watcher in self._watchers:
                for finding in self._attempt(EventOrder.name, watcher, step):
                    self._add(EventOrder.name, finding, step)
            self._keep_history(self._history.leave, step)

    def _keep_history(self, work: _Work, step: Step) -> None:
        """Update the history with one step.

        Nearly every check reads the history, so a bug here leaves them all in doubt.
        """
        for finding in self._attempt(EventOrder.name, work, step):
            if finding.is_breach:
                self._add(EventOrder.name, finding, step)
                continue
            for check in self._checks:
                if not isinstance(check, Checkpoints | ArchiveFiles):
                    self._failed.add(check.name)
                    self._add(check.name, finding, step)

    def _note_absence(self, entry: LedgerEntry) -> None:
        event = entry.event
        if isinstance(event, Erased):
            for record in event.archived:
                self._unindexed.pop(record, None)
        elif isinstance(event, Answer) and entry.place is None and len(entry.withheld) < len(event.stored):
            self._unindexed[event.stored[0].id] = type(event)

    def _lacks_bytes(self, step: Step) -> bool:
        """Return whether a capture or rule file that the event holds or depends on is lost."""
        event, answers = step.event, self._history.answers
        if step.answered:
            return step.answered.is_lost
        if isinstance(event, Intent):
            needed = step.request.rules.ids if step.request and step.request.rules.unreadable else ()
        else:
            needed = (event.id if isinstance(event, PageExtracted) else getattr(event, "request", ""),)
        return any((answered := answers.get(request)) and answered.is_lost for request in needed if request)

    def _checks_of(self, kind: type) -> list[Check]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [c for c in self._checks if c.sees is None or issubclass(kind, c.sees)]
        return self._by_kind[kind]

    def _attempt(self, check: str, work: _Work, *step: Step) -> list[Finding]:
        """Return the findings of some work, with any error that it raises as one more."""
        found: list[Finding] = []
        try:
            found += work(*step) or ()
        except DamagedEvidence as error:
            found.append(Finding(str(error)))
        except (ScratchFailed, StorageError, ConfigError):
            raise  # of this machine, or of a file that was named
        except Exception as error:
            self._failed.add(check)
            found.append(cannot_tell(f"the audit itself failed here: {short_traceback(error)}"))
        return found

    def _add(self, check: str, finding: Finding, step: Step | None) -> None:
        """Record a finding with its step's number and URL, as a doubt if it rests on something unsure."""
        doubt = None
        if check in self._failed:
            doubt = "this check has failed, and may be wrong"
        elif step and step.entry.is_masked and all(check != kind.name for kind in INTEGRITY):
            doubt = "going by a URL that the bundle masks"
        if doubt and finding.is_breach:
            finding = replace(finding, text=f"{finding.text} ({doubt})", is_breach=False)
        if step is not None:
            finding = replace(
                finding, event=step.entry.seq, url=finding.url or getattr(step.event, "url", None)
            )
        self._findings.add(replace(finding, check=check))


def _needs_bytes(check: Check, step: Step) -> bool:
    """Return whether the check needs archived bytes to judge this step."""
    return check.reads_rule_files if isinstance(step.event, Intent) else check.needs_captures


def _stand_in_for_body(parsed: ParsedResponse, event: Answer) -> None:
    """Take from the ledger what a redacted copy of a response cannot show.

    A bundle may hold only the head of a redirect or an error, whose body has no rules to judge by.
    """
    parsed.response_bytes = parsed.body_bytes  # a rewritten head can be longer than the one that was sent
    if parsed.head and parsed.head.status >= 300 and not parsed.body_bytes:
        parsed.sha256, parsed.unread = event.sha256, "withheld"


async def _open_all(workers: Workers, openings: list[ReadRequest]) -> list[ParsedResponse]:
    try:
        return await workers.run(open_all, openings) if openings else []
    except UnreadablePage:  # one of them ended the worker
        return [await _open(workers, opening) for opening in openings]


async def _open(workers: Workers, opening: ReadRequest) -> ParsedResponse:
    try:
        return await workers.run(open_records, opening)
    except UnreadablePage as hostile:
        try:
            parsed = await workers.run(open_records, opening, hostile.reason)
        except UnreadablePage as problem:
            return ParsedResponse(damage=problem.reason, crash=str(problem))
        parsed.crash = str(hostile)
        return parsed
