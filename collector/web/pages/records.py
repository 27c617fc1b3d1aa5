"""Finding records, judging their values, and learning from that."""

from __future__ import annotations

from typing import get_args

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData

from collector.errors import CollectorError, DamagedEvidence, NotFound, UnreadablePage, UsageError
from collector.results import Status
from collector.web import inputs, quotes
from collector.web.access import TheVisitor
from collector.web.inputs import Form, validated
from collector.web.rendering import redirect, render
from collector.web.service import Service, TheJob, TheService

router = APIRouter(include_in_schema=False)


@router.get("/jobs/{job}/records")
def records(request: Request, service: TheService, job: TheJob) -> Response:
    values = {"job": service.summary(job.id), "statuses": get_args(Status)}
    try:
        page = service.records(job.id, validated(inputs.RecordsQuery, request.query_params))
    except UsageError as error:
        return render(request, "records", error, page=service.queries.find_records(job.id, limit=0), **values)
    return render(request, "records", page=page, **values)


@router.get("/records/{name}")
def record(request: Request, service: TheService, name: str) -> Response:
    return _record(request, service, name, FormData(), None)


@router.post("/records/{name}")
def judge(request: Request, service: TheService, visitor: TheVisitor, name: str, form: Form) -> Response:
    try:
        verdict = None if form.get("verdict") == "none" else form.get("verdict", "wrong")
        fields = {**form, "verdict": verdict, "correction": str(form.get("correction", "")).replace("\r", "")}
        service.judge(name, asked := validated(inputs.NewVerdict, fields), visitor.name)
    except (NotFound, DamagedEvidence):
        raise
    except CollectorError as error:
        return _record(request, service, name, form, error)
    kept = f"?{request.query_params}" if request.query_params else ""
    return redirect(request, f"/records/{name}{kept}#field-{asked.field}")


@router.get("/records/{name}/next")
def next_record(request: Request, service: TheService, name: str) -> Response:
    """Go to the next record in the list that this one came from, or back to that list after its last."""
    record = service.collection.trace(name)
    wanted = validated(inputs.RecordsFilter, request.query_params)
    found = service.queries.find_records(record.job, wanted.query, limit=1, after=record.id).items
    path = f"/records/{found[0].id}" if found else f"/jobs/{record.job}/records"
    return redirect(request, f"{path}?{request.query_params}")


@router.get("/jobs/{job}/learn")
def learning(request: Request, service: TheService, job: TheJob) -> Response:
    values = {"work": service.work("learn", job.id), "confirmed": service.queries.count_confirmed(job.id)}
    values["misread"] = [alarm.field for alarm in service.collection.alarms(job.id) if alarm.field]
    return render(request, "learn", job=service.summary(job.id), offer=service.offer, stored=job, **values)


@router.post("/jobs/{job}/learn")
def learn(request: Request, service: TheService, job: TheJob, repair: bool = False) -> Response:
    service.runner.learn(job, repair=repair)
    return redirect(request, f"/jobs/{job.id}/learn")


def _record(
    request: Request, service: Service, name: str, form: FormData, error: CollectorError | None
) -> Response:
    trace = service.collection.trace(name)
    assert trace.record is not None  # only a bundle withholds it
    claims = quotes.claims_of(trace.record)
    values: dict[str, object] = {
        "trace": trace,
        "claims": claims,
        "judged": {each.field: each for each in service.queries.verdicts(trace.id)},
        "form": form,
    }
    try:
        page = service.queries.page(trace.id)
    except UnreadablePage as problem:
        values |= {"page": None, "unreadable": str(problem)}
    else:
        lines, skipped = quotes.mark(page.blocks, claims)
        facts = quotes.mark_metadata(page.metadata, claims)
        values |= {"page": page, "lines": lines, "skipped": skipped, "facts": facts}
    return render(request, "record", error, **values)
