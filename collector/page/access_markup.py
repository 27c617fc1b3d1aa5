"""Read what schema.org markup says about a paywall and a licence."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from collector.values import Json

_FALSE = re.compile(r"\s*(?:https?://schema\.org/)?(?:false|no|0)\s*", re.IGNORECASE)
_NOT_FREE_IN_TEXT = re.compile(r"isAccessibleForFree\W{1,20}false", re.IGNORECASE)
# On an event or a place, the same property means that there is an entrance fee.
_HAS_ENTRANCE_FEE = re.compile(r"(?:Event|Festival|Place|Attraction|Museum|Park|Business|Buildings|Zoo)\b")
_EMBEDDED_MEDIA = re.compile(r"(?:Image|Video|Audio|Media)Object")
# Other properties lead to other works, such as the items of a list or the parent publication.
_SAME_WORK = ("@graph", "mainEntity", "mainEntityOfPage", "hasPart")
_STATES_ACCESS: Any = etree.XPath("(//@itemprop | //@property)[contains(., 'isAccessibleForFree')]/..")


def json_ld_access(text: str) -> tuple[bool, list[str]]:
    """Return whether a JSON-LD block marks the page as paywalled, and the URLs of its licences."""
    if "isAccessibleForFree" not in text and '"license"' not in text:
        return False, []
    try:
        data = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return _NOT_FREE_IN_TEXT.search(text) is not None, []  # a stray comma must not lift a paywall
    paywalled, licences = False, []
    for node in _nodes(data):
        kind = " ".join(_texts(node.get("@type")))
        if not _HAS_ENTRANCE_FEE.search(kind):
            paywalled |= any(map(_FALSE.fullmatch, _texts(node.get("isAccessibleForFree"))))
        if not _EMBEDDED_MEDIA.search(kind):
            licences += [url for url in _texts(node.get("license")) if "/" in url]
    return paywalled, licences


def microdata_paywall(root: etree._Element) -> bool:
    """Return whether the page's microdata or RDFa marks it as paywalled."""
    for element in _STATES_ACCESS(root):
        value = element.get("content") or element.get("href") or element.text or ""
        kind = next(filter(None, (parent.get("itemtype") for parent in element.iterancestors())), "")
        if _FALSE.fullmatch(value) and not _HAS_ENTRANCE_FEE.search(kind):
            return True
    return False


def _nodes(data: Json) -> Iterator[dict[str, Json]]:
    waiting = [data]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, dict):
            yield item
            waiting += (item[key] for key in _SAME_WORK if key in item)


def _texts(value: Json) -> Iterator[str]:
    """Yield a property's plain values, whether given alone, in a list or wrapped in an object."""
    for item in value if isinstance(value, list) else [value]:
        plain = item.get("@value", item.get("url", item.get("@id"))) if isinstance(item, dict) else item
        if isinstance(plain, str | int):
            yield str(plain).encode(errors="replace").decode()
