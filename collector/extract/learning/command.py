"""`collector learn`: teach, check the rules on the job's pages, and write the schema."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from collector.config.learned_rules import KEY, LearnedRules
from collector.errors import CollectorError
from collector.extract.admission import Admission
from collector.extract.changes import Change, record_changes
from collector.extract.fields import Rule
from collector.extract.learning.examples import Example
from collector.extract.learning.learner import LearnedTemplate, Learner, SamplePage, seeded_sample
from collector.extract.learning.model_teacher import ModelTeacher, alike_groups
from collector.extract.learning.page_steps import learnable
from collector.extract.learning.results import (
    FieldFit,
    LearningReport,
    PageToLabel,
    Preview,
    TemplateFit,
    UnusedExample,
)
from collector.extract.learning.schema_file import check_overwritable, write_schema
from collector.extract.learning.templates import likeness, template_of
from collector.extract.learning.voting import RulesResult, apply_rules
from collector.extract.settings import ExtractionSettings
from collector.ledger.events import Answer, new_id
from collector.llm.calls import ModelCalls, open_budget
from collector.policy.declared import Policy
from collector.privacy.urls import shown_url
from collector.values import OnProgress, Schema
from collector.workspace.captures import page_captures, pages_named
from collector.workspace.core import Workspace
from collector.workspace.recorder import recording
from collector.workspace.records import current_extraction, schema_with_hash
from collector.workspace.view import View

_MOST_CHECKED = 200  # pages of each template
_MOST_TO_LABEL = 5
_MOST_CHANGES = 50
_MISSED = "the rules do not give this example's value"
_STRUCK_OUT = (
    "the page strikes this value out: give the one that holds, or name the field like `former_price`"
)
_UNTIL_MENDED = ". Until it is mended or removed, the records of such pages are partial"


@dataclass(frozen=True)
class Teaching:
    """The examples to learn from, and the name of their source for the schema's `teacher`."""

    examples: Sequence[Example]
    teacher: str
    amends: bool = False  # what the examples say nothing of is read as it was before


async def learn_schema(
    workspace: Workspace,
    job: str,
    policy: Policy,
    settings: ExtractionSettings,
    teaching: Teaching,
    out: Path,
    report: OnProgress,
) -> LearningReport:
    """Learn rules from a job's pages, write them to `out`, and report how well they do.

    A model in the settings is the teacher, and otherwise the examples are.
    """
    schema, model = settings.schema, settings.chosen_model
    check_overwritable(out)
    admission = Admission(workspace, policy, Rule.of(schema), to_model=model is not None, through_view=True)
    learner = Learner(admission, schema, policy.masks_early, report)
    learner.examples_are_binding = model is None
    captures = list(page_captures(workspace, job))
    typed = pages_named([example.url for example in teaching.examples], captures)
    named = {url: found[0] for url, found in typed.items()}
    await learner.survey(captures, list(named.values()))
    unused = list(_attach(learner, teaching.examples, named))
    if teaching.amends and KEY in schema.definition:
        earlier = msgspec.convert(schema.definition[KEY], LearnedRules)
        learner.earlier = earlier.templates
        rules = await learner.learn(f"{earlier.teacher.partition(', then')[0]}, then {teaching.teacher}")
        rules = msgspec.structs.replace(rules, fallback=earlier.fallback)
    elif model is None:
        rules = msgspec.structs.replace(await learner.learn(teaching.teacher), fallback=teaching.amends)
    else:
        async with (
            recording(workspace) as recorder,
            open_budget(recorder, job, new_id(), policy, model) as budget,
        ):
            teacher = ModelTeacher(learner, models := ModelCalls(budget), settings)
            await teacher.teach(smallest=min(3, len(learner.pages)))
        rules = teacher.rules
    unused += _not_reproduced(learner)
    if not rules.templates:
        causes = [f"{each.url} {each.field or ''}: {each.reason}{_nearest(each)}" for each in unused[:3]]
        cause = (model and models.stopped) or "; ".join(causes) or "no page gave a value to learn from"
        raise CollectorError(f"no rule could be learned: {cause}")
    write_schema(out, schema, rules)
    made = await report_on(workspace, job, learner, rules, out, unused)
    if model is None:
        return made
    spot_check = teacher.agreed, teacher.checked
    return replace(
        made, model_calls=budget.calls, dollars=budget.dollars, spot_check=spot_check, stopped=models.stopped
    )


async def report_on(
    workspace: Workspace,
    job: str,
    learner: Learner,
    rules: LearnedRules,
    out: Path,
    unused: Sequence[UnusedExample],
) -> LearningReport:
    """Try the rules on a sample of each template's pages, and report how they do."""
    schema = learner.schema
    members: dict[int | None, list[SamplePage]] = defaultdict(list)
    for page in learner.pages:
        members[template_of(page.features, rules.templates)].append(page)
    work = partial(apply_rules, schema, rules, learner.personal)
    checked = {
        index: await learner.each("Checking rules", seeded_sample(pages, _MOST_CHECKED), lambda _: work)
        for index, pages in members.items()
    }
    fits = []
    doubts: list[tuple[float, PageToLabel]] = []
    for learned in (each for each in learner.learned if each.template in rules.templates):
        index = rules.templates.index(learned.template)
        fits.append(
            _fit(schema, learned, len(members[index]), [ruled for _, ruled in checked.get(index, ())])
        )
        doubts += _doubts(learned, checked.get(index, []))
    doubts += [
        (len(group), PageToLabel(_shown(group[0]), "no template" + _and_like(len(group) - 1)))
        for group in alike_groups(members[None])
        if not group[0].examples
    ]
    return LearningReport(
        job=job,
        schema_file=str(out),
        teacher=rules.teacher,
        pages=len(learner.pages),
        unknown_pages=len(members[None]),
        templates=tuple(fits),
        unused=tuple(unused),
        ignored=(),
        label_next=_worth_labelling(doubts),
        preview=_preview(workspace, job, schema, [each for some in checked.values() for each in some]),
        contradicted=tuple(sorted({name for each in rules.templates for name in each.contradicted})),
    )


