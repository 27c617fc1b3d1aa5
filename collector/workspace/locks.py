"""Locks: a name that one process holds for as long as it lives, such as a job's or a writer's."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from collector.errors import CollectorError, StorageError
from collector.workspace.ledger import Snapshot

_RETRY_SECONDS = 0.001


class Taken(CollectorError):
    """Another process holds the lock."""

    def __init__(self, name: str) -> None:
        super().__init__(f"job {name} is running in another process")


class Locks(Protocol):
    """Named locks: files on one machine, and leases in a cluster."""

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Hold the name until the block ends. Raise `Taken` if it is held already."""

    def is_locked(self, name: str) -> bool: ...

    def check(self, name: str, ledger: Snapshot | None = None) -> None:
        """Raise `LeaseLost` unless it is still ours. Inside a write transaction, that stays true."""

    def forget(self, name: str) -> None:
        """Remove what is left of a name that will not be locked again."""


class FileLocks:
    """Locks on files. A process that dies frees its own at once, and a living one never loses any."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            descriptor = os.open(self._folder / name, os.O_WRONLY | os.O_CREAT, 0o600)
        except OSError as error:
            raise StorageError(f"cannot write to {self._folder.parent}: {error.strerror}") from None
        try:
            while not _try_lock(descriptor):
                if self.is_locked(name):
                    raise Taken(name)
                time.sleep(_RETRY_SECONDS)  # another process was only looking, in `is_locked`
            yield
        finally:
            os.close(descriptor)

    def is_locked(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def check(self, name: str, ledger: Snapshot | None = None) -> None:
        pass

    def forget(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    """Take the lock if it is free. To wait would let the loser of a race run once the winner has ended."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
