"""A bundle, which is a WACZ package with the ledger inside: its layout, and reading one.

Nothing in it is trusted, its manifest least of all.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import msgspec
from msgspec import Struct

from collector.audit.findings import AuditedSite, Finding
from collector.audit.opening import RecordsPlace
from collector.audit.sources import RESPONSES, EvidenceSource, LedgerEntry
from collector.errors import ConfigError, DamagedEvidence, StorageError, UsageError
from collector.ledger import codec
from collector.ledger.checkpoint import Checkpoint, leaf_hash
from collector.ledger.events import Answer, PolicySet, Stored
from collector.policy.declared import policy_hash
from collector.values import Outcome, Role, Span
from collector.workspace.warc.folder import Folder
from collector.workspace.warc.outside import UNZIPPING_ERRORS

ARCHIVE = "archive/captures.warc.gz"
INDEX = "indexes/index.cdx"  # it is CDXJ, but pywb imports no index under that name
EVENTS = "ledger/events.jsonl"
CHECKPOINT = "ledger/checkpoint.txt"
CONTENTS = "ledger/contents.json"
POLICIES = "policy/"
MANIFEST = "datapackage.json"
MANIFEST_DIGEST = "datapackage-digest.json"


class Contents(Struct):
    """What a bundle claims to hold: how many events, and whether only one site's."""

    events: int
    site: str | None


class EventLine(Struct, omit_defaults=True):
    """One event. With a `leaf`, the event is withheld, and `body` is at most a redacted copy."""

    seq: int
    body: str = ""
    leaf: bytes = b""
    start: int = 0  # of its records in the archive
    length: int = 0
    withheld: tuple[str, ...] = ()
    copies: dict[str, str] = {}  # by id, the hash of each record that is here as a redacted copy
    masked: bool = False  # something private was taken out of the event's URL


class Resource(Struct):
    """One file, as the WACZ manifest lists it."""

    name: str
    path: str
    hash: str
    bytes: int


class Digest(Struct):
    path: str
    hash: str


class Manifest(Struct):
    """The WACZ manifest, `datapackage.json`."""

    profile: str
    wacz_version: str
    title: str
    created: str
    software: str
    resources: list[Resource]


MOST_EXPANSION = 100  # a ledger shrinks to about a tenth
_SPARE_BYTES = 64 * 1024**2  # the archive may unpack to this much more, for a few very repetitive pages
_CHUNK_BYTES = 64 * 1024
MOST_PIECE_BYTES = 64 * 1024**2  # of an event, or of a file that is read whole
_MOST_DAMAGED_EVENTS = 1000  # each is a finding, and a small file can hold millions
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others without a bound
_TOO_LARGE = f"it unpacks to over {MOST_EXPANSION} times its size, as no bundle does"
_BAD_DIRECTORY = "its list of files is damaged, or it was packed again with an unusual compression"
_UNREADABLE = (*UNZIPPING_ERRORS, KeyError, ValueError, RuntimeError, msgspec.DecodeError)
_LINE = msgspec.json.Decoder(EventLine)


def is_bundle(file: Path) -> bool:
    """Return whether a file is a bundle.

    One that has lost its ledger is still a bundle, and must not pass as another tool's archive.
    """
    try:
        with zipfile.ZipFile(file) as package:
            return bool({EVENTS, CONTENTS, ARCHIVE} & set(package.namelist()))
    except (OSError, zipfile.BadZipFile):
        return False
    except _UNREADABLE:
        raise ConfigError(file, None, _BAD_DIRECTORY) from None


def pages_in(file: Path) -> tuple[int, int]:
    """Return how many fetched pages a bundle holds, and how many it withholds. Any other file has none."""
    held = withheld = 0
    # Whoever reads the records reports any damage.
    with suppress(DamagedEvidence, OSError, *_UNREADABLE), zipfile.ZipFile(file) as package:
        if package.getinfo(EVENTS).compress_type not in _COMPRESSIONS:
            return 0, 0
        with package.open(EVENTS) as lines:
            for line in _lines(lines):
                event = codec.decode(line.body.encode()) if line.body else None
                if isinstance(event, Answer) and (event.role, event.outcome) == (Role.PAGE, Outcome.FETCHED):
                    lacks_body = any(
                        each.type in RESPONSES and each.id in line.withheld for each in event.stored
                    )
                    held, withheld = held + (not lacks_body), withheld + lacks_body
    return held, withheld


@contextmanager
def open_bundle(file: Path) -> Iterator[EvidenceSource]:
    """Open a bundle as evidence, refusing a zip file that is damaged or unpacks to too much."""
    with zipfile.ZipFile(file) as package, tempfile.TemporaryDirectory() as folder:
        members, size = package.infolist(), file.stat().st_size
        if not all(
            each.compress_type in _COMPRESSIONS and 0 <= each.header_offset < size for each in members
        ):
            raise ConfigError(file, None, _BAD_DIRECTORY)
        if sum(each.file_size for each in members) > MOST_EXPANSION * size:
            raise ConfigError(file, None, _TOO_LARGE)
        yield _BundleSource(file, package, Path(folder))


