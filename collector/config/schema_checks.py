"""What a schema must be, beyond valid JSON Schema, for every field to be filled with evidence."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable

from collector.config.learned_rules import fault_in
from collector.config.schema_fields import (
    SELECTING_KEYS,
    compile_css,
    compile_path,
    field_kind,
    is_json_path,
    type_names,
)
from collector.errors import ConfigError
from collector.urls.patterns import is_url_pattern
from collector.values import Json

ErrorAt = Callable[[Json, str, str], ConfigError]  # a schema, its key, the cause
_Check = Callable[[Json], str | None]

_COMMON_KEYWORDS = ("type", "properties", "required", "items", "enum", "format", "description", "pattern")


def _one_of(*choices: str) -> _Check:
    return lambda value: None if value in choices else f"must be {' or '.join(choices)}"


def _flag(value: Json) -> str | None:
    return None if isinstance(value, bool) else "must be true or false"


def _url_patterns(value: Json) -> str | None:
    patterns = value if isinstance(value, list) else [value]
    if patterns and all(map(is_url_pattern, patterns)):
        return None
    return 'must list patterns that start with /, * or http, such as ["/news/*"]'


def _selector(value: Json) -> str | None:
    if not isinstance(value, str):
        return "must be a CSS selector, in quotes"
    try:
        compile_css(value)
    except ValueError as error:
        hint = "; a JSONPath goes under `x-json`" if is_json_path(value) else ""
        return f"is not a usable CSS selector ({error}){hint}"
    return None


def _json_path(value: Json) -> str | None:
    if not is_json_path(value):
        return "must be a JSONPath, which starts with $, such as $.author.name"
    try:
        compile_path(value)
    except ValueError as error:
        return f"is not a JSONPath of RFC 9535 ({error}); a key with signs in it is written as $['@type']"
    return None


def _each(value: Json) -> str | None:
    if is_json_path(value):
        return _json_path(value)
    if not (cause := _selector(value)) and any(attribute for _, attribute in compile_css(value)):
        return "finds elements; put `::attr()` in the `x-css` of what is taken from each"
    return cause


def _pattern(value: Json) -> str | None:
    try:
        re.compile(value)
    except (re.error, TypeError, OverflowError) as error:
        return f"is not a regular expression ({error})"
    return None


RULE_KEYS: dict[str, _Check] = {
    "x-urls": _url_patterns,
    "x-skip-urls": _url_patterns,
    "x-records": _one_of("one", "many", "posts", "pictures"),
    "x-each": _each,
    "x-learned": fault_in,
    "x-sponsored": _one_of("separate", "omit", "include"),
}
FIELD_KEYS: dict[str, _Check] = {
    "x-css": _selector,
    "x-json": _json_path,
    "x-pattern": _pattern,
    "x-each": _each,
    "x-from": _one_of("page"),
    "x-first": _flag,
    "x-derived": _flag,
    "x-blocks": _flag,
    "x-personal": _flag,
    "x-format": _one_of("markdown", "text"),
}
# What each key means, for docs/reference/schema-keys.md. `make reference` fails if one is missing.
MEANINGS = {
    "x-urls": "Only pages that match these patterns give records. They are written as for `--follow`.",
    "x-skip-urls": "Pages that match these give no records.",
    "x-records": "A page gives `one` record (the default), `many`, or its `posts` or `pictures`.",
    "x-each": "Each match of this CSS selector, or JSONPath if it starts with `$`, is a record or an item.",
    "x-learned": "The rules that `collector learn` writes.",
    "x-sponsored": "Sponsored text is `separate` by default. `omit` drops it, and `include` keeps it.",
    "x-css": "A CSS selector. It gives an element's visible text, or with `::attr(name)` an attribute.",
    "x-json": "A JSONPath of RFC 9535. With `x-css` beside it, it reads only the JSON which that finds.",
    "x-pattern": "A regular expression for the text, or for what a selector found. It gives its first group.",
    "x-from": "With `page`, the selector looks in the whole page, and not only in its own item.",
    "x-first": "Of several different values the first is taken, and no conflict is reported.",
    "x-derived": "The value is a model's judgement, so its quote need not contain it.",
    "x-blocks": "The value is long text. All matches are joined, and a model only names the paragraphs.",
    "x-personal": "The field names a person, so exports give a pseudonym.",
    "x-format": "With `markdown`, the text is written as Markdown. That implies `x-blocks`.",
}
_HOMES = dict.fromkeys(RULE_KEYS, "at the top of the schema") | dict.fromkeys(FIELD_KEYS, "on a field")


def check_record(schema: dict[str, Json], error: ErrorAt) -> None:
    """Raise a `ConfigError` if an expanded schema has a key or a shape that extraction cannot serve."""
    _check_keys(schema, RULE_KEYS, error)
    if type_names(schema) != ["object"] or not schema.get("properties"):
        raise error(schema, "type", "a schema needs `type: object` and its fields under `properties`")
    if "x-each" in schema and (records := schema.get("x-records")) in ("one", "posts", "pictures"):
        raise error(schema, "x-each", f"`x-each` makes many records a page, but `x-records` says {records}")
    _check_properties(schema, "", error)
    each = schema.get("x-each")
    for name, field in schema["properties"].items():
        if selector := _first_selector(field):
            if schema.get("x-records") in ("many", "posts") and not each and "x-from" not in field:
                cause = "would be the same in all of a page's records: say what a record is with `x-each`"
                raise error(*selector, f"`{name}` {cause}, or set `x-from: page` if that is meant")
            _check_selected(field, name, error, in_json=is_json_path(each))


def _first_selector(field: dict[str, Json]) -> tuple[dict[str, Json], str] | None:
    """Return the first definition with a selector, on the field or inside it, and that selector's key."""
    if keys := sorted(SELECTING_KEYS & field.keys()):
        return field, keys[0]
    inner = [field["items"]] if "items" in field else field.get("properties", {}).values()
    return next(filter(None, (_first_selector(each) for each in inner if isinstance(each, dict))), None)


