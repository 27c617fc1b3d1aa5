"""Match filled sheets to their sample and its records."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from collector.dataset.columns import Column, data_column
from collector.dataset.review.verdicts import ReviewFile
from collector.dataset.review.votes import Correction, Item, Vote, field_named, read_correction
from collector.errors import NotFound, OptionError, UsageError
from collector.labels.review.checks import KnownAnswer
from collector.labels.review.rounds import Round, RoundQuestion, item_of, item_prefix, read_answer
from collector.labels.review.sheet import SheetAnswer
from collector.labels.review.tools import read_answers
from collector.ledger.events import Sampled
from collector.ledger.records import Record
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.records import schema_with_hash
from collector.workspace.view import Audience, View

_ADJUDICATOR = "adjudicator"
_NOT_SAMPLED = "this item is not in a sample of this workspace, or not in the same one as the other rows"


class Ballots:
    """The answers on some filled sheets, checked and grouped by record and field.

    `items` come in the sample's order, however the sheets were sorted. No check is among them.
    """

    def __init__(
        self,
        workspace: Workspace,
        ledger: Snapshot,
        files: Sequence[Path],
        *,
        adjudicated: Path | None,
        without: Sequence[str],
        by_model: bool,
    ) -> None:
        named = [file.resolve() for file in (*files, *filter(None, [adjudicated]))]
        if not files or len(set(named)) < len(named):
            raise UsageError("name each labeller's filled sheet once")
        answers = list(_by_labeller(files))
        self.labellers = _labellers(answers, without)
        self.sample, private = _sample_of(ledger, answers), ReviewFile(workspace)
        asked = private.read(self.sample.round[0], Round) if self.sample.round else Round()
        self._ids = {item_of(self.sample, record): record for record in (*self.sample.weights, *asked.checks)}
        view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        self._records = _still_there(view, list(self._ids.values()))
        if not self._records:
            raise UsageError("every record of this sample has been withdrawn")
        first = next(iter(self._records.values()))
        self.schema = schema_with_hash(ledger, first.job, first.made_by.schema_sha256)
        self.data, self._by_model = data_column(self.schema), by_model
        self.questions = {question.name: question for question in asked.questions}
        self.fields: dict[str, RoundQuestion | Column] = {part.name: part for part in self.data.parts}
        self.fields |= self.questions
        self.hidden = view.people.text  # for what labellers typed
        self.notes: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._votes: dict[tuple[str, str], dict[tuple[bool, str], tuple[Vote, SheetAnswer]]] = defaultdict(
            dict
        )
        for answer in answers:
            self._count(answer)
        for answer in read_answers(adjudicated) if adjudicated else ():
            self._count(answer._replace(labeller=_ADJUDICATOR), final=True)
        labelled = {self._ids[answer.id] for answer in answers} & self.sample.weights.keys()
        self.withdrawn = len(labelled - self._records.keys())
        found = [item for record in self.sample.weights for item in self._items(record)]
        self.items = [item for item in found if item.answers]
        self.emptied = [item for item in found if not item.answers]  # by leaving labellers out
        self.checks = [
            (private.read(sha256, KnownAnswer), item)
            for record, sha256 in zip(asked.checks, self.sample.round[1:], strict=True)
            for item in self._items(record)
        ]

    def _items(self, record: str) -> Iterator[Item]:
        for field in self.fields:
            if cast := self._votes.get((record, field)):
                votes = (cast[key][0] for key in sorted(cast))
                yield Item(
                    self._records[record], field, [v for v in votes if v.final or v.by in self.labellers]
                )

    def _count(self, answer: SheetAnswer, *, final: bool = False) -> None:
        if answer.id not in self._ids:
            raise answer.error("this item is not in the labellers' sample" if final else _NOT_SAMPLED)
        if (record := self._ids[answer.id]) not in self._records:
            return
        try:
            field, correction = field_named(answer.field, list(self.fields.values())), None
            verdict = read_answer(field, answer.verdict, corrected=bool(answer.correction))
            if answer.correction and isinstance(field, Column):
                correction = Correction(read_correction(answer.correction, field, self.schema))
        except ValueError as problem:
            raise answer.error(str(problem)) from None
        sample = self.sample
        vote = Vote(answer.labeller, verdict, correction, final, sample.id, self._by_model, sample.guidelines)
        first, where = self._votes[record, field.name].setdefault((final, vote.by), (vote, answer))
        if first != vote:
            raise answer.error(
                f"this value has another answer{f' on line {where.line}' if where.line else ''}"
            )
        if answer.note and where is answer:
            self.notes[record, field.name].append(self.hidden(answer.note))


def _by_labeller(files: Sequence[Path]) -> Iterator[SheetAnswer]:
    """Yield all the files' answers, each under its labeller's name.

    A labeller is named by their file, and by their name in it if it holds several.
    """
    alike, seen = Counter(file.name for file in files), dict[tuple[str, str, str], Path]()
    for file in files:
        answers, name = read_answers(file), file.name if alike[file.name] == 1 else str(file)
        is_shared = len({answer.labeller for answer in answers}) > 1
        # Two exports of one project would otherwise agree with each other perfectly.
        for answer in answers if is_shared else ():
            if seen.setdefault((answer.labeller, answer.id, answer.field), file) != file:
                raise answer.error(f"labeller {answer.labeller} answers this in another file too; name one")
        yield from (a._replace(labeller=f"{name}:{a.labeller}" if is_shared else name) for a in answers)


def _labellers(answers: Sequence[SheetAnswer], without: Sequence[str]) -> list[str]:
    names = sorted({answer.labeller for answer in answers})
    if unknown := [name for name in without if name not in names]:
        raise UsageError(f"there is no labeller {unknown[0]!r}, only {', '.join(names)}")
    if not (kept := [name for name in names if name not in without]):
        raise OptionError("`without` leaves no labeller")
    return kept


def _sample_of(ledger: Snapshot, answers: Sequence[SheetAnswer]) -> Sampled:
    """Find the sample that these answers belong to.

    A round is named by its items. Of other samples that hold every item, the smallest, then the latest.
    """
    samples = list(ledger.stream(Sampled))
    for sample in samples:
        if sample.round and answers[0].id.startswith(item_prefix(sample)):
            return sample
    samples = [sample for sample in samples if not sample.round]
    for answer in answers:
        if not (samples := [sample for sample in samples if answer.id in sample.weights]):
            raise answer.error(_NOT_SAMPLED)
    return min(reversed(samples), key=lambda sample: len(sample.weights))


def _still_there(view: View, names: Sequence[str]) -> dict[str, Record]:
    found = {}
    for name in names:
        with suppress(NotFound):  # withdrawn or erased
            found[name] = view.record(name)
    return found
