"""The options of the commands that ask sites for pages."""

from __future__ import annotations

import calendar
import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from collector.errors import OptionError
from collector.options.base import Names, PolicyOptions, Texts, option
from collector.options.extract import ExtractionOptions, ResumeOptions


def _link_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    from collector.urls.patterns import is_url_pattern  # slow to import

    for each in patterns:
        if not (is_url_pattern(each) and each.isprintable()):
            raise ValueError(
                f"takes a pattern that starts with /, * or http, such as '/news/*', not {each!r}"
            )
    return patterns


def _last_day(given: object) -> str:
    """Return the last day of a year, a month or a day, as YYYY-MM-DD."""
    found = re.fullmatch(r"(\d{4})(?:-?(\d\d)(?:-?(\d\d))?)?", str(given).strip())
    try:
        if found:
            year, month = int(found[1]), int(found[2] or 12)
            return date(year, month, int(found[3] or calendar.monthrange(year, month)[1])).isoformat()
    except ValueError:
        pass
    raise ValueError(f"takes a date such as 2024, 2024-05 or 2024-05-31, not {given!r}")


Day = Annotated[str, BeforeValidator(_last_day)]
LinkPatterns = Annotated[Texts, AfterValidator(_link_patterns)]


class FetchOptions(PolicyOptions):
    """The options of `dry_run`: under which policy to ask, and as whom."""

    identities: Names = option((), "The policy's identities to fetch as.", "ID,...", flags=("--as",))


class _LinkOptions(FetchOptions):
    depth: int = option(0, "How many links to follow from a seed.", "N", ge=0)
    sitemaps: bool = option(False, "Add the sitemaps that robots.txt names.")
    follow: LinkPatterns = option((), "Follow only links like this, such as '/news/*'.", "PATTERN")
    skip: LinkPatterns = option((), "Follow no link like this.", "PATTERN")
    paginate: bool = option(False, "Go through a list, a feed or an API to its end, whatever the depth.")


class RunOptions(ExtractionOptions, _LinkOptions):
    """The options of `run`. `job_started` in `jobs/settings.py` stores those of the crawl with the job."""

    archive: str | None = option(
        None,
        "Take captures from this archive, and ask no site: commoncrawl, wayback, or one in the policy.",
        "NAME",
        flags=("--from",),
    )
    at: Day | None = option(None, "With an archive, take each page's last capture up to this date.", "DATE")
    extract: bool = option(True, "Extract records after collecting.")

    @model_validator(mode="after")
    def _suits_an_archive(self) -> Self:
        if self.at and self.archive is None:
            raise OptionError("`at` chooses among an archive's captures, so it needs `archive`")
        for name in ("identities", "sitemaps", "paginate"):
            if self.archive is not None and getattr(self, name):
                raise OptionError(f"`archive` cannot go with `{name}`")
        return self

    @model_validator(mode="after")
    def _keeps_what_it_is_given(self) -> Self:
        if not self.extract and self.given(ExtractionOptions):
            raise OptionError(
                "`extract=False` keeps no extraction options: give them to `collector replay` later"
            )
        return self


class RefreshOptions(ResumeOptions):
    only_new: bool = option(False, "Ask only for pages that lead to others, and for new ones.")
    full: bool = option(False, "Ask for every page without conditions, whatever dates the site gives.")
    notify: str | None = option(
        None,
        "Post a summary here if something changed or broke. Default: COLLECTOR_NOTIFY_URL.",
        "URL",
        local=True,
    )

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if self.only_new and self.full:
            raise OptionError("`only_new` cannot go with `full`")
        return self

    @property
    def pages(self) -> Literal["changed", "new", "all"]:
        """Which of the job's pages are asked for again."""
        return "new" if self.only_new else "all" if self.full else "changed"


class AgentOptions(ExtractionOptions, PolicyOptions):
    model: str | None = option(None, "The model that chooses links and extracts. Required.", "M", local=True)
    steps: int | None = option(None, "How often the model is asked where to go. Default: 50.", "N", ge=1)


class CheckOptions(FetchOptions):
    tokens: Names = option((), "Also judge these crawlers' tokens.", "T,...", flags=("--token",))
    ai_crawlers: bool = option(False, "Add the well-known AI crawlers.")
