"""Rows that say something sensitive of a person: counted, listed for review, and dropped if a policy asks."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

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
    """Notes each row that says something sensitive, and tells which must be dropped."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self._unwanted = sorted({category for policy in policies for category in policy.drop_sensitive})
        self._found: dict[str, dict[str, str]] = {}  # the terms, by row
        self._dropped: Counter[str] = Counter()  # by term

    @property
    def settings(self) -> dict[str, str]:
        """What this filter asks for, if a policy has turned it on."""
        return {SENSITIVE: f"none of {', '.join(self._unwanted)}"} if self._unwanted else {}

    def against(self, row: str, found: dict[str, str]) -> tuple[str, str] | None:
        """Return the filter's name and why, if the row must go. One that may stay is noted."""
        if unwanted := [category for category in self._unwanted if category in found]:
            self._dropped.update(f"{category}: {found[category]}" for category in unwanted)
            return SENSITIVE, ", ".join(unwanted)
        if found:
            self._found[row] = found
        return None

    def write_list(self, folder: Path, released: Iterable[str]) -> None:
        """Write the list of the noted rows that later gates have kept."""
        self._found = {row: self._found[row] for row in released if row in self._found}
        if self._found:
            with (folder / LIST).open("w", encoding="utf-8", newline="") as file:
                lines = ((row, *each) for row, found in self._found.items() for each in found.items())
                csv.writer(file).writerows((("record", "category", "term"), *lines))

    @property
    def summary(self) -> dict[str, Json]:
        categories = Counter[str](category for found in self._found.values() for category in found)
        return {
            "rows": len(self._found),
            "categories": by_size(categories),
            "dropped": by_size(self._dropped),
        }

    @property
    def notes(self) -> Iterator[str]:
        summary = self.summary
        if self._found:
            yield (
                f"Rows that may say something sensitive of a person: {len(self._found):,} "
                f"({tallied(summary['categories'])}). {LIST} lists them for review."
            )
        if self._dropped:
            yield f"The sensitive filter excluded people by these terms: {tallied(summary['dropped'])}."

    @property
    def statement(self) -> str:
        """The datasheet's paragraph on sensitive categories."""
        return (
            "**Sensitive categories.** Rows found to speak of a person's health, religion, sexuality, "
            f"ethnicity, politics or criminal record, and kept: {len(self._found):,}. {_METHOD}"
        )
