"""What the rest of a page adds to a passage: its language, a column's heading, a year, the page's date."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from collector.page.blocks import Block, Page
from collector.page.locales.conventions import Conventions
from collector.page.locales.dates import first_date
from collector.page.metadata import PUBLISHED_KEYS, stated_dates

_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?!\d|[.,]\d)")
_TWO_YEARS = re.compile(r"\d{4} ?[-–/] ?\d\d(?![-/.]\d)")
_NOTE = re.compile(r"\([^()]*\)|^[$€£¥] ?(?:['’]?000|[a-z]{1,8})$|^['’]?000s?$")
_LONGEST_STAMP = 40  # characters of "Posted 2 days ago by Ada"


@dataclass(frozen=True, slots=True)
class PassageContext:
    """What is needed to read a number or a date in one passage."""

    conventions: Conventions = Conventions()
    heading: str | None = None  # of its column, if it is a table's cell
    year: int | None = None
    today: date | None = None


class Context:
    """Gives the `PassageContext` of any block or cell of a page."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self.conventions = Conventions.of(page.language, page.url)

    def of_number(self, block: Block | None, column: int | None = None) -> PassageContext:
        """Return the setting for a number in a block. Columns count from 1."""
        if not (block and column):
            return PassageContext(self.conventions)
        # A second row of headings, or a row's own label, may give the unit as a note: "(£m)".
        others = [self.heading(block, column, row=1), block.cells[0] if column > 1 else ""]
        notes = (note for text in others for note in _NOTE.findall(text))
        return PassageContext(self.conventions, " ".join([self.heading(block, column), *notes]))

    def of_date(self, block: Block | None, column: int | None = None) -> PassageContext:
        """Return the setting for a date in a block, with any year or day that would complete it."""
        if not block:
            return PassageContext(self.conventions)
        headings = [self.heading(block, column) if column else "", *self._outline[block.number]]
        dated = next((heading for heading in headings if _YEAR.search(heading)), "")
        years = set() if _TWO_YEARS.search(dated) else set(_YEAR.findall(dated))
        # A stamp such as "2 days ago" counts from when the page was fetched. A sentence counts from its date.
        is_prose = len(block.text) > _LONGEST_STAMP or block.text.endswith((".", "。"))
        year = int(years.pop()) if len(years) == 1 else None
        return PassageContext(self.conventions, year=year, today=self._published if is_prose else None)

    def heading(self, block: Block, column: int, row: int = 0) -> str:
        top = self._tables[block.table][row : row + 1]
        above = top and top[0].number < block.number and column <= len(top[0].cells)
        return top[0].cells[column - 1] if above else ""

    @cached_property
    def _tables(self) -> dict[int | None, list[Block]]:
        tables: dict[int | None, list[Block]] = {}
        for block in self._page.blocks:
            if block.cells:
                tables.setdefault(block.table, []).append(block)
        return tables

    @cached_property
    def _outline(self) -> list[tuple[str, ...]]:
        """Return the headings above each block, nearest first. A line of only a year counts as one."""
        above: dict[int, str] = {}
        outline = []
        for block in self._page.blocks:
            if level := block.level or (7 if _YEAR.fullmatch(block.text.strip(" |")) else 0):
                above = {level: block.text} | {n: text for n, text in above.items() if n < level}
            outline.append(tuple(above.values()))
        return outline

    @cached_property
    def _published(self) -> date | None:
        """Return the page's date, from the markup or else from a short line just under the headline."""
        page = self._page
        stated = (day for _, day in stated_dates(page.metadata, PUBLISHED_KEYS, self.conventions))
        top = next((block.number for block in page.blocks if block.level == 1), 0)
        lines = (block.text for block in page.blocks[top + 1 : top + 4] if len(block.text) <= 80)
        shown = filter(None, (first_date(line, self.conventions) for line in lines))
        found = next(stated, None) or next(shown, None)
        return found.day if found else None
