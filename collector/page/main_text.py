"""Pick a page's main text and its content, and say how likely each pick is to be right.

Trees give each block a chance of being main text. The main text is the likeliest blocks, as many as give
the best expected F1. The content, of which a document is made, has its own trees and a low cut.
A thread's posts are known by their shape, and are kept whatever the trees say.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from lxml.html import HtmlElement

from collector.page.blocks import MainText, Metadatum
from collector.page.boilerplate import CHROME_HINTS, POINTER, hints_in
from collector.page.layout import Layout, Run
from collector.page.listings import is_listing
from collector.page.posts import Conversation
from collector.page.reader.features import first_pass_features, second_pass_features
from collector.page.reader.model import Array, Features, TextModel, load_model, log_odds
from collector.page.reader.shape import MOSTLY, Shape, Totals, shape_of

# A manual that lacks a line is worse than one with a line too many.
_CUT_WITHIN, _CUT_OF_ELEMENT, _CUT_ELSEWHERE = 0.05, 0.12, 0.3
_CHANCE_OF_POST = 0.9  # at least, for a poster's own words in a thread
_ODDS_AMONG_POSTS = 0.2  # a factor for what else stands there, such as quotations and signatures
_NEAR = 12  # blocks
_LEAST_BODY = 300  # characters of prose
_DIVISIONS = ("div", "article", "main", "td", "form", "header", "nav", "aside", "footer", "body")
_APART = ("noscript", "template", "nav", "footer", "aside", "dialog", "header", "form", "button", "label")
_NO_CONTENT = frozenset({*CHROME_HINTS, "comments", "caption", "byline", "trimming", "header"})
_WALL = re.compile(r"paywall|premium|subscri", re.I)


class Pick(NamedTuple):
    """Some of a page's blocks, and the signs from which their confidence is worked out."""

    kept: Array  # true or false for each block
    signs: dict[str, float]


def find_main(
    layout: Layout,
    metadata: Sequence[Metadatum],
    url: str,
    conversation: Conversation,
    model: TextModel | None = None,
) -> MainText:
    """Tell an HTML page's main text and content from the rest. Only training gives another `model`."""
    if not layout.runs:
        return MainText.whole(0)
    shape, model = shape_of(layout), model or load_model().blocks
    headline = layout.headline
    if plain := plain_page(layout, shape):
        text, document = plain
        confidences = model.text.plain_confidence, model.document.plain_confidence
    else:
        features = first_pass_features(layout, shape, metadata, url, conversation)
        first = model.first_pass.chances(features, len(shape))
        features = {**features, **second_pass_features(shape, first)}
        text, of_text = pick_text(shape, features, model.text.chances(features), headline)
        document, of_document = pick_document(shape, features, model.document.chances(features), headline)
        confidences = model.text.calibration.chance(of_text), model.document.calibration.chance(of_document)
    content = set(np.flatnonzero(text | document | _credits(shape, text, headline)).tolist())
    content |= set() if headline is None else {headline}
    if conversation.is_thread:
        content.update(number for post in conversation.posts for number in post.blocks)
    flags = {
        "listing": is_listing(layout, shape, content, metadata, url),
        "main-text-hidden": _hides_much(layout, content),
        "main-text-partial": _leaves_out_most(shape, text),
    }
    raised = tuple(flag for flag, holds in flags.items() if holds)
    return MainText(set(np.flatnonzero(text).tolist()), content, raised, *confidences)


def pick_text(shape: Shape, features: Features, chances: Array, headline: int | None) -> Pick:
    """Return the likeliest blocks, as many as give the highest expected F1, less any pointers elsewhere."""
    size = _sizes(shape, headline)
    likely = _beside_posts(features, chances) if features["page is thread"] else chances
    order = np.argsort(-likely, kind="stable")
    right, taken = np.cumsum((likely * size)[order]), np.cumsum(size[order])
    kept = likely >= likely[order[np.argmax(right / (taken + right[-1] + 1e-9))]]
    points_away = (features["points away"] > 0) & (shape.linked > 0)
    kept = (kept & ~points_away) | _only_comments(shape, headline)
    return _finished(shape, features, chances, kept, size)


def _beside_posts(features: Features, chances: Array) -> Array:
    """Weigh the trees' chances with what the finder of posts says, which is more often right on a thread."""
    lowered = chances * _ODDS_AMONG_POSTS / (chances * _ODDS_AMONG_POSTS + 1 - chances)
    others = np.where(np.cumsum(features["post"]) > 0, lowered, chances)
    return np.where(features["post own"] > 0, np.maximum(chances, _CHANCE_OF_POST), others)


def _only_comments(shape: Shape, headline: int | None) -> Array:
    """Return a page's comments if it says nothing else, and otherwise no block."""
    is_said = ~shape.is_chrome & (shape.linked <= MOSTLY) & (_sizes(shape, headline) > 0)
    return np.asarray(is_said & shape.lies_in("comments")[is_said].all())


def pick_document(shape: Shape, features: Features, chances: Array, headline: int | None) -> Pick:
    """Return every block whose chance reaches a cut, which is lowest in the likeliest element's own text."""
    elements, cuts = shape.elements, np.full(len(shape), _CUT_ELSEWHERE)
    best = shape.best_element(Totals(chances - _CUT_OF_ELEMENT)(elements.start, elements.stop))
    start = elements.start[best]
    if headline is not None and start - _NEAR <= headline < start:
        start = headline
    cuts[start : elements.stop[best]] = _CUT_WITHIN
    cuts[shape.is_chrome] = _CUT_ELSEWHERE
    return _finished(shape, features, chances, chances >= cuts, _sizes(shape, headline))


