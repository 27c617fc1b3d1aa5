"""Reads a list of pictures: CSV, TSV, JSON Lines or Parquet, with `url` and any other columns. It streams."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from collector.config.addresses import is_address
from collector.config.seed_layout import SeedLayout, find_layout
from collector.config.seeds import checked_seed, read_seeds, typed_seeds
from collector.config.table_file import DIGEST, numbered, plain_name, table_rows
from collector.config.text_file import TextLines
from collector.errors import ConfigError, MissingExtra
from collector.page.pictures import is_named_picture
from collector.values import Json, PictureSeed, Seed

_URL_COLUMNS = ("url", "imageurl", "imgurl")
_CAPTION_COLUMNS = ("caption", "text", "alt", "alttext")  # the best first
_TAKEN = ("caption", "width", "height", "format", "page")  # by the schema
_PARQUET_ROWS = 2000

Entry = tuple[int, dict[str, Json]]  # a line's number, and its cells by heading


def read_lists(source: str, *, for_pictures: bool | None) -> Iterator[Seed]:
    """Return the seeds of a URL or a file. Those that are known to be pictures keep their other cells.

    `for_pictures` is None for a job with no schema yet. Only a list with captions is then one of pictures.
    """
    entries = _entries(source, for_pictures)
    if entries is None:
        return read_seeds([source])
    listed = _seeds(source, entries)
    return (Seed(seed.url, seed.sha256) for seed in listed) if for_pictures is False else listed


def typed_pictures(name: str, text: str) -> list[Seed]:
    """Return the seeds of a list of pictures that was typed into a form, with their other cells."""
    entries = _json_rows(name, text) if text.lstrip().startswith("{") else _headed_rows(name, text)
    return typed_seeds(name, text) if entries is None else list(_seeds(name, entries))


def _seeds(source: str, entries: Iterator[Entry]) -> Iterator[Seed]:
    found = False
    for line, cells in entries:
        if listed := _seed(source, line, cells):
            found = True
            yield listed
    if not found:
        raise ConfigError(source, None, "holds no URL; put them in a column headed `url`")


def _entries(source: str, for_pictures: bool | None) -> Iterator[Entry] | None:
    """Return a file's rows by heading, or None if it is a URL or a file without headings."""
    path = Path(source)
    try:
        if not (path := path.expanduser()).is_file():
            return None
        with path.open("rb") as file:
            start = file.read(1000)
    except (OSError, RuntimeError):  # `read_seeds` says what is wrong, if it is no URL
        return None
    if start.startswith(b"PAR1"):
        return _parquet_rows(path)
    is_json = start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    if is_json and (for_pictures or path.suffix in (".jsonl", ".ndjson")):
        return _json_rows(source, TextLines(source))
    if not (for_pictures or (for_pictures is None and b"caption" in start.replace(b"\0", b"").lower())):
        return None
    return _headed_rows(source, TextLines(source))


def _headed_rows(source: str, text: TextLines | str) -> Iterator[Entry] | None:
    """Return a table's rows by heading, or None if the text is no table with headings."""
    layout = _plainly_headed(source, text) or find_layout(source, text)
    return _table_rows(source, text, layout) if layout.separator and layout.header else None


def _plainly_headed(source: str, text: TextLines | str) -> SeedLayout | None:
    """Return the layout of a table whose first row has the heading `url`, whatever else holds links."""
    for separator in "\t;,|":
        for line, cells in islice(table_rows(source, islice(numbered(text), 20), separator), 1):
            names = list(map(plain_name, cells))
            if len(names) > 1 and (named := [names.index(name) for name in _URL_COLUMNS if name in names]):
                return SeedLayout(line + 1, separator, named[0], None, cells)
    return None


def _table_rows(source: str, text: TextLines | str, layout: SeedLayout) -> Iterator[Entry]:
    assert layout.separator
    headings = list(layout.header)
    headings[layout.url_column] = "url"
    if layout.digest_column is not None and layout.digest_column < len(headings):
        headings[layout.digest_column] = "sha256"
    if len(set(filter(None, headings))) < len(list(filter(None, headings))):
        raise ConfigError(source, layout.first_line - 1, "two columns have the same heading")
    lines = islice(numbered(text), layout.first_line - 1, None)
    # A caption in the first column may start with #.
    for line, cells in table_rows(source, lines, layout.separator, hashtags=layout.url_column > 0):
        if any(cells[len(headings) :]):
            cause = f"more cells than headings; put quotes round a cell that holds {layout.separator!r}"
            raise ConfigError(source, line, cause)
        if not isinstance(text, str) and text.guessed and not "".join(cells).isascii():
            raise ConfigError(source, line, "the letters in this row are uncertain; save the file as UTF-8")
        if cells != layout.header:  # two lists joined end to end
            yield line, dict(zip(headings, cells, strict=False))


def _json_rows(source: str, lines: TextLines | str) -> Iterator[Entry]:
    for line, text in numbered(lines):
        if text.strip():
            try:
                cells = json.loads(text)
            except (ValueError, RecursionError):
                cells = None
            if not isinstance(cells, dict):
                raise ConfigError(source, line, 'expected one JSON object, such as {"url": "https://..."}')
            yield line, cells


def _parquet_rows(path: Path) -> Iterator[Entry]:
    if not find_spec("pyarrow"):
        raise MissingExtra("images", "A list in Parquet")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if name != "image" or _is_text(file, name)]
            batches = file.iter_batches(_PARQUET_ROWS, columns=names)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except (pa.ArrowException, OSError) as error:
        raise ConfigError(path, None, f"cannot be read as Parquet: {error}") from None


def _is_text(file: Json, column: str) -> bool:
    """Return whether a Parquet file's column holds text, and not, say, the pictures themselves."""
    return "string" in str(file.schema_arrow.field(column).type).partition("<")[0]


def _seed(source: str, line: int, row: dict[str, Json]) -> Seed | None:
    """Return a row's seed, or None if the row has no URL."""
    headings = {plain_name(heading): heading for heading in reversed(row)}
    url_at, caption_at = (
        next((headings[name] for name in names if name in headings), None)
        for names in (_URL_COLUMNS, _CAPTION_COLUMNS)
    )
    address = str(row[url_at] or "").strip() if url_at else ""
    if not address:
        if (
            any(isinstance(cell, str) and "://" in cell and is_address(cell) for cell in row.values())
            and not url_at
        ):
            raise ConfigError(source, line, "the picture's address must be under `url`")
        return None
    digest_at = headings.get("sha256")
    digest = str(row[digest_at] or "") if digest_at else ""
    seed = checked_seed(source, line, address, digest)
    if not (caption_at or DIGEST.fullmatch(digest) or is_named_picture(seed.url)):
        return seed
    cells: dict[str, Json] = (
        {"caption": str(_value(row[caption_at]))} if caption_at and row[caption_at] else {}
    )
    for heading, cell in row.items():
        if heading not in (url_at, caption_at, digest_at) and (
            name := re.sub(r"\W+", "_", heading).strip("_")
        ):
            while name in _TAKEN or name in cells:
                name = f"listed_{name}"
            cells[name] = _value(cell)
    return PictureSeed(seed.url, seed.sha256, json.dumps(cells))


def _value(cell: Json) -> Json:
    """Return a cell as a single value. A list or an object becomes its JSON."""
    if cell is None or cell == "" or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 2**63):
        return cell
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return (cell.hex() if isinstance(cell, bytes) else str(cell)).encode(errors="replace").decode()
