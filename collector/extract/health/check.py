"""Holds each of a job's pages against its last good records, and raises alarms by site and template."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from collector import urls
from collector.errors import DamagedEvidence, UnreadablePage
from collector.extract.health import symptoms
from collector.extract.health.symptoms import Examined, FieldChange, Symptom
from collector.extract.learning.templates import Features, likeness
from collector.extract.learning.voting import UNKNOWN_TEMPLATE
from collector.ledger.events import Alarm, AlarmKind, Answer, ExtractionStarted, HealthChecked
from collector.ledger.records import ALARM, LISTING, Record, top_field
from collector.tasks import together, wait
from collector.values import OnProgress, Progress
from collector.workspace.alarms import held_pages
from collector.workspace.captures import page_captures, seal
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.last_good import Earlier, PageHistory, jobs_before
from collector.workspace.records import extractions, schema_with_hash, unchanged_pages
from collector.workspace.refreshes import Legibility, legibility
from collector.workspace.view import Audience, View

T = TypeVar("T")

_SEVERAL = 3  # pages, or values on one page, that show a fault to be no accident
_SEVERAL_NEW = 5  # with nothing of their own to be compared with, new pages say less
_NEARLY_ALL = 0.9
_A_GOOD_PART = 0.25
_SAME_TEMPLATE = 0.6
_MOST_TEMPLATES = 50
_A_READ, _AT_A_TIME = 200, 16
_reader = attrgetter("schema_sha256", "model", "extractor", "extractor_sha256")


@dataclass(eq=False)
class _Page:
    """What is kept in memory of one page while the job is checked."""

    capture: Answer
    has: frozenset[str] = frozenset()  # fields
    before: str | None = None  # the capture that gave its last good records
    had: dict[str, int] = field(default_factory=dict)  # values, by field
    changed: frozenset[str] = frozenset()
    is_spared: bool = False
    is_remade: bool = False  # its bytes are new
    is_missing: bool = False  # it says that there is no such page
    was_held: Sequence[Alarm] = ()
    still_wrong: frozenset[str | None] = frozenset()  # fields with the very values that were held back
    found: Examined = field(default_factory=lambda: Examined({}, None, False, False))
    template: int = -1


def check_health(workspace: Workspace, job: Job, report: OnProgress) -> None:
    """Log the alarms against a crawl's latest extraction. Every run, refresh, resume and replay ends so."""
    with workspace.read() as ledger:
        view = View(workspace, ledger, Audience.PIPELINE, as_extracted=True)
        history = PageHistory(view, jobs_before(ledger, job.id) if job.source == "web" else ())
        if not (history.jobs and (made := extractions(ledger, job.id))):
            return
        alarms = tuple(_Check(view, job, made, history, report).alarms())
        if not alarms and ledger.find(HealthChecked, made[-1].id) is None:
            return
    with workspace.write() as transaction:
        transaction.log(HealthChecked(job=job.id, id=made[-1].id, alarms=alarms))


