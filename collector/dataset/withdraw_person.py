"""Taking one person out: finding their name, dropping their records, and erasing what holds it."""

from __future__ import annotations

import secrets
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from collector.dataset.files import taking_turn
from collector.dataset.withdraw import EarlierExport, HeldContent, checked_reason, exports_holding
from collector.errors import UnreadablePage, UsageError
from collector.http.codings import decode_body
from collector.ledger.events import Answer, Erased, PersonWithdrawn, RecordsWithdrawn
from collector.ledger.records import top_field
from collector.page.parse import Parsed
from collector.policy.declared import Limits
from collector.policy.scope import SiteList
from collector.privacy.people.ownership import is_their_page, is_theirs
from collector.privacy.people.spelling import MOST_WORDS, words_in
from collector.privacy.people.vocabulary import NOBODY
from collector.privacy.urls import shown_url
from collector.values import Head, OnProgress, Progress, leaves
from collector.workspace import erasure
from collector.workspace.captures import read_captures
from collector.workspace.copies import copies_of_withdrawn
from collector.workspace.core import Workspace
from collector.workspace.corrections import Corrections
from collector.workspace.erasure_targets import erasure_targets
from collector.workspace.ledger import Snapshot
from collector.workspace.people import WithdrawnPeople, people_key, withdrawal_of, withdrawn_people
from collector.workspace.sealed import SealedCapture
from collector.workspace.stored_records import every_record_of
from collector.workspace.withdrawals import erased_requests, withdrawn, withdrawn_records

DEFAULT_REASON = "A person asked to be taken out"
_LONGEST_NAME = 200
_NO_TEXT = ("image/", "audio/", "video/", "font/")
_GZIPPED = Head(200, (("content-encoding", "gzip"),))
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP and Office files, whose words are not in their bytes


@dataclass(frozen=True)
class NamedPage:
    """A page on which the name occurs."""

    url: str  # with the name masked
    captures: int  # that hold it
    records: int  # that hold it, in every job and extraction
    own_records: int  # of those, the person's own
    fields: tuple[str, ...]


@dataclass(frozen=True)
class PersonWithdrawal:
    """What a person's withdrawal covers. It never holds the name."""

    places: tuple[NamedPage, ...]
    records_dropped: int
    records_masked: int
    exports: tuple[EarlierExport, ...]
    held: HeldContent  # what there was to erase
    unread: tuple[str, ...] = ()  # pages whose captures could not be searched
    rule_files: tuple[str, ...] = ()  # that hold the name, and are never erased: the audit needs them
    erased: bool = False


@dataclass
class _Occurrences:
    """Where a name was found, by request."""

    urls: dict[str, str] = field(default_factory=dict)
    captures: set[str] = field(default_factory=set)
    records: Counter[str] = field(default_factory=Counter)
    own: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    fields: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    unread: set[str] = field(default_factory=set)
    rule_files: set[str] = field(default_factory=set)

    @property
    def requests(self) -> set[str]:
        return self.captures | self.records.keys()


def withdraw_person(
    workspace: Workspace, name: str, reason: str | None, *, erase: bool, report: OnProgress
) -> PersonWithdrawal:
    """Withdraw a person by name. To repeat a withdrawal logs only what is new."""
    name, reason = _checked(name), checked_reason(DEFAULT_REASON if reason is None else reason)
    with workspace.read() as ledger:
        withdrawn_people(workspace, ledger)  # a lost key must not be replaced by a new one
    key = people_key(workspace)
    new = withdrawal_of(key, name, reason)
    with workspace.write() as transaction:  # it holds at once: the search can take long
        same = (each for each in transaction.stream(PersonWithdrawn) if each.spellings == new.spellings)
        if (event := next(same, new)) is new:
            transaction.log(new)
    person = WithdrawnPeople.of(key, event)
    with workspace.read() as ledger:
        found = _search(workspace, ledger, person, report)
    with workspace.write() as transaction:
        own = {record for some in found.own.values() for record in some} - withdrawn_records(transaction)
        named = found.requests - withdrawn_people(workspace, transaction).captures
        if own or named:
            transaction.log(
                RecordsWithdrawn(id=event.id, records=tuple(sorted(own)), requests=tuple(sorted(named)))
            )
    with taking_turn(workspace) if erase else nullcontext():  # only then is it known which exports hold it
        extent = _extent(workspace, found, person, event.id)
        if erase:
            erasure.erase(workspace, {}, report, dict.fromkeys(found.requests, event.id))
    return replace(extent, erased=erase)


def preview_person(workspace: Workspace, name: str, report: OnProgress) -> PersonWithdrawal:
    """Return what a person's withdrawal would cover. Nothing is changed."""
    key = secrets.token_bytes()
    person = WithdrawnPeople.of(key, withdrawal_of(key, _checked(name), ""))
    with workspace.read() as ledger:
        found = _search(workspace, ledger, person, report)
    return _extent(workspace, found, person, "")


