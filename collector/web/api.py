"""The JSON API, and its OpenAPI description."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, StreamingResponse

from collector.results import CountedUrls, FoundRecords, LeftOutLinks, LogPage, Page, Trace
from collector.web import operations, views
from collector.web.access import TheVisitor
from collector.web.inputs import (
    CompareQuery,
    DownloadQuery,
    JobsQuery,
    LinksQuery,
    LogQuery,
    NewAudit,
    NewExport,
    NewJob,
    NewLearning,
    NewRefresh,
    NewSurvey,
    NewToken,
    NewVerdict,
    RecordsQuery,
    Replay,
    Resume,
    UrlsQuery,
)
from collector.web.problems import NotAllowed
from collector.web.runner import ended_id
from collector.web.service import TheJob, TheService

_ANSWERS = (
    *(views.Problem, views.OfferView, views.JobsPage, views.JobDetail, LogPage),
    *(FoundRecords, views.ComparisonsPage, views.AuditView, Trace, Page),
    *(CountedUrls, LeftOutLinks, views.VerdictsView, views.WorkView, views.TokensView, views.AlarmsView),
)
_PROBLEMS = {
    400: "The Host header is not one of the service's names, or the body cannot be read.",
    401: "The token is missing or wrong.",
    403: "The request came from another site's page, or the token may not do this.",
    404: "There is no such job or record.",
    409: "That does not fit the present state.",
    413: "The request is too large.",
    422: "The request is not valid.",
    429: "As many jobs are running as may.",
    500: "The evidence is damaged.",
    503: "The work could not be started, or the workspace cannot be used.",
}

_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_FILE_TYPE = "application/octet-stream"  # never shown, so that nothing in it can run as one of our pages
_CHUNK_LINES = 100

router = APIRouter(prefix="/api", generate_unique_id_function=lambda route: route.name)


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def answers(kind: type, *problems: int, status: int = 200) -> dict[str, Any]:
    """Return a route's description. msgspec encodes the answers, so it writes their schemas too."""

    def described(kind: type, meaning: str) -> dict[str, Any]:
        schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
        return {"description": meaning, "content": {"application/json": {"schema": schema}}}

    always = (400, 401, 403, 413, 422, 500, 503)
    responses = {code: described(views.Problem, _PROBLEMS[code]) for code in sorted((*always, *problems))}
    success = described(kind, "Done." if status == 200 else "Under way.")
    return {"status_code": status, "responses": {status: success, **responses}}


def sends_file(*media_types: str) -> dict[str, Any]:
    responses = answers(views.Problem, 404, 409)["responses"]
    done = {"description": "The file.", "content": {kind: {} for kind in media_types or [_FILE_TYPE]}}
    return {"response_class": Response, "responses": responses | {200: done}}


def only_operator(visitor: TheVisitor) -> None:
    if visitor.may != "operate":
        raise NotAllowed("only the token that the service started with may manage tokens")


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="collector", version=version("collector"), routes=app.routes)
    _, schemas = msgspec.json.schema_components(_ANSWERS, ref_template="#/components/schemas/{name}")
    components = document["components"]
    components["schemas"] |= schemas
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}]}


@router.get("/openapi.json", include_in_schema=False)
def description(request: Request) -> Response:
    return as_json(describe(request.app))


@router.get("/offer", **answers(views.OfferView))
def get_offer(service: TheService) -> Response:
    """List the policies, schemas and models that callers choose among."""
    return as_json(service.offered())


@router.get("/jobs", **answers(views.JobsPage, 404))
def list_jobs(service: TheService, query: Annotated[JobsQuery, Query()]) -> Response:
    """List the jobs, newest first."""
    return as_json(service.jobs(query))


@router.post("/jobs", **answers(views.JobDetail, 429, status=202))
def start_job(service: TheService, visitor: TheVisitor, asked: NewJob) -> Response:
    """Start a job, and answer once it is in the ledger."""
    started = service.runner.start(asked, asked.read_seeds(), visitor.name)
    return as_json(service.job(started), 202)


@router.get("/jobs/{job}", **answers(views.JobDetail, 404))
def get_job(service: TheService, job: TheJob) -> Response:
    """Return a job with its counts. Ask again until `state` is done, incomplete or interrupted."""
    return as_json(service.job(job.id))


@router.post("/jobs/{job}/cancel", **answers(views.JobDetail, 404, 409, status=202))
def cancel_job(service: TheService, job: TheJob) -> Response:
    """Interrupt a job, as Ctrl-C would. It can be resumed."""
    service.runner.cancel(job)
    return as_json(service.job(job.id), 202)


@router.post("/jobs/{job}/resume", **answers(views.JobDetail, 404, 409, 429, status=202))
def resume_job(
    service: TheService, visitor: TheVisitor, job: TheJob, asked: Resume | None = None
) -> Response:
    """Finish an interrupted or incomplete job."""
    service.runner.resume(job, asked or Resume.model_validate({}), visitor.name)
    return as_json(service.job(job.id), 202)


