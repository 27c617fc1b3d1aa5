"""Train the two passes that pick the main text, and the regressions that give their confidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from collector.page.main_text import Pick, pick_document, pick_text, plain_page
from collector.page.parse import Parsed
from collector.page.read import read_outline
from collector.page.reader.features import first_pass_features, second_pass_features
from collector.page.reader.model import (
    Array,
    Calibration,
    Features,
    Forest,
    Picker,
    TextModel,
    as_table,
    log_odds,
)
from collector.page.reader.shape import MOSTLY, Shape, shape_of
from training.pages import FOLDS, UNLABELLED, LabelledPage, f1, label_blocks, overlap
from training.trees import grow

RIGHT = 0.9  # the F1 from which a page counts as right
_SET_WEIGHTS = {"news": 2.5, "articles": 1.5}  # these are small, and like much of what users collect
_EXACT_WEIGHT = 3  # of a page that is labelled by selectors, for documents
_ROWS_A_PAGE = 100  # about how many of a page's blocks are drawn, if none is drawn twice
_FIRST_PASS = {"num_iterations": 120, "learning_rate": 0.12}
_SECOND_PASS = {"num_iterations": 80, "learning_rate": 0.1}


class Target(NamedTuple):
    """What trees should say of each block of a page, and how much that matters."""

    labels: Array
    weights: Array
    plain: Array | None  # what is kept without the trees, if the page has nothing to choose between
    texts: list[str] | None = None  # of the blocks, if a pick is scored against the labelled text itself
    labelled_text: str = ""

    def score(self, shape: Shape, kept: Array) -> float:
        """Return a pick's F1."""
        if self.texts:
            return f1(*overlap(self.labelled_text, " ".join(compress(self.texts, kept))))
        size = shape.size * (self.labels != UNLABELLED)
        wanted = size * self.labels
        return float(2 * wanted[kept].sum() / (size[kept].sum() + wanted.sum() + 1e-9))


class Outcome(NamedTuple):
    """Whether a page's pick was right, when it was made by trees that had not seen the site."""

    fold: int
    signs: dict[str, float] | None  # None for a page that has nothing to choose between
    is_right: bool


@dataclass
class Example:
    """A page's blocks, with their features and labels."""

    page: LabelledPage
    shape: Shape
    features: Features
    labels: Array
    headline: int | None
    texts: list[str]  # of the blocks, with nothing for the headline or an advert
    plain_text: Array | None
    plain_content: Array | None

    @property
    def is_whole(self) -> bool:
        """Return whether all of the page's text is labelled, and not only some snippets."""
        return "text" in self.page.gold or "content" in self.page.gold

    def text_target(self) -> Target:
        """Weigh blocks by their size, so that each page's text counts about the same."""
        known, size = self.labels != UNLABELLED, np.minimum(self.shape.size, 900) + 12
        if not self.is_whole:
            return Target(self.labels, known * 0.02, self.plain_text)
        weights = known * size / max(size @ self.labels.clip(0), 600)
        if "content" in self.page.gold:  # these labels are exact, down to the shortest line
            weights = np.maximum(weights, known / max(known.sum(), 50))
            return Target(self.labels, weights.clip(0, 0.3), self.plain_text)
        weights = weights.clip(0, 0.3) * _SET_WEIGHTS.get(self.page.set, 1)
        return Target(self.labels, weights, self.plain_text, self.texts, self.page.gold["text"])

    def document_target(self) -> Target:
        """Label blocks as a document wants them, and weigh them alike, since any lost line is a fault.

        A labelled text omits much that a document may keep, such as captions, tables and bylines.
        So what lies between its headline and its end is unwanted only if it is plainly furniture.
        """
        labels, shape = self.labels.copy(), self.shape
        if not self.is_whole:
            return Target(labels, (labels == 1) * 0.005, self.plain_content)
        if "text" in self.page.gold and len(wanted := np.flatnonzero(labels > 0.5)):
            here = np.arange(len(labels))
            among = (here >= min(wanted[0], self.headline or wanted[0])) & (here <= wanted[-1])
            is_furniture = shape.is_chrome | shape.in_card | (self.features["points away"] > 0)
            is_furniture |= (shape.linked > MOSTLY) & (here < wanted[0])
            labels[among & (labels <= 0.5) & ~is_furniture] = UNLABELLED
            labels[wanted] = 1
        known = labels != UNLABELLED
        trust = _EXACT_WEIGHT if "content" in self.page.gold else 1
        return Target(labels, trust * known / max(known.sum(), 60), self.plain_content)


