"""Choose the records that a sample takes."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from collector.dataset.rights import Granted
from collector.ledger.codec import digest
from collector.ledger.records import Record
from collector.workspace.labels import LabelBook


class Entry(NamedTuple):
    """A record that may be drawn. Entries sort by certainty, and then at random."""

    certainty: float
    draw: str
    record: str
    group: str
    granted: Granted


def in_turns(entries: Sequence[Entry], count: int, seed: int, with_gold: Container[str]) -> list[Entry]:
    """Draw entries from each group in turn, so that small groups are seen too.

    Those with a gold question go last. Where most groups have one record, a second would give it away.
    """
    groups = defaultdict(list)
    for entry in sorted(entries):
        groups[entry.group].append(entry)
    places = {name: (name in with_gold, digest(seed, name)) for name in groups}
    turns = ((turn, places[name], name) for name, some in groups.items() for turn in range(len(some)))
    return [groups[name][turn] for turn, _, name in heapq.nsmallest(count, turns)]


def weights(drawn: Sequence[Entry], entries: Sequence[Entry]) -> dict[str, float]:
    """Return, for each drawn record, how many of its group it stands for."""
    sizes, taken = (Counter(entry.group for entry in some) for some in (entries, drawn))
    return {entry.record: sizes[entry.group] / taken[entry.group] for entry in drawn}


def certainty(record: Record, labels: Sequence[str], book: LabelBook) -> float | None:
    """Return a figure that ranks records from least to most certain. It is no probability.

    It is None if the classifier gave the record none of these labels.
    """
    if not labels:
        return -_doubt(record)
    guesses = (each for name, each in book.stored(record).items() if name in labels)
    return min((each.margin for each in guesses if each.margin is not None), default=None)


def _doubt(record: Record) -> float:
    """Add up the signs that something went wrong in extraction."""
    troubles = len(record.rejected) + len(record.conflicts) + len(record.omissions) + len(record.problems)
    disagreement = sum(1 - each.share for each in record.agreement.values())
    judged = sum(each.method == "judged" for each in record.evidence.values()) / len(record.evidence)
    missing = sum(state != "found" for state in record.fields.values()) / max(1, len(record.fields))
    # A text that is likely to be wrong counts for more than a page's lack of an author and a date.
    wrong_text = 0 if record.confidence is None else 1 - record.confidence
    return troubles + len(record.errors) + 2 * disagreement + judged + missing + 4 * wrong_text
