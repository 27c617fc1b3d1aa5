"""Takes one capture from the archive to its committed records."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from collector import clock
from collector.errors import DamagedEvidence, UnreadablePage
from collector.extract import page_work
from collector.extract.admission import Admission, Admitted, Excluded
from collector.extract.external import FAILED, Extractor
from collector.extract.learning.model_teacher import ModelTeacher
from collector.extract.learning.voting import without_model
from collector.extract.page_work import Extracted
from collector.extract.plan import Plan
from collector.extract.settings import ExtractionSettings
from collector.extract.with_model import ModelReading
from collector.ledger.events import Answer, ExtractionStarted, Missing, PageExtracted, PageOutcome
from collector.ledger.records import Content
from collector.llm.calls import ModelCalls
from collector.policy import reasons
from collector.policy.declared import Policy
from collector.privacy.masking import mask
from collector.privacy.people.ownership import is_theirs
from collector.privacy.urls import shown_url
from collector.values import Signal
from collector.workspace.packing import pack_conversions
from collector.workspace.readings import reader_version
from collector.workspace.recorder import Recorder
from collector.workspace.records import PageResult, keep_pages
from collector.workspace.view import Audience, View

if TYPE_CHECKING:
    from collector.extract.pictures import PictureReader

_DAMAGED = "damaged-evidence"


@dataclass(frozen=True)
class PageExtractor:
    """Extracts single pages, by an extractor, learned rules or a model, and keeps the results."""

    extraction: ExtractionStarted
    settings: ExtractionSettings
    plan: Plan
    policy: Policy
    recorder: Recorder
    admission: Admission
    models: ModelCalls | None
    teacher: ModelTeacher | None = None
    external: Extractor | None = None
    pictures: PictureReader | None = None

    async def extract(self, capture: Answer, attempt: int) -> PageOutcome | None:
        """Extract and keep one page. Return its outcome, or None if it must wait for a model's answer."""
        keep = partial(self._keep, capture, attempt)
        try:
            if self.admission.is_erased_for_a_person(capture) and (
                outcome := self._carry_over(capture, attempt)
            ):
                return outcome
            if self.teacher and (ruled := await self.teacher.by_rules(capture)):
                return keep("extracted", [], ruled.result, ruled)
            work = without_model(self.settings.schema) if self.models is None else page_work.read_for_model
            work = self.external.extract if self.external else work
            admitted: Admitted[Any] | Excluded = await (
                self.pictures.read(self.admission, capture)
                if self.pictures
                else self.admission.read(
                    capture, partial(work, self.settings.schema, self.policy.masks_early)
                )
            )
            if isinstance(admitted, Excluded):
                return keep(admitted.outcome, [admitted.reason], signals=admitted.signals)
            found, failures, calls = admitted.result, list[str](), tuple[str, ...]()
            if self.models is not None:
                page, rows, masker = found
                reading = ModelReading(self.models, self.plan, self.settings, capture, page, rows)
                if (contents := await reading.records()) is None:
                    return None
                found = page_work.extracted(page, contents, masker, by_model=True)
                failures, calls = sorted(reading.failures), tuple(sorted(reading.calls))
            # A page also fails if it showed too little to give any value.
            failures = failures or [error.partition(":")[0] for error in found.contents[0].errors]
            return keep("failed" if failures else "extracted", failures, found, admitted, calls=calls)
        except UnreadablePage as error:
            if not reasons.of("failed", error.reason).incomplete:
                return keep("skipped", [error.reason])
            if self.external and error.reason in ("parser-crashed", "too-slow"):  # it took its worker along
                cause = f"{FAILED}: {self.external.name} did not return ({mask(str(error), personal=True)})"
                return keep("failed", [FAILED], self._failure(cause))
            return keep("failed", [error.reason], self._failure(str(error)))
        except DamagedEvidence as error:
            return keep("failed", [_DAMAGED], self._failure(f"{_DAMAGED}: {error}"))

    def _carry_over(self, capture: Answer, attempt: int) -> PageOutcome | None:
        """Keep the records that outlived a capture, if this schema made them. Return None if there are none.

        Other people's records cannot be made again, so to lack them is a failure.
        """
        workspace, made_by = self.recorder.workspace, self.extraction.made_by
        with workspace.read() as ledger:
            view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
            kept = [
                (event, records[0].made_by)
                for event in ledger.about(PageExtracted, capture.id)
                if event.of_erased is not None and (records := view.records_of(event.extraction, capture.id))
            ]
            for event, its_maker in kept:
                if its_maker.schema_sha256 == made_by.schema_sha256:
                    contents = tuple(view.contents_of(event.extraction, capture.id))
                    event = replace(
                        event, job=self.extraction.job, extraction=self.extraction.id, at=clock.now()
                    )
                    page = replace(capture, url=capture.page_url, rendering=None)
                    self.recorder.post(
                        keep_pages, PageResult(event, page, its_maker, attempt, contents), None
                    )
                    return event.outcome
        if kept:
            raise UnreadablePage("capture-erased", "it was erased when a person withdrew")
        return None

    def _failure(self, error: str) -> Extracted:
        fields = self.plan.root.children
        return Extracted([Content(status="failed", fields=dict.fromkeys(fields, "failed"), errors=(error,))])

    def _keep(
        self,
        capture: Answer,
        attempt: int,
        outcome: PageOutcome,
        causes: list[str],
        found: Extracted | None = None,
        admitted: Admitted[Any] | None = None,
        *,
        signals: tuple[Signal, ...] = (),
        calls: tuple[str, ...] = (),
    ) -> PageOutcome:
        found, admitted = found or Extracted([]), admitted or Admitted(None, ())
        kept = [each for each in found.contents if not (admitted.is_masked and is_theirs(each.data))]
        if found.contents and not kept:
            return self._keep(capture, attempt, "skipped", ["withdrawn"], calls=calls)
        kept[:1] = [replace(each, people=admitted.people) for each in kept[:1]]
        reading = None if found.shows_key else admitted.reading
        packed = pack_conversions(capture, found.conversion, reading)
        event = PageExtracted(
            job=self.extraction.job,
            id=capture.id,
            stored=packed.stored if packed else (),
            extraction=self.extraction.id,
            url=capture.url,
            policy=self.policy.sha256,
            outcome=outcome,
            reason=causes[0] if causes else None,
            signals=signals,
            waived=admitted.waived,
            resources={
                each.id: each.url for each in admitted.resources if shown_url(each.url) in found.json_in
            },
            calls=calls,
            reader=reader_version() if reading else None,
        )
        again = any(reasons.of(outcome, cause).retry is not reasons.Retry.NEVER for cause in causes)
        made_by = self.extraction.made_by
        contents = tuple(self._with_gaps(capture, admitted.withheld, content) for content in kept)
        page = replace(capture, url=capture.page_url, rendering=None)  # so that a record names its route
        result = PageResult(event, page, made_by, attempt, contents, found.text_key, again)
        self.recorder.post(keep_pages, result, packed)
        return outcome

    def _with_gaps(self, capture: Answer, withheld: tuple[Missing, ...], content: Content) -> Content:
        """Add to a record what its rendered page was missing, and mark it `partial`.

        A page that ran without all its scripts or data can look whole, or empty, and be neither.
        """
        rendering = capture.rendering
        if rendering is None or not (rendering.missing or withheld or rendering.more_to_load):
            return content
        gaps = [
            f"rendered without {mask(each.url, personal=self.policy.masks_early)} ({each.reason})"
            for each in rendering.missing
        ]
        missed = {each.url for each in rendering.missing}
        gaps += (
            f"left out {shown_url(each.url, personal=self.policy.masks_early)} ({each.reason})"
            for each in withheld
            if each.url not in missed
        )
        if rendering.more_to_load:
            gaps.append(f"more-to-load: {rendering.more_to_load}")
            content = replace(content, flags=(*content.flags, "more-to-load"))
        status = "partial" if content.status in ("complete", "empty") else content.status
        return replace(content, status=status, errors=(*content.errors, *gaps))
