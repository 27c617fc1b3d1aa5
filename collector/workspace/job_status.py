"""A job's status: its counts, whether it is whole, and what would help.

Summaries, exit statuses, the service and exports all take it from here. It is counted from what the
job has committed, so the job may be running in any process.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from collector.ledger.events import Conclusion, ExtractionEnded, ExtractionStarted, LinksLeftOut, Reply
from collector.privacy.urls import shown_url, with_shown_urls
from collector.values import Role
from collector.workspace import frontier, origins, records
from collector.workspace.agent_account import account
from collector.workspace.gaps import Gap, Tally, find_gaps, pages_with_more
from collector.workspace.jobs import Job, JobState
from collector.workspace.ledger import Snapshot
from collector.workspace.refreshes import job_compared_with
from collector.workspace.withdrawals import withdrawn

EXAMPLES = 10
ExtractionState = Literal["none", "unfinished", "sample", "whole"]


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """A job's state, its counts and its gaps.

    `done` means that the job did all that it was asked to. That may have been a sample, or no records.
    """

    job: str
    state: JobState
    shortfalls: tuple[Gap, ...]  # none if it is done or running
    urls: tuple[Tally, ...]  # how each ended, as each identity. Rule files and retries are in the log.
    extraction: ExtractionState
    pages: tuple[Tally, ...]  # what that extraction made of the captures
    records: dict[str, int]  # by status
    rejected: int = 0  # values, by the evidence check
    omissions: int = 0  # caught by the completeness pass

    @property
    def complete(self) -> bool:
        return self.state == "done"

    @property
    def outcomes(self) -> dict[str, int]:
        return _by_outcome(self.urls)

    @property
    def records_lack(self) -> tuple[Gap, ...]:
        """Why the job's records are not those of all its pages."""
        if self.shortfalls or self.extraction == "whole":
            return self.shortfalls
        what = {
            "none": "it has not been extracted",
            "sample": "only a sample of its pages was extracted",
            "unfinished": "not all of its pages have been extracted",
        }[self.extraction]
        return (Gap(what, command=() if self.state == "running" else ("replay", self.job)),)


@dataclass(frozen=True)
class LatestExtraction:
    """How far a job's latest extraction got."""

    is_first: bool
    reached_every_page: bool
    sample: int | None
    since: str | None = None  # the job that its changes are counted from, if not from its own last extraction


@dataclass(frozen=True)
class CrawlSummary:
    """What a crawl's report shows: how its URLs ended, what changed, and what was left out."""

    tallies: tuple[Tally, ...]
    links_outside: int
    changed: int  # pages that differ from their last capture in an earlier job
    changed_examples: tuple[str, ...]
    more_to_load: tuple[Tally, ...] = ()  # rendered pages, by what would get the rest
    left_out: tuple[Tally, ...] = ()  # links in scope that were not followed, the commonest reason first

    @property
    def outcomes(self) -> dict[str, int]:
        return _by_outcome(self.tallies)


def standing(ledger: Snapshot, job: Job) -> JobStatus:
    """Count a job's URLs, pages and records, and work out what it lacks."""
    urls = tuple(_url_tallies(ledger, job))
    made = records.current_extraction(ledger, job.id)
    pages = tuple(_page_tallies(ledger, made)) if made else ()
    counts = records.count_records(ledger, made) if made else []
    gaps = find_gaps(ledger, job, urls, pages, made)
    return JobStatus(
        job=job.id,
        state="incomplete" if gaps and job.state == "done" else job.state,
        shortfalls=gaps,
        urls=urls,
        extraction=_extraction_state(ledger, job, made, pages) if made else "none",
        pages=pages,
        records={each.status: each.records for each in counts},
        rejected=sum(each.rejected for each in counts),
        omissions=sum(each.omissions for each in counts),
    )


def latest_extraction(ledger: Snapshot, job: Job) -> LatestExtraction | None:
    """Return how far the latest extraction got, without the costly counts of URLs and records."""
    if not (made := records.extractions(ledger, job.id)):
        return None
    pages = tuple(_page_tallies(ledger, made[-1]))
    state = _extraction_state(ledger, job, made[-1], pages)
    is_first = len(made) == 1 and not job.refreshes
    return LatestExtraction(
        is_first, state != "unfinished", made[-1].sample, job_compared_with(ledger, job.id)
    )


def _extraction_state(
    ledger: Snapshot, job: Job, made: ExtractionStarted, pages: tuple[Tally, ...]
) -> ExtractionState:
    ended = ledger.find(ExtractionEnded, made.id)
    is_cut = job.state in ("running", "interrupted") and made == ledger.latest(ExtractionStarted, job.id)
    # An MCP client goes on fetching after an extraction.
    was_fetched_since = (
        job.is_steered
        and not made.sample
        and len(account(ledger, job.id).pages) > sum(n.count for n in pages)
    )
    if not ended or ended.deferred or is_cut or was_fetched_since:
        return "unfinished"
    taken = sum(each.count for each in pages if each.outcome not in ("skipped", "restricted"))
    return "sample" if made.sample and (job.is_steered or taken >= made.sample) else "whole"


def crawl_summary(ledger: Snapshot, status: JobStatus) -> CrawlSummary:
    hidden = withdrawn(ledger)
    changed, examples, advised, first = 0, list[str](), Counter[str | None](), dict[str | None, str]()
    for reply in ledger.stream(Reply, status.job):
        if reply.changed and reply.role is Role.PAGE and not hidden.covering(reply.url):
            changed += 1
            if len(examples) < EXAMPLES:
                examples.append(shown_url(reply.url))
    for url, rendering in pages_with_more(ledger, status.job):
        advised[rendering.more_to_load] += 1
        first.setdefault(rendering.more_to_load, url)
    more = tuple(Tally("more-to-load", why, n, shown_url(first[why])) for why, n in advised.most_common())
    outside = origins.links_outside(ledger, status.job)
    return CrawlSummary(
        status.urls, outside, changed, tuple(examples), more, links_left_out(ledger, status.job)
    )


def links_left_out(ledger: Snapshot, job: str) -> tuple[Tally, ...]:
    """Count the links in scope that were not followed, the commonest reason first."""
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for event in ledger.stream(LinksLeftOut, job):
        for links in event.links:
            counts[links.reason] += links.count
            examples.setdefault(links.reason, links.example)
    return tuple(
        Tally("left-out", reason, count, _example(ledger, examples[reason], None))
        for reason, count in counts.most_common()
    )


def _by_outcome(tallies: tuple[Tally, ...]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts[tally.outcome] += tally.count
    return dict(counts)


def _url_tallies(ledger: Snapshot, job: Job) -> Iterator[Tally]:
    for outcome, reason, count, request in frontier.tally(ledger, job.id):
        event = ledger.find(Conclusion, request) if request and reason else None
        example = _example(ledger, event.url, event.detail) if event and event.reason == reason else None
        yield Tally(outcome, reason, count, example)


def _page_tallies(ledger: Snapshot, extraction: ExtractionStarted) -> Iterator[Tally]:
    for outcome, reason, count, request in records.count_pages(ledger, extraction.id):
        failed = records.first_failure(ledger, extraction.id, request) if reason else None
        example = _example(ledger, *failed) if failed else None
        yield Tally(outcome, reason, count, example)


def _example(ledger: Snapshot, url: str, detail: str | None) -> str | None:
    if withdrawn(ledger).covering(url):
        return None
    return f"{shown_url(url)}: {with_shown_urls(detail)}" if detail else shown_url(url)
