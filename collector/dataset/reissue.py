"""Keep other people's records when a person's erasure takes the captures that they came from.

A stored record cannot be changed, so each is erased, and stored anew as the view shows it: without the
person's name and words. Its evidence then points to a capture of which only the hash is left.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from collector.dataset.rights import Rights
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger.events import Answer, PageExtracted
from collector.ledger.records import Content
from collector.values import People
from collector.workspace.people import WithdrawnPeople
from collector.workspace.records import PageResult, page_state
from collector.workspace.view import View

CAPTURE_ERASED = "capture-erased"


def reissued(view: View, requests: Iterable[str], people: Mapping[str, People]) -> Iterator[PageResult]:
    """Yield what stays of each capture's records, in every extraction. `people` has each page's people."""
    ledger, rights = view.ledger, Rights(view)
    for request in sorted(requests):
        capture = ledger.find(Answer, request)
        if capture is None or request not in people or view.people.are_in(capture.page_url):
            continue
        last = {each.extraction: each for _, each in ledger.about_all(PageExtracted, [request])}
        for event in last.values():
            records, state = (
                view.records_of(event.extraction, request),
                page_state(ledger, event.extraction, request),
            )
            if not (records and state) or event.resources:  # the answers to its scripts go with it
                continue
            try:
                signals = rights.signals(capture)
            except (UnreadablePage, DamagedEvidence):  # an export could no longer tell what the site allows
                continue
            contents = [_flagged(each) for each in view.contents_of(event.extraction, request)]
            contents[0] = structs.replace(contents[0], people=_without(view.people, people[request]))
            yield PageResult(
                structs.replace(event, stored=(), reader=None, calls=(), of_erased=signals),
                structs.replace(capture, url=capture.page_url, rendering=None),
                records[0].made_by,
                state.attempt + 1,
                tuple(contents),
            )


def _flagged(content: Content) -> Content:
    return structs.replace(content, flags=tuple(dict.fromkeys((*content.flags, CAPTURE_ERASED))))


def _without(withdrawn: WithdrawnPeople, people: People) -> People:
    def others(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if not withdrawn.are_in(name))

    return replace(
        people,
        posters=others(people.posters),
        credited=others(people.credited),
        members=others(people.members),
        profiles=tuple(pair for pair in people.profiles if others(pair) == pair),
    )
