"""Write rows in each export format. All are made from the splits' JSON Lines, once those are checked.

To add a format, write a function that takes `Written`, and list it in `FORMATS`.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

import msgspec

from collector.dataset.columns import Column, row_columns
from collector.dataset.markdown import front_matter, paragraphs, plain, table
from collector.dataset.pictures import writers as pictures
from collector.dataset.rows import DatasetRow, read_rows
from collector.errors import MissingExtra, UsageError
from collector.ledger.codec import digest
from collector.options.release import ExportOptions
from collector.text import CELL_UNITS, as_text, csv_lines, printable, spreadsheet_cell, value_cells
from collector.values import Json

if TYPE_CHECKING:
    import pyarrow as pa

    from collector.dataset.pictures.store import PictureStore

_GROUP_BYTES = 16_000_000
_NAME_BYTES = 80
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")  # names that Windows keeps for itself
_LONGEST_IN_FRONT = 300
_DATES = ("first_fetched", "superseded")


@dataclass(frozen=True)
class Written:
    """The rows that the other formats are made from."""

    files: tuple[Path, ...]  # of each split that has rows, or of each of its shards
    data: Column
    many_a_page: bool
    labels: Column | None
    pictures: PictureStore | None = None
    with_gaps: frozenset[str] = frozenset()  # the fields that some rows have no value for


class Format(NamedTuple):
    """One export format, and the function that writes it."""

    media_type: str
    write: Callable[[Written], Sequence[Column]]  # gives the columns, if it has any
    files: str = ""  # a pattern for a split's files, unless they are named as its JSON Lines are


def split_of(jsonl: Path) -> str:
    """Return the split whose rows one of `Written.files` holds."""
    return jsonl.stem.partition("-")[0]


def files_of(format_name: str, split: str, options: ExportOptions) -> str:
    """Return the name of a split's file in one format, or a pattern if it can have several."""
    stem = f"{split}-*" if options.shard_rows else split
    return FORMATS[format_name].files.format(split=split) or f"{stem}.{format_name}"


def shards_of(jsonl: Path, rows: int) -> list[Path]:
    """Replace a split's file by `SPLIT-00000.jsonl` and so on, each of at most so many rows."""
    shards = []
    with jsonl.open("rb") as lines:
        for number, first in enumerate(lines):
            shards.append(jsonl.with_stem(f"{jsonl.stem}-{number:05}"))
            with shards[-1].open("wb") as shard:
                shard.writelines(chain([first], islice(lines, rows - 1)))
    jsonl.unlink()
    return shards


def chosen_formats(options: ExportOptions) -> tuple[list[str], list[str]]:
    """Return the formats to write, in the order of `FORMATS`, and a note if a default cannot be."""
    asked = set[str](options.formats)
    wanted, notes = asked or {"jsonl"}, []
    if options.parquet or not (asked or options.parquet is False):
        wanted = wanted | {"parquet"}
    if "parquet" in wanted and not find_spec("pyarrow"):
        if asked or options.parquet:
            raise MissingExtra("export", "Parquet")
        wanted = {"jsonl"}
        notes = ["Parquet was not written: it needs the `export` extra. The JSON Lines hold the same rows."]
    return [name for name in FORMATS if name in wanted], notes


def json_line(row: msgspec.Struct | dict[str, Json]) -> bytes:
    """Encode a row as one line of JSON.

    JSON allows U+0085, U+2028 and U+2029 unescaped, but many readers end a line at them.
    """
    line = msgspec.json.encode(row)
    for separator in () if line.isascii() else "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line + b"\n"


def _write_parquet(written: Written) -> Sequence[Column]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    single = {"string": pa.string(), "number": pa.float64(), "integer": pa.int64(), "boolean": pa.bool_()}
    single["binary"] = pa.binary()

    def arrow(column: Column) -> pa.DataType:
        if column.kind == "object":
            return pa.struct([(part.name, arrow(part)) for part in column.parts])
        return pa.list_(arrow(column.item)) if column.kind == "array" else single[column.kind]

    columns = row_columns(written.data, written.labels)
    stored = (pictures.PICTURE_COLUMN, *columns) if written.pictures else columns
    schema = pa.schema(
        [(column.name, arrow(column)) for column in stored],
        pictures.PARQUET_NOTE if written.pictures else None,
    )
    for jsonl in written.files:
        with jsonl.open("rb") as file, pq.ParquetWriter(jsonl.with_suffix(".parquet"), schema) as writer:
            while lines := file.readlines(pictures.GROUP_BYTES if written.pictures else _GROUP_BYTES):
                rows = [pictures.with_picture(written, msgspec.json.decode(line)) for line in lines]
                try:
                    writer.write_table(pa.Table.from_pylist(rows, schema))
                except (OverflowError, pa.ArrowException) as error:
                    raise UsageError(
                        f"a value does not fit Parquet ({error}): export with --format jsonl"
                    ) from None
    return columns


