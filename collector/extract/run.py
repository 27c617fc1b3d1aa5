"""Extracts a job's pages from the archive. A first extraction, a resumed one and a replay all run this."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice

from collector.errors import OptionError
from collector.extract import prompt
from collector.extract.admission import Admission
from collector.extract.chunks import Chunk, ChunkResult
from collector.extract.estimate import Estimate, Estimator
from collector.extract.external import Extractor
from collector.extract.learning.model_teacher import ModelTeacher
from collector.extract.pages import PageExtractor
from collector.extract.plan import Plan
from collector.extract.settings import TRAFILATURA, ExtractionSettings
from collector.extract.summary import ModelUse
from collector.extract.unchanged import Unchanged
from collector.ledger.events import Answer, ExtractionEnded, ExtractionStarted, PageOutcome, new_id
from collector.ledger.records import Provenance
from collector.llm.calls import CONCURRENCY, ModelCalls, open_budget
from collector.page.pictures import require_pillow
from collector.page.read import CONVERTER
from collector.policy.declared import Policy
from collector.privacy.masking import mask
from collector.tasks import together
from collector.text import without_path
from collector.values import OnProgress, Progress
from collector.workspace.captures import page_captures
from collector.workspace.core import Workspace
from collector.workspace.recorder import Recorder, recording
from collector.workspace.records import PageState, page_states
from collector.workspace.rules import terms_of_imported_redirects
from collector.workspace.workers import cores

_PAGES_A_READ = 200
_PAGES_BETWEEN_FLUSHES = 100  # bounds what waits in the recorder's queue

# How a cluster has its workers extract the chunks.
RemoteExtractor = Callable[[Workspace, ExtractionStarted, OnProgress], Awaitable[ChunkResult]]


def check_ready(settings: ExtractionSettings, *, key_needed: bool = True) -> None:
    """Raise a `UsageError` for whatever would keep an extraction from starting."""
    model = settings.chosen_model
    if settings.schema.of_pictures:
        require_pillow()
        if model or settings.extractor:
            raise OptionError("pictures are read with no `model` and no `extractor`")
    if settings.extractor:
        _check_extractor(settings)
    if model is None:
        options: dict[str, object] = {
            "model_url": settings.model_url,
            "runs": settings.runs > 1,
            "batch": settings.batch,
            "learn": settings.learn,
        }
        options |= {"price": settings.price, "context_tokens": settings.context_tokens}
        if given := [name for name, value in options.items() if value]:
            raise OptionError(f"`{given[0]}` needs `model`")
        return
    if settings.batch and model.url:
        raise OptionError("`batch` is for Claude, and cannot go with `model_url`")
    if settings.learn and (settings.batch or settings.sample):
        raise OptionError("`learn` asks about a few pages in turn, and cannot go with `batch` or `sample`")
    model.check(key_needed=key_needed)
    if not Plan(settings).fits:
        raise OptionError(
            f"the fields of schema {settings.schema.name} leave no room for a page in the model's window; "
            "state a larger one with `context_tokens`, or shorten the schema"
        )


def _check_extractor(settings: ExtractionSettings) -> None:
    schema = settings.schema
    if settings.model:
        raise OptionError("`extractor` cannot go with `model`")
    if "x-each" in schema.definition or "x-learned" in schema.definition:
        raise OptionError(
            f"`extractor` cannot go with schema {schema.name}, whose own rules find its records"
        )
    if (
        settings.extractor == TRAFILATURA
        and not {"text", "markdown"} & schema.definition["properties"].keys()
    ):
        raise OptionError(f"trafilatura reads an article or a document, and schema {schema.name} is neither")


async def extract_job(
    workspace: Workspace,
    job: str,
    policy: Policy,
    settings: ExtractionSettings,
    *,
    fresh: bool,
    on_progress: OnProgress | None = None,
    elsewhere: RemoteExtractor | None = None,
    external: Extractor | None = None,
    done_through: int = 0,
) -> ChunkResult:
    """Start an extraction if `fresh` or the settings have changed; otherwise finish the job's latest.

    `external` is the extractor that the settings name. It runs here, and not on a cluster's workers.
    `done_through` is an event's number, up to which the caller knows that these settings were applied.
    """
    check_ready(settings)
    report = on_progress or (lambda _: None)
    with workspace.lock(f"{job}-extraction"):
        with workspace.read() as ledger:
            terms = terms_of_imported_redirects(ledger, job)
        with workspace.write() as transaction:
            transaction.log(*terms)
        extraction = _begin(workspace, job, settings, external, fresh=fresh)
        if elsewhere and not external:
            result = await elsewhere(workspace, extraction, report)
        else:
            rest = Chunk(after=done_through)
            result = await extract_chunk(workspace, extraction, policy, settings, rest, report, external)
        with workspace.write() as transaction:
            transaction.log(
                ExtractionEnded(
                    job=job,
                    id=extraction.id,
                    deferred=result.deferred,
                    stopped=result.stopped and mask(result.stopped),
                    at_limit=result.at_limit,
                )
            )
    return result


async def extract_chunk(
    workspace: Workspace,
    extraction: ExtractionStarted,
    policy: Policy,
    settings: ExtractionSettings,
    chunk: Chunk,
    on_progress: OnProgress = lambda _: None,
    external: Extractor | None = None,
) -> ChunkResult:
    """Extract those of a chunk's pages that are not done. The caller keeps other processes off the chunk."""
    if settings.extractor and external is None:
        raise OptionError("a job's `extractor` runs only in the command that names it")
    plan, pictures = Plan(settings), None
    if settings.schema.of_pictures:
        from collector.extract.pictures import PictureReader  # it needs the extra

        pictures = PictureReader(workspace, extraction.job, policy, settings.schema)
        await pictures.read_pages()
    async with (
        recording(workspace) as recorder,
        _model_calls(recorder, extraction, policy, settings) as models,
    ):
        admission = Admission(workspace, policy, plan.rule, to_model=bool(models and plan.forms))
        teacher = (
            await ModelTeacher.of_job(admission, models, settings, on_progress)
            if models and settings.learn
            else None
        )
        pages = PageExtractor(
            extraction, settings, plan, policy, recorder, admission, models, teacher, external, pictures
        )
        done, deferred = await _extract_all(pages, chunk, on_progress)
    if models is None:
        return ChunkResult(done, deferred)
    budget = models.budget
    priced = bool(budget.model.price or budget.dollars) or not budget.model.is_local
    use = ModelUse(
        budget.calls,
        len(budget.reused),
        budget.dollars,
        budget.committed,
        priced,
        teacher.use() if teacher else None,
    )
    return ChunkResult(done, deferred, models.stopped if deferred else None, use, models.at_limit)


