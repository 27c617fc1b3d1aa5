"""Spread the work on a stream of rows over the worker processes, and take the results in order."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import starmap
from typing import Any, Generic, NamedTuple, Self, TypeVar

from collector.errors import UnreadablePage
from collector.workspace.worker_process import call_each
from collector.workspace.workers import MOST_WORKERS, Workers

T = TypeVar("T")
R = TypeVar("R")

_BATCH_ROWS, _BATCH_CHARACTERS = 100, 200_000
# Batches that are open at once. It orders `dropped.csv`, so it must not depend on the machine.
_AHEAD = 2 * MOST_WORKERS


class Task(NamedTuple, Generic[T]):
    kept: T  # it stays in this process, and comes back with the result
    arguments: tuple[Any, ...]
    characters: int  # a measure of the work


class Spread:
    """Runs functions in the workers while the caller goes on. With no workers it runs them itself."""

    def __init__(self, workers: Workers | None) -> None:
        self._workers = workers
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._ended = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._ended.set)
        self._thread.join()

    def _serve(self) -> None:
        with self._runner:  # it cancels the calls that are still open
            self._runner.run(self._ended.wait())

    def map(self, function: Callable[..., R], tasks: Iterable[Task[T]]) -> Iterator[tuple[T, R]]:
        """Yield what each task kept, with the function's result for its arguments.

        A short stream is worked through here, since workers would take longer to start.
        """
        waiting: deque[list[Task[T]]] = deque()
        sent: deque[Future[list[R]]] = deque()  # for the first of those, in order
        for batch in _batches(tasks):
            waiting.append(batch)
            if len(waiting) == _AHEAD:
                while self._workers and len(sent) < _AHEAD:
                    calls = [task.arguments for task in waiting[len(sent)]]
                    work = self._workers.run(call_each, function, calls)
                    sent.append(asyncio.run_coroutine_threadsafe(work, self._loop))
                yield from _results(function, waiting.popleft(), sent.popleft() if sent else None)
        while waiting:
            yield from _results(function, waiting.popleft(), sent.popleft() if sent else None)


def _batches(tasks: Iterable[Task[T]]) -> Iterator[list[Task[T]]]:
    batch, characters = [], 0
    for task in tasks:
        batch.append(task)
        characters += task.characters
        if len(batch) == _BATCH_ROWS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _results(
    function: Callable[..., R], batch: list[Task[T]], sent: Future[list[R]] | None
) -> Iterator[tuple[T, R]]:
    kept = (task.kept for task in batch)
    if sent:
        with suppress(UnreadablePage):  # the worker died or ran out of time, and no row may be lost for that
            return zip(kept, sent.result(), strict=True)
    return zip(kept, starmap(function, (task.arguments for task in batch)), strict=True)
