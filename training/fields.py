"""Train the trees that rank candidates for a title or an author."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

import numpy as np

from collector.extract.embedded.ranking import Candidate
from collector.extract.embedded.source import words
from collector.page.reader.model import Forest
from training.pages import FOLDS, LabelledPage
from training.trees import grow

_FILLER = {"by", "and", "von", "und", "par", "et", "por", "y"}
_SETTINGS = {
    "num_iterations": 150,
    "num_leaves": 15,
    "learning_rate": 0.06,
    "feature_fraction": 0.4,
    "min_data_in_leaf": 15,
    "lambda_l2": 5,
}
_UNLABELLED_WEIGHT = 0.3  # a page with no label for a field probably has no value for it


@dataclass
class Choice:
    """A page's candidates for one field."""

    page: LabelledPage
    field: str
    candidates: list[Candidate]

    @property
    def accepted(self) -> list[str] | None:
        """Return the right answers, which may be none, or None if the field is not labelled."""
        return self.page.gold.get(self.field)

    def is_right(self, value: str) -> bool:
        return any(self._canonical(value) == self._canonical(each) for each in self.accepted or ())

    def _canonical(self, value: str) -> object:
        own = words(unicodedata.normalize("NFKC", value))
        return set(own) - _FILLER if self.field == "author" else own

    @property
    def weight(self) -> float:
        if self.accepted is not None:
            return 1
        # A set that labels a page's title has looked for its author too, and manuals seldom have one.
        has_none = self.field == "author" and not {"title", "content"}.isdisjoint(self.page.gold)
        return _UNLABELLED_WEIGHT if has_none else 0


def train_ranker(choices: list[Choice], seed: int) -> tuple[Forest, list[Forest]]:
    """Return the ranker of all the pages, and for each fold one that has not seen that fold's sites."""
    pairs = [(choice, each) for choice in choices if choice.weight for each in choice.candidates]
    names = list(pairs[0][1].description)
    rows = np.array([[each.description[name] for name in names] for _, each in pairs], np.float32)
    labels = np.array([choice.is_right(each.sighting.text) for choice, each in pairs], float)
    weights = np.array([choice.weight for choice, _ in pairs])
    folds = np.array([choice.page.fold(seed) for choice, _ in pairs])
    without = [
        grow(names, rows[kept], labels[kept], weights[kept], seed=seed, **_SETTINGS)
        for kept in (folds != fold for fold in range(FOLDS))
    ]
    return grow(names, rows, labels, weights, seed=seed, **_SETTINGS), without
