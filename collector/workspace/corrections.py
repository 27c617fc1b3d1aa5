"""Reviewers' settled corrections. The values lie in a private file, and the ledger holds their hashes.

A correction belongs to one field of a page, as that page stood when it was reviewed. It applies to every
record that is made from the same content, whatever value a later extraction finds. Once the page has
changed it no longer applies, because the right value may have changed too.
"""

from __future__ import annotations

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import msgspec

from collector.errors import DamagedEvidence
from collector.ledger.codec import digest
from collector.ledger.events import Answer, Corrected
from collector.ledger.records import Record
from collector.urls.pages import page_name
from collector.values import Json
from collector.workspace import private_lists
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.private_lists import CORRECTIONS
from collector.workspace.records import schema_with_hash
from collector.workspace.stored_records import every_record_of, original_finder, records_of
from collector.workspace.withdrawals import erased_requests


class _StoredCorrection(msgspec.Struct, frozen=True):
    request: str
    field: str
    value: Json
    salt: str  # or a short value could be guessed from its hash after it is erased


class FieldCorrection(NamedTuple):
    value: Json
    key: str  # of the extracted value that the reviewers judged, under which their verdicts are logged


class Corrections:
    """The corrections that stand at one moment. Its methods take records as stored or as shown."""

    def __init__(self, workspace: Workspace, ledger: Snapshot) -> None:
        self._workspace, self._ledger = workspace, ledger
        self._original = original_finder(ledger)
        self._schema = cache(partial(schema_with_hash, ledger))
        self._page = lru_cache(maxsize=8)(partial(records_of, ledger))
        self._every_record = lru_cache(maxsize=2)(partial(every_record_of, ledger))
        self._reviewed = cache(self._find_reviewed)
        self._position = cache(self._find_position)

    def may_apply_to(self, sha256: str) -> bool:
        """Return whether any correction was made on a body with this hash."""
        return sha256 in self._by_body

    def key(self, record: Record, field: str) -> str:
        """Return the id under which the verdicts on an extracted value, and its correction, are logged."""
        return _value_key(self._original(record), field)

    def of(self, record: Record) -> dict[str, FieldCorrection]:
        """Return the corrections that apply to a record, by field. Of several, the latest prevails."""
        latest = {event.field: event for event in self._events_for(record)}
        found = {field: FieldCorrection(self._value(e), e.id) for field, e in sorted(latest.items())}
        return {field: each for field, each in found.items() if self._fits(record, latest[field], each.value)}

    def settle(
        self, corrected: Iterable[tuple[Record, str, Json]], upheld: Iterable[tuple[Record, str]]
    ) -> list[Corrected]:
        """Store new values, and return the events to log. A field in `upheld` loses its correction."""
        lines, changes = [], []
        for record, field, value in corrected:
            key, earlier = self.key(record, field), self._events_for(record, field)
            changes += [_taken_back(event) for event in earlier if event.id != key]
            if not any(e.id == key and e.sha256 in self._lines and self._value(e) == value for e in earlier):
                stored = _StoredCorrection(record.request, field, value, secrets.token_hex(16))
                lines.append(line := msgspec.json.encode(stored))
                changes.append(
                    Corrected(job=record.job, id=key, request=record.request, field=field, sha256=_hash(line))
                )
        private_lists.add_lines(self._workspace, CORRECTIONS, lines)
        return changes + [_taken_back(event) for each in upheld for event in self._events_for(*each)]

    @cached_property
    def _by_body(self) -> dict[str, list[tuple[Corrected, Answer]]]:
        """Return the standing corrections with their captures, oldest first, by the hash of the body."""
        latest: dict[str, Corrected] = {}
        for event in self._ledger.stream(Corrected):
            latest.pop(event.id, None)  # so that it moves to the end
            latest[event.id] = event
        erased = erased_requests(self._ledger) if latest else ()
        standing = [event for event in latest.values() if event.sha256 and event.request not in erased]
        captures = self._ledger.find_all(Answer, {event.request for event in standing})
        by_body = defaultdict(list)
        for event in standing:
            if capture := captures.get(event.request):
                by_body[capture.sha256 or ""].append((event, capture))
        return by_body

    def _events_for(self, record: Record, field: str | None = None) -> list[Corrected]:
        if not self.may_apply_to(record.sha256):
            return []
        stored = self._original(record)
        return [
            event
            for event, capture in self._by_body[record.sha256]
            if field in (None, event.field) and self._applies(event, capture, stored)
        ]

    def _applies(self, event: Corrected, capture: Answer, record: Record) -> bool:
        # What a browser showed can differ between captures whose bodies are the same.
        is_same_content = record.request == capture.id or capture.rendering is None
        if is_same_content and self._position(event, record.extraction, record.request) == record.position:
            return True
        return event.id == _value_key(record, event.field)

    def _find_position(self, event: Corrected, extraction: str, request: str) -> int | None:
        """Return which of a page's records is the one that was corrected, if any is."""
        reviewed, now = self._reviewed(event), self._page(extraction, request)
        if reviewed is None or not now or page_name(reviewed.url) != page_name(now[0].url):
            return None
        forms = [reviewed.data]
        if event.sha256 in self._lines:  # a lost value must not keep reviewers from giving it again
            forms.append({**reviewed.data, event.field: self._value(event)})
        return _same_item(reviewed.position, forms, self._page(reviewed.extraction, reviewed.request), now)

    def _find_reviewed(self, event: Corrected) -> Record | None:
        """Return the record that the reviewers saw."""
        made = self._every_record(event.request)
        return next((each for each in made if _value_key(each, event.field) == event.id), None)

    def _fits(self, record: Record, event: Corrected, value: Json) -> bool:
        """Return whether the record's schema can hold the value, since a replay may have had another."""
        reviewed, wanted = self._reviewed(event), self._definition(record, event.field)
        if wanted is None:
            return False
        if value is None or reviewed is None or self._definition(reviewed, event.field) == wanted:
            return True
        from jsonschema import Draft202012Validator  # slow to import

        return bool(Draft202012Validator(wanted).is_valid(value))

    def _definition(self, record: Record, field: str) -> Json:
        return self._schema(record.job, record.made_by.schema_sha256).definition["properties"].get(field)

    @cached_property
    def _lines(self) -> dict[str, bytes]:
        return {_hash(line): line for line in private_lists.read_lines(self._workspace, CORRECTIONS)}

    def _value(self, event: Corrected) -> Json:
        if event.sha256 not in self._lines:
            raise DamagedEvidence(
                f"{private_lists.path_of(self._workspace, CORRECTIONS)} lacks the logged correction of "
                f"{event.field} on capture {event.request}: restore it, or score the sheets again"
            )
        return msgspec.json.decode(self._lines[event.sha256], type=_StoredCorrection).value


