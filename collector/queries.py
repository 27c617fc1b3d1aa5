"""What the interfaces need beyond the public API: paged reads, counts, and checks of what a user chose.

None of it is documented for users, so it may change with any release.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from collector import clock
from collector.collection import Collection
from collector.config.addresses import to_url
from collector.config.cluster import NEEDED, cluster_settings
from collector.errors import CollectorError, InvalidURL, UsageError
from collector.extract.settings import ExtractionSettings
from collector.jobs.settings import plain_identity, settings_for
from collector.ledger.records import Record
from collector.options.audit import LogOptions
from collector.options.base import load_policy
from collector.options.extract import ExtractionOptions
from collector.options.selection import RecordQuery
from collector.policy.declared import Policy
from collector.tasks import wait
from collector.text import taking_whole_text
from collector.values import Schema, Seed
from collector.workspace import jobs, model_calls
from collector.workspace.checkpoints import public_key as public_key
from collector.workspace.core import Workspace
from collector.workspace.counted import Counted, CountedUrls, counted_urls
from collector.workspace.jobs import Job
from collector.workspace.jobs import new_job_id as new_job_id
from collector.workspace.log import LogPage, log_page
from collector.workspace.records import schema_with_hash
from collector.workspace.search import FoundRecords, RecordSearch
from collector.workspace.view import Audience, View, shown, through_view, verbatim
from collector.workspace.view import show_to as show_to
from collector.workspace.withdrawals import every_withdrawal

if TYPE_CHECKING:
    from collector.compare.pages import Comparison
    from collector.compare.report import JobComparison
    from collector.crawl.left_out import LeftOutLinks
    from collector.crawl.survey.findings import Survey
    from collector.dataset.download import RecordsDownload
    from collector.dataset.review.verdicts import Judgement
    from collector.jobs.agent.tools import Session
    from collector.jobs.guests import Guests
    from collector.jobs.overview import Overview
    from collector.page.blocks import Page
    from collector.workspace.since import RecordAge

T = TypeVar("T")


@taking_whole_text
@through_view(lambda queries: queries.workspace)
class Queries:
    """Reads of one collection. Keep the object, because it remembers its latest searches."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self._search = collection, RecordSearch()

    @property
    def workspace(self) -> Workspace:
        return self._collection.workspace

    @verbatim
    def session(self, policy: Policy | str | Path | None = None) -> Session:
        """Open an MCP client's session. The policy is read now, and the job starts with the first call."""
        from collector.jobs.agent.tools import Session
        from collector.jobs.lifecycle import Jobs

        collection, declared = self._collection.create(), load_policy(policy)
        lifecycle = Jobs(self.workspace, collection.on_progress, collection.caller)
        opening = lifecycle.session(declared, plain_identity(declared))
        return Session(self.workspace, opening)

    @verbatim
    def latest_refresh(self, job: str | None = None) -> Job:
        """Return the job that `refresh` would go on from: this one, if it has not been refreshed."""
        from collector.workspace.refreshes import job_to_refresh

        return job_to_refresh(self.workspace, self._collection.job(job).id)[0]

    def overview(self, job: str | None = None) -> Overview:
        """Return who ran the job under which policies, the links left out, and each field's fill rate."""
        from collector.jobs.overview import overview

        return overview(self.workspace, self._collection.job(job))

    def urls(self, job: str | None = None, of: Counted = "urls", **wanted: Any) -> CountedUrls:
        """List what a job's count counted. It takes the keywords of `counted_urls`."""
        found = self._collection.job(job)
        with self.workspace.read() as ledger:
            return counted_urls(View(self.workspace, ledger), found, of, **wanted)

    @verbatim
    def links_left_out(
        self, job: str | None = None, *, search: str | None = None, reason: str | None = None, after: int = 0
    ) -> LeftOutLinks:
        """List the links that a job did not follow, and why. It reads a bounded number of pages."""
        from collector.crawl.left_out import links_left_out

        found = self._collection.job(job)
        with self.workspace.read() as ledger:
            return links_left_out(View(self.workspace, ledger), found, search, reason, after)

    def survey_findings(self, job: str | None = None) -> list[Survey]:
        """Return what a survey found. One from before this release kept nothing."""
        from collector.jobs.overview import survey_findings

        name = self._collection.job(job).id
        with self.workspace.read() as ledger:
            return survey_findings(View(self.workspace, ledger), name)

    def happened_since(self, job: str, events: int, *, verdicts: bool = False) -> list[str]:
        """Say what has changed the job's records since `events_logged` gave this number."""
        from collector.workspace.since import happened_since

        with self.workspace.read() as ledger:
            return list(happened_since(ledger, job, events, verdicts=verdicts))

    def record_age(self, record: str) -> RecordAge:
        """Return when a record was made, and what has replaced it."""
        from collector.workspace.since import record_age

        with self.workspace.read() as ledger:
            return record_age(View(self.workspace, ledger, Audience.PIPELINE), record)

    def model_dollars_spent(self) -> float:
        """Return what all jobs have spent, with what is reserved for calls that have no answer yet."""
        with self.workspace.read() as ledger:
            return model_calls.spent(ledger, None)

    def seed_hosts(self, job: Job) -> tuple[str, ...]:
        """Return the hosts of the job's seeds."""
        with self.workspace.read() as ledger:
            return jobs.seed_hosts(ledger, job.id)

    def events_logged(self) -> int:
        """Count the ledger's events. The number grows whenever anything in the workspace changes."""
        with self.workspace.read() as ledger:
            return ledger.size()

    def find_records(
        self,
        job: str | None = None,
        query: RecordQuery | None = None,
        *,
        limit: int = 50,
        after: str | None = None,
        before: str | None = None,
        at: str | None = None,
    ) -> FoundRecords:
        """Return one page of the records that match, and their total. The places are records' ids."""
        job, query = self._collection.job(job).id, query or RecordQuery()
        return self._search.page(self.workspace, job, query, limit, after, before, at)

    def thread(self, record: str) -> list[Record]:
        """Return the posts of the thread that this one is in, oldest first."""
        from collector.workspace.threads import thread_of

        with self.workspace.read() as ledger:
            return thread_of(View(self.workspace, ledger), self._search, record)

    @verbatim
    def schema_of(self, record: Record) -> Schema:
        """Return the schema that a record was made with."""
        with self.workspace.read() as ledger:
            return schema_with_hash(ledger, record.job, record.made_by.schema_sha256)

    @verbatim
    def records_csv(
        self, job: str | None = None, query: RecordQuery | None = None, *, keep_personal: bool = False
    ) -> Iterator[str]:
        """Yield the records that match as the lines of a CSV file, by default with an export's masks."""
        from collector.dataset.download import records_csv

        context = copy_context()  # the lines are made as they are read, and the caller is no guest
        if not keep_personal:
            context.run(show_to, guests(withholds=False))
        lines = context.run(records_csv, self.workspace, self._collection.job(job).id, query or RecordQuery())
        return iter(partial(context.run, next, lines, ""), "")

    @verbatim
    def download_records(
        self, job: str | None, kind: str, query: RecordQuery | None = None, *, by: str, counted: bool = False
    ) -> RecordsDownload:
        """Return the records that match, as a `csv` or `jsonl` file to hand on, masked and logged."""
        from collector.dataset.download import download_records

        job, query = self._collection.job(job).id, query or RecordQuery()
        return download_records(self.workspace, job, kind, self._search, query, by, counted=counted)

    @verbatim
    def page(self, record: str) -> Page:
        """Return the text blocks that a record cites."""
        from collector.extract.page_text import cited_page

        return cited_page(self.workspace, record)

    @verbatim
    def thumbnail(self, record: str) -> bytes:
        """Return a small JPEG of a picture's record, which we made from its pixels."""
        from collector.extract.thumbnails import thumbnail_of

        return thumbnail_of(self.workspace, record)

    def near_copies(self, job: str | None = None) -> list[list[str]]:
        """Return the records' ids for each set of pictures that are copies of one another."""
        from collector.page.pictures import require_pillow

        require_pillow()
        from collector.dataset.pictures.near_copies import near_copies  # it needs the extra

        name = self._collection.job(job).id
        with self.workspace.read() as ledger:
            return near_copies(View(self.workspace, ledger), name, self._collection.on_progress)

    @verbatim
    def log_page(self, limit: int, *, before: int = 0, **options: Any) -> LogPage:
        """Return one page of the request log. It takes `LogOptions`.

        It scans a bounded number of events, so a page can be short and still not be the last.
        """
        return log_page(self.workspace, LogOptions(**options), limit, before)

    def compared(self, job: str | None = None) -> JobComparison:
        """Return the whole job's comparison, summed up, with the pages that differ first."""
        from collector.compare.pages import compare_job
        from collector.compare.report import summed_up

        found = self._collection.job(job)
        return summed_up(
            found, shown(self.workspace, compare_job(self.workspace, found, self._collection.on_progress))
        )

    def comparisons_page(
        self, job: str | None, after: int, limit: int
    ) -> tuple[list[Comparison], int | None]:
        """Return some of the job's comparisons, and the `after` of the next ones."""
        from collector.compare.pages import compare_some

        return compare_some(self.workspace, self._collection.job(job), after, limit)

    def verdicts(self, record: str) -> list[Judgement]:
        """Return the verdicts on a record's values, from sheets and from `judge`."""
        from collector.dataset.review.verdicts import verdicts_of

        return verdicts_of(self.workspace, record)

    def count_confirmed(self, job: str | None = None) -> int:
        """Count the records with a value that people confirmed or corrected, from which `learn` can learn."""
        from collector.dataset.review.verdicts import Verdicts

        name = self._collection.job(job).id
        with self.workspace.read() as ledger:
            return len(Verdicts(self.workspace, ledger).confirmed_in(name))

    def count_withdrawals(self) -> int:
        """Count the withdrawals of pages and of people.

        Whatever was read before the number grew may hold what must no longer be shown.
        """
        with self.workspace.read() as ledger:
            return len(every_withdrawal(ledger))

    def work(self, note: Callable[[str], None], *, only_check: bool = False) -> None:
        """Join the cluster that the environment names, and work on its jobs until Ctrl-C."""
        if cluster_settings() is None:
            raise UsageError(f"a worker joins a cluster: set {', '.join(NEEDED)}")
        from collector.jobs.cluster.worker import has_joined_here, work

        if not only_check:
            wait(work(self.workspace, note))
        elif not has_joined_here(self.workspace):
            raise CollectorError("no worker on this machine has joined the cluster")

    def mask_again(self, result: T) -> T:
        """Mask a result that was kept, since someone may have withdrawn in the meantime."""
        return result  # `through_view` does the work


