"""The steps of learning that read one page. These functions run in worker processes."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, starmap

from lxml.html import HtmlElement

from collector.config.learned_rules import Locator, Rows
from collector.extract.embedded import fillable
from collector.extract.fields import Field
from collector.extract.learning.candidates import Proposer
from collector.extract.learning.listings import Listing
from collector.extract.learning.locating import Finder, Stretch, letters
from collector.extract.learning.places import ExampleValue, ValueSearch
from collector.extract.learning.ranking import RuleOutput
from collector.extract.learning.templates import feature
from collector.extract.learning.voting import converts, values_by_key
from collector.page.parse import Parsed
from collector.privacy.masking import mask
from collector.values import Json, Schema

# One example. A field that is left out is unknown, and None is one that is not there.
Values = dict[str, Json]
Candidates = dict[str, list[Locator]]

_MOST_RECORDS = 40  # of a listing's, on which candidates are tried
_MOST_OLD_RECORDS = 6
_STRUCK_OUT = frozenset({"struck out"})  # no value has this key, so no rule can give such an example


def learnable(schema: Schema) -> dict[str, Field]:
    """Return the fields that can be learned: single values and lists of them that have no selector."""
    by_hand = fillable(schema, selectors_only=True)
    return {
        name: each
        for name, each in Field.root(schema).children.items()
        if name not in by_hand and each.single.kind not in ("object", "array")
    }


@dataclass
class ExampleMatch:
    """Where a page has its examples."""

    # By example and field, the nearest text.
    missing: dict[tuple[int, str], str] = field(default_factory=dict)
    struck: set[tuple[int, str]] = field(default_factory=set)  # values that it shows as no longer holding
    paths: set[str] = field(default_factory=set)  # features of the elements that hold the values
    near: set[str] = field(default_factory=set)  # and of those beside them
    rows: dict[Rows, tuple[float, float]] = field(default_factory=dict)


@dataclass
class PageTrial:
    """What candidates give on some of a page's records."""

    outputs: dict[str, list[list[RuleOutput]]]  # by field, candidate and record
    records: int
    labels: dict[tuple[int, str], tuple[int, frozenset[str]]]  # by example and field: record and keys


class _ExamplePage:
    """One page, with those of its examples' values that it holds."""

    def __init__(self, schema: Schema, examples: Sequence[Values], parsed: Parsed) -> None:
        self.finder, self.fields = Finder(parsed, schema), learnable(schema)
        self.places = ValueSearch(self.finder)
        stated = [
            {
                name: self.places.wanted(value, self.fields[name])
                for name, value in each.items()
                if value is not None
            }
            for each in examples
        ]
        self.wanted = [{name: one for name, one in each.items() if self.places.has(one)} for each in stated]

    def records(self, rows: Rows | None) -> list[int | None]:
        self.finder.divide(rows)
        return Listing(self.places, self.wanted).records() if rows else [0] * len(self.wanted)


