"""Our WARC 1.1 records, one gzip member each. Libraries rewrite HTTP headers, so we frame them here."""

from __future__ import annotations

import hashlib
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain

from isal import isal_zlib

from collector.errors import DamagedEvidence
from collector.http.messages import parse_response
from collector.ledger.events import Stored, random_bits
from collector.page.pictures.files import picture_format
from collector.spool import Spool
from collector.values import Head

GZIP = 31  # zlib's name for a gzip wrapper round a full-sized window
RECORD_END = b"\r\n\r\n"
_GZIP_START = b"\x1f\x8b\x08"


def new_record_id() -> str:
    """Return a UUID of version 7, which starts with the time and so keeps index writes together."""
    bits = (
        time.time_ns() // 1_000_000 << 80 | 0x7 << 76 | random_bits(12) << 64 | 0b10 << 62 | random_bits(62)
    )
    digits = f"{bits:032x}"
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def record_uri(record_id: str) -> str:
    return f"<urn:uuid:{record_id}>"


@lru_cache(maxsize=1)  # the records of one exchange share a time
def warc_date(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass(slots=True)
class NewRecord:
    """A WARC record that is yet to be written."""

    type: str
    at: float
    content_type: str
    block: bytes | Spool
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    id: str = field(default_factory=new_record_id)


@dataclass(frozen=True)
class Packed:
    """Records ready to be written side by side, and their names for the ledger."""

    stored: tuple[Stored, ...]
    data: Spool


@dataclass(frozen=True)
class WarcRecord:
    """One of our WARC records, read back and checked against its hash."""

    headers: dict[str, str]
    block: bytes
    sha256: str  # as in `Stored`


def pack(records: Sequence[NewRecord]) -> Packed:
    """Frame, hash and compress records, each as a gzip member."""
    data, stored = Spool(), []
    for record in records:
        block = record.block
        if isinstance(block, Spool) and block.is_large:
            digest, compressor = hashlib.sha256(), isal_zlib.compressobj(1, wbits=GZIP)
            for piece in chain([_head(record, block.sha256())], block.pieces(), [RECORD_END]):
                digest.update(piece)
                data.write(compressor.compress(piece))
            data.write(compressor.flush())
        else:
            block = block.read() if isinstance(block, Spool) else block
            whole = b"".join((_head(record, hashlib.sha256(block).hexdigest()), block, RECORD_END))
            digest = hashlib.sha256(whole)
            is_packed = _is_packed(block)
            data.write(zlib.compress(whole, 0, GZIP) if is_packed else isal_zlib.compress(whole, 1, GZIP))
        stored.append(Stored(record.id, record.type, digest.hexdigest()))
    return Packed(tuple(stored), data)


def _is_packed(message: bytes) -> bool:
    """Tell whether a message is nearly all compressed already, so that to compress it gains nothing."""
    head_bytes = message.find(RECORD_END) + len(RECORD_END)
    start = message[head_bytes : head_bytes + 16]  # a chunk's size may come first
    is_gzip = _GZIP_START in start and len(message) > 20 * head_bytes
    return is_gzip or picture_format(start) in ("jpeg", "png", "webp")


def unpack(data: bytes, expected: Sequence[Stored]) -> list[WarcRecord]:
    """Return the records in a span. Raise DamagedEvidence unless they are those that the ledger names."""
    records = []
    for stored in expected:
        inflater = isal_zlib.decompressobj(GZIP)
        try:
            plain = inflater.decompress(data)
        except isal_zlib.error as error:  # type: ignore[misc]  # its stub mistypes the class
            raise DamagedEvidence(f"WARC record {stored.id} cannot be decompressed: {error}") from None
        if not inflater.eof:
            raise DamagedEvidence(f"WARC record {stored.id} is cut short")
        if hashlib.sha256(plain).hexdigest() != stored.sha256:
            raise DamagedEvidence(f"WARC record {stored.id} does not match its hash in the ledger")
        end = plain.index(RECORD_END)
        headers = dict(line.split(": ", 1) for line in plain[:end].decode().split("\r\n")[1:])
        records.append(WarcRecord(headers, plain[end + len(RECORD_END) : -len(RECORD_END)], stored.sha256))
        data = inflater.unused_data
    if data:
        raise DamagedEvidence(f"{len(data)} unaccounted bytes follow WARC record {expected[-1].id}")
    return records


def _head(record: NewRecord, block_sha256: str) -> bytes:
    headers = {
        "WARC-Type": record.type,
        "WARC-Record-ID": record_uri(record.id),
        "WARC-Date": warc_date(record.at),
        **({"WARC-Target-URI": record.url} if record.url else {}),
        **record.headers,
        "WARC-Block-Digest": f"sha256:{block_sha256}",
        "Content-Type": record.content_type,
        "Content-Length": str(len(record.block)),
    }
    lines = "".join([f"{name}: {' '.join(value.split())}\r\n" for name, value in headers.items()])
    return f"WARC/1.1\r\n{lines}\r\n".encode()


def response_of(kind: str, content_type: str, block: bytes) -> tuple[Head, bytes, bool]:
    """Return the head and body in a WARC record of this type, and whether the body is whole.

    A resource has no HTTP head and a revisit may leave it out, so they get the one that they imply.
    """
    if kind == "resource":
        return Head(200, (("content-type", content_type),)), block, True
    if kind == "revisit" and not block.strip():
        return Head(304), b"", True
    return parse_response(block)
