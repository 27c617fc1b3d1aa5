"""An export's pictures. Each is decoded once, in a worker process, and then waits on disk."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import IO

import msgspec

from collector.dataset.candidates import Candidate
from collector.dataset.duplicates import GATE, Families
from collector.dataset.pictures.index import CopyIndex
from collector.dataset.splits import GATE as SPLITS_GATE
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer
from collector.options.release import ExportOptions
from collector.page.pictures.pixels import Rewritten
from collector.tasks import together, wait
from collector.values import SERVED, OnProgress, Progress
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.picture_work import PictureOptions, prepared
from collector.workspace.withdrawals import erased_requests, withdrawn
from collector.workspace.workers import cores

_BATCH = 200
_MUCH_LARGER = 1.5  # in pixels. A border or a crop must not decide which copy stays.

_Prepared = tuple[tuple[int, int, int, int], bytes]  # the rest of a `_Stored`, and the sketches


class _Stored(msgspec.Struct, gc=False):
    """Where a picture waits in the file, and how large it is."""

    row: int  # the first that has it
    start: int
    length: int
    size: int
    pixels: int  # as it was served


class PictureStore:
    """Decodes the rows' pictures, drops their copies, and gives each to the writers by its bytes' hash."""

    def __init__(
        self, workspace: Workspace, ledger: Snapshot, options: ExportOptions, files: Sequence[IO[bytes]]
    ) -> None:
        """`files` are two empty ones, for the pictures and for their sketches."""
        self._workspace, self._ledger = workspace, ledger
        self._options = PictureOptions(
            options.resize, "webdataset" in options.formats, not options.keep_personal
        )
        self._file, self._index = files[0], CopyIndex(files[1])
        self._stored: dict[str, _Stored] = {}  # by the hash of the bytes as served
        self._pairs: list[tuple[int, int]] = []
        gone = withdrawn(ledger)
        answers = ledger.stream(Answer) if gone else ()
        self._withdrawn = {
            each.sha256: each for each in answers if each.outcome in SERVED and gone.covering(each.url)
        }

    def decode(self, rows: Sequence[Candidate], report: OnProgress) -> None:
        """Decode each distinct picture, and mark as dropped the rows whose pictures cannot be."""
        faults: dict[str, UnreadablePage] = {}
        for start in range(0, len(rows), _BATCH):
            report(Progress("Decoding pictures", start, len(rows)))
            wanted: dict[str, int] = {}
            for number, row in enumerate(rows[start : start + _BATCH], start):
                if row.content not in self._stored and row.content not in faults:
                    wanted.setdefault(row.content, number)
            captures = (self._capture(rows[number]) for number in wanted.values())
            for (content, number), result in zip(
                wanted.items(), wait(self._prepared([*captures])), strict=True
            ):
                if isinstance(result, UnreadablePage):
                    faults[content] = result
                else:
                    self._stored[content] = _Stored(number, *result[0])
                    self._index.add(number, result[1])
        for row in rows:
            if fault := faults.get(row.content):
                row.dropped = "records", fault.reason, fault.detail
        self._file.flush()

    def picture(self, sha256: str) -> Rewritten:
        """Return a picture as it is to be written."""
        stored = self._stored[sha256]
        return msgspec.msgpack.decode(
            os.pread(self._file.fileno(), stored.length, stored.start), type=Rewritten
        )

    def size_of(self, sha256: str) -> int:
        """Return the bytes that a picture takes as it is written."""
        return self._stored[sha256].size

    def drop_copies(self, rows: Sequence[Candidate], report: OnProgress, *, keep_near: bool) -> None:
        """Mark the copies as dropped, and give each row its family of near-copies.

        The one that was collected first stays, unless another is much larger.
        """
        self._index_withdrawn(len(rows))
        alike, barred = defaultdict[str, list[str]](list), set(self._withdrawn)
        for one, other in sorted(self._index.pairs(report)):
            if other == len(rows):
                barred.add(rows[one].content)
            else:
                self._pairs.append((one, other))
                alike[rows[one].content].append(rows[other].content)
                alike[rows[other].content].append(rows[one].content)
        self._join_families(rows)
        kept: dict[tuple[str, str | None], str] = {}  # versions that ended apart are no duplicates
        near: dict[tuple[str, str | None], str] = {}  # the copies of those, each with the kept record
        for row in self._best_first([row for row in rows if not row.dropped]):
            twins = [(content, row.superseded) for content in alike.get(row.content, ())]
            if row.content in barred or not barred.isdisjoint(alike.get(row.content, ())):
                row.dropped = "rights", "withdrawn-copy", "it is a copy of a picture that was withdrawn"
            elif same := kept.get((row.content, row.superseded)):
                row.dropped = GATE, "exact", f"the same as record {same}"
            elif not keep_near and (twin := next(filter(None, map(kept.get, twins)), None)):
                row.dropped, near[row.content, row.superseded] = (
                    (GATE, "near", f"a copy of record {twin}"),
                    twin,
                )
            elif twin := next(filter(None, map(near.get, twins)), None):  # longer chains could drift
                row.dropped = GATE, "near", f"a copy of a copy of record {twin}"
            else:
                kept[row.content, row.superseded] = row.id

    def drop_straddlers(self, rows: Sequence[Candidate]) -> None:
        """Drop the later of two copies that earlier exports have fixed in different splits."""
        kept = {row.content: row for row in rows if not row.dropped}
        for pair in self._pairs:
            one, other = (kept.get(rows[number].content) for number in pair)
            if one and other and not one.dropped and one.split != other.split:
                other.dropped = (
                    SPLITS_GATE,
                    "near-copy",
                    f"a copy of record {one.id}, which is in {one.split}",
                )

    def _join_families(self, rows: Sequence[Candidate]) -> None:
        """Give one family to rows that copies, or versions of one address, chain together."""
        families, first_with = Families(len(rows)), dict[str, int]()
        for pair in self._pairs:
            families.join(*pair)
        for number, row in enumerate(rows):
            families.join(number, self._stored[row.content].row if row.content in self._stored else number)
            families.join(number, first_with.setdefault(row.key_in_any_group or row.key, number))
        for number, row in enumerate(rows):
            row.family = families.of(number)

    def _best_first(self, rows: list[Candidate]) -> list[Candidate]:
        largest: dict[int, int] = defaultdict(int)
        for row in rows:
            largest[row.family] = max(largest[row.family], self._stored[row.content].pixels)
        return sorted(
            rows, key=lambda row: self._stored[row.content].pixels * _MUCH_LARGER < largest[row.family]
        )

    def _index_withdrawn(self, number: int) -> None:
        """Index the withdrawn pictures that are still archived, so that no copy takes their place."""
        erased = erased_requests(self._ledger) if self._withdrawn else set()
        waiting = (each for each in self._withdrawn.values() if each.picture and each.id not in erased)
        while batch := list(islice(waiting, _BATCH)):
            for result in wait(self._prepared(batch)):
                if not isinstance(result, UnreadablePage):
                    self._index.add(number, result[1])

    def _capture(self, row: Candidate) -> Answer:
        if (capture := self._ledger.find(Answer, row.request)) is None:
            raise DamagedEvidence(f"the ledger holds no capture for record {row.id}")
        return capture

    async def _prepared(self, captures: list[Answer]) -> list[_Prepared | UnreadablePage]:
        """Put each capture's picture into the file, and return what is known of it or wrong with it."""
        made: dict[int, _Prepared | UnreadablePage] = {}
        waiting = enumerate(captures)

        async def lane() -> None:
            for number, capture in waiting:
                try:
                    sealed = seal(self._workspace, self._ledger, capture)
                    picture, sketches = await self._workspace.workers.run(prepared, sealed, self._options)
                except UnreadablePage as fault:
                    made[number] = fault
                else:
                    start, length = self._file.tell(), self._file.write(msgspec.msgpack.encode(picture))
                    made[number] = (start, length, len(picture.data), picture.served_pixels), sketches

        await together(lane() for _ in range(4 * cores()))
        return [made[number] for number in range(len(captures))]
