"""Tell whether a dataset is enough to learn a label from, and what a classifier would really learn."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from collector.dataset.measures import identity_terms
from collector.errors import UsageError
from collector.labels.accuracy import FEWEST_TESTED, HeldOutTrial, is_better, share_of, trial, trial_order
from collector.labels.classifier import (
    Array,
    ChoiceModel,
    Task,
    held_out,
    np,
    on_one_thread,
    task_for,
    vectoriser,
)
from collector.labels.exported import LabelledRow, LabelledRows, read_export
from collector.labels.findings import findings
from collector.labels.reports import CurvePoint, Diagnosis, GroupAccuracy, Shortcut, Suspect
from collector.labels.shift import shift
from collector.labels.texts import MOST_CLASSES
from collector.page.words import words_of
from collector.values import OnProgress, Progress

_HALVINGS, _FEWEST_ON_CURVE = 4, 4
_SHORTCUT_GAP = 0.1
_OF_ONE_SITE, _WORDS_SHOWN = 0.8, 15
_SMALLEST_GROUP, _MOST_GROUPS = 5, 30
_MOST_SUSPECTS = 200


@on_one_thread
def diagnose(
    folder: Path, field: str, against: Path | None = None, report: OnProgress = lambda _: None
) -> Diagnosis:
    """Train and test a classifier on an export's label. `against` is another export to compare it with."""
    read = read_export(folder, field, report)
    _check(field, read)
    other = read_export(against, field, report) if against else None
    rows, words = sorted(read.rows, key=trial_order), vectoriser()
    texts, sites = [row.text for row in rows], np.array([row.site for row in rows])
    report(Progress("Testing a classifier", 0))
    task = task_for([row.value for row in rows if row.value is not None])
    features = words.fit_transform(texts)
    tried = trial(task, features, texts, sites, np.full(len(rows), True))
    diagnosis = Diagnosis(
        label=field,
        rows=len(rows),
        labelled_by=dict(Counter(row.by or "field" for row in rows)),
        findings={},
        accuracy=tried.accuracy,
        learning_curve=tuple(_curve(task, features, tried, report)),
        shortcut=_shortcut(task, features, tried, sites, words),
        by_group=tuple(_by_group(task, rows, tried, sites)),
        suspects=tuple(_suspects(task, rows, tried.random_predictions)),
        shift=None,
    )
    if other:
        report(Progress("Comparing the collections", 0))
        diagnosis = replace(diagnosis, shift=shift(rows, other, str(against)))
    return replace(diagnosis, findings=findings(diagnosis, read))


def _check(field: str, read: LabelledRows) -> None:
    values = {row.value for row in read.rows}
    words = sum(isinstance(value, str) for value in values)
    if not read.of:
        raise UsageError("the export has no rows to diagnose")
    if read.guesses and len(values) < 2:
        raise UsageError(
            f"{read.guesses:,} rows have only a classifier's guess at {field}, which cannot test it, and the "
            "rest have under two different labels: export the rows that taught it too"
        )
    if not values:
        raise UsageError(f"no row has both a text and a {field}; the fields are {', '.join(read.fields)}")
    if len(values) < 2:
        raise UsageError(f"every row's {field} is {read.rows[0].value!r}, so there is nothing to learn")
    if len({row.text for row in read.rows}) < 2:
        raise UsageError("every row has the same text, so there is nothing to learn from")
    if 0 < words < len(values):
        raise UsageError(f"{field} is a number in some rows, and a word in others")
    if words > MOST_CLASSES:
        raise UsageError(f"{field} has {words:,} different values, and a label can have {MOST_CLASSES}")


def _curve(task: Task, features: Array, tried: HeldOutTrial, report: OnProgress) -> Iterator[CurvePoint]:
    """Yield the learning curve.

    The same rows are tested at each size. Each smaller size is the mean of two draws.
    """
    draw, most = np.random.default_rng(0), np.mean([len(taught) for taught, _ in tried.splits])
    for done, share in enumerate(2.0 ** np.arange(-_HALVINGS, 0)):
        report(Progress("Drawing the learning curve", done, _HALVINGS))
        if most * share >= _FEWEST_ON_CURVE:
            hits = []
            for _ in range(2):
                some = [(draw.permutation(a)[: max(1, round(len(a) * share))], b) for a, b in tried.splits]
                hits.append(task.hits(held_out(task, features, some), task.targets))
            yield CurvePoint(round(most * share), round(float(np.mean(hits)), 4))
    yield CurvePoint(round(most), round(float(task.hits(tried.predictions, task.targets).mean()), 4))


