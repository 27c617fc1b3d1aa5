"""Searching, sorting and paging a job's records.

There is no index: one would hold a second copy of every value, to be erased and masked in step. A query
reads the extraction once, and the order that it found is kept for the pages that follow.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from collector.errors import UsageError
from collector.ledger.events import ExtractionStarted, Labelled, PageExtracted
from collector.ledger.records import Record
from collector.values import Json, leaves
from collector.workspace import labels, records
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.people import WithdrawnPeople, withdrawn_people
from collector.workspace.withdrawals import every_withdrawal, withdrawn_records

OWN_COLUMNS = ("url", "status", "identity", "fetched")  # a field of such a name is `data.url`
_QUERIES_KEPT = 8
_READ_AT_A_TIME = 200
_SORTED_BY_FIRST = 100  # characters


@dataclass(frozen=True, kw_only=True)
class RecordQuery:
    text: str | None = None  # in any value or in the URL, in any letter case
    status: str | None = None
    flag: str | None = None
    label: str | None = None  # such as `kind=forum` or `quality>=3`
    has: str | None = None  # a field that has a value
    lacks: str | None = None  # one that has none, in a record that did not fail
    sort: str | None = None  # a field or one of `OWN_COLUMNS`; `-` before it for descending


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

    @property
    def columns(self) -> dict[str, str]:
        """Each field's name in `RecordQuery.sort`."""
        return {name: f"data.{name}" if name in OWN_COLUMNS else name for name in self.fields}


class _Outline(msgspec.Struct, gc=False):
    """What a query looks at. The rest of a body is passed over."""

    id: str
    status: str
    url: str
    identity: str
    fetched: str
    data: msgspec.Raw = msgspec.Raw(b"{}")
    evidence: msgspec.Raw = msgspec.Raw(b"{}")
    fields: msgspec.Raw = msgspec.Raw(b"{}")
    flags: tuple[str, ...] = ()


class Matches(NamedTuple):
    extraction: str
    ids: list[str]
    requests: list[str]  # of each
    fields: tuple[str, ...]
    flags: tuple[str, ...]
    labels: tuple[str, ...]

    def read(
        self, ledger: Snapshot, part: slice = slice(None), show: Callable[[list[Record]], list[Record]] = list
    ) -> Iterator[Record]:
        """Each is checked against its hash in the ledger. `show` is given one page's records at a time."""
        ids, requests = self.ids[part], self.requests[part]
        for start in range(0, len(ids), _READ_AT_A_TIME):
            some = slice(start, start + _READ_AT_A_TIME)
            pages = map(show, records.pages_named(ledger, self.extraction, requests[some]))
            found = {each.id: each for page in pages for each in page}
            yield from (found[name] for name in ids[some] if name in found)


_OUTLINE = msgspec.json.Decoder(_Outline)
_BY_NAME = msgspec.json.Decoder(dict[str, msgspec.Raw])


class RecordSearch:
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
    ) -> FoundRecords:
        """Paging stays in the extraction of the record that is named, so a replay cannot mix two."""
        if after and before:
            raise UsageError("give `after` or `before`, not both")
        with workspace.read() as ledger:
            extraction, edge = records.current_extraction(ledger, job), after or before
            if edge:
                record = records.record_of_job(ledger, job, edge)
                extraction, edge = ledger.find(ExtractionStarted, record.extraction), record.id
            if extraction is None:
                return FoundRecords([])
            found, start = self.matches(workspace, ledger, extraction, query), 0
            if edge and edge in found.ids:
                start = found.ids.index(edge) + bool(after)
            elif edge:  # it has stopped matching since
                start = _search(workspace, ledger, extraction, query, also=edge).ids.index(edge)
            start, end = (max(0, start - limit), start) if before else (start, start + limit)
            ids = found.ids[start:end]
            return FoundRecords(
                items=list(found.read(ledger, slice(start, end), records.as_shown(workspace, ledger, job))),
                total=len(found.ids),
                start=start,
                next=ids[-1] if ids and end < len(found.ids) else None,
                previous=ids[0] if ids and start else None,
                fields=found.fields,
                flags=found.flags,
                labels=found.labels,
            )

    def matches(
        self, workspace: Workspace, ledger: Snapshot, extraction: ExtractionStarted, query: RecordQuery
    ) -> Matches:
        last_page, _ = ledger.numbered_latest(PageExtracted, extraction.job)
        last_label, _ = ledger.numbered_latest(Labelled, extraction.job)
        key = (
            extraction.id,
            query,
            last_page,
            every_withdrawal(ledger),
            ledger.size() if query.label else last_label,
        )
        if (found := self._kept.get(key)) is None:
            with self._searching:  # several who watch one job wait for one search
                found = self._kept.get(key) or _search(workspace, ledger, extraction, query)
                self._kept = dict([*self._kept.items(), (key, found)][-_QUERIES_KEPT:])
        return found


