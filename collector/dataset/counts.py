"""The account of an export: what each gate took out, and what is left."""

from __future__ import annotations

import csv
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TextIO

from collector.dataset.candidates import Candidate
from collector.dataset.columns import Column
from collector.dataset.rows import DatasetRow
from collector.ledger.records import REDACTED
from collector.ledger.sureness import SureCount
from collector.privacy.masking import KEY, Detail
from collector.text import printable, spreadsheet_cell
from collector.values import Json

GATES = ("records", "rights", "personal-details", "filters", "duplicates", "splits")
DROPPED, MASKED = "dropped.csv", "masked.csv"
SAMPLES = 5
_EXCERPT = 160


@dataclass(frozen=True)
class GateCount:
    """How many rows one gate of an export received and dropped, and why."""

    received: int
    dropped: int
    reasons: dict[str, int]


@dataclass(frozen=True)
class ExcludedRow:
    id: str
    url: str
    why: str
    excerpt: str


@dataclass
class Exclusions:
    """Whom one filter excluded."""

    sites: Counter[str] = field(default_factory=Counter)
    languages: Counter[str] = field(default_factory=Counter)
    identity_terms: Counter[str] = field(default_factory=Counter)
    samples: list[ExcludedRow] = field(default_factory=list)


@dataclass(slots=True)
class Size:
    """How much of a dataset came from one place."""

    rows: int = 0
    bytes: int = 0
    words: int = 0

    def add(self, rows: int, size: int, words: int) -> None:
        self.rows, self.bytes, self.words = self.rows + rows, self.bytes + size, self.words + words


class ExportCounts:
    """Counts rows as they pass an export's gates, and writes the lists of what was dropped and masked."""

    def __init__(self, dropped: TextIO, masked: TextIO, data: Column) -> None:
        self._dropped, self._masked, self._data = csv.writer(dropped), csv.writer(masked), data
        self._dropped.writerow(("gate", "reason", "record", "url", "detail"))
        self._masked.writerow(("record", "field", "kind", "count"))
        self._reasons: dict[str, Counter[str]] = {gate: Counter() for gate in GATES}
        self.records = 0
        self.masked: Counter[str] = Counter()
        self.unread: Counter[str] = Counter()  # by language, rows whose names no model could look for
        self.offered = Exclusions()  # all that reached the filters, to set their exclusions against
        self.exclusions: dict[str, Exclusions] = defaultdict(Exclusions)
        self.barred_sites: dict[str, Counter[str]] = defaultdict(Counter)
        self.rows_by: dict[str, Counter[str]] = {
            name: Counter() for name in ("split", "site", "language", "licence", "identity", "status")
        }
        self.sizes: dict[str, Size] = defaultdict(Size)  # by site
        self.enums: dict[str, Counter[str]] = defaultdict(Counter)
        self.sure = SureCount()
        self.filled: Counter[str] = Counter()
        self.waived: Counter[str] = Counter()
        self.corrected = 0
        self.without_robots = 0  # rows whose site's robots.txt was never read
        self.withheld = 0  # rows that lack their text
        self.redacted = 0  # rows that lack a withdrawn page's passages
        self.fetched: list[str] = []  # the first and the last

    @property
    def gates(self) -> dict[str, GateCount]:
        gates, left = {}, self.records
        for name, reasons in self._reasons.items():
            gates[name] = GateCount(left, reasons.total(), by_size(reasons))
            left -= reasons.total()
        return gates

    @property
    def with_gaps(self) -> frozenset[str]:
        """The fields for which some row of the dataset has no value."""
        rows = self.rows_by["split"].total()
        return frozenset(part.name for part in self._data.parts if self.filled[part.name] < rows)

    def drop(self, gate: str, reason: str, record: str, url: str, detail: str = "") -> None:
        """Count and list a dropped record. The URL and the detail must have been masked."""
        self._reasons[gate][reason] += 1
        self._dropped.writerow(
            spreadsheet_cell(printable(cell)) for cell in (gate, reason, record, url, detail)
        )

    def mask(self, record: str, found: list[tuple[str, Detail]]) -> None:
        """Count and list what was masked in a record.

        Where a key was is for its owner to hear, so the list leaves keys out.
        """
        for (path, kind), count in Counter((path, detail.kind) for path, detail in found).items():
            self.masked[kind] += count
            if kind != KEY:
                self._masked.writerow((record, spreadsheet_cell(path), kind, count))

    def offer(self, row: DatasetRow, terms: list[str]) -> None:
        """Count a row that has reached the filters."""
        self.offered.identity_terms.update(terms)
        self.offered.sites[row.site] += 1
        self.offered.languages[row.language] += 1

    def exclude(self, row: DatasetRow, terms: list[str], name: str, why: str) -> None:
        """Count a row that a filter has excluded."""
        self.drop("filters", name, row.id, row.url, why)
        whom = self.exclusions[name]
        is_new = not whom.sites[row.site] or not whom.languages[row.language]
        whom.identity_terms.update(terms)
        if (is_new or len(whom.samples) < 2) and len(whom.samples) < SAMPLES:
            whom.samples.append(ExcludedRow(row.id, row.url, why, " ".join(row.text[:_EXCERPT].split())))
        whom.sites[row.site] += 1
        whom.languages[row.language] += 1

    def keep(self, row: DatasetRow, split: str, note: Candidate, picture_bytes: int = 0) -> None:
        """Count a row that is in the dataset."""
        for name, counts in self.rows_by.items():
            counts[split if name == "split" else getattr(row, name)] += 1
        for path, column, value in self._data.leaves(row.data):
            if column.choices or column.kind == "boolean":
                self.enums[path][str(value).lower() if isinstance(value, bool) else str(value)] += 1
        self.filled.update(name for name, value in row.data.items() if value not in (None, []))
        self.sizes[row.site].add(1, len(row.text.encode()) + picture_bytes, note.words)
        self.sure.add(row.site, row.confidence)
        self.waived.update(note.waived)
        self.without_robots += note.without_robots
        self.withheld += bool(row.withheld)
        self.redacted += REDACTED in row.flags
        self.corrected += len(row.corrected)
        times = [*self.fetched, row.fetched]
        self.fetched = [min(times), max(times)]

    def filters(self, settings: dict[str, str]) -> dict[str, Json]:
        """Return each filter's account, for the manifest.

        It has no excerpts: what a filter keeps out of the rows must not come back in the manifest.
        """

        def of_all(excluded: Counter[str], offered: Counter[str]) -> dict[str, Json]:
            return {
                name: {"excluded": count, "of": offered[name]} for name, count in by_size(excluded).items()
            }

        return {
            name: {
                "setting": setting,
                "excluded": self.exclusions[name].sites.total(),
                "of": self.offered.sites.total(),
                "sites": of_all(self.exclusions[name].sites, self.offered.sites),
                "languages": of_all(self.exclusions[name].languages, self.offered.languages),
                "identity_terms": of_all(self.exclusions[name].identity_terms, self.offered.identity_terms),
                "samples": [{"id": s.id, "url": s.url, "why": s.why} for s in self.exclusions[name].samples],
            }
            for name, setting in settings.items()
        }


def by_size(counts: Counter[str]) -> dict[str, int]:
    """Return counts with the largest first."""
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0])))
