"""What each record of another tool's archive is: a page, a rule file, or a revisit of an earlier capture.

A WARC record does not say why it was fetched. `replay` and `audit` both take that from here.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from collector import urls
from collector.errors import InvalidURL, UnreadablePage
from collector.http.codings import is_stored_decoded
from collector.http.messages import split_message
from collector.page.parse import is_html
from collector.policy.outcomes import judge_answer
from collector.policy.reasons import is_retryable
from collector.policy.refusals import find_refusal
from collector.policy.rule_files import is_rsl, role_at
from collector.values import ROLE_HEADER, SERVED, Document, Head, Role
from collector.workspace.warc.outside import OutsideRecord, read_archive
from collector.workspace.warc.records import response_of

_WEB_RECORDS = ("request", "response", "revisit", "resource")
_MOST_REMEMBERED = 200
_OUR_SOFTWARE = re.compile(rb"^software: *collector\b", re.MULTILINE)
_OF_THE_CODED_BODY = re.compile(rb"^(?=content-(?:encoding|length)[ \t]*:)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class OutsideCapture:
    """A request or a response for a web URL, in another tool's archive."""

    record: OutsideRecord
    url: str  # in canonical form
    role: Role
    asked: str | None = None  # the rule file's own URL, if that redirected here
    moves_to: str | None = None  # where this rule file redirects
    may_be_page: bool = False  # its tool may have asked for it as a page, and not for the rule file

    @property
    def digest(self) -> str:
        """The payload's digest as its archive gives it, or nothing."""
        return _payload_digest(self.record)

    @property
    def names(self) -> list[str]:
        """The names by which a revisit may refer to this capture."""
        record = self.record
        names = (record.headers.get("warc-record-id"), _payload_digest(record), record.url, self.url)
        return list(filter(None, names))

    @property
    def original_names(self) -> list[str]:
        """The names of the capture whose body this one repeats, the most exact first."""
        record = self.record
        names = [record.headers.get("warc-refers-to")]
        is_304 = bool(record.block.strip()) and _head(record).status == 304
        if is_304 or "server-not-modified" in record.headers.get("warc-profile", ""):
            names += [record.headers.get("warc-refers-to-target-uri"), self.url]
        else:
            names.append(_payload_digest(record))
        return list(filter(None, names))


@dataclass(frozen=True)
class _Awaited:
    """A rule file whose redirect has been read, and whose target has not."""

    role: Role
    since: float | None
    is_retry: bool = False


class CaptureReader:
    """Reads archives one after another, following rule files' redirects from one record to the next.

    Only the capture that follows such a redirect is the rule file. Many sites send /robots.txt to their
    home page, whose other captures are pages. Not every tool follows the redirect, though, so a capture of
    HTML `may_be_page` too.
    """

    def __init__(self, body_limit: int, memory: bytes = b"") -> None:
        self._body_limit = body_limit
        self._awaited: dict[str, dict[str, _Awaited]] = {}  # by target, then by the rule file's own URL
        self._is_ours = False  # we wrote the file that is being read
        if memory:
            kind = tuple[dict[str, dict[str, _Awaited]], bool]
            self._awaited, self._is_ours = msgspec.json.decode(memory, type=kind)

    def memory(self) -> bytes:
        """Return what another reader needs to go on from here. A redirect's target comes soon after it."""
        return msgspec.json.encode((dict(list(self._awaited.items())[-_MOST_REMEMBERED:]), self._is_ours))

    def read(self, path: Path) -> Iterator[OutsideCapture | OutsideRecord]:
        """Yield each record of one file, as a capture if it is about a web URL.

        A damaged file raises `ConfigError` after its sound records.
        """
        self._is_ours = False
        yield from map(self.identify, read_archive(path, self._body_limit))

    def identify(self, record: OutsideRecord) -> OutsideCapture | OutsideRecord:
        """Return the next record, as a capture if it is about a web URL."""
        if record.type == "warcinfo":
            self._is_ours = _OUR_SOFTWARE.search(record.block) is not None
        url = _web_url(record)
        if url is None or record.headers.get(ROLE_HEADER.lower()) == Role.ARCHIVE:
            return record
        # We keep the exact bytes, so our own headers describe them.
        return self._identify(record if self._is_ours else _with_true_headers(record), url)

    def _identify(self, record: OutsideRecord, url: str) -> OutsideCapture:
        if record.headers.get(ROLE_HEADER.lower()) == Role.CONTROL:
            return OutsideCapture(record, url, Role.CONTROL)
        role, asked = role_at(url), None
        if record.type == "request":
            return OutsideCapture(record, url, role or Role.PAGE)
        if role is None and url in self._awaited:
            role, asked = self._take_awaited(record, url)
        if role is None and is_rsl(record.block):
            role = Role.RSL
        if role is None:
            return OutsideCapture(record, url, Role.PAGE)

        head = _head(record)
        outcome, reason, location = judge_answer(url, head, find_refusal(head, b""))
        if location is not None and role_at(location) is None:
            self._awaited.setdefault(location, {})[asked or url] = _Awaited(role, record.at)
        elif asked and is_retryable(outcome, reason, head.status):
            self._awaited.setdefault(url, {})[asked] = _Awaited(role, record.at, is_retry=True)
        may_be_page = bool(asked) and not self._is_ours and outcome in SERVED and _is_html(url, head)
        return OutsideCapture(record, url, role, asked, location, may_be_page)

    def _take_awaited(self, record: OutsideRecord, url: str) -> tuple[Role | None, str | None]:
        """Return the role and own URL of the rule file that this capture answers, if it answers one."""
        waiting = self._awaited[url]
        asked, awaited = next(iter(waiting.items()))
        if record.at is not None and awaited.since is not None and record.at < awaited.since:
            return None, None
        del waiting[asked]
        if not waiting:
            del self._awaited[url]
        # After a failure, the crawler may have given the rule file up and gone on to the page.
        if awaited.is_retry and _is_html(url, _head(record)):
            return None, None
        return awaited.role, asked


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """Sort archives by the date of their first record, since a redirect's target may be in the next file."""

    def start(path: Path) -> float:
        first = next(read_archive(path, 0), None)
        return (first.at if first else None) or 0.0

    return sorted(paths, key=start)


def _web_url(record: OutsideRecord) -> str | None:
    try:
        return urls.canonical(record.url) if record.type in _WEB_RECORDS else None
    except InvalidURL:  # such as dns: and urn:
        return None


def _with_true_headers(record: OutsideRecord) -> OutsideRecord:
    """Return a response whose body was stored decoded with the headers of the coded body set aside.

    They get the prefix that archives use for that, so whatever reads the copy later takes the body as it is.
    """
    if record.type != "response":
        return record
    try:
        head, body, _ = response_of(record.type, "", record.block)
    except UnreadablePage:
        return record
    if not is_stored_decoded(head, body):
        return record
    end = split_message(record.block)[2]
    block = _OF_THE_CODED_BODY.sub(b"X-Archive-Orig-", record.block[:end]) + record.block[end:]
    return replace(record, block=block)


def _is_html(url: str, head: Head) -> bool:
    return is_html(Document(url, head.get("content-type") or "", b""))


def _head(record: OutsideRecord) -> Head:
    try:
        return response_of(record.type, record.headers.get("content-type", ""), record.block)[0]
    except UnreadablePage:  # whoever reads the capture reports that
        return Head(0)


def _payload_digest(record: OutsideRecord) -> str:
    """Return the digest in one spelling, since an archive may write both `sha-256:` and `sha256:`."""
    return record.headers.get("warc-payload-digest", "").lower().replace("-", "").rstrip("=")
