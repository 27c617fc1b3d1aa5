"""What the ledger says of each exchange is what its archived bytes say."""

from __future__ import annotations

from collections.abc import Iterator

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import Step
from collector.audit.opening import ParsedResponse
from collector.audit.sources import RESPONSES
from collector.ledger.events import Answer, Reply
from collector.policy.pace import retry_after
from collector.policy.signals import needs_pdf_extra
from collector.policy.use import restricted_uses
from collector.values import SERVED, Outcome
from collector.workspace.captures import ORIGINAL_DAMAGED

_ROUNDING_SECONDS = 0.001
# Then the gate never saw what the body says.
_NOT_READ = ("too-slow", "too-deep", "too-many-attributes", "parser-crashed", ORIGINAL_DAMAGED)


class Answers(Check):
    """Compares each logged outcome with its archived request and response."""

    name = "answers"
    title = "Each logged URL, time, status, hash, refusal and signal is the archived one"
    sees = (Answer,)
    kind = "damage"

    def see(self, step: Step) -> Iterator[Finding]:
        event, parsed, place = step.event, step.parsed, step.entry.place
        assert isinstance(event, Answer)
        faults = list(self._without_evidence(event))
        if parsed and not parsed.damage and step.answered:
            faults += _against_response(event, parsed, step.answered.event)
            if isinstance(event, Reply):
                faults += _against_request(event, parsed)
                faults += _left_out(event, parsed, step)
        file, offset = (place.span.file, place.span.start) if place else (None, None)
        for fault in faults:
            yield Finding(fault, file=file, offset=offset)

    def _without_evidence(self, event: Answer) -> Iterator[str]:
        """Yield what the event claims that no archived record backs."""
        kinds = {stored.type for stored in event.stored}
        if isinstance(event, Reply) and event.outcome is not Outcome.UNKNOWN:
            if not (event.sent == ("request" in kinds) == (event.sent_at is not None)):
                yield "the ledger and the archive disagree on whether the request was sent"
        elif isinstance(event, Reply) and not event.sent:
            yield "an unknown outcome is logged as unsent"
        claims_answer = event.status is not None or event.outcome not in (Outcome.FAILED, Outcome.UNKNOWN)
        if claims_answer and not kinds & RESPONSES:
            yield "an answer is logged, but none was archived"
        if isinstance(event, Reply) and bool(event.rendering) != ("conversion" in kinds):
            yield "the ledger and the archive disagree on whether the page was rendered"
        if event.same_as is not None:
            original = self.history.answers.get(event.same_as)
            if original is None or original.event.sha256 != event.sha256:
                yield "it is logged as unchanged, but no earlier capture has that body"


def _against_response(event: Answer, parsed: ParsedResponse, shown: Answer) -> Iterator[str]:
    """Yield the ways in which the event differs from the archived response."""
    if parsed.url != " ".join(event.url.split()):
        yield "the archived exchange is for another URL"
    if parsed.head is None:
        return
    if isinstance(event, Reply) or event.outcome is not Outcome.FAILED:
        compared: tuple[str, ...] = ("status", "outcome", "refusal", "location")
        if event.reason in _NOT_READ:
            compared = compared[:1]
        elif not isinstance(event, Reply):  # an imported revisit is logged without its refusal's kind
            compared = compared[:2]
        if wrong := [name for name in compared if getattr(event, name) != getattr(shown, name)]:
            archived = f"{shown.status}, {shown.outcome}"
            yield f"the archived answer ({archived}) is logged with another {', '.join(wrong)}"
    if event.body_kept and event.same_as is None and (event.sha256 or event.outcome in SERVED):
        if event.sha256 != parsed.sha256:
            yield "the archived body does not have the logged hash"
        elif event.outcome in SERVED and not parsed.is_whole and parsed.head.status != 204:
            yield "it is logged as fetched, but the archived body is cut short"


def _against_request(reply: Reply, parsed: ParsedResponse) -> Iterator[str]:
    """Yield the ways in which the event differs from the archived request."""
    if parsed.request is None:
        return
    parts = urls.split(reply.url)
    hosts = [value for name, value in parsed.request.headers if name == "host"]
    method, target, *_ = (*parsed.request.line.split(" "), "")
    if target not in (parts.target, reply.url) or hosts != [parts.origin.partition("://")[2]]:
        yield "the archived request asks for another URL than the logged one"
    if method != reply.method:
        yield "the archived request has another method than the logged one"
    if abs((parsed.sent_at or 0) - (reply.sent_at or 0)) > _ROUNDING_SECONDS:
        yield "the archived request was sent at another time than the logged one"
    if parsed.address != reply.address:
        yield "the archived request went to another address than the logged one"


def _left_out(reply: Reply, parsed: ParsedResponse, step: Step) -> Iterator[str]:
    """Yield what the archived response holds and the event should have logged."""
    if parsed.head is None:
        return
    if parsed.response_bytes > reply.wire_bytes:
        yield f"{parsed.response_bytes:,} bytes were archived, but only {reply.wire_bytes:,} are logged"
    if reply.retry_at is None and retry_after(parsed.head, reply.at):
        yield "the archived answer has a Retry-After that is not logged"
    if step.terms and not step.terms.is_other and reply.reason not in _NOT_READ:
        logged = {(signal.name, signal.value) for signal in reply.signals}
        for signal in step.signals:
            is_due = restricted_uses(signal) and not needs_pdf_extra(signal)
            if is_due and (signal.name, signal.value) not in logged:
                yield f"the signal {signal.name}: {signal.value} is in the archive, but is not logged"
