"""Spells a schema out in full, so that nothing later follows a reference or fetches one."""

from __future__ import annotations

from urllib.parse import unquote

from collector.config.schema_fields import type_names
from collector.config.yaml_file import Keys, YamlFile
from collector.errors import ConfigError
from collector.values import Json

MAX_SUBSCHEMAS = 5_000
MAX_DEPTH = 40

_HOLD_A_MAP = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
_DROPPED = {"$defs", "definitions", "$ref", "$id", "$anchor"}
_ANNOTATIONS = {"title", "description", "default", "examples", "$comment"}


class Expander:
    """Replaces a schema's `$ref` and `allOf`, and remembers the line on which each part was written."""

    def __init__(self, file: YamlFile) -> None:
        self._file = file
        self._written_at: dict[int, tuple[Json, Keys]] = {}  # holding the value keeps its id unique

    def error(self, schema: Json, key: str, cause: str) -> ConfigError:
        """Return an error at the line where `key` of an expanded schema was written."""
        _, keys = self._written_at.get(id(schema), (None, ()))
        return self._file.error((*keys, key), cause)

    def expand(self, schema: Json, keys: Keys, within: tuple[Keys, ...] = ()) -> Json:
        """Return the schema at `keys` in full. `within` has the paths that are being expanded around it."""
        if isinstance(schema, list):
            return [self.expand(item, (*keys, n), within) for n, item in enumerate(schema)]
        if not isinstance(schema, dict):
            return schema
        if keys in within:
            raise self._file.error(within[-1], "this `$ref` makes the schema recursive; write out each level")
        if len(self._written_at) >= MAX_SUBSCHEMAS or len(within) > MAX_DEPTH:
            raise self._file.error(keys, f"over {MAX_SUBSCHEMAS:,} parts or {MAX_DEPTH} levels, in full")
        if dynamic := sorted(schema.keys() & {"$dynamicRef", "$recursiveRef"}):
            raise self._file.error((*keys, dynamic[0]), f"`{dynamic[0]}` is not supported; use `$ref`")
        within = (*within, keys)
        expanded: dict[str, Json] = {}
        self._written_at[id(expanded)] = expanded, keys
        for key, value in schema.items():
            if key in _HOLD_A_MAP and isinstance(value, dict):
                expanded[key] = {
                    name: self.expand(part, (*keys, key, name), within) for name, part in value.items()
                }
            elif key not in _DROPPED:
                expanded[key] = self.expand(value, (*keys, key), within) if key in _HOLD_SCHEMAS else value
        parts = expanded.pop("allOf", [])
        if "$ref" in schema:
            parts.insert(0, self.expand(*self._target(schema["$ref"], (*keys, "$ref")), within))
        for part in parts:
            _absorb(expanded, part)
        _settle_union(expanded)
        return expanded

    def _target(self, ref: Json, keys: Keys) -> tuple[Json, Keys]:
        if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
            raise self._file.error(keys, f"`$ref` {ref!r} is never fetched; copy it under #/$defs/")
        target, path = self._file.data, list[str | int]()
        try:
            for step in unquote(ref).split("/")[1:]:
                path.append(
                    int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")
                )
                target = target[path[-1]]
        except (LookupError, TypeError, ValueError):
            target = None
        if not isinstance(target, dict):
            raise self._file.error(keys, f"`$ref` {ref!r} points to no schema in this file")
        return target, tuple(path)


def _absorb(schema: dict[str, Json], part: Json) -> None:
    """Add a schema that must also hold. What cannot be merged stays under `allOf`, for validation."""
    if not isinstance(part, dict):
        schema.setdefault("allOf", []).append(part)
        return
    for key, value in part.items():
        if key not in schema:
            schema[key] = value
        elif key == "properties":
            for name, field in value.items():
                if name in schema[key] and isinstance(schema[key][name], dict):
                    _absorb(schema[key][name], field)
                schema[key].setdefault(name, field)
        elif key == "required":
            schema[key] = list(dict.fromkeys([*schema[key], *value]))
        elif schema[key] != value and key not in _ANNOTATIONS and not key.startswith("x-"):
            schema.setdefault("allOf", []).append({key: value})


def _settle_union(schema: dict[str, Json]) -> None:
    """Give a type to "this or null", and an enum to a choice of constants."""
    for key in ("anyOf", "oneOf"):
        branches = schema.get(key, [])
        if not branches or not all(isinstance(branch, dict) for branch in branches):
            continue
        others = [branch for branch in branches if branch.get("type", "") not in ("null", None, ["null"])]
        if len(others) == 1 and "type" in others[0]:
            del schema[key]
            if len(branches) > 1:
                _allow_null(others[0])
            _absorb(schema, others[0])
        elif all("const" in branch or "enum" in branch for branch in others):
            choices = [value for branch in others for value in branch.get("enum") or [branch.get("const")]]
            schema.setdefault("enum", choices + [None] * (len(others) < len(branches)))
        elif all("type" in branch for branch in branches):
            schema.setdefault("type", list(dict.fromkeys(name for b in branches for name in type_names(b))))


def _allow_null(schema: dict[str, Json]) -> None:
    schema["type"] = list(dict.fromkeys([*type_names(schema), "null"]))
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
