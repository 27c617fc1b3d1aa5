"""Show text from the web, and keep it as text, in a terminal and in a spreadsheet."""

from __future__ import annotations

import csv
import inspect
import io
import json
import os
import re
from collections.abc import Callable, Generator, Iterable, Sequence
from difflib import SequenceMatcher
from functools import wraps
from itertools import chain, takewhile
from typing import Any, TypeVar

from collector.errors import UsageError
from collector.values import Json

T = TypeVar("T")

HALF_CHARACTER = "holds half a character, or bytes that are not UTF-8"
_SURROGATE = re.compile("[\ud800-\udfff]")
# C0 and C1 controls start escape sequences, and the bidirectional overrides reorder what is shown.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOCAL_PATH = re.compile(r"^(?:[/~.]|[A-Za-z]:/|file:)|\\|\.(?:gguf|ggml|bin|safetensors|onnx|llamafile)$")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
CELL_UNITS = 32_000  # of UTF-16. Excel's limit is 32,767, and what is past it spills into the next rows.
# A spreadsheet and pandas would both read these as numbers, and lose digits.
_ALTERED_NUMBER = re.compile(r"\s*(?:0\d+(?:\.\d*)?|\d{16,}|\d+\.\d*0|[\d.]+[eE][-+]?\d+|\+[\d.]+)\s*")
# Thai, Chinese and their neighbours put no space between words, so each of their letters counts as one.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\ua4cf] ?|[^ \u0e00-\u0eff\u2e80-\ua4cf]+ ?")
_WORDS_AROUND = 5
_MOST_WORDS_COMPARED = 3000  # the comparison is quadratic


def printable(text: str) -> str:
    """Spell out every character that a terminal would act on, apart from newline and tab."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def has_surrogate(value: object) -> bool:
    """Return whether a text, or one in a list or a dict, holds a code that UTF-8 cannot store."""
    if isinstance(value, dict):
        return has_surrogate([*value, *value.values()])
    if isinstance(value, list | tuple):
        return any(map(has_surrogate, value))
    return isinstance(value, str) and _SURROGATE.search(value) is not None


def taking_whole_text(cls: type[T]) -> type[T]:
    """Decorate a class so that its public methods refuse text that could not be stored, before they start."""

    def checking(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            for name, given in (*(("an argument", each) for each in args), *kwargs.items()):
                for each in given if isinstance(given, list | tuple) else [given]:
                    is_file = isinstance(each, str) and has_surrogate(each) and os.path.lexists(each)
                    if has_surrogate(each) and not is_file:  # a file's name may be any bytes
                        raise UsageError(f"{name} {HALF_CHARACTER}")
            return method(*args, **kwargs)

        return call

    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, checking(member))
    return cls


def spreadsheet_cell(text: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    starts_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if starts_formula and not _PLAIN_NUMBER.fullmatch(text) else text


def as_text(value: Json) -> str:
    """Write a JSON value as text.

    A list has an item a line, or is JSON if its items would not stay apart so.
    """
    if isinstance(value, list) and not any(
        isinstance(each, dict | list | None) or "\n" in str(each) for each in value
    ):
        return "\n".join(map(as_text, value))
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def value_cells(value: Json) -> list[str]:
    """Write a value so that a spreadsheet keeps it: in one cell, or several if it is too long for one."""
    text = printable(as_text(value))
    if not isinstance(value, str | list | dict):
        return [text]
    size = CELL_UNITS if text.isascii() or max(text) <= "\uffff" else CELL_UNITS // 2
    pieces = [text[start : start + size] for start in range(0, len(text), size)] or [""]
    return [
        f"'{each}" if each.startswith("'") or _ALTERED_NUMBER.fullmatch(each) else spreadsheet_cell(each)
        for each in pieces
    ]


def csv_lines(
    names: Sequence[str], widths: Sequence[int], rows: Iterable[Sequence[list[str]]]
) -> Generator[str, None, None]:
    """Yield the lines of a CSV file, header first.

    Each name heads as many columns as its width, and each row has the cells for every name.
    """
    header = [
        [spreadsheet_cell(printable(name + (f" (part {n})" if n > 1 else ""))) for n in range(1, width + 1)]
        for name, width in zip(names, widths, strict=True)
    ]
    out = io.StringIO("\ufeff", newline="")  # the byte order mark tells Excel that this is UTF-8
    out.seek(1)
    writer = csv.writer(out)
    for row in chain([header], rows):
        cells: list[str] = []
        for pieces, width in zip(row, widths, strict=True):
            padded = pieces + [""] * width
            cells += [*padded[: width - 1], "".join(padded[width - 1 :])]  # the last column takes any surplus
        writer.writerow(cells)
        yield out.getvalue()
        out.seek(0)
        out.truncate()


def changed_words(old: str, new: str, width: int = 240) -> tuple[str, str]:
    """Return what differs in each of two texts, with a few words round it. `…` stands for the rest."""
    one, other = (_WORD.findall(" ".join(text.split()) + " ") for text in (old, new))
    shared = sum(takewhile(bool, map(str.__eq__, one, other)))
    start = max(0, shared - _WORDS_AROUND)
    a, b = (words[start : start + _MOST_WORDS_COMPARED] for words in (one, other))
    groups = list(SequenceMatcher(None, a, b).get_grouped_opcodes(_WORDS_AROUND))

    def shown(words: list[str], stretches: list[tuple[int, int]]) -> str:
        stretches = [(start + first, start + last) for first, last in stretches] or [(0, len(words))]
        text = " … ".join("".join(words[first:last]).strip() for first, last in stretches)
        is_cut = stretches[-1][1] < len(words) or len(text) > width
        return ("…" if stretches[0][0] else "") + text[:width] + ("…" if is_cut else "")

    return (
        shown(one, [(group[0][1], group[-1][2]) for group in groups]),
        shown(other, [(group[0][3], group[-1][4]) for group in groups]),
    )


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, as in `1 page` and `1,200 pages`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def without_path(model: str) -> str:
    """Return a model's name without any folders.

    A local model's name can be its file's path, which names the operator. `org/model` is no path.
    """
    return re.split(r"[/\\]", model.rstrip("/\\"))[-1] if _LOCAL_PATH.search(model) else model