def _write_csv(written: Written) -> Sequence[Column]:
    """Write a CSV file for each split.

    A text that is too long for one cell goes on in further columns, the same in every split.
    """
    own, fields = _provenance(written.data), _flat_fields(written)

    def cells(row: DatasetRow) -> list[list[str]]:
        return [
            *([spreadsheet_cell(printable(as_text(getattr(row, column.name))))] for column in own),
            *(value_cells(_at(row, path)) for path in fields),
        ]

    widths = [1] * (len(own) + len(fields))
    for jsonl in written.files:
        with jsonl.open("rb") as file:
            for line in file:
                if len(line) > CELL_UNITS // 6:  # a character can grow to six when it is spelled out
                    row = msgspec.json.decode(line, type=DatasetRow)
                    widths = list(map(max, widths, map(len, cells(row))))
    named = (*own, *fields.values())
    names = [column.name for column in named]
    for jsonl in written.files:
        with jsonl.with_suffix(".csv").open("w", encoding="utf-8", newline="") as out:
            out.writelines(csv_lines(names, widths, map(cells, read_rows(jsonl))))
    header = csv.reader([next(csv_lines(names, widths, ())).removeprefix("\ufeff")])
    spread = (column for column, width in zip(named, widths, strict=True) for _ in range(width))
    return [
        replace(column, name=name, kind="string" if column.kind == "array" else column.kind)
        for column, name in zip(spread, next(header), strict=True)
    ]


def _provenance(data: Column) -> list[Column]:
    return [column for column in row_columns(data) if column.name not in ("data", "evidence")]


def _flat_fields(written: Written) -> dict[tuple[str, ...], Column]:
    """Return the fields by path, under names such as `address.city`.

    One whose name is taken gets `data.` before it.
    """
    taken, fields = {column.name for column in _provenance(written.data)}, {}

    def add(column: Column, path: tuple[str, ...]) -> None:
        if column.kind == "object":
            for part in column.parts:
                add(part, (*path, part.name))
            return
        name = ".".join(path).removeprefix("data.")
        while name in taken:
            name = f"data.{name}"
        taken.add(name)
        fields[path] = replace(column, name=name)

    for column in filter(None, (written.data, written.labels)):
        add(column, (column.name,))
    return fields


def _at(row: DatasetRow, path: tuple[str, ...]) -> Json:
    value = row.data if path[0] == "data" else msgspec.to_builtins(row.labels)
    for step in path[1:]:
        value = value and value[step]
    return value


def _write_text(written: Written) -> Sequence[Column]:
    """Write text/SPLIT/00000.jsonl, with the `id`, `text` and `metadata` that tools for corpora read.

    The text is that of the fields which hold the page's text. With no such field it is all the values.
    """
    parts = written.data.parts
    fields = [part.name for part in parts if part.kind == "string" and (part.text or part.name == "text")]
    for split, shards in groupby(written.files, split_of):
        for number, jsonl in enumerate(shards):
            folder = jsonl.parent / "text" / split
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / f"{number:05}.jsonl").open("wb") as file:
                file.writelines(json_line(_as_document(row, fields)) for row in read_rows(jsonl))
    return ()


def _as_document(row: DatasetRow, fields: list[str]) -> dict[str, Json]:
    metadata = msgspec.to_builtins(row)
    del metadata["id"], metadata["evidence"]
    text = "\n\n".join(filter(None, map(metadata["data"].pop, fields))) if fields else row.text
    return {"id": row.id, "text": text, "metadata": metadata}


