"""Which WARC records may leave in a bundle, and in what form."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable

from collector import urls
from collector.audit.history import History, Step
from collector.audit.opening import ParsedResponse
from collector.audit.site_rules import Terms
from collector.audit.sources import RESPONSES
from collector.http.messages import parse_response, split_message
from collector.ledger.events import Answer, Denial, Event, Reply, Stored, Withdrawn
from collector.policy.scope import SiteList
from collector.policy.signals import response_signals
from collector.policy.use import FOLLOW_LINKS, restricted_uses
from collector.privacy.redaction import is_private_header, shown_link, shown_text
from collector.values import SERVED, Outcome, Role, Signal
from collector.workspace.rules import has_rules
from collector.workspace.scratch import Shelf
from collector.workspace.warc.records import RECORD_END, WarcRecord

_NO_FILE = (404, 410)
_SETS_COOKIE = "set-cookie"
_INTERIM = re.compile(r"\S+\s+0*1\d\d\b")
_TRAILERS = re.compile(rb"\n0+\r?\n((?:[\w-]+:[^\n]*+\n?)++(?:\r?\n)?)\Z")
_MOST_TRAILER_BYTES = 65_536


class BundleFilter:
    """Decides which WARC records may go in a bundle.

    It watches the whole audit first, because a site may opt out after a page was captured.
    """

    def __init__(self, history: History, copies: Iterable[str], *, bodies: bool) -> None:
        self._history, self._bodies = history, bodies
        self._restricted = Shelf[bool]()  # by URL
        self._releasable = Shelf[bool]()  # by request
        self._with_secrets = Shelf[bool]()  # by request
        self._withdrawn: list[str] = []
        self._last_rules = Shelf[dict[str, str]]()  # by origin, whatever the job
        for url in copies:
            self._restricted[url] = True

    def see(self, step: Step) -> None:
        event, parsed = step.event, step.parsed
        if isinstance(event, Withdrawn):
            self._withdrawn.append(event.entry)
        elif isinstance(event, Denial) and event.reason in ("signal", "robots"):
            self._restricted[event.url] = True
        elif isinstance(event, Answer) and parsed and step.terms:
            self._releasable[event.id] = self._may_go(event, parsed, step.terms)
            # A file of rules goes in whatever it holds, but a page that is served in its place does not.
            is_rules = event.role.is_rule_file and has_rules(event)
            if parsed.has_secret and (parsed.is_html or not is_rules):
                self._with_secrets[event.id] = True
            if is_rules:
                url = event.asked or event.url
                origin = urls.split(url).origin
                self._last_rules[origin] = (self._last_rules.get(origin) or {}) | {url: event.id}

    def settle(self) -> None:
        """Work out which URLs are restricted, once the audit is over.

        Any use that a site restricts counts, whatever the policy's purpose and waivers.
        """
        withdrawn = SiteList(self._withdrawn)
        for answered in self._history.answers.values():
            event, terms = answered.event, self._history.jobs[answered.event.job].terms
            if terms is None or event.role.is_rule_file:
                continue
            last_rules = self._last_rules.get(urls.split(event.url).origin) or {}
            site = self._history.rules.site(tuple(last_rules.values()), terms.tokens(event.identity))
            signals = self._history.signals_now(answered, terms) + (site.signals(event.url) if site else ())
            is_withdrawn = any(map(withdrawn.covering, (*answered.chain, event.url)))
            if is_withdrawn or _restricts(signals) or event.outcome is Outcome.REFUSED:
                self._restricted[event.url] = True
        for answered in self._history.answers.values():
            if answered.event.role is Role.RESOURCE and not self._is_for_open_page(answered.event):
                self._restricted[answered.event.url] = True
            elif answered.event.rendering and not self._is_open(answered.event):
                for reused in filter(None, map(self._history.answers.get, answered.event.rendering.reused)):
                    self._restricted[reused.event.url] = True

    def allows(self, event: Event, record: Stored) -> bool:
        """Return whether a record may go in whole.

        Model calls, converted text, DOMs and screenshots always stay behind, because they mix sources. So do
        sub-requests, which carry cookies, other hosts' addresses and whatever a script puts in.
        """
        if record.type == "request":
            return isinstance(event, Reply) and event.role is not Role.RESOURCE
        if not isinstance(event, Answer) or record.type not in RESPONSES:
            return record.type == "warcinfo"
        if self._with_secrets.get(event.id):
            return False
        if event.role.is_rule_file and event.status in _NO_FILE:
            return True
        return bool(self._releasable.get(event.id) and not self._restricted.get(event.url))

    def allows_head(self, event: Event, record: Stored) -> bool:
        """Return whether a record may go in without its body.

        That a rule file is absent, or has moved, needs evidence even if the body must stay behind.
        """
        is_rule_file = isinstance(event, Answer) and event.role.is_rule_file and (event.status or 0) >= 300
        return is_rule_file and record.type == "response"

    def _is_for_open_page(self, resource: Answer) -> bool:
        """Return whether a resource was loaded by a page that may go in.

        A restricted page's text may lie in the data that it loads, which says nothing of that itself.
        """
        page = self._history.answers.get(resource.parent or "")
        return page is not None and self._is_open(page.event)

    def _is_open(self, page: Answer) -> bool:
        return bool(self._releasable.get(page.id) and not self._restricted.get(page.url))

    def _may_go(self, event: Answer, parsed: ParsedResponse, terms: Terms) -> bool:
        if parsed.head is None:
            return False
        if event.role.is_rule_file:  # some sites answer every path with a page
            signals = response_signals(event.url, parsed.head, parsed.markup, terms.tokens(event.identity))
            return not (parsed.is_html and (parsed.unread or _restricts(signals)))
        return not parsed.body_bytes or (self._bodies and event.outcome in SERVED and not parsed.unread)


def _restricts(signals: tuple[Signal, ...]) -> bool:
    return any(use != FOLLOW_LINKS for signal in signals for use in restricted_uses(signal))


def redacted_copy(record: WarcRecord, event: Event, *, with_body: bool, keeps_names: bool) -> bytes:
    """Return the record, uncompressed, with nothing private in its heads.

    If there was nothing, it is the same byte for byte. `keeps_names` leaves the names of a request's private
    headers, so that a breach can be found again.
    """
    headers, block, kind = dict(record.headers), record.block, record.headers["WARC-Type"]
    if isinstance(event, Answer) and kind != "resource":
        lines = (
            _request_lines(block, event, keeps_names) if kind == "request" else _response_lines(block, event)
        )
        block = lines if with_body else lines[: split_message(lines)[2]]
    for name in headers.keys() & {"WARC-Target-URI", "WARC-Refers-To-Target-URI"}:
        headers[name] = shown_link(headers[name])
    if block != record.block:
        headers["WARC-Block-Digest"] = f"sha256:{hashlib.sha256(block).hexdigest()}"
        headers["Content-Length"] = str(len(block))
    if not with_body:
        headers.pop("WARC-Payload-Digest", None)
        headers["WARC-Truncated"] = "unspecified"
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"WARC/1.1\r\n{head}\r\n".encode() + block + RECORD_END


def _request_lines(message: bytes, event: Answer, keeps_names: bool) -> bytes:
    def shown(name: str, value: str) -> str | None:
        if name == "referer":
            return shown_link(value)
        if is_private_header(name):
            return "withheld" if keeps_names else None
        return value  # the policy declares these, and its contact is meant to be read

    sent, masked = (urls.split(url).target.encode() for url in (event.url, shown_link(event.url)))
    return _with_headers(message.replace(sent + b" HTTP/", masked + b" HTTP/", 1), shown)


def _response_lines(message: bytes, event: Answer) -> bytes:
    def shown(name: str, value: str) -> str | None:
        if name == "location" and event.location and (led_to := shown_link(event.location)) != event.location:
            return led_to
        return None if is_private_header(name) or _SETS_COOKIE in value.lower() else shown_text(value)

    heads = b""
    while _INTERIM.match(split_message(message)[0]):  # such as Early Hints, with headers of their own
        end = split_message(message)[2]
        heads, message = heads + _with_headers(message[:end], shown), message[end:]
    copy = _with_headers(message, shown)
    if trailers := _TRAILERS.search(copy[-_MOST_TRAILER_BYTES:]):
        without = copy[: -len(trailers[1])] + b"\r\n"
        if parse_response(without)[1] == parse_response(copy)[1]:  # else they were the end of the body
            copy = without
    return heads + copy


def _with_headers(message: bytes, shown: Callable[[str, str], str | None]) -> bytes:
    """Return a message with its headers rewritten.

    `shown` gives a header's value, or None to leave it out. An unchanged head keeps its bytes.
    """
    first, headers, end = split_message(message)
    kept = tuple((name, new) for name, value in headers if (new := shown(name, value)) is not None)
    if kept == headers and _SETS_COOKIE.encode() not in message[:end].lower():  # a malformed line may, too
        return message
    lines = (first, *(f"{name}: {value}" for name, value in kept), "", "")
    return "\r\n".join(lines).encode("latin-1", "replace") + message[end:]
