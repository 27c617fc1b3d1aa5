"""The `trace` command, and printing a record with its evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collector.cli.options import DEFAULT_WORKSPACE, JsonOption, WorkspaceOption
from collector.cli.output import as_text, opened, print_json, say, shortened
from collector.errors import UsageError
from collector.values import Json, leaves

if TYPE_CHECKING:
    from collector.results import Evidence, Mention, Provenance, Record, Trace

_WIDTH = 160
_JUDGED = "judged by the model"
_OWN_ACCOUNT = (
    "\nThis is the bundle's own account. `collector audit` checks it, and can hold it to a checkpoint."
)
_DATASET = {
    "holds": "its files are the ones that were logged, and that export drew on this capture",
    "changed": "these files are missing, or are not the ones that were logged: ",
    "other-pages": "that export did not draw on this capture, so the record is not one of its rows",
    "not-logged": "cannot tell: the bundle has no such export. Ask for a whole bundle that was made after it",
}


def trace(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A record's id, or its start.")],
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE.wacz", help="Look in this bundle, with no workspace.")
    ] = None,
    dataset: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also check this export against the bundle.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Follow one record back to its evidence.

    It shows the quotes, capture, verdict and policy, and checks each hash.

    Example: collector trace 3f9a1c
    """
    if dataset and not bundle:
        raise UsageError("--dataset needs --bundle FILE.wacz")
    if not bundle and not workspace.is_dir() and (near := next(Path().glob("*.wacz"), None)):
        raise UsageError(f"there is no workspace at {workspace}. To look in a bundle, add --bundle {near}")
    with opened(workspace) as collection:
        found = (
            collection.trace_in_bundle(record, bundle, dataset=dataset)
            if bundle
            else collection.trace(record)
        )
    (print_json if as_json else _print_trace)(found)
    raise typer.Exit(found.exit_status)


def _print_trace(found: Trace) -> None:
    record, fit = found.record, found.dataset
    status = f" ({record.status})" if record else ""
    say(f"Record {found.id}{status} from {found.url}")
    _print_sections(
        {
            **(_contents(record) if record else {}),
            "Corrected by reviewers": (f"{name} = {_short(to)}" for name, to in found.corrections.items()),
            "Warnings": _warnings(found),
            "Dataset": [_DATASET[fit.state] + ", ".join(fit.changed)] if fit else [],
            "Extraction": _extraction(found),
            "Capture": _capture(found),
            "The agent's route": _route(found),
            "Permission": _permission(found),
        }
    )
    if record is None:
        say(_OWN_ACCOUNT)


def _contents(record: Record) -> dict[str, Iterable[str]]:
    return {
        "Values": _values(record),
        "Rejected": (f"{_mention(rejection)}: {rejection.reason}" for rejection in record.rejected),
        "Caught by the completeness pass": map(_mention, record.omissions),
        "Conflicts": map(_mention, record.conflicts),
        "Agreement": _agreement(record),
        "Sponsored, kept apart": (f"{part.disclosure}: {_short(part.text)}" for part in record.sponsored),
    }


def _warnings(found: Trace) -> Iterator[str]:
    if record := found.record:
        yield from (*record.errors, *record.problems, *(flag for flag in record.flags if flag != "picture"))
    if found.withdrawn:
        yield "it has been withdrawn since: do not use or pass on its row"
    if found.redacted:
        yield "one of its events is a redacted copy, for which no checkpoint vouches"


def _print_sections(sections: Mapping[str, Iterable[str]]) -> None:
    for title, lines in sections.items():
        for number, line in enumerate(lines):
            say(f"  {line}" if number else f"\n{title}\n  {line}")


def _short(value: Json) -> str:
    return shortened(as_text(value), _WIDTH)


def _mention(mention: Mention) -> str:
    quoting = f', quoting "{_short(mention.quote)}"' if mention.quote else ""
    return f"{mention.field} = {_short(mention.value)}{quoting}"


def _values(record: Record) -> Iterator[str]:
    for path, value in leaves(record.data):
        if evidence := record.evidence.get(path):
            yield f"{path} = {_short(value)}"
            yield f"    {_place(evidence)}" + (f': "{_short(evidence.quote)}"' if evidence.quote else "")
    yield from (f"{name}: {state}" for name, state in record.fields.items() if state != "found")


