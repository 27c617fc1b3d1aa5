"""Intervals for accuracy and agreement between labellers, worded alike on the terminal and datasheet."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from collector.ledger.events import Accuracy, LabellerAgreement, Reviewed, Sampled, WeightedAccuracy

T = TypeVar("T")
Table = tuple[list[str], list[list[object]]]  # a header and rows

_Z = 1.959964  # 95% of a normal distribution


def wilson(share: float, count: float) -> tuple[float, float]:
    """Return the 95% Wilson interval of a share that was seen in `count` trials."""
    spread = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    centre, scale = share + _Z**2 / (2 * count), 1 + _Z**2 / count
    return round(max(0.0, (centre - spread) / scale), 6), round(min(1.0, (centre + spread) / scale), 6)


def weighted_share(marks: Sequence[tuple[bool, float]]) -> tuple[float, tuple[float, float]]:
    """Return the weighted share of true marks, with a Wilson interval on their effective sample size."""
    weights = [weight for _, weight in marks]
    share = sum(weight for mark, weight in marks if mark) / sum(weights)
    return share, wilson(share, effective_size(weights))


def effective_size(weights: Sequence[float]) -> float:
    """Return how many equally weighted items these weights are worth, by Kish's formula."""
    return sum(weights) ** 2 / (sum(weight**2 for weight in weights) or 1)


def cohens_kappa(pairs: Sequence[Sequence[Hashable]]) -> float | None:
    """Return Cohen's kappa for two labellers, or None where only one label was ever given."""
    first, second = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    agreed, count = sum(one == other for one, other in pairs), len(pairs)
    by_chance = sum(times * second[label] for label, times in first.items())
    return None if by_chance == count**2 else (agreed * count - by_chance) / (count**2 - by_chance)


def fleiss_kappa(units: Sequence[Sequence[Hashable]]) -> float | None:
    """Return Fleiss's kappa.

    Every unit has the same number of labels, though not always from the same labellers.
    """
    totals, each = Counter(label for unit in units for label in unit), len(units[0])
    observed = sum(_unlike_pairs(Counter(unit)) for unit in units) / (len(units) * each * (each - 1))
    expected = _unlike_pairs(totals) / totals.total() ** 2
    return 1 - observed / expected if expected else None


def krippendorffs_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Return Krippendorff's alpha for nominal labels.

    A unit holds the labels that it got, however many labellers passed it over.
    """
    return _alpha([Counter(unit) for unit in units if len(unit) > 1], _unlike_pairs)


def ordinal_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """Return Krippendorff's alpha for scores.

    Two scores are as far apart as their mean ranks among all the scores that were given.
    """
    counted = [Counter(unit) for unit in units if len(unit) > 1]
    ranks, below = {}, 0
    for score, count in sorted(sum(counted, Counter()).items()):
        ranks[score], below = below + count / 2, below + count

    def distances(scores: Counter[int]) -> float:
        return sum(m * n * (ranks[a] - ranks[b]) ** 2 for a, m in scores.items() for b, n in scores.items())

    return _alpha(counted, distances)


def _alpha(units: Sequence[Counter[T]], distances: Callable[[Counter[T]], float]) -> float | None:
    """Return Krippendorff's alpha, where `distances` adds up those of all pairs of some labels."""
    totals: Counter[T] = sum(units, Counter())
    observed, expected = sum(distances(unit) / (unit.total() - 1) for unit in units), distances(totals)
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def _unlike_pairs(labels: Counter[T]) -> int:
    return labels.total() ** 2 - sum(count**2 for count in labels.values())


def accuracy_table(
    heading: str, rows: Iterable[Accuracy], estimates: Mapping[str, WeightedAccuracy]
) -> Table:
    header = [heading, "Correct", "Accuracy (95% interval)", "Ambiguous", "Disputed", "Too few to judge"]
    lines = []
    for row in rows:
        measured = _percent(row.accuracy or 0, row.interval) if row.interval else "none judged"
        counted = f"{row.correct} of {row.correct + row.wrong}"
        lines.append([row.name, counted, measured, row.ambiguous, row.disputed, "thin" if row.thin else ""])
        if estimates:
            estimate = estimates.get(row.name)
            lines[-1].append(_percent(estimate.accuracy, estimate.interval) if estimate else "")
    return [*header, "Weighted to all records"] if estimates else header, lines


def agreement_lines(score: Reviewed) -> list[str]:
    """Say in words how the labellers agreed with one another, and with the known answers."""
    lines = [agreement_line(each) for each in score.agreements or [score.agreement]]
    checks = [f"Right answers to {each.name}: {passed(each)}." for each in score.checks]
    return lines + checks


def sample_line(sample: Sampled) -> str:
    """Say in words how a sample was drawn."""
    guidelines = f" The guidelines were version {sample.guidelines}." if sample.guidelines else ""
    if sample.method == "least-certain":
        return f"The sample took the least certain records, so it does not stand for the rest.{guidelines}"
    return f"The sample was stratified by {sample.by}, with seed {sample.seed}.{guidelines}"


def agreement_line(agreement: LabellerAgreement | None) -> str:
    if agreement is None:
        return "No value was labelled twice, so agreement is unknown."
    value = "undefined, as every label is the same" if agreement.value is None else f"{agreement.value:.3f}"
    return (
        f"{agreement.statistic}{agreement.label and f' for {agreement.label}'} is {value}; "
        f"{agreement.unanimous:,} of the {agreement.items:,} values "
        "with several labels got the same one from all."
    )


def passed(checks: Accuracy) -> str:
    share = _percent(checks.accuracy or 0, checks.interval or (0, 1))
    return f"{checks.correct} of {checks.correct + checks.wrong}, {share}"


def _percent(share: float, interval: tuple[float, float]) -> str:
    return f"{share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"
