"""The reader's model file, and how its trees are run with numpy alone."""

from __future__ import annotations

import gzip
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Features = Mapping[str, Any]  # by name: an array with a figure for each row, or one figure for all rows

MODEL_FILE = Path(__file__).with_name("model.json.gz")
MOST_LEAVES = 31  # so that a tree's leaves fit the bits of one integer
_RULED_OUT = 0.01  # a chance
_ROWS_AT_ONCE = 256  # which bounds memory on a long page


def as_table(features: Features, names: Sequence[str], rows: int) -> Array:
    """Return the named features as an array, with one line for each feature."""
    table = np.empty((len(names), rows), np.float32)
    for line, name in enumerate(names):
        table[line] = features[name]
    return table


def sigmoid(odds: Any) -> Any:
    return 1 / (1 + np.exp(-odds))


class Tree(msgspec.Struct, array_like=True):
    """A decision tree. The first three lists describe its forks, and its leaves run from left to right."""

    features: list[int]
    thresholds: list[float]  # a greater value goes right
    left_leaves: list[int]  # a bit for each leaf under the fork's left branch
    leaves: list[float]


class Forest(msgspec.Struct, dict=True):
    """Gradient-boosted trees, whose leaves add up to the log-odds of a yes."""

    features: list[str]
    trees: list[Tree]

    def chances(self, features: Features, rows: int) -> Array:
        """Return the chance of a yes for each row."""
        return self.judge(as_table(features, self.features, rows))

    def judge(self, table: Array) -> Array:
        """Return the chance of a yes for each column of a table that `as_table` made.

        Every fork is tested, as in QuickScorer (Lucchese and others, 2015). A fork that goes
        right rules out the leaves on its left, and the answer is the first leaf that is not ruled out.
        """
        odds = np.empty(table.shape[1])
        for start in range(0, len(odds), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            figures = np.ascontiguousarray(table[:, some])
            ruled_out = np.zeros((len(self.trees), figures.shape[1]), np.uint32)
            for tested, thresholds, left_leaves in self._forks:
                ruled_out |= (figures.take(tested, axis=0) > thresholds) * left_leaves
            reached = np.bitwise_count(ruled_out & ~(ruled_out + 1))  # the lowest bit that is not set
            odds[some] = np.take_along_axis(self._leaves, reached, axis=1).sum(axis=0)
        return np.asarray(sigmoid(odds))

    @cached_property
    def _forks(self) -> list[tuple[Array, Array, Array]]:
        """The first fork of every tree, then the second, and so on. All at once outgrow the CPU's cache."""
        tested = _padded([tree.features for tree in self.trees], np.intp).T.copy()
        thresholds = _padded([tree.thresholds for tree in self.trees], np.float32).T[:, :, None].copy()
        left_leaves = _padded([tree.left_leaves for tree in self.trees], np.uint32).T[:, :, None].copy()
        return list(zip(tested, thresholds, left_leaves, strict=True))

    @cached_property
    def _leaves(self) -> Array:
        return _padded([tree.leaves for tree in self.trees], np.float64)


def _padded(lists: Sequence[Sequence[float]], kind: type) -> Array:
    longest = max(map(len, lists))
    return np.array([[*each, *[0] * (longest - len(each))] for each in lists], kind)


class Calibration(msgspec.Struct):
    """A logistic regression from the signs that a pick is right to the chance that it is."""

    weights: dict[str, float]
    intercept: float

    def chance(self, signs: Mapping[str, float]) -> float:
        odds = self.intercept + sum(weight * signs[name] for name, weight in self.weights.items())
        return round(float(sigmoid(odds)), 3)


def log_odds(share: float) -> float:
    share = min(max(share, 0.001), 0.999)
    return float(np.log(share / (1 - share)))


class Picker(msgspec.Struct):
    """Trees that judge a block by what the first pass thought of its surroundings, and their confidence."""

    forest: Forest
    calibration: Calibration
    plain_confidence: float  # how often it is right to keep all of a page that has nothing to choose between

    def chances(self, features: Features) -> Array:
        """Return each block's chance. The first pass rules out about half, which are not judged again."""
        chances = np.array(features["chance"])
        is_open = chances >= _RULED_OUT
        table = as_table(features, self.forest.features, len(chances))
        chances[is_open] = self.forest.judge(table[:, is_open])
        return chances


class TextModel(msgspec.Struct):
    """What picks a page's main text, and its content as a document."""

    first_pass: Forest
    text: Picker
    document: Picker


class Model(msgspec.Struct):
    """All that was learned. It holds thresholds on counts and shares, and no word of any page."""

    blocks: TextModel
    title: Forest
    author: Forest

    def save(self, path: Path) -> None:
        path.write_bytes(gzip.compress(msgspec.json.encode(self), mtime=0))


@cache
def load_model(path: Path = MODEL_FILE) -> Model:
    return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=Model)
