"""The commands that ask sites for pages or rules, and `jobs`, which lists what they did."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    EstimateOption,
    JobArgument,
    JsonOption,
    SeedsArgument,
    WorkspaceOption,
    named_policy,
    with_options,
)
from collector.cli.output import command_line, opened, print_json, print_table, say
from collector.cli.report import print_estimate, print_report
from collector.errors import UsageError
from collector.options.base import PolicyOptions
from collector.options.collect import AgentOptions, CheckOptions, FetchOptions, RefreshOptions, RunOptions
from collector.options.extract import ExtractionOptions, ResumeOptions
from collector.text import counted

if TYPE_CHECKING:
    from collector.results import Checked, Forecast, Survey


@with_options(RunOptions)
def run(
    seeds: SeedsArgument,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be denied, and how long the rest would take.")
    ] = False,
    estimate: EstimateOption = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Collect pages, then extract records from the archive.

    Example: collector run https://example.org/news --depth 1 --policy policy.yaml
    """
    named_policy(options.get("policy"))
    if estimate and not options["extract"]:
        raise UsageError("--no-extract cannot go with --estimate")
    with opened(workspace) as collection:
        if dry_run or estimate:  # neither extracts, but a bad option should be known before any request
            from collector.queries import extraction_settings

            asked = RunOptions(**options)
            extraction = asked.given(ExtractionOptions)
            settings = extraction_settings(key_needed=False, **extraction)
            if estimate and settings.model is None:
                raise UsageError("--estimate needs --model: the embedded extractor costs nothing")
        if dry_run:
            if asked.archive is not None:
                raise UsageError("--dry-run asks the sites for their rules, so it cannot go with --from")
            _print_forecast(collection.dry_run(seeds, **asked.given(FetchOptions)), as_json)
            return
        if estimate:
            crawl = {name: value for name, value in options.items() if name not in ("extract", *extraction)}
            report = collection.run(seeds, extract=False, **crawl)
            print_estimate(collection.estimate(report.job, **extraction), as_json=as_json)
        else:
            report = collection.run(seeds, **options)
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


