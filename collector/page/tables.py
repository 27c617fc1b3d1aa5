"""Tell HTML tables of data from those that lay a page out, and keep each cell in its column."""

from __future__ import annotations

from lxml.html import HtmlElement

from collector.errors import UnreadablePage

_LONGEST_CELL = 1000
_LONGEST_REPEATED = 200
_SPARE_CELLS = 20_000
_SPANNED_PER_CELL = 30


def holds_data(table: HtmlElement) -> bool:
    """Return whether a table holds data, and is not just a layout."""
    if table.get("role") in ("presentation", "none"):
        return False
    if next(table.iterdescendants("h1", "article"), None) is not None:
        return False
    if table.xpath("boolean(caption | thead | tr/th | tbody/tr/th)"):
        return True
    if next(table.iterdescendants("table", "pre", "h2", "h3"), None) is not None:
        return False
    if not any(len(row) > 1 for row in table.iter("tr")):
        return False
    return not any(
        len(cell) and len(cell.text_content().strip()) > _LONGEST_CELL for cell in table.iter("td")
    )


def _span(cell: HtmlElement, name: str, most: int) -> int:
    digits = cell.get(name, "").strip()[:6]
    if not digits.isdecimal():
        return 1
    return min(int(digits), most) or (most if name == "rowspan" else 1)


class Grid:
    """One table's rows. A cell that spans columns is followed by blanks; one that spans rows is repeated."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.rows = 0
        self._width = 0
        self._spare = _SPARE_CELLS
        self._group: HtmlElement | None = None
        self._hanging: dict[int, tuple[str, int]] = {}  # column: its text, and the last row that it covers

    def place(
        self, row: HtmlElement, cells: list[tuple[HtmlElement, str]]
    ) -> tuple[tuple[str, ...], dict[HtmlElement, int]]:
        """Add a row, and return the text in each column, and each cell's column."""
        self.rows += 1
        if row.getparent() is not self._group:
            self._group, self._hanging = row.getparent(), {}
        above = {column: text for column, (text, last) in self._hanging.items() if last >= self.rows}
        self._hanging = {column: self._hanging[column] for column in above}
        placed: list[str] = []
        columns = {}
        for cell, text in cells:
            while len(placed) in above:
                placed.append(above[len(placed)])
            columns[cell] = len(placed)
            across, down = _span(cell, "colspan", 1000), _span(cell, "rowspan", 65534)
            # colspan="100" on a last cell only means "the rest of the row", unless it spans rows too.
            if cell is cells[-1][0] and down == 1:
                across = max(1, min(across, self._width - len(placed)))
            for part in [text, *[""] * (across - 1)]:
                if down > 1:
                    repeated = part if len(part) <= _LONGEST_REPEATED else ""
                    self._hanging[len(placed)] = (repeated, self.rows + down - 1)
                placed.append(part)
        placed += [above.get(column, "") for column in range(len(placed), max(above, default=-1) + 1)]
        self._width = max(self._width, len(placed))
        self._spare += _SPANNED_PER_CELL * len(cells) - len(placed)
        if self._spare < 0:
            raise UnreadablePage("too-complex", f"the spans of table {self.number} cover too many cells")
        return tuple(placed), columns
