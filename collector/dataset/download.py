"""One job's records as one file, which is written as it is read."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice, starmap

from collector.dataset.conversations import UNNAMED
from collector.dataset.formats import json_line
from collector.dataset.rights import Forbidden, Granted, Rights
from collector.dataset.row_maker import RowMaker
from collector.dataset.rows import DatasetRow
from collector.dataset.source import find_source
from collector.errors import CollectorError, UsageError
from collector.ledger.codec import digest
from collector.ledger.events import Event, Exported, ExportHolds, ExtractionStarted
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

MOST_COUNTED = 2000  # records that can be judged before a download begins, with no wait to speak of
_BATCH = 400
_FIRST_COLUMNS = ("id", "url", "identity", "sha256", "status")
_REQUESTS_IN_AN_EVENT = 5000


@dataclass(frozen=True)
class RecordsDownload:
    name: str  # for the file. It says if records are left out, since a browser shows no header.
    rows: int | None  # this and `left_out` are None if it was not counted first
    left_out: dict[str, int] | None  # the records that match and may not be passed on, by reason
    lines: Generator[str, None, None]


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
    workspace: Workspace,
    job: str,
    kind: str,
    search: RecordSearch,
    query: RecordQuery,
    by: str,
    *,
    counted: bool = False,
) -> RecordsDownload:
    """Return the records that match as a file to hand on.

    The ledger holds each row's page before the row leaves, so that `withdraw` can name the download. Only a
    small or a `counted` one is judged whole before its first line, and so knows what it leaves out.
    """
    if kind not in ("csv", "jsonl"):
        raise UsageError(f"{kind!r} is no kind of file for records: choose csv or jsonl")
    download = _Download(workspace, job, search, query, by)
    return download.counted(kind) if counted or download.total <= MOST_COUNTED else download.streamed(kind)


class _Download:
    def __init__(
        self, workspace: Workspace, job: str, search: RecordSearch, query: RecordQuery, by: str
    ) -> None:
        self._workspace, self._job, self._by = workspace, job, by
        self._source = source = find_source(workspace, [job])
        [part] = source.parts
        if part.policy.needs_export:
            raise UsageError(
                "this job's policy masks names or drops sensitive rows, so make an export instead"
            )
        self._extraction = part.extraction
        self._read: Callable[[View], Iterator[Record]] = source.records
        with workspace.read() as ledger:
            self._withdrawals, self.total = every_withdrawal(ledger), source.size(ledger)
            if any(query.model_dump().values()) or self.total <= MOST_COUNTED:  # a search reads every record
                matches = search.matches(View(workspace, ledger), part.extraction, query)
                self._read, self.total = matches.read, len(matches.ids)
        self._key = digest(part.extraction.id, query.model_dump())

    def counted(self, kind: str) -> RecordsDownload:
        """Judge and log all the records, and then return the file."""
        granted: dict[str, Granted] = {}
        requests: set[str] = set()
        left_out: Counter[str] = Counter()

        def released() -> Iterator[DatasetRow]:
            with self._view() as view:
                maker = RowMaker(view, self._source)
                for record, verdict in self._judged(view, maker):
                    if isinstance(verdict, Granted):
                        granted[record.id] = verdict
                        requests.add(record.request)
                    else:
                        left_out[verdict.reason] += 1
                yield from (
                    maker.row(each, granted[each.id]) for each in self._read(view) if each.id in granted
                )

        rest = released()
        first = list(islice(rest, 1))  # this judges them all, and raises any fault before the file begins
        lines = self._lines(kind, chain(first, rest))
        share = f"-{len(granted)}-of-{len(granted) + left_out.total()}" if left_out else ""
        name = f"records-{self._job}{share}.{kind}"
        export = hashlib.sha256(" ".join(sorted(requests)).encode()).hexdigest()[:24]
        holds = export_holds(export, sorted(requests - self._held(export)))
        self._log(self._event(export, name, len(granted)), *holds)
        sign_checkpoint(self._workspace)
        return RecordsDownload(name, len(granted), dict(left_out), lines)

    def streamed(self, kind: str) -> RecordsDownload:
        """Return a file whose records are judged and logged a batch at a time, as it is read."""

        def released() -> Iterator[DatasetRow]:
            held = self._held(self._key)
            with self._view() as view, ExitStack() as stack:
                maker = RowMaker(view, self._source)
                judged = stack.enter_context(closing(self._judged(view, maker)))  # it has a cursor open
                while some := list(islice(judged, _BATCH)):
                    batch = [(record, verdict) for record, verdict in some if isinstance(verdict, Granted)]
                    new = {record.request for record, _ in batch} - held
                    self._log(*export_holds(self._key, sorted(new)))
                    held |= new
                    yield from starmap(maker.row, batch)
            sign_checkpoint(self._workspace)

        name = f"records-{self._job}-up-to-{self.total}.{kind}"
        self._log(self._event(self._key, name, self.total))
        return RecordsDownload(name, None, None, self._lines(kind, released()))

    def _judged(
        self, view: View, maker: RowMaker
    ) -> Generator[tuple[Record, Granted | Forbidden], None, None]:
        for record, verdict in Rights(view).judged(self._read(view)):
            is_unmasked = isinstance(verdict, Granted) and maker.conversations.shows_unknown_posters(record)
            yield record, Forbidden(UNNAMED) if is_unmasked else verdict

    @contextmanager
    def _view(self) -> Iterator[View]:
        with self._workspace.read() as ledger:
            yield View(self._workspace, ledger, Audience.PIPELINE, makes_rows=True)

    def _lines(self, kind: str, rows: Iterator[DatasetRow]) -> Generator[str, None, None]:
        if kind == "csv":
            return _as_csv(self._workspace, self._extraction, rows, (*_FIRST_COLUMNS, "licence", "withheld"))
        return (json_line(row).decode() for row in rows)

    def _held(self, export: str) -> set[str]:
        """Return the requests that are logged under this id. Like downloads share one, and so one list."""
        with self._workspace.read() as ledger:
            return {request for part in ledger.about(ExportHolds, export) for request in part.requests}

    def _event(self, export: str, name: str, rows: int) -> Exported:
        return Exported(id=export, folder=name, jobs=(self._job,), rows=rows, files={}, by=self._by)

    def _log(self, *events: Event) -> None:
        with self._workspace.write() as transaction:
            if every_withdrawal(transaction) != self._withdrawals:
                raise CollectorError("something was withdrawn just now: download the records again")
            transaction.log(*events)


def export_holds(export: str, requests: Iterable[str]) -> Iterator[ExportHolds]:
    """Yield the events that say which pages an export or a download holds."""
    rest = iter(requests)
    while some := tuple(islice(rest, _REQUESTS_IN_AN_EVENT)):
        yield ExportHolds(id=export, requests=some)


def _label(row: DatasetRow | Record, name: str) -> Json:
    label = (row.labels or {}).get(name)
    return label and label.value


def _as_csv(
    workspace: Workspace, made: ExtractionStarted, rows: Iterable[DatasetRow | Record], own: tuple[str, ...]
) -> Generator[str, None, None]:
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
