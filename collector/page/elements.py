"""Pick out the elements that a scan needs, from a page's tree or, faster, straight from its text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from lxml import etree

if TYPE_CHECKING:
    from frostwork import Page

ROUTES_HAVE_ANCHORS = "data-collector-anchors"  # our browser saw that `#/guide?id=x` names a heading

Attributes = Mapping[str, str | None] | etree._Element
Element = tuple[str, Attributes, str]  # with its tag, and with its text if it is a script

_ANCHORS, _FRAMES = ("a", "area"), ("frame", "iframe")
_OF_LINKS = ("href", "rel", "itemprop", "type")
_TELLING = {
    "link": _OF_LINKS,
    **{f"{tag}{told}": _OF_LINKS for tag in _ANCHORS for told in ("[rel]", "[itemprop]:not([rel])")},
    "meta": ("content", "name", "http-equiv", "property", "itemprop"),
    "script[type*='+']": ("type",),
    "base": ("href",),
}
_NEEDS_TREE = (
    "[itemprop*=isAccessibleForFree]::attr(itemprop), [property*=isAccessibleForFree]::attr(property), "
    f"html::attr({ROUTES_HAVE_ANCHORS})"
)


@dataclass(slots=True)
class Elements:
    """A page's link targets, and the elements that say something about its use."""

    targets: list[str] = field(default_factory=list)  # of every link and frame, as written and in order
    telling: list[Element] = field(default_factory=list)  # those that say more than where they lead


def from_tree(root: etree._Element) -> Elements:
    """Pick the elements out of a parsed page."""
    found = Elements()
    for element in root.iter(*_ANCHORS, *_FRAMES, "link", "meta", "script", "base"):
        tag = element.tag
        if tag in _FRAMES:
            found.targets += filter(None, [element.get("src")])
            continue
        if tag not in ("meta", "script", "base") and (target := element.get("href")) is not None:
            found.targets.append(target)
        if tag not in _ANCHORS or element.get("rel") is not None or element.get("itemprop") is not None:
            found.telling.append((tag, element, (element.text or "") if tag == "script" else ""))
    return found


def from_text(utf8: bytes) -> Elements | None:
    """Pick the elements out without building a tree, or return None if this page needs one.

    `telling` is in the page's order only within each kind of element.
    """
    if b"\0" in utf8:  # the two parsers differ on it
        return None
    columns = _plan().extract(utf8, encoding="utf-8").to_dict()
    if columns["needs tree"]:
        return None
    found = Elements(columns["targets"])
    for selector in _TELLING:
        tag = selector.partition("[")[0]
        found.telling += [(tag, row, row.get("text") or "") for row in columns[selector]]
    return found


@cache
def _plan() -> Page:
    from frostwork import Page  # extraction has the tree already, and need not load this

    targets = [f"{tag}::attr(href)" for tag in (*_ANCHORS, "link")]
    targets += [f"{tag}:not([src=''])::attr(src)" for tag in _FRAMES]
    plan = Page().field_all("targets", ", ".join(targets)).field_all("needs tree", _NEEDS_TREE)
    for selector, names in _TELLING.items():
        text = {"text": "./text()"} if selector.startswith("script") else {}
        plan = plan.many(selector, selector, {name: f"./@{name}" for name in names} | text)
    return plan
