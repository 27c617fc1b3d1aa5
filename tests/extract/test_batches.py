import asyncio

import pytest

from collector.ledger.events import BatchSubmitted
from collector.llm.claude import Claude
from tests.support.models import CLAUDE, error, said
from tests.support.policies import policy
from tests.support.web import html, in_turn, reply

TITLES = [f"Bulletin number {n}" for n in range(6)]
BATCH = {"model": CLAUDE, "batch": True}


@pytest.fixture(autouse=True)
def bulletins(job, model):
    job.add(*(html(title=title) for title in TITLES))
    model.script = lambda call: {"title": said(next(title for title in TITLES if title in call.page))}


def titles(job):
    return [record.data.get("title") for record in job.records]


def test_each_pass_is_one_batch_at_half_price(job, model):
    summary = job.extract(**BATCH)
    assert summary.complete and titles(job) == TITLES
    assert [len(batch) for batch in model.batches] == [6, 6]
    assert [call.dollars for call in job.calls] == [pytest.approx(0.000075)] * 12
    assert "/v1/messages" not in [hit.path for hit in model.hits]


@pytest.mark.parametrize("still_batched", [True, False])
def test_a_batch_that_is_out_is_collected_after_a_restart(job, model, still_batched):
    async def interrupted():
        extraction = asyncio.create_task(job.extracting("article", **BATCH))
        while not (job.events(BatchSubmitted) or extraction.done()):
            await asyncio.sleep(0.01)
        extraction.cancel()
        await asyncio.wait([extraction])

    model.batches_end = False
    asyncio.run(interrupted())
    assert [call.outcome for call in job.calls] == ["unknown"] * 6
    model.batches_end = True
    assert job.extract(fresh=False, model=CLAUDE, batch=still_batched).complete
    assert (titles(job), len(model.calls)) == (TITLES, 12)


def test_an_expired_request_is_sent_again_but_not_for_ever(job, model):
    honest = model.script
    once = in_turn(error(500), honest)
    model.script = lambda c: (
        error(500) if TITLES[0] in c.page else once(c) if TITLES[1] in c.page else honest(c)
    )
    assert not job.extract(**BATCH).complete
    assert titles(job) == [None, *TITLES[1:]]
    assert "expired" in job.records[0].errors[0]
    assert sum(TITLES[0] in call.page for call in model.calls) == 3


def test_batches_are_held_to_the_cap(job, model):
    model.tokens = (1000, 6000)
    summary = job.extract(under=policy(limits={"model_dollars": 0.01}), **BATCH)
    assert 0.005 < sum(call.dollars for call in job.calls) <= 0.01
    assert "limits.model_dollars" in summary.stopped
    assert job.extract(fresh=False, **BATCH).complete and len(model.calls) == 12


def spent(job):
    return sum(call.dollars for call in job.calls)


class Crash(BaseException):
    pass


@pytest.mark.parametrize("arrived", [True, False])
def test_a_crash_while_submitting_pays_once(job, model, monkeypatch, arrived):
    submit = Claude.submit

    async def crash(claude, requests):
        if arrived:
            await submit(claude, requests)
        raise Crash

    model.batches.append([{"custom_id": "of-another-program", "result": {"type": "expired"}}])
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Claude, "submit", crash)
        job.extract(completeness=False, **BATCH)
    assert job.extract(fresh=False, completeness=False, **BATCH).complete
    assert (titles(job), len(model.calls), spent(job)) == (TITLES, 6, pytest.approx(6 * 0.000075))


@pytest.mark.parametrize("confirmation", [error(504), reply(200, "{}")])
def test_a_batch_that_was_accepted_without_a_word_is_found_again(job, model, confirmation):
    model.confirmation = confirmation
    assert "was not confirmed" in job.extract(completeness=False, **BATCH).stopped
    assert job.extract(fresh=False, completeness=False, **BATCH).complete
    assert (titles(job), len(model.batches)) == (TITLES, 1)


def test_a_batch_that_the_key_cannot_see_is_not_taken_for_an_empty_one(job, model, monkeypatch):
    has_ended, hidden = Claude.has_ended, []

    async def under_another_key(claude, batch):
        hidden.extend(model.batches)
        model.batches.clear()
        return await has_ended(claude, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Claude, "has_ended", under_another_key)
        for fresh in (True, False):
            assert "the key that submitted it" in job.extract(fresh=fresh, **BATCH).stopped
    assert len(model.calls) == 6
    reserved = spent(job)
    assert job.extract(model=CLAUDE, completeness=False).complete and spent(job) > reserved
    model.batches.extend(hidden)
    job.extract(fresh=False, model=CLAUDE, completeness=False)
    assert (len(model.calls), spent(job)) == (12, pytest.approx(6 * 0.000075 + 6 * 0.00015))


def test_a_cancelled_batch_stops_the_job_until_it_is_resumed(job, model):
    honest, model.unanswered = model.script, "canceled"
    model.script = lambda call: honest(call) if TITLES[0] in call.page else error(500)
    summary = job.extract(completeness=False, **BATCH)
    assert "was cancelled" in summary.stopped and len(model.batches) == 1
    assert titles(job) == TITLES[:1] and spent(job) == pytest.approx(0.000075)
    model.script = honest
    assert job.extract(fresh=False, completeness=False, **BATCH).complete
    assert (sorted(titles(job)), [len(batch) for batch in model.batches]) == (TITLES, [6, 5])
