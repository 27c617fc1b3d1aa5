"""Printing what a job did: its crawl, its extraction, and what it lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from collector.cli.options import INCOMPLETE
from collector.cli.output import command_line, first_few, print_count, print_json, say
from collector.text import counted
from collector.values import Outcome

if TYPE_CHECKING:
    from collector.results import (
        Account,
        ArchivedPages,
        CrawlSummary,
        Estimate,
        ExtractionSummary,
        Gap,
        ImportSummary,
        LearningUse,
        ModelUse,
        Obstacle,
        Report,
        SurePages,
    )

_RANK: dict[str, int] = {outcome: rank for rank, outcome in enumerate(Outcome)}
_ENDINGS = {
    "goal-met": "The model judged the goal met.",
    "nothing-left": "The model found no more links worth following, and did not say that the goal is met.",
    "steps": "The steps ran out. A resume allows as many again.",
    "budget": "A limit or a pause stopped it",
    "model": "The model could not be asked",
}
_EXAMPLES = 5
_MOST_SITES = 5
_STATUSES = ("complete", "partial", "empty", "rejected", "failed")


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
        if report.archived is not None:
            _print_archived(report.archived)
        if report.extraction is not None:
            print_extraction(report.extraction, workspace)
        if report.links is not None:
            _print_links(report.links.total, report.links.hosts)
            if report.extraction and any(each.reason == "web-page" for each in report.extraction.without):
                say("Pictures that a page's scripts add are seen only by a browser identity.")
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
        if report.terms and not report.changes:  # the job before a refresh has said so
            say("These sites' terms speak of robots, scraping, mining or AI. `collector survey` quotes them.")
            _print_some(report.terms)
        for alarm in report.alarms:
            say(f"Alarm: {alarm.what}. Their records are held back.")
            if alarm.url:
                say(f"  {alarm.url}")
                say(f"  before: {alarm.before or '(nothing)'}")
                say(f"  after:  {alarm.after or '(nothing)'}")
        for line in shortfall_lines(report.shortfalls, workspace):
            say(line)
        if sent := report.notification:
            say(f"Could not notify {sent.to}: {sent.failure}." if sent.failure else f"Notified {sent.to}.")
    if not report.complete or (report.notification and report.notification.failure):
        raise typer.Exit(INCOMPLETE)


def shortfall_lines(shortfalls: Sequence[Gap], workspace: Path) -> Iterator[str]:
    """Yield a line on what a job lacks, and then each piece of advice once."""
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


def _print_links(total: dict[str, int], hosts: dict[str, dict[str, int]]) -> None:
    def in_words(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {fate}" for fate, count in counts.items())

    say(f"Links to pictures: {in_words(total) or 'none'}.")
    _print_some([f"{host}: {in_words(n)}" for host, n in hosts.items() if n.keys() != {"collected"}])


def _print_some(lines: Sequence[str]) -> None:
    for line in first_few(lines, _EXAMPLES):
        say(line)


def _print_archive(archive: ImportSummary) -> None:
    others = ", ".join(f"{why} × {count:,}" for why, count in archive.others.most_common())
    say(
        f"{archive.archive}: {counted(archive.pages, 'capture') if archive.pages else 'no page'}"
        + (f"; besides: {others}" if others else "")
    )
    if archive.damage:
        say(f"{archive.archive}: {archive.damage}")


def _print_archived(pages: ArchivedPages) -> None:
    if pages.truncated:
        every = counted(pages.whole + pages.truncated, "page")
        say(f"Truncated in the archive, and so without a record: {pages.truncated:,} of {every}.")
    if pages.without_robots:
        say(
            f"Judged with no robots.txt, as the captures hold none of their site: {pages.without_robots:,} "
            f"of {counted(pages.whole, 'page')}. `collector export --recheck` asks the sites."
        )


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


def _print_sure(sites: Sequence[SurePages]) -> None:
    doubtful = [each for each in sites if each.sure < each.of]
    if not doubtful:
        return
    sure, pages = sum(each.sure for each in sites), sum(each.of for each in sites)
    say(f"The text is sure on {sure:,} of {counted(pages, 'page')}. The rest are flagged uncertain-text.")
    for each in doubtful[:_MOST_SITES]:
        say(f"  {each.site}: {each.sure:,} of {each.of:,} sure ({each.share})")
    if more := doubtful[_MOST_SITES:]:
        say(f"  and {counted(len(more), 'more site')}")


def print_extraction(summary: ExtractionSummary, workspace: Path) -> None:
    by_status = ", ".join(f"{summary.records[s]:,} {s}" for s in _STATUSES if s in summary.records)
    made = f"{counted(sum(summary.records.values()), 'record')} of schema {summary.schema}"
    say(
        f"{made}, by {summary.model or summary.extractor or 'the embedded extractor'}"
        + (f": {by_status}." if by_status else ".")
    )
    for pages in summary.without:
        print_count(pages.pages, pages.outcome, pages.reason, pages.example)
    if summary.deferred:
        print_count(summary.deferred, f"not extracted yet: {summary.stopped}")
    if summary.fields:
        say(
            "Filled: "
            + ", ".join(f"{each.field} {each.filled:,} of {each.of:,}" for each in summary.fields)
            + "."
        )
    for fill in summary.fields:
        if fill.remedy:
            fault = (
                f"had several values {counted(fill.conflicts, 'time')}" if fill.filled else "was never filled"
            )
            say(f"  {fill.field} {fault}: {fill.remedy}.")
    _print_sure(summary.sure)
    if summary.rejected:
        say(f"The evidence check rejected {counted(summary.rejected, 'value')}.")
    for each in summary.rejected_fields:
        say(f"  {each.field}, {each.rejected:,} of {each.offered:,} ({each.reason}): {each.remedy}.")
    if summary.omissions:
        say(f"The completeness pass caught {counted(summary.omissions, 'omission')}.")
    if summary.needs_model:
        say(f"These fields need --model, x-css, x-json or x-pattern: {', '.join(summary.needs_model)}.")
    if summary.model_use:
        say(_spending(summary.model_use))
    if learned := summary.model_use and summary.model_use.learning:
        say(_saving(learned))
    if summary.sample:
        say(f"That was a sample. For every page: {command_line('replay', summary.job, workspace=workspace)}")


def print_estimate(estimate: Estimate, *, as_json: bool) -> None:
    if as_json:
        print_json(estimate)
        return
    say(
        f"{counted(estimate.pages, 'page')} would take {counted(estimate.calls, 'call')} "
        f"to {estimate.model}, with about {estimate.input_tokens:,} tokens in."
    )
    if estimate.stored_calls:
        say(f"Stored replies save {counted(estimate.stored_calls, 'more call')}.")
    say(
        f"About {_dollars(estimate.likely_dollars)}. At worst {_dollars(estimate.high_dollars)}, "
        "if every reply were cut off and every call repeated."
    )
    left = max(0, estimate.cap_dollars - estimate.spent_dollars)
    warning = " That would stop it early." if estimate.likely_dollars > left else ""
    say(f"limits.model_dollars leaves {_dollars(left)}.{warning} The model was not called.")
    if estimate.round_dollars > left:
        say(
            f"Batches would go in several rounds of up to a day, since each request reserves its worst case. "
            f"One round needs the cap to leave {_dollars(estimate.round_dollars)}."
        )


def _spending(use: ModelUse) -> str:
    calls = counted(use.calls, "model call") + (
        f" ({use.reused:,} more answered from the archive)" if use.reused else ""
    )
    if not use.priced:
        return f"{calls}. A local server is taken to be free; --price puts it under the spending cap."
    return f"{calls} cost {_dollars(use.dollars)}. The job has spent {_dollars(use.job_dollars)}."


def _saving(use: LearningUse) -> str:
    again = " Where they differed, the rules were learned again." if use.relearned else ""
    unruled = f" No reliable rule was found for: {', '.join(use.unruled)}." if use.unruled else ""
    return (
        f"Rules for {counted(use.templates, 'template')} read {counted(use.pages_by_rules, 'page')}, "
        f"which saved about {counted(use.calls_saved, 'call')}. In a spot check, they and the model agreed "
        f"on {use.agreed:,} of {counted(use.checked, 'value')}.{again}{unruled}"
    )


def _dollars(amount: float) -> str:
    return f"${abs(amount):,.2f}" if amount >= 1 or amount < 1e-9 else f"${amount:.4f}"