@router.post("/jobs/{job}/replay", **answers(views.JobDetail, 404, 409, 429, status=202))
def replay_job(
    service: TheService, visitor: TheVisitor, job: TheJob, asked: Replay | None = None
) -> Response:
    """Extract again from the archive, with no web traffic. The job keeps what is not named."""
    service.runner.replay(job, asked or Replay.model_validate({}), visitor.name)
    return as_json(service.job(job.id), 202)


@router.post("/jobs/{job}/refresh", **answers(views.JobDetail, 404, 409, 429, status=202))
def refresh_job(
    service: TheService, visitor: TheVisitor, job: TheJob, asked: NewRefresh | None = None
) -> Response:
    """Collect a job's seeds again. The answer is the new job."""
    new = service.runner.refresh(job, asked or NewRefresh.model_validate({}), visitor.name)
    return as_json(service.job(new), 202)


@router.get("/jobs/{job}/alarms", **answers(views.AlarmsView, 404))
def list_alarms(service: TheService, job: TheJob) -> Response:
    """List the signs that a site has changed under the job, each with one page before and after."""
    return as_json(views.AlarmsView(service.collection.alarms(job.id)))


@router.post("/jobs/{job}/accept", **answers(views.JobDetail, 404, 409, 429, status=202))
def accept_job(service: TheService, visitor: TheVisitor, job: TheJob) -> Response:
    """Clear the job's alarms, because its new records are right."""
    service.runner.accept(job, visitor.name)
    return as_json(service.job(job.id), 202)


@router.get("/jobs/{job}/urls", **answers(CountedUrls, 404))
def list_urls(service: TheService, job: TheJob, query: Annotated[UrlsQuery, Query()]) -> Response:
    """List the URLs behind one of the job's counts."""
    return as_json(service.urls(job.id, query))


@router.get("/jobs/{job}/links", **answers(LeftOutLinks, 404))
def list_links(service: TheService, job: TheJob, query: Annotated[LinksQuery, Query()]) -> Response:
    """List the links that the job did not follow, each with the reason. They are read from the archive."""
    return as_json(service.links(job.id, query))


def _after_response() -> Iterator[ExitStack]:
    """Yield a stack that is closed when the response has been sent, or its reader has left."""
    with ExitStack() as stack:
        yield stack


@router.get("/jobs/{job}/records.{kind}", **sends_file(*_MEDIA_TYPES.values()))
def download_records(
    service: TheService,
    visitor: TheVisitor,
    job: TheJob,
    kind: Literal["csv", "jsonl"],
    wanted: Annotated[DownloadQuery, Query()],
    afterwards: Annotated[ExitStack, Depends(_after_response)],
) -> Response:
    """Download the records that match: checked for rights, corrected, masked and logged as an export is."""
    download = service.queries.download_records(
        ended_id(job), kind, wanted.query, by=visitor.name, counted=wanted.counted
    )
    afterwards.callback(download.lines.close)  # its view of the ledger would hold up an erasure
    chunks = iter(lambda: "".join(islice(download.lines, _CHUNK_LINES)), "")  # each costs a change of thread
    headers = {"Content-Disposition": f'attachment; filename="{download.name}"'}
    if download.rows is not None:
        headers["Collector-Records"] = str(download.rows)
        headers["Collector-Left-Out"] = json.dumps(download.left_out)
    return StreamingResponse(chunks, media_type=_MEDIA_TYPES[kind], headers=headers)


@router.get("/jobs/{job}/records", **answers(FoundRecords, 404))
def list_records(service: TheService, job: TheJob, query: Annotated[RecordsQuery, Query()]) -> Response:
    """List the records of the job's latest extraction, each checked against its hash in the ledger."""
    return as_json(service.records(job.id, query))


@router.get("/jobs/{job}/comparisons", **answers(views.ComparisonsPage, 404, 409))
def list_comparisons(service: TheService, job: TheJob, query: Annotated[CompareQuery, Query()]) -> Response:
    """List what each identity was sent."""
    return as_json(service.comparisons(job, query))


@router.get("/records/{record}", **answers(Trace, 404))
def trace_record(service: TheService, record: str) -> Response:
    """Return a record with its capture, verdict and policy."""
    return as_json(service.collection.trace(record))


@router.get("/records/{record}/page", **answers(Page, 404, 409))
def get_page(service: TheService, record: str) -> Response:
    """Return the text blocks that the record's evidence cites."""
    return as_json(service.queries.page(record))


@router.get("/records/{record}/thumbnail", **sends_file("image/jpeg"))
def get_thumbnail(service: TheService, record: str) -> Response:
    """Return a small JPEG of a picture's record. It holds none of the site's own bytes."""
    return Response(service.queries.thumbnail(record), media_type="image/jpeg")


@router.get("/records/{record}/verdicts", **answers(views.VerdictsView, 404))
def list_verdicts(service: TheService, record: str) -> Response:
    """List the verdicts on a record's values."""
    return as_json(views.VerdictsView(service.queries.verdicts(record)))


