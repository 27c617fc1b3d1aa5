"""The jobs, and each one's counts, comparison and export."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from fastapi import APIRouter, Request, Response

from collector.errors import CollectorError, UsageError
from collector.web import inputs
from collector.web.access import TheVisitor
from collector.web.inputs import Form, options_in, validated
from collector.web.rendering import redirect, render
from collector.web.service import Service, TheJob, TheService

_COMPARED_A_PAGE = 20

router = APIRouter(include_in_schema=False)


@router.get("/")
def jobs(request: Request, service: TheService) -> Response:
    return render(request, "jobs", page=service.jobs(validated(inputs.JobsQuery, request.query_params)))


@router.get("/jobs/{job}")
def overview(request: Request, service: TheService, job: TheJob) -> Response:
    values = {"job": service.job(job.id), "stored": job, "overview": service.overview(job)}
    return render(request, "job", offer=service.offer, **values)


@router.post("/jobs/{job}/cancel")
def cancel(request: Request, service: TheService, job: TheJob) -> Response:
    service.runner.cancel(job)
    return redirect(request, f"/jobs/{job.id}")


@router.post("/jobs/{job}/resume")
def resume(request: Request, service: TheService, visitor: TheVisitor, job: TheJob, form: Form) -> Response:
    service.runner.resume(job, validated(inputs.Resume, form), visitor.name)
    return redirect(request, f"/jobs/{job.id}")


@router.post("/jobs/{job}/replay")
def replay(request: Request, service: TheService, visitor: TheVisitor, job: TheJob, form: Form) -> Response:
    service.runner.replay(job, validated(inputs.Replay, form), visitor.name)
    return redirect(request, f"/jobs/{job.id}")


@router.post("/jobs/{job}/refresh")
def refresh(request: Request, service: TheService, visitor: TheVisitor, job: TheJob, form: Form) -> Response:
    new = service.runner.refresh(job, validated(inputs.NewRefresh, form), visitor.name)
    return redirect(request, f"/jobs/{new}")


@router.get("/jobs/{job}/urls")
def urls(request: Request, service: TheService, job: TheJob) -> Response:
    wanted = validated(inputs.UrlsQuery, request.query_params)
    found = service.queries.urls(job.id, **wanted.model_dump())
    return render(request, "urls", job=service.summary(job.id), wanted=wanted, page=found)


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
    made = service.operations.get("export", job.id)
    chosen = made.asked.options if made and isinstance(made.asked, inputs.NewExport) else {}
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


def _export_form(
    request: Request, service: Service, job: str, chosen: Mapping[str, object], error: CollectorError | None
) -> Response:
    values = {"job": service.summary(job), "work": service.work("export", job)}
    chosen = {"formats": ["jsonl"], **chosen}
    return render(request, "export", error, options=inputs.NewExport.offered, chosen=chosen, **values)
