"""Reads what a page states in its markup and its JSON, for learned rules to use."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

from lxml.html import HtmlElement

from collector.page.characters import tidy
from collector.page.metadata import page_facts
from collector.values import Json

_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_DEEPEST_JSON = 12
# In schema.org a list's entry is a text, or has a name and a text, or is a section with entries of its own.
ENTRY = re.compile(r"(?:\.itemListElement)*(?:\.name|\.text)?$")


class Fact(NamedTuple):
    """One value from a page's markup or JSON, with its place in their order."""

    place: int
    key: str
    text: str


def facts_of(root: HtmlElement) -> dict[str, list[Fact]]:
    """Return all of a page's facts, by key.

    `Page.metadata` will not do, because it is abridged and a list must be whole.
    """
    facts = defaultdict(list)
    for place, (key, text) in enumerate([*page_facts(root), *_embedded_json(root)]):
        if text := tidy(text):
            facts[key].append(Fact(place, key, text))
    return facts


def outline(facts: dict[str, list[Fact]], key: str) -> list[Fact]:
    """Return a JSON-LD list's entries, each after its heading if it has one."""
    keys = (each for each in facts if each.startswith(key) and ENTRY.match(each, len(key)))
    entries: list[dict[str, Fact]] = []
    last = None
    for fact in sorted(fact for each in keys for fact in facts[each]):
        level, _, part = fact.key.rpartition(".")
        if level != last or part in entries[-1]:
            entries.append({})
        entries[-1][part], last = fact, level
    found: list[Fact] = []
    for entry in entries:
        name, text = entry.pop("name", None), next(iter(entry.values()), None)
        is_heading = name and not (text and text.text.startswith(name.text.rstrip(".…")))
        found += filter(None, (name if is_heading else None, text))
    return found


def _embedded_json(root: HtmlElement) -> Iterator[tuple[str, str]]:
    """Yield the keys and texts in the page's JSON scripts. A key leaves out the places in lists."""
    for script in root.iterfind(".//script[@type='application/json']"):
        try:
            yield from _leaves("json", json.loads(script.text or "", parse_float=str, parse_int=str), 0)
        except (ValueError, RecursionError):
            continue


def _leaves(key: str, value: Json, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, _TAG.sub(" ", unescape(value))
    elif isinstance(value, dict) and depth < _DEEPEST_JSON:
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name[:60]}", inner, depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST_JSON:
        for inner in value:
            yield from _leaves(key, inner, depth + 1)
