"""WARC files in a folder. Each writer appends to files of its own, so writers never meet."""

from __future__ import annotations

import fcntl
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from collector.errors import DamagedEvidence, StorageError
from collector.spool import Spool
from collector.values import Span
from collector.workspace.warc.base import SUFFIX

ROLL_OVER_BYTES = 1_000_000_000  # the size that the WARC standard recommends
_WRITE_BYTES = 256 * 1024
_DRAFT = ".new"


class Folder:
    """An `Archive` in a local folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def sizes(self) -> dict[str, int]:
        sizes = {}
        for file in self.path.rglob("*.warc*"):
            with suppress(OSError):  # if an event names it, the audit reports that
                sizes[str(file.relative_to(self.path))] = file.stat().st_size
        return sizes

    def files_of(self, writer: str, after: str | None = None) -> Iterator[tuple[str, int]]:
        files = sorted(self.path.glob(f"*{writer}*{SUFFIX}"))
        return ((file.name, file.stat().st_size) for file in files if file.name > (after or ""))

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def read(self, span: Span) -> bytes:
        if Path(span.file).name != span.file:
            raise DamagedEvidence(f"the archive's index points outside the archive, to {span.file}")
        try:
            with (self.path / span.file).open("rb") as file:
                file.seek(span.start)
                return file.read(min(span.length, os.fstat(file.fileno()).st_size))
        except OSError as error:
            raise DamagedEvidence(f"{span.file} cannot be read: {error.strerror}") from None

    def read_ahead(self, spans: Iterable[Span]) -> None:
        """Do nothing, since the kernel reads ahead."""

    def cut(self, name: str, length: int) -> None:
        if length:
            os.truncate(self.path / name, length)
        else:
            (self.path / name).unlink()

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        _sync_names(self.path)

    def writer(self, writer: str) -> FolderWriter:
        return FolderWriter(self.path, writer)


class FolderWriter:
    """An `ArchiveWriter` that appends to a local file until that is full."""

    def __init__(self, folder: Path, writer: str) -> None:
        self._folder, self._writer = folder, writer
        self._files = 0
        self._descriptor: int | None = None
        self._name, self._length, self._synced = "", 0, True
        self._unwritten = bytearray()  # nothing counts before `sync`, so records are written together
        self.whole_through: str | None = None

    @property
    def needs_file(self) -> bool:
        return self._descriptor is None or self._length >= ROLL_OVER_BYTES

    def start_file(self) -> str:
        self.sync()
        self.close()
        self._files += 1
        self._name = f"{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{self._writer}-{self._files:05}{SUFFIX}"
        self._descriptor = os.open(self._folder / self._name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._length = 0
        _sync_names(self._folder)
        return self._name

    def append(self, data: Spool) -> Span:
        assert self._descriptor is not None
        span = Span(self._name, self._length, len(data))
        self._synced = False
        for piece in data.pieces():
            self._unwritten += piece
            if len(self._unwritten) > _WRITE_BYTES:
                self._write(self._descriptor)
        self._length += len(data)
        return span

    def sync(self) -> None:
        if self._descriptor is not None and not self._synced:
            self._write(self._descriptor)
            _sync(self._descriptor)
            self._synced = True

    def _write(self, descriptor: int) -> None:
        while self._unwritten:
            del self._unwritten[: os.write(descriptor, self._unwritten)]

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class FolderSideFiles:
    """`SideFiles` in a local folder."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def where(self, name: str) -> str:
        return str(self._path / name)

    def names(self, folder: str) -> list[str]:
        return sorted(
            f"{folder}/{file.name}" for file in (self._path / folder).glob("*") if file.suffix != _DRAFT
        )

    def read(self, name: str) -> bytes | None:
        try:
            return (self._path / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise DamagedEvidence(f"{name} cannot be read: {error.strerror}") from None

    def write(self, name: str, data: bytes) -> None:
        """Write a draft, and rename it into place. The caller keeps other writers away."""
        file = self._path / name
        draft = file.with_suffix(_DRAFT)
        try:
            file.parent.mkdir(0o700, exist_ok=True)
            draft.touch(0o600)
            with draft.open("wb") as opened:
                opened.write(data)
                opened.flush()
                _sync(opened.fileno())
            draft.replace(file)
            _sync_names(file.parent)
        except OSError as error:
            raise StorageError(f"cannot write {file}: {error.strerror}") from None

    def drop_draft(self, name: str) -> None:
        (self._path / name).with_suffix(_DRAFT).unlink(missing_ok=True)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def _sync_names(folder: Path) -> None:
    """Sync a folder, or a power cut could lose a new file or bring a deleted one back."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)