def example_of(page: LabelledPage, parsed: Parsed) -> Example | None:
    """Return a page's blocks as an example, or None if it has none.

    A page whose label does not fit it teaches the trees nothing, but it counts towards the confidence.
    """
    outline = read_outline(parsed)
    layout = outline.layout
    if not layout.runs:
        return None
    shape, labels = shape_of(layout), label_blocks(layout, page.gold)
    if labels is None:
        labels = np.full(len(shape), float(UNLABELLED))
    features = first_pass_features(
        layout, shape, outline.facts.kept, parsed.document.url, parsed.conversation
    )
    compact = {name: np.asarray(figures, np.float32) for name, figures in features.items()}
    left_out = {layout.headline, *outline.sponsored}
    texts = ["" if number in left_out else run.text for number, run in enumerate(layout.runs)]
    return Example(
        page, shape, compact, labels, layout.headline, texts, *plain_page(layout, shape) or (None, None)
    )


def train_text(examples: list[Example], seed: int) -> tuple[TextModel, list[TextModel]]:
    """Return the model of all the pages, and for each fold one that has not seen that fold's sites."""
    texts = [example.text_target() for example in examples]
    features = [example.features for example in examples]
    first, firsts, chances = _train_pass(examples, features, texts, seed=seed, **_FIRST_PASS)
    features = [
        {**example.features, **second_pass_features(example.shape, each)}
        for example, each in zip(examples, chances, strict=True)
    ]
    documents = [example.document_target() for example in examples]
    text = _train_pickers(examples, features, texts, pick_text, seed)
    document = _train_pickers(examples, features, documents, pick_document, seed)
    whole, *held_out = map(TextModel, [first, *firsts], text, document)
    return whole, held_out


def _train_pickers(
    examples: list[Example],
    features: list[Features],
    targets: list[Target],
    pick: Callable[[Shape, Features, Array, int | None], Pick],
    seed: int,
) -> list[Picker]:
    """Return a picker for all pages, and then one without each fold."""
    forest, without, chances = _train_pass(examples, features, targets, seed=seed, **_SECOND_PASS)
    outcomes = []
    for example, target, described, each in zip(examples, targets, features, chances, strict=True):
        if (
            "text" in example.page.gold
        ):  # manuals and made pages, which have selectors, are easier than the web
            shape = example.shape
            kept, signs = (
                pick(shape, described, each, example.headline)
                if target.plain is None
                else (target.plain, None)
            )
            outcomes.append(Outcome(example.page.fold(seed), signs, target.score(shape, kept) >= RIGHT))
    return [
        _picker(trees, [outcome for outcome in outcomes if outcome.fold != left_out])
        for left_out, trees in [(None, forest), *enumerate(without)]
    ]


def _train_pass(
    examples: list[Example], features: list[Features], targets: list[Target], **settings: Any
) -> tuple[Forest, list[Forest], list[Array]]:
    """Return trees for all pages, trees without each fold, and each page's chances by those without it."""
    names, random = list(features[0]), np.random.default_rng(settings["seed"])
    folds, drawn = [example.page.fold(settings["seed"]) for example in examples], []
    for target, each, fold in zip(targets, features, folds, strict=True):
        # Most blocks are short links, which weigh little. A few of them stand for the rest.
        weights = target.weights * _ROWS_A_PAGE
        taken = random.random(len(weights)) < weights
        table = as_table(each, names, len(weights)).T[taken]
        drawn.append((table, target.labels[taken], weights[taken].clip(1), np.full(len(table), fold)))
    rows, labels, weights, fold_of = map(np.concatenate, zip(*drawn, strict=True))
    weights /= weights.mean()
    without = [
        grow(names, rows[kept], labels[kept], weights[kept], **settings)
        for kept in (fold_of != fold for fold in range(FOLDS))
    ]
    chances = [
        without[fold].chances(each, len(example.shape))
        for example, each, fold in zip(examples, features, folds, strict=True)
    ]
    return grow(names, rows, labels, weights, **settings), without, chances


def _picker(forest: Forest, outcomes: list[Outcome]) -> Picker:
    """Give trees the confidence that their outcomes bear out."""
    plain = [outcome.is_right for outcome in outcomes if outcome.signs is None]
    judged = [(outcome.signs, outcome.is_right) for outcome in outcomes if outcome.signs]
    return Picker(forest, _calibrate(judged), round(_share(plain), 3))


def _calibrate(outcomes: list[tuple[dict[str, float], bool]]) -> Calibration:
    """Fit a regression to the signs of each pick, and whether it turned out right."""
    are_right = [is_right for _, is_right in outcomes]
    if len(set(are_right)) < 2:
        return Calibration({}, round(log_odds(_share(are_right)), 3))
    names = list(outcomes[0][0])
    fitted = LogisticRegression().fit([[signs[name] for name in names] for signs, _ in outcomes], are_right)
    weights = dict(zip(names, fitted.coef_[0].round(3).tolist(), strict=True))
    return Calibration(weights, round(float(fitted.intercept_[0]), 3))


def _share(are_right: list[bool]) -> float:
    """Return the share that are right. One right and one wrong are assumed, so that a few are not sure."""
    return (sum(are_right) + 1) / (len(are_right) + 2)
