"""Learns rules from examples: groups pages by template, and proposes and chooses rules for each."""

from __future__ import annotations

import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar

from msgspec.structs import replace

from collector import urls
from collector.config.learned_rules import LearnedRules, Locator, Rows, Template
from collector.errors import DamagedEvidence, UnreadablePage, UsageError
from collector.extract.admission import Admission, Excluded
from collector.extract.embedded import fillable
from collector.extract.fields import Rule
from collector.extract.learning import page_steps
from collector.extract.learning.page_steps import ExampleMatch, Values
from collector.extract.learning.ranking import FieldTrial, json_ld_type, repeated_words
from collector.extract.learning.templates import (
    Features,
    distinctive_features,
    features_of,
    likeness,
    named_elements,
    share,
    template_of,
)
from collector.extract.learning.voting import UNUSUAL_ROW
from collector.ledger.events import Answer
from collector.ledger.records import Content
from collector.page.parse import Parsed
from collector.tasks import together
from collector.values import OnProgress, Progress, Schema
from collector.workspace.workers import cores

T = TypeVar("T")

SAME_SITE = 0.3  # the likeness of pages that may share a template
_SAME_ANYWHERE = 0.85  # and of those that do, though they are on two sites
_MOST_GROUPED = 5000
_MOST_TRIED = 24  # unlabelled pages of a template on which its candidates are ranked
_MOST_DRAWN_FROM = 8  # examples of a field
_MOST_HELD_OUT = 12
_MOST_NAMES = 500
_NONE_ON = 3  # so many examples without a field, and none with it, show that a template lacks it


@dataclass(eq=False)
class SamplePage:
    """One of the job's pages, with its structure and any examples that were given for it."""

    capture: Answer
    features: Features = frozenset()
    examples: list[Values] = field(default_factory=list)
    match: ExampleMatch | None = None

    @property
    def site(self) -> str:
        return urls.split(self.capture.url).host


@dataclass
class LearnedTemplate:
    """A template's rules, and how they did on its examples."""

    template: Template
    examples: list[SamplePage]
    held_out: dict[str, tuple[int, int, int]]  # by field: examples answered rightly, wrongly, and not at all
    misses: list[tuple[SamplePage, int, str]]  # values that they do not give, by example and field

    @cached_property
    def always(self) -> set[str]:
        """Return the fields that some example has, and none lacks."""
        pairs = [pair for page in self.examples for example in page.examples for pair in example.items()]
        return {name for name, _ in pairs} - {name for name, value in pairs if value is None}

    def doubts(self, contents: Iterable[Content]) -> Iterator[str]:
        """Yield a short description of each thing that is unsettled in a page's records."""
        for content in contents:
            for name, state in content.fields.items():
                # A field that no example lacks may have moved.
                if state not in ("found", "absent") or (state == "absent" and name in self.always):
                    yield f"{name} is {state}"
            yield from (
                f"{each.field} has a rival" for each in content.conflicts if each.field in content.data
            )
            if UNUSUAL_ROW in content.flags:
                yield "a row is unusual"


