"""The jobs, and each one's counts, comparison and export."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData

from collector.errors import CollectorError, UsageError
from collector.results import Job, RecordQuery
from collector.web import inputs
from collector.web.access import TheVisitor
from collector.web.inputs import Form, options_in, validated
from collector.web.rendering import redirect, render
from collector.web.service import Service, TheJob, TheService

Asked = TypeVar("Asked", bound=inputs.Input)

_COMPARED_A_PAGE = 20
# These reasons are counted for a page, and name no link of it.
_NO_LINKS = ("next-page-", "bad-entry", "links-unread")

router = APIRouter(include_in_schema=False)


@router.get("/")
def jobs(request: Request, service: TheService) -> Response:
    return render(request, "jobs", page=service.jobs(validated(inputs.JobsQuery, request.query_params)))


@router.get("/jobs/{job}")
def overview(request: Request, service: TheService, job: TheJob) -> Response:
    return _overview(request, service, job, {}, None)


def _overview(
    request: Request, service: Service, job: Job, chosen: Mapping[str, object], error: CollectorError | None
) -> Response:
    shown = service.job(job.id)
    values = {
        "overview": service.overview(job),
        "alarms": [] if shown.active else service.collection.alarms(job.id),
        "surveys": service.queries.survey_findings(job.id) if job.source == "survey" else [],
        "options": {"replay": inputs.Replay.offered, "refresh": inputs.NewRefresh.offered},
    }
    return render(request, "job", error, job=shown, stored=job, offer=service.offer, chosen=chosen, **values)


@router.post("/jobs/{job}/cancel")
def cancel(request: Request, service: TheService, job: TheJob) -> Response:
    service.runner.cancel(job)
    return redirect(request, f"/jobs/{job.id}")


@router.post("/jobs/{job}/accept")
def accept(request: Request, service: TheService, visitor: TheVisitor, job: TheJob) -> Response:
    service.runner.accept(job, visitor.name)
    return redirect(request, f"/jobs/{job.id}")


@router.post("/jobs/{job}/resume")
def resume(request: Request, service: TheService, visitor: TheVisitor, job: TheJob, form: Form) -> Response:
    return _run(request, service, job, form, inputs.Resume, partial(service.runner.resume, by=visitor.name))


@router.post("/jobs/{job}/replay")
def replay(request: Request, service: TheService, visitor: TheVisitor, job: TheJob, form: Form) -> Response:
    return _run(request, service, job, form, inputs.Replay, partial(service.runner.replay, by=visitor.name))


@router.post("/jobs/{job}/refresh")
def refresh(request: Request, service: TheService, visitor: TheVisitor, job: TheJob, form: Form) -> Response:
    start = partial(service.runner.refresh, by=visitor.name)
    return _run(request, service, job, form, inputs.RefreshForm, start)


def _run(
    request: Request,
    service: Service,
    job: Job,
    form: FormData,
    kind: type[Asked],
    start: Callable[[Job, Asked], str | None],
) -> Response:
    """Start what one of the overview's forms asks for. If that fails, show the form as it was filled."""
    fields = {**form, **options_in(form, kind)}
    try:
        return redirect(request, f"/jobs/{start(job, validated(kind, fields)) or job.id}")
    except CollectorError as error:
        return _overview(request, service, job, fields, error)


@router.get("/jobs/{job}/urls")
def urls(request: Request, service: TheService, job: TheJob) -> Response:
    """List the URLs behind a count. A search also finds the links that were not followed."""
    asked = dict(request.query_params)
    onward = validated(inputs.LinksQuery, {name: asked.get(name, "") for name in ("q", "reason", "after")})
    asked.pop("after", None)
    wanted = validated(inputs.UrlsQuery, asked)
    of_links = wanted.of == "left-out" and not (wanted.reason or "").startswith(_NO_LINKS)
    is_lookup = wanted.q and wanted.of == "urls" and not wanted.outcome
    values = {
        "page": None if of_links else service.urls(job.id, wanted),
        "links": service.links(job.id, onward) if job.source == "web" and (of_links or is_lookup) else None,
    }
    return render(request, "urls", job=service.summary(job.id), wanted=wanted, **values)


@router.get("/jobs/{job}/changes")
def changes(request: Request, service: TheService, job: TheJob) -> Response:
    wanted, made = validated(inputs.OffsetQuery, request.query_params), service.collection.extraction(job.id)
    found = list(islice(service.collection.changes(job.id), wanted.start, wanted.start + wanted.limit + 1))
    return render(request, "changes", job=service.summary(job.id), wanted=wanted, changes=found, made=made)


@router.get("/jobs/{job}/compare")
def compare(request: Request, service: TheService, job: TheJob) -> Response:
    wanted = validated(inputs.OffsetQuery, {"limit": _COMPARED_A_PAGE, **request.query_params})
    shown = service.summary(job.id)
    work = service.work_view(None if shown.active else service.runner.compare(service.collection.job(job.id)))
    return render(request, "compare", job=shown, wanted=wanted, work=work)


@router.get("/jobs/{job}/export")
def export(request: Request, service: TheService, job: TheJob) -> Response:
    """Show the form as it was last sent. Coming from the list of records, it takes that list's selection."""
    chosen = _last_export(service, job.id)
    if request.query_params:
        selection = validated(inputs.RecordsQuery, request.query_params).query
        chosen |= dict(selection)
    return _export_form(request, service, job.id, chosen, None)


@router.post("/jobs/{job}/export")
def start_export(request: Request, service: TheService, job: TheJob, form: Form) -> Response:
    fields = {**form, **options_in(form, inputs.NewExport)}
    try:
        if not fields["formats"]:
            raise UsageError("tick at least one format")
        service.runner.export(job, validated(inputs.NewExport, fields))
    except CollectorError as error:
        return _export_form(request, service, job.id, fields, error)
    return redirect(request, f"/jobs/{job.id}/export")


def _last_export(service: Service, job: str) -> dict[str, object]:
    """Return the options of the job's latest export. A search may name someone who has withdrawn since."""
    made = service.operations.get("export", job)
    return (
        service.queries.mask_again(made.asked.options)
        if made and isinstance(made.asked, inputs.NewExport)
        else {}
    )


def _export_form(
    request: Request, service: Service, job: str, chosen: Mapping[str, object], error: CollectorError | None
) -> Response:
    values = {
        "job": service.summary(job),
        "work": service.work("export", job),
        "made_with": _last_export(service, job),
        "selecting": list(RecordQuery.declared()),
    }
    chosen = {"formats": ["jsonl"], **chosen}
    return render(request, "export", error, options=inputs.NewExport.offered, chosen=chosen, **values)
