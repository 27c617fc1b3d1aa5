"""Finds a listing's rows that are no records, by how they differ from the other rows of their page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from collector import urls
from collector.extract.learning.locating import Finder, label_key
from collector.page.sponsored import is_disclosure

RowKind = Literal["heading", "unusual"]

_USUAL = 0.65  # of the rows
_RARE = 0.25
_STRESS = ("th", "thead", "b", "strong")
_ADVERT = re.compile(r"(?<![a-z])(?:ads?|adclick|advert\w*|sponsored|affiliate)(?![a-z])", re.I)
_PROMOTION = re.compile(r"(?<![a-z])(?:promo\w*|banner)(?![a-z])", re.I)  # within a row, it may be a sale
_DIGIT = re.compile(r"\d")


def unusual_rows(
    finder: Finder, rows: dict[int, dict[str, str]], fields: Collection[str]
) -> dict[int, RowKind]:
    """Return the rows that are headings or look unusual, by index.

    `rows` has each record's values as text. Only a heading is certain enough to be left out.
    """
    filled = _usual(rows.values())
    figures = _usual([name for name in row if _DIGIT.search(row[name])] for row in rows.values())
    traits = {record: set(_traits(finder, record)) for record in rows}
    counts = Counter(each for has in traits.values() for each in has)
    usual = _usual(traits.values())
    names = set(map(label_key, fields))
    found: dict[int, RowKind] = {}
    for record, row in rows.items():
        has = traits[record]
        own = {each for each in has if counts[each] <= max(1, _RARE * len(rows)) and each not in usual}
        missing = filled - row.keys()
        wordy = {name for name in figures & row.keys() if not _DIGIT.search(row[name])}
        lacks = usual - has
        strong_signs = [any(label_key(text) in names for text in row.values()), "stressed" in has - usual]
        weak_signs = ["first" in has, "digits" in lacks, "first" in has and bool(wordy or "link" in lacks)]
        heading_signs = 0 if "digits" in has else sum(strong_signs) + sum(weak_signs)
        if heading_signs > 2 or (heading_signs == 2 and any(strong_signs)):
            found[record] = "heading"
        elif (
            heading_signs == 2
            or not {"advert", "advert label"}.isdisjoint(has - usual)
            or ("leads away" in own and "leads on" in usual)
            or len(wordy) * 2 > len(figures)
            or (missing and 2 * len(missing) >= len(fields))
            or (missing and any(each.startswith("cells") for each in own))
        ):
            found[record] = "unusual"
    return found


def _usual(rows: Iterable[Iterable[str]]) -> set[str]:
    """Return the traits that most of the rows have."""
    listed = list(rows)
    counts = Counter(each for row in listed for each in row)
    return {each for each, count in counts.items() if count >= _USUAL * len(listed)}


def _traits(finder: Finder, record: int) -> Iterator[str]:
    """Yield the traits of a row's markup, such as `link` or `cells 3`."""
    nodes = finder.text_nodes(finder.records[record])
    holders = (finder.layout.holder(at, at + 1) for at in nodes)
    if all(each.tag in _STRESS or next(each.iterancestors(*_STRESS), None) is not None for each in holders):
        yield "stressed"
    if any(_DIGIT.search(finder.layout.parts[at]) for at in nodes):
        yield "digits"
    if finder.tops:
        top = finder.tops[record]
        yield f"cells {len(top.findall('td'))}"
        if top.tag == "tr" and next(top.itersiblings("tr", preceding=True), None) is None:
            yield "first"
        if top.find(".//a[@href]") is not None:
            yield "link"
        yield from _advert_signs(finder, record)
    if any(is_disclosure(finder.layout.parts[at]) for at in nodes):
        yield "advert label"


def _advert_signs(finder: Finder, record: int) -> Iterator[str]:
    """Yield what may mark a row as paid for, though it is built like the others: its names and its links."""
    here, top, hosts = finder.source.page.url, finder.tops[record], set()
    for element, _ in finder.within("*", record):
        names = [element.get(name, "") for name in ("class", "id", "rel")]
        names += (name for name in element.attrib if name.startswith("data-"))
        if element.tag == "a" and (link := urls.resolve(here, element.get("href", ""))):
            parts = urls.split(link)
            hosts.add(parts.host.removeprefix("www."))
            names += [each for each in parts.target.partition("?")[0].split("/")[:-1] if each.isalpha()]
        if _ADVERT.search(named := " ".join(names)) or (element is top and _PROMOTION.search(named)):
            yield "advert"
    if hosts:
        yield "leads on" if urls.split(here).host.removeprefix("www.") in hosts else "leads away"
