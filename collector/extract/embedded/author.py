"""Finds who a page says wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from lxml.html import HtmlElement

from collector.extract.claims import Found
from collector.extract.embedded.credits import (
    is_at_an_end,
    is_at_the_top,
    is_example,
    is_of_another,
    is_one_piece,
)
from collector.extract.embedded.names import BYLINE, joins, names_in, unspaced_names
from collector.extract.embedded.ranking import Candidate, Description, Sighting, best_of, gather
from collector.extract.embedded.source import Source, found_in_markup, found_in_text, once_per_page, words
from collector.page.blocks import Block, Metadatum
from collector.page.characters import Cues
from collector.page.locales.dates import dates_in

_STATED = {
    "citation": r"citation_author",
    "article's": r"json-ld\.\w*(?:Article|Posting|Report|Recipe)\.(?:author|creator)(?:\.name)?",
    "json-ld": r"json-ld\.(?!Comment|Review|Book|Product|Video|Image|WebSite)\w+(?:\.mainEntity)?\.(?:author"
    r"|creator)(?:\.name)?",
    "itemprop": r"itemprop(?:\.(?!Comment|Review|UserComments|Book|Product|Image|Video)\w+)?(?:\.blogPost)?"
    r"\.author(?:\.name)?",
    "meta": r"authors?|pdf\.author",
    "other meta": r"(?:og:)?article:author(?:_name)?|dc(?:terms)?\.creator|byl"
    r"|(?:parsely-|sailthru\.|og:)author",
}
_KINDS = (*_STATED, "twitter", "marked", "credited", "beside the date", "completed")
_OF_ANY_PAGE = ("json-ld", "meta", "other meta", "twitter")
_NAMES_AROUND = {
    name: re.compile(pattern, re.I)
    for name, pattern in {
        "author": "auth?or|auteur",
        "byline": "by-?_?line",
        "name": "name",
        "details": "meta|info",
        "biography": "bio|box|about",
        "topic": "categor|tag|topic|crumb",
        "sharing": "share|social",
        "user": "user|member|profile",
        "date": "date|time",
        "reviewer": "review|edit",
        "item": "<li>",
    }.items()
}
_AUTHOR_CUES = Cues("auth|auto|aute|by|writer|verfasser")
_AUTHOR_NAME = re.compile(
    r"author(?!it|iz|is|ing)|(?<![a-z])autor(?!i[sz]|un|e[flps])|by-?_?line|auteur|(?<![a-z])writer|verfasser"
    r"|posted-?_?by",
    re.I,
)
_AUTHOR_WORD = re.compile(r"auth?or|writer", re.I)
_CAPTION = re.compile(r"caption|credit|photo|copyright|quote|tweet|testimonial|(?<!p)review", re.I)
_PROFILE = re.compile(r"/(?:authors?|autor(?:en|es|e|in)?|auteurs?)/.", re.I)
_USER = re.compile(r"[/?](?:u|users?|members?|profiles?|people|staff)\b|/@", re.I)
_ORGANISATION = re.compile(
    r"news|press|blog|release|report|meldung|mitteilung|aktuell|allgemein|redakt|rédaction|redac|staff|team\b|desk\b"
    r"|editorial|agenc|online|media\b|verlag|\b(?:gmbh|ltd|inc|llc)\b|\w\.[a-z]{2,}$",
    re.I,
)
_NAME = re.compile(r"(?:[^\W\d_][\w'’.-]* ){1,2}[^\W\d_][\w'’-]+")
_ADDRESS = re.compile(r"(?:(?:https?:)?//(?P<host>[^/?#]*))?(?P<path>.*)")
_NEAR = 12  # blocks from the headline
LEAST_CHANCE = 0.25  # under which a page is taken to name no author


@once_per_page
def find_authors(source: Source) -> list[Found]:
    """Return one finding for each author, all from the same place."""
    from collector.page.reader.model import load_model  # it loads numpy, which most commands can do without

    return best_of(author_candidates(source), load_model().author, LEAST_CHANCE)


def author_candidates(source: Source) -> list[Candidate]:
    """Return every list of names that the page offers as its authors."""
    seen = [Sighting(how, _stated(source, key)) for how, key in _STATED.items()]
    if any(BYLINE.fullmatch(label.text) for label in source.facts("twitter:label1")):
        seen.append(Sighting("twitter", _stated(source, "twitter:data1")))
    if is_one_piece(source):
        seen += [Sighting("marked", found) for found in _marked(source)]
        seen += [Sighting("credited", found) for found in _credited(source)]
        seen.append(Sighting("beside the date", _beside_the_date(source)))
    # A site that puts its own name in the markup of every page has not said who wrote one.
    seen = [
        sighting
        for sighting in seen
        if sighting.found
        if sighting.how not in _OF_ANY_PAGE or not _is_site(source, sighting.found[0].value)
    ]
    # Of places that give the same words, the one that tells most names apart is cited.
    seen.sort(key=lambda sighting: -len(sighting.found))
    for place, sighting in enumerate(list(seen)):
        found, block = sighting.found, sighting.block
        line = _mention(source, found[0].value) if block is None else source.blocks[block]
        if line and (longer := _completed(source, found, line)) is not found:
            seen[place] = Sighting(sighting.how, longer)
            seen.append(Sighting("completed", longer))
    return gather(source, seen, _KINDS, _NAMES_AROUND, _describe)


def _describe(source: Source, sighting: Sighting) -> Description:
    first, block = sighting.found[0].value, sighting.block
    return {
        "names": len(sighting.found),
        "words in a name": len(first.split()),
        "capitalised": first.istitle(),
        "capitals": first.isupper(),
        "small letters": first.islower(),
        "has digit": any(map(str.isdigit, first)),
        "is person": _is_person(source, first),
        "is site": _is_site(source, first),
        "by the headline": _mention(source, first) is not None,
        "nearness": -1 if block is None else _nearness(source, block),
    }


@once_per_page
def _site_names(source: Source) -> set[str]:
    """Return the site's own names, each without spaces and as its initials."""
    names = [words(fact.text) for fact in source.facts(r"og:site_name|.*publisher\.name")]
    initials = ("".join(word[0] for word in name) for name in names if len(name) > 2)
    return {*map("".join, names), *initials}


