"""The application: the routes, behind the guard, with one way to report a problem."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.errors import CollectorError
from collector.queries import signed_keys
from collector.text import printable
from collector.web import api, pages, views
from collector.web.access import HEALTH, KEY_DIRECTORY, Access, Guard
from collector.web.inputs import explained
from collector.web.metrics import Metrics
from collector.web.problems import cause_of, status_of
from collector.web.rendering import CONTENT_SECURITY_POLICY, render
from collector.web.service import Service

_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under no-referrer a browser sends our own forms with `Origin: null`
    "Cross-Origin-Resource-Policy": "same-origin",
}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "30"}}


def build_app(service: Service, access: Access) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await to_thread.run_sync(service.runner.stop_all)

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.state.service, metrics = service, Metrics(service)
    app.include_router(api.router)
    for router in pages.ROUTERS:
        app.include_router(router)

    @app.get(HEALTH, include_in_schema=False)
    async def health() -> Response:
        return api.as_json({"status": "ok"})

    @app.api_route(KEY_DIRECTORY, methods=["GET", "HEAD"], include_in_schema=False)
    def read_keys(request: Request) -> Response:
        if (signed := signed_keys(request.headers["host"])) is None:
            raise HTTPException(404, "there is no key yet: `collector keys` makes one")
        return Response(signed[0], headers=signed[1])

    @app.get("/metrics", include_in_schema=False)
    def read_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    for kind in (CollectorError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _on_error)
    app.add_middleware(Guard, access=access, tokens=service.collection.tokens, refuse=_problem)
    app.add_middleware(_with_headers, metrics=metrics)
    return app


def _with_headers(app: ASGIApp, metrics: Metrics) -> ASGIApp:
    async def stamped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if scope["path"] != KEY_DIRECTORY or "cache-control" not in headers:
                    headers["Cache-Control"] = "no-store"
                metrics.answers.labels(message["status"]).inc()
            await send(message)

        await app(scope, receive, sending)

    return stamped


def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _problem(request, 422, explained(error.errors()))
    if isinstance(error, HTTPException):
        return _problem(request, error.status_code, error.detail.lower(), error.headers)
    assert isinstance(error, CollectorError)
    return _problem(request, status_of(error), cause_of(error))


def _problem(request: Request, status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    is_browser = "text/html" in request.headers.get("accept", "") and request.scope.get("base")
    if request.scope["path"].startswith(("/api/", "/metrics")) and not is_browser:  # pages link to downloads
        response = api.as_json(views.Problem(printable(cause)), status)
    else:
        response = render(request, "problem", status=status, cause=cause)
        response.status_code = status
    response.headers.update({**_ADVICE.get(status, {}), **(headers or {})})
    return response
