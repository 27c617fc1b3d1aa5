"""A stand-in for the worker pool, whose processes take longer to start than most tests to run."""

import asyncio
import pickle

from collector.workspace.worker_process import answer
from collector.workspace.workers import Workers

IN_PROCESSES, WARM = Workers.run, Workers.warm


async def in_this_process(_workers, function, *args, **kwargs):
    await asyncio.sleep(0)
    succeeded, value = pickle.loads(answer(pickle.dumps((function, args, kwargs))))
    if not succeeded:
        raise value
    return value


def replace_pool(real=False):
    Workers.run, Workers.warm = (IN_PROCESSES, WARM) if real else (in_this_process, lambda *_: None)
