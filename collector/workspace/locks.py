"""Holds: a name that one process has for as long as it lives, such as a job's or a writer's."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from collector.errors import CollectorError, StorageError
from collector.workspace.ledger import Snapshot


class Taken(CollectorError):
    def __init__(self, name: str) -> None:
        super().__init__(f"job {name} is running in another process")


class Locks(Protocol):
    def lock(self, name: str) -> AbstractContextManager[None]:
        """Raises `Taken` if it is held already."""

    def is_locked(self, name: str) -> bool: ...

    def check(self, name: str, ledger: Snapshot | None = None) -> None:
        """Raise `LeaseLost` unless it is still ours. Inside a write transaction, that stays true."""

    def forget(self, name: str) -> None:
        """The name will not be held again."""


class FileLocks:
    """File locks. Death lets go at once, and a living process never loses one."""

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
            if self.is_locked(name):
                raise Taken(name)
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # waits only for someone's glance in `is_held`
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
