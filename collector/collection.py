"""The public Python API. It has the methods that docs/python.md documents, and they only delegate.

A method's keyword arguments are the fields of a model in `collector.options`, which checks them.
A method imports the subsystem that it needs, so that a command loads only its own.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from collector.config.cluster import cluster_settings
from collector.errors import UsageError
from collector.jobs.settings import in_turn, job_started, other_tokens, settings_for, stored_settings
from collector.ledger.events import Caller
from collector.ledger.records import Record
from collector.options.audit import AuditOptions, CompareOptions, LogOptions
from collector.options.base import PolicyOptions
from collector.options.collect import AgentOptions, CheckOptions, FetchOptions, RefreshOptions, RunOptions
from collector.options.extract import LearnOptions, ReplayOptions, ResumeOptions
from collector.options.labels import ClassifyOptions, DiagnoseOptions, SampleOptions, ScoreOptions
from collector.options.release import DownloadOptions, ExportOptions, WithdrawOptions
from collector.options.selection import RecordQuery
from collector.tasks import wait
from collector.text import taking_whole_text
from collector.values import Json, OnProgress, Seed
from collector.workspace import jobs
from collector.workspace.checkpoints import sign_checkpoint
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job, new_job_id
from collector.workspace.log import LogRow, read_log
from collector.workspace.tokens import NamedToken, Right, issue_token, list_tokens, revoke_token
from collector.workspace.view import shown, through_view, verbatim
from collector.workspace.workers import Workers

if TYPE_CHECKING:
    from collector.audit.report import AuditReport
    from collector.audit.trace import Trace
    from collector.compare.pages import Comparison
    from collector.crawl.checking import Checked, Forecast
    from collector.crawl.survey.findings import Survey
    from collector.dataset.export import ExportReport
    from collector.dataset.recheck import Recheck
    from collector.dataset.review.verdicts import Judgement
    from collector.dataset.review.votes import Place
    from collector.dataset.withdraw import Withdrawal
    from collector.dataset.withdraw_person import PersonWithdrawal
    from collector.extract.changes import Change
    from collector.extract.estimate import Estimate
    from collector.extract.health.report import AlarmReport
    from collector.extract.learning.results import LearningReport
    from collector.jobs.lifecycle import Jobs
    from collector.jobs.report import Report
    from collector.labels.reports import ClassifyReport, Diagnosis
    from collector.labels.review.sample import SampleReport
    from collector.labels.review.score import Score
    from collector.llm.calls import LoggedCall
    from collector.llm.pretrained.download import Download
    from collector.workspace.job_status import JobStatus, LatestExtraction

JobNames = str | Iterable[str]
Sources = str | Path | Iterable[str | Path]


@taking_whole_text
@through_view(lambda collection: collection._workspace)
class Collection:
    """One workspace. A method that takes a job means the latest when none is named."""

    def __init__(
        self,
        path: str | Path = "collection",
        *,
        on_progress: OnProgress | None = None,
        caller: Caller | None = None,
    ) -> None:
        """Name a workspace, which is opened on first use. `caller` is logged with each job."""
        self.path, self.caller = _path(path), caller
        self.on_progress: OnProgress = on_progress or (lambda _: None)
        self._workspace: Workspace | None = None
        self._workers = Workers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the worker processes, and let go of the workspace."""
        self._workers.close()
        if self._workspace is not None:
            self._workspace.close()
            self._workspace = None

    @property
    def workspace(self) -> Workspace:
        return self._open(create=False)

    @verbatim
    def create(self) -> Self:
        """Make the workspace now, if there is none. Otherwise the first job makes it."""
        self._open(create=True)
        return self

    def run(self, seeds: Sources | Iterable[Seed], *, job_id: str | None = None, **options: Any) -> Report:
        """Collect from URLs and files of URLs, then extract. It takes `RunOptions`.

        A `Seed` is never taken for a file's name. `job_id` is for a caller that must know the id early.
        """
        if cluster_settings() is None:  # the workers start while the options are checked
            extracting = ["collector.extract.page_work"] if options.get("extract", True) else []
            self._workers.warm("collector.workspace.inspection", *extracting)
        asked = RunOptions(**options)
        policy, settings = asked.policy_or_default, settings_for(asked) if asked.extract else None
        started = job_started(self._new_id(job_id), asked, policy)
        return self._jobs(create=True, extractor=asked.extractor).run(
            started,
            policy,
            _seeds(seeds, for_pictures=settings.schema.of_pictures if settings else None),
            settings,
        )

    def refresh(self, job: str | None = None, *, job_id: str | None = None, **options: Any) -> Report:
        """Collect a job's seeds again, with its settings, as a new job. It takes `RefreshOptions`."""
        asked = RefreshOptions(**options)
        return self._jobs(extractor=asked.extractor).refresh(self.job(job), asked, self._new_id(job_id))

    def alarms(self, job: str | None = None) -> list[AlarmReport]:
        """Return the signs that a site has changed under the job, each with one page before and after."""
        from collector.extract.health.report import alarm_reports

        return alarm_reports(self.workspace, self.job(job).id)

    def accept(self, job: str | None = None) -> Report:
        """Take the records that the job's alarms hold back for good, once a person has looked at them."""
        return self._jobs().accept(self.job(job))

    def survey(self, sites: Sources | Iterable[Seed], **options: Any) -> list[Survey]:
        """Find what each site offers and asks, in a few logged requests. It takes `PolicyOptions`."""
        policy, wanted = PolicyOptions(**options).policy_or_default, list(_seeds(sites))
        return self._jobs(create=True).survey(policy, wanted)

    def agent(self, goal: str, seeds: Sources, **options: Any) -> Report:
        """Let the model choose which links to follow, then extract. It takes `AgentOptions`."""
        from collector.jobs.agent.goal import DEPTH, goal_set

        asked = AgentOptions(**options)
        settings = settings_for(asked)
        wanted = goal_set(new_job_id(), goal, _seeds(seeds), asked.steps, settings.chosen_model)
        return self._jobs(create=True).agent(wanted, DEPTH, asked.policy_or_default, settings, _steer)

    def resume(self, job: str | None = None, **options: Any) -> Report:
        """Finish a job, extraction included. It takes `ResumeOptions`: a new policy holds from then on."""
        asked = ResumeOptions(**options)
        return self._jobs(extractor=asked.extractor).resume(self.job(job), asked.policy, _steer)

    def replay(self, source: Sources | None = None, *, job_id: str | None = None, **options: Any) -> Report:
        """Extract again from a job, or from WARC and WACZ files or their URLs as a new job.

        It takes `ReplayOptions`. `job_id` names the new job that reads URLs.
        """
        from collector.workspace.importing import archives_named

        asked, named = ReplayOptions(**options), _listed(source)
        if remote := [name for name in named if name.lower().startswith(("http://", "https://"))]:
            if remote != named:
                raise UsageError("replay files on disk and URLs in separate commands")
            files, settings = list(_seeds(remote)), settings_for(asked)
            new = self._jobs(create=True, extractor=asked.extractor)
            return new.replay_urls(self._new_id(job_id), files, asked.policy_or_default, settings)
        if archives := archives_named(named):
            settings = settings_for(asked)
            new = self._jobs(create=True, extractor=asked.extractor)
            return new.replay_archives(archives, asked.policy_or_default, settings)
        job = self.job(named[0] if named else None)
        settings = settings_for(asked, stored_settings(job))
        return self._jobs(extractor=asked.extractor).replay(job, asked.policy, settings)

    def estimate(self, job: str | None = None, **options: Any) -> Estimate:
        """Work out what a replay would cost, and send nothing. It takes `ReplayOptions`."""
        from collector.extract.run import estimate

        asked, found = ReplayOptions(**options), self.job(job)
        settings = settings_for(asked, stored_settings(found), key_needed=False)
        return wait(estimate(self.workspace, found.id, asked.policy or found.policy, settings))

    def learn(self, job: str | None = None, **options: Any) -> LearningReport:
        """Write a schema whose rules need no model. It takes `LearnOptions`."""
        from collector.jobs.learning import learn

        return learn(self.workspace, self.job(job), LearnOptions(**options), self.on_progress)

    def check(self, seeds: Sources, **options: Any) -> list[Checked]:
        """Say which identities, and which other crawlers, may fetch each URL. It takes `CheckOptions`."""
        asked = CheckOptions(**options)
        policy, wanted, others = asked.policy_or_default, list(_seeds(seeds)), other_tokens(asked)
        order = in_turn(policy, asked.identities or list(policy.identities))
        return self._jobs(create=True).check(policy, order, wanted, others)

    def dry_run(self, seeds: Sources, **options: Any) -> Forecast:
        """Say which seeds would be denied, and how long the rest would take. It takes `FetchOptions`."""
        from collector.crawl.checking import forecast

        asked = FetchOptions(**options)
        policy = asked.policy_or_default
        checked = self.check(seeds, policy=policy, identities=in_turn(policy, asked.identities))
        return forecast(checked, policy.limits)

    @verbatim
    def jobs(self, *, before: str | None = None, limit: int | None = None) -> list[Job]:
        """List the jobs, oldest first. A limit keeps the last few that started before the one named."""
        return jobs.list_jobs(self.workspace, before=before and self.job(before).id, limit=limit)

    @verbatim
    def job(self, name: str | None = None) -> Job:
        """Return the job whose id starts or ends with this, or else the latest."""
        return jobs.find_job(self.workspace, name)

    def standing(self, job: Job | str | None = None) -> JobStatus:
        """Return the job's counts, whether it is whole, and what would help."""
        from collector.workspace.job_status import standing

        found = job if isinstance(job, Job) else self.job(job)
        with self.workspace.read() as ledger:
            return standing(ledger, found)

    def extraction(self, job: str | None = None) -> LatestExtraction | None:
        """Say how far the extraction that gave the job's records got, or None if it has had none."""
        from collector.workspace.job_status import latest_extraction

        found = self.job(job)
        with self.workspace.read() as ledger:
            return latest_extraction(ledger, found)

    @verbatim
    def records(
        self, job: str | None = None, *, after: str | None = None, **options: Any
    ) -> Generator[Record, None, None]:
        """Yield the job's records, or those behind the one whose id is `after`. It takes `RecordQuery`."""
        from collector.workspace.search import read_matches

        return read_matches(self.workspace, self.job(job).id, RecordQuery(**options), after)

    def changes(self, job: str | None = None) -> Iterator[Change]:
        """Show how the job's records differ from the extraction before, or from the job that it refreshes."""
        from collector.extract.changes import changes

        return changes(self.workspace, self.job(job).id)

    def trace(self, record: str) -> Trace:
        """Follow one record back to its quotes, capture, verdict and policy."""
        from collector.audit.trace import trace

        return trace(self.workspace, record)

    @verbatim
    def trace_in_bundle(self, record: str, bundle: str | Path, *, dataset: str | Path | None = None) -> Trace:
        """Trace a record with no workspace. `dataset` is the export that it is from, which is checked too."""
        from collector.audit.trace import trace_in_bundle
        from collector.dataset.files import export_in

        export, files = (None, {}) if dataset is None else export_in(_path(dataset))
        return trace_in_bundle(_path(bundle), record, export, files, self.on_progress)

    @verbatim
    def log(self, **options: Any) -> Iterator[LogRow]:
        """Yield every web request and denial, in all jobs unless one is named. It takes `LogOptions`."""
        return read_log(self.workspace, LogOptions(**options))

    def model_log(self, job: str | None = None) -> Iterator[LoggedCall]:
        """Yield every model call, in all jobs unless one is named."""
        from collector.llm.calls import model_log

        return model_log(self.workspace, job and self.job(job).id)

    def compare(self, job: str | None = None, **options: Any) -> Iterable[Comparison]:
        """Show what each identity was sent, URL by URL. It takes `CompareOptions`."""
        from collector.compare.pages import compare_job
        from collector.compare.report import summed_up, write_comparison

        found, html = self.job(job), CompareOptions(**options).html
        if html is None:
            return compare_job(self.workspace, found)
        comparisons = shown(self.workspace, list(compare_job(self.workspace, found, self.on_progress)))
        write_comparison(self.workspace, summed_up(found, comparisons), html)
        return comparisons

    @verbatim
    def audit(self, archives: Sources = (), **options: Any) -> AuditReport:
        """Check the workspace offline, or a bundle, or any crawler's archives. It takes `AuditOptions`."""
        from collector.audit.run import audit_files, audit_workspace

        asked = AuditOptions(**options)
        if named := _listed(archives):
            return wait(audit_files(named, asked, self.on_progress))
        withheld = self._pages_to_withhold() if asked.bodies else ()
        return wait(audit_workspace(self.path, asked, self.on_progress, withheld))

    @verbatim
    def checkpoint(self) -> str:
        """Return a signed note that commits to the ledger as it stands."""
        return sign_checkpoint(self.workspace, from_start=True)

    @staticmethod
    def keys() -> dict[str, Json]:
        """Return the directory to publish for signed requests, as a JSON Web Key Set."""
        from collector.workspace.request_key import request_signer

        return request_signer().directory

    def download(self, model: str, **options: Any) -> list[Download]:
        """Get the `names` or `toxicity` model from its publisher. It takes `DownloadOptions`."""
        from collector.llm.pretrained.download import download

        asked = DownloadOptions(**options)
        return download(model, asked.languages, asked.source, self.on_progress)

    def export(self, folder: str | Path, jobs: JobNames = (), **options: Any) -> ExportReport:
        """Write a dataset from the records of some jobs, or of `all`. It takes `ExportOptions`."""
        from collector.dataset.export import export

        asked = ExportOptions.model_validate({**options, "jobs": jobs})
        recheck = self._recheck if asked.recheck else None
        return export(
            self.workspace,
            _path(folder),
            asked,
            recheck=recheck,
            diagnose=self._findings,
            report=self.on_progress,
        )

    def classify(self, field: str, job: str | None = None, **options: Any) -> ClassifyReport:
        """Learn a label or a score, and give it to every record. It takes `ClassifyOptions`."""
        from collector.labels.teachers import classify

        return classify(self.workspace, field, job, ClassifyOptions(**options), self.on_progress)

    @verbatim
    def diagnose(self, folder: str | Path, label: str, **options: Any) -> Diagnosis:
        """Find out whether an export is enough to learn a label from. It takes `DiagnoseOptions`."""
        from collector.labels.diagnose import diagnose
        from collector.output import write_page

        asked = DiagnoseOptions(**options)
        diagnosis = diagnose(_path(folder), label, asked.against, self.on_progress)
        if asked.html:
            write_page(asked.html, "diagnosis.html", diagnosis=diagnosis)
        return diagnosis

    def review_sample(self, file: str | Path, jobs: JobNames = (), **options: Any) -> SampleReport:
        """Write a sheet for labellers, with each sampled value beside its quote. It takes `SampleOptions`."""
        from collector.labels.review.sample import sample

        asked = SampleOptions.model_validate({**options, "jobs": jobs})
        return sample(self.workspace, _path(file), asked, report=self.on_progress)

    def review_score(self, files: Sources, **options: Any) -> Score:
        """Score filled sheets, and log the settled corrections and labels. It takes `ScoreOptions`."""
        from collector.labels.review.score import score

        return score(self.workspace, [_path(file) for file in _listed(files)], ScoreOptions(**options))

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
        """Keep one person's verdict on one value, or take it back with None. `place` is where it stands."""
        from collector.dataset.review.verdicts import judge
        from collector.extract.page_text import cited_page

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

    def withdraw(self, target: str | None = None, **options: Any) -> Withdrawal | PersonWithdrawal:
        """Keep a site, a page or a person out of later jobs and exports. It takes `WithdrawOptions`.

        Erasing cannot be undone.
        """
        from collector.dataset.withdraw import withdraw
        from collector.dataset.withdraw_person import withdraw_person

        asked = WithdrawOptions(target=target, **options)
        workspace, reason, report = self.workspace, asked.reason, self.on_progress
        if asked.person is not None:
            return withdraw_person(workspace, asked.person, reason, erase=asked.erase, report=report)
        assert target is not None
        return withdraw(
            workspace, target, reason, erase=asked.erase, with_copies=asked.with_copies, report=report
        )

    def preview_withdrawal(self, target: str | None = None, **options: Any) -> Withdrawal | PersonWithdrawal:
        """Return what `withdraw` would cover, and change nothing. It takes `WithdrawOptions`."""
        from collector.dataset.withdraw import preview
        from collector.dataset.withdraw_person import preview_person

        asked = WithdrawOptions(target=target, **options)
        if asked.person is not None:
            return preview_person(self.workspace, asked.person, self.on_progress)
        assert target is not None
        return preview(self.workspace, target, erase=asked.erase, report=self.on_progress)

    @verbatim
    def tokens(self) -> list[NamedToken]:
        """List the named tokens that are in force."""
        return list_tokens(self.workspace)

    @verbatim
    def issue_token(self, name: str, may: Right = "read") -> str:
        """Return a new secret that lets someone `read` in the service, or also `run` jobs. It is not kept."""
        return issue_token(self.create().workspace, name, may)

    def revoke_token(self, name: str) -> None:
        """Shut a named token out of the service."""
        revoke_token(self.workspace, name)

    # One subsystem may not import another, so it is handed what it needs of one. These import it only then.

    def _pages_to_withhold(self) -> Sequence[str]:
        from collector.dataset.withdraw_person import pages_to_withhold

        return pages_to_withhold(self.workspace, self.on_progress)

    def _findings(self, folder: Path, label: str) -> dict[str, str]:
        return self.diagnose(folder, label).findings

    def _recheck(self, wanted: list[Recheck]) -> dict[str, str]:
        return self._jobs().recheck(wanted)

    def _new_id(self, wanted: str | None) -> str:
        return new_job_id() if wanted is None else jobs.unused_id(self.create().workspace, wanted)

    def _open(self, *, create: bool) -> Workspace:
        if self._workspace is None:
            self._workspace = Workspace(self.path, create=create, workers=self._workers)
        return self._workspace

    def _jobs(self, *, create: bool = False, extractor: str | None = None) -> Jobs:
        from collector.jobs.lifecycle import Jobs

        return Jobs(self._open(create=create), self.on_progress, self.caller, extractor)


async def _steer(workspace: Workspace, job: Job, report: OnProgress) -> None:
    from collector.jobs.agent.walk import walk

    await walk(workspace, job, report)


def _path(name: str | Path) -> Path:
    return Path(name).expanduser()


def _listed(given: Sources | None) -> list[str]:
    """Return the names in a list. One name stands for a list of one, and is never read letter by letter."""
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given or ()))


def _seeds(sources: Sources | Iterable[Seed], *, for_pictures: bool | None = False) -> Iterator[Seed]:
    """Return the seeds of URLs and files. `for_pictures` is None if the job has no schema yet."""
    from collector.config.picture_lists import read_lists

    if not (given := [sources] if isinstance(sources, str | Path) else list(sources or ())):
        raise UsageError("name at least one URL, or a file of URLs")
    return (
        seed
        for each in given
        for seed in ([each] if isinstance(each, Seed) else read_lists(str(each), for_pictures=for_pictures))
    )
