"""Tells a page's template by its structure. A feature is a kind of element in a kind of parent."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from lxml.html import HtmlElement

from collector.config.learned_rules import Template
from collector.errors import UnreadablePage
from collector.page.characters import tidy
from collector.page.parse import Parsed

Features = frozenset[str]

# A name with a long number is one page's own, or changes with every build of the site.
STEADY_NAME = re.compile(r"(?!.*\d.*\d.*\d)[A-Za-z_][A-Za-z0-9_-]{0,59}")
_NAMED = re.compile("[.#:]")
_NUMBER = re.compile(r"\d+")
_UNSEEN = frozenset({"script", "style", "link", "meta", "path", "br", "noscript"})
_LABELS = frozenset({"th", "dt"})
_LABEL = re.compile(r"(?!.*: \S)(?!\W*\d).{0,30}")  # not one that holds a value, as "Author: Ada" does
_HALF = 0.5
_NEARLY_ALL = 0.8
_MOST_FEATURES = 16
_MOST_NEW_NAMES = 1  # such as that of "No comments yet"


def features_of(parsed: Parsed) -> Features:
    """Return the features of a page's elements, and the labels of its tables and definition lists."""
    if parsed.format is None:
        raise UnreadablePage("unsupported-type", parsed.document.media_type or "no Content-Type was sent")
    found, names = set(), {}
    for element in parsed.root.iter("*"):
        if element.tag not in _UNSEEN:
            names[element] = name = _name(element)
            found.add(f"{names.get(element.getparent(), '')} > {name}")
            if element.tag in _LABELS and _LABEL.fullmatch(text := tidy(element.text_content())):
                found.add(f"{element.tag}: {text}")
    return frozenset(found)


def feature(element: HtmlElement) -> str:
    parent = element.getparent()
    return f"{'' if parent is None else _name(parent)} > {_name(element)}"


def _name(element: HtmlElement) -> str:
    if classes := element.get("class"):
        first = next(iter(classes.split(None, 1)), "")
        return f"{element.tag}.{first}" if STEADY_NAME.fullmatch(first) else str(element.tag)
    name = element.get("id") if element.tag in ("div", "table", "ul") else None
    return f"{element.tag}#{name}" if name and STEADY_NAME.fullmatch(name) else str(element.tag)


def likeness(one: Features, other: Features) -> float:
    """Return the Jaccard similarity of two sets of features."""
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)


def share(wanted: Collection[str], features: Features) -> float:
    """Return the fraction of the wanted features that a page has."""
    return sum(each in features for each in wanted) / len(wanted) if wanted else 1.0


def template_of(features: Features, templates: Sequence[Template]) -> int | None:
    """Return the index of the template that fits a page best, or None if none fits."""
    shares = [(share(each.frame, features), share(each.landmarks, features)) for each in templates]
    fitting = [index for index, (frame, marks) in enumerate(shares) if frame >= _HALF and marks > _HALF]
    fitting = fitting or [
        index
        for index, each in enumerate(templates)
        if shares[index][0] >= _HALF and _has_nothing_new(features, each)
    ]
    return max(fitting, key=lambda index: sum(shares[index]), default=None)


def _has_nothing_new(features: Features, template: Template) -> bool:
    """Return whether a page has hardly any class or id that the template's pages lacked.

    A post with no comments lacks the landmarks too. Unlike a new design, it has none in their place.
    """
    known = template.names.split()
    return bool(known) and len(named_elements(features).difference(known)) <= _MOST_NEW_NAMES


def named_elements(features: Iterable[str]) -> set[str]:
    """Return the features' elements that have a class or an id, without their numbers."""
    elements = (each.rpartition(" > ")[2] for each in features if not each.startswith(("th: ", "dt: ")))
    return {_NUMBER.sub("", each) for each in elements if _NAMED.search(each)}


def distinctive_features(
    candidates: Iterable[str], members: Sequence[Features], others: Sequence[Features]
) -> tuple[str, ...]:
    """Return the features that nearly all members have, and that best tell them from other pages."""
    inside = Counter(each for page in members for each in page)
    common = {each for each in candidates if inside[each] >= _NEARLY_ALL * len(members)}
    outside = Counter(each for page in others for each in common & page)
    # The checksum spreads equals over the page, where the alphabet would take them from one corner.
    ranked = sorted(
        common,
        key=lambda each: (outside[each], -inside[each], not _NAMED.search(each), zlib.crc32(each.encode())),
    )
    rare = [each for each in ranked if outside[each] <= len(others) / 2]
    return tuple(sorted((rare or ranked)[:_MOST_FEATURES]))
