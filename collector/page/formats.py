"""Convert Markdown, plain text and JSON to HTML, so that one reader makes every format's blocks."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from collector.errors import UnreadablePage
from collector.values import Json

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_DEEPEST_MARKDOWN = 60
_LONGEST_PATH = 200
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:\w[\w-]*:.*\n|[ \t#-].*\n|\n){1,200}?)---[ \t]*(?:\n|\Z)")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_SETTING = re.compile(r"^([\w-]+):(.*(?:\n[ \t-].*)*)", re.M)


def meta_tag(name: str, content: str) -> str:
    return f'<meta name="{escape(name)}" content="{escape(content)}">'


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # slow to import, and seldom needed

    return MarkdownIt("commonmark", {"maxNesting": _DEEPEST_MARKDOWN}).enable(["table", "strikethrough"])


def markdown_as_html(text: str) -> str:
    """Render Markdown as HTML, with its front matter as meta tags."""
    text, head = re.sub(r"\r\n?", "\n", text), ""
    front = _FRONT_MATTER.match(text)
    if front and (settings := _SETTING.findall(front[1])):
        text = text[front.end() :]
        for name, lines in settings:
            for value in re.split(r"\n\s*- ", lines):
                head += meta_tag(name, value.strip().lstrip(">|").strip("\"'[]"))
    environment: dict[str, Json] = {}
    tokens = _parser().parse(text, environment)
    # The parser skips whatever lies deeper than its limit, and says nothing.
    if any(token.level >= _DEEPEST_MARKDOWN - 1 for token in tokens):
        raise UnreadablePage("too-deep", f"Markdown nested more than {_DEEPEST_MARKDOWN} levels")
    # `[//]: # (words)` is how Markdown writes a comment.
    definitions = [*environment.get("references", {}).values(), *environment.get("duplicate_refs", [])]
    comments = "".join(f"<!-- {escape(link['title'], quote=False)} -->" for link in definitions)
    whole = list(_with_surplus_cells(tokens, text.split("\n")))
    return f"{head}<body>{comments}{_parser().renderer.render(whole, _parser().options, environment)}"


def _with_surplus_cells(tokens: list[Token], lines: list[str]) -> Iterator[Token]:
    """Put back the cells that the parser drops from a row that is longer than its header."""
    cells: list[str] = []
    kept = 0
    for token in tokens:
        if token.type == "tr_open" and token.map:
            cells, kept = _CELL_BORDER.split(lines[token.map[0]].lstrip("> \t").strip().removeprefix("|")), 0
        elif token.type in ("td_open", "th_open"):
            kept += 1
        elif token.type == "tr_close" and "".join(cells[kept:]).strip():
            surplus = cells[kept:] if cells[-1] else cells[kept:-1]
            html = "".join(f"<td>{_parser().renderInline(cell)}</td>" for cell in surplus)
            yield token.copy(type="html_block", tag="", nesting=0, content=html)
        yield token


def text_as_html(text: str) -> str:
    paragraphs = re.split(r"\n[^\S\n]*\n", text)
    return "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)


def json_as_html(text: str) -> str:
    """Write one paragraph for each value, after its path: `offers[0].price: 19.90`."""
    try:
        # Pairs, not a dict, so that a repeated key loses nothing; numbers keep their spelling.
        data = json.loads(text, object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str)
        return "".join(f"<p>{escape(line)}</p>" for line in _leaves("", data))
    except RecursionError:
        raise UnreadablePage("too-deep", "JSON nested too deeply") from None
    except ValueError as error:
        raise UnreadablePage("bad-json", str(error)) from None


def _leaves(path: str, value: Json) -> Iterator[str]:
    if len(path) > _LONGEST_PATH:
        path = "…" + path[-_LONGEST_PATH:]
    if isinstance(value, tuple) and value:
        for key, inner in value:
            yield from _leaves(f"{path}.{key}" if path else key, inner)
    elif isinstance(value, list) and value:
        for index, inner in enumerate(value):
            yield from _leaves(f"{path}[{index}]", inner)
    else:
        shown = value if isinstance(value, str) else "{}" if value == () else json.dumps(value)
        yield f"{path}: {shown}" if path else shown