class _Check:
    """Compares one extraction's pages with their past, and judges each site by them."""

    def __init__(
        self, view: View, job: Job, made: list[ExtractionStarted], history: PageHistory, report: OnProgress
    ) -> None:
        self._view, self._job, self._made, self._history, self._report = view, job, made[-1], history, report
        schema = schema_with_hash(view.ledger, job.id, self._made.made_by.schema_sha256)
        self._many_a_page = schema.many_a_page
        self._replayed = [each.id for each in made[:-1]]
        self._unchanged = unchanged_pages(view.ledger, self._made.id)
        self._held: dict[str, dict[str, list[Alarm]]] = {}

    def alarms(self) -> Iterator[Alarm]:
        sites: dict[tuple[str, str], list[_Page]] = defaultdict(list)
        captures, done = page_captures(self._view.workspace, self._job.id), 0
        while some := list(islice(captures, _A_READ)):
            self._report(Progress("Comparing with earlier jobs", done))
            done += len(some)
            for page in self._compared(some):
                sites[urls.split(page.capture.url).origin, page.capture.identity].append(page)
        for pages in sites.values():
            if any(page.before for page in pages):
                yield from self._judged(pages)

    def _compared(self, captures: list[Answer]) -> Iterator[_Page]:
        """Yield each page that has records, with its symptoms if any of its values changed."""
        known = self._history.knows([each.url for each in captures if each.id not in self._unchanged])
        suspects: list[tuple[_Page, dict[str, FieldChange]]] = []
        for capture in captures:
            if capture.id in self._unchanged:  # its records are read only if its site is in doubt
                yield _Page(capture, before=capture.id, is_spared=capture.job != self._job.id)
                continue
            if capture.url not in known:
                yield _Page(capture)
                continue
            now = self._view.records_of(self._made.id, capture.id)
            if self._is_comparable(now):
                page, changes = self._page(capture, now, self._history.of(now[0].url, now[0].identity))
                suspects += [(page, changes)] if changes else []
                yield page
        calls = [((page.before or "", page.capture.id), (changes,)) for page, changes in suspects]
        for (page, changes), found in zip(suspects, self._read(symptoms.examine, calls), strict=True):
            page.found = found or self._without_past(page, changes)

    def _without_past(self, page: _Page, changes: dict[str, FieldChange]) -> Examined:
        """Return what a page shows by itself, since its earlier capture is erased or unreadable."""
        lost = {name: Symptom("field-lost") for name, change in changes.items() if not change.now}
        [notice] = self._read(symptoms.notice_of, [((page.capture.id,), ())])
        return Examined(lost, notice, False, False)

    def _is_comparable(self, records: list[Record]) -> bool:
        """Return whether records could pass for good. A page that failed is reported as such anyway."""
        if legibility(records) is Legibility.CONTENT:
            return True
        return any(error.startswith(UNKNOWN_TEMPLATE) for record in records for error in record.errors)

    def _page(
        self, capture: Answer, now: list[Record], earlier: Earlier
    ) -> tuple[_Page, dict[str, FieldChange]]:
        good, held = earlier.good, self._held_in_this_job(capture.id) or earlier.held
        after = symptoms.values_of(now)
        page = _Page(capture, frozenset(after), is_spared=capture.job != self._job.id)
        if not good or "not-found" in good[0].flags:
            return page, {}
        if _reader(now[0].made_by) != _reader(good[0].made_by) and not held:
            return page, {}  # the user chose to read it in another way
        before = symptoms.values_of(good)
        before = {name: some for name, some in before.items() if top_field(name) in now[0].fields}
        changes = {name: symptoms.field_change(some, after.get(name, [])) for name, some in before.items()}
        page.before, page.is_missing = good[0].request, "not-found" in now[0].flags
        if held:
            page.was_held = self._alarms_on(held[0])
            wrong = symptoms.values_of(held)
            same = (name for name in before if _plain(after.get(name, [])) == _plain(wrong.get(name, [])))
            page.still_wrong = frozenset(name for name in same if changes[name])
            page.still_wrong |= {None} if page.still_wrong and held[0].data == now[0].data else set()
        # A listing's one record changes with all that it lists, and a missing page has no fields to judge.
        if not page.is_missing and (self._many_a_page or LISTING not in good[0].flags):
            page.had = {name: len(some) for name, some in before.items()}
            page.changed = frozenset(name for name in before if changes[name])
        page.is_remade = good[0].sha256 != now[0].sha256 or not (page.is_spared or capture.rendering is None)
        return page, {name: each for name, each in changes.items() if each and page.is_remade}

    def _held_in_this_job(self, request: str) -> list[Record]:
        """Return the page's records from before this replay, if they were held back."""
        for extraction in reversed(self._replayed):
            found = self._view.records_of(extraction, request)
            if found and ALARM in found[0].flags:
                return found
        return []

    def _alarms_on(self, record: Record) -> list[Alarm]:
        if record.extraction not in self._held:
            self._held[record.extraction] = held_pages(self._view.ledger, record.extraction)
        return self._held[record.extraction][record.request]

    def _judged(self, pages: list[_Page]) -> Iterator[Alarm]:
        """Yield one site's alarms. A page that is a notice is in no other."""
        known, new = [page for page in pages if page.before], [page for page in pages if not page.before]
        if notices := _notices(known):
            texts = {page.found.notice for page in notices} - {None}
            # A page that had no value to lose was not examined.
            rest = new + [page for page in known if page.is_remade and not (page.had or page in notices)]
            said = self._read(symptoms.notice_of, [((page.capture.id,), ()) for page in rest])
            notices += [page for page, text in zip(rest, said, strict=True) if text in texts]
            yield _alarm("same-text", None, notices)
        taken = {page.capture.id for page in notices}
        known, new = ([page for page in some if page.capture.id not in taken] for some in (known, new))
        new = [page for page in new if self._has_own_records(page)]
        _excuse_sales(known)
        doubted = {name for page in known for name in (*page.found.symptoms, *page.still_wrong) if name}
        if doubted or len(new) >= _SEVERAL_NEW:
            for page in (page for page in known if page.capture.id in self._unchanged):
                self._note_fields(page)
        usual = {name for page in known for name in page.had}
        doubted |= {name for name in usual if sum(name not in page.has for page in new) >= _SEVERAL_NEW}
        if not doubted:
            return
        self._tell_templates(known, new)
        for name in sorted(doubted):
            if alarm := _field_alarm(name, known, new):
                yield alarm

    def _note_fields(self, page: _Page) -> None:
        now = self._view.records_of(self._made.id, page.capture.id)
        if now and (self._many_a_page or LISTING not in now[0].flags):
            page.had = {name: len(some) for name, some in symptoms.values_of(now).items()}
            page.has = frozenset(page.had)

    def _has_own_records(self, page: _Page) -> bool:
        """Note a new page's fields, and return whether it is of a kind that is judged."""
        now = self._view.records_of(self._made.id, page.capture.id)
        page.has = frozenset(symptoms.values_of(now))
        unfit = {"not-found"} if self._many_a_page else {"not-found", LISTING}
        return (
            page.capture.job == self._job.id and self._is_comparable(now) and unfit.isdisjoint(now[0].flags)
        )

    def _tell_templates(self, known: list[_Page], new: list[_Page]) -> None:
        """Sort a site's pages by their design: as it was, or for a new page as its fellows' is now."""
        designs: list[tuple[Features, int]] = []

        def template(design: Features | None) -> int:
            scores = [(likeness(design, each), number) for each, number in designs] if design else []
            score, number = max(scores, default=(0, -1))
            return number if score >= _SAME_TEMPLATE else -1

        def designs_of(requests: list[str]) -> Iterator[Features | None]:
            return self._read(symptoms.design_of, [((request,), ()) for request in requests])

        for page, design in zip(known, designs_of([page.before or "" for page in known]), strict=True):
            page.template = template(design)
            if design and page.template < 0 and len(designs) < _MOST_TEMPLATES:
                page.template = len(designs)
                designs.append((design, page.template))
        redone = list({page.template: page for page in known if page.found.symptoms}.values()) if new else []
        for page, design in zip(redone, designs_of([page.capture.id for page in redone]), strict=True):
            designs += [(design, page.template)] if design else []
        for page, design in zip(new, designs_of([page.capture.id for page in new]), strict=True):
            page.template = template(design)

    def _read(
        self, reader: Callable[..., T], calls: Sequence[tuple[tuple[str, ...], tuple[Any, ...]]]
    ) -> Iterator[T | None]:
        """Yield what a worker makes of each call's captures and further arguments, or None if it cannot."""
        workspace, ledger, limit = self._view.workspace, self._view.ledger, self._job.policy.limits

        async def one(requests: tuple[str, ...], arguments: tuple[Any, ...]) -> T | None:
            answers = filter(None, (ledger.find(Answer, request) for request in requests))
            try:
                sealed = [seal(workspace, ledger, answer) for answer in answers]
                return await workspace.workers.run(reader, *sealed, limit.response_bytes, *arguments)
            except (UnreadablePage, DamagedEvidence):
                return None

        for start in range(0, len(calls), _AT_A_TIME):
            yield from wait(together(one(*call) for call in calls[start : start + _AT_A_TIME]))


