"""Work out what filled sheets show: of the values, of the labellers, and of the guidelines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from collector.dataset.review import statistics
from collector.dataset.review.votes import DISPUTED, UNSURE, Item
from collector.labels.review.ballots import Ballots
from collector.labels.review.checks import ATTENTION, GOLD
from collector.ledger.events import Accuracy, LabellerAgreement, Sampled, WeightedAccuracy

THIN = 30  # with fewer judged values, an interval is some 30 points wide
_MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class Labeller:
    """How much one labeller answered, and how they did on the checks."""

    name: str
    answers: int  # without those to checks
    checks: tuple[Accuracy, ...]  # on gold questions, and on attention checks


@dataclass(frozen=True)
class Confusion:
    """Two answers that labellers gave to the same items, so that the guidelines do not part them."""

    field: str
    answers: tuple[str, str]
    items: int
    notes: tuple[str, ...]


def accuracies(items: Sequence[Item], name_of: Callable[[Item], str]) -> tuple[Accuracy, ...]:
    """Return the accuracy of each group of items. `name_of` gives an item's group."""
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for item in items:
        outcomes[name_of(item)][item.outcome] += 1
    return _accuracies(outcomes)


def _accuracies(outcomes: dict[str, Counter[str]]) -> tuple[Accuracy, ...]:
    found = []
    for name, counts in sorted(outcomes.items()):
        right, wrong = counts["correct"], counts["wrong"]
        share = right / (right + wrong) if right or wrong else None
        interval = None if share is None else statistics.wilson(share, right + wrong)
        is_thin = right + wrong < THIN
        found.append(
            Accuracy(name, right, wrong, counts["ambiguous"], counts[DISPUTED], share, interval, is_thin)
        )
    return tuple(found)


def estimates(items: Sequence[Item], sample: Sampled) -> dict[str, WeightedAccuracy]:
    """Return each field's accuracy, weighted to all records.

    Small groups are over-sampled, so the plain share can mislead about the whole.
    """
    if len(set(sample.weights.values())) < 2:
        return {}
    marks = defaultdict(list)
    for item in items:
        if item.outcome in ("correct", "wrong"):
            marks[item.field].append((item.outcome == "correct", sample.weights[item.record.id]))
    return {name: WeightedAccuracy(*statistics.weighted_share(some)) for name, some in marks.items()}


def on_checks(ballots: Ballots, names: Container[str]) -> tuple[Accuracy, ...]:
    """Return these labellers' accuracy on each kind of check.

    The answer to a check is known, so to be unsure of it is to miss it.
    """
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for check, item in ballots.checks:
        for vote in item.votes if item.field in check.answers else ():
            if vote.by in names:
                outcomes[check.kind]["correct" if vote.verdict == check.answers[item.field] else "wrong"] += 1
    return _accuracies(outcomes)


def labellers(ballots: Ballots) -> tuple[Labeller, ...]:
    counts = Counter(vote.by for item in ballots.items for vote in item.votes)
    return tuple(Labeller(name, counts[name], on_checks(ballots, {name})) for name in ballots.labellers)


def agreements(ballots: Ballots) -> tuple[LabellerAgreement, ...]:
    """Return how well the labellers agreed before adjudication.

    The verdicts on all fields count together, and each new label alone.
    """
    units = defaultdict(list)
    for item in ballots.items:
        if len(item.votes) > 1:
            units[item.field if item.field in ballots.questions else ""].append(item.verdicts)
    return tuple(
        LabellerAgreement(name, value, len(used), sum(len(set(unit)) == 1 for unit in used), label)
        for label, some in sorted(units.items())
        for name, value, used in _statistics(
            some, len(ballots.labellers), is_score=bool(label) and ballots.questions[label].is_score
        )
    )


def _statistics(
    units: list[list[str]], labellers: int, *, is_score: bool
) -> Iterator[tuple[str, float | None, Sequence[Sequence[object]]]]:
    if is_score:
        scores = ([int(each) for each in unit if each != UNSURE] for unit in units)
        if paired := [unit for unit in scores if len(unit) > 1]:
            yield "Krippendorff's ordinal alpha", statistics.ordinal_alpha(paired), paired
    elif labellers == 2:
        yield "Cohen's kappa", statistics.cohens_kappa(units), units
    else:
        yield "Krippendorff's alpha", statistics.krippendorffs_alpha(units), units
        usual = max(Counter(map(len, units)).items(), key=lambda each: each[::-1])[0]
        alike = [unit for unit in units if len(unit) == usual]
        yield "Fleiss's kappa", statistics.fleiss_kappa(alike), alike


def confusions(ballots: Ballots) -> tuple[Confusion, ...]:
    """Return the pairs of answers that labellers gave to the same items, the commonest first."""
    notes: dict[tuple[str, tuple[str, str]], list[list[str]]] = defaultdict(list)
    for item in ballots.items:
        for pair in combinations(sorted(set(item.verdicts)), 2):
            notes[item.field, pair].append(ballots.notes[item.record.id, item.field])
    found = (
        Confusion(field, pair, len(items), tuple(dict.fromkeys(note for some in items for note in some)))
        for (field, pair), items in sorted(notes.items())
    )
    return tuple(sorted(found, key=lambda each: -each.items))


def labeller_table(labellers: Sequence[Labeller]) -> statistics.Table:
    lines: list[list[object]] = []
    for labeller in labellers:
        passed = {each.name: statistics.passed(each) for each in labeller.checks}
        lines.append(
            [labeller.name, labeller.answers, *(passed.get(kind, "none") for kind in (GOLD, ATTENTION))]
        )
    return ["Labeller", "Answers", GOLD, ATTENTION], lines


def confusion_table(confusions: Sequence[Confusion]) -> statistics.Table:
    return ["Field", "Answers to tell apart", "Items", "Notes"], [
        [each.field, " / ".join(each.answers), each.items, "; ".join(note[:80] for note in each.notes[:3])]
        for each in confusions[:_MOST_CONFUSIONS]
    ]
