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
from collector.page.posts import Conversation
from collector.page.reader.model import Array, Features
from collector.page.reader.shape import Shape, Totals, ends_sentence

_KINDS = ("paragraph", "heading", "item", "row", "code")
_TAGS = ("p", "div")
_DECLARED = {
    "forum": re.compile(r"\.(?:DiscussionForumPosting|QAPage)\."),
    "article": re.compile(r"\.\w*(?:Article|BlogPosting)\.|article:published_time"),
    "news": re.compile(r"\.NewsArticle\."),
    "product": re.compile(r"\.Product(?:Group)?\."),
    "questions": re.compile(r"\.FAQPage\."),
}
_PRICE = re.compile(r"[$€£]")
_FAR = 999  # blocks, for something that the page does not have


def declared_kinds(metadata: Sequence[Metadatum]) -> dict[str, bool]:
    """Return, for each kind of page, whether the markup says that this is one."""
    keys = " ".join({fact.key for fact in metadata})
    return {kind: bool(pattern.search(keys)) for kind, pattern in _DECLARED.items()}


def first_pass_features(
    layout: Layout, shape: Shape, metadata: Sequence[Metadatum], url: str, conversation: Conversation
) -> Features:
    """Describe each block by its own words and marks, by its place, and by the page."""
    wording, marks = _wording(layout), _marks(layout)
    return {
        **wording,
        **marks,
        **_posts(shape, conversation),
        **{f"in {part}": shares for part, shares in shape.inside.items()},
        **_containers(shape, marks),
        **_like_blocks(shape),
        **_distances(shape, layout.headline),
        **_neighbours(shape, wording["announces"], layout.headline or 0),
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


def _wording(layout: Layout) -> dict[str, Array]:
    texts = [run.text for run in layout.runs]
    copies, first = Counter(texts), {text: number for number, text in reversed(list(enumerate(texts)))}
    columns: dict[str, list[Any]] = {
        "words": [text.count(" ") + 1 for text in texts],
        "lines": [text.count("\n") for text in texts],
        "ends sentence": [ends_sentence(text) for text in texts],
        "copies": [copies[text] for text in texts],
        "first copy": [first[text] == number for number, text in enumerate(texts)],
        "points away": [len(text) < 200 and bool(POINTER.match(text)) for text in texts],
        "announces": [len(text) < 60 and bool(ANNOUNCES.fullmatch(text)) for text in texts],
    }
    kinds = np.array([run.kind for run in layout.runs])
    tags = np.array([run.element.tag for run in layout.runs])
    return {
        **{name: np.array(column) for name, column in columns.items()},
        **{f"is {kind}": kinds == kind for kind in _KINDS},
        **{f"is <{tag}>": tags == tag for tag in _TAGS},
    }


def _marks(layout: Layout) -> dict[str, Array]:
    """Count each block's links and code, and the images and controls that stand in it or just before it."""
    count = len(layout.runs)
    places: dict[str, list[int]] = {"links": [], "code": [], "images": []}
    for kind, element in layout.marked:
        if kind == "link":
            places["links"] += layout.numbers(element)[:12]
        elif kind == "code":
            places["code"] += layout.numbers(element)[:1]
        elif kind == "image" and element in layout.spans:
            places["images"].append(layout.block_at(layout.spans[element][0]))
    controls = map(layout.spans.get, layout.root.iter("input", "button", "select", "textarea"))
    places["controls"] = [layout.block_at(span[0]) for span in controls if span]
    return {name: np.bincount(np.array(each, int), minlength=count)[:count] for name, each in places.items()}


def _posts(shape: Shape, conversation: Conversation) -> Features:
    """Describe what the finder of posts made of each block. Comments count as -1, and a thread's as 1."""
    number, own, quoted = np.zeros((3, len(shape)))
    sign = 1 if conversation.is_thread else -1
    for place, post in enumerate(conversation.posts, 1):
        number[post.blocks.start : post.blocks.stop] = place
        own[[piece.block for piece in post.own]] = sign
        quoted[[piece.block for passage in post.quoted for piece in passage.pieces]] = sign
    return {
        "post": number,
        "post own": own,
        "post quoted": quoted,
        "outside thread": (number == 0) & conversation.is_thread,
        "page is thread": conversation.is_thread,
        "page posts": len(conversation.posts),
        "page posted": shape.prose[number > 0].sum() / (shape.prose.sum() + 1),
    }


def _containers(shape: Shape, marks: dict[str, Array]) -> Features:
    elements, here = shape.elements, np.arange(len(shape))
    text, prose, links = Totals(shape.size), Totals(shape.prose), Totals(shape.size * shape.linked)
    counted = {name: Totals(marks[name]) for name in ("images", "controls")}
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
            "prose after": prose(here + 1, stop),
            "opening link": shape.linked[start],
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


def _neighbours(shape: Shape, announces: Array, headline: int) -> Features:
    here, heading = np.arange(len(shape)), _latest(shape.level > 0, 0)
    text, links = Totals(shape.size), Totals(shape.size * shape.linked)
    found = {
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
        }
    for reach in (3, 12):
        start, stop = np.maximum(here - reach, 0), np.minimum(here + reach + 1, len(shape))
        found[f"linked within {reach}"] = links(start, stop) / text(start, stop)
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