@router.post("/records/{record}/verdicts", **answers(views.VerdictsView, 404))
def give_verdict(service: TheService, visitor: TheVisitor, record: str, asked: NewVerdict) -> Response:
    """Judge one value, under the token's name."""
    return as_json(views.VerdictsView(service.judge(record, asked, visitor.name)))


@router.post("/jobs/{job}/learn", **answers(views.WorkView, 404, 409, 429, status=202))
def start_learning(service: TheService, job: TheJob, asked: NewLearning | None = None) -> Response:
    """Learn rules from the verdicts, or repair them. Nothing changes until a replay with `learned`."""
    service.runner.learn(job, repair=bool(asked and asked.repair))
    return as_json(service.work("learn", job.id), 202)


@router.get("/jobs/{job}/learn", **answers(views.WorkView, 404))
def get_learning(service: TheService, job: TheJob) -> Response:
    """Return the state of the learning, and its report once it has ended."""
    return as_json(service.work("learn", job.id))


@router.get("/jobs/{job}/learned.yaml", **sends_file())
def download_rules(service: TheService, visitor: TheVisitor, job: TheJob) -> Response:
    """Download the learned schema."""
    if not visitor.may_run:
        raise NotAllowed("this token may only read, and rules quote their pages with no mask")
    file = service.operations.file("learn", job.id, operations.SCHEMA)
    return _file(file, f"learned{_mark_if_old(service.work('learn', job.id))}.yaml")


@router.post("/jobs/{job}/export", **answers(views.WorkView, 404, 409, 429, status=202))
def start_export(service: TheService, job: TheJob, asked: NewExport | None = None) -> Response:
    """Start an export of the job."""
    service.runner.export(job, asked or NewExport.model_validate({}))
    return as_json(service.work("export", job.id), 202)


@router.get("/jobs/{job}/export", **answers(views.WorkView, 404))
def get_export(service: TheService, job: TheJob) -> Response:
    """Return the state of the export, and its report once it has ended."""
    return as_json(service.work("export", job.id))


@router.get("/jobs/{job}/export.zip", **sends_file())
def download_export(service: TheService, job: TheJob) -> Response:
    """Download the finished export."""
    file = service.operations.file("export", job.id, operations.DATASET)
    return _file(file, f"dataset-{job.id}{_mark_if_old(service.work('export', job.id))}.zip")


@router.post("/surveys", **answers(views.WorkView, 429, status=202))
def start_survey(service: TheService, visitor: TheVisitor, asked: NewSurvey) -> Response:
    """Find out what each site offers and asks, from a handful of logged requests."""
    return as_json(
        service.work("survey", service.runner.survey(asked, asked.read_seeds(), visitor.name)), 202
    )


@router.get("/surveys/{survey}", **answers(views.WorkView, 404))
def get_survey(service: TheService, survey: str) -> Response:
    """Return the state of a survey, and its findings once it has ended."""
    return as_json(service.survey(survey))


@router.get("/log", **answers(LogPage, 404))
def read_log(service: TheService, query: Annotated[LogQuery, Query()]) -> Response:
    """List every web request and denial."""
    return as_json(service.log(query))


@router.post("/audit", **answers(views.AuditView, 409, 429, status=202))
def start_audit(service: TheService, asked: NewAudit | None = None) -> Response:
    """Start an audit of the workspace, or of one site."""
    service.runner.audit(asked or NewAudit.model_validate({}))
    return as_json(service.audit(service.operations.get("audit")), 202)


@router.get("/audit", **answers(views.AuditView))
def get_audit(service: TheService) -> Response:
    """Return the latest audit. `state: done` only means that it ran, so read `verdict`."""
    return as_json(service.audit(service.operations.get("audit")))


@router.get("/audit/{file}", **sends_file())
def download_audit(service: TheService, file: Literal["report.html", "bundle.wacz"]) -> Response:
    """Download the latest audit's `report.html` or `bundle.wacz`."""
    return _file(service.operations.file("audit", "", file), f"audit-{file}")


@router.get("/tokens", dependencies=[Depends(only_operator)], **answers(views.TokensView))
def list_tokens(service: TheService) -> Response:
    """List the tokens that are in force."""
    return as_json(service.tokens())


@router.post("/tokens", dependencies=[Depends(only_operator)], **answers(views.TokensView))
def issue_token(service: TheService, asked: NewToken) -> Response:
    """Issue a token. The answer's `secret` cannot be had again."""
    return as_json(service.tokens(service.collection.issue_token(asked.name, asked.may)))


@router.delete("/tokens/{name}", dependencies=[Depends(only_operator)], **answers(views.TokensView, 404))
def revoke_token(service: TheService, name: str) -> Response:
    """Shut a token out at once."""
    service.collection.revoke_token(name)
    return as_json(service.tokens())


def _mark_if_old(work: views.WorkView) -> str:
    return "-outdated" if work.since else ""


def _file(path: Path, name: str | None = None) -> Response:
    return FileResponse(path, media_type=_FILE_TYPE, filename=name or path.name)