def _search(
    workspace: Workspace,
    ledger: Snapshot,
    extraction: ExtractionStarted,
    query: RecordQuery,
    also: str | None = None,
) -> Matches:
    show_url = records.url_mask(ledger, extraction.job)
    tests, gone = list(_tests(query, show_url)), records.withdrawn_pages(ledger, extraction)
    column = (query.sort or "").removeprefix("-")
    found: list[tuple[object, str, str]] = []
    fields: tuple[str, ...] = ()
    flags: set[str] = set()
    has_label = labels.label_test(ledger, query.label) if query.label else None
    people, theirs = withdrawn_people(workspace, ledger), withdrawn_records(ledger)

    def passes(record: _Outline) -> bool:
        return not tests or all(test(record) for test in tests)

    for request, body in records.bodies(ledger, extraction.id):
        record = records.decoded(body, _OUTLINE)
        is_wanted = request not in gone and record.id not in theirs
        if is_wanted:
            fields = fields or tuple(_BY_NAME.decode(record.fields))
            flags.update(record.flags)
            is_wanted = passes(record) and (
                has_label is None or has_label(request, partial(records.decoded, body, records.RECORD))
            )
        if is_wanted and people and query.text:  # a withdrawn name is neither found nor sorted by
            data = msgspec.json.encode(people.hidden(msgspec.json.decode(record.data)))
            is_wanted = passes(
                msgspec.structs.replace(record, url=people.text(record.url), data=msgspec.Raw(data))
            )
        if not is_wanted and record.id != also:
            continue
        found.append((_sort_key(record, column, people) if column else None, record.id, request))
    for name in filter(None, (query.has, query.lacks)):
        if fields and re.split(r"[.\[]", name)[0] not in fields and name not in fields:
            raise UsageError(f"there is no field {name[:80]!r}; there are {', '.join(fields)}")
    if column:
        if fields and column not in OWN_COLUMNS and column.removeprefix("data.") not in fields:
            known = ", ".join((*OWN_COLUMNS, *fields))
            raise UsageError(f"there is no field {column[:80]!r} to sort by; there are {known}")
        found = _in_order(found, descending=column != query.sort)
    return Matches(
        extraction.id,
        [row[1] for row in found],
        [row[2] for row in found],
        fields,
        tuple(sorted(flags)),
        tuple(_label_tests(ledger, extraction)),
    )


def _tests(query: RecordQuery, show_url: Callable[[str], str]) -> Iterator[Callable[[_Outline], bool]]:
    if query.status:
        yield lambda record: record.status == query.status
    if query.flag:
        yield lambda record: query.flag in record.flags
    if has := query.has:
        yield lambda record: _is_filled(record, has)
    if lacks := query.lacks:
        yield lambda record: record.status != "failed" and not _is_filled(record, lacks)
    if wanted := (query.text or "").strip().casefold():
        in_json = msgspec.json.encode(wanted)[1:-1].decode()

        def in_url(url: str) -> bool:
            return wanted in url.casefold() or ("%" in url and wanted in unquote(url).casefold())

        def in_values(record: _Outline) -> bool:
            if in_json not in str(record.data, "utf-8", "replace").casefold():  # far quicker than decoding
                return False
            values = (value for _, value in leaves(msgspec.json.decode(record.data)) if value is not None)
            return any(wanted in str(value).casefold() for value in values)

        # What is masked in a URL must not be found there. Only a query can lose a part from its middle.
        yield (
            lambda record: (
                in_values(record) or ((in_url(record.url) or "?" in wanted) and in_url(show_url(record.url)))
            )
        )


def _label_tests(ledger: Snapshot, extraction: ExtractionStarted) -> Iterator[str]:
    for field, choices in labels.labels_in(ledger, [extraction.id]).items():
        yield from [f"{field}={choice}" for choice in choices] or [f"{field}>="]


def _is_filled(record: _Outline, field: str) -> bool:
    """As a fill rate counts it."""
    within = f"{field}.", f"{field}["
    return any(path == field or path.startswith(within) for path in _BY_NAME.decode(record.evidence))


def _sort_key(record: _Outline, column: str, people: WithdrawnPeople) -> tuple[bool, float | str] | None:
    """Numbers come before texts. A list goes by its first value."""
    value: Json
    if column in OWN_COLUMNS:
        return True, people.text(record.url) if column == "url" else getattr(record, column)
    value = msgspec.json.decode(_BY_NAME.decode(record.data).get(column.removeprefix("data."), b"null"))
    if isinstance(value, list | dict):
        value = next((each for _, each in leaves(value) if each is not None), None)
    if isinstance(value, str):
        return True, people.text(value[: 2 * _SORTED_BY_FIRST])[:_SORTED_BY_FIRST].casefold()
    return None if value is None else (False, value)


def _in_order(rows: Sequence[tuple[Json, str, str]], *, descending: bool) -> list[tuple[object, str, str]]:
    """Records without the value come last either way."""
    having = sorted((row for row in rows if row[0] is not None), key=lambda row: row[0], reverse=descending)
    return [*having, *(row for row in rows if row[0] is None)]
