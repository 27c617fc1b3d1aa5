"""The requests and rule files in other tools' archives, put in order of time."""

from __future__ import annotations

import hashlib
from base64 import b32encode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from collector.audit.checks.pace import CLOCK_SECONDS
from collector.audit.findings import Finding
from collector.audit.opening import ParsedResponse, read_response
from collector.audit.site_rules import DAY_SECONDS
from collector.errors import ConfigError, UnreadablePage
from collector.http.messages import split_message
from collector.policy.rule_files import rule_file_state
from collector.urls.traps import MOST_REDIRECTS
from collector.values import Role, RuleFile
from collector.workspace.inspection import InspectOptions
from collector.workspace.rules import RULE_FILE_BYTES
from collector.workspace.scratch import Shelf
from collector.workspace.sealed import Capture
from collector.workspace.warc.outside import OutsideRecord
from collector.workspace.warc.outside_captures import CaptureReader, OutsideCapture
from collector.workspace.warc.records import response_of
from collector.workspace.workers import Workers


@dataclass(frozen=True, slots=True)
class Fetch:
    """One request that another tool made, with its response if the archives hold it."""

    url: str
    role: Role
    at: float | None
    precision: float  # of `at`
    address: str | None
    file: str
    ties: tuple[str, ...]  # its record's id, and that of the record that it names as concurrent
    parsed: ParsedResponse | None = None  # None for a request whose response is not there


@dataclass(frozen=True, slots=True)
class _RuleCapture:
    at: float
    parsed: ParsedResponse
    location: str | None
    data: bytes | None  # None if the body is cut, undecodable, or in an archive that we were not given


