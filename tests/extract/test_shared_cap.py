"""One cap on what all of a workspace's jobs spend on models."""

import pytest

from collector.ledger.events import Caller, JobResumed
from collector.llm.budget import ModelBudget
from collector.workspace.sql.tables import model_calls
from tests.support.models import CLAUDE
from tests.support.web import html

CAP = 0.1


@pytest.fixture
def capped(job, model):
    job.add(*(html(title=f"Story {number}") for number in range(12)))
    model.tokens = (1000, 7000)
    with job.workspace.write() as transaction:
        transaction.log(JobResumed(job=job.id, caller=Caller("Reviewer A", CAP)))
    return job


def spend_elsewhere(job, dollars):
    call = dict.fromkeys(("id", "job", "scope", "request", "key"), "other") | {"dollars": dollars}
    with job.workspace.write() as transaction:
        transaction.sql.execute(model_calls.insert(), call)


@pytest.mark.parametrize("batch", [False, True])
def test_a_job_gets_only_what_the_others_left(capped, model, batch):
    spend_elsewhere(capped, CAP - 0.02)
    summary = capped.extract(model=CLAUDE, completeness=False, batch=batch)
    assert 0.005 < sum(call.dollars for call in capped.calls) <= 0.02
    assert summary.deferred and "cap of $0.1 for all jobs" in summary.stopped


@pytest.mark.parametrize("batch", [False, True])
def test_a_call_is_held_back_if_another_job_has_just_taken_the_rest(capped, model, monkeypatch, batch):
    confirm = ModelBudget.confirm

    def overtaken(*arguments, **options):
        spend_elsewhere(capped, CAP)
        return confirm(*arguments, **options)

    monkeypatch.setattr(ModelBudget, "confirm", overtaken)
    summary = capped.extract(model=CLAUDE, completeness=False, batch=batch)
    assert (model.calls, model.batches, summary.deferred) == ([], [], 12)
    assert sum(call.dollars for call in capped.calls) == 0 and "for all jobs" in summary.stopped
