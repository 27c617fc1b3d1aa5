"""The records that an export's search and filters choose, which are those that the list of records shows."""

from __future__ import annotations

from collector.dataset.rows import DatasetRow
from collector.dataset.source import JobSelection
from collector.errors import UsageError
from collector.options.selection import RecordQuery
from collector.privacy.masking import mask
from collector.values import leaves
from collector.workspace.search import ids_in_order
from collector.workspace.search_terms import missing_terms, terms_of
from collector.workspace.view import View


class SelectedRecords:
    """Knows which records were selected, and each one's place in the order."""

    def __init__(self, view: View, source: JobSelection, query: RecordQuery) -> None:
        self._query, self._terms = query, terms_of(query.search)
        ids = ids_in_order(view, [part.extraction for part in source.parts], query)
        if not ids:
            raise UsageError("no record matches the search and its filters, so nothing was written")
        self.places = {name: place for place, name in enumerate(ids)}
        self._unseen = self._terms

    def holds(self, row: DatasetRow) -> bool:
        """Return whether a row's record was selected."""
        if self._unseen and row.id in self.places:
            self._unseen = missing_terms(self._unseen, [row.url, *(each for _, each in leaves(row.data))])
        return row.id in self.places

    @property
    def setting(self) -> str:
        """Describe the selection for the datasheet. A word that no masked row holds may be a name."""
        words = " ".join("[not shown]" if term in self._unseen else term.typed for term in self._terms)
        stated = self._query.given(RecordQuery) | {"search": words}
        return mask("; ".join(f"{name}: {value}" for name, value in stated.items() if value))
