"""Masks a page before a model sees it, and a record before it is kept. Keys are always masked."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from typing import TypeVar

from msgspec import structs

from collector.ledger.records import Content, Mention, Minority
from collector.page.blocks import BETWEEN_CELLS, Block, Mark, Page
from collector.privacy.context import under_labels
from collector.privacy.masking import (
    KEY,
    KEY_FLAG,
    Detail,
    kind_of_link,
    merged,
    outside_code,
    replace_details,
)
from collector.privacy.urls import shown_url
from collector.privacy.values import Masker
from collector.urls import without_session

Extracted = TypeVar("Extracted", bound=Content)
Quoted = TypeVar("Quoted", bound=Mention | Minority)


def masked_page(page: Page, masker: Masker) -> Page:
    """Return the page with its text, metadata and addresses masked."""
    return masker.throughout(lambda: _masked_page(page, masker))


def masked_content(content: Extracted, masker: Masker) -> Extracted:
    """Return a record with its values, quotes and errors masked.

    A value from JSON or an attribute can hold a key that the page's text does not.
    """
    earlier = len(masker.found)
    masked = masker.throughout(lambda: _masked_content(content, masker))
    flags = _key_flags(detail for _, detail in masker.found[earlier:])
    return structs.replace(masked, flags=tuple(dict.fromkeys((*masked.flags, *flags))))


def _key_flags(found: Iterable[Detail]) -> list[str]:
    return sorted({f"{KEY_FLAG}{detail.issuer}" for detail in found if detail.kind == KEY})


def _masked_page(page: Page, masker: Masker) -> Page:
    """Mask a page. Its blocks are searched as one text, because a label or a key can span several."""
    details = masker.details("\n".join(piece for block in page.blocks for piece in _pieces(block)))
    blocks = _masked_blocks(page.blocks, details, masker) if details or masker.personal else page.blocks
    blocks = _with_masked_marks(blocks, masker)
    metadata = tuple(replace(each, text=masker.text(each.text, each.key)) for each in page.metadata)
    hidden = tuple(replace(each, text=masker.text(each.text)) for each in page.hidden)
    flags = _key_flags((*details, *(detail for _, detail in masker.found)))
    return Page(masker.text(page.url), blocks, metadata, hidden, (*page.flags, *flags), page.language)


def _masked_blocks(blocks: tuple[Block, ...], details: list[Detail], masker: Masker) -> tuple[Block, ...]:
    """Return the blocks without the details of their joined text, and those that a table's headings label."""
    pieces = list(map(_pieces, blocks))
    shared = _shared_out([piece for some in pieces for piece in some], details)
    shares = [list(islice(shared, len(some))) for some in pieces]
    rows = ([(text, (n, at)) for at, text in enumerate(each.cells)] for n, each in enumerate(blocks))
    for heading, (n, at) in under_labels(rows) if masker.personal else ():
        shares[n][at] = merged([*shares[n][at], *masker.details(pieces[n][at], label=heading)])
    return tuple(map(_rebuilt, blocks, shares))


def _masked_content(content: Extracted, masker: Masker) -> Extracted:
    def quoted(each: Quoted, path: str) -> Quoted:
        quotes = {path: each.quote}
        value = masker.tree(each.value, quotes, path)
        return structs.replace(each, value=value, quote=masker.text(quotes[path]))

    def mentions(some: tuple[Quoted, ...], path: str = "") -> tuple[Quoted, ...]:
        return tuple(quoted(each, each.field if isinstance(each, Mention) else path) for each in some)

    data, quotes = masker.record(content.data, {path: each.quote for path, each in content.evidence.items()})
    return structs.replace(
        content,
        data=data,
        evidence={
            path: structs.replace(
                each,
                quote=quotes[path],
                heading=each.heading and masker.text(each.heading),
                json_path=each.json_path and masker.text(each.json_path),
                json_in=each.json_in and masker.text(each.json_in),
            )
            for path, each in content.evidence.items()
        },
        rejected=mentions(content.rejected),
        omissions=mentions(content.omissions),
        conflicts=mentions(content.conflicts),
        agreement={n: structs.replace(a, others=mentions(a.others, n)) for n, a in content.agreement.items()},
        sponsored=tuple(
            structs.replace(each, text=masker.text(each.text), mentions=mentions(each.mentions))
            for each in content.sponsored
        ),
        problems=tuple(map(masker.text, content.problems)),
        errors=tuple(map(masker.text, content.errors)),
    )


