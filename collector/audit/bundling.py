"""Packing audited evidence into one WACZ file."""

from __future__ import annotations

import gzip
import hashlib
import html
import json
import struct
import time
import zipfile
from collections.abc import Container, Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
from isal import isal_zlib

from collector import urls
from collector.audit import bundle
from collector.audit.findings import AuditedSite
from collector.audit.history import History
from collector.audit.release import BundleFilter, redacted_copy
from collector.audit.site_view import SiteView
from collector.audit.sources import RESPONSES, LedgerEntry
from collector.errors import UnreadablePage
from collector.ledger import codec
from collector.ledger.checkpoint import Checkpoint, Tree
from collector.ledger.events import Answer, Event, PolicySet, Stored
from collector.output import written_whole
from collector.page.parse import Parsed
from collector.policy.declared import policy_hash
from collector.privacy.redaction import shown
from collector.spool import Spool
from collector.values import SERVED, Json, Role
from collector.workspace.checkpoints import signing_key
from collector.workspace.people import WithdrawnPeople
from collector.workspace.rules import RULE_FILE_BYTES
from collector.workspace.scratch import Shelf
from collector.workspace.sealed import Capture, response_in
from collector.workspace.warc.records import GZIP, WarcRecord, warc_date

_EXTENDED_TIMESTAMP = 0x5455


class Bundler:
    """Writes a bundle from the evidence that an audit has read.

    Let its `watchers` see the audit, and call `write` only if that found the evidence whole.
    """

    def __init__(
        self,
        history: History,
        site: AuditedSite | None,
        *,
        bodies: bool,
        copies: Iterable[str],
        people: WithdrawnPeople,
    ) -> None:
        self._people = people
        self._history, self._site, self._bodies = history, site, bodies
        self._release, self._view = BundleFilter(history, copies, bodies=bodies), site and SiteView(site)
        self.watchers = [self._release.see, *([self._view.see] if self._view else [])]
        self._events = Spool()
        self._pages = Spool(_line({"format": "json-pages-1.0", "id": "pages", "title": "Pages"}))
        self._index = Shelf[str]()
        self._policies: dict[str, dict[str, Json]] = {}
        self._tree, self._first_leaf = Tree(), b""
        self.records_withheld = self.events_withheld = 0

    def may_hold(self, answer: Answer) -> bool:
        """Return whether its body could go in, and so must be searched for secrets."""
        return self._bodies or answer.role.is_rule_file

    def write(self, file: Path, undeclared: Container[int | None]) -> None:
        """Write the bundle.

        `undeclared` has the numbers of the events whose requests had headers that they should not.
        """
        self._release.settle()
        with written_whole(file) as output, zipfile.ZipFile(output, "w") as package:
            resources = [_add(package, bundle.ARCHIVE, self._records(undeclared))]
            contents = bundle.Contents(self._tree.size, str(self._site) if self._site else None)
            members: dict[str, Iterable[bytes]] = {
                bundle.INDEX: (line.encode() for line in self._index.values()),
                "pages/pages.jsonl": self._pages.pieces(),
                bundle.EVENTS: self._events.pieces(),
                bundle.CHECKPOINT: [str(self._checkpoint()).encode()],
                bundle.CONTENTS: [_line(contents)],
            }
            for sha256, policy in self._policies.items():
                members[f"{bundle.POLICIES}{sha256}.json"] = [json.dumps(policy, indent=2).encode()]
            resources += (_add(package, path, pieces) for path, pieces in members.items())
            manifest = bundle.Manifest(
                profile="data-package",
                wacz_version="1.1.1",
                title="Evidence of a collection",
                created=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
                software=f"collector {version('collector')}",
                resources=resources,
            )
            digest = _add(package, bundle.MANIFEST, [_line(manifest)]).hash
            _add(package, bundle.MANIFEST_DIGEST, [_line(bundle.Digest(bundle.MANIFEST, digest))])

    def _records(self, undeclared: Container[int | None]) -> Iterator[bytes]:
        """Yield the archive's bytes, and write the ledger and the indexes on the way."""
        offset = 0
        for entry in self._history.source.entries():
            self._first_leaf = self._first_leaf or entry.leaf
            self._tree.add(entry.leaf)
            event = entry.event
            visible = self._view.show(event) if self._view and event else event
            visible = visible and self._people.hidden(shown(visible))
            line = bundle.EventLine(entry.seq, entry.body.decode())
            if visible is None or visible != event:
                line.body, line.leaf = codec.encode(visible).decode() if visible else "", entry.leaf
                self.events_withheld += visible is None
            if event and visible:
                line.masked = getattr(visible, "url", None) != getattr(event, "url", None)
                for record, member in self._members(entry, event, line, entry.seq in undeclared):
                    self._list(visible, record, offset + line.length, len(member))
                    line.start, line.length = offset, line.length + len(member)
                    yield member
            if isinstance(visible, PolicySet):
                self._policies[policy_hash(visible.policy)] = visible.policy
            offset += line.length
            self.records_withheld += len(line.withheld)
            self._events.write(_line(line))

    def _members(
        self, entry: LedgerEntry, event: Event, line: bundle.EventLine, is_undeclared: bool
    ) -> Iterator[tuple[Stored, bytes]]:
        """Yield the records that may go in, each as a gzip member. `line` notes what became of the others."""
        if entry.place is None:
            if self._view and self._view.hides_erasure_of(event):  # or the records would seem to be lost
                line.withheld = tuple(stored.id for stored in event.stored)
            return
        for stored, record in zip(entry.place.stored, entry.place.records(), strict=True):
            is_whole = self._release.allows(event, stored) and not self._body_names_someone(event, record)
            if not (is_whole or self._release.allows_head(event, stored)):
                line.withheld += (stored.id,)
                continue
            plain = redacted_copy(record, event, with_body=is_whole, keeps_names=is_undeclared)
            if self._people.are_in(plain.decode(errors="replace")):
                line.withheld += (stored.id,)
                continue
            if (sha256 := hashlib.sha256(plain).hexdigest()) != stored.sha256:
                line.copies[stored.id] = sha256
            member = isal_zlib.compress(plain, 1, GZIP)
            # A reader refuses a bundle that unpacks to too much, so a very repetitive page goes in as it is.
            is_repetitive = len(plain) >= len(member) * bundle.MOST_EXPANSION // 2
            yield stored, gzip.compress(plain, 0) if is_repetitive else member

    def _body_names_someone(self, event: Event, record: WarcRecord) -> bool:
        """Tell whether a rule file's body names a withdrawn person, once decoded.

        A site may answer for a missing file with a page, sidebar and all. Pages were searched beforehand.
        """
        is_rule_file = isinstance(event, Answer) and event.role.is_rule_file
        if not (self._people and is_rule_file and record.headers["WARC-Type"] in RESPONSES):
            return False
        try:
            document = Capture("", *response_in([record])).document(RULE_FILE_BYTES, prefix=True)
        except UnreadablePage:
            return True
        return self._people.are_in(html.unescape(Parsed(document).text))

    def _list(self, event: Event, record: Stored, offset: int, length: int) -> None:
        """Add a response to the bundle's index, and to its list of pages.

        A 304 is left out. Replay tools would show it as a blank page, in place of the capture it confirms.
        """
        if record.type not in RESPONSES or not isinstance(event, Answer) or event.status == 304:
            return
        answered, at = self._history.answers.get(event.id), event.sent_at or event.at
        content_type = (answered and answered.head and answered.head.get("content-type")) or ""
        fields = {
            "url": event.url,
            "mime": "warc/revisit" if record.type == "revisit" else content_type.partition(";")[0].strip(),
            "status": str(event.status),
            **({"digest": f"sha256:{event.sha256}"} if event.sha256 else {}),
            "length": str(length),
            "offset": str(offset),
            "filename": Path(bundle.ARCHIVE).name,
        }
        stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(at))
        line = f"{_sort_key(event.url)} {stamp} {json.dumps(fields)}\n"
        self._index[line] = line
        if event.role is Role.PAGE and event.outcome in SERVED:
            self._pages.write(_line({"id": event.id, "url": event.url, "ts": warc_date(at)}))

    def _checkpoint(self) -> Checkpoint:
        """Return a kept checkpoint over all the events, or else sign a new one.

        The audit has just shown that this tree extends every kept note.
        """
        kept = (note for note in self._history.source.notes.values() if note.size == self._tree.size)
        return next(kept, None) or Checkpoint.sign(self._first_leaf, self._tree, signing_key())


