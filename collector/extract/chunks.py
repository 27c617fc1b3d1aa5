"""Divides a job's pages into chunks that can be extracted apart from one another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from collector.extract.summary import ModelUse
from collector.ledger.events import Conclusion
from collector.workspace.core import Workspace

ANSWERS_IN_A_CHUNK = 200


@dataclass(frozen=True)
class Chunk:
    """A range of a job's pages, by the numbers of their events. The default is the whole job."""

    after: int = 0
    through: int | None = None


@dataclass(frozen=True)
class ChunkResult:
    """How many of a chunk's pages were extracted or deferred, and what a model cost."""

    done: int
    deferred: int
    stopped: str | None = None  # why pages were deferred
    model_use: ModelUse | None = None
    at_limit: bool = False  # whether one of the policy's `limits` stopped it


def chunks_of(workspace: Workspace, job: str) -> Iterator[Chunk]:
    """Yield the chunks that between them cover a job's pages, in order."""
    after = 0
    while True:
        with workspace.read() as ledger:
            found = ledger.page(Conclusion, job, after=after, limit=ANSWERS_IN_A_CHUNK)
        if not found:
            return
        yield Chunk(after, found[-1][0])
        after = found[-1][0]
