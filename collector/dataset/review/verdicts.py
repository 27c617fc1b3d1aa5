"""The verdicts on extracted values, from sheets or given one at a time, and the corrections they settle."""

from __future__ import annotations

import hashlib
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product
from typing import TypeVar

import msgspec

from collector.dataset.columns import data_column
from collector.dataset.files import taking_turn
from collector.dataset.review.votes import (
    Correction,
    Item,
    Place,
    Vote,
    field_named,
    read_correction,
    read_verdict,
)
from collector.errors import DamagedEvidence, UsageError
from collector.ledger.events import Corrected, Event, Judged
from collector.ledger.records import Record
from collector.page.blocks import Page
from collector.text import printable
from collector.values import Json
from collector.workspace import private_lists
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.private_lists import REVIEWS
from collector.workspace.records import extractions, schema_with_hash
from collector.workspace.view import Audience, View

T = TypeVar("T")

_LONGEST_NAME = 100
_ONE_AT_A_TIME = threading.Lock()  # so that two people at one server wait, and neither is refused


@dataclass(frozen=True)
class Judgement:
    """Where one value stands."""

    field: str
    outcome: str  # correct, wrong, ambiguous or disputed
    correction: Correction | None  # the one that exports use
    votes: tuple[Vote, ...]


class _StoredVotes(msgspec.Struct, frozen=True):
    request: str
    votes: list[Vote]
    salt: str  # or a verdict could be guessed from its hash after it is erased