@with_options(ResumeOptions)
def resume(
    job: JobArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Finish an interrupted or incomplete job, extraction included.

    A new policy, say with a higher limit, is logged and holds from then on.

    Example: collector resume --policy more-pages.yaml
    """
    with opened(workspace) as collection:
        report = collection.resume(job, **options)
    print_report(report, workspace, as_json=as_json)


@with_options(RefreshOptions)
def refresh(
    job: JobArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Collect a job again, and show which records were added, changed or removed.

    It goes on from the job's last refresh, and does not ask for pages that the site says are unchanged.

    Example: collector refresh --only-new
    """
    with opened(workspace) as collection:
        report = collection.refresh(job, **options)
    print_report(report, workspace, as_json=as_json)


def accept(
    job: JobArgument = None, workspace: WorkspaceOption = DEFAULT_WORKSPACE, as_json: JsonOption = False
) -> None:
    """Clear a job's alarms, because its new records are right.

    They become the present ones, and the next refresh is held against them.

    Example: collector accept 20270101-070640-5431
    """
    with opened(workspace) as collection:
        report = collection.accept(job)
    print_report(report, workspace, as_json=as_json)


@with_options(AgentOptions, without=("runs", "batch", "learn", "sample", "extractor"))
def agent(
    goal: Annotated[str, typer.Argument(metavar="GOAL", help="What to find, in a sentence or two.")],
    seeds: SeedsArgument,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Let a model follow links towards a goal.

    It stays inside the policy. The pages are then extracted.

    Example: collector agent "all products" https://example.org --schema product --model claude-haiku-5-5
    """
    named_policy(options.get("policy"))
    with opened(workspace) as collection:
        report = collection.agent(goal, seeds, **options)
    print_report(report, workspace, as_json=as_json)


def jobs(workspace: WorkspaceOption = DEFAULT_WORKSPACE, as_json: JsonOption = False) -> None:
    """List the workspace's jobs, oldest first.

    Example: collector jobs --json
    """
    with opened(workspace) as collection:
        listed = collection.jobs()
    if not as_json:
        rows = (
            (
                job.id,
                job.source,
                job.policy.name,
                job.state,
                ", ".join(f"{n:,} {name}" for name, n in job.outcomes.items()),
            )
            for job in listed
        )
        print_table(("JOB", "SOURCE", "POLICY", "STATE", "OUTCOMES"), rows)
        return
    for job in listed:
        print_json(
            {
                "id": job.id,
                "source": job.source,
                "started_at": datetime.fromtimestamp(job.started_at, UTC),
                "started_by": job.started_by,
                "state": job.state,
                "policy": job.policy.name,
                "policy_sha256": job.policy.sha256,
                "identities": job.identities,
                "depth": job.depth,
                "outcomes": job.outcomes,
            }
        )


@with_options(CheckOptions)
def check(
    seeds: SeedsArgument,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show who may fetch what.

    Only the sites' rule files are requested, as ourselves, and logged.

    Example: collector check example.org/news --token GPTBot
    """
    named_policy(options.get("policy"))
    with opened(workspace) as collection:
        rows = collection.check(seeds, **options)
    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        width = len({(row.identity, row.token) for row in rows})  # masked URLs can look alike
        _print_grid([rows[start : start + width] for start in range(0, len(rows), width)])
    if any(row.failed for row in rows):
        raise typer.Exit(INCOMPLETE)


def _print_grid(by_url: list[list[Checked]]) -> None:
    header = ["URL", *(f"{row.identity} ({row.token})" if row.identity else row.token for row in by_url[0])]
    print_table(header, ([rows[0].url, *map(_cell, rows)] for rows in by_url))
    for rows in by_url:
        if remarks := list(dict.fromkeys(_remarks(rows))):
            say(f"\n{rows[0].url}")
            for remark in remarks:
                say(f"  {remark}")


def _cell(row: Checked) -> str:
    if row.allowed is None:
        return "unknown"
    because = row.reason if row.reason not in (None, "robots") else row.line and f"line {row.line}"
    return ("yes" if row.allowed else "no") + (f" ({because})" if because else "")


def _remarks(rows: list[Checked]) -> Iterator[str]:
    for row in rows:
        if row.rule:
            yield f"robots.txt line {row.line}, for {row.group}: {row.rule}"
        if row.detail and row.reason not in ("robots", "signal"):
            yield row.detail
        yield from (f"{signal.name}: {signal.value} ({signal.source})" for signal in row.signals)


@with_options(PolicyOptions)
def survey(
    sites: Annotated[list[str], typer.Argument(metavar="SITE", help="Sites, or files of them.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show what a site offers and asks: its rules, sitemaps, feeds, APIs and terms of use.

    It makes a handful of logged requests, and quotes the terms without judging them.

    Example: collector survey example.org
    """
    policy = named_policy(options.get("policy"))
    with opened(workspace) as collection:
        surveys = collection.survey(sites, **options)
    for found in surveys:
        if as_json:
            print_json(found)
            continue
        say(found.site)
        for name, text in (*_rules(found), *_ways_in(found), *_terms(found)):
            say(f"  {name:<13}{text}")
        for unread in found.unread:
            say(f"  {'Not read':<13}{unread}")
        if found.command:
            words = (*found.command, *(("--policy", policy) if policy else ()))
            lead = (
                "If the terms allow your use"
                if any(page.clauses for page in found.terms)
                else "To collect it"
            )
            say(f"{lead}: {command_line(*words, workspace=workspace)}\n")
        else:
            say("It cannot be collected as things stand, for the reasons above.\n")
    if not all(found.complete for found in surveys):
        raise typer.Exit(INCOMPLETE)


def _rules(found: Survey) -> Iterator[tuple[str, str]]:
    robots = found.robots
    if robots.state == "found":
        rule = f" ({robots.rule})" if robots.rule else ""
        yield "robots.txt", f"{'allows' if robots.allowed else 'disallows'} us here{rule}"
        barred = [token for token, allowed in robots.ai_crawlers.items() if not allowed]
        yield "AI crawlers", f"disallowed: {', '.join(barred)}" if barred else "none is disallowed here"
    else:
        yield "robots.txt", robots.state
    for signal in found.signals:
        against = ", which forbids your purpose" if signal.name in found.restricted else ""
        yield "Signal", " ".join(f"{signal.name}: {signal.value} ({signal.source}){against}".split())
    yield "Licence", found.licence or "none recognised"


def _ways_in(found: Survey) -> Iterator[tuple[str, str]]:
    for sitemap in found.sitemaps:
        size = "not read"
        if sitemap.pages is not None:
            size = f"{'about ' if sitemap.estimated else ''}{counted(sitemap.pages, 'page')}"
            size += (
                f", which take at least {timedelta(seconds=round(sitemap.seconds))}"
                if sitemap.seconds
                else ""
            )
        yield "Sitemap", f"{sitemap.url} ({size})"
    yield from (("Feed", feed) for feed in found.feeds)
    yield from (("Way in", f"{api.url} ({api.kind})") for api in found.apis)


def _terms(found: Survey) -> Iterator[tuple[str, str]]:
    if not found.terms:
        yield (
            "Terms",
            "no link to any was found" if found.page_read else "not known, as the page was not read",
        )
    for page in found.terms:
        if page.unread:
            yield "Terms", f"{page.url} could not be read"
            continue
        count = counted(len(page.clauses), "clause") if page.clauses else "no clause was recognised"
        yield "Terms", f"{page.url}: {count} on robots, scraping, mining or AI"
        for clause in page.clauses:
            yield from (("", f"> {line}") for line in clause.splitlines())
