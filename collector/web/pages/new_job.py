"""The form for a new job, and the survey that can go before it."""

from __future__ import annotations

import re

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData

from collector.errors import CollectorError, ConfigError, UsageError
from collector.queries import read_seeds
from collector.values import Seed
from collector.web import inputs
from collector.web.access import TheVisitor
from collector.web.inputs import Form, options_in, validated
from collector.web.problems import NotAllowed
from collector.web.rendering import redirect, render
from collector.web.service import Service, TheService

_LONGEST_QUOTED = 100

router = APIRouter(include_in_schema=False)


@router.get("/new")
def new_job(
    request: Request,
    service: TheService,
    visitor: TheVisitor,
    survey: str = "",
    seeds: str = "",
    depth: str = "",
) -> Response:
    """Show the form. After a survey it is as it was left, with the seeds that were picked from it."""
    if not visitor.may_run:
        raise NotAllowed("this token may only read")
    surveyed = service.operations.get("survey", survey)
    form = surveyed.asked if surveyed and isinstance(surveyed.asked, FormData) else FormData()
    return _job_form(request, service, form, None, {"seeds": seeds, "depth": depth or "0"} if seeds else {})


@router.post("/new")
def start(request: Request, service: TheService, visitor: TheVisitor, form: Form) -> Response:
    try:
        is_survey = "survey" in form
        schema = service.offer.schemas.get(str(form.get("schema", "")))
        seeds = _seeds(
            str(form.get("seeds", "")),
            inputs.MOST_SURVEYED if is_survey else inputs.MOST_SEEDS,
            for_pictures=bool(schema and schema.of_pictures),
        )
        named = {"seeds": [seed.url for seed in seeds], "policy": form.get("policy", "")}
        if is_survey and _is_from_archive(form):
            raise UsageError("a survey asks the sites themselves, so it cannot go with an archive")
        if is_survey:
            name = service.runner.survey(validated(inputs.NewSurvey, named), seeds, visitor.name, form)
            return redirect(request, f"/surveys/{name}")
        asked = validated(inputs.NewJob, _options(form) | named)
        return redirect(request, f"/jobs/{service.runner.start(asked, seeds, visitor.name)}")
    except CollectorError as error:
        return _job_form(request, service, form, error, {})


@router.get("/surveys/{name}")
def survey(request: Request, service: TheService, name: str) -> Response:
    return render(request, "survey", work=service.survey(name))


def _is_from_archive(form: FormData) -> bool:
    return bool(form.get("archive") or form.get("warc_files"))


def _options(form: FormData) -> dict[str, object]:
    # Each policy has its own identities, and the form holds them all.
    identities = form.getlist(f"as:{form.get('policy')}")
    if _is_from_archive(form):
        identities = []  # the policy's own one asks
    elif not identities:
        raise UsageError("tick at least one identity to fetch as")
    return {
        **{name: value for name, value in form.items() if not name.startswith("as:")},
        **options_in(form, inputs.NewJob),
        "identities": identities,
    }


def _seeds(text: str, most: int, *, for_pictures: bool) -> list[Seed]:
    try:
        seeds = read_seeds(text, for_pictures=for_pictures)
    except ConfigError as error:
        if error.line is None:
            raise UsageError(f"the list {error.cause}") from None
        line = re.split(r"\r\n?|\n", text)[error.line - 1].strip()[:_LONGEST_QUOTED]
        cause = error.cause if error.cause.startswith(("'", '"')) else f"{line!r}: {error.cause}"
        raise UsageError(f"line {error.line}, {cause}") from None
    if not 0 < len(seeds) <= most:
        raise UsageError(f"give from 1 to {most:,} URLs here, not {len(seeds):,}")
    return seeds


def _job_form(
    request: Request, service: Service, form: FormData, error: CollectorError | None, picked: dict[str, str]
) -> Response:
    values = {"offer": service.offer, "spent": service.queries.model_dollars_spent(), "form": form}
    chosen = ({**form, **options_in(form, inputs.NewJob)} if form else {}) | picked
    return render(request, "new", error, options=inputs.NewJob.offered, chosen=chosen, **values)
