"""The masks of an export, for guests: those who may read a workspace, but not run anything in it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from msgspec import structs

from collector.dataset.columns import Column, data_column
from collector.dataset.pseudonyms import Pseudonyms, RowNames
from collector.dataset.review.verdicts import Judgement
from collector.dataset.source import JobRecords, JobSelection
from collector.errors import UsageError, Withheld
from collector.extract.masking import masked_content
from collector.ledger.events import ExtractionStarted, PageExtracted, PolicySet
from collector.ledger.records import Record, bare_record, top_field
from collector.privacy.masking import mask
from collector.privacy.results import masked
from collector.privacy.urls import with_shown_urls
from collector.privacy.values import Masker
from collector.workspace.core import Workspace
from collector.workspace.jobs import find_job
from collector.workspace.records import schema_with_hash
from collector.workspace.view import View

if TYPE_CHECKING:
    from collector.jobs.withholding import Withholding

T = TypeVar("T")


class _Known(NamedTuple):
    """What was learnt of one extraction, and the state of the ledger at the time."""

    version: object
    data: Column
    pseudonyms: Pseudonyms
    only_by_export: bool


class Guests:
    """Makes the mask for each view of a guest. Keep the object, because it remembers each job's posters."""

    def __init__(self, *, withholds: bool = True) -> None:
        """Without `withholds` it only masks, and shows also what a site does not let us pass on."""
        self._withholds = withholds
        self._known: dict[str, _Known] = {}
        self._gathering = threading.Lock()

    def __call__(self, view: View) -> _GuestMask:
        posters = cache(partial(self._of_every_job, view.workspace))
        withholding = None
        if self._withholds:
            from collector.jobs.withholding import Withholding  # it loads every subsystem

            withholding = Withholding(view)
        return _GuestMask(cache(partial(self._of, view)), posters, withholding)

    def _of_every_job(self, workspace: Workspace) -> list[Pseudonyms]:
        """Return the pseudonyms of each job's latest extraction.

        It reads the ledger anew, because an iterator is masked after its view has closed.
        """
        with workspace.read() as ledger:
            view = View(workspace, ledger)
            latest = {each.job: each.id for each in ledger.stream(ExtractionStarted)}
            return [self._of(view, extraction).pseudonyms for extraction in latest.values()]

    def _of(self, view: View, extraction: str) -> _Known:
        ledger, made = view.ledger, view.ledger.find(ExtractionStarted, extraction)
        assert made is not None
        policy = ledger.latest(PolicySet, made.job)
        version = ledger.numbered_latest(PageExtracted, made.job)[0], view.people, policy
        with self._gathering:
            if (known := self._known.get(extraction)) is None or known.version != version:
                schema = schema_with_hash(ledger, made.job, made.made_by.schema_sha256)
                data, job = data_column(schema), find_job(view.workspace, made.job)
                pseudonyms = Pseudonyms(view.workspace, data, view.people, schema.many_a_page)
                part = JobRecords(job, made, job.policy, None, None)
                pseudonyms.gather(ledger, JobSelection((part,), schema, (job.id,)), lambda _: None)
                known = self._known[extraction] = _Known(version, data, pseudonyms, job.policy.needs_export)
        return known


@dataclass(frozen=True)
class _GuestMask:
    known: Callable[[str], _Known]  # by extraction
    posters: Callable[[], list[Pseudonyms]]
    withholding: Withholding | None

    def withholds(self, request: str) -> bool:
        return self.withholding is not None and self.withholding.withholds(request)

    def record(self, record: Record) -> Record:
        """Return a record with the values and quotes that its row in an export would have."""
        _, column, pseudonyms, only_by_export = self.known(record.extraction)
        if only_by_export:
            raise UsageError(
                "this job's policy masks names or drops sensitive rows, so make an export instead"
                + ("" if self.withholding else ", or add --keep-personal for the records as they are")
            )
        names, masker = pseudonyms.of(record, column.filled(record.data)), Masker()
        if self.withholding:
            record = self.withholding.record(record, column)
        filled = column.filled(record.data)
        record = masked_content(record, masker)
        shown, values = column.mapped(column.filled(record.data), names.value), dict(record.data)
        values |= {name: shown[name] for name in values if shown[name] != filled[name]}
        people = {part.name for part in column.parts if part.holds_people}
        # The names that an extractor passed over are known to nobody, so they have no pseudonyms.
        others = {
            kind: tuple(each for each in getattr(record, kind) if top_field(each.field) not in people)
            for kind in ("rejected", "omissions", "conflicts")
        }
        rest = structs.replace(
            record,
            data={},
            url=masker.text(record.url, "url"),
            evidence={
                path: structs.replace(each, quote=names.quote(each.quote, path))
                for path, each in record.evidence.items()
            },
            agreement={name: each for name, each in record.agreement.items() if name not in people},
            **others,
        )
        return structs.replace(masked(rest, _TextMask(self.posters, (names,))), data=values)

    def show(self, result: T, about: Record | None) -> T:
        """Return any other result masked. `about` is the record whose page it comes from."""
        if self.withholding and about is None:
            result = masked(result, self.withholding, skip=(Record,))
        elif self.withholding and about and self.withholding.withholds_page_of(about):
            raise Withheld
        names = (self.known(about.extraction).pseudonyms.of(about),) if about else None
        return masked(result, _TextMask(self.posters, names), skip=(Record,))


@dataclass(frozen=True)
class _TextMask:
    """Masks personal details, and the posters of the page that the nearest object round a text names."""

    posters: Callable[[], list[Pseudonyms]]
    names: tuple[RowNames, ...] | None

    def text(self, text: str) -> str:
        if text.startswith("data:image/"):  # a screenshot cannot be masked
            return ""
        text = mask(with_shown_urls(text))
        for names in self.names or ():
            text = names.text(text)
        for pseudonyms in self.posters() if self.names is None and "/" in text else ():
            text = pseudonyms.in_note(text)
        return text

    def entering(self, value: Any) -> tuple[Any, _TextMask]:
        if isinstance(value, Record):  # `record` has chosen its names
            return value, self
        if isinstance(value, Judgement):  # a correction is shown in its record, where its field is known
            votes = tuple(structs.replace(vote, correction=None) for vote in value.votes)
            return replace(value, correction=None, votes=votes), self
        url, request = _part(value, "url") or _part(value, "final_url"), _part(value, "request")
        if not (isinstance(url, str) and "://" in url) or (self.names and not request):
            return value, self
        page = bare_record(url, str(request))
        pages = (each.of(page) for each in self.posters())
        return value, replace(self, names=tuple(names for names in pages if names.posters) or self.names)


def _part(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)
