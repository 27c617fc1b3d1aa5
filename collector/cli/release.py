"""The commands that make a dataset, or keep something out of it: `export`, `withdraw` and `download`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    JobsArgument,
    JsonOption,
    WorkspaceOption,
    with_options,
)
from collector.cli.output import first_few, note, opened, print_json, print_table, say, tallied
from collector.errors import UsageError
from collector.options.release import DownloadOptions, ExportOptions, WithdrawOptions
from collector.text import counted

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from collector.results import ExportReport, HeldContent, PersonWithdrawal, Withdrawal

_MOST_GROUPS = 8
_MOST_NAMED = 5
_MOST_LISTED = 20


@with_options(ExportOptions)
def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty folder, or an export to replace.")
    ],
    jobs: JobsArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Turn records into a dataset with a datasheet.

    It checks rights, masks, filters, drops duplicates and splits.

    Example: collector export dataset --recheck
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin beside our workers
    with opened(workspace) as collection:
        report = collection.export(folder, jobs or (), **options)
    if as_json:
        print_json(report)
    else:
        print_export(report)
    if not report.complete:
        raise typer.Exit(INCOMPLETE)


def print_export(report: ExportReport) -> None:
    def why(name: str) -> str:
        masked = name == "personal-details" and report.masked
        parts = (tallied(report.gates[name].reasons), f"masked: {tallied(report.masked)}" if masked else "")
        return "; ".join(filter(None, parts))

    rows = (
        (name, f"{gate.received:,}", f"{gate.dropped:,}", why(name)) for name, gate in report.gates.items()
    )
    print_table(("GATE", "RECEIVED", "DROPPED", "WHY"), rows)
    for name, each in report.filters.items():
        say(f"\nThe {name} filter ({each['setting']}) excluded {counted(each['excluded'], 'row')}.")
        for whom in filter(each.get, ("sites", "languages", "identity_terms")):
            shares = [f"{group} {n['excluded']:,} of {n['of']:,}" for group, n in each[whom].items()]
            more = ", …" if len(shares) > _MOST_GROUPS else ""
            say(f"  {whom.replace('_', ' ')}: {', '.join(shares[:_MOST_GROUPS])}{more}")
        for sample in report.samples[name]:
            say(f"  {sample.url} ({sample.why})\n    {sample.excerpt}")
    sizes = ", ".join(f"{split} {count:,}" for split, count in report.splits.items())
    in_place = ", in place of the earlier export there" if report.replaced else ""
    say(
        f"\nWrote {counted(report.rows, 'row')} to {report.folder}{in_place}: {sizes}. "
        f"Formats: {', '.join(report.formats)}. "
        "README.md is the datasheet: read it before you pass the dataset on."
    )
    if report.corrections:
        say(f"They hold {counted(report.corrections, 'corrected value')}.")
    if report.found_keys:
        say(f"Some pages show keys or tokens. To tell their owners, see {report.found_keys}")
    if not report.complete:
        say("The dataset is not whole, and its datasheet and manifest say so.")
    for remark in report.warnings:
        say(remark)


@with_options(WithdrawOptions)
def withdraw(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="HOST_OR_URL", help="A site with its subdomains, one page, or a prefix ending in *."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it would cover.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Erase without asking.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Keep a site, a page or a person out of later jobs and exports.

    It names the earlier exports that hold it, and cannot be taken back.

    Example: collector withdraw example.org --reason "The owner asked on 3 May"
    """
    erase = options["erase"]
    if target is not None and "reason" not in options and not dry_run:
        raise UsageError("give the reason for the withdrawal with --reason")
    with opened(workspace) as collection:
        if dry_run:
            done = collection.preview_withdrawal(target, **options)
        else:
            if erase and not yes:
                planned = collection.preview_withdrawal(target, **options)
                options["with_copies"] = _confirm(planned, options["with_copies"])
            done = collection.withdraw(target, **options)
    if as_json:
        print_json(done)
    else:
        _print_withdrawal(done, "Would be withdrawn" if dry_run else "Withdrawn")
    if dry_run:
        return
    if erase and _is_of_person(done) and (done.unread or done.rule_files):
        raise typer.Exit(INCOMPLETE)
    if erase and done.held.open_model_calls:
        note("A model's batch still holds some of these pages. After `collector resume`, run this again.")
        raise typer.Exit(INCOMPLETE)


def _is_of_person(withdrawal: Withdrawal | PersonWithdrawal) -> TypeIs[PersonWithdrawal]:
    return hasattr(withdrawal, "places")


