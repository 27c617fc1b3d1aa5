"""Checking what an agent is set to do, before there is a job."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from collector.errors import OptionError, UsageError
from collector.jobs.agent.private_urls import without_details
from collector.jobs.agent.prompt import Prompter
from collector.ledger.events import GoalSet
from collector.llm.choice import Model
from collector.values import Seed

USUAL_STEPS = 50
MOST_SEEDS = 1000
DEPTH = 1000  # links from a seed; the steps run out long before


def goal_set(job: str, goal: str, seeds: Iterable[Seed], steps: int | None, model: Model | None) -> GoalSet:
    """Check an agent's options, and return the event that sets its goal.

    The goal goes to the model and into the ledger, so email addresses and keys are taken out of it.
    """
    goal = " ".join(without_details(goal.encode(errors="replace").decode()).split())
    if model is None:
        raise OptionError("an agent needs a model: name one with `model`, such as claude-haiku-5-5")
    if not goal or goal.startswith(("http://", "https://")):
        raise UsageError('say first what the agent is to find: collector agent "GOAL" SEED')
    Prompter(goal, model, None, personal=False)
    starts = [replace(seed, url=seed.url.partition("#")[0]) for seed in islice(seeds, MOST_SEEDS + 1)]
    if len(starts) > MOST_SEEDS:
        raise UsageError(
            f"an agent starts from at most {MOST_SEEDS:,} seeds: `collector run` takes any number"
        )
    return GoalSet(
        job=job,
        goal=goal,
        seeds=tuple(dict.fromkeys(starts)),
        steps=steps or USUAL_STEPS,
        model=model.name,
        model_url=model.url,
        price=model.price,
        context_tokens=model.context_tokens,
    )
