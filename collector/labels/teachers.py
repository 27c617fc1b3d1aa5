"""Get a teacher for `classify`: a file of labels, a file of rules, or a model that labels a sample."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from collector.dataset.columns import data_column
from collector.dataset.files import taking_turn
from collector.dataset.rights import Granted, Rights
from collector.dataset.row_maker import RowMaker
from collector.dataset.source import JobRecords, JobSelection, find_source
from collector.dataset.words import language_of
from collector.errors import OptionError, UnreadablePage, UsageError
from collector.extract.admission import Admission, Excluded
from collector.extract.fields import Rule
from collector.labels.classify import classify as label_records
from collector.labels.label_file import file_teacher
from collector.labels.reports import ClassifyReport
from collector.labels.review.rounds import LABEL_NAME
from collector.labels.rubric import Rubric
from collector.labels.rules import RuleTeacher
from collector.labels.teacher import RUBRIC, Teacher
from collector.labels.texts import text_for
from collector.ledger.codec import digest
from collector.ledger.events import Answer, new_id
from collector.ledger.records import LabelValue, Record
from collector.llm.budget import Question
from collector.llm.calls import ModelCalls, open_budget
from collector.llm.choice import Model
from collector.llm.messages import DEFERRED
from collector.options.labels import TOXICITY, ClassifyOptions
from collector.page.agents import addresses_agents
from collector.tasks import together, wait
from collector.text import without_path
from collector.values import EMBEDDED, OnProgress, Progress
from collector.workspace.core import Workspace
from collector.workspace.labels import LabelBook, StoredLabel, Subject, choices
from collector.workspace.recorder import recording
from collector.workspace.view import Audience, View

USUAL_SAMPLE = 500


class _Page(NamedTuple):
    subject: Subject
    capture: Answer
    text: str


def classify(
    workspace: Workspace,
    field: str,
    job: str | None,
    options: ClassifyOptions,
    report: OnProgress,
) -> ClassifyReport:
    """Get the teacher that the options name, and label a job's records with its help."""
    if not LABEL_NAME.fullmatch(field):
        raise UsageError(
            f"{field!r} cannot name a label: use letters, digits, _ and -, and start with a letter"
        )
    source = find_source(workspace, [job] if job else [])
    with taking_turn(workspace):
        if options.labels:
            teacher = file_teacher(workspace, source, field, options.labels, options.labelled_by or "people")
        elif options.rules:
            with workspace.read() as ledger:
                teacher = RuleTeacher(
                    options.rules, field, data_column(source.schema), choices(ledger, field)
                )
        elif options.model:
            teacher = _ModelTeaching(workspace, source, field, options, report).run(options.model)
        else:
            teacher = Teacher()
        return label_records(workspace, source, field, teacher, report)


