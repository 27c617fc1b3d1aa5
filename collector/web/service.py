"""The reads that the pages and the API share."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextvars import Context
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, TypeVar, cast

from fastapi import Depends, Request
from msgspec import structs

from collector.collection import Collection
from collector.errors import NotFound
from collector.queries import Queries, guests, show_to
from collector.results import (
    CountedUrls,
    FoundRecords,
    Job,
    JobStatus,
    Judgement,
    LeftOutLinks,
    LogPage,
    Overview,
    Place,
)
from collector.text import without_path
from collector.web import views
from collector.web.access import TheVisitor
from collector.web.inputs import (
    CompareQuery,
    JobsQuery,
    LinksQuery,
    LogQuery,
    NewVerdict,
    RecordsQuery,
    UrlsQuery,
)
from collector.web.notes import Notes
from collector.web.offer import Offer
from collector.web.operations import Kind, Operation
from collector.web.problems import Conflict
from collector.web.runner import Runner
from collector.web.tasks import Task

T = TypeVar("T")

_HOSTS_NAMED = 5
_REST_PER_COUNT = 10  # counting a running job takes at most a tenth of the time, however many watch


class _Kept(NamedTuple):
    version: object
    until: float
    counts: Any


class Service:
    def __init__(self, collection: Collection, offer: Offer, max_jobs: int) -> None:
        self.collection, self.offer = collection.create(), offer
        self.queries = Queries(collection)
        self.guests, self.notes = guests(), Notes()
        self.runner = Runner(collection, offer, max_jobs)
        self.operations = self.runner.operations
        self._kept: dict[object, _Kept] = {}
        self._counting: dict[object, threading.Lock] = {}
        self._comparing = threading.Lock()  # a comparison keeps every worker busy

    def offered(self) -> views.OfferView:
        offer = self.offer
        policies = [
            views.OfferedPolicy(each.name, each.sha256, each.purpose, list(each.identities))
            for each in offer.policies.values()
        ]
        return views.OfferView(
            policies,
            list(offer.schemas),
            list(offer.models),
            self.runner.max_jobs,
            offer.model_dollars,
            self.queries.model_dollars_spent(),
        )

    def jobs(self, query: JobsQuery) -> views.JobsPage:
        running = self.runner.running()
        found = self.collection.jobs(before=query.after, limit=query.limit + 1)[::-1]
        shown = [self._view(job, running.get(job.id)) for job in found[: query.limit]]
        return views.JobsPage(shown, shown[-1].id if len(found) > query.limit else None)

    def summary(self, name: str) -> views.JobView:
        running, job = self.runner.running(), self.collection.job(name)
        return self._view(job, running.get(job.id))

    def job(self, name: str) -> views.JobDetail:
        running, job = self.runner.running(), self.collection.job(name)
        stands, overview = self._standing(job), self.overview(job)
        return views.JobDetail(
            **structs.asdict(self._view(job, running.get(job.id))),
            urls=[views.Count(each.outcome, each.reason, each.count) for each in stands.urls],
            pages=[views.Count(each.outcome, each.reason, each.count) for each in stands.pages],
            records=stands.records,
            shortfalls=stands.shortfalls,
            left_out=[views.Count(each.outcome, each.reason, each.count) for each in overview.left_out],
            links_outside=overview.links_outside,
            fields=overview.fields,
            sure=overview.sure,
            archived=overview.archived,
        )

    def overview(self, job: Job) -> Overview:
        return self._counted(job, "overview", lambda: self.queries.overview(job.id))

    def log(self, query: LogQuery) -> LogPage:
        wanted = query.model_dump(exclude={"order", "q"})
        return self.queries.log_page(newest_first=query.order == "newest", text=query.q, **wanted)

    def records(self, job: str, asked: RecordsQuery) -> FoundRecords:
        return self.queries.find_records(
            job, asked.query, limit=asked.limit, after=asked.after, before=asked.before, at=asked.at
        )

    def judge(self, record: str, asked: NewVerdict, by: str) -> list[Judgement]:
        place = None if asked.block is None else Place(asked.block, asked.start, asked.end, asked.end_block)
        return self.collection.judge(
            record, asked.field, asked.verdict, by=by, correction=asked.correction, place=place
        )

    def comparisons(self, job: Job, query: CompareQuery) -> views.ComparisonsPage:
        try:
            with self._comparing:
                found, following = self.queries.comparisons_page(job.id, query.after, query.limit)
        except NotFound as error:
            raise Conflict(error.cause) from None
        return views.ComparisonsPage(found, following)

    def work(self, kind: Kind, name: str) -> views.WorkView:
        made = self.operations.get(kind, name)
        view = structs.replace(self.work_view(made), id=name)
        if made and view.state == "done" and kind in ("export", "learn"):
            view.since = self.queries.happened_since(name, made.events, verdicts=kind == "learn")
        return view

    def urls(self, job: str, asked: UrlsQuery) -> CountedUrls:
        return self.queries.urls(job, search=asked.q, **asked.model_dump(exclude={"q"}))

    def links(self, job: str, asked: LinksQuery) -> LeftOutLinks:
        return self.queries.links_left_out(job, search=asked.q, reason=asked.reason, after=asked.after)

    def work_view(self, operation: Operation | None) -> views.WorkView:
        """Return how some work stands. Its report was made for the operator, and before later withdrawals."""
        return self.queries.mask_again(_work_view(operation))

    def survey(self, name: str) -> views.WorkView:
        if (found := self.work("survey", name)).state == "none":
            raise NotFound(
                "the service has no such survey; an earlier one's findings are with its job", "run another"
            )
        return found

    def tokens(self, secret: str | None = None) -> views.TokensView:
        issued = [views.TokenView(each.name, each.may, each.issued_at) for each in self.collection.tokens()]
        return views.TokensView(issued, secret)

    def audit(self, operation: Operation | None) -> views.AuditView:
        work = self.work_view(operation)
        if work.state != "done":
            return views.AuditView(**structs.asdict(work))
        since = max(0, self.queries.events_logged() - work.report["events"])
        return views.AuditView(**structs.asdict(work), verdict=work.report["verdict"], events_since=since)

    def _view(self, job: Job, task: Task | None) -> views.JobView:
        """Return a job as the service shows it.

        `task` was looked up before `job`, so a job that ends in between is not shown as interrupted.
        """
        last, settings = self.runner.tasks.get(job.id), job.extraction
        error = last.error if last and job.resumed_at < last.ended_at else None  # else it has run again since
        stands = self._standing(job)
        return views.JobView(
            id=job.id,
            source=job.source,
            state=stands.state if task is None else "stopping" if task.stopping else "running",
            started_at=datetime.fromtimestamp(job.started_at, UTC),
            started_by=job.started_by,
            refreshes=job.refreshes,
            hosts=self.queries.seed_hosts(job)[:_HOSTS_NAMED],
            policy=job.policy.name,
            policy_sha256=job.policy.sha256,
            identities=job.identities,
            depth=job.depth,
            schema=settings["schema"]["name"] if settings else None,
            model=without_path(settings["model"]) if settings and settings.get("model") else None,
            extractor=settings.get("extractor") if settings else None,
            extraction=stands.extraction,
            outcomes=stands.outcomes,
            progress=task.progress if task else None,
            can_cancel=task is not None and not task.stopping,
            error=self.queries.mask_again(str(error)) if error else None,
        )

    def _standing(self, job: Job) -> JobStatus:
        return self._counted(job, "standing", lambda: self.collection.standing(job))

    def _counted(self, job: Job, what: str, count: Callable[[], T]) -> T:
        """Return a job's counts, made again only when they may have changed: counting reads all its rows."""
        is_running, key = job.state == "running", (job.id, what)
        version = job.state, job.resumed_at, None if is_running else self.queries.count_withdrawals()
        with self._counting.setdefault(key, threading.Lock()):
            kept, began = self._kept.get(key), time.monotonic()
            if kept is None or kept.version != version or (is_running and began > kept.until):
                counts = Context().run(count)  # for no guest, since all visitors share them
                kept = self._kept[key] = _Kept(
                    version, began + (time.monotonic() - began) * _REST_PER_COUNT, counts
                )
        return self.queries.mask_again(cast(T, kept.counts))


def _work_view(operation: Operation | None) -> views.WorkView:
    if operation is None:
        return views.WorkView(state="none")
    task = operation.task
    if task.running:
        return views.WorkView(state="running", started_at=task.started_at, progress=task.progress)
    if (report := task.result) is None:
        cause = str(task.error or "it was interrupted").replace(f"{operation.folder}/", "")
        return views.WorkView(state="failed", started_at=task.started_at, error=cause)
    return views.WorkView(state="done", started_at=task.started_at, report=report)


async def _service(request: Request, visitor: TheVisitor) -> Service:
    """Return the service, and say whom it answers. This is async, so that the route inherits its context."""
    service: Service = request.app.state.service
    show_to(None if visitor.may_run else service.guests)
    return service


TheService = Annotated[Service, Depends(_service)]


def _job(service: TheService, job: str) -> Job:
    return service.collection.job(job)


TheJob = Annotated[Job, Depends(_job)]  # the one that the path names