class _BundleSource(EvidenceSource):
    def __init__(self, file: Path, package: zipfile.ZipFile, folder: Path) -> None:
        super().__init__(file, EVENTS)
        self._package, self._folder = package, folder / Path(ARCHIVE).parent
        with self._reading(CONTENTS, "ledger"):
            contents = msgspec.json.decode(self._whole(CONTENTS), type=Contents)
            self.numbered = contents.events
            self.site = AuditedSite.parse(contents.site) if contents.site else None
        with self._reading(CHECKPOINT, "checkpoints"):
            note = self.notes[CHECKPOINT] = Checkpoint.parse(self._whole(CHECKPOINT).decode())
            if note.size < self.numbered:
                raise ValueError("it does not cover the bundle's last events")
        with self._reading(ARCHIVE, "archive"):
            self.sizes[Path(ARCHIVE).name] = package.getinfo(ARCHIVE).file_size
            try:
                package.extract(ARCHIVE, folder)
            except OSError as error:
                raise StorageError(f"cannot unpack the bundle in {folder}: {error.strerror}") from None
        self._check_manifest()

    def entries(self) -> Iterator[LedgerEntry]:
        policies, damaged = set(), 0
        room = MOST_EXPANSION * self.path.stat().st_size + _SPARE_BYTES
        try:
            with self._package.open(EVENTS) as lines:
                for entry in map(self._entry, _lines(lines)):
                    if isinstance(entry.event, PolicySet):
                        policies.add(policy_hash(entry.event.policy))
                    if entry.place and (room := room - _unpacked_size(entry.place, room)) < 0:
                        raise ConfigError(self.path, None, _TOO_LARGE)
                    yield entry
                    if (damaged := damaged + bool(entry.damage)) == _MOST_DAMAGED_EVENTS:
                        raise ValueError(f"{damaged:,} events are damaged")
        except _UNREADABLE as error:
            raise DamagedEvidence(f"the ledger cannot be read to its end: {error}") from None
        for name in self._package.namelist():  # the copies that people read
            if name.startswith(POLICIES) and not name.endswith("/"):
                with self._reading(name, "ledger"):
                    if policy_hash(json.loads(self._whole(name))) not in policies:
                        raise ValueError("the ledger holds no such policy")

    def _entry(self, line: EventLine) -> LedgerEntry:
        body = line.body.encode()
        entry = LedgerEntry(
            line.seq, line.leaf or leaf_hash(body), body, is_redacted=bool(line.leaf and body)
        )
        entry.is_masked, entry.copies = line.masked and entry.is_redacted, tuple(line.copies)
        if line.leaf and not body and self.site is None:
            entry.damage = "the event is withheld, in a bundle that claims to hold them all"
        elif body or not line.leaf:
            entry.decode()
        if entry.event:
            entry.withheld = tuple(record.id for record in entry.event.stored if record.id in line.withheld)
            held = tuple(
                Stored(record.id, record.type, line.copies.get(record.id, record.sha256))
                for record in entry.event.stored
                if record.id not in line.withheld
            )
            if held and line.length:
                entry.span = Span(Path(ARCHIVE).name, line.start, line.length)
                entry.place = RecordsPlace(Folder(self._folder), entry.span, held)
        return entry

    def _check_manifest(self) -> None:
        listed: dict[str, str] = {}
        with self._reading(MANIFEST, "archive"):
            manifest = msgspec.json.decode(self._whole(MANIFEST), type=Manifest)
            listed = {resource.path: resource.hash for resource in manifest.resources}
        with self._reading(MANIFEST_DIGEST, "archive"):
            digest_of = msgspec.json.decode(self._whole(MANIFEST_DIGEST), type=Digest)
            listed[digest_of.path] = digest_of.hash
        for name in self._package.namelist():
            if name == MANIFEST_DIGEST or name.endswith("/"):
                continue
            with self._reading(name, "archive"), self._package.open(name) as member:
                if name.startswith("archive/") and name != ARCHIVE:
                    raise ValueError("no event accounts for it")
                digest = hashlib.file_digest(cast(zipfile.ZipExtFile, member), "sha256")
                if listed.pop(name, None) != f"sha256:{digest.hexdigest()}":
                    raise ValueError("it is not as the manifest lists it")
        self.faults += (
            Finding("it is in the manifest, but missing", check="archive", file=name) for name in listed
        )

    def _whole(self, name: str) -> bytes:
        with self._package.open(name) as member:
            return member.read(MOST_PIECE_BYTES)

    @contextmanager
    def _reading(self, name: str, check: str) -> Iterator[None]:
        """Turn an error in reading one member into a finding of this check."""
        try:
            yield
        except (*_UNREADABLE, UsageError) as error:
            self.faults.append(Finding(f"the bundle is damaged: {error}", check=check, file=name))


def _unpacked_size(place: RecordsPlace, most: int) -> int:
    """Return the unpacked size of some records, counting only until it passes `most`.

    Memory stays flat. The audit reports any damage in its turn.
    """
    size = 0
    with suppress(DamagedEvidence, OSError, *_UNREADABLE):
        data = place.read()
        size = len(data)  # many events could name the same bytes
        with gzip.open(io.BytesIO(data)) as records:
            while size <= most and (piece := records.read1(_CHUNK_BYTES)):
                size += len(piece)
    return size


def _lines(file: IO[bytes]) -> Iterator[EventLine]:
    while line := file.readline(MOST_PIECE_BYTES):
        yield _LINE.decode(line)
