"""How `run`, `agent`, `resume` and `replay` end: a short summary by outcome, and the exit status."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from collector.cli.extraction import print_extraction
from collector.cli.options import INCOMPLETE
from collector.cli.output import command_line, print_count, print_json, say
from collector.text import counted

if TYPE_CHECKING:
    from collector.results import Account, CrawlSummary, Gap, ImportSummary, Obstacle, Report

_ORDER = (
    "fetched",
    "unchanged",
    "spared",
    "redirected",
    "denied",
    "refused",
    "throttled",
    "failed",
    "deferred",
)
_RANK = {outcome: rank for rank, outcome in enumerate(_ORDER)}
_ENDINGS = {
    "goal-met": "The model judged the goal met.",
    "nothing-left": "The model found no more links worth following, and did not say that the goal is met.",
    "steps": "The steps ran out. A resume allows as many again.",
    "budget": "A limit or a pause stopped it",
    "model": "The model could not be asked",
}
_EXAMPLES = 5


def print_report(report: Report, workspace: Path, *, as_json: bool) -> None:
    """Print what a job did, and exit with status 3 if it is incomplete."""
    if as_json:
        print_json(report)
    else:
        say(f"Job {report.job}")
        if report.merged_seeds:
            repeats = counted(report.merged_seeds, "seed")
            say(f"{repeats} repeated another, apart from an anchor or a session id.")
        if report.crawl is not None:
            _print_crawl(report.crawl, report.job, workspace)
        if report.agent is not None:
            _print_agent(report.agent)
        for archive in report.archives:
            _print_archive(archive)
        if report.extraction is not None:
            print_extraction(report.extraction, workspace)
        if changes := report.changes:
            counts = f"{changes.added:,} added, {changes.changed:,} changed, {changes.removed:,} removed"
            say(f"Records since job {changes.since}: {counts}.")
            for kind, url in changes.examples:
                say(f"  {kind} {url}")
            if changes.unread:
                say(f"Not known: {counted(changes.unread, 'page')} with earlier records could not be read.")
            tallies = report.crawl.tallies if report.crawl else ()
            if spared := sum(tally.count for tally in tallies if tally.outcome == "spared"):
                say(f"Not asked for: {counted(spared, 'page')}. Only `refresh --full` sees every edit.")
            if changes.examples:
                say(f"To see them: {command_line('records', report.job, '--diff', workspace=workspace)}")
        if report.terms:
            say("These sites' terms speak of robots, scraping, mining or AI. `collector survey` quotes them.")
            _print_some(report.terms)
        for line in shortfall_lines(report.shortfalls, workspace):
            say(line)
    if not report.complete:
        raise typer.Exit(INCOMPLETE)


def shortfall_lines(shortfalls: Sequence[Gap], workspace: Path) -> Iterator[str]:
    """What a job lacks, and then each piece of advice once."""
    if shortfalls:
        yield f"Incomplete: {'; '.join(each.what for each in shortfalls)}."
    where = command_line(workspace=workspace).removeprefix("collector").split(maxsplit=1)
    yield from dict.fromkeys(filter(None, (each.advice(*where) for each in shortfalls)))


def _print_agent(account: Account) -> None:
    ending = _ENDINGS[account.ending or "nothing-left"] + (f": {account.stopped}." if account.stopped else "")
    if not account.steps and account.ending in (None, "nothing-left"):
        ending = "No page could be shown to the model."
    say(f"The agent took {counted(account.steps, 'step')}. {ending}")
    if account.not_offered:
        say(f"Ignored: {counted(account.not_offered, 'pick')} of a link that was not on offer.")
    say(f"Got {counted(len(account.pages), 'page')}.")
    _print_some(account.pages)
    groups: dict[tuple[str, str], list[Obstacle]] = {}
    for obstacle in account.obstacles:
        groups.setdefault((obstacle.outcome, obstacle.reason), []).append(obstacle)
    for (outcome, reason), alike in groups.items():
        what = {"withheld": "withheld from the model", "unanswered": "with no usable answer"}.get(
            outcome, outcome
        )
        say(f"{counted(len(alike), 'page')} {what} ({reason}). {alike[0].remedy or ''}".rstrip())
        _print_some([f"{each.url}: {each.detail}" if each.detail else each.url for each in alike])


def _print_some(lines: Sequence[str]) -> None:
    for line in lines[:_EXAMPLES]:
        say(f"  {' '.join(line.split())}")
    if len(lines) > _EXAMPLES:
        say(f"  and {len(lines) - _EXAMPLES:,} more")


def _print_archive(archive: ImportSummary) -> None:
    others = ", ".join(f"{why} × {count:,}" for why, count in archive.others.most_common())
    say(
        f"{archive.archive}: {counted(archive.pages, 'capture') if archive.pages else 'no page'}"
        + (f"; besides: {others}" if others else "")
    )
    if archive.damage:
        say(f"{archive.archive}: {archive.damage}")


def _print_crawl(summary: CrawlSummary, job: str, workspace: Path) -> None:
    asked = sorted(summary.tallies, key=lambda tally: (_RANK.get(tally.outcome, len(_RANK)), -tally.count))
    for tally in (*asked, *summary.left_out):
        print_count(tally.count, tally.outcome.replace("-", " "), tally.reason, tally.example)
    if summary.links_outside:
        say(f"{counted(summary.links_outside, 'link')} led outside the scope.")
    if pages := sum(each.count for each in summary.more_to_load):
        say(f"{counted(pages, 'page')} had more to load (more-to-load):")
        _print_some(
            [
                f"{each.example}{f' and {each.count - 1:,} more' if each.count > 1 else ''}: {each.reason}."
                for each in summary.more_to_load
            ]
        )
    if summary.changed:
        say(f"{counted(summary.changed, 'page')} changed since last collected:")
        for url in summary.changed_examples:
            say(f"  {url}")
        if summary.changed > len(summary.changed_examples):
            say(f"  and more: {command_line('log', '--job', job, '--changed', workspace=workspace)}")
