"""Draw a seeded sample of records for labellers, with a round's checks mixed in."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from collector.dataset.columns import Column, data_column
from collector.dataset.files import taking_turn
from collector.dataset.review.verdicts import ReviewFile
from collector.dataset.review.votes import UNSURE, VERDICTS
from collector.dataset.rights import Granted, Rights
from collector.dataset.row_maker import RowMaker
from collector.dataset.rows import Grouping, unfit_page
from collector.dataset.source import JobSelection, find_source
from collector.dataset.versions import Versions
from collector.errors import OptionError, UsageError
from collector.labels.review.checks import (
    ATTENTION,
    GOLD,
    GoldFinder,
    KnownAnswer,
    with_instruction,
    with_wrong_value,
)
from collector.labels.review.draw import Entry, certainty, in_turns, weights
from collector.labels.review.rounds import Round, RoundFile, RoundQuestion, item_of, load_round
from collector.labels.review.sheet import ITEM_PREFIX, SheetRow, row_of, sheet_row
from collector.labels.review.tools import files_for
from collector.ledger.codec import digest
from collector.ledger.events import Sampled, new_id
from collector.ledger.records import Record
from collector.options.labels import SampleOptions
from collector.output import refuse_existing, written_whole
from collector.values import OnProgress, Progress
from collector.workspace import labels
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.view import Audience, View

_SPARE = 20  # records beyond the sample and its checks, which lend the checks their wrong values


@dataclass(frozen=True)
class SampleReport:
    """What `review sample` drew, and the files that it wrote."""

    id: str
    file: str
    records: int
    values: int  # rows, with those of the checks
    population: int
    groups: int
    groups_sampled: int
    beside: tuple[str, ...] = ()  # the other files that were written
    guidelines: str | None = None  # their version
    labels: tuple[str, ...] = ()
    gold: int = 0
    attention_checks: int = 0


def sample(
    workspace: Workspace, file: Path, options: SampleOptions, *, report: OnProgress = lambda _: None
) -> SampleReport:
    """Write a sheet for labellers, from the records that hold a value and pass the rights gate."""
    source = find_source(workspace, options.jobs)
    refuse_existing(file)
    plan = load_round(options.round, data_column(source.schema)) if options.round else RoundFile()
    with taking_turn(workspace):
        with workspace.read() as ledger:
            drawing = _Drawing(workspace, ledger, source, plan, options)
            drawing.draw(report)
        event, checks = drawing.event(), drawing.checks
        if options.round or options.pilot or drawing.questions:
            kept = Round(drawing.questions, plan.guidelines, tuple(checks))
            event = replace(event, round=tuple(ReviewFile(workspace).add([kept, *checks.values()])))
        files = _files(file, options.format, event, drawing)
        # An earlier sheet of the same name may have left the very same guidelines.
        new = {
            path: data for path, data in files.items() if not (path.is_file() and path.read_bytes() == data)
        }
        for path in new:
            refuse_existing(path)
        with workspace.write() as transaction:  # first, so that no sheet is of a sample that was never logged
            transaction.log(event)
        for path, content in reversed(new.items()):  # the sheet last
            with written_whole(path, overwrite=False) as output:
                output.write(content)
    kinds = [check.kind for check in checks.values()]
    return SampleReport(
        id=event.id,
        file=str(file),
        records=len(drawing.drawn),
        values=sum(map(len, drawing.rows.values())),
        population=event.population,
        groups=len({entry.group for entry in drawing.entries}),
        groups_sampled=len({entry.group for entry in drawing.drawn}),
        beside=tuple(str(path) for path in files if path != file),
        guidelines=plan.version,
        labels=tuple(question.name for question in drawing.questions),
        gold=kinds.count(GOLD),
        attention_checks=kinds.count(ATTENTION),
    )


class _Drawing:
    def __init__(
        self,
        workspace: Workspace,
        ledger: Snapshot,
        source: JobSelection,
        plan: RoundFile,
        options: SampleOptions,
    ) -> None:
        self._ledger, self._source, self.plan, self._options = ledger, source, plan, options
        self._view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        self._maker, self._rights = RowMaker(self._view, source), Rights(self._view)
        self._grouping = Grouping(options.by, self._maker.data)
        self.fields = _fields(ledger, self._maker.data, plan, options.fields)
        self.questions = tuple(field for field in self.fields if isinstance(field, RoundQuestion))
        self.entries: list[Entry] = []  # the population, which holds no gold question
        self.drawn: list[Entry] = []
        self.rows: dict[str, list[SheetRow]] = {}  # by record
        self.checks: dict[str, KnownAnswer] = {}

    def draw(self, report: OnProgress) -> None:
        gold, options, wanted = self._read_entries(report), self._options, len(self.plan.attention)
        count = options.size + (wanted + _SPARE if wanted else 0)
        ranked = (
            heapq.nsmallest(count, self.entries)
            if options.least_certain
            else in_turns(self.entries, count, options.seed, {entry.group for entry, _ in gold})
        )
        if (size := min(options.size, len(ranked) - wanted)) < 1:
            raise UsageError("the round's checks leave no record to sample: ask for fewer")
        self.drawn, spare = sorted(ranked[:size]), ranked[size:]
        self.rows = {entry.record: self._rows_of(entry) for entry in self.drawn}
        self._add_attention_checks(spare)
        for entry, answers in gold:
            self._add_check(entry, GOLD, self._rows_of(entry), answers)

    def event(self) -> Sampled:
        options, parts = self._options, self._source.parts
        return Sampled(
            id=new_id(),
            method="least-certain" if options.least_certain else "stratified",
            by=options.by,
            seed=options.seed,
            jobs=tuple(part.job.id for part in parts),
            extractions=tuple(part.extraction.id for part in parts),
            population=len(self.entries),
            weights=weights(self.drawn, self.drawn if options.least_certain else self.entries),
            pilot=options.pilot,
            guidelines=self.plan.version,
        )

    def _read_entries(self, report: OnProgress) -> list[tuple[Entry, dict[str, str]]]:
        """List the records that may be drawn, and return the gold questions on the fields asked for."""
        options, book = self._options, labels.LabelBook(self._ledger)
        asked = [question.name for question in self.questions]
        gold = GoldFinder(self.plan, {field.name for field in self.fields})
        is_empty = True
        for record, granted in self._eligible(report):
            is_empty, as_gold = False, gold.about(record)
            sureness = certainty(record, asked, book) if options.least_certain and as_gold is None else 0
            if sureness is not None:
                draw = digest(options.seed, record.url, record.identity, record.sha256, record.position)
                entry = Entry(sureness, draw, record.id, self._group(record, granted), granted)
                (self.entries if as_gold is None else as_gold).append(entry)
        if is_empty:
            raise UsageError("there is nothing to review: no record holds a value and passes the rights gate")
        if options.least_certain and asked and not self.entries:
            raise UsageError(f"no record has a classifier's guess: run `collector classify {asked[0]}` first")
        return gold.found()

    def _eligible(self, report: OnProgress) -> Iterator[tuple[Record, Granted]]:
        ledger, source = self._ledger, self._source
        versions, many = Versions(self._view.workspace, ledger, source), source.schema.many_a_page
        for done, (record, granted) in enumerate(self._rights.judged(source.records(self._view))):
            report(Progress("Reading records", done))
            if not record.evidence or unfit_page(record, self._maker.data, keep_listings=many):
                continue
            if isinstance(granted, Granted) and versions.is_present(record):
                yield record, granted

    def _group(self, record: Record, granted: Granted) -> str:
        if self._grouping.name == "site":  # which needs no masking, the slow part
            return self._maker.site(record)
        return row_of(record, granted, self._maker, self._grouping)[1]

    def _rows_of(self, entry: Entry) -> list[SheetRow]:
        record = self._view.record(entry.record)
        row, group = row_of(record, entry.granted, self._maker, self._grouping)
        return [sheet_row(record.id, row, group, field) for field in self.fields]

    def _add_attention_checks(self, spare: Sequence[Entry]) -> None:
        """Turn the records that would have been drawn next into attention checks."""
        wordings, candidates = list(self.plan.attention), [(entry, self._rows_of(entry)) for entry in spare]
        # Values are lent from the end, by the records that are least likely to be on the sheet.
        lenders = [row for rows in (*self.rows.values(), *(rows for _, rows in candidates)) for row in rows]
        for entry, own in candidates:
            if not wordings:
                return
            rows, answers = (
                with_instruction(own, self.questions, wordings[-1])
                if self.questions
                else with_wrong_value(own, lenders)
            )
            if answers:
                wordings.pop()
                self._add_check(entry, ATTENTION, rows, answers)
        if wordings:
            raise UsageError("too few records have a quoted value that an attention check could replace")

    def _add_check(self, entry: Entry, kind: str, rows: list[SheetRow], answers: dict[str, str]) -> None:
        self.rows[entry.record] = rows
        self.checks[entry.record] = KnownAnswer(self._view.record(entry.record).request, kind, answers)


def _fields(
    ledger: Snapshot, data: Column, plan: RoundFile, names: Sequence[str]
) -> list[RoundQuestion | Column]:
    known: dict[str, RoundQuestion | Column] = {each.name: each for each in data.parts}
    known |= {each.name: each for each in plan.questions}
    labelled = [name for name in labels.label_fields(ledger) if name not in known]
    for name in names:
        if name in labelled and (choices := labels.choices(ledger, name)):
            known[name] = RoundQuestion(name, "", dict.fromkeys(choices, ""))
        elif name in labelled:
            raise OptionError(f"{name} is a score: give its scale in a round file, with `round`")
        elif name not in known:
            raise UsageError(
                f"there is no field {name!r}, only {', '.join(dict.fromkeys([*known, *labelled]))}"
            )
    wanted = names or (*plan.judge, *(question.name for question in plan.questions)) or known
    return [field for name, field in known.items() if name in wanted]


def _files(file: Path, form: str, event: Sampled, drawing: _Drawing) -> dict[Path, bytes]:
    by_item = {item_of(event, record): rows for record, rows in drawing.rows.items()}
    order = sorted(by_item) if event.round else by_item  # which shuffles them, since these are hashes
    rows = [row._replace(item=ITEM_PREFIX + item) for item in order for row in by_item[item]]
    choices = {
        f.name: (*f.options, UNSURE) if isinstance(f, RoundQuestion) else VERDICTS for f in drawing.fields
    }
    files = files_for(file, form, rows, choices)
    if drawing.plan.guidelines:
        text = f"Guidelines, version {event.guidelines}\n\n{drawing.plan.guidelines}\n"
        files[file.with_suffix(".guidelines.md")] = text.encode()
    return files