# These need no workspace, so an interface can refuse a bad choice before any job begins.


def signed_keys(authority: str) -> tuple[bytes, dict[str, str]] | None:
    """Return the key directory and its headers, signed for this host, or None if no key has been made."""
    from collector.workspace.request_key import has_request_key, request_signer

    return request_signer().directory_response(authority, clock.now()) if has_request_key() else None


def guests(*, withholds: bool = True) -> Guests:
    """Return the masks that `show_to` takes. Keep them, since they remember each job's posters."""
    from collector.jobs.guests import Guests

    return Guests(withholds=withholds)


def read_schemas(*files: str | Path) -> list[Schema]:
    """Return the built-in schemas, and then those in these files."""
    from collector.config.schema_file import BUILT_IN, load_schema

    return [load_schema(name) for name in (*BUILT_IN, *files)]


def extraction_settings(*, key_needed: bool = True, **options: Any) -> ExtractionSettings:
    """Return the settings that these `ExtractionOptions` give, or raise what is wrong with them."""
    return settings_for(ExtractionOptions(**options), key_needed=key_needed)


def read_seed(url: str) -> Seed:
    """Return one URL as a seed. It is never taken for a file's name."""
    if len(url.split()) != 1:  # a URL parser would join what a line break separates
        raise InvalidURL("expected one URL; write a space as %20")
    return Seed(to_url(url.strip()))


def read_seeds(text: str, *, for_pictures: bool = False) -> list[Seed]:
    """Return the seeds in the text of a list. A `ConfigError` gives the line of any fault."""
    from collector.config.picture_lists import typed_pictures
    from collector.config.seeds import typed_seeds

    return typed_pictures("seeds", text) if for_pictures else typed_seeds("seeds", text)
