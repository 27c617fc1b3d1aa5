"""The commands that make and show records: `records`, `replay` and `learn`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    EstimateOption,
    JobArgument,
    JsonOption,
    WorkspaceOption,
    named_policy,
    with_options,
)
from collector.cli.output import (
    as_text,
    command_line,
    note,
    opened,
    print_json,
    print_table,
    say,
    shortened,
)
from collector.cli.report import print_estimate, print_report, shortfall_lines
from collector.errors import UsageError
from collector.options.extract import LearnOptions, ReplayOptions
from collector.options.selection import RecordQuery
from collector.text import changed_words, counted

if TYPE_CHECKING:
    from collector.collection import Collection
    from collector.results import (
        Change,
        LearningReport,
        Record,
        TemplateFit,
    )

_FIRST_COLUMNS = ("id", "url", "identity", "sha256", "status")
_TABLE_WIDTH = 36
_MOST_UNUSED = 20


@with_options(RecordQuery)
def records(
    job: JobArgument = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what changed since the extraction or job before.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a column for each field.")] = False,
    keep_personal: Annotated[
        bool, typer.Option("--keep-personal", help="With --csv, leave personal details and names unmasked.")
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show the records of a job's latest extraction. The table shortens values; --json and --csv do not.

    Example: collector records --search "teapot moss" --sort -price --csv > records.csv
    """
    from msgspec.structs import asdict

    from collector.queries import Queries

    if as_csv and (as_json or diff):
        raise UsageError("--csv cannot go with --json or --diff")
    query = RecordQuery(**options)
    if diff and not query.is_everything:
        raise UsageError("--diff shows every change, so it takes no search, filter or order")
    with opened(workspace) as collection:
        stands = collection.standing(job)
        job = stands.job
        if stands.extraction == "none":
            note(f"Job {job} has no records yet.")
        elif as_json and diff:
            for change in collection.changes(job):
                print_json(change)
        elif as_json:
            for record in collection.records(job, **options):
                print_json(dict.fromkeys(_FIRST_COLUMNS) | asdict(record))
        elif diff:
            made = collection.extraction(job)
            nothing = "No record changed, among the pages that were read."
            if made is None or made.is_first:
                nothing = "This is the job's first extraction."
            elif made.since and not stands.complete:
                nothing = "What changed is not known, as not every page could be read."
            _print_changes(collection.changes(job), nothing)
        elif as_csv:
            for line in Queries(collection).records_csv(job, query, keep_personal=keep_personal):
                print(line, end="")
        else:
            _print_records(collection.records(job, **options))
    if stands.state == "running":
        note("The job is running, so more records may follow.")
        return
    for line in shortfall_lines(stands.records_lack, workspace):
        note(line)


def _with_fields(found: Iterator[Record]) -> tuple[list[str], Iterable[Record]]:
    """Return the columns and the records. Each record names all the schema's fields, so the first will do."""
    first = next(found, None)
    return (list(first.fields), chain([first], found)) if first else ([], ())


def _print_records(found: Iterator[Record]) -> None:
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


def _print_changes(changes: Iterable[Change], nothing: str) -> None:
    change = None
    for change in changes:
        before, after = change.status
        status = f"{before} -> {after}" if before and after and before != after else after or before
        say(f"{change.kind} {change.after or change.before} ({status}) {change.url}")
        for name, values in change.fields.items():
            old, new = map(as_text, values)
            for sign, text in zip("-+", changed_words(old, new), strict=True):
                if text:
                    say(f"  {sign} {name}: {text}")
    if change is None:
        say(nothing)


