"""What a check reports, the list that gathers it, and the one site that a report may be about."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

from collector import urls
from collector.errors import InvalidURL, UsageError
from collector.privacy.redaction import shown_link, shown_text

if TYPE_CHECKING:
    from collector.audit.checks.base import Check

# What a finding is about: the collector's conduct, the evidence, or the auditor's checkpoint or key.
Kind = Literal["conduct", "damage", "checkpoint"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that a check found wrong, or could not settle.

    Its text names no URL and no host but those of `url`, so that it can be shown to that site's owner.
    """

    text: str
    is_breach: bool = True  # else the evidence does not tell
    check: str = ""
    event: int | None = None
    url: str | None = None
    file: str | None = None
    offset: int | None = None
    kind: Kind = "conduct"
    count: int = 1  # of the events that it stands for; `event` and `url` are the first's

    @property
    def labelled(self) -> str:
        return str(self) if self.is_breach else f"cannot tell: {self}"

    @property
    def place(self) -> str:
        return ", ".join(filter(None, (self.url, *self._places)))

    @property
    def _places(self) -> tuple[str, ...]:
        places = (
            self.event and f"event {self.event}",
            self.file,
            None if self.offset is None else f"offset {self.offset}",
        )
        return tuple(place for place in places if place)

    def __str__(self) -> str:
        more = [f"and {self.count - 1:,} more like it"] if self.count > 1 else []
        where = ", ".join((*self._places, *more))
        return (f"{self.url}: " if self.url else "") + self.text + (f" ({where})" if where else "")


def cannot_tell(text: str) -> Finding:
    """Return a finding that is a doubt, and not a breach."""
    return Finding(text, is_breach=False)


class Findings:
    """Gathers an audit's findings, redacts them, and counts like doubts about one origin as one."""

    def __init__(self, site: AuditedSite | None, checks: Iterable[type[Check]]) -> None:
        self._site = site
        self._checks = {check.name: check for check in checks}
        self._breaches: list[Finding] = []
        self._doubts: dict[tuple[str, str, str | None], Finding] = {}

    def add(self, finding: Finding) -> None:
        check = self._checks.get(finding.check)
        if self._site and finding.url and not self._site.has(finding.url):
            if not (check and check.spans_sites):
                return
            finding = replace(finding, url=None)  # what is missing or damaged there bears on this site
        finding = replace(finding, text=shown_text(finding.text), url=finding.url and shown_link(finding.url))
        if check and finding.kind == "conduct":
            finding = replace(finding, kind=check.kind)
        if finding.is_breach:
            self._breaches.append(finding)
        else:
            key = (finding.check, finding.text, finding.url and urls.split(finding.url).origin)
            first = self._doubts.get(key)
            self._doubts[key] = replace(first, count=first.count + 1) if first else finding

    def __bool__(self) -> bool:
        return bool(self._breaches or self._doubts)

    def of(self, check: str) -> tuple[Finding, ...]:
        """Return one check's findings, breaches first."""
        return tuple(each for each in (*self._breaches, *self._doubts.values()) if each.check == check)


_PORT = re.compile(r"://[^/]*:(\d+)(?:/|$)")


@dataclass(frozen=True)
class AuditedSite:
    """One host, without its subdomains, which may have other owners. With no port, all its ports."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, typed: str) -> Self:
        url = typed.strip() if "://" in typed else f"http://{typed.strip()}"
        try:
            parts = urls.split(urls.canonical(url))
        except InvalidURL:
            raise UsageError(f"{typed!r} is not a host name") from None
        return cls(parts.host, parts.port if _PORT.search(url) else None)

    def has(self, url: str) -> bool:
        parts = urls.split(url)
        return parts.host == self.host and self.port in (None, parts.port)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host
