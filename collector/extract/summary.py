"""Sums up an extraction, by counting what it has committed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from collector.config.schema_fields import SELECTING_KEYS, is_json_path
from collector.extract.fields import Field
from collector.extract.learning.results import LearningUse
from collector.ledger.events import ExtractionStarted
from collector.ledger.records import Mention
from collector.ledger.sureness import SureCount, SurePages
from collector.values import Schema
from collector.workspace.core import Workspace
from collector.workspace.job_status import JobStatus
from collector.workspace.records import extractions
from collector.workspace.view import View

if TYPE_CHECKING:
    from collector.extract.chunks import ChunkResult

_INDEX, _STEP_END = re.compile(r"\[\d+\]"), re.compile(r"[.\[]|$")
_SEVERAL = "narrow its selector, or set `x-first: true`, or keep all with `type: array` or `x-blocks: true`"
_PAGES_SAMPLED = 200
_NEARLY_ALWAYS = 0.8
_LEAST_REJECTIONS = 3  # or one on each page, if there are fewer
_DERIVE = "if the model is to word or work it out, as with a summary, set `x-derived: true` on the field"
_REMEDIES = {
    "value-not-in-quote": f"its quotes do not state it; {_DERIVE}, and if it is a quantity, name its unit",
    "no-quote": f"it comes without a quote; {_DERIVE}",
    "quote-not-on-page": "its quotes are not exact; set `x-blocks: true` on a long text, or change model",
    "quote-too-long": "its quotes are too long to check; set `x-blocks: true` on a long text",
    "quote-too-short": "its quotes are too short to check; say in its description which words go with it",
    "address-not-on-page": "the pages have no such address; say in its description which link is meant",
    "breaks-schema": "it breaks the field's constraint; loosen that, or describe the form that is wanted",
}


@dataclass(frozen=True, slots=True)
class PagesWithout:
    """Pages that yielded no record, or no whole one, for one reason."""

    outcome: str
    reason: str
    pages: int
    example: str = ""  # for a failure: one page's URL and error


@dataclass(frozen=True, slots=True)
class RejectedField:
    """A field whose values the evidence check nearly always rejects, on the first pages."""

    field: str
    rejected: int
    offered: int
    reason: str  # the commonest
    remedy: str


@dataclass(frozen=True, slots=True)
class FieldFill:
    """How often a field got a value."""

    field: str  # such as `title` or `comments[].author`
    filled: int
    of: int  # records that did not fail, or for a field of a list's items, those items
    conflicts: int = 0  # times that it had several values to choose from
    remedy: str = ""  # if it was never filled, or its selector found several values


@dataclass(frozen=True, slots=True)
class ModelUse:
    """The model calls and dollars of this run, and in `job_dollars` those of the whole job."""

    calls: int
    reused: int
    dollars: float
    job_dollars: float
    priced: bool  # false for a local server, which is taken to cost nothing
    learning: LearningUse | None = None


@dataclass(frozen=True, slots=True)
class ExtractionSummary:
    """The records that an extraction made, and the pages and fields that it could not fill."""

    job: str
    extraction: str
    schema: str
    model: str | None
    records: dict[str, int]  # by status
    rejected: int
    omissions: int
    without: tuple[PagesWithout, ...]
    needs_model: tuple[str, ...]  # fields that the embedded extractor cannot attempt
    sample: int | None
    deferred: int
    stopped: str | None = None  # why pages were deferred
    model_use: ModelUse | None = None
    rejected_fields: tuple[RejectedField, ...] = ()
    fields: tuple[FieldFill, ...] = ()
    sure: tuple[SurePages, ...] = ()  # by site
    extractor: str | None = None

    @property
    def complete(self) -> bool:
        return not self.deferred and all(pages.outcome != "failed" for pages in self.without)


def summarise(
    workspace: Workspace, status: JobStatus, schema: Schema, result: ChunkResult
) -> ExtractionSummary:
    """Sum up the extraction that has just ended, whose records the job's status has counted."""
    from collector.extract.embedded import fillable  # slow to import, and a crawl can do without

    root = Field.root(schema)
    with workspace.read() as ledger:
        extraction = extractions(ledger, status.job)[-1]
        fills_any = result.model_use or extraction.made_by.extractor or "x-learned" in schema.definition
        needs_model = (
            () if fills_any else tuple(name for name in root.children if name not in fillable(schema))
        )
        view = View(workspace, ledger, as_extracted=True)
        sure = SureCount()
        unadvised = tuple(root.children) if schema.of_pictures else needs_model  # they need no selectors
        fills = tuple(field_fills(view, extraction, root, sure, unadvised))
        has_rejections = (extraction.made_by.model or extraction.made_by.extractor) and status.rejected
        return ExtractionSummary(
            job=status.job,
            extraction=extraction.id,
            schema=extraction.made_by.schema,
            model=extraction.made_by.model,
            extractor=extraction.made_by.extractor or None,
            records=status.records,
            rejected=status.rejected,
            omissions=status.omissions,
            without=tuple(
                PagesWithout(n.outcome, n.reason, n.count, n.example or "") for n in status.pages if n.reason
            ),
            needs_model=needs_model,
            sample=extraction.sample,
            deferred=result.deferred,
            stopped=result.stopped,
            model_use=result.model_use,
            rejected_fields=tuple(_rejected_fields(view, extraction)) if has_rejections else (),
            fields=fills,
            sure=sure.by_site(),
        )


