"""YAML or JSON as plain data, with the line on which each value stands."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from collector.config.text_file import read_decoded
from collector.errors import ConfigError
from collector.text import HALF_CHARACTER, has_surrogate
from collector.values import Json

MAX_BYTES = 1_000_000
MAX_DEPTH = 60
MAX_VALUES = 100_000  # with aliases expanded

Keys = tuple[str | int, ...]

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {f"{_TAG}{name}" for name in ("str", "timestamp", "value", "merge")}
_VALUE_TAGS = {f"{_TAG}{name}" for name in ("int", "float", "bool", "null")}
# Copying from a web page or a chat brings code fences and no-break spaces along.
_FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)
_PASTED_SPACE = re.compile(r"^[ \xa0]+|(?<=[\w\"]:)\xa0|(?<=[ \n\xa0]-)\xa0", re.MULTILINE)
_CURLY_QUOTED = re.compile("[“„‘«].*[”“’»]", re.DOTALL)
_FREE_TEXT = {"about", "waive", "borrowed", "description", "x-css", "x-each", "x-json", "x-pattern"}
_HASH_WORD = re.compile(r" #[^\s#]")  # as in `div #main` or `Board #123`
_HINTS = {
    "character '\\t'": "indent with spaces, not tabs",
    "mapping values are not allowed": "check the indentation, and put quotes round text that holds ': '",
    "while scanning an alias": "put quotes round a value that starts with *",
    "undefined alias": "put quotes round a value that starts with *",
    "could not find expected ':'": "write each entry as `key: value`, with a space after the colon",
    "while scanning a quoted scalar": "a quotation mark is not closed",
    "single document": "remove the second ---",
    "while parsing a block": "check the indentation",
    "while parsing a flow": "check the brackets and commas",
}


@dataclass(frozen=True, slots=True)
class YamlFile:
    """A file's data, with the line of each value for error messages."""

    path: Path
    data: Json  # dicts with text keys, lists, text, numbers, booleans and None; dates stay text
    lines: dict[Keys, int]
    spellings: dict[Keys, str]  # numbers and booleans as typed, such as 0042

    def line(self, keys: Iterable[str | int]) -> int | None:
        """Return the line of the value at this path of keys and indexes, or of its nearest parent."""
        path = tuple(keys)
        return next((self.lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self.lines), None)

    def error(self, keys: Iterable[str | int], cause: str) -> ConfigError:
        return ConfigError(self.path, self.line(keys), cause)

    def as_typed(self, keys: Keys, value: Json) -> Json:
        """Return every value as text, so that a version 1.10, an id 12e4 and a choice True stay as typed."""
        if isinstance(value, dict):
            return {name: self.as_typed((*keys, name), each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.as_typed((*keys, n), each) for n, each in enumerate(value)]
        return self.spellings.get(keys, value)

    def entries(self, keys: Keys, value: Json, known: tuple[str, ...]) -> dict[str, Json]:
        """Return a mapping under the `known` spellings of its keys, and refuse any other key."""
        if not isinstance(value, dict):
            raise self.error(keys, f"expected `key: value` entries, such as {', '.join(known)}")
        entries = {}
        for key, each in value.items():
            if (name := re.sub("[ -]", "_", key.lower())) not in known or name in entries:
                raise self.error(
                    (*keys, key), f"`{key}` is unknown or repeated; the keys are {', '.join(known)}"
                )
            entries[name] = each
        return entries

    def text(self, keys: Keys, value: Json) -> str:
        if not isinstance(value, str | None):
            raise self.error(keys, "expected text; put quotes round it")
        return (value or "").strip()


def load_yaml(path: Path | str) -> YamlFile:
    """Read a YAML or JSON file. Raises `ConfigError` with the line of any fault."""
    text, guessed = read_decoded(path, MAX_BYTES)
    text = _FENCE.sub("", text)
    text = _PASTED_SPACE.sub(lambda found: " " * len(found[0]), text)
    if text.lstrip().startswith(("{", "[")):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and has none inside its strings
    reader = _Reader(Path(path), text, guessed)
    try:
        reader.check_depth()
        root = reader.yaml.compose(text)
    except MarkedYAMLError as error:
        raise _syntax_error(path, error) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise ConfigError(path, None, f"not valid YAML: {str(error).partition(chr(10))[0]}") from None
    return YamlFile(
        Path(path), None if root is None else reader.value(root, ()), reader.lines, reader.spellings
    )


def _syntax_error(path: Path | str, error: MarkedYAMLError) -> ConfigError:
    said = " ".join(filter(None, (error.context, error.problem)))
    hint = next((f"; {hint}" for sign, hint in _HINTS.items() if sign in said), "")
    began_earlier = re.search("simple key|quoted scalar", said)
    mark = error.context_mark if began_earlier else error.problem_mark
    return ConfigError(path, mark.line + 1 if mark else None, f"not valid YAML ({said}){hint}")


class _Reader:
    def __init__(self, path: Path, text: str, guessed: bool) -> None:
        self.path, self.text, self.guessed = path, text, guessed
        self.yaml = YAML(typ="safe", pure=True)
        self.yaml.composer.warn_double_anchors = False  # YAML allows them
        self.lines: dict[Keys, int] = {}
        self.spellings: dict[Keys, str] = {}
        self.values = 0

    def check_depth(self) -> None:
        """Refuse deep nesting. Composing recurses, so depth is measured on the flat stream of events."""
        depth = 0
        for event in YAML(typ="safe", pure=True).parse(self.text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ConfigError(self.path, event.start_mark.line + 1, f"nested more than {MAX_DEPTH} deep")

    def value(self, node: Node, keys: Keys) -> Json:
        self.values += 1
        if self.values > MAX_VALUES or len(keys) > MAX_DEPTH:
            raise self.error(node, f"over {MAX_VALUES:,} values or {MAX_DEPTH} levels, with aliases expanded")
        if isinstance(node, ScalarNode):
            self.check_text(node, keys)
            scalar = self.scalar(node)
            if isinstance(scalar, int | float):
                self.spellings[keys] = node.value
            return scalar
        if isinstance(node, MappingNode):
            return self.mapping(node, keys)
        self.lines.update({(*keys, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
        return [self.value(item, (*keys, n)) for n, item in enumerate(node.value)]

    def check_text(self, node: ScalarNode, keys: Keys) -> None:
        """Refuse what is valid YAML, but probably not what was meant."""
        if self.guessed and not node.value.isascii():
            raise self.error(node, "the letters here are uncertain; save the file as UTF-8")
        if node.style is not None:
            return
        if _CURLY_QUOTED.fullmatch(node.value):
            raise self.error(node, 'curly quotes would be part of the value; use straight ones: "..."')
        is_free_text = keys and {keys[0], keys[-1]} & _FREE_TEXT
        if node.value and is_free_text and _HASH_WORD.match(self.text, node.end_mark.index):
            raise self.error(node, "# would cut this text short; put quotes round it, or a space after the #")

    def scalar(self, node: ScalarNode) -> Json:
        if str(node.tag) in _TEXT_TAGS:
            text = json.loads(json.dumps(node.value))  # joins the escaped surrogate pairs of JSON
            if has_surrogate(text):
                raise self.error(node, f"this text {HALF_CHARACTER}")
            return text
        if str(node.tag) not in _VALUE_TAGS:
            raise self.error(node, f"the tag {node.tag} is not supported; put quotes round the value")
        try:
            return self.yaml.constructor.construct_object(node)
        except (ValueError, LookupError):
            raise self.error(node, f"cannot read {node.value[:40]!r}; put quotes round it") from None

    def mapping(self, node: MappingNode, keys: Keys) -> dict[str, Json]:
        own: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self.error(key, "a key must be plain text")
            if str(key.tag) == f"{_TAG}merge":
                merged = self.merge(value, keys) | merged
                continue
            self.check_text(key, ())
            if node.flow_style and value.value == "" and value.style is None:
                cause = f"`{key.value}` has no value; within {{ }}, put quotes round what holds a comma"
                raise self.error(key, cause)
            here = (*keys, key.value)
            if key.value in own:
                raise self.error(key, f"`{key.value}` is already set on line {self.lines[here]}; keep one")
            self.lines[here] = key.start_mark.line + 1
            own[key.value] = self.value(value, here)
        return merged | own

    def merge(self, node: Node, keys: Keys) -> dict[str, Json]:
        value = self.value(node, (*keys, "<<"))
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, dict) for part in parts):
            raise self.error(node, "`<<` takes a mapping or a list of mappings")
        return {key: item for part in reversed(parts) for key, item in part.items()}

    def error(self, node: Node, cause: str) -> ConfigError:
        return ConfigError(self.path, node.start_mark.line + 1, cause)
