"""What the reader's trees are told about each block.

The model names the features that it uses. After changing what one means, train it again.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from collector.page.blocks import Metadatum
from collector.page.boilerplate import ANNOUNCES, POINTER
from collector.page.layout import Layout
from collector.page.reader.model import Array, Features
from collector.page.reader.shape import Shape, Totals, ends_sentence

_KINDS = ("paragraph", "heading", "item", "term", "row", "code", "quote")
_TAGS = ("p", "div", "li", "dd")
_DECLARED = {
    "forum": re.compile(r"\.(?:DiscussionForumPosting|QAPage)\."),
    "article": re.compile(r"\.\w*(?:Article|BlogPosting)\.|article:published_time"),
    "news": re.compile(r"\.NewsArticle\."),
    "product": re.compile(r"\.Product(?:Group)?\."),
    "list": re.compile(r"\.(?:ItemList|CollectionPage)\."),
    "questions": re.compile(r"\.FAQPage\."),
}
_NUMBER = re.compile(r"\d+")
_PRICE = re.compile(r"[$€£]")
_FAR = 999  # blocks, for something that the page does not have


def declared_kinds(metadata: Sequence[Metadatum]) -> dict[str, bool]:
    """Return, for each kind of page, whether the markup says that this is one."""
    keys = " ".join({fact.key for fact in metadata})
    return {kind: bool(pattern.search(keys)) for kind, pattern in _DECLARED.items()}


def first_pass_features(layout: Layout, shape: Shape, metadata: Sequence[Metadatum], url: str) -> Features:
    """Describe each block by its own words and marks, by its place, and by the page."""
    wording, marks = _wording(layout, metadata), _marks(layout, shape, url)
    return {
        **wording,
        **marks,
        **{f"in {part}": shares for part, shares in shape.inside.items()},
        **_containers(shape, marks),
        **_like_blocks(shape),
        **_distances(shape, layout.headline),
        **_neighbours(shape, wording, layout.headline or 0),
        **_page(layout, shape, metadata, url),
        "page code": np.mean((marks["code"] > 0) | wording["is code"]),
        "size": shape.size,
        "prose": shape.prose,
        "linked": shape.linked,
        "level": shape.level,
        "notice": shape.is_notice,
        "card": shape.in_card,
        "chrome": shape.is_chrome,
    }


def second_pass_features(shape: Shape, chances: Array) -> Features:
    """Describe each block by what the first pass thought of it and of its surroundings."""
    count, elements, here = len(shape), shape.elements, np.arange(len(shape))
    wanted, text, blocks = Totals(chances * shape.size), Totals(shape.size), Totals(chances)
    whole = wanted.whole + 1
    found: dict[str, Any] = {
        "chance": chances,
        "chance against best": chances / (chances[shape.size >= min(80, shape.size.max())].max() + 1e-6),
        "chance of heading": chances[_latest(shape.level > 0, 0)],
        "wanted size": whole,
        "wanted share": whole / text.whole,
        "wanted before": wanted(0, here) / whole,
        "wanted after": wanted(here + 1, count) / whole,
    }
    for step in (-2, -1, 1, 2):
        found[f"chance at {step}"] = _at(chances, step, 0)
    for reach in (3, 10):
        start, stop = np.maximum(here - reach, 0), np.minimum(here + reach + 1, count)
        found[f"chance of {reach} before"] = wanted(start, here) / (text(start, here) + 1)
        found[f"chance of {reach} after"] = wanted(here + 1, stop) / (text(here + 1, stop) + 1)
    for number, box in enumerate(shape.boxes):
        start, stop = elements.start[box], elements.stop[box]
        found[f"box {number} chance"] = wanted(start, stop) / text(start, stop)
        found[f"box {number} chance by block"] = blocks(start, stop) / (stop - start)
        found[f"box {number} wanted"] = wanted(start, stop) / whole
    for name, group in shape.groups.items():
        held = np.bincount(group, chances * shape.size)[group]
        found[f"{name} chance"] = held / np.bincount(group, shape.size)[group]
        found[f"{name} wanted"] = held / whole
    is_sure = (chances > 0.6) & (shape.size > 50)
    found["since sure"] = here - _at(_latest(is_sure, -_FAR), -1, -_FAR)
    found["until sure"] = (here - _at(_latest(is_sure[::-1], -_FAR), -1, -_FAR))[::-1]
    in_each = wanted(elements.start, elements.stop)
    best = shape.best_element(2 * in_each - text(elements.start, elements.stop))
    return found | _way_to(shape, "likeliest", best) | {"likeliest wanted": in_each[best] / whole}


def _at(figures: Array, step: int, beyond: float) -> Array:
    """Return, for each block, the figure of the block that lies `step` further on."""
    padding = np.full(abs(step), beyond)
    if step > 0:
        return np.concatenate([figures, padding])[step:]
    return np.concatenate([padding, figures])[:step]


def _latest(holds: Array, otherwise: int) -> Array:
    """Return, for each block, the number of the last one up to it of which something holds."""
    return np.asarray(np.maximum.accumulate(np.where(holds, np.arange(len(holds)), otherwise)))


def _wording(layout: Layout, metadata: Sequence[Metadatum]) -> dict[str, Array]:
    facts = {fact.key: fact.text for fact in reversed(metadata)}
    summary = f"{facts.get('description', '')} {facts.get('og:description', '')}"
    title = set((facts.get("og:title") or facts.get("title", "")).lower().split())
    texts = [run.text for run in layout.runs]
    openings = [text[:200] for text in texts]
    tags = [run.element.tag for run in layout.runs]
    copies, first = Counter(texts), {text: number for number, text in reversed(list(enumerate(texts)))}
    columns: dict[str, list[Any]] = {
        "words": [text.count(" ") + 1 for text in texts],
        "commas": [text.count(",") for text in texts],
        "sentences": [text.count(". ") for text in texts],
        "lines": [text.count("\n") for text in texts],
        "numbers": [len(_NUMBER.findall(text)) for text in openings],
        "ends sentence": [ends_sentence(text) for text in texts],
        "ends in colon": [text[-1] in ":：" for text in texts],
        "ends in dots": [text.endswith(("…", "]", "...")) for text in texts],
        "asks": [text[-1] == "?" for text in texts],
        "opens with capital": [text[0].isupper() for text in texts],
        "opens with sign": [not text[0].isalnum() for text in texts],
        "capitals": [text.istitle() + 2 * text.isupper() for text in openings],
        "copies": [copies[text] for text in texts],
        "first copy": [first[text] == number for number, text in enumerate(texts)],
        "in summary": [len(text) > 30 and text[:40] in summary for text in texts],
        "title words": [
            len(title.intersection(text.lower().split())) / (len(title) + 1) for text in openings
        ],
        "points away": [len(text) < 200 and bool(POINTER.match(text)) for text in texts],
        "announces": [len(text) < 60 and bool(ANNOUNCES.fullmatch(text)) for text in texts],
    }
    kinds, tag_names = np.array([run.kind for run in layout.runs]), np.array(tags)
    return {
        **{name: np.array(column) for name, column in columns.items()},
        **{f"is {kind}": kinds == kind for kind in _KINDS},
        **{f"is <{tag}>": tag_names == tag for tag in _TAGS},
    }


def _marks(layout: Layout, shape: Shape, url: str) -> dict[str, Array]:
    count, host = len(shape), (urlsplit(url).hostname or "").removeprefix("www.")
    styles = ("strong", "emphasis", "code")
    names = ("links", "links within", "links off site", "images", "controls", "times", *styles)
    found = {name: [0] * (count + 1) for name in names}  # the last place is for what follows all text

    def count_before_block(name: str, elements: Any) -> None:
        for element in elements:
            if span := layout.spans.get(element):
                found[name][layout.block_at(span[0])] += 1

    for kind, element in layout.marked:
        numbers = layout.numbers(element)
        if kind == "link":
            target = element.get("href", "")
            for number in numbers[:12]:
                found["links"][number] += 1
                found["links within"][number] += target.startswith("#")
                found["links off site"][number] += target.startswith("http") and host not in target[:80]
        elif kind in styles and numbers:
            found[kind][numbers.start] += layout.size(element)
    count_before_block("images", (element for kind, element in layout.marked if kind == "image"))
    count_before_block("controls", layout.root.iter("input", "button", "select", "textarea"))
    count_before_block("times", layout.root.iter("time"))
    arrays = {name: np.array(figures[:count]) for name, figures in found.items()}
    return arrays | {style: arrays[style] / shape.size for style in styles}


def _containers(shape: Shape, marks: dict[str, Array]) -> Features:
    elements, here = shape.elements, np.arange(len(shape))
    text, prose, links = Totals(shape.size), Totals(shape.prose), Totals(shape.size * shape.linked)
    counted = {name: Totals(marks[name]) for name in ("images", "controls", "times")}
    found = {"depth": elements.depth[shape.holder], "twins": elements.twins[shape.holder]}
    for number, box in enumerate(shape.boxes):
        start, stop = elements.start[box], elements.stop[box]
        size, running = text(start, stop), prose(start, stop)
        figures = {
            "blocks": stop - start,
            "text": size / text.whole,
            "prose": running / (prose.whole + 1),
            "running": running / size,
            "linked": links(start, stop) / size,
            "mean size": size / (stop - start),
            "twins": elements.twins[box],
            "prose before": prose(start, here),
            "prose after": prose(here + 1, stop),
            "opening link": shape.linked[start],
            "opening level": shape.level[start],
            **{name: totals(start, stop) / (stop - start) for name, totals in counted.items()},
        }
        found |= {f"box {number} {name}": figure for name, figure in figures.items()}
    return found


def _like_blocks(shape: Shape) -> Features:
    found: dict[str, Array] = {}
    for name, group in shape.groups.items():
        count, size, prose = (np.bincount(group, each)[group] for each in (None, shape.size, shape.prose))
        found |= {
            f"{name} count": count,
            f"{name} mean size": size / count,
            f"{name} prose": prose / (shape.prose.sum() + 1),
            f"{name} prose against most": prose / (prose.max() + 1),
            f"{name} linked": np.bincount(group, shape.size * shape.linked)[group] / size,
        }
    return found


def _shared_with(shape: Shape, target: int) -> Array:
    """Return, for each block, the smallest element that holds both it and the target element."""
    elements, shared = shape.elements, np.zeros(len(shape), np.intp)
    around = [target]
    while around[-1]:
        around.append(int(elements.larger[around[-1]]))
    for element in reversed(around):
        shared[elements.start[element] : elements.stop[element]] = element
    return shared


def _way_to(shape: Shape, name: str, target: int) -> dict[str, Any]:
    """Return how far each block is from an element, through the tree and along the page."""
    elements, here = shape.elements, np.arange(len(shape))
    shared = elements.depth[_shared_with(shape, target)]
    return {
        f"{name} up": elements.depth[target] - shared,
        f"{name} down": elements.depth[shape.holder] - shared,
        f"{name} blocks": here - np.clip(here, elements.start[target], elements.stop[target] - 1),
    }


def _distances(shape: Shape, headline: int | None) -> Features:
    elements, here, top = shape.elements, np.arange(len(shape)), headline or 0
    text, prose, links = Totals(shape.size), Totals(shape.prose), Totals(shape.size * shape.linked)
    start, stop, whole = elements.start, elements.stop, prose.whole + 1
    own_prose = shape.prose * ~(shape.is_chrome | shape.in_card | shape.lies_in("comments"))
    held, own = prose(start, stop), Totals(own_prose)(start, stop)
    direct: Array = np.bincount(shape.boxes[0], shape.prose, len(start))
    direct = direct + np.bincount(shape.boxes[1], shape.prose, len(start)) / 2
    shared = _shared_with(shape, shape.holder[top])
    found = {
        **_way_to(shape, "headline", shape.holder[top]),
        "has headline": headline is not None,
        "prose since headline": prose(top, here),
        "prose share since headline": prose(top, here) / whole,
        "links since headline": links(top, here),
        "prose with headline": held[shared] / whole,
        "text with headline": text(start[shared], stop[shared]) / text.whole,
        "direct prose": direct[shape.boxes[0]] / (direct.max() + 1),
        "place": here / len(shape),
        "blocks after": len(shape) - here,
        "text before": text(0, here) / text.whole,
        "prose before": prose(0, here) / whole,
        "prose after": prose(here + 1, len(shape)) / whole,
        "page own prose": own_prose.sum() / whole,
    }
    clutter = 1.5 * links(start, stop) + 5 * (stop - start)
    # Three guesses at the element that is the body.
    for name, worth in (("densest", held - clutter), ("cleanest", own - clutter / 2), ("fullest", direct)):
        best = shape.best_element(worth)
        found |= _way_to(shape, name, best) | {f"{name} prose": held[best] / whole}
    return found


def _neighbours(shape: Shape, wording: dict[str, Array], headline: int) -> Features:
    here, depth, make = np.arange(len(shape)), shape.elements.depth[shape.holder], shape.groups["make"]
    text, prose, links = Totals(shape.size), Totals(shape.prose), Totals(shape.size * shape.linked)
    heading, announces = _latest(shape.level > 0, 0), wording["announces"]
    found = {
        "after colon": _at(wording["ends in colon"], -1, 0),
        "since heading": here - heading,
        "heading level": shape.level[heading],
        "heading linked": shape.linked[heading],
        "heading announces": announces[heading],
        "box announces": np.any([announces[shape.elements.start[box]] for box in shape.boxes], axis=0),
        "announcements": np.cumsum(announces & (here > headline)),
    }
    for step in (-1, 1):
        found |= {
            f"size at {step}": _at(shape.size, step, -1),
            f"linked at {step}": _at(shape.linked, step, -1),
            f"level at {step}": _at(shape.level, step, -1),
            f"depth at {step}": _at(depth, step, -1) - depth,
            f"same make at {step}": _at(make, step, -1) == make,
        }
    for reach in (3, 12):
        start, stop = np.maximum(here - reach, 0), np.minimum(here + reach + 1, len(shape))
        found |= {
            f"prose of {reach} before": prose(start, here),
            f"prose of {reach} after": prose(here + 1, stop),
            f"linked within {reach}": links(start, stop) / text(start, stop),
        }
    return found


def _page(layout: Layout, shape: Shape, metadata: Sequence[Metadatum], url: str) -> Features:
    return {
        "page blocks": len(shape),
        "page prose": shape.prose.sum(),
        "page running": shape.prose.sum() / shape.size.sum(),
        "page linked": np.average(shape.linked, weights=shape.size),
        "page cards": shape.in_card.mean(),
        "page prices": np.mean([len(run.text) < 60 and bool(_PRICE.search(run.text)) for run in layout.runs]),
        "page articles": len(np.unique(shape.inside["<article>"])) - 1,
        "page main": shape.inside["<main>"].max(),
        "page body": shape.inside["body"].max(),
        "page hyphens": urlsplit(url).path.count("-"),
        "page og article": Metadatum("og:type", "article") in metadata,
        **{f"page is {kind}": is_declared for kind, is_declared in declared_kinds(metadata).items()},
    }
