"""A table with a header, however a spreadsheet saved it: any separator, and perhaps a title above."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from collector.config.seed_lines import Row, numbered, table_rows
from collector.errors import ConfigError

LABELLER = ("labeller", "labeler", "annotator")
_TITLE_ROWS = 50


def heading(cell: str) -> str:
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
