"""Choose among the values that a page offers for a field, with the reader's trees.

Finders only say where a value was seen. Equal values are one candidate, and the trees weigh where it was
seen, how many places agree, and what it looks like.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from collector.extract.claims import Found
from collector.extract.embedded.source import Source, words

if TYPE_CHECKING:
    from collector.page.reader.model import Forest

Description = dict[str, float]

_MOST_CANDIDATES = 60
_FAR = 999  # blocks, for a value that the page does not show


@dataclass(frozen=True)
class Sighting:
    """One place that offers a value for a field."""

    how: str  # the kind of place
    found: list[Found]  # one for each name, if the value is a list of names

    @property
    def text(self) -> str:
        return "; ".join(str(one.value) for one in self.found)

    @property
    def block(self) -> int | None:
        return next(iter(self.found[0].blocks), None)


@dataclass(frozen=True)
class Candidate:
    """A value, as the first place that offers it gives it, and what the trees are told about it."""

    sighting: Sighting
    description: Description


def gather(
    source: Source,
    sightings: Iterable[Sighting],
    kinds: Sequence[str],
    names_around: dict[str, re.Pattern[str]],
    describe: Callable[[Source, Sighting], Description],
) -> list[Candidate]:
    """Merge sightings of the same words, and describe each value. `describe` adds what suits the field."""
    groups: dict[frozenset[str], list[Sighting]] = {}
    for sighting in sightings:
        key = frozenset(words(sighting.text))
        if key and (key in groups or len(groups) < _MOST_CANDIDATES):
            groups.setdefault(key, []).append(sighting)
    on_page = {sighting.how for group in groups.values() for sighting in group}
    page = _page(source) | {f"page has {how}": how in on_page for how in kinds} | {"candidates": len(groups)}
    address, headline = urlsplit(source.page.url), source.blocks.get(source.layout.headline or 0)
    host = (address.hostname or "").replace("-", "")
    compared = {
        "site": {word for fact in source.facts("og:site_name") for word in words(fact.text)},
        "path": set(words(address.path.replace("_", " "))),
        "headline": set(words(headline.text)) if headline else set(),
    }
    candidates = []
    for own, group in groups.items():
        hows, text = [sighting.how for sighting in group], group[0].text
        others = [(other, len(seen)) for other, seen in groups.items() if other != own]
        description = {
            **page,
            **{how: hows.count(how) for how in kinds},
            **{f"like {name}": _likeness(own, other) for name, other in compared.items()},
            **_place(source, group, names_around),
            **describe(source, group[0]),
            "sightings": len(group),
            "sightings against most": len(group) / max(map(len, groups.values())),
            "words": len(own),
            "characters": len(text),
            "is host": "".join(words(text)) in host,
            "word of host": any(len(word) > 3 and word in host for word in own),
            "part of others": sum(count for other, count in others if own < other),
            "holds others": sum(count for other, count in others if other < own),
            "like others": sum(count * _likeness(own, other) for other, count in others),
        }
        candidates.append(Candidate(group[0], description))
    return candidates


def best_of(candidates: list[Candidate], forest: Forest, least: float = 0) -> list[Found]:
    """Return the likeliest candidate's findings, or none if its chance is under `least`."""
    if not candidates:
        return []
    features = {name: [each.description[name] for each in candidates] for name in forest.features}
    chances = forest.chances(features, len(candidates))
    return candidates[chances.argmax()].sighting.found if chances.max() >= least else []


def _likeness(one: frozenset[str], other: Iterable[str]) -> float:
    other = set(other)
    return 2 * len(one & other) / (len(one) + len(other))


def _page(source: Source) -> Description:
    keys = " ".join({fact.key for fact in source.page.metadata})
    return {
        "page has headline": source.layout.headline is not None,
        "page is listing": "listing" in source.page.flags,
        **{f"page is {kind}": kind in keys for kind in ("NewsArticle", "Article", "Posting", "Product")},
    }


def _place(source: Source, group: list[Sighting], names_around: dict[str, re.Pattern[str]]) -> Description:
    """Describe the block nearest to the headline in which a value was seen."""
    shown = {sighting.block for sighting in group if sighting.block is not None}
    number = min(shown, key=lambda number: (abs(number - source.anchor), number), default=None)
    run, names = source.layout.runs[number or 0] if shown else None, ""
    if run:
        around = (run.element, *islice(run.element.iterancestors(), 3), *islice(run.element.iter("*"), 1, 6))
        names = " ".join(f"<{each.tag}> {source.layout.names.get(each, '')}" for each in around)
    return {
        "blocks": len(shown),
        "after headline": _FAR if number is None else number - source.anchor,
        "from headline": _FAR if number is None else abs(number - source.anchor),
        "after start of text": _FAR if number is None else number - source.story.start,
        "after end of text": _FAR if number is None else number - source.story.stop,
        "in text": number is not None and source.page.blocks[number].main,
        "level": run.level if run else -1,
        "linked": run.linked if run else -1,
        "block size": len(run.text) if run else -1,
        **{f"near {name}": bool(pattern.search(names)) for name, pattern in names_around.items()},
    }
