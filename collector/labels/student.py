"""Train and test a classifier. It lives only as long as the command, and is never stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from collector.labels.accuracy import FEWEST_TESTED, HeldOutTrial, is_better, measured, trial
from collector.labels.classifier import (
    Array,
    ChoiceModel,
    in_row_order,
    np,
    stacked,
    task_for,
    vectoriser,
)
from collector.ledger.records import LabelledBy, LabelValue

_CONFIDENT = 0.9


class LabelledText(NamedTuple):
    """One training example."""

    text: str
    site: str
    value: LabelValue
    is_tested: bool = True  # one that was picked for being hard would make the test unfair
    by: LabelledBy = "people"
    url: str = ""


class Student:
    """A classifier that was trained on a teacher's labels, with its held-out accuracy."""

    def __init__(self, examples: Sequence[LabelledText], others: Sequence[tuple[str, str]] = ()) -> None:
        """Train it. `others` are unlabelled texts with their sites, on which it may try its own guesses."""
        texts = [each.text for each in examples]
        self._sites = np.array([each.site for each in examples])
        tested = np.array([each.is_tested for each in examples])
        # A classifier easily agrees with rules that are wrong, so people's labels are the better test.
        of_people = tested & [each.by == "people" for each in examples]
        self.is_tested_on_people = bool(FEWEST_TESTED <= of_people.sum() < tested.sum())
        self._tested = of_people if self.is_tested_on_people else tested
        self._task, self._words = task_for([each.value for each in examples]), vectoriser()
        self._features = self._words.fit_transform(texts)
        tried = trial(self._task, self._features, texts, self._sites, self._tested)
        self.accuracy, self.guesses_added = tried.accuracy, 0
        self._model = self._task.fit(self._features, self._task.targets)
        if others and isinstance(self._task, ChoiceModel) and not self.accuracy.too_few:
            self._try_guesses(self._task, tried, others)

    def guesses(self, texts: Sequence[str]) -> Iterator[tuple[LabelValue, float, float]]:
        """Yield each text's label, confidence and margin.

        A record with no text gets the widest margin, since to have it labelled would teach nothing.
        """
        features = self._words.transform(texts)
        usual, share = self._task.blind_guess(self._task.targets)
        guessed = zip(*self._task.guesses(self._task.predict(self._model, features)), strict=True)
        for text, words_known, guess in zip(texts, features.getnnz(axis=1), guessed, strict=True):
            yield guess if words_known else (usual, round(share, 4), 0.0 if text else 1.0)

    def _try_guesses(self, task: ChoiceModel, tried: HeldOutTrial, others: Sequence[tuple[str, str]]) -> None:
        """Train again with its own confident guesses added, and keep that if it wins on held-out rows."""
        texts, sites = zip(*others, strict=True)
        pool, pool_sites = self._words.transform(texts), np.array(sites)

        def with_guesses(rows: Array, allowed: Array) -> tuple[Any, int]:
            features, targets = self._features[rows], task.targets[rows]
            chances = task.chances(task.predict(task.fit(features, targets), pool))
            sure = np.flatnonzero(allowed & (chances.max(axis=1) >= _CONFIDENT))
            both = stacked([features, pool[sure]]), np.concatenate([targets, task.best(chances[sure])])
            return task.fit(*both), len(sure)

        parts = []
        for taught, tested in tried.splits:
            unseen = np.setdiff1d(self._sites[tested], self._sites[taught])
            model, _ = with_guesses(taught, ~np.isin(pool_sites, unseen))
            parts.append(task.predict(model, self._features[tested]))
        predictions = in_row_order(parts, tried.splits)
        now, before = (
            task.hits(each, task.targets)[self._tested] for each in (predictions, tried.predictions)
        )
        if is_better(now, before):
            self._model, self.guesses_added = with_guesses(np.arange(len(task.targets)), True)
            task.calibrate(predictions[self._tested], task.targets[self._tested])
            at_random = predictions if self.accuracy.by_site is None else tried.random_predictions
            self.accuracy = measured(task, predictions, at_random, tried.sites, self._tested)
