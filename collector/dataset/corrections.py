"""Labellers' settled corrections. The values lie in a private file, and the ledger holds their hashes."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterable

import msgspec

from collector.dataset.rows import digest
from collector.errors import DamagedEvidence
from collector.ledger.events import Corrected
from collector.ledger.records import Record
from collector.values import Json
from collector.workspace import private_lists
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.private_lists import CORRECTIONS
from collector.workspace.withdrawals import erased_requests


class _StoredCorrection(msgspec.Struct, frozen=True):
    request: str
    field: str
    value: Json
    salt: str  # or a short value could be guessed from its hash after it is erased


class Corrections:
    """A correction is of one value on one body, so it outlives a replay that finds the same wrong value."""

    def __init__(self, workspace: Workspace, ledger: Snapshot) -> None:
        self._workspace = workspace
        erased = erased_requests(ledger)
        latest = {event.id: event for event in ledger.stream(Corrected)}
        self._standing = {key: e for key, e in latest.items() if e.sha256 and e.request not in erased}
        self._fields = {event.field for event in self._standing.values()}
        self._lines = {_hash(line): line for line in private_lists.read_lines(workspace, CORRECTIONS)}

    def of(self, record: Record) -> dict[str, Json]:
        standing = (self._standing.get(value_key(record, field)) for field in sorted(self._fields))
        return {event.field: self._value(event) for event in standing if event}

    def settle(
        self, corrected: Iterable[tuple[Record, str, Json]], upheld: Iterable[tuple[Record, str]]
    ) -> list[Corrected]:
        """Keep the values, and give the events to log. A field in `upheld` loses any correction."""
        lines, changes = [], []
        for record, field, value in corrected:
            standing = self._standing.get(value_key(record, field))
            if standing is None or standing.sha256 not in self._lines or self._value(standing) != value:
                lines.append(
                    msgspec.json.encode(
                        _StoredCorrection(record.request, field, value, secrets.token_hex(16))
                    )
                )
                changes.append(_event(record, field, _hash(lines[-1])))
        private_lists.add_lines(self._workspace, CORRECTIONS, lines)
        return changes + [_event(*each, None) for each in upheld if value_key(*each) in self._standing]

    def _value(self, event: Corrected) -> Json:
        if event.sha256 not in self._lines:
            raise DamagedEvidence(
                f"{private_lists.path_of(self._workspace, CORRECTIONS)} lacks the logged correction of "
                f"{event.field} on capture {event.request}: restore it, or score the sheets again"
            )
        return msgspec.json.decode(self._lines[event.sha256], type=_StoredCorrection).value


def value_key(record: Record, field: str) -> str:
    return digest(record.url, record.sha256, record.position, field, record.data.get(field))


def _event(record: Record, field: str, sha256: str | None) -> Corrected:
    return Corrected(
        job=record.job, id=value_key(record, field), request=record.request, field=field, sha256=sha256
    )


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
