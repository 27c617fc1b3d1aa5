"""Describe an export for machines: as a Hugging Face dataset card, and in Croissant 1.0."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from collector.dataset.columns import CAPTURE_TIME, Column
from collector.dataset.formats import FORMATS, files_of
from collector.dataset.pictures.writers import loaded_columns
from collector.dataset.release import Release
from collector.dataset.rights import UNKNOWN
from collector.values import Json

_TYPES = {"string": "string", "number": "float64", "integer": "int64", "boolean": "bool"}
# Its JSON reader takes these for times, and would turn them back into strings with another spelling.
_TIMES: dict[str | None, str] = {"date": "date32", CAPTURE_TIME: "timestamp[s, tz=UTC]"}
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
# The Hub takes only these Creative Commons names, and `cc` for the rest.
_HUB_LICENCES = (
    "cc0-1.0 cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nc-2.0 cc-by-nc-3.0 "
    "cc-by-nc-4.0 cc-by-nd-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 "
    "cc-by-nc-sa-4.0"
)
_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes "
    "isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace "
    "samplingRate "
    "separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_STATED = {"creator": "creator", "url": "url", "version": "version", "citation": "citeAs"}  # from `about`
_CROISSANT_TYPES = {
    "string": "sc:Text",
    "number": "sc:Float",
    "integer": "sc:Integer",
    "boolean": "sc:Boolean",
}


def card(release: Release) -> dict[str, Json]:
    """Return the header that makes the datasheet a dataset card."""
    suffix, columns = next(iter(release.formats.items()))
    if release.links is not None:
        columns = loaded_columns(
            suffix, columns, release.data, release.counts.with_gaps, bool(release.labels.column)
        )
    splits = [split for split, rows in release.splits.items() if rows]
    files = [{"split": split, "path": files_of(suffix, split, release.options)} for split in splits]
    licences = {name.lower() if name.lower() in _HUB_LICENCES.split() else "cc" for name in release.licences}
    header: dict[str, Json] = {
        "pretty_name": release.name,
        "license": [UNKNOWN] if UNKNOWN in release.licences or not licences else sorted(licences),
        "language": sorted(set(release.counts.rows_by["language"]) - {UNKNOWN}),
        "size_categories": [_SIZES[max(0, min(len(str(release.rows)) - 3, len(_SIZES) - 1))]],
    }
    if files and (columns or suffix == "text"):
        header["configs"] = [{"config_name": "default", "data_files": files}]
    if files and columns:
        times = _TIMES if suffix == "jsonl" else {}
        header["dataset_info"] = {"features": [_feature(column, times) for column in columns]}
    return {key: value for key, value in header.items() if value}


def _feature(column: Column, formats: dict[str | None, str]) -> dict[str, Json]:
    return {"name": column.name, **_shape(column, formats)}


def _shape(column: Column, formats: dict[str | None, str]) -> dict[str, Json]:
    if column.format == "picture":
        return {"dtype": "image"}
    if column.kind == "object":
        return {"struct": [_feature(part, formats) for part in column.parts]}
    if column.kind == "array":
        item = _shape(column.item, formats)
        return {"list": item.get("dtype") or item.get("struct") or item}
    return {"dtype": formats.get(column.format) or _TYPES[column.kind]}


def croissant(release: Release, hashes: dict[str, str]) -> dict[str, Json]:
    """Return the Croissant description, with one record set for each split that has rows.

    Only the author can give a creator and a URL.
    """
    splits = [split for split, rows in release.splits.items() if rows]
    suffix = "jsonl" if "jsonl" in release.formats else next(iter(release.formats))
    columns = [column for column in release.formats[suffix] if column.name != "data" or _can_be_read(column)]
    about = {question: answers[-1] for question, answers in release.about.items() if answers}
    stated: dict[str, Json] = {key: about[question] for question, key in _STATED.items() if question in about}
    if "creator" in stated:
        stated["creator"] = {"@type": "sc:Organization", "name": stated["creator"]}
    made = datetime.fromtimestamp(max(part.extraction.at for part in release.source.parts), UTC)
    kind = "fileSet" if release.options.shard_rows else "fileObject"
    known = [name for name in release.licences if name != UNKNOWN]
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": _identifier(release.name),
        "description": " ".join(
            (
                f"{release.rows} rows of {release.source.schema.name} data from the web. See README.md.",
                *release.notes,
            )
        ),
        "license": [*known, UNKNOWN] if UNKNOWN in release.licences or not known else known,
        "datePublished": made.date().isoformat(),
        **stated,
        "distribution": [each for name in release.formats for each in _files(release, name, splits, hashes)],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": split,
                "name": split,
                "key": {"@id": f"{split}/id"},
                "field": [
                    _field(column, {kind: {"@id": f"{split}.{suffix}"}}, split, column.name, None)
                    for column in columns
                ],
            }
            for split in splits
            if columns
        ],
    }


def _files(
    release: Release, suffix: str, splits: list[str], hashes: dict[str, str]
) -> Iterator[dict[str, Json]]:
    for split in splits:
        name = f"{split}.{suffix}"
        described = {"@id": name, "name": name, "encodingFormat": FORMATS[suffix].media_type}
        if name in hashes:
            yield {"@type": "cr:FileObject", **described, "contentUrl": name, "sha256": hashes[name]}
        else:
            yield {"@type": "cr:FileSet", **described, "includes": files_of(suffix, split, release.options)}


def _field(column: Column, file: dict[str, Json], parent: str, top: str, path: str | None) -> dict[str, Json]:
    """Describe one column. `path` leads from the top-level column to this one."""
    name = f"{parent}/{_identifier(column.name)}"
    field: dict[str, Json] = {"@type": "cr:Field", "@id": name, "name": name}
    if column.description:
        field["description"] = column.description
    while column.kind == "array":
        field["repeated"], column = True, column.item
    if column.kind == "object":
        parts = (part for part in column.parts if _can_be_read(part))
        lead = f"{path}." if path else ""
        below = [_field(part, file, name, top, lead + _quoted(part.name)) for part in parts]
        return {**field, "subField": below}
    source: dict[str, Json] = {**file, "extract": {"column": top}}
    if path:
        source["transform"] = {"jsonPath": path}
    return {**field, "dataType": _CROISSANT_TYPES[column.kind], "source": source}


def _can_be_read(column: Column) -> bool:
    """Return whether mlcroissant can read a column.

    It reads a list of objects as nulls, unless that list is a whole column.
    """
    if column.kind == "array":
        return column.item.kind != "object" and _can_be_read(column.item)
    return column.kind != "object" or any(map(_can_be_read, column.parts))


def _quoted(name: str) -> str:
    """Quote a name as a step of a JSONPath."""
    return "'" + re.sub(r"['\\]", r"\\\g<0>", name) + "'"


def _identifier(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)
