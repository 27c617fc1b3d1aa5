"""The steps of an export that judge one record at a time: rights, masking and filters."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress, islice

import msgspec

from collector.dataset.candidates import Candidate, Candidates
from collector.dataset.conversations import UNNAMED
from collector.dataset.counts import ExportCounts
from collector.dataset.filters import RowFilter
from collector.dataset.formats import json_line
from collector.dataset.language import language_of
from collector.dataset.measures import Masked, Measures, masked, measured
from collector.dataset.names import NameMasking, without_paths
from collector.dataset.rights import WITHDRAWN, Forbidden, Granted, Rights
from collector.dataset.row_maker import Draft, RowMaker
from collector.dataset.rows import DatasetRow, Grouping, unfit_page
from collector.dataset.sensitive import SensitiveRows
from collector.dataset.source import JobSelection
from collector.dataset.spread import Spread, Task
from collector.dataset.versions import GONE, SUPERSEDED, Version, Versions
from collector.ledger.codec import digest
from collector.ledger.records import ALARM, LISTING, REDACTED, Record
from collector.options.release import ExportOptions
from collector.privacy.masking import KEY, KEY_FLAG, mask
from collector.privacy.urls import shown_url, with_shown_urls
from collector.urls.pages import page_name
from collector.values import Json, OnProgress, Progress, leaves
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.view import Audience, View

_BATCH = 200


class Screening:
    def __init__(
        self,
        workspace: Workspace,
        ledger: Snapshot,
        source: JobSelection,
        options: ExportOptions,
        counts: ExportCounts,
        names: NameMasking | None,
        report: OnProgress,
    ) -> None:
        self._ledger, self._source, self._options, self._counts = ledger, source, options, counts
        self._view = view = View(workspace, ledger, Audience.PIPELINE)
        self.maker = RowMaker(view, source, keep_personal=options.keep_personal, report=report)
        self._report = report
        self._versions = Versions(workspace, ledger, source)
        self.rights = Rights(view, options.policy)
        self._names, self.sensitive = names, SensitiveRows(part.policy for part in source.parts)
        self.found_keys: list[bytes] = []  # lines for the private list

    def screen(self, spread: Spread, row_filter: RowFilter, grouping: Grouping, passed: Candidates) -> None:
        """Add each row that passes to `passed`, and count the others."""
        rows = self._rows(spread.map(masked, self._to_mask()))
        for (draft, row), measures in spread.map(measured, self._to_measure(rows)):
            row.language = measures.language
            self._counts.offer(row, measures.identity_terms)
            if why := row_filter.against(row, measures) or self.sensitive.against(measures.sensitive):
                self._counts.exclude(row, measures.identity_terms, *why)
            else:
                passed.add(self._candidate(draft, row, grouping, measures), json_line(row), measures)

    def _to_mask(self) -> Iterator[Task[tuple[Draft, Version]]]:
        total = self._source.size(self._ledger)
        for record, verdict in self.rights.judged(self._source.records(self._view, self._count_withdrawn)):
            self._report(Progress("Screening records", self._counts.records, total))
            self._counts.records += 1
            if self.maker.conversations.is_digest(record) and LISTING not in record.flags:
                record = msgspec.structs.replace(record, flags=(*record.flags, LISTING))
            if admitted := self._admit(record, verdict):
                draft, _ = admitted
                characters = sum(len(text) for _, text in leaves(draft.data) if isinstance(text, str))
                yield Task(admitted, self.maker.to_mask(draft), characters)

    def _rows(
        self, results: Iterator[tuple[tuple[Draft, Version], Masked]]
    ) -> Iterator[tuple[Draft, DatasetRow]]:
        for (draft, version), result in results:
            if row := self._row(draft, version, result):
                yield draft, row

    def _to_measure(
        self, rows: Iterator[tuple[Draft, DatasetRow]]
    ) -> Iterator[Task[tuple[Draft, DatasetRow]]]:
        with_repetition = self._options.max_repetition is not None
        while batch := list(islice(rows, _BATCH)):
            if self._names:
                for _, row in batch:
                    row.language = language_of(row.text)
                batch = list(compress(batch, self._names.mask([row for _, row in batch], self._report)))
            for draft, row in batch:
                text, own = row.text, self.maker.conversations.own_text(draft.record, row)
                language = row.language if self._names else None
                yield Task((draft, row), (text, own, language, with_repetition), len(text))

    def _count_withdrawn(self, record: str) -> None:
        self._counts.records += 1
        self._counts.drop("rights", WITHDRAWN, record, "")  # the release must not name its page

    def _candidate(self, draft: Draft, row: DatasetRow, grouping: Grouping, measures: Measures) -> Candidate:
        record, group, content = draft.record, grouping.of(row), row.content
        place = record.url, content if self._source.schema.many_a_page else None
        return Candidate(
            id=row.id,
            request=record.request,
            identity=row.identity,
            site=row.site,
            flags=record.flags,
            key=digest(group, *place),
            key_in_any_group=None if grouping.name == "site" else digest(place),
            group=group,
            content=content,
            words=measures.words,
            sensitive=measures.sensitive,
            waived=draft.granted.waived,
            without_robots=draft.granted.without_robots,
            page=page_name(record.url),
            superseded=row.superseded,
            thread=self.maker.conversations.thread(record, row),
            post=self.maker.conversations.post(row),
        )

    def _admit(self, record: Record, verdict: Granted | Forbidden) -> tuple[Draft, Version] | None:
        for flag in record.flags:
            if flag.startswith(KEY_FLAG):
                self._note_key(record, "page", flag.removeprefix(KEY_FLAG))
        if ALARM in record.flags:
            self._counts.drop("records", ALARM, record.id, self._url(record))
            return None
        version = self._versions.of(record)
        if version is None or (version.superseded and not self._options.all_versions):
            reason = GONE if version and version.is_gone else SUPERSEDED
            self._counts.drop("records", reason, record.id, self._url(record))
            return None
        keep_listings = self._options.keep_listings or self._source.schema.many_a_page
        unfit = unfit_page(record, self.maker.data, keep_listings=keep_listings)
        if unfit or (_is_empty(record.data) and REDACTED not in record.flags):
            reason = unfit or ("corrected-to-nothing" if record.corrected else record.status)
            self._counts.drop("records", reason, record.id, self._url(record))
            return None
        if isinstance(verdict, Forbidden):
            self._forbid(record, verdict)
            return None
        if self.maker.conversations.shows_unknown_posters(record):  # its URL may hold a name too
            self._counts.drop("personal-details", UNNAMED, record.id, self.maker.site(record))
            return None
        return self.maker.draft(record, verdict), version

    def _row(self, draft: Draft, version: Version, result: Masked) -> DatasetRow | None:
        record = draft.record
        row, found = self.maker.row_and_finds(draft, result)
        row.first_fetched, row.superseded = version.first_fetched, version.superseded
        if row.withheld and _is_empty(row.data):
            self._forbid(record, Forbidden("noarchive", "it has no short field"))
            return None
        if REDACTED in row.flags and _is_empty(row.data):
            self._forbid(record, Forbidden(REDACTED, "it holds nothing else"))
            return None
        self._counts.mask(row.id, found)
        for path, detail in found:
            if detail.kind == KEY:
                self._note_key(record, path, detail.issuer or "")
        return row

    def _forbid(self, record: Record, verdict: Forbidden) -> None:
        detail = self.maker.remark(record, mask(with_shown_urls(verdict.detail)))
        self._counts.drop("rights", verdict.reason, record.id, self._url(record), self._unread(detail))
        self._counts.barred_sites[self.maker.site(record)][verdict.reason] += 1

    def note(self, text: str) -> str:
        """Mask a text that is about no record in particular."""
        return self._unread(self.maker.note(text))

    def _url(self, record: Record) -> str:
        return self._unread(self.maker.url(record))

    def _unread(self, text: str) -> str:
        """Drop the paths from a text that is released although the model for names never reads it."""
        return without_paths(text) if self._names else text

    def _note_key(self, record: Record, place: str, issuer: str) -> None:
        where = {
            "request": record.request,
            "url": shown_url(record.url),
            "fetched": record.fetched,
        }
        self.found_keys.append(msgspec.json.encode({**where, "place": place, "issuer": issuer}))


def _is_empty(data: dict[str, Json]) -> bool:
    return all(value in (None, []) for value in data.values())
