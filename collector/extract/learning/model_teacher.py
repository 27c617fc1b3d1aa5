"""Lets a model be the teacher: it is asked about a few pages of each template, and then checks the rules."""

from __future__ import annotations

import dataclasses
import random
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from collector.config.learned_rules import LearnedRules
from collector.errors import DamagedEvidence, UnreadablePage
from collector.extract import page_work
from collector.extract.admission import Admission, Admitted, Excluded
from collector.extract.learning.examples import values_of
from collector.extract.learning.learner import SAME_SITE, Learner, SamplePage, seeded_sample
from collector.extract.learning.locating import key_of
from collector.extract.learning.page_steps import learnable
from collector.extract.learning.results import LearningUse
from collector.extract.learning.templates import likeness, template_of
from collector.extract.learning.voting import RulesResult, apply_rules
from collector.extract.page_work import Extracted
from collector.extract.plan import Plan
from collector.extract.settings import ExtractionSettings
from collector.extract.with_model import ModelReading
from collector.ledger.events import Answer
from collector.ledger.records import Content
from collector.llm.calls import ModelCalls
from collector.tasks import together
from collector.text import without_path
from collector.values import OnProgress
from collector.workspace.captures import page_captures

_FIRST_PAGES = 3  # of each template, and up to two more that have parts which those lack
_ROUNDS = 6  # of asking about pages on which the rules are unsure
_SPOT_CHECKS = 3
_MOST_TRIED = 200  # pages on which doubts are looked for in a round
_MOST_EXAMPLES = 30  # of a listing's records


