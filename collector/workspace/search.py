"""Searching, sorting and paging a job's records.

There is no index: one would hold a second copy of every value, to be erased and masked in step. A query
reads the extraction once, and the order that it found is kept for the pages that follow.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from collector.errors import UsageError
from collector.ledger.events import ExtractionStarted, Labelled, PageExtracted
from collector.ledger.records import REDACTED, Record
from collector.options.selection import RecordQuery
from collector.values import Json, leaves
from collector.workspace import labels, records
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.search_terms import Term, folded, missing_terms, terms_of
from collector.workspace.view import BLANK, Outline, Place, View

OWN_COLUMNS = ("url", "status", "identity", "fetched", "confidence")  # a field of such a name is `data.url`
_QUERIES_KEPT = 8
_READ_AT_A_TIME = 200
_SORTED_BY_FIRST = 100  # characters


_Row = tuple[Json, str, str]  # what a record is sorted by, its id and its request


@dataclass(frozen=True)
class FoundRecords:
    items: list[Record]
    total: int = 0  # that match
    start: int = 0  # how many of those come before these
    next: str | None = None  # the `after` of the following page
    previous: str | None = None  # the `before` of the preceding one
    fields: tuple[str, ...] = ()  # of the schema
    flags: tuple[str, ...] = ()  # that any of the job's records has
    labels: tuple[str, ...] = ()  # tests to offer, such as `kind=forum`
    replaced: bool = False  # paging has stayed in an extraction that a replay has replaced since

    @property
    def columns(self) -> dict[str, str]:
        """Return each field's name in `RecordQuery.sort`."""
        return {name: f"data.{name}" if name in OWN_COLUMNS else name for name in self.fields}


class Matches(NamedTuple):
    """The ids of all the records that a query found, in its order."""

    extraction: str
    ids: list[str]
    requests: list[str]  # of each
    fields: tuple[str, ...]
    flags: tuple[str, ...]
    labels: tuple[str, ...]
    keys: list[Json]  # what each was sorted by

    def read(self, view: View, part: slice = slice(None)) -> Iterator[Record]:
        """Yield the records that matched, in the query's order."""
        ids, requests = self.ids[part], self.requests[part]
        for start in range(0, len(ids), _READ_AT_A_TIME):
            some = slice(start, start + _READ_AT_A_TIME)
            found = {each.id: each for each in view.records_of_each(self.extraction, requests[some])}
            yield from (found[name] for name in ids[some] if name in found)


class _Quoted(msgspec.Struct):
    quote: str = ""


_QUOTES = msgspec.json.Decoder(dict[str, _Quoted])
_BY_NAME = msgspec.json.Decoder(dict[str, msgspec.Raw])


class RecordSearch:
    """Runs queries, and remembers the latest few until their answers could have changed."""

    def __init__(self) -> None:
        self._kept: dict[object, Matches] = {}
        self._searching = threading.Lock()

    def page(
        self,
        workspace: Workspace,
        job: str,
        query: RecordQuery,
        limit: int,
        after: str | None = None,
        before: str | None = None,
        at: str | None = None,
    ) -> FoundRecords:
        """Return one page of the records that match. `at` asks for the page that holds that record.

        Paging stays in the extraction of the record that is named, so a replay cannot mix two.
        """
        if after and before:
            raise UsageError("give `after` or `before`, not both")
        with workspace.read() as ledger:
            view, edge = View(workspace, ledger), after or before or at
            place = view.place_of(job, edge) if edge else None
            current = records.current_extraction(ledger, job)
            extraction = ledger.find(ExtractionStarted, place.extraction) if place else current
            if extraction is None:
                return FoundRecords([])
            found, start = self.matches(view, extraction, query), 0
            if place and place.id in found.ids:
                start = found.ids.index(place.id) + bool(after)
            elif place:
                start = _where_it_stood(view, extraction, query, place)
            if at and limit and not (after or before):
                start = min(start, max(0, len(found.ids) - 1)) // limit * limit
            start, end = (max(0, start - limit), start) if before else (start, start + limit)
            ids = found.ids[start:end]
            return FoundRecords(
                items=list(found.read(view, slice(start, end))),
                total=len(found.ids),
                start=start,
                next=ids[-1] if ids and end < len(found.ids) else None,
                previous=ids[0] if ids and start else None,
                fields=found.fields,
                flags=found.flags,
                labels=found.labels,
                replaced=extraction != current,
            )

    def matches(self, view: View, extraction: ExtractionStarted, query: RecordQuery) -> Matches:
        """Return all that a query finds in one extraction."""
        ledger = view.ledger
        last_page, _ = ledger.numbered_latest(PageExtracted, extraction.job)
        last_label, _ = ledger.numbered_latest(Labelled, extraction.job)
        key = (
            extraction.id,
            query,
            last_page,
            view.version,
            ledger.size() if query.label else last_label,
        )
        if (found := self._kept.get(key)) is None:
            with self._searching:  # several who watch one job wait for one search
                found = self._kept.get(key) or _search(view, extraction, query)
                self._kept = dict([*self._kept.items(), (key, found)][-_QUERIES_KEPT:])
        return found


