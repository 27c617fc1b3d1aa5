"""Reading many captures in worker processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer
from collector.tasks import together, wait
from collector.values import OnProgress, Progress
from collector.workspace import spans
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.sealed import SealedCapture

T = TypeVar("T")

_AT_A_TIME = 16
_READ_AHEAD = 16 * _AT_A_TIME


def read_captures(
    workspace: Workspace,
    ledger: Snapshot,
    captures: Sequence[Answer],
    read: Callable[[SealedCapture, str], T],
    stage: str,
    report: OnProgress,
) -> Iterator[tuple[Answer, T | None]]:
    """Yield each capture with what `read` makes of it and its URL, or None if it is erased or unreadable."""

    async def result_of(capture: Answer) -> tuple[Answer, T | None]:
        try:
            if capture.stored and spans.find(ledger, capture.stored[0].id):
                sealed = seal(workspace, ledger, capture)
                return capture, await workspace.workers.run(read, sealed, capture.page_url)
        except (UnreadablePage, DamagedEvidence):
            pass
        return capture, None

    for done in range(0, len(captures), _AT_A_TIME):
        report(Progress(stage, done, len(captures)))
        if done % _READ_AHEAD == 0:
            workspace.read_ahead(ledger, captures[done : done + _READ_AHEAD])
        yield from wait(together(map(result_of, captures[done : done + _AT_A_TIME])))
