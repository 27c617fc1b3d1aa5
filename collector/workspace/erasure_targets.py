"""Finding all that a workspace holds of some pages."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from collector.ledger.events import (
    Answer,
    Event,
    ModelIntent,
    ModelOutcome,
    ModelReplyReused,
    PageExtracted,
    RenderStarted,
)
from collector.policy.scope import SiteList
from collector.values import Role, Span
from collector.workspace import spans
from collector.workspace.ledger import Snapshot
from collector.workspace.sql.tables import model_calls, records
from collector.workspace.withdrawals import erased_requests


class Archived(NamedTuple):
    """Where an event's WARC records lie, and the withdrawal that covers them."""

    span: Span
    entry: str  # the one that covers its page


@dataclass(frozen=True)
class ErasureTargets:
    """Everything that an erasure of some pages must remove."""

    requests: dict[str, str]  # each with the entry that covers it, whether or not anything is left of it
    bodies: frozenset[str]  # the requests that are still in the archive
    records: dict[str, str]  # each with its request
    calls: frozenset[str]
    open_calls: int  # in a batch that is still out, so their replies are yet to come
    archived: dict[str, Archived]  # by the id of the first WARC record


def erasure_targets(ledger: Snapshot, pages: SiteList, also: Mapping[str, str] = {}) -> ErasureTargets:
    """Find all that the workspace holds of these pages.

    `also` maps single requests to what stands for their entry. Rule files are never targets: the audit
    needs them to judge every request that was made.
    """
    archived: dict[str, Archived] = {}

    def note(event: Event, entry: str) -> bool:
        span = spans.find(ledger, event.stored[0].id) if event.stored else None
        if span:
            archived[event.stored[0].id] = Archived(span, entry)
        return span is not None

    requests, bodies, for_rules = {}, set(), _holding_rules(ledger)
    for answer, entry in _answers(ledger, pages, also):
        requests[answer.id] = entry
        if answer.id not in for_rules and note(answer, entry):
            bodies.add(answer.id)
    for extracted in ledger.stream(PageExtracted):
        if extracted.id in requests:
            note(extracted, requests[extracted.id])
    calls = _calls(ledger, requests)
    sides = (e for kind in (ModelIntent, ModelOutcome) for e in ledger.stream(kind) if e.id in calls)
    return ErasureTargets(
        requests=requests,
        bodies=frozenset(bodies),
        records=_record_ids(ledger, requests),
        calls=frozenset(side.id for side in sides if note(side, calls[side.id])),
        open_calls=len(calls.keys() & _calls_in_open_batches(ledger)),
        archived=archived,
    )


def sharing_a_body(ledger: Snapshot, pages: SiteList) -> list[str]:
    """Return the other URLs whose captures are originals or revisits of these pages' own."""
    for_rules = _holding_rules(ledger)
    by_body: dict[str, set[str]] = {}
    for answer in ledger.stream(Answer):
        if (body := answer.same_as or answer.id) not in for_rules:
            by_body.setdefault(body, set()).add(answer.url)
    shared = (urls for urls in by_body.values() if len(urls) > 1 and any(map(pages.covering, urls)))
    return sorted({url for urls in shared for url in urls if not pages.covering(url)})


def _answers(ledger: Snapshot, pages: SiteList, also: Mapping[str, str]) -> Iterator[tuple[Answer, str]]:
    """Yield each answer that is to be erased, with the entry that covers it.

    What a rendered page loaded holds that page's content, from whichever host. But a script that other
    pages reused is their evidence too, so it stays as long as one of them does.
    """
    rendered = {
        e.id: entry
        for e in ledger.stream(RenderStarted)
        if (entry := pages.covering(e.url) or also.get(e.id))
    }
    # The other way round, a page goes with an answer to its scripts that its records took values from.
    loaded = ((e.id, *each) for e in ledger.stream(PageExtracted) for each in e.resources.items())
    takers = {
        page: entry for page, source, url in loaded if (entry := pages.covering(url) or also.get(source))
    }
    gone, users = erased_requests(ledger) | rendered.keys(), dict[str, list[str]]()
    for answer in ledger.stream(Answer) if rendered else ():
        for request in answer.rendering.reused if answer.rendering else ():
            users.setdefault(request, []).append(answer.id)
    for answer in ledger.stream(Answer):
        its_pages = [answer.parent or "", *users.get(answer.id, ())] if answer.role is Role.RESOURCE else []
        entries = (rendered[page] for page in its_pages if page in rendered)
        of_its_page = next(entries, None) if gone.issuperset(its_pages) else None
        if not answer.role.is_rule_file and (
            entry := pages.covering(answer.url) or also.get(answer.id) or of_its_page or takers.get(answer.id)
        ):
            yield answer, entry


def _calls(ledger: Snapshot, requests: dict[str, str]) -> dict[str, str]:
    """Return the model calls to erase, each with its entry.

    A call that also served a page which stays had the same prompt for both, so it stays with that page.
    """
    uses = [(e.id, e.request) for e in ledger.stream(ModelIntent)]
    uses += [(e.id, e.request) for e in ledger.stream(ModelReplyReused)]
    gone = erased_requests(ledger) | requests.keys()
    needed = {call for call, request in uses if request not in gone}
    return {call: requests[request] for call, request in uses if request in requests and call not in needed}


def _holding_rules(ledger: Snapshot) -> set[str]:
    return {e.same_as or e.id for e in ledger.stream(Answer) if e.role.is_rule_file}


def _record_ids(ledger: Snapshot, requests: Collection[str]) -> dict[str, str]:
    """Return these captures' records, from every extraction and attempt, each with its capture."""
    rows = ledger.sql.execute(sa.select(records.c.id, records.c.request).execution_options(yield_per=1000))
    return {record: request for record, request in rows if request in requests}


def _calls_in_open_batches(ledger: Snapshot) -> set[str]:
    waiting = model_calls.c.batch.is_not(None), model_calls.c.ending.is_(None)
    return set(ledger.sql.scalars(sa.select(model_calls.c.id).where(*waiting)))
