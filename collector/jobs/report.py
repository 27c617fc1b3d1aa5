"""The report that a command gives once it has run a job."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from collector.extract.changes import ChangeSummary, summarise_changes
from collector.extract.health.report import AlarmReport, alarm_reports
from collector.workspace.agent_account import Account, account
from collector.workspace.archived_pages import ArchivedPages, archived_pages
from collector.workspace.core import Workspace
from collector.workspace.gaps import Gap
from collector.workspace.job_status import CrawlSummary, JobStatus, crawl_summary
from collector.workspace.jobs import Job
from collector.workspace.picture_links import LinkRot, link_endings, link_rot, wants_pictures
from collector.workspace.surveys import seeds_with_clauses
from collector.workspace.withdrawals import withdrawn

if TYPE_CHECKING:  # both are slow to import, and a crawl can do without
    from collector.extract.summary import ExtractionSummary
    from collector.workspace.importing import ImportSummary


@dataclass(frozen=True)
class Notification:
    """What came of posting a summary."""

    to: str  # the webhook's origin. The rest of its URL is the secret.
    attempts: int
    failure: str | None = None


@dataclass(frozen=True)
class Report:
    """What one call of `run`, `resume` or `replay` did. A stage that it did not run is None."""

    job: str
    complete: bool  # whether the job is now done
    shortfalls: tuple[Gap, ...] = ()  # if not, what it lacks
    crawl: CrawlSummary | None = None
    agent: Account | None = None
    merged_seeds: int = 0
    archives: tuple[ImportSummary, ...] = ()
    archived: ArchivedPages | None = None  # of a job whose pages came from archives
    extraction: ExtractionSummary | None = None
    changes: ChangeSummary | None = None  # of a refresh's records
    alarms: tuple[AlarmReport, ...] = ()  # each is among the shortfalls too
    notification: Notification | None = None  # if a refresh had something to tell its webhook
    terms: tuple[str, ...] = ()  # the seeds' hosts whose surveyed terms speak of robots, mining or AI
    links: LinkRot | None = None  # of a job for pictures


def job_report(
    workspace: Workspace,
    job: Job,
    status: JobStatus,
    extraction: ExtractionSummary | None,
    *,
    has_collected: bool,
) -> Report:
    """Return the report of a job that has just ended."""
    alarms = tuple(alarm_reports(workspace, job.id))
    report = Report(job.id, status.complete, status.shortfalls, extraction=extraction, alarms=alarms)
    if extraction and wants_pictures(job) and job.source != "archive":  # an import follows no links
        with workspace.read() as ledger:
            endings = link_endings(ledger, job.id, extraction.extraction)
            report = replace(report, links=link_rot(endings, withdrawn(ledger).covering))
    if job.source == "archive":
        with workspace.read() as ledger:
            report = replace(report, archived=archived_pages(ledger, job))
    if not has_collected:
        return report
    if job.archive and job.archive.dialect == "files":
        from collector.workspace.importing import summary_of

        report = replace(report, archives=(summary_of(workspace, job),))
    with workspace.read() as ledger:
        report = replace(report, terms=seeds_with_clauses(ledger, job.id))
        if job.source == "agent":
            return replace(report, agent=account(ledger, job.id))
        summary = crawl_summary(ledger, status)
    if job.refreshes is None or job.extraction is None:
        return replace(report, crawl=summary)
    # Bytes change with every sidebar and stamp, so a refresh reports changes by its records.
    by_records = summarise_changes(workspace, job.id, job.refreshes)
    return replace(report, crawl=replace(summary, changed=0, changed_examples=()), changes=by_records)
