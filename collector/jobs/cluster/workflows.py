"""What commands and workers share through Temporal: the connection, the queues and the workflows.

Only ids and counts pass through Temporal. The work itself is in the database.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig

from collector.credentials import without_credentials
from collector.errors import StorageError
from collector.extract.chunks import Chunk, ChunkResult
from collector.workspace.core import Workspace

JOINED = "worker/"  # each worker holds a lock whose name starts with this
VISIT, EXTRACT = "visit", "extract"  # the activities
_VISITS_IN_A_HISTORY = 200
_UNTIL_DONE: dict[str, Any] = {
    "heartbeat_timeout": timedelta(seconds=10),
    "start_to_close_timeout": timedelta(days=30),  # a model's batches can take days
    "retry_policy": RetryPolicy(maximum_interval=timedelta(seconds=10), maximum_attempts=20),
}


@dataclass(frozen=True)
class JobRun:
    """One stage of one `run`, `resume` or `replay`. It lasts while its command holds `name`."""

    job: str
    name: str


@dataclass(frozen=True)
class OriginOrder:
    """An origin to crawl."""

    run: JobRun
    origin: str


@dataclass(frozen=True)
class ChunkOrder:
    """A chunk of captures to extract."""

    run: JobRun
    chunk: Chunk


@workflow.defn(sandboxed=False)
class CollectOrigin:
    """The workflow that crawls one origin."""

    @workflow.run
    async def run(self, order: OriginOrder) -> None:
        """Visit until the frontier has nothing left there."""
        for _ in range(_VISITS_IN_A_HISTORY):
            seconds_until_due = await workflow.execute_activity(VISIT, order, **_UNTIL_DONE)
            if seconds_until_due is None:
                return
            if seconds_until_due > 0:
                await workflow.sleep(seconds_until_due)
        workflow.continue_as_new(order)


@workflow.defn(sandboxed=False)
class ExtractChunk:
    """The workflow that extracts one chunk."""

    @workflow.run
    async def run(self, order: ChunkOrder) -> ChunkResult:
        result: ChunkResult = await workflow.execute_activity(
            EXTRACT, order, result_type=ChunkResult, **_UNTIL_DONE
        )
        return result


def at_work_on(job: str) -> str:
    """Return the prefix of the lock that a worker holds for as long as it may act for the job."""
    return f"{job}/worker/"


def queue_name(workspace: Workspace, activity: str) -> str:
    return f"collector-{workspace.cluster_id}-{activity}"


async def connect() -> Client:
    """Connect to Temporal, with the address, namespace and keys in its own TEMPORAL_ variables."""
    try:
        return await Client.connect(**ClientConfig.load_client_connect_config(disable_file=True))
    except (RuntimeError, ValueError, OSError) as error:
        raise unusable(error) from None


def unusable(error: BaseException) -> StorageError:
    return StorageError(f"Temporal cannot be used: {without_credentials(error)}")