@with_options(ReplayOptions)
def replay(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="JOB or ARCHIVE", help="A job (default: the latest), or WARC and WACZ files or URLs."
        ),
    ] = None,
    estimate: EstimateOption = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Extract again from the archive, and say what changed.

    No site is asked. A job keeps its settings unless told otherwise.
    Other tools' archives, on disk or at a URL, become a job of their own.

    Example: collector replay --schema product
    """
    # Archives start a job of their own.
    if any("://" in source or Path(source).exists() for source in sources or ()):
        named_policy(options.get("policy"))
    with opened(workspace) as collection:
        if estimate:
            print_estimate(collection.estimate(_one_job(sources), **options), as_json=as_json)
            return
        report = collection.replay(sources, **options)
        try:
            print_report(report, workspace, as_json=as_json)
        finally:  # an incomplete report ends the command
            if not as_json:
                _print_change_counts(collection, report.job, workspace)


def _one_job(sources: list[str] | None) -> str | None:
    if sources and (len(sources) > 1 or "://" in sources[0] or Path(sources[0]).is_file()):
        raise UsageError("--estimate prices a job: replay the archives without a model first, which is free")
    return sources[0] if sources else None


def _print_change_counts(collection: Collection, job: str, workspace: Path) -> None:
    made = collection.extraction(job)
    if made is None or made.is_first:
        return
    kinds: Counter[str] = Counter()
    fields: Counter[str] = Counter()
    for change in collection.changes(job):
        kinds[change.kind] += 1
        fields.update(list(change.fields) if change.kind == "changed" else ())
    since = f"job {made.since}" if made.since else "the last extraction"
    if not kinds:
        if not made.since:  # a refresh that read nothing has no changes either
            say("No record changed since the last extraction.")
        return
    tally = ", ".join(f"{counted(count, 'record')} {kind}" for kind, count in kinds.most_common())
    most = ", ".join(f"{name} in {count:,}" for name, count in fields.most_common(8))
    say(f"Since {since}: {tally}" + (f" ({most})." if most else "."))
    say(f"To see how: {command_line('records', job, '--diff', workspace=workspace)}")


@with_options(LearnOptions, without=("completeness", "runs", "batch", "learn", "sample"))
def learn(
    job: JobArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Learn from a few examples how to extract a whole site with no model.

    Example: collector learn --schema schema.yaml --examples three.csv --out learned.yaml
    """
    with opened(workspace) as collection:
        report = collection.learn(job, **options)
    if as_json:
        print_json(report)
    else:
        _print_learning(report, workspace)
    if report.stopped or report.contradicted:
        raise typer.Exit(INCOMPLETE)


def _print_learning(report: LearningReport, workspace: Path) -> None:
    say(
        f"Learned {counted(len(report.templates), 'template')} from {report.teacher}. "
        f"The rules cover {report.pages - report.unknown_pages:,} of {counted(report.pages, 'page')}."
    )
    if fit := report.repair:
        say(f"{fit.agreed:,} of {counted(fit.pages, 'page')} agree wholly with their last good records.")
        for one in fit.differences:
            before, after = changed_words(as_text(one.before), as_text(one.after), 80)
            say(f"  {one.url} {one.field}: {before}, now {after or 'nothing'}")
    for template in report.templates:
        _print_template(template)
    if report.ignored:
        say(f"\nPassed over (it has its own selector, or cannot be learned): {', '.join(report.ignored)}.")
    if report.unused:
        say("\nThese did not teach:")
    for each in report.unused[:_MOST_UNUSED]:
        nearest = f". Nearest: {each.nearest!r}" if each.nearest else ""
        say(f"  {each.url}{f' {each.field}' if each.field else ''}: {each.reason}{nearest}")
    if len(report.unused) > _MOST_UNUSED:
        say(f"  and {len(report.unused) - _MOST_UNUSED:,} more, which --json lists")
    if report.label_next:
        say("\nMost useful to label next:")
    for page in report.label_next:
        say(f"  {page.url}: {page.reason}")
    if report.spot_check:
        agreed, checked = report.spot_check
        say(f"\n{counted(report.model_calls, 'model call')} cost ${report.dollars:.4f}.")
        say(f"In a spot check, the rules and the model agreed on {agreed:,} of {counted(checked, 'value')}.")
    if report.stopped:
        say(f"The model stopped before it had taught every template: {report.stopped}")
    if report.preview.lost:
        lost, pages = counted(report.preview.lost, "value"), counted(report.preview.pages, "page")
        say(f"\nOn the {pages} checked, the job's records have {lost} that these rules do not give.")
    apply = command_line("replay", report.job, "--schema", report.schema_file, workspace=workspace)
    say(f"\nTo extract with them: {apply}")


def _print_template(template: TemplateFit) -> None:
    pages, examples = counted(template.pages, "page"), counted(template.examples, "example")
    say(f"\n{pages} like {template.url}, from {examples}:")
    rows = []
    for each in template.fields:
        tried = each.right + each.wrong + each.unanswered
        held_out = f"{each.right} of {tried} right" + (f", {each.wrong} wrong" if each.wrong else "")
        filled = f"{100 * each.filled // (template.records or 1)}%"
        rows.append(
            (each.field, each.rules or "none", filled, each.disputed, held_out if tried else "too few")
        )
    print_table(("field", "rules", "filled", "disputed", "examples held out"), rows)
