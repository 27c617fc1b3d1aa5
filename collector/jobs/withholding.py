"""Keeps from a guest the words of every page that an export would withhold, whatever result holds them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from msgspec import structs

from collector.audit.findings import Finding
from collector.audit.trace import RouteStep, Trace
from collector.compare.pages import Comparison, IdentityView
from collector.crawl.survey.findings import SitemapSize, TermsPage
from collector.dataset.columns import Column
from collector.dataset.rights import WITHDRAWN, Forbidden, Granted, Rights
from collector.dataset.row_maker import short_quotes, withheld_fields
from collector.errors import Withheld
from collector.extract.changes import Change
from collector.extract.health.report import AlarmReport
from collector.extract.learning.results import LearningReport, PageToLabel, TemplateFit
from collector.extract.summary import FieldFill
from collector.ledger.events import Answer, Missing, PageExtracted, PolicySet
from collector.ledger.records import Record, bare_record, top_field
from collector.llm.calls import LoggedCall
from collector.page.offers import Api
from collector.values import SERVED, Role
from collector.workspace.counted import CountedUrl
from collector.workspace.jobs import stored_policy
from collector.workspace.log import LogRow
from collector.workspace.view import Audience, View

_WITHHELD = "withheld"
# These name a page, and hold only what the ledger says of it, or what an export's datasheet would quote.
_OF_THE_LEDGER = (Api, CountedUrl, Finding, LoggedCall, LogRow, Missing, SitemapSize, TermsPage)
# These are made of a guest's own records, or are parts of a result that `Withholding.entering` cuts.
_CUT_ALREADY = (AlarmReport, Change, IdentityView, PageToLabel, RouteStep, TemplateFit)


class Withholding:
    """Judges pages as an export would, and is the mask that takes the withheld ones' words out of a result.

    A kind of result that it does not know is refused if it names such a page, so a new one cannot leak.
    """

    def __init__(self, view: View) -> None:
        self._workspace, self._ledger = view.workspace, view.ledger
        self._verdict = lru_cache(maxsize=1)(self._judge)  # a page's records come together

    def withholds(self, request: str | None) -> bool:
        """Return whether an export would keep back any of a capture's words."""
        capture = self._ledger.find(Answer, request) if request else None
        if capture is None or capture.outcome not in SERVED or capture.role is Role.SURVEY:
            return False  # nothing was sent, or it is a page of terms, which a datasheet quotes
        policy = self._ledger.latest(PolicySet, capture.job)
        if capture.role is not Role.PAGE or policy is None or stored_policy(policy).needs_export:
            return True
        made = self._ledger.find(PageExtracted, capture.id)
        records = self._view.records_of(made.extraction, capture.id) if made else []
        page = bare_record(capture.page_url, capture.id, capture.job, capture.identity)
        return not _is_free(next(self._rights.judged(records or [page]))[1])

    def withholds_page_of(self, record: Record) -> bool:
        """Return whether an export would keep back any of the page that gave this record."""
        return not _is_free(self._verdict(record.extraction, record.request))

    def record(self, record: Record, column: Column) -> Record:
        """Return a record without the values and quotes that an export would withhold."""
        verdict = self._verdict(record.extraction, record.request)
        quotes = {path: each.quote for path, each in record.evidence.items()}
        if isinstance(verdict, Forbidden):
            withheld = [name for name, value in record.data.items() if value is not None]
        elif verdict.restricted:
            withheld = withheld_fields(column, record, verdict)
            quotes = short_quotes(quotes, verdict.restricted.quotes)
        else:
            return record
        parts = [*withheld, *(["its errors"] if record.errors or record.problems else [])]  # they can quote
        return structs.replace(
            record,
            status="partial" if withheld and record.status == "complete" else record.status,
            data=record.data | dict.fromkeys(withheld),
            evidence={
                path: structs.replace(each, quote=quotes[path])
                for path, each in record.evidence.items()
                if top_field(path) not in withheld
            },
            errors=(f"withheld, since the page may not be passed on: {', '.join(parts)}",) if parts else (),
            problems=(),
            rejected=(),
            omissions=(),
            conflicts=(),
            agreement={},
            sponsored=(),
        )

    def text(self, text: str) -> str:
        return text

    def entering(self, value: Any) -> tuple[Any, Withholding]:
        """Return what stands for one part of a result. Raise `Withheld` if it cannot be cut."""
        if isinstance(value, Comparison):
            return self._comparison(value), self
        if isinstance(value, Trace):
            return self._trace(value), self
        if isinstance(value, LearningReport):
            return self._learning(value), self
        if isinstance(value, FieldFill):  # advice on the schema, which can quote any page's rejected value
            return replace(value, remedy=""), self
        url = None if isinstance(value, _OF_THE_LEDGER + _CUT_ALREADY) else getattr(value, "url", None)
        if url and self._withholds_url(url):
            raise Withheld
        return value, self

    def _comparison(self, found: Comparison) -> Comparison:
        """Cut all sides or none, because the passages of one tell those of another."""
        has_words = any(view.passages or view.set_aside for view in found.views)
        if not (has_words and any(self.withholds(view.request) for view in found.views)):
            return found
        views = tuple(
            replace(view, passages=(), set_aside=(), unreadable=view.unreadable or _WITHHELD)
            if view.outcome in SERVED
            else view
            for view in found.views
        )
        return replace(found, only=dict.fromkeys(found.only, ()), views=views)

    def _trace(self, found: Trace) -> Trace:
        """Cut an agent's reasons for following a link, which can quote the page before."""
        route = list(found.route)
        for number, step in enumerate(found.route):
            if step.picked and self.withholds(route[number - 1].request):
                route[number] = replace(step, picked=replace(step.picked, reason=_WITHHELD))
        return replace(found, route=tuple(route))

    def _learning(self, report: LearningReport) -> LearningReport:
        """Leave out the examples that are from withheld pages. The counts stay."""

        def free(examples: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(each for each in examples if not self._withholds_url(each.url))

        repair = report.repair and replace(report.repair, differences=free(report.repair.differences))
        preview = replace(report.preview, changes=free(report.preview.changes))
        return replace(report, unused=free(report.unused), preview=preview, repair=repair)

    def _withholds_url(self, url: str) -> bool:
        """Return whether any capture of a page is withheld. A page whose URL is masked counts as such."""
        answers = self._ledger.about_urls(Answer, [url.partition("#")[0]])
        captures = [each.id for each in answers if each.role is Role.PAGE and each.outcome in SERVED]
        return not captures or any(map(self.withholds, captures))

    def _judge(self, extraction: str, request: str) -> Granted | Forbidden:
        judged = self._rights.judged(self._view.records_of(extraction, request))
        return next((verdict for _, verdict in judged), Forbidden(WITHDRAWN))

    @cached_property
    def _view(self) -> View:
        return View(self._workspace, self._ledger, Audience.PIPELINE, makes_rows=True)

    @cached_property
    def _rights(self) -> Rights:
        return Rights(self._view)


def _is_free(verdict: Granted | Forbidden) -> bool:
    return isinstance(verdict, Granted) and not verdict.restricted
