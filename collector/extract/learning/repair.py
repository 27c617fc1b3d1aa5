"""`collector learn --repair`: learn rules for a site's new pages, with its last good records as examples.

Some values will really have changed since then. So an old value teaches only where its page still has it, and
the rules are kept only if they give most of the old values again.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from collector.config.learned_rules import KEY, LearnedRules, Template
from collector.config.schema_fields import SELECTING_KEYS
from collector.errors import CollectorError, UsageError
from collector.extract.admission import Admission
from collector.extract.fields import Rule
from collector.extract.learning.command import report_on
from collector.extract.learning.examples import values_of
from collector.extract.learning.learner import Learner, SamplePage, seeded_sample
from collector.extract.learning.locating import key_of
from collector.extract.learning.model_teacher import alike_groups
from collector.extract.learning.page_steps import Values, learnable, still_standing
from collector.extract.learning.results import Difference, LearningReport, RepairFit
from collector.extract.learning.schema_file import check_overwritable, write_schema
from collector.extract.learning.templates import template_of
from collector.extract.learning.voting import apply_rules
from collector.ledger.events import Alarm
from collector.ledger.records import Record, top_field
from collector.privacy.urls import shown_url
from collector.text import counted
from collector.values import Json, OnProgress, Schema
from collector.workspace.alarms import held_pages
from collector.workspace.captures import page_captures
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.last_good import last_good_records
from collector.workspace.records import current_extraction
from collector.workspace.view import Audience, View

_MOST_TAUGHT = 12  # pages of each design
_MOST_COMPARED = 200  # likewise
_FEW = 3  # so few values of a field may all have changed
_MOST_DIFFERENCES = 5
_TEACH_AGAIN = "Nothing was written. Give `learn --examples` a few of the new pages' values"


@dataclass(frozen=True)
class _Known:
    """The values that a page's records are taken to have."""

    rows: list[Values]
    is_held: bool


async def repair_schema(
    workspace: Workspace, broken_job: Job, before: Schema, is_embedded: bool, out: Path, report: OnProgress
) -> LearningReport:
    """Learn a job's rules afresh from its last good records, and write them to `out` if enough pages agree.

    `is_embedded` says that the job had no model or extractor, so its sound fields are read as before.
    """
    job, policy = broken_job.id, broken_job.policy
    check_overwritable(out)
    held = _held(workspace, job)
    broken = {top_field(alarm.field) for alarms in held.values() for alarm in alarms if alarm.field}
    earlier = _earlier_rules(before, is_embedded)
    if any(template.contradicted for template in earlier.templates):  # new rules would hide that doubt
        raise UsageError("these rules miss one of their examples: mend it, and use `learn --examples`")
    schema = _without_selectors(before, broken)
    fields = _fields_to_learn(schema, earlier, broken)
    admission = Admission(workspace, policy, Rule.of(schema), to_model=False, through_view=True)
    learner = Learner(admission, schema, policy.masks_early, report)
    learner.examples_are_old = True
    captures = list(page_captures(workspace, job))
    await learner.survey(
        captures, seeded_sample([each for each in captures if each.id in held], _MOST_COMPARED)
    )
    known = _known_values(workspace, job, learner, held, fields)
    pages = list(known)
    if held and schema.definition == before.definition:  # a selector is lost to every page
        pages = _affected(known, earlier.templates)
    designs = [
        design
        for is_held in (True, False)
        for design in alike_groups([page for page in pages if known[page].is_held == is_held])
    ]
    taught = [page for design in designs for page in seeded_sample(design, _MOST_TAUGHT)]
    for page, standing in await learner.each(
        "Finding old values", taught, lambda page: partial(still_standing, schema, known[page].rows)
    ):
        page.examples = standing
    learned = await learner.learn(f"{earlier.teacher.partition(', then')[0]}, then the last good records")
    outdated = {template_of(page.features, earlier.templates) for page in pages}
    kept = (each for index, each in enumerate(earlier.templates) if index not in outdated)
    rules = msgspec.structs.replace(learned, templates=(*learned.templates, *kept), fallback=earlier.fallback)
    fit = await _agreement(learner, rules, designs, known)
    write_schema(out, schema, rules)
    made = await report_on(workspace, job, learner, rules, out, ())
    return replace(made, teacher="the last good records", repair=fit)


def _held(workspace: Workspace, job: str) -> dict[str, list[Alarm]]:
    with workspace.read() as ledger:
        made = current_extraction(ledger, job)
        held = held_pages(ledger, made.id) if made else {}
    if held and not any(alarm.field for alarms in held.values() for alarm in alarms):
        raise UsageError(f"job {job} got a notice in place of its pages: refresh when the site is back")
    return held


def _earlier_rules(schema: Schema, is_embedded: bool) -> LearnedRules:
    if KEY in schema.definition:
        return msgspec.convert(schema.definition[KEY], LearnedRules)
    fallback = is_embedded and not schema.many_a_page
    return LearnedRules(teacher="the schema's own reading", fallback=fallback, templates=())


def _without_selectors(schema: Schema, broken: Collection[str]) -> Schema:
    """Return the schema without its selectors for the broken fields, so that those can be learned.

    Selectors within `x-each` depend on it, so they all go with it.
    """
    definition = dict(schema.definition)
    if broken and definition.pop("x-each", None):
        definition["x-records"], broken = "many", definition["properties"]

    def bare(field: Json) -> Json:
        kept = {
            key: value for key, value in field.items() if key not in (*SELECTING_KEYS, "x-first", "x-from")
        }
        return kept | ({"items": bare(kept["items"])} if isinstance(kept.get("items"), dict) else {})

    fields = definition["properties"].items()
    definition["properties"] = {name: bare(field) if name in broken else field for name, field in fields}
    return replace(schema, definition=definition)


