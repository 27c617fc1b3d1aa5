"""Really Simple Licensing: what a licence document means for each of our purposes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from lxml import etree

from collector.policy.patterns import PatternTable, specificity
from collector.urls import resolve, split
from collector.values import Signal

MEDIA_TYPE = "application/rsl+xml"
MAX_BYTES = 2_000_000
MAX_DOCUMENTS = 4  # for one site's robots.txt, and for one response

# RSL has no word for research, which therefore falls under `all` alone.
_COVERED_BY = {
    "research": {"all"},
    "search": {"all", "search"},
    "ai-input": {"all", "ai-all", "ai-input"},
    "ai-train": {"all", "ai-all", "ai-train"},
}
_DUE_ONLY_FOR = {"training": "ai-train", "use": "ai-input", "inference": "ai-input"}
_EASIEST_FIRST = ("permitted", "conditional", "priced")

Terms = tuple[str, ...]  # such as `ai-train=priced`, one for each purpose


def unlicensed(source: str) -> Signal:
    """Return the signal for a page whose licence cannot be read, which permits no purpose."""
    return Signal("rsl", "all=unlicensed", source)


def document_signals(data: bytes, url: str, source: str) -> tuple[Signal, ...]:
    """Return the terms of a document's narrowest `<content>` that covers the URL."""
    table = _read(data, split(url).origin) if len(data) <= MAX_BYTES else None
    if table is None:
        return (unlicensed(f"{source} (not a valid RSL document)"),)
    return tuple(dict.fromkeys(Signal("rsl", term, source) for terms in table.best(url) for term in terms))


@lru_cache(maxsize=64)
def _read(data: bytes, origin: str) -> PatternTable[Terms] | None:
    """Return a document's terms by path, or None if it is not valid RSL."""
    try:
        root = etree.fromstring(data.strip(), etree.XMLParser(resolve_entities=False, remove_comments=True))
    except etree.XMLSyntaxError:
        return None
    # An entity that is left unexpanded could hide a prohibition.
    if etree.QName(root).localname != "rsl" or any(isinstance(node, etree._Entity) for node in root.iter()):
        return None
    return PatternTable(_entries(root, origin))


def _entries(root: etree._Element, origin: str) -> Iterator[tuple[str, int, Terms]]:
    for content in root.iterfind("{*}content"):
        pattern = content.get("url", "").strip() or "/"
        if not pattern.startswith(("/", "*")):
            absolute = resolve(f"{origin}/", pattern)
            if absolute is None or _site(absolute) != _site(f"{origin}/"):
                continue
            pattern = split(absolute).target
        terms = tuple(f"{purpose}={_terms(content, purpose)}" for purpose in _COVERED_BY)
        yield pattern, specificity(pattern), terms


def _site(url: str) -> str:
    return split(url).host.removeprefix("www.")


def _terms(content: etree._Element, purpose: str) -> str:
    """Return the terms for one purpose. Licences are alternatives, but a prohibition in any one stands."""
    licences = content.findall("{*}license")
    words = _COVERED_BY[purpose]
    if any(words & _usages(licence, "prohibits") for licence in licences):
        return "prohibited"
    naming = [licence for licence in licences if words & _usages(licence, "permits")]
    offers = naming or [licence for licence in licences if not _usages(licence, "permits")]
    if not offers:
        return "not-offered"
    easiest = min((_cost(licence, purpose) for licence in offers), key=_EASIEST_FIRST.index)
    return "conditional" if easiest == "permitted" and content.get("server") else easiest


def _usages(licence: etree._Element, tag: str) -> set[str]:
    lists = (element.text or "" for element in licence.iterfind(f"{{*}}{tag}") if _is_about_usage(element))
    return set(re.findall(r"[\w-]+", " ".join(lists).lower().replace("train-ai", "ai-train")))


def _is_about_usage(element: etree._Element) -> bool:
    return element.get("type", "usage").strip().lower() == "usage"


def _cost(licence: etree._Element, purpose: str) -> str:
    """Return whether a licence offers a purpose freely, on conditions, or at a price."""
    for payment in licence.iterfind("{*}payment"):
        kind = payment.get("type", "").strip().lower()
        free = kind in ("free", "attribution") or (not kind and len(payment) == 0)
        if not free and (
            _DUE_ONLY_FOR.get(kind, purpose) == purpose or purpose in _usages(licence, "permits")
        ):
            return "priced"
    # Who the user is, where they are and whether they report back are for a person to vouch for.
    limits = [*licence.iterfind("{*}permits"), *licence.iterfind("{*}prohibits")]
    if licence.find("{*}reporting") is not None or not all(map(_is_about_usage, limits)):
        return "conditional"
    return "permitted"
