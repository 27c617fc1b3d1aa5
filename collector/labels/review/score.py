"""Score filled sheets, and log what they settle."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from collector.dataset.files import taking_turn
from collector.dataset.review import statistics
from collector.dataset.review.values import shown
from collector.dataset.review.verdicts import Verdicts
from collector.dataset.review.votes import UNSURE, Item, Vote
from collector.dataset.rights import UNKNOWN, Granted, PageLengths, Rights
from collector.dataset.row_maker import RowMaker
from collector.dataset.rows import DatasetRow, Grouping
from collector.dataset.source import JobSelection, find_source
from collector.errors import OptionError
from collector.labels.review import figures
from collector.labels.review.ballots import Ballots
from collector.labels.review.rounds import item_of
from collector.labels.review.sheet import ITEM_PREFIX, row_of, sheet_bytes, sheet_row
from collector.ledger.events import Accuracy, ExtractionStarted, Reviewed, Sampled
from collector.options.labels import ScoreOptions
from collector.output import refuse_existing, written_whole
from collector.workspace.core import Workspace
from collector.workspace.labels import LabelBook, StoredLabel, keep_labels
from collector.workspace.ledger import Transaction
from collector.workspace.view import Audience, View

_Rows = dict[str, tuple[DatasetRow, str]]  # by record, each with its group


@dataclass(frozen=True)
class Majority:
    """The labellers' answers on one field of one record, and what they come to."""

    item: str
    url: str
    field: str
    outcome: str  # a verdict, a new label or `disputed`
    answers: dict[str, str]  # by labeller
    contested: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Score:
    """All that filled sheets show of one sample."""

    sample: Sampled
    logged: Reviewed  # a pilot's is not logged
    groups: tuple[Accuracy, ...]  # all of them, which `logged` may not hold
    labels: tuple[Majority, ...]
    corrections: int
    withdrawn: int  # labelled records that no longer count
    labellers: tuple[figures.Labeller, ...]
    confusions: tuple[figures.Confusion, ...]
    labels_kept: dict[str, int]  # for each new label

    @property
    def tables(self) -> list[statistics.Table]:
        """The tables to show: by field, by group and by labeller."""
        tables = [
            statistics.accuracy_table("Field", self.logged.fields, self.logged.estimates),
            statistics.accuracy_table(self.logged.by, self.groups, {}),
        ]
        if self.sample.round:
            tables += [figures.labeller_table(self.labellers), figures.confusion_table(self.confusions)]
        return [(header, rows) for header, rows in tables if rows]

    @property
    def method(self) -> str:
        return statistics.sample_line(self.sample)

    @property
    def caveats(self) -> str:
        thin = [f"A thin row has under {figures.THIN} judged values."] if self.logged.fields else []
        return "\n".join([*thin, *statistics.agreement_lines(self.logged)])


def score(workspace: Workspace, files: Sequence[Path], options: ScoreOptions) -> Score:
    """Score the sheets, and keep their verdicts and labels. A new score of a sample replaces the last."""
    if options.disagreements:
        refuse_existing(options.disagreements)
    with taking_turn(workspace):
        with workspace.read() as ledger:
            ballots = Ballots(
                workspace,
                ledger,
                files,
                adjudicated=options.adjudicated,
                without=options.without,
                by_model=options.labelled_by == "model",
            )
        sample, items = ballots.sample, ballots.items
        if ballots.questions and not (options.labelled_by or sample.pilot):
            raise OptionError("each label is kept with who gave it: add `labelled_by` people, or model")
        grouping = Grouping(options.by or sample.by, ballots.data)
        rows = _rows(workspace, ballots, grouping)
        values = [item for item in items if item.field not in ballots.questions]
        groups = figures.accuracies(values, lambda item: rows[item.record.id][1])
        by_field = {each.name: each for each in figures.accuracies(values, lambda item: item.field)}
        agreements, labellers = figures.agreements(ballots), figures.labellers(ballots)
        reviewed = Reviewed(
            id=sample.id,
            labelled_by=options.labelled_by,
            labellers=len(ballots.labellers),
            records=len(rows),
            fields=tuple(by_field[name] for name in ballots.fields if name in by_field),
            estimates=figures.estimates(values, sample),
            by=grouping.name,
            groups=groups if grouping.names_hold_no_content else (),
            agreement=next((each for each in agreements if not each.label), None),
            agreements=agreements,
            checks=figures.on_checks(ballots, ballots.labellers),
        )
        if options.disagreements:
            with written_whole(options.disagreements, overwrite=False) as output:
                output.write(_for_adjudicator(ballots, rows))
        kept = {} if sample.pilot else _keep(workspace, ballots, reviewed)
    majorities = tuple(
        Majority(
            ITEM_PREFIX + item_of(sample, item.record.id),
            rows[item.record.id][0].url,
            item.field,
            item.outcome,
            _answers(item, ballots),
            item.is_contested,
            tuple(ballots.notes[item.record.id, item.field]),
        )
        for item in items
    )
    corrections = 0 if sample.pilot else sum(item.correction is not None for item in values)
    confusions = figures.confusions(ballots)
    return Score(
        sample, reviewed, groups, majorities, corrections, ballots.withdrawn, labellers, confusions, kept
    )


