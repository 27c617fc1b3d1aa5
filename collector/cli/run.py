"""`collector run`"""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from collector.cli.extraction import (
    BatchOption,
    CompletenessOption,
    ContextOption,
    EstimateOption,
    ModelOption,
    ModelUrlOption,
    PriceOption,
    RunsOption,
    SampleOption,
    SchemaOption,
    extraction_options,
    print_estimate,
)
from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    IdentitiesOption,
    JsonOption,
    LearnOption,
    PolicyOption,
    SeedsArgument,
    WorkspaceOption,
    named_policy,
)
from collector.cli.output import opened, print_json, print_table, say
from collector.cli.report import print_report
from collector.errors import UsageError
from collector.text import counted

if TYPE_CHECKING:
    from collector.results import Forecast


def run(
    context: typer.Context,
    seeds: SeedsArgument,
    policy: PolicyOption = None,
    depth: Annotated[int, typer.Option(metavar="N", min=0, help="How many links to follow from a seed.")] = 0,
    identities: IdentitiesOption = None,
    sitemaps: Annotated[
        bool, typer.Option("--sitemaps", help="Add the sitemaps that robots.txt names.")
    ] = False,
    follow: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Follow only links like this, such as '/news/*'. It repeats."),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Follow no link like this. It repeats.")
    ] = None,
    paginate: Annotated[
        bool, typer.Option("--paginate", help="A next page does not add to the depth.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be denied, and how long the rest would take.")
    ] = False,
    no_extract: Annotated[bool, typer.Option("--no-extract", help="Only collect.")] = False,
    schema: SchemaOption = None,
    model: ModelOption = None,
    model_url: ModelUrlOption = None,
    price: PriceOption = None,
    context_tokens: ContextOption = None,
    completeness: CompletenessOption = None,
    runs: RunsOption = None,
    batch: BatchOption = None,
    learn: LearnOption = None,
    sample: SampleOption = None,
    estimate: EstimateOption = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Collect pages, then extract records from the archive.

    Example: collector run https://example.org/news --depth 1 --policy policy.yaml
    """
    from collector.queries import extraction_settings

    options, policy = extraction_options(context), named_policy(policy)
    if no_extract and estimate:
        raise UsageError("--no-extract cannot go with --estimate")
    with opened(workspace) as collection:
        if dry_run or estimate:  # neither extracts, but a bad option should be known before any request
            settings = extraction_settings(key_needed=False, **options)
            if estimate and settings.model is None:
                raise UsageError("--estimate needs --model: the embedded extractor costs nothing")
        if dry_run:
            _print_forecast(collection.dry_run(seeds, policy=policy, identities=identities), as_json)
            return
        report = collection.run(
            seeds,
            policy=policy,
            depth=depth,
            identities=identities,
            sitemaps=sitemaps,
            follow=follow,
            skip=skip,
            paginate=paginate,
            extract=not (no_extract or estimate),
            **({} if estimate else options),
        )
        if estimate:
            print_estimate(collection.estimate(report.job, **options), as_json=as_json)
    print_report(report, workspace, as_json=as_json)


def _print_forecast(forecast: Forecast, as_json: bool) -> None:
    if as_json:
        print_json(forecast)
    else:
        if forecast.stopped:
            rows = ((row.identity, row.reason, f"{row.url} ({row.detail})") for row in forecast.stopped)
            print_table(("IDENTITY", "DENIED FOR", "URL"), rows)
        say(
            f"Would be denied: {len(forecast.stopped):,}. Would ask for {counted(forecast.pages, 'page')} "
            f"on {counted(forecast.hosts, 'host')}, "
            f"which takes at least {timedelta(seconds=round(forecast.seconds))}."
        )
        if forecast.beyond_budget:
            say(f"Beyond the policy's limits: {counted(forecast.beyond_budget, 'page')}.")
        say("Links and redirects would add to that. Only rule files were requested.")
    if any(row.failed for row in forecast.stopped):
        raise typer.Exit(INCOMPLETE)