def _is_site(source: Source, name: str) -> bool:
    return "".join(words(name)) in _site_names(source)


def _is_person(source: Source, name: str) -> bool:
    host = urlsplit(source.page.url).hostname or ""
    is_domain = len(words(name)) == 1 and words(name)[0] in host.split(".")
    return not (is_domain or _is_site(source, name) or _ORGANISATION.search(name))


def _mention(source: Source, name: str) -> Block | None:
    """Return a block that has the name near the headline, and not in a menu above it."""
    nearby = (source.blocks.get(n) for n in range(source.anchor - _NEAR, source.anchor + _NEAR))
    own = (block for block in nearby if block and (block.number > source.anchor or block.kind != "item"))
    return next((block for block in own if name.casefold() in block.text.casefold()), None)


def _completed(source: Source, authors: list[Found], line: Block) -> list[Found]:
    """Add the other names in a byline, since markup or a link often has only one of them."""
    if len(line.text) > 200 or not BYLINE.search(line.text):
        return authors
    names = names_in(line.text, source.conventions, cased=True)
    known = {author.value.casefold() for author in authors}
    others = [name for name in names if name.casefold() not in known]
    # After a comma alone may come a job or a place. "And" joins only authors.
    is_list = len(names) > 1 and f", {names[-1]}" not in line.text
    if is_list and known < set(map(str.casefold, names)) and all(_is_person(source, name) for name in others):
        return [found_in_text(line.number, line.text, name) for name in names]
    return authors


def find_byline(source: Source) -> Found | None:
    return as_byline(source, find_authors(source))


def as_byline(source: Source, authors: list[Found]) -> Found | None:
    """Join all the authors into one value."""
    if len(authors) < 2:
        return next(iter(authors), None)
    names = [author.value for author in authors]
    if len({author.quote for author in authors}) == 1:
        return replace(authors[0], value=_stretch(authors[0].quote, names) or names[0])
    if len({author.blocks for author in authors}) == 1 and authors[0].blocks:
        line = source.blocks[authors[0].blocks[0]].text
        if (stretch := _stretch(line, names)) and joins(source.conventions).search(stretch):
            return found_in_text(authors[0].blocks[0], stretch)
    # Markup names them one at a time. A value has one quote, so they are listed as one fact.
    together = Metadatum(authors[0].metadata_key or "author", "; ".join(names))
    source.cited[together] = None
    return found_in_markup(together)


