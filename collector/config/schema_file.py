"""Loads a built-in schema by name, or a user's from JSON or YAML."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for

from collector.config.schema_checks import check_record
from collector.config.schema_refs import Expander
from collector.config.yaml_file import YamlFile, load_yaml
from collector.errors import ConfigError
from collector.values import Json, Schema

BUILT_IN = ("article", "document", "product", "post", "image")
_FOLDER = Path(__file__).with_name("schemas")
_TYPES = "string, number, integer, boolean, array, object or null"


def load_schema(source: str | Path) -> Schema:
    """Load and check a schema. The definition that comes back describes one record, and holds no `$ref`."""
    built_in = isinstance(source, str) and source.lower() in BUILT_IN
    path = _FOLDER / f"{str(source).lower()}.yaml" if built_in else Path(source).expanduser()
    if not path.suffix and not path.exists():
        raise ConfigError(path, None, f"no such file, and the built-in schemas are {', '.join(BUILT_IN)}")
    file = load_yaml(path)
    _check_json_schema(file)
    expander = Expander(file)
    definition = _one_record(expander.expand(file.data, ()), expander)
    check_record(definition, expander.error)
    try:
        return schema_of(path.name if path.stem.lower() == "schema" else path.stem, definition)
    except ValueError:
        raise ConfigError(path, None, "JSON has no infinite or not-a-number values") from None


def schema_of(name: str, definition: dict[str, Json]) -> Schema:
    """Return a checked definition with its name and its hash."""
    canonical = json.dumps(definition, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return Schema(name, definition, hashlib.sha256(canonical.encode()).hexdigest())


def _check_json_schema(file: YamlFile) -> None:
    if not isinstance(file.data, dict) or not isinstance(file.data.get("$schema", ""), str):
        raise file.error(["$schema"], "expected a JSON Schema, with `type: object` and `properties`")
    _spell_null(file.data)
    dialect = validator_for(file.data, Draft202012Validator)
    checker = dialect(dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER)
    if error := best_match(checker.iter_errors(file.data)):
        keys = list(error.absolute_path)
        cause = error.message[:200]
        if "type" in keys[-2:] and keys[-2:] != ["properties", "type"]:
            cause = f"{error.instance!r} is not a type; use {_TYPES}"
        elif keys[-2:-1] == ["properties"]:
            cause = "describe a field with a mapping, such as {type: string}"
        elif keys[-1:] == ["required"]:
            cause = "list the required fields beside `properties`, as in `required: [title]`"
        raise file.error(keys, f"{'.'.join(map(str, keys))}: {cause}")


def _spell_null(value: Json) -> None:
    """Restore the type's name in `type: [string, null]`, where YAML reads the bare word as no value."""
    if isinstance(value, dict) and isinstance(value.get("type"), list):
        value["type"] = ["null" if name is None else name for name in value["type"]]
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _spell_null(child)


def _one_record(root: dict[str, Json], expander: Expander) -> dict[str, Json]:
    """Return the schema of one record. An array of objects at the top means `x-records: many`."""
    item = root.get("items")
    if root.get("type") != "array" or not isinstance(item, dict):
        return root
    if limits := sorted(root.keys() & {"minItems", "maxItems", "uniqueItems", "contains"}):
        raise expander.error(root, limits[0], f"`{limits[0]}` cannot apply to a page's separate records")
    rule = {key: value for key, value in root.items() if key.startswith("x-") or key == "$schema"}
    described = " ".join(filter(None, (root.get("description"), item.get("description"))))
    item.update(rule | {"x-records": "many", "description": described})
    return item
