import json
import re
from importlib.resources import files

import pytest

from collector.config.schema_file import BUILT_IN, load_schema
from collector.errors import ConfigError
from collector.extract.fields import Field, Rule
from collector.extract.reply_schema import for_record

STARTER = files("collector.config") / "schemas" / "starter.yaml"


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "schema.yaml").write_text(text if isinstance(text, str) else json.dumps(text))
        return load_schema(tmp_path / "schema.yaml")

    return from_text


def test_the_bundled_schemas_load_and_so_does_the_starter_with_its_comments_taken_up(load):
    assert [list(load_schema(name).definition["properties"]) for name in BUILT_IN] == [
        ["title", "author", "date", "text"],
        ["title", "markdown"],
        ["name", "price", "currency", "sku", "brand", "availability"],
        ["thread", "author", "date", "text", "quoted", "link"],
        ["caption", "width", "height", "format", "page"],
    ]
    assert list(load_schema(STARTER).definition["properties"]) == ["title", "date", "text"]
    taken_up = re.sub(r"(?m)^( *)# (?= *[a-z-]+:)", r"\1", STARTER.read_text())
    assert "companies" in load(taken_up).definition["properties"]


def test_json_and_yaml_give_the_same_hash(load):
    as_json = load({"properties": {"a": {"type": ["string", "null"]}}, "type": "object"})
    assert load("type: object\nproperties:\n  a: {type: [string, null]}\n").sha256 == as_json.sha256


def test_a_generated_schema_is_spelt_out_and_needs_no_union_or_optional_on_the_wire(load):
    person = {"type": "object", "properties": {"name": {"type": "string", "maxLength": 9}}}
    fields = {
        "owner": {"anyOf": [{"$ref": "#/definitions/Person"}, {"type": "null"}], "description": "Who"},
        "crew": {"type": "array", "items": {"allOf": [{"$ref": "#/definitions/Person"}]}},
        "rig": {"oneOf": [{"const": "sloop"}, {"const": "ketch"}]},
        "size": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "number"}, {"type": "null"}]},
    }
    root = Field.root(load({"type": "object", "properties": fields, "definitions": {"Person": person}}))
    owner, crew, rig, size = root.children.values()
    assert (owner.kind, owner.nullable, list(owner.children)) == ("object", True, ["name"])
    assert not crew.item.children["name"].validator.is_valid("far too long a name")
    assert (rig.choices, size.kind) == (["sloop", "ketch"], "number")

    def check(wire):
        assert wire.keys() <= {"type", "enum", "items", "properties", "required", "additionalProperties"}
        if wire["type"] == "object":
            assert wire["required"] == list(wire["properties"]) and wire["additionalProperties"] is False
        for part in [*wire.get("properties", {}).values(), *filter(None, [wire.get("items")])]:
            check(part)

    check(for_record(root, many=True))


def test_an_array_at_the_top_means_many_records(load):
    schema = load({"type": "array", "x-urls": "/a/*", "items": {"properties": {"a": {"type": "string"}}}})
    rule = Rule.of(schema)
    assert (rule.many, rule.sponsored) == (True, "separate")
    assert [rule.covers(f"https://quay.example/{folder}/1") for folder in "ab"] == [True, False]


@pytest.mark.parametrize(
    ("field", "says"),
    [
        ("{type: text}", "'text' is not a type"),
        ("string", "describe a field with a mapping"),
        ("{type: string, required: true}", "list the required fields"),
        ("{$ref: 'https://schemas.example/a.json'}", "never fetched"),
        ("{$ref: '#/$defs/missing'}", "points to no schema"),
        ("{type: array, items: {$ref: '#'}}", "recursive"),
        ("{type: object}", "`b` has free keys"),
        ("{anyOf: [{type: string}, {type: array}]}", "choice of shapes"),
        ("{type: array, prefixItems: [{type: string}]}", "tuple"),
        ("{x-css: 'p >'}", "not a usable CSS selector"),
        ("{x-pattern: '(a'}", "not a regular expression"),
        ("{x-derive: true}", "did you mean `x-derived`"),
        ("{css: p}", "did you mean `x-css`"),
        ("{descripton: The boat}", "did you mean `description`"),
        ("{x-sponsored: omit}", "belongs at the top"),
        ("{type: number, x-blocks: true}", "must be a string"),
    ],
)
def test_a_bad_field_is_named_with_its_line(load, field, says):
    with pytest.raises(ConfigError, match=says) as raised:
        load(f"type: object\nproperties:\n  a: {{type: string}}\n  b: {field}\n")
    assert raised.value.line == 4


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "expected a JSON Schema"),
        ("name: {type: string}", "needs `type: object`"),
        ("properties: {a: {}}\nx-sponsored: drop", "line 2: `x-sponsored` must be separate or omit"),
        ("properties: {a: {}}\nx-urls: news", "line 2: `x-urls` must list patterns"),
        ("properties: {a: {}}\nrequired: [b]", "line 2: `b` is required"),
    ],
)
def test_a_bad_schema_is_refused(load, text, says):
    with pytest.raises(ConfigError, match=says):
        load(text)


def test_references_that_multiply_are_refused(load):
    levels = {
        f"n{n}": {"properties": {name: {"$ref": f"#/$defs/n{n + 1}"} for name in "ab"}} for n in range(16)
    }
    with pytest.raises(ConfigError, match="over 5,000 parts"):
        load({"$ref": "#/$defs/n0", "$defs": levels | {"n16": {"type": "string"}}})


def test_an_unknown_name_lists_the_built_in_schemas():
    with pytest.raises(ConfigError, match="article, document, product"):
        load_schema("articles")


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("{type: string, description: The headline, in full}", "holds a comma"),
        ("\n    x-css: div #main", "cut this text short"),
        ("\n    x-pattern: “[0-9]+”", "curly quotes"),
        ("{x-pattern: '£([0-9]+) à côté'}", "UTF-8"),
    ],
)
def test_a_rule_that_would_be_misread_is_refused(tmp_path, field, cause):
    file = tmp_path / "schema.yaml"
    file.write_text(f"properties:\n  price: {field}\n", "cp1252" if cause == "UTF-8" else "utf-8")
    with pytest.raises(ConfigError, match=cause):
        load_schema(file)