def _stretch(text: str, names: list[str]) -> str | None:
    starts = [text.find(name) for name in names]
    if min(starts) < 0:
        return None
    stretch = text[min(starts) : max(start + len(name) for start, name in zip(starts, names, strict=True))]
    return stretch if len(stretch) <= sum(len(name) + 25 for name in names) else None


def _stated(source: Source, key: str) -> list[Found]:
    """Return the names under the first metadata key that has any."""
    conventions = source.conventions
    found: dict[str, Found] = {}
    for fact in source.facts(key):
        if not found or fact.key == next(iter(found.values())).metadata_key:
            for name in names_in(fact.text, conventions, inverted=fact.key.startswith(("citation", "dc"))):
                if not (fact.key.startswith("itemprop") and _is_only_in_captions(source, name)):
                    found.setdefault(name, found_in_markup(fact, name))
    return list(found.values())


def _is_only_in_captions(source: Source, name: str) -> bool:
    holders = [source.layout.runs[n].element for n, block in source.blocks.items() if name in block.text]
    return bool(holders) and all(source.lies_in(holder, _CAPTION, 2) for holder in holders)


def _nearness(source: Source, number: int) -> float:
    if is_at_the_top(source, number, _NEAR):
        return 3 - abs(number - source.anchor) / _NEAR
    return 1 if is_at_an_end(source, number) else -0.5


def _is_own(source: Source, element: HtmlElement, number: int, name: str) -> bool:
    return not (
        is_example(source, number, name)
        or source.lies_in(element, _CAPTION, 3)
        or is_of_another(source, element)
    )


def _marked(source: Source) -> Iterator[list[Found]]:
    """Yield names from links to an author's page, and from elements that are called an author's."""
    layout, conventions = source.layout, source.conventions
    links = [
        a for a in layout.root.iter("a") if "author" in a.get("rel", "") or _PROFILE.search(a.get("href", ""))
    ]
    linked = {layout.text(link) for link in links}
    # Elements alike in one block, or in blocks that follow each other, are a list of authors.
    lists: dict[tuple[object, str], list[list[Found]]] = {}
    for element in dict.fromkeys([*links, *source.named(_AUTHOR_CUES, _AUTHOR_NAME, 4)]):
        for number, text in source.pieces(element)[:2]:
            names = names_in(text[:300], conventions, cased=element.tag not in ("a", "span"))
            if not names or number == source.anchor or _is_misnamed(element, text):
                continue
            if _is_own(source, element, number, names[0]):
                alike = lists.setdefault((element.tag, element.get("class", "")), [])
                if not alike or not 0 <= number - alike[-1][-1].blocks[0] <= 1:
                    alike.append([])
                known = {found.value for found in alike[-1]}
                alike[-1] += [found_in_text(number, text, name) for name in names if name not in known]
            break
    for found in (found for alike in lists.values() for found in alike):
        people = [one for one in found[1:] if " " in one.value and _is_person(source, one.value)]
        in_one = len({one.quote for one in found}) == 1
        nearness = _nearness(source, found[0].blocks[0])
        # Away from the headline, a lone word in a box about the author is more often a button's.
        if nearness > 1 or " " in found[0].value or found[0].value in linked:
            yield found if in_one else [found[0], *people]


def _is_misnamed(element: HtmlElement, text: str) -> bool:
    """Return whether an element only seems to name an author.

    An id made from a heading's words says nothing, nor does a link to "Twitter" or to the home page.
    """
    if _AUTHOR_NAME.search(element.get("id", "")) and _AUTHOR_WORD.search(text) and not BYLINE.match(text):
        return True
    for link in element.iter("a"):
        if link.text_content().strip() == text and (address := _ADDRESS.match(link.get("href", ""))):
            return text.casefold() in (address["host"] or "").split(".") or (
                " " not in text and address["path"] == "/"
            )
    return False


