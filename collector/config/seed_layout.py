"""Works out from its first lines where a seed file keeps its URLs. What is ambiguous is an error."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import islice

from collector.config.addresses import is_address
from collector.config.table_file import DIGEST, Row, list_rows, numbered, table_rows
from collector.config.text_file import TextLines
from collector.errors import ConfigError

_SAMPLE_ROWS = 200
_SEPARATORS = "\t;,|"
_OTHER_FORMATS = ("<?xml", "<!", "<html", "<urlset", "{", '["', "[{")
# Best first: a table may have both `url` and `domain`.
_URL_HEADINGS = (
    "(seed |page )?ur[li]s?",
    "links?|href|seeds?|web ?address(es)?",
    r"(\w+ )*(ur[li]s?|links?)( \w+)*",
    "web ?sites?|sites?|address(es)?|domains?|hosts?|pages?",
)
_MISTYPED = re.compile(r"^(?:www|http)|[a-z][./,]+[a-z]", re.IGNORECASE)
_DATED = re.compile(r"\b(?:19|20)\d\d\b")
_DIGEST_HEADING = re.compile(r"(\w+ )*sha ?256( ?\w+)?")


@dataclass(frozen=True, slots=True)
class SeedLayout:
    """Where a seed file's data starts, and which columns hold the URLs and their digests."""

    first_line: int
    separator: str | None = None  # None for a plain list, whose URLs may hold commas
    url_column: int = 0
    digest_column: int | None = None
    header: list[str] = field(default_factory=list)


def find_layout(file: str, text: TextLines | str) -> SeedLayout:
    """Return the layout of a seed file, or of a list that was typed into a form."""
    is_typed = isinstance(text, str)  # into a form, where a plain list has no title
    lines = list(islice(list_rows(numbered(text)), _SAMPLE_ROWS))
    if lines and lines[0].cells[0].startswith(_OTHER_FORMATS):
        raise ConfigError(file, lines[0].line, "a seed file is a plain list of URLs, or CSV or TSV")
    samples = {separator: _sample(file, text, separator) for separator in _SEPARATORS}

    headed = [table for separator, rows in samples.items() if (table := _headed(file, separator, rows))]
    plain = _plain_list(lines)
    headless = (_headless(file, separator, rows, plain) for separator, rows in samples.items())
    layout = (
        max(headed, key=lambda table: len(table.header)) if headed else next(filter(None, headless), plain)
    )

    # Lines above the data are passed over, so none of them may be a seed that we failed to read.
    for number, words in lines:
        has_url = number < layout.first_line and any("://" in word for word in words)
        if has_url and (not layout.header or ("://" in words[0] and is_address(words[0]))):
            cause = "a URL stands among other words; leave only the URL, or start the line with #"
            raise ConfigError(file, number, cause)
        is_above_list = number < layout.first_line and not (layout.header or layout.separator)
        if is_above_list and (is_typed or (len(words) <= 2 and _MISTYPED.search(" ".join(words)))):
            raise ConfigError(file, number, "not a URL or a host name; put # before a title or a remark")
    return layout


def is_heading(words: list[str]) -> bool:
    return len(words) == 1 and words[0].rstrip(":").isidentifier() and bool(_url_columns(words))


def _sample(file: str, text: TextLines | str, separator: str) -> list[Row]:
    rows: list[Row] = []
    try:
        rows.extend(islice(table_rows(file, numbered(text), separator), _SAMPLE_ROWS))
    except ConfigError as error:  # perhaps the wrong separator; with the right one, reading raises it again
        rows.append(next(Row(n, line.split(separator)) for n, line in numbered(text) if n == error.line))
    return rows


def _heading(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:100]).lower()))


def _url_columns(cells: list[str]) -> list[int]:
    """Return the columns whose headings best name URLs."""
    headings = [_heading(cell) for cell in cells]
    ranked = ([n for n, text in enumerate(headings) if re.fullmatch(name, text)] for name in _URL_HEADINGS)
    return next(filter(None, ranked), [])


def _digest_column(header: list[str], rows: list[Row]) -> int | None:
    """Return the column of SHA-256 digests, unless its heading says that they are something else."""
    named = [n for n, cell in enumerate(header) if _DIGEST_HEADING.fullmatch(_heading(cell))]
    filled = (n for row in rows for n, cell in enumerate(row.cells) if DIGEST.fullmatch(cell))
    likely = (n for n in filled if n >= len(header) or re.search("hash|sum|digest", header[n].lower()))
    return named[0] if named else next(likely, None)


