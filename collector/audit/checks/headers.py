"""Each request said what the policy declares, and nothing more."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from collector.audit.checks.base import Check
from collector.audit.findings import Finding, cannot_tell
from collector.audit.history import History, LoggedRequest, Step
from collector.audit.opening import SentRequest
from collector.ledger.events import Intent, Reply, WebEvent
from collector.policy.browser_headers import chromium_in, to_send
from collector.policy.cookies import Hop, cookie_header
from collector.policy.declared import SIGNATURE_HEADERS
from collector.values import Head, Headers, Role
from collector.workspace.scratch import Shelf

_CONDITIONS = ("if-none-match", "if-modified-since")


class DeclaredHeaders(Check):
    """Compares each archived request with the headers that its identity declares."""

    name = "headers"
    title = "Each request had the declared method and headers, and no others"
    sees = (Intent, Reply)

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._validators = Shelf[bool]()  # a request may only echo what it was given

    def see(self, step: Step) -> Iterator[Finding]:
        if step.request is None:
            return
        event, policy = step.event, step.request.terms.declared
        if step.request.intent.identity not in policy.identities:
            if isinstance(event, Intent):
                yield Finding(f"the policy declares no identity {event.identity}")
        elif isinstance(event, Reply):
            if step.parsed and step.parsed.request is not None:
                yield from self._undeclared(step.request, step.parsed.request, event.sent_at or event.at)
            elif event.role is not Role.RESOURCE and any(  # no bundle holds those, and the report says so
                each.type == "request" and each.id in step.entry.withheld for each in event.stored
            ):
                yield cannot_tell("the request is withheld")
            head = step.answered.head if step.answered else None
            given = (
                (head.get("etag"), head.get("last-modified")) if head else (event.etag, event.last_modified)
            )
            for name, value in zip(_CONDITIONS, given, strict=True):
                if value:
                    self._validators[f"{event.url} {name} {value}"] = True

    def _undeclared(self, request: LoggedRequest, message: SentRequest, at: float) -> Iterator[Finding]:
        """Yield the ways in which a request differs from the declared one.

        Values are not quoted: an undeclared one may be a secret.
        """
        intent, headers = request.intent, message.headers
        if message.has_body if message.line.startswith("GET ") else intent.role is not Role.RESOURCE:
            yield Finding("the request is not a GET without a body")
        if message.has_other_lines:
            yield Finding("the request holds a line that is not a header")
        if (identity := request.terms.declared.identities[intent.identity]).signature_agent:
            from collector.policy.signatures import signature_fault  # slow to import

            if fault := signature_fault(
                identity, intent.signed_by or "", intent.url, headers, at, intent.edition
            ):
                yield Finding(fault)
            headers = tuple(header for header in headers if header[0] not in SIGNATURE_HEADERS)
        declared = [(name.lower(), value) for name, value in _declared(request, headers)]
        sent = [header for header in headers if header[0] != "host"]
        if sent == declared:
            return
        for name, value in Counter(sent) - Counter(declared):
            if name == "cookie" and intent.asked:
                hops = self._hops(intent)
                if value != cookie_header(hops, intent.url):
                    is_proven = all(hop.head.status for hop in hops)  # no redirect's record is lost
                    yield Finding(
                        "it sent a cookie that its archived redirects do not set", is_breach=is_proven
                    )
            elif name not in _CONDITIONS:
                yield Finding(f"it sent the header {name} with a value that the policy does not declare")
            elif not self._validators.get(f"{intent.url} {name} {value}"):
                yield Finding(f"it sent {name} with a value that the site had not given for this page")
        for name in sorted({name for name, _ in declared} - {name for name, _ in headers}):
            yield Finding(f"it left out the declared header {name}")

    def _hops(self, event: WebEvent) -> list[Hop]:
        """Return the redirects that led to a request, oldest first."""
        before = self.history.answers.get(event.parent) if event.asked and event.parent else None
        if before is None:
            return []
        answer = before.event
        return [*self._hops(answer), Hop(answer.url, before.head or Head(0), answer.sent_at or answer.at)]


def _declared(request: LoggedRequest, sent: Headers) -> Headers:
    """Return the headers that a request should have had.

    For a browser, what the gate would have let through of the headers that were sent.
    """
    policy, intent = request.terms.declared, request.intent
    if not request.is_browsers:
        is_ranged = intent.byte_range and intent.role is Role.ARCHIVE
        part = [("Range", "bytes={}-{}".format(*intent.byte_range or ()))] if is_ranged else []
        return (*request.terms.headers(intent.identity), *part)
    chromium = chromium_in(dict(sent).get("user-agent", ""))
    return to_send(policy, intent.identity, chromium, sent, is_page=intent.role.loads_page)
