"""Recognise a listing: a page that mainly leads to other pages."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import starmap, takewhile

from lxml.html import HtmlElement

from collector.page.blocks import Metadatum
from collector.page.layout import Layout
from collector.page.reader.features import declared_kinds
from collector.page.reader.shape import MOSTLY, Shape, find_cards
from collector.urls import resolve

_OF_ONE_ENTRY = re.compile(r"itemprop\.\w*(?:Article|BlogPosting)(?:\.blogPost)?\.(?:headline|datePublished)")
_PERSON = re.compile(r"author|user|member|profile|poster|avatar|people", re.I)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_SHORTEST_STORY = 120  # characters: a news flash, or what a paywall leaves


def is_listing(
    layout: Layout, shape: Shape, picked: set[int], metadata: Sequence[Metadatum], url: str
) -> bool:
    """Return whether nearly all of a page's content is links to other pages, or cards that they head."""
    # Microdata on several articles describes a page's entries, and not the page.
    keys = [fact.key for fact in metadata if _OF_ONE_ENTRY.fullmatch(fact.key)]
    if len(keys) > len(set(keys)):
        metadata = [fact for fact in metadata if not fact.key.startswith("itemprop.")]
    declared, runs = declared_kinds(metadata), layout.runs
    story = shape.prose[[number for number in picked if not shape.in_card[number]]].sum()
    if declared["forum"] or declared["product"] or (declared["article"] and story > _SHORTEST_STORY):
        return False
    # The reader may keep a listing's blurbs and drop their links, so all that lies among them counts.
    is_apart = (shape.is_chrome | shape.lies_in("comments")).tolist()
    stretch = range(min(picked, default=0), max(picked, default=len(runs) - 1) + 1)
    if story < _SHORTEST_STORY:
        stretch = range(stretch.start, len(runs))
    content = picked | {number for number in stretch if not is_apart[number]}
    leading = {
        number
        for kind, link in layout.marked
        if kind == "link"
        for number in layout.numbers(link)
        if number in content and runs[number].linked > MOSTLY and _leads_elsewhere(link, url)
    }
    entries = []
    if not declared["article"]:
        entries = _articles(layout, shape, leading) + _dated_entries(layout, shape, url)
    if len(leading) < 3 and not entries:
        return False
    cards = [card for card in find_cards(layout, shape.prose) if not leading.isdisjoint(card)]
    listed = leading.union(*entries, *cards) & content
    own = [number for number in content - listed if number != layout.headline]
    size = sum(len(runs[number].text) for number in listed)
    return shape.prose[own].sum() < min(size / 4, 1000) and sum(len(runs[n].text) for n in own) < size


def _articles(layout: Layout, shape: Shape, leading: set[int]) -> list[range]:
    """Return the articles whose title is a link to another page."""
    runs = layout.runs
    articles = [
        numbers
        for element, numbers in layout.boxes.items()
        if element.tag == "article" or "hentry" in layout.names.get(element, "")
        if next((n for n in numbers if 0 < runs[n].level < 4 or shape.prose[n]), None) in leading
    ]
    return [] if len(articles) == 1 and layout.headline in articles[0] else articles


def _dated_entries(layout: Layout, shape: Shape, url: str) -> list[range]:
    """Return an archive's entries: like siblings, each dated and headed by a link that is no person's."""
    in_comments, alike = shape.inside["comments"], defaultdict(list)
    for element, numbers in layout.boxes.items():
        if element.tag == "div" and (name := element.get("class")):
            alike[element.getparent(), name].append((element, numbers))

    def title_of(entry: HtmlElement, numbers: range) -> str | None:
        link = next((each for each in entry.iter("a") if layout.size(each)), None)
        if link is None or in_comments[numbers[0]] or not _leads_elsewhere(link, url):
            return None
        around = (link, *takewhile(lambda each: each is not entry, link.iterancestors()))
        if any(_PERSON.search(f"{layout.names.get(each, '')} {each.get('href', '')}") for each in around):
            return None
        is_dated = any(e.tag == "time" or "date" in layout.names.get(e, "") for e in entry.iter("*"))
        is_dated |= any(shape.inside["byline"][n] and _YEAR.search(layout.runs[n].text) for n in numbers[1:3])
        title, opening = layout.text(link), layout.runs[numbers[0]].text
        is_headed = opening.startswith(title) or (opening.endswith(title) and len(opening) < len(title) + 40)
        return title if is_dated and is_headed else None

    def are_entries(some: list[tuple[HtmlElement, range]]) -> bool:
        titles = list(takewhile(bool, starmap(title_of, some)))
        return len(set(titles)) == len(some) and any(" " in str(title) for title in titles)

    return [numbers for some in alike.values() if len(some) > 2 and are_entries(some) for _, numbers in some]


def _leads_elsewhere(link: HtmlElement, url: str) -> bool:
    target = link.get("href", "#")
    return not target.startswith("#") and resolve(url, target) != url