def _shortcut(task: Task, features: Array, tried: HeldOutTrial, sites: Array, words: Any) -> Shortcut:
    """Test whether the classifier learns the site in place of the label.

    Either it needs to have seen a site, or it learns nothing where the site would tell all.
    """
    accuracy, classes = tried.accuracy, task.classes if isinstance(task, ChoiceModel) else ()
    spread = {str(name): len(set(sites[task.targets == n])) for n, name in enumerate(classes)}
    if accuracy.by_site is None or accuracy.random is None or accuracy.baseline is None:
        return Shortcut(None, None, (), spread)
    by_site, at_random = (
        task.hits(each, task.targets) for each in (tried.predictions, tried.random_predictions)
    )
    alone = _site_alone(task.targets, sites)
    leans = accuracy.random - accuracy.by_site >= _SHORTCUT_GAP and is_better(at_random, by_site)
    tells_all = alone.mean() >= max(0.9, accuracy.baseline + _SHORTCUT_GAP) and is_better(alone, by_site)
    found = leans or bool(tells_all and accuracy.interval and accuracy.interval[0] <= accuracy.baseline)
    giveaways = _giveaways(task, features, sites, words) if found else ()
    return Shortcut(
        found or (None if len(sites) < FEWEST_TESTED else False),
        round(float(alone.mean()), 4),
        giveaways,
        spread,
    )


def _site_alone(targets: Array, sites: Array) -> Array:
    """Return for each row whether most of the other rows of its site have its label."""
    pairs = list(zip(sites, targets, strict=True))
    alike, size = Counter(pairs), Counter[str](sites)
    return np.array([2 * (alike[site, value] - 1) > size[site] - 1 for site, value in pairs])


def _giveaways(task: Task, features: Array, sites: Array, words: Any) -> tuple[str, ...]:
    """Return the words that the classifier leans on, and that mostly one site uses."""
    weights = abs(np.atleast_2d(task.fit(features, task.targets).coef_)).max(axis=0)
    names, by_word, found = words.get_feature_names_out(), features.tocsc(), []
    for word in np.argsort(-weights)[: 50 * _WORDS_SHOWN]:
        users = Counter(sites[by_word[:, word].indices])
        if names[word].isalpha() and max(users.values()) >= max(3, _OF_ONE_SITE * users.total()):
            found.append(str(names[word]))
    return tuple(found[:_WORDS_SHOWN])


def _by_group(
    task: Task, rows: Sequence[LabelledRow], tried: HeldOutTrial, sites: Array
) -> Iterator[GroupAccuracy]:
    hits = task.hits(tried.predictions, task.targets)
    has_classes = isinstance(task, ChoiceModel) or len(set(task.targets)) <= _MOST_GROUPS
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, row in enumerate(rows):
        names = {
            "label": [str(row.value)] if has_classes else [],
            "site": [row.site],
            "language": [row.language],
            "identity term": identity_terms(words_of(row.text)),
        }
        for by, its in names.items():
            for name in its:
                groups[by][name].append(number)
    for by, members in groups.items():
        measured = []
        for name, some in sorted(members.items(), key=lambda each: (-len(each[1]), each[0])):
            if len(some) >= _SMALLEST_GROUP or by in ("label", "language"):
                share, interval = share_of(hits[some], sites[some])
                is_worse = bool(interval[1] < hits.mean())
                measured.append(GroupAccuracy(by, name, len(some), share, interval, is_worse))
        yield from (each for place, each in enumerate(measured) if place < _MOST_GROUPS or each.worse)


def _suspects(task: Task, rows: Sequence[LabelledRow], predictions: Array) -> Iterator[Suspect]:
    """Yield the labels that a classifier trained on other rows would not give, least likely first."""
    if isinstance(task, ChoiceModel):
        doubt = 1 - np.exp(predictions[np.arange(len(rows)), task.targets])
    else:
        doubt = abs(predictions - task.targets)
    missed = np.flatnonzero(~task.hits(predictions, task.targets))
    suggested = task.guesses(predictions).values
    for number in missed[np.argsort(-doubt[missed], kind="stable")][:_MOST_SUSPECTS]:
        row = rows[number]
        assert row.value is not None
        yield Suspect(row.id, row.url, row.value, suggested[number], round(float(doubt[number]), 4))