def _add(package: zipfile.ZipFile, path: str, pieces: Iterable[bytes]) -> bundle.Resource:
    member = zipfile.ZipInfo(path, time.gmtime()[:6])
    # Replay tools read parts of the archive and its index in place.
    member.compress_type = zipfile.ZIP_DEFLATED if path == bundle.EVENTS else zipfile.ZIP_STORED
    # ZIP64 gives each local header an extra field. ReplayWeb.page allows for that only if the central
    # directory has one too, so both get an extended timestamp.
    member.extra = struct.pack("<HHBL", _EXTENDED_TIMESTAMP, 5, 1, int(time.time()))
    digest, size = hashlib.sha256(), 0
    with package.open(member, "w", force_zip64=True) as output:
        for piece in pieces:
            digest.update(piece)
            size += output.write(piece)
    return bundle.Resource(Path(path).name, path, f"sha256:{digest.hexdigest()}", size)


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def _sort_key(url: str) -> str:
    """Return the form in which CDXJ indexes hold a URL: `org,example)/page`."""
    parts = urls.split(url.lower())
    host = ",".join(reversed(parts.host.removeprefix("www.").split(".")))
    port = "" if parts.port == (443 if parts.scheme == "https" else 80) else f":{parts.port}"
    path, mark, query = parts.target.partition("?")
    return f"{host}{port}){path.rstrip('/') or '/'}{mark}{'&'.join(sorted(query.split('&')))}"
