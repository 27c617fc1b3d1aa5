"""WARC files in S3. An object cannot grow, so each commit uploads a whole small file: a segment."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, cast

from obstore.exceptions import BaseError
from obstore.store import S3Store

from collector.credentials import without_credentials
from collector.errors import DamagedEvidence, StorageError
from collector.spool import Spool
from collector.values import Span
from collector.workspace.warc.base import SUFFIX, writer_of

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_CLIENT_OPTIONS = (
    "allow_http",
    "allow_invalid_certificates",
    "connect_timeout",
    "http1_only",
    "http2_only",
    "pool_idle_timeout",
    "proxy_ca_certificate",
    "proxy_excludes",
    "proxy_url",
    "read_timeout",
    "timeout",
    "user_agent",
)
_WARC = "warc"
_NAMES_AT_A_TIME = 1000
_READS_AT_A_TIME = 16
_MOST_AHEAD, _MOST_AHEAD_BYTES = 512, 512 * 1024  # spans, and the length of each
_STEP_SECONDS, _BYTES_A_STEP = 30.0, 3_000_000  # a link of 100 kB/s is enough
_MOST_DOUBLINGS = 10
_GAP_BYTES = 64 * 1024


@cache
def _store(url: str, seconds: float) -> S3Store:
    """Return a client for a bucket that allows a request this long, unless AWS_TIMEOUT says otherwise.

    The endpoint, the region and the keys come from the AWS_ variables too.
    """
    # Given one option, obstore forgets those that it read from the variables.
    stated = {name: os.environ.get(f"AWS_{name.upper()}") for name in _CLIENT_OPTIONS}
    options = {"timeout": timedelta(seconds=seconds)} | {name: each for name, each in stated.items() if each}
    return S3Store.from_url(
        url,
        client_options=cast("ClientConfig", options),
        retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=seconds)},
    )


@contextmanager
def _using(url: str, size: int = 0) -> Iterator[S3Store]:
    """Yield a client for requests that move `size` bytes. The timeout covers a request's whole body."""
    steps = 2 ** min(
        (size // _BYTES_A_STEP).bit_length(), _MOST_DOUBLINGS
    )  # doubling, so that there are few clients
    try:
        yield _store(url, _STEP_SECONDS * steps)
    except (BaseError, OSError, ValueError) as error:
        raise StorageError(f"{url} cannot be used: {without_credentials(error)}") from None


def _listing(url: str, folder: str, after: str | None = None) -> Iterator[tuple[str, int]]:
    with _using(url) as store:
        for some in store.list(folder, offset=after, chunk_size=_NAMES_AT_A_TIME):
            yield from ((each["path"], each["size"]) for each in some)


def _key(name: str) -> str:
    """Return the object key of a WARC file.

    Each writer has a prefix, so that recovery lists only its files.
    """
    writer = None if "/" in name else writer_of(name)
    return f"{_WARC}/{writer}/{name}" if writer else f"{_WARC}/{name}"


def _name(key: str) -> str:
    name = key.rpartition("/")[2]
    return name if _key(name) == key else key


def _stretches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """Yield groups of spans that lie so near to one another that one request is quicker."""
    by_file = defaultdict(list)
    for span in spans:
        by_file[span.file].append(span)
    for in_file in by_file.values():
        stretch: list[Span] = []
        for span in sorted(in_file):
            if stretch and span.start > stretch[-1].start + stretch[-1].length + _GAP_BYTES:
                yield stretch
                stretch = []
            stretch.append(span)
        yield stretch


@cache
def _readers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_READS_AT_A_TIME, "bucket")


