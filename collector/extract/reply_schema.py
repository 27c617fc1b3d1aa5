"""The schema that a model answers in, made from the user's.

Every single value becomes a required array of `{value, quote}`, empty when the page lacks it. So the
result has no optional or union-typed property, of which the API allows few. Constraints that the API
cannot enforce are stated in the prompt and checked afterwards.

Where a page yields many records, each is quoted once and its values are bare.
"""

from __future__ import annotations

from collections.abc import Callable

from collector.extract.fields import Field
from collector.extract.grounding.answers import as_list
from collector.values import Json

ROWS = "records"
ROW_NUMBER = "record_number"
ROW_QUOTES = "record_quotes"
MOST_VALUES_A_CALL = 40  # the API also limits the size of the compiled grammar, to a figure it does not give

# Not `uri`, which OpenAI rejects, nor `date-time` and `time`, which would make a model invent an offset.
_FORMATS = {"date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def for_record(record: Field, *, many: bool, numbered: bool = False) -> dict[str, Json]:
    """Return the JSON Schema of a reply that gives one record, or `many`."""
    fields = {name: _for_field(child, bare=many) for name, child in record.children.items()}
    if not many:
        return _closed(fields)
    number = {ROW_NUMBER: {"type": "integer"}} if numbered else {}
    quotes = {ROW_QUOTES: {"type": "array", "items": {"type": "string"}}}
    return _closed({ROWS: {"type": "array", "items": _closed(number | quotes | fields)}})


def with_quotes(field: Field, answer: Json, quote_for: Callable[[Field, Json], str]) -> Json:
    """Return a record's answer with a `{value, quote}` in the place of each bare value."""
    if field.kind == "object":
        return answer and {
            name: with_quotes(child, answer[name], quote_for) for name, child in field.children.items()
        }
    if field.kind == "array":
        return [with_quotes(field.item, item, quote_for) for item in as_list(answer)]
    return [
        entry if isinstance(entry, dict) else {"value": entry, "quote": quote_for(field, entry)}
        for entry in as_list(answer)
    ]


def field_groups(record: Field) -> list[Field]:
    """Split a large record into several, each with some of its fields, to be asked for in turn."""
    groups: list[list[Field]] = [[]]
    for child in record.children.values():
        if groups[-1] and sum(field.size for field in groups[-1]) + child.size > MOST_VALUES_A_CALL:
            groups.append([])
        groups[-1].append(child)
    return [record.narrowed(frozenset(field.name for field in group)) for group in groups if group]


def _for_field(field: Field, *, bare: bool) -> dict[str, Json]:
    if field.kind == "object":
        return _closed({name: _for_field(child, bare=bare) for name, child in field.children.items()})
    if field.kind == "array":
        is_single = field.item.kind not in ("object", "array") and not field.item.copied
        item = _for_field(field.item, bare=bare)
        return item if is_single else {"type": "array", "items": item}
    if field.copied:
        return {
            "type": "array",
            "items": _closed({"first": {"type": "integer"}, "last": {"type": "integer"}}),
        }
    if bare and not field.judged:  # any quote would pass for a judgement's, so it names its own
        return {"type": "array", "items": _value(field)}
    return {"type": "array", "items": _closed({"value": _value(field), "quote": {"type": "string"}})}


def _value(field: Field) -> dict[str, Json]:
    if len({type(choice) for choice in field.choices}) > 1:
        return {"enum": field.choices}
    value: dict[str, Json] = {"type": field.kind}
    if field.choices:
        value["enum"] = field.choices
    elif field.kind == "string" and field.definition.get("format") in _FORMATS:
        value["format"] = field.definition["format"]
    return value


def _closed(properties: dict[str, Json]) -> dict[str, Json]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
