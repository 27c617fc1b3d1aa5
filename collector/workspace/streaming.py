"""Reading a WARC file as it arrives, and single records that an archive hands over."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import islice
from pathlib import Path

from isal import isal_zlib

from collector.errors import ConfigError
from collector.workspace.warc.outside import ARCHIVE_SUFFIXES as ARCHIVE_SUFFIXES
from collector.workspace.warc.outside import OutsideRecord, read_archive
from collector.workspace.warc.outside_captures import CaptureReader
from collector.workspace.warc.outside_captures import OutsideCapture as OutsideCapture
from collector.workspace.warc.records import GZIP, RECORD_END

_BATCH_CAPTURES, _BATCH_BYTES = 256, 32_000_000
_PIECE_BYTES = 16 * 1024
_RECORD_START = b"WARC/"
_ARCHIVE_START = re.compile(rb"\s*WARC/|PK\x03\x04|\x28\xb5\x2f\xfd|\x5d\x2a\x4d\x18")
_UNNAMED = Path("archive")


def unzipped(data: bytes, limit: int) -> bytes:
    """Return up to `limit` bytes of the start of some data, decompressed if it is gzip."""
    try:
        return isal_zlib.decompressobj(GZIP).decompress(data, limit)
    except isal_zlib.error:  # type: ignore[misc]  # its stub mistypes the class
        return data[:limit]


def is_archive(start: bytes) -> bool:
    """Tell whether a file that starts with these bytes is a WARC or WACZ file."""
    return _ARCHIVE_START.match(unzipped(start, 64)) is not None


def single_capture(data: bytes, limit: int, *, is_truncated: bool) -> OutsideCapture | None:
    """Return the capture in the bytes of one record, or None if they hold no sound one."""
    try:
        records = list(islice(read_archive(_UNNAMED, limit, BytesIO(data)), 2))
    except ConfigError:
        return None
    if len(records) != 1 or records[0].type not in ("response", "resource"):
        return None
    mark = {"warc-truncated": "unspecified"} if is_truncated else {}
    return _capture(replace(records[0], headers=records[0].headers | mark), limit)


def replayed_capture(url: str, at: float, message: bytes, limit: int) -> OutsideCapture | None:
    """Return the capture that an archive has replayed as this HTTP response."""
    headers = {"content-type": "application/http;msgtype=response"}
    return _capture(OutsideRecord("response", url, at, headers, message, False), limit)


def _capture(record: OutsideRecord, limit: int) -> OutsideCapture | None:
    found = CaptureReader(limit).identify(record)
    return found if isinstance(found, OutsideCapture) else None


@dataclass
class Batch:
    """Some of a file's captures, and the place in the file from which the next ones are read."""

    captures: list[OutsideCapture] = field(default_factory=list)
    offset: int = 0
    records: int = 0
    reader: bytes = b""
    damage: str | None = None  # nothing can be read beyond these captures


class ArchiveStream:
    """Takes a file's bytes from `offset` on, and gives its captures as soon as they can be read.

    Reading can start wherever a gzip member starts with a record, and only what lies beyond the last such
    place is held, in a temporary file. A file that is compressed otherwise, or not at all, is held whole.
    """

    def __init__(self, limit: int, offset: int, records: int, reader: bytes) -> None:
        self._limit, self._offset, self._records = limit, offset, records
        self._reader = CaptureReader(limit, reader)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._members = _Members(offset)
        self.end = offset  # of the bytes that have come

    def close(self) -> None:
        self._file.close()

    def add(self, data: bytes) -> None:
        self._file.write(data)
        self._members.add(data)
        self.end += len(data)

    def batches(self, *, is_whole: bool) -> Iterator[Batch]:
        """Yield the captures that can be read now. A batch ends at a rule file, which bears on the next."""
        until = self.end if is_whole else self._members.last_start
        if until == self._offset:
            return
        self._file.seek(until - self._offset)
        rest = self._file.read()
        self._file.truncate(until - self._offset)
        batch, size = Batch(), 0
        try:
            for record in islice(read_archive(_UNNAMED, self._limit, self._file), self._records, None):
                self._records += 1
                found = self._reader.identify(record)
                if isinstance(found, OutsideRecord) or record.type == "request":
                    continue
                batch.captures.append(found)
                size += len(record.block)
                if found.role.is_rule_file or len(batch.captures) >= _BATCH_CAPTURES or size > _BATCH_BYTES:
                    yield self._ended(batch)
                    batch, size = Batch(), 0
        except ConfigError:
            batch.damage = f"it is damaged or cut short, {self._records} records after byte {self._offset:,}"
        else:
            self._offset, self._records = until, 0
        self._file.seek(0)
        self._file.truncate()
        self._file.write(rest)
        yield self._ended(batch)

    def _ended(self, batch: Batch) -> Batch:
        return replace(batch, offset=self._offset, records=self._records, reader=self._reader.memory())


class _Members:
    """Follows a gzip stream, and notes where the last member that begins a record starts."""

    def __init__(self, offset: int) -> None:
        self.last_start = self._start = self._at = offset
        self._inflater = isal_zlib.decompressobj(GZIP)
        self._head, self._tail, self._follows_record, self._is_lost = b"", b"", True, False

    def add(self, data: bytes) -> None:
        try:
            for start in () if self._is_lost else range(0, len(data), _PIECE_BYTES):
                self._inflate(data[start : start + _PIECE_BYTES])
        except isal_zlib.error:  # type: ignore[misc]  # no gzip, or damage, which the reading will report
            self._is_lost = True

    def _inflate(self, piece: bytes) -> None:
        self._at += len(piece)
        while piece:
            plain = self._inflater.decompress(
                piece
            )  # a piece is small, and deflate expands 1,032-fold at most
            self._head = (self._head + plain[:5])[:5]
            self._tail = (self._tail + plain[-4:])[-4:]
            if self._follows_record and self._head == _RECORD_START:
                self.last_start = self._start
            if not self._inflater.eof:
                return
            piece, self._inflater = self._inflater.unused_data, isal_zlib.decompressobj(GZIP)
            self._start, self._head = self._at - len(piece), b""
            self._follows_record = self._tail == RECORD_END
