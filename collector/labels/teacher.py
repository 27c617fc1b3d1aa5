"""What `classify` needs of a teacher: the source of the labels that it trains on."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from collector.dataset.review.votes import majority
from collector.labels.reports import RuleFit
from collector.ledger.records import LabelledBy, LabelValue, Record
from collector.workspace.labels import StoredLabel, Subject

# How a label's source starts, unless it is a round's.
FILE, RUBRIC, RULES = "file:", "rubric:", "rules:"


@dataclass
class Teacher:
    """A source of labels whose answers are ready. With none, only the labels already given are used."""

    by: LabelledBy = "people"
    name: str | None = None  # a model's name, or a file's hash
    answers: dict[Subject, StoredLabel] = field(default_factory=dict)
    replaces: str | None = None  # earlier labels whose source starts so are taken back
    notes: list[str] = field(default_factory=list)
    model_calls: int = 0
    dollars: float = 0.0
    stopped: str | None = None

    def label(self, record: Record, subject: Subject, by_people: LabelValue | None) -> StoredLabel | None:
        """Return this teacher's label for a record, if it has one. It is asked once about each."""
        return self.answers.get(subject)

    def gave(self, label: StoredLabel) -> bool:
        return self.replaces is not None and label.source.startswith(self.replaces)

    def rule_fits(self) -> tuple[RuleFit, ...]:
        return ()


def is_given(label: StoredLabel) -> bool:
    """Return whether a label came from a file or a round.

    Those train every later run, where the others are made afresh.
    """
    return label.by == "people" or (label.by == "model" and not label.source.startswith(RUBRIC))


def tidy_label(typed: str) -> str:
    """Return a typed label without stray spaces, a leading apostrophe or a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", typed).removeprefix("'").rstrip(".").split())


def voted(votes: Sequence[LabelValue]) -> tuple[LabelValue, float] | None:
    """Return the majority's value with its share of the votes, or None if there is no majority."""
    value = majority(votes) if votes else None
    return None if value is None else (value, round(Counter(votes)[value] / len(votes), 4))
