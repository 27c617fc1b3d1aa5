"""Cut a stylesheet into its rules and declarations.

tinycss2 takes a millisecond a kilobyte, and pages carry hundreds of kilobytes. So a sheet is first cut into
rules, and it is left only the declarations that can matter and are not plainly written.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

import tinycss2

from collector.errors import UnreadablePage

Declarations = dict[str, str]

_SCREEN_PIXELS = 1280
LONGEST_SELECTOR = 500
_LONGEST_CACHED = 2000
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|\\."""
_LITERAL = rf"""{_STRING}|\((?<=[uU][rR][lL]\()[^"'()]*+\)"""
# Text up to a brace. Where a block follows that is nothing but plain declarations, that too.
_UP_TO_BRACE = re.compile(
    rf"""((?:[^{{}}"'\\/(]++|{_LITERAL}|/\*.*?(?:\*/|\Z)|[/(\\])*+)"""
    r"""(?:\{((?:[^{}"'\\/(<>]++|\((?<![lL]\())++)(?=\}))?([{}]|\Z)""",
    re.S,
)
_COMMENT = re.compile(rf"({_LITERAL})|/\*.*?(?:\*/|\Z)|<!--|-->", re.S | re.I)
_STATEMENTS = re.compile(rf"""(?:(?:[^;"'\\]++|{_STRING})*+;)*+""", re.S)
_WIDTH = re.compile(r"\(\s*(min-width\s*:|max-width\s*:|width\s*[<>]=?)\s*(\d+(?:\.\d+)?)(px|r?em)\s*\)")
_NAME = r"(?:[\w-]|[^\x00-\x7f]|\\[0-9a-fA-F]{1,6} ?|\\.)++"
# Most declarations have no string, comment, escape or block, and mean what they say.
_PLAIN_DECLARATION = re.compile(
    r"\s*+(?:(-{0,2}[a-z][\w-]*+)\s*+:((?:[\w .,#%/+-]++|(?<!url)\([\w .,%-]*+\))*+)(!important)?\s*+)?",
    re.ASCII,
)
_SELECTOR_TOKEN = re.compile(rf"[.#\[]?{_NAME}|:+{_NAME}|{_STRING}|\s+|.", re.S)


def declarations(style: str) -> Declarations:
    """Parse a style into lower-case properties and values, keeping " !important" after a value.

    The result is cached, so do not change it.
    """
    return _cached_declarations(style) if len(style) < _LONGEST_CACHED else _declarations(style)


def _declarations(style: str) -> Declarations:
    plain = [_PLAIN_DECLARATION.fullmatch(each) for each in style.lower().split(";")]
    found: Declarations = {}
    parsed = (each.groups() for each in plain if each) if all(plain) else _parsed(style)
    for name, value, important in parsed:
        if name and (important or "!" not in found.get(name, "")):
            found[name] = f"{value.strip()} !important" if important else value.strip()
    return found


def _parsed(style: str) -> Iterator[tuple[str, str, bool]]:
    try:
        for each in tinycss2.parse_blocks_contents(style, skip_comments=True, skip_whitespace=True):
            if each.type == "declaration":
                yield each.lower_name, tinycss2.serialize(each.value).lower(), each.important
    except RecursionError:
        raise UnreadablePage("too-complex", "its styles are nested too deeply") from None


_cached_declarations = lru_cache(maxsize=4096)(_declarations)


@lru_cache(maxsize=1024)
def on_screen(media: str) -> bool:
    """Return whether a media query holds in an ordinary desktop window."""
    return any(_holds(query) for query in media.lower().split(","))


def _holds(query: str) -> bool:
    for bound, number, unit in _WIDTH.findall(query):
        pixels = float(number) * (1 if unit == "px" else 16)
        is_minimum = "min" in bound or ">" in bound
        if pixels > _SCREEN_PIXELS if is_minimum else pixels < _SCREEN_PIXELS:
            return False
    return set(_WIDTH.sub(" ", query.replace("not print", "")).split()) <= {"only", "screen", "all", "and"}


def rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Yield the selectors and declarations of each rule that is in force on a screen."""
    selectors: list[str] = []
    in_force = [True]
    for text, block, brace in _UP_TO_BRACE.findall(sheet):
        if "/*" in text or "-->" in text or "<!--" in text:
            text = _COMMENT.sub(r"\1", text)
        if block and not (selectors or ";" in text or "@" in text):  # as most are
            yield text.strip(), block
            continue
        if block or brace == "{":
            end = statements.end() if ";" in text and (statements := _STATEMENTS.match(text)) else 0
            before, prelude = text[:end].strip(), text[end:].strip()
            if before and selectors and in_force[-1] and not selectors[-1].startswith("@"):
                yield selectors[-1], before  # the declarations that precede a nested rule
            if prelude.startswith("@"):
                applies = prelude.startswith(("@layer", "@supports")) or (
                    prelude.startswith("@media") and on_screen(prelude[6:])
                )
            elif selectors and not selectors[-1].startswith("@"):
                applies = len(selectors[-1]) + len(prelude) < LONGEST_SELECTOR
                prelude = _nested(prelude, selectors[-1]) if applies else ""
            else:
                applies = True
            selectors.append(prelude)
            in_force.append(applies and in_force[-1])
            text = block
        if selectors and brace != "{":
            prelude = selectors.pop()
            if in_force.pop() and not prelude.startswith("@"):
                yield prelude, text


def _nested(selectors: str, outer: str) -> str:
    """Return a nested rule's selectors, written out in full."""
    inner = (selector if "&" in selector else f"& {selector}" for selector, _ in alternatives(selectors))
    return ",".join(inner).replace("&", f":is({outer})" if "," in outer else outer)


def alternatives(selectors: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each selector of a list, with the tokens that lie outside its brackets."""
    start = at = depth = 0
    outer: list[str] = []
    for token in _SELECTOR_TOKEN.findall(selectors):
        at += len(token)
        if token == "," and not depth:
            yield selectors[start : at - 1].strip(), outer
            start, outer = at, []
        elif not depth:
            outer.append(token)
        if token[0] in "([":
            depth += 1
        elif token in ")]":
            depth -= 1
    yield selectors[start:].strip(), outer
