"""Seeds from the command line and from files."""

from __future__ import annotations

import os.path
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from collector.config.addresses import is_address, may_name_file, to_url
from collector.config.seed_layout import SeedLayout, find_layout, is_heading
from collector.config.table_file import DIGEST, Row, list_rows, numbered, table_rows
from collector.config.text_file import TextLines
from collector.errors import ConfigError, InvalidURL
from collector.privacy.urls import with_shown_urls
from collector.values import Seed

Entry = tuple[int, str, str]  # line, address, digest


def read_seeds(sources: Iterable[str]) -> Iterator[Seed]:
    """Yield the seeds of each URL, bare host name or file. A fault is raised only once it is reached."""
    for source in sources:
        text = source.strip()
        is_site = is_address(text) and not may_name_file(text)
        # Unlike Path's, these tests do not raise on a URL that is too long for a file name.
        if os.path.isfile(source) or not is_site:  # noqa: PTH113
            yield from _read_file(source)
            continue
        try:
            yield Seed(to_url(text))
        except InvalidURL as error:
            raise InvalidURL(f"{_shown(text)}: {error}") from None


def typed_seeds(name: str, text: str) -> list[Seed]:
    """Return the seeds of a list that was typed into a form. No line is taken for a file's name."""
    return list(_read_text(name, text))


def _read_file(name: str) -> Iterator[Seed]:
    if not os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111
        raise ConfigError(name, None, "no such file; for a site, write its URL with https://")
    return _read_text(name, TextLines(name))


def _read_text(name: str, text: TextLines | str) -> Iterator[Seed]:
    layout = find_layout(name, text)
    lines = islice(numbered(text), layout.first_line - 1, None)
    entries = (
        _table_entries(name, table_rows(name, lines, layout.separator), layout)
        if layout.separator
        else _list_entries(name, list_rows(lines))
    )
    found = False
    for line, address, digest in entries:
        if "\ufffd" in address or (not isinstance(text, str) and text.guessed and not address.isascii()):
            raise ConfigError(name, line, "the letters in this URL are uncertain; save the file as UTF-8")
        found = True
        yield checked_seed(name, line, address, digest)
    if not found:
        raise ConfigError(name, None, "holds no URL; put one on each line, or in a column headed `url`")


def _table_entries(name: str, rows: Iterable[Row], layout: SeedLayout) -> Iterator[Entry]:
    width = len(layout.header)
    for row in rows:
        if row.cells == layout.header:
            continue  # two lists joined end to end
        if width and any(row.cells[width:]):
            cause = f"more cells than headings; put quotes round a cell that holds {layout.separator!r}"
            raise ConfigError(name, row.line, cause)
        if address := row.cell(layout.url_column):
            yield row.line, address, row.cell(layout.digest_column)
        elif len(row.cells) != width and any("://" in cell for cell in row.cells):
            raise ConfigError(name, row.line, f"the URL is not in column {layout.url_column + 1}")


def _list_entries(name: str, rows: Iterable[Row]) -> Iterator[Entry]:
    for line, words in rows:
        if len(words) == 1 and "://" in words[0]:
            yield line, words[0], ""
        elif len(words) == 2 and DIGEST.fullmatch(words[1]):
            yield line, words[0], words[1]
        elif len(words) > 1 and not all(map(is_address, words)):
            raise ConfigError(name, line, "expected one URL; write a space as %20, and put # before a remark")
        elif not is_heading(words):
            for word in words:
                yield line, word, ""


def checked_seed(name: str, line: int, address: str, digest: str) -> Seed:
    """Return the seed on one line of a file, or raise `ConfigError` with its place."""
    found = DIGEST.fullmatch(digest) if digest else None
    if digest and not found:
        raise ConfigError(name, line, f"{_shown(digest)}: a sha256 is 64 hexadecimal digits")
    if "\t" in address or "\n" in address:  # a URL parser would drop these and join what they separate
        raise ConfigError(name, line, f"{_shown(address)}: expected one URL in the cell")
    try:
        return Seed(to_url(address), found[1].lower() if found else None)
    except InvalidURL as error:
        raise ConfigError(name, line, f"{_shown(address)}: {error}") from None


def _shown(text: str) -> str:
    """Quote a text for a message: short, and without the password, key or session id of a URL."""
    return repr(with_shown_urls(re.sub(r"//[^/]*@", "//", text[:1000]))[:100])