def _notices(known: list[_Page]) -> list[_Page]:
    """Return the pages that differed, and now say one short thing."""
    alike: dict[str, list[_Page]] = defaultdict(list)
    for page in known:
        if page.found.notice:
            alike[page.found.notice].append(page)
    asked = sum(not page.is_spared for page in known)
    found = {page.capture.id: page for page in known if None in page.still_wrong and _was(page, None)}
    for pages in alike.values():
        is_most = 2 * len(pages) > asked
        if any(page.is_missing for page in pages):  # sites do delete pages, but seldom most of them
            is_notice = len(pages) >= _SEVERAL and is_most
        elif len(pages) == 1:
            is_notice = asked == 1 and pages[0].found.is_gutted
        else:
            is_notice = len(pages) >= _SEVERAL or is_most
        found |= {page.capture.id: page for page in pages if is_notice or _was(page, None)}
    return list(found.values())


def _excuse_sales(known: list[_Page]) -> None:
    """Drop the symptoms that a sale explains. It does not explain why unlike prices have all become one."""
    reduced = [
        (page, name, sign.reduction)
        for page in known
        for name, sign in page.found.symptoms.items()
        if sign.reduction
    ]
    former: dict[tuple[str, float], set[float]] = defaultdict(set)
    for _, name, (old, new) in reduced:
        former[name, new].add(old)
    for page, name, (_, new) in reduced:
        if len(former[name, new]) < _SEVERAL:
            del page.found.symptoms[name]


