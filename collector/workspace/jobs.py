"""Jobs, as the ledger tells them."""

from __future__ import annotations

import hashlib
import re
import secrets
import time
from collections import deque
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from msgspec.structs import replace
from pydantic import ValidationError

from collector import clock
from collector.errors import DamagedEvidence, NotFound, UsageError
from collector.ledger.events import (
    NO_RECORDS,
    ExtractionSet,
    JobEnded,
    JobResumed,
    JobSource,
    JobStarted,
    PolicySet,
    Revisit,
    SeedHosts,
)
from collector.policy.declared import Policy
from collector.text import without_path
from collector.values import Archive, Json
from collector.workspace.checkpoints import events_signed
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot, Transaction

JobState = Literal["running", "interrupted", "incomplete", "done"]


@dataclass(frozen=True)
class Job:
    """A job's settings and state."""

    id: str
    source: JobSource
    started_at: float
    resumed_at: float  # when its current or last run began
    identities: tuple[str, ...]
    depth: int
    sitemaps: bool
    follow: tuple[str, ...]
    skip: tuple[str, ...]
    paginate: bool
    policy: Policy  # the latest. `PolicyBook` gives the one that a capture was fetched under.
    extraction: dict[str, Json] | None  # the latest settings; None if the job only collects
    state: JobState
    is_signed: bool  # whether a checkpoint covers its last end
    outcomes: dict[str, int]  # as of its last end
    started_by: str | None = None  # the name of a token, if the service started it
    refreshes: str | None = None
    archive: Archive | None = None  # if it asks one for captures
    asks_for: Revisit = "changed"  # which of that job's pages

    @property
    def is_steered(self) -> bool:
        """Whether a model chooses the job's pages: our own agent, or a client of the MCP server."""
        return self.source in ("agent", "mcp")


def new_job_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"


def unused_id(workspace: Workspace, job: str) -> str:
    """Return the id, and raise unless it is well formed and no job has it."""
    if not re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", job):
        raise UsageError(f"{job!r} is not a job id")
    with workspace.read() as ledger:
        if ledger.latest(JobStarted, job):
            raise UsageError(f"there is a job {job} already")
    return job


def start_job(workspace: Workspace, transaction: Transaction, started: JobStarted, policy: Policy) -> Job:
    """Log a job's start and its policy, and return the job."""
    started = replace(started, at=clock.now())  # a cluster's clock is known only once the job is held
    transaction.log(started, policy_set(started.job, policy))
    transaction.write_events()
    return _job(workspace, transaction, started, signed=0)


def policy_set(job: str, policy: Policy) -> PolicySet:
    return PolicySet(job=job, sha256=policy.sha256, policy=policy.stored)


def stored_policy(event: PolicySet) -> Policy:
    try:
        return Policy.model_validate(event.policy)
    except ValidationError as error:
        raise DamagedEvidence(f"the policy stored for job {event.job} is not valid: {error}") from None


def list_jobs(workspace: Workspace, *, before: str | None = None, limit: int | None = None) -> list[Job]:
    """Return the jobs, oldest first. With a limit, return the last few before the job with this id."""
    signed = events_signed(workspace)
    with workspace.read() as ledger:
        earlier = takewhile(lambda started: started.job != before, ledger.stream(JobStarted))
        return [_job(workspace, ledger, started, signed) for started in deque(earlier, limit)]


def find_job(workspace: Workspace, name: str | None = None) -> Job:
    """Return the job with this id, or a unique start or end of one, or else the latest that collected."""
    with workspace.read() as ledger:
        started = list(ledger.stream(JobStarted))
        if name is None:
            matches = [event for event in started if event.source not in NO_RECORDS][-1:]
        else:
            matches = [event for event in started if event.job.startswith(name) or event.job.endswith(name)]
        if len(matches) == 1:
            return _job(workspace, ledger, matches[0], signed=0)
    if name is None:
        raise NotFound(f"{workspace.path} holds no job yet", "start one with `collector run URL`")
    raise NotFound(f"{len(matches) or 'no'} jobs match {name!r}", "`collector jobs` lists them")


def spending_cap(ledger: Snapshot, job: str) -> float | None:
    """Return the cap on all jobs together under which this one last began to run."""
    begun = ledger.latest(JobResumed, job) or ledger.latest(JobStarted, job)
    return begun.caller.model_dollars if begun and begun.caller else None


def seed_hosts(ledger: Snapshot, job: str) -> tuple[str, ...]:
    """Return the hosts of the first seeds, to know a job by."""
    return next((event.hosts for _, event in ledger.page(SeedHosts, job, limit=1)), ())


def _job(workspace: Workspace, ledger: Snapshot, started: JobStarted, signed: int) -> Job:
    """Build a job from its events. `signed` is a number of events that a checkpoint is known to cover."""
    job = started.job
    policy, extraction = ledger.latest(PolicySet, job), ledger.latest(ExtractionSet, job)
    if policy is None:
        raise DamagedEvidence(f"the ledger holds no policy for job {job}")
    is_running = workspace.is_locked(job)
    with workspace.read() as now:  # it may have ended since `ledger` was opened
        end, ended = now.numbered_latest(JobEnded, job)
        resumption, resumed = now.numbered_latest(JobResumed, job)
    is_signed = end <= signed or end <= events_signed(workspace)
    state: JobState = "interrupted" if ended is None or resumption > end else ended.state
    if state == "done" and not is_signed:
        state = "incomplete"
    return Job(
        id=job,
        source=started.source,
        started_at=started.at,
        resumed_at=(resumed or started).at,
        identities=started.identities,
        depth=started.depth,
        sitemaps=started.sitemaps,
        follow=started.follow,
        skip=started.skip,
        paginate=started.paginate,
        policy=stored_policy(policy),
        extraction=_with_model_path(workspace, job, extraction.settings) if extraction else None,
        state="running" if is_running else state,
        is_signed=is_signed,
        outcomes=ended.outcomes if ended else {},
        started_by=started.caller.name if started.caller else None,
        refreshes=started.refreshes,
        archive=started.archive,
        asks_for=started.asks_for,
    )


def keep_model_path(workspace: Workspace, job: str, model: str) -> str:
    """Return the model's name for the ledger, and keep any path beside it for `resume`.

    The ledger is handed to others, so it must not hold a path.
    """
    name = without_path(model)
    if model != model_path(workspace, job, name):
        workspace.side_files.write(_model_file(job, name), model.encode())
    return name


def model_path(workspace: Workspace, job: str, name: str) -> str:
    """Return the name by which the model's server knows it."""
    return (workspace.side_files.read(_model_file(job, name)) or name.encode()).decode()


def _with_model_path(workspace: Workspace, job: str, settings: dict[str, Json]) -> dict[str, Json]:
    if not settings.get("model_url"):
        return settings
    return settings | {"model": model_path(workspace, job, settings["model"])}


def _model_file(job: str, name: str) -> str:
    return f"models/{job}-{hashlib.sha256(name.encode()).hexdigest()[:16]}.txt"