class Bucket:
    """An `Archive` in S3."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._ahead: dict[Span, Future[dict[Span, bytes]]] = {}  # oldest first, and each is read once

    def __reduce__(self) -> tuple[type[Bucket], tuple[str]]:
        return Bucket, (self.url,)

    def sizes(self) -> dict[str, int]:
        return {_name(key): size for key, size in _listing(self.url, _WARC) if ".warc" in key}

    def files_of(self, writer: str, after: str | None = None) -> Iterator[tuple[str, int]]:
        listing = _listing(self.url, f"{_WARC}/{writer}", after and _key(after))
        return ((_name(key), size) for key, size in listing if writer_of(_name(key)) == writer)

    def size(self, name: str) -> int:
        with _using(self.url) as store, suppress(FileNotFoundError):
            return store.head(_key(name))["size"]
        raise DamagedEvidence(f"{name} is missing from {self.url}")

    def read_ahead(self, spans: Iterable[Span]) -> None:
        small = (span for span in spans if 0 < span.length <= _MOST_AHEAD_BYTES)
        for stretch in _stretches(small):
            self._ahead |= dict.fromkeys(stretch, _readers().submit(self._read_stretch, stretch))
        for unread in list(self._ahead)[:-_MOST_AHEAD]:
            self._ahead.pop(unread, None)

    def read(self, span: Span) -> bytes:
        if (coming := self._ahead.pop(span, None)) and not coming.exception():
            with suppress(KeyError):
                return coming.result().pop(span)
        return self._read_now(span)

    def _read_stretch(self, spans: list[Span]) -> dict[Span, bytes]:
        file, start, _ = spans[0]
        data = self._read_now(Span(file, start, max(span.start + span.length for span in spans) - start))
        return {span: data[span.start - start : span.start - start + span.length] for span in spans}

    def _read_now(self, span: Span) -> bytes:
        if "/" in span.file:
            raise DamagedEvidence(f"the archive's index points outside the archive, to {span.file}")
        try:
            with _using(self.url, span.length) as store:
                return bytes(store.get_range(_key(span.file), start=span.start, length=span.length))
        except StorageError:  # an outage must not pass for damage, nor damage for an outage
            if span.length and span.start < self.size(span.file):
                raise
            return b""

    def cut(self, name: str, length: int) -> None:
        if not length:
            return self.delete([name])
        self._ahead.clear()
        kept = self.read(Span(name, 0, length))
        with _using(self.url, length) as store:
            store.put(_key(name), kept)
        return None

    def delete(self, names: Iterable[str]) -> None:
        self._ahead.clear()
        with _using(self.url) as store:
            store.delete([_key(name) for name in names])

    def writer(self, writer: str) -> BucketWriter:
        return BucketWriter(self.url, writer)


class BucketWriter:
    """An `ArchiveWriter` that uploads a segment at each `sync`."""

    def __init__(self, url: str, writer: str) -> None:
        self._url, self._files = url, 0
        self._stem = f"{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{writer}"
        self._name = ""
        self._segment: Spool | None = None
        self.whole_through: str | None = None

    @property
    def needs_file(self) -> bool:
        return self._segment is None

    def start_file(self) -> str:
        self.sync()
        self._files += 1
        self._name, self._segment = f"{self._stem}-{self._files:09}{SUFFIX}", Spool()
        return self._name

    def append(self, data: Spool) -> Span:
        assert self._segment is not None
        span = Span(self._name, len(self._segment), len(data))
        for piece in data.pieces():
            self._segment.write(piece)
        return span

    def sync(self) -> None:
        """Upload the segment.

        It takes one request, because the parts of an upload that died would stay where no erasure looks.
        """
        if self._segment is not None:
            with _using(self._url, len(self._segment)) as store:
                store.put(_key(self._name), self._segment.read(), use_multipart=False)
            self._segment, self.whole_through = None, self._name

    def close(self) -> None:
        self._segment = None


@dataclass(frozen=True)
class BucketSideFiles:
    """`SideFiles` in S3."""

    url: str

    def where(self, name: str) -> str:
        return f"{self.url}/{name}"

    def names(self, folder: str) -> list[str]:
        return sorted(key for key, _ in _listing(self.url, folder))

    def read(self, name: str) -> bytes | None:
        with _using(self.url) as store, suppress(FileNotFoundError):
            return bytes(store.get(name).bytes())
        return None

    def write(self, name: str, data: bytes) -> None:
        with _using(self.url, len(data)) as store:
            store.put(name, data, use_multipart=False)

    def drop_draft(self, name: str) -> None:
        """Do nothing, since an upload that died leaves nothing."""
