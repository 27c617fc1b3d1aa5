"""One job's records as one file, which is written as it is read."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from collector.dataset.formats import json_line
from collector.dataset.rights import Granted, Rights
from collector.dataset.row_maker import RowMaker
from collector.dataset.rows import DatasetRow
from collector.dataset.source import find_source
from collector.errors import CollectorError, UsageError
from collector.ledger.events import Exported, ExportHolds, ExtractionStarted
from collector.ledger.records import Record
from collector.options.selection import RecordQuery
from collector.text import CELL_UNITS, csv_lines, printable, spreadsheet_cell, value_cells
from collector.values import Json
from collector.workspace import records
from collector.workspace.checkpoints import sign_checkpoint
from collector.workspace.core import Workspace
from collector.workspace.labels import labels_in
from collector.workspace.records import schema_with_hash
from collector.workspace.search import RecordSearch, read_matches
from collector.workspace.view import Audience, View
from collector.workspace.withdrawals import every_withdrawal

_FIRST_COLUMNS = ("id", "url", "identity", "sha256", "status")
_REQUESTS_IN_AN_EVENT = 5000


@dataclass(frozen=True)
class RecordsDownload:
    name: str  # for the file. It says if records are left out, since a browser shows no header.
    rows: int
    left_out: dict[str, int]  # the records that match and may not be passed on, by reason
    lines: Iterator[str]


def records_csv(workspace: Workspace, job: str, query: RecordQuery) -> Iterator[str]:
    """Return the lines of a CSV file of a job's records that match, as the view shows them."""
    with workspace.read() as ledger:
        if (made := records.current_extraction(ledger, job)) is None:
            raise UsageError(f"job {job} has no records")
    rest = read_matches(workspace, job, query)
    found = chain(
        list(islice(rest, 1)), rest
    )  # so that a fault in the query is raised before the file begins
    return _as_csv(workspace, made, found, _FIRST_COLUMNS)


def download_records(
    workspace: Workspace, job: str, kind: str, search: RecordSearch, query: RecordQuery, by: str
) -> RecordsDownload:
    """Return the records that match as a file to hand on.

    It is judged and logged before its first line, so that `withdraw` can name it.
    """
    if kind not in ("csv", "jsonl"):
        raise UsageError(f"{kind!r} is no kind of file for records: choose csv or jsonl")
    source = find_source(workspace, [job])
    [part] = source.parts
    if part.policy.mask_names_from != "never" or part.policy.drop_sensitive:
        # Both drop rows, and only an export can say which.
        raise UsageError("this job's policy masks names or drops sensitive rows, so make an export instead")
    granted: dict[str, Granted] = {}
    requests: set[str] = set()
    left_out: Counter[str] = Counter()
    with workspace.read() as ledger:
        view, withdrawals = (
            View(workspace, ledger, Audience.PIPELINE, makes_rows=True),
            every_withdrawal(ledger),
        )
        matches = search.matches(View(workspace, ledger), part.extraction, query)
        for record, verdict in Rights(view).judged(matches.read(view)):
            if isinstance(verdict, Granted):
                granted[record.id] = verdict
                requests.add(record.request)
            else:
                left_out[verdict.reason] += 1

    def released() -> Iterator[DatasetRow]:
        with workspace.read() as ledger:
            view = View(workspace, ledger, Audience.PIPELINE, makes_rows=True)
            maker = RowMaker(view, source)
            for record in matches.read(view):
                if record.id in granted:
                    yield maker.row(record, granted[record.id])

    rest = released()
    rows = chain(list(islice(rest, 1)), rest)  # so that a fault is raised before the file begins
    if kind == "csv":
        lines = _as_csv(workspace, part.extraction, rows, (*_FIRST_COLUMNS, "licence", "withheld"))
    else:
        lines = (json_line(row).decode() for row in rows)
    share = f"-{len(granted)}-of-{len(matches.ids)}" if left_out else ""
    download = RecordsDownload(f"records-{job}{share}.{kind}", len(granted), dict(left_out), lines)
    _log(workspace, job, download, sorted(requests), by, withdrawals)
    return download


def export_holds(export: str, requests: Sequence[str]) -> Iterator[ExportHolds]:
    for start in range(0, len(requests), _REQUESTS_IN_AN_EVENT):
        yield ExportHolds(id=export, requests=tuple(requests[start : start + _REQUESTS_IN_AN_EVENT]))


def _log(
    workspace: Workspace,
    job: str,
    download: RecordsDownload,
    requests: list[str],
    by: str,
    withdrawals: tuple[bytes, ...],
) -> None:
    """Log a download. Those of the same pages share an id, so that their list is logged only once."""
    export = hashlib.sha256(" ".join(requests).encode()).hexdigest()[:24]
    with workspace.write() as transaction:
        if every_withdrawal(transaction) != withdrawals:
            raise CollectorError("something was withdrawn just now: download the records again")
        holds = () if transaction.find(ExportHolds, export) else export_holds(export, requests)
        transaction.log(
            Exported(id=export, folder=download.name, jobs=(job,), rows=download.rows, files={}, by=by),
            *holds,
        )
    sign_checkpoint(workspace)


def _label(row: DatasetRow | Record, name: str) -> Json:
    label = (row.labels or {}).get(name)
    return label and label.value


def _as_csv(
    workspace: Workspace, made: ExtractionStarted, rows: Iterable[DatasetRow | Record], own: tuple[str, ...]
) -> Iterator[str]:
    """Return the rows as lines of CSV. `own` are the columns that come before the schema's."""
    with workspace.read() as ledger:
        fields = schema_with_hash(ledger, made.job, made.made_by.schema_sha256).definition["properties"]
        widths, labelled = dict.fromkeys(fields, 1), labels_in(ledger, [made.id])
        for record in View(workspace, ledger).longest_records(
            made.id, CELL_UNITS // 6
        ):  # an escape takes six
            for name, value in record.data.items():
                widths[name] = max(widths[name], len(value_cells(value)))
    names = (
        *own,
        *(f"data.{name}" if name in own else name for name in fields),
        *(f"labels.{name}" for name in labelled),
    )
    cells = (
        [
            *([_own_cell(getattr(row, name))] for name in own),
            *(value_cells(row.data.get(name)) for name in fields),
            *(value_cells(_label(row, name)) for name in labelled),
        ]
        for row in rows
    )
    return csv_lines(names, [*[1] * len(own), *widths.values(), *[1] * len(labelled)], cells)


def _own_cell(value: str | list[str]) -> str:
    return spreadsheet_cell(printable(value if isinstance(value, str) else ", ".join(value)))
