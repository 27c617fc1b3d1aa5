"""The jobs that a dataset is made from, and their records."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import msgspec

from collector.config.learned_rules import KEY
from collector.config.schema_fields import SELECTING_KEYS
from collector.errors import CollectorError, UsageError
from collector.ledger.codec import digest
from collector.ledger.events import NO_RECORDS, ExtractionStarted, GoalSet
from collector.ledger.records import Record
from collector.policy.declared import Policy
from collector.values import Json, Schema
from collector.workspace.core import Workspace
from collector.workspace.gaps import Gap
from collector.workspace.job_status import standing
from collector.workspace.jobs import Job, find_job, list_jobs
from collector.workspace.ledger import Snapshot
from collector.workspace.records import count_records, current_extraction, schema_with_hash
from collector.workspace.refreshes import earlier_jobs, is_repeated_by
from collector.workspace.view import View

ALL_JOBS = "all"
_WAYS_TO_READ = SELECTING_KEYS | {KEY, "x-first", "x-from", "x-records"}


@dataclass(frozen=True)
class JobRecords:
    job: Job
    extraction: ExtractionStarted  # the job's latest
    policy: Policy  # the one that the export applies
    shortfall: str | None  # why its records are not those of all its pages
    goal: GoalSet | None  # if a model chose its pages


@dataclass(frozen=True)
class JobSelection:
    parts: tuple[JobRecords, ...]  # oldest first
    schema: Schema
    jobs_meant: tuple[str, ...]  # for `all`, also those without records: they may have found a page gone
    left_out: tuple[str, ...] = ()  # a sentence on each job that `all` meant, but that has no records
    unextracted: tuple[str, ...] = ()  # the jobs that `all` passes over, as they were only to collect

    def records(self, view: View, on_withdrawn: Callable[[str], None] | None = None) -> Iterator[Record]:
        """Yield the records of all the jobs, as `View.records` does."""
        return chain.from_iterable(view.records(part.extraction.id, on_withdrawn) for part in self.parts)

    def with_notes(self, masked: Callable[[str], str]) -> JobSelection:
        """Return a copy in which goals and the notes on what is lacking are masked, as they give URLs."""
        parts = (
            replace(
                part,
                shortfall=part.shortfall and masked(part.shortfall),
                goal=part.goal and msgspec.structs.replace(part.goal, goal=masked(part.goal.goal)),
            )
            for part in self.parts
        )
        return replace(self, parts=tuple(parts), left_out=tuple(map(masked, self.left_out)))

    def size(self, ledger: Snapshot) -> int:
        return sum(n.records for part in self.parts for n in count_records(ledger, part.extraction))


def find_source(
    workspace: Workspace, names: Sequence[str] = (), policy: Policy | None = None
) -> JobSelection:
    """Return the jobs that are named. No name means the latest, and `all` each that was to be extracted."""
    every, left_out, unextracted = list_jobs(workspace), {}, []
    named = {find_job(workspace, name).id for name in names if name != ALL_JOBS}
    with workspace.read() as ledger:
        for job in every if ALL_JOBS in names else ():
            if current_extraction(ledger, job.id):
                named.add(job.id)
            elif job.extraction:
                left_out[job.id] = f"Job {job.id} has no records{_why(standing(ledger, job).records_lack)}."
            elif job.source not in NO_RECORDS:
                unextracted.append(job.id)
        named = named or {find_job(workspace).id}
        parts = [_part(ledger, job, policy or job.policy) for job in every if job.id in named]
        schemas = [schema_with_hash(ledger, p.job.id, p.extraction.made_by.schema_sha256) for p in parts]
        redone = _redone(ledger, parts)
    shapes = {_shape(each): part for each, part in zip(schemas, parts, strict=True)}
    if len(shapes) > 1:
        used = ", ".join(f"{part.job.id} ({part.extraction.made_by.schema})" for part in shapes.values())
        raise UsageError(f"these jobs have different schemas: {used}. Give them one with `collector replay`")
    parts = [replace(part, shortfall=None) if part.job.id in redone else part for part in parts]
    meant = tuple(job.id for job in every if ALL_JOBS in names or job.id in named)
    notes = tuple(note for job, note in left_out.items() if job not in redone)
    return JobSelection(tuple(parts), schemas[-1], meant, notes, tuple(unextracted))


def _shape(schema: Schema) -> str:
    """Return a digest of what a schema's rows are like. Mended selectors and rules leave that the same."""

    def bare(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: bare(each) for key, each in value.items() if key not in _WAYS_TO_READ}
        return value

    return digest([bare(schema.definition), schema.many_a_page])


def _redone(ledger: Snapshot, parts: Sequence[JobRecords]) -> set[str]:
    """Return the jobs whose work a later, whole one among these has done again, by a refresh or a new run."""
    whole = [part.job for part in parts if not part.shortfall]
    redone = {earlier for job in whole for earlier in earlier_jobs(ledger, job.id)}
    for number, part in enumerate(parts):
        if part.shortfall and part.job.id not in redone:
            later = (each.job for each in parts[number + 1 :] if not each.shortfall)
            if any(is_repeated_by(ledger, part.job, job) for job in later):
                redone.add(part.job.id)
    return redone


def _part(ledger: Snapshot, job: Job, policy: Policy) -> JobRecords:
    if job.state == "running":
        raise CollectorError(f"job {job.id} is still running")
    if (made := current_extraction(ledger, job.id)) is None:
        command = "resume" if job.state == "interrupted" and job.extraction else "replay"
        raise UsageError(f"job {job.id} has no records: extract them with `collector {command} {job.id}`")
    lacks = standing(ledger, job).records_lack
    how = "is unfinished" if job.state == "interrupted" else "is incomplete"
    shortfall = how + _why(lacks) if lacks else None
    return JobRecords(job, made, policy, shortfall, ledger.latest(GoalSet, job.id))


def _why(lacks: tuple[Gap, ...]) -> str:
    advice = " ".join(dict.fromkeys(filter(None, (each.advice() for each in lacks))))
    return f": {'; '.join(each.what for each in lacks)}. {advice}".rstrip(". ")