class Learner:
    """Learns a job's templates. Call `survey`, give some of `pages` their examples, and then call `learn`."""

    def __init__(self, admission: Admission, schema: Schema, personal: bool, report: OnProgress) -> None:
        if "x-each" in schema.definition:
            raise UsageError(
                "learning finds a listing's records itself: put `x-records: many` in place of `x-each`"
            )
        if schema.of_pictures:
            raise UsageError("pictures are read with no rules, so there is nothing to learn")
        self._rule, self.by_hand = Rule.of(schema), fillable(schema, selectors_only=True)
        self.admission, self.schema, self.personal, self._report = admission, schema, personal, report
        self.pages: list[SamplePage] = []
        self.unread: dict[str, str] = {}  # by capture, why not
        self.learned: list[LearnedTemplate] = []
        self.earlier: tuple[Template, ...] = ()  # rules that the examples amend
        self.examples_are_old = False  # they are from earlier captures, so some have really changed
        self.examples_are_binding = False  # people gave them, so the others cannot simply outvote one

    async def each(
        self, stage: str, pages: Sequence[SamplePage], work: Callable[[SamplePage], Callable[[Parsed], T]]
    ) -> list[tuple[SamplePage, T]]:
        """Run `work` on each page in a worker, and return the pages that could be read with their results."""
        results: dict[SamplePage, T] = {}
        waiting = enumerate(pages, 1)

        async def lane() -> None:
            for number, page in waiting:
                try:
                    read = await self.admission.read(page.capture, work(page))
                except (UnreadablePage, DamagedEvidence) as error:
                    read = Excluded("failed", str(error))
                if isinstance(read, Excluded):
                    self.unread[page.capture.id] = read.reason
                else:
                    results[page] = read.result
                self._report(Progress(stage, number, len(pages)))

        await together(lane() for _ in range(2 * cores()))
        return [(page, results[page]) for page in pages if page in results]

    async def survey(self, captures: Sequence[Answer], needed: Sequence[Answer] = ()) -> None:
        """Read the structure of the job's pages, or of a sample and the `needed` ones if it is large."""
        covered = [each for each in captures if self._rule.covers(each.url)]
        wanted = {each.id for each in (*seeded_sample(covered, _MOST_GROUPED), *needed)}
        pages = [SamplePage(each) for each in captures if each.id in wanted]
        for page, features in await self.each("Grouping pages", pages, lambda _: features_of):
            page.features = frozenset(map(sys.intern, features))
            self.pages.append(page)

    async def learn(self, teacher: str) -> LearnedRules:
        """Return the rules that the examples give. A template whose examples are unchanged is reused."""
        new = [page for page in self.pages if page.examples and page.match is None]
        find = partial(page_steps.match_examples, self.schema)
        matches = await self.each(
            "Finding examples", new, lambda page: partial(find, page.examples, self.personal)
        )
        for page, match in matches:
            page.match = match
        groups = _grouped([page for page in self.pages if page.match], self.earlier)
        members = _members(groups, self.pages)
        earlier, self.learned = {tuple(each.examples): each for each in self.learned}, []
        for number, (examples, pages) in enumerate(zip(groups, members, strict=True)):
            self._report(Progress("Learning templates", number, len(groups)))
            self.learned.append(earlier.get(tuple(examples)) or await self._template(examples, pages))
        useful = (each.template for each in self.learned if any(each.template.fields.values()))
        amended = {template_of(each.examples[0].features, self.earlier) for each in self.learned}
        rest = (each for index, each in enumerate(self.earlier) if index not in amended)
        return LearnedRules(teacher=teacher, templates=(*useful, *rest))

    async def _template(self, examples: list[SamplePage], members: list[SamplePage]) -> LearnedTemplate:
        """Learn one template from its examples, ranking the candidates on a sample of its pages."""
        index = template_of(examples[0].features, self.earlier)
        base = None if index is None else self.earlier[index]
        rows = base.rows if base else _best_rows(examples)
        sources = await self._propose(examples, rows) if rows or not self.schema.many_a_page else {}
        candidates = {name: list(rules) for name, rules in sources.items()}
        sample = [*examples, *seeded_sample([page for page in members if not page.examples], _MOST_TRIED)]
        work = partial(page_steps.try_rules, self.schema, rows, candidates)
        tried = await self.each("Trying rules", sample, lambda page: partial(work, page.examples))
        labels: dict[str, dict[int, frozenset[str]]] = defaultdict(dict)
        numbers: dict[tuple[SamplePage, int], int] = {}
        first = 0
        for page, result in tried:
            for (number, name), (record, keys) in result.labels.items():
                numbers[page, number] = first + record
                labels[name][first + record] = keys
            first += result.records
        named = {record: example for example, record in numbers.items()}
        values, item = _Values(examples), _main_item(candidates)
        fields, held_out, misses = dict(base.fields if base else {}), {}, []
        for name in (name for name in page_steps.learnable(self.schema) if name in labels):
            outputs = {
                rule: [each for _, result in tried for each in result.outputs[name][index]]
                for index, rule in enumerate(candidates.get(name, ()))
            }
            outputs = {rule: some for rule, some in outputs.items() if not values.in_rule(rule)}
            drawn = {rule: {numbers[e] for e in sources[name][rule] if e in numbers} for rule in outputs}
            trial = FieldTrial(name, outputs, drawn, labels[name], item, self.examples_are_old)
            rules = trial.chosen()
            if rules or (len(labels[name]) >= _NONE_ON and not any(name in v for v in values.stated)):
                fields[name] = rules
            held_out[name] = trial.held_out(_MOST_HELD_OUT)
            misses += [(*named[record], name) for record in trial.misses(rules)]
        # A list with an item that is not on its page was mistyped, and says nothing against the rules.
        missed = {name for page, n, name in misses if page.match and (n, name) not in page.match.missing}
        contradicted = {name for name in missed if fields.get(name) and self.examples_are_binding}
        misses += [
            (page, number, name)
            for page in examples
            for number, example in enumerate(page.examples)
            for name in example
            if (page, number) not in numbers
        ]
        if base is None:
            frame, landmarks = self._frame_and_landmarks(examples, members, values)
            names = _names(landmarks, members, values) if rows else ""
            base = Template(rows=rows, fields={}, frame=frame, landmarks=landmarks, names=names)
        contradicted |= set(base.contradicted) - labels.keys()
        template = replace(base, fields=fields, contradicted=tuple(sorted(contradicted)))
        return LearnedTemplate(template, examples, held_out, misses)

    async def _propose(
        self, examples: list[SamplePage], rows: Rows | None
    ) -> dict[str, dict[Locator, list[tuple[SamplePage, int]]]]:
        """Return each field's candidate rules, with the examples that gave each.

        The latest examples come first, because they show what the rules lacked.
        """
        asked: dict[SamplePage, list[Values]] = {}
        counts: Counter[str] = Counter()
        for page in reversed(examples):
            some = page.examples[:_MOST_DRAWN_FROM]
            names = [name for each in some for name, value in each.items() if value is not None]
            if any(counts[name] < _MOST_DRAWN_FROM for name in names):
                asked[page] = some
                counts.update(names)
        work = partial(page_steps.propose_rules, self.schema, rows)
        sources: dict[str, dict[Locator, list[tuple[SamplePage, int]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for page, proposed in await self.each(
            "Drawing rules", list(asked), lambda page: partial(work, asked[page])
        ):
            for number, candidates in enumerate(proposed):
                for name, rules in candidates.items():
                    for rule in rules:
                        sources[name][rule].append((page, number))
        return sources

    def _frame_and_landmarks(
        self, examples: list[SamplePage], members: list[SamplePage], values: _Values
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return a template's frame and landmarks.

        The frame tells this site from others, and the landmarks this kind of page from the rest.
        """
        inside, sites = set(members), {page.site for page in examples}
        others = [page for page in self.pages if page not in inside]
        ours = [page.features for page in members]
        shared = frozenset.intersection(*(page.features for page in examples))
        shared = frozenset(each for each in shared if not values.in_text(each))
        near = {each for page in examples if page.match for each in page.match.paths | page.match.near}
        # The frame is judged on all of the site's like pages, or one example's own parts would be in it.
        kin = [
            p for p in others if p.site in sites and likeness(p.features, examples[0].features) >= SAME_SITE
        ]
        foreign = [page.features for page in others if page.site not in sites]
        return (
            distinctive_features(shared, ours + [page.features for page in kin], seeded_sample(foreign, 500)),
            distinctive_features(
                near & shared, ours, [page.features for page in others if page.site in sites]
            ),
        )


class _Values:
    """The examples' values, none of which may be written into the schema."""

    def __init__(self, pages: Iterable[SamplePage]) -> None:
        examples = (each for page in pages for each in page.examples)
        self.stated = [
            {name: value for name, value in each.items() if value is not None} for each in examples
        ]
        values = (value for each in self.stated for value in each.values())
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        self._phrases = {phrase for item in items if len(phrase := _spaced(str(item))) > 2}

    def in_text(self, text: str, shortest: int = 3) -> bool:
        spaced = _spaced(text)
        return any(phrase in spaced for phrase in self._phrases if len(phrase) - 2 >= shortest)

    def in_rule(self, rule: Locator) -> bool:
        names = " ".join(re.findall(r"[.#=][^ >]+", f"{rule.css or ''} {rule.label_css or ''}"))
        return self.in_text(" ".join(repeated_words(rule)), 2) or self.in_text(
            f"{names} {rule.metadata or ''}"
        )


def _names(landmarks: Sequence[str], members: list[SamplePage], values: _Values) -> str:
    """Return the class names and ids by which a listing's page with no rows is recognised.

    It is empty where rows have hardly a name, since rows of another design would then bring no new one
    either.
    """
    if len(named_elements(landmarks)) < 2:
        return ""
    names = named_elements({each for page in members for each in page.features})
    return " ".join(sorted(each for each in names if not values.in_text(each))[:_MOST_NAMES])


def _spaced(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def seeded_sample(items: Sequence[T], most: int) -> list[T]:
    """Return a seeded random sample of the items, in their order.

    Taking every nth would miss whatever comes round with the same period.
    """
    return [items[at] for at in sorted(random.Random(0).sample(range(len(items)), min(most, len(items))))]


def _likeness_to(page: SamplePage, example: SamplePage) -> float:
    """Return how like the example a page is, or 0 if it cannot be of the same template."""
    alike = likeness(page.features, example.features)
    if alike < (SAME_SITE if page.site == example.site else _SAME_ANYWHERE):
        return 0
    paths, near = (example.match.paths, example.match.near) if example.match else ((), ())
    return alike if share(paths, page.features) > 0.6 or (near and share(near, page.features) >= 0.75) else 0


def _grouped(examples: list[SamplePage], earlier: Sequence[Template]) -> list[list[SamplePage]]:
    """Group the pages that have examples by template."""
    known: dict[int | None, list[SamplePage]] = defaultdict(list)
    for page in examples:
        known[template_of(page.features, earlier)].append(page)
    groups: list[list[SamplePage]] = []
    for page in sorted(known.pop(None, []), key=lambda page: not (page.match and page.match.paths)):
        kinship = [
            max(max(_likeness_to(page, other), _likeness_to(other, page)) for other in group[:5])
            for group in groups
        ]
        if any(kinship):
            groups[kinship.index(max(kinship))].append(page)
        else:
            groups.append([page])
    return [*known.values(), *groups]


def _members(groups: list[list[SamplePage]], pages: list[SamplePage]) -> list[list[SamplePage]]:
    """Return each group's pages: its examples, and the other pages that are most like them."""
    members = [list(group) for group in groups]
    for page in pages:
        if not page.match and any(
            kinship := [max(_likeness_to(page, e) for e in group[:5]) for group in groups]
        ):
            members[kinship.index(max(kinship))].append(page)
    return members


def _main_item(candidates: page_steps.Candidates) -> str:
    """Return the type of the JSON-LD item that states the most fields, and so is the record."""
    counts = Counter(
        item
        for rules in candidates.values()
        for item in sorted({json_ld_type(rule) for rule in rules if not rule.pattern} - {""})
    )
    return next((item for item, count in counts.most_common(1) if count > 1), "")


def _best_rows(examples: list[SamplePage]) -> Rows | None:
    """Return the way of dividing a listing into records that scores best over all the examples."""
    scores: dict[Rows, tuple[float, float]] = {}
    for page in examples:
        for rows, (held, alike) in page.match.rows.items() if page.match else ():
            before = scores.get(rows, (0, 0))
            scores[rows] = round(before[0] + held, 2), before[1] + alike
    return max(scores, key=lambda rows: scores[rows], default=None)
