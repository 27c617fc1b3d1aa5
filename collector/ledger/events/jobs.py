"""Jobs, those in which a model chooses the pages, and the workspace's files."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from collector.ledger.events.base import Event
from collector.values import Archive, Json, Role, Seed, Signal

JobSource = Literal["web", "archive", "check", "recheck", "survey", "agent", "mcp"]
NO_RECORDS = ("check", "recheck", "survey")  # such jobs only find out what sites allow and offer
Revisit = Literal["all", "changed", "new"]
JobEnd = Literal["done", "incomplete", "interrupted"]


class Caller(Struct, frozen=True, omit_defaults=True):
    """The holder of the token for whom the service ran a job."""

    name: str  # of the token
    model_dollars: float | None = None  # the most that all the workspace's jobs may have spent together


class JobStarted(Event, tag="job-started", frozen=True, kw_only=True):
    """A job began, with these options."""

    source: JobSource
    identities: tuple[str, ...] = ()  # in the order in which they ask for a URL
    depth: int = 0
    sitemaps: bool = False  # whether the sitemaps that robots.txt names are seeds too
    follow: tuple[str, ...] = ()  # if there are any, a link must match one of these patterns
    skip: tuple[str, ...] = ()
    paginate: bool = False  # whether a next page keeps its depth
    refreshes: str | None = None  # the job that this one collects again
    asks_for: Revisit = "changed"  # which of that job's pages
    release: str = ""  # of the collector that began it, since another may read the same bytes differently
    archive: Archive | None = None  # if it asks one for captures
    caller: Caller | None = None


class PolicySet(Event, tag="policy", frozen=True, kw_only=True):
    """The job's policy from here on."""

    sha256: str
    policy: dict[str, Json]


class ExtractionSet(Event, tag="extraction-settings", frozen=True, kw_only=True):
    """How the job's pages are extracted from here on."""

    settings: dict[str, Json]


class SeedHosts(Event, tag="seed-hosts", frozen=True, kw_only=True):
    """Hosts of the job's seeds, which are its default scope. A long list takes several events."""

    hosts: tuple[str, ...]


class ArchivesImported(Event, tag="archives-imported", frozen=True, kw_only=True):
    """All of a job's outside archives have been gone through."""

    pages: int
    losses: int  # damaged files, and captures of pages that could not be used


class CrawlChosen(Event, tag="crawl-chosen", frozen=True, kw_only=True):
    """The job reads this one of its archive's crawls."""

    crawl: str


class JobResumed(Event, tag="job-resumed", frozen=True, kw_only=True):
    """A job was taken up again."""

    caller: Caller | None = None


class JobEnded(Event, tag="job-ended", frozen=True, kw_only=True):
    """A run of a job ended."""

    state: JobEnd
    outcomes: dict[str, int]  # URLs by last outcome, and `deferred` for those that have none yet


class RecordsKept(Event, tag="records-kept", frozen=True, kw_only=True):
    """In the extraction with this id, these captures kept the good records that the refreshed job had."""

    requests: tuple[str, ...]


class Notified(Event, tag="notified", frozen=True, kw_only=True):
    """A summary of the job was posted to the user's webhook, or could not be."""

    to: str  # its origin alone, since the rest of such a URL is a secret
    attempts: int
    failure: str | None = None


class ArchiveStarted(Event, tag="archive-started", frozen=True, kw_only=True):
    """A WARC file was begun. The event accounts for the `warcinfo` record at its head."""


class ArchiveRepaired(Event, tag="archive-repaired", frozen=True, kw_only=True):
    """A writer died, and the bytes that it wrote after its last commit were cut off."""

    file: str
    bytes_cut: int


# Jobs in which a model chooses the pages: our own agent, or a client of the MCP server.

Ending = Literal["goal-met", "nothing-left", "steps", "budget", "model"]


class GoalSet(Event, tag="agent-goal", frozen=True, kw_only=True):
    """An agent was given its goal.

    It names the model that steers, because a replay may give the job's extraction another.
    """

    goal: str
    seeds: tuple[Seed, ...]
    steps: int
    model: str
    model_url: str | None = None
    price: tuple[float, float] | None = None
    context_tokens: int | None = None


class Choice(Struct, frozen=True, omit_defaults=True):
    """A link that an agent picked."""

    link: str
    reason: str  # the model's words, shortened and masked
    role: Role = Role.PAGE
    fetch_only: bool = False  # the agent is not shown the page


class StepTaken(Event, tag="agent-step", frozen=True, kw_only=True):
    """One answer about one page, committed before its links are asked for. Its id is the model call's."""

    page: str  # the request that gave the page
    choices: tuple[Choice, ...] = ()
    not_offered: int = 0  # picks that were no link on offer
    serves_goal: bool = False
    goal_met: bool = False
    next_link: int | None = None  # where the page's links go on, if the agent is to come back to it
    failure: str | None = None  # why the answer was of no use


class PageWithheld(Event, tag="page-withheld", frozen=True, kw_only=True):
    """A capture that no model was shown."""

    request: str
    url: str
    reason: str  # `signal`, or why it could not be read
    signals: tuple[Signal, ...] = ()


class PageHandedOver(Event, tag="page-handed-over", frozen=True, kw_only=True):
    """A capture's text or records are about to go to an MCP client, which counts as model input."""

    request: str
    url: str


class AgentStopped(Event, tag="agent-stopped", frozen=True, kw_only=True):
    """An agent stopped, for this reason."""

    ending: Ending
    detail: str | None = None
    at_limit: bool = False  # whether one of the policy's `limits` stopped it
