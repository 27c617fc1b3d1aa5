"""Makes a record of each picture, with the caption from its list or from the page that shows it.

A job's pages are read first, since any of them may opt a picture out, wherever that was found.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from collector.errors import DamagedEvidence, UnreadablePage
from collector.extract.admission import Admission, Admitted, Excluded
from collector.extract.page_work import Extracted
from collector.extract.picture_work import Context, PagePictures, picture_record, pictures_on
from collector.ledger.events import Answer, Reply, TermsListed
from collector.policy.declared import Policy
from collector.policy.signals import passed_to_pictures
from collector.privacy.urls import shown_url
from collector.tasks import together
from collector.urls.pages import page_name
from collector.values import Schema, Signal
from collector.workspace.captures import page_captures, seal
from collector.workspace.core import Workspace
from collector.workspace.jobs import find_job
from collector.workspace.picture_links import listed_cells, placeholders
from collector.workspace.rules import RuleBook, terms_for
from collector.workspace.scratch import Shelf
from collector.workspace.withdrawals import erased_requests, withdrawn
from collector.workspace.workers import cores

_LISTINGS_A_COMMIT = 200


class _Shown(NamedTuple):
    """A page's showing of a picture."""

    page: str  # its request
    caption: str
    method: str

    @property
    def rank(self) -> tuple[bool, bool, str]:
        """Among the pages that show one picture: a shown caption, then an alt text, then the earliest."""
        return self.method not in ("figcaption", "caption"), not self.caption, self.page


class PictureReader:
    """Reads one job's pictures."""

    def __init__(self, workspace: Workspace, job: str, policy: Policy, schema: Schema) -> None:
        self._workspace, self._job, self._policy = workspace, find_job(workspace, job), policy
        self._fields = schema.definition["properties"]
        self._rule_book = RuleBook(workspace)
        self._pages = Shelf[Excluded | UnreadablePage | DamagedEvidence]()  # by request, what each comes to
        self._shown = Shelf[_Shown]()  # by the picture's name
        self._placeholders: set[str] = set()  # requests
        self._terms: list[TermsListed] = []

    async def read_pages(self) -> None:
        """Find the pictures on the job's pages, and log the opt-outs among them that the crawl has not."""
        with self._workspace.read() as ledger:
            gone, erased = withdrawn(ledger), erased_requests(ledger)
            self._placeholders = placeholders(ledger, self._job.id)
        captures = page_captures(self._workspace, self._job.id)
        pages = (
            each for each in captures if not (each.picture or each.id in erased or gone.covering(each.url))
        )
        await together(self._read_each(pages) for _ in range(2 * cores()))
        self._log_terms()

    async def read(self, admission: Admission, capture: Answer) -> Admitted[Extracted] | Excluded:
        """Return a picture's record or why it may have none."""
        if isinstance(known := self._pages.get(capture.id), Excluded):
            return known
        if known:
            raise known
        if capture.id in self._placeholders:
            return Excluded("skipped", "placeholder")
        names = (page_name(url) for url in (capture.asked, capture.url) if url)
        request, caption, method = next(filter(None, map(self._shown.get, names)), ("", "", ""))
        with self._workspace.read() as ledger:
            page = ledger.find(Answer, request) if request else None
            cells = listed_cells(ledger, self._job, capture) if capture.picture else {}
        for name, value in cells.items():
            if value is not None and "string" in self._fields.get(name, {}).get("type", ()):
                cells[name] = str(value)
        context = Context(
            cells,
            shown_url(page.page_url) if page else None,
            caption,
            method,
            shown_url(page.url) if page else None,
        )
        work = partial(picture_record, tuple(self._fields), context, self._policy.masks_early)
        found = await admission.read(capture, work)
        return replace(found, resources=(page,)) if page and isinstance(found, Admitted) else found

    async def _read_each(self, captures: Iterator[Answer]) -> None:
        limit = self._policy.limits.response_bytes
        for capture in captures:
            try:
                with self._workspace.read() as ledger:
                    sealed = seal(self._workspace, ledger, capture)
                if found := await self._workspace.workers.run(pictures_on, sealed, limit):
                    self._note(capture, found)
            except (UnreadablePage, DamagedEvidence) as fault:
                self._pages[capture.id] = fault

    def _note(self, page: Answer, found: PagePictures) -> None:
        self._pages[page.id] = Excluded("skipped", "web-page")
        for picture in found.content:
            for name in map(page_name, picture.urls):
                offers = filter(
                    None, (self._shown.get(name), _Shown(page.id, picture.caption, picture.method))
                )
                self._shown[name] = min(offers, key=lambda each: each.rank)
        logged = page.signals if isinstance(page, Reply) else ()
        stated = (*logged, *self._rule_book.signals(page, found.head, found.markup, self._policy))
        signals = passed_to_pictures(stated)
        may_be_lifted = self._rule_book.feeds.signals(*found.every)
        if found.every and (signals or may_be_lifted) and not self._is_logged(page, signals):
            self._terms.append(terms_for(page, found.every, signals))
        if len(self._terms) >= _LISTINGS_A_COMMIT:
            self._log_terms()

    def _log_terms(self) -> None:
        with self._workspace.write() as transaction:
            transaction.log(*self._terms)
        self._terms.clear()

    def _is_logged(self, page: Answer, signals: tuple[Signal, ...]) -> bool:
        with self._workspace.read() as ledger:
            listings = list(ledger.about(TermsListed, page.id))
        return any(set(signals) <= set(terms.signals) for each in listings for terms in each.pages[:1])
