"""Templates. Every value is escaped, and a page runs and loads nothing but our own script and styles."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from collector.errors import CollectorError
from collector.templates import STYLE, environment
from collector.web.access import MOST_FORM_BYTES
from collector.web.problems import cause_of, status_of
from collector.web.wording import choices_of, in_form_words, label_of

# Inline, so that the sign-in page has it too and no route need be open without a token.
_SCRIPT = Markup(files(__package__).joinpath("site.js").read_text(encoding="utf-8"))
_PLACES = ("after", "before", "at", "start", "note")

TEMPLATES = environment("collector.web")
TEMPLATES.globals.update(label_of=label_of, choices_of=choices_of, in_form_words=in_form_words)


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_source(STYLE)}; script-src {_source(_SCRIPT)}; connect-src 'self'; "
    "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def render(
    request: Request, name: str, error: CollectorError | None = None, /, **values: object
) -> HTMLResponse:
    """Return the page that a template gives. `error` is shown on the page, and gives its status."""
    scope, asked = request.scope, request.query_params

    def query(**changes: object) -> str:
        """Return this page's filters from their first row on, with these changes."""
        kept = {key: value for key, value in asked.items() if key not in _PLACES} | changes
        return "?" + urlencode({key: value for key, value in kept.items() if value})

    here = quote(scope["path"]) + (f"?{asked}" if asked else "") if request.method == "GET" else "/"
    page = TEMPLATES.get_template(f"{name}.html").render(
        values,
        error=error and cause_of(error),
        asked=asked,
        query=query,
        base=scope.get("base", ""),
        visitor=scope.get("visitor"),
        onward=scope.get("onward", here),
        has_tried="onward" in scope,
        unsent=scope.get("unsent"),
        script=_SCRIPT,
        most_form_bytes=MOST_FORM_BYTES,
    )
    return HTMLResponse(page, status_of(error) if error else 200)


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(request.scope["base"] + path, 303)