def ids_in_order(view: View, extractions: Sequence[ExtractionStarted], query: RecordQuery) -> list[str]:
    """Return the ids of the records that match in several jobs, in one order."""
    each_job = (_search(view, extraction, query) for extraction in extractions)
    rows = [row for found in each_job for row in zip(found.keys, found.ids, found.requests, strict=True)]
    return [row[1] for row in _in_order(rows, query.sort)]


def read_matches(
    workspace: Workspace, job: str, query: RecordQuery, after: str | None = None
) -> Generator[Record, None, None]:
    """Yield a job's records that match, or those behind the one whose id is `after`."""
    if query.given(RecordQuery).keys() <= {"status"}:  # these need no search
        yield from _as_collected(workspace, job, after, query.status)
        return
    search = RecordSearch()
    while True:
        found = search.page(workspace, job, query, _READ_AT_A_TIME, after)
        yield from found.items
        if (after := found.next) is None:
            return


def _as_collected(workspace: Workspace, job: str, after: str | None, status: str | None) -> Iterator[Record]:
    """Yield a job's records, in the order in which their pages were asked for.

    `after` is a record's id. Paging stays in that record's extraction, so a replay cannot mix two.
    """
    with workspace.read() as ledger:
        view = View(workspace, ledger)
        if after is not None:
            last = view.place_of(job, after)
            extraction, start = last.extraction, (last.request, last.position)
        elif current := records.current_extraction(ledger, job):
            extraction, start = current.id, ("", 0)
        else:
            return
        with closing(view.pages(extraction, start[0], status)) as pages:
            for record in chain.from_iterable(pages):
                if (record.request, record.position) > start and status in (None, record.status):
                    yield record


def _search(
    view: View, extraction: ExtractionStarted, query: RecordQuery, also: str | None = None
) -> Matches:
    """Read the extraction once. The record whose id is `also` is kept even if it does not match."""
    terms, column = terms_of(query.search), (query.sort or "").removeprefix("-")
    tests = list(_tests(query, terms))
    found: list[_Row] = []
    fields: tuple[str, ...] = ()
    flags: set[str] = set()
    has_label = labels.label_test(view.ledger, query.label) if query.label else None
    reads_values = bool(
        query.has or query.lacks or query.flag == REDACTED or column not in ("", *OWN_COLUMNS)
    )
    values = _always if reads_values else partial(_may_hold, terms) if terms else None
    urls = _always if column == "url" else partial(_url_may_hold_any, terms) if terms else None
    for record in view.outlines(extraction, values=values, urls=urls):
        fields = fields or tuple(_BY_NAME.decode(record.fields))
        flags.update(record.flags)
        is_wanted = all(test(record) for test in tests) and (
            has_label is None or has_label(record.request, partial(view.record, record.id))
        )
        if is_wanted or record.id == also:
            found.append((_sort_key(record, column) if column else None, record.id, record.request))
    flags.discard(REDACTED)  # which records were cut to be searched would give a guess away
    for name in filter(None, (query.has, query.lacks)):
        if fields and re.split(r"[.\[]", name)[0] not in fields and name not in fields:
            raise UsageError(f"there is no field {name[:80]!r}; there are {', '.join(fields)}")
    if column:
        if fields and column not in OWN_COLUMNS and column.removeprefix("data.") not in fields:
            known = ", ".join((*OWN_COLUMNS, *fields))
            raise UsageError(f"there is no field {column[:80]!r} to sort by; there are {known}")
        found = _in_order(found, query.sort)
    return Matches(
        extraction.id,
        [row[1] for row in found],
        [row[2] for row in found],
        fields,
        tuple(sorted(flags)),
        tuple(_label_tests(view.ledger, extraction)),
        [row[0] for row in found],
    )


