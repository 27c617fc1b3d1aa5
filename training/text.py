"""Train the two passes that pick the main text, and the curves that give their confidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from collector.page.main_text import Pick, pick_document, pick_text
from collector.page.read import Outline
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
    texts: list[str] | None = None  # of the blocks, if a pick is scored against the labelled text itself
    labelled_text: str = ""

    def score(self, shape: Shape, pick: Pick) -> float:
        """Return a pick's F1."""
        if self.texts:
            return f1(*overlap(self.labelled_text, " ".join(compress(self.texts, pick.kept))))
        size = shape.size * (self.labels != UNLABELLED)
        wanted = size * self.labels
        return float(2 * wanted[pick.kept].sum() / (size[pick.kept].sum() + wanted.sum() + 1e-9))


@dataclass
class Example:
    """A page's blocks, with their features and labels."""

    page: LabelledPage
    shape: Shape
    features: Features
    labels: Array
    headline: int | None
    texts: list[str]  # of the blocks, with nothing for the headline

    @property
    def is_whole(self) -> bool:
        """Return whether all of the page's text is labelled, and not only some snippets."""
        return "text" in self.page.gold or "content" in self.page.gold

    def text_target(self) -> Target:
        """Weigh blocks by their size, so that each page's text counts about the same."""
        known, size = self.labels != UNLABELLED, np.minimum(self.shape.size, 900) + 12
        if not self.is_whole:
            return Target(self.labels, known * 0.02)
        weights = known * size / max(size @ self.labels.clip(0), 600)
        if "content" in self.page.gold:  # these labels are exact, down to the shortest line
            weights = np.maximum(weights, known / max(known.sum(), 50))
            return Target(self.labels, weights.clip(0, 0.3))
        weights = weights.clip(0, 0.3) * _SET_WEIGHTS.get(self.page.set, 1)
        return Target(self.labels, weights, self.texts, self.page.gold["text"])

    def document_target(self) -> Target:
        """Label blocks as a document wants them, and weigh them alike, since any lost line is a fault.

        A labelled text omits much that a document may keep, such as captions, tables and bylines.
        So what lies between its headline and its end is unwanted only if it is plainly furniture.
        """
        labels, shape = self.labels.copy(), self.shape
        if not self.is_whole:
            return Target(labels, (labels == 1) * 0.005)
        if "text" in self.page.gold and len(wanted := np.flatnonzero(labels > 0.5)):
            here = np.arange(len(labels))
            among = (here >= min(wanted[0], self.headline or wanted[0])) & (here <= wanted[-1])
            is_furniture = shape.is_chrome | shape.in_card | (self.features["points away"] > 0)
            is_furniture |= (shape.linked > MOSTLY) & (here < wanted[0])
            labels[among & (labels <= 0.5) & ~is_furniture] = UNLABELLED
            labels[wanted] = 1
        known = labels != UNLABELLED
        trust = _EXACT_WEIGHT if "content" in self.page.gold else 1
        return Target(labels, trust * known / max(known.sum(), 60))


def example_of(page: LabelledPage, outline: Outline) -> Example | None:
    layout = outline.layout
    if not layout.runs or (labels := label_blocks(layout, page.gold)) is None:
        return None
    shape = shape_of(layout)
    features = first_pass_features(layout, shape, outline.facts.kept, page.gold["url"].strip())
    compact = {name: np.asarray(figures, np.float32) for name, figures in features.items()}
    texts = ["" if number == layout.headline else run.text for number, run in enumerate(layout.runs)]
    return Example(page, shape, compact, labels, layout.headline, texts)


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
    pick: Callable[[Shape, Array, int | None], Pick],
    seed: int,
) -> list[Picker]:
    """Return a picker for all pages, and then one without each fold."""
    forest, without, chances = _train_pass(examples, features, targets, seed=seed, **_SECOND_PASS)
    outcomes = []
    for example, target, each in zip(examples, targets, chances, strict=True):
        if example.is_whole:
            picked = pick(example.shape, each, example.headline)
            is_right = target.score(example.shape, picked) >= RIGHT
            outcomes.append((example.page.fold(seed), picked.expected_f1, is_right))
    return [
        Picker(trees, _calibrate([(hope, is_right) for fold, hope, is_right in outcomes if fold != left_out]))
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


def _calibrate(outcomes: list[tuple[float, bool]]) -> Calibration:
    """Fit a curve to the F1 that was expected of each pick, and whether it turned out right."""
    expected, is_right = [[log_odds(hope)] for hope, _ in outcomes], [each for _, each in outcomes]
    # One right page and one wrong page are assumed, so that a small set still gives a curve.
    curve = LogisticRegression().fit([*expected, [log_odds(1)], [log_odds(0)]], [*is_right, True, False])
    return Calibration(round(float(curve.coef_[0, 0]), 3), round(float(curve.intercept_[0]), 3))
