"""`collector records`"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Annotated

import typer

from collector.cli.options import DEFAULT_WORKSPACE, JobArgument, JsonOption, WorkspaceOption
from collector.cli.output import note, opened, print_json, print_table, say
from collector.cli.report import shortfall_lines
from collector.errors import UsageError
from collector.values import Json

if TYPE_CHECKING:
    from collector.results import Change, Record

_FIRST_COLUMNS = ("id", "url", "identity", "sha256", "status")
_TABLE_WIDTH, _DIFF_WIDTH = 36, 100


def records(
    job: JobArgument = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what changed since the extraction or job before.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a column for each field.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Show the records of a job's latest extraction. The table shortens values; --json and --csv do not.

    Example: collector records --csv > records.csv
    """
    from msgspec.structs import asdict

    from collector.queries import Queries

    if as_csv and (as_json or diff):
        raise UsageError("--csv cannot go with --json or --diff")
    with opened(workspace) as collection:
        stands = collection.standing(job)
        job = stands.job
        if stands.extraction == "none":
            note(f"Job {job} has no records yet.")
        elif as_json and diff:
            for change in collection.changes(job):
                print_json(change)
        elif as_json:
            for record in collection.records(job):
                print_json(dict.fromkeys(_FIRST_COLUMNS) | asdict(record))
        elif diff:
            made = collection.extraction(job)
            _print_changes(collection.changes(job), is_first=made is None or made.is_first)
        elif as_csv:
            for line in Queries(collection).records_csv(job):
                print(line, end="")
        else:
            _print_table(collection.records(job))
    if stands.state == "running":
        note("The job is running, so more records may follow.")
        return
    for line in shortfall_lines(stands.records_lack, workspace):
        note(line)


def _with_fields(found: Iterator[Record]) -> tuple[list[str], Iterable[Record]]:
    """Every record of an extraction names all the schema's fields, so the first gives the columns."""
    first = next(found, None)
    return (list(first.fields), chain([first], found)) if first else ([], ())


def _print_table(found: Iterator[Record]) -> None:
    fields, rows = _with_fields(found)
    print_table(
        ("ID", "IDENTITY", "STATUS", *(name.upper() for name in fields), "URL"),
        ((r.id, r.identity, r.status, *(_shown(r, name) for name in fields), r.url) for r in rows),
    )


def _shown(record: Record, name: str) -> str:
    state = record.fields[name]
    if state != "found":
        return "-" if state == "absent" else f"({state})"
    return shortened(as_text(record.data[name]), _TABLE_WIDTH)


def _print_changes(changes: Iterable[Change], *, is_first: bool) -> None:
    change = None
    for change in changes:
        before, after = change.status
        status = f"{before} -> {after}" if before and after and before != after else after or before
        say(f"{change.kind} {change.after or change.before} ({status}) {change.url}")
        for name, values in change.fields.items():
            old, new = map(as_text, values)
            shared = sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))
            skip = max(0, shared - _DIFF_WIDTH // 2)  # a long text may differ late
            for sign, text in (("-", old), ("+", new)):
                if text:
                    say(f"  {sign} {name}: {'…' if skip else ''}{shortened(text[skip:], _DIFF_WIDTH)}")
    if change is None:
        say(
            "This is the job's first extraction."
            if is_first
            else "No record changed, among the pages that were read."
        )


def as_text(value: Json) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shortened(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"