class ModelTeacher:
    """Gets examples from a model for a `Learner`, and extracts the pages that the rules are sure of."""

    def __init__(self, learner: Learner, models: ModelCalls, settings: ExtractionSettings) -> None:
        self._learner, self._models, self._settings = learner, models, settings
        self._plan, self._fields = Plan(settings), learnable(settings.schema)
        self._answers: dict[SamplePage, list[Content]] = {}
        self._asked: set[str] = set()
        self._calls = self._by_rules = self._relearned = self.checked = self.agreed = 0
        self.rules = LearnedRules(teacher=f"model {without_path(settings.model or '')}", templates=())

    @classmethod
    async def of_job(
        cls, admission: Admission, models: ModelCalls, settings: ExtractionSettings, report: OnProgress
    ) -> ModelTeacher:
        """Return a teacher that has learned the pages of the job whose budget the model spends."""
        budget = models.budget
        learner = Learner(admission, settings.schema, budget.policy.masks_early, report)
        await learner.survey(list(page_captures(budget.recorder.workspace, budget.job)))
        teacher = cls(learner, models, settings)
        await teacher.teach(smallest=2 * _FIRST_PAGES)
        return teacher

    async def teach(self, *, smallest: int) -> None:
        """Ask, learn and spot-check in rounds. A template with fewer pages than `smallest` is passed over."""
        for _ in range(_ROUNDS):
            pages = self._of_new_templates(smallest) or await self._in_doubt()
            if not pages or self._models.stopped:
                break
            await self._ask(pages)
            await self._learn()
        for _ in range(_SPOT_CHECKS):
            if self._models.stopped or not (differing := await self._spot_check()):
                break
            # A design changes for a run of pages, where a model's slip stands alone.
            order = self._learner.pages
            places = [order.index(page) for page in differing[:3]]
            await self._ask([page for at in places for page in order[max(0, at - 1) : at + 2]])
            await self._learn()
            self._relearned += 1
        await self._drop_unreliable()

    async def by_rules(self, capture: Answer) -> Admitted[Extracted] | None:
        """Extract a page by the rules, or return None if the model should read it.

        A page that the model has already read stays with it, since that reply is archived and costs nothing.
        """
        if capture.id in self._asked or not self.rules.templates:
            return None
        read: Admitted[Any] | Excluded = await self._learner.admission.read(capture, self._work)
        if not isinstance(read, Admitted) or self._doubt(read.result):
            return None
        self._by_rules += 1
        return dataclasses.replace(read, result=read.result.extracted)

    def use(self) -> LearningUse:
        """Return what learning saved, and how far rules and model agreed."""
        templates = self.rules.templates
        wanted = self._plan.root.children.keys() - self._learner.by_hand
        unruled = {name for each in self._learner.learned for name in wanted - each.template.fields.keys()}
        saved = round(self._by_rules * self._calls / (len(self._asked) or 1))
        return LearningUse(
            len(templates),
            self._by_rules,
            saved,
            self.checked,
            self.agreed,
            self._relearned,
            tuple(sorted(unruled)),
        )

    @property
    def _work(self) -> partial[RulesResult]:
        return partial(apply_rules, self._settings.schema, self.rules, self._learner.personal)

    async def _learn(self) -> None:
        self.rules = await self._learner.learn(self.rules.teacher)

    async def _ask(self, pages: Sequence[SamplePage]) -> None:
        await together(
            self._ask_about(page) for page in dict.fromkeys(pages) if page.capture.id not in self._asked
        )

    async def _ask_about(self, page: SamplePage) -> None:
        self._asked.add(page.capture.id)
        work = partial(page_work.read_for_model, self._settings.schema, self._learner.personal)
        try:
            read = await self._learner.admission.read(page.capture, work)
        except (UnreadablePage, DamagedEvidence):
            return  # extracting the page says why
        if not isinstance(read, Admitted):
            return
        reading = ModelReading(self._models, self._plan, self._settings, page.capture, *read.result[:2])
        contents = await reading.records()
        self._calls += len(reading.calls)
        if contents is not None and not reading.failures:
            self._answers[page] = contents
            given = (
                values_of(each.data, dict(each.fields), self._fields) for each in contents if each.evidence
            )
            page.examples = seeded_sample([values for values in given if values], _MOST_EXAMPLES)

    def _of_new_templates(self, smallest: int) -> list[SamplePage]:
        """Return a few pages from each group of like pages that has no template yet."""
        unmatched = [
            page for page in self._learner.pages if template_of(page.features, self.rules.templates) is None
        ]
        chosen = []
        for group in alike_groups(unmatched):
            asked = sum(page.capture.id in self._asked for page in group)
            if len(group) >= smallest and asked < _FIRST_PAGES:
                chosen += _varied(group)
        return [page for page in chosen if page.capture.id not in self._asked]

    async def _in_doubt(self) -> list[SamplePage]:
        """Return, for each template, one page for each doubt that another example could settle."""
        if not self.rules.templates:
            return []
        unasked = [page for page in self._learner.pages if page.capture.id not in self._asked]
        doubts: dict[tuple[int, str], SamplePage] = {}
        unusual = list({page.features: page for page in unasked}.values())  # one of each structure
        tried = dict.fromkeys(
            [*seeded_sample(unasked, _MOST_TRIED), *seeded_sample(unusual, _MOST_TRIED // 2)]
        )
        for page, ruled in await self._apply(list(tried)):
            if ruled.template is not None and (doubt := self._doubt(ruled)):
                doubts.setdefault((ruled.template, doubt), page)
        return list(doubts.values())

    def _doubt(self, ruled: RulesResult) -> str | None:
        """Return why the rules are unsure of a page, or None if they are sure."""
        if ruled.template is None:
            return "template"
        template, contents = self.rules.templates[ruled.template], ruled.extracted.contents
        learned = next(each for each in self._learner.learned if each.template is template)
        is_empty = not any(each.evidence for each in contents)
        return next(learned.doubts(contents), "empty" if is_empty else None)

    async def _spot_check(self) -> list[SamplePage]:
        """Ask the model about random pages of each template, and return those where the rules differ."""
        members: dict[int | None, list[SamplePage]] = {}
        for page in self._learner.pages:
            if page.capture.id not in self._asked:
                members.setdefault(template_of(page.features, self.rules.templates), []).append(page)
        members.pop(None, None)
        draw = random.Random(len(self._asked))  # a resumed job asks the same, and pays nothing for it
        chosen = []
        for pages in members.values():
            count = min(len(pages) // 4, 5 + len(pages) // 600)
            chosen += [
                draw.choice(pages[n * len(pages) // count : (n + 1) * len(pages) // count])
                for n in range(count)
            ]
        sure = [(page, ruled) for page, ruled in await self._apply(chosen) if not self._doubt(ruled)]
        await self._ask([page for page, _ in sure])
        differing = []
        for page, ruled in sure:
            agreement = self._agreement(page, ruled)
            self.checked += len(agreement)
            self.agreed += sum(agrees for _, agrees in agreement)
            if not all(agrees for _, agrees in agreement):
                differing.append(page)
        return differing

    async def _drop_unreliable(self) -> None:
        """Remove a field's rules if they differ from the model on several of the pages that it has read."""
        pages: Counter[int | None] = Counter()
        differences: Counter[tuple[int | None, str]] = Counter()
        for page, ruled in await self._apply(list(self._answers) if self.rules.templates else []):
            if not self._doubt(ruled):
                pages[ruled.template] += 1
                names = {name for name, agrees in self._agreement(page, ruled) if not agrees}
                differences.update((ruled.template, name) for name in names)
        templates = list(self.rules.templates)
        for (index, name), count in differences.items():
            if index is not None and count >= max(2, pages[index] / 10):
                learned = next(each for each in self._learner.learned if each.template is templates[index])
                fields = {key: rules for key, rules in learned.template.fields.items() if key != name}
                learned.template = templates[index] = replace(learned.template, fields=fields)
        self.rules = replace(self.rules, templates=tuple(templates))

    def _agreement(self, page: SamplePage, ruled: RulesResult) -> list[tuple[str, bool]]:
        """Return the field of each value that the model gave or called absent, and whether rules agree."""
        if page not in self._answers:
            return []
        agreement = []
        for name in self._fields:
            if all(each.fields.get(name) in ("found", "absent") for each in self._answers[page]):
                theirs, ours = (
                    Counter(
                        key_of(each.data[name]) if each.fields[name] == "found" else "" for each in contents
                    )
                    for contents in (self._answers[page], ruled.extracted.contents)
                )
                same = (theirs & ours).total()
                different = max(theirs.total(), ours.total()) - same
                agreement += [(name, True)] * same + [(name, False)] * different
        return agreement

    async def _apply(self, pages: Sequence[SamplePage]) -> list[tuple[SamplePage, RulesResult]]:
        return await self._learner.each("Checking rules", pages, lambda _: self._work)


def alike_groups(pages: Sequence[SamplePage]) -> list[list[SamplePage]]:
    """Group pages by site and structure alone, the largest group first."""
    sites: dict[str, list[list[SamplePage]]] = {}
    for page in pages:
        groups = sites.setdefault(page.site, [])
        group = next(
            (each for each in groups if likeness(each[0].features, page.features) >= 2 * SAME_SITE), None
        )
        if group is None:
            groups.append(group := [])
        group.append(page)
    return sorted((group for groups in sites.values() for group in groups), key=len, reverse=True)


def _varied(group: list[SamplePage]) -> list[SamplePage]:
    """Choose a few pages that between them show the parts which the template has only now and then."""
    counts = Counter(feature for page in group for feature in page.features)
    unseen = {feature for feature, count in counts.items() if count >= max(2, len(group) / 200)}
    chosen: list[SamplePage] = []
    for usual, _ in zip_longest(seeded_sample(group, _FIRST_PAGES), range(_FIRST_PAGES + 2)):
        richest = max(group, key=lambda page: len(unseen & page.features))
        if page := (richest if chosen and unseen & richest.features else usual):
            chosen.append(page)
            unseen -= page.features
    return chosen
