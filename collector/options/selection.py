"""Which records, and in what order: the same in `records`, an export, and the service's list and download."""

from __future__ import annotations

from collector.ledger.records import Status
from collector.options.base import Options, option


class RecordQuery(Options):
    """A search, its filters and its order. With none of them it means every record, as collected."""

    search: str | None = option(
        None, 'Only records that hold all these words, in any order. Put "a phrase" in quotes.', "WORDS"
    )
    status: Status | None = option(None, "Only records with this status.", "STATUS")
    flag: str | None = option(None, "Only records with this flag.", "FLAG")
    label: str | None = option(
        None, "Only records with such a label, as in kind=forum or 'quality>=3'.", "TEST"
    )
    has: str | None = option(None, "Only records with a value for this field.", "FIELD")
    lacks: str | None = option(None, "Only records with no value for this field.", "FIELD")
    sort: str | None = option(
        None, "A field, url, status, identity, fetched or confidence. A - before it reverses.", "FIELD"
    )

    @property
    def is_everything(self) -> bool:
        return not any(self.given(RecordQuery).values())