def field_fills(
    view: View, extraction: ExtractionStarted, root: Field, sure: SureCount, needs_model: tuple[str, ...] = ()
) -> Iterator[FieldFill]:
    """Yield how often each field got a value, and count the pages in `sure` on the way.

    The path `comments` counts the records that have any, and `comments[]` each one of them.
    """
    filled, conflicts, rejected = Counter[str](), Counter[str](), dict[str, Mention]()

    @lru_cache(256)  # most records have the same paths
    def places(paths: tuple[str, ...]) -> list[str]:
        found = {path[: end.start()] for path in paths for end in _STEP_END.finditer(path)}
        return [_INDEX.sub("[]", place) for place in found]

    for record in view.yields(extraction):
        sure.add(record.site, record.confidence)
        filled[""] += record.status != "failed"
        filled.update(places(tuple(record.evidence)))
        if record.conflicts or record.rejected:
            conflicts.update(_INDEX.sub("[]", path) for path in {each.field for each in record.conflicts})
            rejected |= {_INDEX.sub("[]", each.field): each for each in record.rejected}

    def fills(field: Field, path: str, within: str, each: str | None) -> Iterator[FieldFill]:
        if field.kind == "object":
            for name, child in field.children.items():
                yield from fills(
                    child, f"{path}.{name}" if path else name, within, None if child.from_page else each
                )
            return
        remedy, rivals = "", conflicts[path]
        if not filled[path] and path.partition(".")[0] not in needs_model:
            remedy = _why_never(field, each, rejected.get(path) or rejected.get(f"{path}[]"))
            if (top := root.definition.get("x-each")) and filled.total() == filled[""] and not rejected:
                remedy = f"no match of x-each `{top}` has any of the fields{_as_list(top)}"
        elif rivals and field.has_selector:
            remedy = _SEVERAL
        yield FieldFill(path, filled[path], filled[within], rivals, remedy)
        if field.kind == "array" and field.item.kind == "object" and filled[path]:
            yield from fills(field.item, f"{path}[]", f"{path}[]", field.definition.get("x-each"))

    return fills(root, "", "", root.definition.get("x-each")) if filled[""] else iter(())


def _why_never(field: Field, each: str | None, rejection: Mention | None) -> str:
    """Return advice for a field that never got a value."""
    if rejection and rejection.value in ({}, []) and field.reads_json:
        return "its path leads to an object or a list; name a key inside that"
    if rejection:
        return f"its values were rejected, such as {str(rejection.value)[:60]!r}"
    stated = " and ".join(
        f"{key} `{field.definition[key]}`" for key in sorted(SELECTING_KEYS & field.definition.keys())
    )
    if not stated:
        return "no page was found to state it"
    if each:
        return f"{stated} found nothing inside any `{each}`; if it lies outside, set `x-from: page`"
    return f"{stated} found nothing{_as_list(field.definition.get('x-each'))}"


def _as_list(each: str | None) -> str:
    may_be_list = is_json_path(each) and not str(each).endswith(("]", "*"))
    return f"; if that is a list, its items are `{each}[*]`" if may_be_list else ""


def _rejected_fields(view: View, extraction: ExtractionStarted) -> Iterator[RejectedField]:
    accepted: Counter[str] = Counter()
    rejections: dict[str, Counter[str]] = defaultdict(Counter)
    with closing(view.pages(extraction.id)) as every_page:
        pages = 0
        for records in islice(every_page, _PAGES_SAMPLED):
            pages += 1
            for record in records:
                accepted.update(map(_without_indexes, record.evidence))
                for rejection in record.rejected:
                    rejections[_without_indexes(rejection.field)][rejection.reason] += 1
    for field, reasons in rejections.items():
        rejected, offered = reasons.total(), reasons.total() + accepted[field]
        [(reason, _)] = reasons.most_common(1)
        remedy = _REMEDIES.get(reason.partition(":")[0])
        if remedy and rejected >= max(min(_LEAST_REJECTIONS, pages), _NEARLY_ALWAYS * offered):
            yield RejectedField(field, rejected, offered, reason, remedy)


def _without_indexes(path: str) -> str:
    return re.sub(r"\[\d*\]", "", path)
