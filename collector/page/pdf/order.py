"""Work out the order in which a PDF page is read: its columns, and the running heads outside them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from collector.page.pdf.words import PrintedLine, Sheet, Word, lines_of, runs_right_to_left

# In font sizes:
_GUTTER = 0.75
_BREAK = 3  # so much space across the whole page ends its columns
_NARROWEST_PROSE = 11

_MOST_CUTS = 40
_FEWEST_LINE_NUMBERS = 3
_NUMBER = re.compile(r"(\d{1,6}|^[ivxl]{1,7}\b|\b[ivxl]{1,7}$)")
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50}


@dataclass(slots=True)
class _Gutter:
    """White space that runs down through lines[start:end]."""

    left: float
    right: float
    start: int
    end: int


def columns(lines: list[PrintedLine], cuts: int = _MOST_CUTS) -> Iterator[list[PrintedLine]]:
    """Yield, in order, the parts of a page that are each read from top to bottom."""
    gutters = sorted(
        _gutters(lines), key=lambda gutter: (gutter.start - gutter.end, gutter.left - gutter.right)
    )
    for gutter in gutters[:cuts]:
        if parts := _cut(lines, gutter):
            for part in filter(None, parts):
                yield from columns(part, cuts - 1)
            return
    yield lines


def _gutters(lines: list[PrintedLine]) -> Iterator[_Gutter]:
    running: list[_Gutter] = []
    bottom = -math.inf
    for number, line in enumerate(lines):
        phrases = line.phrases(_GUTTER)
        lefts = [-math.inf, *(max(word.right for word in phrase) for phrase in phrases)]
        spaces = list(zip(lefts, [*(phrase[0].left for phrase in phrases), math.inf], strict=True))
        broken, bottom = line.top - bottom > _BREAK * line.size, max(bottom, line.bottom)
        kept, used = [], set()
        for gutter in running:
            space = max(spaces, key=lambda space: min(space[1], gutter.right) - max(space[0], gutter.left))
            left, right = max(space[0], gutter.left), min(space[1], gutter.right)
            if broken or right - left < _GUTTER * min(line.size, lines[gutter.start].size):
                yield gutter
                continue
            kept.append(_Gutter(left, right, gutter.start, number + 1))
            used.add(space)
        running = kept + [_Gutter(*space, number, number + 1) for space in spaces[1:-1] if space not in used]
    yield from running


def _cut(lines: list[PrintedLine], gutter: _Gutter) -> list[list[PrintedLine]] | None:
    """Split lines at a gutter into what is above, the two sides, and what is below.

    Returns None if the gutter lies between a table's cells.
    """
    middle, start, end = (gutter.left + gutter.right) / 2, gutter.start, gutter.end
    backwards = runs_right_to_left(word for line in lines[start:end] for word in line.words)

    def in_first(line: PrintedLine) -> bool:
        return line.left > middle if backwards else line.right < middle

    def in_second(line: PrintedLine) -> bool:
        return line.right < middle if backwards else line.left > middle

    # The columns' lines need not be level, so they may begin above the first line that has both.
    for number in reversed(range(start)):
        line = lines[number]
        parted = lines[number + 1].top - line.bottom > _BREAK * line.size
        if parted or start - number > 2 or not (in_first(line) or in_second(line)):
            break
        start = number if in_second(line) else start
    # Short lines below the second column may end the first, or begin what follows both.
    tail = 1 + max(number for number in range(start, end) if not in_first(lines[number]))
    side_by_side = (word for line in lines[start:tail] for word in line.words)
    second = [word.order for word in side_by_side if (word.left < middle) == backwards]
    for number in range(tail, end):
        above, line = lines[number - 1 : number + 1]
        if line.top - above.bottom > 0.5 * line.size and line.words[0].order >= max(second, default=0):
            end = number
            break
    words = [word for line in lines[start:end] for word in line.words]
    left = lines_of(word for word in words if word.left < middle)
    right = lines_of(word for word in words if word.left >= middle)
    if not (left and right and _are_columns(left, right, middle)):
        return None
    return [lines[:start], *((right, left) if backwards else (left, right)), lines[end:]]


def _are_columns(left: list[PrintedLine], right: list[PrintedLine], middle: float) -> bool:
    """Return whether two sides of a gutter are columns of text, and not of a table."""
    fewest = min(len(left), len(right))
    for side, other in ((left, right), (right, left)):
        tables = [line for line in side if any(word.rows for word in line.words)]
        if any(table.top < line.baseline < table.bottom for table in tables for line in other):
            return True
    if fewest < 2:
        return False
    facing = (
        [PrintedLine(line.phrases()[-1]) for line in left],
        [PrintedLine(line.phrases()[0]) for line in right],
    )
    if fewest > 2 and all(map(_is_prose, facing)):
        return True
    # Tables are drawn a row at a time. If one is not, its rows are still level.
    drawn = sorted((word.order, word.left < middle) for line in left + right for word in line.words)
    crossings = sum(side != next_side for (_, side), (_, next_side) in pairwise(drawn))
    if crossings > 1 + fewest // 5 or drawn[0][0] == drawn[-1][0]:
        return False
    level = len({round(line.baseline) for line in left} & {round(line.baseline) for line in right})
    wide = all(max(line.right - line.left for line in side) > 8 * side[0].size for side in (left, right))
    return level < 0.8 * fewest or (wide and (fewest > 8 or len(left) != len(right)))


def _is_prose(lines: list[PrintedLine]) -> bool:
    """Return whether most lines are long, and about equally so."""
    widths = sorted(line.right - line.left for line in lines)
    least = max(0.8 * widths[-1 - len(widths) // 10], _NARROWEST_PROSE * median(line.size for line in lines))
    return median(widths) > least


def without_line_numbers(words: list[Word]) -> list[Word]:
    """Remove the numbers that count a manuscript's lines in its margin.

    They stand clear of all else, count the lines, and stand beside sentences that run on. A table's or a
    list's numbers stand beside entries that each begin anew.
    """
    if sum(word.text.isdecimal() for word in words) < _FEWEST_LINE_NUMBERS:
        return words
    lines = lines_of(words)
    for side in (0, -1):
        counted = [(at, line.words[side]) for at, line in enumerate(lines) if _has_number_apart(line, side)]
        if len(counted) < _FEWEST_LINE_NUMBERS:
            continue
        edge = median(word.left for _, word in counted)
        counted = [(at, word) for at, word in counted if abs(word.left - edge) < 1.5 * word.size]
        numbers = {id(word) for _, word in counted}
        if len(counted) >= _FEWEST_LINE_NUMBERS and _count_lines(counted):
            rest = [word for line in lines[counted[0][0] : counted[-1][0] + 1] for word in line.words]
            rest = [word for word in rest if id(word) not in numbers]
            is_clear = all(word.left > edge if side == 0 else word.right < edge for word in rest)
            if is_clear and _run_on(lines_of(rest)):
                return [word for word in words if id(word) not in numbers]
    return words


def _has_number_apart(line: PrintedLine, side: int) -> bool:
    phrase = line.phrases(_GUTTER)[side]
    return len(phrase) == 1 and phrase[0].text.isdecimal() and len(phrase[0].text) < 6


def _count_lines(counted: list[tuple[int, Word]]) -> bool:
    """Return whether numbers go up by one on each numbered line, or by five on every fifth."""
    steps = [(int(b.text) - int(a.text), below - above) for (above, a), (below, b) in pairwise(counted)]
    return sum(step == 1 or step == lines for step, lines in steps) >= 0.8 * len(steps)


def _run_on(lines: list[PrintedLine]) -> bool:
    """Return whether lines are prose, in which many a line goes on with the sentence of the one above."""
    prose = [len(line.phrases()) == 1 and len(line.words) > 4 for line in lines]
    going_on = sum(
        is_prose and line.words[0].text[:1].islower()
        for is_prose, line in zip(prose, lines[1:], strict=False)
    )
    opens_anew = any(not line.words[0].text[:1].islower() for line in lines) or len(lines) > 15
    return opens_anew and going_on > 0.3 * len(lines)


class Margins:
    """The lines that stand apart at the top and the foot of a page."""

    def __init__(self, sheet: Sheet, lines: list[PrintedLine], page: int) -> None:
        reach = (sheet.bottom - sheet.top) / 5
        self._page = page
        self.head = [line for line in _apart(lines) if line.baseline < sheet.top + reach]
        self.foot = [line for line in _apart(lines[::-1]) if line.baseline > sheet.bottom - reach][::-1]
        self._parts = {line: _NUMBER.split(line.text()) for line in self.head + self.foot}

    def repeats(self, line: PrintedLine, nearby: list[Margins]) -> bool:
        """Return whether a nearby page has this line in the same place, but for the page's number."""
        ours = self._parts[line]
        for other in nearby:
            step = other._page - self._page
            for twin, theirs in other._parts.items():
                if step and abs(twin.baseline - line.baseline) < 3 and _matches(ours, theirs, step):
                    return True
        return False


def _apart(lines: list[PrintedLine]) -> list[PrintedLine]:
    """Return the first lines, up to three, that have clear space after them."""
    count = 0
    for number, (line, following) in enumerate(pairwise(lines[:4]), 1):
        if any(word.rows for word in line.words):
            break
        if max(following.top - line.bottom, line.top - following.bottom) > 0.8 * line.size:
            count = number
    return lines[:count]


def _matches(ours: list[str], theirs: list[str], step: int) -> bool:
    """Return whether two lines are one running head, `step` pages apart.

    Each is given as words and numbers by turns.
    """
    if ours[::2] == theirs[::2]:
        steps = (_value(b) - _value(a) for a, b in zip(ours[1::2], theirs[1::2], strict=True))
        return all(each in (0, step) for each in steps)
    return any(b - a == step for a in _outer_numbers(ours) for b in _outer_numbers(theirs))


def _outer_numbers(parts: list[str]) -> list[int]:
    if len(parts) < 3:
        return []
    ends = ((parts[0], parts[1], parts[2][:1]), (parts[-1], parts[-2], parts[-3][-1:]))
    return [_value(number) for outside, number, inside in ends if not outside and not inside.strip()]


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [_ROMAN[letter] for letter in number]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))
