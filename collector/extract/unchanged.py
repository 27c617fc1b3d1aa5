"""Gives a capture the records that the job before made of the same bytes, without reading it again."""

from __future__ import annotations

from contextlib import suppress
from importlib.metadata import version

from msgspec.structs import replace

from collector import clock
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import (
    Answer,
    Conclusion,
    ExtractionStarted,
    JobStarted,
    NotRefetched,
    PersonWithdrawn,
    RecordsKept,
    RecordsWithdrawn,
    Reply,
    Withdrawn,
)
from collector.policy.declared import Policy
from collector.policy.use import judge_use
from collector.values import SERVED, Role
from collector.workspace import frontier
from collector.workspace.alarms import held_pages
from collector.workspace.captures import seal
from collector.workspace.ledger import Snapshot
from collector.workspace.packing import pack_conversions
from collector.workspace.recorder import Recorder
from collector.workspace.records import PageResult, current_extraction, extracted_pages, keep_pages
from collector.workspace.rules import RuleBook


class Unchanged:
    """Copies records from an earlier extraction whose reader, schema and policy were the same."""

    def __init__(
        self, recorder: Recorder, policy: Policy, extraction: ExtractionStarted, earlier: ExtractionStarted
    ) -> None:
        self._recorder, self._workspace, self._policy = recorder, recorder.workspace, policy
        self._extraction, self._earlier = extraction, earlier
        self._rule_book = RuleBook(self._workspace)
        with self._workspace.read() as ledger:
            self._held = held_pages(ledger, earlier.id)

    @classmethod
    def of(cls, recorder: Recorder, policy: Policy, extraction: ExtractionStarted) -> Unchanged | None:
        """Return None unless the job before would give the same records. A replay always reads afresh."""
        with recorder.workspace.read() as ledger:
            started = ledger.latest(JobStarted, extraction.job)
            before = started and started.refreshes
            earlier = current_extraction(ledger, before) if before else None
            if earlier is None or next(ledger.stream(ExtractionStarted, extraction.job)).id != extraction.id:
                return None
            then = ledger.latest(JobStarted, earlier.job)
            is_same = then and then.release == version("collector") and earlier.made_by == extraction.made_by
            # A model's replies are used again by their own means, which log what each page drew on.
            # A user's function may depend on more than the page and its own file.
            if not is_same or extraction.made_by.model or extraction.made_by.extractor or extraction.sample:
                return None
            since = ledger.number_of(earlier)
            if any(
                ledger.page(kind, after=since, limit=1)
                for kind in (Withdrawn, PersonWithdrawn, RecordsWithdrawn)
            ):
                return None
            # The terms of an RSL document can change while the pages that link to it do not.
            if any(frontier.has_role(ledger, job, Role.RSL) for job in (earlier.job, extraction.job)):
                return None
        return cls(recorder, policy, extraction, earlier)

    def keep(self, ledger: Snapshot, captures: list[Answer]) -> set[str]:
        """Keep the earlier records of those captures that have not changed, and return their ids."""
        twins = self._twins(ledger, captures)
        kept = set()
        for event, contents, text_key in extracted_pages(ledger, self._earlier.id, list(twins)):
            capture = twins[event.id]
            if event.policy != self._policy.sha256 or event.id in self._held or self._is_restricted(capture):
                continue
            with suppress(DamagedEvidence):  # then it is read again
                blocks = self._workspace.records(ledger, event)[0].block if event.has_blocks else None
                packed = pack_conversions(capture, blocks)
                event = replace(
                    event,
                    job=self._extraction.job,
                    id=capture.id,
                    at=clock.now(),
                    extraction=self._extraction.id,
                    stored=packed.stored if packed else (),
                    reader=None,
                )
                page = replace(capture, url=capture.page_url, rendering=None)
                result = PageResult(event, page, self._extraction.made_by, 0, contents, text_key)
                self._recorder.post(keep_pages, result, packed)
                kept.add(capture.id)
        if kept:
            noted = RecordsKept(
                job=self._extraction.job, id=self._extraction.id, requests=tuple(sorted(kept))
            )
            self._recorder.post_events(noted)
        return kept

    def _twins(self, ledger: Snapshot, captures: list[Answer]) -> dict[str, Answer]:
        """Return the captures that repeat one of the job before, by the id of that one."""
        twins = {each.id: each for each in captures if each.job != self._extraction.job}  # they were spared
        # The same bytes may load other data in a browser.
        fetched = [
            each for each in captures if isinstance(each, Reply) and not (each.id in twins or each.rendering)
        ]
        same = {(each.url, each.identity): each for each in fetched if each.changed is False}
        events = ledger.about_urls(Conclusion, [url for url, _ in same]) if same else []
        replies = {each.id: each for each in events if isinstance(each, Reply) and each.outcome in SERVED}
        for event in (each for each in events if each.job == self._earlier.job and each.role is Role.PAGE):
            old = replies.get(event.capture if isinstance(event, NotRefetched) else event.id)
            new = same.get((event.url, event.identity))
            if old and new and self._is_same(ledger, old, new):
                twins[old.id] = new
        return twins

    def _is_same(self, ledger: Snapshot, old: Reply, new: Reply) -> bool:
        if (old.sha256, old.signals, old.rendering) != (new.sha256, new.signals, None):
            return False
        if new.same_as and new.same_as == (old.same_as or old.id):
            return True
        try:  # the header says how the bytes are decoded
            one, other = (seal(self._workspace, ledger, each).open().head for each in (old, new))
        except (UnreadablePage, DamagedEvidence):
            return False
        return one.get("content-type") == other.get("content-type")

    def _is_restricted(self, capture: Answer) -> bool:
        """Return whether a feed now restricts the page. Its other signals are known to be as they were."""
        signals = self._rule_book.feeds.signals(capture.url, capture.asked, picture=capture.picture)
        return bool(judge_use(self._policy, signals).restrictions)
