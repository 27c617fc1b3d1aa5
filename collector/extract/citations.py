"""Works out where on the page a value stands: its blocks, and its table cell or PDF page."""

from __future__ import annotations

from itertools import groupby, islice

from collector.extract.claims import Found, letters_in
from collector.extract.fields import Field
from collector.extract.grounding.context import Context
from collector.extract.grounding.values import QuotedText, support
from collector.extract.grounding.words import fold, occurrences, splits_token
from collector.ledger.records import Evidence, Mention, Sponsored
from collector.page.blocks import BETWEEN_CELLS, Block, Page

_MOST_PLACES = 200  # that are weighed for one quote


class Citations:
    """Makes the evidence for the values that were found on one page."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._context = Context(page)

    def evidence(self, field: Field, found: Found) -> Evidence:
        """Return the evidence for a value: its quote, and the blocks, cell or page that hold it."""
        blocks = [self._page.blocks[number] for number in found.blocks]
        cited = [] if found.method == "copied" else blocks
        row = next(
            (block for block in cited if self._columns(field, block, found)), cited[0] if cited else None
        )
        column = self._column(field, row, found) if row else None
        return Evidence(
            found.quote,
            found.method,
            found.blocks,
            found.metadata_key,
            table=row.table if row else None,
            row=row.row if row else None,
            column=column,
            heading=self._context.heading(row, column) or None if row and column else None,
            pdf_page=(row or blocks[0]).pdf_page if blocks else None,
            sponsored=self.disclosure(found),
            ocr=any(block.ocr for block in blocks),
            conversion=found.conversion,
            json_path=found.json_path,
            json_in=found.json_in,
            rules=found.rules,
            start=self._start(field, found, cited[0], column if row is cited[0] else None) if cited else 0,
        )

    def _start(self, field: Field, found: Found, block: Block, column: int | None) -> int:
        """Return the quote's offset in its block.

        Where a block has the quote more than once, the 2 that is meant is not that of 12.
        """
        text, quote = block.text, found.quote
        if len(found.blocks) > 1 and quote not in text:  # it runs on into the next
            return max(0, text.rfind(quote.partition("\n")[0]))
        starts = list(islice(occurrences(text, quote), _MOST_PLACES)) if quote else []
        if len(starts) < 2:
            return starts[0] if starts else 0
        if (before := found.letters_before) is not None:
            return min(starts, key=lambda at: abs(letters_in(text[:at]) - before))
        cell_ends = len(BETWEEN_CELLS.join(block.cells[:column]).lstrip()) if column else len(text)
        cell_starts = cell_ends - len(block.cells[column - 1]) if column else 0
        folded = fold(text)

        def fit(at: int) -> tuple[bool, ...]:
            end = at + len(quote)
            there = QuotedText(folded, len(fold(text[:at])), len(fold(text[:end])), block, column)
            return (
                at < cell_ends and end > cell_starts,
                not (splits_token(text, at) or splits_token(text, end)),
                support(there, found.value, field.measure, self._context) is not None,
            )

        return max(starts, key=fit)

    def disclosure(self, found: Found) -> str | None:
        """Return the words that mark a value's blocks as sponsored, if any do."""
        return next(filter(None, (self._page.blocks[number].sponsored for number in found.blocks)), None)

    def sponsored(self, mentions: list[tuple[Found, Mention]]) -> tuple[Sponsored, ...]:
        """Return each run of sponsored blocks, with the values that were found in it."""
        passages = []
        for disclosure, run in groupby(self._page.blocks, lambda block: block.sponsored):
            if disclosure and (blocks := {b.number: b.text for b in run if not b.addresses_agents}):
                inside = (mention for found, mention in mentions if blocks.keys() & found.blocks)
                text = "\n".join(blocks.values())
                passages.append(Sponsored(disclosure, text, tuple(blocks), tuple(dict.fromkeys(inside))))
        return tuple(passages)

    def _column(self, field: Field, row: Block, found: Found) -> int | None:
        """Return the column that holds the value, or None if several do and no heading names the field."""
        columns = self._columns(field, row, found)
        if len(columns) > 1:
            words = fold(field.name).replace("_", " ")
            headings = {column: fold(self._context.heading(row, column)) for column in columns}
            named = [
                c for c, heading in headings.items() if heading and (words in heading or heading in words)
            ]
            columns = named or [c for c in columns if fold(row.cells[c - 1]) == fold(str(found.value))]
        return columns[0] if len(columns) == 1 else None

    def _columns(self, field: Field, row: Block, found: Found) -> list[int]:
        quote = fold(found.quote)
        cells = {column: fold(cell) for column, cell in enumerate(row.cells, 1) if cell}
        if len(around := [column for column, cell in cells.items() if quote in cell]) == 1:
            return around  # to read the other cells would load the tables of many languages
        holding = [
            column
            for column, cell in cells.items()
            if support(QuotedText(cell, 0, len(cell), row, column), found.value, field.measure, self._context)
        ]
        quoted = [column for column, cell in cells.items() if cell in quote or quote in cell]
        if holding:
            return [column for column in holding if column in quoted] or holding
        return quoted if len(quoted) == 1 else []
