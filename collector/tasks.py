"""Run coroutines: side by side, and from ordinary code."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from collector.values import OnProgress, Progress

T = TypeVar("T")
Item = TypeVar("Item")


async def together(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run coroutines side by side, and return their results in order.

    When the disk fills they all fail alike, so the first error stands for all.
    """
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(work) for work in works]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


async def for_each(
    work: Callable[[Item], Awaitable[T]], items: Sequence[Item], at_once: int, stage: str, report: OnProgress
) -> list[T]:
    """Do the work for each item, so many at once, and return the results in the items' order."""
    waiting, results = enumerate(items), dict[int, T]()

    async def lane() -> None:
        for number, item in waiting:
            report(Progress(stage, len(results), len(items)))
            results[number] = await work(item)

    await together(lane() for _ in items[:at_once])
    return [results[number] for number in range(len(items))]


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Cancel tasks, and wait until each has tidied up, however it ends."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, even when the caller is inside an event loop, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_in_thread(work)
    return asyncio.run(work)


def _wait_in_thread(work: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
