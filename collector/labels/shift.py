"""Measure how another collection differs, in its texts or its labels, and what reweighting would do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from collector.dataset.review.statistics import effective_size
from collector.errors import UsageError
from collector.labels.accuracy import FEWEST_TESTED
from collector.labels.classifier import (
    Array,
    ChoiceModel,
    ScoreModel,
    folds,
    held_out,
    np,
    task_for,
    vectoriser,
)
from collector.labels.exported import LabelledRow, LabelledRows
from collector.labels.reports import Shift

# Both bars are high, since two halves of one collection must not be called different.
_BY_CHANCE, _Z = 0.001, 3.5
_LEAST_AUC, _LEAST_MOVED = 0.56, 0.05
_HEAVIEST_WEIGHT = 20
_WORDS_SHOWN = 10
_KINDS: dict[tuple[bool, bool], Literal["none", "inputs", "labels", "both"]] = {
    (False, False): "none",
    (True, False): "inputs",
    (False, True): "labels",
    (True, True): "both",
}


def shift(here: Sequence[LabelledRow], other: LabelledRows, name: str) -> Shift:
    """Compare this dataset's rows with those of another export, which may have no labels."""
    has_labels, count = len(other.rows) >= FEWEST_TESTED, len(here)
    there = other.rows if has_labels else other.every
    if min(count, len(there)) < FEWEST_TESTED:
        return Shift(against=name, rows=len(there), shifted=None, kind="unknown")
    texts, words = [row.text for row in (*here, *there)], vectoriser()
    features = words.fit_transform(texts)
    side = ChoiceModel([0] * count + [1] * len(there))
    sides = held_out(side, features, list(folds(texts)))
    side.calibrate(sides, side.targets)
    likeness = sides[:, 1] - sides[:, 0]

    task = ChoiceModel(_classes(here, there if has_labels else ()))
    ours, theirs = task.targets[:count], task.targets[count:]
    taught, asked = features[:count], features[count:]
    tried = held_out(task, taught, list(folds(texts[:count])))
    task.calibrate(tried, ours)
    guessed = task.predict(task.fit(taught, ours), asked)
    # Without labels there, the classifier's guesses stand in on both sides, so that its errors cancel.
    classes = task.targets if has_labels else task.best(np.concatenate([tried, guessed]))
    table = np.array([np.bincount(part, minlength=len(task.classes)) for part in np.split(classes, [count])])
    own = np.bincount(ours, minlength=len(task.classes)) / count
    shares = table[1] / len(there) if has_labels else _estimated_shares(ours, task.best(tried), table[1])

    auc, is_apart = _auc(likeness, side.targets, np.zeros(len(texts)))
    within, inputs_differ = _auc(likeness, side.targets, classes)
    labels_differ = _differ(table)
    kind = _KINDS[inputs_differ or (is_apart and not labels_differ), labels_differ]
    chances = side.chances(sides[:count]).clip(1e-6)
    weights = (chances[:, 1] / chances[:, 0]).clip(max=_HEAVIEST_WEIGHT)
    predictions = {
        "as_is": guessed,
        "by_inputs": task.predict(task.fit(taught, ours, weights / weights.mean()), asked),
        "by_label_shares": task.chances(guessed) * shares / np.where(own, own, 1),
    }
    seen = set(texts[:count])
    new = np.array([has_labels and text not in seen for text in texts[count:]])
    return Shift(
        against=name,
        rows=len(there),
        shifted=kind != "none",
        kind=kind,
        auc=auc,
        auc_within_labels=within,
        words=_typical(side.fit(features, side.targets), words) if kind != "none" else {},
        shares={
            str(c): (_rounded(a), _rounded(b)) for c, a, b in zip(task.classes, own, shares, strict=True)
        },
        shares_estimated=not has_labels,
        effective_rows=round(
            min(effective_size(weights), effective_size(shares[ours] / own[ours]) if labels_differ else count)
        ),
        accuracy={
            way: _rounded(task.hits(each[new], theirs[new]).mean())
            for way, each in predictions.items()
            if new.sum() >= FEWEST_TESTED
        },
    )


def _classes(here: Sequence[LabelledRow], there: Sequence[LabelledRow]) -> list[str]:
    """Return each row's class.

    A score with many values is cut into the quarters of this dataset's.
    """
    values: list[Any] = [row.value for row in (*here, *there)]
    if there and isinstance(here[0].value, str) != isinstance(there[0].value, str):
        raise UsageError("the label is a number in one export, and a word in the other")
    if len(set(values)) <= 11 or not isinstance(task_for(values), ScoreModel):
        return list(map(str, values))
    edges = np.unique(np.quantile(values[: len(here)], (0.25, 0.5, 0.75)))
    names = [*(f"up to {edge:g}" for edge in edges), f"over {edges[-1]:g}"]
    return [names[number] for number in np.searchsorted(edges, values)]


def _auc(likeness: Array, sides: Array, classes: Array) -> tuple[float, bool]:
    """Return how well `likeness` tells the sides apart within classes, and whether that beats chance.

    It is van Elteren's rank test.
    """
    from scipy.stats import rankdata

    above = weight = variance = 0.0
    for each in np.unique(classes):
        is_there = sides[classes == each] == 1
        size, pairs = len(is_there), is_there.sum() * (~is_there).sum()
        above += (rankdata(likeness[classes == each])[is_there] / (size + 1) - 0.5).sum()
        weight, variance = weight + pairs / (size + 1), variance + pairs / (size + 1) / 12
    auc = 0.5 + above / weight if weight else 0.5
    return _rounded(auc), bool(auc >= _LEAST_AUC and above > _Z * math.sqrt(variance))


def _differ(table: Array) -> bool:
    """Return whether the two sides' shares of the labels differ beyond chance."""
    from scipy.stats import chi2_contingency

    table = table[:, table.any(axis=0)]
    here, there = table / table.sum(axis=1, keepdims=True)
    return bool(abs(here - there).sum() / 2 >= _LEAST_MOVED and chi2_contingency(table).pvalue < _BY_CHANCE)


def _estimated_shares(given: Array, guessed: Array, guessed_there: Array) -> Array:
    """Return the label shares that would lead to those guesses, if errors there are as here."""
    from scipy.optimize import nnls

    confusion = np.zeros((len(guessed_there),) * 2)
    np.add.at(confusion, (guessed, given), 1)
    shares = nnls(confusion / confusion.sum(axis=0), guessed_there.astype(float))[0] + 1e-9
    return shares / shares.sum()


def _typical(model: Any, words: Any) -> dict[str, list[str]]:
    ranked = [word for word in words.get_feature_names_out()[model.coef_[0].argsort()] if word.isalpha()]
    return {"here": ranked[:_WORDS_SHOWN], "there": ranked[::-1][:_WORDS_SHOWN]}


def _rounded(share: float) -> float:
    return round(float(share), 4)