class OutsideArchives:
    """An index of the archives' requests, user agents and rule files, which spills to disk."""

    def __init__(self, workers: Workers, body_limit: int) -> None:
        self._workers, self._body_limit = workers, body_limit
        self._reader = CaptureReader(body_limit)
        self._fetches = Shelf[Fetch]()
        self._requests = Shelf[Fetch]()  # the last for each URL
        self._unanswered = Shelf[int]()  # requests less responses, for each URL
        self._rule_bodies = Shelf[bytes]()  # by each name that a revisit could use
        self._rule_captures = Shelf[_RuleCapture]()
        self._rule_times: dict[str, list[tuple[float, str]]] = defaultdict(list)
        self._agents = Shelf[str]()  # by URL, and by each of a request's ties
        self.records = 0

    async def read(self, path: Path) -> list[Finding]:
        """Read one file, and return a finding for each damaged part."""
        damage = []
        try:
            for number, found in enumerate(self._reader.read(path), 1):
                record = found.record if isinstance(found, OutsideCapture) else found
                url = found.url if isinstance(found, OutsideCapture) else None
                self.records += 1
                if not _matches_digest(record):
                    text = f"record {number} ({record.type}) does not match its WARC-Block-Digest"
                    damage.append(Finding(text, url=url, file=path.name))
                if isinstance(found, OutsideCapture):
                    await self._take(found, path.name)
        except ConfigError as error:
            damage.append(Finding(error.cause, file=path.name))
        return damage

    def fetches(self) -> Iterator[Fetch]:
        """Return every request in order of time, the unanswered ones included."""
        for request in self._requests.values():
            if (self._unanswered.get(request.url) or 0) > 0:
                self._keep(request)
        return self._fetches.values()

    def agent(self, fetch: Fetch) -> str:
        """Return the user agent of the request tied to this response, or else of the last one for its URL."""
        known = (self._agents.get(f"{fetch.url} {tie}") for tie in (*fetch.ties, ""))
        return next((agent for agent in known if agent is not None), "")

    def rule_capture(self, url: str, at: float) -> str | None:
        """Find a rule file's last capture in the day before, or else its first in the day after."""
        for _ in range(MOST_REDIRECTS + 1):
            near = [each for each in self._rule_times.get(url, ()) if abs(each[0] - at) <= DAY_SECONDS]
            if not near:
                return None
            key = max((each for each in near if each[0] <= at), default=min(near))[1]
            capture = self._rule_captures.get(key)
            if capture is None or capture.location is None:
                return key
            url = capture.location
        return None

    def rule_file(self, key: str, role: Role, url: str) -> RuleFile | None:
        """Return the rule file in a capture, or None if its bytes are not there."""
        capture = self._rule_captures.get(key)
        if capture is None or capture.parsed.head is None:
            return None
        status = 200 if capture.parsed.head.status == 304 else capture.parsed.head.status
        state = rule_file_state(role, status, capture.parsed.refusal)
        if state != "found":
            return RuleFile(role, url, state)
        return None if capture.data is None else RuleFile(role, url, state, capture.data)

    async def _take(self, capture: OutsideCapture, file: str) -> None:
        record, url, role = capture.record, capture.url, capture.role
        precision = CLOCK_SECONDS if "." in record.headers.get("warc-date", "") else 1.0
        ties = tuple(filter(None, map(record.headers.get, ("warc-record-id", "warc-concurrent-to"))))
        fetch = Fetch(url, role, record.at, precision, record.headers.get("warc-ip-address"), file, ties)
        self._unanswered[url] = (self._unanswered.get(url) or 0) + (1 if record.type == "request" else -1)
        if record.type == "request":
            self._requests[url] = fetch
            for tie in (*ties, ""):
                self._agents[f"{url} {tie}"] = dict(split_message(record.block)[1]).get("user-agent", "")
            return
        parsed = await self._response(record, InspectOptions(url, role, self._body_limit))
        if role.is_rule_file:
            self._keep_rules(capture, parsed)
        self._keep(replace(fetch, parsed=parsed))

    async def _response(self, record: OutsideRecord, options: InspectOptions) -> ParsedResponse:
        parts = (record.type, record.headers.get("content-type", ""), record.block, options)
        try:
            return await self._workers.run(read_response, ParsedResponse(), *parts)
        except UnreadablePage as hostile:
            return read_response(ParsedResponse(unread=hostile.reason), *parts)

    def _keep(self, fetch: Fetch) -> None:
        self._fetches[f"{fetch.at or 0:020.6f} {self.records:012} {fetch.url}"] = fetch

    def _keep_rules(self, capture: OutsideCapture, parsed: ParsedResponse) -> None:
        record = capture.record
        if record.type == "revisit" or (parsed.head is not None and parsed.head.status == 304):
            bodies = map(self._rule_bodies.get, capture.original_names)
            data = next((body for body in bodies if body is not None), None)
        elif (data := _rule_text(record)) is not None:
            for name in capture.names:
                self._rule_bodies[name] = data
        if record.at is not None:
            key = f"{self.records:012}"
            self._rule_captures[key] = _RuleCapture(record.at, parsed, capture.moves_to, data)
            self._rule_times[capture.url].append((record.at, key))


def _rule_text(record: OutsideRecord) -> bytes | None:
    """Return the decoded body of a rule file, or None if it is cut or cannot be decoded."""
    try:
        head, body, is_whole = response_of(record.type, "", record.block)
        is_cut = "warc-truncated" in record.headers or not is_whole
        return None if is_cut else Capture(record.url, head, body).document(RULE_FILE_BYTES, prefix=True).data
    except UnreadablePage:
        return None


def _matches_digest(record: OutsideRecord) -> bool:
    """Return whether a record matches its block digest, in any of the spellings that tools use."""
    algorithm, _, written = record.headers.get("warc-block-digest", "").partition(":")
    algorithm = algorithm.lower().replace("-", "")
    if algorithm not in ("md5", "sha1", "sha256", "sha512") or record.is_too_large:
        return True
    if record.type == "revisit":  # wget gives it the digest of an empty block
        return True
    digest = hashlib.new(algorithm, record.block, usedforsecurity=False).digest()
    spellings = (
        digest.hex(),
        b32encode(digest).decode(),
        b64encode(digest).decode(),
        b64encode(digest, b"-_").decode(),
    )
    return written.lower().rstrip("=") in (spelling.lower().rstrip("=") for spelling in spellings)
