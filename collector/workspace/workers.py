"""Worker processes for reading pages, so that a hostile page costs one worker and not the job.

They are plain subprocesses: multiprocessing would import the user's script again in each.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from collector.errors import CollectorError, UnreadablePage
from collector.page.time_limit import CLOCK_FACTOR
from collector.workspace import worker_process
from collector.workspace.worker_process import LENGTH

P = ParamSpec("P")
R = TypeVar("R")

CPU_SECONDS = 20.0  # processor time, so that a busy machine does not change which pages are ended
MOST_WORKERS = 8
_BUFFER_BYTES = 1024 * 1024  # room for a queue of pages
# Each worker has one core. Threads of its numerical libraries would only count against its memory.
_ONE_THREAD = {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}


def cores() -> int:
    """Return how many cores to use, up to `MOST_WORKERS`."""
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(usable, MOST_WORKERS)


class Workers:
    """A pool of processes. They start when there is work, and then serve any event loop until `close`."""

    def __init__(self, count: int | None = None, cpu_seconds: float = CPU_SECONDS) -> None:
        self._count, self._cpu_seconds = count or cores(), cpu_seconds
        self._workers: list[_Worker] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def warm(self, *modules: str) -> None:
        """If no process runs yet, start one, to import these while the caller does other work."""
        with self._lock:
            if not self._workers:
                self._workers.append(_Worker(self._cpu_seconds, modules))

    async def run(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Call a module-level function in a worker. The caller bounds how many calls are open.

        Our own errors come through as they are. Any other end is an `UnreadablePage`.
        """
        message, loop = pickle.dumps((function, args, kwargs)), asyncio.get_running_loop()
        with self._lock:
            worker = self._least_busy(loop)
            answered = worker.call(message, loop)
        try:
            result: R = await answered
        except asyncio.CancelledError:
            worker.stop_if_unwanted(loop)
            raise
        return result

    def _least_busy(self, loop: asyncio.AbstractEventLoop) -> _Worker:
        """Return the worker for a new call. One belongs to a loop for as long as it has calls open."""
        for abandoned in [each for each in self._workers if (its := each.loop) and its.is_closed()]:
            self._workers.remove(abandoned)
            abandoned.kill()
        usable = (each for each in self._workers if each.loop in (None, loop))
        worker = min(usable, key=lambda each: len(each.calls), default=None)
        if worker is None or (worker.calls and len(self._workers) < self._count):
            self._workers.append(worker := _Worker(self._cpu_seconds))
        return worker


@dataclass
class _Call:
    message: bytes
    result: asyncio.Future[Any]


class _Worker:
    def __init__(self, cpu_seconds: float, modules: tuple[str, ...] = ()) -> None:
        self.calls: deque[_Call] = deque()  # the process answers in this order
        self.loop: asyncio.AbstractEventLoop | None = None
        self._cpu_seconds, self._modules = cpu_seconds, modules
        self._start()

    def call(self, message: bytes, loop: asyncio.AbstractEventLoop) -> asyncio.Future[Any]:
        if self.loop is None:
            if self._process.poll() is not None:  # it died while idle, so no page is to blame
                self.kill()
                self._start()
            self.loop = loop
            loop.add_reader(self._socket, self._receive, loop)
        call = _Call(LENGTH.pack(len(message)) + message, loop.create_future())
        self.calls.append(call)
        self._queue(call, loop)
        return call.result

    def stop_if_unwanted(self, loop: asyncio.AbstractEventLoop) -> None:
        """End the process if all its calls are cancelled, or a long PDF could keep a core busy."""
        if self.loop is loop and all(call.result.cancelled() for call in self.calls):
            self._end()

    def close(self) -> None:
        """End the process, from any thread. Only a running loop's own thread may touch its calls."""
        if (loop := self.loop) and loop.is_running():
            loop.call_soon_threadsafe(self._end)
            self._process.kill()
            self._process.wait()
        else:
            self.kill()

    def _end(self) -> None:
        self.kill()
        while self.calls:
            self._finish(False, CollectorError("the collection was closed while it was in use"))
        self.loop = None

    def kill(self) -> None:
        if self.loop is not None and not self.loop.is_closed():
            self.loop.remove_reader(self._socket)
            self.loop.remove_writer(self._socket)
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def _start(self) -> None:
        self._unsent, self._received = bytearray(), bytearray()
        try:
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    (
                        sys.executable,
                        "-P",
                        "-m",
                        worker_process.__name__,
                        str(self._cpu_seconds),
                        *self._modules,
                    ),
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # parsers' warnings quote the web
                    # There is a worker for each core, so threads in the OCR engine would only contend.
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **_ONE_THREAD},
                    start_new_session=True,  # Ctrl-C is for the parent, which then ends us
                )
        except OSError as error:
            raise CollectorError(f"cannot start a worker process: {error}") from None
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._socket.setblocking(False)

    def _queue(self, call: _Call, loop: asyncio.AbstractEventLoop) -> None:
        if not self._unsent:  # one write for all the calls of this turn of the loop
            loop.add_writer(self._socket, self._send, loop)
        self._unsent += call.message

    def _send(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            del self._unsent[: self._socket.send(self._unsent)]
        except ConnectionError:  # `_receive` deals with its death
            self._unsent.clear()
        if not self._unsent:
            loop.remove_writer(self._socket)

    def _receive(self, loop: asyncio.AbstractEventLoop) -> None:
        data = b""
        with suppress(ConnectionError):
            data = self._socket.recv(_BUFFER_BYTES)
        self._received += data
        while len(self._received) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            self._finish(*pickle.loads(self._received[LENGTH.size : end]))
            del self._received[:end]
        if not data or not self.calls:
            loop.remove_reader(self._socket)
        if not data:
            self._finish(False, _cause_of_death(self._process.wait(), self._cpu_seconds))
            self._restart(loop)
        if not self.calls:
            self.loop = None

    def _restart(self, loop: asyncio.AbstractEventLoop) -> None:
        """Start a new process for the calls behind the one that ended the last."""
        self.kill()
        if not self.calls:
            return
        try:
            self._start()
        except CollectorError as error:
            while self.calls:
                self._finish(False, error)
            return
        loop.add_reader(self._socket, self._receive, loop)
        for call in self.calls:
            self._queue(call, loop)

    def _finish(self, succeeded: bool, value: Any) -> None:
        result = self.calls.popleft().result
        if result.cancelled():
            return
        if succeeded:
            result.set_result(value)
        else:
            result.set_exception(value)


def _cause_of_death(status: int, cpu_seconds: float) -> UnreadablePage:
    if status == -signal.SIGPROF:
        return UnreadablePage("too-slow", f"ended after {cpu_seconds:g} s of processor time")
    if status == -signal.SIGALRM:
        return UnreadablePage("too-slow", f"ended after {cpu_seconds * CLOCK_FACTOR:g} s with no answer")
    if status in (-signal.SIGKILL, -signal.SIGTERM):  # by a person, or by the system when memory is short
        return UnreadablePage("parser-killed", f"the worker was sent {signal.Signals(-status).name}")
    return UnreadablePage("parser-crashed", f"the worker ended with status {status}")