def _pieces(block: Block) -> Sequence[str]:
    return block.cells or (block.text,)


def _rebuilt(block: Block, shares: list[list[Detail]]) -> Block:
    """Return a block with the details masked and its marks moved to match.

    `shares` has the details in each of its pieces. A mark whose edge lies in one is dropped, and so is a
    link whose words are one.
    """
    if not any(shares):
        return block
    pieces = _pieces(block)
    shares = [outside_code(pieces[n], shares[n], _code_in(block, n)) for n in range(len(pieces))]
    masked = tuple(map(replace_details, pieces, shares))
    ends = [[detail.end for detail in details] for details in shares]
    shifts = [
        [0, *accumulate(_growth(piece, detail) for detail in details)]
        for piece, details in zip(pieces, shares, strict=True)
    ]

    def moved(cell: int, at: int) -> int | None:
        passed = bisect_right(ends[cell], at)
        is_inside = passed < len(ends[cell]) and shares[cell][passed].start < at
        return None if is_inside else at + shifts[cell][passed]

    marks = []
    for mark in block.marks:
        start, end = moved(mark.cell, mark.start), moved(mark.cell, mark.end)
        if mark.kind == "figure":
            marks.append(mark)
        elif mark.kind == "link" and kind_of_link(shares[mark.cell], mark.start, mark.end):
            continue
        elif start is not None and end is not None:
            marks.append(replace(mark, start=start, end=end))
    text = BETWEEN_CELLS.join(masked).strip() if block.cells else masked[0]
    return replace(block, text=text, cells=masked if block.cells else (), marks=tuple(marks))


def _code_in(block: Block, cell: int) -> list[tuple[int, int]]:
    if block.kind == "code":
        return [(0, len(block.text))]
    return [(mark.start, mark.end) for mark in block.marks if (mark.kind, mark.cell) == ("code", cell)]


def _growth(piece: str, detail: Detail) -> int:
    written = piece[detail.start : detail.end]
    return len(replace_details(written, [detail._replace(start=0, end=len(written))])) - len(written)


def _with_masked_marks(blocks: tuple[Block, ...], masker: Masker) -> tuple[Block, ...]:
    """Mask the addresses and descriptions of links and images, and remove session ids.

    A page has hundreds of addresses, so they are first searched as one text.
    """
    addresses = {mark.address for block in blocks for mark in block.marks if mark.address}
    shown = {address: without_session(address) for address in addresses}
    joined = "\n".join(shown.values())
    if masker.details(joined) or "@" in joined or "%40" in joined or "%2540" in joined:
        shown = {address: shown_url(masker.text(plain)) for address, plain in shown.items()}

    def masked(mark: Mark) -> Mark:
        address, description = shown.get(mark.address, ""), masker.text(mark.description)
        is_same = (address, description) == (mark.address, mark.description)
        return mark if is_same else replace(mark, address=address, description=description)

    return tuple(
        replace(block, marks=marks)
        if block.marks and (marks := tuple(map(masked, block.marks))) != block.marks
        else block
        for block in blocks
    )


def _shared_out(pieces: list[str], details: list[Detail]) -> Iterator[list[Detail]]:
    """Yield the details that lie in each piece. They were found in the pieces joined by one character."""
    ahead, start = deque(details), 0
    for piece in pieces:
        end, inside = start + len(piece), []
        while ahead and ahead[0].start < end:
            first, last = max(0, ahead[0].start - start), min(end, ahead[0].end) - start
            inside.append(ahead[0]._replace(start=first, end=last))
            if ahead[0].end > end + 1:
                break
            ahead.popleft()
        yield inside
        start = end + 1
