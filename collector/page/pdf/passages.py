"""Group the lines of a PDF's column into paragraphs, list items, code and tables."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from collector.page.pdf.tables import unruled_table
from collector.page.pdf.words import RIGHT_TO_LEFT, PrintedLine, runs_right_to_left

# Word's bullets are in the private use area.
MARKER = re.compile(r"(?:[•◦▪▫■□●○‣⁃►▶▸∙·\ue000-\uf8ff] ?|[-–*∗\ufffd] |(\d{1,2})[.)] )(?=\S)")
_LABEL = re.compile(r"\(?\w{1,3}[.)]|\[\w+\]|[^\w\s]")
_OPENS = re.compile(r"\[\d+\] |\(?[a-z]\) |\x01\d+\x02|[☐☒]")
_ENDS_SENTENCE = re.compile(r"""[.!?:;。！？؟]["'”’)\]]*(?:\x01[^\x02]*\x02)?$""")


@dataclass(slots=True)
class Passage:
    """A paragraph, a piece of code or a table."""

    kind: Literal["text", "code", "table"]
    text: str = ""  # with its line ends
    size: float = 0
    bold: bool = False
    indent: float = 0
    rows: list[list[str]] | None = None

    def runs_into(self, other: Passage) -> bool:
        """Return whether a sentence goes on from one column or page to the next."""
        alike = self.kind == other.kind == "text" and abs(self.size - other.size) < 0.5
        return alike and other.text[0].islower() and not _ENDS_SENTENCE.search(self.text[-40:])


class BodyText:
    """How most of the document is set, from the pages so far."""

    def __init__(self) -> None:
        self._sizes: Counter[float] = Counter()
        self._spacings: Counter[float] = Counter()
        self._monospace = self._bold = 0

    def add(self, lines: list[PrintedLine]) -> None:
        for word in (word for line in lines for word in line.words):
            self._sizes[round(word.size, 1)] += len(word.text)
            self._monospace += len(word.text) if word.monospace else 0
            self._bold += len(word.text) if word.bold else 0
        for above, line in pairwise(lines):
            spacing = round((line.baseline - above.baseline) / line.size, 1)
            if len(above.words) > 6 and line.words[0].text[:1].islower() and 1 <= spacing < 2.6:
                self._spacings[spacing] += 1

    @property
    def size(self) -> float:
        return max(self._sizes, key=self._sizes.__getitem__, default=0)

    @property
    def spacing(self) -> float:
        return max(self._spacings, key=self._spacings.__getitem__, default=1.35)

    @property
    def monospace(self) -> bool:
        return self._monospace > 0.9 * self._sizes.total()

    @property
    def bold(self) -> bool:
        return self._bold > 0.5 * self._sizes.total()


def passages(lines: list[PrintedLine], body: BodyText) -> Iterator[Passage]:
    """Yield the passages that one column's lines make."""
    if not lines:
        return
    column, typewritten = _Column(lines, body.spacing), body.monospace

    def kind(line: PrintedLine) -> str:
        if any(word.rows for word in line.words):
            return "table"
        is_code = all(word.monospace and not RIGHT_TO_LEFT.search(word.text) for word in line.words)
        return "code" if is_code and not typewritten else "text"

    kinds = [kind(line) for line in lines]
    for number in range(1, len(lines)):  # a long name or address in a sentence can fill a line
        above, line = lines[number - 1], lines[number]
        if kinds[number - 1 : number + 1] == ["text", "code"] and column.wraps(above, line):
            kinds[number] = "code" if _ENDS_SENTENCE.search(above.words[-1].text) else "text"
    for name, group in groupby(zip(kinds, lines, strict=True), key=lambda pair: pair[0]):
        alike = [line for _, line in group]
        if name == "code":
            yield Passage("code", _code(alike))
        elif name == "text":
            yield from column.text(alike)
        else:
            for line in alike:
                if beside := [word for word in line.words if not word.rows]:
                    yield from column.text([PrintedLine(beside)])
                yield from (Passage("table", rows=word.rows) for word in line.words if word.rows)


