"""Splits a page's lines into as many parts as a model's window needs. Every line is in some part."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from collector.page.blocks import Block

_OVERLAP_LINES = 3  # so that an item on a boundary is seen whole at least once


@dataclass(frozen=True, slots=True)
class PromptLine:
    """One line of a page as a model is shown it."""

    label: str
    text: str
    block: Block | None = None
    needs_label: bool = True

    def __str__(self) -> str:
        """Write the line. Text that could pose as a label, or as the page's end, always gets a label."""
        return f"[{self.label}] {self.text}" if self.needs_label or not self.text[:1].isalnum() else self.text

    @property
    def size(self) -> int:
        """Return its size in bytes, which follow tokens across scripts better than characters do."""
        return len(str(self).encode()) + 1


@dataclass(frozen=True)
class PromptPart:
    """The lines of a page that go into one prompt."""

    context: tuple[PromptLine, ...]  # repeated from earlier: a table's first row, and the lines just before
    lines: tuple[PromptLine, ...]

    @cached_property
    def text(self) -> str:
        return "\n".join(map(str, (*self.context, *self.lines)))

    @cached_property
    def blocks(self) -> frozenset[int]:
        return frozenset(line.block.number for line in (*self.context, *self.lines) if line.block)

    @cached_property
    def span(self) -> range:
        """Return its range of blocks, with the overlap but not a first row repeated from far above."""
        own = [line.block.number for line in self.lines if line.block]
        if not own:
            return range(0)
        return range(min(n for n in self.blocks if n >= own[0] - _OVERLAP_LINES), own[-1] + 1)

    @property
    def name(self) -> str:
        return f"blocks {self.span[0]}-{self.span[-1]}" if self.span else "metadata"

    def without(self, blocks: Container[int | None]) -> PromptPart:
        """Return the part without these blocks, where None stands for the metadata."""

        def kept(lines: tuple[PromptLine, ...]) -> tuple[PromptLine, ...]:
            return tuple(line for line in lines if (line.block.number if line.block else None) not in blocks)

        return PromptPart(kept(self.context), kept(self.lines))

    def halves(self) -> list[PromptPart]:
        """Return smaller parts to try when this one, or its answer, was too long."""
        lines = [piece for line in self.lines for piece in _pieces(line, max(400, len(self.text) // 3))]
        sizes = [line.size for line in lines]
        return _pack(lines, (sum(sizes) + max(sizes)) // 2, self.context)


def split_lines(lines: list[PromptLine], size: int) -> list[PromptPart]:
    """Pack the lines into parts of at most about `size` bytes."""
    return _pack([piece for line in lines for piece in _pieces(line, size // 4)], size * 3 // 4)


def _pieces(line: PromptLine, size: int) -> Iterator[PromptLine]:
    """Cut a line into pieces that fit, each without line breaks.

    After a line break, text from the page could pose as a label or as the end of the page.
    """
    text = " ".join(line.text.split())
    width = size * len(text) // max(1, len(text.encode()))
    start = 0
    while start < len(text):
        end = start + width
        if end < len(text):
            sentence, word = (text.rfind(gap, start + width // 2, end) + 1 for gap in (". ", " "))
            end = sentence or word or end
        yield replace(line, text=text[start:end].strip())
        start = end


def _pack(lines: list[PromptLine], size: int, context: tuple[PromptLine, ...] = ()) -> list[PromptPart]:
    parts: list[PromptPart] = []
    headers = {
        line.block.table: line for line in reversed((*context, *lines)) if line.block and line.block.table
    }
    current: list[PromptLine] = []
    used = 0
    for line in lines:
        if current and used + line.size > size:
            parts.append(PromptPart(context, tuple(current)))
            header = headers.get(line.block.table or 0) if line.block else None
            context = _context(current, None if header is line else header, size // 3)
            current, used = [], 0
        current.append(line)
        used += line.size
    return [*parts, PromptPart(context, tuple(current))] if current else parts


def _context(before: list[PromptLine], header: PromptLine | None, room: int) -> tuple[PromptLine, ...]:
    head = [header] if header else []
    overlap = [line for line in before[-_OVERLAP_LINES:] if line is not header]
    while overlap and sum(line.size for line in head + overlap) > room:
        del overlap[0]
    return (*head, *overlap)
