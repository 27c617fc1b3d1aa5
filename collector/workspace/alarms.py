"""The alarms that stand against an extraction, and the pages that they hold back.

A stored record never changes, so an alarm is an event of its own, and the view applies it.
"""

from __future__ import annotations

from msgspec.structs import replace

from collector.ledger.events import Alarm, AlarmsAccepted, HealthChecked
from collector.ledger.records import ALARM, Record
from collector.text import counted
from collector.workspace.ledger import Snapshot

_WORDS = {
    "same-text": "the same short text has replaced {pages}",
    "field-lost": "`{field}` is no longer found on {pages}",
    "old-value-stands": "`{field}` changed on {pages}, though the old value still stands there",
    "markup-changed": "`{field}` changed on {pages}, and so did the markup around it",
    "rules-silent": "`{field}` changed on {pages}, where most of its rules no longer find anything",
}


def alarms_of(ledger: Snapshot, extraction: str) -> list[Alarm]:
    """Return an extraction's alarms, without the pages that a user has accepted."""
    checked = ledger.find(HealthChecked, extraction)
    if checked is None or not checked.alarms:
        return []
    accepted = {each for event in ledger.stream(AlarmsAccepted, checked.job) for each in event.requests}
    left = (
        replace(alarm, requests=tuple(each for each in alarm.requests if each not in accepted))
        for alarm in checked.alarms
    )
    return [alarm for alarm in left if alarm.requests]


def held_pages(ledger: Snapshot, extraction: str) -> dict[str, list[Alarm]]:
    """Return, by request, the alarms against each of an extraction's pages that has any."""
    held: dict[str, list[Alarm]] = {}
    for alarm in alarms_of(ledger, extraction):
        for request in alarm.requests:
            held.setdefault(request, []).append(alarm)
    return held


def under_alarm(record: Record) -> Record:
    """Return the record of a held page as it is shown: flagged, and not complete."""
    status = "partial" if record.status == "complete" else record.status
    return replace(record, status=status, flags=(*record.flags, ALARM))


def in_words(alarm: Alarm) -> str:
    """Say what an alarm found. The words hold nothing of any page."""
    return _WORDS[alarm.kind].format(field=alarm.field, pages=counted(len(alarm.requests), "page"))
