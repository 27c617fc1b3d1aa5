"""Chooses among candidate rules, by the examples and by what each rule does on pages that nobody labelled."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from collector.config.learned_rules import Locator
from collector.extract.learning.locating import HEADINGS, LABEL_TAGS, PASSES, letters
from collector.extract.learning.voting import Ballot, is_same_value, winning_key

_NEARLY_AS_GOOD = 0.8
_AS_GOOD = 0.93
_ENOUGH = 6  # records, to show how a rule behaves
_WORD_IN_PATTERN = re.compile(r"(?<![\\\w-])[^\W\d_]{2,}(?![\w-]*\])")


class RuleOutput(NamedTuple):
    """What a rule gives for one record."""

    keys: tuple[str, ...] = ()  # of its different values
    length: float = 0  # of the first, or of a list's items on average
    digits: float = 0  # their share
    is_exact: bool = False  # it has an example's signs and spaces as well as its letters
    among: int = 0
    node: int | None = None  # where an example's value was read, if in the visible text


@dataclass(frozen=True)
class FieldTrial:
    """One field's candidates, each tried on the same records."""

    field: str
    outputs: dict[Locator, list[RuleOutput]]
    sources: dict[Locator, set[int]]  # the labelled records from which each was drawn
    labels: dict[int, frozenset[str]]  # by record: the right keys, and none where there is no value
    item: str  # in JSON-LD, that states most of the fields
    may_be_stale: bool = False  # the labels are older than the pages, so one that is contradicted has changed

    def chosen(self, without: int | None = None) -> tuple[Locator, ...]:
        """Return the rules to keep, best first, or none if they do not give most of the examples.

        With `without`, choose as if that record had no label.
        """
        labels = {record: keys for record, keys in self.labels.items() if record != without}
        right, wrong = {}, {}
        for rule in self.outputs:
            if self.sources[rule] - {without}:
                right[rule], wrong[rule] = self._right_and_wrong(rule, labels)
        valued = {record for record, keys in labels.items() if keys}
        # Of several examples, some rule will always give one, if only by the words that happen to precede it.
        if len(valued) > 2 and all(len(some) < 2 for some in right.values()):
            return ()
        fit = {rule: len(right[rule]) - len(wrong[rule]) / 2 for rule in right}
        best = max(fit.values(), default=0)
        # A rule that misses more examples than it gives has met one of them by chance.
        fitting = [rule for rule in fit if fit[rule] == best and len(right[rule]) >= len(wrong[rule])]
        fitting = [rule for rule in fitting if not (rule.above and wrong[rule])]
        kept = self._panel(fitting, labels)
        # Examples in two forms have rules for each. Where they contradict each other, so do the rules.
        answers = {record: self._answer(kept, record) for record in valued}
        missed = {n for n in valued if answers[n] not in labels[n] and not (answers[n] and self.may_be_stale)}
        harmless = (rule for rule in right if rule in fitting or not self._contradicts(rule, labels))
        gains = {rule: len(right[rule] & missed) for rule in harmless}
        if kept and (most := max(gains.values(), default=0)):
            kept += self._panel([rule for rule in gains if gains[rule] == most], labels)[:1]
        rules = tuple(self._guarded(rule, right[rule]) for rule in dict.fromkeys(kept))
        given = sum(self._answer(rules, record) in labels[record] for record in valued)
        return rules if 2 * given > len(valued) else ()

    def held_out(self, most: int) -> tuple[int, int, int]:
        """Leave out each label in turn, and count those answered rightly, wrongly, and not at all."""
        if sum(map(bool, self.labels.values())) < 2:
            return 0, 0, 0
        some = list(self.labels.items())[:most]
        answers = [(self._answer(self.chosen(record), record), keys) for record, keys in some]
        right = sum(answer in keys if keys else answer is None for answer, keys in answers)
        wrong = sum(answer is not None and answer not in keys for answer, keys in answers)
        return right, wrong, len(answers) - right - wrong

    def misses(self, rules: Sequence[Locator]) -> list[int]:
        """Return the labelled records for which these rules give something else."""
        return [n for n, keys in self.labels.items() if self._answer(rules, n) not in (keys or {None})]

    def _answer(self, rules: Sequence[Locator], record: int) -> str | None:
        given = ((rule, self.outputs[replace(rule, among=())][record]) for rule in rules)
        return winning_key([Ballot.of(rule, each.keys, each.among) for rule, each in given])

    def _guarded(self, rule: Locator, right: set[int]) -> Locator:
        """Limit a rule that counts places to the totals that the examples had, unless any total may occur."""
        known = {self.outputs[rule][record].among for record in right}
        seen = {each.among for each in self.outputs[rule] if each.keys}
        is_open = len(known) > 1 and len(seen) > 3
        return replace(rule, among=tuple(sorted(known))) if _goes_by_position(rule) and not is_open else rule

    def _right_and_wrong(self, rule: Locator, labels: dict[int, frozenset[str]]) -> tuple[set[int], set[int]]:
        """Return the labelled records that a rule gets right, and those that it gets wrong."""
        given = {record: keys for record in labels if (keys := self.outputs[rule][record].keys)}
        right = {record for record, keys in given.items() if len(keys) == 1 and keys[0] in labels[record]}
        wrong = {record for record, keys in given.items() if labels[record].isdisjoint(keys)}
        # Where a value has changed, a rule that gives the new one must not lose to one that gives none.
        return right, {record for record in wrong if not (self.may_be_stale and labels[record])}

    def _contradicts(self, rule: Locator, labels: dict[int, frozenset[str]]) -> bool:
        given = ((self.outputs[rule][record].keys, keys) for record, keys in labels.items())
        return any(found and keys.isdisjoint(found) for found, keys in given)

    def _panel(self, rules: list[Locator], labels: dict[int, frozenset[str]]) -> list[Locator]:
        """Return the best rule of each kind, so that one cause does not mislead them all."""
        merits = {rule: self._merit(rule, labels) for rule in rules}
        ranked = sorted(rules, key=lambda rule: (-round(merits[rule], 6), len(repr(rule)), repr(rule)))
        panel: dict[str, Locator] = {}
        for rule in ranked:
            # Counting gives the neighbour's value when a field is missing, so it never stands in for a name.
            may_join = not _goes_by_position(rule) or _goes_by_position(ranked[0])
            # Nor does text that is cut from elsewhere stand beside a value that the page gives whole.
            may_join &= not rule.pattern or bool(ranked[0].pattern) or is_labelled(rule)
            may_join &= not rule.label or is_labelled(rule) or rule is ranked[0]
            if merits[rule] >= _NEARLY_AS_GOOD * merits[ranked[0]] and may_join:
                panel.setdefault(rule_kind(rule), rule)
        # What the record's own JSON-LD item states counts, even where the other rules word it otherwise.
        stated = [r for r in ranked if self._is_of_item(r) and merits[r] >= 0.6 * merits[ranked[0]]]
        if stated:
            panel["json"] = max(stated, key=lambda rule: rule.outline)
        # The first rule's wording is the one that is kept.
        kept = sorted(panel.values(), key=lambda rule: (not self._is_exact(rule), rule not in stated))
        rivals = [rule for rule in ranked if self._may_rival(rule, kept)]
        return [*kept, *self._rival(rivals, kept, merits)]

    def _may_rival(self, rule: Locator, panel: list[Locator]) -> bool:
        if any(each == rule or (rule.label and each.label == rule.label) for each in panel):
            return False
        # A piece of a text is no rival to a value that the page gives whole, as 26 is none to 26.50.
        if rule.pattern and not is_labelled(rule) and not any(each.pattern for each in panel):
            return False
        return self._is_named(rule) or not any(map(self._is_named, panel))

    def _rival(
        self, rules: list[Locator], panel: list[Locator], merits: dict[Locator, float]
    ) -> list[Locator]:
        """Return at most one rule that does as well as the panel but reads something else.

        The examples have not settled which is meant, so its vote makes a differing value disputed.
        """
        if not rules:
            return []
        best = max(panel, key=lambda each: merits[each])
        answers = [self._answer(panel, record) for record in range(len(self.outputs[best]))]
        read = {(n, each.node) for rule in panel for n, each in enumerate(self.outputs[rule])}
        elsewhere = []
        for rule in rules:
            pairs = zip(self.outputs[rule], answers, strict=True)
            differs = [
                not any(is_same_value(key, one) for key in each.keys)
                for each, one in pairs
                if each.keys and one
            ]
            if merits[rule] >= _AS_GOOD * merits[best]:
                if any(differs):
                    return [rule]
                # Two places that agree on the sample may differ on a few pages, as prices do in a sale.
                nodes = {(n, each.node) for n, each in enumerate(self.outputs[rule]) if each.node is not None}
                elsewhere += (
                    [rule] if nodes and nodes.isdisjoint(read) and not _goes_by_position(rule) else []
                )
            # One that is less likely still counts if it is as steady, and differs on record after record.
            elif (
                merits[rule] / prior(rule) >= _AS_GOOD * merits[best] / prior(best)
                and not (rule.pattern or rule.nth)
                and sum(differs) > max(1, len(differs) / 2)
            ):
                return [rule]
        return elsewhere[:1]

    def _is_exact(self, rule: Locator) -> bool:
        return any(each.is_exact for each in self.outputs[rule])

    def _is_of_item(self, rule: Locator) -> bool:
        return bool(self.item) and json_ld_type(rule) == self.item and not rule.pattern

    def _is_named(self, rule: Locator) -> bool:
        names = " ".join(filter(None, (*repeated_words(rule), rule.css, rule.metadata)))
        return letters(self.field) in letters(names)

    def _merit(self, rule: Locator, labels: dict[int, frozenset[str]]) -> float:
        """Score a rule. A good one fires once a record, and its values vary but look like the examples."""
        outputs = self.outputs[rule]
        fired = [each for each in outputs if each.keys]
        known = [outputs[n] for n, keys in labels.items() if not keys.isdisjoint(outputs[n].keys)]
        fill = len(fired) / len(outputs)
        once = fmean(1 / len(each.keys) for each in fired)
        alike = fmean(max(_likeness(each, example) for example in known[:5]) for each in fired)
        is_constant = len(fired) > 2 and len({each.keys for each in fired}) == 1
        varies = 0.75 if is_constant else 1
        exact = 0.9 + 0.1 * fmean(each.is_exact for each in known)
        named = 1.08 if self._is_named(rule) else 1
        fires = (0.4 + 0.6 * fill) * once
        never_shifts = (
            _goes_by_position(rule) and len(fired) >= _ENOUGH and len({each.among for each in fired}) == 1
        )
        return prior(rule) * fires * alike * varies * exact * named * (1.15 if never_shifts else 1)