def still_standing(schema: Schema, old: Sequence[Values], parsed: Parsed) -> list[Values]:
    """Return a few of a page's old records, each with only the values that the page still has.

    A listing's record has left the page if its longest value has.
    """
    fields, places = learnable(schema), ValueSearch(Finder(parsed, schema))

    def stands(name: str, value: Json) -> bool:
        wanted = places.wanted(value, fields[name])
        return places.has(wanted) and not places.no_longer_holds(wanted, fields[name])

    found = []
    for row in old[:: len(old) // _MOST_RECORDS + 1]:
        stated = {name: value for name, value in row.items() if value is not None}
        gone = {name for name, value in stated.items() if not stands(name, value)}
        longest = max(stated, key=lambda name: len(str(stated[name])), default=None)
        if stated.keys() - gone and not (schema.many_a_page and longest in gone):
            found.append({name: value for name, value in row.items() if name not in gone})
    return found[:: len(found) // _MOST_OLD_RECORDS + 1]


def match_examples(
    schema: Schema, examples: Sequence[Values], personal: bool, parsed: Parsed
) -> ExampleMatch:
    """Find where a page has its examples' values, and which of them it lacks."""
    page, seen = _ExamplePage(schema, examples, parsed), ExampleMatch()
    places = page.places
    for number, (example, wanted) in enumerate(zip(examples, page.wanted, strict=True)):
        for name, value in example.items():
            items = value if isinstance(value, list) else [] if value is None else [value]
            single = page.fields[name].item if isinstance(value, list) else page.fields[name]
            if lost := [item for item in items if not places.has(places.wanted(item, single))]:
                seen.missing[number, name] = mask(places.nearest(str(lost[0])), personal=personal)
            elif items:
                if places.no_longer_holds(wanted[name], page.fields[name]):
                    seen.struck.add((number, name))
                for holder in _holders(places, wanted[name]):
                    seen.paths.add(feature(holder))
                    # What lies right under <body> is on every kind of page.
                    boxes = [
                        each for each in islice(holder.iterancestors(), 2) if each.tag not in ("body", "html")
                    ]
                    seen.near.update(feature(child) for box in boxes for child in box.iterchildren("*"))
    if schema.many_a_page:
        seen.rows = Listing(places, page.wanted).scores()
    return seen


def _holders(places: ValueSearch, wanted: ExampleValue) -> Iterator[HtmlElement]:
    """Yield the element that holds a value, preferring one near the headline or in the content.

    A title is also in a page's navigation, which says nothing of its kind.
    """
    layout, blocks = places.layout, places.finder.source.page.blocks

    def remoteness(stretch: Stretch) -> int:
        number = layout.block_at(stretch.start)
        apart = len(blocks) if layout.headline is None else abs(number - layout.headline)
        if not apart:
            return 0
        return 1 if blocks[number].content or apart <= 2 else 2

    yield from starmap(layout.holder, sorted(places.stretches(wanted), key=remoteness)[:1])


def propose_rules(
    schema: Schema, rows: Rows | None, examples: Sequence[Values], parsed: Parsed
) -> list[Candidates]:
    """Return the candidate rules that each of a page's examples gives, by field."""
    page = _ExamplePage(schema, examples, parsed)
    return [
        {
            name: Proposer(page.places, page.fields[name], one, record).locators()
            for name, one in wanted.items()
            if record is not None
        }
        for wanted, record in zip(page.wanted, page.records(rows), strict=True)
    ]


def try_rules(
    schema: Schema, rows: Rows | None, candidates: Candidates, examples: Sequence[Values], parsed: Parsed
) -> PageTrial:
    """Run every candidate on a page's labelled records, and on a sample of its others."""
    page = _ExamplePage(schema, examples, parsed)
    finder, known = page.finder, page.records(rows)
    shown = [index for index, record in enumerate(finder.records) if record.start < record.end]
    spread = shown[:: len(shown) // _MOST_RECORDS + 1]
    records = list(dict.fromkeys([*(each for each in known if each is not None), *spread]))
    labels, spelt = {}, {}
    for number, (example, wanted, record) in enumerate(zip(examples, page.wanted, known, strict=True)):
        for name, value in example.items():
            if record is not None and (value is None or name in wanted):
                keys = wanted[name].keys if name in wanted else frozenset()
                if keys and page.places.no_longer_holds(wanted[name], page.fields[name]):
                    keys = _STRUCK_OUT
                labels[number, name] = records.index(record), keys
                spelt[record, name] = value
    outputs = {
        name: [
            [_output(finder, rule, each, n, spelt.get((n, name))) for n in records]
            for rule in candidates[name]
        ]
        for name, each in page.fields.items()
        if name in candidates
    }
    return PageTrial(outputs, len(records), labels)


def _output(finder: Finder, rule: Locator, field: Field, record: int, example: Json) -> RuleOutput:
    found = finder.find(rule, field, record)
    offered = {key: some for key, some in values_by_key(found, field).items() if converts(some, field)}
    if not offered:
        return RuleOutput()
    values = [str(each.value) for each in next(iter(offered.values()))]
    text = letters("".join(values))
    spelt = " ".join(map(str, example)) if isinstance(example, list) else str(example)
    return RuleOutput(
        keys=tuple(map(sys.intern, islice(offered, 10))),
        length=len(text) / len(values),
        digits=sum(map(str.isdecimal, text[:200])) / len(text[:200] or " "),
        is_exact=example is not None and " ".join(values).split() == spelt.split(),
        among=finder.among(rule, record),
        node=None if example is None or rule.pattern else finder.snippets(rule, record)[0].node,
    )
