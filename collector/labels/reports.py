"""What `classify` and `diagnose` give back. This module loads without scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from collector.ledger.records import LabelledBy, LabelValue

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class HeldOutAccuracy:
    """The share of labels that a classifier gave again without having been taught on them."""

    random: float | None = None
    by_site: float | None = None  # None if all the labels are from one site
    interval: Interval | None = None  # 95%, of `by_site`, or else of `random`
    baseline: float | None = None  # of always giving one answer
    macro_f1: float | None = None
    tolerance: float | None = None  # how near a score must be to count as right
    correlation: float | None = None
    tested: int
    sites: int
    too_few: bool


@dataclass(frozen=True)
class RuleFit:
    """How often one labelling rule voted, and how often it was right."""

    name: str
    label: LabelValue
    votes: int
    coverage: float  # the share of records on which it voted
    conflicts: int  # of its votes, those against which another rule voted
    accuracy: float | None  # against people's labels
    checked: int  # its votes on records that people labelled


@dataclass(frozen=True, kw_only=True)
class ClassifyReport:
    """What one run of `classify` did."""

    id: str
    job: str
    field: str
    teacher: LabelledBy
    records: int
    taught: int
    by: dict[str, int]  # records, by who or what gave their label
    values: dict[str, int]  # records, by their label; empty for a score with fractions
    accuracy: HeldOutAccuracy
    finding: str
    guesses_added: int  # to the training rows, where that raised the held-out accuracy
    rules: tuple[RuleFit, ...] = ()
    model_calls: int = 0
    dollars: float = 0.0
    stopped: str | None = None  # why the model did not label its whole sample
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CurvePoint:
    """The held-out accuracy after training on so many rows."""

    rows: int
    accuracy: float


@dataclass(frozen=True)
class Shortcut:
    """Whether a classifier tells the label by the site, and the evidence for it."""

    found: bool | None  # None where there is one site, or too few labels
    site_alone: float | None  # the accuracy of giving a row the usual label of its site's other rows
    words: tuple[str, ...]  # that the classifier leans on, and that mostly one site uses
    sites_per_class: dict[str, int]


@dataclass(frozen=True)
class GroupAccuracy:
    """The held-out accuracy on one group of rows."""

    by: str  # label, site, language or identity term
    group: str
    rows: int
    accuracy: float
    interval: Interval
    worse: bool  # its interval lies below the accuracy on all rows


@dataclass(frozen=True)
class Suspect:
    """A label that the classifier would not give."""

    id: str
    url: str
    label: LabelValue
    suggested: LabelValue
    doubt: float  # the chance of another class, or how far off a score is


@dataclass(frozen=True, kw_only=True)
class Shift:
    """How another collection differs from this one."""

    against: str
    rows: int
    shifted: bool | None  # None where the rows are too few to tell
    kind: Literal["none", "inputs", "labels", "both", "unknown"]
    auc: float | None = None  # of telling the two collections apart; 0.5 is chance
    auc_within_labels: float | None = None
    words: dict[str, list[str]] = field(default_factory=dict)  # typical of `here`, and of `there`
    shares: dict[str, Interval] = field(default_factory=dict)  # by class, here and there
    shares_estimated: bool = False  # the other collection has no labels
    effective_rows: int | None = None  # what this dataset is worth once reweighted to look like the other
    accuracy: dict[str, float] = field(default_factory=dict)  # there: `as_is`, and after each reweighting


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """What `diagnose` found of one label in an export."""

    label: str
    rows: int
    labelled_by: dict[str, int]  # those rows, by people, model, rules or a field of the export
    findings: dict[str, str]  # by question, in plain words
    accuracy: HeldOutAccuracy
    learning_curve: tuple[CurvePoint, ...]
    shortcut: Shortcut
    by_group: tuple[GroupAccuracy, ...]
    suspects: tuple[Suspect, ...]  # the most doubtful first
    shift: Shift | None
