"""Writes blocks as plain text, or as CommonMark with GitHub's tables. No text of the page becomes markup."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from collector.page.blocks import BETWEEN_CELLS, Block, Container, Mark
from collector.privacy.masking import find_details

# Only what would be read as markup is escaped, so that the text stays legible, and can still be masked.
_SPECIAL = re.compile(
    r"[`*]|\\(?![^\W_])|<(?=\S)|\](?=\()|&(?=#?\w{1,32};)|^[#>+=|:\[~_-]|(?<=\d)[.)](?!\S)|~|_+", re.M
)
_OPENS_AS_NUMBER = re.compile(r"(?:^|\n)\d{1,9}\Z")
_CLOSES_EMPHASIS = re.compile(r"_(?![^\W_])")
_IN_ADDRESS = re.compile(r"[()\\]|&(?=#?\w{1,32};)")
_RISKY_TEX = re.compile(r"[`*<\[\]&~$]|\\[^a-zA-Z]|\\$|_(?![^\W_])|(?<![^\W_])_")
_MAY_BE_DETAIL = re.compile(r"\w@\w|\d(?:[ ()./-]{0,2}\d){6}")
_LABEL_GAP = 3
_DELIMITERS = {"strong": "**", "emphasis": "*", "struck": "~~"}


def as_text(blocks: Sequence[Block]) -> str:
    """Return blocks as plain text. A numbered item keeps its number, to which other text may refer."""
    begun: set[Container] = set()
    texts = []
    for block in blocks:
        labels = [f"{each.label}. " for each in block.within if each.label and each not in begun]
        begun.update(block.within)
        text = _with_strikes(block) if block.marks else block.text
        texts.append(text if block.kind in ("code", "heading") else "".join(labels) + text)
    return "\n\n".join(texts)


def _with_strikes(block: Block) -> str:
    """Return a block's text with `~~` round what is struck out, which would otherwise read as if it held."""
    struck = sorted((mark.cell, mark.start, -mark.end) for mark in block.marks if mark.kind == "struck")
    if not struck:
        return block.text
    cells = list(block.cells or [block.text])
    for cell, stretches in groupby(struck, lambda stretch: stretch[0]):
        text, pieces, at = cells[cell], [], 0
        for _, start, negative_end in stretches:
            if at <= start < -negative_end:
                pieces += [text[at:start], f"~~{text[start:-negative_end]}~~"]
                at = -negative_end
        cells[cell] = "".join(pieces) + text[at:]
    return BETWEEN_CELLS.join(cells).strip()


def as_markdown(blocks: Sequence[Block]) -> str:
    """Return blocks as Markdown, with their headings, lists, quotations and tables."""
    # A list that holds a whole page only lays it out.
    shared = 0
    while len(blocks) > 1 and blocks[0].level and shared < len(blocks[0].within):
        if any(block.within[: shared + 1] != blocks[0].within[: shared + 1] for block in blocks):
            break
        shared += 1
    written: list[str] = []
    before: tuple[Container, ...] = ()
    bracketed: set[Container] = set()
    for whole_path, text in _chunks(blocks):
        within = whole_path[shared:]
        common = min(len(before), len(within))
        kept = next((n for n in range(common) if before[n] != within[n]), common)
        if before[kept:] and within[kept:] and _takes_bracket(before[kept], within[kept], bracketed):
            bracketed.add(within[kept])
        margins = ["> " if each.kind == "quote" else " " * len(_bullet(each)) for each in within]
        if written:
            written.append(
                "\n" if _is_tight(before, within, kept) else f"\n{''.join(margins[:kept]).rstrip()}\n"
            )
        first, *rest = text.split("\n")
        bullets = (f"{each.label}) " if each in bracketed else _bullet(each) for each in within[kept:])
        opening = "".join([*margins[:kept], *bullets])
        if within[kept:] and within[-1].label and not within[-1].label.isdecimal():
            label = f"{within[-1].label}. "  # Markdown numbers lists with digits only
            first, rest = (
                (label + first, rest) if first[:1].isalnum() else (label.strip(), ["", first, *rest])
            )
        margin = "".join(margins)
        written += [
            opening + first,
            *(f"\n{margin}{line}" if line else f"\n{margin.rstrip()}" for line in rest),
        ]
        before = within
    return "".join(written)


def _bullet(container: Container) -> str:
    if container.kind == "quote":
        return "> "
    return f"{container.label}. " if container.label.isdecimal() else "- "


