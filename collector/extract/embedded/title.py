"""Finds a page's title, among its headings and the titles in its markup."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from collector.extract.claims import Found
from collector.extract.embedded.ranking import Candidate, Description, Sighting, best_of, gather
from collector.extract.embedded.source import Source, found_in_markup, found_in_text, once_per_page, words
from collector.page.headline import SEPARATOR, TITLE_KEYS, without_site

_STATED = {
    "citation": r"citation_title|dc\.title",
    "json-ld": r"json-ld\.\w+\.headline",
    "og": r"og:title",
    "twitter": r"twitter:title",
    "title": r"title",
    "itemprop": r"itemprop\.(?:\w+\.)?headline",
    "name": r"json-ld\.(?:Product|Recipe|WebPage|\w*Article|\w*Posting)\.name",
}
_KINDS = (
    *("headline", "heading", "in headline", "rest of headline", "part"),
    *_STATED,
    *(f"{name} without site" for name in _STATED),
)
_NAMES_AROUND = {
    name: re.compile(pattern, re.I)
    for name, pattern in {
        "header": "<header>",
        "title": "title|headline",
        "logo": "logo|brand|site",
        "article": "entry|post|article",
        "link": "<a>|<li>|crumb",
        "kicker": "kicker|sub|over",
    }.items()
}
_LONGEST = 300


@once_per_page
def find_title(source: Source) -> Found | None:
    """Return the likeliest title. A file that is no web page has its headline, or else the one it states."""
    from collector.page.reader.model import load_model  # it loads numpy, which most commands can do without

    if source.format == "html":
        return next(iter(best_of(title_candidates(source), load_model().title)), None)
    if (headline := source.layout.headline) in source.blocks:
        return found_in_text(headline, source.blocks[headline].text)
    for fact in source.facts(*TITLE_KEYS):
        return found_in_markup(fact, without_site(fact.text, [], source.page.url))
    first = next(iter(source.blocks.values()), None)
    if first and source.format != "json" and _reads_as_title(first.text):
        return found_in_text(first.number, first.text)
    return None


def _reads_as_title(line: str) -> bool:
    return len(line) <= 120 and not line.endswith((".", ",", ";", ":", "。"))


def title_candidates(source: Source) -> list[Candidate]:
    """Return every title that the page offers. What it shows comes first, so that it is what is cited."""
    return gather(source, [*_shown(source), *_stated(source)], _KINDS, _NAMES_AROUND, _describe)


def _shown(source: Source) -> Iterator[Sighting]:
    layout = source.layout
    if (headline := layout.headline) in source.blocks:
        whole = source.blocks[headline].text
        yield Sighting("headline", [found_in_text(headline, whole)])
        # A heading may also hold a kicker or a date, in an element beside the title proper.
        for child in islice(layout.runs[headline].element.iterdescendants("*"), 6):
            if (part := layout.text(child)) and part != whole and part in whole:
                rest = whole.removeprefix(part).removesuffix(part).strip()
                for how, text in (("in headline", part), ("rest of headline", rest)):
                    if len(whole) / 3 < len(text) < len(whole):
                        yield Sighting(how, [found_in_text(headline, text)])
    elif any(source.facts(*TITLE_KEYS)):
        return  # its headings were found to be logos or sections
    for level, most in ((1, 5), (2, 0 if headline is None else 2)):
        headings = (block for block in source.blocks.values() if block.level == level)
        for block in islice(headings, most):
            if block.number != headline and len(block.text) <= _LONGEST:
                yield Sighting("heading", [found_in_text(block.number, block.text)])


def _stated(source: Source) -> Iterator[Sighting]:
    sites = [fact.text for fact in source.facts("og:site_name")]
    for name, key in _STATED.items():
        for fact in islice(source.facts(key), 2):
            cut = without_site(fact.text, sites, source.page.url)
            yield Sighting(f"{name} without site", [found_in_markup(fact, cut)])
            yield Sighting(name, [found_in_markup(fact)])
            if separators := list(SEPARATOR.finditer(fact.text)):
                for part in dict.fromkeys(fact.text[: separators[end].start()] for end in (0, -1)):
                    yield Sighting("part", [found_in_markup(fact, part.strip())])


def _describe(source: Source, sighting: Sighting) -> Description:
    headline = source.blocks.get(-1 if source.layout.headline is None else source.layout.headline)
    return {
        "has separator": bool(SEPARATOR.search(sighting.text)),
        "has colon": ":" in sighting.text,
        "words beyond headline": len(words(sighting.text)) - len(words(headline.text if headline else "")),
    }
