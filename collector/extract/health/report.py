"""Alarms as a person sees them: what was found, and one page before and after."""

from __future__ import annotations

from dataclasses import dataclass

from collector.ledger.events import Alarm, AlarmKind
from collector.ledger.records import Record, top_field
from collector.text import as_text, changed_words
from collector.workspace.alarms import alarms_of, in_words
from collector.workspace.core import Workspace
from collector.workspace.last_good import PageHistory, jobs_before
from collector.workspace.records import current_extraction
from collector.workspace.view import Audience, View


@dataclass(frozen=True)
class AlarmReport:
    """One alarm, with one of its pages as an example."""

    kind: AlarmKind
    field: str | None  # None if whole pages were replaced
    pages: int
    what: str
    url: str | None = None  # None if all of its pages were withdrawn
    before: str = ""  # the page's last good value, shortened
    after: str = ""


def alarm_reports(workspace: Workspace, job: str) -> list[AlarmReport]:
    """Return the alarms that stand against a job's records."""
    with workspace.read() as ledger:
        made = current_extraction(ledger, job)
        if not (made and (alarms := alarms_of(ledger, made.id))):
            return []
        view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        history = PageHistory(view, jobs_before(ledger, job))
        return [_report(view, history, made.id, alarm) for alarm in alarms]


def _report(view: View, history: PageHistory, extraction: str, alarm: Alarm) -> AlarmReport:
    facts = alarm.kind, alarm.field, len(alarm.requests), in_words(alarm)
    for request in alarm.requests:
        if now := view.records_of(extraction, request):
            good = history.of(now[0].url, now[0].identity).good
            before, after = changed_words(_text(good, alarm.field), _text(now, alarm.field))
            return AlarmReport(*facts, view.url(now[0].url, now[0].job), before, after)
    return AlarmReport(*facts)


def _text(records: list[Record], field: str | None) -> str:
    names = [top_field(field)] if field else records[0].fields if records else []
    values = (record.data.get(name) for record in records for name in names)
    return "; ".join(as_text(value) for value in values if value not in (None, []))
