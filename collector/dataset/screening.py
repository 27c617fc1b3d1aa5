"""The steps of an export that judge one record at a time: rights, masking and filters."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import compress, islice

import msgspec

from collector.dataset.conversations import UNNAMED
from collector.dataset.counts import ExportCounts
from collector.dataset.duplicates import signature
from collector.dataset.filters import RowFilter, identity_terms
from collector.dataset.language import language_of
from collector.dataset.leakage import passages_of
from collector.dataset.names import NameMasking, without_paths
from collector.dataset.rights import WITHDRAWN, Forbidden, Granted, Rights
from collector.dataset.row_maker import RowMaker
from collector.dataset.rows import Candidate, DatasetRow, Grouping, unfit_page
from collector.dataset.sensitive import SensitiveRows
from collector.dataset.source import JobSelection
from collector.dataset.versions import GONE, SUPERSEDED, Versions
from collector.ledger.codec import digest
from collector.ledger.records import ALARM, LISTING, REDACTED, Record
from collector.options.release import ExportOptions
from collector.page.words import words_of
from collector.privacy.masking import KEY, KEY_FLAG, mask
from collector.privacy.urls import shown_url, with_shown_urls
from collector.urls.pages import page_name
from collector.values import Json, OnProgress, Progress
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

    def candidates(self, row_filter: RowFilter, grouping: Grouping) -> Iterator[tuple[DatasetRow, Candidate]]:
        admitted = self._admitted()
        while batch := list(islice(admitted, _BATCH)):
            rows = [row for _, row, _ in batch]
            for row in rows:
                row.language = language_of(row.text)
            if self._names:
                batch = list(compress(batch, self._names.mask(rows, self._report)))
            yield from self._filtered(batch, row_filter, grouping)

    def _admitted(self) -> Iterator[tuple[Record, DatasetRow, Granted]]:
        total = self._source.size(self._ledger)
        for record, verdict in self.rights.judged(self._source.records(self._view, self._count_withdrawn)):
            self._report(Progress("Screening records", self._counts.records, total))
            self._counts.records += 1
            if self.maker.conversations.is_digest(record) and LISTING not in record.flags:
                record = msgspec.structs.replace(record, flags=(*record.flags, LISTING))
            if admitted := self._admit(record, verdict):
                yield record, *admitted

    def _count_withdrawn(self, record: str) -> None:
        self._counts.records += 1
        self._counts.drop("rights", WITHDRAWN, record, "")  # the release must not name its page

    def _filtered(
        self, batch: list[tuple[Record, DatasetRow, Granted]], row_filter: RowFilter, grouping: Grouping
    ) -> Iterator[tuple[DatasetRow, Candidate]]:
        counts, is_filtering = self._counts, bool(row_filter.settings or self.sensitive.settings)
        for record, row, granted in batch:
            text = row.text
            words = words_of(text)
            counts.offer(row, terms := identity_terms(words) if is_filtering else [])
            if excluded := row_filter.against(row, text, words) or self.sensitive.against(
                row.id, text, words
            ):
                counts.exclude(row, terms, *excluded)
                continue
            group, content = grouping.of(row), digest(row.data)
            place = record.url, content if self._source.schema.many_a_page else None
            own = self.maker.conversations.own_text(record, row)
            yield (
                row,
                Candidate(
                    id=row.id,
                    request=record.request,
                    identity=sys.intern(row.identity),
                    site=row.site,
                    flags=record.flags,
                    key=digest(group, *place),
                    key_in_any_group=None if grouping.name == "site" else digest(place),
                    group=group,
                    content=content,
                    words=len(words),
                    signature=signature(words, text) if own is None else signature(words_of(own), own),
                    passages=passages_of(text),
                    waived=granted.waived,
                    page=page_name(record.url),
                    superseded=row.superseded,
                    thread=self.maker.conversations.thread(record, row),
                    post=self.maker.conversations.post(row),
                ),
            )

    def _admit(self, record: Record, verdict: Granted | Forbidden) -> tuple[DatasetRow, Granted] | None:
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
        row, found = self.maker.row_and_finds(record, verdict)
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
        return row, verdict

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
