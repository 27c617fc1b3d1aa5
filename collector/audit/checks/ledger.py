"""The ledger is whole, and tells a story that could have happened, under every checkpoint."""

from __future__ import annotations

from collections.abc import Iterator

from collector.audit.checks.base import Check
from collector.audit.findings import Finding, Kind
from collector.audit.history import History, Step
from collector.ledger.checkpoint import Checkpoint, Tree, origin_of
from collector.ledger.events import (
    Answer,
    Event,
    Intent,
    LateOutcome,
    ModelIntent,
    ModelOutcome,
    PageExtracted,
    PolicySet,
    Reply,
    repeated_fields,
    request_fields,
)
from collector.policy.declared import policy_hash
from collector.values import Outcome, Role
from collector.workspace import scans

_NAMES_POLICY = (Intent, ModelIntent, PageExtracted)
_CONDUCT = (*_NAMES_POLICY, Answer)


class EventOrder(Check):
    """Checks that events are numbered without a gap, and come in an order that is possible."""

    name = "ledger"
    title = "No event is missing or unreadable, and each outcome follows its request"
    kind = "damage"
    needs_captures = False
    spans_sites = True

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._last = 0
        self._open_calls: set[str] = set()
        self._unstarted_jobs: set[str] = set()

    def see(self, step: Step) -> Iterator[Finding]:
        entry, file = step.entry, self.history.source.ledger_file
        if entry.seq != self._last + 1:
            yield Finding(f"it follows event {self._last}, so events are missing or misnumbered", file=file)
        self._last = entry.seq
        if entry.damage:
            yield Finding(entry.damage, file=file)
        if entry.event:
            for text in self._impossible(entry.event, step):
                yield Finding(text, file=file)

    def finish(self) -> Iterator[Finding]:
        source = self.history.source
        if self._last != source.numbered:
            text = f"the ledger ends at event {self._last}, but {source.numbered} were numbered"
            yield Finding(text, file=source.ledger_file)
        if source.ledger is not None:
            in_flight = scans.requests_in_flight(source.ledger)
            for request in self.history.open.values():
                if request.intent.id not in in_flight:
                    text = "the request is over, but the ledger has no outcome for it"
                    yield Finding(text, event=request.seq, url=request.intent.url, file=source.ledger_file)

    def _impossible(self, event: Event, step: Step) -> Iterator[str]:
        """Yield the reasons why this event cannot follow those before it."""
        is_redacted = step.entry.is_redacted
        if isinstance(event, PolicySet) and not is_redacted and policy_hash(event.policy) != event.sha256:
            yield "the stored policy does not have the hash that it is filed under"
        if step.terms is None:
            if isinstance(event, _CONDUCT) and event.job not in self._unstarted_jobs:
                self._unstarted_jobs.add(event.job)
                yield f"job {event.job} has no start or no policy before this, so it cannot be judged"
        elif isinstance(event, _NAMES_POLICY) and event.policy != step.terms.sha256:
            yield "it names another policy than the one then in force"
        if isinstance(event, (Intent, Answer)) and self.history.answers.get(event.id):
            yield f"request {event.id} already has an outcome"
        elif isinstance(event, Intent) and event.id in self.history.open:
            yield f"request {event.id} is logged twice"
        elif isinstance(event, Reply) and step.terms:
            yield from _mismatch(event, step)
        elif isinstance(event, LateOutcome):
            closed = self.history.answers.get(event.id)
            if closed is None or (closed.event.outcome, closed.event.url) != (Outcome.UNKNOWN, event.url):
                yield f"request {event.id} has a late outcome, but was not logged as unknown"
        if isinstance(event, ModelIntent):
            self._open_calls.add(event.id)
        elif isinstance(event, ModelOutcome):
            if event.id not in self._open_calls:
                yield f"model call {event.id} has an outcome, but was not logged before it was made"
            self._open_calls.discard(event.id)


def _mismatch(reply: Reply, step: Step) -> Iterator[str]:
    """Yield the ways in which an outcome differs from its intent."""
    if step.request is None:
        yield "this request has an outcome, but was not logged before it was sent"
        return
    if repeated_fields(step.request.intent) == repeated_fields(reply):
        return
    promised, told = request_fields(step.request.intent), request_fields(reply)
    if (promised["role"], told["role"]) == (Role.PAGE, Role.SITEMAP):
        told["role"] = Role.PAGE
    if changed := [name for name in promised if promised[name] != told[name]]:
        yield f"the request as logged before and after it was sent differs in {', '.join(changed)}"


class Checkpoints(Check):
    """Rebuilds the Merkle tree, and compares it with each checkpoint."""

    name = "checkpoints"
    title = "The ledger still begins with the events that each checkpoint signed"
    kind = "damage"
    needs_captures = False

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._tree, self._origin = Tree(), ""
        source = history.source
        self._notes = [*source.notes.items(), *([source.outside] if source.outside else [])]
        self._sizes = {note.size for _, note in self._notes}
        self._roots: dict[int, bytes] = {}

    @property
    def not_run(self) -> str | None:
        return None if self._notes or self.history.source.key else "there is no checkpoint"

    def see(self, step: Step) -> Iterator[Finding]:
        self._origin = self._origin or origin_of(step.entry.leaf)
        self._tree.add(step.entry.leaf)
        if self._tree.size in self._sizes:
            self._roots[self._tree.size] = self._tree.root()
        yield from ()

    def finish(self) -> Iterator[Finding]:
        intact = 0
        for name, note in sorted(self._notes, key=lambda named: named[1].size):
            if (self._origin, self._roots.get(note.size)) == (note.origin, note.root):
                intact = note.size
            else:
                is_brought = (name, note) == self.history.source.outside
                kind: Kind = "checkpoint" if is_brought else "damage"
                yield Finding(self._mismatch(name, note, intact), file=name, kind=kind)
        if key := self.history.source.key:
            if not self._notes:
                yield Finding("there is no checkpoint for this key to have signed", kind="checkpoint")
            elif not self._notes[-1][1].is_signed_by(key):
                yield Finding("it was not signed with this key", file=self._notes[-1][0], kind="checkpoint")

    def _mismatch(self, name: str, note: Checkpoint, intact: int) -> str:
        """Say how a checkpoint differs from the ledger.

        The auditor's own checkpoint was carried by hand, so it may be the one that is wrong.
        """
        is_kept, size = name in self.history.source.notes, self._tree.size
        if self._origin and note.origin != self._origin:
            cause = "it was made for another ledger, or this one's first event has changed"
        elif note.size > size:
            cause = f"it signs {note.size} events and the ledger has {size}, which is cut or an older copy"
        elif is_kept and intact < note.size:
            return f"events {intact + 1} to {note.size} are not the ones that it signed"
        else:
            cause = f"the ledger's first {note.size} events are not the ones that it signed"
        return f"this checkpoint is not of this ledger: {cause}" + (
            "" if is_kept else "; or it was miscopied"
        )