def _confirm(planned: Withdrawal | PersonWithdrawal, with_copies: bool) -> bool:
    """Ask before erasing, and return whether the copies are to go too."""
    if _is_of_person(planned):
        note(_places(planned))
        note(f"This erases {_content(planned.held)}. It cannot be undone. Others' records are stored anew.")
        copies: tuple[str, ...] = ()
    else:
        note(f"This withdraws {_extent(planned)}, and erases {_content(planned.held)}. It cannot be undone.")
        if copies := planned.copies:
            note(_copies(copies, " They are withdrawn and erased too." if with_copies else ""))
    if not _agrees("Erase?"):
        raise UsageError("not confirmed, so nothing was withdrawn or erased; --yes confirms beforehand")
    offer = "Withdraw and erase those other pages too? No later job could then ask for them."
    return with_copies or (bool(copies) and _agrees(offer))


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _listed(lines: Sequence[str]) -> str:
    return "".join(f"\n{line}" for line in first_few(lines, _MOST_LISTED))


def _copies(urls: tuple[str, ...], fate: str) -> str:
    return f"Passages of it stand in {counted(len(urls), 'other page')}.{fate}{_listed(urls)}"


def _places(found: PersonWithdrawal) -> str:
    if not found.places:
        return "The name occurs in no page or record. If you expected it, check its spelling."
    lines = [
        f"{place.url} ({counted(place.records, 'record')}, {place.own_records:,} their own"
        f"{': ' if place.fields else ''}{', '.join(place.fields)})"
        if place.records
        else f"{place.url} (in the capture only)"
        for place in found.places
    ]
    return f"The name occurs on {counted(len(lines), 'page')}:{_listed(lines)}"


def _print_withdrawal(done: Withdrawal | PersonWithdrawal, what: str) -> None:
    if _is_of_person(done):
        say(_places(done))
        say(
            f"{what}: {counted(done.records_dropped, 'record')} of theirs, and their name and words in "
            f"{counted(done.records_masked, 'other record')} and in all later jobs. "
            "Each replay's records are counted."
        )
        if done.unread:
            say(f"These could not be searched, and are not erased:{_listed(done.unread)}")
        if done.rule_files:
            say(f"The name stays in these rule files, which the audit needs:{_listed(done.rule_files)}")
    else:
        _print_pages(done, what)
    if done.erased:
        say(f"Erased {_content(done.held)}. The ledger keeps their URLs and hashes, and rule files stay.")
    elif done.held.captures or done.held.records:
        say(f"The workspace still holds {_content(done.held)}. --erase removes them.")
    if not done.exports:
        say("No earlier export holds it.")
        return
    say("These earlier exports hold it or its copies. They have not been changed, so replace or recall them:")
    for export in done.exports:
        by = f", downloaded by {export.downloaded_by}" if export.downloaded_by else ""
        say(f"  {export.folder} ({export.at:%Y-%m-%d %H:%M} UTC, {counted(export.pages, 'page')}{by})")


def _print_pages(done: Withdrawal, what: str) -> None:
    say(f"{what}: {_extent(done)}. It covers {counted(done.pages, 'collected page')}.")
    if not done.pages:
        say("If you expected some, check the spelling against `collector log`.")
    if done.nearby:
        listed = "".join(f"\n  {url}" for url in done.nearby[:_MOST_NAMED])
        say(
            f"Not covered, though alike: {counted(len(done.nearby), 'page')}. "
            f"Name them too if they belong to it; a prefix ends in *.{listed}"
        )
    if done.copies:
        fate = "Exports leave those passages out. To take the pages too, add --with-copies."
        fate = "They are withdrawn too." if done.copies_taken else fate
        say(_copies(done.copies, f" {fate}"))


def _extent(withdrawal: Withdrawal) -> str:
    def described(entry: str) -> str:
        if "/" not in entry:
            return f"the site {entry} with its subdomains"
        return f"the page {entry[:-1]}" if entry.endswith("$") else f"every URL that starts with {entry}"

    named, *others = withdrawal.entries
    if not others:
        return described(named)
    also = [*map(described, others[:_MOST_NAMED])]
    if len(others) > _MOST_NAMED:
        also.append(f"{len(others) - _MOST_NAMED:,} more")
    return f"{described(named)}, and what it has under other addresses ({', '.join(also)})"


def _content(held: HeldContent) -> str:
    captures, records = counted(held.captures, "capture"), counted(held.records, "record")
    return f"{captures}, {records} and {counted(held.model_calls, 'model call')}"


@with_options(DownloadOptions)
def download(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="names or toxicity.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Get a pretrained model from its publisher. No other command downloads one.

    It goes into COLLECTOR_MODELS, or else your cache folder, and serves every workspace.

    Example: collector download names
    """
    with opened(workspace) as collection:
        downloads = collection.download(model, **options)
    for each in downloads:
        if as_json:
            print_json(each)
        else:
            when = "already" if each.was_there else "now"
            say(f"{each.model} ({each.language}, {each.licence} licence) is {when} in {each.folder}")
