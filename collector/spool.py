"""Bytes that stay in memory while they are few, and move to an unnamed file when they are many."""

from __future__ import annotations

import hashlib
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

from collector.errors import StorageError

IN_MEMORY_BYTES = 256 * 1024
_PIECE_BYTES = 1024 * 1024


class Spool:
    """A buffer that is written once from start to end, and can then be read any number of times."""

    def __init__(self, data: bytes = b"") -> None:
        self._memory = data
        self._file: IO[bytes] | None = None
        self._length = len(data)

    def __len__(self) -> int:
        return self._length

    @property
    def is_large(self) -> bool:
        return self._length > IN_MEMORY_BYTES

    def write(self, data: bytes) -> None:
        self._length += len(data)
        if self._file is None and not self.is_large:
            self._memory += data
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                data, self._memory = self._memory + data, b""
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"cannot hold a large response in {tempfile.gettempdir()}: {error.strerror}"
            ) from None

    def end_early(self, count: int) -> None:
        """Drop the last bytes. Nothing may be written afterwards."""
        self._length -= count

    def read(self, limit: int | None = None) -> bytes:
        return self._slice(0, self._length if limit is None else limit)

    def pieces(self) -> Iterator[bytes]:
        return (self._slice(start, _PIECE_BYTES) for start in range(0, self._length, _PIECE_BYTES))

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        return digest.hexdigest()

    def _slice(self, start: int, most: int) -> bytes:
        count = min(most, self._length - start)
        if self._file is None:
            return self._memory[start : start + count]
        return os.pread(self._file.fileno(), count, start)
