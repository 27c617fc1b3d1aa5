"""`collector log`"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from collector.cli.options import DEFAULT_WORKSPACE, JsonOption, WorkspaceOption
from collector.cli.output import note, opened, print_json, print_table
from collector.errors import UsageError
from collector.values import Outcome

if TYPE_CHECKING:
    from collector.results import LoggedCall, LogRow

_TIME_HELP = "An ISO date or time (UTC unless it says otherwise), or an age such as 2h."


def log(
    job: Annotated[str | None, typer.Option("--job", metavar="JOB", help="Only this job.")] = None,
    host: Annotated[
        str | None,
        typer.Option(
            "--host", "--site", metavar="HOST", help="Only this host, without its subdomains, or this URL."
        ),
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only those with this in their URL or their reason.")
    ] = None,
    identity: Annotated[
        str | None, typer.Option("--identity", "--as", metavar="ID", help="Only this identity.")
    ] = None,
    outcome: Annotated[Outcome | None, typer.Option(case_sensitive=False, help="Only this outcome.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=_TIME_HELP)] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The same. A date includes its day.")
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="Only pages that differ from their last capture.")
    ] = False,
    models: Annotated[bool, typer.Option("--models", help="List model calls instead.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """List every web request and denial in the workspace.

    Example: collector log --host example.org --outcome denied
    """
    with opened(workspace) as collection:
        if models:
            if host or search or identity or outcome or since or until or changed:
                raise UsageError("--models can be narrowed only by --job")
            _print_model_calls(collection.model_log(job), as_json)
            return
        rows = collection.log(
            job=job,
            host=host,
            text=search,
            identity=identity,
            outcome=outcome,
            since=since,
            until=until,
            changed=changed,
        )
        if as_json:
            for row in rows:
                print_json(row)
        elif (first := next(rows, None)) is None:
            exactly = " A host is matched exactly: www.example.org is not example.org." if host else ""
            note(f"No request matches.{exactly}")
        else:
            print_table(
                ("TIME (UTC)", "IDENTITY", "OUTCOME", "STATUS", "URL"), map(_cells, chain([first], rows))
            )


def _print_model_calls(calls: Iterable[LoggedCall], as_json: bool) -> None:
    if as_json:
        for call in calls:
            print_json(call)
        return
    rows = (
        (
            call.time[:19].replace("T", " "),
            call.model,
            call.outcome,
            call.input_tokens,
            call.output_tokens,
            f"{call.dollars:.5f}",
            call.url,
        )
        for call in calls
    )
    print_table(("TIME (UTC)", "MODEL", "OUTCOME", "IN", "OUT", "DOLLARS", "PAGE"), rows)


def _cells(row: LogRow) -> tuple[object, ...]:
    why = ": ".join(filter(None, (row.reason if row.reason != f"http-{row.status}" else None, row.detail)))
    if row.role.is_rule_file and row.status in (404, 410) and not why:
        why = "the site has no such file"
    remark = (
        f"-> {row.location}" if row.location else f"({why})" if why else "(changed)" if row.changed else ""
    )
    status = row.status or ("-" if row.sent else "unsent")
    return f"{row.at:%Y-%m-%d %H:%M:%S}", row.identity, row.outcome, status, f"{row.url} {remark}"