def _code(lines: list[PrintedLine]) -> str:
    """Return lines of code with their spacing.

    Spaces are seldom drawn, so they are counted from where the words stand.
    """
    margin, rows = min(line.left for line in lines), []
    for above, line in pairwise([lines[0], *lines]):
        longest = max(line.words, key=lambda word: len(word.text))
        width = max((longest.right - longest.left) / len(longest.text), line.size / 3)
        row, edge = "\n" if line.baseline - above.baseline > 1.9 * line.size else "", margin
        for word in line.words:
            spaces = max(round((word.left - edge) / width), int(word.spaced and edge > margin))
            row, edge = row + " " * min(spaces, 200) + word.text, word.right
        rows.append(row)
    return "\n".join(rows)


def _has_cells(line: PrintedLine) -> bool:
    first, *rest = line.phrases()
    return len(rest) > 1 or (bool(rest) and not _LABEL.fullmatch("".join(word.text for word in first)))


class _Column:
    def __init__(self, lines: list[PrintedLine], spacing: float) -> None:
        self._spacing = spacing
        self._backwards = runs_right_to_left(word for line in lines for word in line.words)
        ends = sorted(map(self._end, lines))
        self._edge = ends[-1 - len(ends) // 10]  # a few lines may stick out

    def _start(self, line: PrintedLine) -> float:
        return -line.right if self._backwards else line.left

    def _end(self, line: PrintedLine) -> float:
        return -line.left if self._backwards else line.right

    def _follows(self, above: PrintedLine, line: PrintedLine) -> bool:
        close = line.baseline - above.baseline < (self._spacing + 0.25) * line.size
        return close and abs(line.size - above.size) < 0.06 * line.size

    def wraps(self, above: PrintedLine, line: PrintedLine) -> bool:
        """Return whether the line began only because the one above was full."""
        first = line.words[-1 if self._backwards else 0]
        room = self._edge - self._end(above)
        return (
            self._follows(above, line)
            and room < min(first.right - first.left, 15 * line.size) + 2 * line.size
        )

    def text(self, lines: list[PrintedLine]) -> Iterator[Passage]:
        runs: list[tuple[bool, list[PrintedLine]]] = []
        for line in lines:
            in_table = _has_cells(line)
            if runs and runs[-1][0]:
                rows = runs[-1][1]
                near = line.baseline - rows[-1].baseline < 2.6 * line.size
                runs_on = self._follows(rows[-1], line) and line.left > rows[0].phrases()[0][-1].right
                if near and (in_table or runs_on):
                    rows.append(line)
                    continue
            runs.append((in_table, [line]))
        prose: list[PrintedLine] = []
        for in_table, run in runs:
            if in_table and (table := unruled_table(run)):
                yield from self._paragraphs(prose)
                yield Passage("table", rows=table)
                prose = []
            else:
                prose += run
        yield from self._paragraphs(prose)

    def _paragraphs(self, lines: list[PrintedLine]) -> Iterator[Passage]:
        groups: list[list[tuple[PrintedLine, str]]] = []
        for line in lines:
            text = line.text(self._backwards)
            if not groups or self._begins(groups[-1], line, text):
                groups.append([])
            groups[-1].append((line, text))
        for group in groups:
            first, bold = group[0][0], all(_is_bold(line) for line, _ in group)
            yield Passage("text", "\n".join(text for _, text in group), first.size, bold, self._start(first))

    def _begins(self, paragraph: list[tuple[PrintedLine, str]], line: PrintedLine, text: str) -> bool:
        """Return whether a line begins a new paragraph."""
        above, said = paragraph[-1]
        if not self._follows(above, line):
            return True
        ended, wraps = bool(_ENDS_SENTENCE.search(said)), self.wraps(above, line)
        hanging = MARKER.match(paragraph[0][1]) or _OPENS.match(paragraph[0][1])
        shift = (self._start(line) - self._start(above)) / line.size
        if MARKER.match(text) or _OPENS.match(text):
            return (
                ended
                or not wraps
                or text[0] in "•☐☒"
                or (bool(hanging) and (shift < -0.5 or len(paragraph) == 1))
            )
        if text[0].islower() or said.endswith("-"):
            return not wraps and ended
        if _is_bold(above) != _is_bold(line) and (ended or not wraps):
            return True
        if not wraps:  # but a title is broken wherever it looks best
            return not _is_bold(line) and (ended or line.size < 14)
        return ended and abs(shift) > 0.7 and (len(paragraph) > 1 or (shift > 0 and not hanging))


def _is_bold(line: PrintedLine) -> bool:
    return all(word.bold for word in line.words if len(word.text) > 1) and any(w.bold for w in line.words)