class _ModelTeaching:
    def __init__(
        self,
        workspace: Workspace,
        source: JobSelection,
        field: str,
        options: ClassifyOptions,
        report: OnProgress,
    ) -> None:
        self._workspace, self._source, self._field = workspace, source, field
        self._options, self._report = options, report
        self._teacher, self._passed_over = Teacher("model"), Counter[str]()

    def run(self, name: str) -> Teacher:
        """Have the model of this name label a sample, and return its answers as a teacher."""
        if name == TOXICITY:
            self._score_toxicity()
        elif name != EMBEDDED:
            asked = self._options
            model = Model(name, asked.model_url, asked.price, asked.context_tokens)
            model.check()
            rubric = Rubric(self._options.rubric, self._field, data_column(self._source.schema))
            self._teacher.name = without_path(model.name)
            for part, pages in self._sample():
                wait(self._ask(part, pages, model, rubric))
        else:
            raise OptionError(f"`model` takes a language model, or {TOXICITY}")
        if self._passed_over:
            reasons = ", ".join(f"{reason} {count:,}" for reason, count in self._passed_over.most_common())
            self._teacher.notes.append(f"Records of the sample that the model did not label: {reasons}.")
        return self._teacher

    def _score_toxicity(self) -> None:
        from collector.llm.pretrained import catalog, toxicity

        catalog.installed(catalog.TOXICITY)
        self._teacher.name, sample = catalog.TOXICITY.name, [p for _, some in self._sample() for p in some]
        if others := sum(language_of(page.text) not in ("en", "unknown") for page in sample):
            self._teacher.notes.append(
                f"The model knows only English. Texts in other languages: {others:,} of {len(sample):,}."
            )
        scores = toxicity.toxicity([page.text for page in sample], self._workspace.workers, self._report)
        for page, score in zip(sample, scores, strict=True):
            self._keep(page, round(score, 4), None)

    async def _ask(self, part: JobRecords, pages: list[_Page], model: Model, rubric: Rubric) -> None:
        job, teacher = part.job, self._teacher

        async def ask(page: _Page) -> None:
            question = Question(rubric.prompt(page.text, model.window), page.capture, "classify")
            reply = (await models.ask(question, lambda reply: rubric.value(reply) is not None)).reply
            if (value := rubric.value(reply)) is not None:
                self._keep(page, value, rubric.version)
            else:
                self._passed_over["not-asked" if reply.ending == DEFERRED else "no-usable-answer"] += 1
            self._report(Progress("Asking the model", len(teacher.answers), len(pages)))

        with self._workspace.lock(job.id):  # one process keeps a job's budget
            async with (
                recording(self._workspace) as recorder,
                open_budget(recorder, job.id, new_id(), job.policy, model) as budget,
            ):
                models = ModelCalls(budget)
                for start in range(0, len(pages), 100):  # each finished call wakes all that wait
                    await together(map(ask, pages[start : start + 100]))
        teacher.model_calls, teacher.dollars = (
            teacher.model_calls + budget.calls,
            teacher.dollars + budget.dollars,
        )
        teacher.stopped = teacher.stopped or models.stopped

    def _keep(self, page: _Page, value: LabelValue, version: str | None) -> None:
        name = self._teacher.name or ""
        self._teacher.answers[page.subject] = StoredLabel(
            value, 1.0, "model", RUBRIC + name, (name,), version
        )

    def _sample(self) -> Iterator[tuple[JobRecords, list[_Page]]]:
        """Yield each job's share of the sample.

        A sample holds every smaller one, so that no answer is bought twice.
        """
        workspace, source = self._workspace, self._source
        self._report(Progress("Drawing a sample", 0))
        with workspace.read() as ledger:
            records = source.records(View(workspace, ledger, Audience.PIPELINE))
            with_text = (record for record in records if text_for(record.data, self._field))
            size = self._options.sample or USUAL_SAMPLE
            drawn = heapq.nsmallest(size, with_text, lambda record: digest(record.url, record.position))
        for part in source.parts:
            yield part, wait(self._admitted(part, [each for each in drawn if each.job == part.job.id]))

    async def _admitted(self, part: JobRecords, records: list[Record]) -> list[_Page]:
        """Return the records that their sites let a model see, as an export would show them."""
        workspace, pages = self._workspace, []
        admission = Admission(workspace, part.job.policy, Rule.of(self._source.schema), to_model=True)
        with workspace.read() as ledger:
            view = View(workspace, ledger, Audience.PIPELINE)
            book, maker = LabelBook(ledger), RowMaker(view, self._source)
            for done, (record, verdict) in enumerate(Rights(view).judged(records)):
                self._report(Progress("Checking signals", done, len(records)))
                capture = ledger.find(Answer, record.request)
                assert capture is not None
                if not isinstance(verdict, Granted):
                    self._passed_over[verdict.reason] += 1
                elif not verdict.to_model:
                    self._passed_over["no-model-input"] += 1
                elif reason := await _objection(admission, capture):
                    self._passed_over[reason] += 1
                else:
                    lines = text_for(maker.row(record, replace(verdict, restricted=None)).data, self._field)
                    text = "\n".join(line for line in lines.split("\n") if not addresses_agents(line))
                    pages.append(_Page(book.subject(record), capture, text))
        return pages


async def _objection(admission: Admission, capture: Answer) -> str | None:
    try:
        read = await admission.read(capture, bool)
    except UnreadablePage as problem:
        return problem.reason
    if isinstance(read, Excluded):
        return read.reason
    return read.withheld[0].reason if read.withheld else None  # its values may be from that answer