async def estimate(workspace: Workspace, job: str, policy: Policy, settings: ExtractionSettings) -> Estimate:
    """Price a fresh extraction. It needs no key, sends nothing and writes nothing."""
    check_ready(settings, key_needed=False)
    estimator = Estimator(workspace, job, policy, settings)
    await _for_each(page_captures(workspace, job), estimator.add, settings.sample)
    return estimator.total


def _begin(
    workspace: Workspace, job: str, settings: ExtractionSettings, external: Extractor | None, *, fresh: bool
) -> ExtractionStarted:
    schema, model = settings.schema, settings.model and without_path(settings.model)
    new = ExtractionStarted(
        job=job,
        id=new_id(),
        made_by=Provenance(
            schema.name,
            schema.sha256,
            CONVERTER,
            model,
            prompt.VERSION if model else None,
            *((external.name, external.sha256) if external else ()),
        ),
        runs=settings.runs,
        completeness=bool(model and settings.completeness),
        sample=settings.sample,
        learn=settings.learn,
    )
    with workspace.read() as ledger:
        latest = None if fresh else ledger.latest(ExtractionStarted, job)
    terms = ("made_by", "runs", "completeness", "sample", "learn")
    if latest and all(getattr(latest, term) == getattr(new, term) for term in terms):
        return latest
    with workspace.write() as transaction:
        transaction.log(new)
    return new


@asynccontextmanager
async def _model_calls(
    recorder: Recorder, extraction: ExtractionStarted, policy: Policy, settings: ExtractionSettings
) -> AsyncIterator[ModelCalls | None]:
    model = settings.chosen_model
    if model is None:
        yield None
        return
    async with open_budget(recorder, extraction.job, extraction.id, policy, model) as budget:
        if model.url:
            yield ModelCalls(budget)
            return
        from collector.llm.batches import BatchedCalls  # it imports the SDK, which is slow

        batched = BatchedCalls(budget)
        await batched.collect_earlier()  # with or without --batch now
        yield batched if settings.batch or batched.stopped else ModelCalls(budget)


async def _extract_all(pages: PageExtractor, chunk: Chunk, on_progress: OnProgress) -> tuple[int, int]:
    """Go through the pages, and again for as long as batches bring answers. Gives (done, left)."""
    workspace, extraction = pages.recorder.workspace, pages.extraction
    captures = partial(page_captures, workspace, extraction.job, chunk.after, chunk.through)
    total = sum(1 for _ in captures())
    tried: set[str] = set()  # failed in this run, so not to be tried again in it
    done = deferred = 0
    states: dict[str, PageState] = {}
    unchanged = Unchanged.of(pages.recorder, pages.policy, extraction)

    def with_states(waiting: Iterator[Answer]) -> Iterator[Answer]:
        while some := list(islice(waiting, _PAGES_A_READ)):
            with workspace.read() as ledger:
                states.update(page_states(ledger, extraction.id, [capture.id for capture in some]))
                if unchanged:
                    kept = unchanged.keep(ledger, [capture for capture in some if capture.id not in states])
                    states.update(dict.fromkeys(kept, PageState(0, "extracted", try_again=False)))
                pages.admission.read_ahead(ledger, [capture for capture in some if capture.id not in states])
            yield from some

    async def extract(capture: Answer) -> PageOutcome | None:
        nonlocal done, deferred
        state = states.pop(capture.id, None)
        if state and (not state.try_again or capture.id in tried):
            outcome: PageOutcome | None = state.outcome
        else:
            outcome = await pages.extract(capture, state.attempt + 1 if state else 0)
            if outcome == "failed":
                tried.add(capture.id)
        done, deferred = done + bool(outcome), deferred + (not outcome)
        on_progress(Progress("Extracting", done, total))
        if done % _PAGES_BETWEEN_FLUSHES == 0:
            await pages.recorder.flush()
        return outcome

    while True:
        await _for_each(with_states(captures()), extract, extraction.sample)
        await pages.recorder.flush()
        if not (deferred and pages.models):
            return done, deferred
        on_progress(Progress("Waiting for the model", done, total))
        if not await pages.models.more_answers():
            return done, deferred
        done = deferred = 0


async def _for_each(
    captures: Iterator[Answer], work: Callable[[Answer], Awaitable[PageOutcome | None]], sample: int | None
) -> None:
    """Run `work` on the captures, several at once.

    A sample is the first pages that can yield a record, so it is taken one at a time.
    """
    taken = 0

    async def lane() -> None:
        nonlocal taken
        for capture in captures:
            taken += await work(capture) not in ("skipped", "restricted")
            if taken == sample:
                return
            await asyncio.sleep(0)  # pages that are already done must not keep Ctrl-C waiting

    await together(lane() for _ in range(1 if sample else 2 * cores() + CONCURRENCY))
