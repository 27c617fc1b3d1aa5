"""An export's pictures. Each is decoded once, in a worker process, and then waits on disk."""

from __future__ import annotations

import os
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import IO, NamedTuple

import msgspec

from collector.dataset.candidates import Candidates, sharing
from collector.dataset.duplicates import GATE, Families
from collector.dataset.pictures.index import CopyIndex
from collector.dataset.splits import GATE as SPLITS_GATE
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer
from collector.options.release import ExportOptions
from collector.page.pictures.pixels import Rewritten
from collector.tasks import together, wait
from collector.values import SERVED, OnProgress, Progress, Role
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.picture_work import PictureOptions, prepared
from collector.workspace.scratch import Groups, Shelf
from collector.workspace.withdrawals import erased_requests, withdrawn
from collector.workspace.workers import cores

_BATCH = 200
_WITHDRAWN = -1  # the number under which the index has all withdrawn pictures
_MUCH_LARGER = 1.5  # in pixels. A border or a crop must not decide which copy stays.


class _Stored(NamedTuple):
    """Where a picture waits in the file, or why it could not be decoded."""

    row: int  # the first that has it, by whose number the picture goes
    start: int = 0
    length: int = 0
    size: int = 0
    pixels: int = 0  # as it was served
    fault: tuple[str, str] | None = None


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
        self._stored = Shelf[_Stored]()  # by the hash of the bytes as served
        self._picture_of, self._pixels = array("i"), array("i")  # by row
        self._alike = defaultdict[int, list[int]](list)  # the copies of each picture that has any
        gone = withdrawn(ledger)
        answers = ledger.stream(Answer) if gone else ()
        self._withdrawn = {
            each.sha256: each for each in answers if each.outcome in SERVED and gone.covering(each.url)
        }

    def decode(self, rows: Candidates, report: OnProgress) -> None:
        """Decode each distinct picture, and mark as dropped the rows whose pictures cannot be."""
        for start in range(0, len(rows), _BATCH):
            report(Progress("Decoding pictures", start, len(rows)))
            batch = rows[start : start + _BATCH]
            new = {row.content: row for row in reversed(batch) if self._stored.get(row.content) is None}
            captures = self._ledger.find_all(Answer, (row.request for row in new.values()))
            if lost := [row.id for row in new.values() if row.request not in captures]:
                raise DamagedEvidence(f"the ledger holds no capture for record {lost[0]}")
            work = {content: (row.number, captures[row.request]) for content, row in new.items()}
            for content, stored in zip(work, self._take_in([*work.values()]), strict=True):
                self._stored[content] = stored
            for row in batch:
                stored = self._find(row.content)
                self._picture_of.append(stored.row)
                self._pixels.append(stored.pixels)
                if stored.fault:
                    row.dropped = "records", *stored.fault
        self._file.flush()

    def picture(self, sha256: str) -> Rewritten:
        """Return a picture as it is to be written."""
        stored = self._find(sha256)
        return msgspec.msgpack.decode(
            os.pread(self._file.fileno(), stored.length, stored.start), type=Rewritten
        )

    def size_of(self, sha256: str) -> int:
        """Return the bytes that a picture takes as it is written."""
        return self._find(sha256).size

    def drop_copies(self, rows: Candidates, report: OnProgress, *, keep_near: bool) -> None:
        """Mark the copies as dropped, and give each row its family of near-copies."""
        self._index_withdrawn()
        families = Families(len(rows))
        barred = {stored.row for each in self._withdrawn if (stored := self._stored.get(each or ""))}
        for one, other in sorted(self._index.pairs(report)):
            if one == _WITHDRAWN:
                barred.add(other)
            else:
                families.join(one, other)
                self._alike[one].append(other)
                self._alike[other].append(one)
        barred.update([other for each in barred for other in self._alike.get(each, ())])
        for number, picture in enumerate(self._picture_of):
            families.join(number, picture)
            if picture in barred and not rows.why_dropped(number):
                rows.drop(
                    number, ("rights", "withdrawn-copy", "it is a copy of a picture that was withdrawn")
                )
        families.join_all(sharing(rows, lambda row: [row.key_in_any_group or row.key]))  # its versions
        rows.families = families.firsts()
        for _, numbers in Groups(((family, row) for row, family in enumerate(rows.families)), fewest=2):
            self._drop_within_family(
                rows, [each for each in numbers if not rows.why_dropped(each)], keep_near
            )

    def drop_straddlers(self, rows: Candidates) -> None:
        """Drop the later of two copies that earlier exports have fixed in different splits."""
        pictures = enumerate(self._picture_of)
        kept = {
            picture: row for row, picture in pictures if picture in self._alike and not rows.why_dropped(row)
        }
        for picture in sorted(kept):
            one = rows[kept[picture]]
            for other in (
                rows[kept[each]] for each in self._alike[picture] if each > picture and each in kept
            ):
                if not one.dropped and one.split != other.split:
                    why = f"a copy of record {one.id}, which is in {one.split}"
                    other.dropped = SPLITS_GATE, "near-copy", why

    def _drop_within_family(self, rows: Candidates, numbers: list[int], keep_near: bool) -> None:
        """Drop the copies among some rows. The first stays, unless another is much larger."""
        largest = max((self._pixels[each] for each in numbers), default=0)
        kept: dict[tuple[int, str | None], str] = {}  # versions that ended apart are no duplicates
        near: dict[tuple[int, str | None], str] = {}  # the copies of those, each with the kept record
        for number in sorted(numbers, key=lambda each: self._pixels[each] * _MUCH_LARGER < largest):
            row, picture = rows[number], self._picture_of[number]
            own = picture, row.superseded
            twins = [(other, row.superseded) for other in self._alike.get(picture, ())]
            if same := kept.get(own):
                row.dropped = GATE, "exact", f"the same as record {same}"
            elif not keep_near and (twin := next(filter(None, map(kept.get, twins)), None)):
                row.dropped = GATE, "near", f"a copy of record {twin}"
                near[own] = twin
            elif twin := next(filter(None, map(near.get, twins)), None):  # longer chains could drift
                row.dropped = GATE, "near", f"a copy of a copy of record {twin}"
            else:
                kept[own] = row.id

    def _index_withdrawn(self) -> None:
        """Index the withdrawn pictures that are still archived, so that no copy takes their place.

        Only its bytes tell whether a seed or an archive's capture is a picture.
        """
        erased = erased_requests(self._ledger) if self._withdrawn else set()
        waiting = (
            each for each in self._withdrawn.values() if each.role is Role.PAGE and each.id not in erased
        )
        while batch := list(islice(waiting, _BATCH)):
            self._take_in([(_WITHDRAWN, each) for each in batch])

    def _find(self, sha256: str) -> _Stored:
        stored = self._stored.get(sha256)
        assert stored is not None
        return stored

    def _take_in(self, captures: list[tuple[int, Answer]]) -> list[_Stored]:
        """Put each capture's picture into the file, and into the index under the number beside it."""
        made: dict[int, tuple[_Stored, bytes]] = {}
        waiting = enumerate(captures)

        async def lane() -> None:
            for place, (row, capture) in waiting:
                try:
                    sealed = seal(self._workspace, self._ledger, capture)
                    picture, sketches = await self._workspace.workers.run(prepared, sealed, self._options)
                except UnreadablePage as fault:
                    made[place] = _Stored(row, fault=(fault.reason, fault.detail)), b""
                else:
                    start, length = self._file.tell(), self._file.write(msgspec.msgpack.encode(picture))
                    made[place] = (
                        _Stored(row, start, length, len(picture.data), picture.served_pixels),
                        sketches,
                    )

        wait(together(lane() for _ in range(4 * cores())))
        # In a fixed order, so that the workers' pace changes no result.
        for stored, sketches in sorted(made.values(), key=lambda each: (each[0].row, each[1])):
            self._index.add(stored.row, sketches)
        return [made[place][0] for place in range(len(captures))]