def _credited(source: Source) -> Iterator[list[Found]]:
    """Yield names that follow a "by" or a label, near the headline or at an end of the story."""
    around = (source.anchor, source.story.start, source.story.stop)
    nearby = {number for at in around for number in range(at - _NEAR, at + _NEAR + 1)}
    for number in sorted(nearby & source.blocks.keys()):
        block, element = source.blocks[number], source.layout.runs[number].element
        nearness = _nearness(source, number)
        if len(block.text) > 200 or nearness < 0 or number == source.anchor:
            continue
        if byline := BYLINE.search(block.text):
            number, rest, names = _after(source, number, byline)
        else:
            rest, is_line = block.text, len(block.text) < 60 and "。" not in block.text
            names = unspaced_names(rest) if is_line else []
        if names and _is_own(source, element, number, names[0]):
            yield [found_in_text(number, rest, name) for name in names]


def _after(source: Source, number: int, byline: re.Match[str]) -> tuple[int, str, list[str]]:
    """Return the block, the words and the names that follow a "by"."""
    block, conventions = source.blocks[number], source.conventions
    rest = block.text[byline.end() :].lstrip()
    if not rest and number + 1 in source.blocks and not block.cells:
        number, rest = number + 1, source.blocks[number + 1].text[:200]
    # Where the name is a link or is set in bold, that says where it ends.
    children = source.layout.runs[number].element.iterdescendants("a", "b", "strong")
    inner = next(
        (text for child in children for _, text in source.pieces(child) if rest.startswith(text)), ""
    )
    whole, rest = rest, rest if not inner or joins(conventions).match(rest, len(inner)) else inner
    names = names_in(rest, conventions)
    if not names:
        return number, rest, []
    # A bare "by" also opens sentences and headings: "By default", "By Reference", "By Monday, all was done."
    dated = len(block.text) <= 120 and bool(dates_in(block.text, conventions))
    after = whole.partition(names[-1])[2]
    other_words = len(after.split()) + len(block.text[: byline.start()].split())
    is_sentence = block.text.endswith((".", ":")) and other_words > 2 and not dated
    is_section = bool(block.level) and abs(block.number - source.anchor) > 2
    if not byline["plainly"] and (
        is_sentence or is_section or (block.main and block.kind in ("item", "row") and not dated)
    ):
        return number, rest, []
    if " " not in names[0] and (byline["plainly"] or dated or (inner and not after[:2].strip().isalpha())):
        return number, rest, names  # a user's name, which may be in small letters
    names = names_in(rest, conventions, cased=True)
    is_name = names and (" " in names[0] or names[0].isupper() or not names[0].isascii())
    return number, rest, names if is_name else []


def _beside_the_date(source: Source) -> list[Found]:
    """Find a name with no "by", in or next to a dateline under the headline: `Ada Marsh | 3 May 2021`."""
    layout, conventions = source.layout, source.conventions
    lines = [source.blocks[n] for n in range(source.anchor + 1, source.anchor + 5) if n in source.blocks]
    short = [block for block in lines if len(block.text) < 100 and block.kind in ("paragraph", "item")]
    dated = {block.number for block in short if dates_in(block.text, conventions)}
    for block in sorted(short, key=lambda block: block.number not in dated) if dated else ():
        run = layout.runs[block.number]
        users = [layout.text(link) for link in run.element.iter("a") if _USER.search(link.get("href", ""))]
        if block.number in dated:
            spans = (layout.text(span) for span in run.element.iterchildren("span", "b") if not len(span))
            parts = [*re.split(r" ?[|•·・\n] ?", block.text), *spans, *users]
        else:  # a link by itself is as likely a section's name
            is_next = dated & {block.number - 1, block.number + 1}
            parts = [block.text] if is_next and (users or not run.linked) else []
        for part in parts:
            if part not in block.text or not (part in users or _NAME.fullmatch(part)):
                continue
            is_name = names_in(part, conventions, cased=part not in users) == [part]
            if is_name and _is_person(source, part) and _is_own(source, run.element, block.number, part):
                return [found_in_text(block.number, part)]
    return []
