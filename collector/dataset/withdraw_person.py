"""Taking one person out: finding their name, dropping their records, and erasing what holds it."""

from __future__ import annotations

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec

import msgspec

from collector.dataset.files import taking_turn
from collector.dataset.reissue import CAPTURE_ERASED, reissued
from collector.dataset.withdraw import EarlierExport, HeldContent, checked_reason, exports_holding
from collector.errors import UnreadablePage, UsageError
from collector.http.codings import decode_body
from collector.ledger.events import Answer, Erased, PersonWithdrawn, RecordsWithdrawn, new_id
from collector.ledger.records import Record, top_field
from collector.page.parse import Parsed
from collector.page.pictures.files import picture_format
from collector.policy.declared import Limits
from collector.policy.scope import SiteList
from collector.privacy.passages import KnownPassages, site_of, without_passages
from collector.privacy.people.ownership import is_theirs
from collector.privacy.people.posters import people_in
from collector.privacy.people.spelling import MOST_WORDS, words_in
from collector.privacy.people.vocabulary import NOBODY
from collector.privacy.people.words import TheirWords, passages_of, their_words
from collector.privacy.urls import shown_url
from collector.values import Head, OnProgress, People, Progress, leaves
from collector.workspace import erasure
from collector.workspace.captures import read_captures
from collector.workspace.copies import Passages, copies_of_withdrawn, keep_passages
from collector.workspace.core import Workspace
from collector.workspace.corrections import Corrections
from collector.workspace.erasure_targets import erasure_targets
from collector.workspace.ledger import Snapshot
from collector.workspace.people import WithdrawnPeople, people_key, withdrawal_of, withdrawn_people
from collector.workspace.records import PageResult
from collector.workspace.sealed import SealedCapture
from collector.workspace.stored_records import every_record_of
from collector.workspace.view import Audience, View
from collector.workspace.withdrawals import erased_requests, withdrawn, withdrawn_records

DEFAULT_REASON = "A person asked to be taken out"
_LONGEST_NAME = 200
_JOINERS = dict.fromkeys(range(0x200B, 0x2010))  # such as the half space of Persian
_OF_THE_POST = re.compile(r"(?i)title|thread|author|date|link|url")  # as against what somebody wrote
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
    words: dict[str, TheirWords] = field(default_factory=dict)
    people: dict[str, People] = field(default_factory=dict)
    lines: set[str] = field(default_factory=set)  # as `WithdrawnPeople.mark` gives them
    said: set[str] = field(default_factory=set)  # the lines of their posts whose captures are gone
    profiles: set[str] = field(default_factory=set)  # marked, as `lines` are
    passages: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))  # by site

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
        known = withdrawn_people(workspace, transaction)
        named, lines = found.requests - known.captures, found.lines - known.lines
        if own or named or lines or found.profiles - known.profiles:
            hashes = {site: sorted(some) for site, some in found.passages.items() if some}
            keep_passages(workspace, [Passages(entry := new_id(), hashes)] if hashes else [])
            transaction.log(
                RecordsWithdrawn(
                    id=event.id,
                    records=tuple(sorted(own)),
                    requests=tuple(sorted(named)),
                    lines=tuple(sorted(lines)),
                    profiles=tuple(sorted(found.profiles)),
                    passages=entry if hashes else "",
                )
            )

    def staying(ledger: Snapshot) -> Iterator[PageResult]:
        return reissued(View(workspace, ledger, Audience.PIPELINE), found.requests, found.people)

    with taking_turn(workspace) if erase else nullcontext():  # only then is it known which exports hold it
        extent = _extent(workspace, found, person, event.id)
        if erase:
            erasure.erase(workspace, {}, report, dict.fromkeys(found.requests, event.id), staying)
    return replace(extent, erased=erase)


def preview_person(workspace: Workspace, name: str, report: OnProgress) -> PersonWithdrawal:
    """Return what a person's withdrawal would cover. Nothing is changed."""
    key = secrets.token_bytes()
    person = WithdrawnPeople.of(key, unlogged := withdrawal_of(key, _checked(name), ""))
    with workspace.read() as ledger:
        found = _search(workspace, ledger, person, report)
    return _extent(workspace, found, person, unlogged.id)


def pages_to_withhold(workspace: Workspace, report: OnProgress) -> list[str]:
    """Return the URLs of the pages that quote a withdrawn page, or that may name a withdrawn person."""
    copies = copies_of_withdrawn(workspace, report)
    with workspace.read() as ledger:
        if not (people := withdrawn_people(workspace, ledger)):
            return copies
        found = _search(workspace, ledger, people, report)
    return copies + [found.urls[request].partition("#")[0] for request in found.requests | found.unread]


def _checked(name: str) -> str:
    is_text = name.translate(_JOINERS).isprintable()
    words = words_in(name) if len(name) <= _LONGEST_NAME and is_text else []
    if len(words) > MOST_WORDS or len("".join(words)) < 2:
        raise UsageError(f'--person takes one name or handle of up to {MOST_WORDS} words, such as "Ada Ruiz"')
    if NOBODY.issuperset(words):
        raise UsageError("many people post under that name, so it names nobody: withdraw the page instead")
    return name.strip()


