"""Starting and stopping the service's long work, each piece in a process of its own."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from collector.collection import Collection
from collector.errors import CollectorError, UsageError
from collector.options.extract import ExtractionOptions, ReplayOptions
from collector.options.release import ExportOptions
from collector.queries import Queries, new_job_id, read_schemas
from collector.results import OPERATOR, Caller, Job
from collector.values import Seed
from collector.web import operations
from collector.web.inputs import (
    NewAudit,
    NewExport,
    NewJob,
    NewRefresh,
    NewSurvey,
    RefreshForm,
    Replay,
    Resume,
)
from collector.web.offer import Offer
from collector.web.operations import Kind, Operation, Operations
from collector.web.problems import Busy, Conflict, NotAllowed
from collector.web.tasks import Task

STOP_SECONDS = 20
_SHORT_SECONDS = 8  # work that ends within these is shown at once, with no page of progress
_LOOK_SECONDS = 0.05


def ended_id(job: Job) -> str:
    if job.state == "running":
        raise Conflict(f"job {job.id} is still running")
    return job.id


class Runner:
    def __init__(self, collection: Collection, offer: Offer, max_jobs: int) -> None:
        self._collection, self._offer, self.max_jobs = collection, offer, max_jobs
        self._queries = Queries(collection)
        self._lock, self._refreshing = threading.Lock(), threading.Lock()
        # Each job's last run. The dict is replaced whole, so readers need no lock.
        self.tasks: dict[str, Task] = {}
        self.operations = Operations(collection)
        self.stopped_with_service: list[str] = []

    def running(self) -> dict[str, Task]:
        return {job: task for job, task in self.tasks.items() if task.running}

    def start(self, asked: NewJob, seeds: Sequence[Seed], by: str) -> str:
        policy, job = self._offer.policy(asked.policy), new_job_id()
        options = (
            self._offer.extraction(asked.schema_name, asked.model, extractor=asked.extractor) | asked.options
        )
        if not options.get("extract", True):  # a form sends its schema and model all the same
            options = {
                name: each for name, each in options.items() if name not in ExtractionOptions.declared()
            }
        options |= {"policy": policy, "job_id": job}
        work = partial(Collection.run, seeds=seeds, **options)
        if asked.warc_files:
            if others := options.keys() - {"job_id", *ReplayOptions.declared()}:
                raise UsageError(f"`{min(others)}` cannot go with WARC files, which are only read")
            work = partial(Collection.replay, source=[seed.url for seed in seeds], **options)
        self._launch(job, None, by, work)
        return job

    def refresh(self, job: Job, asked: NewRefresh, by: str) -> str:
        """Start a refresh, and return its id. The last refresh's policy and model must be on offer."""
        notify = asked.notify if isinstance(asked, RefreshForm) else None
        if notify and by != OPERATOR:
            raise NotAllowed("only the operator may name an address for the service to post to")
        with self._refreshing:  # so that the second of two callers finds the first one's job
            last, new = self._queries.latest_refresh(job.id), new_job_id()
            self._offer.extraction(None, None, last)
            policy = self._offer.policy_change(last, asked.policy)
            asks = asked.options
            asks.update(notify=notify, only_new=asked.pages == "new", full=asked.pages == "all")
            ended_id(last)
            self._launch(
                new, None, by, partial(Collection.refresh, job=job.id, policy=policy, job_id=new, **asks)
            )
        return new

    def resume(self, job: Job, asked: Resume, by: str) -> None:
        self._offer.extraction(None, None, job)  # it goes on with its own model, so that must be on offer
        policy = self._offer.policy_change(job, asked.policy)
        self._launch(job.id, job, by, partial(Collection.resume, job=job.id, policy=policy))

    def replay(self, job: Job, asked: Replay, by: str) -> None:
        if not asked.learned:
            options = self._offer.extraction(asked.schema_name, asked.model, job, asked.extractor)
        elif asked.schema_name or asked.model or asked.extractor:
            raise UsageError("learned rules go with no other schema, and need no model")
        else:
            options = {"schema": read_schemas(self.operations.file("learn", job.id, operations.SCHEMA))[-1]}
        policy, options = self._offer.policy_change(job, asked.policy), options | asked.options
        self._launch(job.id, job, by, partial(Collection.replay, source=job.id, policy=policy, **options))

    def accept(self, job: Job, by: str) -> None:
        if not self._collection.alarms(ended_id(job)):
            raise Conflict(f"job {job.id} has no alarm")
        self._launch(job.id, job, by, partial(Collection.accept, job=job.id))

    def cancel(self, job: Job) -> None:
        if task := self.running().get(job.id):
            task.stop()
        elif job.state == "running":
            raise Conflict(f"this service did not start job {job.id}: stop it where it runs, with Ctrl-C")
        else:
            raise Conflict(f"job {job.id} is not running")

    def survey(self, asked: NewSurvey, seeds: Sequence[Seed], by: str, form: object = None) -> str:
        """Start a survey, and return a name to ask for it by. It counts as a running job."""
        name, policy = secrets.token_hex(6), self._offer.policy(asked.policy)
        work = partial(operations.survey, seeds=seeds, policy=policy)
        with self._lock:
            self._require_room()
            self.operations.start("survey", name, work, form, self._caller(by))
        return name

    def audit(self, asked: NewAudit) -> None:
        self.operations.start("audit", "", partial(operations.audit, **asked.model_dump()), asked)

    def export(self, job: Job, asked: NewExport) -> None:
        ExportOptions(**asked.options)  # a mistake is the answer to this request, and not a failed export
        work = partial(operations.export, job=ended_id(job), options=asked.options)
        self.operations.start("export", job.id, work, asked)

    def learn(self, job: Job, *, repair: bool = False) -> None:
        self.operations.start("learn", job.id, partial(operations.learn, job=ended_id(job), repair=repair))

    def compare(self, job: Job) -> Operation:
        if len(job.identities) < 2:
            raise Conflict(f"job {job.id} did not fetch as several identities")
        return self._report_on(job, "compare", partial(operations.compare, job=job.id))

    def near_copies(self, job: Job) -> Operation:
        return self._report_on(job, "copies", partial(operations.near_copies, job=job.id))

    def _report_on(self, job: Job, kind: Kind, work: Callable[..., object]) -> Operation:
        """Return a report on a job, which is made again if the job has moved on or it failed."""
        version = job.state, job.resumed_at
        with self._lock:  # two who open the page share one report
            known = self.operations.get(kind, job.id)
            if known and (known.task.running or (known.asked == version and known.task.result is not None)):
                return known
            begun = self.operations.start(kind, job.id, work, version)
        begun.task.ended.wait(_SHORT_SECONDS)
        return begun

    def free_slots(self) -> int:
        return self.max_jobs - len(self.running()) - len(self.operations.running("survey"))

    def stop_all(self) -> None:
        """Stop all work. A job that has to be killed loses nothing: its open requests end as `unknown`."""
        self.stopped_with_service = list(self.running())
        tasks = [*self.running().values(), *self.operations.running()]
        for task in tasks:
            task.stop()
        deadline = time.monotonic() + STOP_SECONDS
        for task in tasks:
            if not task.ended.wait(deadline - time.monotonic()):
                task.kill()
        self.operations.close()

    def _require_room(self) -> None:
        if self.free_slots() <= 0:
            raise Busy(f"the service is running all the jobs that it may ({self.max_jobs}): try later")

    def _caller(self, name: str) -> Caller:
        return Caller(name, self._offer.model_dollars)

    def _launch(self, job: str, before: Job | None, by: str, work: Callable[[Collection], object]) -> None:
        """Return once the ledger shows the run, or raise what kept it from beginning."""
        with self._lock:
            if job in self.running() or (before and before.state == "running"):
                raise Conflict(f"job {job} is running already")
            self._require_room()
            task = Task(self._collection.path, self._caller(by), work)
            self.tasks = self.tasks | {job: task}
        while True:
            ended = task.ended.wait(_LOOK_SECONDS)
            if self._has_begun(job, before):
                return
            if ended:
                with self._lock:
                    self.tasks = {name: each for name, each in self.tasks.items() if each is not task}
                raise task.error or CollectorError("the service stopped before the job began")

    def _has_begun(self, job: str, before: Job | None) -> bool:
        try:
            now = self._collection.job(job)
        except UsageError:
            return False
        return before is None or now.resumed_at != before.resumed_at
