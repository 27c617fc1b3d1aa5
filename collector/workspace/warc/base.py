"""What the rest of the package needs of a place for WARC files: a folder, or a bucket."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

from collector.spool import Spool
from collector.values import Span

SUFFIX = ".warc.gz"


def writer_of(file: str) -> str | None:
    """Return the writer's id from a file's name, which is TIME-WRITER-NUMBER."""
    parts = file.split("-")
    return parts[1] if len(parts) == 3 and parts[1].isalnum() else None


class ArchiveWriter(Protocol):
    """Appends records to one writer's own WARC files."""

    whole_through: str | None  # the last file that can no longer change, if recovery may skip up to it

    @property
    def needs_file(self) -> bool: ...

    def start_file(self) -> str: ...

    def append(self, data: Spool) -> Span: ...

    def sync(self) -> None:
        """Make all that was appended durable."""

    def close(self) -> None: ...


class Archive(Protocol):
    """A place that holds WARC files. It can be pickled, for the processes that read pages."""

    def sizes(self) -> dict[str, int]:
        """Return every WARC file, whoever put it there, with its length."""

    def files_of(self, writer: str, after: str | None = None) -> Iterator[tuple[str, int]]:
        """Yield one writer's files in order, with their lengths."""

    def size(self, name: str) -> int: ...

    def read(self, span: Span) -> bytes:
        """Return as much of the span as there is."""

    def read_ahead(self, spans: Iterable[Span]) -> None:
        """Prepare to read these spans soon. There should be a few hundred at most."""

    def cut(self, name: str, length: int) -> None:
        """Drop a torn tail, or with a length of 0 the file."""

    def delete(self, names: Iterable[str]) -> None: ...

    def writer(self, writer: str) -> ArchiveWriter: ...


class SideFiles(Protocol):
    """The small files beside the archive, such as checkpoints. A name is FOLDER/FILE."""

    def where(self, name: str) -> str:
        """Return a file's full path or URL, for messages."""

    def names(self, folder: str) -> list[str]:
        """Return the names of the files in a folder, in order."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes) -> None:
        """Write a file durably, and whole or not at all."""

    def drop_draft(self, name: str) -> None:
        """Remove whatever a write that died has left."""
