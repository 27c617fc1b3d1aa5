"""Extracts a page by learned rules. They vote, and a value needs two thirds of the votes that are cast."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import structs

from collector.config.learned_rules import KEY, LearnedRules, Locator, Template
from collector.extract.assemble import Gaps
from collector.extract.claims import Claim, Found, Node
from collector.extract.embedded import extract_embedded, fillable
from collector.extract.fields import Field
from collector.extract.learning.locating import Finder, key_of
from collector.extract.learning.struck import is_figure
from collector.extract.learning.templates import features_of, template_of
from collector.extract.learning.unusual_rows import unusual_rows
from collector.extract.page_work import Extracted, assembled, extract_without_model, extracted
from collector.ledger.records import Content, FieldState, Mention
from collector.page.blocks import Metadatum
from collector.page.parse import Parsed
from collector.privacy.values import Masker
from collector.values import Json, Schema

UNKNOWN_TEMPLATE = "unknown-template"
UNUSUAL_ROW = "unusual-row"
_CONTRADICTED = "contradicts-example"

_SHORTEST_WORDING = 8  # letters
_MAJORITY = 0.66
_DISAGREE = "rules-disagree"
_NO_TEMPLATE = f"{UNKNOWN_TEMPLATE}: no rules were learned for pages that are built like this one"


class Ballot(NamedTuple):
    """One rule's vote on one field of one record."""

    keys: tuple[str, ...]  # of the different values that one rule found
    is_sure: bool = True

    @classmethod
    def of(cls, rule: Locator, keys: Sequence[str], among: int) -> Ballot:
        return cls(tuple(keys), not rule.among or among in rule.among)


def winning_key(ballots: Sequence[Ballot]) -> str | None:
    """Return the key of the value that wins the vote, or None if none does.

    A rule that found several values backs any that another found alone.
    """
    cast = [keys for keys, is_sure in ballots if keys and is_sure]
    alone = [keys[0] for keys in cast if len(keys) == 1]
    if not alone and len(firsts := {keys[0] for keys in cast}) == 1 and _is_words(first := firsts.pop()):
        return first  # as of several authors, where several prices are alternatives
    votes: dict[str, float] = defaultdict(float)
    for keys in cast:
        backed = [key for key in keys if key in alone] or keys
        for key in backed:
            votes[next((each for each in alone if is_same_value(each, key)), key)] += 1 / len(backed)
    return next((key for key, count in votes.items() if count >= _MAJORITY * sum(votes.values())), None)


def is_same_value(one: str, other: str) -> bool:
    """Return whether two keys word one value: a text and most of it, or lists with most items alike."""
    if "\n" in one and "\n" in other:
        ours, theirs = set(one.split("\n")), set(other.split("\n"))
        return 2 * len(ours & theirs) >= max(len(ours), len(theirs), 4) or one == other
    short, long = sorted((one, other), key=len)
    is_much = len(short) >= max(_SHORTEST_WORDING, len(long) / 3) and _is_words(short)
    return one == other or (is_much and short in long)


def _is_words(key: str) -> bool:
    return not key.startswith("=") and 3 * sum(map(str.isdecimal, key)) < len(key)


def values_by_key(found: list[Found], field: Field) -> dict[str, list[Found]]:
    """Return the different values that one rule found, by key. A list is one value."""
    if field.kind == "array":
        return {key_of([each.value for each in found]): found} if found else {}
    offered: dict[str, list[Found]] = {}
    for each in found:
        offered.setdefault(key_of(each.value), [each])
    return offered


def converts(found: list[Found], field: Field) -> bool:
    """Return whether text that should be a number, a date or one of some choices is one."""
    single = field.single
    is_free = single.kind == "string" and not single.choices and "format" not in single.definition
    return is_free or all(single.validator.is_valid(each.value) for each in found)


def value_of(found: list[Found], field: Field) -> Json:
    return [each.value for each in found] if field.kind == "array" else found[0].value