def _same_item(
    position: int, forms: list[dict[str, Json]], then: list[Record], now: list[Record]
) -> int | None:
    """Return the position in `now` of the record that stood at `position` in `then`, another extraction.

    `forms` are its values before and after the correction. The two records must be more like each other than
    like any other of the page. Among equals the position decides, but only if the page has as many records.
    """
    if len(then) == len(now) == 1:
        return 0
    shared = [max(_shared_values(each.data, form) for form in forms) for each in now]
    most = max(shared)
    if most and len(then) == len(now) and shared[position] == most:
        found, ties_allowed = position, True
    elif most and shared.count(most) == 1:
        found, ties_allowed = shared.index(most), False
    else:
        return None
    others = (_shared_values(each.data, now[found].data) for each in then if each.position != position)
    rival = max(others, default=0)
    return found if rival < most or (rival == most and ties_allowed) else None


def _shared_values(one: dict[str, Json], other: dict[str, Json]) -> int:
    return sum(value not in (None, []) and other.get(name) == value for name, value in one.items())


def _value_key(stored: Record, field: str) -> str:
    return digest(stored.url, stored.sha256, stored.position, field, stored.data.get(field))


def _taken_back(event: Corrected) -> Corrected:
    return Corrected(job=event.job, id=event.id, request=event.request, field=event.field, sha256=None)


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
