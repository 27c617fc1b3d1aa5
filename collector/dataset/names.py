"""Mask people's names in finished rows, for `--mask-names`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from collector.dataset.columns import Column
from collector.dataset.counts import ExportCounts
from collector.dataset.language import check_languages
from collector.dataset.markdown import tallied
from collector.dataset.rights import UNKNOWN
from collector.dataset.rows import DatasetRow, Quote
from collector.dataset.source import JobSelection
from collector.errors import OptionError, UnreadablePage
from collector.llm.pretrained.bert import in_workers
from collector.llm.pretrained.names import UNREAD_LANGUAGE, FoundNames, NameFinder
from collector.options.release import ExportOptions
from collector.privacy.masking import Detail, replace_details
from collector.tasks import wait
from collector.values import OnProgress, Progress
from collector.workspace.workers import Workers

_PATH = re.compile(r"(https?://[^\s/?#]+|(?<!\S)(?=/))[/?#]\S*[^\s.,;:)`]")
_NO_TEXT = ("date", "date-time", "time")


def name_finder(options: ExportOptions, source: JobSelection) -> NameFinder | None:
    """Return the models that find names, if the caller or any job's policy asks for masking."""
    if not (options.mask_names or any(part.policy.mask_names_from != "never" for part in source.parts)):
        return None
    if options.keep_personal:
        asker = "`mask_names`" if options.mask_names else "the policy's `mask_names_from`"
        raise OptionError(f"`keep_personal` contradicts {asker}")
    finder = NameFinder.installed()
    check_languages()
    return finder


def names_statement(finder: NameFinder | None) -> str:
    """Return the datasheet's sentence on names."""
    if finder is None:
        return "**People's names remain in the text:** `--mask-names` was not used."
    models = " and ".join(f"{model} ({language})" for language, model in finder.models.items())
    return (
        f"Names in the text were replaced by `[NAME]`, as found by {models}. Rows in other languages were "
        "dropped. The models miss some names, above all in lower case, so the rows are not anonymous."
    )


def names_notes(finder: NameFinder | None, counts: ExportCounts) -> Iterator[str]:
    if finder and counts.unread:
        yield (
            f"Rows dropped because names can be masked only in {' and '.join(finder.models)}: "
            f"{counts.unread.total():,} ({tallied(counts.unread)})."
            + (" `collector download names` gets the other model." if {"en", "de"} & {*counts.unread} else "")
        )


def without_paths(text: str) -> str:
    """Cut the paths out of a text's URLs, and bare ones such as a robots.txt rule has.

    A path may hold a name.
    """
    return _PATH.sub(r"\1/…", text)


class NameMasking:
    """Masks the names in an export's rows, a batch at a time."""

    def __init__(
        self, finder: NameFinder, workers: Workers, data: Column, counts: ExportCounts, total: int
    ) -> None:
        self._find, self._workers = partial(_names_or_language, finder), workers
        self._data, self._counts, self._total = data, counts, total

    def mask(self, rows: Sequence[DatasetRow], report: OnProgress) -> list[bool]:
        """Mask these rows in place, and return for each whether it stays.

        A row that no model can read is counted as dropped.
        """
        texts, done = list(map(self._texts, rows)), self._counts.records - len(rows)

        def advance() -> None:
            nonlocal done
            report(Progress("Masking names in records", done := done + 1, self._total))

        results = wait(in_workers(self._workers, self._find, texts, advance))
        for row, result in zip(rows, results, strict=True):
            if isinstance(result, str):  # its URL may hold a name that nothing has looked for
                self._counts.drop("personal-details", UNREAD_LANGUAGE, row.id, row.site, f"language {result}")
                self._counts.unread[result] += 1
            else:
                self._apply(row, result)
        return [not isinstance(result, str) for result in results]

    def _texts(self, row: DatasetRow) -> list[str]:
        values = (value for _, column, value in self._data.leaves(row.data) if _is_free_text(column))
        return [*values, *(each.quote for each in row.evidence), row.url]

    def _apply(self, row: DatasetRow, names: FoundNames) -> None:
        """Put placeholders for the names found, which come in the order of `_texts`."""
        details, found = iter(names.details), list[tuple[str, Detail]]()

        def masked(column: Column, path: str, text: str) -> str:
            if not _is_free_text(column):
                return text
            own = next(details)
            found.extend((path, detail) for detail in own)
            return replace_details(text, own)

        row.data = self._data.mapped(row.data, masked)
        row.evidence = [
            Quote(q.field, replace_details(q.quote, next(details)), q.method) for q in row.evidence
        ]
        row.url = masked(Column("url"), "url", row.url)
        if row.language != UNKNOWN:  # that was a guess from its first lines alone
            row.language = names.language
        self._counts.mask(row.id, found)


def _names_or_language(finder: NameFinder, texts: list[str]) -> FoundNames | str:
    try:
        return finder.find(texts)
    except UnreadablePage as unread:
        return unread.detail


def _is_free_text(column: Column) -> bool:
    return column.kind == "string" and not (column.choices or column.personal or column.format in _NO_TEXT)
