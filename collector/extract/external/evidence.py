"""Finds the evidence for values that came with no quotes. The check for a model's answers judges it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice
from unicodedata import normalize

from collector.extract.addresses import Addresses
from collector.extract.claims import Claim, Found, Node
from collector.extract.fields import Field
from collector.extract.grounding.answers import Grounder, as_list
from collector.extract.grounding.quotes import QuotableText
from collector.extract.grounding.values import QuotedText, support
from collector.extract.grounding.words import fold
from collector.extract.parts import PromptLine, PromptPart
from collector.page.blocks import Block, Page
from collector.values import Json

_NOT_LETTERS, _NOT_DIGITS = re.compile(r"[\W_]+"), re.compile(r"\D+")
# What Markdown adds to a page's words: pictures, the targets of links, lists' numbers and fences.
_MARKDOWN = re.compile(r"!\[[^\]]{0,1000}\]\([^()\s]*\)|\]\([^()\s]*\)|^\s*\d{1,4}[.)] |^\s*```.*")
_MOST_TRIED = 2000  # pieces of the page, for one value
_LONGEST_REJECTED = 300  # characters


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", normalize("NFKC", text).casefold())


class EvidenceFinder:
    """Turns an extractor's values for one page into claims, each with its place or a reason to reject it."""

    def __init__(self, page: Page, *, sponsored: bool) -> None:
        self._quotable = quotable = QuotableText(page, sponsored=sponsored)
        lines = tuple(PromptLine("", block.text, block) for block in page.blocks)
        self._grounder = Grounder(quotable, PromptPart((), lines), run=0, late=False)
        self._addresses = Addresses(quotable)
        self._digits = [_NOT_DIGITS.sub("", piece.text) for piece in quotable.pieces]
        letters = [_letters(block.text) if quotable.usable(block.number) else "" for block in page.blocks]
        self._letters, self._starts = "".join(letters), [0, *accumulate(map(len, letters))]
        self._whole: dict[str, list[int]] = defaultdict(list)  # the blocks that have just these letters
        for number, text in enumerate(letters):
            self._whole[text].append(number)

    def ground(self, record: Field, values: dict[str, Json]) -> Node:
        """Return the claims in one record's values."""
        node = self._node(record, values, None)
        self._addresses.check(record, node)
        return node

    def _node(self, field: Field, value: Json, near: int | None) -> Node:
        """Return the claims for a field. `near` is a block of the item that it belongs to."""
        node = Node()
        if field.kind == "object" and isinstance(value, dict):
            given = [name for name in field.children if value.get(name) not in (None, "", [])]
            # An item's texts tell where it is, and so which of several equal numbers is its own.
            for name in sorted(given, key=lambda name: not isinstance(value[name], str)):
                node.fields[name] = self._node(field.children[name], value[name], near)
                near = min(node.blocks, default=near)
        elif field.kind == "array":
            node.items = [self._node(field.item, item, near) for item in as_list(value) if item is not None]
        elif field.kind == "object":
            node.fields[next(iter(field.children), "")].claims = [_rejected(value, "breaks-schema: type")]
        elif field.copied:
            node.claims = list(self._copied(value, near or 0))
        elif isinstance(value, dict) and value.keys() == {"value", "quote"}:
            node = self._grounder.ground(field, value, near)
        else:
            node = self._with_quote(field, value, near)
        return node

    def _with_quote(self, field: Field, value: Json, near: int | None) -> Node:
        """Try the value as its own quote, and then the pieces of the page that state it in another form."""
        plain = self._grounder.ground(field, {"value": value, "quote": str(value)}, near)
        if not any(claim.rejection for claim in plain.claims) and isinstance(value, str):
            return plain
        for quote in islice(self._stating(field, value, near), 5):
            node = self._grounder.ground(field, {"value": value, "quote": quote}, near)
            if not any(claim.rejection for claim in node.claims):
                return node
        return plain

    def _stating(self, field: Field, value: Json, near: int | None) -> Iterator[str]:
        """Yield the text of each block or metadatum that states a value, the likeliest first."""
        quotable, digits = self._quotable, _NOT_DIGITS.sub("", str(value)).strip("0")

        def rank(index: int) -> tuple[bool, int]:
            away = index - (near or 0)  # an item's values mostly follow its first one
            return digits not in self._digits[index], away if away >= 0 else -3 * away

        for index in sorted(range(len(quotable.pieces)), key=rank)[:_MOST_TRIED]:
            piece = quotable.pieces[index]
            block = piece if isinstance(piece, Block) else None
            for column, cell in enumerate(block.cells, 1) if block and block.cells else [(None, piece.text)]:
                text = fold(cell)
                if support(
                    QuotedText(text, 0, len(text), block, column), value, field.measure, quotable.context
                ):
                    yield piece.text

    def _copied(self, value: Json, start: int) -> Iterator[Claim]:
        """Yield a claim for each block that has a line of a text, and a rejected one for each other line."""
        if not all(isinstance(each, str) for each in as_list(value)):
            yield _rejected(value, "breaks-schema: type")
            return
        at = self._starts[start]
        for line in "\n".join(as_list(value)).splitlines():
            forms = [_letters(line), _letters(_MARKDOWN.sub("", line))]
            if not all(forms):
                continue
            found = next(filter(None, (self._place(letters, at) for letters in forms)), None)
            if found is None:
                yield _rejected(line, self._quotable.why_missing(line))
                continue
            first, at = found
            for number in range(bisect_right(self._starts, first) - 1, bisect_left(self._starts, at)):
                if self._quotable.usable(number):
                    yield Claim(
                        Found(self._quotable.page.blocks[number].text, "", "copied", (number,)), run=0
                    )

    def _place(self, letters: str, at: int) -> tuple[int, int] | None:
        """Return where a line lies in the page's letters: right at `at`, as a whole block, or within one."""
        if self._letters.startswith(letters, at):
            return at, at + len(letters)
        whole = [self._starts[number] for number in self._whole.get(letters, ())]
        places = (*(start for start in whole if start >= at), *whole[-1:])
        start = places[0] if places else self._letters.find(letters, at)
        start = self._letters.find(letters) if start < 0 else start
        return (start, start + len(letters)) if start >= 0 else None


def _rejected(value: Json, reason: str) -> Claim:
    return Claim(Found(str(value)[:_LONGEST_REJECTED], "", "quoted"), run=0, rejection=reason)
