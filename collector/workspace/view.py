"""The one way out for data: records, URLs and page text, with withdrawals, corrections and masks applied.

Code that shows or hands on what was collected makes a `View`, and reads from that. Two things keep new code
safe without any effort of its own. The import rules in `pyproject.toml` keep it from the stored records,
and `@through_view` masks whatever a public method of `Collection` or `Queries` returns.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Set
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property, partial, wraps
from itertools import chain
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import structs

from collector.errors import NotFound, Withheld
from collector.ledger.events import (
    AlarmsAccepted,
    Answer,
    Corrected,
    ExtractionStarted,
    HealthChecked,
    PageExtracted,
)
from collector.ledger.records import (
    ALARM,
    CORRECTED,
    LISTING,
    Content,
    Evidence,
    Mention,
    Record,
    redacted,
    top_field,
)
from collector.privacy.passages import KnownPassages, site_of, source_without_passages, without_passages
from collector.privacy.results import masked
from collector.privacy.urls import with_shown_urls
from collector.values import Document
from collector.workspace import records, stored_records
from collector.workspace.alarms import held_pages, under_alarm
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.corrections import Corrections
from collector.workspace.labels import LabelBook
from collector.workspace.ledger import Snapshot
from collector.workspace.people import withdrawn_people
from collector.workspace.sealed import SealedCapture
from collector.workspace.withdrawals import every_withdrawal, withdrawn, withdrawn_records

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

BLANK = msgspec.Raw(b"{}")
_OVERLAYS = (Corrected, HealthChecked, AlarmsAccepted)
_LISTS_THE_REST = "`collector records` lists the rest"


class Audience(Enum):
    """Whom a view's records are for. What was withdrawn is kept from every audience."""

    READER = auto()  # a person or a model: URLs lose their secrets, and labels are added
    PIPELINE = auto()  # code that finds captures by a record's URL as it was sent, and masks that itself
    GUEST = auto()  # a reader who is shown only what an export would: see `show_to`


class GuestMask(Protocol):
    """The masks of an export, as one view applies them."""

    def record(self, record: Record) -> Record:
        """Return a record with its personal details masked, and with pseudonyms."""

    def show(self, result: T, about: Record | None) -> T:
        """Mask any other result likewise."""

    def withholds(self, request: str) -> bool:
        """Return whether an export would keep back any of a capture's words."""


_GUESTS: ContextVar[Callable[[View], GuestMask] | None] = ContextVar("guests", default=None)


def show_to(guests: Callable[[View], GuestMask] | None) -> None:
    """Make all later views in this context, such as one request's, a guest's. None ends that.

    It is not an argument of each method, so that no route or query can forget to pass it on.
    """
    _GUESTS.set(guests)


class Place(NamedTuple):
    """Where a record stands among a job's records."""

    id: str
    extraction: str
    request: str
    position: int


class Outline(msgspec.Struct, gc=False):
    """The parts of a record that a search looks at, with the large ones left undecoded."""

    id: str
    request: str
    status: str
    url: str
    identity: str
    sha256: str
    fetched: str
    data: msgspec.Raw = BLANK
    evidence: msgspec.Raw = BLANK
    fields: msgspec.Raw = BLANK
    flags: tuple[str, ...] = ()
    confidence: float | None = None


class Yield(msgspec.Struct):
    """What the extractor got for one record: the paths that it filled, and the values that it kept out."""

    id: str
    url: str
    status: str
    evidence: dict[str, msgspec.Raw] = {}  # only the paths are given out
    rejected: tuple[Mention, ...] = ()
    conflicts: tuple[Mention, ...] = ()
    confidence: float | None = None
    site: str = ""  # the view adds it to a record that has a confidence


OutlineTest = Callable[[Outline], bool]
_OUTLINE = msgspec.json.Decoder(Outline)


