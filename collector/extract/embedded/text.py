"""Finds a page's title, and its text with or without the lines that only give title, author and date."""

from __future__ import annotations

from collector.extract.claims import Found
from collector.extract.embedded.author import find_authors
from collector.extract.embedded.selectors import copy_blocks
from collector.extract.embedded.source import Source, found_in_markup, found_in_text, words
from collector.page.blocks import NO_CONTENT
from collector.page.headline import TITLE_KEYS, without_site
from collector.page.locales.dates import dates_in

_OPENING = 4  # blocks
_LONGEST_BYLINE = 150
_WORDS_AROUND = 4  # such as "By", "Published on" or a time of day


def find_title(source: Source) -> Found | None:
    """Return the headline, or else the title in the markup without the site's name."""
    headline = source.layout.headline
    sites = [fact.text for fact in source.facts("og:site_name")]
    if headline in source.blocks:
        whole = source.blocks[headline].text
        # A heading may also hold a kicker or a date, in an element beside the title proper.
        stated = [
            words(without_site(fact.text, sites, source.page.url)) for fact in source.facts(*TITLE_KEYS)
        ]
        parts = (source.layout.text(child) for child in source.layout.runs[headline].element)
        proper = (
            part for part in parts if words(part) in stated and len(whole) / 2 < len(part) and part in whole
        )
        return found_in_text(headline, whole if words(whole) in stated else next(proper, whole))
    for fact in source.facts(*TITLE_KEYS):
        return found_in_markup(fact, without_site(fact.text, sites, source.page.url))
    first = next(iter(source.blocks.values()), None)
    if first and source.format in ("text", "pdf", "markdown") and _reads_as_title(first.text):
        return found_in_text(first.number, first.text)
    return None


def _reads_as_title(line: str) -> bool:
    return len(line) <= 120 and not line.endswith((".", ",", ";", ":", "。"))


def find_document(source: Source) -> Found | None:
    """Return the headline and all the content, as one value."""
    if not NO_CONTENT.isdisjoint(source.page.flags):
        return None
    headline = source.layout.headline if source.format == "html" else None
    numbers = [number for number, block in source.blocks.items() if block.content and number != headline]
    if headline in source.blocks:
        numbers.insert(0, headline)
    return copy_blocks(source, numbers) if numbers else None


def find_text(source: Source) -> Found | None:
    """Return the main text, without the headline and any byline."""
    if not NO_CONTENT.isdisjoint(source.page.flags):
        return None
    title = find_title(source)
    headline = title.blocks if title else ()
    numbers = [number for number, block in source.blocks.items() if block.main and number not in headline]
    short = [number for number in numbers[:_OPENING] if len(source.blocks[number].text) <= _LONGEST_BYLINE]
    names = [author.value for author in find_authors(source)] if short else []
    bylines = {number for number in short if _is_byline(source, source.blocks[number].text, names)}
    body = [number for number in numbers if number not in bylines]
    return copy_blocks(source, body) if body else None


def _is_byline(source: Source, text: str, names: list[str]) -> bool:
    rest, days = text, dates_in(text, source.conventions)
    for part in [*names, *(text[day.start : day.end] for day in days)]:
        rest = rest.replace(part, " ")
    left = len(words(rest))
    return rest != text and left <= (2 if text.endswith((".", "!", "?")) else _WORDS_AROUND)
