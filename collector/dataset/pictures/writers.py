"""Write pictures with their rows: as Hugging Face's imagefolder, as WebDataset shards, and in Parquet."""

from __future__ import annotations

import json
import tarfile
from collections.abc import Container, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from collector.dataset.columns import Column
from collector.dataset.rows import DatasetRow, read_rows
from collector.text import as_text
from collector.values import Json

if TYPE_CHECKING:
    from collector.dataset.formats import Written
    from collector.page.pictures.pixels import Rewritten

SHARD_ROWS = 10_000
GROUP_BYTES = 64_000  # of JSON Lines, which make a row group of about a hundred pictures
PARQUET_NOTE = {"huggingface": '{"info": {"features": {"image": {"_type": "Image"}}}}'}
PICTURE_COLUMN = Column(
    "image", "object", "The picture.", (Column("bytes", "binary"), Column("path")), format="picture"
)
_AS_SERVED = ("width", "height", "format")
_OF_THE_ROW = ("id", "url", "sha256", "site", "fetched", "licence", "language")
_OF_THE_FILE = ("width", "height", "creator", "rights")
_TAKEN = frozenset({*_OF_THE_ROW, *_OF_THE_FILE, "labels", "image", "file_name"})


def write_imagefolder(written: Written) -> Sequence[Column]:
    """Write SPLIT/ID.jpg or .png, and SPLIT/metadata.jsonl."""
    for folder, shards in groupby(written.files, _folder_of):
        with (folder / "metadata.jsonl").open("wb") as metadata:
            for row in chain.from_iterable(map(read_rows, shards)):
                picture, about = _sample(written, row)
                (file := folder / f"{row.id}.{picture.suffix}").write_bytes(picture.data)
                metadata.write(_line({"file_name": file.name, **about}))
    return ()


def write_webdataset(written: Written) -> Sequence[Column]:
    """Write SPLIT/00000.tar and so on. Every sample has a `.jpg`, a `.txt` and a `.json`."""
    for folder, files in groupby(written.files, _folder_of):
        for number, rows in enumerate(chain.from_iterable(map(_shards_in, files))):
            with (folder / f"{number:05}.tar").open("wb") as tar:
                for row in rows:
                    picture, about = _sample(written, row)
                    parts = {"jpg": picture.data, "txt": row.text.encode(), "json": _line(about)}
                    for suffix, part in parts.items():
                        tar.writelines(_tar_member(f"{row.id}.{suffix}", part))
                tar.write(bytes(2 * tarfile.BLOCKSIZE))
    return ()


def with_picture(written: Written, row: dict[str, Json]) -> dict[str, Json]:
    """Return a row for Parquet, with its picture if it has one, as Hugging Face's `datasets` stores it."""
    if written.pictures is None:
        return row
    picture = written.pictures.picture(row["sha256"])
    return {"image": {"bytes": picture.data, "path": f"{row['id']}.{picture.suffix}"}, **row}


def loaded_columns(
    name: str, columns: Sequence[Column], data: Column, with_gaps: Container[str], has_labels: bool
) -> Sequence[Column]:
    """Return the columns that `datasets` makes of a format, whose writer gave `columns`."""
    of_the_file = (Column(each, "integer" if each in _AS_SERVED else "string") for each in _OF_THE_FILE)
    fields = (
        Column(_flat_name(part.name), "string" if part.name in with_gaps else part.kind)
        for part in data.parts
    )
    flat = (*map(Column, _OF_THE_ROW), *of_the_file, *fields, *([Column("labels")] if has_labels else []))
    sample = Column("jpg", format="picture"), Column("txt"), Column("json", "object", parts=flat)
    return {
        "parquet": (PICTURE_COLUMN, *columns),
        "imagefolder": (PICTURE_COLUMN, *flat),
        "webdataset": (*sample, Column("__key__"), Column("__url__")),
    }.get(name, columns)


def _sample(written: Written, row: DatasetRow) -> tuple[Rewritten, dict[str, Json]]:
    """Return a row's picture, and its values with no nesting. `width` and `height` are the new file's.

    Readers take a column's type from its first rows, and fail if those are null. So a column in which some
    rows have no value is written as text, which is then empty.
    """
    assert written.pictures
    picture = written.pictures.picture(row.sha256)
    flat = {name: getattr(row, name) for name in _OF_THE_ROW}
    flat |= {name: getattr(picture, name) for name in _OF_THE_FILE}
    for name, value in row.data.items():
        flat[_flat_name(name)] = as_text(value) if name in written.with_gaps else value
    if row.labels is not msgspec.UNSET:
        flat["labels"] = msgspec.json.encode(row.labels).decode()
    return picture, flat


def _line(values: dict[str, Json]) -> bytes:
    return json.dumps(values).encode() + b"\n"


def _shards_in(jsonl: Path) -> Iterator[Iterator[DatasetRow]]:
    """Yield a file's rows in shards. One that `--shard-rows` has made is a shard already."""
    rows = read_rows(jsonl)
    for first in rows:
        yield chain([first], rows if "-" in jsonl.stem else islice(rows, SHARD_ROWS - 1))


def _flat_name(field: str) -> str:
    if field in _AS_SERVED:
        return f"original_{field}"
    is_taken = field in _TAKEN or field.removeprefix("original_") in _AS_SERVED
    if field.endswith(("file_name", "file_names")):  # `datasets` would look for files under such a heading
        return f"listed_{field}_"
    return f"listed_{field}" if is_taken else field


def _folder_of(jsonl: Path) -> Path:
    (folder := jsonl.with_name(jsonl.stem.partition("-")[0])).mkdir(exist_ok=True)
    return folder


def _tar_member(name: str, data: bytes) -> tuple[bytes, ...]:
    """Return one file's blocks. `TarFile` would keep each header in memory."""
    header = tarfile.TarInfo(name)
    header.size = len(data)
    return header.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)
