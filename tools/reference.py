"""Write the pages of docs/reference/ that come from the code. `make reference` runs this.

Each description is written once, beside what it describes. tests/test_reference.py fails if a page is stale.
"""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

import collector.collection
from collector import Collection, cli, errors
from collector.audit.checks import CONFORMANCE, INTEGRITY
from collector.audit.checks.server_log import ServerLog
from collector.config import schema_checks
from collector.ledger.records import FLAGS
from collector.policy import reasons, use
from collector.policy.declared import Policy
from collector.values import Signal
from collector.web import api

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by `make reference` from the code. Change the code, and not this page. -->"

Paragraphs = Iterator[str]


def table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [[*head], ["---" for _ in head], *rows]
    cells = ([str(cell).replace("|", r"\|").replace("\n", " ") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def shown(default: object) -> str:
    """Return a default as a user would write it, or nothing if it is empty."""
    if default is None or default is False or default in ((), [], {}):
        return ""
    return code([default if isinstance(default, str | Path) else json.dumps(default)])


def field_row(name: str, field: FieldInfo) -> tuple[str, str, str]:
    """Return a pydantic field's name, its default, and its meaning with its choices and upper limit."""
    meaning = [field.description or ""]
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            meaning.append(f"Values: {code(get_args(kind))}.")
    meaning += [f"At most {limit.le:,}." for limit in field.metadata if hasattr(limit, "le")]
    default = field.default
    if isinstance(default, dict):
        default = ", ".join(default) or None
    return code([name]), "required" if field.is_required() else shown(default), " ".join(meaning)


def commands() -> Paragraphs:
    yield "# Commands"
    yield (
        "`collector COMMAND --help` prints the same. Results go to stdout, in UTF-8, and progress to stderr. "
        "An option that takes a list is written `--as a,b` or `--as a --as b`."
    )
    root = get_command(cli.build())
    for heading, names in cli.GROUPS.items():
        yield f"## {heading}"
        for name in names:
            yield from _command(name, root.commands[name])


def _command(name: str, command: Any) -> Paragraphs:
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from _command(f"{name} {word}", inner)
        return
    yield f"### {name}"
    yield re.sub(r"Example: (.*)", r"Example: `\1`", command.help)
    guide = cli.GUIDES[name.split()[0]]
    yield f"Guide: [{guide}](../{guide})"
    rows = (_parameter_row(command, parameter) for parameter in command.params)
    yield table(("Argument or option", "Default", "Meaning"), rows)


def _parameter_row(command: Any, parameter: Any) -> tuple[str, str, str]:
    flags = [*parameter.opts, *parameter.secondary_opts] if parameter.param_type_name == "option" else []
    usage = " ".join(filter(None, [", ".join(flags), parameter.metavar]))
    printed, _ = parameter.get_help_record(command.context_class(command))
    choices = re.search(r"\w+(\|[\w-]+)+", printed)
    meaning = f"{parameter.help} Values: {code(choices[0].split('|'))}." if choices else parameter.help
    return code([usage]), "required" if parameter.required else shown(parameter.default), meaning


def policy_keys() -> Paragraphs:
    yield "# Policy keys"
    yield "Every key has a default, and an unknown key is an error. [The guide](../policy.md) has an example."
    yield from _section(Policy, "")


def _section(model: type[BaseModel], path: str) -> Paragraphs:
    yield inspect.getdoc(model)
    fields = model.model_fields.items()
    rows = (field_row(path + name, field) for name, field in fields if field.description)
    yield table(("Key", "Default", "Meaning"), rows)
    for name, field in fields:
        for kind in (field.annotation, *get_args(field.annotation)):
            if inspect.isclass(kind) and issubclass(kind, BaseModel):
                yield f"## {name}"
                yield from _section(kind, f"{name}." if kind is field.annotation else f"{name}.NAME.")


def schema_keys() -> Paragraphs:
    yield "# Schema keys"
    yield "A schema is JSON Schema with these further keys. [The guide](../schemas.md) has examples."
    for place, keys in ("At the top", schema_checks.RULE_KEYS), ("On a field", schema_checks.FIELD_KEYS):
        yield table((place, "Means"), ((code([key]), schema_checks.MEANINGS[key]) for key in keys))


def reason_list() -> Paragraphs:
    yield "# Reasons"
    yield (
        "The log and a job's summary say why a URL or a page gave no record. Any other `http-` reason is the "
        "response's status, of which a temporary 5xx is tried again. A page that a [signal](signals.md) "
        "restricts is counted under that signal's name. One that starts with `next-page-` means that a list "
        "could not be followed to its end, and the summary says what would help."
    )
    headings = {"SITE": "The site forbade it", "POLICY": "Your own settings", "NOBODY": "It failed"}
    retries = {
        "NEVER": "No",
        "IF_MENDED": "On `resume`, once mended",
        "UNDER_NEW_POLICY": "On `resume --policy`",
        "ON_RESUME": "On `resume`",
        "AT_ONCE": "At once, and on `resume`",
    }
    for by in reasons.By:
        yield f"## {headings[by.name]}"
        rows = (
            (
                code([name]),
                reasons.MEANINGS[name],
                retries[reason.retry.name],
                "incomplete" if reason.incomplete else "done",
                reason.remedy or "",
            )
            for name, reason in reasons.DECLARED.items()
            if reason.by is by
        )
        yield table(("Reason", "Means", "Tried again", "Leaves the job", "What helps"), rows)


def signals() -> Paragraphs:
    yield "# Signals"
    yield (
        "A signal is a site's machine-readable statement of how its pages may be used. Its name here is the "
        "one to write under `waive`. It restricts a `purpose`, or else the keeping of the body "
        "(`keep-body`), the passing on of the text (`pass-on`) or the following of links (`follow-links`). "
        "[The policy](../policy.md#how-a-site-says-no) says how signals are read."
    )
    rows = ((code([name]), use.SOURCES[name], _restrictions(name)) for name in use.WAIVABLE)
    yield table(("Name", "The site says", "Restricts"), rows)


def _restrictions(name: str) -> str:
    if name not in use.RESTRICTS:
        return "Each purpose that its terms do not permit for free, or all if they cannot be read"
    values: dict[tuple[str, ...], list[str]] = {}
    for value in use.RESTRICTS[name]:
        values.setdefault(use.restricted_uses(Signal(name, value, "")), []).append(value)
    if len(values) == 1:
        return code(*values)
    cases = (f"With {code(given)}: {code(uses) or 'nothing'}." for uses, given in values.items())
    return " ".join(cases).replace("`*`", "any other value")


def flags() -> Paragraphs:
    yield "# Flags"
    yield "A [record's](../extraction.md) `flags` say when its page is not an ordinary, fully readable one."
    yield table(("Flag", "Means"), ((code([name]), meaning) for name, meaning in FLAGS.items()))


def checks() -> Paragraphs:
    yield "# The audit's checks"
    yield "[The audit](../audit.md) runs them all, but for `server-log`, which needs `--server-log`."
    numbered = enumerate((*INTEGRITY, *CONFORMANCE, ServerLog), 1)
    rows = ((number, code([check.name]), f"{check.title}.") for number, check in numbered)
    yield table(("", "Name", "Holds if"), rows)


def python() -> Paragraphs:
    yield "# Python"
    yield "[The guide](../python.md) has an example. `from collector import Collection`."
    yield "## Collection"
    yield f"`Collection{_signature(Collection.__init__)}`: {inspect.getdoc(Collection.__init__)}"
    methods = {
        name: getattr(Collection, name)
        for name in vars(Collection)
        if not name.startswith("_") and callable(getattr(Collection, name))
    }
    rows = [(code([name + _signature(each)]), inspect.getdoc(each)) for name, each in methods.items()]
    yield table(("Method", "Does"), rows)
    for name in sorted({name for _, text in rows for name in re.findall(r"`(\w+Options)`", text)}):
        yield f"## {name}"
        fields = getattr(collector.collection, name).model_fields.items()
        yield table(("Keyword", "Default", "Meaning"), (field_row(*each) for each in fields))
    yield "## Errors"
    yield "They are in `collector.errors`."
    kinds = (kind for kind in vars(errors).values() if getattr(kind, "__module__", "") == errors.__name__)
    described = (
        (code([kind.__name__]), code([kind.__base__.__name__]), inspect.getdoc(kind))
        for kind in kinds
        if inspect.isclass(kind) and issubclass(kind, BaseException)
    )
    yield table(("Error", "A kind of", "Raised when"), described)


def _signature(method: Callable[..., object]) -> str:
    whole = inspect.signature(method)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values() if each.name != "self"]
    return str(inspect.Signature(bare))


def http_api() -> Paragraphs:
    yield "# The HTTP API"
    yield (
        "[The service](../serve.md#the-api) answers these routes. `GET /api/openapi.json` describes them "
        "with the type of every field, in requests and in answers."
    )
    document = get_openapi(title="collector", version="0", routes=api.router.routes)
    routes = [
        (f"{method.upper()} {path}", operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    rows = (
        (code([route]), each.get("description", f"{each['summary'].capitalize()}."), _takes(each, document))
        for route, each in routes
    )
    yield table(("Route", "Does", "Takes"), rows)
    yield 'An error is `{"error": "..."}`, with one of these statuses.'
    answers = (answer for _, each in routes for answer in each["responses"].items())
    problems = {status: answer["description"] for status, answer in answers if status >= "400"}
    yield table(("Status", "Means"), sorted(problems.items()))


def _takes(operation: dict[str, Any], document: dict[str, Any]) -> str:
    """Return the names of a route's query parameters, or of the keys in its body."""
    names = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    for model in re.findall(r"schemas/(\w+)", json.dumps(operation.get("requestBody"))):
        names += document["components"]["schemas"][model].get("properties", ())
    return code(names)


PAGES = {
    "commands.md": commands,
    "policy-keys.md": policy_keys,
    "schema-keys.md": schema_keys,
    "reasons.md": reason_list,
    "signals.md": signals,
    "flags.md": flags,
    "checks.md": checks,
    "python.md": python,
    "api.md": http_api,
}


def written(name: str) -> str:
    return "\n\n".join([NOTICE, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (FOLDER / page).write_text(written(page), encoding="utf-8")
