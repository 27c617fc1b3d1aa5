"""A record laid over its page: each value, and the characters that it quotes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise
from typing import Literal

from collector.results import Block, Evidence, Mention, Metadatum, Record
from collector.values import Json, leaves

MOST_BLOCKS = 2000  # beyond these, only the blocks that the record cites are shown
MOST_PLACES = 1000  # at which one quote is looked for
MOST_SEARCHES = 200  # of the whole page, for the quotes that cite no block

Kind = Literal["value", "rejected", "conflict"]


@dataclass
class ShownValue:
    anchor: str
    kind: Kind
    path: str
    value: Json
    quote: str
    evidence: Evidence | None = None
    remark: str | None = None
    place: Literal["quote", "blocks", "missing"] | None = None  # what is marked; None if nothing was sought

    def is_of(self, name: str) -> bool:
        """Say whether it is, or lies in, this top-level field."""
        return self.path == name or self.path.startswith((f"{name}.", f"{name}["))


@dataclass
class MarkedLine:
    block: Block
    skipped: int = 0  # blocks left out before it
    whole: list[ShownValue] = field(default_factory=list)  # those that take or cite all of it
    spans: list[tuple[int, int, ShownValue]] = field(default_factory=list)
    starts: list[ShownValue] = field(default_factory=list)  # those whose marks begin in it

    def pieces(self) -> Iterator[tuple[str, list[ShownValue]]]:
        """Return its text, cut wherever a quote begins or ends, so that quotes may overlap."""
        text, opening = self.block.text, defaultdict(list)
        for span in self.spans:
            opening[span[0]].append(span)
        inside: list[tuple[int, int, ShownValue]] = []
        for start, end in pairwise(sorted({0, len(text), *opening, *(span[1] for span in self.spans)})):
            inside = [span for span in inside if span[1] > start] + opening[start]
            yield text[start:end], [claim for _, _, claim in inside]


def claims_of(record: Record) -> list[ShownValue]:
    caught = {mention.field for mention in record.omissions}
    claims: list[ShownValue] = []
    for path, value in leaves(record.data):
        if value is not None:
            evidence = record.evidence.get(path)
            remark = "Left out at first, and caught by the completeness pass." if path in caught else None
            quote = evidence.quote if evidence else ""
            claims.append(ShownValue(f"v{len(claims)}", "value", path, value, quote, evidence, remark))
    others: list[tuple[Kind, Mention, str]] = [("rejected", each, each.reason) for each in record.rejected]
    others += (("conflict", each, "an earlier value was kept") for each in record.conflicts)
    for kind, mention, why in others:
        claims.append(
            ShownValue(f"v{len(claims)}", kind, mention.field, mention.value, mention.quote, remark=why)
        )
    return claims


def mark(blocks: Sequence[Block], claims: list[ShownValue]) -> tuple[list[MarkedLine], int]:
    """Return the lines to show, and the number of blocks left out after them.

    It sets each claim's `place`.
    """
    lines, searches = [MarkedLine(block) for block in blocks], 0
    everywhere = _Text(lines)
    for claim in claims:
        if claim.evidence and (cited := [lines[n] for n in claim.evidence.blocks if n < len(lines)]):
            claim.place = "quote" if _Text(cited).mark(claim) else "blocks"
            if claim.place == "blocks":
                cited[0].starts.append(claim)
                for line in cited:
                    line.whole.append(claim)
        elif claim.kind != "value" and claim.quote and searches < MOST_SEARCHES:
            searches += 1
            claim.place = "quote" if everywhere.mark(claim) else "missing"
    shown, skipped = [], 0
    for number, line in enumerate(lines):
        if number < MOST_BLOCKS or line.spans or line.starts:
            line.skipped, skipped = skipped, 0
            shown.append(line)
        else:
            skipped += 1
    return shown, skipped


def mark_metadata(metadata: Sequence[Metadatum], claims: list[ShownValue]) -> list[tuple[str, MarkedLine]]:
    """Return the facts in the page's markup that values were taken from, each with its key."""
    by_key = defaultdict(list)
    for fact in metadata:
        by_key[fact.key].append(MarkedLine(Block(0, fact.text)))
    for claim in claims:
        key = claim.evidence.metadata_key if claim.evidence else None
        if key and key in by_key and claim.place is None and _Text(by_key[key]).mark(claim):
            claim.place = "quote"
    return [(key, line) for key, lines in by_key.items() for line in lines if line.spans]


class _Text:
    """Blocks as one text, since a quote can run on from one to the next."""

    def __init__(self, lines: list[MarkedLine]) -> None:
        self._lines, self._text = lines, "\n".join(line.block.text for line in lines)
        self._offsets = [0, *accumulate(len(line.block.text) + 1 for line in lines)]

    def mark(self, claim: ShownValue) -> bool:
        words = claim.quote.split()
        places = re.finditer(r"\s+".join(map(re.escape, words)), self._text) if words else ()
        # A mask before it can have moved it a little. A record from 0.1.0 gives no place.
        start = claim.evidence.start if claim.evidence else 0
        found = min(islice(places, MOST_PLACES), key=lambda at: self._misfit(at, start), default=None)
        if found is None:
            return False
        first, last = (bisect_right(self._offsets, at) - 1 for at in (found.start(), found.end() - 1))
        self._lines[first].starts.append(claim)
        for number in range(first, last + 1):
            line, offset = self._lines[number], self._offsets[number]
            line.spans.append(
                (max(0, found.start() - offset), min(len(line.block.text), found.end() - offset), claim)
            )
        return True

    def _misfit(self, place: re.Match[str], start: int) -> tuple[bool, int]:
        edges = (self._text[max(0, at - 1) : at + 1] for at in place.span())
        cuts_word = any(len(pair) == 2 and pair.isalnum() for pair in edges)
        return cuts_word and not (start and place.start() == start), abs(place.start() - start)
