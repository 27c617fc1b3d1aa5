"""Finds the figures that a page shows as no longer holding, such as the price before a sale."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lxml.html import HtmlElement

from collector.extract.addresses import field_words
from collector.extract.fields import Field
from collector.page.layout import Layout

_ONE_FIGURE = re.compile(r"\D{0,25}\d(?:[\d.,'’\s]*\d)?\D{0,12}")
_MONEY = re.compile(r"[$£€¥₹₩₽]|\d[.,]\d\d(?![\d.,])")
# A stylesheet draws the line, so the class is all there is to go by.
_FORMER_CLASS = re.compile(
    r"(?<![a-z])(?:old|was|former|compare)(?:price|(?![a-z]))|strike|crossed|line-?through", re.I
)
_FORMER_WORD = re.compile(r"\W*(?:was|statt|au lieu de|antes)\b", re.I)
_FORMER_FIELD = re.compile(
    r"\b(?:former|old|was|prev|previous|original|regular|struck|rrp|msrp|list(?= ?price))(?:price)?s?\b"
)
_LONGEST = 60  # characters
_LONGEST_LINE = 200  # in longer prose, what is struck out is a part of the text


def struck_figures(layout: Layout) -> dict[int, HtmlElement]:
    """Return the parts of the layout that lie in a struck-out figure, each with the striking element."""
    found: dict[int, HtmlElement] = {}
    for element in _struck(layout):
        numbers = layout.numbers(element)
        is_in_line = all(len(layout.runs[number].text) <= _LONGEST_LINE for number in numbers)
        if is_in_line and is_figure(layout.text(element)):
            found |= dict.fromkeys(range(*layout.spans[element]), element)
    return found


def asks_for_former(field: Field) -> bool:
    """Return whether a field's name asks for a figure that no longer holds, as `former_price` does.

    Its description is not read, since that may well say "and not the old price".
    """
    return bool(_FORMER_FIELD.search(field_words(field)[0]))


def is_figure(text: str) -> bool:
    """Return whether a text is one number, with at most a few words or signs."""
    return bool(_ONE_FIGURE.fullmatch(text.strip()))


def signs_of(figure: str) -> str:
    """Return a figure's signs and units, which the one that replaces it has too."""
    return re.sub(r"[\d.,'’\s]+", "", figure)


def _struck(layout: Layout) -> Iterator[HtmlElement]:
    yield from (element for kind, element in layout.marked if kind == "struck")
    for empty in layout.root.iter("s", "strike"):
        # The parser closes these tags before a paragraph, where a browser keeps the paragraph inside.
        after = empty.getnext()
        if not (len(empty) or f"{empty.text or ''}{empty.tail or ''}".strip()) and after in layout.spans:
            yield from [after] if after.tag == "p" else ()
    for element in layout.spans:
        if 0 < layout.size(element) <= _LONGEST and (
            _FORMER_CLASS.search(element.get("class", "")) or _FORMER_WORD.match(element.text or "")
        ):
            yield from [element] if _MONEY.search(layout.text(element)) else ()
