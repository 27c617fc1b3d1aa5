"""Splits a user's file into rows: a table, however a spreadsheet saved it, or a plain list."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from collector.errors import ConfigError

LABELLER = ("labeller", "labeler", "annotator")
_TITLE_ROWS = 50
DIGEST = re.compile(r"(?:sha-?256[:=])?([0-9a-f]{64})", re.IGNORECASE)

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_PADDING = " \t\xa0\u200b\u200e\u200f\u202f\u3000\ufeff\x1a"
# A comment (but not a column headed #), a code fence, Excel's hint, an empty row or a rule.
_NO_CONTENT = re.compile(r"\"?(?:#(?![,;|\t\"])|```|sep=.\"?$)|[-=:,;|\"\s]*$")
_ONE_PLAIN_URL = re.compile(r"https?://[^\s,;|]*")
_BULLET_OR_COMMENT = re.compile(r"^(?:[-*•]|\d+[.)])\s+|\s#.*")
_BETWEEN_URLS = re.compile(r"(?<![,;|])[,;|]++(?=https?://)")

Lines = Iterator[tuple[int, str]]


class Row(NamedTuple):
    """A line's number and its cells."""

    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def numbered(text: str | Iterable[str]) -> Lines:
    """Return the lines of a text with their numbers, counted from 1."""
    return enumerate((found[1] for found in _LINE.finditer(text)) if isinstance(text, str) else text, 1)


def table_rows(file: str, lines: Lines, separator: str, *, hashtags: bool = False) -> Iterator[Row]:
    """Yield a table's rows, without comments, empty rows and padding.

    With `hashtags`, a line that starts with # is a row if it has several cells and a URL.
    """
    for number, line in lines:
        if not _NO_CONTENT.match(line.strip(_PADDING)) or (hashtags and separator in line and "://" in line):
            try:
                cells = _quoted_cells(line, lines, separator) if '"' in line else line.split(separator)
            except csv.Error as error:
                raise ConfigError(file, number, f"check the quotation marks in this row ({error})") from None
            yield Row(number, [cell.strip(_PADDING) for cell in cells])


def _quoted_cells(first: str, rest: Lines, separator: str) -> list[str]:
    taken = [f"{first}\n"]

    def feed() -> Iterator[str]:
        yield taken[0]
        for _, line in rest:
            taken.append(f"{line}\n")
            yield taken[-1]

    cells = next(csv.reader(feed(), delimiter=separator, skipinitialspace=True))
    if len(taken) == 1:
        return cells
    # A stray quotation mark does no harm within its line, but must not swallow the rows below.
    return next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))


def list_rows(lines: Lines) -> Iterator[Row]:
    """Yield each line's words, without bullet, quotes or comment, and with a digest put last."""
    for number, line in lines:
        text = line.strip(_PADDING)
        if _ONE_PLAIN_URL.fullmatch(text):
            yield Row(number, [text])
        elif not _NO_CONTENT.match(text) and (words := _words(text)):
            yield Row(number, words[::-1] if len(words) == 2 and DIGEST.fullmatch(words[0]) else words)


def _words(text: str) -> list[str]:
    words = []
    for word in _BULLET_OR_COMMENT.sub("", text).split():
        for part in [word] if "?" in word else _BETWEEN_URLS.split(word):  # a query may list URLs
            bare = part.rstrip(",;")
            words.append(bare[1:-1] if bare[:1] + bare[-1:] in ('""', "''", "<>", "“”") else bare)
    return [word for word in words if word]


def plain_name(cell: str) -> str:
    """Return a heading or a key without its letter case, spaces and punctuation, for comparing."""
    return re.sub(r"[\W_]", "", cell.casefold())


def headed_table(path: Path, text: str, fit: Callable[[Row], int], needs: str) -> tuple[Row, Iterator[Row]]:
    """Return a table's header and the rows below it, whatever its separator and any title above.

    `fit` counts a row's known headings, and is 0 if it is no header. `needs` is the error if no row fits.
    """
    headers = []
    for separator in ",;\t|":
        with suppress(ConfigError):  # with the right separator, reading the rows raises it again
            rows = islice(table_rows(str(path), numbered(text), separator), _TITLE_ROWS)
            headers += [(separator, row) for row in islice(filter(fit, rows), 1)]
    if not headers:
        raise ConfigError(path, None, needs)
    separator, header = max(headers, key=lambda each: fit(each[1]))
    return header, _below(path, text, separator, header)


def _below(path: Path, text: str, separator: str, header: Row) -> Iterator[Row]:
    for row in table_rows(str(path), islice(numbered(text), header.line, None), separator):
        if any(row.cells[len(header.cells) :]):
            cause = f"this row has more cells than the header; put quotes round text that holds {separator!r}"
            raise ConfigError(path, row.line, cause)
        if row.cells != header.cells:  # files get joined end to end
            yield row
