"""Rows that say something sensitive of a person: counted, listed for review, and dropped if a policy asks."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from collector.dataset.candidates import Candidate
from collector.dataset.counts import by_size
from collector.dataset.markdown import tallied
from collector.policy.declared import Policy
from collector.values import Json

SENSITIVE, LIST = "sensitive", "sensitive.csv"
_METHOD = (
    "Rules look for a listed English or German term close after a word for a person. They miss what is said "
    "in other words or languages, and how much they miss on this dataset was not measured."
)


class SensitiveRows:
    """Tells which rows must be dropped for what they say, and lists those that stay."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self._unwanted = sorted({category for policy in policies for category in policy.drop_sensitive})
        self._rows, self._categories = 0, Counter[str]()  # of those that are released
        self._dropped: Counter[str] = Counter()  # by term

    @property
    def settings(self) -> dict[str, str]:
        """What this filter asks for, if a policy has turned it on."""
        return {SENSITIVE: f"none of {', '.join(self._unwanted)}"} if self._unwanted else {}

    def against(self, found: dict[str, str]) -> tuple[str, str] | None:
        """Return the filter's name and why, if the row must go."""
        if unwanted := [category for category in self._unwanted if category in found]:
            self._dropped.update(f"{category}: {found[category]}" for category in unwanted)
            return SENSITIVE, ", ".join(unwanted)
        return None

    def write_list(self, folder: Path, released: Iterable[Candidate]) -> None:
        """Count and list the sensitive rows among those that every gate has kept."""
        with (folder / LIST).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("record", "category", "term"))
            for row in released:
                self._rows += bool(row.sensitive)
                self._categories.update(row.sensitive.keys())
                writer.writerows((row.id, *each) for each in row.sensitive.items())
        if not self._rows:
            (folder / LIST).unlink()

    @property
    def summary(self) -> dict[str, Json]:
        return {
            "rows": self._rows,
            "categories": by_size(self._categories),
            "dropped": by_size(self._dropped),
        }

    @property
    def notes(self) -> Iterator[str]:
        summary = self.summary
        if self._rows:
            yield (
                f"Rows that may say something sensitive of a person: {self._rows:,} "
                f"({tallied(summary['categories'])}). {LIST} lists them for review."
            )
        if self._dropped:
            yield f"The sensitive filter excluded people by these terms: {tallied(summary['dropped'])}."

    @property
    def statement(self) -> str:
        """The datasheet's paragraph on sensitive categories."""
        return (
            "**Sensitive categories.** Rows found to speak of a person's health, religion, sexuality, "
            f"ethnicity, politics or criminal record, and kept: {self._rows:,}. {_METHOD}"
        )