class ReviewFile:
    """The private file of reviews. The ledger names its lines by hash."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def _lines(self) -> dict[str, bytes]:
        return {_hash(line): line for line in private_lists.read_lines(self._workspace, REVIEWS)}

    def read(self, sha256: str, kind: type[T]) -> T:
        if sha256 not in self._lines:
            path = private_lists.path_of(self._workspace, REVIEWS)
            raise DamagedEvidence(f"{path} lacks a line that the ledger names: restore it, or review again")
        return msgspec.json.decode(self._lines[sha256], type=kind)

    def add(self, entries: Iterable[msgspec.Struct]) -> list[str]:
        """Append entries, and return their hashes."""
        lines = list(map(msgspec.json.encode, entries))
        private_lists.add_lines(self._workspace, REVIEWS, lines)
        return list(map(_hash, lines))


class Verdicts:
    """Reads and replaces verdicts. Each is on one extracted value, and outlives a replay that finds the same.

    Its methods take records as they were extracted, such as those of `view`.
    """

    def __init__(self, workspace: Workspace, ledger: Snapshot) -> None:
        self._ledger, self._file = ledger, ReviewFile(workspace)
        self.view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        self._corrections = self.view.corrections
        self._schema = cache(partial(schema_with_hash, ledger))

    def on(self, record: Record, field: str) -> Item:
        """Return one value with the votes on it."""
        return self._item(record, field, self._corrections.key(record, field))

    def of(self, record: Record) -> list[Judgement]:
        """Return where each value stands that has a verdict or a correction."""
        corrected, found = self._corrections.of(record), []
        for item in self._items(record):
            correction, outcome = None, item.outcome
            if current := corrected.get(item.field):
                settled = self._item(record, item.field, current.key).correction
                correction = (
                    settled if settled and settled.value == current.value else Correction(current.value)
                )
                if not item.answers:  # the votes were on what an earlier extraction found
                    outcome = "correct" if current.value == record.data.get(item.field) else "wrong"
            if item.answers or correction:
                found.append(Judgement(item.field, outcome, correction, tuple(item.answers)))
        return self.view.show(found, record.url)

    def confirmed(self, record: Record) -> dict[str, Json]:
        """Return the values that people called correct, or corrected. None means that the page has none."""
        corrected, values = self._corrections.of(record), {}
        for item in self._items(record):
            current = corrected.get(item.field)
            judged = self._item(record, item.field, current.key) if current else item
            of_people = Item(record, item.field, [vote for vote in judged.answers if not vote.by_model])
            if of_people.outcome == "correct":
                if judged.answers == item.answers:
                    values[item.field] = record.data.get(item.field)
            elif of_people.correction and (current or not item.correction):  # or it was taken back
                values[item.field] = of_people.correction.value
            elif current and of_people == judged:
                values[item.field] = current.value
        return self.view.show(values, record.url)

    def confirmed_in(self, job: str) -> list[tuple[Record, dict[str, Json]]]:
        """Return each record that has confirmed values, with them. A later replay may have replaced it."""
        ledger, found = self._ledger, {}
        requests = sorted(
            {e.request for e in ledger.stream(Judged)} | {e.request for e in ledger.stream(Corrected)}
        )
        for extraction, request in product(extractions(ledger, job), requests):
            for record in self.view.records_of(extraction.id, request):
                if values := self.confirmed(record):
                    found[request, record.position] = record, values
        return list(found.values())

    def replace(self, new: Iterable[Item], is_replaced: Callable[[Vote], bool]) -> list[Event]:
        """Store these answers in place of some earlier ones, and return the events to log."""
        items, changed = [], []
        for each in new:
            try:
                before = self.on(each.record, each.field).answers
            except DamagedEvidence:  # to judge again is the way to mend that
                before = []
            kept = [vote for vote in before if not is_replaced(vote)]
            item = Item(each.record, each.field, kept + each.answers)
            items += [item] if before or item.answers else []
            changed += [item] if item.answers != before else []
        hashes = self._file.add(
            _StoredVotes(i.record.request, i.answers, secrets.token_hex(16)) for i in changed
        )
        judged = (
            Judged(
                job=i.record.job,
                id=self._corrections.key(i.record, i.field),
                request=i.record.request,
                sha256=sha256,
            )
            for i, sha256 in zip(changed, hashes, strict=True)
        )
        settled = [(item.record, item.field, found.value) for item in items if (found := item.correction)]
        # A bare `wrong` leaves an earlier correction standing.
        upheld = [
            (item.record, item.field)
            for item in items
            if item.correction is None and (item.outcome != "wrong" or item.is_contested)
        ]
        return [*judged, *self._corrections.settle(settled, upheld)]

    def _item(self, record: Record, field: str, key: str) -> Item:
        event = self._ledger.find(Judged, key)
        return Item(record, field, self._file.read(event.sha256, _StoredVotes).votes if event else [])

    def _items(self, record: Record) -> list[Item]:
        schema = self._schema(record.job, record.made_by.schema_sha256)
        return [self.on(record, field) for field in schema.definition["properties"]]


def verdicts_of(workspace: Workspace, name: str) -> list[Judgement]:
    """Return the verdicts and corrections on the record with this id."""
    with workspace.read() as ledger:
        verdicts = Verdicts(workspace, ledger)
        return verdicts.of(verdicts.view.record(name))


def judge(
    workspace: Workspace,
    name: str,
    field: str,
    verdict: str | None,
    *,
    by: str,
    correction: str = "",
    place: Place | None = None,
    page: Callable[[str], Page],
) -> list[Judgement]:
    """Replace one person's verdict on a value. With a place alone, the correction is what stands there."""
    by = " ".join(printable(by).split())
    if not 0 < len(by) <= _LONGEST_NAME:
        raise UsageError(f"name the person who judges, in at most {_LONGEST_NAME} characters")
    quote = _text_at(page(name), place) if place else ""
    text = correction.strip() or quote.strip()
    with _ONE_AT_A_TIME, taking_turn(workspace):
        with workspace.read() as ledger:
            verdicts = Verdicts(workspace, ledger)
            record = verdicts.view.record(name)
            schema = schema_with_hash(ledger, record.job, record.made_by.schema_sha256)
            try:
                column = field_named(field, data_column(schema).parts)
                right = Correction(read_correction(text, column, schema), place, quote) if text else None
                votes = (
                    [] if verdict is None else [Vote(by, read_verdict(verdict, corrected=bool(text)), right)]
                )
            except ValueError as problem:
                raise UsageError(str(problem)) from None
            if votes and right and right.value == record.data.get(column.name):
                votes = [Vote(by, "correct")]  # to give the value that is there is to confirm it
            events = verdicts.replace(
                [Item(record, column.name, votes)], lambda vote: vote.by == by and not vote.sample
            )
            if verdict is None and not verdicts.on(record, column.name).answers:
                # A correction from before a replay has no vote on the present value to take back.
                events += verdicts.view.corrections.settle([], [(record, column.name)])
        with workspace.write() as transaction:
            transaction.log(*events)
        return verdicts_of(workspace, record.id)


def _text_at(page: Page, place: Place) -> str:
    last = place.block if place.end_block is None else place.end_block
    if 0 <= place.block <= last < len(page.blocks):
        texts = [block.text for block in page.blocks[place.block : last + 1]]
        if 0 <= place.start <= len(texts[0]) and 0 <= place.end <= len(texts[-1]):
            texts[-1] = texts[-1][: place.end]
            if (text := "\n".join(texts)[place.start :]).strip():
                return text
    raise UsageError("the page has no text at that place")


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