def _keep(workspace: Workspace, ballots: Ballots, reviewed: Reviewed) -> dict[str, int]:
    """Store the verdicts and labels, and return how many of each new label were kept."""
    items = [*ballots.items, *ballots.emptied]

    def is_replaced(vote: Vote) -> bool:
        """Return whether this score replaces an earlier vote. A model's votes do not push out people's."""
        yields = vote.by_model or reviewed.labelled_by != "model"
        return vote.sample == reviewed.id or (bool(vote.sample) and yields)

    with workspace.read() as ledger:
        values = (item for item in items if item.field not in ballots.questions)
        events = Verdicts(workspace, ledger).replace(values, is_replaced)
    with workspace.write() as transaction:
        transaction.log(reviewed, *events)
        return {
            name: _keep_labels(transaction, ballots, name, [item for item in items if item.field == name])
            for name in ballots.questions
        }


def _keep_labels(transaction: Transaction, ballots: Ballots, field: str, items: Sequence[Item]) -> int:
    book, taken_back, given = LabelBook(transaction), defaultdict(list), defaultdict(list)
    for item in items:
        earlier = book.stored(item.record).get(field)
        if earlier and earlier.source == ballots.sample.id:
            taken_back[item.record.job].append((book.subject(item.record), None))
        if label := _label(item, is_score=ballots.questions[field].is_score):
            given[item.record.job].append((book.subject(item.record), label))
    for job, gone in taken_back.items():
        keep_labels(transaction, job, field, gone)
    return sum(keep_labels(transaction, job, field, some) for job, some in given.items())


def _label(item: Item, *, is_score: bool) -> StoredLabel | None:
    if (answer := item.majority) is None or answer == UNSURE:
        return None
    agreed = [vote for vote in item.answers if vote.verdict == answer]
    return StoredLabel(
        value=int(answer) if is_score else answer,
        confidence=round(len(agreed) / len(item.answers), 3),
        by="model" if agreed[0].by_model else "people",
        source=agreed[0].sample,
        labellers=tuple(vote.by for vote in agreed),
        guidelines=agreed[0].guidelines,
    )


def _rows(workspace: Workspace, ballots: Ballots, grouping: Grouping) -> _Rows:
    records, jobs = {item.record.id: item.record for item in ballots.items}, ballots.sample.jobs
    # One at a time, since a replay may have given one of them another schema.
    latest = [part for job in jobs for part in find_source(workspace, [job]).parts]
    forbidden = Granted(UNKNOWN, (), PageLengths(Counter(), Counter()))  # since the sample was drawn
    with workspace.read() as ledger:
        sampled = {
            each.job: each
            for each in ledger.stream(ExtractionStarted)
            if each.id in ballots.sample.extractions
        }
        parts = tuple(replace(part, extraction=sampled[part.job.id]) for part in latest)
        view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        maker = RowMaker(view, JobSelection(parts, ballots.schema, jobs))
        return {
            record.id: row_of(record, each if isinstance(each, Granted) else forbidden, maker, grouping)
            for record, each in Rights(view).judged(records.values())
        }


def _answers(item: Item, ballots: Ballots) -> dict[str, str]:
    return {
        vote.by: vote.verdict
        + (f": {ballots.hidden(shown(vote.correction.value))}" if vote.correction else "")
        for vote in item.votes
    }


def _for_adjudicator(ballots: Ballots, rows: _Rows) -> bytes:
    contested = [item for item in ballots.items if item.is_contested]
    shown_rows = (
        sheet_row(item_of(ballots.sample, item.record.id), *rows[item.record.id], ballots.fields[item.field])
        for item in contested
    )
    answers = [
        "\n".join(f"{by}: {answer}" for by, answer in _answers(item, ballots).items()) for item in contested
    ]
    remarks = ["\n".join(ballots.notes[item.record.id, item.field]) for item in contested]
    return sheet_bytes(shown_rows, {"answers": answers, "remarks": remarks})
