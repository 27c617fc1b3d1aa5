"""The rows that have passed an export's filters, while it looks for their copies and splits them.

They wait in files. Memory holds about 60 bytes for each: where it lies, and what has been decided of it.
"""

from __future__ import annotations

import os
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, TypeVar, cast, overload

import msgspec

from collector.dataset.measures import Measures
from collector.workspace.scratch import Groups

T = TypeVar("T")
K = TypeVar("K", bound=int | str)

Dropped = tuple[str, str, str]  # the gate, the reason and a detail


class Candidate(msgspec.Struct, array_like=True):
    """A note of one row. It is read afresh each time, so its `number` tells it from others."""

    id: str
    request: str
    identity: str
    site: str
    flags: tuple[str, ...]
    key: str  # the same for this row in every export, whichever job or extraction it comes from
    key_in_any_group: str | None  # where a later capture can put the page in another group
    group: str | None
    content: str  # as `DatasetRow.content`
    words: int
    sensitive: dict[str, str]  # a term for each category
    waived: tuple[str, ...]
    without_robots: bool
    page: str
    superseded: str | None
    thread: str
    post: tuple[str, ...]  # keys that every page's copy of a post has
    number: int = 0
    owner: Any = None  # the `Candidates`, which hold what can change

    @property
    def _rows(self) -> Candidates:
        return cast(Candidates, self.owner)

    @property
    def passages(self) -> list[int]:
        return self._rows.passages[self.number]

    @property
    def lines(self) -> list[int]:
        return self._rows.lines[self.number]

    @property
    def family(self) -> int:
        """The number of the first of the rows that must share its split."""
        return self._rows.families[self.number]

    @family.setter
    def family(self, first: int) -> None:
        self._rows.families[self.number] = first

    @property
    def split(self) -> str | None:
        return self._rows.splits[self.number]

    @split.setter
    def split(self, name: str | None) -> None:
        self._rows.splits[self.number] = name

    @property
    def dropped(self) -> Dropped | None:
        return self._rows.why_dropped(self.number)

    @dropped.setter
    def dropped(self, why: Dropped) -> None:
        self._rows.drop(self.number, why)


class Candidates(Sequence[Candidate]):
    """An export's rows, by number. Their files lie in `folder`, until `stack` is closed."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        def file_list(kind: type[T]) -> _FileList[T]:
            return _FileList(kind, stack.enter_context(tempfile.TemporaryFile(dir=folder)))

        self._notes, self._reasons = file_list(Candidate), file_list(tuple[str, str, str])
        self.json_lines, self.signatures = file_list(bytes), file_list(bytes)
        self.passages, self.lines = file_list(list[int]), file_list(list[int])
        self.families, self.splits = array("i"), list[str | None]()
        self._reason_of = array("i")  # a place in `_reasons`, or -1

    def add(self, row: Candidate, json_line: bytes, measures: Measures) -> None:
        self.families.append(len(self))
        self.splits.append(None)
        self._reason_of.append(-1)
        self._notes.append(row)
        self.json_lines.append(json_line)
        self.signatures.append(measures.signature)
        self.passages.append(measures.passages)
        self.lines.append(measures.lines)

    def __len__(self) -> int:
        return len(self._notes)

    @overload
    def __getitem__(self, number: int) -> Candidate: ...

    @overload
    def __getitem__(self, number: slice) -> list[Candidate]: ...

    def __getitem__(self, number: int | slice) -> Candidate | list[Candidate]:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        row = self._notes[number]
        row.number, row.owner = number, self
        return row

    def kept(self) -> Iterator[Candidate]:
        """Yield the rows that have not been dropped by the time that they are reached."""
        return (self[number] for number, reason in enumerate(self._reason_of) if reason < 0)

    def drop(self, number: int, why: Dropped) -> None:
        self._reason_of[number] = len(self._reasons)
        self._reasons.append(why)

    def why_dropped(self, number: int) -> Dropped | None:
        place = self._reason_of[number]
        return None if place < 0 else self._reasons[place]


def sharing(rows: Iterable[Candidate], keys: Callable[[Candidate], Iterable[K]]) -> Groups[K]:
    """Return the keys that several rows have, each with those rows' numbers."""
    return Groups(((key, row.number) for row in rows for key in keys(row)), fewest=2)


class _FileList(Sequence[T]):
    """A list whose values lie in a file."""

    def __init__(self, kind: type[T], file: IO[bytes]) -> None:
        self._file, self._decode = file, msgspec.msgpack.Decoder(kind).decode
        self._starts = array("Q", [0])

    def append(self, value: T) -> None:
        self._starts.append(self._starts[-1] + self._file.write(msgspec.msgpack.encode(value)))
        self._file.flush()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> T:  # type: ignore[override]  # it has no slices
        start, end = self._starts[number], self._starts[number + 1]
        return self._decode(os.pread(self._file.fileno(), end - start, start))
