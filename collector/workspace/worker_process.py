"""What runs inside a worker process. It imports little, since a job waits for its workers to start."""

from __future__ import annotations

import gc
import importlib
import pickle
import resource
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from collector.errors import CollectorError, UnreadablePage, short_traceback
from collector.page.time_limit import limited_to

R = TypeVar("R")

MEMORY_BYTES = 4 * 1024**3
LENGTH = struct.Struct("!Q")  # goes before each message


def answer(call: bytes) -> bytes:
    """Run a pickled call. Return, pickled, whether it succeeded and its result or error."""
    function, args, kwargs = pickle.loads(call)
    try:
        return pickle.dumps((True, function(*args, **kwargs)))
    except CollectorError as error:
        return pickle.dumps((False, error))
    except Exception as error:
        return pickle.dumps((False, UnreadablePage("parser-crashed", short_traceback(error))))


def call_each(function: Callable[..., R], calls: list[tuple[Any, ...]]) -> list[R]:
    """Make many short calls for the cost of one message."""
    return [function(*arguments) for arguments in calls]


def _work(cpu_seconds: float, modules: list[str]) -> None:
    gc.set_threshold(100_000)  # a page's objects are many, and their reference counts free them
    with suppress(ValueError):  # macOS refuses, and so does a lower limit that is already set
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for module in modules:
        importlib.import_module(module)
    parent = socket.socket(fileno=0)
    calls = parent.makefile("rb")
    while prefix := calls.read(LENGTH.size):
        call = calls.read(*LENGTH.unpack(prefix))
        with limited_to(cpu_seconds):
            message = answer(call)
        parent.sendall(LENGTH.pack(len(message)) + message)


if __name__ == "__main__":
    _work(float(sys.argv[1]), sys.argv[2:])