def _takes_bracket(last: Container, item: Container, bracketed: set[Container]) -> bool:
    """Return whether a numbered item is written `1)` and not `1.`.

    Markdown counts on from a list's first number, so any other starts a new list, by a change of sign.
    """
    if not (last.label.isdecimal() and item.label.isdecimal()):
        return False
    return (last in bracketed) == (int(item.label) == int(last.label) + 1)


def _is_tight(before: tuple[Container, ...], within: tuple[Container, ...], kept: int) -> bool:
    """Return whether this opens an item that needs no blank line above it."""
    if not before or kept == len(within) or within[kept].kind != "item":
        return False
    if kept == len(before):
        return before[-1].kind == "item" and _bullet(within[kept]) in ("- ", "1. ")
    return before[kept].kind == "item" and before[kept].label.isdecimal() == within[kept].label.isdecimal()


def _chunks(blocks: Sequence[Block]) -> Iterator[tuple[tuple[Container, ...], str]]:
    """Yield each paragraph, table or the like, with the lists and quotations that it lies in."""
    for _, group in groupby(blocks, lambda block: block.table or -1 - block.number):
        run = list(group)
        figures = [mark for block in run for mark in block.marks if mark.kind == "figure"]
        text = _table(run) if run[0].cells else _block(run[0])
        # Markdown that begins with a headline begins with nothing else.
        leading = [] if run[0] is blocks[0] and run[0].level else [each for each in figures if not each.start]
        trailing = [each for each in figures if each.start or not leading]
        for chunk in (*map(_image, leading), text, *map(_image, trailing)):
            yield run[0].within, chunk


def _block(block: Block) -> str:
    if block.kind == "code":
        fence = "`" * max(3, _most_backticks(block.text) + 1)
        return f"{fence}{block.language}\n{block.text}\n{fence}"
    marks = [mark for mark in block.marks if mark.kind != "figure"]
    if block.kind == "term":
        marks.insert(0, Mark("strong", 0, len(block.text)))
    text = inline(block.text, marks)
    if block.level:
        return f"{'#' * block.level} " + re.sub(r"(?<= )#(?=#*$)", r"\\#", text.replace("\n", " "))
    return text.replace("\n", "  \n")