def _finished(shape: Shape, features: Features, chances: Array, kept: Array, size: Array) -> Pick:
    """Drop headings and buttons with nothing after them, and give the signs that the rest is right."""
    kept = kept & ~((features["announces"] > 0) & ~np.append(kept[1:], False))
    opens_more = ((shape.level > 0) & (shape.linked == 0)) | shape.lies_in("<button>")
    heads_picture = np.append(features["images"][1:], 0) > 0
    body = np.flatnonzero(kept & (~opens_more | heads_picture))
    if len(body):
        kept[body[-1] + 1 :] = False
    taken, numbers = size[kept].sum() + 1e-9, np.flatnonzero(kept)
    stretch = size[numbers[0] : numbers[-1] + 1].sum() if len(numbers) else 0

    def expected_f1(chances: Array) -> float:
        wanted = chances * size
        return float(2 * wanted[kept].sum() / (taken + wanted.sum()))

    signs = {
        "expected F1": log_odds(expected_f1(chances)),
        "expected F1 by the first pass": log_odds(expected_f1(features["chance"])),
        "unbroken": taken / (stretch + 1),
        "article": features["page is article"],
        "product": features["page is product"],
    }
    return Pick(kept, {name: float(sign) for name, sign in signs.items()})


def _sizes(shape: Shape, headline: int | None) -> Array:
    """Return what each block weighs in a score. The headline is never in doubt, so it weighs nothing."""
    return np.where(np.arange(len(shape)) == headline, 0, shape.size)


def plain_page(layout: Layout, shape: Shape) -> tuple[Array, Array] | None:
    """Return the text and the content of a page that has nothing to choose between, or else None.

    Apart from marked furniture and a few links, all that such a page says lies in one division.
    """
    runs, here = layout.runs, np.arange(len(shape))
    is_caption = shape.lies_in("<figcaption>", "caption")
    is_furniture = shape.is_chrome | is_caption | shape.lies_in("<header>", "byline")
    is_link, is_own = shape.linked > MOSTLY, ~is_furniture & (here != layout.headline)
    said = np.flatnonzero(is_own & ~is_link).tolist()
    if not said or (shape.in_card | shape.lies_in("comments")).any():
        return None
    division = _division(runs[said[0]])
    if any(_division(runs[number]) is not division for number in said):
        return None
    is_inside = np.array([_division(run) is division for run in runs])
    rivals = shape.prose[is_furniture].sum() + shape.size[is_own & ~is_inside].sum()
    if rivals > max(shape.size[is_own & is_inside].sum(), _LEAST_BODY):
        return None
    is_among = (here > said[0]) & (here < said[-1]) & ~(is_caption | shape.is_notice)
    start = said[0] if layout.headline is None else min(said[0], layout.headline)
    content = (is_inside & is_own & (here >= start)) | (is_among & (is_inside | ~shape.is_chrome))
    is_listed = np.array([run.kind in ("item", "row", "term", "heading") for run in runs])
    points_away = np.array([run.linked > 0 and bool(POINTER.match(run.text)) for run in runs])
    return content & (is_listed | ~is_link) & ~points_away, content


def _division(run: Run) -> HtmlElement | None:
    around = chain([run.element], run.element.iterancestors())
    return next((element for element in around if element.tag in _DIVISIONS), None)


def _credits(shape: Shape, text: Array, headline: int | None) -> Array:
    """Return the captions among the text and the byline above it, which only a document keeps."""
    numbers, here = np.flatnonzero(text * _sizes(shape, headline)), np.arange(len(shape))
    if not len(numbers):
        return text
    start = numbers[0] if headline is None else min(headline, numbers[0])
    captions = shape.lies_in("<figcaption>", "caption") & (here <= numbers[-1] + 1)
    bylines = shape.lies_in("byline") & (here < numbers[0]) & (shape.linked < 1)
    return np.asarray((captions | bylines) & (here >= start) & ~shape.is_chrome & ~shape.in_card)


def _leaves_out_most(shape: Shape, kept: Array) -> bool:
    """Return whether more running text is left out than kept, furniture and comments aside."""
    is_apart = shape.is_chrome | shape.in_card | shape.lies_in("comments", "caption", "byline", "trimming")
    return bool(shape.prose[~kept & ~is_apart].sum() > max(shape.prose[kept].sum(), _LEAST_BODY))


def _hides_much(layout: Layout, content: set[int]) -> bool:
    """Return whether hidden running text lies in the content, and is a third of it or more."""
    shown = " ".join(layout.runs[number].text for number in content)
    first, last, hidden = min(content, default=0), max(content, default=0), {}
    for element, (part, text) in layout.undisplayed.items():
        if len(text) >= 80 and first < layout.block_at(part) <= last + 1 and _may_be_content(layout, element):
            hidden[text[:60]] = len(text)
    if sum(hidden.values()) < (enough := max(_LEAST_BODY, len(shown) / 2)):
        return False
    return sum(size for opening, size in list(hidden.items())[:200] if opening not in shown) >= enough


def _may_be_content(layout: Layout, hidden: HtmlElement) -> bool:
    """Return whether a hidden element holds paragraphs, and neither it nor a parent is furniture."""
    if next(hidden.iter("p"), None) is None or next(hidden.iter("form"), None) is not None:
        return False
    for element in islice(chain([hidden], hidden.iterancestors()), 12):
        if layout.headline in layout.numbers(element):
            break
        names = " ".join(element.get(key, "") for key in ("class", "id", "role"))[:500]
        if element.tag in _APART or (hints_in(names) & _NO_CONTENT and not _WALL.search(names)):
            return False
    return True