def _field_alarm(name: str, known: list[_Page], new: list[_Page]) -> Alarm | None:
    """Judge one field on the whole site, and then on each of its templates."""
    least = min(_SEVERAL, sum(name in page.had and not page.is_spared for page in known))
    held = {page.capture.id: page for page in _still_held(name, known)}
    for template in (None, *{page.template for page in known}):
        group = [page for page in known if template in (None, page.template) and page.had]
        if _is_misread(name, group, least):
            held |= {page.capture.id: page for page in group if name in page.changed}
    signs = [page.found.symptoms[name].kind for page in held.values() if name in page.found.symptoms]
    kinds = signs or [alarm.kind for page in held.values() for alarm in page.was_held if alarm.field == name]
    kind: AlarmKind = max(kinds, key=kinds.count, default="field-lost")
    broken = {page.template for page in held.values()}
    for template in {page.template for page in new} - {-1}:
        fresh = [page for page in new if page.template == template]
        lacking = [page for page in fresh if name not in page.has]
        if template in broken:
            held |= {page.capture.id: page for page in (lacking if kind == "field-lost" else fresh)}
        elif len(lacking) >= max(_SEVERAL_NEW, _NEARLY_ALL * len(fresh)):
            group = [page for page in known if page.template == template]
            # If known pages were made afresh and still have the field, the new ones simply have none.
            is_read = any(name in page.has and page.is_remade for page in group)
            if len(group) >= _SEVERAL_NEW and _is_usual(name, group) and not is_read:
                held |= {page.capture.id: page for page in lacking}
    return _alarm(kind, name, list(held.values())) if held else None


def _still_held(name: str, known: list[_Page]) -> Iterator[_Page]:
    """Yield the pages that were held back for a field, and are no better now.

    Once most of them give their old values again, the field is mended. A new value in the new markup is then
    one that really changed.
    """
    were_held = [page for page in known if _was(page, name)]
    is_mended = 2 * sum(name in page.had and name not in page.changed for page in were_held) > len(were_held)
    for page in were_held:
        sign = page.found.symptoms.get(name)
        if name in page.still_wrong or (
            sign and (not is_mended or sign.is_still_there or name not in page.has)
        ):
            yield page


def _is_misread(name: str, group: list[_Page], least: int) -> bool:
    """Return whether enough of these pages show a symptom. If few were asked for, all of them must."""
    asked = [page for page in group if name in page.had and not page.is_spared]
    signs = [(page, page.found.symptoms[name]) for page in asked if name in page.found.symptoms]

    def count(test: Callable[[Symptom], bool]) -> int:
        pages = [page for page, sign in signs if test(sign)]
        # One or two old values may only have moved down a list, in markup that is as it was.
        is_sure = sum(page.had[name] for page in pages) >= _SEVERAL or all(
            page.found.is_rebuilt or name not in page.has for page in pages
        )
        return len(pages) if len(pages) >= least and is_sure else 0

    still_there, lost = count(lambda sign: sign.is_still_there), count(lambda sign: sign.kind == "field-lost")
    return (
        2 * still_there > sum(name in page.changed for page in asked)
        or 2 * count(lambda sign: sign.kind != "field-lost") > len(asked)
        or (lost > 0 and lost >= _A_GOOD_PART * len(asked) and _is_usual(name, group))
    )


def _is_usual(name: str, group: list[_Page]) -> bool:
    return sum(name in page.had for page in group) >= _NEARLY_ALL * len(group)


def _was(page: _Page, name: str | None) -> bool:
    """Return whether the page was already held back for this field, or with None as a notice."""
    return any(alarm.field == name for alarm in page.was_held)


def _alarm(kind: AlarmKind, name: str | None, pages: list[_Page]) -> Alarm:
    return Alarm(kind, name, tuple(page.capture.id for page in pages))


def _plain(values: list[symptoms.Value]) -> list[object]:
    return [each.value for each in values]
