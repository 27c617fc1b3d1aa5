"""What an extractor found for one value, and where."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from collector.page.blocks import Block
from collector.values import Json


@dataclass(frozen=True, slots=True)
class Found:
    """A value with the words that support it, which lie in `blocks`, in one metadatum or at `json_path`."""

    value: Json
    quote: str  # empty when the value is whole blocks, copied
    method: Literal[
        "markup", "text", "selector", "pattern", "copied", "json", "quoted", "inflected", "judged"
    ]
    blocks: tuple[int, ...] = ()
    metadata_key: str | None = None
    conversion: str | None = None  # how the value was worked out from the quote, if it is not read there
    nesting: int = 0  # the lists and quotations around copied blocks that are no part of the value
    json_path: str | None = None
    json_in: str | None = None
    rivals: tuple[Found, ...] = ()  # other values that the same selector found for a single field
    flags: tuple[str, ...] = ()  # for its record
    for_model: str | None = None  # the value, masked, where a model is told which record is which
    letters_before: int | None = None  # the quote, in its block, if the extractor knows which one it took


Row = dict[str, "Finding"]
Finding = Found | list["Finding"] | Row  # shaped as its field is


def letters_in(text: str) -> int:
    """Count letters and digits: a measure of distance that spaces and bars between cells do not change."""
    return sum(map(str.isalnum, text))


def unnested(blocks: list[Block], nesting: int) -> list[Block]:
    """Return the blocks without their `nesting` outermost lists and quotations.

    A comment's text should not carry the number of its place in the thread.
    """
    return [replace(block, within=block.within[nesting:]) for block in blocks] if nesting else blocks