class View:
    """A snapshot of the workspace as it may be shown.

    With `as_extracted`, corrections are not applied. That is for tracing, reviewing and comparing what the
    extractor did. `makes_rows` is for code that applies an export's masks itself, even for a guest.
    """

    def __init__(
        self,
        workspace: Workspace,
        ledger: Snapshot,
        audience: Audience = Audience.READER,
        *,
        as_extracted: bool = False,
        makes_rows: bool = False,
    ) -> None:
        self.workspace, self.ledger = workspace, ledger
        guests = None if makes_rows else _GUESTS.get()
        self.audience = Audience.GUEST if guests and audience is Audience.READER else audience
        self._guest, self._as_extracted = guests(self) if guests else None, as_extracted
        self._withdrawn_pages = withdrawn(ledger)
        self.people = withdrawn_people(workspace, ledger)
        self._url_mask = cache(partial(records.url_mask, ledger))
        self._schema = cache(partial(records.schema_with_hash, ledger))
        self._held = cache(partial(held_pages, ledger))

    @property
    def version(self) -> object:
        """Return a value that changes whenever something is withdrawn, corrected or held back."""
        return (
            self.ledger.size() if self._guest else None,  # any request can bring a site's opt-out
            self.audience,
            every_withdrawal(self.ledger),
            *(len(self.ledger.bodies(kind)) for kind in _OVERLAYS),
        )

    # Records

    def records(self, extraction: str, on_withdrawn: Callable[[str], None] | None = None) -> Iterator[Record]:
        """Yield an extraction's records. `on_withdrawn` gets the id of each that is left out."""
        for stored in stored_records.pages_of(self.ledger, extraction):
            shown = self._shown_page(stored)
            if on_withdrawn and len(shown) < len(stored):
                for name in sorted({each.id for each in stored} - {each.id for each in shown}):
                    on_withdrawn(name)
            yield from shown

    def pages(
        self, extraction: str, start: str = "", status: str | None = None
    ) -> Generator[list[Record], None, None]:
        """Yield each page's records, from the request `start` on. `status` may skip those without it."""
        status = None if self._held(extraction) else status  # an alarm changes it
        with closing(stored_records.pages_of(self.ledger, extraction, start, status)) as stored:
            yield from filter(None, map(self._shown_page, stored))

    def records_of(self, extraction: str, request: str) -> list[Record]:
        """Return the records that one extraction made of one capture."""
        return self._shown_page(stored_records.records_of(self.ledger, extraction, request))

    def contents_of(self, extraction: str, request: str) -> list[Content]:
        """Return what may be stored anew of one capture's records, with the page's people.

        An alarm is left off, because it must be possible to lift it.
        """
        stored = {each.id: each for each in stored_records.records_of(self.ledger, extraction, request)}
        contents = [
            structs.replace(
                records.content_of(structs.replace(each, flags=tuple(f for f in each.flags if f != ALARM))),
                status=stored[each.id].status,
            )
            for each in self._shown_page(list(stored.values()))
        ]
        people = next((each.people for each in stored.values()), None)
        return [*(structs.replace(each, people=people) for each in contents[:1]), *contents[1:]]

    def records_of_each(self, extraction: str, requests: Iterable[str]) -> Iterator[Record]:
        """Yield the records of a few hundred captures, with one query."""
        pages = stored_records.records_of_each(self.ledger, extraction, requests)
        return chain.from_iterable(map(self._shown_page, pages))

    def record(self, name: str) -> Record:
        """Return the record with this id, or a unique start of one. Raise `NotFound` if it was withdrawn."""
        return self.record_and_event(name)[0]

    def record_and_event(self, name: str) -> tuple[Record, PageExtracted]:
        """Return a record as `record` does, and the event that logged it."""
        record, event = stored_records.find_record(self.ledger, name)
        if any(map(self.is_withdrawn, (record.url, *event.urls))):
            raise NotFound(f"the page of record {record.id} was withdrawn", _LISTS_THE_REST)
        if record.id in self._withdrawn_records:
            raise NotFound(f"record {record.id} was withdrawn", _LISTS_THE_REST)
        return self._shown(record), event

    def place_of(self, job: str, name: str) -> Place:
        """Return where a record of this job stands, so that paging can go on even if it was withdrawn."""
        record, _ = stored_records.find_record(self.ledger, name)
        if record.job != job:
            raise NotFound(f"record {record.id} is not of job {job}", "`collector records` lists them")
        return Place(record.id, record.extraction, record.request, record.position)

    def outlines(
        self, extraction: ExtractionStarted, *, values: OutlineTest | None, urls: OutlineTest | None
    ) -> Iterator[Outline]:
        """Yield an outline of each record, far more quickly than `records`, and with no check of hashes.

        Masking is the slow part, so the values and the URL are blank unless the record passes that test as
        it is stored.
        """
        show_url = self._url_mask(extraction.job)
        for body in self._bodies(extraction):
            outline = stored_records.decoded(body, _OUTLINE)
            if outline.id in self._withdrawn_records:
                continue
            has_values = values is not None and values(outline)
            may_be_masked = has_values and (self.people or self._passages_of(outline.url))
            is_held = outline.request in self._held(extraction.id)
            if (
                (self._guest and (values or urls))
                or may_be_masked
                or is_held
                or self._may_be_corrected(outline.sha256)
            ):
                shown = self._shown(stored_records.decoded(body, stored_records.RECORD))
                yield _OUTLINE.decode(msgspec.json.encode(shown))
                continue
            outline.url = self.people.text(show_url(outline.url)) if urls and urls(outline) else ""
            if not has_values:
                outline.data = outline.evidence = BLANK
            yield outline

    def yields(self, extraction: ExtractionStarted) -> Iterator[Yield]:
        """Yield enough of each record to count how well each field was extracted. Hashes are not checked."""
        for body in self._bodies(extraction):
            with suppress(msgspec.DecodeError, UnicodeError):  # reading the record reports it
                if (found := msgspec.json.decode(body, type=Yield)).id not in self._withdrawn_records:
                    url, paths = found.url, dict.fromkeys(found.evidence, msgspec.Raw())
                    site = "" if found.confidence is None else self.people.text(site_of(url))
                    found = structs.replace(found, url="", evidence=paths, site=site)
                    yield self.show(found, url) if found.rejected or found.conflicts else found

    def longest_records(self, extraction: str, longer_than: int) -> Iterator[Record]:
        """Yield the records that are stored in more than so many bytes, and those that were corrected."""
        rows = stored_records.bodies(self.ledger, extraction, longer_than)
        requests = {request for request, _ in rows}
        for request in requests | {event.request for event in self.ledger.stream(Corrected)}:
            yield from self.records_of(extraction, request)

    # URLs, page text and all else

    def is_withdrawn(self, url: str) -> bool:
        """Return whether the page at this URL was withdrawn, or is a withdrawn person's profile."""
        return bool(self._withdrawn_pages.covering(url)) or self.people.is_profile(url)

    def withholds(self, request: str) -> bool:
        """Return whether a capture's words are kept from this audience, as they would be from an export."""
        return self._guest is not None and self._guest.withholds(request)

    def url(self, url: str, job: str) -> str:
        """Return one of a job's URLs without its secrets and without withdrawn names."""
        return self.people.text(self._url_mask(job)(url))

    def capture(self, answer: Answer) -> SealedCapture:
        """Return a capture whose text lacks withdrawn names and passages, for a worker process to read."""
        if self.withholds(answer.id):
            raise Withheld
        sealed = seal(self.workspace, self.ledger, answer)
        if hashes := self._passages_of(answer.url):
            return replace(sealed, masked=partial(_document_without, hashes, sealed.masked))
        return sealed

    def show(self, result: T, url: str | None = None, *, about: Record | None = None) -> T:
        """Return any result without withdrawn names and passages. An iterator is masked as it is read.

        A text is taken to be from the site of the nearest object round it that has a `url`, or else of
        this `url`. Records are left as they are, since only a view gives them out. `about` is the
        record whose page the result quotes.
        """
        passages = _PassageMask(self._passages, self._passages_of(url))
        if self._passages:
            result = masked(result, passages, skip=(Record,))
        if self.people:
            result = masked(result, self.people, skip=(Record,))
        if self._passages and self.people:  # a passage that was withdrawn after a name holds its stand-in
            result = masked(result, passages, skip=(Record,))
        return self._guest.show(result, about) if self._guest else result

    # What is applied to each record, in order

    @cached_property
    def corrections(self) -> Corrections:
        return Corrections(self.workspace, self.ledger)

    @cached_property
    def _withdrawn_records(self) -> frozenset[str]:
        return withdrawn_records(self.ledger)

    @cached_property
    def _labels(self) -> LabelBook:
        return LabelBook(self.ledger)

    @cached_property
    def _passages(self) -> Mapping[str, Set[int]]:
        if not (self._withdrawn_pages or self.people):
            return {}
        from collector.workspace.copies import withdrawn_passages  # it loads the page reader

        return withdrawn_passages(self.workspace, self.ledger)

    @cached_property
    def _passages_anywhere(self) -> KnownPassages:
        return KnownPassages(frozenset().union(*self._passages.values()))

    def _passages_of(self, url: str | None) -> KnownPassages:
        if not (url and self._passages):
            return self._passages_anywhere
        return replace(self._passages_anywhere, headlines=self._passages.get(site_of(url), frozenset()))

    def _may_be_corrected(self, sha256: str) -> bool:
        return not self._as_extracted and self.corrections.may_apply_to(sha256)

    def _bodies(self, extraction: ExtractionStarted) -> Iterator[bytes]:
        gone = records.withdrawn_pages(self.ledger, extraction)
        rows = stored_records.bodies(self.ledger, extraction.id)
        return (body for request, body in rows if request not in gone)

    def _shown_page(self, page: list[Record]) -> list[Record]:
        if page and self._withdrawn_pages:
            sources = (page[0].url, *records.resources_of(self.ledger, page).values())
            if any(map(self.is_withdrawn, sources)):
                return []
        return [self._shown(record) for record in page if record.id not in self._withdrawn_records]

    def _shown(self, stored: Record) -> Record:
        record = structs.replace(stored, people=None)
        if stored.request in self._held(stored.extraction):
            record = under_alarm(record)
        if self._may_be_corrected(stored.sha256):
            record = self._corrected(record)
        if self.audience is not Audience.PIPELINE:
            url, errors = self._url_mask(record.job)(record.url), tuple(map(with_shown_urls, record.errors))
            record = structs.replace(self._labels.on(record), url=url, errors=errors)
        record, hashes = self.people.without_words(record), self._passages_of(stored.url)
        record = self._without_passages(record, hashes)
        if (unnamed := self.people.hidden(record)) is not record:
            record = self._without_passages(unnamed, hashes)  # a passage can hold a name's stand-in
        if self._guest:
            record = self._guest.record(record)
        if self.audience is Audience.PIPELINE and record.url != stored.url:
            record = structs.replace(record, url=stored.url)
        return record

    def _corrected(self, record: Record) -> Record:
        """Put corrected values in place of the extracted ones, unless the extractor now finds the same."""
        found = self.corrections.of(record).items()
        values = {name: each.value for name, each in found if each.value != record.data.get(name)}
        evidence = {path: each for path, each in record.evidence.items() if top_field(path) not in values}
        states = dict(record.fields)
        for name, value in values.items():
            states[name] = "absent" if value in (None, []) else "found"
            if states[name] == "found":
                evidence[name] = Evidence("", CORRECTED)
        return structs.replace(
            record, data=record.data | values, evidence=evidence, fields=states, corrected=tuple(values)
        )

    def _without_passages(self, record: Record, hashes: KnownPassages) -> Record:
        if not hashes:
            return record
        schema = self._schema(record.job, record.made_by.schema_sha256)
        in_list = schema.many_a_page or LISTING in record.flags
        data = without_passages(record.data, hashes, in_list=in_list)
        record = redacted(record, data)
        # Quotes, rejected values and the like can hold a passage too.
        rest = masked(structs.replace(record, data={}), _PassageMask({}, hashes, in_list))
        return structs.replace(rest, data=data)


