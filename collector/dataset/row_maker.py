"""Turning a record into a row that may be handed on: in an export, a review sheet or a download."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from collector.dataset.columns import Column, data_column
from collector.dataset.conversations import Conversations
from collector.dataset.label_columns import RowLabels
from collector.dataset.measures import Masked, masked
from collector.dataset.pseudonyms import Pseudonyms
from collector.dataset.rights import Granted
from collector.dataset.rows import NEEDS_SCRIPTS, SHORT_FIELD, DatasetRow, Quote
from collector.dataset.source import JobSelection
from collector.ledger.records import CORRECTED, REDACTED, Evidence, Record, top_field
from collector.privacy.masking import KEY_FLAG, Detail
from collector.privacy.passages import site_of
from collector.privacy.urls import shown_url
from collector.urls import without_session
from collector.values import Json, OnProgress
from collector.workspace.view import View


class Draft(NamedTuple):
    """A row that is not yet masked. Masking is a step of its own, so that a worker process can take it."""

    record: Record
    granted: Granted
    data: Json
    evidence: dict[str, Evidence]
    withheld: list[str]
    corrected: list[str]


class RowMaker:
    """Masks personal details, gives pseudonyms, and withholds what a site does not let us pass on.

    The records come from `view`, whose audience must be `PIPELINE`.
    """

    def __init__(
        self,
        view: View,
        source: JobSelection,
        *,
        keep_personal: bool = False,
        report: OnProgress = lambda _: None,
    ) -> None:
        self.data, self._personal = data_column(source.schema), not keep_personal
        self._view, self._labels = view, RowLabels(view.ledger, source)
        self._pseudonyms = Pseudonyms(view.workspace, self.data, view.people, source.schema.many_a_page)
        self._pseudonyms.gather(view.ledger, source, report, names=not keep_personal)
        self.conversations = Conversations(
            source.schema, self._pseudonyms.people_of, has_personal_field=self.data.holds_people
        )

    def row(self, record: Record, granted: Granted) -> DatasetRow:
        draft = self.draft(record, granted)
        return self.row_and_finds(draft, masked(*self.to_mask(draft)))[0]

    def draft(self, record: Record, granted: Granted) -> Draft:
        """Take out of a record what may not be passed on."""
        filled, withheld = self.data.filled(record.data), withheld_fields(self.data, record, granted)
        corrected = [name for name in record.corrected if name not in withheld]
        left_out = {*corrected, *withheld}
        kept = {path: each for path, each in record.evidence.items() if top_field(path) not in left_out}
        return Draft(record, granted, filled | dict.fromkeys(withheld), kept, withheld, corrected)

    def to_mask(self, draft: Draft) -> tuple[Json, dict[str, str], str, bool]:
        """Return the arguments of `masked` for a draft."""
        quotes = {path: each.quote for path, each in draft.evidence.items()}
        return draft.data, quotes, without_session(draft.record.url), self._personal

    def row_and_finds(self, draft: Draft, result: Masked) -> tuple[DatasetRow, list[tuple[str, Detail]]]:
        """Return a draft's row, and each detail that was masked with the path of its field."""
        record, granted, filled, kept, withheld, corrected = draft
        values, quotes, url, found = result
        if of_page := granted.restricted:
            quotes = short_quotes(quotes, of_page.quotes)
        names = self._pseudonyms.of(record, filled if self._personal else None)
        data = self.data.mapped(values, names.value)
        lacks = withheld or REDACTED in record.flags or NEEDS_SCRIPTS in record.flags
        evidence = [Quote(path, names.quote(quotes[path], path), each.method) for path, each in kept.items()]
        row = DatasetRow(
            id=record.id,
            url=names.text(url if self._personal else shown_url(url), "url"),
            site=self.site(record),
            fetched=record.fetched,
            first_fetched=record.fetched,
            identity=record.identity,
            sha256=record.sha256,
            licence=granted.licence,
            status="partial" if lacks and record.status == "complete" else record.status,
            confidence=record.confidence,
            data=data,
            evidence=evidence + [Quote(name, "", CORRECTED) for name in corrected],
            corrected=corrected,
            withheld=withheld,
            flags=[flag for flag in record.flags if not flag.startswith(KEY_FLAG)],
        )
        row.labels = self._labels.of(record)
        return row, found + names.found

    def site(self, record: Record) -> str:
        return self._view.people.text(site_of(record.url))

    def url(self, record: Record) -> str:
        """Return the masked URL of a record that makes no row."""
        return self.remark(record, shown_url(record.url, personal=True))

    def note(self, text: str) -> str:
        """Mask a text that is about no record in particular."""
        return self._view.people.text(self._pseudonyms.in_note(text))

    def remark(self, record: Record, text: str) -> str:
        return self._pseudonyms.of(record).text(text)


def withheld_fields(data: Column, record: Record, granted: Granted) -> list[str]:
    """Return the fields that are too long to pass on from a page whose site restricts that."""
    if not (of_page := granted.restricted):
        return []
    filled = data.filled(record.data)
    return [
        part.name
        for part in data.parts
        if filled[part.name] is not None
        and (of_page.values[part.name] > SHORT_FIELD or _is_long(part, filled[part.name]))
    ]


def _is_long(column: Column, value: Json) -> bool:
    """Return whether a value is running text, be it one string or a list of paragraphs."""
    texts = [(leaf, each) for _, leaf, each in column.leaves(value) if isinstance(each, str)]
    return any(leaf.text for leaf, _ in texts) or sum(len(each) for _, each in texts) > SHORT_FIELD


def short_quotes(quotes: dict[str, str], of_page: Counter[str]) -> dict[str, str]:
    """Return the quotes, with those of each field blank if together they are too long to pass on."""
    lengths: Counter[str] = Counter()
    for path, quote in quotes.items():
        lengths[top_field(path)] += len(quote)
    lengths |= of_page
    return {path: quote if lengths[top_field(path)] <= SHORT_FIELD else "" for path, quote in quotes.items()}
