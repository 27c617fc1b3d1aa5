"""The options of the commands that show and check what was requested."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from collector.errors import OptionError
from collector.options.base import ANY_CASE, File, LoadedPolicy, NameOrFile, Options, option
from collector.values import Outcome, Role

_AGE = re.compile(r"(\d{1,5}) ?([smhd])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _moment(given: object, *, day_included: bool = False) -> datetime:
    """Read a date, a time or an age. A time with no zone is in UTC."""
    typed = str(given)
    if age := _AGE.fullmatch(typed):
        return datetime.now(UTC) - timedelta(seconds=int(age[1]) * _SECONDS[age[2]])
    try:
        found = datetime.fromisoformat(typed)
        if day_included and len(typed) <= len("2026-12-31"):
            found += timedelta(days=1)
    except (ValueError, OverflowError):
        raise ValueError(f"{typed!r} is not a time: write 2026-12-31, 2026-12-31T14:30 or 2h") from None
    return found.replace(tzinfo=found.tzinfo or UTC)


def _writable(*suffixes: str) -> AfterValidator:
    """Refuse a file that cannot take the result, before the work that makes it."""

    def checked(file: Path) -> Path:
        from collector.output import check_target

        check_target(file, *suffixes)
        return file

    return AfterValidator(checked)


Since = Annotated[datetime, BeforeValidator(_moment)]
Until = Annotated[datetime, BeforeValidator(lambda given: _moment(given, day_included=True))]
NewPage = Annotated[File, _writable(".html", ".htm")]
NewBundle = Annotated[File, _writable(".wacz")]


class AuditOptions(Options):
    checkpoint: File | None = option(None, "A checkpoint that you kept.", "FILE")
    key: NameOrFile | None = option(None, "The signer's public key, or its file.", "KEY", local=True)
    policy: LoadedPolicy | None = option(None, "Judge by this policy instead.", "P", local=True)
    site: str | None = option(None, "Only what this host's owner may see.", "HOST", title="Only this site")
    server_log: File | None = option(None, "That host's access log, to reconcile.", "FILE")
    html: NewPage | None = option(None, "Also write the report as a page.", "FILE.html")
    bundle: NewBundle | None = option(None, "Pack the evidence for someone else.", "FILE.wacz")
    bodies: bool = option(False, "Put unrestricted pages in the bundle too.", local=True)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.server_log and not self.site:
            raise OptionError("`server_log` needs `site`, to say whose log it is")
        if self.bodies and not self.bundle:
            raise OptionError("`bodies` needs `bundle`")
        return self


class LogOptions(Options):
    job: str | None = option(None, "Only this job.", "JOB")
    host: str | None = option(
        None,
        "Only this host, without its subdomains, or this URL.",
        "HOST",
        flags=("--host", "--site"),
        title="Host or URL",
    )
    url: str | None = option(
        None, "Only this page, also if it is a site's front page.", flags=(), title="Page"
    )
    text: str | None = option(
        None, "Only those with this in their URL or their reason.", "TEXT", flags=("--search",)
    )
    reason: str | None = option(None, "Only this reason.", flags=())
    identity: str | None = option(None, "Only this identity.", "ID", flags=("--identity", "--as"))
    outcome: Annotated[Outcome, ANY_CASE] | None = option(None, "Only this outcome.")
    role: Role | None = option(None, "Only what was asked for in this role.", flags=(), title="Asked for")
    since: Since | None = option(
        None, "An ISO date or time (UTC unless it says otherwise), or an age such as 2h.", "TIME"
    )
    until: Until | None = option(None, "The same. A date includes its day.", "TIME")
    changed: bool = option(False, "Only pages that differ from their last capture.", title="Changed pages")
    counted: bool = option(
        False, "Only the last request for each URL that a job counts: no rule files, and no retries."
    )
    after: int = 0  # the `seq` of the last row already seen
    newest_first: bool = False


class CompareOptions(Options):
    html: NewPage | None = option(None, "Also write a side-by-side page.", "FILE.html")