def _search(
    workspace: Workspace, ledger: Snapshot, person: WithdrawnPeople, report: OnProgress
) -> _Occurrences:
    found, erased, corrections = _Occurrences(), erased_requests(ledger), Corrections(workspace, ledger)
    every = list(ledger.stream(Answer))  # an erased capture's records may have been reissued
    answers = [answer for answer in every if not answer.role.is_rule_file]
    found.urls = {answer.id: answer.page_url for answer in every}
    kept = [
        each for each in every if each.stored and each.body_kept and each.status and each.id not in erased
    ]
    holds = partial(_holds, person)
    for answer, is_named in read_captures(workspace, ledger, kept, holds, "Searching captures", report):
        if answer.role.is_rule_file:  # a site may answer for a missing one with a page, sidebar and all
            found.rule_files.update([answer.id] if is_named else ())
        elif is_named is not False:
            (found.captures if is_named else found.unread).add(answer.id)
    _read_posts(
        workspace, ledger, [each for each in kept if each.id in found.captures], person, found, report
    )
    for request in erased:
        for record in every_record_of(ledger, request):
            _note_own_post(record, person, found)
    person = replace(person, captures=frozenset(found.captures), profiles=frozenset(found.profiles))
    passages = KnownPassages(frozenset().union(*found.passages.values()))
    for done, answer in enumerate(answers):
        report(Progress("Searching records", done, len(answers)))
        is_named = person.are_in(answer.page_url) or person.hidden(answer.location) != answer.location
        if answer.stored and answer.id not in erased and (is_named or person.own(answer.page_url)):
            found.captures.add(answer.id)
        for record in every_record_of(ledger, answer.id):
            corrected = {name: each.value for name, each in corrections.of(record).items()}
            _search_record(
                msgspec.structs.replace(record, data=record.data | corrected), person, passages, found
            )
    # A revisit has no body of its own, so it goes with the capture that has.
    found.captures.update(
        each.id for each in answers if each.same_as in found.captures and each.id not in erased
    )
    return found


def _read_posts(
    workspace: Workspace,
    ledger: Snapshot,
    captures: list[Answer],
    person: WithdrawnPeople,
    found: _Occurrences,
    report: OnProgress,
) -> None:
    """Find the person's posts on the pages that name them."""
    read = partial(_posts, person)
    for answer, result in read_captures(workspace, ledger, captures, read, "Finding their posts", report):
        if result:
            words, found.people[answer.id] = result
            found.words[answer.id] = words
            found.passages[site_of(answer.url)] |= words.passages
            found.profiles.update(person.mark(link.rstrip("/")) for link in words.profiles)
    for answer in ledger.stream(Answer) if found.words else ():
        if answer.same_as in found.words:
            found.words[answer.id], found.people[answer.id] = (
                found.words[answer.same_as],
                found.people[answer.same_as],
            )


def _posts(person: WithdrawnPeople, sealed: SealedCapture, _url: str) -> tuple[TheirWords, People]:
    parsed = Parsed(replace(sealed, masked=None).open().document(Limits().response_bytes))
    return their_words(parsed, person.text), people_in(parsed)


def _note_own_post(record: Record, person: WithdrawnPeople, found: _Occurrences) -> None:
    """Note the passages of a post whose capture is gone, so that quotations of it are still found."""
    if (
        (text := record.data.get("text"))
        and "quoted" in record.data
        and is_theirs(person.hidden(record.data))
    ):
        found.passages[site_of(record.url)] |= passages_of([str(text)])
        found.said.update(filter(None, str(text).split("\n")))


def _search_record(
    record: Record, person: WithdrawnPeople, passages: KnownPassages, found: _Occurrences
) -> None:
    """Note whether a record holds the person's name or words, and whether it is wholly theirs."""
    request, people = record.request, record.people
    words, record = found.words.get(request, TheirWords()), msgspec.structs.replace(record, people=None)
    if people:
        found.people.setdefault(request, people)
    masked = person.hidden(record)
    fields = {
        top_field(was[0])
        for was, now in zip(leaves(record.data), leaves(masked.data), strict=True)
        if was != now
    }
    is_own = (
        person.own(record.url) or words.is_whole_page or (masked is not record and is_theirs(masked.data))
    )
    is_poster = bool(people and any(map(person.are_in, (*people.posters, *people.members, *people.credited))))
    if CAPTURE_ERASED in record.flags and is_poster and fields and "quoted" not in record.data:
        is_own = True  # without the capture, their words cannot be told from the others'
    for path, value in leaves(record.data) if (words.theirs or found.said) and not is_own else ():
        is_text = isinstance(value, str) and not _OF_THE_POST.fullmatch(path)
        quoted = found.said if top_field(path) == "quoted" else ()
        every = value.split("\n") if is_text else ()
        if lines := [line for line in every if line in quoted or words.hold(line)]:
            found.lines.update(person.mark(request, line) for line in lines)
            fields.add(top_field(path))
    shown = person.without_words(record).data
    shown = without_passages(shown, passages, in_list=False) if passages else shown
    fields.update(name for name in shown if shown[name] != record.data[name])
    if fields or is_own or masked is not record:
        found.records[request] += 1
        found.fields[request] |= fields
        found.own[request] += [record.id] if is_own else []
    elif is_poster:
        found.captures.add(request)  # the record lists its page's people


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
        elif picture_format(document.data) and find_spec("PIL"):
            from collector.page.pictures.pixels import read_credits  # it needs the extra

            texts += read_credits(document.data)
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
