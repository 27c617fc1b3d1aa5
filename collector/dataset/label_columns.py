"""The labels of an export: on its rows, in its manifest and in its datasheet."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from collector.dataset.columns import Column
from collector.dataset.markdown import plain, table, tallied
from collector.dataset.rows import DatasetRow
from collector.dataset.source import JobSelection
from collector.ledger.events import Classified
from collector.ledger.records import Label, Record
from collector.values import Json
from collector.workspace.labels import LabelBook, labels_in
from collector.workspace.ledger import Snapshot
from collector.workspace.records import current_extraction
from collector.workspace.refreshes import earlier_jobs

# Given an export's folder and a label, it returns the findings of `diagnose`, by their questions.
Diagnoser = Callable[[Path, str], dict[str, str]]

_TEACHERS = {"people": "people", "model": "a model", "rules": "rules"}


class RowLabels:
    """Gives each exported row its labels.

    Every row gets every field, with values of one type, as columnar readers need it.
    """

    def __init__(self, ledger: Snapshot, source: JobSelection) -> None:
        self._book, self._fields = LabelBook(ledger), _fields_of(ledger, source)

    def of(self, record: Record) -> dict[str, Label | None] | msgspec.UnsetType:
        if not self._fields:
            return msgspec.UNSET
        labels: dict[str, Label | None] = dict.fromkeys(self._fields)
        for field, label in self._book.of(record).items():
            value = str(label.value) if self._fields[field] else float(label.value)
            labels[field] = Label(value, float(label.confidence), label.by)
        return labels


class ReleasedLabels:
    """Counts the labels of an export's rows, for its manifest and datasheet."""

    def __init__(self, ledger: Snapshot, source: JobSelection) -> None:
        self._fields = _fields_of(ledger, source)
        jobs = {part.job.id for part in source.parts}
        runs = {(run.field, run.job): run for run in ledger.stream(Classified) if run.job in jobs}
        self._runs = list({run.id: run for run in runs.values() if run.field in self._fields}.values())
        self._by: dict[str, Counter[str]] = defaultdict(Counter)
        self._values: dict[str, Counter[str]] = defaultdict(Counter)
        self.diagnoses: dict[str, dict[str, str]] = {}  # by label
        self.notes = [
            f"Only the job before the refresh has {field}: `collector classify {field}` carries it over."
            for field in _fields_before(ledger, jobs)
            if field not in self._fields
        ]
        parts = tuple(_column(*each) for each in self._fields.items())
        about = "By field: `value`, `confidence` from 0 to 1, and `by`, which says who or what gave it."
        self.column = Column("labels", "object", about, parts) if parts else None

    def count(self, row: DatasetRow) -> None:
        for field, label in (row.labels or {}).items():
            self._by[field][label.by if label else "none"] += 1
            if label and isinstance(label.value, str):
                self._values[field][label.value] += 1

    @property
    def manifest(self) -> dict[str, Json]:
        fields = {field: {"by": self._by[field], "values": self._values[field]} for field in self._fields}
        return {"labels": fields, "diagnoses": self.diagnoses}

    def datasheet(self) -> Iterator[str]:
        if self._fields or self.diagnoses:
            yield "## Labels"
        if self._fields:
            rows = (
                (f, tallied(self._values[f]) if self._fields[f] else "a score", tallied(self._by[f]))
                for f in self._fields
            )
            yield table(("Label", "Values", "Given by"), rows)
        for run in self._runs:
            model = f" ({plain(run.source)})" if run.teacher == "model" and run.source else ""
            yield (
                f"**The classifier for {plain(run.field)}** was taught by {_TEACHERS[run.teacher]}{model}. "
                f"Records taught: {run.taught:,}. Their sites: {run.sites:,}. {plain(run.finding)}"
            )
        for label, findings in self.diagnoses.items():
            yield f"**Diagnosis of {plain(label)}**, on this dataset's rows:"
            yield "\n".join(f"- *{asked}* {plain(answer)}" for asked, answer in findings.items())


def _fields_of(ledger: Snapshot, source: JobSelection) -> dict[str, list[str]]:
    return labels_in(ledger, [part.extraction.id for part in source.parts])


def _fields_before(ledger: Snapshot, jobs: Iterable[str]) -> Iterable[str]:
    earlier = (current_extraction(ledger, each) for job in jobs for each in earlier_jobs(ledger, job))
    return labels_in(ledger, [each.id for each in earlier if each])


def _column(field: str, choices: list[str]) -> Column:
    parts = (
        Column("value", "string" if choices else "number", choices=tuple(choices)),
        Column("confidence", "number"),
        Column("by"),
    )
    return Column(field, "object", parts=parts)
