"""A job from start to end: collect or import, extract, and log how it ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from collector import urls
from collector.crawl import jobs as crawl
from collector.crawl.checking import Checked, check_urls
from collector.crawl.gate import require_browser
from collector.crawl.refresh.known import known_pages, seeds_of
from collector.errors import CollectorError, Interrupted, StorageError, UsageError
from collector.extract.settings import TRAFILATURA, ExtractionSettings
from collector.jobs import local
from collector.jobs.notify import notify, notifying_failure, webhook
from collector.jobs.report import Report, job_report
from collector.jobs.settings import check_stored, in_turn, plain_identity, stored_settings
from collector.ledger.events import (
    NO_RECORDS,
    AlarmsAccepted,
    ArchivesImported,
    Caller,
    Event,
    ExtractionSet,
    GoalSet,
    JobEnd,
    JobEnded,
    JobResumed,
    JobStarted,
    SeedHosts,
)
from collector.options.collect import RefreshOptions
from collector.policy import reasons
from collector.policy.declared import Policy
from collector.tasks import wait
from collector.values import Archive, OnProgress, Outcome, Seed
from collector.workspace import origins, refreshes
from collector.workspace.alarms import held_pages
from collector.workspace.checkpoints import sign_checkpoint, signing_key
from collector.workspace.core import Workspace
from collector.workspace.job_status import JobStatus, standing
from collector.workspace.jobs import Job, find_job, keep_model_path, new_job_id, policy_set, start_job
from collector.workspace.ledger import Transaction
from collector.workspace.people import withdrawn_people
from collector.workspace.picture_links import wants_pictures, with_listed_columns
from collector.workspace.records import current_extraction

if TYPE_CHECKING:
    from collector.crawl.survey.findings import Survey
    from collector.dataset.recheck import Recheck
    from collector.extract.external import Extractor
    from collector.extract.run import RemoteExtractor

Collect = Callable[[Workspace, Job, OnProgress], Coroutine[None, None, None]]


class Jobs:
    """Runs each kind of job, under its lock, and logs its start and its end."""

    def __init__(
        self,
        workspace: Workspace,
        report: OnProgress,
        caller: Caller | None = None,
        extractor: str | None = None,
    ) -> None:
        """`extractor` is what this very call names. No other code of the user's is ever loaded."""
        self._external = _load(extractor) if extractor else None
        self._workspace, self._report, self._caller = workspace, report, caller
        self._crawl: Collect = local.crawl_job
        self._elsewhere: RemoteExtractor | None = None
        if workspace.cluster_id is not None:
            from collector.jobs.cluster import dispatch  # it needs the extra

            self._crawl, self._elsewhere = dispatch.crawl_job, dispatch.extract_pages
        signing_key(workspace)  # if there can be none, that should be known before any work

    def run(
        self, started: JobStarted, policy: Policy, seeds: Iterable[Seed], settings: ExtractionSettings | None
    ) -> Report:
        workspace = self._workspace
        self._require_browser(policy, started.identities)
        if started.archive and settings and settings.schema.of_pictures:
            raise UsageError(
                "pictures cannot be taken from an archive's host: download its files, and replay those"
            )
        with workspace.lock(started.job):
            with workspace.write() as transaction:  # so a bad line in a seed list leaves no job behind
                job = self._start(transaction, started, policy, settings)
                if job.archive:
                    from collector.crawl.archives import visit as archives  # warcio is slow to import

                    merged = archives.queue_seeds(workspace, transaction, job, seeds)
                else:
                    merged = crawl.queue_seeds(workspace, transaction, job, seeds, self._report)
            return replace(self._finish(job, self._crawl), merged_seeds=merged)

    def refresh(self, named: Job, options: RefreshOptions, name: str) -> Report:
        """Collect a job's pages again. It goes on from the last refresh, so a crontab line stays right."""
        workspace, url = self._workspace, webhook(options.notify)
        if named.source != "web":
            raise UsageError(f"job {named.id} was no crawl from seeds, so it cannot be refreshed")
        with (
            notifying_failure(workspace, url, (options.policy or named.policy).proxy, named.id),
            refreshes.next_in_line(workspace, named.id) as (earlier, last),
        ):
            settings = stored_settings(earlier)
            self._check_stored(settings)  # before any fetching
            policy = options.policy or earlier.policy
            in_turn(policy, earlier.identities)
            self._require_browser(policy, earlier.identities)
            if earlier.state == "interrupted":  # what it had read by then was never checked
                self._check_health(earlier)
            started = msgspec.structs.replace(last, job=name, refreshes=earlier.id, asks_for=options.pages)
            with workspace.lock(started.job):
                with workspace.write() as transaction:
                    job = self._start(transaction, started, policy, settings)
                    crawl.queue_seeds(
                        workspace, transaction, job, seeds_of(transaction, earlier), self._report
                    )
                    collect = self._collector(transaction, job)
                report = self._finish(job, collect)
        if url and (sent := notify(workspace, url, policy.proxy, report)):
            sign_checkpoint(workspace)
            return replace(report, notification=sent)
        return report

    def accept(self, job: Job) -> Report:
        """Take the records that a job's alarms hold back for good, and end the job anew."""
        with self._taken_up(job):
            with self._workspace.read() as ledger:
                made = current_extraction(ledger, job.id)
                held = tuple(held_pages(ledger, made.id)) if made else ()
            if not held:
                raise UsageError(f"job {job.id} has no alarm")
            if job.state == "interrupted":
                raise UsageError(f"job {job.id} was interrupted: `collector resume` finishes it first")
            self._log(*self._resumed(job, None), AlarmsAccepted(job=job.id, requests=held))
            status = self._conclude(job)
        return Report(job.id, status.complete, status.shortfalls)

    def survey(self, policy: Policy, seeds: Iterable[Seed]) -> list[Survey]:
        from collector.crawl.survey.site import survey_sites  # it reads pages, which is slow to import

        sites, job = list(dict.fromkeys(seed.url.partition("#")[0] for seed in seeds)), new_job_id()
        started = JobStarted(job=job, source="survey", identities=in_turn(policy, None))
        with self._begun(started, policy, _seed_hosts(job, sites)) as begun:
            found = wait(survey_sites(self._workspace, begun, sites, self._report))
            self._end(begun, "done" if all(each.complete for each in found) else "incomplete", {})
        return found

    def agent(
        self, goal: GoalSet, depth: int, policy: Policy, settings: ExtractionSettings, steer: Collect
    ) -> Report:
        started = JobStarted(job=goal.job, source="agent", identities=plain_identity(policy), depth=depth)
        hosts = _seed_hosts(goal.job, (seed.url for seed in goal.seeds))
        with self._workspace.read() as ledger:
            people = withdrawn_people(self._workspace, ledger)
        goal = msgspec.structs.replace(
            goal,
            goal=people.text(goal.goal),
            seeds=tuple(replace(seed, url=people.link(seed.url)) for seed in goal.seeds),
            model=keep_model_path(self._workspace, goal.job, goal.model),
        )
        with self._begun(started, policy, goal, hosts, *self._settings_set(goal.job, settings)) as job:
            return self._finish(job, steer)

    @contextmanager
    def session(self, policy: Policy, identities: tuple[str, ...]) -> Iterator[Job]:
        """Hold a job open for an MCP client, for as long as the client stays."""
        with self._begun(JobStarted(job=new_job_id(), source="mcp", identities=identities), policy) as job:
            yield job
            self._conclude(job)

    def resume(self, job: Job, policy: Policy | None, steer: Collect) -> Report:
        """Go on with a job. `steer` collects in place of the crawl, if the job is an agent's."""
        _require_pages(job)
        if job.source == "mcp":
            raise UsageError(
                f"job {job.id} was an MCP client's session: `collector replay` extracts its pages"
            )
        settings = stored_settings(job)
        self._check_stored(settings)  # before any fetching
        in_turn(policy or job.policy, job.identities)  # a replay may have left it one without them
        self._require_browser(policy or job.policy, job.identities)
        with self._taken_up(job):
            with self._workspace.write() as transaction:
                transaction.log(*self._resumed(job, policy))
                # An interrupted job goes on where it was. One that had ended tries its failures again.
                crawl.reopen(transaction, job, retry_failed=job.state == "incomplete")
                collect = {"web": self._collector(transaction, job), "agent": steer}.get(job.source)
                collect = self._crawl if job.archive else collect
            return self._finish(find_job(self._workspace, job.id), collect)

    def replay(self, job: Job, policy: Policy | None, settings: ExtractionSettings) -> Report:
        _require_pages(job)
        with self._taken_up(job):
            self._log(*self._resumed(job, policy), *self._settings_set(job.id, settings))
            return self._finish(find_job(self._workspace, job.id), replaying=True)

    def replay_urls(
        self, job: str, files: Iterable[Seed], policy: Policy, settings: ExtractionSettings
    ) -> Report:
        """Read WARC files, or lists of them, from an archive's host."""
        started = JobStarted(
            job=job,
            source="archive",
            identities=plain_identity(policy),
            archive=Archive("", "files"),
        )
        return self.run(started, policy, files, settings)

    def replay_archives(self, paths: Sequence[Path], policy: Policy, settings: ExtractionSettings) -> Report:
        from collector.audit.bundle import pages_in  # the audit is slow to import
        from collector.workspace.importing import import_archives

        held, withheld = zip(*map(pages_in, paths), strict=True)
        if all(withheld) and not any(held):
            raise UsageError(
                f"{paths[0].name} is a bundle that withholds all of its pages, so there is nothing to "
                "extract. Only one made with `collector audit --bundle FILE --bodies` holds pages, "
                "and only those that their sites do not restrict"
            )
        started = JobStarted(job=new_job_id(), source="archive")
        with self._begun(started, policy, *self._settings_set(started.job, settings)) as job:
            summaries = wait(import_archives(self._workspace, job, paths, self._report))
            for summary, pages in zip(summaries, withheld, strict=True):
                summary.others += Counter({"withheld page": pages})
            return replace(self._finish(job), archives=tuple(summaries))

    def check(
        self, policy: Policy, identities: tuple[str, ...], seeds: Iterable[Seed], tokens: Sequence[str]
    ) -> list[Checked]:
        with self._begun(JobStarted(job=new_job_id(), source="check", identities=identities), policy) as job:
            rows = wait(check_urls(self._workspace, job, seeds, tokens, self._report))
            self._end(job, "incomplete" if any(row.failed for row in rows) else "done", {})
        return rows

    def recheck(self, wanted: list[Recheck]) -> dict[str, str]:
        """Ask sites again before an export. Return why, for each origin whose answer could not be had."""
        from collector.crawl.refresh.probes import recheck_pages

        workspace, unread = self._workspace, dict[str, str]()
        for each in wanted:
            started = JobStarted(
                job=new_job_id(), source="recheck", identities=in_turn(each.policy, each.identities)
            )
            self._require_browser(each.policy, started.identities)
            # robots.txt allows itself, so a page that is now disallowed cannot keep us from the other files.
            seeds = [Seed(f"{origin}/robots.txt") for origin in each.pages]
            hosts = _seed_hosts(started.job, (seed.url for seed in seeds))
            with self._begun(started, each.policy, hosts) as job:
                failures: dict[str, str] = {}
                for row in wait(check_urls(workspace, job, seeds, (), self._report)):
                    by_site = reasons.of(Outcome.DENIED, row.reason).by is reasons.By.SITE
                    if row.failed or not (row.reason is None or by_site):
                        failures[urls.split(row.url).origin] = row.reason or "failed"
                pages = {origin: some for origin, some in each.pages.items() if origin not in failures}
                failures |= wait(recheck_pages(workspace, job, pages))
                self._end(job, "incomplete" if failures else "done", {})
            unread |= failures
        return unread

    def _start(
        self,
        transaction: Transaction,
        started: JobStarted,
        policy: Policy,
        settings: ExtractionSettings | None = None,
    ) -> Job:
        transaction.log(*self._settings_set(started.job, settings))
        started = msgspec.structs.replace(started, caller=self._caller, release=version("collector"))
        return start_job(self._workspace, transaction, started, policy)

    def _resumed(self, job: Job, policy: Policy | None) -> list[Event]:
        return [
            JobResumed(job=job.id, caller=self._caller),
            *([policy_set(job.id, policy)] if policy else ()),
        ]

    def _collector(self, transaction: Transaction, job: Job) -> Collect:
        """Return the function that crawls. For a refresh, also park the pages of the job before."""
        if job.refreshes is None:
            return self._crawl
        from collector.crawl.refresh.job import Refresh, take_over  # slow to import

        earlier, settings = find_job(self._workspace, job.refreshes), stored_settings(job)
        known = known_pages(transaction, earlier, many_a_page=bool(settings and settings.schema.many_a_page))
        take_over(transaction, job, earlier.id, known)

        async def collect(workspace: Workspace, job: Job, report: OnProgress) -> None:
            crawl = partial(self._crawl, workspace, job, report)
            await Refresh(workspace, job, known).run(crawl, report)

        return collect

    def _require_browser(self, policy: Policy, identities: tuple[str, ...]) -> None:
        if self._workspace.cluster_id is None:  # a cluster's browsers run on its workers
            require_browser(policy, identities)

    @contextmanager
    def _taken_up(self, job: Job) -> Iterator[None]:
        with self._workspace.lock(job.id):
            self._require_import(job)
            if self._workspace.cluster_id is not None:  # a killed command's workers may not have noticed yet
                from collector.jobs.cluster.dispatch import workers_gone

                wait(workers_gone(self._workspace, job.id))
            yield

    @contextmanager
    def _begun(self, started: JobStarted, policy: Policy, *terms: Event) -> Iterator[Job]:
        with self._workspace.lock(started.job):
            with self._workspace.write() as transaction:
                self._start(transaction, started, policy)
                transaction.log(*terms)
                for hosts in (each.hosts for each in terms if isinstance(each, SeedHosts)):
                    origins.add_to_scope(transaction, started.job, hosts)
            yield find_job(self._workspace, started.job)

    def _finish(self, job: Job, collect: Collect | None = None, *, replaying: bool = False) -> Report:
        """Collect, extract, log the job's end, and return the report."""
        workspace, settings, extracted = self._workspace, stored_settings(job), None
        with self._resumable(job):
            if collect:
                wait(collect(workspace, job, self._report))
            if collect and job.source == "web" and len(job.identities) > 1:
                from collector.jobs.controls import request_controls  # slow to import

                request_controls(workspace, job, self._report)
            if settings is not None:
                from collector.extract.run import extract_job  # slow to import, and a crawl can do without

                settings = self._with_listed_columns(job, settings)
                extracted = wait(
                    extract_job(
                        workspace,
                        job.id,
                        job.policy,
                        settings,
                        fresh=replaying,
                        on_progress=self._report,
                        elsewhere=self._elsewhere,
                        external=self._extractor_for(settings),
                    )
                )
                self._check_health(job)
        status = self._conclude(job)
        extraction = None
        if settings and extracted:
            from collector.extract.summary import summarise  # it loads jsonschema

            extraction = summarise(workspace, status, settings.schema, extracted)
        return job_report(workspace, job, status, extraction, has_collected=collect is not None)

    def _check_stored(self, settings: ExtractionSettings | None) -> None:
        check_stored(settings, self._external.name if self._external else None)
        if settings:
            self._extractor_for(settings)

    def _extractor_for(self, settings: ExtractionSettings) -> Extractor | None:
        return self._external or (_load(TRAFILATURA) if settings.extractor == TRAFILATURA else None)

    def _with_listed_columns(self, job: Job, settings: ExtractionSettings) -> ExtractionSettings:
        """Give a schema of pictures a field for each further column of the job's lists."""
        if not settings.schema.of_pictures:
            return settings
        with self._workspace.read() as ledger:
            schema = with_listed_columns(ledger, job.id, settings.schema)
        if schema != settings.schema:
            settings = msgspec.structs.replace(settings, schema=schema)
            self._log(*settings_set(job.id, settings))
        return settings

    def _check_health(self, job: Job) -> None:
        if wants_pictures(job):  # the alarms are about misread text
            return
        from collector.extract.health.check import check_health  # it reads pages, which is slow to import

        check_health(self._workspace, job, self._report)

    def _conclude(self, job: Job) -> JobStatus:
        """Log the job's end: done, unless its status shows that it lacks something."""
        with self._workspace.read() as ledger:
            status = standing(ledger, replace(job, state="done"))
        self._end(job, "done" if status.complete else "incomplete", status.outcomes)
        return status

    def _settings_set(self, job: str, settings: ExtractionSettings | None) -> list[ExtractionSet]:
        if settings and settings.model:
            name = keep_model_path(self._workspace, job, settings.model)
            settings = msgspec.structs.replace(settings, model=name)
        return settings_set(job, settings)

    @contextmanager
    def _resumable(self, job: Job) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._log(JobEnded(job=job.id, state="interrupted", outcomes={}))
            raise Interrupted(job.id) from None
        except StorageError as error:
            raise type(error)(
                f"{error}. Job {job.id} has stopped; `collector resume` goes on with it"
            ) from error

    def _require_import(self, job: Job) -> None:
        with self._workspace.read() as ledger:
            if (
                job.source == "archive"
                and not job.archive
                and ledger.latest(ArchivesImported, job.id) is None
            ):
                raise CollectorError(
                    f"job {job.id} was stopped while reading its archives: replay the files again"
                )

    def _end(self, job: Job, state: JobEnd, outcomes: dict[str, int]) -> None:
        self._log(JobEnded(job=job.id, state=state, outcomes=outcomes))
        sign_checkpoint(self._workspace)

    def _log(self, *new: Event) -> None:
        with self._workspace.write() as transaction:
            transaction.log(*new)


def _require_pages(job: Job) -> None:
    """Raise for a job that collects no pages. To end it anew would hide whatever it had failed at."""
    if job.source in NO_RECORDS:
        did = "surveyed sites" if job.source == "survey" else "checked rules"
        command = "export --recheck" if job.source == "recheck" else job.source
        raise UsageError(f"job {job.id} only {did}: run `collector {command}` again")


def _load(extractor: str) -> Extractor:
    from collector.extract.external import Extractor  # slow to import, and a crawl can do without

    return Extractor.named(extractor)


def _seed_hosts(job: str, seeds: Iterable[str]) -> SeedHosts:
    return SeedHosts(job=job, hosts=tuple(sorted({urls.split(url).host for url in seeds})))


def settings_set(job: str, settings: ExtractionSettings | None) -> list[ExtractionSet]:
    return [] if settings is None else [ExtractionSet(job=job, settings=msgspec.to_builtins(settings))]
