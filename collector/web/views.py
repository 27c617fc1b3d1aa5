"""What the service answers. The API sends these as JSON, and the pages render them."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from msgspec import Struct

from collector.results import (
    NO_RECORDS,
    AlarmReport,
    ArchivedPages,
    Comparison,
    ExtractionState,
    FieldFill,
    Gap,
    JobSource,
    Judgement,
    Right,
    SurePages,
    Verdict,
)
from collector.values import Json, Progress, Purpose


class Problem(Struct):
    error: str


class JobView(Struct, kw_only=True):
    id: str
    source: JobSource
    state: str  # running, stopping, interrupted, incomplete or done
    started_at: datetime
    started_by: str | None  # a token's name; None for the command line
    refreshes: str | None
    hosts: tuple[str, ...]  # of its first few seeds
    policy: str
    policy_sha256: str
    identities: tuple[str, ...]
    depth: int
    schema: str | None
    model: str | None
    extractor: str | None  # MODULE:FUNCTION, or trafilatura
    extraction: ExtractionState
    outcomes: dict[str, int]
    progress: Progress | None
    can_cancel: bool
    error: str | None  # what ended its last run, if this service started that

    @property
    def active(self) -> bool:
        return self.state in ("running", "stopping")

    @property
    def has_pages(self) -> bool:
        return self.source not in NO_RECORDS


class Count(Struct):
    """A tally without its example. Counts are kept between requests, and a URL may be withdrawn."""

    outcome: str
    reason: str | None
    count: int


class JobDetail(JobView, kw_only=True):
    """A job with its counts.

    `urls` is how each URL has ended so far, and `pages` is what the latest extraction made of them.
    """

    urls: list[Count]
    pages: list[Count]
    records: dict[str, int]
    shortfalls: tuple[Gap, ...]
    left_out: list[Count]  # links in scope that were not followed
    links_outside: int
    fields: tuple[FieldFill, ...]
    sure: tuple[SurePages, ...]  # by site
    archived: ArchivedPages | None

    @property
    def can_resume(self) -> bool:
        return any(each.command[:1] == ("resume",) for each in self.shortfalls)


class JobsPage(Struct):
    items: list[JobView]
    next: str | None


class AlarmsView(Struct):
    items: list[AlarmReport]


class VerdictsView(Struct):
    items: list[Judgement]


class TokenView(Struct):
    """A token without its hash."""

    name: str
    may: Right
    issued_at: datetime


class TokensView(Struct):
    items: list[TokenView]
    secret: str | None = None  # of the one that was just issued


class ComparisonsPage(Struct):
    items: list[Comparison]
    next: int | None


class OfferedPolicy(Struct):
    name: str
    sha256: str
    purpose: Purpose
    identities: list[str]


class OfferView(Struct):
    policies: list[OfferedPolicy]
    schemas: list[str]
    models: list[str]
    max_jobs: int
    model_dollars: float | None  # the cap on all jobs together
    model_dollars_spent: float


class WorkView(Struct, kw_only=True):
    """An export, a survey or learning. Ask again until `state` is no longer `running`."""

    id: str | None = None
    state: Literal["none", "running", "failed", "done"]
    started_at: datetime | None = None
    progress: Progress | None = None
    error: str | None = None
    report: Json = None
    since: list[str] = []  # what has happened to the job since it began, and so is not in it


class AuditView(WorkView, kw_only=True):
    """The latest audit since the service started. `done` means that it ran: see `verdict` for the result."""

    verdict: Verdict | None = None
    events_since: int = 0
