"""Gate 2: a record as it may be handed on. Exports, review sheets and downloads all get their rows here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from collector.dataset.columns import Column, data_column
from collector.dataset.copies import Redaction
from collector.dataset.label_columns import RowLabels
from collector.dataset.pseudonyms import Pseudonyms
from collector.dataset.rights import Granted, top_field
from collector.dataset.rows import CORRECTED, NEEDS_SCRIPTS, REDACTED, SHORT_FIELD, DatasetRow, Quote, site_of
from collector.dataset.source import JobSelection
from collector.ledger.records import Record
from collector.privacy.masking import KEY_FLAG, Detail
from collector.privacy.urls import shown_url
from collector.privacy.values import Masker
from collector.urls import without_session
from collector.values import Json, OnProgress
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.people import withdrawn_people


class RowMaker:
    def __init__(
        self,
        workspace: Workspace,
        ledger: Snapshot,
        source: JobSelection,
        *,
        keep_personal: bool = False,
        report: OnProgress = lambda _: None,
    ) -> None:
        self.data, self._personal = data_column(source.schema), not keep_personal
        self._redact = Redaction(workspace, ledger, many_a_page=source.schema.many_a_page)
        self._withdrawn, self._labels = withdrawn_people(workspace, ledger), RowLabels(ledger, source)
        self._pseudonyms = Pseudonyms(workspace, self.data, self._withdrawn, source.schema.many_a_page)
        if not keep_personal:
            self._pseudonyms.gather(ledger, source, report)

    def row(self, record: Record, granted: Granted, corrections: Mapping[str, Json] = {}) -> DatasetRow:
        return self.row_and_finds(record, granted, corrections)[0]

    def row_and_finds(
        self, record: Record, granted: Granted, corrections: Mapping[str, Json]
    ) -> tuple[DatasetRow, list[tuple[str, Detail]]]:
        """With what was masked, each under the path of its field."""
        whole, of_page = self.data.filled({**record.data, **corrections}), granted.restricted
        filled = self._redact(record, whole)
        cut = [name for name in filled if filled[name] != whole[name]]
        withheld = [
            part.name
            for part in self.data.parts
            if of_page
            and filled[part.name] is not None
            and (of_page.values[part.name] > SHORT_FIELD or _is_long(part, filled[part.name]))
        ]
        corrected = [name for name in corrections if name not in withheld]
        left_out = {*corrected, *withheld}
        kept = {path: each for path, each in record.evidence.items() if top_field(path) not in left_out}
        filled |= dict.fromkeys(withheld)
        quoted = {
            path: ""
            if top_field(path) in cut or self._redact(record, each.quote) != each.quote
            else each.quote
            for path, each in kept.items()
        }
        masker = Masker(personal=self._personal)
        (values, quotes), url = masker.throughout(
            lambda: (masker.record(filled, quoted), masker.text(without_session(record.url), "url"))
        )
        if of_page:
            quotes = _short_quotes(quotes, of_page.quotes)
        names = self._pseudonyms.of(record, corrections, filled if self._personal else None)
        data, lacks = self.data.mapped(values, names.value), withheld or cut or NEEDS_SCRIPTS in record.flags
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
            data=data,
            evidence=evidence + [Quote(name, "", CORRECTED) for name in corrected],
            corrected=corrected,
            withheld=withheld,
            flags=[flag for flag in record.flags if not flag.startswith(KEY_FLAG)]
            + ([REDACTED] if cut else []),
        )
        row.labels = self._labels.of(record)
        return row, masker.found + names.found

    def site(self, record: Record) -> str:
        return self._withdrawn.text(site_of(record.url))

    def url(self, record: Record) -> str:
        """For a record that makes no row."""
        return self.remark(record, shown_url(record.url, personal=True))

    def note(self, text: str) -> str:
        """About no record in particular."""
        return self._withdrawn.text(self._pseudonyms.in_note(text))

    def remark(self, record: Record, text: str) -> str:
        return self._pseudonyms.of(record).text(text)


def _is_long(column: Column, value: Json) -> bool:
    """A list of a page's paragraphs is its text as much as one string is."""
    texts = [(leaf, each) for _, leaf, each in column.leaves(value) if isinstance(each, str)]
    return any(leaf.text for leaf, _ in texts) or sum(len(each) for _, each in texts) > SHORT_FIELD


def _short_quotes(quotes: dict[str, str], of_page: Counter[str]) -> dict[str, str]:
    lengths: Counter[str] = Counter()
    for path, quote in quotes.items():
        lengths[top_field(path)] += len(quote)
    lengths |= of_page
    return {path: quote if lengths[top_field(path)] <= SHORT_FIELD else "" for path, quote in quotes.items()}
