"""The commands that review, label and diagnose records: `review`, `classify` and `diagnose`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collector.cli.options import (
    DEFAULT_WORKSPACE,
    INCOMPLETE,
    JobArgument,
    JobsArgument,
    JsonOption,
    WorkspaceOption,
    with_options,
)
from collector.cli.output import command_line, opened, print_json, print_table, say, tallied
from collector.options.labels import ClassifyOptions, DiagnoseOptions, SampleOptions, ScoreOptions
from collector.text import counted

if TYPE_CHECKING:
    from collector.results import ClassifyReport, Score

_SUSPECTS_SHOWN = 10
_MOST_SHOWN = 20

_IN_TOOL = {
    "label-studio": "Make a project with {} as its labelling interface, import {}, and export as JSON.",
    "doccano": "In a text classification project, import {} as labels and {} as data. Export as JSONL.",
}

review = typer.Typer(
    help="Measure accuracy or label: draw a sample, then score it.\n\nExample: collector review sample",
    no_args_is_help=True,
)


@review.command()
@with_options(SampleOptions)
def sample(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The sheet to write.")] = Path("review.csv"),
    jobs: JobsArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write a sheet of sampled values for labellers.

    Each value stands beside its quote and its field's rule.

    Example: collector review sample review.csv --size 100
    """
    by, form = options["by"], options["format"].lower()
    with opened(workspace) as collection:
        drawn = collection.review_sample(file, jobs or (), **options)
    if as_json:
        print_json(drawn)
        return
    say(
        f"Wrote {counted(drawn.values, 'value')} to {file}: "
        f"{drawn.records:,} of {counted(drawn.population, 'record')}, "
        f"from {drawn.groups_sampled:,} of {counted(drawn.groups, 'group')} by {by}."
    )
    if drawn.gold or drawn.attention_checks:
        gold, attention = (
            counted(drawn.gold, "gold question"),
            counted(drawn.attention_checks, "attention check"),
        )
        say(f"Mixed in: {gold} and {attention}. Keep {options['round']} from the labellers.")
    if drawn.guidelines:
        say(f"Their guidelines, version {drawn.guidelines}, are in {drawn.beside[-1]}.")
    filled = "EXPORT" if form in _IN_TOOL else str(file)
    if form in _IN_TOOL:
        say(_IN_TOOL[form].format(drawn.beside[0], file))
    else:
        say("Give each labeller a copy, to fill in under verdict.")
        if drawn.labels:
            say("For a label they write one of its rule's answers, or ? if unsure.")
        say("For a value they write correct, wrong or ambiguous, and any correction, or (none).")
    say("Then, naming every filled file:")
    say(f"  {command_line('review', 'score', filled, '--labelled-by', 'people', workspace=workspace)}")


@review.command()
@with_options(ScoreOptions)
def score(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="The filled sheets, or a tool's export.")
    ],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Give the accuracy and agreement of filled sheets.

    Settled corrections and labels are logged for later exports.

    Example: collector review score first.csv second.csv --labelled-by people
    """
    with opened(workspace) as collection:
        result = collection.review_score(files, **options)
    if as_json:
        print_json(result)
    else:
        _print_score(result, options.get("disagreements"))


def _print_score(result: Score, sheet: Path | None) -> None:
    logged = result.logged
    say(f"{counted(len(result.labels), 'value')} of {counted(logged.records, 'record')}. {result.method}")
    for header, rows in result.tables:
        say()
        print_table([name.upper() for name in header], rows)
    say(f"\n{result.caveats}")
    if contested := [label for label in result.labels if label.contested]:
        where = f"They are in {sheet}" if sheet else "--disagreements FILE writes them as a sheet"
        say(
            f"\n{counted(len(contested), 'disagreement')}. {where}; pass it back, filled in, "
            "with --adjudicated."
        )
        shown = (
            (x.item, x.field, x.outcome, " / ".join(a[:40] for a in x.answers.values()))
            for x in contested[:_MOST_SHOWN]
        )
        print_table(("ITEM", "FIELD", "MAJORITY", "ANSWERS"), shown)
    say()
    if result.withdrawn:
        say(f"Left out because they were withdrawn: {counted(result.withdrawn, 'record')}.")
    if result.sample.pilot:
        say("This was a pilot, so nothing is kept. Reword the guidelines where the labellers differ.")
        return
    if logged.fields:
        settled = counted(result.corrections, "correction")
        say(f"{settled} settled. Later exports use them, and report this score.")
    for name, kept in result.labels_kept.items():
        answered = counted(sum(label.field == name for label in result.labels), "label")
        say(f"{name}: {kept:,} of {answered} kept. `collector classify {name}` learns from them.")
    if logged.labelled_by is None:
        say("The datasheet cannot say who labelled: score again with --labelled-by people, or model.")


@with_options(ClassifyOptions)
def classify(
    field: Annotated[str, typer.Argument(metavar="FIELD", help="The label's name, such as kind or quality.")],
    job: JobArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Learn a label or a score from people, rules or a model, and give it to every record.

    Labels from review rounds and earlier files always teach too.

    Example: collector classify kind --labels labels.csv
    """
    with opened(workspace) as collection:
        report = collection.classify(field, job, **options)
    if as_json:
        print_json(report)
    else:
        _print_classified(report)
    if report.stopped:
        raise typer.Exit(INCOMPLETE)


def _print_classified(report: ClassifyReport) -> None:
    if report.rules:
        rows = (
            (
                rule.name,
                rule.label,
                f"{rule.votes:,} ({rule.coverage:.0%})",
                f"{rule.conflicts:,}",
                "unknown" if rule.accuracy is None else f"{rule.accuracy:.0%} of {rule.checked:,}",
            )
            for rule in report.rules
        )
        print_table(("RULE", "LABEL", "VOTES", "CONFLICTS", "AGREES WITH PEOPLE"), rows)
        say()
    say(f"{counted(report.records, 'record')} now have {report.field}, by {tallied(report.by)}.")
    if report.values:
        say(f"Values: {tallied(report.values)}.")
    say(report.finding)
    if report.guesses_added:
        say(f"{report.guesses_added:,} confident guesses also taught it, as that raised its accuracy.")
    if report.model_calls:
        say(f"{counted(report.model_calls, 'model call')} cost ${report.dollars:.4f}.")
    for remark in report.notes:
        say(remark)
    if report.stopped:
        say(f"The model did not finish its sample: {report.stopped}. Then run this again.")


@with_options(DiagnoseOptions)
def diagnose(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An export, in JSON Lines or Parquet.")],
    label: Annotated[
        str, typer.Option("--label", metavar="FIELD", help="A label, or a field of the schema.")
    ],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Find out whether a dataset is enough to learn a label from, and what else would be learned.

    Example: collector diagnose dataset --label kind --html diagnosis.html
    """
    with opened(workspace) as collection:
        diagnosis = collection.diagnose(folder, label, **options)
    if as_json:
        print_json(diagnosis)
        return
    for question, answer in diagnosis.findings.items():
        say(f"{question}\n  {answer}\n")
    if suspects := diagnosis.suspects[:_SUSPECTS_SHOWN]:
        rows = ((each.id, each.label, each.suggested, each.url) for each in suspects)
        print_table(("SUSPECT", "LABEL", "SUGGESTED", "URL"), rows)
    if more := len(diagnosis.suspects) - len(suspects):
        say(f"and {more:,} more, which --json and --html list")
    if html := options.get("html"):
        say(f"Wrote {html}")
