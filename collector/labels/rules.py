"""Label records by a file of rules. Each votes for a label where all its conditions hold, or abstains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import regex  # type: ignore[import-untyped]
from pydantic import TypeAdapter, ValidationError

from collector.config.yaml_file import Keys, YamlFile, load_yaml
from collector.dataset.columns import Column
from collector.dataset.where import RowTest
from collector.errors import UsageError
from collector.labels.reports import RuleFit
from collector.labels.teacher import RULES, Teacher, tidy_label, voted
from collector.labels.texts import text_for
from collector.ledger.codec import digest
from collector.ledger.records import LabelValue, Record
from collector.policy.entries import ScopeEntry
from collector.policy.scope import SiteList
from collector.urls.patterns import UrlPatterns, checked_patterns
from collector.values import Json
from collector.workspace.labels import StoredLabel, Subject

Condition = Callable[[Record], object]

PATTERN_SECONDS = 5  # on one record
_CONDITIONS = ("pattern", "site", "url", "where")
_KEYS = ("name", "label", "field", *_CONDITIONS)
_OF_RECORD = ("data", "status", "flags", "identity", "fetched")


class RuleTeacher(Teacher):
    """A teacher that gives each record the label that most of the voting rules choose."""

    def __init__(self, path: Path, field: str, data: Column, known: list[str]) -> None:
        """Read the rules. `known` are the spellings that the field's labels already have."""
        file = load_yaml(path)
        super().__init__("rules", digest(file.data))
        self._rules = [_Rule(file, *each, field, data) for each in _entries(file)]
        has_words = any(isinstance(rule.label, str) or rule.spelling in known for rule in self._rules)
        spellings = {each.casefold(): each for each in known}
        for rule in self._rules if has_words else ():
            rule.label = spellings.setdefault(rule.spelling.casefold(), rule.spelling)
        self._records = 0

    def label(self, record: Record, subject: Subject, by_people: LabelValue | None) -> StoredLabel | None:
        self._records += 1
        voting = [rule for rule in self._rules if rule.votes_on(record)]
        votes = [rule.label for rule in voting]
        for rule in voting:
            rule.counts.update(
                votes=1,
                conflicts=len(set(votes)) > 1,
                checked=by_people is not None,
                right=by_people == rule.label,
            )
        settled = voted(votes)
        if settled is None:
            return None
        names = tuple(rule.name for rule in voting if rule.label == settled[0])
        return StoredLabel(*settled, "rules", f"{RULES}{self.name}", names)

    def rule_fits(self) -> tuple[RuleFit, ...]:
        return tuple(rule.fit(self._records) for rule in self._rules)


def _entries(file: YamlFile) -> Iterator[tuple[Keys, Json]]:
    top, keys = file.data, ()
    if isinstance(top, dict) and [key.lower() for key in top] == ["rules"]:
        keys, top = tuple(top), next(iter(top.values()))
    if not (isinstance(top, list) and top):
        raise file.error(keys, "write a list of rules, each starting with `- label:`")
    return (((*keys, number), each) for number, each in enumerate(top))


class _Rule:
    def __init__(self, file: YamlFile, keys: Keys, given: Json, field: str, data: Column) -> None:
        entries = file.entries(keys, file.as_typed(keys, given), _KEYS)
        texts = {key: _texts(file, (*keys, key), value) for key, value in entries.items()}
        if len(texts.get("label", ())) != 1 or texts.keys().isdisjoint(_CONDITIONS):
            raise file.error(keys, f"a rule has one `label`, and at least one of {', '.join(_CONDITIONS)}")
        self.name = texts["name"][0] if "name" in texts else f"line {file.line(keys)}"
        self.spelling, label = tidy_label(texts["label"][0]), file.entries(keys, given, _KEYS)["label"]
        self.label: LabelValue = label if type(label) in (int, float) and abs(label) < 1e15 else self.spelling
        self.counts: Counter[str] = Counter()
        self._conditions: list[Condition] = []
        self._error = partial(file.error, keys)
        fields = texts.get("field", [])
        if fields and ("pattern" not in texts or not all(map(data.part, fields))):
            known = ", ".join(part.name for part in data.parts)
            raise file.error((*keys, "field"), f"`field` says where `pattern` is looked for: {known}")
        for key in filter(texts.get, reversed(_CONDITIONS)):  # the quickest first
            try:
                self._conditions.append(_condition(key, texts[key], fields, field, data))
            except (regex.error, RecursionError, OverflowError) as error:
                raise file.error((*keys, key), f"this is no regular expression: {error}") from None
            except ValidationError:
                raise file.error((*keys, key), "write a site as example.org") from None
            except UsageError as error:
                raise file.error((*keys, key), getattr(error, "cause", str(error))) from None

    def votes_on(self, record: Record) -> bool:
        try:
            return all(holds(record) for holds in self._conditions)
        except TimeoutError:
            raise self._error(
                f"the pattern took over {PATTERN_SECONDS} s on record {record.id}: simplify its repeats"
            ) from None

    def fit(self, records: int) -> RuleFit:
        votes, checked = self.counts["votes"], self.counts["checked"]
        accuracy = round(self.counts["right"] / checked, 4) if checked else None
        coverage = round(votes / records, 4)
        return RuleFit(
            self.name, self.label, votes, coverage, int(self.counts["conflicts"]), accuracy, int(checked)
        )


def _texts(file: YamlFile, keys: Keys, value: Json) -> list[str]:
    found = value if isinstance(value, list) else [value]
    if not (found and all(file.text(keys, each) for each in found)):
        raise file.error(keys, f"`{keys[-1]}` takes text, or a list of texts")
    return found


def _condition(key: str, texts: list[str], fields: list[str], label: str, data: Column) -> Condition:
    """Compile one of a rule's conditions.

    Any one of several patterns, sites or addresses is enough. Tests must all pass, as in `export`.
    """
    if key == "site":
        sites = SiteList(map(TypeAdapter(ScopeEntry).validate_python, texts))
        return lambda record: sites.covering(record.url)
    if key == "url":
        globs = UrlPatterns(checked_patterns("`url`", texts))
        return lambda record: globs.matching(record.url)
    if key == "where":
        tests = [RowTest(text, data, None, option="`where`", of_row=_OF_RECORD) for text in texts]
        return lambda record: all(test.passes(record) for test in tests)
    patterns = [regex.compile(text, regex.IGNORECASE | regex.MULTILINE) for text in texts]

    def is_found(record: Record) -> bool:
        values = {name: record.data.get(name) for name in fields} if fields else record.data
        text = text_for(values, label, most=None)
        return any(pattern.search(text, timeout=PATTERN_SECONDS) for pattern in patterns)

    return is_found