def _place(evidence: Evidence) -> str:
    runs = [
        [block for _, block in run] for _, run in groupby(enumerate(evidence.blocks), lambda p: p[1] - p[0])
    ]
    blocks = " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    places = {
        "blocks" if len(evidence.blocks) > 1 else "block": blocks,
        "metadata": evidence.metadata_key,
        "at": evidence.json_path,
        "in": evidence.json_in,
        "page": evidence.pdf_page,
        "table": evidence.table,
        "row": evidence.row,
        "column": f"{evidence.column} ({evidence.heading})" if evidence.heading else evidence.column,
        "marked": evidence.sponsored,
    }
    method = _JUDGED if evidence.method == "judged" else evidence.method
    named = (f"{name} {place}" for name, place in places.items() if place)
    return ", ".join([method, *named, *(["read by OCR"] if evidence.ocr else [])])


def _agreement(record: Record) -> Iterator[str]:
    for name, agreement in record.agreement.items():
        others = "; ".join(f"{_short(other.value)} ({other.runs})" for other in agreement.others)
        yield f"{name}: {agreement.share:.0%}" + (f", outvoted: {others}" if others else "")


def _made_by(made_by: Provenance) -> Iterator[str]:
    yield f"schema {made_by.schema} ({made_by.schema_sha256[:12]}), converter {made_by.converter}"
    if made_by.extractor:
        yield f"extractor {made_by.extractor} ({(made_by.extractor_sha256 or '')[:12]})"
    else:
        yield f"model {made_by.model}, prompt {made_by.prompt}" if made_by.model else "the embedded extractor"


def _extraction(found: Trace) -> Iterator[str]:
    if found.made_by:
        yield from _made_by(found.made_by)
    for call in found.calls:
        tokens = f"{call.input_tokens:,} tokens in, {call.output_tokens:,} out"
        server = f" to {call.server}" if call.server else ""
        yield f"{call.purpose} call {call.id}{server}: {call.outcome}, {tokens}, ${call.dollars:.4f}"
    if found.conversion:
        yield f"converted text in warc/{found.conversion.file} at offset {found.conversion.offset}"


def _capture(found: Trace) -> Iterator[str]:
    yield f"HTTP {found.status} at {found.fetched}, as {found.identity}, in job {found.job}"
    if found.capture is None:
        yield f"sha256 {found.sha256}"
        yield "the bundle has the page's hash alone"
    else:
        yield f"sha256 {found.sha256}, checked against the archive"
        file = f"warc/{found.capture.file}" if found.record else "the page is in the bundle's archive"
        yield f"{file} at offset {found.capture.offset}"
    if len(found.route) > 1 and found.goal is None:
        yield f"reached by {' -> '.join(step.url for step in found.route)}"


def _route(found: Trace) -> Iterator[str]:
    if found.goal is None:
        return
    yield f"goal: {found.goal}"
    yield f"seed {found.route[0].url}"
    for step in found.route[1:]:
        if picked := step.picked:
            yield f"step {picked.step} followed {picked.link}"
            yield f'    the model\'s stated reason: "{picked.reason}"'
        else:
            yield f"redirected to {step.url}"


def _permission(found: Trace) -> Iterator[str]:
    if found.imported_from:
        crawl = f", crawl {found.crawl}" if found.crawl else ""
        yield f"copied from {found.imported_from}{crawl}; another tool made the request"
    if verdict := found.verdict:
        rule = f"line {verdict.line}, {verdict.rule}" if verdict.rule else "no rule applies"
        yield f"robots.txt {'allows' if verdict.allowed else 'disallows'} {verdict.token}: {rule}"
    for signal in dict.fromkeys((*found.signals, *found.waived)):
        yield f"{signal.name}: {signal.value} ({signal.source})" + (
            ", waived" if signal in found.waived else ""
        )
    for stage, sha256 in (("fetched", found.fetched_under), ("extracted", found.extracted_under)):
        if sha256:
            policy = found.policies.get(sha256)
            named = f"{policy['name']}, for {policy['purpose']} " if policy else ""
            yield f"{stage} under policy {named}({sha256[:12]})"
