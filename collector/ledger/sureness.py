"""Count, for each site, the pages of whose text the reader is sure."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from collector.ledger.records import SURE


@dataclass(frozen=True, slots=True)
class SurePages:
    """How many of a site's pages have a `confidence` of a half or more."""

    site: str
    sure: int
    of: int  # pages that have a confidence

    @property
    def share(self) -> str:
        return f"{100 * self.sure // self.of}%"  # rounded down, so that 100% means all


class SureCount:
    """Counts pages one at a time."""

    def __init__(self) -> None:
        self._pages, self._sure = Counter[str](), Counter[str]()

    def add(self, site: str, confidence: float | None) -> None:
        if confidence is not None:
            self._pages[site] += 1
            self._sure[site] += confidence >= SURE

    def by_site(self) -> tuple[SurePages, ...]:
        """Return each site's count, first those with the most uncertain pages."""
        sites = (SurePages(site, self._sure[site], pages) for site, pages in self._pages.items())
        return tuple(sorted(sites, key=lambda each: (each.sure - each.of, -each.of, each.site)))
