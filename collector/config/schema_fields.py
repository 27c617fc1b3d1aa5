"""Reads a field's definition: the kind of value that it holds, and its CSS selectors and JSONPaths."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cssselect import HTMLTranslator, SelectorError, parse
from cssselect.parser import FunctionalPseudoElement
from jsonschema import FormatChecker
from jsonschema.protocols import Validator
from lxml import etree

from collector.page.locales.times import is_iso_moment, is_iso_time
from collector.values import Json

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

SELECTING_KEYS = frozenset({"x-css", "x-pattern", "x-json", "x-each"})
_KINDS = ("object", "array", "string", "number", "integer", "boolean")  # of several, the first is asked for
_KIND_OF = {str: "string", float: "number", int: "integer", bool: "boolean"}


def type_names(schema: dict[str, Json]) -> list[str]:
    """Return the types that a schema states, or else those that its other keys imply."""
    if stated := schema.get("type"):
        return [stated] if isinstance(stated, str) else list(stated)
    if "properties" in schema or "items" in schema:
        return ["object" if "properties" in schema else "array"]
    return []


def choices_of(definition: dict[str, Json]) -> list[Json]:
    """Return the values other than null that a field's `enum` or `const` allows."""
    return [choice for choice in definition.get("enum", [definition.get("const")]) if choice is not None]


def field_kind(definition: dict[str, Json]) -> str:
    """Return the one JSON type that a field holds, on which extraction and export must agree."""
    names = [_KIND_OF[type(choice)] for choice in choices_of(definition)] or type_names(definition)
    return next((kind for kind in _KINDS if kind in names), "string")


def field_validator(dialect: type[Validator], definition: dict[str, Json]) -> Validator:
    """Return the validator of a field's values.

    JSON Schema requires an offset in a `date-time` or a `time`. Here it is optional, as pages omit it.
    """
    formats = FormatChecker(())
    formats.checkers.update(dialect.FORMAT_CHECKER.checkers)
    formats.checks("date-time")(lambda value: not isinstance(value, str) or is_iso_moment(value))
    formats.checks("time")(lambda value: not isinstance(value, str) or is_iso_time(value))
    return dialect(definition, format_checker=formats)


def is_json_path(selector: object) -> bool:
    return isinstance(selector, str) and selector.startswith("$")


@lru_cache(maxsize=256)
def compile_css(css: str) -> list[tuple[Any, str | None]]:
    """Return each alternative's XPath and the attribute that it asks for. Raises `ValueError`."""
    compiled = []
    is_relative = css.strip().startswith((">", "+", "~", "::"))
    try:
        for selector in parse(f":scope{css.strip()}" if is_relative else css):
            pseudo, attribute = selector.pseudo_element, None
            if isinstance(pseudo, FunctionalPseudoElement) and pseudo.name == "attr" and pseudo.arguments:
                attribute = "".join(str(token.value) for token in pseudo.arguments).strip()
            elif pseudo:
                raise ValueError("a selector gives its element's text, and may end only in ::attr(name)")
            xpath = etree.XPath(HTMLTranslator().selector_to_xpath(selector))
            compiled.append((xpath, attribute))
        for xpath, _ in compiled:  # a namespace prefix fails only when it is used
            xpath(etree.Element("html"))
    except (SelectorError, etree.XPathError) as error:
        raise ValueError(str(error)) from None
    return compiled


@lru_cache(maxsize=256)
def compile_path(path: str) -> JSONPath | CompoundJSONPath:
    """Compile a JSONPath of RFC 9535, without the library's extensions. Raises `ValueError`."""
    import jsonpath  # slow to import, and seldom needed

    try:
        return jsonpath.JSONPathEnvironment(strict=True).compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(error.message) from None
