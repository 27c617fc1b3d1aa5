"""`collector compare`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    IdentitiesOption,
    JsonOption,
    PolicyOption,
    WorkspaceOption,
    named_policy,
)
from collector.cli.output import note, opened, print_json, say
from collector.errors import UsageError

if TYPE_CHECKING:
    from collector.results import Comparison


def compare(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="JOB or SEED", help="A job (default: the latest), or with --as, what to fetch."
        ),
    ] = None,
    identities: IdentitiesOption = None,
    policy: PolicyOption = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a side-by-side page.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Show what each identity was sent, and what only some got.

    Example: collector compare example.org/review --as main,claudebot --policy policy.yaml
    """
    from collector.collection import check_html_file

    sources, complete = sources or [], True
    fetch_as = list(dict.fromkeys(",".join(identities or ()).replace(",", " ").split()))
    if not fetch_as and (policy or len(sources) > 1 or any("." in source for source in sources)):
        raise UsageError("to fetch and compare, name the identities: --as ID,ID")
    if len(fetch_as) == 1:
        raise UsageError("--as needs two identities or more to compare")
    with opened(workspace) as collection:
        if html:
            check_html_file(html)  # before any fetching
        job = sources[0] if sources else None
        if fetch_as:
            report = collection.run(sources, policy=named_policy(policy), identities=fetch_as, extract=False)
            job, complete = report.job, report.complete
        for comparison in collection.compare(job, html=html):
            (print_json if as_json else _print)(comparison)
    if html:
        note(f"Wrote {html}.")
    if not complete:
        raise typer.Exit(INCOMPLETE)


def _print(comparison: Comparison) -> None:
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
