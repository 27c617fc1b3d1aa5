"""Compiling a schema's CSS selectors and JSONPaths, to check them and to run them alike."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cssselect import HTMLTranslator, SelectorError, parse
from cssselect.parser import FunctionalPseudoElement
from lxml import etree

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

SELECTING_KEYS = frozenset({"x-css", "x-pattern", "x-json", "x-each"})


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
