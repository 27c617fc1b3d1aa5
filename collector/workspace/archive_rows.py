"""What a row of the frontier keeps of its work in an archive, so that any process can go on with it."""

from __future__ import annotations

from msgspec import Struct


class IndexEntry(Struct, frozen=True, omit_defaults=True):
    """One capture, as an archive's index lists it."""

    url: str
    time: str  # 14 digits, in UTC
    status: int | None = None  # None for a revisit
    file: str = ""  # with `offset` and `length`, where its record lies. The Wayback Machine does not say.
    offset: int = 0
    length: int = 0
    is_truncated: bool = False


class ArchiveWork(Struct, frozen=True, omit_defaults=True):
    """How far a row has got. It is leased by its lane, since all the rows ask the same host."""

    lane: str
    # For a page, its capture. For a listing, the best one so far of the page that the index had reached.
    entry: IndexEntry | None = None
    cursor: str = ""  # the listing's next page
    # For a WARC file. It goes on at `offset`, after the first `records` that lie there.
    offset: int = 0
    records: int = 0
    version: str = ""  # its size and ETag, to tell if it is replaced on the way
    reader: bytes = b""  # what `CaptureReader` remembers
    found: int = 0  # captures so far
    lost: int = 0  # of those, the ones that could not be used
