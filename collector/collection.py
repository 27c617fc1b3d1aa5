"""The public Python API. It has the methods that docs/python.md documents, and they only delegate.

A method imports the subsystem that it needs, so that a command loads only its own.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypedDict, TypeVar, Unpack, overload

from collector.config.cluster import cluster_settings
from collector.config.option_values import Moment, Names, moment, names
from collector.errors import UsageError
from collector.jobs.settings import (
    ExtractionOptions,
    ModelOptions,
    in_turn,
    settings_from,
    stored_settings,
)
from collector.ledger.events import Caller, JobStarted, Revisit
from collector.ledger.records import Record
from collector.policy.crawlers import AI_CRAWLERS, is_product_token
from collector.policy.declared import Policy
from collector.tasks import wait
from collector.urls.patterns import checked_patterns
from collector.values import Json, OnProgress, Outcome, Role, Seed
from collector.workspace import jobs, records
from collector.workspace.checkpoints import sign_checkpoint
from collector.workspace.core import LEDGER, Workspace
from collector.workspace.jobs import Job, new_job_id
from collector.workspace.log import LogFilter, LogRow, read_log
from collector.workspace.people import withdrawn_people
from collector.workspace.tokens import NamedToken, Right, issue_token, list_tokens, revoke_token
from collector.workspace.withdrawals import withdrawn
from collector.workspace.workers import Workers

if TYPE_CHECKING:
    from collector.audit.bundle_trace import BundleTrace
    from collector.audit.report import AuditReport
    from collector.audit.trace import Trace
    from collector.compare.pages import Comparison
    from collector.crawl.checking import Checked, Forecast
    from collector.crawl.survey.findings import Survey
    from collector.dataset.export import ExportReport
    from collector.dataset.review.verdicts import Judgement
    from collector.dataset.review.votes import Place
    from collector.dataset.withdraw import Withdrawal
    from collector.dataset.withdraw_person import PersonWithdrawal
    from collector.extract.changes import Change
    from collector.extract.estimate import Estimate
    from collector.extract.learning.results import LearningReport
    from collector.jobs.lifecycle import Jobs, Report
    from collector.labels.reports import ClassifyReport, Diagnosis
    from collector.labels.review.sample import SampleReport
    from collector.labels.review.score import Score
    from collector.llm.calls import LoggedCall
    from collector.llm.pretrained.download import Download
    from collector.page.blocks import Page
    from collector.workspace.job_status import JobStatus, LatestExtraction

P = ParamSpec("P")
T = TypeVar("T")
Reader = TypeVar("Reader", bound=Any)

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
    method: Callable[Concatenate[Reader, P], T],
) -> Callable[Concatenate[Reader, P], T]:
    """For a result that can hold a page's words or URL. Records are masked where they are read."""

    @wraps(method)
    def masking(self: Reader, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result = method(self, *args, **kwargs)  # first, since it may be what makes the workspace
        return without_withdrawn_names(self.workspace, result)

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
        self.path, self.caller = _path(path), caller
        self.on_progress: OnProgress = on_progress or (lambda _: None)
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
            self.workspace, found, extraction, _path(examples), corrections, _path(out), self.on_progress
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

    @_without_withdrawn_names
    def standing(self, job: Job | str | None = None) -> JobStatus:
        """The job's counts, whether it is whole, and what would help."""
        from collector.workspace.job_status import standing

        found = job if isinstance(job, Job) else self.job(job)
        with self.workspace.read() as ledger:
            return standing(ledger, found)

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
        return _redacted(
            self.workspace, records.read_records(self.workspace, self.job(job).id, after=after, status=status)
        )

    def changes(self, job: str | None = None) -> Iterator[Change]:
        """How the job's records differ from the extraction before, or from the job that it refreshes."""
        from collector.extract.changes import changes

        return _redacted(self.workspace, changes(self.workspace, self.job(job).id))

    @_without_withdrawn_names
    def trace(self, record: str) -> Trace:
        """One record back to its quotes, capture, verdict and policy."""
        from collector.audit.trace import trace

        return _redacted(self.workspace, trace(self.workspace, record))

    def trace_in_bundle(
        self, record: str, bundle: str | Path, *, dataset: str | Path | None = None
    ) -> BundleTrace:
        """The same with no workspace. `dataset` is the folder that the id is from, which is checked too."""
        from collector.audit.bundle_trace import trace_in_bundle
        from collector.dataset.files import export_in

        export, files = (None, {}) if dataset is None else export_in(_path(dataset))
        return trace_in_bundle(_path(bundle), record, export, files, self.on_progress)

    @_without_withdrawn_names
    def log(self, **wanted: Unpack[LogOptions]) -> Iterator[LogRow]:
        """Every web request and denial, in all jobs unless one is named."""
        return read_log(self.workspace, log_filter(self.workspace, wanted))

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
            return _redacted(self.workspace, compare_job(self.workspace, found))
        check_html_file(_path(html))
        comparisons = without_withdrawn_names(
            self.workspace,
            _redacted(self.workspace, list(compare_job(self.workspace, found, self.on_progress))),
        )
        write_comparison(self.workspace, summed_up(found, comparisons), _path(html))
        return comparisons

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
            return wait(audit_files(named, options, self.on_progress))
        if bodies:
            from collector.dataset.copies import copies_of_withdrawn
            from collector.dataset.withdraw_person import pages_naming_the_withdrawn

            finders = copies_of_withdrawn, pages_naming_the_withdrawn
            options = replace(
                options, copies=[url for f in finders for url in f(self.workspace, self.on_progress)]
            )
        return wait(audit_workspace(self.path, options, self.on_progress))

    def checkpoint(self) -> str:
        """A signed note that commits to the ledger as it stands."""
        return sign_checkpoint(self.workspace, from_start=True)

    @staticmethod
    def keys() -> dict[str, Json]:
        """The directory to publish for signed requests, as a JSON Web Key Set."""
        from collector.workspace.request_key import request_signer

        return request_signer().directory

    def download(
        self, model: str, *, languages: Names = (), source: str | Path | None = None
    ) -> list[Download]:
        """Get the `names` or `toxicity` model from its publisher, or from a folder of its files."""
        from collector.llm.pretrained.download import download

        return download(model, names(languages), None if source is None else _path(source), self.on_progress)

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
        return export(self.workspace, _path(folder), wanted, recheck=reader, report=self.on_progress)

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
        return classify(self.workspace, field, job, teaching, model, self.on_progress)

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
            check_html_file(_path(html))
        diagnosis = diagnose(_path(folder), label, _path(against), self.on_progress)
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
        return sample(self.workspace, _path(file), options, report=self.on_progress)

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
            self.workspace,
            record,
            field,
            verdict,
            by=by,
            correction=correction,
            place=place,
            page=partial(cited_page, self.workspace),
        )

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
                self.workspace,
                _person(target, person, with_copies),
                reason,
                erase=erase,
                report=self.on_progress,
            )
        return without_withdrawn_names(
            self.workspace,
            withdraw(
                self.workspace, target, reason, erase=erase, with_copies=with_copies, report=self.on_progress
            ),
        )

    def preview_withdrawal(
        self, target: str | None = None, *, person: str | None = None, erase: bool = False
    ) -> Withdrawal | PersonWithdrawal:
        """What `withdraw` would cover. Nothing is changed."""
        from collector.dataset.withdraw import preview
        from collector.dataset.withdraw_person import preview_person

        if target is None or person is not None:
            return preview_person(self.workspace, _person(target, person), self.on_progress)
        return without_withdrawn_names(
            self.workspace, preview(self.workspace, target, erase=erase, report=self.on_progress)
        )

    def tokens(self) -> list[NamedToken]:
        return list_tokens(self.workspace)

    def issue_token(self, name: str, may: Right = "read") -> str:
        """A secret with which the service lets someone `read`, or also `run` jobs. It is not kept."""
        return issue_token(self.create().workspace, name, may)

    def revoke_token(self, name: str) -> None:
        revoke_token(self.workspace, name)

    def _new_id(self, wanted: str | None) -> str:
        return new_job_id() if wanted is None else jobs.unused_id(self.create().workspace, wanted)

    def _open(self, *, create: bool) -> Workspace:
        if self._workspace is None:
            self._workspace = Workspace(self.path, create=create, workers=self._workers)
        return self._workspace

    def _jobs(self, *, create: bool = False) -> Jobs:
        from collector.jobs.lifecycle import Jobs

        return Jobs(self._open(create=create), self.on_progress, self.caller)


