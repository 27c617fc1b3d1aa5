"""What a job's page shows beyond its status: its seeds, runs, policies and fields."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import msgspec

from collector.crawl.survey.findings import Survey, TermsPage
from collector.dataset.terms import clauses_of
from collector.extract.fields import Field
from collector.extract.summary import FieldFill, field_fills
from collector.ledger.events import JobResumed, JobStarted, PolicySet, Surveyed
from collector.ledger.sureness import SureCount, SurePages
from collector.policy.declared import Policy
from collector.values import Json, leaves
from collector.workspace import origins, records
from collector.workspace.archived_pages import ArchivedPages, archived_pages
from collector.workspace.core import Workspace
from collector.workspace.counted import CountedUrls, counted_urls
from collector.workspace.gaps import Tally
from collector.workspace.job_status import links_left_out
from collector.workspace.jobs import Job, stored_policy
from collector.workspace.records import schema_with_hash
from collector.workspace.view import View

_SEEDS_NAMED = 5


@dataclass(frozen=True)
class RunStart:
    """The job's start, or a resume or replay of it."""

    at: datetime
    by: str | None  # the name of a token, if the service ran it


@dataclass(frozen=True)
class PolicyInForce:
    """A policy, and the time from which the job ran under it."""

    since: datetime
    policy: Policy

    @property
    def declared(self) -> dict[str, Json]:
        """Each key that is not at its default, by its path."""
        stated = self.policy.model_dump(mode="json", exclude_defaults=True, exclude={"name", "purpose"})
        return {path: value for path, value in leaves(stated) if path != "proxy"}


@dataclass(frozen=True)
class Overview:
    """The details of one job."""

    seeds: CountedUrls  # the first few
    runs: tuple[RunStart, ...]
    policies: tuple[PolicyInForce, ...]
    left_out: tuple[Tally, ...]  # links in scope that were not followed
    links_outside: int  # of the scope
    fields: tuple[FieldFill, ...]  # none while the job runs, since that reads every record
    sure: tuple[SurePages, ...]  # by site, and likewise
    archived: ArchivedPages | None  # likewise, if it took its pages from archives


def overview(workspace: Workspace, job: Job) -> Overview:
    with workspace.read() as ledger:
        begun: list[JobStarted | JobResumed] = [
            *ledger.stream(JobStarted, job.id),
            *ledger.stream(JobResumed, job.id),
        ]
        policies = list(ledger.stream(PolicySet, job.id))
        view, sure = View(workspace, ledger), SureCount()
        seeds = counted_urls(view, job, "seeds", limit=_SEEDS_NAMED)
        left_out, outside = links_left_out(ledger, job.id), origins.links_outside(ledger, job.id)
        made = None if job.state == "running" else records.current_extraction(ledger, job.id)
        schema = made and schema_with_hash(ledger, job.id, made.made_by.schema_sha256)
        fields = tuple(field_fills(view, made, Field.root(schema), sure)) if made and schema else ()
        archived = archived_pages(ledger, job) if job.source == "archive" and job.state != "running" else None
    return Overview(
        seeds=seeds,
        runs=tuple(
            RunStart(datetime.fromtimestamp(e.at, UTC), e.caller.name if e.caller else None) for e in begun
        ),
        policies=tuple(PolicyInForce(datetime.fromtimestamp(e.at, UTC), stored_policy(e)) for e in policies),
        left_out=left_out,
        links_outside=outside,
        fields=fields,
        sure=sure.by_site(),
        archived=archived,
    )


def survey_findings(view: View, job: str) -> list[Survey]:
    """Return what a survey found, with the clauses of the terms read again from the archive."""

    def with_clauses(page: TermsPage) -> TermsPage:
        if page.request is None:
            return page
        if (clauses := clauses_of(view, page.request)) is None:
            return replace(page, unread="unreadable")
        return replace(page, clauses=tuple(clause for _, clause in clauses))

    events = (each for each in view.ledger.stream(Surveyed, job) if not view.is_withdrawn(each.url))
    found = (msgspec.convert(each.findings, Survey) for each in events if each.findings)
    return [replace(each, terms=tuple(map(with_clauses, each.terms))) for each in found]
