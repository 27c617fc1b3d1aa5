"""The public Python API. Every face of the product goes through it, and it only delegates.

A method imports the verb that it needs, so that a command loads only its own.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypedDict, TypeVar, Unpack, overload

from collector import clock
from collector.config.addresses import to_url
from collector.config.cluster import NEEDED, cluster_settings
from collector.config.option_values import Moment, Names, moment, names
from collector.errors import CollectorError, InvalidURL, UsageError
from collector.extract.settings import ExtractionSettings
from collector.jobs.settings import (
    ExtractionOptions,
    ModelOptions,
    in_turn,
    plain_identity,
    settings_from,
    stored_settings,
)
from collector.ledger.events import Caller, JobStarted, Revisit, Withdrawn
from collector.ledger.records import Record
from collector.policy.crawlers import AI_CRAWLERS, is_product_token
from collector.policy.declared import Policy
from collector.tasks import wait
from collector.urls.patterns import checked_patterns
from collector.values import Json, OnProgress, Outcome, Role, Schema, Seed
from collector.workspace import jobs, model_calls, records
from collector.workspace.checkpoints import public_key, sign_checkpoint
from collector.workspace.core import LEDGER, Workspace
from collector.workspace.counted import Counted, CountedUrls, counted_urls
from collector.workspace.jobs import Job, new_job_id
from collector.workspace.log import LogFilter, LogPage, LogRow, log_page, read_log
from collector.workspace.people import withdrawn_people
from collector.workspace.search import FoundRecords, RecordQuery, RecordSearch
from collector.workspace.tokens import NamedToken, Right, issue_token, list_tokens, revoke_token
from collector.workspace.withdrawals import every_withdrawal, withdrawn
from collector.workspace.workers import Workers

if TYPE_CHECKING:
    from collector.audit.bundle_trace import BundleTrace
    from collector.audit.report import AuditReport
    from collector.audit.trace import Trace
    from collector.compare.pages import Comparison
    from collector.compare.report import JobComparison
    from collector.crawl.checking import Checked, Forecast
    from collector.crawl.survey.findings import Survey
    from collector.dataset.download import RecordsDownload
    from collector.dataset.export import ExportReport
    from collector.dataset.review.verdicts import Judgement
    from collector.dataset.review.votes import Place
    from collector.dataset.withdraw import Withdrawal
    from collector.dataset.withdraw_person import PersonWithdrawal
    from collector.extract.changes import Change
    from collector.extract.estimate import Estimate
    from collector.extract.learning.results import LearningReport
    from collector.jobs.agent.tools import Session
    from collector.jobs.lifecycle import Jobs, Report
    from collector.jobs.overview import Overview
    from collector.labels.reports import ClassifyReport, Diagnosis
    from collector.labels.review.sample import SampleReport
    from collector.labels.review.score import Score
    from collector.llm.calls import LoggedCall
    from collector.llm.pretrained.download import Download
    from collector.page.blocks import Page
    from collector.workspace.job_status import JobStatus, LatestExtraction

P = ParamSpec("P")
T = TypeVar("T")

PolicySource = Policy | str | Path | None  # a file, or a ready policy's name
Sources = str | Path | Iterable[str | Path]


class LogOptions(TypedDict, total=False):
    job: str | None
    host: str | None
    url: str | None
    text: str | None  # in the URL or the reason
    reason: str | None
    identity: str | None
    outcome: Outcome | str | None
    role: Role | None
    since: Moment | None
    until: Moment | None
    changed: bool  # only pages that differ from their last capture
    after: int  # the `seq` of the last row already seen
    newest_first: bool


def _without_withdrawn_names(
    method: Callable[Concatenate[Collection, P], T],
) -> Callable[Concatenate[Collection, P], T]:
    """For a result that can hold a page's words or URL. Records are masked where they are read."""

    @wraps(method)
    def masking(self: Collection, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.without_withdrawn_names(method(self, *args, **kwargs))

    return masking


class Collection:
    """One workspace. A method that takes a job means the latest when none is named."""

    def __init__(
        self,
        path: str | Path = "collection",
        *,
        on_progress: OnProgress | None = None,
        caller: Caller | None = None,
    ) -> None:
        """`caller` is logged with each job that is started, resumed or replayed."""
        self.path, self._caller, self._search = _path(path), caller, RecordSearch()
        self._report: OnProgress = on_progress or (lambda _: None)
        self._workspace: Workspace | None = None
        self._workers = Workers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workers.close()
        if self._workspace is not None:
            self._workspace.close()
            self._workspace = None

    @property
    def workspace(self) -> Workspace:
        return self._open(create=False)

    def create(self) -> Self:
        """Make the workspace now, if there is none. Otherwise the first job makes it."""
        self._open(create=True)
        return self

    @_without_withdrawn_names
    def run(
        self,
        seeds: Sources | Iterable[Seed],
        *,
        policy: PolicySource = None,
        depth: int = 0,
        identities: Names | None = None,
        sitemaps: bool = False,
        follow: str | Sequence[str] | None = None,
        skip: str | Sequence[str] | None = None,
        paginate: bool = False,
        extract: bool = True,
        job_id: str | None = None,
        **extraction: Unpack[ExtractionOptions],
    ) -> Report:
        """Collect from URLs and files of URLs, then extract. A `Seed` is never taken for a file's name.

        `job_id`, from `new_job_id`, is for a caller that must know the id before the job ends.
        """
        if depth < 0:
            raise UsageError("the depth cannot be negative")
        if not extract and any(value is not None for value in extraction.values()):
            raise UsageError(
                "--no-extract keeps no extraction options: give them to `collector replay` later"
            )
        if cluster_settings() is None:
            self._workers.warm("collector.workspace.inspection", *["collector.extract.page_work"] * extract)
        declared, settings = _policy(policy), settings_from(extraction) if extract else None
        order = in_turn(declared, names(identities))
        started = JobStarted(
            job=self._new_id(job_id),
            source="web",
            identities=order,
            depth=depth,
            sitemaps=sitemaps,
            follow=checked_patterns("--follow", follow),
            skip=checked_patterns("--skip", skip),
            paginate=paginate,
        )
        return self._jobs(create=True).run(started, declared, _seeds(seeds), settings)

    @_without_withdrawn_names
    def refresh(
        self,
        job: str | None = None,
        *,
        only_new: bool = False,
        full: bool = False,
        policy: PolicySource = None,
        job_id: str | None = None,
    ) -> Report:
        """Collect a job's seeds again, with its settings, as a new job. `changes` compares the two."""
        if only_new and full:
            raise UsageError("--only-new cannot go with --full")
        asks_for: Revisit = "new" if only_new else "all" if full else "changed"
        return self._jobs().refresh(self.job(job), _other_policy(policy), asks_for, self._new_id(job_id))

    @_without_withdrawn_names
    def survey(self, sites: Sources | Iterable[Seed], *, policy: PolicySource = None) -> list[Survey]:
        """What each site offers and asks, from a handful of logged requests."""
        declared, wanted = _policy(policy), list(_seeds(sites))
        return self._jobs(create=True).survey(declared, wanted)

    @_without_withdrawn_names
    def agent(
        self,
        goal: str,
        seeds: Sources,
        *,
        policy: PolicySource = None,
        steps: int | None = None,
        **extraction: Unpack[ExtractionOptions],
    ) -> Report:
        """Let the model choose which links to follow from the seeds, then extract."""
        from collector.jobs.agent.goal import DEPTH, goal_set

        declared, settings = _policy(policy), settings_from(extraction)
        wanted = goal_set(new_job_id(), goal, _seeds(seeds), steps, settings.chosen_model)
        return self._jobs(create=True).agent(wanted, DEPTH, declared, settings, _steer)

    def session(self, policy: PolicySource = None) -> Session:
        """An MCP client's calls. The policy is read now, and the job starts with the first call."""
        from collector.jobs.agent.tools import Session

        declared = _policy(policy)
        opening = self._jobs(create=True).session(declared, plain_identity(declared))
        return Session(self.workspace, opening)

    @_without_withdrawn_names
    def resume(self, job: str | None = None, *, policy: PolicySource = None) -> Report:
        """Finish a job, extraction included. A new policy is logged, and holds from then on."""
        found = self.job(job)
        if stored := stored_settings(found):
            settings_from({}, stored)  # a missing key should be known before any fetching
        return self._jobs().resume(found, _other_policy(policy), _steer)

    @_without_withdrawn_names
    def replay(
        self,
        source: Sources | None = None,
        *,
        policy: PolicySource = None,
        **extraction: Unpack[ExtractionOptions],
    ) -> Report:
        """Extract again, with no web traffic: from a job, or from WARC and WACZ files as a new job."""
        from collector.workspace.importing import archives_named

        named = _listed(source)
        if archives := archives_named(named):
            declared, settings = _policy(policy), settings_from(extraction)
            return self._jobs(create=True).replay_archives(archives, declared, settings)
        job = self.job(named[0] if named else None)
        settings = settings_from(extraction, stored_settings(job))
        return self._jobs().replay(job, _other_policy(policy), settings)

    def estimate(
        self, job: str | None = None, *, policy: PolicySource = None, **extraction: Unpack[ExtractionOptions]
    ) -> Estimate:
        """What a replay with these settings would cost. Nothing is sent."""
        from collector.extract.run import estimate

        found = self.job(job)
        settings = settings_from(extraction, stored_settings(found), key_needed=False)
        return wait(estimate(self.workspace, found.id, _policy(policy or found.policy), settings))

    @_without_withdrawn_names
    def learn(
        self,
        job: str | None = None,
        *,
        out: str | Path,
        examples: str | Path | None = None,
        corrections: bool = False,
        **extraction: Unpack[ExtractionOptions],
    ) -> LearningReport:
        """Write a schema that needs no model, taught by examples, by reviewers' corrections or by `model`."""
        from collector.jobs.learning import learn

        found = self.job(job)
        return learn(
            self.workspace, found, extraction, _path(examples), corrections, _path(out), self._report
        )

    @_without_withdrawn_names
    def check(
        self,
        seeds: Sources,
        *,
        policy: PolicySource = None,
        identities: Names | None = None,
        tokens: Names = (),
        ai_crawlers: bool = False,
    ) -> list[Checked]:
        """Which of our identities (all, by default) and which other tokens may fetch each URL."""
        declared, wanted = _policy(policy), list(_seeds(seeds))
        others = tuple(dict.fromkeys((*names(tokens), *(AI_CRAWLERS if ai_crawlers else ()))))
        for token in others:
            if not is_product_token(token):
                raise UsageError(f"{token!r} is not a robots.txt token: give the bare name, such as GPTBot")
        order = in_turn(declared, names(identities) or list(declared.identities))
        return self._jobs(create=True).check(declared, order, wanted, others)

    def dry_run(
        self, seeds: Sources, *, policy: PolicySource = None, identities: Names | None = None
    ) -> Forecast:
        """What `run` would be denied among its seeds, and how long the rest would take."""
        from collector.crawl.checking import forecast

        declared = _policy(policy)
        order = in_turn(declared, names(identities))
        return forecast(self.check(seeds, policy=declared, identities=order), declared.limits)

    def jobs(self, *, before: str | None = None, limit: int | None = None) -> list[Job]:
        """Oldest first. With a limit, the last few that started before the job that is named."""
        return jobs.list_jobs(self.workspace, before=before and self.job(before).id, limit=limit)

    def job(self, name: str | None = None) -> Job:
        return jobs.find_job(self.workspace, name)

    def latest_refresh(self, job: str | None = None) -> Job:
        """The job that `refresh` would go on from: this one, if it has not been refreshed."""
        from collector.workspace.refreshes import latest_refresh

        name = self.job(job).id
        with self.workspace.read() as ledger:
            return self.job(latest_refresh(ledger, name).job)

    @_without_withdrawn_names
    def standing(self, job: Job | str | None = None) -> JobStatus:
        """The job's counts, whether it is whole, and what would help."""
        from collector.workspace.job_status import standing

        found = job if isinstance(job, Job) else self.job(job)
        with self.workspace.read() as ledger:
            return standing(ledger, found)

    @_without_withdrawn_names
    def overview(self, job: str | None = None) -> Overview:
        """Who ran the job under which policies, the links that it left out, and each field's fill rate."""
        from collector.jobs.overview import overview

        return overview(self.workspace, self.job(job))

    @_without_withdrawn_names
    def urls(
        self,
        job: str | None = None,
        of: Counted = "urls",
        *,
        outcome: str | None = None,
        reason: str | None = None,
        start: int = 0,
        limit: int = 100,
    ) -> CountedUrls:
        """What a count of the job's counted: its `urls`, `seeds`, extracted `pages` or links `left-out`."""
        found = self.job(job)
        with self.workspace.read() as ledger:
            return counted_urls(ledger, found, of, outcome, reason, start, limit)

    def model_dollars_spent(self) -> float:
        """By all jobs, with what is reserved for calls that have no answer yet."""
        with self.workspace.read() as ledger:
            return model_calls.spent(ledger, None)

    def seed_hosts(self, job: Job) -> tuple[str, ...]:
        with self.workspace.read() as ledger:
            return jobs.seed_hosts(ledger, job.id)

    def events_logged(self) -> int:
        """It grows whenever anything in the workspace changes."""
        with self.workspace.read() as ledger:
            return ledger.size()

    def extraction(self, job: str | None = None) -> LatestExtraction | None:
        """How far the extraction that gave the job's records got, or None if it has had none."""
        from collector.workspace.job_status import latest_extraction

        found = self.job(job)
        with self.workspace.read() as ledger:
            return latest_extraction(ledger, found)

    def records(
        self, job: str | None = None, *, status: str | None = None, after: str | None = None
    ) -> Generator[Record, None, None]:
        """The job's records, or those behind the one whose id is `after`."""
        return self._redacted(
            records.read_records(self.workspace, self.job(job).id, after=after, status=status)
        )

    def find_records(
        self,
        job: str | None = None,
        query: RecordQuery | None = None,
        *,
        limit: int = 50,
        after: str | None = None,
        before: str | None = None,
    ) -> FoundRecords:
        """One page of the records that match, with their total. `after` and `before` are records' ids."""
        job, query = self.job(job).id, query or RecordQuery()
        return self._redacted(self._search.page(self.workspace, job, query, limit, after, before))

    def records_csv(self, job: str | None = None) -> Iterator[str]:
        """The lines of a CSV file of `records`."""
        from collector.dataset.download import records_csv

        return records_csv(self.workspace, self.job(job).id)

    def download_records(
        self, job: str | None, kind: str, query: RecordQuery | None = None, *, by: str
    ) -> RecordsDownload:
        """The records that match, as a `csv` or `jsonl` file to hand on, masked and logged."""
        from collector.dataset.download import download_records

        job, query = self.job(job).id, query or RecordQuery()
        return download_records(self.workspace, job, kind, self._search, query, by)

    def changes(self, job: str | None = None) -> Iterator[Change]:
        """How the job's records differ from the extraction before, or from the job that it refreshes."""
        from collector.extract.changes import changes

        return self._redacted(changes(self.workspace, self.job(job).id))

    @_without_withdrawn_names
    def trace(self, record: str) -> Trace:
        """One record back to its quotes, capture, verdict and policy."""
        from collector.audit.trace import trace

        return self._redacted(trace(self.workspace, record))

    def trace_in_bundle(
        self, record: str, bundle: str | Path, *, dataset: str | Path | None = None
    ) -> BundleTrace:
        """The same with no workspace. `dataset` is the folder that the id is from, which is checked too."""
        from collector.audit.bundle_trace import trace_in_bundle
        from collector.dataset.files import export_in

        export, files = (None, {}) if dataset is None else export_in(_path(dataset))
        return trace_in_bundle(_path(bundle), record, export, files, self._report)

    @_without_withdrawn_names
    def page(self, record: str) -> Page:
        """The text blocks that a record cites. A hostile page costs a worker process, and not this one."""
        from collector.extract.page_text import page_source

        source = page_source(self.workspace, record)
        return self._redacted(wait(self.workspace.workers.run(source.read)))

    @_without_withdrawn_names
    def log(self, **wanted: Unpack[LogOptions]) -> Iterator[LogRow]:
        """Every web request and denial, in all jobs unless one is named."""
        return read_log(self.workspace, self._log_filter(wanted))

    @_without_withdrawn_names
    def log_page(self, limit: int, *, before: int = 0, **wanted: Unpack[LogOptions]) -> LogPage:
        """It answers soon, so a page can be short."""
        return log_page(self.workspace, self._log_filter(wanted), limit, before)

    @_without_withdrawn_names
    def model_log(self, job: str | None = None) -> Iterator[LoggedCall]:
        from collector.llm.calls import model_log

        return model_log(self.workspace, job and self.job(job).id)

    @_without_withdrawn_names
    def compare(self, job: str | None = None, *, html: str | Path | None = None) -> Iterable[Comparison]:
        """What each identity was sent, URL by URL. With `html`, a side-by-side page is written first."""
        from collector.compare.pages import compare_job
        from collector.compare.report import summed_up, write_comparison

        found = self.job(job)
        if html is None:
            return self._redacted(compare_job(self.workspace, found))
        self.check_html_file(html)
        comparisons = self.without_withdrawn_names(
            self._redacted(list(compare_job(self.workspace, found, self._report)))
        )
        write_comparison(self.workspace, summed_up(found, comparisons), _path(html))
        return comparisons

    @_without_withdrawn_names
    def compared(self, job: str | None = None) -> JobComparison:
        """The whole job's comparison, summed up, with the pages that differ first."""
        from collector.compare.pages import compare_job
        from collector.compare.report import summed_up

        found = self.job(job)
        return summed_up(found, self._redacted(compare_job(self.workspace, found, self._report)))

    @_without_withdrawn_names
    def comparisons_page(
        self, job: str | None, after: int, limit: int
    ) -> tuple[list[Comparison], int | None]:
        from collector.compare.pages import compare_some

        return self._redacted(compare_some(self.workspace, self.job(job), after, limit))

    def audit(
        self,
        archives: Sources = (),
        *,
        checkpoint: str | Path | None = None,
        key: str | Path | None = None,
        policy: PolicySource = None,
        site: str | None = None,
        server_log: str | Path | None = None,
        html: str | Path | None = None,
        bundle: str | Path | None = None,
        bodies: bool = False,
    ) -> AuditReport:
        """Check the workspace offline; or, in its place, a bundle or any crawler's WARC and WACZ files."""
        from collector.audit.run import AuditOptions, audit_files, audit_workspace

        options = AuditOptions(
            checkpoint=_path(checkpoint),
            key=None if key is None else str(key),
            policy=_other_policy(policy),
            site=site,
            server_log=_path(server_log),
            html=_path(html),
            bundle=_path(bundle),
            bodies=bodies,
        )
        named = _listed(archives)
        for name in named:
            if (_path(name) / LEDGER).exists():  # as bare archives, it would pass with its ledger unread
                raise UsageError(f"{name} is a workspace: name it with -w")
        if named:
            return wait(audit_files(named, options, self._report))
        if bodies:
            from collector.dataset.copies import copies_of_withdrawn
            from collector.dataset.withdraw_person import pages_naming_the_withdrawn

            finders = copies_of_withdrawn, pages_naming_the_withdrawn
            options = replace(
                options, copies=[url for f in finders for url in f(self.workspace, self._report)]
            )
        return wait(audit_workspace(self.path, options, self._report))

    def checkpoint(self) -> str:
        """A signed note that commits to the ledger as it stands."""
        return sign_checkpoint(self.workspace, from_start=True)

    @staticmethod
    def public_key() -> str:
        """The key that checks this user's checkpoints."""
        return public_key()

    @staticmethod
    def keys() -> dict[str, Json]:
        """The directory to publish for signed requests, as a JSON Web Key Set."""
        from collector.workspace.request_key import request_signer

        return request_signer().directory

    @staticmethod
    def signed_keys(authority: str) -> tuple[bytes, dict[str, str]] | None:
        """The body and headers to serve it with at this host. None if no key has been made."""
        from collector.workspace.request_key import has_request_key, request_signer

        return request_signer().directory_response(authority, clock.now()) if has_request_key() else None

    def download(
        self, model: str, *, languages: Names = (), source: str | Path | None = None
    ) -> list[Download]:
        """Get the `names` or `toxicity` model from its publisher, or from a folder of its files."""
        from collector.llm.pretrained.download import download

        return download(model, names(languages), None if source is None else _path(source), self._report)

    def export(
        self,
        folder: str | Path,
        jobs: Names = (),
        *,
        policy: PolicySource = None,
        recheck: bool = False,
        **options: Any,
    ) -> ExportReport:
        """Write a dataset from the records of some jobs, or of `all`. `ExportOptions` lists the options."""
        from collector.dataset.export import export
        from collector.dataset.options import ExportOptions

        wanted = ExportOptions.checked(jobs=jobs, policy=_other_policy(policy), **options)
        reader = None
        if recheck:  # it loads the crawler
            from collector.jobs.recheck import recheck as read_rules_again

            reader = partial(read_rules_again, self._jobs())
        return export(self.workspace, _path(folder), wanted, recheck=reader, report=self._report)

    def classify(
        self,
        field: str,
        job: str | None = None,
        *,
        labels: str | Path | None = None,
        labelled_by: str | None = None,
        rules: str | Path | None = None,
        rubric: str | Path | None = None,
        sample: int | None = None,
        **model: Unpack[ModelOptions],
    ) -> ClassifyReport:
        """Learn a label or a score from `labels`, `rules` or `model`, and give it to every record."""
        from collector.labels.teachers import TeacherOptions, classify

        teaching = TeacherOptions(
            _path(labels), labelled_by and labelled_by.lower(), _path(rules), rubric, sample
        )
        return classify(self.workspace, field, job, teaching, model, self._report)

    def diagnose(
        self,
        folder: str | Path,
        label: str,
        *,
        against: str | Path | None = None,
        html: str | Path | None = None,
    ) -> Diagnosis:
        """Whether an export is enough to learn a label or a field from. It needs no workspace."""
        from collector.labels.diagnose import diagnose
        from collector.output import write_page

        if html is not None:
            self.check_html_file(html)
        diagnosis = diagnose(_path(folder), label, _path(against), self._report)
        if html is not None:
            write_page(_path(html), "diagnosis.html", diagnosis=diagnosis)
        return diagnosis

    def review_sample(
        self,
        file: str | Path,
        jobs: Names = (),
        *,
        size: int = 50,
        seed: int = 0,
        by: str = "site",
        least_certain: bool = False,
        fields: Names = (),
        round: str | Path | None = None,
        pilot: bool = False,
        format: str = "csv",
    ) -> SampleReport:
        """Write a sheet for labellers: each sampled value beside its quote, and a round's new labels."""
        from collector.labels.review.sample import SampleOptions, sample

        options = SampleOptions(
            jobs=names(jobs),
            size=size,
            seed=seed,
            by=by,
            least_certain=least_certain,
            fields=names(fields),
            round=_path(round),
            pilot=pilot,
            format=format.lower(),
        )
        return sample(self.workspace, _path(file), options, report=self._report)

    def review_score(
        self,
        files: Sources,
        *,
        by: str | None = None,
        labelled_by: str | None = None,
        disagreements: str | Path | None = None,
        adjudicated: str | Path | None = None,
        without: Names = (),
    ) -> Score:
        """Score the filled sheets or a tool's export, and log the settled corrections and labels."""
        from collector.labels.review.score import ScoreOptions, score

        options = ScoreOptions(
            by=by,
            labelled_by=labelled_by and labelled_by.lower(),
            adjudicated=_path(adjudicated),
            disagreements=_path(disagreements),
            without=tuple(_listed(without)),
        )
        return score(self.workspace, [_path(file) for file in _listed(files)], options)

    @_without_withdrawn_names
    def judge(
        self,
        record: str,
        field: str,
        verdict: str | None,
        *,
        by: str,
        correction: str = "",
        place: Place | None = None,
    ) -> list[Judgement]:
        """Keep one person's verdict on one value, or take it back with None. `place` is in `page(record)`."""
        from collector.dataset.review.verdicts import judge

        return judge(
            self.workspace, record, field, verdict, by=by, correction=correction, place=place, page=self.page
        )

    @_without_withdrawn_names
    def verdicts(self, record: str) -> list[Judgement]:
        """Each of the record's values that has been judged, on a sheet or with `judge`."""
        from collector.dataset.review.verdicts import verdicts_of

        return verdicts_of(self.workspace, record)

    def count_confirmed(self, job: str | None = None) -> int:
        """The records with a value that people confirmed or corrected, from which `learn` can learn."""
        from collector.dataset.review.verdicts import Verdicts

        name = self.job(job).id
        with self.workspace.read() as ledger:
            return len(Verdicts(self.workspace, ledger).confirmed_in(name))

    def withdraw(
        self,
        target: str | None = None,
        *,
        person: str | None = None,
        reason: str | None = None,
        erase: bool = False,
        with_copies: bool = False,
    ) -> Withdrawal | PersonWithdrawal:
        """Keep a site, a page or a person out of later jobs and exports. Erasing cannot be undone."""
        from collector.dataset.withdraw import withdraw
        from collector.dataset.withdraw_person import withdraw_person

        if target is None or person is not None:
            return withdraw_person(
                self.workspace, _person(target, person, with_copies), reason, erase=erase, report=self._report
            )
        return self.without_withdrawn_names(
            withdraw(
                self.workspace, target, reason, erase=erase, with_copies=with_copies, report=self._report
            )
        )

    def count_withdrawals(self) -> int:
        """Of pages and of people. Whatever was read before it grew may hold what must no longer be shown."""
        with self.workspace.read() as ledger:
            return len(every_withdrawal(ledger))

    @_without_withdrawn_names
    def withdrawals(self) -> list[Withdrawn]:
        with self.workspace.read() as ledger:
            return list(ledger.stream(Withdrawn))

    def preview_withdrawal(
        self, target: str | None = None, *, person: str | None = None, erase: bool = False
    ) -> Withdrawal | PersonWithdrawal:
        """What `withdraw` would cover. Nothing is changed."""
        from collector.dataset.withdraw import preview
        from collector.dataset.withdraw_person import preview_person

        if target is None or person is not None:
            return preview_person(self.workspace, _person(target, person), self._report)
        return self.without_withdrawn_names(preview(self.workspace, target, erase=erase, report=self._report))

    def tokens(self) -> list[NamedToken]:
        return list_tokens(self.workspace)

    def issue_token(self, name: str, may: Right = "read") -> str:
        """A secret with which the service lets someone `read`, or also `run` jobs. It is not kept."""
        return issue_token(self.create().workspace, name, may)

    def revoke_token(self, name: str) -> None:
        revoke_token(self.workspace, name)

    def work(self, note: Callable[[str], None], *, only_check: bool = False) -> None:
        """Join the cluster that the environment names, and work on its jobs until Ctrl-C."""
        if cluster_settings() is None:
            raise UsageError(f"a worker joins a cluster: set {', '.join(NEEDED)}")
        from collector.jobs.cluster.worker import has_joined_here, work

        if not only_check:
            wait(work(self.workspace, note))
        elif not has_joined_here(self.workspace):
            raise CollectorError("no worker on this machine has joined the cluster")

    # For a face that must refuse a bad choice before any job begins. None of these needs a workspace.

    @staticmethod
    def policy(source: PolicySource = None) -> Policy:
        return _policy(source)

    @staticmethod
    def schemas(*files: str | Path) -> list[Schema]:
        """The built-in ones, and then these."""
        from collector.config.schema_file import BUILT_IN, load_schema

        return [load_schema(name) for name in (*BUILT_IN, *files)]

    @staticmethod
    def settings(
        job: Job | None = None, *, key_needed: bool = True, **extraction: Unpack[ExtractionOptions]
    ) -> ExtractionSettings:
        """These options, laid over the job's settings or the defaults."""
        return settings_from(extraction, stored_settings(job) if job else None, key_needed=key_needed)

    @staticmethod
    def seed(url: str) -> Seed:
        """Never taken for a file's name."""
        if len(url.split()) != 1:  # a URL parser would join what a line break separates
            raise InvalidURL("expected one URL; write a space as %20")
        return Seed(to_url(url.strip()))

    @staticmethod
    def seeds(text: str) -> list[Seed]:
        """From the text of a list. A `ConfigError` gives the line of any fault."""
        from collector.config.seeds import typed_seeds

        return typed_seeds("seeds", text)

    @staticmethod
    def check_html_file(file: str | Path) -> None:
        from collector.output import check_target

        check_target(_path(file), ".html", ".htm")

    new_job_id = staticmethod(new_job_id)

    def without_withdrawn_names(self, result: T) -> T:
        """Also for a result that was kept, since someone may have withdrawn in the meantime."""
        with self.workspace.read() as ledger:
            return withdrawn_people(self.workspace, ledger).hidden(result)

    def _redacted(self, result: T) -> T:
        """Without the passages of a withdrawn page that other pages quote."""
        with self.workspace.read() as ledger:
            if not withdrawn(ledger):
                return result
        from collector.dataset.copies import without_withdrawn_passages

        return without_withdrawn_passages(self.workspace, result)

    def _log_filter(self, wanted: LogOptions) -> LogFilter:
        if unknown := wanted.keys() - LogOptions.__optional_keys__:
            raise UsageError(f"there is no option called {min(unknown)}")
        job, outcome = wanted.get("job"), wanted.get("outcome")
        if outcome is not None and outcome not in list(Outcome):
            raise UsageError(f"{outcome!r} is no outcome: choose from {', '.join(Outcome)}")
        read: dict[str, Any] = {
            "job": job and self.job(job).id,
            "outcome": outcome and Outcome(outcome),
            "since": moment(wanted.get("since")),
            "until": moment(wanted.get("until"), day_included=True),
        }
        return LogFilter(**{**wanted, **read})

    def _new_id(self, wanted: str | None) -> str:
        return new_job_id() if wanted is None else jobs.unused_id(self.create().workspace, wanted)

    def _open(self, *, create: bool) -> Workspace:
        if self._workspace is None:
            self._workspace = Workspace(self.path, create=create, workers=self._workers)
        return self._workspace

    def _jobs(self, *, create: bool = False) -> Jobs:
        from collector.jobs.lifecycle import Jobs

        return Jobs(self._open(create=create), self._report, self._caller)


async def _steer(workspace: Workspace, job: Job, report: OnProgress) -> None:
    from collector.jobs.agent.walk import walk

    await walk(workspace, job, report)


def _person(target: str | None, person: str | None, with_copies: bool = False) -> str:
    if target is not None or person is None:
        raise UsageError("name a site or a page, or else a person with --person")
    if with_copies:
        raise UsageError("--with-copies is for a page, and cannot go with --person")
    return person


def _policy(source: PolicySource) -> Policy:
    from collector.config.policy_file import load_policy

    return source if isinstance(source, Policy) else load_policy(source)


def _other_policy(source: PolicySource) -> Policy | None:
    """For the methods where no policy means the job's own, not the default."""
    return None if source is None else _policy(source)


@overload
def _path(name: str | Path) -> Path: ...
@overload
def _path(name: None) -> None: ...
def _path(name: str | Path | None) -> Path | None:
    return None if name is None else Path(name).expanduser()


def _listed(given: Sources | None) -> list[str]:
    """One name stands for a list of one, and is never read letter by letter."""
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given or ()))


def _seeds(sources: Sources | Iterable[Seed]) -> Iterator[Seed]:
    from collector.config.seeds import read_seeds

    if not (given := [sources] if isinstance(sources, str | Path) else list(sources or ())):
        raise UsageError("name at least one URL, or a file of URLs")
    return (
        seed for each in given for seed in ([each] if isinstance(each, Seed) else read_seeds([str(each)]))
    )