def _table(rows: list[Block]) -> str:
    def line(row: Block) -> list[str]:
        marks: dict[int, list[Mark]] = {}
        for mark in row.marks:
            marks.setdefault(-1 if mark.kind == "figure" else mark.cell, []).append(mark)
        cells = (inline(text, marks.get(n, ()), opens_line=False) for n, text in enumerate(row.cells))
        return [cell.replace("|", r"\|").replace("\n", "<br>") for cell in cells]

    lines, width = list(map(line, rows)), max(len(row.cells) for row in rows)
    header = lines.pop(0) if rows[0].is_header else []
    lines = [header + [""] * (width - len(header)), ["---"] * width, *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def inline(text: str, marks: Sequence[Mark] = (), *, opens_line: bool = True) -> str:
    """Return the text of one paragraph or cell as Markdown."""
    return _Inline(text, opens_line).written(0, len(text), _nested(text, marks), frozenset())


def _nested(text: str, marks: Sequence[Mark]) -> list[Mark]:
    """Return the marks to write, outer ones first. Markdown has no link in code, so code is cut round it."""
    # Markup in an email address or a phone number, or just after its label, would hide it from masking.
    details = find_details(text, personal=True) if marks and _MAY_BE_DETAIL.search(text) else []

    def cuts_detail(at: int, gap: int) -> bool:
        index = bisect_left(details, at + gap, key=lambda detail: detail.start) - 1
        return index >= 0 and at < details[index].end

    kept: list[Mark] = []
    code: Mark | None = None  # what is left of the last stretch of code
    for mark in sorted(marks, key=lambda mark: (mark.cell, mark.start)):
        is_cut = cuts_detail(mark.start, 0) or cuts_detail(mark.end, _LABEL_GAP)
        if is_cut and mark.kind in ("strong", "emphasis", "link"):
            continue
        if code and mark.start >= code.end and not (mark.kind == "code" and mark.start == code.end):
            kept.append(code)
            code = None
        if mark.kind == "code":
            code = replace(code, end=max(code.end, mark.end)) if code else mark
        elif not code:
            kept.append(mark)
        elif mark.kind == "link" and code.start <= mark.start and mark.end <= code.end:
            kept += [replace(code, end=mark.start), mark, replace(code, start=mark.start, end=mark.end)]
            code = replace(code, start=mark.end)
    kept += [code] if code else []
    return [mark for mark in kept if mark.kind == "image" or text[mark.start : mark.end].strip()]


class _Inline:
    def __init__(self, text: str, opens_line: bool) -> None:
        self._text = text
        self._escapes = list(self._special(text, opens_line))

    @staticmethod
    def _special(text: str, opens_line: bool) -> Iterator[int]:
        may_close = bool(_CLOSES_EMPHASIS.search(text))
        for found in _SPECIAL.finditer(text):
            at, sign = found.start(), found[0][0]
            if sign in ".)":
                needed = opens_line and bool(_OPENS_AS_NUMBER.search(text[max(0, at - 11) : at]))
            elif sign == "_":
                needed = may_close and not text[at - 1 : at].isalnum()
            else:
                needed = opens_line or sign not in "#>+=|:[-"
            if needed:
                yield from range(at, found.end())

    def written(self, start: int, end: int, marks: list[Mark], inside: frozenset[str]) -> str:
        """Return text[start:end] as Markdown. `inside` has the kinds of mark that are open around it."""
        pieces, at, index = [""], start, 0
        while index < len(marks):
            mark, first = marks[index], index + 1
            index = first
            while index < len(marks) and marks[index].start < mark.end:
                index += 1
            if mark.start < at or mark.end > end:
                continue
            before = pieces.pop() + self._plain(at, mark.start, inside, before_mark=True)
            # The mark around this one may come to be left out, and so cannot be counted on as a boundary.
            inner = self._marked(mark, marks[first:index], inside, before[-1:] or self._text[at - 1 : at])
            if (inner.startswith("`") and before.endswith("`")) or (
                inner.startswith("~") and before.endswith("~")
            ):
                before += " "
            pieces += [before, inner] if before else [inner]
            at = mark.end
        return "".join(pieces) + self._plain(at, end, inside, before_mark=False)

    def _plain(self, start: int, end: int, inside: frozenset[str], *, before_mark: bool) -> str:
        text = self._text
        places = set(self._escapes[bisect_left(self._escapes, start) : bisect_left(self._escapes, end)])
        if "link" in inside:
            places.update(at for at in range(start, end) if text[at] in "[]")
        if start < end:  # at the edge of a mark, these have other neighbours than in the text
            if (before_mark or inside) and text[end - 1] in "!\\_<":
                places.add(end - 1)
            if start and text[start] == "_":
                places.update(range(start, end - len(text[start:end].lstrip("_"))))
        cuts = [start, *sorted(places), end]
        return "\\".join(text[a:b] for a, b in pairwise(cuts))

    def _marked(self, mark: Mark, inner: list[Mark], inside: frozenset[str], before: str) -> str:
        kind, text = mark.kind, self._text[mark.start : mark.end]
        if kind == "image":
            # The spaces on both sides of a picture are one space in the text, and it comes first.
            lacks_space = self._text[mark.end : mark.end + 1].isalnum() and not before.strip()
            return _image(mark) + (" " if lacks_space else "")
        if kind == "code":
            return _code(text)
        if kind == "math":
            return f"${_code(text)}$" if _RISKY_TEX.search(text) else f"${text}$"
        group = "emphasis" if kind == "strong" else kind
        words = self.written(mark.start, mark.end, inner, inside | {group})
        if group in inside:
            return words
        if kind == "link":
            return f"[{words}]({_destination(mark.address)})"
        sign, after = _DELIMITERS[kind], self._text[mark.end : mark.end + 1]
        opens = before not in ("*", "~") and (words[0].isalnum() or _is_boundary(before))
        closes = words[-1].isalnum() or _is_boundary(after)
        if kind == "struck":  # which changes the meaning, and so is worth a space
            return f"{'' if opens else ' '}{sign}{words}{sign}{'' if closes else ' '}"
        return f"{sign}{words}{sign}" if opens and closes and words == words.strip() else words


def _is_boundary(character: str) -> bool:
    return not character.strip() or unicodedata.category(character)[0] == "P" or character in "$+<=>^`|~"


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _code(text: str) -> str:
    code = text.strip().replace("\n", " ")
    fence, padding = "`" * (_most_backticks(code) + 1), " " if "`" in (code[0], code[-1]) else ""
    before, after = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
    return f"{before}{fence}{padding}{code}{padding}{fence}{after}"


def _image(mark: Mark) -> str:
    words = _Inline(mark.description, False).written(0, len(mark.description), [], frozenset({"link"}))
    return f"![{words}]({_destination(mark.address)})"


def _destination(address: str) -> str:
    return _IN_ADDRESS.sub(r"\\\g<0>", address.replace("`", "%60").replace(" ", "%20"))