def _fields_to_learn(schema: Schema, earlier: LearnedRules, broken: set[str]) -> set[str]:
    """Return the fields that have rules or an alarm. Where nothing else would read a field, it is one too."""
    fields = learnable(schema).keys()
    if nested := sorted(broken - fields):
        raise UsageError(f"{', '.join(nested)} cannot be learned: mend the selectors in the schema")
    if not (broken or earlier.templates):
        raise UsageError("there is nothing to repair: the job has no alarm, and no learned rules")
    if not (earlier.fallback or earlier.templates):
        return set(fields)
    return fields & broken.union(*(template.fields for template in earlier.templates))


def _known_values(
    workspace: Workspace, job: str, learner: Learner, held: dict[str, list[Alarm]], names: set[str]
) -> dict[SamplePage, _Known]:
    """Return what is known of each page that had good records, unless it is a notice now."""
    fields = {name: each for name, each in learnable(learner.schema).items() if name in names}
    pages, known = {page.capture.id: page for page in learner.pages}, {}

    def rows(records: list[Record]) -> list[Values]:
        return [values_of(each.data, dict(each.fields), fields) for each in records if each.data]

    with workspace.read() as ledger:
        for good, now in last_good_records(View(workspace, ledger, Audience.PIPELINE), job):
            alarms = held.get(now[0].request, [])
            if now[0].request not in pages or "not-found" in (*good[0].flags, *now[0].flags):
                continue
            if not all(alarm.field for alarm in alarms) or not (old := rows(good)):
                continue
            if not learner.schema.many_a_page and (new := rows(now)):
                # A value that raised no alarm is newer than the last good one, and as good.
                doubted = {top_field(alarm.field or "") for alarm in alarms}
                old[0] |= {name: each for name, each in new[0].items() if each and name not in doubted}
            known[pages[now[0].request]] = _Known(old, bool(alarms))
    if not known:
        raise UsageError(f"no page of job {job} has good records from an earlier job: use `learn --examples`")
    return known


def _affected(known: dict[SamplePage, _Known], templates: Sequence[Template]) -> list[SamplePage]:
    """Return the pages that share a template with a held one, or its site if they have none."""

    def kind(page: SamplePage) -> int | str:
        index = template_of(page.features, templates)
        return page.site if index is None else index

    kinds = {kind(page) for page in known if known[page].is_held}
    return [page for page in known if kind(page) in kinds]


async def _agreement(
    learner: Learner, rules: LearnedRules, designs: list[list[SamplePage]], known: dict[SamplePage, _Known]
) -> RepairFit:
    """Compare what the rules give with what is known, and raise unless most values agree.

    Each field is judged on each design, so that those which are well do not hide one that is not.
    """
    work = partial(apply_rules, learner.schema, rules, learner.personal)
    agreed, compared, differences, pages, same = Counter[str](), Counter[str](), [], 0, 0
    for design in designs:
        read = await learner.each("Comparing", seeded_sample(design, _MOST_COMPARED), lambda _: work)
        verdicts: dict[str, list[bool]] = defaultdict(list)
        given = {page: [each.data for each in ruled.extracted.contents] for page, ruled in read}
        moved = _Rows([row for rows in given.values() for row in rows])  # a listing's items change pages
        for page, rows in given.items():
            pairs = [
                (name, value, now.get(name))
                for row in known[page].rows
                for now in [moved.most_like(row) if learner.schema.many_a_page else rows[0]]
                for name, value in row.items()
                if value is not None
            ]
            differing = [each for each in pairs if _key(each[1]) != _key(each[2])]
            for name, old, new in pairs:
                verdicts[name].append(_key(old) == _key(new))
            differences += [Difference(shown_url(page.capture.page_url), *each) for each in differing[:1]]
            pages, same = pages + 1, same + (not differing)
        for name, some in verdicts.items():
            if 2 * sum(some) <= len(some) and (len(some) >= _FEW or _is_whole(design, some, known)):
                unit = "record" if learner.schema.many_a_page else "page"
                raise CollectorError(
                    f"too few pages agree with their last good records: `{name}` does on {sum(some):,} of "
                    f"{counted(len(some), unit)} like {shown_url(design[0].capture.page_url)}. {_TEACH_AGAIN}"
                )
            agreed[name] += sum(some)
            compared[name] += len(some)
    if not agreed.total():
        raise CollectorError(f"no page agrees with its last good records. {_TEACH_AGAIN}")
    fields = {name: (agreed[name], compared[name]) for name in compared}
    return RepairFit(pages, same, fields, tuple(differences[:_MOST_DIFFERENCES]))


def _is_whole(design: list[SamplePage], verdicts: list[bool], known: dict[SamplePage, _Known]) -> bool:
    """Return whether a few values are all that there is to judge the held pages of their site by."""
    held = [page for page in known if known[page].is_held and page.site == design[0].site]
    return known[design[0]].is_held and len(verdicts) >= len(held)


class _Rows:
    """A listing's new records, among which each old one is looked for."""

    def __init__(self, rows: list[Values]) -> None:
        self._rows = rows
        self._having: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for number, row in enumerate(rows):
            for name, value in row.items():
                self._having[name, _key(value)].append(number)

    def most_like(self, old: Values) -> Values:
        """Return the record that shares the most with an old one. A rare value counts for more."""
        shared: dict[int, float] = defaultdict(float)
        for name, value in old.items():
            numbers = self._having[name, _key(value)]
            for number in numbers[:_MOST_COMPARED]:
                shared[number] += 1 + 1 / len(numbers)
        return self._rows[max(shared, key=lambda number: shared[number])] if shared else {}


def _key(value: Json) -> str | None:
    return None if value is None else key_of(value)
