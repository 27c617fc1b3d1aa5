"""Test a classifier on rows that it was not trained on, and say in words what that shows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from collector.dataset.duplicates import DUPLICATE, Families, NearCopies
from collector.dataset.measures import signature
from collector.dataset.review.statistics import wilson
from collector.labels.classifier import (
    FOLDS,
    Array,
    ChoiceModel,
    Fold,
    ScoreModel,
    Task,
    f1_score,
    folds,
    held_out,
    np,
)
from collector.labels.reports import HeldOutAccuracy
from collector.page.words import words_of
from collector.text import counted

FEWEST_TESTED = 30
_FEWEST_SITES = 3
_WIDEST_INTERVAL = 0.25


class HeldOutTrial(NamedTuple):
    """The result of a cross-validation, with the predictions that it rests on."""

    accuracy: HeldOutAccuracy
    splits: list[Fold]  # by site if there are several, and otherwise at random
    predictions: Array  # from those splits
    random_predictions: Array
    sites: Array  # all alike, if they are mirrors of one another


def trial_order(row: Any) -> tuple[str, str]:
    """Return a row's sort key. Folds depend on the order, so `classify` and `diagnose` must share one."""
    return row.url, row.text


def trial(task: Task, features: Array, texts: Sequence[str], sites: Array, tested: Array) -> HeldOutTrial:
    """Cross-validate a classifier, at random and by site, and calibrate it.

    Only the rows in the mask `tested` count. At least two of the texts must differ.
    """
    copies = _copies(texts)
    at_random = list(folds(copies))
    by_site = []
    for train, test in folds(sites):
        has_copy_in_test = np.isin(copies[train], copies[test])
        by_site.append((train[~has_copy_in_test], test))
    if not all(len(taught) for taught, _ in by_site):
        by_site, sites = [], np.full(len(sites), sites[0])
    random_predictions = held_out(task, features, at_random)
    predictions = held_out(task, features, by_site) if by_site else random_predictions
    fair = tested if tested.any() else ~tested
    task.calibrate(predictions[fair], task.targets[fair])
    accuracy = measured(task, predictions, random_predictions, sites, tested)
    return HeldOutTrial(accuracy, by_site or at_random, predictions, random_predictions, sites)


def _copies(texts: Sequence[str]) -> Array:
    """Give each text a number that its duplicates share, so that none is trained on and another tested.

    Where a template makes nearly all texts alike, only exact copies count.
    """
    firsts: dict[str, int] = {}
    exact = np.array([firsts.setdefault(text, len(firsts)) for text in texts])
    families = Families(len(firsts))
    copies = NearCopies([signature(words_of(text), text) for text in firsts])
    for later, earlier, similarity in copies.pairs():
        if similarity >= DUPLICATE:
            families.join(later, earlier)
    near = np.array([families.of(number) for number in exact])
    return near if len(set(near)) >= FOLDS else exact


def measured(
    task: Task, predictions: Array, at_random: Array, sites: Array, tested: Array
) -> HeldOutAccuracy:
    """Return the accuracy of held-out predictions, on the rows in the mask `tested`."""
    if not tested.any():
        return HeldOutAccuracy(tested=0, sites=0, too_few=True)
    has_sites = len(set(sites)) > 1
    predictions, targets = predictions[tested], task.targets[tested]
    hits, count = task.hits(predictions, targets), len(set(sites[tested]))
    share, (low, high) = share_of(hits, sites[tested])
    is_score = isinstance(task, ScoreModel)
    return HeldOutAccuracy(
        by_site=share if has_sites else None,
        random=round(float(task.hits(at_random[tested], targets).mean()), 4),
        interval=(low, high),
        baseline=round(task.blind_guess(targets)[1], 4),
        macro_f1=_macro_f1(task.best(predictions), targets) if isinstance(task, ChoiceModel) else None,
        tolerance=float(f"{task.tolerance:.3g}") if isinstance(task, ScoreModel) else None,
        correlation=_correlation(predictions, targets) if is_score else None,
        tested=len(targets),
        sites=count,
        too_few=len(hits) < FEWEST_TESTED
        or high - low > _WIDEST_INTERVAL
        or (has_sites and count < _FEWEST_SITES),
    )


def share_of(hits: Array, sites: Array) -> tuple[float, tuple[float, float]]:
    """Return the share of hits, with a 95% interval.

    A site's rows tend to be right or wrong together, and then count for fewer.
    """
    share, (names, numbers) = float(hits.mean()), np.unique(sites, return_inverse=True)
    variance = float((np.bincount(numbers, hits - share) ** 2).sum()) / len(hits) ** 2
    worth = float(len(hits))
    if len(names) > 1 and variance:
        worth = min(worth, share * (1 - share) / variance * (len(names) - 1) / len(names))
    low, high = wilson(share, worth)
    return round(share, 4), (round(low, 4), round(high, 4))


def is_better(hits: Array, than: Array) -> bool:
    """Return whether `hits` beats `than`, by a sign test on the rows where they differ, at about 2.5%."""
    wins, losses = int((hits & ~than).sum()), int((~hits & than).sum())
    return wins - losses > 2 * math.sqrt(wins + losses)


def _macro_f1(guessed: Array, targets: Array) -> float:
    return round(float(f1_score(targets, guessed, labels=np.unique(targets), average="macro")), 4)


def _correlation(predictions: Array, targets: Array) -> float | None:
    varies = np.ptp(predictions) and np.ptp(targets)
    return round(float(np.corrcoef(predictions, targets)[0, 1]), 4) if varies else None


def in_words(accuracy: HeldOutAccuracy) -> str:
    """Describe an accuracy in a few plain sentences."""
    if accuracy.random is None or accuracy.interval is None or accuracy.baseline is None:
        return "Its accuracy is unknown: the labels are too few, or none was drawn at random."
    low, high = accuracy.interval
    agrees = f"comes within {accuracy.tolerance:g} of" if accuracy.tolerance else "agrees with"
    if accuracy.by_site is None:
        share, where = (
            accuracy.random,
            "All labels are from one site, so accuracy on others is unknown. On rows",
        )
    else:
        share, where = accuracy.by_site, "On sites"
    words = (
        f"{where} that it was not taught on, the classifier {agrees} {share:.0%} of the labels "
        f"(95% interval {low:.0%} to {high:.0%}; {counted(accuracy.tested, 'label')} from "
        f"{counted(accuracy.sites, 'site')}). Always giving one answer would score {accuracy.baseline:.0%}."
    )
    if accuracy.correlation is not None:
        words += f" Its correlation with them is {accuracy.correlation:.2f}."
    if accuracy.too_few:
        return f"The labels are too few, or from too few sites, to tell how good the classifier is. {words}"
    return words if low > accuracy.baseline else f"{words} So it has not been shown to do better than that."