@dataclass(frozen=True)
class RulesResult:
    """What the rules made of a page."""

    template: int | None
    extracted: Extracted


def without_model(schema: Schema) -> Callable[[Schema, bool, Parsed], Extracted]:
    """Return the function that extracts a page for this schema when no model is used."""
    return extract_learned if KEY in schema.definition else extract_without_model


def extract_learned(schema: Schema, personal: bool, parsed: Parsed) -> Extracted:
    """Extract a page by the rules under the schema's `x-learned`."""
    return apply_rules(
        schema, _rules(msgspec.json.encode(schema.definition[KEY])), personal, parsed
    ).extracted


def apply_rules(schema: Schema, rules: LearnedRules, personal: bool, parsed: Parsed) -> RulesResult:
    """Extract a page by its template's rules, and by the schema's own selectors."""
    root, masker = Field.root(schema), Masker(personal=personal)
    index = template_of(features_of(parsed), rules.templates)
    template = None if index is None else rules.templates[index]
    if template is None and rules.fallback and schema.of_posts:
        return RulesResult(None, extract_without_model(schema, personal, parsed))
    # What no rule covers is read once for the whole page, which would give every post the first one's values.
    falls_back = rules.fallback and not schema.of_posts
    finder = Finder(parsed, schema)
    by_hand = fillable(schema, selectors_only=True)
    ruled = {
        name: root.children[name]
        for name in (template.fields if template else ())
        if name in root.children.keys() - by_hand
    }
    nodes = _records(finder, template, ruled) if template else []
    page = finder.source.page
    if others := fillable(schema, selectors_only=not falls_back) - ruled.keys():
        page, (row, *_) = extract_embedded(parsed, schema, selectors_only=not falls_back, masker=masker)
        nodes = nodes or [Node()]
        for node in nodes:
            node.merge(Node.of_row({name: found for name, found in row.items() if name in others}))
    cited = (claim.found for node in nodes for _, claim in node.every_claim())
    facts = (Metadatum(found.metadata_key, found.quote) for found in cited if found.metadata_key)
    page = replace(page, metadata=tuple(dict.fromkeys([*page.metadata, *facts])))
    unruled = frozenset(root.children.keys() - ruled.keys() - others)
    gaps = Gaps(() if template or (rules.fallback and others) else (_NO_TEMPLATE,), need_model=unruled)
    masked, contents = assembled(page, schema, nodes, gaps, masker)
    flags = (_CONTRADICTED,) if template and template.contradicted else ()
    return RulesResult(index, extracted(masked, [_restated(each, flags) for each in contents], masker))


@lru_cache(maxsize=4)
def _rules(written: bytes) -> LearnedRules:
    return msgspec.json.decode(written, type=LearnedRules)


def _records(finder: Finder, template: Template, fields: dict[str, Field]) -> list[Node]:
    """Return the claims for each of a page's records. Header rows are left out, and odd rows flagged."""
    finder.divide(template.rows)
    ruled = {name: template.fields[name] for name in fields}
    # What a record takes from outside itself does not make it one.
    own = [name for name, some in ruled.items() if not all(each.above or each.metadata for each in some)]
    # No markup tells a record from the other paragraphs or lines around it.
    least = len(own) // 2 + 1 if template.rows and template.rows.by in ("paragraph", "line") else 1
    nodes, texts = {}, {}
    for record in range(len(finder.records)):
        node = Node(fields=defaultdict(Node, {n: _voted(finder, record, ruled[n], fields[n]) for n in ruled}))
        claims = {name: [claim for _, claim in node.fields[name].every_claim()] for name in own}
        filled = [name for name in own if any(converts([each.found], fields[name]) for each in claims[name])]
        sure = {n: str(some[0].found.value) for n, some in claims.items() if some and not some[0].rejection}
        if template.rows is None or len(filled) >= (least if sure else max(least, len(own) / 2)):
            nodes[record], texts[record] = node, sure
    for record, kind in unusual_rows(finder, texts, own).items() if template.rows else ():
        if kind == "heading":
            del nodes[record]
        else:
            _flag(nodes[record])
    return list(nodes.values())


