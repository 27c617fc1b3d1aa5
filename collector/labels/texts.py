"""Pick what a classifier reads of a record, and sample from more records than fit in memory."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Generic, TypeVar

from collector.values import Json

T = TypeVar("T")

CHARACTERS_READ = 6_000  # about 1,000 words
MOST_CLASSES = 101


def text_for(data: dict[str, Json], field: str, most: int | None = CHARACTERS_READ) -> str:
    """Return the start of all a record's values but the field's own, which would give the answer away."""
    return "\n".join(_values(data, "", field)).strip()[:most]


def _values(value: Json, path: str, left_out: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, part in value.items():
            if path + name != left_out:
                yield from _values(part, f"{path}{name}.", left_out)
    elif isinstance(value, list):
        for part in value:
            yield from _values(part, path, left_out)
    elif value is not None:
        yield str(value)


class Reservoir(Generic[T]):
    """A uniform sample of all that was added, the same each time."""

    def __init__(self, size: int) -> None:
        self.items: list[T] = []
        self.seen, self._size, self._random = 0, size, random.Random(0)

    def add(self, item: T) -> None:
        self.seen += 1
        if len(self.items) < self._size:
            self.items.append(item)
        elif (place := self._random.randrange(self.seen)) < self._size:
            self.items[place] = item
