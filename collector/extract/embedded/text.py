"""Finds a page's text, with or without the lines that only give title, author and date."""

from __future__ import annotations

from dataclasses import replace

from collector.extract.claims import Found
from collector.extract.embedded.author import find_authors
from collector.extract.embedded.selectors import copy_blocks
from collector.extract.embedded.source import Source, words
from collector.extract.embedded.title import find_title
from collector.page.blocks import NO_CONTENT
from collector.page.locales.dates import dates_in

_OPENING = 4  # blocks
_LONGEST_BYLINE = 150
_WORDS_AROUND = 4  # such as "By", "Published on" or a time of day


def find_document(source: Source) -> Found | None:
    """Return the headline and all the content, as one value."""
    if not NO_CONTENT.isdisjoint(source.page.flags):
        return None
    headline = source.layout.headline if source.format == "html" else None
    numbers = [number for number, block in source.blocks.items() if block.content and number != headline]
    if headline in source.blocks:
        numbers.insert(0, headline)
    return replace(copy_blocks(source, numbers), confidence=source.content_confidence) if numbers else None


def find_text(source: Source) -> Found | None:
    """Return the main text, without the headline and any byline."""
    if not NO_CONTENT.isdisjoint(source.page.flags):
        return None
    title = find_title(source)
    headline = {source.layout.headline, *(title.blocks if title else ())}
    numbers = [number for number, block in source.blocks.items() if block.main and number not in headline]
    short = [number for number in numbers[:_OPENING] if len(source.blocks[number].text) <= _LONGEST_BYLINE]
    names = [author.value for author in find_authors(source)] if short else []
    bylines = {number for number in short if _is_byline(source, source.blocks[number].text, names)}
    body = [number for number in numbers if number not in bylines]
    return replace(copy_blocks(source, body), confidence=source.confidence) if body else None


def _is_byline(source: Source, text: str, names: list[str]) -> bool:
    rest, days = text, dates_in(text, source.conventions)
    for part in [*names, *(text[day.start : day.end] for day in days)]:
        rest = rest.replace(part, " ")
    left = len(words(rest))
    return rest != text and left <= (2 if text.endswith((".", "!", "?")) else _WORDS_AROUND)
