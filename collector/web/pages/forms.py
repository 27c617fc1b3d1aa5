"""Reading what a form sent, and leading on from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, TypeVar

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from starlette.datastructures import FormData

from collector.errors import UsageError
from collector.web import inputs
from collector.web.access import MOST_FORM_BYTES

T = TypeVar("T", bound=inputs.Input)


async def _form(request: Request) -> FormData:
    return await request.form(max_files=0, max_part_size=MOST_FORM_BYTES)


Form = Annotated[FormData, Depends(_form)]


def validated(kind: type[T], fields: Mapping[str, object]) -> T:
    """Check what a form or a query sent. A blank field counts as left out."""
    try:
        return kind.model_validate({name: value for name, value in fields.items() if value != ""})
    except ValidationError as error:
        raise UsageError(inputs.explained(error.errors())) from None


def options_in(form: FormData, kind: type[inputs.Input]) -> dict[str, object]:
    """Return the values of the fields that the `option` macro of `parts.html` made."""
    values: dict[str, object] = {}
    for name, option in kind.offered.items():
        if option.repeats:
            lines = (line.strip() for each in form.getlist(name) for line in str(each).splitlines())
            values[name] = [line for line in lines if line]
        elif isinstance(option.field.default, bool):
            values[name] = name in form  # a box that is not ticked is not sent
        elif name in form:
            values[name] = form[name]
    return values


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(request.scope["base"] + path, 303)