def _flag(node: Node) -> None:
    node.claims = [replace(each, found=replace(each.found, flags=(UNUSUAL_ROW,))) for each in node.claims]
    for inner in (*node.fields.values(), *node.items):
        _flag(inner)


def _voted(finder: Finder, record: int, rules: Sequence[Locator], field: Field) -> Node:
    """Return the elected value, with whatever the dissenting rules found as its rivals."""
    offers = {
        rule: some for rule in rules if (some := values_by_key(finder.find(rule, field, record), field))
    }
    former = _struck_out(finder, record, (rule for rule in rules if rule not in offers), field)
    if former and field.kind != "array":
        # Only a rule that finds one other figure settles what holds now.
        offers = {r: some for r, some in offers.items() if is_figure(str(next(iter(some.values()))[0].value))}
        if not offers:
            return Node([Claim(former, rejection=_DISAGREE)])
    fitting = {}
    for rule, some in offers.items():
        if converted := {key: found for key, found in some.items() if converts(found, field)}:
            fitting[rule] = converted
    # Text that does not convert is kept only to be rejected by name.
    offers = fitting or dict(list(offers.items())[:1])
    ballots = [
        Ballot.of(rule, list(some), finder.among(rule, record) if rule.among else 0)
        for rule, some in offers.items()
    ]
    offered: dict[str, list[Found]] = {}
    for key, found in (pair for some in offers.values() for pair in some.items()):
        # The best rule comes first, and its spelling is kept.
        if key not in offered or _runs_together(offered[key], found):
            offered[key] = found
    winner = winning_key(ballots)
    sure = [keys for keys, is_sure in ballots if is_sure or winner is None]
    is_settled = (winner,) in sure
    rivals = dict.fromkeys(
        key for keys in sure if not (is_settled and winner in keys) for key in keys if key != winner
    )
    votes = sum(winner in keys for keys, _ in ballots)
    claims = [Claim(replace(found, rules=votes)) for found in offered[winner]] if winner is not None else []
    claims += (
        Claim(replace(offered[key][0], value=value_of(offered[key], field)), rejection=_DISAGREE)
        for key in rivals
    )
    return Node(items=[Node([claim]) for claim in claims]) if field.kind == "array" else Node(claims)


def _struck_out(finder: Finder, record: int, rules: Iterable[Locator], field: Field) -> Found | None:
    """Return a struck-out figure that stands where one of these rules found nothing."""
    plain = (structs.replace(rule, struck=True) for rule in rules if finder.struck)
    return next((each for rule in plain for each in finder.find(rule, field, record)), None)


def _runs_together(stated: list[Found], shown: list[Found]) -> bool:
    """Return whether the markup has lost the breaks between the paragraphs of a visible text."""
    one, other = stated[0], shown[0]
    is_parted = len(other.blocks) > 1 and len(str(other.value).split()) > len(str(one.value).split())
    return bool(one.metadata_key) and is_parted


def _restated(content: Content, flags: tuple[str, ...]) -> Content:
    """Restate a record in learning's terms: rivals are conflicts, and an unattempted field is `no-rule`."""
    rivals = [
        Mention(each.field.removesuffix("[]"), each.value, each.quote)
        for each in content.rejected
        if each.reason == _DISAGREE
    ]
    states: dict[str, FieldState] = {
        name: "no-rule" if state == "needs-model" else state for name, state in content.fields.items()
    }
    states |= {rival.field: "disputed" for rival in rivals if states[rival.field] != "found"}
    is_doubted = flags or UNUSUAL_ROW in content.flags
    return structs.replace(
        content,
        status="partial" if content.status == "complete" and is_doubted else content.status,
        flags=(*content.flags, *flags),
        data={name: value for name, value in content.data.items() if states[name] != "disputed"},
        fields=states,
        rejected=tuple(each for each in content.rejected if each.reason != _DISAGREE),
        conflicts=(*content.conflicts, *rivals),
    )
