"""The process that does one long piece of the service's work.

It reads a pickled function of a `Collection` from stdin, and answers with pickled messages. When stdin
closes it interrupts itself, as Ctrl-C would. So a cancel, a stop and the service's death are one case.
"""

from __future__ import annotations

import os
import pickle
import select
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from collector.collection import Collection
from collector.errors import CollectorError, UsageError
from collector.values import Progress

PROGRESS_SECONDS = 0.25


def _work() -> None:
    answers = os.dup(1)
    os.dup2(2, 1)  # a library's stray print must not land among the answers
    next_at = 0.0

    def send(
        progress: Progress | None = None, result: Any = None, error: CollectorError | None = None
    ) -> None:
        with suppress(OSError), open(answers, "wb", closefd=False) as file:  # the service may be gone
            file.write(pickle.dumps((progress, result, error)))

    def report(progress: Progress) -> None:
        nonlocal next_at
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + PROGRESS_SECONDS
            send(progress)

    path, caller, work = pickle.load(sys.stdin.buffer)
    terminated, terminate = os.pipe()
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell has it ignored
        signal.signal(signal.SIGTERM, lambda *_: os.write(terminate, b"."))
        threading.Thread(target=_interrupt_when_told, args=(terminated,), daemon=True).start()
        with Collection(path, on_progress=report, caller=caller) as collection:
            result = work(collection)
        send(result=result)
    except CollectorError as error:  # not every kind can be unpickled
        send(error=(UsageError if isinstance(error, UsageError) else CollectorError)(str(error)))
    except KeyboardInterrupt:
        os._exit(0)  # all is committed, and a name look-up in a thread could take long to end
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a cancel that comes too late is no crash


def _interrupt_when_told(terminated: int) -> None:
    """Interrupt the main thread when stdin closes or SIGTERM arrives.

    It does so only once: a second interrupt would cut short the tidying up after the first.
    """
    select.select([0, terminated], [], [])
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


if __name__ == "__main__":
    _work()
