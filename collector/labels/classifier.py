"""The one small model behind `classify` and `diagnose`: TF-IDF, and then logistic or ridge regression."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

from collector.errors import MissingExtra
from collector.ledger.records import LabelValue
from collector.page.words import words_of

try:
    import numpy
    from scipy.sparse import vstack
    from scipy.special import softmax
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.metrics import f1_score as f1_score
    from sklearn.model_selection import GroupKFold
    from threadpoolctl import threadpool_limits
except ImportError:
    raise MissingExtra("labels", "Learning from labels") from None

np = numpy  # the other modules take it from here, behind the same message
P = ParamSpec("P")
T = TypeVar("T")

Array: TypeAlias = Any  # NumPy's, or one of SciPy's sparse matrices
Fold = tuple[Array, Array]  # the rows to teach, and the rows to test

FOLDS = 5
_WORDS_KNOWN = 10_000
_DIGIT, _SIGN = re.compile(r"\d"), re.compile(r"[^\w\s]")


class Guesses(NamedTuple):
    """A model's labels for some rows, and how sure it is of each."""

    values: list[LabelValue]
    confidence: list[float]
    margin: list[float]


def on_one_thread(work: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function so that BLAS uses one thread in it.

    The matrices are small, so further threads only spin: on two cores they more than doubled the time.
    """

    @wraps(work)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        with threadpool_limits(1):
            return work(*args, **kwargs)

    return limited


def vectoriser() -> Any:
    """Return a new TF-IDF vectoriser."""
    return TfidfVectorizer(analyzer=_tokens, sublinear_tf=True, max_features=_WORDS_KNOWN)


def _tokens(text: str) -> list[str]:
    """Split a text into words, punctuation and the shapes of numbers, which all tell of its kind."""
    return words_of(_DIGIT.sub("0", text)) + _SIGN.findall(text)


def stacked(parts: Sequence[Array]) -> Array:
    return vstack(parts, format="csr")


def folds(groups: Sequence[object], seed: int = 0) -> Iterator[Fold]:
    """Yield cross-validation folds that keep each group's rows together. One group alone gives none."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    if len(numbers) > 1:
        splitter = GroupKFold(min(FOLDS, len(numbers)), shuffle=True, random_state=seed)
        yield from splitter.split(groups, groups=[numbers[group] for group in groups])


class ChoiceModel:
    """A label that is one of several classes. A prediction is each class's log-odds."""

    def __init__(self, values: Sequence[LabelValue]) -> None:
        self.classes = sorted(set(values), key=str)
        numbers = {value: number for number, value in enumerate(self.classes)}
        self.targets: Array = np.array([numbers[value] for value in values])
        self._sharpness = 1.0

    def fit(self, features: Array, targets: Array, weights: Array = None) -> Any:
        """Train and return a model. Where there is only one class to learn, the model is its number."""
        if len(set(targets)) < 2:
            return int(targets[0])
        model = LogisticRegression(C=20, class_weight="balanced", max_iter=200)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # it is tested on held-out rows all the same
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(features, targets, sample_weight=weights)
        # A few texts cover little of their class, so new ones fall to the commonest unless it is held back.
        lead = 4 / np.sqrt(np.bincount(targets)[model.classes_] + 3)
        model.intercept_ += lead if len(lead) > 2 else lead[1] - lead[0]
        return model

    def predict(self, model: Any, features: Array) -> Array:
        odds = np.full((features.shape[0], len(self.classes)), -30.0)
        if isinstance(model, int):
            odds[:, model] = 0
        else:
            odds[:, model.classes_] = model.predict_log_proba(features).clip(-30)
        return odds

    def best(self, predictions: Array) -> Array:
        return predictions.argmax(axis=1)

    def hits(self, predictions: Array, targets: Array) -> Array:
        """Return for each row whether the best guess is right."""
        return self.best(predictions) == targets

    def blind_guess(self, targets: Array) -> tuple[LabelValue, float]:
        """Return the best answer without reading the text, and how often it is right."""
        counts = np.bincount(targets)
        return self.classes[counts.argmax()], float(counts.max() / len(targets))

    def calibrate(self, predictions: Array, targets: Array) -> None:
        """Scale the odds so that the mean confidence in held-out guesses is their smoothed accuracy."""
        accuracy = (self.hits(predictions, targets).sum() + 1) / (len(targets) + 2)
        self._sharpness = min(
            np.geomspace(0.02, 5, 60),
            key=lambda each: abs(softmax(each * predictions, axis=1).max(axis=1).mean() - accuracy),
        )

    def chances(self, predictions: Array) -> Array:
        return softmax(self._sharpness * predictions, axis=1)

    def guesses(self, predictions: Array) -> Guesses:
        second, first = np.sort(self.chances(predictions), axis=1)[:, -2:].T
        values = [self.classes[number] for number in self.best(predictions)]
        return Guesses(values, first.round(4).tolist(), (first - second).round(4).tolist())


class ScoreModel:
    """A label that is a number. A guess is right within `tolerance`, and is whole if every label is."""

    def __init__(self, values: Sequence[LabelValue]) -> None:
        self.targets: Array = np.array(values, dtype=float)
        self._range, self._is_whole = (self.targets.min(), self.targets.max()), not (self.targets % 1).any()
        low, high = np.quantile(self.targets, (0.01, 0.99))  # one wild value must not make every guess right
        self.tolerance = max(float(high - low or np.ptp(self.targets)) / 10, 0.5 * self._is_whole)
        self._errors = np.zeros(0)

    def fit(self, features: Array, targets: Array, weights: Array = None) -> Any:
        return Ridge(alpha=0.3).fit(features, targets, sample_weight=weights)

    def predict(self, model: Any, features: Array) -> Array:
        return model.predict(features)

    def best(self, predictions: Array) -> Array:
        return predictions.clip(*self._range).round(0 if self._is_whole else 4)

    def hits(self, predictions: Array, targets: Array) -> Array:
        return abs(self.best(predictions) - targets) <= self.tolerance

    def blind_guess(self, targets: Array) -> tuple[LabelValue, float]:
        tried = np.quantile(targets, np.linspace(0, 1, 21))
        shares = [self.hits(np.full(len(targets), each), targets).mean() for each in tried]
        return self._values(tried)[int(np.argmax(shares))], float(max(shares))

    def calibrate(self, predictions: Array, targets: Array) -> None:
        self._errors = np.sort(targets - predictions)

    def guesses(self, predictions: Array) -> Guesses:
        """Return each guess. Its confidence is the share of held-out errors that would leave it right."""
        off = self.best(predictions) - predictions
        low, high = (np.searchsorted(self._errors, off + side * self.tolerance) for side in (-1, 1))
        confidence = ((high - low + 1) / (len(self._errors) + 2)).round(4).tolist()
        return Guesses(self._values(predictions), confidence, confidence)

    def _values(self, predictions: Array) -> list[LabelValue]:
        return [int(each) if self._is_whole else float(each) for each in self.best(predictions)]


Task = ChoiceModel | ScoreModel


def task_for(values: Sequence[LabelValue]) -> Task:
    """Return the kind of model that suits these labels.

    Numbers are a score, unless there are only two of them, such as 0 and 1.
    """
    is_score = not any(isinstance(value, str) for value in values) and len(set(values)) > 2
    return ScoreModel(values) if is_score else ChoiceModel(values)


def held_out(task: Task, features: Array, splits: Sequence[Fold]) -> Array:
    """Return, for each row, the prediction of a model that was not trained on it."""
    parts = [task.predict(task.fit(features[a], task.targets[a]), features[b]) for a, b in splits]
    return in_row_order(parts, splits)


def in_row_order(parts: Sequence[Array], splits: Sequence[Fold]) -> Array:
    """Put the predictions of the folds back into the order of the rows."""
    return np.concatenate(parts)[np.argsort(np.concatenate([tested for _, tested in splits]))]
