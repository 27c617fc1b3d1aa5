"""Find a PDF's tables, from their rules or from the way that their cells line up."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from collector.page.pdf.words import Box, PrintedLine, Word, lines_of, runs_right_to_left

_SLACK = 3  # points: rules that come this near are taken to meet
_MOST_RULES = 1000  # more make a drawing
_LONGEST_CELL = 200  # words: more make a frame round a column of prose


class _Ruling(NamedTuple):
    at: float
    start: float
    end: float

    def reaches(self, place: float) -> bool:
        return self.start - _SLACK <= place <= self.end + _SLACK


def with_ruled_tables(words: list[Word], rules: list[Box]) -> list[Word]:
    """Replace the words of each ruled table by one `Word` that holds its rows."""
    level = _joined(
        _Ruling((r.top + r.bottom) / 2, r.left, r.right) for r in rules if r.bottom - r.top <= _SLACK
    )
    plumb = _joined(
        _Ruling((r.left + r.right) / 2, r.top, r.bottom) for r in rules if r.right - r.left <= _SLACK
    )
    if len(level) + len(plumb) > _MOST_RULES:
        return words
    for across, down in _grids(level, plumb):
        box = Box(
            min(r.start for r in across),
            min(r.start for r in down),
            max(r.end for r in across),
            max(r.end for r in down),
        )
        inside: list[Word] = []
        outside: list[Word] = []
        for word in words:
            x, y = _middle(word)
            (inside if box.left < x < box.right and box.top < y < box.bottom else outside).append(word)
        if not any(word.rows for word in inside) and (rows := _rows(inside, box, across, down)):
            first = inside[0]
            table = Word("", box.left, box.right, box.top + first.size, first.size, first.order, rows=rows)
            table.depth = box.bottom - table.baseline
            words = [*outside, table]
    return words


def _middle(word: Word) -> tuple[float, float]:
    return (word.left + word.right) / 2, word.baseline - word.size / 3


def _joined(pieces: Iterable[_Ruling]) -> list[_Ruling]:
    """Join the pieces of each rule.

    Rules are often drawn a cell at a time, or double.
    """
    along: list[list[_Ruling]] = []
    for piece in sorted(pieces):
        if not along or piece.at - along[-1][0].at > _SLACK:
            along.append([])
        along[-1].append(piece)
    rules: list[_Ruling] = []
    for group in along:
        for piece in sorted(group, key=lambda piece: piece.start):
            if rules and rules[-1].at == group[0].at and rules[-1].reaches(piece.start):
                rules[-1] = rules[-1]._replace(end=max(rules[-1].end, piece.end))
            else:
                rules.append(piece._replace(at=group[0].at))
    return [rule for rule in rules if rule.end - rule.start > 2 * _SLACK]


def _grids(level: list[_Ruling], plumb: list[_Ruling]) -> list[tuple[set[_Ruling], set[_Ruling]]]:
    """Return the sets of rules that cross one another."""
    grids: list[tuple[set[_Ruling], set[_Ruling]]] = []
    for rule in plumb:
        across, down = {other for other in level if other.reaches(rule.at) and rule.reaches(other.at)}, {rule}
        for grid in [grid for grid in grids if not across.isdisjoint(grid[0])]:
            grids.remove(grid)
            across, down = across | grid[0], down | grid[1]
        if across:
            grids.append((across, down))
    return grids


def _rows(words: list[Word], box: Box, across: set[_Ruling], down: set[_Ruling]) -> list[list[str]] | None:
    xs = sorted({r.at for r in down if box.left + _SLACK < r.at < box.right - _SLACK})
    ys = sorted({r.at for r in across if box.top + _SLACK < r.at < box.bottom - _SLACK})
    cells: dict[int, dict[int, list[Word]]] = defaultdict(lambda: defaultdict(list))
    for word in words:
        x, y = _middle(word)
        # A cell that spans others goes by the nearest rules above it and to its left.
        left = max((r.at for r in down if r.at < x and r.start < y < r.end), default=box.left)
        top = max((r.at for r in across if r.at < y and r.start < x < r.end), default=box.top)
        cells[bisect(ys, top)][bisect(xs, left)].append(word)
    columns = sorted({column for row in cells.values() for column in row}, reverse=runs_right_to_left(words))
    longest = max((len(cell) for row in cells.values() for cell in row.values()), default=0)
    if len(cells) < 2 or all(len(row) < 2 for row in cells.values()) or longest > _LONGEST_CELL:
        return None
    return [
        ["\n".join(line.text() for line in lines_of(cell)) for cell in row]
        for number in sorted(cells)
        for row in _parted([cells[number][column] for column in columns])
    ]


def _parted(cells: list[list[Word]]) -> Iterator[list[list[Word]]]:
    """Split a ruled row into one row for each line, if it is really several.

    Some tables rule their columns but not their rows. Then every line is short, and fills most cells.
    """
    lines = [{id(word) for word in line.words} for line in lines_of(word for cell in cells for word in cell)]
    rows = [[[word for word in cell if id(word) in line] for cell in cells] for line in lines]
    first_is_short = median(len(row[0]) for row in rows) <= 3
    if len(rows) > 2 and first_is_short and all(row[0] and any(row[1:]) for row in rows):
        yield from rows
    else:
        yield cells


def unruled_table(lines: list[PrintedLine]) -> list[list[str]] | None:
    """Return the rows of lines whose phrases stand in columns, or None if they are no table.

    A phrase goes to the column that it overlaps, so blank cells stay.
    """
    rows = [[PrintedLine(phrase) for phrase in line.phrases()] for line in lines]
    edges: list[float] = []  # each column's right edge
    for phrase in sorted((phrase for row in rows for phrase in row), key=lambda phrase: phrase.left):
        if edges and phrase.left < edges[-1]:
            edges[-1] = max(edges[-1], phrase.right)
        else:
            edges.append(phrase.right)
    if len(edges) < 2 or sum(len(row) > 1 for row in rows) < 2:
        return None
    columns = list(pairwise([float("-inf"), *edges]))
    if runs_right_to_left(word for line in lines for word in line.words):
        columns.reverse()
    table: list[list[str]] = []
    for row in rows:
        cells = [" ".join(p.text() for p in row if left < p.right <= right) for left, right in columns]
        if table and len(row) == 1 and not cells[0]:  # a cell runs on
            table[-1] = [f"{old}\n{new}".strip() for old, new in zip(table[-1], cells, strict=True)]
        else:
            table.append(cells)
    return table
