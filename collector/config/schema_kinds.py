"""The one kind of value that a field holds, on which extraction and export must agree."""

from __future__ import annotations

from collector.config.schema_refs import type_names
from collector.values import Json

_KINDS = ("object", "array", "string", "number", "integer", "boolean")  # of several, the first is asked for
_KIND_OF = {str: "string", float: "number", int: "integer", bool: "boolean"}


def choices_of(definition: dict[str, Json]) -> list[Json]:
    """Return the values other than null that a field's `enum` or `const` allows."""
    return [choice for choice in definition.get("enum", [definition.get("const")]) if choice is not None]


def kind_of(definition: dict[str, Json]) -> str:
    """Return the one JSON type that a field holds, on which extraction and export must agree."""
    names = [_KIND_OF[type(choice)] for choice in choices_of(definition)] or type_names(definition)
    return next((kind for kind in _KINDS if kind in names), "string")