def pages_to_withhold(workspace: Workspace, report: OnProgress) -> list[str]:
    """Return the URLs of the pages that quote a withdrawn page, or that may name a withdrawn person."""
    copies = copies_of_withdrawn(workspace, report)
    with workspace.read() as ledger:
        if not (people := withdrawn_people(workspace, ledger)):
            return copies
        found = _search(workspace, ledger, people, report)
    return copies + [found.urls[request].partition("#")[0] for request in found.requests | found.unread]


def _checked(name: str) -> str:
    words = words_in(name) if len(name) <= _LONGEST_NAME and name.isprintable() else []
    if len(words) > MOST_WORDS or len("".join(words)) < 2:
        raise UsageError(f'--person takes one name or handle of up to {MOST_WORDS} words, such as "Ada Ruiz"')
    if NOBODY.issuperset(words):
        raise UsageError("many people post under that name, so it names nobody: withdraw the page instead")
    return name.strip()


def _search(
    workspace: Workspace, ledger: Snapshot, person: WithdrawnPeople, report: OnProgress
) -> _Occurrences:
    found, erased, corrections = _Occurrences(), erased_requests(ledger), Corrections(workspace, ledger)
    every = [answer for answer in ledger.stream(Answer) if answer.id not in erased]
    answers = [answer for answer in every if not answer.role.is_rule_file]
    found.urls = {answer.id: answer.page_url for answer in every}
    kept = [answer for answer in every if answer.stored and answer.body_kept and answer.status]
    holds = partial(_holds, person)
    for answer, is_locked in read_captures(workspace, ledger, kept, holds, "Searching captures", report):
        if answer.role.is_rule_file:  # a site may answer for a missing one with a page, sidebar and all
            found.rule_files.update([answer.id] if is_locked else ())
        elif is_locked is not False:
            (found.captures if is_locked else found.unread).add(answer.id)
    person = replace(person, captures=frozenset(found.captures))
    for done, answer in enumerate(answers):
        report(Progress("Searching records", done, len(answers)))
        url = person.text(answer.page_url)
        if answer.stored and (url != answer.page_url or person.hidden(answer.location) != answer.location):
            found.captures.add(answer.id)
        for record in every_record_of(ledger, answer.id):
            corrected = {name: each.value for name, each in corrections.of(record).items()}
            record = msgspec.structs.replace(record, data=record.data | corrected, people=None)
            if (masked := person.hidden(record)) is not record:
                found.records[answer.id] += 1
                pairs = zip(leaves(record.data), leaves(masked.data), strict=True)
                found.fields[answer.id].update(top_field(was[0]) for was, now in pairs if was != now)
                if is_theirs(masked.data) or is_their_page(url):
                    found.own[answer.id].append(record.id)
    # A revisit has no body of its own, so it goes with the capture that has.
    found.captures.update(answer.id for answer in answers if answer.same_as in found.captures)
    return found


def _holds(person: WithdrawnPeople, sealed: SealedCapture, _url: str) -> bool:
    capture, limit = replace(sealed, masked=None).open(), Limits().response_bytes
    texts = [value for _, value in capture.head.headers]
    for document in {capture.as_served(limit), capture.document(limit)}:
        if (parsed := Parsed(document)).format == "pdf":
            texts += parsed.html, document.data.decode("latin-1")  # the second has its metadata
        elif document.data.startswith(_PACKED):
            raise UnreadablePage("unsupported-type")
        elif document.data.startswith(b"\x1f\x8b"):  # as a sitemap may be
            texts.append(decode_body(_GZIPPED, document.data, limit).decode(errors="replace"))
        elif not document.media_type.startswith(_NO_TEXT):
            texts.append(parsed.text)
    return any(map(person.are_in, texts))


def _extent(
    workspace: Workspace, found: _Occurrences, person: WithdrawnPeople, event: str
) -> PersonWithdrawal:
    with workspace.read() as ledger:
        held = erasure_targets(ledger, SiteList(()), dict.fromkeys(found.requests, event))
        erased_before = {request for each in ledger.about(Erased, event) for request in each.requests}
        exports = exports_holding(ledger, found.records.keys() | erased_before)
        others, gone = withdrawn_people(workspace, ledger), withdrawn(ledger)

    def shown(request: str) -> str:
        url = found.urls[request]
        return "(a withdrawn page)" if gone.covering(url) else others.text(person.text(shown_url(url)))

    by_url = defaultdict(list)
    for request in found.requests:
        by_url[shown(request)].append(request)
    places = tuple(
        NamedPage(
            url,
            captures=len(found.captures.intersection(requests)),
            records=sum(found.records[each] for each in requests),
            own_records=sum(len(found.own[each]) for each in requests),
            fields=tuple(sorted({name for each in requests for name in found.fields[each]})),
        )
        for url, requests in by_url.items()
    )
    dropped = sum(place.own_records for place in places)
    return PersonWithdrawal(
        places=tuple(sorted(places, key=lambda place: (-place.own_records, -place.records, place.url))),
        records_dropped=dropped,
        records_masked=found.records.total() - dropped,
        exports=exports,
        held=HeldContent.of(held),
        unread=tuple(sorted(set(map(shown, found.unread - found.requests)))),
        rule_files=tuple(sorted(set(map(shown, found.rule_files)))),
    )