def without_withdrawn_names(workspace: Workspace, result: T) -> T:
    """Also for a result that was kept, since someone may have withdrawn in the meantime."""
    with workspace.read() as ledger:
        return withdrawn_people(workspace, ledger).hidden(result)


def _redacted(workspace: Workspace, result: T) -> T:
    """Without the passages of a withdrawn page that other pages quote."""
    with workspace.read() as ledger:
        if not withdrawn(ledger):
            return result
    from collector.dataset.copies import without_withdrawn_passages

    return without_withdrawn_passages(workspace, result)


def log_filter(workspace: Workspace, wanted: LogOptions) -> LogFilter:
    if unknown := wanted.keys() - LogOptions.__optional_keys__:
        raise UsageError(f"there is no option called {min(unknown)}")
    job, outcome = wanted.get("job"), wanted.get("outcome")
    if outcome is not None and outcome not in list(Outcome):
        raise UsageError(f"{outcome!r} is no outcome: choose from {', '.join(Outcome)}")
    read: dict[str, Any] = {
        "job": job and jobs.find_job(workspace, job).id,
        "outcome": outcome and Outcome(outcome),
        "since": moment(wanted.get("since")),
        "until": moment(wanted.get("until"), day_included=True),
    }
    return LogFilter(**{**wanted, **read})


def cited_page(workspace: Workspace, record: str) -> Page:
    """Return the text blocks that a record cites. A worker process reads them, as a page may be hostile."""
    from collector.extract.page_text import page_source

    page = wait(workspace.workers.run(page_source(workspace, record).read))
    return without_withdrawn_names(workspace, _redacted(workspace, page))


def check_html_file(file: Path) -> None:
    """Raise a `UsageError` unless a page can be written to this file."""
    from collector.output import check_target

    check_target(file.expanduser(), ".html", ".htm")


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
