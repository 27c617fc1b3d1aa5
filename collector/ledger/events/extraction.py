"""Extraction and model calls. Each names the capture that it drew on, by its request's id."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

from collector.ledger.events.base import Event
from collector.ledger.records import Provenance
from collector.values import Signal

PageOutcome = Literal["extracted", "failed", "restricted", "skipped"]
AlarmKind = Literal["same-text", "field-lost", "old-value-stands", "markup-changed", "rules-silent"]


class ExtractionStarted(Event, tag="extraction-started", frozen=True, kw_only=True):
    """One reading of a job's pages with one schema. The job's records are those of its latest."""

    made_by: Provenance
    runs: int = 1
    completeness: bool = False
    sample: int | None = None
    learn: bool = False  # the model taught rules, which made the records that cite no call


class ExtractionEnded(Event, tag="extraction-ended", frozen=True, kw_only=True):
    """An extraction ended, perhaps with pages left."""

    deferred: int  # pages left for a later `resume`
    stopped: str | None = None  # why
    at_limit: bool = False  # whether that was one of the policy's `limits`


class Alarm(Struct, frozen=True):
    """A sign that some pages of one site were misread, going by their last good records."""

    kind: AlarmKind
    field: str | None  # None if whole pages were replaced
    requests: tuple[str, ...]  # the captures whose records are held back


class HealthChecked(Event, tag="health-checked", frozen=True, kw_only=True):
    """The alarms against the extraction with this id. A later event supersedes it."""

    alarms: tuple[Alarm, ...] = ()


class AlarmsAccepted(Event, tag="alarms-accepted", frozen=True, kw_only=True):
    """A user has looked at these captures, and takes the job's records of them for good."""

    requests: tuple[str, ...]


class RecordName(Struct, frozen=True):
    """A record's id, and the hash of its bytes."""

    id: str
    sha256: str


class PageExtracted(Event, tag="page-extracted", frozen=True, kw_only=True):
    """What came of the capture with this id. A later one in the same extraction supersedes it.

    `stored` has its conversions: the blocks if they were archived, then the reading if it was kept.
    """

    extraction: str
    url: str
    policy: str
    outcome: PageOutcome
    reason: str | None = None  # a short fixed name
    signals: tuple[Signal, ...] = ()  # those that kept the page from the extractor
    waived: tuple[Signal, ...] = ()
    records: tuple[RecordName, ...] = ()
    calls: tuple[str, ...] = ()
    # By request, the URL of each sub-request whose answer gave a value.
    resources: dict[str, str] = field(default_factory=dict)
    of_erased: tuple[Signal, ...] | None = None  # the capture's signals, if these records outlive its erasure
    reader: str | None = None  # the version of the reader, if its reading was kept

    @property
    def has_blocks(self) -> bool:
        """Whether the first of `stored` holds the page's blocks, as the extraction saw them."""
        return len(self.stored) > bool(self.reader)

    @property
    def urls(self) -> tuple[str, ...]:
        """The URLs that the records drew on. To withdraw any of them is to withdraw the records."""
        return (self.url, *self.resources.values())


class ModelIntent(Event, tag="model-intent", frozen=True, kw_only=True):
    """A model call that is about to be sent. It is committed first, and `stored` is the request's body."""

    request: str  # the capture whose text is in the prompt
    url: str
    purpose: str  # such as extract or check
    model: str
    server: str | None = None  # None for Anthropic's own API
    policy: str
    key: str  # equal for calls whose replies can stand in for one another
    reserved_dollars: float  # the most that it can cost; counted as spent until there is an outcome
    batched: bool = False


class ModelOutcome(Event, tag="model-outcome", frozen=True, kw_only=True):
    """The outcome of the intent with the same id. `stored` is the reply's body."""

    ending: str
    status: int | None
    dollars: float
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class ModelReplyReused(Event, tag="model-reply-reused", frozen=True, kw_only=True):
    """The reply to the call with this id also served another capture, whose prompt was the same."""

    request: str
    url: str


class BatchSubmitted(Event, tag="batch-submitted", frozen=True, kw_only=True):
    """These model calls were sent as one batch, whose id is the API's."""

    calls: tuple[str, ...]
