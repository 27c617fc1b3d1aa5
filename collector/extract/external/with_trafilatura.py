"""Reads an article or a document with trafilatura, through the same hook as a user's own function."""

from __future__ import annotations

import hashlib
from collections.abc import Container
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from collector.errors import MissingExtra

if TYPE_CHECKING:
    from collector.extract.external import ExtractorPage


def code_hash() -> str:
    """Return one hash of the library's Python files. Raises MissingExtra if it is not installed."""
    spec = find_spec("trafilatura")
    if spec is None or spec.origin is None:
        raise MissingExtra("trafilatura", "Reading with trafilatura")
    files = sorted(Path(spec.origin).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def read(fields: Container[str], page: ExtractorPage) -> dict[str, str | None]:
    """Return trafilatura's values for those of `fields` that it knows."""
    from trafilatura import extract_with_metadata

    found = extract_with_metadata(page.html, url=page.url, include_comments=False, output_format="txt")
    if found is None:
        return {}
    text = found.text or ""
    if text.startswith("---\n"):  # it repeats the metadata there
        text = text.partition("\n---\n")[2]
    headline = next((block.text for block in page.blocks if block.level and block.text == found.title), "")
    values = {
        "title": found.title,
        "author": _byline(found.author, page) if found.author else None,
        "date": found.date,
        "text": text.removeprefix(f"{headline}\n"),
        "markdown": text if text.startswith(headline) else f"{headline}\n{text}",
    }
    return {name: value for name, value in values.items() if name in fields}


def _byline(authors: str, page: ExtractorPage) -> str:
    """Return several authors as the page lists them. trafilatura puts semicolons between their names."""
    first, *others = authors.split("; ")
    for block in page.blocks if others else ():
        start, end = block.text.find(first), block.text.find(others[-1]) + len(others[-1])
        if 0 <= start < end - len(others[-1]) and end - start < 2 * len(authors):
            return block.text[start:end]
    return authors