def json_ld_type(rule: Locator) -> str:
    """Return the type of the JSON-LD item that a rule reads, or an empty text."""
    return rule.metadata.split(".")[1] if rule.metadata and rule.metadata.startswith("json-ld.") else ""


def repeated_words(rule: Locator) -> list[str]:
    """Return the page's words that a rule repeats."""
    return [*filter(None, (rule.label, rule.column)), *_WORD_IN_PATTERN.findall(rule.pattern or "")]


def _likeness(one: RuleOutput, other: RuleOutput) -> float:
    """Return how alike two values are in length and share of digits, from 0 to 1."""
    apart = max(0, abs(math.log((one.length + 3) / (other.length + 3))) - 0.5)
    return math.exp(-apart / 3) * (1 - abs(one.digits - other.digits) / 2)


def _goes_by_position(rule: Locator) -> bool:
    """Return whether a rule finds its value by position.

    Under a heading there is room to miscount, as there is not beside a label.
    """
    by_place = bool(rule.nth or rule.line or rule.node not in (0, 1) or ":nth" in (rule.css or ""))
    by_place |= bool(PASSES.match(rule.pattern or ""))
    return by_place and not (is_labelled(rule) and (rule.label_css or "")[:2] not in HEADINGS)


def is_labelled(rule: Locator) -> bool:
    """Return whether a rule goes by words that are plainly there to name the value."""
    if rule.label:
        tag = re.split(r"\W", rule.label_css or "")[0]
        return (
            rule.label.endswith((":", "："))
            or tag in (*LABEL_TAGS, "td")
            or "label" in (rule.label_css or "")
        )
    return bool(rule.column or (repeated_words(rule) and re.search(r"\w ?[:：]", rule.pattern or "")))


@lru_cache(maxsize=4096)
def rule_kind(rule: Locator) -> str:
    """Return what a rule goes by: `json`, `meta`, `place`, `label` or `name`."""
    if rule.metadata:
        return "json" if rule.metadata.startswith("json") else "meta"
    if _goes_by_position(rule):
        return "place"
    return "label" if rule.label or is_labelled(rule) else "name"


@lru_cache(maxsize=4096)
def prior(rule: Locator) -> float:
    """Score a rule by its form alone. Names outlast positions, and each cut is one more guess."""
    css = rule.css or ""
    last_step = css.rpartition(" ")[2]
    has_own_name = not rule.label and re.search(r"[.#\[]|^h1$", last_step)
    naming = 1 if rule.metadata or is_labelled(rule) or has_own_name else 0.9
    cuts = sum(map(bool, (rule.nth, rule.node, rule.line, rule.pattern, rule.split, css and rule.join)))
    has_bare_label = bool(rule.label and not rule.label_css)
    steps = css.count(" ") + 2 * bool(css and rule.label) + rule.join + has_bare_label
    return naming * (0.75 if _goes_by_position(rule) else 1) * 0.94**cuts * 0.995**steps