def _where_it_stood(view: View, extraction: ExtractionStarted, query: RecordQuery, place: Place) -> int:
    """Return how many matches come before a record that has stopped matching, or was withdrawn."""
    found = _search(view, extraction, query, also=place.id)
    if place.id in found.ids:
        return found.ids.index(place.id)
    # Its rank in a sorted list would tell something of a withdrawn value, so that list starts again.
    return 0 if query.sort else sum(request < place.request for request in found.requests)


def _tests(query: RecordQuery, terms: list[Term]) -> Iterator[Callable[[Outline], bool]]:
    if query.status:
        yield lambda record: record.status == query.status
    if query.flag:
        yield lambda record: query.flag in record.flags
    if has := query.has:
        yield lambda record: _is_filled(record, has)
    if lacks := query.lacks:
        yield lambda record: record.status != "failed" and not _is_filled(record, lacks)
    if terms:
        yield lambda record: _holds(terms, record)


def _always(_: Outline) -> bool:
    return True


def _url_may_hold_any(terms: list[Term], record: Outline) -> bool:
    """Return False if the URL surely holds no term, and so need not be masked."""
    source = folded(f"{record.url} {unquote(record.url)}")
    return any(term.may_be_in(source) for term in terms)


def _may_hold(terms: list[Term], record: Outline) -> bool:
    """Return False if the record surely lacks a term. It is quick, since it decodes nothing."""
    stored = (str(part, "utf-8", "replace") for part in (record.data, record.evidence))
    source = folded(" ".join((*stored, record.url, unquote(record.url))))
    return all(term.may_be_in(source) for term in terms)


def _holds(terms: list[Term], record: Outline) -> bool:
    """Return whether each term is in a value, in the page's own words for one, or in the URL."""
    if record.data is BLANK and not record.url:  # it cannot match
        return False
    missing = missing_terms(terms, (record.url, unquote(record.url))) if record.url else terms
    if missing:  # each part is decoded only if it is needed
        missing = missing_terms(missing, (value for _, value in leaves(msgspec.json.decode(record.data))))
    if missing:
        missing = missing_terms(missing, (each.quote for each in _QUOTES.decode(record.evidence).values()))
    return not missing


def _label_tests(ledger: Snapshot, extraction: ExtractionStarted) -> Iterator[str]:
    for field, choices in labels.labels_in(ledger, [extraction.id]).items():
        yield from [f"{field}={choice}" for choice in choices] or [f"{field}>="]


def _is_filled(record: Outline, field: str) -> bool:
    """Return whether the field has a value, as a fill rate counts it."""
    within = f"{field}.", f"{field}["
    return any(path == field or path.startswith(within) for path in _BY_NAME.decode(record.evidence))


def _sort_key(record: Outline, column: str) -> tuple[bool, float | str] | None:
    """Return what a record is sorted by. Numbers come before texts, and a list goes by its first value."""
    value: Json
    if column == "confidence":
        return None if record.confidence is None else (False, record.confidence)
    if column in OWN_COLUMNS:
        return True, getattr(record, column)
    value = msgspec.json.decode(_BY_NAME.decode(record.data).get(column.removeprefix("data."), b"null"))
    if isinstance(value, list | dict):
        value = next((each for _, each in leaves(value) if each is not None), None)
    if isinstance(value, str):
        return True, value[:_SORTED_BY_FIRST].casefold()
    return None if value is None else (False, value)


def _in_order(rows: Sequence[_Row], sort: str | None) -> list[_Row]:
    """Sort rows by their keys. Those without one come last in either direction."""
    descending = (sort or "").startswith("-")
    having = sorted((row for row in rows if row[0] is not None), key=lambda row: row[0], reverse=descending)
    return [*having, *(row for row in rows if row[0] is None)]
