"""Turns a model's reply into claims, each accepted with its place or rejected with a reason."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from collector.extract.claims import Claim, Found, Node
from collector.extract.fields import Field
from collector.extract.grounding.moments import as_stated
from collector.extract.grounding.quotes import QuotableText, QuotePlace
from collector.extract.grounding.values import Support, support
from collector.extract.grounding.words import fold, weight
from collector.extract.parts import PromptPart
from collector.page.blocks import Block
from collector.values import Json

_BARE = re.compile(r"\W*(\d\d?|[^\W\d])\W*")  # a small number or one letter is on almost any page
_HAS_OFFSET = re.compile(r"T[\d:.]+(?:Z|[+-][\d:]+)$")
_LEAST_WEIGHT_TO_JUDGE = 6
_MOST_SURPLUS = 1000  # characters around a value; a whole page holds most small numbers and many names


def shape_error(field: Field, answer: Json) -> str | None:
    """Return how an answer departs from the shape that was asked for, or None if it does not.

    A field that is left unanswered is a fault, since it is not known to be absent.
    """
    if field.kind == "array":
        return next(filter(None, (shape_error(field.item, item) for item in as_list(answer))), None)
    if field.kind != "object":
        return None
    if not isinstance(answer, dict):
        return f"{field.name or 'a record'} is not an object"
    if missing := [name for name in field.children if name not in answer]:
        return f"no answer for {', '.join(missing)}"
    given = [(child, answer[name]) for name, child in field.children.items() if answer[name] is not None]
    return next(filter(None, (shape_error(child, value) for child, value in given)), None)


@dataclass(frozen=True)
class Grounder:
    """Checks the values and quotes of one reply against the page."""

    quotable: QuotableText
    part: PromptPart  # what the model saw
    run: int
    late: bool

    def ground(self, field: Field, answer: Json, near: int | None = None) -> Node:
        """Return the claims in an answer for a field.

        `near` is where the enclosing item lies, for a quote that the page has more than once.
        """
        node = Node()
        if field.kind == "object":
            for name, child in field.children.items():
                if answer[name] is not None:
                    node.fields[name] = self.ground(child, answer[name], near)
        elif field.kind == "array":
            items = (self.ground_item(field.item, item, near) for item in as_list(answer))
            node.items = list(self._without_echoes(items))
        else:
            for entry in as_list(answer):
                if not isinstance(entry, dict):
                    node.claims.append(self._rejected(entry, "", "no-quote"))
                elif field.copied and "first" in entry:
                    node.claims += self._copied(entry)
                elif entry.get("value") not in (None, ""):
                    node.claims.append(
                        self._quoted(field, entry["value"], str(entry.get("quote") or ""), near)
                    )
        return node

    def ground_item(self, field: Field, answer: Json, near: int | None = None) -> Node:
        anchor = self._anchor(field, answer) if field.kind == "object" else None
        return self.ground(field, answer, near if anchor is None else anchor)

    def _without_echoes(self, items: Iterable[Node]) -> Iterator[Node]:
        """Drop a list's items that occur more often than on the page. Small models repeat themselves."""
        given: Counter[str] = Counter()
        for item in items:
            claim = item.claims[0] if item.claims else None
            if (
                claim
                and not claim.rejection
                and claim.found.method == "quoted"
                and isinstance(claim.key, str)
            ):
                given[claim.key] += 1
                if given[claim.key] > 1 and 0 < len(self.quotable.places(claim.key)) < given[claim.key]:
                    continue
            yield item

    def _anchor(self, field: Field, answer: Json) -> int | None:
        """Return the block in which an item's least common quote lies."""
        entries = [entry for name in field.children for entry in as_list(answer[name])]
        quotes = [entry["quote"] for entry in entries if isinstance(entry, dict) and entry.get("quote")]
        counts = {quote: len(self.quotable.places(quote, self.part.span)) for quote in map(str, quotes)}
        rarest = min(filter(counts.get, counts), key=counts.__getitem__, default=None)
        return None if rarest is None else next(self._places(rarest, None)).pieces[0]

    def _copied(self, entry: dict[str, Json]) -> Iterator[Claim]:
        first, last = entry["first"], entry.get("last")
        if not (type(first) is type(last) is int and {first, last} <= self.part.blocks and first <= last):
            yield self._rejected(entry, "", "no-such-blocks")
            return
        for block in self.quotable.page.blocks[first : last + 1]:
            if self.quotable.usable(block.number):
                yield Claim(Found(block.text, "", "copied", (block.number,)), self.run, self.late)

    def _quoted(self, field: Field, value: Json, quote: str, near: int | None) -> Claim:
        if isinstance(value, str) and value not in field.choices:
            value = next((c for c in field.choices if fold(str(c)) == fold(value)), value.strip())
        if error := next(field.validator.iter_errors(value), None):
            return self._rejected(value, quote, f"breaks-schema: {error.validator}")
        if isinstance(value, dict | list):
            return self._rejected(value, quote, "breaks-schema: type")
        reason = None
        # Where the page repeats a quote, the one that states the value is meant, even for a judgement.
        for must_state in (True, False) if field.judged else (True,):
            for place in self._places(quote, near):
                stated = self._support(field, value, place) if must_state else None
                reason = self._flaw(field, value, place, stated, must_state)
                if reason is None:
                    return Claim(self._found(field, value, place, stated or Support()), self.run, self.late)
        return self._rejected(value, quote, reason or self.quotable.why_missing(quote))

    def _support(self, field: Field, value: Json, place: QuotePlace) -> Support | None:
        """Return how a place states the value, or None if it does not.

        A number is read in its own cell. A text or a date may run from one cell or block into the next.
        """
        quotable = self.quotable
        for by_cell in (False, True) if isinstance(value, str) else (True,):
            passages = quotable.passages(place, by_cell=by_cell)
            ways = filter(None, (support(one, value, field.measure, quotable.context) for one in passages))
            if way := min(ways, key=lambda way: way.conversion is not None, default=None):
                return way
        return None

    def _flaw(
        self, field: Field, value: Json, place: QuotePlace, stated: Support | None, must_state: bool
    ) -> str | None:
        quote = self.quotable.text[place.start : place.end]
        if must_state and len(place.pieces) > 1 and len(quote) > len(str(value)) + _MOST_SURPLUS:
            return "quote-too-long"
        if must_state and not stated:
            return "value-not-in-quote"
        if not self._is_telling(field, quote, must_state) and not self.quotable.is_whole(place):
            return "quote-too-short"
        return None

    @staticmethod
    def _is_telling(field: Field, quote: str, states_value: bool) -> bool:
        if states_value:
            return not (_BARE.fullmatch(quote) and weight(quote) < 3 and not re.search("[$€£¥₹%°#]", quote))
        return weight(quote) >= _LEAST_WEIGHT_TO_JUDGE or (weight(quote) > 3 and quote in fold(field.name))

    def _places(self, quote: str, near: int | None) -> Iterator[QuotePlace]:
        """Yield a quote's places, best first: in the part shown, near its item, unsponsored, main text."""

        def rank(place: QuotePlace) -> tuple[int, ...]:
            index = place.pieces[0]
            piece = self.quotable.pieces[index]
            if not isinstance(piece, Block):
                return (True,)
            distance = 0
            if near is not None:  # an item's values mostly follow its first one
                distance = index - near if index >= near else 3 * (near - index)
            return False, distance, bool(piece.sponsored), not piece.main

        for pieces in (self.part.span, None):
            yield from sorted(self.quotable.places(quote, pieces), key=rank)

    def _found(self, field: Field, value: Json, place: QuotePlace, stated: Support) -> Found:
        piece, quote = self.quotable.pieces[place.pieces[0]], self.quotable.verbatim(place)
        is_time = field.definition.get("format") in ("date-time", "time")
        if isinstance(value, str) and not field.choices and (is_time or _HAS_OFFSET.search(value)):
            value = as_stated(value, quote)
        return Found(
            int(value) if field.kind == "integer" and isinstance(value, float) else value,
            quote,
            "judged" if field.judged else "inflected" if stated.inflected else "quoted",
            tuple(place.pieces) if isinstance(piece, Block) else (),
            None if isinstance(piece, Block) else piece.key,
            stated.conversion,
        )

    def _rejected(self, value: Json, quote: str, reason: str) -> Claim:
        return Claim(Found(value, quote, "quoted"), self.run, self.late, reason)


def as_list(answer: Json) -> list[Json]:
    """Return an answer as a list: a single value is its one item, and None is empty."""
    if answer is None:
        return []
    return answer if isinstance(answer, list) else [answer]
