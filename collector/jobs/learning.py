"""Gathering what is to teach a job's rules: examples, corrections, a model, or the last good records."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace

from collector.dataset.review.verdicts import Verdicts
from collector.errors import OptionError, UsageError
from collector.extract.learning.command import Teaching, learn_schema
from collector.extract.learning.examples import Example, read_examples, values_of
from collector.extract.learning.page_steps import learnable
from collector.extract.learning.repair import repair_schema
from collector.extract.learning.results import LearningReport
from collector.jobs.settings import settings_for, stored_settings
from collector.options.extract import LearnOptions
from collector.tasks import wait
from collector.text import counted
from collector.values import EMBEDDED, OnProgress, Schema
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.view import View


def learn(workspace: Workspace, job: Job, options: LearnOptions, report: OnProgress) -> LearningReport:
    """Learn rules for the job's schema from the teacher that is named, and write them to `out`."""
    if options.extractor:
        raise OptionError("`extractor` cannot teach rules")
    # The job's own model is not asked unless it is named.
    asked = options.with_values(model=options.model or EMBEDDED)
    stored, file, corrections = stored_settings(job), options.examples, options.corrections
    settings = settings_for(asked, stored)
    if sum(map(bool, (settings.model, file or corrections, options.repair))) != 1:
        raise OptionError("name the teacher: `examples` FILE or `corrections`, or else `model` M or `repair`")
    if options.repair:
        is_embedded = not (stored and (stored.model or stored.extractor))
        return wait(repair_schema(workspace, job, settings.schema, is_embedded, options.out, report))
    examples: list[Example] = []
    ignored: list[str] = []
    teachers = []
    if corrections:
        examples, ignored = _reviewed(workspace, job, settings.schema)
        teachers.append(counted(len(examples), "reviewed record"))
    if file:
        typed, passed_over = read_examples(file, settings.schema)
        ignored += passed_over
        examples += [_with_url(workspace, example) for example in typed]
        teachers.append(counted(len(typed), "example"))
    teaching = Teaching(examples, " and ".join(teachers), amends=corrections)
    with workspace.lock(job.id) if settings.model else nullcontext():  # one process keeps a job's budget
        made = wait(learn_schema(workspace, job.id, job.policy, settings, teaching, options.out, report))
    return replace(made, ignored=tuple(ignored))


def _with_url(workspace: Workspace, example: Example) -> Example:
    if example.url:
        return example
    with workspace.read() as ledger:
        return replace(example, url=View(workspace, ledger).record_and_event(example.record)[1].url)


def _reviewed(workspace: Workspace, job: Job, schema: Schema) -> tuple[list[Example], list[str]]:
    """Return examples of what people corrected or confirmed, and the fields that cannot be learned."""
    fields = learnable(schema)
    with workspace.read() as ledger:
        confirmed = Verdicts(workspace, ledger).confirmed_in(job.id)
    if not confirmed:
        raise UsageError(f"job {job.id} has no corrections or confirmed values: see `collector review`")
    corrected = {name for record, data in confirmed for name in data if data[name] != record.data.get(name)}
    ignored = sorted(corrected - fields.keys())
    taught = ((record, values_of(data, dict.fromkeys(data, "absent"), fields)) for record, data in confirmed)
    examples = [Example(values, record.url) for record, values in taught if values]
    if not examples:
        names = ", ".join(sorted({name for _, data in confirmed for name in data}))
        raise UsageError(
            f"{names} cannot be learned: change or remove the field's own selector in the schema"
        )
    return examples, ignored
