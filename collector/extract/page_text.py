"""The text blocks that a record cites, read back from the archive."""

from __future__ import annotations

from dataclasses import dataclass, replace

import msgspec

from collector.errors import DamagedEvidence, UnreadablePage
from collector.extract.masking import masked_page
from collector.ledger.events import Answer, PolicySet
from collector.ledger.records import Record
from collector.page.blocks import Page
from collector.page.kept import restore_reading
from collector.page.parse import Parsed
from collector.page.read import CONVERTER, LITERAL_CONVERTER, read_document
from collector.privacy.urls import shown_url
from collector.privacy.values import Masker
from collector.tasks import wait
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.jobs import stored_policy
from collector.workspace.readings import Readings
from collector.workspace.sealed import SealedCapture
from collector.workspace.view import Audience, View, shown


@dataclass(frozen=True)
class PageSource:
    """Holds no connection, so that `read` can run in a worker process."""

    kept: bytes | SealedCapture  # the archived conversion, or else the capture
    limit: int
    personal: bool  # whether personal details are masked. Keys always are.
    converter: str = CONVERTER
    reading: bytes | None = None  # of the capture, if it was kept

    def read(self) -> Page:
        if isinstance(self.kept, bytes):
            page = msgspec.json.decode(self.kept, type=_Conversion).page
        else:
            parsed = Parsed(self.kept.open().document(self.limit))
            if self.reading and self.converter == CONVERTER:
                restore_reading(parsed, self.reading)
            page = read_document(parsed, converter=self.converter).page
        return masked_page(replace(page, url=shown_url(page.url)), Masker(personal=self.personal))


@dataclass(frozen=True)
class _Conversion:
    page: Page


def cited_page(workspace: Workspace, record_id: str) -> Page:
    """Return the text blocks that a record cites. A worker process reads them, as a page may be hostile."""
    record, source = _page_source(workspace, record_id)
    return shown(workspace, wait(workspace.workers.run(source.read)), record)


def _page_source(workspace: Workspace, record_id: str) -> tuple[Record, PageSource]:
    with workspace.read() as ledger:
        view = View(workspace, ledger)
        record, extracted = view.record_and_event(record_id)
        policies = [stored_policy(event) for event in ledger.stream(PolicySet, record.job)]
        limit = max(policy.limits.response_bytes for policy in policies)
        personal = view.audience is Audience.GUEST or any(policy.masks_early for policy in policies)
        if extracted.has_blocks:
            return record, PageSource(workspace.records(ledger, extracted)[0].block, limit, personal)
        if record.made_by.converter not in (CONVERTER, LITERAL_CONVERTER):
            cause = f"the record cites the blocks of {record.made_by.converter}; replay its job"
            raise UnreadablePage("other-converter", cause)
        if (answer := ledger.find(Answer, record.request)) is None:
            raise DamagedEvidence(f"the ledger does not hold request {record.request}")
        sealed, reading = seal(workspace, ledger, answer), Readings(workspace).of(ledger, answer.id)
        return record, PageSource(sealed, limit, personal, record.made_by.converter, reading)