def _headed(file: str, separator: str, rows: list[Row]) -> SeedLayout | None:
    """Return the layout of a table whose header names a URL column, if this is one.

    A title may look like such a header, so the last one counts.
    """
    found: tuple[Row, list[int]] | None = None
    titles: list[Row] = []
    for index, row in enumerate(rows):
        if any(map(is_address, row.cells)):
            if found:
                break
            titles.append(row)
        elif len(row.cells) > 1 and (named := _url_columns(row.cells)):
            below = rows[index + 1 :]
            filled = [n for n in named if any(is_address(other.cell(n)) for other in below)]
            if filled and _heads(row, below) and (not found or _filled(row) >= _filled(found[0])):
                found = row, filled
    if found is None:
        return None
    (line, header), columns = found
    if any(len(row.cells) == len(header) and is_address(row.cell(columns[0])) for row in titles):
        return None  # those rows are data, and this is not their header
    if len(columns) > 1:
        names = " and ".join(header[n] for n in columns)
        raise ConfigError(file, line, f"{names} both hold URLs; head only the one to fetch `url`")
    return SeedLayout(line + 1, separator, columns[0], _digest_column(header, rows), header)


def _heads(row: Row, below: list[Row]) -> bool:
    """Return whether a row is the header of those below, and not a title with a comma in it."""
    if any(re.fullmatch(_URL_HEADINGS[0], _heading(cell)) for cell in row.cells):
        return any(len(other.cells) > 1 for other in below)
    fitting = sum(len(other.cells) == len(row.cells) for other in below)
    return 2 * fitting > len(below) and not any(map(_DATED.search, row.cells))


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _plain_list(lines: list[Row]) -> SeedLayout:
    """Return the layout of a list that starts under its heading, or else at its first address."""
    starts = [row for row in lines if is_address(row.cells[0])]
    whole = next((row.line for row in starts if len(row.cells) == 1), None)
    heading = next((row.line for row in lines if is_heading(row.cells)), None)
    if heading and (whole is None or heading < whole):
        return SeedLayout(heading + 1, header=["url"])
    if starts:
        return SeedLayout(starts[0].line)
    return SeedLayout(lines[-1].line + 1 if lines else 1)


def _headless(file: str, separator: str, rows: list[Row], plain: SeedLayout) -> SeedLayout | None:
    """Return the layout of a table with no known header, if one starts no later than a plain list would."""
    index = next((n for n, row in enumerate(rows) if any(map(is_address, row.cells))), None)
    if index is None:
        return None
    line, cells = rows[index]
    columns = [n for n, cell in enumerate(cells) if is_address(cell)]
    columns = [n for n in columns if "://" in cells[n]] or columns
    above = rows[index - 1].cells if index else []
    header = (
        above if len(above) == len(cells) and all(above) and _heads(rows[index - 1], rows[index:]) else []
    )
    listed_above = any(plain.first_line <= row.line < line and row.cells != header for row in rows)
    if len(cells) < 2 or listed_above:
        return None
    if not header and len(columns) > 1 and len(columns) == _filled(rows[index]):
        return None  # several URLs on a line
    if columns[0] == 0 and separator != "\t":
        whole_lines = plain.header and not header
        if whole_lines or not _has_columns(file, separator, rows[index:], bool(header)):
            return None
    if len(columns) > 1:
        raise ConfigError(file, line, "several columns hold URLs; head the one to fetch `url`")
    return SeedLayout(line, separator, columns[0], _digest_column(header, rows[index:]), header)


def _has_columns(file: str, separator: str, rows: list[Row], headed: bool) -> bool:
    """Return whether what follows the separator in `https://example.org/a,b` is another cell."""
    rest = [cell for row in rows for cell in row.cells[1:]]
    if any(map(DIGEST.fullmatch, rest)):
        return True
    if any(len(row.cells) < 2 or " #" in "".join(row.cells) for row in rows):
        return False
    after_a_host = any("/" not in row.cells[0].rpartition("://")[2] for row in rows)
    if headed or after_a_host or not any(rest) or any(" " in cell for cell in rest):
        return True
    like_a_url = any("?" in cells[0] or re.search(r"[/=&]|\.[a-z]+$", cells[-1]) for _, cells in rows)
    if len(rows) > 1 and not like_a_url:
        cause = (
            f"is {separator!r} part of the URL, or does it start another column? "
            "Add a header: `url` alone for whole lines, or a heading for every column"
        )
        raise ConfigError(file, rows[0].line, cause)
    return False
