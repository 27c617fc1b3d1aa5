"""Gate 3 of an export: the optional filters, and the word list of one of them."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from collector.config.table_file import Row, numbered, table_rows
from collector.config.text_file import read_decoded
from collector.dataset.columns import Column
from collector.dataset.language import check_languages
from collector.dataset.measures import Measures
from collector.dataset.overlap import RUN_WORDS, HeldOutTexts, hashed_runs
from collector.dataset.rows import DatasetRow
from collector.dataset.selection import SelectedRecords
from collector.dataset.where import RowTest
from collector.errors import ConfigError, UsageError
from collector.options.release import ExportOptions
from collector.page.words import runs_of, words_of
from collector.privacy.masking import mask
from collector.user_code import UserFunction, described

T = TypeVar("T")

_LONGEST_REASON = 100


class RowFilter:
    """The filters that an export's options ask for."""

    def __init__(
        self,
        filters: ExportOptions,
        data: Column,
        labels: Column | None,
        selected: SelectedRecords | None = None,
    ) -> None:
        self._filters, self._selected = filters, selected
        self._languages = tuple(re.split("[-_]", code.strip().lower())[0] for code in filters.languages)
        if self._languages:
            check_languages(self._languages)
        self._listed = WordList(filters.word_list) if filters.word_list else None
        self._tests = _numbered("where", (RowTest(test, data, labels) for test in filters.where))
        self._held_out = _numbered("without", map(HeldOutTexts, filters.without))
        self._functions = _numbered("filter", map(UserFunction.named, filters.filter))

    @property
    def settings(self) -> dict[str, str]:
        """Each filter that is on, and what it asks for."""
        filters = self._filters
        bounds = {"at least": filters.min_words, "at most": filters.max_words}
        stated = {
            "selection": self._selected.setting if self._selected else "",
            "language": ", ".join(self._languages),
            "length": " and ".join(f"{side} {n} words" for side, n in bounds.items() if n is not None),
            "repetition": "" if filters.max_repetition is None else f"at most {filters.max_repetition:g}",
            "word-list": f"none of {len(self._listed)} words and phrases" if self._listed else "",
            **{name: test.text for name, test in self._tests.items()},
            **{name: texts.setting for name, texts in self._held_out.items()},
            **{name: f"{each.name}, SHA-256 {each.sha256}" for name, each in self._functions.items()},
        }
        return {name: setting for name, setting in stated.items() if setting}

    def against(self, row: DatasetRow, measures: Measures) -> tuple[str, str] | None:
        """Return the name of the first filter that excludes a row, and why, or None."""
        filters, language, words = self._filters, row.language, measures.words
        failed = [(name, f"fails {test.text}") for name, test in self._tests.items() if not test.passes(row)]
        if self._selected and not self._selected.holds(row):
            return "selection", "not selected"
        if self._languages and language not in self._languages:
            return "language", f"language {language}"
        if words < (filters.min_words or 0) or (filters.max_words is not None and words > filters.max_words):
            return "length", f"{words} words"
        if filters.max_repetition is not None and measures.repetition > filters.max_repetition:
            return "repetition", f"repetition {measures.repetition:.2f}"
        if self._listed and (found := self._listed.found_in(row.text)):
            return "word-list", f"holds “{found}”"
        return failed[0] if failed else self._overlap(row) or self._users_verdict(row)

    def _overlap(self, row: DatasetRow) -> tuple[str, str] | None:
        if self._held_out:
            runs = hashed_runs(row.text)
            for name, texts in self._held_out.items():
                if texts.shares(runs):  # to quote the words would publish the benchmark
                    return name, f"shares {RUN_WORDS} words with {texts.name}"
        return None

    def _users_verdict(self, row: DatasetRow) -> tuple[str, str] | None:
        for name, function in self._functions.items():
            if why := _why_excluded(function, row):
                return name, why
        return None

    def finish(self) -> list[str]:
        """Raise if the rows have shown a `--where` test to be mistaken, and return notes on the filters."""
        for test in self._tests.values():
            test.check()
        return [note for test in self._tests.values() for note in test.notes] + [
            f"Texts of {each.name} that have under {RUN_WORDS} words, and so were not looked for: "
            f"{each.too_short:,} of {each.texts:,}."
            for each in self._held_out.values()
            if each.too_short
        ]


