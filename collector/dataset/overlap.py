"""Find the rows that share a run of words with the texts of a file, for `export --without`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from collector.config.text_file import read_decoded
from collector.dataset.files import file_hash
from collector.errors import ConfigError, MissingExtra
from collector.page.words import ADDRESS, words_of
from collector.values import Json, leaves

RUN_WORDS = 13
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # any large odd number
_TABLE_ROW = re.compile(r'(?:"[^"]*"|[^\r\n])+')  # a cell in quotes may hold line breaks
_BLANK_LINE = re.compile(r"\n\s*\n")
_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*"')
_NOT_SPACE = re.compile(r"[^\s\ufeff\x1a]")


class HeldOutTexts:
    """The texts of one file, such as a benchmark, that no row may repeat. It keeps 8 bytes a word."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        runs = [hashed_runs(text) for text in _texts(path) if any(map(str.isalnum, text))]
        self.texts, self.too_short = len(runs), sum(not len(each) for each in runs)
        if self.texts == self.too_short:
            raise ConfigError(path, None, f"it has no text of {RUN_WORDS} words, so it could drop no row")
        self._runs = np.sort(np.concatenate(runs))
        self._sha256 = file_hash(path) if path.is_file() else None  # a pipe can be read only once

    @property
    def setting(self) -> str:
        known_by = f", SHA-256 {self._sha256}" if self._sha256 else ""
        return f"no {RUN_WORDS} words in a row from {self.name}{known_by}"

    def shares(self, runs: NDArray[np.uint64]) -> bool:
        """Return whether a text with these `hashed_runs` has one in common with the file."""
        nearest = self._runs.take(self._runs.searchsorted(runs), mode="clip")
        return bool((nearest == runs).any())


def hashed_runs(text: str) -> NDArray[np.uint64]:
    """Hash each run of 13 words, whatever its case, punctuation, links and Markdown.

    The hashes hold only within this process.
    """
    words = words_of(ADDRESS.sub("", text).replace("_", " ").replace("\N{SOFT HYPHEN}", ""))
    hashes = np.fromiter(map(hash, words), np.int64, len(words)).view(np.uint64)
    runs = np.zeros(max(0, len(words) - RUN_WORDS + 1), np.uint64)
    for start in range(RUN_WORDS):
        runs = runs * _MULTIPLIER + hashes[start : start + len(runs)]
    return runs


def _texts(path: Path) -> Iterator[str]:
    """Return a file's texts: one for each record of JSON or Parquet, row of a table, or paragraph."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return map(_joined, _parquet_records(path))
    text, guessed = read_decoded(path)
    if guessed and not text.isascii():
        raise ConfigError(path, None, "its letters are uncertain; save the file as UTF-8")
    if suffix in (".json", ".jsonl", ".ndjson") or _STARTS_AS_JSON.match(text):
        return map(_joined, _json_records(path, text))
    return iter(_TABLE_ROW.findall(text) if suffix in (".csv", ".tsv") else _BLANK_LINE.split(text))


def _joined(record: Json) -> str:
    """Return a record's texts as one, so that a short question is found with its answer."""
    return "\n".join(value for _, value in leaves(record) if isinstance(value, str))


def _json_records(path: Path, text: str) -> Iterator[Json]:
    decoder, end = json.JSONDecoder(strict=False), 0
    while found := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise ConfigError(path, error.lineno, f"this is not JSON: {error.msg}") from None
        except RecursionError:
            raise ConfigError(path, None, "its JSON is nested too deeply") from None
        yield from value if isinstance(value, list) else [value]


def _parquet_records(path: Path) -> Iterator[Json]:
    if not find_spec("pyarrow"):
        raise MissingExtra("export", "Parquet")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        for batch in pq.ParquetFile(path).iter_batches(1000):
            yield from batch.to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise ConfigError(path, None, f"cannot be read as Parquet: {error}") from None
