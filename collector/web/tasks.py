"""The service's side of a child process: start it, hear from it, and stop it."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from collector.collection import Collection
from collector.errors import CollectorError
from collector.results import Caller
from collector.values import Progress
from collector.web import child


class Task:
    def __init__(self, workspace: Path, caller: Caller | None, work: Callable[[Collection], object]) -> None:
        self.started_at = datetime.now(UTC)
        self.progress: Progress | None = None
        self.result: Any = None
        self.error: CollectorError | None = None
        self.stopping = False
        self.ended_at = 0.0
        self.ended = threading.Event()
        message = pickle.dumps((workspace, caller, work))
        try:
            self._process = subprocess.Popen(
                (sys.executable, "-P", "-m", child.__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the service, which then stops us
            )
        except OSError as error:
            raise CollectorError(f"cannot start a process: {error.strerror}") from None
        threading.Thread(target=self._listen, args=(message,), daemon=True).start()

    @property
    def running(self) -> bool:
        return not self.ended.is_set()

    def stop(self) -> None:
        self.stopping = True
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()

    def kill(self) -> None:
        self._process.kill()

    def _listen(self, message: bytes) -> None:
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        with suppress(OSError, ValueError):  # it has died, or been stopped, already
            process.stdin.write(message)
            process.stdin.flush()
        with (
            suppress(EOFError, pickle.UnpicklingError),
            process.stdout,
        ):  # a killed one can leave half a message
            while True:
                self.progress, self.result, self.error = pickle.load(process.stdout)
        if (status := process.wait()) and not self.error:
            how = f"was killed by signal {-status}" if status < 0 else "crashed; the service's log says how"
            self.error = CollectorError(f"its process {how}")
        self.ended_at = time.time()
        self.ended.set()
        with suppress(OSError):
            process.stdin.close()
