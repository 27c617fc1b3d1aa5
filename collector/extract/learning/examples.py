"""Reads a file of examples: JSON Lines as `records --json` prints them, or a table from a spreadsheet."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from collector.config.addresses import to_url
from collector.config.table_file import Row, headed_table, plain_name
from collector.config.text_file import read_text
from collector.errors import ConfigError, InvalidURL
from collector.extract.fields import Field
from collector.extract.learning.locating import letters
from collector.extract.learning.page_steps import Values, learnable
from collector.text import HALF_CHARACTER, has_surrogate
from collector.values import Json, Schema

_MOST_BYTES = 20_000_000
_NO_DATA = re.compile(r"^(?:#|//|```).*", re.M)  # a comment, or a fence that was pasted along
_PAGE_HEADINGS = ("url", "pageurl", "id", "link", "address", "page")  # best first


@dataclass(frozen=True)
class Example:
    """The right values for one record, and the page that they are on."""

    values: Values
    url: str = ""
    record: str = ""  # an id, where the page is named by one of its records


def read_examples(path: Path, schema: Schema) -> tuple[list[Example], list[str]]:
    """Return a file's examples, and the keys or columns that were passed over."""
    text, reader = read_text(path, _MOST_BYTES), _Reader(path, schema)
    bare = _NO_DATA.sub("", text)
    rows = reader.objects(bare) if bare.lstrip().startswith(("{", "[")) else reader.table(text)
    examples = [example for example in rows if example.values]
    if not examples:
        fields = ", ".join(reader.fields) or "it has none that can be learned"
        raise ConfigError(path, None, f"no example gives a field of schema {schema.name} ({fields})")
    return examples, list(reader.ignored)


def values_of(data: dict[str, Json], states: dict[str, str], fields: dict[str, Field]) -> Values:
    """Return the values that a record teaches. One that was disputed or never looked for is left out."""
    values = {name: None for name, state in states.items() if state == "absent"} | {
        name: value for name, value in data.items() if _says_something(value)
    }
    return {name: value for name, value in values.items() if name in fields}


def _says_something(value: Json) -> bool:
    if isinstance(value, list):
        return any(map(_says_something, value))
    return value is not None and bool(letters(str(value)))


class _Reader:
    def __init__(self, path: Path, schema: Schema) -> None:
        self._path, self.fields = path, learnable(schema)
        self._names = {plain_name(name): name for name in self.fields}
        self.ignored: dict[str, None] = {}

    def objects(self, text: str) -> Iterator[Example]:
        """Yield the examples in JSON, whether one to a line, spread over lines, or all in an array."""
        decoder, at, line = json.JSONDecoder(), 0, 1
        while start := re.compile(r"[^\s,\[\]]").search(text, at):
            line += text.count("\n", at, start.start())
            try:
                row, at = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError) as error:
                raise ConfigError(
                    self._path, line, f"not valid JSON ({getattr(error, 'msg', error)})"
                ) from None
            if not (
                isinstance(row, dict)
                and isinstance(row.get("url"), str)
                and isinstance(row.get("data"), dict)
            ):
                raise ConfigError(self._path, line, 'write each example as {"url": "...", "data": {...}}')
            if has_surrogate(row):
                raise ConfigError(self._path, line, f"this example {HALF_CHARACTER}")
            states = row["fields"] if isinstance(row.get("fields"), dict) else {}
            known = {
                name: value
                for name, value in row["data"].items()
                if _says_something(value) or states.get(name, "absent") in ("absent", "found")
            }
            yield Example(self._values(known, line), self._url(row["url"], line))
            line += text.count("\n", start.start(), at)

    def table(self, text: str) -> Iterator[Example]:
        needs = f"the header needs a `url` column, and columns from: {', '.join(self.fields)}"
        header, rows = headed_table(self._path, text, self._fit, needs)
        headings = list(map(plain_name, header.cells))
        if twice := [name for name in self._names if headings.count(name) > 1 + (name in _PAGE_HEADINGS)]:
            raise ConfigError(self._path, header.line, f"two columns are headed {self._names[twice[0]]}")
        page = next(headings.index(name) for name in _PAGE_HEADINGS if name in headings)
        named = ""
        for row in rows:
            cells = {header.cells[n]: cell for n, cell in enumerate(row.cells) if n != page and cell}
            values = self._values(
                {name: None if cell == "null" else cell for name, cell in cells.items()}, row.line
            )
            named = row.cell(page) or named  # a listing's address is typed once, or its cells are merged
            if values and headings[page] == "id":
                yield Example(values, record=named)
            elif values:
                yield Example(values, self._url(named, row.line))

    def _fit(self, row: Row) -> int:
        """Return how many of a row's cells name fields, or 0 if it cannot be the header."""
        headings = list(map(plain_name, row.cells))
        return 0 if set(headings).isdisjoint(_PAGE_HEADINGS) else sum(h in self._names for h in headings)

    def _url(self, text: str, line: int) -> str:
        try:
            return to_url(text.strip())
        except InvalidURL as error:
            raise ConfigError(self._path, line, f"{text[:80]!r} does not name a page: {error}") from None

    def _values(self, given: dict[str, Json], line: int) -> Values:
        values = {}
        for key, value in given.items():
            name = key if key in self.fields else self._names.get(plain_name(key))
            if name is None:
                self.ignored[key] = None
                continue
            is_list = self.fields[name].kind == "array"
            items = value if isinstance(value, list) else _items(value) if is_list else [value]
            if (len(items) > 1 and not is_list) or any(isinstance(item, dict | list) for item in items):
                kind = "a list of single values" if is_list else "a single value"
                raise ConfigError(self._path, line, f"the schema says that `{name}` is {kind}")
            items = list(filter(_says_something, items))
            values[name] = (items if is_list else items[0]) if items else None
        return values


def _items(cell: Json) -> list[Json]:
    """Split a list that is in one cell: as JSON, an item to a line, or with one kind of separator."""
    if not isinstance(cell, str):
        return [cell]
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(cell), list):
            return items
    return [item.strip() for item in cell.split(next((sign for sign in "\n|;" if sign in cell), ","))]