def _attach(
    learner: Learner, examples: Sequence[Example], named: dict[str, Answer]
) -> Iterator[UnusedExample]:
    """Give each page its examples. Two rows about one record are one example, and the later one prevails."""
    pages = {page.capture.id: page for page in learner.pages}
    for example in examples:
        capture = named.get(example.url)
        if capture is None or capture.id not in pages:
            why = (
                f"its page cannot be used ({learner.unread[capture.id]})"
                if capture
                else "the job has no such page"
            )
            yield UnusedExample(shown_url(example.url), None, why)
        elif (known := pages[capture.id].examples) and not learner.schema.many_a_page:
            known[0] = known[0] | example.values
        else:
            known.append(example.values)


def _not_reproduced(learner: Learner) -> Iterator[UnusedExample]:
    """Yield the examples whose page or value could not be read, or whose value the rules do not give."""
    for page in learner.pages:
        if page.examples and page.capture.id in learner.unread:
            yield UnusedExample(
                _shown(page), None, f"its page cannot be used ({learner.unread[page.capture.id]})"
            )
        for (_, name), nearest in page.match.missing.items() if page.match else ():
            yield UnusedExample(_shown(page), name, "the value is not on the page", nearest)
    for learned in learner.learned:
        for page, number, name in learned.misses:
            if page.match and (number, name) not in page.match.missing:
                why = _STRUCK_OUT if (number, name) in page.match.struck else _MISSED
                yield UnusedExample(
                    _shown(page), name, why + _UNTIL_MENDED * (name in learned.template.contradicted)
                )


def _fit(schema: Schema, learned: LearnedTemplate, pages: int, checked: list[RulesResult]) -> TemplateFit:
    records = [content for ruled in checked for content in ruled.extracted.contents]
    records = [each for each in records if not (schema.many_a_page and each.status == "empty")]
    states = Counter(pair for content in records for pair in content.fields.items())
    fields = (
        FieldFit(
            name,
            len(learned.template.fields.get(name, ())),
            states[name, "found"],
            states[name, "disputed"],
            *learned.held_out.get(name, (0, 0, 0)),
        )
        for name in learnable(schema)
    )
    examples = sum(len(page.examples) for page in learned.examples)
    return TemplateFit(_shown(learned.examples[0]), pages, examples, len(records), tuple(fields))


def _doubts(
    learned: LearnedTemplate, checked: list[tuple[SamplePage, RulesResult]]
) -> Iterator[tuple[float, PageToLabel]]:
    """Yield one page for each doubt, weighed by the pages that share it."""
    unlabelled = [(page, ruled) for page, ruled in checked if not page.examples]
    sharing: dict[str, list[SamplePage]] = defaultdict(list)
    for page, ruled in unlabelled:
        for doubt in dict.fromkeys(learned.doubts(ruled.extracted.contents)):
            if not doubt.endswith("no-rule"):
                sharing[doubt].append(page)
    for doubt, pages in sorted(sharing.items()):
        yield (
            2 * len(pages),
            PageToLabel(_shown(pages[0]), f"{doubt} on {len(pages):,} of {len(checked):,} checked"),
        )
    if unlabelled:
        pages = [page for page, _ in unlabelled]
        oddest = min(
            pages, key=lambda page: max(likeness(page.features, e.features) for e in learned.examples)
        )
        yield 0.5, PageToLabel(_shown(oddest), "least like the examples of its template")


def _worth_labelling(doubts: list[tuple[float, PageToLabel]]) -> tuple[PageToLabel, ...]:
    """Return the few pages with the weightiest doubts, each once."""
    lightest_first = sorted(doubts, key=lambda doubt: doubt[0])
    by_url = {page.url: (weight, page) for weight, page in lightest_first}  # each page's weightiest stays
    ranked = sorted(by_url.values(), key=lambda doubt: -doubt[0])
    return tuple(page for _, page in ranked[:_MOST_TO_LABEL])


def _preview(
    workspace: Workspace, job: str, schema: Schema, checked: list[tuple[SamplePage, RulesResult]]
) -> Preview:
    """Compare what the rules give on the checked pages with the job's present records."""
    changes: list[Change] = []
    with workspace.read() as ledger:
        extraction, view = current_extraction(ledger, job), View(workspace, ledger, as_extracted=True)
        for page, ruled in checked:
            if before := extraction and view.records_of(extraction.id, page.capture.id):
                after = [
                    msgspec.structs.replace(before[0], id="", **msgspec.structs.asdict(each))
                    for each in ruled.extracted.contents
                ]
                changes += (
                    replace(each, after=None) for each in record_changes(before, after) if each.fields
                )
        made_with = extraction and schema_with_hash(ledger, job, extraction.made_by.schema_sha256)
    # Records of another schema, such as `article`, are not what the rules are meant to give.
    is_comparable = (
        made_with and made_with.definition["properties"].keys() == schema.definition["properties"].keys()
    )
    lost = sum(
        new in (None, []) and old not in (None, [])
        for each in changes
        for old, new in each.fields.values()
        if is_comparable
    )
    return Preview(len(checked), len(changes), lost, tuple(changes[:_MOST_CHANGES]))


def _and_like(others: int) -> str:
    return f", like {others:,} more" if others else ""


def _shown(page: SamplePage) -> str:
    return shown_url(page.capture.page_url)


def _nearest(unused: UnusedExample) -> str:
    return f" (nearest: {unused.nearest!r})" if unused.nearest else ""
