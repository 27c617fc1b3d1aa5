"""What was requested, whether that kept to the rules, and who may come in."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response

from collector.errors import CollectorError, UsageError
from collector.web import inputs, operations
from collector.web.access import UNSENT, TheVisitor
from collector.web.api import only_operator
from collector.web.inputs import Form, validated
from collector.web.notes import KEPT_MINUTES
from collector.web.rendering import redirect, render
from collector.web.service import Service, TheService

router = APIRouter(include_in_schema=False)


@router.get("/log")
def log(request: Request, service: TheService) -> Response:
    """Show the log. A filter by outcome alone counts as a job's overview does, unless `counted` says no."""
    asked = {name: value for name, value in request.query_params.items() if value}
    if "outcome" in asked and not asked.keys() & {"role", "q", "url"}:
        asked.setdefault("counted", "yes")
    options = inputs.LogQuery.offered
    try:
        wanted = validated(inputs.LogQuery, asked)
        page, counted = service.log(wanted), wanted.options.get("counted", False)
    except UsageError as error:
        return render(request, "log", error, page=None, options=options)
    return render(request, "log", page=page, options=options, counted=counted)


@router.get("/audit")
def audit(request: Request, service: TheService) -> Response:
    """Show the latest audit.

    The form holds what was last sent, so that to audit again is to ask the same question.
    """
    last = service.operations.get("audit")
    form = last.asked.model_dump() if last and isinstance(last.asked, inputs.NewAudit) else {}
    return _audit(request, service, form, None)


@router.post("/audit")
def start_audit(request: Request, service: TheService, form: Form) -> Response:
    try:
        service.runner.audit(validated(inputs.NewAudit, form))
    except CollectorError as error:
        return _audit(request, service, form, error)
    return redirect(request, "/audit")


def _audit(
    request: Request, service: Service, form: Mapping[str, object], error: CollectorError | None
) -> Response:
    made = service.operations.get("audit")
    latest = service.audit(made)
    audit = service.audit(made.earlier) if made and latest.state == "failed" else latest
    files = [
        name for name in (operations.REPORT, operations.BUNDLE) if made and (made.folder / name).exists()
    ]
    return render(
        request,
        "audit",
        error,
        latest=latest,
        audit=audit,
        files=files,
        form=form,
        options=inputs.NewAudit.offered,
    )


@router.post(UNSENT)
def unsent(request: Request, form: Form) -> Response:
    """Show the form that was sent while its session was over, and offer to send it now."""
    action, _, body = str(form.get("unsent", "")).partition("#")
    return render(request, "unsent", action=action.lstrip("/"), fields=parse_qsl(body))


@router.get("/tokens", dependencies=[Depends(only_operator)])
def tokens(request: Request, service: TheService, visitor: TheVisitor, note: str = "") -> Response:
    name, secret = service.notes.read(visitor.name, note) or (None, None)
    tokens = service.tokens(secret)
    return render(request, "tokens", tokens=tokens, form={"name": name}, minutes=KEPT_MINUTES)


@router.post("/tokens", dependencies=[Depends(only_operator)])
def change_tokens(request: Request, service: TheService, visitor: TheVisitor, form: Form) -> Response:
    try:
        if revoked := form.get("revoke"):
            service.collection.revoke_token(str(revoked))
            return redirect(request, "/tokens")
        asked = validated(inputs.NewToken, form)
        secret = service.collection.issue_token(asked.name, asked.may)
    except UsageError as error:
        return render(request, "tokens", error, tokens=service.tokens(), form=form)
    return redirect(request, f"/tokens?note={service.notes.leave(visitor.name, (asked.name, secret))}")
