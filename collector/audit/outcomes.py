"""What an archived answer comes to, judged again from its bytes as the gate would judge them."""

from __future__ import annotations

from msgspec.structs import replace

from collector import urls
from collector.audit.opening import ParsedResponse
from collector.ledger.events import Answer, Intent, Reply
from collector.policy.outcomes import is_from_proxy, judge_answer
from collector.values import SERVED, Outcome, Role
from collector.workspace.inspection import InspectOptions, inspect


def as_archived(event: Answer, seen: ParsedResponse, intent: Intent | None) -> Answer:
    """The event as it should have been logged. An imported capture has no intent."""
    assert seen.head is not None
    head = seen.head
    if intent and isinstance(event, Reply) and is_from_proxy(event.url, head, event.address):
        failed = replace(event, outcome=Outcome.FAILED, reason="proxy")
        return replace(failed, status=head.status, refusal=None, location=None)
    has_body = event.body_kept and event.same_as is None and not seen.unread
    refusal = seen.refusal if has_body else seen.refusal or event.refusal
    moves_to = seen.markup.moves_to if has_body else event.location
    if head.get("refresh") and not seen.body_bytes and event.role is Role.PAGE:  # no worker read it
        found = inspect(InspectOptions(event.url, event.role, 0), head, b"")
        refusal, moves_to = found.refusal, found.markup.moves_to
    was_guessed = event.refusal is not None and event.refusal.by_shape
    if was_guessed and refusal is None and not (intent and intent.edition >= 3):
        refusal, moves_to = event.refusal, None  # more pages were then taken for walls
    if not (intent and intent.edition >= 2):  # it may have been logged before these were looked for
        if refusal and refusal.by_shape and refusal != event.refusal:
            refusal, moves_to = None, event.location
        if head.get("refresh") and 200 <= head.status < 300:
            refusal, moves_to = event.refusal, event.location
    outcome, _, location = judge_answer(event.url, head, refusal, moves_to, conditional=bool(event.same_as))
    if outcome in SERVED and event.outcome in (*SERVED, Outcome.FAILED):
        outcome = event.outcome  # a good head may still have a bad body
    if location and event.location and urls.stands_for(event.location, location):
        location = event.location
    reason = None if event.reason == "proxy" else event.reason
    return replace(
        event, status=head.status, refusal=refusal, outcome=outcome, reason=reason, location=location
    )
