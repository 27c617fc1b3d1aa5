"""What was found and claimed for each field of a page, and how several answers become one.

Merging never discards a claim. `assemble` later picks the values and shows the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from collector.extract.grounding.words import fold
from collector.page.blocks import Block
from collector.values import Json


@dataclass(frozen=True, slots=True)
class Found:
    """A value with the words that support it, which lie in `blocks`, in one metadatum or at `json_path`."""

    value: Json
    quote: str  # empty when the value is whole blocks, copied
    method: Literal[
        "markup", "text", "selector", "pattern", "copied", "json", "quoted", "inflected", "judged", "post"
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
    confidence: float | None = None  # for text that the reader picked: the chance that the pick is right
    rules: int = 0  # the learned rules that voted for it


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


@dataclass(frozen=True, slots=True)
class Claim:
    """One value that a reader gave for a field, whether it was accepted or rejected."""

    found: Found
    run: int | None = None  # None for the embedded extractor, which needs no majority
    late: bool = False  # from the completeness pass
    rejection: str | None = None

    @property
    def key(self) -> Json:
        """Return a key that is equal for values which differ only in case, spacing or typography."""
        value = self.found.value
        if isinstance(value, str):
            return fold(value).strip()
        return repr(value) if isinstance(value, dict | list) else value


@dataclass(slots=True)
class Node:
    """The claims about one field. A single value has `claims`, an object `fields` and an array `items`."""

    claims: list[Claim] = field(default_factory=list)
    fields: dict[str, Node] = field(default_factory=lambda: defaultdict(Node))
    items: list[Node] = field(default_factory=list)

    @classmethod
    def of_row(cls, finding: Finding) -> Node:
        if isinstance(finding, Found):
            return cls([Claim(finding)])
        if isinstance(finding, list):
            return cls(items=[cls.of_row(item) for item in finding])
        return cls(fields=defaultdict(Node, {name: cls.of_row(part) for name, part in finding.items()}))

    @property
    def is_text(self) -> bool:
        return bool(self.claims) and isinstance(self.claims[0].key, str)

    def merge(self, other: Node, *, further_on: bool = False) -> None:
        """Add another answer. Its items join those that they repeat, and the rest follow in order.

        If it is about a part `further_on`, an equal number or row is another one, but a name is not.
        """
        self.claims += other.claims
        for name, child in other.fields.items():
            self.fields[name].merge(child, further_on=further_on)
        earlier = _Items(self.items if other.items else [])
        for item in other.items:
            if same := earlier.take_match(item, by_place=further_on and not item.is_text):
                same.merge(item)
            else:
                self.items.append(item)

    def first_claims(self, *, rejected: bool = False) -> Iterator[tuple[tuple[str, ...] | None, Claim]]:
        """Yield each single value's path (None inside an array) and first accepted, or rejected, claim."""
        yield from [((), claim) for claim in self.claims if bool(claim.rejection) == rejected][:1]
        for name, child in self.fields.items():
            for path, claim in child.first_claims(rejected=rejected):
                yield None if path is None else (name, *path), claim
        for item in self.items:
            yield from ((None, claim) for _, claim in item.first_claims(rejected=rejected))

    def every_claim(self, path: str = "") -> Iterator[tuple[str, Claim]]:
        yield from ((path, claim) for claim in self.claims)
        for name, child in self.fields.items():
            yield from child.every_claim(f"{path}.{name}" if path else name)
        for item in self.items:
            yield from item.every_claim(path)

    @property
    def blocks(self) -> set[int]:
        """Return the numbers of the blocks that its claims cite."""
        return {block for _, claim in self.every_claim() for block in claim.found.blocks}

    def outline(self) -> Json:
        """Return the accepted values alone, to show to the completeness pass."""
        accepted = [claim.found for claim in self.claims if not claim.rejection]
        if accepted and accepted[0].for_model is not None:
            return accepted[0].for_model
        if accepted and accepted[0].method == "copied":
            numbers = enumerate(sorted({found.blocks[0] for found in accepted}))
            runs = ([n for _, n in run] for _, run in groupby(numbers, lambda each: each[1] - each[0]))
            return [{"first": run[0], "last": run[-1]} for run in runs]
        if self.fields:
            return {name: child.outline() for name, child in self.fields.items()}
        return accepted[0].value if accepted else [v for item in self.items if (v := item.outline()) != []]


class _Items:
    """Finds the earlier item of a list that a new one repeats.

    Two items are one if their values are all equal, or if none differs and they share a quote's place.

    The second case joins the halves of an item that two parts of a page each saw some of.
    """

    def __init__(self, items: list[Node]) -> None:
        self._by_mark: dict[Json, list[tuple[Node, dict[Json, Json]]]] = defaultdict(list)
        self._taken: set[int] = set()
        for item in items:
            values, marks = self._describe(item)
            for mark in marks:
                self._by_mark[mark].append((item, values))

    def take_match(self, item: Node, *, by_place: bool) -> Node | None:
        values, (whole, *places) = self._describe(item)
        for mark in places if by_place and places else (*places, whole):
            for other, theirs in self._by_mark.get(mark, ()):
                if id(other) not in self._taken and all(theirs.get(p, v) == v for p, v in values.items()):
                    self._taken.add(id(other))
                    return other
        return None

    @staticmethod
    def _describe(item: Node) -> tuple[dict[Json, Json], list[Json]]:
        accepted = list(item.first_claims())
        single = [(path, claim) for path, claim in accepted if path is not None]
        values = {path: claim.key for path, claim in single if claim.found.method != "copied"}
        whole = frozenset((path, claim.key) for path, claim in accepted or item.first_claims(rejected=True))
        places = [(path, c.key, c.found.blocks, c.found.metadata_key) for path, c in single]
        return values, [(bool(accepted), whole), *places]
