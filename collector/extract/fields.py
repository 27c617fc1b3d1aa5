"""A schema as the extractor uses it: a tree of fields, and the inclusion rule."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from jsonschema import Draft202012Validator
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for

from collector.config.schema_fields import (
    SELECTING_KEYS,
    choices_of,
    field_kind,
    field_validator,
    is_json_path,
)
from collector.page.locales.quantities import Measure, measure_of
from collector.urls.patterns import UrlPatterns
from collector.values import Json, Schema


@dataclass(frozen=True)
class Field:
    """One node of a schema: the record, an object, a list or a single value."""

    name: str
    definition: dict[str, Json]
    dialect: type[Validator]
    derived: bool = False
    within: str = ""  # the description of the list whose item it is
    only: frozenset[str] | None = None  # for an object: leave its other fields out

    @staticmethod
    def root(schema: Schema) -> Field:
        """Return the field for a whole record.

        It is cached, because a worker is sent the schema anew with each page.
        """
        return _root(pickle.dumps(schema.definition))

    @cached_property
    def choices(self) -> list[Json]:
        return choices_of(self.definition)

    @cached_property
    def kind(self) -> str:
        return field_kind(self.definition)

    @cached_property
    def children(self) -> dict[str, Field]:
        return {
            name: self._child(name, definition)
            for name, definition in self.definition.get("properties", {}).items()
            if self.only is None or name in self.only
        }

    @cached_property
    def item(self) -> Field:
        return replace(self._child(self.name, self.definition.get("items", {})), within=self.description)

    @property
    def single(self) -> Field:
        """Return the field itself, or its item if it is a list."""
        return self.item if self.kind == "array" else self

    @cached_property
    def descendants(self) -> list[Field]:
        inner = [self.item] if self.kind == "array" else self.children.values()
        return [each for child in inner for each in (child, *child.descendants)]

    @property
    def description(self) -> str:
        return str(self.definition.get("description") or self.definition.get("title") or "")

    @cached_property
    def validator(self) -> Validator:
        return field_validator(self.dialect, self.definition)

    @cached_property
    def nullable(self) -> bool:
        return self.validator.is_valid(None)

    @cached_property
    def measure(self) -> Measure:
        return (
            measure_of(self.name, f"{self.description} {self.within}") if self.kind != "string" else Measure()
        )

    @property
    def copied(self) -> bool:
        """Return whether the value is whole blocks of the page, and not a quoted phrase."""
        return bool(self.definition.get("x-blocks")) or self.is_markdown

    @property
    def is_markdown(self) -> bool:
        return self.definition.get("x-format") == "markdown"

    @cached_property
    def has_markdown(self) -> bool:
        return any(field.is_markdown for field in (self, *self.descendants))

    @cached_property
    def has_selector(self) -> bool:
        if self.kind == "object":
            return any(child.has_selector for child in self.children.values())
        return not SELECTING_KEYS.isdisjoint(self.definition)

    @property
    def from_page(self) -> bool:
        """Return whether it is looked for in the whole page, and not in the item that it belongs to."""
        return self.definition.get("x-from") == "page"

    @cached_property
    def reads_json(self) -> bool:
        stated = (field.definition for field in (self, *self.descendants))
        return any("x-json" in each or is_json_path(each.get("x-each")) for each in stated)

    @property
    def judged(self) -> bool:
        """Return whether the value is a judgement, so that its quote need not hold it."""
        return self.derived or bool(self.choices) or self.kind == "boolean"

    @property
    def size(self) -> int:
        """Return how many single values it describes."""
        if self.kind == "object":
            return sum(child.size for child in self.children.values())
        return self.item.size if self.kind == "array" else 1

    def narrowed(self, names: frozenset[str]) -> Field:
        """Return this object with only the named fields."""
        return replace(self, only=names)

    def _child(self, name: str, definition: dict[str, Json]) -> Field:
        return Field(name, definition, self.dialect, definition.get("x-derived", self.derived))


@lru_cache(maxsize=16)
def _root(pickled: bytes) -> Field:
    definition = pickle.loads(pickled)
    return Field("", definition, validator_for(definition, Draft202012Validator))


@dataclass(frozen=True, slots=True)
class Rule:
    """Which pages yield records, how many, and what becomes of sponsored content."""

    urls: UrlPatterns
    skip_urls: UrlPatterns
    many: bool
    sponsored: str
    reads_json: bool

    @classmethod
    def of(cls, schema: Schema) -> Rule:
        top = schema.definition
        return cls(
            UrlPatterns(top.get("x-urls", "*")),
            UrlPatterns(top.get("x-skip-urls", [])),
            schema.many_a_page,
            top.get("x-sponsored", "separate"),
            Field.root(schema).reads_json,
        )

    def covers(self, url: str) -> bool:
        return bool(self.urls.matching(url)) and not self.skip_urls.matching(url)
