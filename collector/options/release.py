"""The options of the commands that make a dataset, or keep something out of it."""

from __future__ import annotations

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from collector.errors import OptionError
from collector.options.base import File, LoadedPolicy, Names, Options, Texts, listed, names, option
from collector.options.selection import RecordQuery

FormatName = Literal[
    "jsonl", "parquet", "csv", "markdown", "text", "imagefolder", "webdataset"
]  # `dataset/formats.py` has a writer for each


def _shares(given: Any) -> tuple[float, ...]:
    parts = [each.strip(" %") for each in re.split("[/,:]", given)] if isinstance(given, str) else given
    try:
        shares = tuple(map(float, parts))
    except (ValueError, TypeError):
        shares = ()
    if len(shares) != 3 or not all(0 <= each < math.inf for each in shares) or not sum(shares):
        raise ValueError("takes the shares of train, validation and test, such as 80/10/10")
    return shares


Formats = Annotated[tuple[FormatName, ...], BeforeValidator(lambda given: [*map(str.lower, names(given))])]
Files = Annotated[tuple[File, ...], BeforeValidator(listed)]
Shares = Annotated[tuple[float, ...], BeforeValidator(_shares, json_schema_input_type=str | list[float])]


class ExportOptions(RecordQuery):
    jobs: Names = ()  # none means the latest, and `all` every one with records
    formats: Formats = option(
        (),
        "jsonl, parquet, csv, markdown, text, imagefolder or webdataset. Default: the first two.",
        "F",
        flags=("--format",),
    )
    shard_rows: int | None = option(None, "The most rows in a file.", "N", ge=1)
    resize: int | None = option(None, "The most pixels on a picture's longer side.", "N", ge=1, le=65_500)
    policy: LoadedPolicy | None = option(
        None, "Apply this policy's purpose, licences and `about` instead.", "P", local=True
    )
    recheck: bool = option(False, "Read the sites' rule files again first.", local=True)
    keep_personal: bool = option(False, "Leave personal details in. Keys are still masked.", local=True)
    mask_names: bool = option(False, "Mask people's names. It needs `collector download names`.")
    keep_listings: bool = option(False, "Keep pages that only list other pages.")
    all_versions: bool = option(
        False, "Keep earlier versions of pages, and pages that have gone.", local=True
    )
    languages: Names = option(
        (), "Keep only these languages, such as en,de.", "CODE,...", flags=("--language",)
    )
    min_words: int | None = option(None, "Drop shorter rows.", "N", ge=0)
    max_words: int | None = option(None, "Drop longer rows.", "N", ge=0)
    max_repetition: float | None = option(
        None, "Drop rows that repeat themselves more, such as 0.3.", "SHARE", ge=0, le=1
    )
    word_list: File | None = option(None, "Drop rows that hold any of these words or phrases.", "FILE")
    where: Texts = option((), "Keep rows that pass, such as kind=forum or 'quality>=3'.", "TEST")
    without: Files = option(
        (), "Drop rows that share 13 words in a row with a text of this file, such as a benchmark.", "FILE"
    )
    filter: Texts = option(
        (), "Keep the rows for which your function returns True.", "MODULE:FUNCTION", local=True
    )
    diagnose: Names = option((), "Put the findings of `diagnose` in the datasheet.", "FIELD", local=True)
    keep_near_duplicates: bool = option(False, "Drop only exact copies.")
    split_by: str | None = option(None, "site (the default, if it can), time, or any field.", "GROUP")
    split: Shares = option("80/10/10", "Shares of train, validation and test.", "A/B/C")
    seed: int = option(0, "Another seed gives other splits.", "N")
    parquet: bool | None = option(None, "Add Parquet to the formats, or leave it out.", local=True)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.max_words is not None and self.max_words < (self.min_words or 0):
            raise OptionError("`min_words` cannot be above `max_words`")
        if "parquet" in self.formats and self.parquet is False:
            raise OptionError("`parquet=False` contradicts `formats` parquet")
        return self


class WithdrawOptions(Options):
    """The options of `withdraw` and `preview_withdrawal`."""

    target: str | None = None  # a site, a page or a prefix
    person: str | None = option(None, "Drop this person's records, and mask their name.", "NAME")
    reason: str | None = option(None, "Why. It stays in the ledger for good.", "TEXT")
    erase: bool = option(False, "Also remove its bodies, records and model calls.")
    with_copies: bool = option(False, "Take the other pages that hold its passages too, on any site.")

    @model_validator(mode="after")
    def _name_one_thing(self) -> Self:
        if (self.target is None) == (self.person is None):
            raise OptionError("name a site or a page, or else a person with `person`")
        if self.with_copies and self.person is not None:
            raise OptionError("`with_copies` is for a page, and cannot go with `person`")
        return self


class DownloadOptions(Options):
    languages: Names = option((), "Only for these. Names has en and de.", "CODE,...", flags=("--language",))
    source: File | None = option(
        None, "Take the publisher's files from this folder instead.", "DIR", flags=("--from",)
    )