@dataclass(frozen=True)
class _PassageMask:
    """Cuts the lines that hold withdrawn passages. It takes up a site's headlines wherever it meets a URL."""

    by_site: Mapping[str, Set[int]]
    hashes: KnownPassages
    in_list: bool = True

    def text(self, text: str) -> str:
        return (without_passages(text, self.hashes, in_list=self.in_list) or "") if self.hashes else text

    def entering(self, value: T) -> tuple[T, _PassageMask]:
        url = getattr(value, "url", None)
        if self.by_site and isinstance(url, str) and "://" in url:
            return value, replace(
                self, hashes=replace(self.hashes, headlines=self.by_site.get(site_of(url), frozenset()))
            )
        return value, self


def _document_without(
    hashes: KnownPassages, mask_names: Callable[[Document], Document] | None, document: Document
) -> Document:
    named = mask_names(document) if mask_names else document

    def mask(source: str) -> str:
        source = source_without_passages(source, hashes)
        return source_without_passages(named.mask(source), hashes) if named.mask else source

    return replace(named, mask=mask)


def shown(workspace: Workspace, result: T, about: Record | None = None) -> T:
    """Return a result as `View.show` gives it now."""
    with workspace.read() as ledger:
        return View(workspace, ledger).show(result, about=about)


def through_view(workspace_of: Callable[[Any], Workspace | None]) -> Callable[[type[T]], type[T]]:
    """Return a class decorator that passes what each public method returns through `View.show`.

    `workspace_of` gives an object's workspace, or None if it has opened none and so has read nothing.
    """

    def showing(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(self: object, /, *args: Any, **kwargs: Any) -> Any:
            result = method(self, *args, **kwargs)
            workspace = None if isinstance(result, int | float | None) else workspace_of(self)
            return result if workspace is None else shown(workspace, result)

        return call

    def decorate(cls: type[T]) -> type[T]:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_") and not hasattr(member, "verbatim"):
                setattr(cls, name, showing(member))
        return cls

    return decorate


def verbatim(method: F) -> F:
    """Exempt a method from `through_view`, because its result holds no page's words or is masked already."""
    vars(method)["verbatim"] = True
    return method
