"""Reading WARC and WACZ files that other tools wrote."""

from __future__ import annotations

import gzip
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

from isal import igzip, isal_zlib
from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from collector.errors import ConfigError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ARCHIVE_SUFFIXES = (".warc", ".warc.gz", ".warc.zst", ".wacz")
HEAD_BYTES = 200_000  # allowed on top of the limit for a body
_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_DICTIONARY_MAGIC = b"\x5d\x2a\x4d\x18"  # the skippable frame with which a .warc.zst may start
_MOST_DICTIONARY_BYTES = 16 * 1024**2
UNZIPPING_ERRORS = (
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
)


@dataclass(frozen=True)
class OutsideRecord:
    """One WARC record, as another tool wrote it."""

    type: str
    url: str
    at: float | None
    headers: dict[str, str]  # names in lower case
    block: bytes
    is_too_large: bool  # then `block` is only its start


def read_archive(path: Path, limit: int, opened: IO[bytes] | None = None) -> Iterator[OutsideRecord]:
    """Yield every record of a WARC or WACZ file, which may be `opened` already.

    A damaged file raises after its sound records.
    """
    count = 0
    try:
        with suppress(isal_zlib.error, *_DAMAGE):  # type: ignore[arg-type]  # its stub mistypes the class
            for record in _all_records(path, opened, limit, igzip.GzipFile):
                yield record
                count += 1
            return
        # isal is thrice as fast, but reads ahead, and so loses the last sound record before damage.
        for record in islice(_all_records(path, opened, limit, gzip.GzipFile), count, None):
            yield record
            count += 1
    except _DAMAGE as error:
        causes = {_Damage: str(error), EOFError: "it is cut short"}
        cause = f"{causes.get(type(error), 'it is damaged')} after {count} sound records"
        raise ConfigError(path, None, cause if count else "this is not a whole WARC or WACZ file") from None
    except OSError as error:
        raise ConfigError(path, None, error.strerror or "it cannot be read") from None


class _Damage(Exception):
    pass


_DAMAGE = (_Damage, ArchiveLoadFailed, zstd.ZstdError, *UNZIPPING_ERRORS)


def _all_records(
    path: Path, opened: IO[bytes] | None, limit: int, unzip: type[gzip.GzipFile]
) -> Iterator[OutsideRecord]:
    """Yield the records of each WARC file that `path` is or holds.

    gzip reads all members as one stream, so where one of them ends cannot matter.
    """
    with nullcontext(opened) if opened else path.open("rb") as whole:
        whole.seek(0)
        is_zip = whole.read(2) == b"PK"
        whole.seek(0)
        for file in _warc_files(whole) if is_zip else [whole]:
            yield from _records(_uncompressed(file, unzip), limit + HEAD_BYTES)


def _warc_files(wacz: IO[bytes], *, is_nested: bool = False) -> Iterator[IO[bytes]]:
    """Yield the WARC files in a WACZ file, and in the WACZ files that it holds."""
    with zipfile.ZipFile(wacz) as package:
        for name in package.namelist():
            if name.endswith(".wacz"):
                if is_nested:
                    raise _Damage("it is nested too deeply")
                with _opened(package, name) as inner:
                    yield from _warc_files(inner, is_nested=True)
            elif name.startswith("archive/") and name.endswith(ARCHIVE_SUFFIXES):
                with _opened(package, name) as packed:
                    yield packed


def _uncompressed(file: IO[bytes], unzip: type[gzip.GzipFile]) -> IO[bytes]:
    """Return a WARC file's plain bytes. Its first bytes tell the compression, whatever its name."""
    magic = file.read(4)
    if magic == _DICTIONARY_MAGIC:
        return cast(IO[bytes], zstd.ZstdFile(file, zstd_dict=_zstd_dictionary(file)))
    file.seek(0)
    if magic == _ZSTD_MAGIC:
        return cast(IO[bytes], zstd.ZstdFile(file))
    return cast(IO[bytes], unzip(fileobj=file)) if magic.startswith(_GZIP_MAGIC) else file


def _zstd_dictionary(file: IO[bytes]) -> zstd.ZstdDict:
    """Read the rest of the frame that holds a .warc.zst's dictionary, which may itself be compressed."""
    size = int.from_bytes(file.read(4), "little")
    data = file.read(min(size, _MOST_DICTIONARY_BYTES))
    if data.startswith(_ZSTD_MAGIC):
        data = zstd.ZstdDecompressor().decompress(data, _MOST_DICTIONARY_BYTES)
    try:
        return zstd.ZstdDict(data)
    except ValueError:
        raise _Damage("its dictionary is damaged") from None


def _opened(package: zipfile.ZipFile, name: str) -> IO[bytes]:
    if package.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _Damage("part of it cannot be unpacked")  # zipfile inflates the other kinds without bound
    try:
        return package.open(name)
    except RuntimeError:  # a password
        raise _Damage("part of it cannot be unpacked") from None


def _records(stream: IO[bytes], limit: int) -> Iterator[OutsideRecord]:
    """Yield the records in an uncompressed stream.

    warcio's own iterator takes a cut member for the file's end, so it only parses the headers.
    """
    loader, line = ArcWarcRecordLoader(), _next_line(stream)
    while line:
        record = _whole(loader.parse_record_stream(stream, line, "warc", no_record_parse=True), limit)
        try:
            stream.readline(HEAD_BYTES)  # old tools count a block's length a little short
            line = _next_line(stream)  # reading on makes gzip check the record's CRC
        except (EOFError, gzip.BadGzipFile) as error:
            if isinstance(error, EOFError) or str(error).startswith("Not a gzipped file"):
                yield record  # the damage lies behind it
            raise
        yield record


def _next_line(stream: IO[bytes]) -> bytes:
    while (line := stream.readline(HEAD_BYTES)).isspace():
        pass
    return line


def _whole(record: Any, limit: int) -> OutsideRecord:
    if record.length is None:
        raise _Damage("it is cut short")
    block = record.raw_stream.read(min(record.length, limit))
    while record.raw_stream.read(HEAD_BYTES):
        pass
    if record.raw_stream.tell() < record.length:
        raise _Damage("it is cut short")
    headers = {name.lower(): value for name, value in record.rec_headers.headers}
    url = headers.get("warc-target-uri", "").strip("<>")
    return OutsideRecord(
        record.rec_type or "",
        url,
        _moment(headers.get("warc-date", "")),
        headers,
        block,
        record.length > limit,
    )


def _moment(date: str) -> float | None:
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