def _check_selected(
    field: dict[str, Json], path: str, error: ErrorAt, *, in_json: bool, is_item: bool = False
) -> None:
    """Check that selectors fill all of a field, since a model is asked only for whole top-level fields."""
    kind, keys = field_kind(field), sorted(SELECTING_KEYS & field.keys())
    in_json, each, item = in_json and "x-from" not in field, field.get("x-each"), field.get("items", {})
    if each and kind != "array":
        raise error(field, "x-each", f"`{path}` must be an array to have `x-each`")
    if each and len(keys) > 1:
        other = next(key for key in keys if key != "x-each")
        raise error(field, other, f"`{path}` has `x-each`, so its `{other}` belongs under `items`")
    if in_json and ("x-css" in field or (each and not is_json_path(each))):
        cause = "lies in a JSON item, where CSS finds nothing: use a JSONPath, or set `x-from: page`"
        raise error(field, "x-each" if each else "x-css", f"`{path}` {cause}")
    if kind == "object":
        if keys:
            cause = "is an object, which a selector or pattern cannot fill; give one to each of its fields"
            raise error(field, keys[0], f"`{path}` {cause}")
        for name, child in field["properties"].items():
            _check_selected(child, f"{path}.{name}", error, in_json=in_json)
    elif each:
        _check_selected(item, f"{path}[]", error, in_json=is_json_path(each), is_item=True)
    elif kind == "array" and (field_kind(item) in ("object", "array") or _first_selector(item)):
        cause = "needs `x-each` to say what one item is; the selectors under `items` then start from that"
        raise error(field, keys[0] if keys else "items", f"`{path}` {cause}")
    elif not (keys or is_item):
        cause = "needs `x-css`, `x-json` or `x-pattern`, because selectors fill the field that it is part of"
        raise error(field, "type", f"`{path}` {cause}")


def _check_properties(schema: dict[str, Json], prefix: str, error: ErrorAt) -> None:
    for name in schema.get("required", []):
        if name not in schema["properties"]:
            raise error(schema, "required", f"`{prefix}{name}` is required, but is not under `properties`")
    if schema.get("patternProperties") or isinstance(schema.get("additionalProperties"), dict):
        raise error(schema, "type", f"`{prefix or 'the record.'}*` has free keys; use an array of objects")
    for name, field in schema["properties"].items():
        if not isinstance(field, dict):
            raise error(schema, "properties", f"`{prefix}{name}` needs a mapping, such as {{type: string}}")
        _check_keys(field, FIELD_KEYS, error)
        _check_field(field, prefix + name, error)


def _check_field(field: dict[str, Json], path: str, error: ErrorAt) -> None:
    kinds = set(type_names(field)) - {"null"}
    choices = field.get("enum", [field.get("const", "")])
    if any(isinstance(choice, dict | list) for choice in choices) or all(c is None for c in choices):
        raise error(field, "enum", f"`{path}` may choose only among text, numbers and booleans")
    if field.get("x-blocks") and kinds - {"string"}:
        raise error(field, "x-blocks", f"`{path}` must be a string to be copied from blocks")
    if field.get("x-format") == "markdown" and (kinds - {"string"} or field.keys() & {"enum", "const"}):
        raise error(field, "x-format", f"`{path}` must be free text to be written as Markdown")
    is_text = field.get("x-blocks") or field.get("x-format") == "markdown"
    if field.get("x-personal") and (is_text or "boolean" in kinds or field.keys() & {"enum", "const"}):
        cause = "cannot be `x-personal`: that is for a name or an id, and not for a choice or a page's text"
        raise error(field, "x-personal", f"`{path}` {cause}")
    if not kinds & {"object", "array"}:
        return
    is_union = not field.keys() & {"properties", "items"} and field.keys() & {"anyOf", "oneOf"}
    if len(kinds) > 1 or is_union:
        raise error(field, "type", f"`{path}` is a choice of shapes; give each shape a field of its own")
    if kinds == {"object"}:
        if not field.get("properties"):
            raise error(field, "type", f"`{path}` has free keys; list its `properties`, or use an array")
        _check_properties(field, f"{path}.", error)
        return
    item = field.get("items", {})
    if "prefixItems" in field or not isinstance(item, dict):
        raise error(field, "type", f"`{path}` is a tuple; give it one schema under `items`")
    _check_keys(item, FIELD_KEYS, error)
    _check_field(item, f"{path}[]", error)


def _check_keys(schema: dict[str, Json], allowed: dict[str, _Check], error: ErrorAt) -> None:
    """Check our own keys, and refuse near misses.

    JSON Schema ignores keys that it does not know, so a misspelt rule would silently not apply.
    """
    for key, value in schema.items():
        if key in allowed:
            if cause := allowed[key](value):
                raise error(schema, key, f"`{key}` {cause}")
        elif key in _HOMES:
            raise error(schema, key, f"`{key}` belongs {_HOMES[key]}")
        elif key not in _COMMON_KEYWORDS:
            known = [*_HOMES, *_COMMON_KEYWORDS]
            close = difflib.get_close_matches(key.lower(), known, 1, 0.83)
            if meant := f"x-{key}" if f"x-{key}" in _HOMES else next(iter(close), None):
                raise error(schema, key, f"unknown key `{key}`; did you mean `{meant}`?")
