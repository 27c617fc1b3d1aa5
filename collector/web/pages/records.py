"""Finding records, judging their values, and learning from that."""

from __future__ import annotations

import json
from functools import partial
from typing import get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData

from collector.errors import CollectorError, DamagedEvidence, NotFound, UnreadablePage, UsageError
from collector.results import PICTURE, Correction, Judgement, Status
from collector.values import Json
from collector.web import inputs, quotes
from collector.web.access import TheVisitor
from collector.web.inputs import Form, validated
from collector.web.rendering import redirect, render
from collector.web.service import Service, TheJob, TheService

_POSTS_A_PAGE = 100
_SETS_A_PAGE, _MOST_IN_A_SET = 10, 12

router = APIRouter(include_in_schema=False)


@router.get("/jobs/{job}/records")
def records(request: Request, service: TheService, job: TheJob) -> Response:
    only_by_export = job.policy.needs_export
    values = {"job": service.summary(job.id), "statuses": get_args(Status), "only_by_export": only_by_export}
    try:
        page = service.records(job.id, validated(inputs.RecordsQuery, request.query_params))
    except UsageError as error:
        return render(request, "records", error, page=service.queries.find_records(job.id, limit=0), **values)
    schema = service.queries.schema_of(page.items[0]) if page.items else None
    return render(request, "records", page=page, schema=schema, **values)


@router.get("/jobs/{job}/copies")
def near_copies(request: Request, service: TheService, job: TheJob) -> Response:
    """Show the job's pictures that are copies of one another, set by set."""
    wanted = validated(inputs.OffsetQuery, {"limit": _SETS_A_PAGE, **request.query_params})
    shown = service.summary(job.id)
    work = service.work_view(None if shown.active else service.runner.near_copies(job))
    find = partial(service.queries.find_records, job.id, limit=1)  # the report holds only ids
    sets = [
        [record for name in names[:_MOST_IN_A_SET] for record in find(at=name).items]
        for names in (work.report or [])[wanted.start :][: wanted.limit]
    ]
    return render(request, "copies", job=shown, wanted=wanted, work=work, sets=sets)


@router.get("/records/{name}")
def record(request: Request, service: TheService, visitor: TheVisitor, name: str, note: str = "") -> Response:
    dropped = service.queries.mask_again(service.notes.read(visitor.name, note))
    return _record(request, service, name, FormData(), None, dropped if isinstance(dropped, dict) else {})


@router.get("/records/{name}/thread")
def thread(request: Request, service: TheService, name: str) -> Response:
    posts, age = service.queries.thread(name), service.queries.record_age(name)
    number = next((number for number, post in enumerate(posts) if post.id.startswith(name)), None)
    if number is None or not service.queries.schema_of(posts[number]).of_posts:
        return redirect(request, f"/records/{name}")  # it is no post
    start = request.query_params.get("start", number // _POSTS_A_PAGE * _POSTS_A_PAGE)
    wanted = validated(inputs.OffsetQuery, {"start": start, "limit": _POSTS_A_PAGE})
    return render(request, "thread", record=posts[number], posts=posts, wanted=wanted, age=age)


@router.post("/records/{name}")
def judge(request: Request, service: TheService, visitor: TheVisitor, name: str, form: Form) -> Response:
    try:
        verdict = None if form.get("verdict") == "none" else form.get("verdict", "wrong")
        fields = {**form, "verdict": verdict, "correction": str(form.get("correction", "")).replace("\r", "")}
        asked = validated(inputs.NewVerdict, fields)
        before = _correction(service.queries.verdicts(name), asked.field)
        after = _correction(service.judge(name, asked, visitor.name), asked.field)
    except (NotFound, DamagedEvidence):
        raise
    except CollectorError as error:
        return _record(request, service, name, form, error, {})
    kept = {key: value for key, value in request.query_params.items() if key != "note"}
    if before and not after:  # nobody's work goes without a word, or without a way back
        kept["note"] = service.notes.leave(visitor.name, {asked.field: as_typed(before.value)})
    return redirect(request, f"/records/{name}?{urlencode(kept)}#field-{asked.field}")


def _correction(judgements: list[Judgement], field: str) -> Correction | None:
    return next((each.correction for each in judgements if each.field == field), None)


def as_typed(value: Json) -> str:
    """Return the text that gives this value when it is sent as a correction."""
    if value in (None, []):
        return "(none)"
    if isinstance(value, list) and len(value) > 1 and all(_is_line(each) for each in value):
        return "\n".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_line(item: Json) -> bool:
    return not isinstance(item, list | dict) and "\n" not in str(item) and not str(item).startswith("[")


@router.get("/records/{name}/next")
def next_record(request: Request, service: TheService, name: str) -> Response:
    """Go to the next record in the list that this one came from, or back to that list after its last."""
    record = service.collection.trace(name)
    wanted = validated(inputs.RecordsQuery, request.query_params)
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
    request: Request,
    service: Service,
    name: str,
    form: FormData,
    error: CollectorError | None,
    dropped: dict[str, str],
) -> Response:
    """Show a record. `dropped` has the correction that the last verdict took away, by its field."""
    trace = service.collection.trace(name)
    assert trace.record is not None  # only a bundle withholds it
    claims = quotes.claims_of(trace.record)
    values: dict[str, object] = {
        "trace": trace,
        "claims": claims,
        "judged": {each.field: each for each in service.queries.verdicts(trace.id)},
        "form": form,
        "dropped": dropped,
        "age": service.queries.record_age(trace.id),
        "schema": service.queries.schema_of(trace.record),
        "as_typed": as_typed,
    }
    if PICTURE in trace.record.flags:
        return render(request, "record", error, page=None, **values)
    try:
        page = service.queries.page(trace.id)
    except UnreadablePage as problem:
        values |= {"page": None, "unreadable": str(problem)}
    else:
        lines, skipped = quotes.mark(page.blocks, claims)
        facts = quotes.mark_metadata(page.metadata, claims)
        values |= {"page": page, "lines": lines, "skipped": skipped, "facts": facts}
    return render(request, "record", error, **values)
