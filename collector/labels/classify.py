"""Train a classifier, and give every record a label. Texts and labels wait in unnamed files."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

import msgspec
from msgspec.structs import replace

from collector.dataset.source import JobSelection
from collector.errors import CollectorError, OptionError, UsageError
from collector.labels.accuracy import in_words, trial_order
from collector.labels.classifier import on_one_thread
from collector.labels.earlier import EarlierLabels
from collector.labels.reports import ClassifyReport, HeldOutAccuracy
from collector.labels.student import LabelledText, Student
from collector.labels.teacher import Teacher, is_given
from collector.labels.texts import MOST_CLASSES, Reservoir, text_for
from collector.ledger.events import Classified, Sampled, new_id
from collector.ledger.records import Record
from collector.options.labels import MOST_TAUGHT
from collector.privacy.passages import site_of
from collector.privacy.urls import shown_url, with_shown_urls
from collector.text import counted
from collector.values import OnProgress, Progress
from collector.workspace.core import Workspace
from collector.workspace.labels import LabelBook, StoredLabel, Subject, keep_labels
from collector.workspace.ledger import Snapshot
from collector.workspace.view import Audience, View

_BATCH = 1000
_MOST_GUESSES_TRIED = 2000
_FEW_IN_A_CLASS = 5
_CARRIED = "Labels carried over from earlier captures with the same values"
_OUTDATED = "Labels left behind because their page or item has changed, and needs labelling again"
_DROPPED = "Labels taken back because this file gave them before and no longer does"
_OVERRULED = "Labels from people that this file changed"


class _Waiting(NamedTuple):
    subject: Subject
    label: StoredLabel | None  # None for the classifier to guess from the text
    text: str = ""


@on_one_thread
def label_records(
    workspace: Workspace, source: JobSelection, field: str, teacher: Teacher, report: OnProgress
) -> ClassifyReport:
    """Label every record of the source. Nothing is stored unless all get their label."""
    with tempfile.TemporaryFile() as waiting, tempfile.TemporaryFile() as labelled:
        run = _Run(workspace, source, field, teacher, report)
        run.read(waiting)
        student = run.teach()
        _write(labelled, run.guess(_read(waiting), student))
        return run.keep(_read(labelled), student)


class _Run:
    """One run of `classify`: it reads the records, trains, guesses and stores."""

    def __init__(
        self, workspace: Workspace, source: JobSelection, field: str, teacher: Teacher, report: OnProgress
    ) -> None:
        self._workspace, self._source, self._field = workspace, source, field
        self._teacher, self._report, self._id = teacher, report, new_id()
        self._examples = Reservoir[LabelledText](MOST_TAUGHT)
        self._others = Reservoir[tuple[str, str]](_MOST_GUESSES_TRIED)  # text and site
        self._taken_back: list[Subject] = []
        self._by: Counter[str] = Counter()
        self._values: Counter[str] = Counter()
        self._changes: Counter[str] = Counter()  # to the labels that files and rounds gave
        self._against_people: Counter[bool] = Counter()
        self._seen: set[int] = set()  # hashes of the examples, since a copy of one is no further evidence
        self._records = self._unlabelled = self._empty = 0

    def read(self, waiting: IO[bytes]) -> None:
        with self._workspace.read() as ledger:
            _write(waiting, self._entries(ledger))

    def _entries(self, ledger: Snapshot) -> Iterator[_Waiting]:
        book, total = LabelBook(ledger), self._source.size(ledger)
        view = View(self._workspace, ledger, Audience.PIPELINE)
        earlier = EarlierLabels(view, book, self._field)
        not_random = {each.id for each in ledger.stream(Sampled) if each.method == "least-certain"}
        for record in self._source.records(view):
            self._report(Progress("Reading records", self._records, total))
            self._records += 1
            subject, text = book.subject(record), text_for(record.data, self._field)
            stored = book.about(subject).get(self._field) if self._field in book.fields else None
            label = self._label(view, record, subject, stored, earlier)
            if label is None:
                self._unlabelled += 1
                self._empty += not text
                if text:
                    self._others.add((text, site_of(record.url)))
                yield _Waiting(subject, None, text)
                continue
            self._count(label)
            example = LabelledText(
                text, site_of(record.url), label.value, label.source not in not_random, label.by
            )
            if text and hash(example) not in self._seen:
                self._seen.add(hash(example))
                self._examples.add(example._replace(url=shown_url(record.url)))
            if label is not stored:
                yield _Waiting(subject, label)
        self._changes[_OUTDATED] = earlier.outdated

    def _label(
        self, view: View, record: Record, subject: Subject, stored: StoredLabel | None, earlier: EarlierLabels
    ) -> StoredLabel | None:
        """Return the label that a record has from people, an earlier capture or the teacher, if any.

        A carried label is looked up afresh, so that it follows its original.
        """
        teacher = self._teacher
        own = stored if stored and is_given(stored) and not stored.carried else None
        is_answered = subject in teacher.answers
        found = earlier.fitting(record, subject, is_labelled=bool(own or (is_answered and teacher.replaces)))
        given = {subject: own} if own else {e.subject: replace(e.label, carried=True) for e in found}
        replaced = [about for about, label in given.items() if teacher.gave(label)]
        self._taken_back += {*replaced, subject} if stored and stored.carried else replaced
        self._changes[_DROPPED] += bool(replaced) and not is_answered
        old = next((label for about, label in given.items() if about not in replaced), None)
        shown = msgspec.structs.replace(record, url=view.people.url(record.url))  # a rule can test the URL
        new = teacher.label(shown, subject, old.value if old and old.by == "people" else None)
        if old and new and old.by == "people":
            self._changes[_OVERRULED] += new.by == "people" and new.value != old.value
            self._against_people[old.value == new.value] += new.by == "model"
        if old is None or (new and is_given(new) and (new.by == "people" or old.by != "people")):
            return new
        self._changes[_CARRIED] += old.carried
        return old

    def teach(self) -> Student | None:
        """Train the classifier. Returns None if there is nothing to learn from, and no record needs it."""
        examples, field = self._examples.items, self._field
        if not self._records:
            raise UsageError("there are no records to label: `collector log` shows what was collected")
        values = {example.value for example in examples}
        words = sorted(value for value in values if isinstance(value, str))
        if words and len(words) < len(values):
            raise UsageError(
                f"some labels of {field} are numbers and some words, such as {words[0]!r}: use another name"
            )
        if len(words) > MOST_CLASSES:
            raise UsageError(f"{field} has {len(words):,} different labels, and the most is {MOST_CLASSES}")
        if len(values) > 1 and len({example.text for example in examples}) > 1:
            self._report(Progress("Teaching", 0))
            return Student(sorted(examples, key=trial_order), self._others.items)
        if not self._unlabelled:
            return None
        if self._teacher.stopped:
            raise CollectorError(f"the model gave too few labels to learn from: {self._teacher.stopped}")
        notes = "".join(f". {note.rstrip('.')}" for note in self._teacher_notes())
        if not examples and self._teacher.name is None:
            raise OptionError(
                f"no record has {field} yet: name a teacher with `labels`, `rules` or `model`{notes}"
            )
        given = f"all {len(examples):,} are {min(values)!r}" if len(values) == 1 else "there are none"
        raise UsageError(
            f"to learn {field} takes two different labels on different texts, but {given}{notes}"
        )

    def guess(self, waiting: Iterator[_Waiting], student: Student | None) -> Iterator[_Waiting]:
        done = 0
        while batch := list(islice(waiting, _BATCH)):
            self._report(Progress("Labelling", done, self._unlabelled))
            yield from (each for each in batch if each.label)
            if student and (asked := [each for each in batch if not each.label]):
                done += len(asked)
                for each, (value, confidence, margin) in zip(
                    asked, student.guesses([one.text for one in asked]), strict=True
                ):
                    label = StoredLabel(value, confidence, "classifier", self._id, margin=margin)
                    self._count(label)
                    yield _Waiting(each.subject, label)

    def _count(self, label: StoredLabel) -> None:
        self._by[label.by] += 1
        self._values["" if isinstance(label.value, float) else str(label.value)] += 1

    def keep(self, labelled: Iterator[_Waiting], student: Student | None) -> ClassifyReport:
        """Store the labels, log the run, and return its report."""
        teacher, field, examples = self._teacher, self._field, self._examples.items
        accuracy = student.accuracy if student else HeldOutAccuracy(tested=0, sites=0, too_few=True)
        by = teacher.by if teacher.name or self._by["people"] else "model"
        finding = in_words(accuracy)
        if student and student.is_tested_on_people:
            finding += " Only people's labels were tested."
        elif by != "people":
            finding += f" The labels came from {'a model' if by == 'model' else 'rules'}, and may be wrong."
        if untested := sum(not each.is_tested for each in examples):
            finding += f" The {untested:,} from least-certain samples taught it, but were not tested."
        if student and student.guesses_added:
            finding += " This is after its own confident guesses were added to the labels."
        if checked := self._against_people.total():
            finding += f" The model agreed with people on {self._against_people[True]:,} of {checked:,}."
        jobs, sites = [part.job.id for part in self._source.parts], len({each.site for each in examples})
        self._report(Progress("Storing labels", 0))
        with self._workspace.write() as transaction:
            keep_labels(transaction, jobs[-1], field, ((subject, None) for subject in self._taken_back))
            keep_labels(transaction, jobs[-1], field, ((each.subject, each.label) for each in labelled))
            run = Classified(
                id=self._id,
                field=field,
                teacher=by,
                source=teacher.name,
                taught=len(examples),
                sites=sites,
                finding=finding,
            )
            transaction.log(*(replace(run, job=job) for job in jobs))
        return ClassifyReport(
            id=self._id,
            job=jobs[-1],
            field=field,
            teacher=by,
            records=self._records,
            taught=len(examples),
            by=dict(self._by.most_common()),
            values={} if "" in self._values else dict(self._values.most_common()),
            accuracy=accuracy,
            finding=finding,
            guesses_added=student.guesses_added if student else 0,
            rules=teacher.rule_fits(),
            model_calls=teacher.model_calls,
            dollars=teacher.dollars,
            stopped=teacher.stopped,
            notes=(*self._teacher_notes(), *self._notes()),
        )

    def _teacher_notes(self) -> list[str]:
        return [*self._teacher.notes, *(f"{what}: {count:,}." for what, count in (+self._changes).items())]

    def _notes(self) -> Iterator[str]:
        examples = self._examples.items
        sizes = Counter(each.value for each in examples if isinstance(each.value, str))
        if rare := [f"{value} ({size})" for value, size in sizes.items() if size < _FEW_IN_A_CLASS]:
            yield f"These labels are too rare to be learned well, or mistyped: {', '.join(sorted(rare))}."
        if untested := sum(not each.is_tested for each in examples):
            yield f"{counted(untested, 'label')} from least-certain samples did not count in the test."
        if self._examples.seen > len(examples):
            yield f"It was taught on a random {len(examples):,} of the {self._examples.seen:,} labels."
        if self._empty:
            yield f"{counted(self._empty, 'record')} had no text, and got the usual label."
        for part in self._source.parts:
            if part.shortfall:
                yield with_shown_urls(f"Job {part.job.id} {part.shortfall}.")


def _write(file: IO[bytes], entries: Iterator[_Waiting]) -> None:
    file.writelines(msgspec.json.encode(entry) + b"\n" for entry in entries)


def _read(file: IO[bytes]) -> Iterator[_Waiting]:
    file.seek(0)
    return map(msgspec.json.Decoder(_Waiting).decode, file)
