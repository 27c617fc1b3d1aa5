"""The commands that show and check what was requested: `audit`, `log`, `compare` and the keys."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    JsonOption,
    WorkspaceOption,
    named_policy,
    with_options,
)
from collector.cli.output import note, opened, print_json, print_table, say
from collector.errors import UsageError
from collector.options.audit import AuditOptions, CompareOptions, LogOptions
from collector.options.collect import FetchOptions

if TYPE_CHECKING:
    from collector.results import AuditReport, Comparison, LoggedCall, LogRow


@with_options(AuditOptions)
def audit(
    archives: Annotated[
        list[str] | None,
        typer.Argument(metavar="ARCHIVE", help="A bundle, or any crawler's WARC or WACZ files."),
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Check the evidence against the policy, offline.

    Example: collector audit --checkpoint checkpoint.txt --html audit.html
    """
    with opened(workspace) as collection:
        report = collection.audit(archives or (), **options)
    if as_json:
        print_json(report.as_json())
    else:
        print_audit(report)
    if report.is_partial:
        note("Other hosts were not checked. Audit without --site to see any findings about them.")
    raise typer.Exit(report.exit_status)


def print_audit(report: AuditReport) -> None:
    _line(f"Audit of {report.title}")
    for check in report.checks:
        say(f"{check.number:>3}  {check.state:<11}  {check.statement}")
        for finding in check.findings:
            _line(finding.labelled, "       - ")
    say()
    for line in report.counts():
        _line(line)
    say("What this does not prove:")
    for line in report.limits():
        _line(line, "  - ")
    say()
    for line in report.meaning if report.verdict == "breach" else ():
        _line(line)
    _line(report.headline)


def _line(text: str, lead: str = "") -> None:
    """Print text on one line, so that a line break from the web cannot pose as a line of the report."""
    say(lead + " ".join(text.split()))


@with_options(LogOptions)
def log(
    models: Annotated[bool, typer.Option("--models", help="List model calls instead.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """List every web request and denial in the workspace.

    Example: collector log --host example.org --outcome denied
    """
    with opened(workspace) as collection:
        if models:
            job = options.pop("job", None)
            if any(options.values()):
                raise UsageError("--models can be narrowed only by --job")
            _print_model_calls(collection.model_log(job), as_json)
            return
        rows = collection.log(**options)
        if as_json:
            for row in rows:
                print_json(row)
        elif (first := next(rows, None)) is None:
            exactly = " A host is matched exactly: www.example.org is not example.org."
            note(f"No request matches.{exactly if options.get('host') else ''}")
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


@with_options(FetchOptions, CompareOptions)
def compare(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="JOB or SEED", help="A job (default: the latest), or with --as, what to fetch."
        ),
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show what each identity was sent, and what only some got.

    Example: collector compare example.org/review --as main,claudebot --policy policy.yaml
    """
    policy, html = options.get("policy"), CompareOptions(html=options.get("html")).html  # before any fetching
    sources, complete = sources or [], True
    fetch_as = list(dict.fromkeys(",".join(options.get("identities", ())).replace(",", " ").split()))
    if not fetch_as and (policy or len(sources) > 1 or any("." in source for source in sources)):
        raise UsageError("to fetch and compare, name the identities: --as ID,ID")
    if len(fetch_as) == 1:
        raise UsageError("--as needs two identities or more to compare")
    with opened(workspace) as collection:
        job = sources[0] if sources else None
        if fetch_as:
            report = collection.run(sources, policy=named_policy(policy), identities=fetch_as, extract=False)
            job, complete = report.job, report.complete
        for comparison in collection.compare(job, html=html):
            (print_json if as_json else _print_comparison)(comparison)
    if html:
        note(f"Wrote {html}.")
    if not complete:
        raise typer.Exit(INCOMPLETE)


def _print_comparison(comparison: Comparison) -> None:
    say(f"{comparison.verdict}: {comparison.url}")
    for view in comparison.views:
        say(f"  {view.identity}: {view.summary(comparison.url)}")
        for passage in view.passages:
            marks = "".join(f"[{mark}] " for mark in passage.marks)
            text = "".join(f"«{run}»" if differs else run for run, differs in passage.pieces)
            if passage.words == (passage.text,) and not passage.notes:
                text = passage.text  # all of it is new
            notes = "".join(f" ({each})" for each in passage.notes)
            say(f"    + {' '.join((marks + text + notes).split())}")
        noise = [word for each in view.set_aside for word in (*each.words, *each.notes)]
        if noise:
            say(f"    set aside as noise: {', '.join(noise)}")
    if comparison.note:
        say(f"  {comparison.note}")


def checkpoint(
    public_key: Annotated[
        bool, typer.Option("--public-key", help="Print the key that checks your signatures instead.")
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Print a signed checkpoint of the ledger. Give it to whoever will audit you later.

    Example: collector checkpoint > checkpoint.txt
    """
    from collector import queries

    if public_key:
        say(queries.public_key())
        return
    with opened(workspace) as collection:
        note = collection.checkpoint()
    sys.stdout.buffer.write(note.encode())  # a signed note is UTF-8, whatever the terminal's encoding


def keys(workspace: WorkspaceOption = DEFAULT_WORKSPACE, as_json: JsonOption = False) -> None:
    """Print the public key by which sites check signed requests. It is made on first use.

    Example: collector keys > http-message-signatures-directory
    """
    with opened(workspace) as collection:
        directory = collection.keys()
    if as_json:
        print_json(directory)
    else:
        say(json.dumps(directory, indent=2))
        note("Publish this at your signature_agent, as /.well-known/http-message-signatures-directory")