def _write_markdown(written: Written) -> Sequence[Column]:
    """Write a file for each page, as markdown/SPLIT/SITE/PATH-HASH.md, named alike in every export."""
    own, fields = [column.name for column in _provenance(written.data)], _flat_fields(written)
    for split, shards in groupby(written.files, split_of):
        used: Counter[str] = Counter()
        every_row = chain.from_iterable(map(read_rows, shards))
        for page, group in groupby(every_row, lambda row: (row.url, row.identity, row.sha256)):
            rows = list(group)
            for some in [rows] if written.many_a_page else [[row] for row in rows]:
                mark = digest(*page[:2])[:10]
                used[mark] += 1  # other versions of the page, or addresses that are masked alike
                path = _safe_name(unquote("".join(page[0].split("/", 3)[3:]))) or "index"
                number = f"-{used[mark]}" if used[mark] > 1 else ""
                name = f"{path}-{mark}{number}.md"
                folder = written.files[0].parent / "markdown" / split / (_safe_name(some[0].site) or "site")
                folder.mkdir(parents=True, exist_ok=True)
                front = {each: getattr(some[0], each) for each in own}
                page_text = (
                    _records(front, some, fields) if written.many_a_page else _page(front, some[0], fields)
                )
                (folder / name).write_bytes(("\n\n".join(page_text) + "\n").encode())
    return ()


def _page(front: dict[str, Json], row: DatasetRow, fields: dict[tuple[str, ...], Column]) -> Iterator[str]:
    """Yield the parts of one record's Markdown file.

    Long texts are the body, and short fields join the front matter. With no text they are listed too.
    """
    values = [(column, _at(row, path)) for path, column in fields.items()]
    texts = [
        (column, value)
        for column, value in values
        if isinstance(value, str) and (column.text or len(value) > _LONGEST_IN_FRONT)
    ]
    long = {column.name for column, _ in texts}
    short = {column.name: value for column, value in values if column.name not in long and not column.text}
    yield front_matter(front | short)
    headline = short.get("title") or short.get("name")
    if isinstance(headline, str) and not any(column.text == "markdown" for column, _ in texts):
        yield f"# {plain(headline)}"
    if not any(column.text for column, _ in texts):
        filled = [(name, as_text(value)) for name, value in short.items() if value not in (None, [])]
        yield table(("Field", "Value"), _in_line(filled))
    for column, text in texts:
        if len(texts) > 1 or not column.text:
            yield f"## {plain(column.name)}"
        yield text.strip("\n") if column.text == "markdown" else paragraphs(text)


def _records(
    front: dict[str, Json], rows: list[DatasetRow], fields: dict[tuple[str, ...], Column]
) -> Iterator[str]:
    """Yield the parts of a Markdown file that has a table of the page's records."""
    dates = (name for name in _DATES if len({getattr(row, name) for row in rows}) > 1)
    of_each = ("id", "status", "corrected", "withheld", *dates)
    yield front_matter({name: value for name, value in front.items() if name not in of_each})
    shown = [name for name in of_each if any(getattr(row, name) for row in rows)]
    yield table(
        [*(plain(column.name) for column in fields.values()), *shown],
        _in_line(
            [*(as_text(_at(row, path)) for path in fields), *(as_text(getattr(row, n)) for n in shown)]
            for row in rows
        ),
    )


def _in_line(rows: Iterable[Sequence[str]]) -> Iterator[list[str]]:
    return ([" / ".join(filter(None, cell.splitlines())) for cell in row] for row in rows)


def _safe_name(text: str) -> str:
    """Reduce a text to letters, digits, dots and hyphens, which any system and any shell takes."""
    name = re.sub(r"(?:[^\w.]|\.(?!\w)|(?<!\w)\.)+", "-", text.lower()).strip("-")
    name = name.encode()[:_NAME_BYTES].decode(errors="ignore").strip("-.")
    return f"_{name}" if _DEVICE.match(name) else name


# Readers of the dataset are pointed to the first of these that was written.
FORMATS = {
    "parquet": Format("application/x-parquet", _write_parquet),
    "imagefolder": Format("image/*", pictures.write_imagefolder, "{split}/*.[jp]*"),  # jpg, png and jsonl
    "webdataset": Format("application/x-tar", pictures.write_webdataset, "{split}/*.tar"),
    "jsonl": Format("application/jsonlines", lambda written: row_columns(written.data, written.labels)),
    "csv": Format("text/csv", _write_csv),
    "text": Format("application/jsonlines", _write_text, "text/{split}/*.jsonl"),
    "markdown": Format("text/markdown", _write_markdown, "markdown/{split}/*/*.md"),
}