def _numbered(name: str, filters: Iterable[T]) -> dict[str, T]:
    """Name the filters of an option that repeats: `where`, `where-2` and so on."""
    return {f"{name}-{n}" if n > 1 else name: each for n, each in enumerate(filters, 1)}


def _why_excluded(function: UserFunction, row: DatasetRow) -> str | None:
    """Return why the user's function excludes a row, or None if it keeps it. It gets a copy of the row."""
    failed = f"so nothing was written (record {row.id})"
    try:
        with redirect_stdout(sys.stderr):  # the command's own output may be JSON
            verdict = function.load()(msgspec.json.decode(msgspec.json.encode(row)))
    except (Exception, SystemExit) as error:
        raise UsageError(f"the filter {function.name} raised {described(error)}, {failed}") from error
    # `(False, "why")`, as datatrove's filters answer, would count as true.
    keep, why = verdict if isinstance(verdict, tuple) and len(verdict) == 2 else (verdict, None)
    if not isinstance(keep, bool | np.bool_):
        kind = type(keep).__name__
        raise UsageError(f"the filter {function.name} returned {kind}, not True or False, {failed}")
    return None if keep else mask(str(why or f"fails {function.name}"))[:_LONGEST_REASON]


_LARGEST_LIST = 5_000_000
_LONGEST_ENTRY = 20
_TITLE_ROWS = 5
_HEADING = re.compile(r"(?:word|keyword|term|phrase)s?", re.IGNORECASE)


class WordList:
    """The user's list of words and phrases that exclude a row."""

    def __init__(self, path: Path) -> None:
        self.phrases: set[str] = set()
        self.literals: set[str] = set()  # as words, `a$$` would be `a`, and an emoji nothing
        for line, entry in _entries(path):
            words = words_of(entry)
            if len(words) > _LONGEST_ENTRY:
                raise ConfigError(
                    path, line, f"an entry has at most {_LONGEST_ENTRY} words; write one a line"
                )
            if any(each in "@#*" or unicodedata.category(each)[0] == "S" for each in entry):
                self.literals.add(entry.casefold())
            elif words:
                self.phrases.add(" ".join(words))
        if not len(self):
            raise ConfigError(path, None, "the word list is empty")
        self._lengths = sorted({phrase.count(" ") + 1 for phrase in self.phrases})
        self._literal = re.compile("|".join(map(_whole, sorted(self.literals))))

    def __len__(self) -> int:
        return len(self.phrases) + len(self.literals)

    def found_in(self, text: str) -> str | None:
        words = words_of(text)
        for length in self._lengths:
            if found := self.phrases.intersection(runs_of(words, length)):
                return min(found)
        literal = self._literal.search(text.casefold()) if self.literals else None
        return literal[0] if literal else None


def _whole(literal: str) -> str:
    return r"(?<!\w)" * literal[0].isalnum() + re.escape(literal) + r"(?!\w)" * literal[-1].isalnum()


def _entries(path: Path) -> list[tuple[int, str]]:
    """Return the cells under a heading such as `word`, or else every cell, each with its line."""
    text, guessed = read_decoded(path, _LARGEST_LIST)
    lines = [(number, re.sub(r"^\s*[-*•] | #(?: .*)?$", "", line)) for number, line in numbered(text)]
    separator = max("\t;|,", key=text.count)
    rows = list(table_rows(str(path), iter(lines), separator))
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        column = next((n for n, cell in enumerate(row.cells) if _HEADING.fullmatch(cell)), None)
        if column is not None and (index == 0 or len(row.cells) > 1):
            entries = [(each.line, each.cell(column)) for each in rows[index + 1 :]]
            break
    else:
        if len(rows) > 1 and len(widths := set(map(_width, rows))) == 1 and widths != {1}:
            raise ConfigError(path, rows[0].line, "which column holds the words? Head it `word`")
        entries = [(row.line, cell) for row in rows for cell in row.cells]
    for line, entry in entries:
        if guessed and not entry.isascii():
            raise ConfigError(path, line, "the letters here are uncertain; save the file as UTF-8")
    return entries


def _width(row: Row) -> int:
    return sum(map(bool, row.cells))
